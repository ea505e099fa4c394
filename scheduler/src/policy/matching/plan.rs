//! Assigns each pending map of a job to a host that stores its split, balancing the hosts' queues.
//!
//! If all of a split's hosts are loaded, an augmenting path moves assigned maps to their other
//! replicas, as in bipartite matching. The search is bounded by `MAX_VISITS`, so the matching may
//! not be maximum, but an assignment is O(1) in the size of the job.

use std::collections::VecDeque;

use foldhash::HashMap;

use crate::{HostId, JobId, Round};

/// The maximum number of hosts that one path search visits.
const MAX_VISITS: usize = 48;

/// A host reached by the search, and the map that would be moved to it.
#[derive(Clone, Copy, Debug)]
struct Visit {
    host: HostId,
    map: u32,
    /// The index of the visit whose host `map` would leave.
    from: Option<usize>,
}

#[derive(Debug)]
pub(super) struct Plan {
    job: JobId,
    /// Each map's host; `None` if it is not pending, or no host with a usable slot stores it.
    assignments: Vec<Option<HostId>>,
    /// Each host's assigned maps. Never iterated, so the hash order cannot affect scheduling.
    queues: HashMap<HostId, VecDeque<u32>>,
    assigned_count: usize,
}

impl Plan {
    pub fn new(job: JobId) -> Self {
        Self { job, assignments: Vec::new(), queues: HashMap::default(), assigned_count: 0 }
    }

    /// Assigns the newly pending maps, which are always at the front of the job's pending queue.
    pub fn assign_new_maps(&mut self, round: &Round<'_>) {
        let mut visits = Vec::new();
        let mut unassigned_slots = round.count_offered_slots();
        let new_count = round.count_pending(self.job) - self.assigned_count;
        for map in round.iter_pending(self.job).take(new_count) {
            if self.assignments.len() <= map as usize {
                self.assignments.resize(map as usize + 1, None);
            }
            self.assigned_count += 1;
            // Once every free slot is assigned, any queue shorter than the mean is acceptable.
            let mean_length = self.assigned_count / round.topology().hosts().len();
            let target_length = if unassigned_slots == 0 { mean_length } else { 0 };
            let Some(found) = self.find_path(round, map, target_length, &mut visits) else {
                continue;
            };
            if self.compute_load(round, visits[found].host) < 1.0 {
                unassigned_slots = unassigned_slots.saturating_sub(1);
            }
            let path = std::iter::successors(Some(visits[found]), |step| Some(visits[step.from?]));
            path.for_each(|step| self.reassign_map(step.map, Some(step.host)));
        }
    }

    /// Returns the map that `host` should run next.
    pub fn get_next_map(&self, host: HostId) -> Option<u32> {
        self.queues.get(&host)?.front().copied()
    }

    /// Counts the maps other than `map` that are assigned to `host`.
    pub fn count_other_maps(&self, host: HostId, map: u32) -> usize {
        self.get_queue_length(host) - usize::from(self.assignments[map as usize] == Some(host))
    }

    /// Returns the load of the host to which `map` is assigned.
    pub fn get_host_load(&self, round: &Round<'_>, map: u32) -> f64 {
        self.assignments[map as usize].map_or(f64::INFINITY, |host| self.compute_load(round, host))
    }

    /// Removes `map` when it is launched.
    pub fn remove(&mut self, map: u32) {
        self.reassign_map(map, None);
        self.assigned_count -= 1;
    }

    fn get_queue_length(&self, host: HostId) -> usize {
        self.queues.get(&host).map_or(0, VecDeque::len)
    }

    /// Returns the running and assigned maps per slot of `host`. Below 1, a slot is available.
    fn compute_load(&self, round: &Round<'_>, host: HostId) -> f64 {
        let map_count = round.get_running(host).len() + self.get_queue_length(host);
        match round.count_slots(host) {
            0 => f64::INFINITY,
            slots => map_count as f64 / f64::from(slots),
        }
    }

    /// Searches breadth-first for the least loaded host that an augmenting path reaches, and
    /// returns its index in `visits`. It stops early at a queue shorter than `target_length`.
    fn find_path(
        &self,
        round: &Round<'_>,
        map: u32,
        target_length: usize,
        visits: &mut Vec<Visit>,
    ) -> Option<usize> {
        let visit_hosts_of = |visits: &mut Vec<Visit>, map, from| {
            for &host in &round.get_split(self.job, map).hosts {
                if round.count_slots(host) > 0 && visits.iter().all(|visit| visit.host != host) {
                    visits.push(Visit { host, map, from });
                }
            }
        };
        visits.clear();
        visit_hosts_of(visits, map, None);

        let mut best_visit = (f64::INFINITY, 0);
        let mut evaluated_count = 0;
        for expanded_index in 0.. {
            for (index, visit) in visits.iter().enumerate().skip(evaluated_count) {
                let load = self.compute_load(round, visit.host);
                if load < best_visit.0 {
                    best_visit = (load, index);
                }
            }
            evaluated_count = visits.len();
            let is_short = self.get_queue_length(visits.get(best_visit.1)?.host) < target_length;
            if best_visit.0 < 1.0
                || is_short
                || expanded_index == evaluated_count
                || evaluated_count >= MAX_VISITS
            {
                break;
            }
            let queue = self.queues.get(&visits[expanded_index].host).into_iter().flatten();
            for &assigned_map in queue.rev().take(MAX_VISITS / 4) {
                visit_hosts_of(visits, assigned_map, Some(expanded_index));
            }
        }
        Some(best_visit.1)
    }

    fn reassign_map(&mut self, map: u32, host: Option<HostId>) {
        if let Some(old_host) = std::mem::replace(&mut self.assignments[map as usize], host)
            && let Some(queue) = self.queues.get_mut(&old_host)
        {
            // Search both ends: launches remove near the front, augmenting paths near the back.
            let mut indices = (0..queue.len()).flat_map(|step| [step, queue.len() - 1 - step]);
            let index = indices.find(|&index| queue[index] == map);
            index.and_then(|index| queue.remove(index));
        }
        if let Some(host) = host {
            self.queues.entry(host).or_default().push_back(map);
        }
    }
}
