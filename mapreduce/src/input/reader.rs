//! Reads the records of a split in any input format.

use std::cell::Cell;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::rc::Rc;

use mini_dfs_client::{Client, Datanode, Reader};

use super::config::{InputConfig, InputFormat};
use super::map_input::SplitPart;
use crate::codec::{Bzip2Split, Codec};
use crate::records::{Line, LineReader, LineSource, PlainSource, ReadError};
use crate::sequence::SequenceReader;

pub const TERA_RECORD_BYTES: usize = 100;
const TERA_KEY_BYTES: usize = 10;
const BUFFER_BYTES: usize = 256 << 10;

/// Returns the records of one [`SplitPart`], each borrowed until the next call.
pub struct RecordReader<'a> {
    format: FormatReader<'a>,
    /// The position before the first record.
    start: u64,
    /// The file bytes read so far, for compressed text, whose positions are not file offsets.
    compressed_bytes: Option<Rc<Cell<u64>>>,
}

enum FormatReader<'a> {
    Lines(LineReader<'a, Box<dyn LineSource>>),
    /// Lines that are divided into key and value, filtered by length, or both.
    ProcessedLines(LineReader<'a, Box<dyn LineSource>>, &'a InputConfig),
    Sequence(Box<SequenceReader<Box<dyn Reader>>>),
    Tera(TeraReader),
    Rows(Range<u64>),
}

impl<'a> RecordReader<'a> {
    /// Opens `part`, preferring the replicas on `host`.
    pub fn open(
        client: &Client,
        part: &SplitPart,
        host: Option<&Datanode>,
        config: &'a InputConfig,
    ) -> Result<Self, ReadError> {
        let (range, mut compressed_bytes) = (part.range.clone(), None);
        let Some(file) = part.file.as_ref().filter(|file| file.status.length > 0) else {
            let (start, format) = (range.start, FormatReader::Rows(range));
            return Ok(Self { start, format, compressed_bytes });
        };
        let reader = file.open(client, &range, host)?;
        let format = match (config.format, file.codec) {
            (InputFormat::SequenceFile, _) => {
                let reader = SequenceReader::new(reader, range, config.max_record_bytes)?;
                FormatReader::Sequence(Box::new(reader))
            }
            (InputFormat::Tera, _) => FormatReader::Tera(TeraReader::new(reader, range)?),
            (_, None) => open_plain_lines(reader, range, config)?,
            (_, Some(codec)) => {
                let byte_count = Rc::clone(compressed_bytes.insert(Rc::default()));
                let range = (range != (0..file.status.length)).then_some(range);
                open_compressed_lines(CountingReader(reader, byte_count), codec, range, config)?
            }
        };
        Ok(Self { start: format.get_position(), format, compressed_bytes })
    }

    #[inline(always)]
    pub fn next_record(&mut self) -> Result<Option<Line<'_>>, ReadError> {
        match &mut self.format {
            FormatReader::Lines(lines) => lines.next_line(),
            other => other.next_record(),
        }
    }

    /// Returns the consumed length of the range, in bytes or in rows.
    pub fn get_consumed_length(&self) -> u64 {
        let compressed_bytes = self.compressed_bytes.as_deref().map(Cell::get);
        compressed_bytes.unwrap_or_else(|| self.format.get_position() - self.start)
    }

    /// Returns the value of the `Bytes Read` counter.
    pub fn get_bytes_read(&self) -> u64 {
        if matches!(self.format, FormatReader::Rows(_)) { 0 } else { self.get_consumed_length() }
    }
}

impl<'a> FormatReader<'a> {
    /// Reads the lines of `range` from `source`, whose next byte is at `position`.
    fn from_lines(
        source: Box<dyn LineSource>,
        position: u64,
        range: Range<u64>,
        config: &'a InputConfig,
    ) -> Result<Self, ReadError> {
        let lines =
            LineReader::new(source, position, range, &config.delimiter, config.max_record_bytes)?;
        let is_plain =
            config.format != InputFormat::KeyValueText && config.skipped_line_bytes.is_none();
        Ok(if is_plain { Self::Lines(lines) } else { Self::ProcessedLines(lines, config) })
    }

    #[inline(never)]
    fn next_record(&mut self) -> Result<Option<Line<'_>>, ReadError> {
        match self {
            Self::Lines(lines) => lines.next_line(),
            Self::ProcessedLines(lines, config) => {
                let line = match config.skipped_line_bytes {
                    Some(limit) => lines.next_line_shorter_than(limit)?,
                    None => lines.next_line()?,
                };
                let has_key = config.format == InputFormat::KeyValueText;
                let split_key = |line| Line::split_key_at(line, &config.key_separator);
                Ok(if has_key { line.map(split_key) } else { line })
            }
            Self::Sequence(reader) => reader.next_record(),
            Self::Tera(reader) => Ok(reader.next_record()?),
            Self::Rows(rows) => Ok(rows.next().map(|row| Line::new(&[], row))),
        }
    }

    fn get_position(&self) -> u64 {
        match self {
            Self::Lines(lines) | Self::ProcessedLines(lines, _) => lines.position(),
            Self::Sequence(reader) => reader.position(),
            Self::Tera(reader) => reader.unread_range.start,
            Self::Rows(rows) => rows.start,
        }
    }
}

fn open_plain_lines(
    mut file: Box<dyn Reader>,
    range: Range<u64>,
    config: &InputConfig,
) -> Result<FormatReader<'_>, ReadError> {
    if config.format == InputFormat::NLine {
        // These ranges are already aligned to lines.
        let position = file.seek(SeekFrom::Start(range.start))?;
        let source = Box::new(PlainSource(file.take(range.end - range.start)));
        return FormatReader::from_lines(source, position, 0..u64::MAX, config);
    }
    let position = config.delimiter.seek_to_split(&mut file, range.start)?;
    FormatReader::from_lines(Box::new(PlainSource(file)), position, range, config)
}

/// Opens the lines of a compressed file. `range` is `None` for the whole file; only bzip2 splits.
fn open_compressed_lines(
    mut file: CountingReader,
    codec: Codec,
    range: Option<Range<u64>>,
    config: &InputConfig,
) -> Result<FormatReader<'_>, ReadError> {
    let start = file.0.seek(SeekFrom::Start(range.as_ref().map_or(0, |range| range.start)))?;
    let source: Box<dyn LineSource> = match range {
        Some(range) => Box::new(Bzip2Split::new(file, range)?),
        None => Box::new(PlainSource(
            codec.create_decoder(BufReader::with_capacity(BUFFER_BYTES, file))?,
        )),
    };
    FormatReader::from_lines(source, start, start..u64::MAX, config)
}

/// Counts the bytes read in a shared cell, because a decoder owns the reader.
struct CountingReader(Box<dyn Reader>, Rc<Cell<u64>>);

impl Read for CountingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&byte_count| self.1.update(|total| total + byte_count as u64))
    }
}

/// Reads the fixed-size records that start in a split.
struct TeraReader {
    file: Box<dyn Reader>,
    unread_range: Range<u64>,
    buffer: Vec<u8>,
    buffer_offset: usize,
}

impl TeraReader {
    fn new(mut file: Box<dyn Reader>, split: Range<u64>) -> io::Result<Self> {
        let [start, end] = [split.start, split.end]
            .map(|offset| offset.next_multiple_of(TERA_RECORD_BYTES as u64));
        file.seek(SeekFrom::Start(start))?;
        Ok(Self { file, unread_range: start..end, buffer: Vec::new(), buffer_offset: 0 })
    }

    #[inline]
    fn next_record(&mut self) -> io::Result<Option<Line<'_>>> {
        if self.unread_range.is_empty() {
            return Ok(None);
        }
        if self.buffer_offset == self.buffer.len() {
            let max_bytes = BUFFER_BYTES.next_multiple_of(TERA_RECORD_BYTES) as u64;
            self.buffer
                .resize(max_bytes.min(self.unread_range.end - self.unread_range.start) as usize, 0);
            self.file.read_exact(&mut self.buffer)?;
            self.buffer_offset = 0;
        }
        let (key, value) =
            self.buffer[self.buffer_offset..][..TERA_RECORD_BYTES].split_at(TERA_KEY_BYTES);
        let record = Line::with_key(key, value, self.unread_range.start);
        self.buffer_offset += TERA_RECORD_BYTES;
        self.unread_range.start += TERA_RECORD_BYTES as u64;
        Ok(Some(record))
    }
}
