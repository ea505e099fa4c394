//! Maps each block to the datanodes that store it: HDFS's `BlocksMap`.
//!
//! A complete block with at most three good replicas and no bad one takes six bytes. Any other
//! block also has an entry in a side map. Unlike HDFS, there is no per-datanode list of blocks.

use std::collections::{BTreeMap, BTreeSet};

use mini_dfs_protocol::BlockId;
use mini_dfs_protocol::cluster::Replica;
use mini_dfs_scheduler::topology::HostId;

use super::ClusterView;
use super::locations::{BlockStats, Locations};
use super::under_construction::{BlockUnderConstruction, PipelineReplicas};
use crate::datanode_manager::MAX_DATANODES;
use crate::namespace::{Block, BlockEvent, StoredBlocks};
use crate::table::Table;

const NO_HOST: u16 = MAX_DATANODES;
const INLINE_HOSTS: usize = 3;

#[derive(Debug, Default)]
pub struct BlockMap {
    /// For every block: its first good replicas if it is complete, padded with `NO_HOST`.
    inline_hosts: Table<[u16; INLINE_HOSTS]>,
    /// All locations of the complete blocks whose locations do not fit in `inline`.
    overflow: BTreeMap<BlockId, Locations>,
    /// An entry for each block under construction.
    pipelines: BTreeMap<BlockId, PipelineReplicas>,
    pub stats: BlockStats,
    /// The replicas to delete. `schedule_commands` drains `invalidated_replicas` and `changed_blocks`.
    pub invalidated_replicas: Vec<(HostId, BlockId)>,
    /// The complete blocks whose locations or replication changed.
    pub changed_blocks: Vec<BlockId>,
}

fn to_inline(good_hosts: &[HostId]) -> [u16; INLINE_HOSTS] {
    std::array::from_fn(|index| good_hosts.get(index).map_or(NO_HOST, |host| host.0 as u16))
}

impl BlockMap {
    pub fn new(blocks: &StoredBlocks) -> Self {
        let mut map =
            Self { inline_hosts: blocks.build_side_table(to_inline(&[])), ..Self::default() };
        let open_ids = blocks.under_construction().keys();
        map.pipelines = open_ids.map(|&id| (id, Default::default())).collect();
        blocks.iter_complete().for_each(|block| map.stats.update_good(1, 0, block.replication));
        map
    }

    /// Returns `None` unless block `id` is under construction.
    pub fn get_open<'a>(
        &'a self,
        view: ClusterView<'a>,
        id: BlockId,
    ) -> Option<BlockUnderConstruction<'a>> {
        let replicas = self.pipelines.get(&id)?;
        let &(file, ref record) = view.blocks().under_construction().get(&id)?;
        Some(BlockUnderConstruction { block: view.blocks().get(id)?, file, record, replicas, view })
    }

    pub fn iter_open<'a>(
        &'a self,
        view: ClusterView<'a>,
    ) -> impl Iterator<Item = BlockUnderConstruction<'a>> {
        self.pipelines.keys().filter_map(move |&id| self.get_open(view, id))
    }

    pub fn get_locations(&self, id: BlockId) -> Locations {
        let list_good = || self.iter_good_hosts(id).collect();
        let overflow = self.overflow.get(&id).cloned();
        overflow.unwrap_or_else(|| Locations { good_hosts: list_good(), ..Default::default() })
    }

    /// Iterates over the good replicas of block `id` without allocating.
    pub fn iter_good_hosts(&self, id: BlockId) -> impl Iterator<Item = HostId> + Clone {
        let inline_hosts = self.inline_hosts.get(id.0).copied().unwrap_or([NO_HOST; INLINE_HOSTS]);
        let inline_hosts = inline_hosts.into_iter().filter(|&host| host != NO_HOST);
        let overflow_hosts =
            self.overflow.get(&id).map_or(&[][..], |locations| &locations.good_hosts);
        inline_hosts
            .map(|host| HostId(host.into()))
            .chain(overflow_hosts.iter().skip(INLINE_HOSTS).copied())
    }

    pub fn is_good_host(&self, id: BlockId, host: HostId) -> bool {
        self.iter_good_hosts(id).any(|other| other == host)
    }

    pub fn has_bad_replica(&self, id: BlockId) -> bool {
        self.overflow.get(&id).is_some_and(Locations::has_bad_replica)
    }

    pub fn handle_event(&mut self, event: BlockEvent, block: Block) {
        let id = block.id;
        match event {
            BlockEvent::Allocated => {
                self.inline_hosts.insert(id.0, to_inline(&[]));
                self.pipelines.insert(id, PipelineReplicas::default());
            }
            BlockEvent::Completed => {
                let replicas = self.pipelines.remove(&id).expect("the block was open");
                self.store_locations(block, replicas.to_locations(block));
            }
            BlockEvent::Reopened => {
                let replicas = PipelineReplicas::from_locations(self.take_locations(block), block);
                self.inline_hosts.get_mut(id.0).expect("the block was allocated").fill(NO_HOST);
                self.pipelines.insert(id, replicas);
            }
            BlockEvent::ReplicationChanged(replication) => {
                let locations = self.get_locations(id);
                self.stats.update(-1, &locations, block.replication);
                self.stats.update(1, &locations, replication);
                self.changed_blocks.push(id);
            }
            BlockEvent::Removed => {
                if let Some(replicas) = self.pipelines.remove(&id) {
                    let hosts = replicas.collect_hosts().into_iter();
                    self.invalidated_replicas.extend(hosts.map(|host| (host, id)));
                } else {
                    let hosts = self.take_locations(block).into_hosts();
                    self.invalidated_replicas.extend(hosts.map(|host| (host, id)));
                }
                self.inline_hosts.take(id.0);
            }
        }
    }

    pub fn set_targets(&mut self, id: BlockId, targets: Vec<HostId>) {
        let replicas = self.pipelines.get_mut(&id).expect("the block is under construction");
        replicas.other_hosts.extend(std::mem::replace(&mut replicas.targets, targets));
    }

    /// Records a finalized `replica`, or invalidates it if its block does not exist.
    pub fn add_replica(&mut self, blocks: &StoredBlocks, host: HostId, replica: Replica) {
        let id = BlockId(replica.block_id);
        let Some(block) = blocks.get(id) else { return self.invalidated_replicas.push((host, id)) };
        if let Some(replicas) = self.pipelines.get_mut(&id) {
            replicas.finalized.insert(host, replica);
        } else if block.to_replica() != replica || self.try_add_inline(block, host).is_none() {
            self.replace_replica(block, host, replica);
        }
    }

    fn replace_replica(&mut self, block: Block, host: HostId, replica: Replica) {
        self.update_locations(block, |locations| locations.add(host, replica, block, false));
    }

    /// Adds a new, good replica if it fits in `inline`: the fast path of a full block report.
    fn try_add_inline(&mut self, block: Block, host: HostId) -> Option<()> {
        let (host, hosts) = (host.0 as u16, self.inline_hosts.get_mut(block.id.0)?);
        let is_eligible = !hosts.contains(&host) && !self.overflow.contains_key(&block.id);
        let good_count =
            hosts.iter().position(|&other| other == NO_HOST).filter(|_| is_eligible)?;
        hosts[good_count] = host;
        self.stats.update_good(-1, good_count, block.replication);
        self.stats.update_good(1, good_count + 1, block.replication);
        self.changed_blocks.push(block.id);
        Some(())
    }

    pub fn add_unfinalized_replica(&mut self, blocks: &StoredBlocks, host: HostId, id: BlockId) {
        let Some(block) = blocks.get(id) else { return self.invalidated_replicas.push((host, id)) };
        if let Some(replicas) = self.pipelines.get_mut(&id) {
            replicas.other_hosts.insert(host);
            return;
        }
        self.update_locations(block, |locations| {
            // If `host` is in `good`, it finalized the replica after generating the report.
            if !locations.good_hosts.contains(&host) {
                locations.remove(host);
                locations.stale_hosts.push(host);
            }
        });
    }

    /// Schedules the deletion of a replica of the complete `block`.
    pub fn invalidate_replica(&mut self, block: Block, host: HostId) {
        self.update_locations(block, |locations| locations.remove(host));
        self.invalidated_replicas.push((host, block.id));
    }

    /// Marks the good replica of block `id` on `host` as corrupt. Returns whether it existed.
    pub fn mark_corrupt(&mut self, blocks: &StoredBlocks, host: HostId, id: BlockId) -> bool {
        if let Some(replicas) = self.pipelines.get_mut(&id) {
            return replicas.corrupt_hosts.insert(host);
        }
        let is_good = self.is_good_host(id, host);
        if let Some(block) = blocks.get(id).filter(|_| is_good) {
            self.update_locations(block, |locations| {
                locations.remove(host);
                locations.corrupt_hosts.push(host);
            });
        }
        is_good
    }

    /// Removes every replica on `host`. The scan of all blocks is rare enough to be cheaper than
    /// maintaining a list for each host.
    pub fn remove_host(&mut self, blocks: &StoredBlocks, host: HostId) {
        let inline = self.inline_hosts.iter().filter(|(_, hosts)| hosts.contains(&(host.0 as u16)));
        let ids: Vec<_> =
            inline.map(|(id, _)| BlockId(id)).chain(self.overflow.keys().copied()).collect();
        for block in ids.into_iter().filter_map(|id| blocks.get(id)) {
            self.update_locations(block, |locations| locations.remove(host));
        }
        self.pipelines.values_mut().for_each(|replicas| replicas.remove_host(host));
    }

    fn update_locations(&mut self, block: Block, apply_update: impl FnOnce(&mut Locations)) {
        let mut locations = self.take_locations(block);
        apply_update(&mut locations);
        self.store_locations(block, locations);
    }

    /// Removes the complete `block` from `stats` and `overflow`.
    fn take_locations(&mut self, block: Block) -> Locations {
        debug_assert!(!self.pipelines.contains_key(&block.id), "{} is not complete", block.id);
        let locations =
            self.overflow.remove(&block.id).unwrap_or_else(|| self.get_locations(block.id));
        self.stats.update(-1, &locations, block.replication);
        locations
    }

    fn store_locations(&mut self, block: Block, locations: Locations) {
        self.stats.update(1, &locations, block.replication);
        *self.inline_hosts.get_mut(block.id.0).expect("the block was allocated") =
            to_inline(&locations.good_hosts);
        self.changed_blocks.extend((!locations.good_hosts.is_empty()).then_some(block.id));
        if locations.good_hosts.len() > INLINE_HOSTS || locations.has_bad_replica() {
            self.overflow.insert(block.id, locations);
        }
    }

    pub fn check_invariants(&self, view: ClusterView) {
        assert!(self.pipelines.keys().eq(view.blocks().under_construction().keys()));
        let (mut stats, mut block_count) = (BlockStats::default(), self.pipelines.len());
        for block in view.blocks().iter_complete() {
            let locations = self.get_locations(block.id);
            assert_eq!(self.inline_hosts.get(block.id.0), Some(&to_inline(&locations.good_hosts)));
            assert!(locations.good_hosts.iter().all(|&host| !view.datanodes[host].is_dead()));
            stats.update(1, &locations, block.replication);
            let mut hosts = BTreeSet::new();
            assert!(locations.into_hosts().all(|host| hosts.insert(host)), "duplicate location");
            block_count += 1;
        }
        assert_eq!((self.stats, self.inline_hosts.len()), (stats, block_count));
    }
}

#[cfg(test)]
mod tests {
    use mini_dfs_protocol::{GenerationStamp, InodeId};
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::namespace::{Attributes, Edit, Namespace, NewInode};

    const ID: BlockId = BlockId(7);

    fn create_namespace(replication: u16) -> Namespace {
        let (root, file) = (InodeId(1), InodeId(2));
        let attributes = Attributes { replication, ..Attributes::default() };
        let mut namespace = Namespace::default();
        for edit in [
            Edit::Add(NewInode::new(root, root, "", true, Attributes::default(), 0)),
            Edit::Add(NewInode::new(file, root, "f", false, attributes, 0)),
            Edit::AddBlock { file, id: ID, stamp: GenerationStamp(1), length: Some(10) },
        ] {
            namespace.apply(edit).unwrap();
        }
        namespace
    }

    #[test]
    fn inline_fast_path_matches_general_path() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        for _ in 0..300 {
            let namespace = create_namespace(rng.random_range(1..5));
            let (blocks, block) = (namespace.blocks(), namespace.blocks().get(ID).unwrap());
            let [mut fast_path_map, mut slow_path_map] =
                [BlockMap::new(blocks), BlockMap::new(blocks)];
            for _ in 0..20 {
                let host = HostId(rng.random_range(..5));
                match rng.random_range(0..10) {
                    0 => assert_eq!(
                        fast_path_map.mark_corrupt(blocks, host, ID),
                        slow_path_map.mark_corrupt(blocks, host, ID)
                    ),
                    1 | 2 => {
                        fast_path_map.remove_host(blocks, host);
                        slow_path_map.remove_host(blocks, host);
                    }
                    kind => {
                        let replica =
                            Replica { length: 10 + u64::from(kind == 3), ..block.to_replica() };
                        fast_path_map.add_replica(blocks, host, replica);
                        slow_path_map.replace_replica(block, host, replica);
                    }
                }
                let expected = slow_path_map.get_locations(ID);
                assert_eq!(fast_path_map.get_locations(ID), expected);
                assert_eq!(
                    fast_path_map.iter_good_hosts(ID).collect::<Vec<_>>(),
                    expected.good_hosts
                );
                assert_eq!(fast_path_map.has_bad_replica(ID), expected.has_bad_replica());
                assert_eq!(fast_path_map.stats, slow_path_map.stats);
                assert_eq!(
                    std::mem::take(&mut fast_path_map.changed_blocks),
                    std::mem::take(&mut slow_path_map.changed_blocks)
                );
            }
        }
    }
}
