//! A file that is extended with zeros before it is written, so that the writes need no free space.

use std::io;
use std::ops::{Deref, Range};
use std::path::Path;
use std::sync::{Arc, Mutex};

use mini_dfs_disk::{AccessMode, Disk, DiskFile};
use mini_dfs_protocol::lock;

const MAX_WRITE_BYTES: u64 = 1 << 20;

/// A zero-extended file that threads can share: an extension never overlaps a write below
/// [`get_length`](Self::get_length).
#[derive(Debug)]
pub struct PreallocatedFile {
    file: Box<dyn DiskFile>,
    length: Mutex<u64>,
}

impl PreallocatedFile {
    /// Returns `None` if `path` does not exist.
    pub fn open(disk: &dyn Disk, path: &Path) -> io::Result<Option<Arc<Self>>> {
        match disk.open(path, AccessMode::Write) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            opened => Self::new(opened?).map(Some),
        }
    }

    pub fn open_or_create(disk: &dyn Disk, path: &Path) -> io::Result<Arc<Self>> {
        Self::open(disk, path)?.map_or_else(|| Self::new(disk.create(path)?), Ok)
    }

    fn new(file: Box<dyn DiskFile>) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self { length: Mutex::new(file.get_length()?), file }))
    }

    /// Returns the cached length, with no system call.
    pub fn get_length(&self) -> u64 {
        *lock(&self.length)
    }

    /// Appends zeros up to `min_length`. After an error, the file keeps the zeros already written.
    pub fn extend_to(&self, min_length: u64) -> io::Result<()> {
        let mut length = lock(&self.length);
        if *length >= min_length {
            return Ok(());
        }
        let result = self.write_zeros(*length..min_length);
        *length = self.file.get_length()?;
        result
    }

    pub fn truncate_to(&self, max_length: u64) -> io::Result<()> {
        let mut length = lock(&self.length);
        if *length > max_length {
            self.file.set_length(max_length)?;
            *length = max_length;
        }
        Ok(())
    }

    pub fn write_zeros(&self, range: Range<u64>) -> io::Result<()> {
        let zeros = vec![0; (range.end - range.start).min(MAX_WRITE_BYTES) as usize];
        range.clone().step_by(MAX_WRITE_BYTES as usize).try_for_each(|offset| {
            let byte_count = (range.end - offset).min(MAX_WRITE_BYTES) as usize;
            self.file.write_at(&zeros[..byte_count], offset)
        })
    }
}

impl Deref for PreallocatedFile {
    type Target = dyn DiskFile;

    fn deref(&self) -> &Self::Target {
        &*self.file
    }
}
