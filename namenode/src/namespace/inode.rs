//! File and directory inodes, 72 bytes each.

use std::sync::Arc;

use compact_str::CompactString;
use mini_dfs_protocol::{BlockId, InodeId};

use super::attributes::AttributesId;
use super::children::Children;
use crate::table::Slot;

/// An inode's name, stored inline up to 24 bytes.
pub type Name = CompactString;

#[derive(Clone, Debug)]
pub struct Inode {
    pub id: InodeId,
    /// The parent directory. The root is its own parent.
    pub parent: Slot,
    pub name: Name,
    pub modified_ms: u64,
    pub accessed_ms: u64,
    pub(super) attributes: AttributesId,
    pub(super) content: Content,
}

const _: () = assert!(size_of::<Inode>() <= 72);

/// A directory's entries or a file's blocks. Most files have one block, which needs no allocation.
#[derive(Clone, Debug)]
pub(super) enum Content {
    Directory(Arc<Children>),
    NoBlocks,
    OneBlock(BlockId),
    Blocks(Arc<Vec<Extent>>),
}

/// A block and its offset in its file.
#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub block: BlockId,
    pub offset: u64,
}

impl Default for Inode {
    fn default() -> Self {
        Self {
            id: InodeId(0),
            parent: Slot::FIRST,
            name: Name::default(),
            modified_ms: 0,
            accessed_ms: 0,
            attributes: AttributesId::default(),
            content: Content::NoBlocks,
        }
    }
}

impl Inode {
    pub fn is_directory(&self) -> bool {
        self.children().is_some()
    }

    pub fn children(&self) -> Option<&Children> {
        match &self.content {
            Content::Directory(children) => Some(children),
            _ => None,
        }
    }

    pub fn has_children(&self) -> bool {
        self.children().is_some_and(|children| !children.is_empty())
    }

    pub(super) fn children_mut(&mut self) -> Option<&mut Children> {
        match &mut self.content {
            Content::Directory(children) => Some(Arc::make_mut(children)),
            _ => None,
        }
    }

    /// Iterates over a file's blocks in order. Empty for a directory.
    pub fn iter_extents(&self) -> impl DoubleEndedIterator<Item = Extent> {
        self.iter_extents_from(0)
    }

    /// Iterates from the last block that starts at or before `offset`.
    pub fn iter_extents_from(&self, offset: u64) -> impl DoubleEndedIterator<Item = Extent> {
        let (single_extent, multiple_extents) = match &self.content {
            Content::Directory(_) | Content::NoBlocks => (None, &[][..]),
            &Content::OneBlock(block) => (Some(Extent { block, offset: 0 }), &[][..]),
            Content::Blocks(extents) if offset == 0 => (None, &extents[..]),
            Content::Blocks(extents) => {
                (None, &extents[extents.partition_point(|extent| extent.offset <= offset) - 1..])
            }
        };
        single_extent.into_iter().chain(multiple_extents.iter().copied())
    }

    pub fn get_last_extent(&self) -> Option<Extent> {
        self.iter_extents().next_back()
    }

    pub fn count_blocks(&self) -> usize {
        self.iter_extents().size_hint().0
    }

    pub(super) fn push_block(&mut self, extent: Extent) {
        match &mut self.content {
            Content::Directory(_) => {}
            Content::NoBlocks => self.content = Content::OneBlock(extent.block),
            &mut Content::OneBlock(block) => {
                self.content = Content::Blocks(Arc::new(vec![Extent { block, offset: 0 }, extent]));
            }
            Content::Blocks(extents) => Arc::make_mut(extents).push(extent),
        }
    }

    pub(super) fn pop_block(&mut self) -> Option<BlockId> {
        let last_extent = self.get_last_extent()?;
        match &mut self.content {
            Content::Blocks(extents) if extents.len() > 1 => drop(Arc::make_mut(extents).pop()),
            content => *content = Content::NoBlocks,
        }
        Some(last_extent.block)
    }
}
