//! Line delimiters: LF, CR or CRLF, or the value of `textinputformat.record.delimiter`.

use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

use memchr::memmem::Finder;

use crate::scan::{self, VECTOR_BYTES};

/// The read size for scanning backward through a run of delimiters.
const LOOK_BACK_BYTES: u64 = 64 << 10;

/// The line delimiter of a reader. The default matches LF, CR and CRLF.
#[derive(Clone, Debug, Default)]
pub struct Delimiter {
    from_bytes: Option<Finder<'static>>,
}

pub(super) enum SearchResult {
    Found(Range<usize>),
    /// The index at which to resume the search after the next read. No delimiter starts before it.
    ResumeAt(usize),
}

impl Delimiter {
    /// Creates a delimiter that matches only `bytes`. Returns `None` if `bytes` is empty.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        (!bytes.is_empty()).then(|| Self { from_bytes: Some(Finder::new(bytes).into_owned()) })
    }

    /// Seeks `source` to the read position for the split at `start`, and returns that offset.
    ///
    /// The offset is `start`, unless the delimiter can overlap itself, as `\n\n` does. A reader
    /// that starts inside a run of such delimiters could match them at other offsets than a reader
    /// that starts at offset 0, so it must start before the run.
    pub fn seek_to_split(&self, source: &mut (impl Read + Seek), start: u64) -> io::Result<u64> {
        match &self.from_bytes {
            Some(finder) if is_self_overlapping(finder.needle()) => {
                let run_start = find_run_start(source, finder, start)?;
                source.seek(SeekFrom::Start(run_start))
            }
            _ => source.seek(SeekFrom::Start(start)),
        }
    }

    /// Returns whether a reader may have to start before its split.
    pub(crate) fn needs_look_back(&self) -> bool {
        self.from_bytes.as_ref().is_some_and(|finder| is_self_overlapping(finder.needle()))
    }

    #[inline(always)]
    pub(super) fn search(&self, bytes: &[u8], start_index: usize, is_eof: bool) -> SearchResult {
        let Some(finder) = &self.from_bytes else {
            return search_newline(bytes, start_index, is_eof);
        };
        let length = finder.needle().len();
        match finder.find(&bytes[start_index..]) {
            Some(index) => SearchResult::Found(start_index + index..start_index + index + length),
            None => SearchResult::ResumeAt(bytes.len().saturating_sub(length - 1).max(start_index)),
        }
    }

    /// Returns the index of the byte in `delimiter_range` that determines which split owns the next
    /// line.
    #[inline]
    pub(super) fn get_anchor(&self, delimiter_range: &Range<usize>) -> usize {
        if self.from_bytes.is_some() { delimiter_range.start } else { delimiter_range.end - 1 }
    }
}

#[inline(always)]
fn search_newline(bytes: &[u8], mut start_index: usize, is_eof: bool) -> SearchResult {
    while start_index < bytes.len() {
        let match_mask = scan::find_bytes(&bytes[start_index..], *b"\r\n");
        if match_mask == 0 {
            start_index += VECTOR_BYTES;
            continue;
        }
        let index = start_index + match_mask.trailing_zeros() as usize;
        return match bytes[index..] {
            [b'\r', b'\n', ..] => SearchResult::Found(index..index + 2),
            [b'\r'] if !is_eof => SearchResult::ResumeAt(index),
            _ => SearchResult::Found(index..index + 1),
        };
    }
    SearchResult::ResumeAt(bytes.len())
}

fn is_self_overlapping(delimiter: &[u8]) -> bool {
    (1..delimiter.len()).any(|shift| delimiter.starts_with(&delimiter[shift..]))
}

/// Returns the largest offset, at most `position`, that no delimiter occurrence spans.
fn find_run_start(
    source: &mut (impl Read + Seek),
    finder: &Finder,
    mut position: u64,
) -> io::Result<u64> {
    let overlap = finder.needle().len() - 1;
    let mut window = Vec::new();
    loop {
        let window_start = position.saturating_sub(LOOK_BACK_BYTES + overlap as u64);
        source.seek(SeekFrom::Start(window_start))?;
        window.clear();
        source.by_ref().take(position - window_start + overlap as u64).read_to_end(&mut window)?;
        let mut index = window.len().min((position - window_start) as usize);
        while index >= overlap || window_start == 0 {
            let range = index.saturating_sub(overlap)..window.len().min(index + overlap);
            match finder.find(&window[range.clone()]) {
                Some(match_index) => index = range.start + match_index,
                None => return Ok(window_start + index as u64),
            }
        }
        position = window_start + index as u64;
    }
}
