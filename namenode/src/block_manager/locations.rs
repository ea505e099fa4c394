//! The replica locations of a complete block, and cluster-wide counts derived from them.

use mini_dfs_protocol::cluster::Replica;
use mini_dfs_scheduler::topology::HostId;

use crate::namespace::Block;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Locations {
    pub good_hosts: Vec<HostId>,
    /// Replicas that failed a checksum or a truncation. Most of their bytes may still be correct.
    pub corrupt_hosts: Vec<HostId>,
    /// Replicas of another version: not finalized, too short, or with another generation stamp.
    pub stale_hosts: Vec<HostId>,
}

impl Locations {
    pub fn has_bad_replica(&self) -> bool {
        !self.corrupt_hosts.is_empty() || !self.stale_hosts.is_empty()
    }

    /// Classifies a finalized `replica` by comparing it with `block`. Replaces any entry of `host`.
    pub fn add(&mut self, host: HostId, replica: Replica, block: Block, is_corrupt: bool) {
        self.remove(host);
        if replica.generation_stamp != block.stamp.0 || replica.length < block.length {
            self.stale_hosts.push(host);
        } else if is_corrupt || replica.length > block.length {
            self.corrupt_hosts.push(host);
        } else {
            self.good_hosts.push(host);
        }
    }

    pub fn remove(&mut self, host: HostId) {
        for hosts in [&mut self.good_hosts, &mut self.corrupt_hosts, &mut self.stale_hosts] {
            hosts.retain(|&other| other != host);
        }
    }

    pub fn into_hosts(self) -> impl Iterator<Item = HostId> {
        self.good_hosts.into_iter().chain(self.corrupt_hosts).chain(self.stale_hosts)
    }
}

/// Counts of complete blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BlockStats {
    /// The number of blocks with no good replica.
    pub missing_count: u64,
    /// The number of missing blocks with a replication factor of 1.
    pub missing_single: u64,
    /// The number of blocks below their replication factor, including missing blocks.
    pub under_replicated: u64,
    /// The number of blocks with at least one corrupt replica.
    pub corrupt_count: u64,
}

impl BlockStats {
    /// Adds a block to the counts if `delta` is 1, or removes it if `delta` is -1.
    pub(super) fn update(&mut self, delta: i64, locations: &Locations, replication: u16) {
        self.update_good(delta, locations.good_hosts.len(), replication);
        add_if(&mut self.corrupt_count, delta, !locations.corrupt_hosts.is_empty());
    }

    /// [`update`](Self::update) for a block with `good_count` good replicas and no corrupt one.
    pub(super) fn update_good(&mut self, delta: i64, good_count: usize, replication: u16) {
        add_if(&mut self.missing_count, delta, good_count == 0);
        add_if(&mut self.missing_single, delta, good_count == 0 && replication == 1);
        add_if(&mut self.under_replicated, delta, good_count < replication.into());
    }
}

fn add_if(count: &mut u64, delta: i64, condition: bool) {
    debug_assert!(*count > 0 || delta > 0 || !condition, "a block count cannot be negative");
    *count = count.wrapping_add_signed(delta * i64::from(condition));
}
