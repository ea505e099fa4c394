//! Datanode registration, liveness and topology: HDFS's `DatanodeManager` and `HeartbeatManager`.
//!
//! Unlike HDFS, a heartbeat is a long poll, so a closed connection makes its datanode stale at
//! once. Other components can read a [`Datanode`], but only this module modifies one.

mod datanode;
mod targets;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use mini_dfs_protocol::RemoteException;
use mini_dfs_protocol::cluster::{self, HeartbeatRequest, RegisterRequest, StorageReport};
use mini_dfs_scheduler::topology::{HostId, RackId, Topology};
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

use self::datanode::MIN_FREE_BYTES;
pub use self::datanode::{Datanode, Phase};
use crate::context::{Now, RpcResult, reject};

/// The exclusive upper bound of host ids, so that a replica location takes two bytes.
pub const MAX_DATANODES: u16 = u16::MAX;

/// Identifies one heartbeat. Only a datanode's latest heartbeat receives commands, because one that
/// is still pending from before the datanode restarted cannot deliver them.
#[derive(Clone, Copy, Debug)]
pub struct HeartbeatId {
    pub(crate) host: HostId,
    number: u64,
}

#[derive(Debug)]
pub struct DatanodeManager {
    nodes: Vec<Datanode>,
    indexes: Indexes,
    dead_interval_ms: u64,
    /// A seeded random number generator for replica placement and ordering.
    rng: RefCell<Xoshiro256PlusPlus>,
}

/// Lookup structures derived from the list of datanodes.
#[derive(Debug, Default)]
struct Indexes {
    topology: Topology,
    by_uuid: BTreeMap<String, HostId>,
    /// The datanodes by IP address, host name and short name.
    by_name: BTreeMap<String, Vec<HostId>>,
    /// The number of datanodes that are neither dead nor decommissioning, for racks that have any.
    in_service: BTreeMap<RackId, usize>,
}

impl Indexes {
    fn add_datanode(&mut self, node: &Datanode) -> HostId {
        let host = self.topology.add_host(node.id.get_display_name(), &node.rack);
        self.by_uuid.insert(node.id.uuid.clone(), host);
        for name in [&node.id.ip_addr, &node.id.host_name, node.id.get_display_name()] {
            let hosts = self.by_name.entry(name.to_owned()).or_default();
            hosts.extend((hosts.last() != Some(&host)).then_some(host));
        }
        if !node.is_dead() && !node.is_decommissioning {
            *self.in_service.entry(self.topology.get_rack(host)).or_default() += 1;
        }
        host
    }
}

impl std::ops::Index<HostId> for DatanodeManager {
    type Output = Datanode;

    fn index(&self, host: HostId) -> &Datanode {
        &self.nodes[host.index()]
    }
}

impl DatanodeManager {
    pub fn new(dead_interval_ms: u64, seed: u64) -> Self {
        let rng = Xoshiro256PlusPlus::seed_from_u64(seed).into();
        Self { nodes: Vec::new(), indexes: Indexes::default(), dead_interval_ms, rng }
    }

    pub fn dead_interval_ms(&self) -> u64 {
        self.dead_interval_ms
    }

    pub fn iter(&self) -> impl Iterator<Item = &Datanode> {
        self.nodes.iter()
    }

    pub fn iter_hosts(&self) -> impl Iterator<Item = HostId> + use<> {
        self.indexes.topology.hosts()
    }

    pub fn find_hosts(&self, is_match: impl Fn(&Datanode) -> bool) -> Vec<HostId> {
        self.iter_hosts().filter(|&host| is_match(&self[host])).collect()
    }

    pub fn find_by_uuid(&self, uuid: &str) -> Option<HostId> {
        self.indexes.by_uuid.get(uuid).copied()
    }

    pub fn get_rack(&self, host: HostId) -> RackId {
        self.indexes.topology.get_rack(host)
    }

    /// Counts the `hosts` that are in the rack of `host`.
    pub fn count_in_same_rack(&self, hosts: &[HostId], host: HostId) -> usize {
        hosts.iter().filter(|&&other| self.get_rack(other) == self.get_rack(host)).count()
    }

    pub fn count_in_service(&self) -> usize {
        self.indexes.in_service.values().sum()
    }

    pub fn has_multiple_racks(&self) -> bool {
        self.indexes.in_service.len() > 1
    }

    /// Whether datanode `uuid` is dead. If unregistered, its timeout starts at namenode start-up.
    pub fn is_dead(&self, uuid: &str, now: Now) -> bool {
        let host = self.find_by_uuid(uuid);
        host.map_or(now.uptime_ms > self.dead_interval_ms, |host| self[host].is_dead())
    }

    /// Returns the earlier registration of the same storage, unless another live datanode has it.
    pub fn find_registration(
        &self,
        request: &RegisterRequest,
        now: Now,
    ) -> RpcResult<Option<HostId>> {
        let Some(host) = self.find_by_uuid(&request.uuid) else { return Ok(None) };
        let (id, name) = (&self[host].id, &request.name);
        if (id.get_display_name() != name || id.ip_addr != request.ip_addr)
            && self[host].is_responsive(now)
        {
            let other = format!("{} at {}", id.get_display_name(), id.get_xfer_address());
            let cause = format!("duplicate UUID {}", request.uuid);
            return reject!(Io, "{cause}: {name} has a copy of the storage directory of {other}");
        }
        Ok(Some(host))
    }

    /// Returns the datanodes that have the address in `request` but a different uuid.
    pub fn find_replaced(&self, request: &RegisterRequest) -> Vec<HostId> {
        self.find_hosts(|Datanode { id, .. }| {
            (id.xfer_port, &id.ip_addr) == (request.xfer_port, &request.ip_addr)
                && id.uuid != request.uuid
        })
    }

    /// Adds a datanode, or resets the record of a known one.
    pub fn register(
        &mut self,
        request: RegisterRequest,
        is_decommissioning: bool,
        now: Now,
    ) -> RpcResult<HostId> {
        let node = Datanode::new(request, is_decommissioning, now);
        if let Some(host) = self.find_by_uuid(&node.id.uuid) {
            let heartbeat_number = self[host].heartbeat_number + 1;
            self.nodes[host.index()] = Datanode { heartbeat_number, ..node };
            // The datanode's rack or address may have changed, and a `Topology` is append-only.
            self.indexes = self.build_indexes();
            return Ok(host);
        }
        if self.nodes.len() >= MAX_DATANODES.into() {
            return reject!(Io, "registration would exceed the limit of {MAX_DATANODES} datanodes");
        }
        let host = self.indexes.add_datanode(&node);
        self.nodes.push(node);
        Ok(host)
    }

    fn build_indexes(&self) -> Indexes {
        let mut indexes = Indexes::default();
        self.iter().for_each(|node| _ = indexes.add_datanode(node));
        indexes
    }

    /// Records a call from a live datanode. Rejects a delayed call from an earlier `session`.
    pub fn record_contact(&mut self, uuid: &str, session: u64, now: Now) -> RpcResult<HostId> {
        let is_current = |&host: &HostId| !self[host].is_dead() && self[host].session == session;
        let Some(host) = self.find_by_uuid(uuid).filter(is_current) else {
            let message = format!("datanode {uuid:.200} is not registered with session {session}");
            return Err(RemoteException {
                class_name: cluster::NOT_REGISTERED.to_owned(),
                message,
            });
        };
        self.nodes[host.index()].last_contact = now;
        Ok(host)
    }

    pub fn record_heartbeat(
        &mut self,
        request: &HeartbeatRequest,
        now: Now,
    ) -> RpcResult<HeartbeatId> {
        let host = self.record_contact(&request.uuid, request.session_id, now)?;
        let node = &mut self.nodes[host.index()];
        (node.usage, node.is_disconnected, node.is_usage_requested) = (request.usage, false, false);
        node.heartbeat_number += 1;
        Ok(self.get_latest_heartbeat(host))
    }

    fn get_latest_heartbeat(&self, host: HostId) -> HeartbeatId {
        HeartbeatId { host, number: self[host].heartbeat_number }
    }

    pub fn is_latest(&self, heartbeat: HeartbeatId) -> bool {
        self[heartbeat.host].heartbeat_number == heartbeat.number
    }

    pub fn record_disconnect(&mut self, heartbeat: HeartbeatId) {
        self.nodes[heartbeat.host.index()].is_disconnected |= self.is_latest(heartbeat);
    }

    /// Marks the pending heartbeats of full datanodes for an immediate response, and returns them.
    pub fn request_usage_reports(&mut self, now: Now) -> Vec<HeartbeatId> {
        let is_full = |node: &Datanode| !node.has_space_for(MIN_FREE_BYTES);
        let full_hosts = self.find_hosts(|node| is_full(node) && node.is_responsive(now));
        full_hosts.iter().for_each(|host| self.nodes[host.index()].is_usage_requested = true);
        full_hosts.into_iter().map(|host| self.get_latest_heartbeat(host)).collect()
    }

    pub fn mark_serving(&mut self, host: HostId) {
        debug_assert!(!self[host].is_dead(), "a dead datanode must register again");
        self.nodes[host.index()].phase = Phase::Serving;
    }

    /// Returns the datanodes without contact for the dead interval.
    pub fn find_expired(&self, now: Now) -> Vec<HostId> {
        self.find_hosts(|node| {
            now.get_elapsed_ms(node.last_contact.uptime_ms) > self.dead_interval_ms
        })
    }

    pub fn mark_dead(&mut self, host: HostId) {
        tracing::warn!("datanode {} is dead", self[host].id.get_display_name());
        self.nodes[host.index()].phase = Phase::Dead;
        self.indexes = self.build_indexes();
    }

    pub fn set_decommissioning(&mut self, host: HostId, is_decommissioning: bool) {
        self.nodes[host.index()].is_decommissioning = is_decommissioning;
        self.indexes = self.build_indexes();
    }

    /// Sums the capacity, used and remaining bytes of live datanodes. A file system that several
    /// share counts once, with its lowest reported free space.
    pub fn get_total_usage(&self) -> StorageReport {
        let live_nodes = self.iter().filter(|node| !node.is_dead());
        let mut usages: Vec<_> = live_nodes.map(|node| node.usage).collect();
        usages.sort_by_key(|usage| (usage.volume_id, usage.remaining_bytes));
        let (mut total, mut volume_ids) = (StorageReport::default(), BTreeSet::new());
        for usage in usages {
            total.used_bytes = total.used_bytes.saturating_add(usage.used_bytes);
            if usage.volume_id.is_none_or(|id| volume_ids.insert(id)) {
                total.capacity_bytes = total.capacity_bytes.saturating_add(usage.capacity_bytes);
                total.remaining_bytes = total.remaining_bytes.saturating_add(usage.remaining_bytes);
            }
        }
        total
    }

    pub fn check_invariants(&self) {
        let Indexes { by_uuid, by_name, in_service, .. } = &self.build_indexes();
        assert_eq!((by_uuid.len(), by_uuid), (self.nodes.len(), &self.indexes.by_uuid));
        assert_eq!((by_name, in_service), (&self.indexes.by_name, &self.indexes.in_service));
    }
}
