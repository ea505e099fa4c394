//! Runs the attempts of a typed job: one whose mapper and reducer are Rust types.

use std::sync::Arc;

use super::error::JobError;
use super::staged_job::StagedJob;
use super::tasks::{AttemptContext, AttemptOutput, TaskCode};
use super::total_order::TotalOrderPartitioner;
use crate::api::{Mapper, Reducer};
use crate::combiner::Combiner;
use crate::partitioner::Partitioner;
use crate::shuffle::{Collector, GroupingComparator, Segment, SortComparator, SpillPlan};
use crate::task::input::MAP_PHASE_PROGRESS;
use crate::task::map::MapAttempt;
use crate::task::{Result, catch_panic};

/// The user code of a typed job.
pub struct TypedCode<M: Mapper, C, R> {
    pub mapper: M,
    pub combiner: Option<C>,
    pub reducer: R,
    pub shuffle_rules: ShuffleRules<M::Key>,
}

/// A job's partitioner, sort comparator and grouping comparator.
pub struct ShuffleRules<K: ?Sized> {
    pub partitioner: Box<dyn Partitioner<K>>,
    /// Whether `prepare` replaces `partitioner` with a [`TotalOrderPartitioner`].
    pub total_order: bool,
    pub comparator: Option<SortComparator>,
    pub grouping: Option<Arc<GroupingComparator>>,
}

impl<M, C, R> TaskCode for TypedCode<M, C, R>
where
    M: Mapper,
    C: Combiner<M::Key, M::Value>,
    R: Reducer<M::Key, M::Value>,
{
    fn prepare(&mut self, job: &StagedJob) -> Result<(), JobError> {
        let rules = &mut self.shuffle_rules;
        if rules.total_order && job.config.reducer_count > 1 {
            let (comparator, grouping) = (rules.comparator.clone(), rules.grouping.clone());
            let sample =
                || TotalOrderPartitioner::from_sample(job, &self.mapper, comparator, grouping);
            rules.partitioner = Box::new(catch_panic(sample).map_err(JobError::Sampling)?);
        }
        Ok(())
    }

    fn run_map(&self, context: AttemptContext) -> Result<AttemptOutput> {
        let job @ StagedJob { config, budget, .. } = context.job;
        let attempt = MapAttempt { mapper: self.mapper.clone(), input: context.open_split() };
        if config.reducer_count == 0 {
            return context.write_part(|part_file| attempt.run_unsorted(part_file));
        }
        let plan = SpillPlan {
            combiner: self.combiner.as_ref(),
            partitioner: &*self.shuffle_rules.partitioner,
            comparator: self.shuffle_rules.comparator.clone(),
            reducer_count: config.reducer_count,
            budget,
            hot_key_bytes: config.memory.hot_key_bytes,
        };
        let mut buffer = job.take_buffer();
        let (collector, mut counters) =
            attempt.run(Collector::new(plan, &mut buffer), MAP_PHASE_PROGRESS)?;
        let segments = collector.finish(&mut counters)?;
        job.return_buffer(buffer);
        Ok(AttemptOutput { counters, segments: Some(segments) })
    }

    fn run_reduce(&self, context: AttemptContext, segments: Vec<Segment>) -> Result<AttemptOutput> {
        let attempt = context.open_partition(segments, self.shuffle_rules.grouping.as_deref());
        context.write_part(|part_file| attempt.run(self.reducer.clone(), part_file))
    }
}
