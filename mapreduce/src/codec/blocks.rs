//! Hadoop's block framing for Snappy and LZ4 (`BlockCompressorStream`).
//!
//! A block is its uncompressed length, followed by chunks that decompress to that many bytes. A
//! chunk is its compressed length and its bytes. Lengths are big-endian `u32`s. There are no
//! checksums.

use std::io::{self, BufRead, Read, Write};

use mini_dfs_protocol::invalid_data;

/// The uncompressed size of a written chunk. Hadoop's readers buffer 256 KiB by default, which
/// must hold the chunk in both compressed and uncompressed form.
const WRITE_CHUNK_BYTES: usize = 128 << 10;
const MAX_CHUNK_BYTES: usize = 64 << 20;
/// The maximum ratio of an LZ4 chunk's uncompressed size to its compressed size.
const MAX_LZ4_RATIO: usize = 255;

#[derive(Clone, Copy)]
pub enum Algorithm {
    Snappy,
    Lz4,
}

impl Algorithm {
    fn compress(self, raw_data: &[u8]) -> io::Result<Vec<u8>> {
        Ok(match self {
            Self::Snappy => snap::raw::Encoder::new().compress_vec(raw_data)?,
            Self::Lz4 => lz4_flex::block::compress(raw_data),
        })
    }

    /// Decompresses `chunk` into `uncompressed`. Fails if the result exceeds `max_bytes`.
    fn decompress(
        self,
        chunk: &[u8],
        max_bytes: usize,
        uncompressed: &mut Vec<u8>,
    ) -> io::Result<()> {
        let length = match self {
            Self::Snappy => {
                uncompressed.resize(max_bytes.min(snap::raw::decompress_len(chunk)?), 0);
                snap::raw::Decoder::new().decompress(chunk, uncompressed)?
            }
            Self::Lz4 => {
                uncompressed.resize(max_bytes.min(chunk.len() * MAX_LZ4_RATIO), 0);
                lz4_flex::block::decompress_into(chunk, uncompressed).map_err(io::Error::other)?
            }
        };
        uncompressed.truncate(length);
        Ok(())
    }
}

pub struct BlockDecoder<R> {
    algorithm: Algorithm,
    source: R,
    /// The uncompressed size of the current block's unread chunks.
    remaining_block_bytes: usize,
    chunk: Vec<u8>,
    uncompressed: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> BlockDecoder<R> {
    pub fn new(algorithm: Algorithm, source: R) -> Self {
        let (chunk, raw_data) = Default::default();
        Self { algorithm, source, remaining_block_bytes: 0, chunk, uncompressed: raw_data }
    }

    fn read_length(&mut self) -> io::Result<usize> {
        let mut bytes = [0; 4];
        self.source.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes) as usize)
    }

    fn read_chunk(&mut self) -> io::Result<()> {
        let chunk_length = self.read_length()?;
        if chunk_length == 0 || chunk_length > MAX_CHUNK_BYTES {
            let cause = format!("chunk length is {chunk_length}, expected 1 to {MAX_CHUNK_BYTES}");
            return Err(invalid_data(cause));
        }
        self.chunk.resize(chunk_length, 0);
        self.source.read_exact(&mut self.chunk)?;
        let max_bytes = self.remaining_block_bytes.min(MAX_CHUNK_BYTES);
        self.algorithm.decompress(&self.chunk, max_bytes, self.uncompressed.get_mut())?;
        self.uncompressed.set_position(0);
        self.remaining_block_bytes -= self.uncompressed.get_ref().len();
        Ok(())
    }
}

impl<R: BufRead> Read for BlockDecoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.uncompressed.fill_buf()?.is_empty() {
            if self.remaining_block_bytes > 0 {
                self.read_chunk()?;
            } else if self.source.fill_buf()?.is_empty() {
                break;
            } else {
                self.remaining_block_bytes = self.read_length()?;
            }
        }
        self.uncompressed.read(buffer)
    }
}

/// Encodes each write as one block, so callers should buffer their writes.
pub struct BlockEncoder<W> {
    pub algorithm: Algorithm,
    pub target: W,
}

impl<W: Write> Write for BlockEncoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(uncompressed) = bytes.chunks(WRITE_CHUNK_BYTES).next() else { return Ok(0) };
        let chunk = self.algorithm.compress(uncompressed)?;
        let lengths = [uncompressed.len(), chunk.len()].map(|length| (length as u32).to_be_bytes());
        self.target.write_all(lengths.as_flattened())?;
        self.target.write_all(&chunk)?;
        Ok(uncompressed.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.target.flush()
    }
}
