//! Reads a file, like Hadoop's `DFSInputStream`.
//!
//! A [`FileReader`] has the position and a buffer for small reads. Its `ReplicaSelector` chooses a
//! replica for that position, and fails over to another on any error. A `BlockReader` verifies the
//! data from one datanode. A large read goes from the socket directly to the caller's buffer.

mod block_reader;
pub(crate) mod consistent;
mod selector;
mod visible_length;

use std::io::{self, BufRead, Read, Seek, SeekFrom};

use selector::{BUFFER_BYTES, ReplicaSelector};

use crate::{Client, FileBlocks, Result};

impl Client {
    /// Opens a file for reading.
    pub fn open(&self, path: &str) -> Result<FileReader> {
        Ok(self.open_blocks(self.get_blocks(path)?))
    }

    /// Opens a file from its located `blocks`, without a namenode call.
    pub fn open_blocks(&self, blocks: FileBlocks) -> FileReader {
        let selector = ReplicaSelector::new(self.clone(), blocks);
        FileReader { selector, position: 0, buffer: Vec::new(), buffered_range: 0..0 }
    }
}

/// Reads a file up to its length when it was opened, and verifies every checksum.
///
/// Its I/O errors wrap an [`Error`](crate::Error).
#[derive(Debug)]
pub struct FileReader {
    selector: ReplicaSelector,
    position: u64,
    buffer: Vec<u8>,
    /// The file range at the start of `buffer`.
    buffered_range: std::ops::Range<u64>,
}

impl FileReader {
    /// The file's length in bytes.
    pub fn length(&self) -> u64 {
        self.selector.file.length()
    }

    /// Prefers the datanode `uuid` for every block of which it has a valid replica.
    pub fn prefer_datanode(&mut self, uuid: &str) {
        self.selector.preferred_uuid = Some(uuid.to_owned());
    }

    /// Disables checksum verification, to recover data from a corrupt file.
    pub fn skip_checksums(&mut self) {
        self.selector.verifies_checksums = false;
    }

    /// Hints that reading will stop at `offset`. Later bytes are requested in small, doubling
    /// ranges instead of up to the end of their block.
    pub fn set_expected_end(&mut self, offset: u64) {
        self.selector.expected_end = offset;
    }
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if buffer.len() >= BUFFER_BYTES
            && !self.buffered_range.contains(&self.position)
            && self.position < self.length()
            && let Some(byte_count) = self.selector.read_direct(self.position, buffer)?
        {
            self.position += byte_count as u64;
            return Ok(byte_count);
        }
        let byte_count = self.fill_buf()?.read(buffer)?;
        self.consume(byte_count);
        Ok(byte_count)
    }
}

impl BufRead for FileReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.position >= self.length() {
            // A symbolic link has a length of 0.
            self.selector.file.check_readable()?;
            return Ok(&[]);
        }
        while !self.buffered_range.contains(&self.position) {
            // After a failed read, the unverified bytes in `buffer` must not count as buffered.
            self.buffered_range = 0..0;
            self.buffered_range = self.selector.read_chunks(self.position, &mut self.buffer)?;
        }
        let to_index = |offset| (offset - self.buffered_range.start) as usize;
        Ok(&self.buffer[to_index(self.position)..to_index(self.buffered_range.end)])
    }

    fn consume(&mut self, byte_count: usize) {
        self.position += byte_count as u64;
    }
}

impl Seek for FileReader {
    /// Does no I/O until the next read. A read past the end returns no bytes.
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::End(delta) => self.length().checked_add_signed(delta),
            SeekFrom::Current(delta) => self.position.checked_add_signed(delta),
        };
        self.position = position.ok_or_else(|| {
            let message = format!("seek offset {target:?} is negative or overflows u64");
            io::Error::new(io::ErrorKind::InvalidInput, message)
        })?;
        Ok(self.position)
    }
}
