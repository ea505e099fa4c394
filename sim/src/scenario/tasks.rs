//! The settings of the workload, the task cost model and stragglers.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::units::{Bytes, Fraction, Rate, Seconds};

/// The `[workload]` table. With no `trace`, `history` or `jobs`, the workload is the built-in mix.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorkloadSource {
    /// A SWIM or Rumen trace.
    pub trace: Option<PathBuf>,
    /// The Rumen topology of the trace.
    pub topology: Option<PathBuf>,
    /// The history file of a mini-dfs job.
    pub history: Option<PathBuf>,
    /// Explicitly listed jobs.
    pub jobs: Vec<ListedJob>,
    /// The number of jobs to run. The default is 100 for the mix, and all for other sources.
    pub count: Option<u32>,
    /// The mean time between arrivals of the built-in mix.
    pub mean_gap: Option<Seconds>,
    /// The divisor of arrival times: 2 doubles the load.
    pub speedup: f64,
    /// The multiplier of every job's input, shuffle and output sizes.
    pub scale: f64,
}

impl Default for WorkloadSource {
    fn default() -> Self {
        Self {
            trace: None,
            topology: None,
            history: None,
            jobs: Vec::new(),
            count: None,
            mean_gap: None,
            speedup: 1.0,
            scale: 1.0,
        }
    }
}

/// One of `[[workload.jobs]]`: a job, or a series of identical jobs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ListedJob {
    /// The name in reports.
    pub name: Option<String>,
    /// The arrival time.
    pub at: Seconds,
    /// The name of the job's queue.
    pub queue: Option<String>,
    /// The input size. Exactly one of `input` and `maps` is required.
    pub input: Option<Bytes>,
    /// The input size in blocks.
    pub maps: Option<u32>,
    /// The total size of the map output that reduces fetch.
    pub shuffle: Bytes,
    /// The output size.
    pub output: Bytes,
    /// The number of reduces. By default it is derived from `tasks.bytes_per_reduce`.
    pub reduces: Option<u32>,
    /// The number of jobs in the series. The default is 1.
    pub count: Option<u32>,
    /// The interval between arrivals in the series.
    pub every: Seconds,
}

/// The `[tasks]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Tasks {
    /// A job's setup and cleanup time, all charged before its first task.
    pub job_overhead: Seconds,
    /// The time from a launch until the attempt starts I/O.
    pub startup: Seconds,
    /// The compute rate of a map on a host of speed 1.
    pub map_rate: Rate,
    /// The compute rate of a reduce on a host of speed 1.
    pub reduce_rate: Rate,
    /// The coefficient of variation of compute times.
    pub variation: Fraction,
    /// The probability that an attempt fails during processing.
    pub failure_chance: Fraction,
    /// The bytes of shuffle or output, whichever is larger, per reduce of a job without `reduces`.
    /// A job with no shuffle is map-only, unless its output per map exceeds this size.
    pub bytes_per_reduce: Bytes,
    /// The upper limit on a derived number of reduces.
    pub max_reduces: u32,
    /// The granularity of the shuffle model.
    pub shuffle: ShuffleModel,
}

impl Default for Tasks {
    fn default() -> Self {
        Self {
            job_overhead: Seconds(0.0),
            startup: Seconds(1.0),
            map_rate: Rate(50e6),
            reduce_rate: Rate(50e6),
            variation: Fraction(0.1),
            failure_chance: Fraction(0.0),
            bytes_per_reduce: Bytes(1 << 30),
            max_reduces: 999,
            shuffle: ShuffleModel::Sparse,
        }
    }
}

/// The granularity of the shuffle model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ShuffleModel {
    /// Each map sends to a few reduces: O(maps + reduces) transfers.
    Sparse,
    /// Every map sends to every reduce: O(maps × reduces) transfers.
    Exact,
}

/// The `[stragglers]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Stragglers {
    /// The probability that an attempt is a straggler.
    pub chance: Fraction,
    /// The factor by which a straggler's compute time increases.
    pub slowdown: f64,
}

impl Default for Stragglers {
    fn default() -> Self {
        Self { chance: Fraction(0.0), slowdown: 8.0 }
    }
}
