//! Handlers that change the blocks of a closed file: `append`, `truncate` and `setReplication`.

use mini_dfs_protocol::ExceptionClass::AlreadyBeingCreated;
use mini_dfs_protocol::acl::Access;
use mini_dfs_protocol::messages::*;
use mini_dfs_scheduler::topology::HostId;

use super::RpcHandler;
use super::create::check_replication;
use super::write::check_block_count;
use crate::context::{RpcResult, reject, validate_identifier};
use crate::lease_manager::RecoverLeaseOp;
use crate::namespace::{Block, Edit};

impl RpcHandler<'_> {
    pub fn append_file(&mut self, request: AppendRequest) -> RpcResult<AppendResponse> {
        let AppendRequest { src, client_name, .. } = &request;
        let holder = validate_identifier("the client name", client_name)?;
        let path = self.as_user().resolve_path(src)?;
        if path.get_inode().is_some_and(|slot| self.namespace[slot].is_directory()) {
            return reject!(
                FileAlreadyExists,
                "Cannot append to directory {src}; already exists as a directory."
            );
        }
        self.as_user().check_access(path.get_inode(), Access::WRITE)?;
        let address = &self.peer.address;
        let template = format!("Failed to append to non-existent file {{}} for client {address}");
        let file = self.namespace.require_inode(&path, &template)?;
        let operation = RecoverLeaseOp { name: "APPEND_FILE", src, client_name, peer: self.peer };
        self.ensure_closed(file, operation)?;

        let block_size = self.namespace.get_attributes(file).block_size;
        let last = self.namespace[file].get_last_extent();
        let block = match last.map(|last| (self.namespace.get_block(last), last.offset)) {
            Some((last, offset)) if request.flag() & CREATE_FLAG_NEW_BLOCK != 0 => {
                Some(self.get_view().locate_block(last, offset, &[]))
            }
            Some((last, offset)) if last.length < block_size => {
                let hosts = self.choose_reopen_pipeline(last, "append", src)?;
                self.namesystem.update_last_block(file, last, hosts.clone(), false);
                Some(self.get_view().locate_block(last, offset, &hosts))
            }
            _ => None,
        };
        self.open_file(file, holder);
        Ok(AppendResponse { block, status: Some(self.get_writer_status(file)) })
    }

    pub fn truncate_file(&mut self, request: TruncateRequest) -> RpcResult<BoolResponse> {
        let TruncateRequest { ref src, new_length, ref client_name } = request;
        if let length @ ..0 = new_length.cast_signed() {
            return reject!(
                HadoopIllegalArgument,
                "Cannot truncate to a negative file size: {length}."
            );
        }
        let file = self.as_user().resolve_file(src, Access::WRITE)?;
        let operation = RecoverLeaseOp { name: "TRUNCATE_FILE", src, client_name, peer: self.peer };
        let last = self.namespace[file].get_last_extent();
        let record = last.and_then(|last| self.namespace.blocks().get_open_record(last.block));
        if record.is_some_and(|record| record.is_truncating) {
            if new_length == self.namespace.get_file_length(file) {
                return Ok(BoolResponse { result: false });
            }
            return operation.reject(AlreadyBeingCreated, &format!("{src} is being truncated."));
        }
        self.ensure_closed(file, operation)?;
        let old_length = self.namespace.get_file_length(file);
        if new_length > old_length {
            let sizes = format!("Current size: {old_length}, truncate size: {new_length}.");
            return reject!(
                HadoopIllegalArgument,
                "Cannot truncate to a larger file size. {sizes}"
            );
        }
        if new_length == old_length {
            return Ok(BoolResponse { result: true });
        }

        let (id, extents) = (self.namespace[file].id, || self.namespace[file].iter_extents().rev());
        let removed_count = extents().take_while(|extent| extent.offset >= new_length).count();
        let last =
            extents().nth(removed_count).map(|last| (self.namespace.get_block(last), last.offset));
        let partial_block = match last {
            Some((block, offset)) if offset + block.length > new_length => {
                let hosts = self.choose_reopen_pipeline(block, "truncate", src)?;
                Some((Block { length: new_length - offset, ..block }, hosts))
            }
            _ => None,
        };
        let result = partial_block.is_none();
        (0..removed_count).for_each(|_| self.log_edit(Edit::RemoveLastBlock { file: id }));
        self.update_mtime(file);
        if let Some((block, hosts)) = partial_block {
            self.namesystem.update_last_block(file, block, hosts, true);
            self.namesystem.recover_file(file, self.now);
        }
        Ok(BoolResponse { result })
    }

    /// Returns the responsive datanodes of the complete `block`. Other replicas will become stale.
    fn choose_reopen_pipeline(
        &self,
        block: Block,
        operation: &str,
        src: &str,
    ) -> RpcResult<Vec<HostId>> {
        let mut hosts = self.block_manager.find_responsive_hosts(self.get_view(), block.id);
        if hosts.is_empty() {
            let block = format!("lastBlock={}_{} of src={src}", block.id, block.stamp);
            return reject!(Io, "{operation}: {block} is not sufficiently replicated yet.");
        }
        self.datanode_manager.sort_by_distance(&mut hosts, self.peer, self.now);
        Ok(hosts)
    }

    pub fn set_replication(&mut self, request: SetReplicationRequest) -> RpcResult<BoolResponse> {
        check_replication(&request.src, request.replication)?;
        let slot = self.as_user().resolve_for(&request.src, Access::WRITE)?.get_inode();
        let file = slot.filter(|&slot| !self.namespace[slot].is_directory());
        if let Some(file) = file {
            let (inode, replication) = (&self.namespace[file], request.replication as u16);
            check_block_count(&request.src, inode.count_blocks(), replication)?;
            self.log_edit(Edit::SetReplication { file: inode.id, replication });
        }
        Ok(BoolResponse { result: file.is_some() })
    }
}
