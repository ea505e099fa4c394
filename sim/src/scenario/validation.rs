//! Rejects scenarios that parse but cannot run, naming the invalid setting.

use std::fmt::Display;
use std::ops::RangeInclusive;

use mini_dfs_scheduler::Topology;

use super::{ListedJob, Scenario};

/// The maximum number of jobs in a workload.
pub const MAX_JOBS: usize = 10_000_000;
/// The maximum number of maps, or of reduces, in a job.
pub const MAX_TASKS: u64 = 10_000_000;
const MAX_HOSTS: u32 = 1_000_000;
const MAX_SLOTS_PER_HOST: u32 = 1024;

/// The range of weights, speeds and other factors.
const FACTOR_RANGE: RangeInclusive<f64> = 0.0001..=10_000.0;

/// An invalid setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{key}: {message}")]
pub struct SettingError {
    /// The setting's dotted name, such as `cluster.racks` or `failures.0.host`.
    pub key: String,
    /// The description of the error.
    pub message: String,
}

impl SettingError {
    pub(crate) fn new(key: &str, message: impl Into<String>) -> Self {
        Self { key: key.to_owned(), message: message.into() }
    }
}

type Validation = Result<(), SettingError>;

fn check_that(condition: bool, key: &str, message: impl Into<String>) -> Validation {
    if condition { Ok(()) } else { Err(SettingError::new(key, message)) }
}

fn check_range<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Validation {
    let message = format!("expected {} to {}, found {value}", range.start(), range.end());
    check_that(range.contains(&value), key, message)
}

impl Scenario {
    /// Validates every setting that does not depend on a trace.
    pub(crate) fn validate_settings(&self) -> Validation {
        self.check_hardware()?;
        self.check_tasks()?;
        self.check_queues()?;
        self.check_workload()
    }

    fn check_hardware(&self) -> Validation {
        let Self { cluster, network, storage, .. } = self;
        let (hosts, rack_count) = cluster.get_size();
        check_range("cluster.nodes", hosts, 1..=MAX_HOSTS)?;
        let message = format!("expected 1 to {hosts} racks for {hosts} nodes, found {rack_count}");
        check_that((1..=hosts).contains(&rack_count), "cluster.racks", message)?;
        check_range("cluster.map_slots", cluster.map_slots, 1..=MAX_SLOTS_PER_HOST)?;
        check_range("cluster.reduce_slots", cluster.reduce_slots, 0..=MAX_SLOTS_PER_HOST)?;
        let interval_s = cluster.heartbeat.0;
        let message = format!("expected 0s, or at least 1ms, found {interval_s}s");
        check_that(interval_s == 0.0 || interval_s >= 1e-3, "cluster.heartbeat", message)?;
        for (index, class) in cluster.classes.iter().enumerate() {
            check_range(&format!("cluster.classes.{index}.speed"), class.speed, FACTOR_RANGE)?;
        }
        let total_share: f64 = cluster.classes.iter().map(|class| class.share.0).sum();
        let message = format!("the shares sum to {total_share}, expected at most 1");
        check_that(total_share <= 1.0 + 1e-9, "cluster.classes", message)?;
        if let Some(ratio) = network.oversubscription {
            check_range("network.oversubscription", ratio, FACTOR_RANGE)?;
            let message = "cannot be combined with network.oversubscription";
            check_that(network.uplink.is_none(), "network.uplink", message)?;
        }
        check_range("storage.block_size", storage.block_size.0, 512..=1 << 40)
    }

    fn check_tasks(&self) -> Validation {
        let tasks = &self.tasks;
        check_range("tasks.bytes_per_reduce", tasks.bytes_per_reduce.0, 1..=u64::MAX)?;
        check_range("tasks.max_reduces", tasks.max_reduces.into(), 1..=MAX_TASKS)?;
        check_range("scheduler.max_attempts", self.scheduler.max_attempts, 1..=100)?;
        check_range("matching.patience", self.matching.patience, 0.0..=*FACTOR_RANGE.end())?;
        check_range("stragglers.slowdown", self.stragglers.slowdown, 1.0..=*FACTOR_RANGE.end())
    }

    fn check_queues(&self) -> Validation {
        let queues = &self.scheduler.queues;
        let message = format!("expected at most 1000 queues, found {}", queues.len());
        check_that(queues.len() <= 1000, "scheduler.queues", message)?;
        for (index, queue) in queues.iter().enumerate() {
            let format_key = |field| format!("scheduler.queues.{index}.{field}");
            check_range(&format_key("weight"), queue.weight, FACTOR_RANGE)?;
            check_range(&format_key("arrivals"), queue.arrivals, 0.0..=*FACTOR_RANGE.end())?;
            let is_unique = queues[..index].iter().all(|earlier| earlier.name != queue.name);
            let message = format!("duplicate queue name {:?}", queue.name);
            check_that(is_unique, &format_key("name"), message)?;
        }
        let has_arrivals = queues.is_empty() || queues.iter().any(|queue| queue.arrivals > 0.0);
        check_that(has_arrivals, "scheduler.queues", "expected a queue with arrivals > 0")
    }

    fn check_workload(&self) -> Validation {
        let Self { workload, cluster, .. } = self;
        let (is_traced, is_listed) = (workload.trace.is_some(), !workload.jobs.is_empty());
        check_that(!(is_traced && is_listed), "workload.trace", "conflicts with workload.jobs")?;
        let is_replayed = workload.history.is_some();
        let message = "cannot be combined with workload.trace or workload.jobs";
        check_that(!(is_replayed && (is_traced || is_listed)), "workload.history", message)?;
        if workload.topology.is_some() {
            check_that(is_traced, "workload.topology", "requires workload.trace")?;
            let message = "cannot be combined with cluster.nodes or cluster.racks";
            check_that(cluster.nodes.or(cluster.racks).is_none(), "workload.topology", message)?;
        }
        let message = "applies only to the built-in mix; use workload.speedup for other workloads";
        let is_mix = !(is_traced || is_listed || is_replayed);
        check_that(is_mix || workload.mean_gap.is_none(), "workload.mean_gap", message)?;
        check_range("workload.speedup", workload.speedup, FACTOR_RANGE)?;
        check_range("workload.scale", workload.scale, 0.0001..=1e6)?;
        check_range("workload.count", workload.count.unwrap_or(1) as usize, 1..=MAX_JOBS)?;
        let mut job_count = 0;
        for (index, job) in workload.jobs.iter().enumerate() {
            self.check_job(job, &format!("workload.jobs.{index}"))?;
            job_count += job.count.unwrap_or(1) as usize;
        }
        let message = format!("expected at most {MAX_JOBS} jobs, found {job_count}");
        check_that(job_count <= MAX_JOBS, "workload.jobs", message)
    }

    fn check_job(&self, job: &ListedJob, job_key: &str) -> Validation {
        let format_key = |field| format!("{job_key}.{field}");
        let has_one_size = job.input.is_some() != job.maps.is_some();
        check_that(has_one_size, job_key, "expected exactly one of input and maps")?;
        check_range(&format_key("maps"), job.maps.unwrap_or(1).into(), 1..=MAX_TASKS)?;
        check_range(&format_key("reduces"), job.reduces.unwrap_or(0).into(), 0..=MAX_TASKS)?;
        check_range(&format_key("count"), job.count.unwrap_or(1) as usize, 1..=MAX_JOBS)?;
        let has_reducer = job.reduces != Some(0) || job.shuffle.0 == 0;
        let message = "expected at least 1 because shuffle > 0, found 0";
        check_that(has_reducer, &format_key("reduces"), message)?;
        let Some(name) = &job.queue else { return Ok(()) };
        let is_known = self.scheduler.queues.iter().any(|queue| queue.name == *name);
        check_that(is_known, &format_key("queue"), format!("{name:?} is not in scheduler.queues"))
    }

    /// Validates the settings that refer to the hosts of `topology`.
    pub(crate) fn validate_hosts(&self, topology: &Topology) -> Validation {
        let host_count = topology.hosts().len();
        for (key, replica_count) in [
            ("storage.replication", self.storage.replication),
            ("storage.output_replication", self.storage.output_replication.unwrap_or(1)),
        ] {
            check_range(key, replica_count, 1..=512)?;
            let message =
                format!("replication {replica_count} exceeds the number of nodes, {host_count}");
            check_that(usize::from(replica_count) <= host_count, key, message)?;
        }
        for (index, failure) in self.failures.iter().enumerate() {
            let key = format!("failures.{index}");
            let last_host = topology.hosts().last().map_or("", |host| topology.get_host_name(host));
            let last_rack = topology.racks().last().map_or("", |rack| topology.get_rack_name(rack));
            let (field, name, last) = match (&failure.host, &failure.rack) {
                (Some(name), None) => ("host", name, last_host),
                (None, Some(name)) => ("rack", name, last_rack),
                _ => return Err(SettingError::new(&key, "expected exactly one of host and rack")),
            };
            let message = format!("no {field} is named {name:?}; the last {field} is {last:?}");
            let is_known = !failure.find_hosts(topology).is_empty();
            check_that(is_known, &format!("{key}.{field}"), message)?;
        }
        Ok(())
    }
}
