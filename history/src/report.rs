//! The report of a job, which `Job::run` returns and the history stores.

use std::collections::BTreeMap;

use mini_dfs_scheduler::TaskKind;
use mini_dfs_scheduler::topology::Locality;
use serde::{Deserialize, Serialize};

use crate::counters::Counters;

/// A job's configuration, attempts and result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct JobReport {
    /// The job id, such as `job_1798897000000_0001`.
    pub id: String,
    /// The job name.
    pub name: String,
    /// The input paths, as they were specified.
    pub inputs: Vec<String>,
    /// The absolute path of the output directory.
    pub output: String,
    /// The job's explicit settings. In the history, secrets are redacted.
    pub settings: BTreeMap<String, String>,
    /// The hosts that were available for scheduling.
    pub hosts: Vec<Host>,
    /// The split of each map task, in task order, except for [`omissions`](Self::omissions).
    pub splits: Vec<Split>,
    /// The number of reduce tasks.
    pub reducers: u32,
    /// The number of threads that ran tasks.
    pub threads: usize,
    /// The submission time, in milliseconds since the Unix epoch.
    pub submitted_ms: u64,
    /// The seconds from the start of submission to the end of the commit.
    pub elapsed_s: f64,
    /// All attempts, in order of completion.
    pub attempts: Vec<Attempt>,
    /// The sum of the counters of the successful attempts.
    pub counters: Counters,
    /// The error message, if the job failed.
    pub failure: Option<String>,
    /// The totals of the entries that the history omitted. `None` in a report that `run` returns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omissions: Option<Omissions>,
}

/// The part of a file that one map task reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Split {
    /// The file's absolute path, which starts with `file:` if it is local.
    pub path: String,
    /// The offset of the first byte.
    pub start: u64,
    /// The length in bytes.
    pub length: u64,
    /// The names of the hosts of the block that holds the first byte.
    pub hosts: Vec<String>,
    /// The parts of a combined split. `length` is then the sum of their lengths, and the other
    /// fields describe the first part.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<Split>,
}

/// A datanode on which tasks are scheduled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Host {
    /// The host name, such as `dn3`.
    pub name: String,
    /// The rack name, such as `/rack1`.
    pub rack: String,
}

/// One execution of a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    /// The attempt id, such as `attempt_1798897000000_0001_m_000000_0`.
    pub id: String,
    /// The task type: map or reduce.
    pub kind: TaskKind,
    /// A map's index in [`JobReport::iter_splits`], or a reduce's partition.
    pub task: u32,
    /// The host on which the attempt was scheduled.
    pub host: Host,
    /// A map attempt's locality to its split.
    pub locality: Option<Locality>,
    /// The start time of the attempt's thread, in seconds from the start of submission.
    pub start_s: f64,
    /// The end time of the attempt, in seconds from the start of submission.
    pub end_s: f64,
    /// The attempt's counters; empty if it failed.
    pub counters: Counters,
    /// The error message or the reason for the kill, if the attempt did not succeed.
    pub failure: Option<String>,
    /// Whether the attempt was killed, because another attempt finished the task or the job ended.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub killed: bool,
    /// The last status that the attempt's streaming command reported.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<String>,
    /// The tail of the stderr of the attempt's streaming commands.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log: String,
}

/// The totals of the entries omitted from a stored report. The job's counters cover every task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Omissions {
    /// The map task of each split that remains in [`JobReport::splits`].
    pub split_tasks: Vec<u32>,
    /// The number of omitted maps.
    pub map_count: u32,
    /// The total length in bytes of the omitted maps' splits.
    pub map_bytes: u64,
    /// The total run time of the omitted map attempts that succeeded.
    pub map_seconds: f64,
    /// The total run time of the omitted reduce attempts that succeeded.
    pub reduce_seconds: f64,
    /// The number of omitted attempts.
    pub attempt_count: usize,
    /// The number of omitted input paths.
    pub input_count: usize,
    /// The number of omitted parts of combined splits.
    pub part_count: usize,
    /// The seconds from the start of the job's first attempt to the end of its last.
    pub task_span_s: f64,
}
