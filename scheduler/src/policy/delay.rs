//! Delay scheduling (Zaharia et al., EuroSys 2010): a job with no local slot is skipped for a
//! bounded time, so that jobs of lower priority can use the slot.
//!
//! A job may launch at the locality level of its last launch, relaxed by one level for each wait
//! that has expired since. The paper's two variants, by time and by skip count, are both available.

use std::time::Duration;

use foldhash::HashMap;

use super::interface::{OFFER_INTERVAL, Policy};
use crate::{JobId, Locality, Round};

/// The locality wait of a job: first for a node-local slot, and then for a rack-local slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// A wait in time, measured from the first offer that the job declines.
    Time {
        /// The wait for a node-local slot.
        node: Duration,
        /// The additional wait for a rack-local slot.
        rack: Duration,
    },
    /// A wait in declined offers, one per host.
    Offers {
        /// The offers to skip for a node-local slot.
        node: u32,
        /// The additional offers to skip for a rack-local slot.
        rack: u32,
    },
}

/// A job's locality level, and the offers that it has declined since its last launch.
#[derive(Clone, Copy, Debug)]
struct DelayState {
    level: Locality,
    waiting_since: Option<Duration>,
    skipped_count: u64,
}

impl DelayState {
    fn new(level: Locality) -> Self {
        Self { level, waiting_since: None, skipped_count: 0 }
    }

    /// Returns the least local level allowed at `now`, and the time of the next evaluation.
    fn get_allowed_level(&self, wait: Wait, now: Duration) -> (Locality, Duration) {
        let mut level = self.level;
        let (mut deadline, mut skip_count) = (self.waiting_since.unwrap_or(now), 0);
        while level != Locality::OffRack {
            let is_node_level = level == Locality::NodeLocal;
            match wait {
                Wait::Time { node, rack } => {
                    deadline = deadline.saturating_add(if is_node_level { node } else { rack });
                    if now < deadline {
                        return (level, deadline);
                    }
                }
                Wait::Offers { node, rack } => {
                    skip_count += u64::from(if is_node_level { node } else { rack });
                    if self.skipped_count < skip_count {
                        return (level, now + OFFER_INTERVAL);
                    }
                }
            }
            level = level.relax_level();
        }
        (level, now)
    }
}

/// The `delay` policy.
#[derive(Debug)]
pub struct Delay {
    wait: Wait,
    should_restart: bool,
    jobs: HashMap<JobId, DelayState>,
}

impl Delay {
    /// Creates the policy. With `should_restart`, every launch resets the level to node-local, as
    /// in the paper's analysis. Otherwise the level is that of the last launch, as in its
    /// algorithms.
    pub fn new(wait: Wait, should_restart: bool) -> Self {
        Self { wait, should_restart, jobs: HashMap::default() }
    }
}

impl Policy for Delay {
    fn assign(&mut self, round: &mut Round<'_>) {
        while let Some(job) = round.next_job() {
            let state = self.jobs.entry(job).or_insert(DelayState::new(Locality::NodeLocal));
            let (max_level, retry_at) = state.get_allowed_level(self.wait, round.now());
            if let Some(choice) = round.nearest(job, max_level) {
                // A split with no hosts must not relax the level for the other splits.
                let level = choice.locality.min(max_level);
                *state =
                    DelayState::new(if self.should_restart { Locality::NodeLocal } else { level });
                round.launch(choice);
            } else {
                state.waiting_since.get_or_insert(round.now());
                state.skipped_count += round.get_offered_hosts().len() as u64;
                round.wake_at(retry_at);
                round.pass(job);
            }
        }
    }

    fn job_ended(&mut self, job: JobId) {
        self.jobs.remove(&job);
    }
}
