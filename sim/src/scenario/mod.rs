//! The settings of a run: the cluster, the workload, the scheduler and the injected failures.
//!
//! Each type mirrors a table of the TOML file, and its `Default` gives that table's defaults.

mod cluster;
mod scheduling;
mod tasks;
mod validation;

pub use cluster::*;
pub use scheduling::*;
use serde::{Deserialize, Serialize};
pub use tasks::*;
pub use validation::{MAX_JOBS, MAX_TASKS, SettingError};

/// The settings of one run, apart from its policy and seed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Scenario {
    /// Hosts, racks, slots and disks.
    pub cluster: Cluster,
    /// NICs and rack uplinks.
    pub network: Network,
    /// Blocks and replicas.
    pub storage: Storage,
    /// The source of the jobs.
    pub workload: WorkloadSource,
    /// The cost model of tasks.
    pub tasks: Tasks,
    /// Queues, job order, speculation and retries.
    pub scheduler: Scheduling,
    /// The parameters of the `delay` policy.
    pub delay: Delay,
    /// The parameters of the `yarn-capacity` policy.
    #[serde(rename = "yarn-capacity")]
    pub yarn_capacity: YarnCapacity,
    /// The parameters of the `spark` policy.
    pub spark: Spark,
    /// The parameters of the `matching` policy.
    pub matching: Matching,
    /// Attempts that run slowly.
    pub stragglers: Stragglers,
    /// Hosts and racks that stop.
    pub failures: Vec<Failure>,
}
