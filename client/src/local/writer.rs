//! [`Writer`] for a local file.

use std::fs::File;
use std::io::{self, Read, Write};

use super::error::attach_path;
use crate::Result;
use crate::file_system::Writer;
use crate::stream_copy::{CopyError, copy_stream};

/// The minimum file length at which preallocation makes writing faster.
#[cfg(target_os = "linux")]
const MIN_PREALLOCATED_BYTES: u64 = 8 << 20;
/// The bytes that a copy writes between writeback requests, which shorten the final sync.
const WRITEBACK_BYTES: u64 = 8 << 20;

pub struct LocalWriter {
    file: File,
    /// The path that is reported in errors.
    path: String,
    copied_bytes: u64,
    writeback_offset: u64,
}

impl LocalWriter {
    pub fn new_boxed(file: File, path: &str) -> Box<dyn Writer> {
        Box::new(Self { file, path: path.to_owned(), copied_bytes: 0, writeback_offset: 0 })
    }

    fn start_writeback(&mut self) {
        // The advice is only a hint. Linux starts writeback of dirty pages and keeps them cached.
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{Advice, fadvise};
            let length = std::num::NonZero::new(WRITEBACK_BYTES);
            let _ = fadvise(&self.file, self.writeback_offset, length, Advice::DontNeed);
        }
        self.writeback_offset += WRITEBACK_BYTES;
    }
}

impl Write for LocalWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Writer for LocalWriter {
    fn copy_from(
        &mut self,
        input: &mut dyn Read,
        expected_length: Option<u64>,
        on_progress: &dyn Fn(u64),
    ) -> Result<(), CopyError> {
        copy_stream(input, expected_length, |bytes| {
            self.file.write_all(bytes)?;
            self.copied_bytes += bytes.len() as u64;
            if self.copied_bytes - self.writeback_offset >= WRITEBACK_BYTES {
                self.start_writeback();
            }
            on_progress(bytes.len() as u64);
            Ok(())
        })
    }

    /// Allocates all disk blocks in one call, which halves the cost of writing them.
    #[cfg(target_os = "linux")]
    fn preallocate(&self, length: u64) {
        use rustix::fs::{FallocateFlags, fallocate};
        if length >= MIN_PREALLOCATED_BYTES {
            // A failure is ignored: the subsequent writes report a full disk.
            let _ = fallocate(&self.file, FallocateFlags::KEEP_SIZE, 0, length);
        }
    }

    fn close(self: Box<Self>) -> Result<()> {
        attach_path(&self.path, self.file.sync_all())
    }

    fn close_without_sync(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
