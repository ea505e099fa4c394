//! The persistent metadata of every block. Replica locations are in the block manager.

use std::collections::BTreeMap;

use ecow::EcoString;
use mini_dfs_protocol::cluster::Replica;
use mini_dfs_protocol::{BlockId, GenerationStamp, InodeId};
use serde::{Deserialize, Serialize};

use crate::table::Table;

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub id: BlockId,
    pub stamp: GenerationStamp,
    /// The length in bytes. A lower bound while the block is under construction.
    pub length: u64,
    pub replication: u16,
}

impl Block {
    /// Returns the metadata of an up-to-date replica.
    pub fn to_replica(self) -> Replica {
        Replica { block_id: self.id.0, generation_stamp: self.stamp.0, length: self.length }
    }
}

/// A [`Block`] without its id, in 18 bytes.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, packed(2))]
pub(super) struct BlockRecord {
    stamp: GenerationStamp,
    length: u64,
    replication: u16,
}

impl BlockRecord {
    fn to_block(self, id: BlockId) -> Block {
        Block { id, stamp: self.stamp, length: self.length, replication: self.replication }
    }
}

/// The state that block recovery needs to retain every acknowledged byte. Part of the log format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnderConstructionRecord {
    /// The pipeline's datanodes. Each has every acknowledged byte.
    pub datanode_uuids: Vec<EcoString>,
    /// The block's length when it was reopened. A shorter replica is corrupt.
    pub closed_length: u64,
    /// The block's stamp when it was reopened, which replicas outside the pipeline still have.
    pub closed_stamp: GenerationStamp,
    /// The writer has flushed, so bytes beyond `closed_length` may have been acknowledged.
    pub is_flushed: bool,
    /// The block's length is final, and its replicas have yet to be truncated to it.
    pub is_truncating: bool,
}

/// The effect of an edit on one block. The block manager updates replica locations from these.
#[derive(Clone, Copy, Debug)]
pub enum BlockEvent {
    /// A block was added, under construction.
    Allocated,
    Completed,
    /// A complete block, given as it was before the edit, is under construction again.
    Reopened,
    /// A complete block, given as it was before the edit, has the given replication factor now.
    ReplicationChanged(u16),
    Removed,
}

/// Receives the effects of an edit on blocks.
pub type BlockListener<'a> = &'a mut dyn FnMut(BlockEvent, Block);

/// The metadata of all blocks, complete or under construction.
#[derive(Clone, Debug, Default)]
pub struct StoredBlocks {
    pub(super) records: Table<BlockRecord>,
    /// The blocks under construction, each with the inode id of its file.
    pub(super) under_construction: BTreeMap<BlockId, (InodeId, UnderConstructionRecord)>,
}

impl StoredBlocks {
    pub fn under_construction(&self) -> &BTreeMap<BlockId, (InodeId, UnderConstructionRecord)> {
        &self.under_construction
    }

    pub fn get(&self, id: BlockId) -> Option<Block> {
        self.records.get(id.0).map(|record| record.to_block(id))
    }

    pub fn get_complete(&self, id: BlockId) -> Option<Block> {
        self.get(id).filter(|_| self.get_open_record(id).is_none())
    }

    /// Returns `None` unless block `id` is under construction.
    pub fn get_open_record(&self, id: BlockId) -> Option<&UnderConstructionRecord> {
        self.under_construction.get(&id).map(|(_, record)| record)
    }

    pub fn iter_complete(&self) -> impl Iterator<Item = Block> {
        let blocks = self.records.iter().map(|(id, record)| record.to_block(BlockId(id)));
        blocks.filter(|block| self.get_open_record(block.id).is_none())
    }

    /// Builds a table with `value` for every block id.
    pub fn build_side_table<T: Clone + Default>(&self, value: T) -> Table<T> {
        self.records.with_values(value)
    }

    /// Adds `block`. It is under construction if `open_file` is given.
    pub(super) fn insert(&mut self, block: Block, open_file: Option<InodeId>) {
        let Block { id, stamp, length, replication } = block;
        self.records.insert(id.0, BlockRecord { stamp, length, replication });
        self.under_construction.extend(open_file.map(|file| (id, (file, Default::default()))));
    }

    pub(super) fn update(&mut self, Block { id, stamp, length, replication }: Block) {
        let record = self.records.get_mut(id.0).expect("the updated block exists");
        *record = BlockRecord { stamp, length, replication };
    }

    /// Sets the final `length`. Returns `None` unless block `id` was under construction.
    pub(super) fn complete(&mut self, id: BlockId, length: u64) -> Option<Block> {
        self.under_construction.remove(&id)?;
        Some(Block { length, ..self.get(id)? }).inspect(|&block| self.update(block))
    }

    pub(super) fn set_replication(&mut self, id: BlockId, replication: u16, sink: BlockListener) {
        let Some(block) = self.get(id) else { return };
        self.update(Block { replication, ..block });
        if self.get_open_record(id).is_none() {
            sink(BlockEvent::ReplicationChanged(replication), block);
        }
    }

    pub(super) fn remove(&mut self, id: BlockId, listener: BlockListener) {
        self.under_construction.remove(&id);
        if let Some(record) = self.records.take(id.0) {
            listener(BlockEvent::Removed, record.to_block(id));
        }
    }
}
