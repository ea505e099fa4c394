//! Replays a log and checks its end against the commit marker, without changing any file.

use std::path::Path;

use mini_dfs_disk::Disk;

use super::frame::{FrameFile, Tail, get_frame_size};
use super::marker::{CommitMarker, CommitPosition};
use super::preallocated::PreallocatedFile;
use super::{
    EditLog, FORMAT_VERSION, HEADER_OFFSET, Header, IMAGE_OFFSET, LogError, MAGIC,
    to_corruption_error,
};

/// A log that has been replayed up to its first invalid frame. Its image is intact.
pub struct ReplayedLog {
    pub(super) frames: FrameFile,
    pub(super) marker: Option<(CommitMarker, CommitPosition)>,
    pub(super) image_end: u64,
    /// The offset after the last valid frame.
    pub(super) end: u64,
    /// The total size of the edits after the image.
    pub(super) appended_bytes: u64,
    pub(super) ends_with_empty_frame: bool,
    pub(super) tail: Tail,
}

impl ReplayedLog {
    /// Returns `None` if `dir` has never held a log.
    pub fn read<E: ToString>(
        disk: &dyn Disk,
        dir: &Path,
        mut replay_batch: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<Option<Self>, LogError> {
        let marker = CommitMarker::open(disk, dir)?;
        let Some(file) = PreallocatedFile::open(disk, &EditLog::get_path(dir))? else {
            return if marker.is_some() { Err(LogError::Missing) } else { Ok(None) };
        };
        let mut frames = FrameFile { file, salt: 0 };
        let Header { salt, image_end } = read_header(&frames)?;
        frames.salt = salt;
        // A killed process, or a failed sync, may have left the last edits in the page cache only.
        frames.file.reload(image_end)?;

        let (mut end, mut appended_bytes, mut ends_with_empty_frame) = (IMAGE_OFFSET, 0, true);
        while let Some(batch) = frames.read(end)? {
            replay_batch(&batch).map_err(|cause| to_corruption_error(end, cause))?;
            end += get_frame_size(batch.len());
            if end > image_end {
                appended_bytes += batch.len() as u64;
                ends_with_empty_frame = batch.is_empty();
            }
        }
        if end < image_end {
            let cause = format!("invalid frame in the image, which ends at offset {image_end}");
            return Err(to_corruption_error(end, cause));
        }
        let tail = frames.scan_tail(end)?;
        Ok(Some(Self {
            frames,
            marker,
            image_end,
            end,
            appended_bytes,
            ends_with_empty_frame,
            tail,
        }))
    }

    /// Returns a salt for a replacement log that the commit marker accepts.
    pub fn get_next_salt(&self) -> u64 {
        let committed_salt = self.marker.as_ref().map(|(_, commit_position)| commit_position.salt);
        committed_salt.unwrap_or(self.frames.salt).wrapping_add(1)
    }

    /// Describes the acknowledged edits that were not replayed, if there are any.
    pub fn describe_loss(&self) -> Option<String> {
        let (salt, end) = (self.frames.salt, self.end);
        match self.marker {
            Some((_, committed)) if !committed.is_covered_by(salt) => {
                Some("the file is an older copy, or the log of another cluster".to_owned())
            }
            Some((_, committed)) if committed.salt == salt && committed.end > end => Some(format!(
                "the file is corrupt, truncated or an older copy: its valid frames end at byte \
                 {end}, expected {}",
                committed.end
            )),
            _ if self.tail == Tail::MoreFrames => {
                Some(format!("the frame at byte {end} is corrupt, and later frames follow"))
            }
            _ => None,
        }
    }
}

/// Reads the log's header. `frames` must still have salt 0, which the header's frame uses.
fn read_header(frames: &FrameFile) -> Result<Header, LogError> {
    let length = frames.file.get_length();
    if length < HEADER_OFFSET {
        let cause = format!("file length is {length} bytes, expected at least {HEADER_OFFSET}");
        return Err(to_corruption_error(length, cause));
    }
    let (mut magic, mut version) = ([0; MAGIC.len()], [0; 4]);
    frames.file.read_at(&mut magic, 0)?;
    frames.file.read_at(&mut version, MAGIC.len() as u64)?;
    match (magic, u32::from_le_bytes(version)) {
        (MAGIC, 1..=FORMAT_VERSION) => {}
        (MAGIC, version) if version > FORMAT_VERSION => return Err(LogError::NewerFormat(version)),
        _ => return Err(LogError::InvalidMagic),
    }
    let header = frames.read(HEADER_OFFSET)?.and_then(|bytes| postcard::from_bytes(&bytes).ok());
    header.ok_or_else(|| to_corruption_error(HEADER_OFFSET, "checksum mismatch in the header"))
}
