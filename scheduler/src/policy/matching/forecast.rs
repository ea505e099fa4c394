//! Estimates map run times and slot release times, by regression on finished maps.

use foldhash::HashMap;

use crate::{HostId, JobId, Launch, Round};

/// The processing rate assumed until the first map finishes.
const INITIAL_BYTES_PER_S: f64 = 50e6;
/// The estimated remaining time of an overdue map, as a fraction of its overrun.
const OVERRUN_FACTOR: f64 = 0.5;

/// A least-squares fit of run time against bytes, through the origin. Large splits dominate it.
#[derive(Clone, Copy, Debug, Default)]
struct Regression {
    bytes_times_s: f64,
    bytes_squared: f64,
}

impl Regression {
    fn get_slope(self) -> Option<f64> {
        (self.bytes_squared > 0.0).then(|| self.bytes_times_s / self.bytes_squared)
    }
}

#[derive(Debug, Default)]
pub(super) struct Forecast {
    all_jobs: Regression,
    jobs: HashMap<JobId, Regression>,
}

impl Forecast {
    pub fn add_sample(&mut self, job: JobId, bytes: u64, run_time_s: f64) {
        for regression in [&mut self.all_jobs, self.jobs.entry(job).or_default()] {
            regression.bytes_times_s += bytes as f64 * run_time_s;
            regression.bytes_squared += (bytes as f64).powi(2);
        }
    }

    pub fn remove_job(&mut self, job: JobId) {
        self.jobs.remove(&job);
    }

    /// Estimates the run time of `map` if it is node-local.
    pub fn estimate_run_s(&self, round: &Round<'_>, job: JobId, map: u32) -> f64 {
        let job_slope = self.jobs.get(&job).and_then(|regression| regression.get_slope());
        let s_per_byte =
            job_slope.or(self.all_jobs.get_slope()).unwrap_or(1.0 / INITIAL_BYTES_PER_S);
        round.get_split(job, map).bytes as f64 * s_per_byte
    }

    /// Estimates when `host` offers a slot to a map queued behind `backlog` maps of `run_s` each.
    pub fn estimate_wait_s(&self, round: &Round, host: HostId, backlog: usize, run_s: f64) -> f64 {
        let (slots, running) = (round.count_slots(host) as usize, round.get_running(host));
        if slots == 0 {
            return f64::INFINITY;
        }
        let whole_waves_s = (backlog / slots) as f64 * run_s;
        let Some(busy_slot) = (backlog % slots).checked_sub(slots - running.len()) else {
            return round.get_offer_delay_s(host, whole_waves_s);
        };
        let mut remaining_s: Vec<f64> =
            running.iter().map(|map| self.estimate_remaining_s(round, map)).collect();
        let remaining_s = *remaining_s.select_nth_unstable_by(busy_slot, f64::total_cmp).1;
        round.get_offer_delay_s(host, whole_waves_s + remaining_s)
    }

    fn estimate_remaining_s(&self, round: &Round<'_>, launch: &Launch) -> f64 {
        let task = launch.attempt.task;
        let age_s = round.now().saturating_sub(launch.start_time).as_secs_f64();
        let remaining_s = self.estimate_run_s(round, task.job, task.index) - age_s;
        remaining_s.max(-remaining_s * OVERRUN_FACTOR)
    }
}
