//! The record layout in sort buffers and runs: key length, value length, key, value.
//!
//! Each length is one byte, or both are eight bytes after `LONG_MARKER`. The layout has no version,
//! because no run outlives its job.

use std::ops::Range;

use crate::scan::load_window;

const LONG_MARKER: u8 = u8::MAX;
const LONG_HEADER_BYTES: usize = 17;

/// The offsets of a record's key and value in its buffer.
#[derive(Clone, Copy, Default)]
pub struct Record {
    pub key_start: usize,
    pub value_start: usize,
    pub end: usize,
}

impl Record {
    /// Parses the record at `offset`. If `bytes` is truncated, `end` exceeds `bytes.len()`.
    #[inline(always)]
    pub fn parse(bytes: &[u8], offset: usize) -> Self {
        match bytes[offset..] {
            [key_length, value_length, ..] if key_length != LONG_MARKER => {
                Self::new(offset + 2, key_length.into(), value_length.into())
            }
            _ => Self::parse_long(bytes, offset),
        }
    }

    /// Parses a record with 8-byte lengths. Inlined: a return through memory stalls the short case.
    #[inline(always)]
    fn parse_long(bytes: &[u8], offset: usize) -> Self {
        std::hint::cold_path();
        let read_length = |field_offset: usize| {
            let field = bytes.get(offset + field_offset..).and_then(<[u8]>::first_chunk);
            field.map_or(0, |field| u64::from_le_bytes(*field) as usize)
        };
        Self::new(offset + LONG_HEADER_BYTES, read_length(1), read_length(9))
    }

    #[inline(always)]
    fn new(key_start: usize, key_length: usize, value_length: usize) -> Self {
        let value_start = key_start + key_length;
        Self { key_start, value_start, end: value_start + value_length }
    }

    #[inline(always)]
    pub fn key(self) -> Range<usize> {
        self.key_start..self.value_start
    }

    #[inline(always)]
    pub fn value(self) -> Range<usize> {
        self.value_start..self.end
    }
}

/// Appends the encoded record to `output`.
#[inline(always)]
pub fn append(output: &mut Vec<u8>, key: &[u8], value: &[u8]) {
    if key.len().max(value.len()) < LONG_MARKER.into() {
        output.extend_from_slice(&[key.len() as u8, value.len() as u8]);
    } else {
        output.push(LONG_MARKER);
        output.extend_from_slice(&(key.len() as u64).to_le_bytes());
        output.extend_from_slice(&(value.len() as u64).to_le_bytes());
    }
    output.extend_from_slice(key);
    match value {
        // Most counts are one byte, for which a call to memcpy is too expensive.
        [byte] => output.push(*byte),
        _ => output.extend_from_slice(value),
    }
}

/// Returns the first `N` bytes of `bytes[key]`, zero-padded, as an integer with the same order.
#[inline(always)]
pub fn load_prefix<const N: usize>(bytes: &[u8], key: Range<usize>) -> u128 {
    // Reading past the key and masking is faster than a variable-length copy.
    let window = load_window(&bytes[key.start..]);
    u128::from_be_bytes(window) & PREFIX_MASKS[key.len().min(N)]
}

const PREFIX_MASKS: [u128; 16] = {
    let mut masks = [0; 16];
    let mut length = 0;
    while length < 16 {
        masks[length] = !(u128::MAX >> (8 * length));
        length += 1;
    }
    masks
};
