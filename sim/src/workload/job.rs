//! A job's description: as a source provides it ([`Arrival`]), and as the engine runs it ([`Job`]).

use std::num::NonZeroU64;

use mini_dfs_scheduler::{HostId, splits};

use crate::units::Bytes;

/// One MapReduce job.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    /// The name in reports.
    pub name: String,
    /// The submission time.
    pub arrival_s: f64,
    /// An index into the scenario's queues; 0 if there are none.
    pub queue: usize,
    /// The input of the maps.
    pub input: Input,
    /// The total bytes that the maps send to the reduces; 0 in a map-only job.
    pub shuffle_bytes: u64,
    /// The total bytes that the reduces write, or the maps in a map-only job.
    pub output_bytes: u64,
    /// The number of reduces.
    pub reduce_count: u32,
}

impl Job {
    /// Counts the maps and reduces.
    pub fn count_tasks(&self, block_size: Bytes) -> u64 {
        self.input.count_maps(block_size) + u64::from(self.reduce_count)
    }
}

/// The input of a job's maps.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// One file of this many bytes, to be placed and split. An empty file gets one map.
    File(u64),
    /// The splits that a trace recorded; never empty.
    Splits(Vec<Split>),
}

impl Input {
    /// Returns the total size.
    pub fn count_bytes(&self) -> u64 {
        match self {
            Self::File(bytes) => *bytes,
            Self::Splits(splits) => {
                splits.iter().map(|split| split.bytes).fold(0, u64::saturating_add)
            }
        }
    }

    /// Returns the number of splits.
    pub fn count_maps(&self, block_size: Bytes) -> u64 {
        match self {
            Self::File(bytes) => {
                // Only the last two blocks can merge into one split, so only they need splitting.
                let size = NonZeroU64::new(block_size.0).unwrap_or(NonZeroU64::MIN);
                let full_splits = (*bytes / size).saturating_sub(1);
                let tail_splits = splits::compute_splits(bytes - full_splits * size.get(), size);
                full_splits + tail_splits.count() as u64
            }
            Self::Splits(splits) => splits.len() as u64,
        }
    }
}

/// One map's recorded input.
#[derive(Clone, Debug, PartialEq)]
pub struct Split {
    /// The split's length.
    pub bytes: u64,
    /// The hosts that store the split. If empty, the split is placed like a new block.
    pub replicas: Vec<HostId>,
    /// The map's recorded run time, which replaces `tasks.map_rate`.
    pub run_s: Option<f64>,
}

/// A job as read from a workload source, before defaults are applied.
#[derive(Clone, Debug, PartialEq)]
pub struct Arrival {
    /// The name in reports.
    pub name: String,
    /// The submission time.
    pub at_s: f64,
    /// The queue's name. If the scenario has no such queue, a queue is chosen at random.
    pub queue: Option<String>,
    /// The input of the maps.
    pub input: Input,
    /// The total bytes that the maps send to the reduces.
    pub shuffle_bytes: u64,
    /// The total output bytes.
    pub output_bytes: u64,
    /// The number of reduces. By default it is derived from the shuffle and output sizes.
    pub reduces: Option<u32>,
}

impl Arrival {
    /// Creates a job with no shuffle and no output.
    pub fn new(name: String, at_s: f64, input: Input) -> Self {
        Self { name, at_s, queue: None, input, shuffle_bytes: 0, output_bytes: 0, reduces: None }
    }
}
