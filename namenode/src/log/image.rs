//! Writes a new log into the spare file, and exchanges the two files.
//!
//! Neither step allocates or frees the space that the next image needs, so the log can be
//! compacted any number of times on a disk that stays full.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mini_dfs_disk::Disk;

use super::frame::{FrameFile, SECTOR_BYTES};
use super::preallocated::PreallocatedFile;
use super::space::DEFAULT_RESERVE_BYTES;
use super::{EditLog, FORMAT_VERSION, HEADER_OFFSET, Header, IMAGE_OFFSET, MAGIC, SPARE_FILE_NAME};

/// Writes the image of a new log into the spare file.
#[derive(Debug)]
pub struct ImageWriter {
    disk: Arc<dyn Disk>,
    dir: PathBuf,
    frames: FrameFile,
    end: u64,
    reserve_bytes: u64,
}

impl ImageWriter {
    /// Begins a log in the directory `dir`, whose log must not be open. `salt` should be random.
    pub fn begin(disk: &Arc<dyn Disk>, dir: &Path, salt: u64) -> io::Result<Self> {
        let file = PreallocatedFile::open_or_create(&**disk, &dir.join(SPARE_FILE_NAME))?;
        Ok(Self::new(disk, dir, FrameFile { file, salt }, DEFAULT_RESERVE_BYTES))
    }

    pub(super) fn new(
        disk: &Arc<dyn Disk>,
        dir: &Path,
        frames: FrameFile,
        reserve_bytes: u64,
    ) -> Self {
        Self { disk: disk.clone(), dir: dir.into(), frames, end: IMAGE_OFFSET, reserve_bytes }
    }

    /// Appends a batch of edits to the image.
    pub fn write_batch(&mut self, batch: &[u8]) -> io::Result<()> {
        self.end = self.frames.write(self.end, batch)?;
        Ok(())
    }

    /// Syncs the batches written so far, which shortens the sync in [`finish`](Self::finish).
    #[track_caller]
    pub fn sync(&self) -> io::Result<()> {
        self.frames.file.sync()
    }

    /// Writes the header and syncs the new log. After an error the old log remains valid.
    pub fn finish(self) -> io::Result<FinishedImage> {
        let FrameFile { file, salt } = &self.frames;
        let header = Header { salt: *salt, image_end: self.end };
        let header = postcard::to_vec(&header).map_err(io::Error::other)?;
        FrameFile { file: file.clone(), salt: 0 }.write(HEADER_OFFSET, &header)?;
        let mut first_sector = [&MAGIC[..], &FORMAT_VERSION.to_le_bytes()].concat();
        first_sector.resize(SECTOR_BYTES, 0);
        file.write_at(&first_sector, 0)?;
        // The rest of the file may hold the frames of an earlier log or image.
        file.truncate_to(self.end + 2 * self.reserve_bytes)?;
        file.write_zeros(self.end..file.get_length())?;
        file.sync()?;
        Ok(FinishedImage(self))
    }
}

/// A durable new log that still has the spare file's name.
#[derive(Debug)]
pub struct FinishedImage(ImageWriter);

impl FinishedImage {
    /// Replaces the directory's log, which must not be open.
    pub fn install(self) -> io::Result<EditLog> {
        self.rename_to_log().map(|(log, _)| log)
    }

    /// Installs the new log, and also returns whether the old log is now the spare file. The old
    /// log must not be appended to again, even after an error.
    pub(super) fn rename_to_log(self) -> io::Result<(EditLog, bool)> {
        let ImageWriter { disk, dir, frames, end, reserve_bytes } = self.0;
        let (spare_path, log_path) = (dir.join(SPARE_FILE_NAME), EditLog::get_path(&dir));
        let is_exchanged = match disk.exchange(&spare_path, &log_path) {
            Ok(()) => true,
            // There is no old log, or the file system (NFS, for example) has no atomic exchange.
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Unsupported) => {
                disk.rename(&spare_path, &log_path).map(|()| false)?
            }
            Err(error) => return Err(error),
        };
        disk.sync_dir(&dir)?;
        Ok((EditLog { reserve_bytes, ..EditLog::new(disk, dir, frames, end) }, is_exchanged))
    }
}
