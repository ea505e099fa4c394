//! Sorts records in byte order. The concatenated part files are totally ordered.

use crate::{Binary, Class, Context, InputFormat, Job, Line, Mapper, OutputFormat, TaskResult};

/// Builds a job that sorts whole lines, as `LC_ALL=C sort` does.
pub fn build_line_job() -> Job<TextIdentityMapper> {
    build_key_job().set("mapreduce.output.textoutputformat.separator", "")
}

/// Builds a job that sorts by the input format's keys. Numeric keys are rejected.
pub fn build_key_job() -> Job<TextIdentityMapper> {
    Job::new("sorter", TextIdentityMapper).total_order()
}

/// Builds a job that sorts SequenceFiles of `BytesWritable` pairs, as Hadoop's sort does by
/// default.
pub fn build_binary_job() -> Job<BinaryIdentityMapper> {
    let job = Job::new("sorter", BinaryIdentityMapper).total_order();
    job.input_format(InputFormat::SequenceFile).output_format(OutputFormat::SequenceFile)
}

/// The identity mapper for text. A line without a key is emitted as a key with an empty value.
#[derive(Clone)]
pub struct TextIdentityMapper;

impl Mapper for TextIdentityMapper {
    type Key = [u8];
    type Value = [u8];

    #[inline]
    fn map(&mut self, line: Line, context: &mut impl Context<[u8], [u8]>) -> TaskResult {
        if let Some([class, _]) = line.classes()
            && !matches!(class, Class::Text | Class::BytesWritable)
        {
            return Err(format!("sort requires Text or BytesWritable keys, not {class:?}").into());
        }
        let (key, value) = line.key().map_or((line.bytes(), &[][..]), |key| (key, line.bytes()));
        context.emit(key, value);
        Ok(())
    }
}

/// The identity mapper for binary keys and values.
#[derive(Clone)]
pub struct BinaryIdentityMapper;

impl Mapper for BinaryIdentityMapper {
    type Key = Binary;
    type Value = Binary;

    fn map(&mut self, line: Line, context: &mut impl Context<Binary, Binary>) -> TaskResult {
        let (key, value) = line.pair()?;
        context.emit(&key, &value);
        Ok(())
    }
}
