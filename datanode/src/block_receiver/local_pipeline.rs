//! The replicas that one receiver writes: its own datanode's, and those of the colocated datanodes
//! that follow it in the pipeline. Each is a separate file with the same bytes.
//!
//! HDFS has no equivalent: its datanodes always forward through a socket.

use std::io::{self, Read};

use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::messages::{OpWriteBlock, WriteStage};
use mini_dfs_protocol::transfer::{HEARTBEAT_SEQNO, PacketPrefix};
use mini_dfs_protocol::{BlockId, GenerationStamp, invalid_data};

use super::error::{PipelineError, Result};
use crate::DatanodeError;
use crate::store::{ReplicaStore, ReplicaWriter};

/// The parts of a datanode that a write pipeline uses.
pub trait PipelineNode: Sync {
    /// Returns the datanode's replica store.
    fn store(&self) -> &ReplicaStore;

    /// Reports the durable state of the replica of `block_id` to the namenode.
    fn report_replica(&self, block_id: BlockId);

    /// Handles a failure to open the replica of `block_id`, which may be corrupt.
    fn handle_open_error(&self, block_id: BlockId, error: &DatanodeError);

    /// Calls `run_task` on each of `tasks`, which wait for the disk and may run in parallel.
    fn run_disk_tasks<T>(
        tasks: impl ExactSizeIterator<Item = T> + Send,
        run_task: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()>;
}

/// The state that the received bytes must reach before their packet is acknowledged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// The bytes are in the replica's write buffer.
    Buffered,
    /// The bytes are in the file, where they are readable and survive a process crash.
    Flushed,
    /// The bytes are on disk, where they survive a power loss.
    Synced,
    /// The bytes are on disk in a finalized replica that has been reported to the namenode.
    Finalized,
}

/// The open replicas of one block on consecutive datanodes of a pipeline.
pub struct LocalPipeline<'node, N> {
    block_id: BlockId,
    /// The datanodes in pipeline order. The list is never empty.
    pub(super) nodes: Vec<&'node N>,
    /// One writer for each of `nodes` while the replicas are open, and otherwise empty.
    pub(super) writers: Vec<ReplicaWriter<'node>>,
}

/// Returns whether colocated datanodes may write the block of `op` in one [`LocalPipeline`]. Only a
/// new block qualifies, because the replicas must start out identical.
pub fn allows_local_pipeline(op: &OpWriteBlock) -> bool {
    op.stage == WriteStage::SetupCreate as i32
}

impl<'node, N: PipelineNode> LocalPipeline<'node, N> {
    pub(super) fn new(block_id: BlockId, nodes: Vec<&'node N>) -> Self {
        Self { block_id, nodes, writers: Vec::new() }
    }

    /// Returns the open replicas.
    pub fn writers(&self) -> &[ReplicaWriter<'node>] {
        &self.writers
    }

    /// Opens every replica, or none. A close recovery finalizes and reports them instead.
    pub(super) fn open(&mut self, op: &OpWriteBlock, checksum: Checksum) -> Result<()> {
        let mut writers = Vec::new();
        for (index, &node) in self.nodes.iter().enumerate() {
            let writer = open_replica(node.store(), op)
                .inspect_err(|error| node.handle_open_error(self.block_id, error));
            match writer.map_err(PipelineError::at_index(index))? {
                Some(writer) => writers.push_mut(writer).set_writer_checksum(checksum),
                None => node.report_replica(self.block_id),
            }
        }
        self.writers = writers;
        Ok(())
    }

    /// See [`ReplicaWriter::receive`]. `fill` writes the first replica's buffer, which is then
    /// copied to the others.
    pub(super) fn receive(
        &mut self,
        length: usize,
        checksums: &[u8],
        mut fill: impl FnMut(&mut [u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        let (first, others) = self.writers.split_first_mut().expect("the replicas are open");
        first.receive(length, checksums, |data, checksums| {
            fill(data, checksums)?;
            for (writer, index) in others.iter_mut().zip(1..) {
                let mut unread = &*data;
                let result =
                    writer.receive(data.len(), checksums, |copy, _| unread.read_exact(copy));
                result.map_err(PipelineError::at_index(index))?;
            }
            Ok(())
        })
    }

    /// Appends the part of a packet's verified `data` that the replicas lack. A client resends
    /// bytes after a flush inside a chunk, and after a pipeline recovery.
    pub(super) fn append(&mut self, header: &PacketPrefix, data: &[u8]) -> Result<()> {
        let (offset, length, block_id) = (header.offset_in_block, self.length(), self.block_id);
        let Some(resent_bytes) = length.checked_sub(offset) else {
            let cause = format!("packet has offset {offset}, but {block_id} has {length} bytes");
            return Err(invalid_data(cause).into());
        };
        if header.seqno == HEARTBEAT_SEQNO {
            return Ok(());
        }
        let new_data = data.get(resent_bytes as usize..).unwrap_or_default();
        self.for_each_writer(|writer| writer.append(new_data))
    }

    pub(super) fn length(&self) -> u64 {
        self.writers[0].length()
    }

    /// Brings all received bytes to `durability` in every replica.
    pub fn persist(&mut self, durability: Durability) -> Result<()> {
        match durability {
            Durability::Buffered => Ok(()),
            Durability::Flushed => self.for_each_writer(ReplicaWriter::flush),
            Durability::Synced => {
                N::run_disk_tasks(self.writers.iter_mut().enumerate(), |(index, writer)| {
                    writer.sync().map_err(PipelineError::at_index(index))
                })
            }
            Durability::Finalized => {
                N::run_disk_tasks(self.writers.drain(..).enumerate(), |(index, writer)| {
                    let replica = writer.finalize().map_err(PipelineError::at_index(index))?;
                    self.nodes[index].report_replica(replica.id);
                    Ok(())
                })
            }
        }
    }

    fn for_each_writer(
        &mut self,
        operation: impl Fn(&mut ReplicaWriter<'node>) -> io::Result<()>,
    ) -> Result<()> {
        let mut results = self.writers.iter_mut().map(operation).enumerate();
        results.try_for_each(|(index, result)| result.map_err(PipelineError::at_index(index)))
    }
}

/// Returns `None` for a close-recovery request: the replica is finalized here, and no packets
/// follow.
fn open_replica<'store>(
    store: &'store ReplicaStore,
    op: &OpWriteBlock,
) -> Result<Option<ReplicaWriter<'store>>, DatanodeError> {
    let (block_id, stamp) = (op.header.base.block.id(), op.header.base.block.stamp());
    // A client may append without incrementing the generation stamp.
    let stamps = stamp..=stamp.max(GenerationStamp(op.latest_generation_stamp));
    let acked_length = op.min_bytes_received;
    match WriteStage::try_from(op.stage) {
        Ok(WriteStage::SetupCreate) => store.create_replica(block_id, stamp).map(Some),
        Ok(WriteStage::SetupAppend | WriteStage::SetupAppendRecovery) => {
            store.reopen_replica(block_id, stamps, acked_length..=acked_length).map(Some)
        }
        Ok(WriteStage::SetupStreamingRecovery) => {
            store.reopen_replica(block_id, stamps, acked_length..=u64::MAX).map(Some)
        }
        Ok(WriteStage::CloseRecovery) => {
            store.finalize_replica(block_id, stamps, acked_length).map(|_| None)
        }
        _ => Err(invalid_data(format!("write stage {} is not a setup stage", op.stage)).into()),
    }
}
