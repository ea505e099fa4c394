//! Iterates over the records in a byte range of a run.

use std::borrow::Cow;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use super::record::{self, Record};
use super::run::Storage;
use crate::cache::prefetch;
use crate::scan;

/// The read buffer size of a cursor over a file. The buffer grows for a longer record.
pub const FILE_READ_BYTES: usize = 64 << 10;

/// A position in a sequence of records, initially before the first.
pub struct Cursor<'a> {
    buffer: Cow<'a, [u8]>,
    record: Record,
    /// The offset of `record` in `buffer`.
    record_offset: usize,
    file: Option<&'a File>,
    /// The part of the byte range that follows `buffer`.
    unread_range: Range<u64>,
}

impl<'a> Cursor<'a> {
    pub fn new(storage: &'a Storage, range: Range<u64>) -> Self {
        let (buffer, file, unread_range) = match storage {
            Storage::Memory(bytes) => {
                let records = &bytes[range.start as usize..range.end as usize];
                (Cow::Borrowed(records), None, range.end..range.end)
            }
            Storage::File(file) => (Cow::Owned(Vec::new()), Some(&**file), range),
        };
        Self { buffer, record: Record::default(), record_offset: 0, file, unread_range }
    }

    /// Advances to the next record. Returns `false` at the end of the range.
    #[inline(always)]
    pub fn advance(&mut self) -> io::Result<bool> {
        self.record_offset = self.record.end;
        self.record = Record::parse(&self.buffer, self.record_offset);
        // A merge reads more streams than the hardware prefetcher can track.
        prefetch(&self.buffer, self.record.end + 128);
        prefetch(&self.buffer, self.record.end + 192);
        if self.record.end <= self.buffer.len() { Ok(true) } else { self.read_record() }
    }

    #[cold]
    fn read_record(&mut self) -> io::Result<bool> {
        while self.record.end > self.buffer.len() {
            let Some(file) = self.file.filter(|_| !self.unread_range.is_empty()) else {
                if self.record_offset < self.buffer.len() {
                    return Err(io::ErrorKind::UnexpectedEof.into());
                }
                return Ok(false);
            };
            let buffer = self.buffer.to_mut();
            let retained_bytes = buffer.len() - self.record_offset;
            let requested_bytes = (self.record.end - buffer.len()).max(FILE_READ_BYTES);
            let read_bytes =
                (self.unread_range.end - self.unread_range.start).min(requested_bytes as u64);
            buffer.copy_within(self.record_offset.., 0);
            buffer.resize(retained_bytes + read_bytes as usize, 0);
            file.read_exact_at(&mut buffer[retained_bytes..], self.unread_range.start)?;
            self.unread_range.start += read_bytes;
            self.record_offset = 0;
            self.record = Record::parse(buffer, 0);
        }
        Ok(true)
    }

    /// Returns the current record's offset in the storage, or the range's end after the last
    /// record.
    pub fn get_offset(&self) -> u64 {
        self.unread_range.start - (self.buffer.len() - self.record_offset) as u64
    }

    #[inline(always)]
    pub fn key(&self) -> &[u8] {
        &self.buffer[self.record.key()]
    }

    #[inline(always)]
    pub fn append_key(&self, output: &mut Vec<u8>) {
        scan::append_prefix(output, &self.buffer[self.record.key_start..], self.record.key().len());
    }

    #[inline(always)]
    pub fn value(&self) -> &[u8] {
        &self.buffer[self.record.value()]
    }

    /// Returns the [`record::load_prefix`] and the length of the key after its first
    /// `skipped_bytes`.
    #[inline(always)]
    pub fn get_key_prefix<const N: usize>(&self, skipped_bytes: usize) -> (u128, usize) {
        let suffix = self.record.key_start + skipped_bytes..self.record.value_start;
        (record::load_prefix::<N>(&self.buffer, suffix.clone()), suffix.len())
    }
}
