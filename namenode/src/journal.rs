//! Loads the image from the edit log, and commits edits and checkpoints, without threads or a
//! clock.

use std::io;
use std::path::Path;
use std::sync::Arc;

use mini_dfs_disk::Disk;
use rand::{Rng, RngExt};

use crate::config::UserConfig;
use crate::log::{EditLog, ImageWriter, LogError};
use crate::namespace::FsImage;
use crate::namesystem::{Namesystem, Now};

/// Loads the image in `dir`, or formats `dir` if it has no edit log.
pub fn open_or_format(
    disk: &Arc<dyn Disk>,
    dir: &Path,
    users: &UserConfig,
    now: Now,
    rng: &mut impl Rng,
) -> Result<(FsImage, EditLog), LogError> {
    disk.ensure_dir(dir)?;
    let mut image = FsImage::default();
    if let Some(log) = EditLog::open(disk, dir, |batch| image.replay(batch))? {
        return image.namespace.has_root().then_some((image, log)).ok_or(LogError::InvalidMagic);
    }
    let image = FsImage::format(format!("{:016x}", rng.random::<u64>()), users, now);
    let writer = write_image(ImageWriter::begin(disk, dir, rng.random())?, &image)?;
    Ok((image, writer.finish()?.install()?))
}

pub(crate) fn write_image(mut writer: ImageWriter, image: &FsImage) -> io::Result<ImageWriter> {
    image.write(|batch| writer.write_batch(batch))?;
    Ok(writer)
}

/// A group of edits that become durable atomically.
#[derive(Debug)]
pub struct Commit {
    version: u64,
    batch: Vec<u8>,
    /// The state after those edits, for a checkpoint or in case they do not fit in the log.
    image: Option<FsImage>,
    with_checkpoint: bool,
}

impl Commit {
    /// Takes the uncommitted edits. The image for `with_checkpoint` is copy-on-write, so capturing
    /// it is fast.
    pub fn collect_edits(
        namesystem: &mut Namesystem,
        log: &EditLog,
        with_checkpoint: bool,
    ) -> Self {
        let batch = namesystem.take_batch();
        let needs_image = with_checkpoint || !log.can_append(batch.len());
        let image = needs_image.then(|| namesystem.capture_image());
        Self { version: namesystem.version(), batch, image, with_checkpoint }
    }

    /// Returns the log to continue with, the version that is now durable, and any checkpoint to
    /// write. The caller must then pass the log's shortage to [`Namesystem::set_log_shortage`].
    ///
    /// If the edits do not fit on a full disk, they are committed by compacting the log. Before
    /// that, `cancel_checkpoint` must stop and drop any checkpoint in progress.
    pub fn write(
        self,
        mut log: EditLog,
        cancel_checkpoint: impl FnOnce(),
    ) -> io::Result<(EditLog, u64, Option<Checkpoint>)> {
        let Self { version, batch, image, with_checkpoint } = self;
        log.reserve_space(batch.len());
        if let Some(image) = image.as_ref().filter(|_| !log.can_append(batch.len())) {
            cancel_checkpoint();
            let writer = write_image(log.begin_checkpoint()?, image)?.finish()?;
            return Ok((log.replace_with(writer)?, version, None));
        }
        if !batch.is_empty() {
            log.append(&batch)?;
        }
        let begin_checkpoint = |image| Checkpoint { image, writer: log.begin_checkpoint() };
        let checkpoint = image.filter(|_| with_checkpoint).map(begin_checkpoint);
        Ok((log, version, checkpoint))
    }
}

/// An image that can be written concurrently with calls and commits.
#[derive(Debug)]
pub struct Checkpoint {
    image: FsImage,
    writer: io::Result<ImageWriter>,
}

impl Checkpoint {
    /// Writes the image, which is slow. Pass the result to `EditLog::end_checkpoint`.
    pub fn write(self) -> io::Result<ImageWriter> {
        let unsynced_image = write_image(self.writer?, &self.image)?;
        // While the image exists, each change to the namespace copies a page.
        drop(self.image);
        unsynced_image.sync().map(|()| unsynced_image) // Only for speed.
    }
}
