//! The commit marker: a second file that records the durable end offset of the edit log.
//!
//! A log that has lost its last frames is indistinguishable from one whose last write was torn, so
//! the end offset is stored separately. The marker is written after each sync of the log and before
//! the responses, but a commit does not sync it. It is therefore never ahead of the log, and exact
//! unless the machine has crashed: a power loss may leave it outdated or corrupt.

use std::io;
use std::path::Path;

use mini_dfs_disk::Disk;
use serde::{Deserialize, Serialize};

use super::LogError;
use super::frame::FrameFile;
use super::preallocated::PreallocatedFile;

pub const MARKER_FILE_NAME: &str = "edit-log.committed";
const MARKER_VERSION: u32 = 1;
/// The maximum difference between two salts of one cluster. Salts increment from a random value.
const MAX_SALT_DISTANCE: u64 = 1 << 32;

/// The end of the acknowledged edits.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct CommitPosition {
    /// The salt that identifies the log. Each checkpoint increments it.
    pub salt: u64,
    pub end: u64,
}

impl CommitPosition {
    /// Whether the log with `salt` is this position's log, or a later one.
    pub fn is_covered_by(self, salt: u64) -> bool {
        salt.wrapping_sub(self.salt) < MAX_SALT_DISTANCE
    }
}

#[derive(Debug)]
pub struct CommitMarker {
    frames: FrameFile,
    is_name_durable: bool,
}

impl CommitMarker {
    /// Opens the marker in `dir`, or returns `None` if it is missing or fails its checksum. The
    /// caller must sync `dir` before writing the marker.
    pub fn open(disk: &dyn Disk, dir: &Path) -> Result<Option<(Self, CommitPosition)>, LogError> {
        let Some(file) = PreallocatedFile::open(disk, &dir.join(MARKER_FILE_NAME))? else {
            return Ok(None);
        };
        let frames = FrameFile { file, salt: 0 };
        let Some(payload) = frames.read(0)? else { return Ok(None) };
        match postcard::from_bytes(&payload) {
            Ok((MARKER_VERSION, position)) => {
                Ok(Some((Self { frames, is_name_durable: true }, position)))
            }
            Ok((version, _)) => Err(LogError::NewerFormat(version)),
            Err(_) => Ok(None),
        }
    }

    pub fn create(disk: &dyn Disk, dir: &Path, position: CommitPosition) -> io::Result<Self> {
        let file = PreallocatedFile::open_or_create(disk, &dir.join(MARKER_FILE_NAME))?;
        let marker = Self { frames: FrameFile { file, salt: 0 }, is_name_durable: false };
        marker.write(position).map(|()| marker)
    }

    /// Writes `position` without a sync. The log must be durable up to `position`.
    pub fn write(&self, position: CommitPosition) -> io::Result<()> {
        let payload = postcard::to_vec(&(MARKER_VERSION, position)).map_err(io::Error::other)?;
        self.frames.write(0, &payload).map(drop)
    }

    /// Syncs the marker. Syncs `dir` only once, since that needs a descriptor and blocks commits.
    pub fn make_durable(&mut self, disk: &dyn Disk, dir: &Path) -> io::Result<()> {
        self.frames.file.sync()?;
        if !self.is_name_durable {
            disk.sync_dir(dir)?;
            self.is_name_durable = true;
        }
        Ok(())
    }
}
