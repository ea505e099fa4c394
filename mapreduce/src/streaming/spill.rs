//! Sorts a streaming map's output and spills it to runs, applying the combiner if there is one.

use mini_dfs_history::{Counter, Counters};

use super::reduce::SortedInput;
use super::spec::{JobSpec, ReduceStep};
use super::work_dir::TaskWorkDir;
use crate::job::staged_job::StagedJob;
use crate::shuffle::{KeyRanges, Run, RunBudget, Segment, SortBuffer};
use crate::task::Result;

/// The output collector of one map attempt, like Hadoop's `MapOutputBuffer`.
pub struct MapOutputCollector<'a> {
    spec: &'a JobSpec,
    work_dir: &'a TaskWorkDir<'a>,
    job: &'a StagedJob<'a>,
    buffer: SortBuffer,
    key_buffer: Vec<u8>,
    segments: Vec<Segment>,
    counters: Counters,
}

impl<'a> MapOutputCollector<'a> {
    pub fn new(work_dir: &'a TaskWorkDir<'a>, job: &'a StagedJob<'a>) -> Self {
        let mut buffer = job.take_buffer();
        buffer.clear();
        let (key_buffer, segments, counters) = Default::default();
        Self { spec: work_dir.spec, work_dir, job, buffer, key_buffer, segments, counters }
    }

    #[inline]
    pub fn collect(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.buffer.push(self.spec.keys.encode_key(key, &mut self.key_buffer), value);
        if self.buffer.is_full() { self.spill() } else { Ok(()) }
    }

    pub fn finish(mut self, counters: &mut Counters) -> Result<Vec<Segment>> {
        self.spill()?;
        counters.merge(&self.counters);
        let bytes = self.segments.iter().map(Segment::byte_count).sum();
        counters.add(Counter::MapOutputMaterializedBytes, bytes);
        self.job.return_buffer(self.buffer);
        Ok(self.segments)
    }

    #[inline(never)]
    fn spill(&mut self) -> Result<()> {
        let Some(combiner) = &self.spec.combiner else { return self.store_run(None) };
        // This run is dropped after combining, so it is not charged to the job's memory budget.
        let Run { segments, record_count } = self.sort_buffer(&RunBudget::new(u64::MAX), None)?;
        self.counters.add(Counter::CombineInputRecords, record_count);
        segments.into_iter().try_for_each(|segment| self.combine_segment(combiner, segment))
    }

    /// Combines `segment`. The output stays in its partition and is re-sorted, as the merge
    /// requires.
    fn combine_segment(&mut self, step: &ReduceStep, segment: Segment) -> Result<()> {
        let Self { spec, work_dir, .. } = *self;
        let partition = Some(segment.partition);
        let ranges = KeyRanges::new(vec![segment], u64::MAX)?;
        let mut record_count = 0;
        let mut input = SortedInput::new(work_dir, &ranges, false);
        let reported_counters = input.run_step(step, |key, value| {
            record_count += 1;
            self.buffer.push(spec.keys.encode_key(key, &mut self.key_buffer), value);
            if self.buffer.is_full() { self.store_run(partition) } else { Ok(()) }
        })?;
        self.counters.merge(&reported_counters);
        self.counters.add(Counter::CombineOutputRecords, record_count);
        self.store_run(partition)
    }

    fn store_run(&mut self, partition: Option<u32>) -> Result<()> {
        let Run { segments, record_count } = self.sort_buffer(&self.job.budget, partition)?;
        self.segments.extend(segments);
        self.counters.add(Counter::SpilledRecords, record_count);
        Ok(())
    }

    /// Sorts the buffer into a run and clears it. `partition`, if set, overrides the partitioner.
    fn sort_buffer(&mut self, budget: &RunBudget, partition: Option<u32>) -> Result<Run> {
        if self.buffer.is_empty() {
            return Ok(Run::default());
        }
        let reducer_count = self.job.config.reducer_count;
        let run = self.buffer.spill(
            budget,
            reducer_count,
            |key| Ok(partition.unwrap_or_else(|| self.spec.keys.get_partition(key, reducer_count))),
            |key, mut values, run| values.try_for_each(|value| run.append(key, value)),
        )?;
        self.buffer.clear();
        Ok(run)
    }
}
