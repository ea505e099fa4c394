//! Gets the visible length of a block under construction from its datanodes, since the namenode
//! does not track that length.

use std::io;

use mini_dfs_net::{RpcClient, RpcError};
use mini_dfs_protocol::ExceptionClass;
use mini_dfs_protocol::messages::{
    CLIENT_DATANODE_PROTOCOL, DatanodeId, GetReplicaVisibleLengthRequest, LocatedBlock,
    LocatedBlocks,
};

use crate::connections::format_datanode_error;
use crate::status::find_unsupported_content;
use crate::{Client, Error, FileBlocks, Result};

impl Client {
    /// Returns the file's blocks, with the last extended to its flushed length.
    pub(crate) fn resolve_visible_blocks(
        &self,
        path: String,
        mut located: LocatedBlocks,
    ) -> Result<FileBlocks> {
        if let Some(feature) = find_unsupported_content(&located) {
            return Err(Error::Unsupported { path, feature });
        }
        if let Some(last) = located.last_block.as_mut().filter(|_| !located.is_last_block_complete)
        {
            match self.find_visible_length(last) {
                Ok(length) => last.block.num_bytes = Some(length),
                Err(causes) => {
                    let offset = located.file_length;
                    return Err(FileBlocks::new(path, located)?.build_read_error(offset, &causes));
                }
            }
        }
        FileBlocks::new(path, located)
    }

    /// Returns the visible length of `block`, or else the error of each datanode.
    fn find_visible_length(&self, block: &LocatedBlock) -> Result<u64, Vec<String>> {
        let (mut causes, mut missing_count) = (Vec::new(), 0);
        let expected = block.block.num_bytes();
        let request = GetReplicaVisibleLengthRequest { block: block.block.clone() };
        let request_length = |id| Ok(self.create_datanode_client(id)?.call(&request)?.length);
        for info in &block.locations {
            let error = match request_length(&info.id) {
                Ok(length) if length >= expected => return Ok(length),
                // This replica lost flushed bytes in a crash. Another replica may have them.
                Ok(length) => {
                    io::Error::other(format!("the replica has {length} bytes, expected {expected}"))
                }
                Err(RpcError::Io(error)) => error,
                Err(RpcError::Remote(exception)) => {
                    missing_count +=
                        usize::from(exception.get_class() == Some(ExceptionClass::ReplicaNotFound));
                    io::Error::other(exception)
                }
            };
            causes.push(format_datanode_error(&info.id, &error));
        }
        // The block is allocated, but the writer has not yet set up its pipeline.
        let is_unwritten = missing_count > 0 && missing_count == causes.len() && expected == 0;
        is_unwritten.then_some(0).ok_or(causes)
    }

    fn create_datanode_client(&self, id: &DatanodeId) -> io::Result<RpcClient> {
        let endpoint = self.shared.connections.resolve_endpoint(id, id.ipc_port)?;
        let timeout = self.shared.config.datanode_timeout;
        Ok(RpcClient::new(endpoint, CLIENT_DATANODE_PROTOCOL, self.user(), timeout))
    }
}
