//! Reads the records of one split of a SequenceFile.

use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom};
use std::ops::Range;

use mini_dfs_protocol::invalid_data;

use super::format::{Compression, MAGIC, SYNC_ESCAPE, SyncMarker};
use crate::codec::Codec;
use crate::records::{Line, ReadError, Result, WritableRecord};
use crate::writable::java::{Class, read_vint};

const BUFFER_BYTES: usize = 64 << 10;
const SYNC_BYTES: usize = SYNC_ESCAPE.len() + size_of::<SyncMarker>();

/// Reads the records of one split, with keys and values formatted as Hadoop prints them.
pub struct SequenceReader<R> {
    file: PositionedReader<BufReader<R>>,
    split_end: u64,
    compression: Compression,
    marker: SyncMarker,
    record: WritableRecord,
    /// The current block's columns: `[[key lengths, keys], [value lengths, values]]`.
    block: [[Cursor<Vec<u8>>; 2]; 2],
    /// The number of unread records in `block`.
    block_remaining: u64,
    is_done: bool,
}

impl<R: Read + Seek> SequenceReader<R> {
    /// Reads the header and seeks to the first section of `split`. A record or block of more than
    /// `max_bytes` fails with [`ReadError::TooLong`].
    pub fn new(mut source: R, split: Range<u64>, max_bytes: usize) -> Result<Self> {
        source.rewind()?;
        let source = BufReader::with_capacity(BUFFER_BYTES, source);
        let mut file = PositionedReader { source, position: 0, max_bytes };
        if file.read_array().ok().as_ref() != Some(MAGIC) {
            let cause = "not a SequenceFile: expected the header SEQ, version 6";
            return Err(ReadError::Malformed(cause.into()));
        }
        let classes = [file.read_class()?, file.read_class()?];
        let compression = match file.read_array()? {
            [0, _] => Compression::None,
            [_, 0] => Compression::Record(file.read_codec()?),
            _ => Compression::Block(file.read_codec()?),
        };
        for _ in 0..2 * file.read_fixed_length()? {
            file.read_text()?;
        }
        let marker = file.read_array()?;
        let is_done = if file.position < split.start {
            !file.seek_to_sync(&marker, split.clone())?
        } else {
            file.position >= split.end
        };
        let (record, (block, block_remaining)) = (WritableRecord::new(classes), Default::default());
        let split_end = split.end;
        Ok(Self { file, split_end, compression, marker, record, block, block_remaining, is_done })
    }

    /// Returns the current file offset.
    pub fn position(&self) -> u64 {
        self.file.position
    }

    /// Returns the next record, or `None` at the end of the split.
    pub fn next_record(&mut self) -> Result<Option<Line<'_>>> {
        let offset = self.file.position;
        self.is_done = self.is_done || !self.load_record()?;
        if self.is_done {
            return Ok(None);
        }
        self.record.update_text()?;
        Ok(Some(Line::from_writable_record(&self.record, offset)))
    }

    fn load_record(&mut self) -> Result<bool> {
        while self.block_remaining == 0 {
            if self.file.source.fill_buf()?.is_empty() {
                return Ok(false);
            }
            let start = self.file.position;
            match (self.file.read_array()?, self.compression) {
                (SYNC_ESCAPE, compression) => {
                    if self.file.read_array()? != self.marker {
                        return Err(build_corruption_error(start));
                    } else if start >= self.split_end {
                        return Ok(false);
                    } else if let Compression::Block(codec) = compression {
                        self.load_block(codec)?;
                    }
                }
                (_, Compression::Block(_)) => return Err(build_corruption_error(start)),
                (length, _) => return self.load_single_record(u32::from_be_bytes(length).into()),
            }
        }
        self.block_remaining -= 1;
        for ([lengths, bytes], output) in
            self.block.iter_mut().zip(&mut self.record.serialized_bytes)
        {
            let length = read_vint(lengths).ok().and_then(|length| usize::try_from(length).ok());
            let field = length.and_then(|length| bytes.fill_buf().ok()?.get(..length));
            field.ok_or_else(|| build_corruption_error(self.file.position))?.clone_into(output);
            bytes.consume(output.len());
        }
        Ok(true)
    }

    fn load_single_record(&mut self, record_length: u64) -> Result<bool> {
        let key_length = self.file.read_fixed_length()?;
        let value_length = record_length.checked_sub(key_length);
        let value_length =
            value_length.ok_or_else(|| build_corruption_error(self.file.position))?;
        let [key, value] = &mut self.record.serialized_bytes;
        self.file.read_bytes(key_length, key)?;
        match self.compression {
            Compression::Record(codec) => self.file.read_compressed(codec, value_length, value)?,
            _ => self.file.read_bytes(value_length, value)?,
        }
        Ok(true)
    }

    fn load_block(&mut self, codec: Codec) -> Result<()> {
        self.block_remaining = self.file.read_vint_length()?;
        for column in self.block.as_flattened_mut() {
            let length = self.file.read_vint_length()?;
            self.file.read_compressed(codec, length, column.get_mut())?;
            column.set_position(0);
        }
        Ok(())
    }
}

/// A reader that tracks its file offset and treats EOF as an error.
struct PositionedReader<R> {
    source: R,
    position: u64,
    max_bytes: usize,
}

impl<R: BufRead> Read for PositionedReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.source.read(buffer)?;
        self.position += byte_count as u64;
        if byte_count == 0 && !buffer.is_empty() {
            return Err(invalid_data(format!("file is truncated at byte {}", self.position)));
        }
        Ok(byte_count)
    }
}

impl<R: BufRead + Seek> PositionedReader<R> {
    fn read_array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes).map(|()| bytes)
    }

    fn read_fixed_length(&mut self) -> io::Result<u64> {
        Ok(u32::from_be_bytes(self.read_array()?).into())
    }

    fn read_vint_length(&mut self) -> Result<u64> {
        read_vint(self)?.try_into().map_err(|_| build_corruption_error(self.position))
    }

    fn check_length(&self, length: u64) -> Result<()> {
        if length > self.max_bytes as u64 {
            return Err(ReadError::TooLong { offset: self.position, limit: self.max_bytes });
        }
        Ok(())
    }

    fn read_bytes(&mut self, length: u64, output: &mut Vec<u8>) -> Result<()> {
        self.check_length(length)?;
        output.clear();
        self.take(length).read_to_end(output)?;
        Ok(())
    }

    fn read_compressed(&mut self, codec: Codec, length: u64, output: &mut Vec<u8>) -> Result<()> {
        let mut compressed_data = Vec::new();
        self.read_bytes(length, &mut compressed_data)?;
        output.clear();
        if !compressed_data.is_empty() {
            let decoder = codec.create_decoder(compressed_data.as_slice())?;
            decoder.take(self.max_bytes as u64 + 1).read_to_end(output)?;
        }
        self.check_length(output.len() as u64)
    }

    fn read_text(&mut self) -> Result<String> {
        let (length, mut bytes) = (self.read_vint_length()?, Vec::new());
        self.read_bytes(length, &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn read_class(&mut self) -> Result<Class> {
        let name = self.read_text()?;
        Class::from_java_name(&name).ok_or_else(|| build_class_error(&name))
    }

    fn read_codec(&mut self) -> Result<Codec> {
        let name = self.read_text()?;
        Codec::from_name(&name).ok_or_else(|| build_class_error(&name))
    }

    /// Seeks to the first sync that starts in `split`. Returns `false` if there is none.
    fn seek_to_sync(&mut self, marker: &SyncMarker, split: Range<u64>) -> io::Result<bool> {
        let sync_sequence = [&SYNC_ESCAPE[..], marker].concat();
        let mut window_start = self.source.seek(SeekFrom::Start(split.start))?;
        let mut window = Vec::new();
        while window_start < split.end
            && self.source.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut window)? > 0
        {
            if let Some(index) = memchr::memmem::find(&window, &sync_sequence) {
                self.position = self.source.seek(SeekFrom::Start(window_start + index as u64))?;
                return Ok(self.position < split.end);
            }
            window_start += window.drain(..window.len().saturating_sub(SYNC_BYTES)).len() as u64;
        }
        Ok(false)
    }
}

fn build_corruption_error(offset: u64) -> ReadError {
    ReadError::Malformed(format!("SequenceFile is corrupt near byte {offset}"))
}

fn build_class_error(class: &str) -> ReadError {
    ReadError::Malformed(format!("SequenceFile requires the unsupported Java class {class:?}"))
}
