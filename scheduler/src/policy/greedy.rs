//! The two policies that never leave a slot free while a map is pending.

use super::interface::Policy;
use crate::{Locality, Round};

/// Launches maps in order on random hosts, ignoring data locality.
#[derive(Debug)]
pub struct Random;

impl Policy for Random {
    fn assign(&mut self, round: &mut Round<'_>) {
        while let Some(job) = round.next_job()
            && let Some(host) = round.choose_random_host()
            && let Some(map) = { round.iter_pending(job).next() }
        {
            round.launch(round.build_choice(job, map, host));
        }
    }
}

/// Divides the free slots between jobs by priority, and then makes all node-local assignments, then
/// all rack-local ones, then the rest.
#[derive(Debug)]
pub struct LocalityFirst;

impl Policy for LocalityFirst {
    fn assign(&mut self, round: &mut Round<'_>) {
        let mut allocation = round.allocate_slots();
        for level in [Locality::NodeLocal, Locality::RackLocal, Locality::OffRack] {
            allocation.retain(|&job| {
                let choice = round.nearest(job, level).filter(|choice| choice.locality <= level);
                choice.map(|choice| round.launch(choice)).is_none()
            });
        }
    }
}
