//! The map and reduce attempts of a streaming job.

use std::fs;

use mini_dfs_history::{Counter, Counters};

use super::config::StreamConfig;
use super::keys::KeyStrategy;
use super::part_file::{Emit, write_part};
use super::reduce::SortedInput;
use super::spec::{JobSpec, ReduceStep};
use super::spill::MapOutputCollector;
use super::subprocess::Subprocess;
use super::work_dir::{TaskWorkDir, get_side_file_directory};
use crate::api::Identity;
use crate::job::JobError;
use crate::job::staged_job::StagedJob;
use crate::job::tasks::{AttemptContext, AttemptOutput, TaskCode};
use crate::records::Line;
use crate::shuffle::Segment;
use crate::task::Result;
use crate::task::input::MAP_PHASE_PROGRESS;
use crate::writable::{Class, Writable};

impl TaskCode for JobSpec {
    fn prepare(&mut self, job: &StagedJob) -> Result<(), JobError> {
        self.read_input_classes(job)?;
        self.keys = KeyStrategy::new(&job.config.settings, self.has_integer_keys())?;
        let directory = get_side_file_directory(job);
        fs::create_dir_all(&directory)?;
        self.side_files.iter().try_for_each(|file| file.localize(&directory))
    }

    fn has_side_effect_files(&self) -> bool {
        true
    }

    fn run_map(&self, context: AttemptContext) -> Result<AttemptOutput> {
        let work_dir = TaskWorkDir::new(self, &context)?;
        if context.job.config.reducer_count == 0 {
            let classes = self.get_output_classes(0);
            let produce_records = |emit_record: Emit| self.run_mapper(&work_dir, emit_record);
            return write_part(&context, classes, Counter::MapOutputRecords, produce_records);
        }
        let mut output = MapOutputCollector::new(&work_dir, context.job);
        let (mut record_count, mut byte_count) = (0, 0);
        let has_integer_keys = self.has_integer_keys();
        let has_values = self.config.map.key_boundary.is_some();
        let mut counters = self.run_mapper(&work_dir, |key, value| {
            record_count += 1;
            byte_count += if has_integer_keys { size_of::<i64>() } else { key.hadoop_size() };
            byte_count += if has_values { value.hadoop_size() } else { 0 };
            output.collect(key, value)
        })?;
        counters.add(Counter::MapOutputRecords, record_count);
        counters.add(Counter::MapOutputBytes, byte_count as u64);
        let segments = output.finish(&mut counters)?;
        Ok(AttemptOutput { counters, segments: Some(segments) })
    }

    fn run_reduce(&self, context: AttemptContext, segments: Vec<Segment>) -> Result<AttemptOutput> {
        let has_input = !segments.is_empty();
        let attempt = context.open_partition(segments, None);
        let classes = self.get_output_classes(context.job.config.reducer_count);
        if let ReduceStep::Identity = self.reducer
            && self.keys.sorts_as_bytes()
            && classes == [Class::Text; 2]
        {
            // The native identity reducer gives the same output and uses all idle cores.
            return context.write_part(|part| attempt.run::<[u8], [u8], _>(Identity, part));
        }
        let work_dir = TaskWorkDir::new(self, &context)?;
        write_part(&context, classes, Counter::ReduceOutputRecords, |emit| {
            let mut counters = Counters::default();
            let ranges = attempt.divide_into_ranges(&mut counters)?;
            let mut input = SortedInput::new(&work_dir, &ranges, true);
            // Hadoop runs a reducer that has no input, but discards its output and its counters.
            let emit = |key: &[u8], value: &[u8]| if has_input { emit(key, value) } else { Ok(()) };
            let reported_counters = input.run_step(&self.reducer, emit)?;
            if has_input {
                counters.merge(&reported_counters);
            }
            counters.add(Counter::ReduceInputGroups, input.group_count);
            counters.add(Counter::ReduceInputRecords, input.record_count);
            Ok(counters)
        })
    }
}

impl JobSpec {
    fn run_mapper(
        &self,
        work_dir: &TaskWorkDir,
        mut emit_record: impl FnMut(&[u8], &[u8]) -> Result<()>,
    ) -> Result<Counters> {
        let split = work_dir.context.open_split();
        let mut digits = itoa::Buffer::new();
        let Some(argv) = &self.mapper else {
            let is_for_command = self.converts_to_text(split.config.reducer_count);
            return split.for_each_record(MAP_PHASE_PROGRESS, |line, part| {
                if !self.config.reads_writables {
                    return emit_record(get_key_text(line, &mut digits), &line);
                }
                self.check_input_classes(line, &part.path)?;
                match line.get_streaming_pair().filter(|_| is_for_command) {
                    Some([key, value]) => emit_record(key, value),
                    None => emit_record(get_key_text(line, &mut digits), &line),
                }
            });
        };
        let mut subprocess = Subprocess::start(work_dir, argv, &self.config.map, emit_record)?;
        subprocess.min_lines_for_early_exit = self.config.min_lines_for_early_exit;
        let StreamConfig { reads_writables, send_map_keys, .. } = self.config;
        let mut counters = split.for_each_record(MAP_PHASE_PROGRESS, |line, _| {
            match (line.get_streaming_pair().filter(|_| reads_writables), send_map_keys) {
                (Some([key, value]), true) => subprocess.send_record(key, value),
                (Some([_, value]), false) => subprocess.send_line(value),
                (None, true) => subprocess.send_record(get_key_text(line, &mut digits), &line),
                (None, false) => subprocess.send_line(&line),
            }
        })?;
        counters.merge(&subprocess.finish()?);
        Ok(counters)
    }
}

fn get_key_text<'a>(line: Line<'a>, digit_buffer: &'a mut itoa::Buffer) -> &'a [u8] {
    line.key().unwrap_or_else(|| digit_buffer.format(line.offset()).as_bytes())
}
