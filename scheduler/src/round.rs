//! The interface of a policy: the offered map slots, the jobs that need them, and task launch.

use std::time::Duration;

use foldhash::HashMap;
use rand::seq::IndexedRandom;

use crate::job::{Job, SearchCursor};
use crate::pending::Location;
use crate::queues::Demand;
use crate::state::{ClusterState, Offer};
use crate::topology::{HostId, Locality, Topology};
use crate::types::{JobId, Launch, Split, TaskId, TaskKind};

/// A pending map and an offered host that could run it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    /// The map's job.
    pub job: JobId,
    /// The map's index in its job.
    pub map: u32,
    /// The host to run the map on.
    pub host: HostId,
    /// The locality of `host` relative to the map's split.
    pub locality: Locality,
}

/// One scheduling opportunity: all free map slots, or those of the host that sent a heartbeat.
///
/// A method that takes a [`JobId`] panics if the job has ended.
pub struct Round<'a> {
    state: &'a mut ClusterState,
    now: Duration,
    offer: Offer,
}

impl<'a> Round<'a> {
    pub(crate) fn new(state: &'a mut ClusterState, now: Duration, offer: Offer) -> Self {
        state.round_number += 1;
        Self { state, now, offer }
    }

    /// Returns the driver's current time.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// Returns the cluster's hosts and racks.
    pub fn topology(&self) -> &Topology {
        &self.state.topology
    }

    /// Returns the job with the highest priority, or `None` if no offered slot is free or every job
    /// has been skipped. The result changes only when that job launches a map or is skipped.
    pub fn next_job(&self) -> Option<JobId> {
        self.get_offered_hosts().first().and_then(|_| self.state.queues.map.get_next_job())
    }

    /// Skips `job` for the rest of this round.
    pub fn pass(&mut self, job: JobId) {
        self.state.queues.map.skip_job(job);
    }

    /// Requests another round at `time`, even if no event occurs. The next round clears the
    /// request.
    pub fn wake_at(&mut self, time: Duration) {
        self.state.wakeup_time =
            Some(self.state.wakeup_time.map_or(time, |wakeup| wakeup.min(time)));
    }

    /// Returns the most local choice for `job` that is no worse than `max_level`. A split with no
    /// hosts is eligible at every level.
    pub fn nearest(&mut self, job: JobId, max_level: Locality) -> Option<Choice> {
        let levels = [Locality::NodeLocal, Locality::RackLocal].into_iter();
        let mut allowed_levels = levels.filter(|&level| level <= max_level);
        allowed_levels.find_map(|level| self.find_choice(job, level)).or_else(|| {
            let pending_maps = &mut self.state.jobs[job].pending_maps;
            let fallback_map = pending_maps.get_first().filter(|_| max_level == Locality::OffRack);
            let map = pending_maps.find_first_at(Location::Unknown).or(fallback_map)?;
            let host = self.state.sample_free_host(TaskKind::Map, self.offer)?;
            Some(self.build_choice(job, map, host))
        })
    }

    /// Builds the choice that runs `map` of `job` on `host`.
    pub fn build_choice(&self, job: JobId, map: u32, host: HostId) -> Choice {
        let locality = self.topology().get_locality(host, &self.get_split(job, map).hosts);
        Choice { job, map, host, locality }
    }

    /// Launches the chosen map.
    ///
    /// # Panics
    /// If `map` is not pending, or `host` has no offered slot.
    pub fn launch(&mut self, Choice { job: id, map, host, .. }: Choice) {
        assert!(self.is_offered(host), "the policy chose {host:?}, which has no offered slot");
        let job = &mut self.state.jobs[id];
        assert!(job.pending_maps.contains(map), "the policy chose map {map}, which is not pending");
        job.pending_maps.remove(map, &job.splits[map as usize], &self.state.topology);
        self.state.launch_task(self.now, TaskId { job: id, kind: TaskKind::Map, index: map }, host);
    }

    /// Returns the hosts that have an offered slot, in unspecified order.
    pub fn get_offered_hosts(&self) -> &[HostId] {
        self.offer.get_hosts(&self.state.slots.map)
    }

    /// Whether `host` has an offered slot.
    pub fn is_offered(&self, host: HostId) -> bool {
        self.offer.contains(&self.state.slots.map, host)
    }

    /// Counts the offered slots that are still free.
    pub fn count_offered_slots(&self) -> usize {
        match self.offer {
            Offer::All => self.state.slots.map.total_free,
            Offer::Host(host) => self.state.slots.map.count_free(host) as usize,
        }
    }

    /// Whether this round offers the slots of a single host.
    pub fn is_heartbeat(&self) -> bool {
        matches!(self.offer, Offer::Host(_))
    }

    /// Returns the seconds until `host` offers a slot that becomes free in `frees_in_s` seconds.
    /// Pass 0 for a slot that is already free.
    pub fn get_offer_delay_s(&self, host: HostId, frees_in_s: f64) -> f64 {
        let schedule = match &self.state.config.heartbeats {
            Some(schedule) if frees_in_s == 0.0 || !schedule.on_finish => schedule,
            _ => return frees_in_s,
        };
        let frees_at_s = self.now.as_secs_f64() + frees_in_s;
        let offset_s = schedule.offsets[host.index()].as_secs_f64();
        frees_in_s + (offset_s - frees_at_s).rem_euclid(schedule.interval.as_secs_f64())
    }

    /// Chooses an offered host with the scheduler's seeded random generator.
    pub fn choose_random_host(&mut self) -> Option<HostId> {
        self.offer.get_hosts(&self.state.slots.map).choose(&mut self.state.rng).copied()
    }

    /// Returns the number of map slots on `host`, busy or free; 0 while the host is lost.
    pub fn count_slots(&self, host: HostId) -> u32 {
        self.state.slots.map.count_usable(host)
    }

    /// Returns the map attempts running on `host`.
    pub fn get_running(&self, host: HostId) -> &[Launch] {
        self.state.slots.map.get_running(host)
    }

    /// Returns the submission time of `job`.
    pub fn submitted(&self, job: JobId) -> Duration {
        self.state.jobs[job].submit_time
    }

    /// Returns the input split of `map`.
    pub fn get_split(&self, job: JobId, map: u32) -> &Split {
        &self.state.jobs[job].splits[map as usize]
    }

    /// Iterates over the pending maps of `job`: retries first, then the rest in order.
    pub fn iter_pending(&self, job: JobId) -> impl Iterator<Item = u32> {
        let pending_maps = &self.state.jobs[job].pending_maps;
        pending_maps.iter_from(pending_maps.get_first())
    }

    /// Iterates over at most 64 pending maps whose splits `host` stores, in O(1) of the job's size.
    /// The result can be empty although such a map exists; [`Self::nearest`] is exact.
    pub fn iter_pending_on(&self, job: JobId, host: HostId) -> impl Iterator<Item = u32> {
        self.state.jobs[job].pending_maps.iter_at(Location::Host(host), 64)
    }

    /// Counts the pending maps of `job`.
    pub fn count_pending(&self, job: JobId) -> usize {
        self.state.jobs[job].pending_maps.len()
    }

    /// Counts the hosts and racks that store a pending split of `job`.
    pub fn count_locations(&self, job: JobId) -> usize {
        self.state.jobs[job].pending_maps.count_locations()
    }

    /// Returns the job that would get each offered slot if no job were skipped.
    pub fn allocate_slots(&mut self) -> Vec<JobId> {
        let slot_count = self.count_offered_slots();
        let ClusterState { queues, jobs, .. } = &mut *self.state;
        let queues = &mut queues.map;
        let is_uncontended = slot_count == 1 || queues.waiting_jobs == 1;
        if let Some(job) = queues.get_next_job().filter(|_| is_uncontended) {
            return vec![job; slot_count.min(jobs[job].pending_maps.len())];
        }
        let mut allocation = Vec::new();
        let mut allocated_counts = HashMap::<JobId, u32>::default();
        while allocation.len() < slot_count
            && let Some(id) = queues.get_next_job()
        {
            let allocated_count = allocated_counts.entry(id).or_default();
            *allocated_count += 1;
            let running_count = jobs[id].get_demand(TaskKind::Map).running + *allocated_count;
            let is_waiting = jobs[id].pending_maps.len() > *allocated_count as usize;
            queues.set_demand(id, Demand { running: running_count, is_waiting });
            allocation.push(id);
        }
        allocation.iter().for_each(|&id| queues.set_demand(id, jobs[id].get_demand(TaskKind::Map)));
        allocation
    }

    /// Scans the smaller of the offered slots and the pending maps for a choice at `level`.
    fn find_choice(&mut self, job: JobId, level: Locality) -> Option<Choice> {
        let (round, Job { cursors, pending_maps, .. }) =
            (self.state.round_number, &mut self.state.jobs[job]);
        if cursors[level as usize].round != round {
            let next_map = pending_maps.get_first();
            cursors[level as usize] = SearchCursor { round, hosts_left: usize::MAX, next_map };
        }
        let has_few_slots = self.count_offered_slots() <= self.count_pending(job);
        let map_and_host = if self.is_heartbeat() || has_few_slots {
            self.search_hosts(job, level)
        } else {
            self.search_maps(job, level)
        };
        map_and_host.map(|(map, host)| Choice { job, map, host, locality: level })
    }

    fn search_hosts(&mut self, job: JobId, level: Locality) -> Option<(u32, HostId)> {
        let ClusterState { slots, jobs, topology, .. } = &mut *self.state;
        let (job, hosts) = (&mut jobs[job], self.offer.get_hosts(&slots.map));
        let hosts_left = &mut job.cursors[level as usize].hosts_left;
        *hosts_left = hosts.len().min(*hosts_left);
        while let Some(&host) = hosts[..*hosts_left].last() {
            let location = match level {
                Locality::NodeLocal => Location::Host(host),
                _ => Location::Rack(topology.get_rack(host)),
            };
            if let Some(map) = job.pending_maps.find_first_at(location) {
                return Some((map, host));
            }
            *hosts_left -= 1;
        }
        None
    }

    fn search_maps(&mut self, job: JobId, level: Locality) -> Option<(u32, HostId)> {
        let ClusterState { slots, jobs, topology, rng, .. } = &mut *self.state;
        let (job, pool) = (&mut jobs[job], &slots.map);
        let next_map = &mut job.cursors[level as usize].next_map;
        let map_and_host = job.pending_maps.iter_from(*next_map).find_map(|map| {
            let hosts = job.splits[map as usize].hosts.iter().filter_map(|&replica| match level {
                Locality::NodeLocal => (pool.count_free(replica) > 0).then_some(replica),
                _ => pool.get_free_hosts_in(topology.get_rack(replica)).choose(rng).copied(),
            });
            Some((map, hosts.max_by_key(|&host| pool.count_free(host))?))
        });
        *next_map = map_and_host.map(|(map, _)| map);
        map_and_host
    }
}
