//! Decompresses one split of a bzip2 file, like Hadoop's `BZip2Codec` in `BYBLOCK` mode.
//!
//! A stream is `BZh` and a digit, a sequence of blocks, and a trailer. Blocks and trailers start
//! with a 48-bit marker at any bit offset. A split owns the blocks whose markers start in it. Each
//! block is decoded by wrapping it in a single-block stream.
//!
//! Compressed data can contain a marker's bit pattern, so a marker is accepted only if a block that
//! starts or ends there decodes. Skipping a corrupt first block hides no corruption: the previous
//! split's reader continues into that block.

use std::io::{self, BufRead, Read};
use std::ops::Range;

use bzip2::bufread::BzDecoder;

use super::error::build_stream_error;
use super::members::is_zero_padding;

const CODEC_NAME: &str = "bzip2";
const BLOCK_MARKER: u64 = 0x3141_5926_5359;
const END_MARKER: u64 = 0x1772_4538_5090;
const MARKER_BITS: u64 = 48;
/// The width of the CRC after each marker. In a single-block stream, both CRCs are equal.
const CHECKSUM_BITS: u64 = 32;
const HEADER: &[u8; 4] = b"BZh9";
/// The maximum size of a compressed block: 900,000 symbols of 20 bits, plus the Huffman tables.
const MAX_BLOCK_BITS: u64 = 20_000_000;
/// The maximum number of false-positive markers tolerated inside one block.
const MAX_FALSE_MARKERS: usize = 8;

/// Reads the decompressed text of a file, starting at the first block of a split.
pub struct Bzip2Split<R> {
    window: BitWindow<R>,
    split: Range<u64>,
    /// The bit offset of the next block, or `None` after the last block.
    next_block: Option<u64>,
    text: io::Cursor<Vec<u8>>,
    /// The split's start offset plus the number of bytes decoded so far.
    decoded_end: u64,
    /// The offset in the decoded text at which the split's blocks end, once it is known.
    pub(crate) split_text_end: Option<u64>,
}

impl<R: Read> Bzip2Split<R> {
    /// Creates a reader for `split`. `source` must be positioned at `split.start`.
    pub fn new(source: R, split: Range<u64>) -> io::Result<Self> {
        let mut reader = Self {
            window: BitWindow { source, bytes: Vec::new(), first_byte: split.start },
            decoded_end: split.start,
            split,
            next_block: None,
            text: io::Cursor::default(),
            split_text_end: None,
        };
        if reader.split.start == 0 {
            reader.next_block = reader.find_first_block(0)?;
        } else {
            reader.decode_first_block()?;
        }
        Ok(reader)
    }

    fn decode_first_block(&mut self) -> io::Result<()> {
        let (mut search_start, end) = (self.split.start * 8, self.split.end * 8);
        while let Some((bit_offset, marker)) = self.window.find_marker(search_start..end)? {
            if marker == BLOCK_MARKER && self.decode_block(bit_offset)? {
                break;
            }
            search_start = bit_offset + 1;
            self.window.discard_before(search_start);
        }
        Ok(())
    }

    /// Decodes the block at `start_bit` and finds the next block. Returns `false` if it is invalid.
    fn decode_block(&mut self, start_bit: u64) -> io::Result<bool> {
        let mut search_start = start_bit + MARKER_BITS + CHECKSUM_BITS;
        for _ in 0..=MAX_FALSE_MARKERS {
            let search_range = search_start..start_bit + MAX_BLOCK_BITS;
            let Some((end_bit, marker)) = self.window.find_marker(search_range)? else { break };
            search_start = end_bit + 1;
            let (stream, mut text) = (self.window.wrap_in_stream(start_bit..end_bit), Vec::new());
            if BzDecoder::new(&*stream).read_to_end(&mut text).is_err() {
                continue;
            }
            if start_bit / 8 >= self.split.end {
                self.split_text_end.get_or_insert(self.decoded_end);
            }
            self.decoded_end += text.len() as u64;
            self.text = io::Cursor::new(text);
            self.window.discard_before(end_bit);
            self.next_block = if marker == BLOCK_MARKER {
                Some(end_bit)
            } else {
                self.find_first_block(compute_stream_end(end_bit))?
            };
            return Ok(true);
        }
        Ok(false)
    }

    /// Returns the bit offset of the first block in the streams from `byte` on, or `None` at EOF.
    fn find_first_block(&mut self, mut byte: u64) -> io::Result<Option<u64>> {
        loop {
            let first_marker_bit = (byte + HEADER.len() as u64) * 8;
            let first_marker = self.window.find_marker(first_marker_bit..first_marker_bit + 1)?;
            let bytes = self.window.get_bytes_from(byte);
            let has_header = matches!(bytes, Some([b'B', b'Z', b'h', b'1'..=b'9', ..]));
            let is_eof = bytes == Some(&[]);
            match first_marker {
                Some((bit_offset, BLOCK_MARKER)) if has_header => return Ok(Some(bit_offset)),
                Some((bit_offset, _)) if has_header => byte = compute_stream_end(bit_offset),
                _ if is_eof || byte > 0 && self.window.is_zero_padding_from(byte)? => {
                    return Ok(None);
                }
                _ => {
                    let cause = format_args!("no stream header at byte {byte}");
                    return Err(build_stream_error(CODEC_NAME, cause));
                }
            }
            self.window.discard_before(first_marker_bit);
        }
    }
}

fn compute_stream_end(end_marker_bit: u64) -> u64 {
    (end_marker_bit + MARKER_BITS + CHECKSUM_BITS).div_ceil(8)
}

impl<R: Read> Read for Bzip2Split<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty()
            && let Some(start) = self.next_block
        {
            if !self.decode_block(start)? {
                let cause = format_args!("invalid block at byte {}", start / 8);
                return Err(build_stream_error(CODEC_NAME, cause));
            }
        }
        self.text.read(buffer)
    }
}

/// A sliding window over the file, addressed by bit offset.
struct BitWindow<R> {
    source: R,
    bytes: Vec<u8>,
    first_byte: u64,
}

impl<R: Read> BitWindow<R> {
    fn get_bytes_from(&self, byte: u64) -> Option<&[u8]> {
        self.bytes.get((byte - self.first_byte) as usize..)
    }

    /// Returns whether all bytes from offset `byte` to EOF are zero. Consumes `source`.
    fn is_zero_padding_from(&mut self, byte: u64) -> io::Result<bool> {
        let buffered = self.bytes.get((byte - self.first_byte) as usize..);
        buffered.map_or(Ok(false), |buffered| is_zero_padding(buffered.chain(&mut self.source)))
    }

    fn discard_before(&mut self, bit_offset: u64) {
        self.bytes.drain(..(bit_offset / 8 - self.first_byte) as usize);
        self.first_byte = bit_offset / 8;
    }

    /// Returns the bit offset and the value of the first marker that starts in `range`.
    fn find_marker(&mut self, range: Range<u64>) -> io::Result<Option<(u64, u64)>> {
        for byte in range.start / 8..range.end.div_ceil(8) {
            while self.get_bytes_from(byte).is_none_or(|bytes| bytes.len() < 8) {
                // A checksum follows every marker, so no marker starts in the last 7 bytes.
                if self.source.by_ref().take(64 << 10).read_to_end(&mut self.bytes)? == 0 {
                    return Ok(None);
                }
            }
            let word = self.read_word(byte * 8);
            for shift in 0..8 {
                let (bit_offset, marker) = (byte * 8 + shift, word << shift >> (64 - MARKER_BITS));
                if (marker == BLOCK_MARKER || marker == END_MARKER) && range.contains(&bit_offset) {
                    return Ok(Some((bit_offset, marker)));
                }
            }
        }
        Ok(None)
    }

    /// Returns at least 57 bits from `bit_offset`, aligned to the most significant bit.
    fn read_word(&self, bit_offset: u64) -> u64 {
        let bytes = self.get_bytes_from(bit_offset / 8).unwrap_or_default();
        u64::from_be_bytes(crate::scan::load_window(bytes)) << (bit_offset % 8)
    }

    /// Returns a complete bzip2 stream whose only block is the bit range `block`.
    fn wrap_in_stream(&self, block: Range<u64>) -> Vec<u8> {
        let (byte_count, extra_bits) =
            ((block.end - block.start) / 8, (block.end - block.start) % 8);
        let read_byte = |byte: u64| (self.read_word(block.start + byte * 8) >> 56) as u8;
        let mut stream = HEADER.to_vec();
        stream.extend((0..byte_count).map(read_byte));
        let checksum = self.read_word(block.start + MARKER_BITS) >> CHECKSUM_BITS;
        let trailer = u128::from(END_MARKER) << CHECKSUM_BITS | u128::from(checksum);
        let last_byte = u128::from(read_byte(byte_count) & !(0xff >> extra_bits)) << 120;
        let tail = last_byte | trailer << (128 - extra_bits - MARKER_BITS - CHECKSUM_BITS);
        let tail_bytes = (extra_bits + MARKER_BITS + CHECKSUM_BITS).div_ceil(8) as usize;
        stream.extend_from_slice(&tail.to_be_bytes()[..tail_bytes]);
        stream
    }
}
