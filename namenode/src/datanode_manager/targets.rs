//! Chooses the datanodes for new replicas, and orders existing replicas for readers.
//!
//! The placement policy itself is [`choose_targets`], which the simulator shares.

use mini_dfs_protocol::messages::{self, AddBlockRequest, DatanodeId, DatanodeInfo};
use mini_dfs_scheduler::placement::{self, choose_targets};
use mini_dfs_scheduler::topology::{HostId, Locality};
use rand::seq::{IndexedRandom, SliceRandom};

use super::DatanodeManager;
use super::datanode::MIN_FREE_BYTES;
use crate::config::REPLICATION_RANGE;
use crate::context::{Now, Peer, RpcResult, reject};

impl DatanodeManager {
    /// Returns the datanodes whose IP address, host name or short name is `name`.
    fn find_by_name(&self, name: &str) -> &[HostId] {
        self.indexes.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    fn choose_by_name(&self, name: &str) -> Option<HostId> {
        self.find_by_name(name).choose(&mut self.rng.borrow_mut()).copied()
    }

    /// Resolves an `address` of the form `host:port` or `host`. As in HDFS, a wrong port is
    /// ignored.
    fn resolve_address(&self, address: &str) -> Option<HostId> {
        let (name, port) = address.rsplit_once(':').unwrap_or((address, ""));
        // Java sends `name/ip:port` for a resolved address, and `localhost` for a loopback address.
        let name = match name.rsplit('/').next().unwrap_or(name) {
            "localhost" if self.find_by_name("localhost").is_empty() => "127.0.0.1",
            name => name,
        };
        let has_port = |&host: &HostId| port.parse() == Ok(self[host].id.xfer_port);
        self.find_by_name(name).iter().copied().find(has_port).or_else(|| self.choose_by_name(name))
    }

    /// Returns the registered datanodes among `nodes`.
    pub fn find_registered(&self, nodes: &[DatanodeInfo]) -> Vec<HostId> {
        nodes.iter().filter_map(|node| self.find_by_uuid(&node.id.uuid)).collect()
    }

    /// Returns the distinct datanodes of a writer's pipeline. All of `ids` must be registered.
    pub fn resolve_pipeline<'a>(
        &self,
        ids: impl Iterator<Item = &'a DatanodeId>,
    ) -> RpcResult<Vec<HostId>> {
        let mut hosts = Vec::new();
        for id in ids.take(*REPLICATION_RANGE.end() as usize) {
            let Some(host) = self.find_by_uuid(&id.uuid) else {
                return reject!(Io, "Datanode {:.200} is not registered", id.get_xfer_address());
            };
            hosts.extend((!hosts.contains(&host)).then_some(host));
        }
        Ok(hosts)
    }

    /// Chooses datanodes for new replicas. Stale and nearly full ones are used only if necessary.
    pub fn choose_targets(
        &self,
        request: placement::Request<'_>,
        is_allowed: impl Fn(HostId) -> bool,
        block_size: u64,
        now: Now,
    ) -> Vec<HostId> {
        let (topology, rng) = (&self.indexes.topology, &mut *self.rng.borrow_mut());
        let can_store = |host, bytes| {
            self[host].is_writable() && self[host].has_space_for(bytes) && is_allowed(host)
        };
        let is_preferred =
            |host| can_store(host, block_size.max(MIN_FREE_BYTES)) && !self[host].is_stale(now);
        let mut hosts = choose_targets(topology, request, is_preferred, rng);
        if request.existing.len() + hosts.len() < request.replication {
            let existing_hosts = [request.existing, &hosts].concat();
            let remaining_request = placement::Request { existing: &existing_hosts, ..request };
            let is_usable = |host| can_store(host, MIN_FREE_BYTES);
            hosts.extend(choose_targets(topology, remaining_request, is_usable, rng));
        }
        hosts
    }

    /// Chooses the write pipeline for a new block.
    pub fn choose_pipeline(
        &self,
        request: &AddBlockRequest,
        (replication, block_size): (usize, u64),
        peer: &Peer,
        now: Now,
    ) -> RpcResult<Vec<HostId>> {
        let excluded = self.find_registered(&request.exclude_nodes);
        let favored = request.favored_nodes.iter().filter_map(|name| self.resolve_address(name));
        let favored: Vec<_> = favored.collect();
        let has_flag = |flag| request.flags.contains(&flag);
        let writer = self.choose_by_name(&peer.address);
        let writer = writer.filter(|_| !has_flag(messages::ADD_BLOCK_IGNORE_CLIENT_LOCALITY));
        let placement =
            placement::Request { replication, writer, favored: &favored, existing: &[] };
        let choose_except = |avoided_hosts: &[HostId]| {
            let is_allowed = |host| !excluded.contains(&host) && !avoided_hosts.contains(&host);
            self.choose_targets(placement, is_allowed, block_size, now)
        };
        let targets = has_flag(messages::ADD_BLOCK_NO_LOCAL_WRITE)
            .then(|| choose_except(self.find_by_name(&peer.address)))
            .filter(|hosts| hosts.len() == replication)
            .unwrap_or_else(|| choose_except(&[]));
        if targets.is_empty() {
            let running = self.iter().filter(|node| node.is_writable()).count();
            let (src, excluded) = (&request.src, excluded.len());
            let hint = if running > excluded { " Other nodes have no space left." } else { "" };
            return reject!(
                Io,
                "File {src} could only be written to 0 of the 1 minReplication nodes. There are {running} \
                 datanode(s) running and {excluded} node(s) are excluded in this operation.{hint}"
            );
        }
        Ok(targets)
    }

    /// Sorts `hosts` in the order that `peer` should try them. Ties are shuffled to spread load.
    pub fn sort_by_distance(&self, hosts: &mut [HostId], peer: &Peer, now: Now) {
        let reader = self.find_by_name(&peer.address).first();
        let is_local = |host| self[host].id.ip_addr == peer.address;
        let get_locality = |host| match reader {
            _ if is_local(host) => Locality::NodeLocal,
            Some(&reader) => self.indexes.topology.get_locality(reader, &[host]),
            None => Locality::OffRack,
        };
        // On one machine a fixed order keeps only one replica in the page cache.
        if !hosts.iter().all(|&host| is_local(host)) {
            hosts.shuffle(&mut self.rng.borrow_mut());
        }
        hosts.sort_by_key(|&host| {
            (self[host].is_stale(now), self[host].is_decommissioning, get_locality(host))
        });
    }
}
