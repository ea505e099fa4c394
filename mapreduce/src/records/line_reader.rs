//! Reads the lines of one split, like Hadoop's `LineRecordReader`.
//!
//! Each line belongs to exactly one split, for any split boundaries. Every line except the first
//! follows a delimiter, and belongs to the split that contains that delimiter's *anchor*: the last
//! byte of LF, CR or CRLF, or the first byte of a custom delimiter. A reader therefore skips the
//! bytes before its first anchor, and reads past the end of its split to complete its last line.

use std::io::{self, Read};
use std::ops::Range;

use super::delimiter::{Delimiter, SearchResult};
use super::error::ReadError;
use super::format_detection::{self, PREFIX_BYTES};
use super::line::Line;
use crate::codec::Bzip2Split;

pub const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";
const INITIAL_BUFFER_BYTES: usize = 16 << 10;
/// The full read buffer size, at which data stays in the CPU cache from the read to the map call.
const FULL_BUFFER_BYTES: usize = 256 << 10;

/// The input of a [`LineReader`].
pub trait LineSource: Read {
    /// Returns the end offset of the split, for a source that determines it while reading. It must
    /// be available before `read` returns any byte past it.
    fn split_end(&self) -> Option<u64> {
        None
    }
}

impl LineSource for Box<dyn LineSource> {
    fn split_end(&self) -> Option<u64> {
        (**self).split_end()
    }
}

impl<R: Read> LineSource for Bzip2Split<R> {
    fn split_end(&self) -> Option<u64> {
        self.split_text_end
    }
}

/// Adapts any reader to a [`LineSource`] that does not change the end of the split.
pub struct PlainSource<R>(pub R);

impl<R: Read> Read for PlainSource<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<R: Read> LineSource for PlainSource<R> {}

/// Reads the lines of one split, borrowing them from its buffer.
pub struct LineReader<'a, R> {
    source: R,
    delimiter: &'a Delimiter,
    split: Range<u64>,
    max_line_bytes: usize,
    buffer: Vec<u8>,
    /// The file offset of `buffer[0]`.
    buffer_offset: u64,
    /// The range of `buffer` that is filled but not yet consumed.
    unread_range: Range<usize>,
    is_eof: bool,
    /// Whether the next line belongs to this split.
    owns_next_line: bool,
}

impl<'a, R: LineSource> LineReader<'a, R> {
    /// Creates a reader and skips to the first line of `split`. `source` must be at `position`, as
    /// returned by [`Delimiter::seek_to_split`].
    pub fn new(
        source: R,
        position: u64,
        split: Range<u64>,
        delimiter: &'a Delimiter,
        max_line_bytes: usize,
    ) -> Result<Self, ReadError> {
        let mut reader = Self {
            source,
            delimiter,
            owns_next_line: split.start == 0,
            split,
            max_line_bytes,
            buffer: vec![0; INITIAL_BUFFER_BYTES],
            buffer_offset: position,
            unread_range: 0..0,
            is_eof: false,
        };
        if !reader.owns_next_line {
            reader.skip_to_first_line()?;
        } else if position == 0 {
            reader.check_is_text()?;
        }
        Ok(reader)
    }

    /// Returns the next line with fewer than `limit`, including its delimiter. Skips longer
    /// lines of any length.
    pub fn next_line_shorter_than(&mut self, limit: usize) -> Result<Option<Line<'_>>, ReadError> {
        while self.owns_next_line {
            let has_bom = self.position() == 0 && self.buffer.starts_with(UTF8_BOM);
            let start = self.position() + if has_bom { UTF8_BOM.len() as u64 } else { 0 };
            let is_too_long = |end: u64| end.saturating_sub(start) >= limit as u64;
            let mut resume_index = self.unread_range.start;
            let terminator = loop {
                let searched_end = match self.find_delimiter(resume_index) {
                    SearchResult::Found(terminator) => break terminator,
                    SearchResult::ResumeAt(_) if self.is_eof => {
                        break self.unread_range.end..self.unread_range.end;
                    }
                    SearchResult::ResumeAt(searched_end) => searched_end,
                };
                if is_too_long(self.buffer_offset + searched_end as u64) {
                    self.unread_range.start = searched_end;
                }
                resume_index = searched_end - self.unread_range.start;
                self.check_line_length(resume_index)?;
                self.fill_buffer()?;
            };
            if !is_too_long(self.buffer_offset + terminator.end as u64) {
                break;
            }
            self.consume_line(&terminator);
        }
        self.next_line()
    }

    /// Returns the next line without its delimiter, or `None` at the end of the split.
    #[inline(always)]
    pub fn next_line(&mut self) -> Result<Option<Line<'_>>, ReadError> {
        if !self.owns_next_line {
            return Ok(None);
        }
        let terminator = match self.find_delimiter(self.unread_range.start) {
            SearchResult::Found(terminator) => terminator,
            SearchResult::ResumeAt(resume_index) => self.read_to_delimiter(resume_index)?,
        };
        let offset = self.position();
        let mut start = self.unread_range.start;
        if offset == 0 && self.buffer[..terminator.start].starts_with(UTF8_BOM) {
            start = UTF8_BOM.len();
        }
        self.consume_line(&terminator);
        // A delimiter at EOF does not start an empty line.
        Ok((start < terminator.end)
            .then(|| Line::from_window(&self.buffer[start..], terminator.start - start, offset)))
    }

    /// Returns the file offset of the next line.
    #[inline]
    pub fn position(&self) -> u64 {
        self.buffer_offset + self.unread_range.start as u64
    }

    #[inline(always)]
    fn consume_line(&mut self, terminator: &Range<usize>) {
        self.unread_range.start = terminator.end;
        self.owns_next_line =
            !terminator.is_empty() && self.get_anchor(terminator) < self.split.end;
    }

    fn check_line_length(&self, length: usize) -> Result<(), ReadError> {
        if length > self.max_line_bytes {
            return Err(ReadError::TooLong { offset: self.position(), limit: self.max_line_bytes });
        }
        Ok(())
    }

    #[inline(always)]
    fn find_delimiter(&self, start_index: usize) -> SearchResult {
        self.delimiter.search(&self.buffer[..self.unread_range.end], start_index, self.is_eof)
    }

    #[inline]
    fn get_anchor(&self, terminator: &Range<usize>) -> u64 {
        self.buffer_offset + self.delimiter.get_anchor(terminator) as u64
    }

    /// Reads until the current line is complete. Returns its delimiter's range, which is empty at
    /// EOF.
    #[cold]
    fn read_to_delimiter(&mut self, mut resume_index: usize) -> Result<Range<usize>, ReadError> {
        while !self.is_eof {
            let searched_bytes = resume_index - self.unread_range.start;
            self.check_line_length(searched_bytes)?;
            self.fill_buffer()?;
            match self.find_delimiter(searched_bytes) {
                SearchResult::Found(terminator) => return Ok(terminator),
                SearchResult::ResumeAt(next) => resume_index = next,
            }
        }
        Ok(self.unread_range.end..self.unread_range.end)
    }

    /// Discards the bytes up to the split's first anchor. Stops at `split.end` if there is none.
    fn skip_to_first_line(&mut self) -> io::Result<()> {
        while self.position() < self.split.end {
            match self.find_delimiter(self.unread_range.start) {
                SearchResult::Found(terminator) => {
                    self.unread_range.start = terminator.end;
                    if self.get_anchor(&terminator) >= self.split.start {
                        self.owns_next_line = self.get_anchor(&terminator) < self.split.end;
                        break;
                    }
                }
                SearchResult::ResumeAt(_) if self.is_eof => break,
                SearchResult::ResumeAt(resume_index) => {
                    self.unread_range.start = resume_index;
                    self.fill_buffer()?;
                }
            }
        }
        Ok(())
    }

    fn check_is_text(&mut self) -> Result<(), ReadError> {
        while self.unread_range.end < PREFIX_BYTES && !self.is_eof {
            self.fill_buffer()?;
        }
        format_detection::check_is_text(&self.buffer[..self.unread_range.end.min(PREFIX_BYTES)])
    }

    /// Moves the unread bytes to the start of the buffer, and appends one read from `source`.
    fn fill_buffer(&mut self) -> io::Result<()> {
        let was_full = self.unread_range.end == self.buffer.len();
        if self.unread_range.start > 0 {
            self.buffer.copy_within(self.unread_range.clone(), 0);
            self.buffer_offset = self.position();
            self.unread_range = 0..self.unread_range.len();
        }
        let read_size = if was_full { FULL_BUFFER_BYTES } else { INITIAL_BUFFER_BYTES / 2 };
        if self.buffer.len() < self.unread_range.end + read_size {
            self.buffer.resize(self.unread_range.end + read_size, 0);
        }
        let byte_count = self.source.read(&mut self.buffer[self.unread_range.end..])?;
        self.unread_range.end += byte_count;
        self.is_eof = byte_count == 0;
        self.split.end = self.source.split_end().unwrap_or(self.split.end);
        Ok(())
    }
}
