//! A map attempt: runs the mapper on a split, and writes to the shuffle or to a part file.

use std::io::Write;

use mini_dfs_history::{Counter, Counters};

use super::context::{Sink, TaskContext};
use super::error::TaskError;
use super::input::SplitReader;
use crate::api::Mapper;
use crate::output::RecordWriter;

pub const OUTPUT_BUFFER_BYTES: usize = 1 << 20;

/// One attempt of the map task that reads `input`.
pub struct MapAttempt<'a, M> {
    pub mapper: M,
    pub input: SplitReader<'a>,
}

impl<M: Mapper> MapAttempt<'_, M> {
    /// Maps directly into `part_file`, for a map-only job.
    pub fn run_unsorted(self, part_file: impl Write) -> Result<Counters, TaskError> {
        let (config, mut buffer) = (&self.input.config.output, Vec::new());
        let mut output = RecordWriter::new(part_file, config, &mut buffer, OUTPUT_BUFFER_BYTES);
        output.write_header();
        let (output, mut counters) = self.run(output, 1.0)?;
        output.finish(&mut counters, Counter::MapOutputRecords).map_err(TaskError::Output)?;
        Ok(counters)
    }

    /// Maps into `sink`. The task's progress rises to `max_progress`.
    pub fn run<S: Sink<M::Key, M::Value>>(
        self,
        sink: S,
        max_progress: f32,
    ) -> Result<(S, Counters), TaskError> {
        let Self { mut mapper, input } = self;
        let mut context = TaskContext::new(sink, input.config, Some(&input.input.split));
        context.run_user_code(|context| mapper.setup(context))?;
        let input_counters = input.for_each_record(max_progress, |line, split| {
            context.split = Some(split);
            context.run_user_code(|context| mapper.map(line, context))
        })?;
        context.run_user_code(|context| mapper.cleanup(context))?;
        context.counters.merge(&input_counters);
        Ok((context.sink, context.counters))
    }
}
