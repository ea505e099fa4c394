//! The persistent namespace: the directory tree, block metadata and lease holders. It corresponds
//! to HDFS's `FSDirectory`.
//!
//! Only [`Edit`]s modify it, both while serving calls and while replaying the edit log, so the
//! two cannot diverge. This module maintains the tree's integrity; `namesystem` implements the
//! semantics of Hadoop's calls.

pub(crate) mod acl;
mod attributes;
mod blocks;
mod children;
mod edit;
mod image;
mod inode;
pub(crate) mod path;
pub(crate) mod permissions;

use std::collections::{BTreeMap, BTreeSet};

use ecow::EcoString;
use mini_dfs_protocol::{BlockId, GenerationStamp, InodeId};

use self::attributes::AttributePool;
pub use self::attributes::Attributes;
pub use self::blocks::{Block, BlockEvent, StoredBlocks, UnderConstructionRecord};
use self::children::Position;
pub use self::children::compare_names;
pub use self::edit::{Edit, NewInode};
pub use self::image::FsImage;
pub use self::inode::{Extent, Inode};
pub use crate::retry_cache::CallId;
use crate::table::{Slot, Table};

pub const ROOT: Slot = Slot::FIRST;

/// The lowest unallocated inode id, block id and generation stamp.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct NextIds {
    pub inode: InodeId,
    pub block: BlockId,
    pub stamp: GenerationStamp,
}

impl Default for NextIds {
    /// Returns HDFS's initial inode id, block id and generation stamp.
    fn default() -> Self {
        Self { inode: InodeId(16385), block: BlockId((1 << 30) + 1), stamp: GenerationStamp(1001) }
    }
}

/// The directory tree and its blocks. Cloning is cheap, because table pages are copy-on-write.
#[derive(Clone, Debug, Default)]
pub struct Namespace {
    cluster_id: String,
    next_ids: NextIds,
    inodes: Table<Inode>,
    attributes: AttributePool,
    /// Extended attribute names and values by inode id, ordered by the time of their last update.
    xattrs: Table<Vec<(String, Vec<u8>)>>,
    /// The lease holder of each open file.
    lease_holders: BTreeMap<InodeId, EcoString>,
    /// The uuids of decommissioning and decommissioned datanodes.
    decommissioning_nodes: BTreeSet<EcoString>,
    blocks: StoredBlocks,
}

impl std::ops::Index<Slot> for Namespace {
    type Output = Inode;

    fn index(&self, slot: Slot) -> &Inode {
        &self.inodes[slot]
    }
}

impl Namespace {
    pub fn has_root(&self) -> bool {
        self.inodes.len() > 0
    }

    pub fn cluster_id(&self) -> &str {
        &self.cluster_id
    }

    pub fn get_block_pool_id(&self) -> String {
        ["BP-", &self.cluster_id].concat()
    }

    pub fn next_ids(&self) -> NextIds {
        self.next_ids
    }

    pub fn blocks(&self) -> &StoredBlocks {
        &self.blocks
    }

    pub fn lease_holders(&self) -> &BTreeMap<InodeId, EcoString> {
        &self.lease_holders
    }

    pub fn get_lease_holder(&self, file: Slot) -> Option<&EcoString> {
        self.lease_holders.get(&self[file].id)
    }

    pub fn is_open(&self, file: Slot) -> bool {
        self.get_lease_holder(file).is_some()
    }

    pub fn is_decommissioning(&self, datanode_uuid: &str) -> bool {
        self.decommissioning_nodes.contains(datanode_uuid)
    }

    pub fn get_attributes(&self, slot: Slot) -> &Attributes {
        self.attributes.get(self[slot].attributes)
    }

    pub fn get_xattrs(&self, slot: Slot) -> &[(String, Vec<u8>)] {
        self.xattrs.get(self[slot].id.0).map_or(&[], Vec::as_slice)
    }

    pub fn has_xattr(&self, slot: Slot, name: &str) -> bool {
        self.get_xattrs(slot).iter().any(|(other, _)| other == name)
    }

    pub fn find_inode(&self, id: InodeId) -> Option<Slot> {
        self.inodes.find(id.0)
    }

    pub fn find_child(&self, parent: Slot, name: &str) -> Option<Slot> {
        self[parent].children()?.get(self.find_entry(parent, name)?)
    }

    /// Returns the parent directory of `slot`, or `None` for the root.
    pub fn get_parent(&self, slot: Slot) -> Option<Slot> {
        (slot != ROOT).then(|| self[slot].parent)
    }

    /// Iterates from `slot` up to the root, inclusive.
    pub fn iter_ancestors(&self, slot: Slot) -> impl Iterator<Item = Slot> {
        std::iter::successors(Some(slot), |&slot| self.get_parent(slot))
    }

    pub fn get_path(&self, slot: Slot) -> String {
        let mut names: Vec<_> = self.iter_ancestors(slot).map(|slot| &*self[slot].name).collect();
        names.pop();
        names.reverse();
        format!("/{}", names.join("/"))
    }

    /// Whether `slot` is `ancestor` or one of its descendants.
    pub fn is_within(&self, slot: Slot, ancestor: Slot) -> bool {
        self.iter_ancestors(slot).any(|slot| slot == ancestor)
    }

    /// Iterates over `root` and its descendants in pre-order, with siblings sorted by name.
    pub fn iter_subtree(&self, root: Slot) -> impl Iterator<Item = Slot> {
        let (mut first_slot, mut stack) = (Some(root), Vec::new());
        std::iter::from_fn(move || {
            let slot = loop {
                match first_slot.take().or_else(|| Iterator::next(stack.last_mut()?)) {
                    Some(slot) => break slot,
                    None => drop(stack.pop()?),
                }
            };
            stack.extend(self[slot].children().map(|children| children.iter()));
            Some(slot)
        })
    }

    pub fn get_block(&self, extent: Extent) -> Block {
        self.blocks.get(extent.block).expect("every extent has a block record")
    }

    pub fn get_last_block(&self, file: Slot) -> Option<Block> {
        self[file].get_last_extent().map(|extent| self.get_block(extent))
    }

    /// Returns the last block of `file` if it is under construction.
    pub fn get_open_block(&self, file: Slot) -> Option<Block> {
        self.get_last_block(file).filter(|block| self.blocks.get_open_record(block.id).is_some())
    }

    /// Returns the length of `file`, using the last recorded length of a block under construction.
    pub fn get_file_length(&self, file: Slot) -> u64 {
        let last = self[file].get_last_extent();
        last.map_or(0, |last| last.offset.saturating_add(self.get_block(last).length))
    }

    fn find_entry(&self, directory: Slot, name: &str) -> Option<Position> {
        self[directory].children()?.find(name, |child| &self[child].name)
    }

    pub fn check_invariants(&self) {
        let (mut inode_count, mut block_count) = (0, 0);
        for slot in self.iter_subtree(ROOT) {
            let (inode, mut offset) = (&self[slot], 0);
            assert!(inode.id < self.next_ids.inode);
            assert!(slot == ROOT || self.find_child(inode.parent, &inode.name) == Some(slot));
            for extent in inode.iter_extents() {
                let block = self.get_block(extent);
                assert!(block.id < self.next_ids.block && block.stamp < self.next_ids.stamp);
                assert_eq!(block.replication, self.get_attributes(slot).replication);
                assert_eq!(extent.offset, offset);
                offset = offset.saturating_add(block.length);
            }
            (inode_count, block_count) = (inode_count + 1, block_count + inode.count_blocks());
        }
        assert_eq!((inode_count, block_count), (self.inodes.len(), self.blocks.records.len()));
    }
}
