//! The engine's output: a record per job, totals for the cluster, and a record per attempt.
//!
//! A run can have millions of attempts, so their records are passed to a callback and not stored.

use mini_dfs_scheduler::Launch;
use serde::Serialize;

/// The result of one run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct RunResult {
    /// A record for each job of the workload, in the same order.
    pub jobs: Vec<JobRecord>,
    /// Sums over the whole run.
    pub totals: Totals,
}

/// The result of one job.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct JobRecord {
    /// The launch time of the first attempt.
    pub start_s: f64,
    /// The time at which the job succeeded or failed.
    pub finish_s: f64,
    /// Whether a task exhausted `scheduler.max_attempts`, through failures or missing replicas.
    pub is_failed: bool,
    /// The number of maps.
    pub map_count: u64,
    /// The finished maps, each counted once, indexed by the `Locality` of the accepted attempt.
    pub maps_by_locality: [u64; 3],
    /// The input bytes of the finished maps, indexed like `maps_by_locality`.
    pub bytes_by_locality: [u64; 3],
    /// The slot-seconds of all of the job's attempts.
    pub slot_s: f64,
}

/// Sums over a whole run.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Totals {
    /// Bytes sent between hosts, for any purpose.
    pub nic_bytes: u64,
    /// Bytes sent between racks, for any purpose.
    pub uplink_bytes: u64,
    /// Bytes of input that maps read.
    pub read_bytes: u64,
    /// Bytes that reduces fetched.
    pub shuffle_bytes: u64,
    /// Bytes of output written, counting every replica.
    pub written_bytes: u64,
    /// Bytes copied by re-replication.
    pub repair_bytes: u64,
    /// The slot-seconds of map attempts.
    pub map_slot_s: f64,
    /// The slot-seconds of reduce attempts.
    pub reduce_slot_s: f64,
    /// Attempts launched.
    pub attempts: u64,
    /// Speculative attempts launched.
    pub speculative_attempts: u64,
    /// Attempts that failed, or were lost with their host.
    pub failed_attempts: u64,
    /// Finished maps that were rerun because their output was lost.
    pub rerun_maps: u64,
}

/// The record of one task attempt, produced when it ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AttemptRecord {
    /// The attempt's id, host and actual locality. Its job id is the job's index in the workload.
    pub launch: Launch,
    /// The launch time.
    pub start_s: f64,
    /// The time at which the attempt released its slot.
    pub finish_s: f64,
    /// The startup and compute time: the run time with unlimited disks and network.
    pub ideal_time_s: f64,
    /// The size of the attempt's split or shuffle partition.
    pub input_bytes: u64,
    /// The final status.
    pub status: AttemptStatus,
}

/// The final status of an attempt.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum AttemptStatus {
    /// The attempt completed its task.
    Succeeded,
    /// An injected fault or a missing block failed the attempt.
    Failed,
    /// Another attempt succeeded first, or the job ended.
    Killed,
    /// The attempt's host stopped.
    Lost,
}
