//! The edit log's operations, and how each changes the namespace.
//!
//! An edit refers to inodes by id and carries its own timestamps, so applying it is deterministic.
//! It is still validated against the tree, because it may have been read from disk.

use std::sync::Arc;

use ecow::{EcoString, EcoVec};
use mini_dfs_protocol::acl::AclEntry;
use mini_dfs_protocol::{BlockId, GenerationStamp, InodeId};
use serde::{Deserialize, Serialize};

use super::blocks::{Block, BlockEvent, BlockListener, UnderConstructionRecord};
use super::inode::{Content, Extent, Inode, Name};
use super::{Attributes, Namespace, NextIds, ROOT, compare_names};
use crate::retry_cache::{CachedResponse, CallId};
use crate::table::Slot;

const NO_BLOCKS: &str = "the file has no blocks";

/// An edit log operation. Variants and fields are encoded by position, so never change or reorder
/// them; append a variant, and increment the log's format version.
#[derive(Debug, Serialize, Deserialize)]
pub enum Edit {
    /// Starts an image. `inodes` and `blocks` are only capacity hints.
    Begin { cluster_id: String, inodes: usize, blocks: usize },
    /// Marks all lower ids as allocated.
    SetNextIds(NextIds),
    /// Creates a file or a directory.
    Add(NewInode),
    /// Removes an inode and its descendants.
    Remove { id: InodeId },
    /// Renames an inode to `name` in the directory `parent`.
    Move { id: InodeId, parent: InodeId, name: Name },
    /// Moves the blocks of `source` to the end of `target`, and removes `source`.
    Concat { target: InodeId, source: InodeId },
    /// Sets an inode's modification and access times.
    SetTimes { id: InodeId, modified_ms: u64, accessed_ms: u64 },
    /// Sets an inode's owner, group and mode bits.
    SetOwnership { id: InodeId, owner: EcoString, group: EcoString, mode: u16 },
    /// Replaces an inode's ACL, part of which `mode` encodes.
    SetAcl { id: InodeId, mode: u16, acl: EcoVec<AclEntry> },
    /// Sets the extended attribute `name`, or removes it if `value` is `None`.
    SetXAttr { id: InodeId, name: String, value: Option<Vec<u8>> },
    /// Adds a retry-cache entry for the call that made the preceding edits.
    CacheResponse(CallId, CachedResponse),
    /// Grants the lease on `file` to `holder`, replacing any earlier holder.
    Open { file: InodeId, holder: EcoString },
    /// Releases the lease on `file`.
    Close { file: InodeId },
    /// Appends a block to `file`. The block is under construction if `length` is `None`.
    AddBlock { file: InodeId, id: BlockId, stamp: GenerationStamp, length: Option<u64> },
    /// Sets the final `length` of a block under construction.
    CompleteBlock { id: BlockId, length: u64 },
    /// Removes a block that was abandoned, truncated or never written.
    RemoveLastBlock { file: InodeId },
    /// Puts the block under construction, even if it was complete. `length` is a lower bound.
    UpdateLastBlock {
        file: InodeId,
        stamp: GenerationStamp,
        length: u64,
        record: UnderConstructionRecord,
    },
    /// Sets the replication factor of `file` and of its blocks.
    SetReplication { file: InodeId, replication: u16 },
    /// Starts or cancels the decommissioning of a datanode.
    SetDecommissioning { datanode_uuid: EcoString, is_enabled: bool },
}

/// A file with no blocks, or an empty directory. The first inode in a namespace is the root.
#[derive(Debug, Serialize, Deserialize)]
pub struct NewInode {
    pub id: InodeId,
    pub parent: InodeId,
    pub name: Name,
    pub is_directory: bool,
    pub attributes: Attributes,
    pub modified_ms: u64,
    pub accessed_ms: u64,
}

impl NewInode {
    /// Describes an inode created at `now_ms`. A directory has no access time.
    pub fn new(
        id: InodeId,
        parent: InodeId,
        name: &str,
        is_directory: bool,
        attributes: Attributes,
        now_ms: u64,
    ) -> Self {
        let (name, accessed_ms) = (name.into(), if is_directory { 0 } else { now_ms });
        Self { id, parent, name, is_directory, attributes, modified_ms: now_ms, accessed_ms }
    }
}

/// An edit that cannot be decoded or applied.
#[derive(Debug, thiserror::Error)]
pub enum InvalidEdit {
    #[error("cannot decode an edit: {0}")]
    Encoding(
        #[from] postcard::DeserializerError<postcard::UnexpectedEnd, std::convert::Infallible>,
    ),
    #[error("an edit conflicts with the namespace at id {0}: {1}")]
    Conflict(u64, &'static str),
}

type EditResult<T = ()> = Result<T, InvalidEdit>;

/// Returns a conflict at the inode or block `id` unless `condition` is true.
fn ensure(condition: bool, id: u64, reason: &'static str) -> EditResult {
    if condition { Ok(()) } else { Err(InvalidEdit::Conflict(id, reason)) }
}

impl Edit {
    /// Appends the encoded edit to `batch`.
    pub fn encode(&self, batch: &mut Vec<u8>) {
        postcard::to_extend(self, batch).expect("writing to a Vec cannot fail");
    }
}

impl Namespace {
    pub fn apply(&mut self, edit: Edit) -> EditResult {
        self.apply_and_notify(edit, &mut |_, _| {})
    }

    /// Applies `edit`, and calls `sink` for each block that it affects.
    pub fn apply_and_notify(&mut self, edit: Edit, sink: BlockListener) -> EditResult {
        match edit {
            Edit::Begin { cluster_id, .. } => self.cluster_id = cluster_id,
            Edit::SetNextIds(next_ids) => self.next_ids = next_ids,
            Edit::Add(inode) => self.add_inode(inode)?,
            Edit::Remove { id } => self.remove_subtree(self.get_slot(id)?, sink)?,
            Edit::Move { id, parent, name } => {
                self.move_inode(self.get_slot(id)?, self.get_slot(parent)?, name)?
            }
            Edit::Concat { target, source } => {
                self.concat_files(self.get_file(target)?, self.get_file(source)?, sink)?
            }
            Edit::SetTimes { id, modified_ms, accessed_ms } => {
                let slot = self.get_slot(id)?;
                let inode = &mut self.inodes[slot];
                (inode.modified_ms, inode.accessed_ms) = (modified_ms, accessed_ms);
            }
            Edit::SetOwnership { id, owner, group, mode } => {
                let set_ownership = |old| Attributes { owner, group, mode, ..old };
                self.update_attributes(self.get_slot(id)?, set_ownership);
            }
            Edit::SetAcl { id, mode, acl } => {
                self.update_attributes(self.get_slot(id)?, |old| Attributes { mode, acl, ..old })
            }
            Edit::SetXAttr { id, name, value } => self.set_xattr(id, name, value)?,
            // This edit changes only the retry cache.
            Edit::CacheResponse(..) => {}
            Edit::Open { file, holder } => {
                self.get_file(file)?;
                self.lease_holders.insert(file, holder);
            }
            Edit::Close { file } => {
                ensure(self.lease_holders.remove(&file).is_some(), file.0, "the file is not open")?
            }
            Edit::AddBlock { file, id, stamp, length } => {
                self.add_block(self.get_file(file)?, id, stamp, length, sink)?
            }
            Edit::CompleteBlock { id, length } => {
                let block = self.blocks.complete(id, length);
                let block = block.ok_or(InvalidEdit::Conflict(id.0, "the block is not open"))?;
                sink(BlockEvent::Completed, block);
            }
            Edit::RemoveLastBlock { file } => {
                let slot = self.get_file(file)?;
                let last = self.inodes[slot].pop_block();
                self.blocks.remove(last.ok_or(InvalidEdit::Conflict(file.0, NO_BLOCKS))?, sink);
            }
            Edit::UpdateLastBlock { file, stamp, length, record } => {
                let last = self.get_last_block(self.get_file(file)?);
                let last = last.ok_or(InvalidEdit::Conflict(file.0, NO_BLOCKS))?;
                if self.blocks.under_construction.insert(last.id, (file, record)).is_none() {
                    sink(BlockEvent::Reopened, last);
                }
                self.blocks.update(Block { stamp, length, ..last });
            }
            Edit::SetReplication { file, replication } => {
                let slot = self.get_file(file)?;
                self.update_attributes(slot, |old| Attributes { replication, ..old });
                for extent in self.inodes[slot].iter_extents() {
                    self.blocks.set_replication(extent.block, replication, sink);
                }
            }
            Edit::SetDecommissioning { datanode_uuid, is_enabled } => {
                self.decommissioning_nodes.remove(&datanode_uuid);
                self.decommissioning_nodes.extend(is_enabled.then_some(datanode_uuid));
            }
        }
        Ok(())
    }

    fn get_slot(&self, id: InodeId) -> EditResult<Slot> {
        self.find_inode(id).ok_or(InvalidEdit::Conflict(id.0, "the inode does not exist"))
    }

    fn get_file(&self, id: InodeId) -> EditResult<Slot> {
        let slot = self.get_slot(id)?;
        ensure(!self[slot].is_directory(), id.0, "the inode is not a file").map(|()| slot)
    }

    fn update_attributes(&mut self, slot: Slot, update: impl FnOnce(Attributes) -> Attributes) {
        let id = self.attributes.intern(update(self.get_attributes(slot).clone()));
        self.attributes.release(std::mem::replace(&mut self.inodes[slot].attributes, id));
    }

    fn set_xattr(&mut self, id: InodeId, name: String, value: Option<Vec<u8>>) -> EditResult {
        self.get_slot(id)?;
        let mut xattrs = self.xattrs.take(id.0).unwrap_or_default();
        xattrs.retain(|(other, _)| *other != name);
        xattrs.extend(value.map(|value| (name, value)));
        if !xattrs.is_empty() {
            self.xattrs.insert(id.0, xattrs);
        }
        Ok(())
    }

    fn add_inode(&mut self, new: NewInode) -> EditResult {
        let NewInode { id, parent, name, is_directory, attributes, modified_ms, accessed_ms } = new;
        ensure(id.0 != 0 && self.find_inode(id).is_none(), id.0, "the inode id is in use")?;
        ensure(self.has_root() || is_directory, id.0, "the root is not a directory")?;
        let parent = if self.has_root() { self.get_slot(parent)? } else { ROOT };
        let content =
            if is_directory { Content::Directory(Arc::default()) } else { Content::NoBlocks };
        let attributes = self.attributes.intern(attributes);
        let inode = Inode { id, parent, name, modified_ms, accessed_ms, attributes, content };
        let slot = self.inodes.insert(id.0, inode);
        self.next_ids.inode.0 = self.next_ids.inode.0.max(id.0.saturating_add(1));
        if slot == ROOT { Ok(()) } else { self.link_inode(slot) }
    }

    fn remove_subtree(&mut self, root: Slot, listener: BlockListener) -> EditResult {
        self.unlink_inode(root)?;
        let mut slots: Vec<_> = self.iter_subtree(root).collect();
        // Descending slot order visits each page once, and shifts no records.
        slots.sort_unstable();
        for slot in slots.into_iter().rev() {
            let inode = self.inodes.remove(slot);
            self.attributes.release(inode.attributes);
            self.lease_holders.remove(&inode.id);
            self.xattrs.take(inode.id.0);
            inode.iter_extents().for_each(|extent| self.blocks.remove(extent.block, listener));
        }
        Ok(())
    }

    fn move_inode(&mut self, slot: Slot, parent: Slot, name: Name) -> EditResult {
        ensure(!self.is_within(parent, slot), self[slot].id.0, "the new parent is a descendant")?;
        self.unlink_inode(slot)?;
        (self.inodes[slot].parent, self.inodes[slot].name) = (parent, name);
        self.link_inode(slot)
    }

    fn concat_files(&mut self, target: Slot, source: Slot, listener: BlockListener) -> EditResult {
        let is_complete = self.get_open_block(target).or(self.get_open_block(source)).is_none();
        let reason = "concat requires two distinct files with complete blocks";
        ensure(target != source && is_complete, self[target].id.0, reason)?;
        let replication = self.get_attributes(target).replication;
        for Extent { block, .. } in self[source].iter_extents().collect::<Vec<_>>() {
            let offset = self.get_file_length(target);
            self.inodes[target].push_block(Extent { block, offset });
            self.blocks.set_replication(block, replication, listener);
        }
        self.inodes[source].content = Content::NoBlocks;
        self.remove_subtree(source, listener)
    }

    /// Adds an entry for `slot` to its parent directory.
    fn link_inode(&mut self, slot: Slot) -> EditResult {
        let Inode { id, parent, ref name, .. } = self[slot];
        let children = self[parent].children();
        let children =
            children.ok_or(InvalidEdit::Conflict(id.0, "the parent is not a directory"))?;
        let position = children
            .seek(|child| compare_names(self[child].name.as_bytes(), name.as_bytes()).is_lt());
        let is_unique = children.get(position).is_none_or(|next| self[next].name != *name);
        ensure(is_unique, id.0, "the name exists in the parent")?;
        let name = name.clone();
        if let Some(children) = self.inodes[parent].children_mut() {
            children.insert(position, slot, &name);
        }
        Ok(())
    }

    fn unlink_inode(&mut self, slot: Slot) -> EditResult {
        let Inode { id, parent, ref name, .. } = self[slot];
        ensure(slot != ROOT, id.0, "the root cannot be moved or removed")?;
        let position = self.find_entry(parent, name);
        if let Some((children, position)) = self.inodes[parent].children_mut().zip(position) {
            children.remove(position);
        }
        Ok(())
    }

    fn add_block(
        &mut self,
        file: Slot,
        id: BlockId,
        stamp: GenerationStamp,
        length: Option<u64>,
        listener: BlockListener,
    ) -> EditResult {
        ensure(id.0 != 0 && self.blocks.get(id).is_none(), id.0, "the block id is in use")?;
        ensure(self.get_open_block(file).is_none(), id.0, "the previous block is not complete")?;
        let extent = Extent { block: id, offset: self.get_file_length(file) };
        self.inodes[file].push_block(extent);
        let replication = self.get_attributes(file).replication;
        let block = Block { id, stamp, length: length.unwrap_or(0), replication };
        self.blocks.insert(block, length.is_none().then(|| self.inodes[file].id));
        listener(BlockEvent::Allocated, block);
        if length.is_some() {
            listener(BlockEvent::Completed, block);
        }
        self.next_ids.block.0 = self.next_ids.block.0.max(id.0.saturating_add(1));
        self.next_ids.stamp.0 = self.next_ids.stamp.0.max(stamp.0.saturating_add(1));
        Ok(())
    }
}
