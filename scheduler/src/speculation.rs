//! Speculative execution: a second attempt of a straggler, of which the first to finish is kept.
//!
//! A periodic check selects candidates, and each takes the next eligible slot that its job's
//! priority allows. The algorithms are Hadoop's `DefaultSpeculator` and LATE (Zaharia et al., OSDI
//! 2008). Both extrapolate an attempt's mean progress rate, and consider a job's maps or reduces
//! only when none is pending. Unlike in Hadoop, checks become less frequent while no attempt starts
//! or ends, which bounds the cost of simulating very long tasks.

use std::time::Duration;

use crate::job::Phase;
use crate::state::{ClusterState, Offer};
use crate::topology::HostId;
use crate::types::{AttemptId, Launch, PerKind, Speculation, TaskId, TaskKind};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// The divisor of the time since the last launch or finish that gives the minimum check interval.
const IDLE_BACKOFF_DIVISOR: u32 = 600;
const HADOOP_RETRY_DELAY: Duration = Duration::from_secs(15);
const HADOOP_MIN_COMPLETE_FRACTION: f64 = 0.05;
const LATE_MIN_AGE: Duration = Duration::from_secs(60);
/// The inverse of LATE's `SpeculativeCap`: the number of slots per allowed speculative attempt.
const LATE_CAP_DIVISOR: u32 = 10;

/// Returns the progress of a running attempt, from 0 to 1.
type Progress<'a> = &'a dyn Fn(AttemptId) -> f64;

#[derive(Debug, Default)]
pub(crate) struct Speculator {
    pub next_check: Duration,
    last_activity: Duration,
    /// The attempts to duplicate, most urgent first.
    candidates: PerKind<Vec<Launch>>,
    /// The number of tasks finished on each host, from which LATE identifies slow hosts.
    finished_counts: Vec<u32>,
    slow_hosts: Vec<bool>,
}

impl Speculator {
    pub fn new(host_count: usize) -> Self {
        let (finished_counts, slow_hosts) = (vec![0; host_count], vec![false; host_count]);
        Self { finished_counts, slow_hosts, ..Self::default() }
    }

    /// Records that an attempt was launched or finished.
    pub fn record_activity(&mut self, now: Duration) {
        self.last_activity = now;
        self.next_check = self.next_check.min(now + CHECK_INTERVAL);
    }

    pub fn record_finish(&mut self, now: Duration, host: HostId) {
        self.record_activity(now);
        self.finished_counts[host.index()] += 1;
    }

    pub fn has_candidates(&self, kind: TaskKind) -> bool {
        !self.candidates[kind].is_empty()
    }

    pub fn find_candidates(&mut self, state: &mut ClusterState, now: Duration, progress: Progress) {
        let idle_time = now.saturating_sub(self.last_activity);
        self.next_check = now + CHECK_INTERVAL.max(idle_time / IDLE_BACKOFF_DIVISOR);
        match state.config.speculation {
            Speculation::Off => {}
            Speculation::Hadoop => self.select_hadoop(state, now, progress),
            Speculation::Late => self.select_late(state, now, progress),
        }
    }

    fn select_hadoop(&mut self, state: &mut ClusterState, now: Duration, progress: Progress) {
        for kind in TaskKind::ALL {
            self.candidates[kind].retain(|original| is_sole_attempt(state, original));
        }
        for &id in &state.live_jobs {
            let job = &mut state.jobs[id];
            if now < job.next_speculation {
                continue;
            }
            for kind in TaskKind::ALL {
                let candidates = &mut self.candidates[kind];
                if job.count_pending(kind) == 0
                    && !candidates.iter().any(|original| original.attempt.task.job == id)
                    && let Some(slowest) = find_hadoop_candidate(&job.phases[kind], now, progress)
                {
                    candidates.push(slowest);
                    job.next_speculation = now + HADOOP_RETRY_DELAY;
                }
            }
        }
    }

    fn select_late(&mut self, state: &ClusterState, now: Duration, progress: Progress) {
        let iter_hosts = || state.topology.hosts();
        let iter_jobs = || state.live_jobs.iter().map(|&id| &state.jobs[id]);
        let mut slow_tasks = Vec::new();
        for (job, kind) in iter_jobs().flat_map(|job| TaskKind::ALL.map(|kind| (job, kind))) {
            if job.count_pending(kind) == 0 {
                slow_tasks.extend(find_late_candidates(&job.phases[kind], now, progress));
            }
        }
        self.candidates = PerKind::default();
        if slow_tasks.is_empty() {
            return;
        }

        let pools = [&state.slots.map, &state.slots.reduce];
        let get_running = |host| pools.into_iter().flat_map(move |pool| pool.get_running(host));
        let slot_counts = iter_hosts().flat_map(|host| pools.map(|pool| pool.count_usable(host)));
        let max_speculative_count = slot_counts.sum::<u32>().div_ceil(LATE_CAP_DIVISOR) as usize;
        let speculative_count =
            iter_hosts().flat_map(get_running).filter(|launch| launch.is_speculative).count();
        slow_tasks.sort_by(|(first_s, _), (second_s, _)| second_s.total_cmp(first_s));
        for (_, original_launch) in
            slow_tasks.into_iter().take(max_speculative_count.saturating_sub(speculative_count))
        {
            self.candidates[original_launch.attempt.task.kind].push(original_launch);
        }

        let get_total_progress = |host: HostId| {
            let in_progress: f64 = get_running(host).map(|launch| progress(launch.attempt)).sum();
            f64::from(self.finished_counts[host.index()]) + in_progress
        };
        let host_progress: Vec<f64> = iter_hosts().map(get_total_progress).collect();
        let threshold = find_lower_quartile(host_progress.clone());
        self.slow_hosts = host_progress.iter().map(|&total| total < threshold).collect();
    }

    /// Launches the candidates that have an eligible slot. With `by_priority`, a candidate is
    /// deferred while a job of higher priority has a pending task.
    pub fn launch_candidates(
        &mut self,
        state: &mut ClusterState,
        now: Duration,
        offer: Offer,
        by_priority: bool,
    ) {
        for kind in TaskKind::ALL {
            self.candidates[kind].retain(|original_launch| {
                if !is_sole_attempt(state, original_launch) {
                    return false;
                }
                let (task, queues) = (original_launch.attempt.task, &state.queues[kind]);
                let has_priority = |next| queues.is_ahead(next, task.job);
                if by_priority && queues.get_next_job().is_some_and(has_priority) {
                    return true;
                }
                let is_eligible =
                    |host: HostId| host != original_launch.host && !self.slow_hosts[host.index()];
                let host = choose_host(state, task, offer, is_eligible);
                host.map(|host| state.launch_task(now, task, host)).is_none()
            });
        }
    }
}

/// Returns an eligible offered host, preferring one that stores the task's split.
fn choose_host(
    state: &ClusterState,
    task: TaskId,
    offer: Offer,
    is_eligible: impl Fn(HostId) -> bool,
) -> Option<HostId> {
    let pool = &state.slots[task.kind];
    let replicas: &[HostId] = match task.kind {
        TaskKind::Map => &state.jobs[task.job].splits[task.index as usize].hosts,
        TaskKind::Reduce => &[],
    };
    let mut hosts = replicas.iter().chain(offer.get_hosts(pool).iter().rev()).copied();
    hosts.find(|&host| offer.contains(pool, host) && is_eligible(host))
}

fn is_sole_attempt(state: &ClusterState, launch: &Launch) -> bool {
    let TaskId { job, kind, index } = launch.attempt.task;
    state.jobs.get(job).is_some_and(|job| job.phases[kind].iter_attempts(index).eq([*launch]))
}

fn iter_sole_attempts(phase: &Phase) -> impl Iterator<Item = &Launch> {
    let get_task = |launch: &Launch| &phase.tasks[launch.attempt.task.index as usize];
    phase.launches.iter().filter(move |launch| get_task(launch).count_running() == 1)
}

fn get_age_s(launch: &Launch, now: Duration) -> f64 {
    now.saturating_sub(launch.start_time).as_secs_f64()
}

fn estimate_remaining_s(launch: &Launch, now: Duration, progress: f64) -> f64 {
    get_age_s(launch, now) * (1.0 / progress.max(1e-4) - 1.0)
}

/// Returns the attempt with the longest estimated remaining time, if that exceeds the mean run
/// time.
fn find_hadoop_candidate(phase: &Phase, now: Duration, get_progress: Progress) -> Option<Launch> {
    let (tasks, finished) = (phase.tasks.len(), phase.run_times_s.len());
    if finished == 0 || (finished as f64) < HADOOP_MIN_COMPLETE_FRACTION * tasks as f64 {
        return None;
    }
    let speculative_count = (phase.launches.len() - iter_sole_attempts(phase).count()) / 2;
    if speculative_count >= 10.max(tasks / 100).max((phase.launches.len() - speculative_count) / 10)
    {
        return None;
    }
    let mean_s = phase.total_run_time_s / finished as f64;
    // An attempt has no progress rate until its first progress report.
    let (remaining_s, slowest_launch) = iter_sole_attempts(phase)
        .map(|launch| (launch, get_progress(launch.attempt)))
        .filter(|&(launch, get_progress)| get_progress > 0.0 || get_age_s(launch, now) > mean_s)
        .map(|(launch, get_progress)| (estimate_remaining_s(launch, now, get_progress), launch))
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    (remaining_s > mean_s).then_some(*slowest_launch)
}

/// Returns the attempts older than `LATE_MIN_AGE` whose progress rate is in the lowest quartile,
/// each with its estimated remaining seconds.
fn find_late_candidates(
    phase: &Phase,
    now: Duration,
    get_progress: Progress,
) -> Vec<(f64, Launch)> {
    let iter_mature =
        || iter_sole_attempts(phase).filter(|launch| launch.start_time + LATE_MIN_AGE <= now);
    if iter_mature().next().is_none() {
        return Vec::new();
    }
    let get_rate = |launch: &Launch| get_progress(launch.attempt) / get_age_s(launch, now);
    let finished_rates = phase.run_times_s.iter().map(|&run_time_s| 1.0 / f64::from(run_time_s));
    let running_rates =
        phase.launches.iter().filter(|launch| launch.start_time < now).map(get_rate);
    let threshold = find_lower_quartile(finished_rates.chain(running_rates).collect());
    iter_mature()
        .map(|launch| (launch, get_progress(launch.attempt)))
        .filter(|&(launch, get_progress)| get_progress / get_age_s(launch, now) < threshold)
        .map(|(launch, get_progress)| (estimate_remaining_s(launch, now, get_progress), *launch))
        .collect()
}

/// Returns the lower quartile of `values`, with its rank rounded up. `values` must not be empty.
fn find_lower_quartile(mut values: Vec<f64>) -> f64 {
    let rank = values.len().div_ceil(4).min(values.len() - 1);
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}
