//! Detects changes to a local file from its metadata.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, UNIX_EPOCH};

/// The maximum tick of the kernel clock that file timestamps use.
const TIMESTAMP_RESOLUTION: Duration = Duration::from_millis(10);

/// One version of a local file. Versions are equal if the file did not change between them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileVersion {
    device_and_inode: (u64, u64),
    length: u64,
    mtime: (i64, i64),
    /// The inode change time. Every write updates it and, unlike the mtime, it cannot be restored.
    ctime: (i64, i64),
}

impl FileVersion {
    /// Returns the version, after waiting until any further write must change the ctime.
    pub fn capture(metadata: &Metadata) -> Self {
        let ctime = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
        let age = UNIX_EPOCH.elapsed().unwrap_or_default().abs_diff(ctime);
        std::thread::sleep(TIMESTAMP_RESOLUTION.saturating_sub(age));
        metadata.into()
    }

    /// Compares without the ctime, which a rename or the removal of a hard link also updates.
    pub fn eq_ignore_ctime(self, other: Self) -> bool {
        self == Self { ctime: self.ctime, ..other }
    }
}

impl From<&Metadata> for FileVersion {
    fn from(metadata: &Metadata) -> Self {
        Self {
            device_and_inode: (metadata.dev(), metadata.ino()),
            length: metadata.len(),
            mtime: (metadata.mtime(), metadata.mtime_nsec()),
            ctime: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}
