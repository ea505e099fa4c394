//! Builds the jobs from a scenario's `[workload]` table.
//!
//! Every source produces a list of [`Arrival`]s, whose unspecified fields, such as the queue and
//! the number of reduces, are then resolved here. A new trace format needs only a parser that
//! returns such a list, and a branch in [`Trace::read_trace`].

use mini_dfs_scheduler::Topology;
use rand::RngExt;

use super::job::{Arrival, Input, Job, Split};
use super::mix;
use super::trace::Trace;
use crate::scenario::{ListedJob, MAX_TASKS, Scenario, SettingError};
use crate::seeds;
use crate::units::Seconds;

/// The limit on one job's input, shuffle or output: 10 PB.
const MAX_BYTES: u64 = 10u64.pow(16);

/// A topology and the jobs submitted to it. Every policy runs the same workload.
#[derive(Clone, Debug)]
pub struct Workload {
    /// The trace's topology, or else the scenario's.
    pub topology: Topology,
    /// The jobs, in order of arrival.
    pub jobs: Vec<Job>,
}

impl Arrival {
    /// Multiplies all sizes by `factor`. Recorded splits repeat cyclically; the last may be
    /// truncated.
    fn scale_data(&mut self, factor: f64) -> Result<(), SettingError> {
        if factor == 1.0 {
            return Ok(());
        }
        let scale_size = |bytes: u64| (bytes as f64 * factor).round() as u64;
        self.shuffle_bytes = scale_size(self.shuffle_bytes);
        self.output_bytes = scale_size(self.output_bytes);
        let mut bytes_left = scale_size(self.input.count_bytes());
        let Input::Splits(splits) = &mut self.input else {
            self.input = Input::File(bytes_left);
            return Ok(());
        };
        if splits.len() as f64 * factor > MAX_TASKS as f64 {
            let message = format!("job {:?} at scale {factor} exceeds {MAX_TASKS} maps", self.name);
            return Err(SettingError::new("workload.scale", message));
        }
        let recorded_splits = std::mem::take(splits);
        // Copies are new blocks, so only the originals keep their recorded replicas.
        let copy_split = |split: &Split| Split { replicas: Vec::new(), ..*split };
        let repeated_splits =
            recorded_splits.iter().cloned().chain(recorded_splits.iter().map(copy_split).cycle());
        let min_splits = (recorded_splits.len() * factor as usize).max(1);
        for mut split in repeated_splits.take(recorded_splits.len() * factor.ceil() as usize) {
            if bytes_left == 0 && splits.len() >= min_splits {
                break;
            }
            if split.bytes > bytes_left {
                split.run_s =
                    split.run_s.map(|run_s| run_s * bytes_left as f64 / split.bytes as f64);
                split.bytes = bytes_left;
            }
            bytes_left -= split.bytes;
            splits.push(split);
        }
        Ok(())
    }
}

impl Workload {
    /// Builds the workload from `trace`, or else from the listed jobs, or else from the mix.
    ///
    /// # Errors
    /// If `scenario` is invalid, by itself or for these jobs.
    pub fn new(
        scenario: &Scenario,
        trace: Option<&Trace>,
        seed: u64,
    ) -> Result<Self, SettingError> {
        scenario.validate_settings()?;
        let source = &scenario.workload;
        let mut arrivals = match trace {
            Some(trace) => trace.jobs.clone(),
            None if source.jobs.is_empty() => mix::generate_jobs(scenario, seed),
            None => expand_listed_jobs(scenario),
        };
        arrivals.sort_by(|a, b| a.at_s.total_cmp(&b.at_s));
        arrivals.truncate(source.count.map_or(usize::MAX, |count| count as usize));
        arrivals.iter_mut().try_for_each(|arrival| arrival.scale_data(source.scale))?;

        let is_resized = scenario.cluster.nodes.is_some() || scenario.cluster.racks.is_some();
        let recorded = trace.and_then(|trace| trace.topology.clone()).filter(|_| !is_resized);
        let topology = recorded.unwrap_or_else(|| {
            arrivals.iter_mut().for_each(clear_replicas);
            let (host_count, rack_count) = scenario.cluster.get_size();
            Topology::new_uniform(host_count as usize, rack_count as usize)
        });
        scenario.validate_hosts(&topology)?;

        let mut rng = seeds::create_rng(seed, "queues", 0);
        let jobs = arrivals.into_iter().map(|arrival| resolve_job(arrival, scenario, rng.random()));
        Ok(Self { topology, jobs: jobs.collect::<Result<_, _>>()? })
    }
}

fn expand_listed_jobs(scenario: &Scenario) -> Vec<Arrival> {
    let expand_series = |(index, job): (usize, &ListedJob)| -> Vec<Arrival> {
        let block_bytes =
            u64::from(job.maps.unwrap_or(0)).saturating_mul(scenario.storage.block_size.0);
        let name = job.name.clone().unwrap_or_else(|| format!("job{}", index + 1));
        let create_arrival = |number: u32| Arrival {
            name: if job.count.is_some() { format!("{name}-{}", number + 1) } else { name.clone() },
            at_s: job.at.0 + job.every.0 * f64::from(number),
            queue: job.queue.clone(),
            input: Input::File(job.input.map_or(block_bytes, |input| input.0)),
            shuffle_bytes: job.shuffle.0,
            output_bytes: job.output.0,
            reduces: job.reduces,
        };
        (0..job.count.unwrap_or(1)).map(create_arrival).collect()
    };
    scenario.workload.jobs.iter().enumerate().flat_map(expand_series).collect()
}

fn clear_replicas(arrival: &mut Arrival) {
    if let Input::Splits(splits) = &mut arrival.input {
        splits.iter_mut().for_each(|split| split.replicas.clear());
    }
}

/// Resolves the unspecified fields of `arrival`. `sample`, uniform in [0, 1), selects the queue.
fn resolve_job(arrival: Arrival, scenario: &Scenario, sample: f64) -> Result<Job, SettingError> {
    let Arrival { name, at_s, queue, input, shuffle_bytes, output_bytes, reduces: reduce_count } =
        arrival;
    let arrival_s = at_s / scenario.workload.speedup;
    let map_count = input.count_maps(scenario.storage.block_size);
    let bytes = input.count_bytes().max(shuffle_bytes).max(output_bytes);
    let reject_job = |key, message| Err(SettingError::new(key, format!("job {name:?} {message}")));
    if bytes > MAX_BYTES {
        return reject_job("workload", format!("transfers {bytes} bytes; the limit is 10 PB"));
    } else if map_count > MAX_TASKS {
        let limit_hint = format!("the limit is {MAX_TASKS}; raise storage.block_size");
        return reject_job("workload", format!("has {map_count} maps; {limit_hint}"));
    } else if arrival_s > Seconds::MAX.0 {
        return reject_job("workload", format!("arrives at {arrival_s} s; the limit is 30 years"));
    }
    // A traced job can write terabytes from one split; such a job gets reduces to write its output.
    let per_reduce = scenario.tasks.bytes_per_reduce.0;
    let is_map_only = shuffle_bytes == 0 && output_bytes <= map_count.saturating_mul(per_reduce);
    let by_size =
        if is_map_only { 0 } else { shuffle_bytes.max(output_bytes).div_ceil(per_reduce) };
    let reduce_count =
        reduce_count.unwrap_or(by_size.min(scenario.tasks.max_reduces.into()) as u32);
    if reduce_count > 0 && scenario.cluster.reduce_slots == 0 {
        return reject_job(
            "cluster.reduce_slots",
            format!("has {reduce_count} reduces but 0 reduce slots"),
        );
    }

    let queues = &scenario.scheduler.queues;
    let named_queue = queues.iter().position(|candidate| Some(&candidate.name) == queue.as_ref());
    let mut remainder = sample * queues.iter().map(|queue| queue.arrivals).sum::<f64>();
    let random_queue = queues.iter().position(|queue| {
        remainder -= queue.arrivals;
        remainder < 0.0
    });
    let queue = named_queue.or(random_queue).unwrap_or(0);
    Ok(Job { name, arrival_s, queue, input, shuffle_bytes, output_bytes, reduce_count })
}
