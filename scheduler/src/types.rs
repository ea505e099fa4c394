//! The inputs and outputs of the task scheduler.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::topology::{HostId, Locality};

/// A job's index in submission order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobId(pub u32);

impl JobId {
    /// Returns the id as a `usize` index.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The type of a task. Maps and reduces use separate slots.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TaskKind {
    /// A task that reads one split.
    Map,
    /// A task that reads one partition of every map's output.
    Reduce,
}

impl TaskKind {
    /// Both kinds, maps first.
    pub const ALL: [Self; 2] = [Self::Map, Self::Reduce];

    /// Returns the letter used in attempt ids and part file names.
    pub fn to_letter(self) -> char {
        PerKind { map: 'm', reduce: 'r' }[self]
    }
}

/// One value for maps and one for reduces, indexed by [`TaskKind`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PerKind<T> {
    /// The value for maps.
    pub map: T,
    /// The value for reduces.
    pub reduce: T,
}

impl<T> PerKind<T> {
    /// Creates both values by calling `create_value` with each kind.
    pub fn from_fn(mut create_value: impl FnMut(TaskKind) -> T) -> Self {
        Self { map: create_value(TaskKind::Map), reduce: create_value(TaskKind::Reduce) }
    }
}

impl<T> std::ops::Index<TaskKind> for PerKind<T> {
    type Output = T;

    fn index(&self, kind: TaskKind) -> &T {
        match kind {
            TaskKind::Map => &self.map,
            TaskKind::Reduce => &self.reduce,
        }
    }
}

impl<T> std::ops::IndexMut<TaskKind> for PerKind<T> {
    fn index_mut(&mut self, kind: TaskKind) -> &mut T {
        match kind {
            TaskKind::Map => &mut self.map,
            TaskKind::Reduce => &mut self.reduce,
        }
    }
}

/// The number of map slots and of reduce slots on a host.
pub type Slots = PerKind<u32>;

/// Identifies a task, independently of its attempts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId {
    /// The task's job.
    pub job: JobId,
    /// The task's kind: map or reduce.
    pub kind: TaskKind,
    /// A map's index in [`JobSpec::splits`], or a reduce's partition.
    pub index: u32,
}

/// Identifies one attempt of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AttemptId {
    /// The attempt's task.
    pub task: TaskId,
    /// The attempt number, from 0.
    pub number: u32,
}

/// The size and locations of a map's input.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Split {
    /// The split's length.
    pub bytes: u64,
    /// The hosts that store the split. If empty, the map runs anywhere without delay, as off-rack.
    pub hosts: Vec<HostId>,
}

/// A job to schedule.
#[derive(Clone, Debug, Default)]
pub struct JobSpec {
    /// An index into [`Config::queue_weights`].
    pub queue: usize,
    /// One split per map, in launch order.
    pub splits: Vec<Split>,
    /// The number of reduces.
    pub reduces: u32,
}

/// The order of the jobs inside a queue. Queues themselves always share by weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sharing {
    /// The oldest job first.
    #[default]
    Fifo,
    /// The job with the fewest running tasks first.
    Fair,
}

/// The algorithm for speculative execution: a second attempt of a slow task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Speculation {
    /// No speculative attempts.
    #[default]
    Off,
    /// MapReduce v2's rule: speculate if a new attempt of mean run time would finish sooner.
    Hadoop,
    /// LATE (Longest Approximate Time to End), which also avoids slow hosts.
    Late,
}

/// The times at which hosts send heartbeats.
#[derive(Clone, Debug)]
pub struct HeartbeatSchedule {
    /// The time between a host's heartbeats; positive.
    pub interval: Duration,
    /// The time of each host's first heartbeat, indexed by host id.
    pub offsets: Vec<Duration>,
    /// Whether a host also sends an out-of-band heartbeat when a task ends.
    pub on_finish: bool,
}

/// The settings that are independent of the policy.
#[derive(Clone, Debug)]
pub struct Config {
    /// The order of the jobs inside a queue.
    pub sharing: Sharing,
    /// The weight of each queue; positive.
    pub queue_weights: Vec<f64>,
    /// The fraction of a job's maps that must finish before its reduces start.
    pub slow_start: f64,
    /// The number of failed attempts of one task that fails its job.
    pub max_attempts: u32,
    /// The algorithm for speculative execution.
    pub speculation: Speculation,
    /// The heartbeat schedule. With `None`, a slot is offered as soon as it is free.
    pub heartbeats: Option<HeartbeatSchedule>,
    /// The seed for breaking ties between hosts.
    pub seed: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            sharing: Sharing::default(),
            queue_weights: vec![1.0],
            slow_start: 0.05,
            max_attempts: 4,
            speculation: Speculation::default(),
            heartbeats: None,
            seed: 0,
        }
    }
}

/// An attempt that occupies a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Launch {
    /// The id with which to report the attempt's result.
    pub attempt: AttemptId,
    /// The host that runs the attempt.
    pub host: HostId,
    /// The locality of a map; `None` for a reduce.
    pub locality: Option<Locality>,
    /// Whether another attempt of the task was already running.
    pub is_speculative: bool,
    /// The time of the launch.
    pub start_time: Duration,
}

/// The scheduler's response to the end of an attempt.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Completion {
    /// `false` if the attempt had already been killed, so that its output must be discarded.
    pub accepted: bool,
    /// Attempts that are no longer needed. Their slots are already free.
    pub to_kill: Vec<Launch>,
    /// The job's final status, if this attempt ended the job.
    pub job_status: Option<JobStatus>,
}

/// The final status of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobStatus {
    /// The job's output is complete.
    Succeeded,
    /// The reported task has failed [`Config::max_attempts`] times.
    Failed,
}

/// The work lost with a host. It is requeued, and does not count as a task failure.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LostWork {
    /// The attempts that were running on the host.
    pub attempts: Vec<Launch>,
    /// The completed maps whose output the host stored for unfinished reduces.
    pub map_outputs: Vec<TaskId>,
}
