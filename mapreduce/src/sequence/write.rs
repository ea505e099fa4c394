//! Writes SequenceFiles into buffers. Sections are independent, so threads can encode them in
//! parallel.

use std::io;

use super::format::{Compression, MAGIC, SYNC_ESCAPE, SyncMarker};
use crate::writable::Writable;
use crate::writable::java::{push_text, push_vint};

/// Hadoop's default sync interval and uncompressed block size.
const SYNC_INTERVAL_BYTES: usize = 100 << 10;
const BLOCK_BYTES: usize = 1_000_000;

pub struct SequenceWriter {
    compression: Compression,
    marker: SyncMarker,
    section_records: usize,
    section_bytes: usize,
    /// `[[key lengths, keys], [value lengths, values]]` of one block, or else of one record.
    columns: [[Vec<u8>; 2]; 2],
    compressed_data: Vec<u8>,
}

impl SequenceWriter {
    pub fn new(compression: Compression, marker: SyncMarker) -> Self {
        let (columns, compressed_data) = Default::default();
        Self { compression, marker, section_records: 0, section_bytes: 0, columns, compressed_data }
    }

    pub fn write_header<K: Writable + ?Sized, V: Writable + ?Sized>(&self, output: &mut Vec<u8>) {
        output.extend_from_slice(MAGIC);
        for class in [K::CLASS, V::CLASS] {
            push_text(output, class.to_java_name().as_bytes());
        }
        match self.compression {
            Compression::None => output.extend([0, 0]),
            Compression::Record(codec) | Compression::Block(codec) => {
                output.extend([1, matches!(self.compression, Compression::Block(_)).into()]);
                push_text(output, codec.format_java_class().as_bytes());
            }
        }
        let metadata_entry_count = 0u32;
        output.extend(metadata_entry_count.to_be_bytes());
        output.extend(self.marker);
    }

    #[inline(never)]
    pub fn append<K, V>(&mut self, key: &K, value: &V, output: &mut Vec<u8>) -> io::Result<()>
    where
        K: Writable + ?Sized,
        V: Writable + ?Sized,
    {
        if self.section_records == 0 {
            output.extend(SYNC_ESCAPE);
            output.extend(self.marker);
        }
        self.section_records += 1;
        let [keys, values] = &mut self.columns;
        self.section_bytes += push_serialized(keys, key) + push_serialized(values, value);
        let section_limit = match self.compression {
            Compression::Block(_) => BLOCK_BYTES,
            _ => self.flush_record(output).map(|()| SYNC_INTERVAL_BYTES)?,
        };
        if self.section_bytes >= section_limit { self.end_section(output) } else { Ok(()) }
    }

    fn flush_record(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        let [[_, key], [_, value]] = &mut self.columns;
        if let Compression::Record(codec) = self.compression {
            self.compressed_data.clear();
            codec.compress_bytes(value, &mut self.compressed_data)?;
            std::mem::swap(value, &mut self.compressed_data);
        }
        for length in [key.len() + value.len(), key.len()] {
            output.extend(i32::try_from(length).map_err(io::Error::other)?.to_be_bytes());
        }
        output.extend_from_slice(key);
        output.extend_from_slice(value);
        self.columns.as_flattened_mut().iter_mut().for_each(Vec::clear);
        Ok(())
    }

    /// Appends the buffered records to `output`. The next record starts a new section.
    pub fn end_section(&mut self, output: &mut Vec<u8>) -> io::Result<()> {
        let record_count = std::mem::take(&mut self.section_records);
        self.section_bytes = 0;
        if let (Compression::Block(codec), 1..) = (self.compression, record_count) {
            push_vint(output, record_count as i64);
            for column in self.columns.as_flattened_mut() {
                self.compressed_data.clear();
                codec.compress_bytes(column, &mut self.compressed_data)?;
                push_text(output, &self.compressed_data);
                column.clear();
            }
        }
        Ok(())
    }
}

/// Appends `item` and its length to a pair of columns, and returns that length.
fn push_serialized<W: Writable + ?Sized>([lengths, bytes]: &mut [Vec<u8>; 2], item: &W) -> usize {
    let start = bytes.len();
    item.store(bytes);
    push_vint(lengths, (bytes.len() - start) as i64);
    bytes.len() - start
}
