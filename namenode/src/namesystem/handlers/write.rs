//! Handlers for writing a file: after `create`, `addBlock` for each block, then `complete`.
//!
//! The writer reports a block's length only with its next call. It may retry a call whose response
//! was lost, so both handlers detect a retry from the file's state.

use mini_dfs_protocol::messages::*;

use super::RpcHandler;
use crate::config::BLOCK_SIZE_RANGE;
use crate::context::{RpcResult, reject};
use crate::namespace::{Attributes, Block, Edit, NextIds};
use crate::table::Slot;

const MAX_BLOCKS_PER_FILE: usize = 200_000;
const MAX_REPLICAS_PER_FILE: usize = 600_000;

/// Checks that all of a file's locations will fit in one response.
pub fn check_block_count(path: &str, block_count: usize, replication: u16) -> RpcResult<()> {
    let max = MAX_BLOCKS_PER_FILE.min(MAX_REPLICAS_PER_FILE / usize::from(replication.max(1)));
    if block_count <= max {
        return Ok(());
    }
    let limit = format!("the limit of {max} blocks at replication {replication}");
    reject!(Io, "File {path} would exceed {limit}; use a larger dfs.blocksize")
}

impl RpcHandler<'_> {
    pub fn add_block(&mut self, request: AddBlockRequest) -> RpcResult<BlockResponse> {
        let previous_block = request.previous.as_ref();
        let file = self.check_lease(&request.src, request.file_id(), &request.client_name)?;
        let &Attributes { replication, block_size, .. } = self.namespace.get_attributes(file);
        let retried_block = self.find_retried_block(file, previous_block);
        if retried_block.is_none() {
            check_block_count(&request.src, self.namespace[file].count_blocks() + 1, replication)?;
        }
        // A retry gets the same targets, unless a namenode restart has lost them.
        let known_targets =
            retried_block.map(|block| self.block_manager.get_targets(self.get_view(), block.id));
        let (block, targets) =
            match retried_block.zip(known_targets).filter(|(_, targets)| !targets.is_empty()) {
                Some(allocation) => allocation,
                None => {
                    let layout = (replication.into(), block_size);
                    let targets = self
                        .datanode_manager
                        .choose_pipeline(&request, layout, self.peer, self.now)?;
                    let block = retried_block
                        .map_or_else(|| self.allocate_block(file, previous_block), Ok)?;
                    self.namesystem.update_last_block(file, block, targets.clone(), false);
                    (block, targets)
                }
            };
        let offset = self.namespace.get_file_length(file);
        Ok(BlockResponse { block: self.get_view().locate_block(block, offset, &targets) })
    }

    fn allocate_block(&mut self, file: Slot, previous: Option<&ExtendedBlock>) -> RpcResult<Block> {
        self.commit_last_block(file, previous)?;
        let NextIds { block: id, stamp, .. } = self.namespace.next_ids();
        self.log_edit(Edit::AddBlock { file: self.namespace[file].id, id, stamp, length: None });
        Ok(self.namespace.get_last_block(file).expect("the block was just added"))
    }

    /// Returns the last block of `file` if it is unwritten and follows `previous`.
    fn find_retried_block(&self, file: Slot, previous: Option<&ExtendedBlock>) -> Option<Block> {
        let last = self.namespace.get_open_block(file)?;
        let penultimate =
            self.namespace[file].iter_extents().nth_back(1).map(|extent| extent.block);
        let is_unwritten = self.block_manager.is_unwritten(self.get_view(), last);
        (is_unwritten && penultimate == previous.map(ExtendedBlock::id)).then_some(last)
    }

    /// Validates the writer's `reported` as the last block of `file`, and completes it with that
    /// length.
    fn commit_last_block(&mut self, file: Slot, reported: Option<&ExtendedBlock>) -> RpcResult<()> {
        let (open_block, inode_id) =
            (self.namespace.get_open_block(file), self.namespace[file].id.0);
        let reported = match (reported, open_block) {
            (Some(reported), _) => reported,
            (None, Some(Block { id, .. })) => {
                return reject!(Io, "Request omits the open last block {id} of inode {inode_id}");
            }
            (None, None) => return Ok(()),
        };
        let (id, length, last) =
            (reported.id(), reported.num_bytes(), self.namespace.get_last_block(file));
        let last = last.filter(|last| (last.id, last.stamp) == (id, reported.stamp()));
        match last.map(|last| last.length) {
            None => reject!(Io, "Block {reported} is not the last block of inode {inode_id}"),
            Some(_) if length > *BLOCK_SIZE_RANGE.end() => {
                let max = BLOCK_SIZE_RANGE.end();
                reject!(Io, "Block {reported} has {length} bytes, expected at most {max}")
            }
            // The stored length covers bytes that were closed or synced.
            Some(stored) if open_block.is_some() && length < stored => {
                reject!(Io, "Commit length is less than the stored one {length} vs. {stored}")
            }
            Some(_) if open_block.is_some() => {
                self.log_edit(Edit::CompleteBlock { id, length });
                Ok(())
            }
            Some(stored) if stored == length => Ok(()),
            Some(stored) => {
                reject!(Io, "Block {reported} has length {length} bytes, expected {stored}")
            }
        }
    }

    pub fn abandon_block(&mut self, request: AbandonBlockRequest) -> RpcResult<Empty> {
        let file = self.check_lease(&request.src, request.file_id(), &request.holder)?;
        // A block with acknowledged bytes is never removed.
        let is_removable = |last: Block| last.id == request.block.id() && last.length == 0;
        if self.namespace.get_open_block(file).is_some_and(is_removable) {
            self.log_edit(Edit::RemoveLastBlock { file: self.namespace[file].id });
        }
        Ok(Empty {})
    }

    pub fn complete_file(&mut self, request: CompleteRequest) -> RpcResult<BoolResponse> {
        let CompleteRequest { src, client_name, last: reported_block, .. } = &request;
        let file = self.namespace.resolve_writer_file(src, request.file_id(), client_name)?;
        let last = self.namespace.get_last_block(file);
        let is_same_block = last.map(|last| (last.id, last.stamp, last.length))
            == reported_block.as_ref().map(|last| (last.id(), last.stamp(), last.num_bytes()));
        if is_same_block && !self.namespace.is_open(file) {
            return Ok(BoolResponse { result: true });
        }

        self.check_lease(src, request.file_id(), client_name)?;
        self.commit_last_block(file, reported_block.as_ref())?;
        let result = last.is_none_or(|last| self.block_manager.is_stored(last.id));
        if result {
            self.namesystem.close_file(file, self.now);
        }
        Ok(BoolResponse { result })
    }
}
