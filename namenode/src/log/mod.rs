//! The edit log: one file that holds an image of the namespace and the edits made since.
//!
//! HDFS keeps the fsimage and the edits in separate files and formats. Here an image is the edits
//! that rebuild the namespace from empty, so one replay path reads both. When the edits outgrow the
//! image, a checkpoint writes a new log into a spare file, which then takes the log's name. A
//! commit marker detects a log that has lost its last frames. This module treats edits as opaque
//! bytes. `docs/namenode-format.md` gives the layout.

mod frame;
mod image;
mod marker;
mod preallocated;
mod reader;
mod space;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mini_dfs_disk::{Disk, ignore_disk_full};
use serde::{Deserialize, Serialize};

use self::frame::{FrameFile, SECTOR_BYTES, Tail};
pub use self::image::{FinishedImage, ImageWriter};
use self::marker::{CommitMarker, CommitPosition};
use self::preallocated::PreallocatedFile;
pub(crate) use self::reader::ReplayedLog;
pub use self::space::{DEFAULT_RESERVE_BYTES, EditClass, SpaceShortage};

const FILE_NAME: &str = "edit-log";
const SPARE_FILE_NAME: &str = "edit-log.tmp";
const MAGIC: [u8; 16] = *b"mini-dfs edits\n\0";
const FORMAT_VERSION: u32 = 1;

/// Sector 0 of the file holds the magic and the version, and sector 1 the [`Header`].
const HEADER_OFFSET: u64 = SECTOR_BYTES as u64;
const IMAGE_OFFSET: u64 = 2 * SECTOR_BYTES as u64;

/// The minimum size of the edits between checkpoints. Fewer bytes replay in a few milliseconds.
const MIN_BYTES_BETWEEN_CHECKPOINTS: u64 = 2 << 20;

/// The cause of a failure to open an edit log.
#[derive(Debug, thiserror::Error)]
pub enum LogError {
    /// A disk operation failed.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// The file does not start with the edit log's magic.
    #[error("invalid magic: not a mini-dfs edit log; nothing was changed. Restore from a backup")]
    InvalidMagic,
    /// The log does not exist, but other files in its directory show that it was created.
    #[error(
        "the file is missing, but the store has been in use; nothing was changed. Restore it from \
         a backup, or move the store directory away to start an empty one"
    )]
    Missing,
    /// A later release wrote the file.
    #[error("format version is {0}, expected at most {FORMAT_VERSION}; use a newer mini-dfs")]
    NewerFormat(u32),
    /// The log is corrupt, so no consistent namespace can be replayed.
    #[error(
        "the file is corrupt at byte {offset} ({cause}); nothing was changed. Restore it from a \
         backup"
    )]
    Corrupt {
        /// The file offset of the invalid frame.
        offset: u64,
        /// Why the frame is invalid.
        cause: String,
    },
    /// The log holds only an earlier state of the namespace. The string describes the loss.
    #[error(
        "acknowledged edits are lost: {0}; nothing was changed. Restore the latest log, or run \
         `mini-dfs recover-edit-log`, with the server's --dir if it has one, to continue without \
         those edits"
    )]
    LostEdits(String),
}

fn to_corruption_error(offset: u64, cause: impl ToString) -> LogError {
    LogError::Corrupt { offset, cause: cause.to_string() }
}

#[derive(Debug, Serialize, Deserialize)]
struct Header {
    salt: u64,
    /// The offset after the image's last frame. No frame before it can be a torn write.
    image_end: u64,
}

/// An open edit log.
#[derive(Debug)]
pub struct EditLog {
    disk: Arc<dyn Disk>,
    dir: PathBuf,
    frames: FrameFile,
    /// `marker` and `spare_file` are `None` until the disk has space for them.
    marker: Option<CommitMarker>,
    spare_file: Option<Arc<PreallocatedFile>>,
    is_marker_durable: bool,
    image_end: u64,
    /// The offset of the next frame.
    end: u64,
    /// The total size of the edits after the image.
    appended_bytes: u64,
    reserve_bytes: u64,
    /// The error of the last attempt to allocate the reserve. `None` only if it succeeded.
    allocation_error: Option<String>,
    checkpoint_offset: u64,
    ends_with_empty_frame: bool,
    /// During a checkpoint, the edits appended since its image was captured.
    backlog: Option<Vec<u8>>,
}

impl EditLog {
    /// Returns the log's path in the namenode directory `dir`.
    pub fn get_path(dir: &Path) -> PathBuf {
        dir.join(FILE_NAME)
    }

    /// Opens the log in `dir`, if there is one, and passes each batch of edits to `replay_batch`.
    ///
    /// A torn last frame is zeroed. After any other error `dir` is unchanged. Opening needs no free
    /// space and allocates none: call [`reserve_space`](Self::reserve_space) next.
    pub fn open<E: ToString>(
        disk: &Arc<dyn Disk>,
        dir: &Path,
        replay_batch: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<Option<Self>, LogError> {
        let Some(replayed_log) = ReplayedLog::read(&**disk, dir, replay_batch)? else {
            return Ok(None);
        };
        if let Some(loss) = replayed_log.describe_loss() {
            return Err(LogError::LostEdits(loss));
        }
        let ReplayedLog { frames, marker, image_end, end, appended_bytes, .. } = replayed_log;
        if replayed_log.tail == Tail::Torn {
            tracing::warn!("erasing a torn write at offset {end} of the edit log");
            // The next append syncs the zeros. An earlier power loss only restores the torn frame.
            ignore_disk_full(frames.file.write_zeros(end..frames.file.get_length()))?;
        }
        // A killed process may have exchanged the log and the spare file without syncing `dir`.
        disk.sync_dir(dir)?;
        let mut log = Self {
            spare_file: PreallocatedFile::open(&**disk, &dir.join(SPARE_FILE_NAME))?,
            marker: marker.map(|(marker, _)| marker),
            end,
            appended_bytes,
            ends_with_empty_frame: replayed_log.ends_with_empty_frame,
            ..Self::new(disk.clone(), dir.to_owned(), frames, image_end)
        };
        log.update_marker()?;
        Ok(Some(log))
    }

    /// Wraps a log that holds only its image. Its directory entry must be durable.
    fn new(disk: Arc<dyn Disk>, dir: PathBuf, frames: FrameFile, image_end: u64) -> Self {
        Self {
            spare_file: None,
            disk,
            dir,
            frames,
            marker: None,
            is_marker_durable: false,
            image_end,
            end: image_end,
            appended_bytes: 0,
            reserve_bytes: DEFAULT_RESERVE_BYTES,
            allocation_error: Some("the reserve has not been allocated".to_owned()),
            checkpoint_offset: get_checkpoint_offset(image_end),
            ends_with_empty_frame: true,
            backlog: None,
        }
    }

    /// Makes `batch` durable atomically. After an error the log must not be used again, since the
    /// disk's content after a failed sync is unknown.
    pub fn append(&mut self, batch: &[u8]) -> io::Result<()> {
        self.end = self.frames.write(self.end, batch)?;
        self.appended_bytes += batch.len() as u64;
        self.ends_with_empty_frame = batch.is_empty();
        if let Some(backlog) = &mut self.backlog {
            backlog.extend(batch);
        }
        self.frames.file.sync()?;
        self.update_marker()
    }

    /// Returns the offset after the last frame.
    pub fn get_end_offset(&self) -> u64 {
        self.end
    }

    fn get_position(&self) -> CommitPosition {
        CommitPosition { salt: self.frames.salt, end: self.end }
    }

    fn update_marker(&mut self) -> io::Result<()> {
        self.is_marker_durable = false;
        // A full copy-on-write file system rejects even an overwrite.
        let write = |marker: &CommitMarker| ignore_disk_full(marker.write(self.get_position()));
        self.marker.as_ref().map_or(Ok(()), write)
    }

    /// Whether [`sync_marker`](Self::sync_marker) has run since the last commit.
    pub fn is_marker_durable(&self) -> bool {
        self.is_marker_durable
    }

    /// Makes the commit marker durable, so that it is exact even after a power loss.
    pub fn sync_marker(&mut self) -> io::Result<()> {
        if let Some(marker) = self.marker.as_mut().filter(|_| !self.is_marker_durable) {
            ignore_disk_full(marker.make_durable(&*self.disk, &self.dir))?;
            self.is_marker_durable = true;
        }
        Ok(())
    }

    /// Appends an empty frame, which makes corruption of the last edits detectable even without the
    /// commit marker, and syncs the marker.
    pub fn close(mut self) -> io::Result<()> {
        if !self.ends_with_empty_frame && self.has_frame_space(0) {
            self.append(&[])?;
        }
        self.sync_marker()
    }

    /// Whether `appended_bytes` has reached the threshold for a checkpoint.
    pub fn needs_checkpoint(&self) -> bool {
        self.backlog.is_none() && self.end >= self.checkpoint_offset
    }

    /// Begins the next log, whose image must hold every edit appended so far. Appends may continue
    /// until `end_checkpoint`. Any earlier checkpoint must have ended or been dropped.
    pub fn begin_checkpoint(&mut self) -> io::Result<ImageWriter> {
        self.checkpoint_offset = get_checkpoint_offset(self.end);
        self.backlog = Some(Vec::new());
        let (file, salt) = (self.open_spare()?.clone(), self.frames.salt.wrapping_add(1));
        Ok(ImageWriter::new(&self.disk, &self.dir, FrameFile { file, salt }, self.reserve_bytes))
    }

    /// Writes the backlog to `image` and switches to it. If `image` is an error or cannot be
    /// finished, returns this log, and the next checkpoint is not due immediately.
    pub fn end_checkpoint(mut self, image: io::Result<ImageWriter>) -> io::Result<Self> {
        let backlog = self.backlog.take().unwrap_or_default();
        match image
            .and_then(|mut writer| writer.write_batch(&backlog).and_then(|()| writer.finish()))
        {
            Ok(finished) => self.replace_with(finished),
            Err(cause) => {
                tracing::warn!("cannot write an image, so the edit log is not compacted: {cause}");
                Ok(self)
            }
        }
    }

    /// Switches to `image`, which must hold every edit of this log.
    pub fn replace_with(self, image: FinishedImage) -> io::Result<Self> {
        let (log, is_exchanged) = image.rename_to_log()?;
        let spare_file = is_exchanged.then_some(self.frames.file);
        let mut log = Self { marker: self.marker, spare_file, ..log };
        log.update_marker()?;
        if let Some(old_log) = &log.spare_file {
            old_log.truncate_to(log.checkpoint_offset + 2 * log.reserve_bytes)?;
        }
        log.reserve_space(0);
        Ok(log)
    }
}

fn get_checkpoint_offset(end: u64) -> u64 {
    end + end.max(MIN_BYTES_BETWEEN_CHECKPOINTS)
}
