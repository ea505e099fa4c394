//! The disk space that the log allocates in advance, so that deletions work on a full disk.
//!
//! The log's file ends with a reserve of zeros for further frames, and the spare file is large
//! enough for an image and the same reserve. When either cannot be extended, the namenode stops
//! accepting edits that enlarge the namespace. Other edits fill the reserve, and a checkpoint then
//! frees it again.

use std::io;
use std::sync::Arc;

use super::frame::get_frame_size;
use super::marker::CommitMarker;
use super::preallocated::PreallocatedFile;
use super::{EditLog, SPARE_FILE_NAME};

/// The minimum reserve, and the increment by which the files grow. A write into the reserve changes
/// no file length or extent, so its sync is also much faster.
pub const DEFAULT_RESERVE_BYTES: u64 = 256 << 10;

/// The cause of a failure to allocate the log's reserve, and the edits that are still allowed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpaceShortage {
    /// The operating system's message.
    pub cause: String,
    /// The edits that still fit in the log.
    pub allowed_edits: EditClass,
}

/// A class of edits. Each variant includes the preceding variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum EditClass {
    None,
    /// One call to `delete` in each commit.
    Deletion,
    /// Edits that enlarge the namespace only slightly: closing files, and moves to the trash.
    Cleanup,
    All,
}

impl EditLog {
    /// Sets the reserve's size, so that a test can exhaust it. Must be a multiple of 512 bytes.
    pub fn set_reserve_bytes(&mut self, reserve_bytes: u64) {
        self.reserve_bytes = reserve_bytes;
    }

    /// Allocates space for a batch of `batch_bytes` and the reserve, or else records a shortage.
    pub fn reserve_space(&mut self, batch_bytes: usize) {
        self.allocation_error =
            self.allocate_space(batch_bytes).err().map(|error| error.to_string());
    }

    fn allocate_space(&mut self, batch_bytes: usize) -> io::Result<()> {
        let reserve_bytes = self.reserve_bytes;
        let add_reserve = |length: u64| (length + reserve_bytes).next_multiple_of(reserve_bytes);
        // The files are allocated in priority order, since a nearly full disk may not fit them all.
        self.frames.file.extend_to(add_reserve(self.end + get_frame_size(batch_bytes)))?;
        if self.marker.is_none() {
            self.marker = Some(CommitMarker::create(&*self.disk, &self.dir, self.get_position())?);
        }
        let spare_length = add_reserve(self.get_max_image_bytes() + batch_bytes as u64);
        self.open_spare()?.extend_to(spare_length)?;
        // On a copy-on-write file system, even an overwrite needs free space.
        if self.allocation_error.is_some() {
            let space = self.disk.get_space(&self.dir)?;
            if space.available_bytes == 0 && space.capacity_bytes > 0 {
                return Err(io::Error::other("No space left on device"));
            }
        }
        Ok(())
    }

    pub(super) fn open_spare(&mut self) -> io::Result<&Arc<PreallocatedFile>> {
        let spare_file = match self.spare_file.take() {
            Some(spare_file) => spare_file,
            None => PreallocatedFile::open_or_create(&*self.disk, &self.dir.join(SPARE_FILE_NAME))?,
        };
        Ok(self.spare_file.insert(spare_file))
    }

    /// Returns `None` if the last [`reserve_space`](Self::reserve_space) succeeded.
    pub fn get_shortage(&self) -> Option<SpaceShortage> {
        let cause = self.allocation_error.clone()?;
        let allowed_edits = match self.get_spare_margin() {
            Some(margin_bytes) if margin_bytes >= self.get_cleanup_margin() => EditClass::Cleanup,
            None if !self.has_frame_space(0) => EditClass::None,
            _ => EditClass::Deletion,
        };
        Some(SpaceShortage { cause, allowed_edits })
    }

    /// Whether a batch of `batch_bytes` can be appended without allocation. Otherwise, if
    /// allocation fails, the batch must be committed as part of an image.
    pub fn can_append(&self, batch_bytes: usize) -> bool {
        // Even a deletion reduces the margin, and a checkpoint may regain up to `appended_bytes`.
        let min_margin = batch_bytes as u64 + self.get_cleanup_margin().min(self.appended_bytes);
        let keeps_margin = self.get_spare_margin().is_none_or(|margin| margin >= min_margin);
        batch_bytes == 0 || (self.has_frame_space(batch_bytes) && keeps_margin)
    }

    pub(super) fn has_frame_space(&self, batch_bytes: usize) -> bool {
        self.end + get_frame_size(batch_bytes) <= self.frames.file.get_length()
    }

    /// Returns an upper bound of the next image's size: an edit adds at most its own size.
    fn get_max_image_bytes(&self) -> u64 {
        self.image_end + self.appended_bytes
    }

    /// Returns the bytes by which the next image may still grow, or `None` if there is no spare
    /// file or `get_max_image_bytes` exceeds the length of either file.
    fn get_spare_margin(&self) -> Option<u64> {
        // The two files alternate as the log, so the image must fit in both.
        let length = self.spare_file.as_ref()?.get_length().min(self.frames.file.get_length());
        length.checked_sub(self.get_max_image_bytes())
    }

    fn get_cleanup_margin(&self) -> u64 {
        self.reserve_bytes / 4
    }
}
