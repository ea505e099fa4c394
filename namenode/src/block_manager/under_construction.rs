//! Blocks under construction, and the rules by which block recovery chooses their final length.
//!
//! HDFS's primary datanode chooses the length from replica states alone. Here the namenode chooses
//! it, and uses the [`UnderConstructionRecord`] to reject any length that could lose an
//! acknowledged byte.

use std::collections::{BTreeMap, BTreeSet};

use mini_dfs_protocol::InodeId;
use mini_dfs_protocol::cluster::{Replica, ReplicaRecoveryInfo};
use mini_dfs_scheduler::topology::HostId;

use super::ClusterView;
use super::locations::Locations;
use crate::namespace::{Block, UnderConstructionRecord};

/// The known replicas of a block under construction.
#[derive(Debug, Default)]
pub struct PipelineReplicas {
    /// The pipeline that the writer was given. Empty after a namenode restart.
    pub targets: Vec<HostId>,
    pub finalized: BTreeMap<HostId, Replica>,
    /// Datanodes that may have a replica in any other state.
    pub other_hosts: BTreeSet<HostId>,
    pub corrupt_hosts: BTreeSet<HostId>,
}

impl PipelineReplicas {
    /// Converts the `locations` of a complete `block` that is being reopened.
    pub fn from_locations(
        Locations { good_hosts, corrupt_hosts, stale_hosts }: Locations,
        block: Block,
    ) -> Self {
        let finalized = good_hosts.into_iter().map(|host| (host, block.to_replica())).collect();
        Self {
            finalized,
            other_hosts: corrupt_hosts.into_iter().chain(stale_hosts).collect(),
            ..Self::default()
        }
    }

    /// Classifies the replicas once `block` is complete.
    pub fn to_locations(&self, block: Block) -> Locations {
        let mut locations = Locations::default();
        for host in self.collect_hosts() {
            match self.finalized.get(&host) {
                Some(&replica) => {
                    locations.add(host, replica, block, self.corrupt_hosts.contains(&host))
                }
                None => locations.stale_hosts.push(host),
            }
        }
        locations
    }

    /// Returns every datanode that may have a replica.
    pub fn collect_hosts(&self) -> BTreeSet<HostId> {
        self.targets.iter().chain(self.finalized.keys()).chain(&self.other_hosts).copied().collect()
    }

    pub fn remove_host(&mut self, host: HostId) {
        self.finalized.remove(&host);
        self.other_hosts.remove(&host);
        self.corrupt_hosts.remove(&host);
    }
}

/// Each datanode's response to the first step of a block recovery.
pub type RecoveryInfos = BTreeMap<HostId, ReplicaRecoveryInfo>;

/// The persistent and the in-memory state of a block under construction.
#[derive(Clone, Copy)]
pub struct BlockUnderConstruction<'a> {
    pub block: Block,
    pub file: InodeId,
    pub record: &'a UnderConstructionRecord,
    pub replicas: &'a PipelineReplicas,
    pub view: ClusterView<'a>,
}

impl BlockUnderConstruction<'_> {
    /// Returns the pipeline's datanodes that have registered.
    pub fn get_pipeline(self) -> Vec<HostId> {
        if !self.replicas.targets.is_empty() {
            return self.replicas.targets.clone();
        }
        let uuids = self.record.datanode_uuids.iter();
        uuids.filter_map(|uuid| self.view.datanodes.find_by_uuid(uuid)).collect()
    }

    /// Iterates over the replicas in `infos` that are not stale, with their lengths.
    pub fn iter_current_replicas(
        self,
        infos: &RecoveryInfos,
    ) -> impl Iterator<Item = (HostId, u64)> {
        let stamp = self.block.stamp.0;
        infos.iter().filter_map(move |(&host, info)| {
            let replica = info.replica.filter(|replica| replica.generation_stamp >= stamp)?;
            Some((host, replica.length))
        })
    }

    fn has_corrupt_replica(self, uuid: &str) -> bool {
        let host = self.view.datanodes.find_by_uuid(uuid);
        host.is_some_and(|host| self.replicas.corrupt_hosts.contains(&host))
    }

    /// Whether every replica in the pipeline is corrupt within `closed_length`.
    pub fn is_corrupt(self) -> bool {
        let uuids = &self.record.datanode_uuids;
        !uuids.is_empty() && uuids.iter().all(|uuid| self.has_corrupt_replica(uuid))
    }

    /// If all replicas in the pipeline of a reopened block are lost, returns the datanodes outside
    /// it that still have the closed bytes. Flushed bytes count as lost only once their datanodes
    /// are both dead and decommissioned.
    pub fn find_fallback_replicas(self) -> Vec<HostId> {
        let Self { record, replicas, view, .. } = self;
        let is_dead = |uuid: &str| view.datanodes.is_dead(uuid, view.now);
        let is_lost = |uuid: &str| match record.is_flushed {
            true => is_dead(uuid) && view.namespace.is_decommissioning(uuid),
            false => is_dead(uuid) || self.has_corrupt_replica(uuid),
        };
        if record.closed_length == 0 || !record.datanode_uuids.iter().all(|uuid| is_lost(uuid)) {
            return Vec::new();
        }
        let usable_replicas = replicas.finalized.iter().filter(|&(&host, replica)| {
            replica.generation_stamp == record.closed_stamp.0
                && replica.length >= record.closed_length
                && view.is_responsive(host)
                && !replicas.corrupt_hosts.contains(&host)
        });
        usable_replicas.map(|(&host, _)| host).collect()
    }

    /// Returns a length for the block that retains every acknowledged byte, or `None` if `infos` do
    /// not determine one. `elapsed_ms` is the time since the first recovery attempt.
    pub fn choose_length(self, infos: &RecoveryInfos, elapsed_ms: u64) -> Option<u64> {
        let Self { block, view: ClusterView { datanodes, now, .. }, .. } = self;
        let iter_lengths = |is_match: fn(&ReplicaRecoveryInfo) -> bool| {
            let replicas = self.iter_current_replicas(infos);
            replicas.filter_map(move |(host, length)| is_match(&infos[&host]).then_some(length))
        };
        let max_length = iter_lengths(|_| true).max();
        if self.record.is_truncating {
            return (max_length >= Some(block.length)).then_some(block.length);
        }
        // Each intact replica has all bytes that any intact replica served to readers, and choosing
        // the shortest keeps all of them usable. Any other replica may have lost bytes, and may
        // have served all that it has.
        let intact_lengths = iter_lengths(|info| info.is_intact);
        let shortest_intact = intact_lengths.filter(|&length| length >= block.length).min();
        let preferred_length = shortest_intact.max(iter_lengths(|info| !info.is_intact).max());
        // With a recorded length of 0, one datanode without a replica proves that nothing was
        // synced.
        let is_unwritten = block.length == 0 && infos.values().any(|info| info.replica.is_none());
        let is_certain = shortest_intact.is_some()
            || iter_lengths(|info| info.is_finalized).next().is_some()
            || is_unwritten;

        // A writer need not report its synced length, so a corrupt replica can be
        // indistinguishable from a short replica.
        let has_responded =
            |uuid| datanodes.find_by_uuid(uuid).is_some_and(|host| infos.contains_key(&host));
        let mut missing = self.record.datanode_uuids.iter().filter(|uuid| !has_responded(uuid));
        let has_all_responses = missing.clone().next().is_none();
        let is_timed_out = elapsed_ms > datanodes.dead_interval_ms();
        if !is_certain && !is_timed_out && missing.any(|uuid| !datanodes.is_dead(uuid, now)) {
            return None;
        }
        if preferred_length >= Some(block.length) {
            return preferred_length;
        }
        // A power failure can lose flushed bytes, but only responses from all datanodes prove that.
        (has_all_responses || is_unwritten)
            .then_some(max_length.unwrap_or(0))
            .filter(|&length| length >= self.record.closed_length)
    }
}
