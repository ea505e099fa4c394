//! The locality rules of YARN's CapacityScheduler. It counts a job's scheduling opportunities since
//! its last node-local or rack-local launch, including the current one.
//!
//! The two thresholds are independent. The off-rack threshold is proportional to the job's size, so
//! a small job launches off-rack long before it reaches the rack-local threshold.

use foldhash::HashMap;

use super::interface::{OFFER_INTERVAL, Policy};
use crate::{JobId, Locality, Round};

/// The `yarn-capacity` policy.
#[derive(Debug)]
pub struct YarnCapacity {
    node_delay: u32,
    rack_extra_delay: Option<u32>,
    offer_counts: HashMap<JobId, u64>,
}

impl YarnCapacity {
    /// Creates the policy from `node-locality-delay` and `rack-locality-additional-delay` (`None`
    /// for -1).
    pub fn new(node_delay: u32, rack_extra_delay: Option<u32>) -> Self {
        Self { node_delay, rack_extra_delay, offer_counts: HashMap::default() }
    }

    /// Returns the offer counts that `job` must exceed to launch rack-local and off-rack.
    fn compute_thresholds(&self, round: &Round<'_>, job: JobId) -> (f64, f64) {
        let host_count = round.topology().hosts().len() as f64;
        let off_rack = match self.rack_extra_delay {
            Some(extra) => f64::from(self.node_delay) + f64::from(extra),
            None => {
                let wait_factor = (round.count_locations(job) as f64 / host_count).min(1.0);
                round.count_pending(job) as f64 * wait_factor
            }
        };
        (f64::from(self.node_delay).min(host_count), off_rack.min(host_count))
    }
}

impl Policy for YarnCapacity {
    fn assign(&mut self, round: &mut Round<'_>) {
        // A host's heartbeat ends with its first off-rack launch.
        let mut off_rack_left = round.get_offered_hosts().len();
        while off_rack_left > 0
            && let Some(job) = round.next_job()
        {
            let (rack_after, off_rack_after) = self.compute_thresholds(round, job);
            let offer_count = self.offer_counts.entry(job).or_default();
            *offer_count += 1;
            let max_level = match *offer_count as f64 {
                offer_count if offer_count > off_rack_after => Locality::OffRack,
                offer_count if offer_count > rack_after => Locality::RackLocal,
                _ => Locality::NodeLocal,
            };
            let Some(choice) = round.nearest(job, max_level) else {
                *offer_count += round.get_offered_hosts().len() as u64 - 1;
                round.pass(job);
                continue;
            };
            // A launch under the off-rack rule counts as off-rack, whatever its actual locality.
            let by_rack_rule =
                choice.locality == Locality::RackLocal && *offer_count as f64 > rack_after;
            if choice.locality == Locality::NodeLocal || by_rack_rule {
                *offer_count = 0;
            } else {
                off_rack_left -= 1;
            }
            round.launch(choice);
        }
        if off_rack_left == 0 || round.count_offered_slots() > 0 {
            round.wake_at(round.now() + OFFER_INTERVAL);
        }
    }

    fn job_ended(&mut self, job: JobId) {
        self.offer_counts.remove(&job);
    }
}
