//! Builds the `LocatedBlock`s that readers and writers receive.

use mini_dfs_protocol::BlockId;
use mini_dfs_protocol::messages::{ExtendedBlock, LocatedBlock, LocatedBlocks, StorageType};
use mini_dfs_scheduler::topology::HostId;

use super::locations::Locations;
use super::{BlockManager, ClusterView};
use crate::context::Peer;
use crate::namespace::{Block, Extent};
use crate::table::Slot;

impl BlockManager {
    /// Locates the blocks of `file` that overlap `start..end`, and at least the one at `start`.
    ///
    /// `file_length` excludes a block that is being written: a reader gets its length from a
    /// datanode.
    pub fn locate_range(
        &self,
        view: ClusterView,
        file: Slot,
        (start, end): (u64, u64),
        reader: &Peer,
    ) -> LocatedBlocks {
        let (inode, known_length) = (&view.namespace[file], view.namespace.get_file_length(file));
        // The Go client finds a first block of unknown length only in `blocks`.
        let has_start = start < known_length || known_length == 0;
        let is_in_range =
            |extent: &Extent| has_start && extent.offset < end.max(start.saturating_add(1));
        let locate = |extent| self.locate_extent(view, extent, reader);
        let last = inode.get_last_extent();
        let growing_extent = last.filter(|last| {
            view.blocks().get_open_record(last.block).is_some_and(|record| !record.is_truncating)
        });
        LocatedBlocks {
            file_length: growing_extent.map_or(known_length, |last| last.offset),
            under_construction: view.namespace.is_open(file),
            blocks: inode.iter_extents_from(start).take_while(is_in_range).map(locate).collect(),
            last_block: last.map(locate),
            is_last_block_complete: last.is_some() && growing_extent.is_none(),
            ..LocatedBlocks::default()
        }
    }

    /// Lists the replicas nearest to `reader` first, and corrupt ones only if there are no others.
    pub fn locate_extent(&self, view: ClusterView, extent: Extent, reader: &Peer) -> LocatedBlock {
        let (mut hosts, is_corrupt) = match self.block_map.get_open(view, extent.block) {
            Some(open) => (open.get_pipeline(), open.is_corrupt()),
            None => match self.block_map.get_locations(extent.block) {
                Locations { good_hosts, corrupt_hosts: is_corrupt, .. }
                    if good_hosts.is_empty() && !is_corrupt.is_empty() =>
                {
                    (is_corrupt, true)
                }
                Locations { good_hosts, .. } => (good_hosts, false),
            },
        };
        hosts.retain(|&host| !view.datanodes[host].is_dead());
        view.datanodes.sort_by_distance(&mut hosts, reader, view.now);
        let block = view.namespace.get_block(extent);
        LocatedBlock { corrupt: is_corrupt, ..view.locate_block(block, extent.offset, &hosts) }
    }

    /// Returns the pipeline that the writer of block `id` was given. Empty after a restart.
    pub fn get_targets(&self, view: ClusterView, id: BlockId) -> Vec<HostId> {
        let open_block = self.block_map.get_open(view, id);
        open_block.map(|open_block| open_block.replicas.targets.clone()).unwrap_or_default()
    }

    pub fn set_targets(&mut self, id: BlockId, targets: Vec<HostId>) {
        self.block_map.set_targets(id, targets);
    }

    /// Whether `block` is under construction, with no recorded byte and no finalized replica.
    pub fn is_unwritten(&self, view: ClusterView, block: Block) -> bool {
        let suffix = self.block_map.get_open(view, block.id);
        block.length == 0 && suffix.is_some_and(|suffix| suffix.replicas.finalized.is_empty())
    }
}

impl ClusterView<'_> {
    /// Describes `block`, at `offset` in its file, on `hosts` in the given order.
    pub fn locate_block(self, block: Block, offset: u64, hosts: &[HostId]) -> LocatedBlock {
        let nodes = hosts.iter().map(|&host| &self.datanodes[host]);
        LocatedBlock {
            block: ExtendedBlock {
                pool_id: self.namespace.get_block_pool_id(),
                block_id: block.id.0,
                generation_stamp: block.stamp.0,
                num_bytes: Some(block.length),
            },
            offset,
            locations: nodes.clone().map(|node| node.to_info()).collect(),
            is_cached: vec![false; hosts.len()],
            storage_types: vec![StorageType::Disk.into(); hosts.len()],
            storage_ids: nodes.map(|node| format!("DS-{}", node.id.get_display_name())).collect(),
            ..LocatedBlock::default()
        }
    }
}
