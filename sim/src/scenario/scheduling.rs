//! The scheduler's settings, and the parameters of each built-in policy.

use mini_dfs_scheduler::{Config, policy};
pub use mini_dfs_scheduler::{Sharing, Speculation};
use serde::{Deserialize, Serialize};

use crate::units::{Fraction, Seconds};

/// The `[scheduler]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scheduling {
    /// The order of the jobs inside a queue. Queues share by weight.
    pub sharing: Sharing,
    /// The queues. If empty, all jobs share one queue.
    pub queues: Vec<Queue>,
    /// The algorithm for speculative execution.
    pub speculation: Speculation,
    /// The fraction of a job's maps that must finish before its reduces start.
    pub slow_start: Fraction,
    /// The number of failed attempts of one task that fails its job.
    pub max_attempts: u32,
}

impl Default for Scheduling {
    fn default() -> Self {
        let Config { slow_start, max_attempts, speculation, .. } = Config::default();
        let slow_start = Fraction(slow_start);
        Self { sharing: Sharing::Fair, queues: Vec::new(), speculation, slow_start, max_attempts }
    }
}

/// One of `[[scheduler.queues]]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Queue {
    /// The name by which jobs select the queue.
    pub name: String,
    /// The queue's relative share of the slots.
    #[serde(default = "get_default_weight")]
    pub weight: f64,
    /// The queue's relative share of the jobs that specify no queue.
    #[serde(default = "get_default_weight")]
    pub arrivals: f64,
}

fn get_default_weight() -> f64 {
    1.0
}

/// The `[delay]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Delay {
    /// The time that a job waits for a node-local slot.
    pub wait: Seconds,
    /// The additional wait for a rack-local slot. The default is `wait`.
    pub rack_wait: Option<Seconds>,
    /// The offers to skip for a node-local slot. If set, it replaces `wait` and `rack_wait`.
    pub skips: Option<u32>,
    /// The additional offers to skip for a rack-local slot.
    pub rack_skips: u32,
    /// Whether every launch, not only a node-local one, resets the job to node-local.
    pub restarts: bool,
}

impl Default for Delay {
    fn default() -> Self {
        let wait = Seconds(policy::DEFAULT_WAIT.as_secs_f64());
        Self { wait, rack_wait: None, skips: None, rack_skips: 0, restarts: false }
    }
}

/// The `[yarn-capacity]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct YarnCapacity {
    /// Missed offers before a rack-local launch.
    pub node_locality_delay: u32,
    /// Additional missed offers before an off-rack launch. By default, YARN's formula applies.
    pub rack_locality_additional_delay: Option<u32>,
}

impl Default for YarnCapacity {
    fn default() -> Self {
        let node_locality_delay = policy::Options::default().yarn_node_delay;
        Self { node_locality_delay, rack_locality_additional_delay: None }
    }
}

/// The `[spark]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Spark {
    /// The time that a job waits at each locality level.
    pub wait: Seconds,
}

impl Default for Spark {
    fn default() -> Self {
        Self { wait: Seconds(policy::DEFAULT_WAIT.as_secs_f64()) }
    }
}

/// The `[matching]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Matching {
    /// The longest wait for a node-local slot, as a multiple of the map's run time.
    pub patience: f64,
}

impl Default for Matching {
    fn default() -> Self {
        Self { patience: policy::Options::default().matching_wait_factor }
    }
}
