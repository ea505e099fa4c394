//! Splits a command's output into lines, and finds the field separators in a line.

use std::io::{self, Read};
use std::ops::Range;

use memchr::memmem;

use crate::scan::{self, VECTOR_BYTES};

/// The initial read size. Most commands write little output, and new memory costs page faults.
const INITIAL_READ_BYTES: usize = 4 << 10;
const FULL_READ_BYTES: usize = 128 << 10;

/// A field separator of one or more bytes. The default is a tab.
#[derive(Clone, Debug)]
pub struct Separator(pub Vec<u8>);

impl Default for Separator {
    fn default() -> Self {
        Self(b"\t".into())
    }
}

impl Separator {
    /// Returns the range of occurrence number `count` (1-based) in `text`.
    #[inline]
    pub fn find_nth(&self, text: &[u8], count: usize) -> Option<Range<usize>> {
        let start = match self.0[..] {
            [byte] => memchr::memchr_iter(byte, text).nth(count - 1),
            _ => memmem::find_iter(text, &self.0).nth(count - 1),
        }?;
        Some(start..start + self.0.len())
    }
}

/// Buffers a pipe's bytes and splits them into lines at LF, CR or CRLF.
#[derive(Default)]
pub struct LineSplitter {
    buffer: Vec<u8>,
    /// The length of the incomplete line at the start of `buffer`.
    pending_bytes: usize,
    read_size: usize,
    /// Whether the last delimiter was a CR, so that a directly following LF is skipped.
    after_cr: bool,
}

impl LineSplitter {
    /// Reads from `pipe` once, and calls `visit_line` for each completed line. Returns `true` at
    /// EOF.
    #[inline]
    pub fn read<E: From<io::Error>>(
        &mut self,
        mut pipe: impl Read,
        mut visit_line: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<bool, E> {
        self.read_size = self.read_size.max(INITIAL_READ_BYTES);
        let read_range = self.pending_bytes..self.pending_bytes + self.read_size;
        self.buffer.resize(self.buffer.len().max(read_range.end), 0);
        let byte_count = match pipe.read(&mut self.buffer[read_range]) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(false),
            result => result?,
        };
        if byte_count == 0 {
            return self.flush(visit_line).map(|()| true);
        }
        if byte_count == self.read_size {
            self.read_size = FULL_READ_BYTES;
        }

        let bytes = &self.buffer[..self.pending_bytes + byte_count];
        let mut start = 0;
        for chunk_start in (self.pending_bytes..bytes.len()).step_by(VECTOR_BYTES) {
            let mut delimiter_mask = scan::find_bytes(&bytes[chunk_start..], *b"\n\r");
            while delimiter_mask != 0 {
                let end = chunk_start + delimiter_mask.trailing_zeros() as usize;
                delimiter_mask &= delimiter_mask - 1;
                if !(self.after_cr && end == start && bytes[end] == b'\n') {
                    visit_line(&bytes[start..end])?;
                }
                self.after_cr = bytes[end] == b'\r';
                start = end + 1;
            }
        }
        self.pending_bytes = bytes.len() - start;
        if start > 0 {
            self.buffer.copy_within(start..start + self.pending_bytes, 0);
        }
        Ok(false)
    }

    /// Returns the length of the incomplete line.
    pub fn pending_bytes(&self) -> usize {
        self.pending_bytes
    }

    /// Calls `visit` with the incomplete line, if there is one, and discards it.
    pub fn flush<E>(&mut self, mut visit: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        match std::mem::take(&mut self.pending_bytes) {
            0 => Ok(()),
            length => visit(&self.buffer[..length]),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::build_proptest_config(500))]

        #[test]
        fn lines_are_independent_of_read_size(text in "[a\r\n]{0,100}", chunk_size in 1..50usize) {
            let (mut lines, mut actual) = (LineSplitter::default(), Vec::new());
            for chunk in text.as_bytes().chunks(chunk_size).chain([&[][..]]) {
                let is_eof = lines.read(chunk, |line| {
                    actual.push(String::from_utf8_lossy(line).into_owned());
                    io::Result::Ok(())
                });
                prop_assert_eq!(is_eof.unwrap(), chunk.is_empty());
            }
            let expected = text.replace("\r\n", "\n").replace('\r', "\n");
            prop_assert_eq!(actual, expected.lines().collect::<Vec<_>>());
        }
    }
}
