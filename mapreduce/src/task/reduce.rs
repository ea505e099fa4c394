//! A reduce attempt: merges one partition's segments and reduces them into a part file.
//!
//! The input is divided into key ranges. If the reducer's keys are independent, several threads
//! reduce one range each into a buffer, and an `OrderedWriter` writes the buffers in range order.
//! Hadoop reduces a partition on one thread.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{panic, thread};

use mini_dfs_history::{Counter, Counters};

use super::context::TaskContext;
use super::error::TaskError;
use super::monitor::Monitor;
use super::ordered_writer::{OrderedWriter, SectionWriter, WriteAborted};
use crate::api::{Reducer, Values};
use crate::config::JobConfig;
use crate::output::RecordWriter;
use crate::shuffle::{GroupingComparator, KeyRanges, RunBudget, Segment, SpillFile, limit_fan_in};
use crate::writable::Writable;

/// The fraction of a reduce task's progress for each phase (copy, sort, reduce), as in Hadoop.
const PHASE_PROGRESS: f32 = 1.0 / 3.0;

/// One attempt of the reduce task of a partition.
pub struct ReduceAttempt<'a> {
    /// The partition's segments, in map task order.
    pub segments: Vec<Segment>,
    pub grouping: Option<&'a GroupingComparator>,
    pub thread_count: usize,
    pub budget: &'a RunBudget,
    pub config: &'a JobConfig,
    pub monitor: &'a Monitor,
}

impl ReduceAttempt<'_> {
    /// Runs the intermediate merge passes, and divides the remaining segments into key ranges.
    pub fn divide_into_ranges(self, counters: &mut Counters) -> Result<KeyRanges, TaskError> {
        let Self { mut segments, grouping, budget, config, monitor, .. } = self;
        counters.add(Counter::ReduceShuffleBytes, segments.iter().map(Segment::byte_count).sum());
        monitor.report_progress(PHASE_PROGRESS);

        let mut spill_file = SpillFile::new(config.spill_directory.clone());
        let fan_in = config.memory.merge_fan_in;
        let check_stopped = || monitor.check_stopped();
        let rewritten_records =
            limit_fan_in(&mut segments, fan_in, budget, &mut spill_file, check_stopped)?;
        counters.add(Counter::SpilledRecords, rewritten_records);
        // A range boundary could divide a group, so a grouping comparator forces a single range.
        let range_bytes =
            grouping.map_or(config.memory.reduce_buffer_bytes as u64 / 8, |_| u64::MAX);
        let ranges = KeyRanges::new(segments, range_bytes)?;
        monitor.report_progress(2.0 * PHASE_PROGRESS);
        Ok(ranges)
    }

    pub fn run<K: Writable + ?Sized, V: Writable + ?Sized, R: Reducer<K, V>>(
        self,
        mut reducer: R,
        part_file: impl Write + Send,
    ) -> Result<Counters, TaskError> {
        let Self { grouping, thread_count: threads, config, monitor, .. } = self;
        let mut counters = Counters::default();
        let ranges = self.divide_into_ranges(&mut counters)?;
        let threads = if R::KEYS_ARE_INDEPENDENT { threads.min(ranges.range_count()) } else { 1 };
        let (next_range, writer) = (AtomicUsize::new(0), OrderedWriter::new(part_file));
        let shared_state = SharedState { ranges, grouping, next_range, writer, config, monitor };
        let mut worker = Worker { shared_state: &shared_state, buffer: Vec::new(), counters };
        worker.write_section(0, |context| {
            context.sink.write_header();
            context.run_user_code(|context| reducer.setup(context))
        })?;
        worker.reduce_in_parallel(&mut reducer, threads)?;
        worker.write_section(shared_state.ranges.range_count() + 1, |context| {
            context.run_user_code(|context| reducer.cleanup(context))
        })?;
        Ok(worker.counters)
    }
}

/// The state that the threads of one attempt share. Output section 0 is for `setup`, followed by
/// one section per range and one for `cleanup`.
struct SharedState<'a, W> {
    ranges: KeyRanges,
    grouping: Option<&'a GroupingComparator>,
    next_range: AtomicUsize,
    writer: OrderedWriter<W>,
    config: &'a JobConfig,
    monitor: &'a Monitor,
}

struct Worker<'a, W> {
    shared_state: &'a SharedState<'a, W>,
    buffer: Vec<u8>,
    counters: Counters,
}

type OutputContext<'a, K, V, W> = TaskContext<'a, RecordWriter<'a, K, V, SectionWriter<'a, W>>>;

impl<W: Write + Send> Worker<'_, W> {
    fn reduce_in_parallel<K: Writable + ?Sized, V: Writable + ?Sized, R: Reducer<K, V>>(
        &mut self,
        reducer: &mut R,
        threads: usize,
    ) -> Result<(), TaskError> {
        let shared_state = self.shared_state;
        thread::scope(|scope| {
            let spawn_worker = |mut reducer: R| {
                let mut worker =
                    Worker { shared_state, buffer: Vec::new(), counters: Counters::default() };
                scope.spawn(move || worker.reduce_ranges(&mut reducer).map(|()| worker.counters))
            };
            let handles: Vec<_> = (1..threads).map(|_| spawn_worker(reducer.clone())).collect();
            let mut errors = Vec::from_iter(self.reduce_ranges(reducer).err());
            for handle in handles {
                match handle.join().unwrap_or_else(|payload| panic::resume_unwind(payload)) {
                    Ok(counters) => self.counters.merge(&counters),
                    Err(task_error) => errors.push(task_error),
                }
            }
            // One error aborts the other threads' writes, so report the root cause.
            errors.into_iter().min_by_key(is_secondary_error).map_or(Ok(()), Err)
        })
    }

    fn reduce_ranges<K: Writable + ?Sized, V: Writable + ?Sized>(
        &mut self,
        reducer: &mut impl Reducer<K, V>,
    ) -> Result<(), TaskError> {
        let SharedState { ranges, grouping, next_range, monitor, .. } = self.shared_state;
        loop {
            let range_index = next_range.fetch_add(1, Ordering::Relaxed);
            if range_index >= ranges.range_count() {
                return Ok(());
            }
            self.write_section(range_index + 1, |context| {
                let mut group_count = 0;
                let merge = ranges.merge_range(range_index)?.with_grouping(*grouping);
                let merge = merge.with_stop_flag(monitor.stop_flag());
                let record_count = merge.for_each_key(|key, group| {
                    group_count += 1;
                    context.run_user_code(|context| {
                        reducer.reduce(&K::decode(key), Values::new(group), context)
                    })?;
                    monitor.check_stopped()
                })?;
                context.counters.add(Counter::ReduceInputGroups, group_count);
                context.counters.add(Counter::ReduceInputRecords, record_count);
                Ok(())
            })?;
            monitor.report_progress(get_reduce_progress(range_index + 1, ranges));
        }
    }

    /// Runs `user_code`, and writes its output after that of all lower section indexes.
    #[inline]
    fn write_section<K: Writable + ?Sized, V: Writable + ?Sized>(
        &mut self,
        section_index: usize,
        user_code: impl FnOnce(&mut OutputContext<K, V, W>) -> Result<(), TaskError>,
    ) -> Result<(), TaskError> {
        let SharedState { writer, config, .. } = self.shared_state;
        let buffer_bytes = config.memory.reduce_buffer_bytes;
        let section = writer.open_section(section_index);
        let output = RecordWriter::new(section, &config.output, &mut self.buffer, buffer_bytes);
        let mut context = TaskContext::new(output, config, None);
        user_code(&mut context)?;
        self.counters.merge(&context.counters);
        let section = context.sink.finish(&mut self.counters, Counter::ReduceOutputRecords);
        section.and_then(SectionWriter::finish).map_err(TaskError::Output)
    }
}

/// Returns a reduce task's progress after it has reduced `completed_count` of its `ranges`.
pub fn get_reduce_progress(completed_count: usize, ranges: &KeyRanges) -> f32 {
    PHASE_PROGRESS * (2.0 + completed_count as f32 / ranges.range_count() as f32)
}

fn is_secondary_error(task_error: &TaskError) -> bool {
    let TaskError::Output(error) = task_error else { return false };
    error.get_ref().is_some_and(|cause| cause.is::<WriteAborted>())
}
