//! Runs a reducer or a combiner on sorted records.

use mini_dfs_history::Counters;

use super::aggregate::Aggregator;
use super::spec::ReduceStep;
use super::subprocess::Subprocess;
use super::work_dir::TaskWorkDir;
use crate::shuffle::{Group, KeyRanges};
use crate::task::Result;
use crate::task::reduce::get_reduce_progress;

/// The sorted input of a reducer or a combiner.
pub struct SortedInput<'a> {
    work_dir: &'a TaskWorkDir<'a>,
    ranges: &'a KeyRanges,
    is_reducer: bool,
    pub group_count: u64,
    pub record_count: u64,
}

impl<'a> SortedInput<'a> {
    pub fn new(work_dir: &'a TaskWorkDir<'a>, ranges: &'a KeyRanges, is_reducer: bool) -> Self {
        Self { work_dir, ranges, is_reducer, group_count: 0, record_count: 0 }
    }

    /// Runs `step` on the records, and returns the counters that its command reported.
    pub fn run_step(
        &mut self,
        step: &ReduceStep,
        mut emit: impl FnMut(&[u8], &[u8]) -> Result<()>,
    ) -> Result<Counters> {
        let Self { work_dir, is_reducer, .. } = *self;
        match step {
            ReduceStep::Identity => self.for_each_record(emit)?,
            ReduceStep::Aggregate => self.for_each_key(|key, mut values| {
                let (mut aggregator, id) = Aggregator::for_key(key)?;
                while let Some(value) = values.next_value() {
                    aggregator.add(value)?;
                }
                if is_reducer {
                    return emit(id, &aggregator.into_report());
                }
                aggregator.into_combiner_output().iter().try_for_each(|value| emit(key, value))
            })?,
            ReduceStep::Command(argv) => {
                let mut subprocess =
                    Subprocess::start(work_dir, argv, &work_dir.spec.config.reduce, emit)?;
                self.for_each_record(|key, value| subprocess.send_record(key, value))?;
                return subprocess.finish();
            }
        }
        Ok(Counters::default())
    }

    #[inline]
    fn for_each_key(&mut self, mut visit: impl FnMut(&[u8], Group) -> Result<()>) -> Result<()> {
        let (monitor, keys) = (self.work_dir.context.monitor, &self.work_dir.spec.keys);
        for range_index in 0..self.ranges.range_count() {
            if self.is_reducer {
                monitor.report_progress(get_reduce_progress(range_index, self.ranges));
            }
            let merge = self.ranges.merge_range(range_index)?.with_stop_flag(monitor.stop_flag());
            self.record_count += merge.for_each_key(|encoded_key, values| {
                self.group_count += 1;
                visit(keys.decode_key(encoded_key), values)?;
                monitor.check_stopped()
            })?;
        }
        Ok(())
    }

    #[inline]
    fn for_each_record(&mut self, mut visit: impl FnMut(&[u8], &[u8]) -> Result<()>) -> Result<()> {
        self.for_each_key(|key, mut values| {
            while let Some(value) = values.next_value() {
                visit(key, value)?;
            }
            Ok(())
        })
    }
}
