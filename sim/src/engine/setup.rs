//! Builds the scheduler and its policy from a scenario.

use std::time::Duration;

use mini_dfs_scheduler::policy::{self, Options, UnknownPolicy, Wait};
use mini_dfs_scheduler::{Config, Policy, Scheduler, Slots, Topology};
use rand::RngExt;

use super::heartbeats::HeartbeatQueue;
use crate::scenario::Scenario;
use crate::seeds;
use crate::units::Seconds;

/// Creates the built-in policy `name` with the parameters of `scenario`.
pub fn create_policy(name: &str, scenario: &Scenario) -> Result<Box<dyn Policy>, UnknownPolicy> {
    let to_duration = |time: Seconds| Duration::from_secs_f64(time.0);
    let (delay, wait) = (&scenario.delay, to_duration(scenario.delay.wait));
    let options = Options {
        delay: match delay.skips {
            Some(node) => Wait::Offers { node, rack: delay.rack_skips },
            None => Wait::Time { node: wait, rack: delay.rack_wait.map_or(wait, to_duration) },
        },
        delay_restarts: delay.restarts,
        spark_wait: to_duration(scenario.spark.wait),
        yarn_node_delay: scenario.yarn_capacity.node_locality_delay,
        yarn_rack_extra_delay: scenario.yarn_capacity.rack_locality_additional_delay,
        matching_wait_factor: scenario.matching.patience,
    };
    policy::create_policy(name, &options)
}

pub(super) fn create_scheduler(
    scenario: &Scenario,
    topology: &Topology,
    heartbeats: &Option<HeartbeatQueue>,
    policy: Box<dyn Policy>,
    seed: u64,
) -> Scheduler {
    let Scenario { scheduler: settings, cluster, .. } = scenario;
    let config = Config {
        sharing: settings.sharing,
        queue_weights: match &settings.queues[..] {
            [] => vec![1.0],
            queues => queues.iter().map(|queue| queue.weight).collect(),
        },
        slow_start: settings.slow_start.0,
        max_attempts: settings.max_attempts,
        speculation: settings.speculation,
        heartbeats: heartbeats.as_ref().map(|queue| queue.to_schedule(cluster.heartbeat_on_finish)),
        seed: seeds::create_rng(seed, "scheduler", 0).random(),
    };
    let slots = Slots { map: cluster.map_slots, reduce: cluster.reduce_slots };
    Scheduler::new(topology.clone(), |_| slots, config, policy)
}
