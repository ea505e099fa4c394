//! Hadoop's file checksum (`getFileChecksum`), combined from the block checksums that the datanodes
//! compute.

use std::io;

use md5::{Digest, Md5};
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::invalid_data;
use mini_dfs_protocol::messages::{
    BlockChecksum, BlockChecksumOptions, BlockChecksumType, ChecksumSpec, ChecksumType, DatanodeId,
    GetBlockLocationsRequest, LocatedBlock, OpBlockChecksum,
};
use mini_dfs_protocol::transfer::Op;

use crate::config::ChecksumMode;
use crate::connections::{check_response, format_datanode_error};
use crate::{Client, Error, Result};

/// The minimum length of the MD5 input. Hadoop digests its whole buffer of block checksums, whose
/// capacity doubles from this size.
const MIN_DIGESTED_BYTES: usize = 32;

/// A file checksum, with Hadoop's algorithm name and serialization.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChecksum {
    /// The algorithm name, such as `MD5-of-0MD5-of-512CRC32C` or `COMPOSITE-CRC32C`.
    pub algorithm: String,
    /// The serialized checksum: 28 bytes for MD5MD5CRC, and 4 for COMPOSITE_CRC.
    pub bytes: Vec<u8>,
}

impl FileChecksum {
    /// Combines the concatenated MD5 `values` of the blocks, which have `chunks` chunks each.
    fn from_md5_values(mut values: Vec<u8>, chunk_bytes: u32, chunks: u64, crc: &str) -> Self {
        values.resize(values.len().next_power_of_two().max(MIN_DIGESTED_BYTES), 0);
        let digest = Md5::digest(values);
        let bytes = [&chunk_bytes.to_be_bytes()[..], &chunks.to_be_bytes(), &digest].concat();
        Self { algorithm: format!("MD5-of-{chunks}MD5-of-{chunk_bytes}{crc}"), bytes }
    }
}

impl Client {
    /// The value of `dfs.checksum.combine.mode`.
    pub fn checksum_mode(&self) -> ChecksumMode {
        self.shared.config.checksum_mode
    }

    /// The value of `dfs.bytes-per-checksum`. A new file's block size must be a multiple of it.
    pub fn bytes_per_checksum(&self) -> usize {
        self.shared.config.checksum.chunk_bytes()
    }

    /// Returns the checksum of `path`. The datanodes compute it, so no file data is transferred.
    /// [`ChecksumMode::Md5Md5Crc`] can fail with [`Error::NoChecksum`].
    pub fn get_file_checksum(&self, path: &str, mode: ChecksumMode) -> Result<FileChecksum> {
        let file = self.get_blocks(path)?;

        let fetch_checksum = |block: &LocatedBlock| {
            let mut causes = Vec::new();
            for info in &block.locations {
                match self.fetch_block_checksum(block, &info.id, mode) {
                    Ok(checksum) => return Ok((checksum, block.block.num_bytes())),
                    Err(cause) => causes.push(format_datanode_error(&info.id, &cause)),
                }
            }
            Err(file.build_read_error(block.offset, &causes))
        };
        let block_checksums = file.blocks.iter().map(fetch_checksum).collect::<Result<Vec<_>>>()?;
        let combined = combine_checksums(&block_checksums, mode);
        let combined = combined.map_err(|cause| file.build_read_error(0, &[cause.to_string()]))?;
        combined.ok_or_else(|| Error::NoChecksum(file.path.clone()))
    }

    /// Returns the checksum type and chunk size of `block`, from the first datanode that responds.
    pub(crate) fn query_writer_checksum(&self, block: &LocatedBlock) -> Option<Checksum> {
        // The response for an empty range has the type and chunk size, and needs no computation.
        let mut empty_range = block.clone();
        empty_range.block.num_bytes = Some(0);
        block.locations.iter().find_map(|info| {
            let result = self.fetch_block_checksum(&empty_range, &info.id, ChecksumMode::Md5Md5Crc);
            parse_writer_checksum(&result.ok()?).ok()
        })
    }

    /// Like `query_writer_checksum`, for the block that contains `offset`. Requires read
    /// permission.
    pub(crate) fn query_writer_checksum_at(&self, path: &str, offset: u64) -> Option<Checksum> {
        let request = GetBlockLocationsRequest { src: path.to_owned(), offset, length: 1 };
        let located = self.call(&request, path).ok()?.locations?;
        self.query_writer_checksum(located.blocks.first()?)
    }

    fn fetch_block_checksum(
        &self,
        block: &LocatedBlock,
        datanode: &DatanodeId,
        mode: ChecksumMode,
    ) -> io::Result<BlockChecksum> {
        let (kind, value_bytes) = match mode {
            ChecksumMode::Md5Md5Crc => (BlockChecksumType::Md5Crc, 16),
            ChecksumMode::CompositeCrc => (BlockChecksumType::CompositeCrc, 4),
        };
        let op = Op::BlockChecksum(Box::new(OpBlockChecksum {
            header: self.build_operation_header(block).base,
            options: Some(BlockChecksumOptions { kind: Some(kind.into()), stripe_length: None }),
        }));
        let (response, connection) = self.shared.connections.send_op(datanode, &op)?;
        check_response(&response)?;
        self.shared.connections.return_to_pool(datanode, connection);
        let checksum = response.checksum.filter(|checksum| checksum.value.len() == value_bytes);
        checksum.ok_or_else(|| {
            invalid_data(format!("the response has no {kind:?} checksum of {value_bytes} bytes"))
        })
    }
}

fn parse_writer_checksum(response: &BlockChecksum) -> io::Result<Checksum> {
    let kind = response
        .kind
        .ok_or_else(|| invalid_data("BlockChecksum has no checksum type (crcType)"))?;
    Checksum::from_spec(&ChecksumSpec { kind, bytes_per_checksum: response.chunk_bytes })
}

/// Combines each block's checksum and length. Returns `None` where Hadoop's client returns `null`.
fn combine_checksums(
    checksums: &[(BlockChecksum, u64)],
    mode: ChecksumMode,
) -> io::Result<Option<FileChecksum>> {
    let Some((first, _)) = checksums.first() else {
        return Ok(Some(FileChecksum::from_md5_values(Vec::new(), 0, 0, "CRC32")));
    };
    let checksum = parse_writer_checksum(first)?;
    let (name, chunk_bytes) = (checksum.get_type_name(), first.chunk_bytes);
    let has_one_crc_type = checksum.kind() != ChecksumType::Null
        && checksums.iter().all(|(block, _)| block.kind == first.kind);
    if mode == ChecksumMode::Md5Md5Crc {
        let mut chunk_sizes = checksums.iter().map(|(block, _)| block.chunk_bytes);
        if let Some(other) = chunk_sizes.find(|&size| size != chunk_bytes) {
            return Err(invalid_data(format!(
                "MD5MD5CRC requires one dfs.bytes-per-checksum, but the blocks have \
                 {chunk_bytes} and {other}"
            )));
        }
        let chunks = if checksums.len() > 1 { first.chunks } else { 0 };
        let values = checksums.iter().flat_map(|(block, _)| block.value.clone()).collect();
        let combined = FileChecksum::from_md5_values(values, chunk_bytes, chunks, name);
        return Ok(has_one_crc_type.then_some(combined));
    }
    if !has_one_crc_type {
        let message = "COMPOSITE_CRC requires that all blocks use CRC32C, or all use CRC32";
        return Err(invalid_data(format!("{message}; the first block uses {name}")));
    }
    let compose_crc = |crc, (block, length): &(BlockChecksum, u64)| {
        checksum.compose_crc(crc, &block.value, *length)
    };
    let bytes = checksums.iter().fold(0, compose_crc).to_be_bytes().into();
    Ok(Some(FileChecksum { algorithm: format!("COMPOSITE-{name}"), bytes }))
}
