//! The partitioning of map output into the segments that reduces fetch.
//!
//! In the exact model, as in Hadoop, every map has a segment for every reduce. In the sparse model,
//! the concatenated map output is divided into equal stripes, assigned to the reduces round-robin.
//! Each map sends, and each reduce receives, the same number of bytes as in the exact model, and no
//! reduce starts processing before the last map finishes. Only the map-reduce pairing is coarser.

use std::ops::Range;

use mini_dfs_scheduler::AttemptId;

use super::network::scale_bytes;
use crate::scenario::ShuffleModel;
use crate::workload::Job;

/// The minimum number of stripes per reduce, which keeps its fetchers busy and averages out slow
/// sources.
const MIN_STRIPES_PER_REDUCE: u64 = 16;
/// The maximum stripe width in maps. Wider stripes would save few transfers, and would concentrate
/// the last maps' output on a few reduces.
const MAX_MAPS_PER_STRIPE: u64 = 3;

/// The output of one map for one reduce.
#[derive(Clone, Copy, Debug)]
pub(super) struct Segment {
    pub map: u32,
    pub bytes: u64,
}

/// One reduce's shuffle partition.
#[derive(Clone, Debug, Default)]
pub(super) struct Partition {
    /// The segments of the finished maps.
    pub segments: Vec<Segment>,
    /// The reduce's attempts that are fetching.
    pub fetching_attempts: Vec<AttemptId>,
}

#[derive(Debug)]
pub(super) struct Shuffle {
    bytes: u64,
    /// The number of stripes; `None` in the exact model.
    stripe_count: Option<u64>,
    pub partitions: Vec<Partition>,
    /// The number of maps that have not yet succeeded once.
    pub remaining_maps: usize,
}

impl Shuffle {
    pub fn new(job: &Job, map_count: usize, model: ShuffleModel) -> Self {
        let reduce_count = u64::from(job.reduce_count).max(1);
        let per_reduce =
            (map_count as u64 / (MAX_MAPS_PER_STRIPE * reduce_count)).max(MIN_STRIPES_PER_REDUCE);
        let is_sparse = model == ShuffleModel::Sparse && per_reduce < map_count as u64;
        Self {
            bytes: job.shuffle_bytes,
            stripe_count: is_sparse.then_some(per_reduce * reduce_count),
            partitions: vec![Partition::default(); job.reduce_count as usize],
            remaining_maps: map_count,
        }
    }

    /// Returns the mean number of bytes that a reduce fetches.
    pub fn get_partition_bytes(&self) -> u64 {
        self.bytes / self.partitions.len() as u64
    }

    /// Partitions `output`, a map's range of the job's map output, into (reduce, bytes) pairs.
    pub fn partition_output(
        &self,
        output: Range<u64>,
    ) -> impl Iterator<Item = (usize, u64)> + use<> {
        let reduce_count = self.partitions.len() as u64;
        let (range, stripe_count) = match self.stripe_count {
            Some(stripe_count) => (0..self.bytes, stripe_count),
            None => (output.clone(), reduce_count),
        };
        let length = range.end - range.start;
        let get_boundary = move |stripe| range.start + scale_bytes(length, stripe, stripe_count);
        let first_stripe = if output.is_empty() {
            stripe_count
        } else {
            scale_bytes(stripe_count, output.start - range.start, length)
        };
        let get_segment = move |stripe| {
            let start = get_boundary(stripe).max(output.start);
            let end = get_boundary(stripe + 1).min(output.end);
            (end > start).then(|| ((stripe % reduce_count) as usize, end - start))
        };
        let overlapping_stripes = (first_stripe..stripe_count)
            .take_while(move |&stripe| get_boundary(stripe) < output.end);
        overlapping_stripes.filter_map(get_segment)
    }

    pub fn stop_fetching(&mut self, attempt: AttemptId) {
        self.partitions[attempt.task.index as usize]
            .fetching_attempts
            .retain(|&other| other != attempt);
    }

    pub fn list_fetching_attempts(&self) -> Vec<AttemptId> {
        self.partitions.iter().flat_map(|partition| &partition.fetching_attempts).copied().collect()
    }
}
