//! Detects a run that cannot finish, and diagnoses the cause.

use mini_dfs_scheduler::TaskKind;

use super::state::Engine;

/// The time in seconds with no transfer and no timer after which a run is aborted.
const IDLE_TIMEOUT_S: f64 = 86_400.0;
/// The limit on consecutive idle offers, which a large cluster reaches before `IDLE_TIMEOUT_S`.
const MAX_IDLE_OFFERS: u64 = 20_000_000;
/// The limit on simulated time, about 130 years. Larger `f64` seconds lose too much precision.
pub(super) const TIME_LIMIT_S: f64 = 4e9;

/// A run that cannot finish.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error(
    "the run cannot finish: no progress after {at_s:.0} s with {unfinished_jobs} unfinished \
     job(s), the oldest being {oldest_job:?}: {cause}"
)]
pub struct StallError {
    /// The time of the last activity.
    pub at_s: f64,
    /// The number of jobs that had not ended.
    pub unfinished_jobs: usize,
    /// The name of the oldest unfinished job.
    pub oldest_job: String,
    /// The reason why the jobs cannot proceed.
    pub cause: StallCause,
}

/// The cause of a stall.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StallCause {
    #[error("every host has stopped and no restart is scheduled")]
    NoLiveHosts,
    #[error("reduces are pending, but no live host has a reduce slot")]
    NoReduceSlots,
    #[error("the policy declines every free map slot")]
    PolicyDeclines,
    #[error("the simulated time would exceed the limit of {TIME_LIMIT_S} s; check rates and sizes")]
    TimeLimit,
}

impl Engine<'_> {
    pub fn has_stalled(&self) -> bool {
        let now_s = self.network.now_s();
        let is_timed_out = self.timers.peek_time_s().is_none()
            && now_s > self.idle_period.since_s + IDLE_TIMEOUT_S;
        self.network.is_idle() && (is_timed_out || self.idle_period.offer_count > MAX_IDLE_OFFERS)
    }

    pub fn diagnose_stall(&self) -> StallError {
        let cause = if !self.network.is_idle() || self.timers.peek_time_s() > Some(TIME_LIMIT_S) {
            StallCause::TimeLimit
        } else if !self.topology.hosts().any(|host| self.hosts.is_live(host)) {
            StallCause::NoLiveHosts
        } else if !self.scheduler.has_pending_tasks(TaskKind::Map) {
            StallCause::NoReduceSlots
        } else {
            StallCause::PolicyDeclines
        };
        let oldest = self.jobs.iter().position(Option::is_some).unwrap_or(self.jobs.len());
        StallError {
            at_s: self.idle_period.since_s,
            unfinished_jobs: self.unfinished_jobs,
            oldest_job: self.workload.jobs[oldest].name.clone(),
            cause,
        }
    }
}
