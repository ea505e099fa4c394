//! The namenode calls of an open file: block allocation, pipeline updates, `fsync` and `complete`.

use std::fmt::Debug;
use std::time::{Duration, Instant};

use mini_dfs_protocol::ExceptionClass;
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::messages::{
    AbandonBlockRequest, AddBlockRequest, CompleteRequest, DatanodeInfo, ExtendedBlock,
    FsyncRequest, GetAdditionalDatanodeRequest, HdfsFileStatus, LocatedBlock,
    UpdateBlockForPipelineRequest, UpdatePipelineRequest,
};
use mini_dfs_protocol::rpc::Method;

use crate::{Error, Result};

/// The time for which a failed datanode is excluded from this writer's new pipelines.
const EXCLUSION_PERIOD: Duration = Duration::from_secs(60);
pub(super) const UNREPORTED_BLOCK: &str = "no datanode has reported the last block to the namenode";

/// A writer's access to the namenode.
pub trait Namenode {
    /// Sends `request` to the namenode. An error names `path`.
    fn call<M: Method + Debug>(&mut self, request: &M, path: &str) -> Result<M::Response>;

    /// Repeats `attempt` until it returns a value or an error. Returns `None` on timeout.
    fn retry<T>(&mut self, attempt: impl Fn(&mut Self) -> Result<Option<T>>) -> Result<Option<T>>;
}

/// A file whose lease this client holds.
#[derive(Debug)]
pub struct OpenFile {
    /// The absolute path.
    pub(super) path: String,
    /// The lease holder.
    pub(super) client_name: String,
    /// The checksum type and chunk size of the packets.
    pub(super) checksum: Checksum,
    /// The data length of a full packet: a multiple of the chunk size.
    pub(super) packet_bytes: usize,
    pub(super) file_id: Option<u64>,
    pub(super) block_bytes: u64,
    pub(super) min_pipeline_size: usize,
    pub(super) favored_nodes: Vec<String>,
    /// The latest block that has no pipeline.
    pub(super) previous_block: Option<ExtendedBlock>,
    /// The partial last block of an appended file, until its pipeline is set up.
    pub(super) append_block: Option<LocatedBlock>,
    exclusions: Vec<(DatanodeInfo, Instant)>,
}

impl OpenFile {
    /// Creates the state of a file that the namenode has opened with `status`.
    pub fn new(
        path: String,
        client_name: String,
        status: &HdfsFileStatus,
        packet_bytes: usize,
    ) -> Self {
        Self {
            path,
            client_name,
            checksum: Checksum::DEFAULT,
            packet_bytes,
            file_id: status.file_id,
            block_bytes: status.block_size(),
            min_pipeline_size: 0,
            favored_nodes: Vec::new(),
            previous_block: None,
            append_block: None,
            exclusions: Vec::new(),
        }
    }

    /// Sets the last block of an appended file. Writing continues in it unless it is full or
    /// `to_new_block` is set.
    pub fn set_last_block(&mut self, last_block: Option<LocatedBlock>, to_new_block: bool) {
        self.previous_block = last_block.as_ref().map(|last| last.block.clone());
        self.append_block =
            last_block.filter(|last| !to_new_block && last.block.num_bytes() < self.block_bytes);
    }

    pub(super) fn exclude_datanode(&mut self, datanode: DatanodeInfo, now: Instant) {
        self.exclusions.push((datanode, now + EXCLUSION_PERIOD));
    }

    pub(super) fn expire_exclusions(&mut self, now: Instant) {
        self.exclusions.retain(|&(_, expiry)| now < expiry);
    }

    /// Clears the excluded datanodes, and returns whether there were any.
    pub(super) fn clear_exclusions(&mut self) -> bool {
        !std::mem::take(&mut self.exclusions).is_empty()
    }

    fn list_excluded(&self) -> Vec<DatanodeInfo> {
        self.exclusions.iter().map(|(datanode, _)| datanode.clone()).collect()
    }

    /// Allocates the next block. Retries until the previous block is reported, since Apache's
    /// datanodes send the block report after the last ack.
    pub(super) fn add_block(&self, namenode: &mut impl Namenode) -> Result<LocatedBlock> {
        let request = AddBlockRequest {
            src: self.path.clone(),
            client_name: self.client_name.clone(),
            previous: self.previous_block.clone(),
            exclude_nodes: self.list_excluded(),
            file_id: self.file_id,
            favored_nodes: self.favored_nodes.clone(),
            flags: Vec::new(),
        };
        let located = namenode.retry(|namenode| match namenode.call(&request, &self.path) {
            Err(error) if error.remote_class() == Some(ExceptionClass::NotReplicatedYet) => {
                Ok(None)
            }
            result => result.map(|response| Some(response.block)),
        })?;
        let located = located.ok_or_else(|| self.build_error(UNREPORTED_BLOCK))?;
        if located.locations.is_empty() {
            let block_id = located.block.id();
            return Err(self.build_error(format!("addBlock returned {block_id} with no location")));
        }
        Ok(located)
    }

    pub(super) fn abandon_block(
        &self,
        namenode: &mut impl Namenode,
        block: ExtendedBlock,
    ) -> Result<()> {
        let (src, holder) = (self.path.clone(), self.client_name.clone());
        let request = AbandonBlockRequest { block, src, holder, file_id: self.file_id };
        namenode.call(&request, &self.path).map(drop)
    }

    /// Returns `located` with one more datanode if the cluster has one, or `None` if the namenode
    /// rejects the call. Apache HDFS can disable it, and a lost lease fails the next call too.
    pub(super) fn get_additional_datanode(
        &self,
        namenode: &mut impl Namenode,
        located: &LocatedBlock,
    ) -> Result<Option<LocatedBlock>> {
        let request = GetAdditionalDatanodeRequest {
            src: self.path.clone(),
            block: located.block.clone(),
            existing: located.locations.clone(),
            excluded: self.list_excluded(),
            count: 1,
            client_name: self.client_name.clone(),
            existing_storage_ids: located.storage_ids.clone(),
            file_id: self.file_id,
        };
        match namenode.call(&request, &self.path) {
            Err(Error::Remote(_)) => Ok(None),
            result => result.map(|response| Some(response.block)),
        }
    }

    /// Returns `block` with a new generation stamp and token.
    pub(super) fn update_block_for_pipeline(
        &self,
        namenode: &mut impl Namenode,
        block: ExtendedBlock,
    ) -> Result<LocatedBlock> {
        let request =
            UpdateBlockForPipelineRequest { block, client_name: self.client_name.clone() };
        Ok(namenode.call(&request, &self.path)?.block)
    }

    /// Sets the generation stamp of `located` to `new_stamp`, and commits it and the datanodes.
    pub(super) fn update_pipeline(
        &self,
        namenode: &mut impl Namenode,
        located: &mut LocatedBlock,
        new_stamp: u64,
    ) -> Result<()> {
        let old_block = located.block.clone();
        located.block.generation_stamp = new_stamp;
        let request = UpdatePipelineRequest {
            client_name: self.client_name.clone(),
            old_block,
            new_block: located.block.clone(),
            datanodes: located.locations.iter().map(|info| info.id.clone()).collect(),
            storage_ids: located.storage_ids.clone(),
        };
        namenode.call(&request, &self.path).map(drop)
    }

    pub(super) fn fsync(&self, namenode: &mut impl Namenode, last_block_length: u64) -> Result<()> {
        let request = FsyncRequest {
            src: self.path.clone(),
            client_name: self.client_name.clone(),
            last_block_length: Some(last_block_length.cast_signed()),
            file_id: self.file_id,
        };
        namenode.call(&request, &self.path).map(drop)
    }

    /// Closes the file. Retries until the last block is reported and `complete` succeeds.
    pub(super) fn complete(&self, namenode: &mut impl Namenode) -> Result<()> {
        let closed = namenode.retry(|namenode| Ok(self.try_complete(namenode)?.then_some(())))?;
        closed.ok_or_else(|| self.build_error(UNREPORTED_BLOCK))
    }

    /// Returns whether the namenode has closed the file.
    pub(super) fn try_complete(&self, namenode: &mut impl Namenode) -> Result<bool> {
        let request = CompleteRequest {
            src: self.path.clone(),
            client_name: self.client_name.clone(),
            last: self.previous_block.clone(),
            file_id: self.file_id,
        };
        Ok(namenode.call(&request, &self.path)?.result)
    }

    pub(super) fn build_error(&self, cause: impl Into<String>) -> Error {
        Error::Write { path: self.path.clone(), cause: cause.into() }
    }
}
