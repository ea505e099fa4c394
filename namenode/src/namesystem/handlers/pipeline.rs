//! Handlers for the block under construction: `fsync` and pipeline recovery.

use mini_dfs_protocol::messages::*;
use mini_dfs_scheduler::placement;

use super::RpcHandler;
use crate::config::REPLICATION_RANGE;
use crate::context::{RpcResult, reject};
use crate::namespace::{Block, Edit, UnderConstructionRecord};
use crate::table::Slot;

impl RpcHandler<'_> {
    /// Logs a lower bound for the length of the last block.
    pub fn sync_file(&mut self, request: FsyncRequest) -> RpcResult<Empty> {
        let file = self.check_lease(&request.src, request.file_id(), &request.client_name)?;
        if let Some(block) = self.namespace.get_open_block(file)
            && let Some(record) = self.namespace.blocks().get_open_record(block.id)
        {
            let length =
                self.clamp_length(file, block, request.last_block_length().try_into().unwrap_or(0));
            let record = UnderConstructionRecord { is_flushed: true, ..record.clone() };
            let file = self.namespace[file].id;
            self.log_edit(Edit::UpdateLastBlock { file, stamp: block.stamp, length, record });
        }
        Ok(Empty {})
    }

    pub fn get_additional_datanode(
        &mut self,
        request: GetAdditionalDatanodeRequest,
    ) -> RpcResult<BlockResponse> {
        self.check_lease(&request.src, request.file_id(), &request.client_name)?;
        let (file, block) = self.check_block_lease(&request.block, &request.client_name)?;
        let (datanodes, commands) = (&self.datanode_manager, &self.block_manager.commands);
        let mut hosts = datanodes.resolve_pipeline(request.existing.iter().map(|node| &node.id))?;
        let excluded = datanodes.find_registered(&request.excluded);
        let replication =
            hosts.len() + u64::from(request.count).min(*REPLICATION_RANGE.end()) as usize;
        let placement = placement::Request { replication, existing: &hosts, ..Default::default() };
        let block_size = self.namespace.get_attributes(file).block_size;
        let is_allowed = |host| !excluded.contains(&host) && !commands.is_deleting(host, block.id);
        hosts.extend(datanodes.choose_targets(placement, is_allowed, block_size, self.now));
        let located_block = self.get_view().locate_block(block, 0, &hosts);
        Ok(BlockResponse { block: LocatedBlock { block: request.block, ..located_block } })
    }

    /// Allocates a generation stamp without assigning it to the block, because the Go client calls
    /// this after every block and ignores the response.
    pub fn update_block_for_pipeline(
        &mut self,
        request: UpdateBlockForPipelineRequest,
    ) -> RpcResult<BlockResponse> {
        let (_, block) = self.check_block_lease(&request.block, &request.client_name)?;
        let stamp = self.namesystem.allocate_stamp();
        let block = Block { stamp, length: request.block.num_bytes(), ..block };
        Ok(BlockResponse { block: self.get_view().locate_block(block, 0, &[]) })
    }

    /// Assigns the new generation stamp. Replicas without it become stale.
    pub fn update_pipeline(&mut self, request: UpdatePipelineRequest) -> RpcResult<Empty> {
        let UpdatePipelineRequest { client_name, old_block, new_block, datanodes, .. } = &request;
        let (file, block) = self.check_block_lease(old_block, client_name)?;
        let (hosts, stamp) =
            (self.datanode_manager.resolve_pipeline(datanodes.iter())?, new_block.stamp());
        let is_new_stamp = block.stamp < stamp && stamp < self.namespace.next_ids().stamp;
        if new_block.id() != block.id || !is_new_stamp || hosts.is_empty() {
            let expected = "the same id, a newly allocated generation stamp and a datanode";
            return reject!(Io, "Cannot update {old_block} to {new_block}: expected {expected}");
        }
        let length = self.clamp_length(file, block, new_block.num_bytes());
        self.namesystem.update_last_block(file, Block { stamp, length, ..block }, hosts, false);
        Ok(Empty {})
    }

    /// Limits a reported `length` to the block size of `file`, and never shortens `block`.
    fn clamp_length(&self, file: Slot, block: Block, length: u64) -> u64 {
        block.length.max(length.min(self.namespace.get_attributes(file).block_size))
    }

    /// Returns a block under construction and its file, if `client` has the lease. Renews the
    /// lease.
    fn check_block_lease(
        &mut self,
        block: &ExtendedBlock,
        client: &str,
    ) -> RpcResult<(Slot, Block)> {
        let open_record = self.namespace.blocks().under_construction().get(&block.id());
        let file = open_record.and_then(|&(file, _)| self.namespace.find_inode(file));
        let Some((file, stored_block)) = file.zip(self.namespace.blocks().get(block.id())) else {
            return reject!(Io, "{block} does not exist or is not under Construction");
        };
        let holder = self.namesystem.namespace.get_lease_holder(file);
        let leases = &mut self.namesystem.lease_manager;
        if holder.is_some_and(|holder| leases.renew_if_holder(holder, client, self.now)) {
            return Ok((file, stored_block));
        }
        reject!(LeaseExpired, "Lease mismatch: {block} is accessed by a non lease holder {client}")
    }
}
