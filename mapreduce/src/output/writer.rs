//! Serializes records into a buffer, and flushes it to a writer when it is full.

use std::io::{self, Write};
use std::marker::PhantomData;

use mini_dfs_history::{Counter, Counters};

use super::config::{Layout, OutputConfig};
use crate::sequence::SequenceWriter;
use crate::writable::{Class, Writable};

/// Writes a part file, or one section of it.
pub struct RecordWriter<'a, K: ?Sized, V: ?Sized, W> {
    writer: W,
    serializer: Serializer<'a>,
    buffer: &'a mut Vec<u8>,
    buffer_bytes: usize,
    record_count: u64,
    deferred_error: Option<io::Error>,
    types: PhantomData<fn(&K, &V)>,
}

enum Serializer<'a> {
    Text { separator: &'a [u8] },
    Sequence(Box<SequenceWriter>),
    Tera,
}

impl<'a, K: Writable + ?Sized, V: Writable + ?Sized, W: Write> RecordWriter<'a, K, V, W> {
    /// Creates a writer. `buffer` is borrowed for reuse by later writers, and is left empty.
    pub fn new(
        writer: W,
        config: &'a OutputConfig,
        buffer: &'a mut Vec<u8>,
        buffer_bytes: usize,
    ) -> Self {
        let serializer = match config.layout {
            Layout::Text { ref separator } => Serializer::Text { separator },
            Layout::Sequence { compression, marker } => {
                Serializer::Sequence(Box::new(SequenceWriter::new(compression, marker)))
            }
            Layout::Tera => Serializer::Tera,
        };
        let (record_count, deferred_error, types) = Default::default();
        Self { writer, serializer, buffer, buffer_bytes, record_count, deferred_error, types }
    }

    /// Writes the file header. Call it first on the writer of a file's first section.
    pub fn write_header(&mut self) {
        if let Serializer::Sequence(sequence_writer) = &self.serializer {
            sequence_writer.write_header::<K, V>(self.buffer);
        }
    }

    /// Flushes the buffer, and adds the record count to `record_counter`.
    pub fn finish(mut self, counters: &mut Counters, record_counter: Counter) -> io::Result<W> {
        if let Serializer::Sequence(sequence_writer) = &mut self.serializer {
            sequence_writer.end_section(self.buffer)?;
        }
        self.flush_buffer();
        counters.add(record_counter, self.record_count);
        self.take_error().map(|()| self.writer)
    }

    #[cold]
    fn flush_buffer(&mut self) {
        if self.deferred_error.is_none() {
            self.deferred_error = self.writer.write_all(self.buffer).err();
        }
        self.buffer.clear();
    }

    /// Writes a record. A write error is deferred until [`take_error`](Self::take_error).
    #[inline(always)]
    pub fn write(&mut self, key: &K, value: &V) {
        self.record_count += 1;
        match &mut self.serializer {
            Serializer::Text { separator } => print_line(key, separator, value, self.buffer),
            Serializer::Sequence(sequence) => {
                if let Err(error) = sequence.append(key, value, self.buffer) {
                    self.deferred_error = Some(error);
                }
            }
            Serializer::Tera => {
                key.print(self.buffer);
                value.print(self.buffer);
            }
        }
        if self.buffer.len() >= self.buffer_bytes {
            self.flush_buffer();
        }
    }

    #[inline]
    pub fn take_error(&mut self) -> io::Result<()> {
        self.deferred_error.take().map_or(Ok(()), Err)
    }
}

#[inline(always)]
fn print_line<K, V>(key: &K, separator: &[u8], value: &V, output: &mut Vec<u8>)
where
    K: Writable + ?Sized,
    V: Writable + ?Sized,
{
    let (is_null_key, is_null_value) =
        (K::CLASS == Class::NullWritable, V::CLASS == Class::NullWritable);
    if is_null_key && is_null_value {
        return;
    }
    key.print(output);
    match separator {
        _ if is_null_key || is_null_value => {}
        [byte] => output.push(*byte),
        bytes => output.extend_from_slice(bytes),
    }
    value.print(output);
    output.push(b'\n');
}
