//! Combines a replica's chunk checksums into one, for a file's checksum.
//!
//! The result is in the checksum type and chunk size of the block's writer. Unless those are the
//! stored ones, the chunk checksums are computed from the verified data.

use std::io;

use md5::{Digest, Md5};
use mini_dfs_protocol::checksum::{CHECKSUM_BYTES, CHUNK_BYTES, Checksum};
use mini_dfs_protocol::messages::{
    BlockChecksum, BlockChecksumType, BlockOpResponse, ChecksumType, OpBlockChecksum,
};
use mini_dfs_protocol::{BlockId, GenerationStamp};

use super::connection::Connection;
use crate::DatanodeContext;
use crate::block_receiver::build_success;
use crate::error::{DatanodeError, Result};
use crate::store::ReplicaStore;

pub(super) fn serve_checksum(peer: &mut Connection<'_>, op: &OpBlockChecksum) -> io::Result<()> {
    let id = op.header.block.id();
    match compute_block_checksum(peer.node, op).map(Some) {
        Ok(checksum) => peer.send_response(&BlockOpResponse { checksum, ..build_success() }),
        Err(error) => peer.reject_op(format_args!("the checksum of {id}"), error),
    }
}

fn compute_block_checksum(node: &DatanodeContext, op: &OpBlockChecksum) -> Result<BlockChecksum> {
    let options = op.options.unwrap_or_default();
    if options.stripe_length() > 0 {
        return Err(DatanodeError::Unsupported("erasure coding"));
    }
    let (id, stamp) = node.validate_block(&op.header.block)?;
    let (_, visible_length) = node.store.get_visible_replica(id, stamp)?;
    let length = op.header.block.num_bytes.unwrap_or(visible_length).min(visible_length);
    let handle_error = |error: &DatanodeError| node.handle_read_error(id, error);
    let checksum = node.store.get_writer_checksum(id, stamp).inspect_err(handle_error)?;
    let prefix = ReplicaPrefix { store: &node.store, id, stamp, length };
    let value = match options.kind() {
        BlockChecksumType::Md5Crc => prefix.compute_md5(checksum),
        BlockChecksumType::CompositeCrc => prefix.compute_composite_crc(checksum),
    };
    Ok(BlockChecksum {
        chunk_bytes: checksum.chunk_bytes() as u32,
        chunks: (checksum.get_checksums_len(visible_length as usize) / CHECKSUM_BYTES) as u64,
        value: value.inspect_err(handle_error)?,
        kind: Some(checksum.to_spec().kind),
        options: op.options,
    })
}

/// The first `length` bytes of a replica.
struct ReplicaPrefix<'store> {
    store: &'store ReplicaStore,
    id: BlockId,
    stamp: GenerationStamp,
    length: u64,
}

impl ReplicaPrefix<'_> {
    fn compute_md5(&self, checksum: Checksum) -> Result<Vec<u8>> {
        let mut md5 = Md5::new();
        if checksum.kind() != ChecksumType::Null {
            self.visit_checksums(checksum, |checksums, _| md5.update(checksums))?;
        }
        Ok(md5.finalize().to_vec())
    }

    fn compute_composite_crc(&self, checksum: Checksum) -> Result<Vec<u8>> {
        if checksum.kind() == ChecksumType::Null {
            let cause = "a block with checksum type NULL has no COMPOSITE_CRC";
            return Err(io::Error::other(cause).into());
        }
        // The result does not depend on the chunk size, so the stored CRC32Cs can be used.
        let (checksum, mut crc) = (checksum.with_default_chunk_size(), 0);
        self.visit_checksums(checksum, |checksums, data_bytes| {
            let (whole, partial) = checksums.split_at(data_bytes / CHUNK_BYTES * CHECKSUM_BYTES);
            crc = checksum.compose_crc(crc, whole, CHUNK_BYTES as u64);
            crc = checksum.compose_crc(crc, partial, (data_bytes % CHUNK_BYTES) as u64);
        })?;
        Ok(crc.to_be_bytes().into())
    }

    /// Passes the checksums of consecutive ranges to `visit`, each with its length in data bytes.
    /// Only the last range may end inside a chunk.
    fn visit_checksums(
        &self,
        checksum: Checksum,
        mut visit: impl FnMut(&[u8], usize),
    ) -> Result<()> {
        let Self { store, id, stamp, length } = *self;
        if checksum == Checksum::DEFAULT {
            visit(&store.read_checksums(id, stamp, length)?, length as usize);
            return Ok(());
        }
        let mut reader = store.open_reader(id, stamp, 0..length)?;
        let (mut slice, mut pending, mut checksums) = (Vec::new(), Vec::new(), Vec::new());
        let mut visit_data = |data: &[u8]| {
            checksums.clear();
            checksum.compute(data, &mut checksums);
            visit(&checksums, data.len());
        };
        while reader.read_next_verified(&mut slice)? {
            pending.extend_from_slice(&slice);
            let whole_chunk_bytes = pending.len() - pending.len() % checksum.chunk_bytes();
            visit_data(&pending[..whole_chunk_bytes]);
            pending.drain(..whole_chunk_bytes);
        }
        visit_data(&pending);
        Ok(())
    }
}
