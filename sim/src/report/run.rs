//! Aggregates one run into the metrics that reports show.

use serde::Serialize;

use super::stats::{Distribution, compute_fraction, compute_jain_index};
use super::timeline::Timeline;
use crate::records::{AttemptRecord, AttemptStatus, JobRecord, RunResult, Totals};
use crate::scenario::Scenario;
use crate::workload::{Job, Workload};

/// The job size classes: each name, with its maximum number of maps.
pub const JOB_SIZES: [(&str, u64); 9] = [
    ("1", 1),
    ("2", 2),
    ("3-5", 5),
    ("6-20", 20),
    ("21-60", 60),
    ("61-150", 150),
    ("151-500", 500),
    ("501-1500", 1500),
    ("1501+", u64::MAX),
];

/// The metrics of one run.
#[derive(Clone, Debug, Serialize)]
pub struct Run {
    /// The run's seed.
    pub seed: u64,
    /// The number of hosts.
    pub nodes: usize,
    /// The number of racks.
    pub racks: usize,
    /// The metrics over all jobs.
    #[serde(flatten)]
    pub all: JobStats,
    /// The time from the first arrival to the last finish.
    pub makespan_s: f64,
    /// The occupied fraction of map slot time over the makespan.
    pub map_utilisation: f64,
    /// The occupied fraction of reduce slot time over the makespan.
    pub reduce_utilisation: f64,
    /// Jain's index over the jobs of the inverse slowdown: the shortest possible duration of a
    /// job's map phase on an idle cluster, divided by its actual duration from arrival.
    pub fairness: f64,
    /// Sums over the cluster.
    #[serde(flatten)]
    pub totals: Totals,
    /// The metrics for each non-empty class of [`JOB_SIZES`].
    pub by_job_size: Vec<JobClass>,
    /// The metrics for each queue that has jobs.
    pub by_queue: Vec<JobClass>,
    #[serde(skip)]
    pub(super) job_times_s: Vec<f64>,
    #[serde(skip)]
    pub(super) timeline: Option<Timeline>,
}

/// The metrics of a named class of jobs.
#[derive(Clone, Debug, Serialize)]
pub struct JobClass {
    /// The name of the size class or the queue.
    pub name: String,
    /// The metrics of the class's jobs.
    #[serde(flatten)]
    pub stats: JobStats,
}

/// The metrics of a set of jobs.
#[derive(Clone, Debug, Default, Serialize)]
pub struct JobStats {
    /// The number of jobs.
    pub jobs: u64,
    /// The number of failed jobs, which `job_time_s` and `wait_s` exclude.
    pub failed_jobs: u64,
    /// The number of maps.
    pub maps: u64,
    /// The number of finished maps that ran node-local.
    pub node_local: u64,
    /// The number of finished maps that ran rack-local.
    pub rack_local: u64,
    /// The number of finished maps that ran off-rack.
    pub off_rack: u64,
    /// The input bytes of the finished maps.
    pub input_bytes: u64,
    /// The input bytes of the finished maps that were not node-local.
    pub non_local_bytes: u64,
    /// The slot-seconds of all attempts.
    pub slot_s: f64,
    /// The time from arrival to finish.
    pub job_time_s: Distribution,
    /// The time from arrival to the first launch.
    pub wait_s: Distribution,
}

impl JobStats {
    /// Computes the metrics of `jobs`. Also returns the job time of each successful job.
    fn from_jobs<'a>(jobs: impl IntoIterator<Item = (&'a Job, &'a JobRecord)>) -> (Self, Vec<f64>) {
        let (mut stats, mut times_s, mut waits_s) = (Self::default(), Vec::new(), Vec::new());
        for (job, record) in jobs {
            let [node_local, rack_local, off_rack] = record.maps_by_locality;
            stats.jobs += 1;
            stats.maps += record.map_count;
            stats.node_local += node_local;
            stats.rack_local += rack_local;
            stats.off_rack += off_rack;
            stats.input_bytes += record.bytes_by_locality.iter().sum::<u64>();
            stats.non_local_bytes += record.bytes_by_locality[1..].iter().sum::<u64>();
            stats.slot_s += record.slot_s;
            if record.is_failed {
                stats.failed_jobs += 1;
            } else {
                times_s.push(record.finish_s - job.arrival_s);
                waits_s.push(record.start_s - job.arrival_s);
            }
        }
        stats.job_time_s = Distribution::from_times(&times_s);
        stats.wait_s = Distribution::from_times(&waits_s);
        (stats, times_s)
    }

    /// Returns the node-local, rack-local and off-rack fractions of the finished maps.
    pub fn get_locality_fractions(&self) -> [f64; 3] {
        let counts = [self.node_local, self.rack_local, self.off_rack];
        counts.map(|count| compute_fraction(count as f64, counts.iter().sum::<u64>() as f64))
    }
}

/// The ideal run times of a job's successful maps, and the time at which the last one finished.
#[derive(Clone, Copy, Default)]
struct MapPhase {
    longest_s: f64,
    total_s: f64,
    finish_s: f64,
}

/// Accumulates a run's attempt records into the state that the metrics need.
pub struct RunCollector<'a> {
    scenario: &'a Scenario,
    workload: &'a Workload,
    phases: Vec<MapPhase>,
    timeline: Option<Timeline>,
}

impl<'a> RunCollector<'a> {
    pub fn new(scenario: &'a Scenario, workload: &'a Workload, has_timeline: bool) -> Self {
        let timeline =
            has_timeline.then(|| Timeline::new(&workload.topology, scenario.cluster.map_slots));
        let phases = vec![MapPhase::default(); workload.jobs.len()];
        Self { scenario, workload, phases, timeline }
    }

    pub fn record_attempt(&mut self, attempt: &AttemptRecord) {
        let Some(locality) = attempt.launch.locality else { return };
        if let Some(timeline) = &mut self.timeline {
            timeline.add_attempt(attempt.launch.host, attempt.start_s..attempt.finish_s, locality);
        }
        if attempt.status == AttemptStatus::Succeeded {
            let phase = &mut self.phases[attempt.launch.attempt.task.job.index()];
            phase.longest_s = phase.longest_s.max(attempt.ideal_time_s);
            phase.total_s += attempt.ideal_time_s;
            phase.finish_s = attempt.finish_s;
        }
    }

    pub fn into_run(self, seed: u64, result: RunResult) -> Run {
        let (cluster, topology) = (&self.scenario.cluster, &self.workload.topology);
        let iter_jobs = || self.workload.jobs.iter().zip(&result.jobs);
        let group_by = |names: Vec<&str>, get_class: &dyn Fn(&Job, &JobRecord) -> usize| {
            let mut members = vec![Vec::new(); names.len()];
            for (job, record) in iter_jobs().filter(|_| !names.is_empty()) {
                members[get_class(job, record)].push((job, record));
            }
            let non_empty = names.into_iter().zip(members).filter(|(_, jobs)| !jobs.is_empty());
            let stats = non_empty.map(|(name, jobs)| (name, JobStats::from_jobs(jobs).0));
            stats.map(|(name, stats)| JobClass { name: name.into(), stats }).collect()
        };
        let queues = self.scenario.scheduler.queues.iter().map(|queue| queue.name.as_str());

        let first_s = self.workload.jobs.first().map_or(0.0, |job| job.arrival_s);
        let makespan_s = result.jobs.iter().map(|job| job.finish_s - first_s).fold(0.0, f64::max);
        let count_slots = |per_host: u32| topology.hosts().len() as f64 * f64::from(per_host);
        let get_utilisation =
            |slot_s, per_host| compute_fraction(slot_s, count_slots(per_host) * makespan_s);
        let (overall_stats, job_times_s) = JobStats::from_jobs(iter_jobs());
        Run {
            seed,
            nodes: topology.hosts().len(),
            racks: topology.racks().len(),
            all: overall_stats,
            makespan_s,
            map_utilisation: get_utilisation(result.totals.map_slot_s, cluster.map_slots),
            reduce_utilisation: get_utilisation(result.totals.reduce_slot_s, cluster.reduce_slots),
            fairness: self.compute_fairness(count_slots(cluster.map_slots)),
            by_job_size: group_by(JOB_SIZES.map(|size| size.0).into(), &|_, record| {
                JOB_SIZES.partition_point(|size| size.1 < record.map_count)
            }),
            by_queue: group_by(queues.collect(), &|job, _| job.queue),
            totals: result.totals,
            job_times_s,
            timeline: self.timeline,
        }
    }

    fn compute_fairness(&self, map_slots: f64) -> f64 {
        let with_maps =
            self.phases.iter().zip(&self.workload.jobs).filter(|(phase, _)| phase.total_s > 0.0);
        let get_inverse_slowdown = |(phase, job): (&MapPhase, &Job)| {
            phase.longest_s.max(phase.total_s / map_slots) / (phase.finish_s - job.arrival_s)
        };
        compute_jain_index(&with_maps.map(get_inverse_slowdown).collect::<Vec<_>>())
    }
}
