//! Converts a streaming attempt's text records to typed records and writes its part file.

use std::borrow::Cow;

use mini_dfs_history::{Counter, Counters};

use super::background_writer::with_background_writer;
use crate::job::tasks::{AttemptContext, AttemptOutput};
use crate::output::RecordWriter;
use crate::task::map::OUTPUT_BUFFER_BYTES;
use crate::task::{Sink, TaskError};
use crate::writable::{Class, Writable};

pub type Emit<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> Result<(), TaskError>;

/// A key or value type that can be parsed from its text form.
trait FromText: Writable {
    fn from_text(text: &[u8]) -> Cow<'_, Self>;
}

impl FromText for [u8] {
    #[inline]
    fn from_text(text: &[u8]) -> Cow<'_, Self> {
        Cow::Borrowed(text)
    }
}

impl FromText for () {
    #[inline]
    fn from_text(_: &[u8]) -> Cow<'_, Self> {
        Cow::Owned(())
    }
}

impl FromText for i64 {
    fn from_text(text: &[u8]) -> Cow<'_, Self> {
        let number = String::from_utf8_lossy(text).parse();
        Cow::Owned(number.expect("a LongWritable key is formatted by this crate as an i64"))
    }
}

/// Writes the records that `produce` emits to the attempt's part file, and counts them in
/// `record_counter`.
///
/// `classes` are the key and value classes. The key may be a `LongWritable`, and either may be a
/// `NullWritable`. Any other class is written as `Text`.
pub fn write_part(
    context: &AttemptContext,
    classes: [Class; 2],
    record_counter: Counter,
    produce: impl FnOnce(Emit) -> Result<Counters, TaskError>,
) -> Result<AttemptOutput, TaskError> {
    use Class::{LongWritable, NullWritable};
    match classes {
        [NullWritable, NullWritable] => write_records::<(), ()>(context, record_counter, produce),
        [NullWritable, _] => write_records::<(), [u8]>(context, record_counter, produce),
        [LongWritable, NullWritable] => write_records::<i64, ()>(context, record_counter, produce),
        [LongWritable, _] => write_records::<i64, [u8]>(context, record_counter, produce),
        [_, NullWritable] => write_records::<[u8], ()>(context, record_counter, produce),
        _ => write_records::<[u8], [u8]>(context, record_counter, produce),
    }
}

fn write_records<K: FromText + ?Sized, V: FromText + ?Sized>(
    context: &AttemptContext,
    record_counter: Counter,
    produce_records: impl FnOnce(Emit) -> Result<Counters, TaskError>,
) -> Result<AttemptOutput, TaskError> {
    let write_to_part = |part| {
        let (config, mut buffer) = (&context.job.config.output, Vec::new());
        let mut output = RecordWriter::new(part, config, &mut buffer, OUTPUT_BUFFER_BYTES);
        output.write_header();
        let mut counters = produce_records(&mut |key, value| {
            output.emit_record(&*K::from_text(key), &*V::from_text(value));
            output.check_error()
        })?;
        output.finish(&mut counters, record_counter).map_err(TaskError::Output)?;
        Ok(counters)
    };
    context.write_part(|part| with_background_writer(part, write_to_part))
}
