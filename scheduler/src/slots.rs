//! The slots of one kind: the attempts that occupy them, and the hosts that have a free one.

use crate::topology::{HostId, RackId, Topology};
use crate::types::Launch;

/// Disjoint sets of hosts, with O(1) insertion and removal.
///
/// Removal is a `swap_remove`, so a backward scan misses no host.
#[derive(Debug)]
struct HostSets {
    sets: Vec<Vec<HostId>>,
    positions: Vec<Option<u32>>,
}

impl HostSets {
    fn new(set_count: usize, host_count: usize) -> Self {
        Self { sets: vec![Vec::new(); set_count], positions: vec![None; host_count] }
    }

    fn set_membership(&mut self, set_index: usize, host: HostId, is_member: bool) {
        let members = &mut self.sets[set_index];
        match (self.positions[host.index()], is_member) {
            (None, true) => {
                self.positions[host.index()] = Some(members.len() as u32);
                members.push(host);
            }
            (Some(position), false) => {
                self.positions[host.index()] = None;
                members.swap_remove(position as usize);
                if let Some(moved_host) = members.get(position as usize) {
                    self.positions[moved_host.index()] = Some(position);
                }
            }
            _ => {}
        }
    }
}

#[derive(Debug)]
struct Host {
    rack: RackId,
    configured_count: u32,
    /// The number of usable slots: `configured_count`, or 0 while the host is lost.
    usable_count: u32,
    free_count: u32,
    launches: Vec<Launch>,
}

#[derive(Debug)]
pub(crate) struct SlotPool {
    hosts: Vec<Host>,
    with_free: HostSets,
    with_free_by_rack: HostSets,
    pub total_free: usize,
}

impl SlotPool {
    pub fn new(topology: &Topology, count_slots: impl Fn(HostId) -> u32) -> Self {
        let host_count = topology.hosts().len();
        let create_host = |id| {
            let (rack, configured_count) = (topology.get_rack(id), count_slots(id));
            Host { rack, configured_count, usable_count: 0, free_count: 0, launches: Vec::new() }
        };
        let mut pool = Self {
            hosts: topology.hosts().map(create_host).collect(),
            with_free: HostSets::new(1, host_count),
            with_free_by_rack: HostSets::new(topology.racks().len(), host_count),
            total_free: 0,
        };
        topology.hosts().for_each(|id| pool.set_live(id, true));
        pool
    }

    pub fn set_live(&mut self, id: HostId, is_live: bool) {
        let host = &mut self.hosts[id.index()];
        host.usable_count = if is_live { host.configured_count } else { 0 };
        self.update_free_count(id);
    }

    pub fn occupy_slot(&mut self, launch: Launch) {
        self.hosts[launch.host.index()].launches.push(launch);
        self.update_free_count(launch.host);
    }

    pub fn release_slot(&mut self, launch: &Launch) {
        self.hosts[launch.host.index()].launches.retain(|other| other.attempt != launch.attempt);
        self.update_free_count(launch.host);
    }

    fn update_free_count(&mut self, id: HostId) {
        let host = &mut self.hosts[id.index()];
        let free_count = host.usable_count.saturating_sub(host.launches.len() as u32);
        self.total_free = self.total_free + free_count as usize - host.free_count as usize;
        host.free_count = free_count;
        self.with_free.set_membership(0, id, free_count > 0);
        self.with_free_by_rack.set_membership(host.rack.index(), id, free_count > 0);
    }

    pub fn count_usable(&self, host: HostId) -> u32 {
        self.hosts[host.index()].usable_count
    }

    pub fn count_free(&self, host: HostId) -> u32 {
        self.hosts[host.index()].free_count
    }

    pub fn get_running(&self, host: HostId) -> &[Launch] {
        &self.hosts[host.index()].launches
    }

    pub fn get_free_hosts(&self) -> &[HostId] {
        &self.with_free.sets[0]
    }

    pub fn get_free_hosts_in(&self, rack: RackId) -> &[HostId] {
        &self.with_free_by_rack.sets[rack.index()]
    }
}
