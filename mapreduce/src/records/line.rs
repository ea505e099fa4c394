//! The input record that a mapper receives, and its word iterator.

use std::borrow::Cow;
use std::ops::Deref;

use super::writable_record::WritableRecord;
use crate::scan::{self, VECTOR_BYTES};
use crate::writable::{Class, Writable};

/// The default delimiters of Java's `StringTokenizer`, which exclude the vertical tab.
const WORD_SEPARATORS: [u8; 5] = *b" \t\n\r\x0c";

/// One input line, without its delimiter. Dereferences to its bytes.
///
/// For an input format with keys, the bytes are the record's value as text. See [`key`](Self::key).
#[derive(Clone, Copy)]
pub struct Line<'a> {
    /// The line and the rest of its buffer, so that SIMD scans can load full vectors.
    window: &'a [u8],
    length: usize,
    offset: u64,
    origin: Origin<'a>,
}

#[derive(Clone, Copy)]
enum Origin<'a> {
    Text,
    KeyedText(&'a [u8]),
    SequenceFile(&'a WritableRecord),
}

/// The error of [`Line::pair`].
#[derive(Debug, thiserror::Error)]
pub enum PairError {
    /// The record is untyped, because the input format is not SequenceFile.
    #[error("the input format is not SequenceFile")]
    NotSequenceFile,
    /// The file's class does not match the requested Rust type.
    #[error("input class {0:?} cannot be read as {1}")]
    TypeMismatch(Class, &'static str),
}

impl<'a> Line<'a> {
    /// Creates a line at file offset `offset`, for example to test a mapper.
    pub fn new(bytes: &'a [u8], offset: u64) -> Self {
        Self::from_window(bytes, bytes.len(), offset)
    }

    #[inline]
    pub(super) fn from_window(window: &'a [u8], length: usize, offset: u64) -> Self {
        Self { window, length, offset, origin: Origin::Text }
    }

    /// Creates a record of an input format that has keys.
    #[inline]
    pub fn with_key(key: &'a [u8], value: &'a [u8], offset: u64) -> Self {
        Self { origin: Origin::KeyedText(key), ..Self::new(value, offset) }
    }

    pub(crate) fn from_writable_record(record: &'a WritableRecord, offset: u64) -> Self {
        Self { origin: Origin::SequenceFile(record), ..Self::new(&[], offset) }
    }

    /// Splits the line into key and value at the first `separator`. Without one, the value is
    /// empty.
    pub(crate) fn split_key_at(self, separator: &[u8]) -> Self {
        let bytes = self.bytes();
        let mut start_offsets = memchr::memchr_iter(separator[0], bytes);
        match start_offsets.find(|&index| bytes[index..].starts_with(separator)) {
            Some(index) => {
                Self::with_key(&bytes[..index], &bytes[index + separator.len()..], self.offset)
            }
            None => Self::with_key(bytes, &[], self.offset),
        }
    }

    /// Returns the key as text, or `None` if the format's only key is the [`offset`](Self::offset).
    #[inline]
    pub fn key(self) -> Option<&'a [u8]> {
        match self.origin {
            Origin::Text => None,
            Origin::KeyedText(key) => Some(key),
            Origin::SequenceFile(record) => Some(record.get_text(0)),
        }
    }

    /// Returns the key and value classes of a SequenceFile record, or `None` for other formats.
    #[inline]
    pub fn classes(self) -> Option<[Class; 2]> {
        if let Origin::SequenceFile(record) = self.origin { Some(record.classes) } else { None }
    }

    /// Returns a SequenceFile record's key and value in the form that a streaming command receives:
    /// raw bytes for a `BytesWritable`, text for any other class.
    pub(crate) fn get_streaming_pair(self) -> Option<[&'a [u8]; 2]> {
        let Origin::SequenceFile(record) = self.origin else { return None };
        Some([record.get_streaming_bytes(0), record.get_streaming_bytes(1)])
    }

    /// Deserializes a SequenceFile record's key as `K` and its value as `V`.
    pub fn pair<K, V>(self) -> Result<(Cow<'a, K>, Cow<'a, V>), PairError>
    where
        K: Writable + ?Sized,
        V: Writable + ?Sized,
    {
        let Origin::SequenceFile(record) = self.origin else {
            return Err(PairError::NotSequenceFile);
        };
        Ok((load_field(record, 0)?, load_field(record, 1)?))
    }

    /// Returns the line's bytes.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        let (window, length) = self.get_window();
        &window[..length]
    }

    #[inline(always)]
    fn get_window(self) -> (&'a [u8], usize) {
        let Origin::SequenceFile(record) = self.origin else { return (self.window, self.length) };
        let value = record.get_text(1);
        (value, value.len())
    }

    /// Returns the line's file offset, which is the key that Hadoop passes to a mapper.
    pub fn offset(self) -> u64 {
        self.offset
    }

    /// Returns an iterator over the words, which spaces, tabs, form feeds, CRs and LFs separate.
    #[inline]
    pub fn words(self) -> Words<'a> {
        let (window, length) = self.get_window();
        Words { window, length, step_end: 0, boundary_mask: 0, after_separator: 1 }
    }
}

/// Deserializes the key (`index` 0) or the value (1) of `record`.
fn load_field<W: Writable + ?Sized>(
    record: &WritableRecord,
    index: usize,
) -> Result<Cow<'_, W>, PairError> {
    let class = record.classes[index];
    let value = if class == W::CLASS { W::load(&record.serialized_bytes[index]) } else { None };
    value.ok_or(PairError::TypeMismatch(class, std::any::type_name::<W>()))
}

impl Deref for Line<'_> {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.bytes()
    }
}

/// The iterator that [`Line::words`] returns.
pub struct Words<'a> {
    window: &'a [u8],
    length: usize,
    /// The end index of the SIMD step that `boundary_mask` covers.
    step_end: usize,
    /// A bit per index in the step at which a word starts or ends. Cleared once consumed.
    boundary_mask: u32,
    /// 1 if the byte before `step_end` is a separator, else 0.
    after_separator: u32,
}

impl Words<'_> {
    #[inline(always)]
    fn next_boundary(&mut self) -> Option<usize> {
        while self.boundary_mask == 0 {
            let remaining_bytes = self.length.checked_sub(self.step_end)?;
            let past_end_mask = (u64::MAX << remaining_bytes.min(VECTOR_BYTES)) as u32;
            let separators =
                scan::find_bytes(&self.window[self.step_end..], WORD_SEPARATORS) | past_end_mask;
            self.boundary_mask = separators ^ (separators << 1 | self.after_separator);
            self.after_separator = separators >> (VECTOR_BYTES - 1);
            self.step_end += VECTOR_BYTES;
        }
        let boundary = self.step_end - VECTOR_BYTES + self.boundary_mask.trailing_zeros() as usize;
        self.boundary_mask &= self.boundary_mask - 1;
        Some(boundary)
    }
}

impl<'a> Iterator for Words<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        let start = self.next_boundary()?;
        let end = self.next_boundary()?;
        Some(&self.window[start..end])
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::build_proptest_config(1024))]

        #[test]
        fn words_match_scalar_split(
            window in prop::collection::vec(prop::sample::select(&b"abcdefg\0\x0b\xff \t\n\r\x0c"[..]), 0..150),
            trimmed_bytes in 0..40usize,
        ) {
            let line = Line::from_window(&window, window.len().saturating_sub(trimmed_bytes), 0);
            let expected = line.split(|byte| WORD_SEPARATORS.contains(byte)).filter(|word| !word.is_empty());
            prop_assert_eq!(line.words().collect::<Vec<_>>(), expected.collect::<Vec<_>>());
        }
    }
}
