//! Replica locations and replica maintenance: HDFS's `BlockManager`.
//!
//! Its state is not persistent: block reports rebuild it after a restart. The block manager reads
//! the namespace and the datanodes through a [`ClusterView`], and modifies neither. Its outputs are
//! commands for datanodes and, at the end of a block recovery, edits for the namesystem to apply.

mod block_map;
mod block_set;
mod commands;
mod locate;
mod locations;
mod recovery;
mod redundancy;
mod under_construction;

use mini_dfs_protocol::BlockId;
use mini_dfs_protocol::cluster::Replica;
use mini_dfs_protocol::messages::LocatedBlock;
use mini_dfs_scheduler::topology::HostId;

use self::block_map::BlockMap;
use self::commands::CommandQueues;
use self::locations::BlockStats;
use self::recovery::Recoveries;
use self::redundancy::RedundancyMonitor;
use crate::context::Now;
use crate::datanode_manager::DatanodeManager;
use crate::namespace::{Block, BlockEvent, Namespace, StoredBlocks};

/// Read access to the components that the block manager depends on, at one point in time.
#[derive(Clone, Copy)]
pub struct ClusterView<'a> {
    pub namespace: &'a Namespace,
    pub datanodes: &'a DatanodeManager,
    pub now: Now,
}

impl<'a> ClusterView<'a> {
    fn blocks(self) -> &'a StoredBlocks {
        self.namespace.blocks()
    }

    fn is_responsive(self, host: HostId) -> bool {
        self.datanodes[host].is_responsive(self.now)
    }
}

#[derive(Debug)]
pub struct BlockManager {
    block_map: BlockMap,
    /// Outside this module, commands can only be inspected, dequeued and confirmed.
    pub commands: CommandQueues,
    redundancy: RedundancyMonitor,
    recoveries: Recoveries,
}

impl BlockManager {
    /// Starts with no replica of any of `blocks`. `max_streams` limits the tasks per datanode.
    pub fn new(blocks: &StoredBlocks, max_streams: usize) -> Self {
        let (commands, recoveries) = Default::default();
        let redundancy = RedundancyMonitor::new(max_streams);
        Self { block_map: BlockMap::new(blocks), commands, redundancy, recoveries }
    }

    pub fn get_stats(&self) -> BlockStats {
        self.block_map.stats
    }

    /// Applies `event` to the replicas of `block`. Must be called for every event of every edit.
    pub fn handle_event(&mut self, event: BlockEvent, block: Block) {
        self.block_map.handle_event(event, block);
    }

    /// Adds `host` when it registers. Must precede any other call for `host`.
    pub fn add_datanode(&mut self, host: HostId) {
        self.commands.reset_queue(host);
    }

    /// Drops the replicas, commands and tasks of `host`, which is dead or is registering again.
    pub fn remove_datanode(&mut self, blocks: &StoredBlocks, host: HostId) {
        self.block_map.remove_host(blocks, host);
        self.commands.drop_unsent(host);
        self.redundancy.remove_host(host);
        self.recoveries.remove_host(host);
    }

    /// Records a finalized replica. Returns whether a block recovery was waiting for it.
    pub fn add_replica(&mut self, blocks: &StoredBlocks, host: HostId, replica: Replica) -> bool {
        let id = BlockId(replica.block_id);
        self.redundancy.complete_copy(host, id);
        if !self.commands.admit_replica(host, id) {
            return false;
        }
        self.block_map.add_replica(blocks, host, replica);
        self.recoveries.record_finalized(host, replica)
    }

    pub fn add_unfinalized_replica(&mut self, blocks: &StoredBlocks, host: HostId, id: BlockId) {
        if self.commands.admit_replica(host, id) {
            self.block_map.add_unfinalized_replica(blocks, host, id);
        }
    }

    /// Records that `host` found its `replica` corrupt.
    pub fn add_corrupt_replica(&mut self, view: ClusterView, host: HostId, replica: Replica) {
        let id = BlockId(replica.block_id);
        self.redundancy.fail_task(host, id);
        let is_current = match view.blocks().get_open_record(id) {
            Some(record) => replica.generation_stamp >= record.closed_stamp.0,
            None => view.blocks().get(id).is_some_and(|block| block.to_replica() == replica),
        };
        if is_current {
            self.mark_corrupt(view, host, id);
        }
    }

    /// Records a failed command for block `id`. Returns whether a block recovery was waiting for
    /// it.
    pub fn record_failure(&mut self, host: HostId, id: BlockId) -> bool {
        self.redundancy.fail_task(host, id);
        self.recoveries.record_failure(host, id)
    }

    /// Marks the replicas that a client reports as corrupt.
    ///
    /// The error may have been in the client or the network. While a good replica remains, a false
    /// report costs only a copy. Once none remains, the datanodes must verify their replicas.
    pub fn report_bad_block(&mut self, view: ClusterView, reported_block: &LocatedBlock) {
        let id = reported_block.block.id();
        let stamp = reported_block.block.stamp();
        if view.blocks().get_complete(id).is_none_or(|block| block.stamp != stamp) {
            return;
        }
        for host in view.datanodes.find_registered(&reported_block.locations) {
            if self.mark_corrupt(view, host, id) && self.block_map.iter_good_hosts(id).count() == 0
            {
                for holder in self.block_map.get_locations(id).corrupt_hosts {
                    self.commands.get_pending(holder).verify.push(id.0);
                }
            }
        }
    }

    /// Marks the replica of block `id` on `host` as corrupt. Returns whether it was good before.
    fn mark_corrupt(&mut self, view: ClusterView, host: HostId, id: BlockId) -> bool {
        let was_good = self.block_map.mark_corrupt(view.blocks(), host, id);
        if was_good {
            tracing::warn!("{id} is corrupt on {}", view.datanodes[host].id.get_display_name());
        }
        was_good
    }

    /// Whether a datanode has finalized the current version of the complete block `id`.
    pub fn is_stored(&self, id: BlockId) -> bool {
        let locations = self.block_map.get_locations(id);
        !locations.good_hosts.is_empty() || !locations.corrupt_hosts.is_empty()
    }

    /// Returns the responsive datanodes with a good replica of the complete block `id`.
    pub fn find_responsive_hosts(&self, view: ClusterView, id: BlockId) -> Vec<HostId> {
        self.block_map.iter_good_hosts(id).filter(|&host| view.is_responsive(host)).collect()
    }

    /// Whether every block is fully replicated, and every pipeline's datanodes have registered.
    pub fn has_all_replicas(&self, view: ClusterView) -> bool {
        let mut open_blocks = self.block_map.iter_open(view);
        self.get_stats().under_replicated == 0
            && open_blocks
                .all(|suffix| suffix.get_pipeline().len() >= suffix.record.datanode_uuids.len())
    }

    /// Queues the deletions and redundancy tasks that are due, the latter only if `is_active`.
    /// Returns whether any command was queued since the last call.
    pub fn schedule_commands(&mut self, view: ClusterView, is_active: bool) -> bool {
        for (host, id) in std::mem::take(&mut self.block_map.invalidated_replicas) {
            if !view.datanodes[host].is_dead() {
                self.commands.queue_deletion(host, id);
            }
        }
        // Deletions are queued first, so that no copy targets a replica that will be deleted.
        self.schedule_redundancy_tasks(view, is_active);
        std::mem::take(&mut self.commands.has_new_commands)
    }

    /// Counts the blocks that are queued for, or in, recovery, re-replication or excess removal.
    pub fn count_pending_blocks(&self) -> usize {
        self.redundancy.count_pending() + self.count_active_recoveries()
    }

    pub fn check_invariants(&self, view: ClusterView) {
        self.block_map.check_invariants(view);
        self.redundancy.check_invariants(view);
        self.recoveries.check_invariants(view);
    }
}
