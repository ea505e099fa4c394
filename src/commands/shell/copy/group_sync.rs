//! One `syncfs` for many small local files, where an `fsync` of each would cost many times the
//! copy.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::Mutex;

use mini_dfs_protocol::lock;

/// The minimum path count for `syncfs`, which also waits for other processes' data. Below this
/// count, one `fsync` per path is faster.
const MIN_PATH_COUNT: usize = 32;

/// The local file systems that a copy writes to.
pub struct GroupSync {
    /// One directory per file system, opened before any write, so that `syncfs` reports every
    /// writeback error.
    directories: Vec<File>,
    /// The stored `syncfs` error. The kernel reports it only once, but it may affect any group.
    failure: Mutex<Option<rustix::io::Errno>>,
}

impl GroupSync {
    /// Returns `None` if `path_count` is small, or `syncfs` cannot cover one of `directories`.
    pub fn open(directories: &BTreeSet<&str>, path_count: usize) -> Option<Self> {
        if path_count < MIN_PATH_COUNT {
            return None;
        }
        let mut by_device = BTreeMap::new();
        for path in directories {
            let directory = File::open(path).ok().filter(supports_syncfs)?;
            by_device.insert(directory.metadata().ok()?.dev(), directory);
        }
        Some(Self { directories: by_device.into_values().collect(), failure: Mutex::default() })
    }

    /// Syncs all file data and directory entries written so far to disk.
    pub fn sync_all(&self) -> io::Result<()> {
        let mut failure = lock(&self.failure);
        *failure = failure.or_else(|| self.directories.iter().try_for_each(syncfs).err());
        failure.map_or(Ok(()), |errno| Err(errno.into()))
    }
}

cfg_select! {
    target_os = "linux" => {
        use rustix::fs::{FsWord, fstatfs, syncfs};

        /// Whether `syncfs` is effective for `directory`. FUSE forwards only `fsync` to its server.
        fn supports_syncfs(directory: &File) -> bool {
            const FUSE_SUPER_MAGIC: FsWord = 0x6573_5546;
            fstatfs(directory).is_ok_and(|statistics| statistics.f_type != FUSE_SUPER_MAGIC)
        }
    }
    _ => {
        fn syncfs(_: &File) -> rustix::io::Result<()> {
            Err(rustix::io::Errno::NOSYS)
        }

        fn supports_syncfs(_: &File) -> bool {
            false
        }
    }
}
