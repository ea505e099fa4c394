//! Partitions keys by range (Hadoop's `TotalOrderPartitioner`), so that the concatenated part files
//! are totally ordered.
//!
//! The split points are sampled before the job starts. Hadoop's `InputSampler` samples input keys;
//! this module samples the mapper's output for the first records of up to `SAMPLED_SPLITS` splits.

use std::cmp::Ordering;
use std::sync::Arc;

use super::staged_job::StagedJob;
use crate::api::Mapper;
use crate::input::MapInput;
use crate::partitioner::Partitioner;
use crate::shuffle::{GroupingComparator, SortComparator};
use crate::task::input::SplitReader;
use crate::task::map::MapAttempt;
use crate::task::{Monitor, Sink, TaskError, catch_panic};
use crate::writable::Writable;

/// The maximum number of sampled splits. It and `SAMPLED_RECORDS` match Hadoop's TeraSort.
const SAMPLED_SPLITS: usize = 10;
const SAMPLED_RECORDS: usize = 100_000;
const MAX_SAMPLE_BYTES: usize = 64 << 20;

pub struct TotalOrderPartitioner {
    /// The first key of each partition except partition 0.
    split_points: Vec<Vec<u8>>,
    comparator: Option<SortComparator>,
    grouping: Option<Arc<GroupingComparator>>,
}

impl TotalOrderPartitioner {
    pub fn from_sample<M: Mapper>(
        job: &StagedJob,
        mapper: &M,
        comparator: Option<SortComparator>,
        grouping: Option<Arc<GroupingComparator>>,
    ) -> Result<Self, TaskError> {
        let split_count = job.maps.len().clamp(1, SAMPLED_SPLITS);
        let mut keys = Vec::new();
        let stride = (job.maps.len() / split_count).max(1);
        for input in job.maps.iter().step_by(stride).take(split_count) {
            keys.extend(sample_split(job, mapper, input, split_count)?);
        }
        keys.sort_unstable_by(|a, b| compare_keys(&comparator, a, b));
        let step = keys.len() as f32 / job.config.reducer_count as f32;
        let get_split_point =
            |partition| keys.get((step * partition as f32).round() as usize).cloned();
        let split_points = (1..job.config.reducer_count).filter_map(get_split_point).collect();
        Ok(Self { split_points, comparator, grouping })
    }
}

impl<K: Writable + ?Sized> Partitioner<K> for TotalOrderPartitioner {
    fn partition(&self, key: &K, _: u32) -> u32 {
        let mut key_buffer = Vec::new();
        let key = key.encode(&mut key_buffer);
        self.split_points.partition_point(|split_point| {
            compare_keys(&self.comparator, split_point, key).is_le()
                || self.grouping.as_ref().is_some_and(|grouping| grouping(key, split_point))
        }) as u32
    }
}

/// Samples the first keys of `input`, one of `split_count` splits, with a map task's attempt limit.
fn sample_split(
    StagedJob { client, config, .. }: &StagedJob,
    mapper: &impl Mapper,
    input: &MapInput,
    split_count: usize,
) -> Result<Vec<Vec<u8>>, TaskError> {
    let (monitor, max_records) = (&Monitor::default(), (SAMPLED_RECORDS / split_count) as u64);
    let mut remaining_attempts = config.max_attempts.map;
    loop {
        remaining_attempts -= 1;
        let input = SplitReader { input, client, host: None, config, monitor, max_records };
        let sampler =
            KeySampler { keys: Vec::new(), remaining_bytes: MAX_SAMPLE_BYTES / split_count };
        match catch_panic(|| MapAttempt { mapper: mapper.clone(), input }.run(sampler, 0.0)) {
            Err(cause) if remaining_attempts > 0 && !cause.is_fatal() => {}
            result => return result.map(|(sampler, _)| sampler.keys),
        }
    }
}

/// Collects emitted keys until `remaining_bytes` is 0.
struct KeySampler {
    keys: Vec<Vec<u8>>,
    remaining_bytes: usize,
}

impl<K: Writable + ?Sized, V: ?Sized> Sink<K, V> for KeySampler {
    fn emit_record(&mut self, key: &K, _: &V) {
        if self.remaining_bytes > 0 {
            let key = key.encode(&mut Vec::new()).to_vec();
            let used_bytes = size_of_val(&key) + key.len();
            self.remaining_bytes = self.remaining_bytes.saturating_sub(used_bytes);
            self.keys.push(key);
        }
    }

    fn check_error(&mut self) -> Result<(), TaskError> {
        Ok(())
    }
}

#[inline]
fn compare_keys(comparator: &Option<SortComparator>, a: &[u8], b: &[u8]) -> Ordering {
    comparator.as_ref().map_or_else(|| a.cmp(b), |comparator| comparator(a, b))
}
