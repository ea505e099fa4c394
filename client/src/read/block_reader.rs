//! Reads one range of one replica and verifies its checksums, like Hadoop's `BlockReaderRemote`.

use std::io::{self, Read};
use std::ops::Range;

use mini_dfs_protocol::checksum::{Checksum, ChecksumMismatch};
use mini_dfs_protocol::invalid_data;
use mini_dfs_protocol::messages::{
    ClientReadStatus, DatanodeId, LocatedBlock, OpReadBlock, Status,
};
use mini_dfs_protocol::transfer::{Op, PacketPrefix, write_message};

use crate::Client;
use crate::connections::{Connection, check_response};

/// A reader of one replica range. All offsets are file offsets.
#[derive(Debug)]
pub(super) struct BlockReader {
    pub datanode: DatanodeId,
    /// Whether this reader was opened by an earlier read call than the current one.
    pub is_resumed: bool,
    pub verifies_checksums: bool,
    connection: Connection,
    checksum: Checksum,
    block_offset: u64,
    /// The part of the range that has not been returned. It starts on a chunk boundary.
    pub unread_range: Range<u64>,
    /// The current packet's checksums, and the offset of the first unused one.
    checksums: Vec<u8>,
    checksum_offset: usize,
    packet_unread_bytes: usize,
}

impl BlockReader {
    /// Requests `range`, which lies within `block`, from `datanode`.
    pub fn open(
        client: &Client,
        block: &LocatedBlock,
        datanode: &DatanodeId,
        range: Range<u64>,
    ) -> io::Result<Self> {
        let op = Op::ReadBlock(Box::new(OpReadBlock {
            header: client.build_operation_header(block),
            offset: range.start - block.offset,
            len: range.end - range.start,
            send_checksums: Some(true),
        }));
        let (response, connection) = client.shared.connections.send_op(datanode, &op)?;
        check_response(&response)?;
        let info = response
            .read_info
            .ok_or_else(|| invalid_data("READ_BLOCK response has no ReadOpChecksumInfo"))?;
        let checksum = Checksum::from_spec(&info.checksum)?;
        let start = block.offset.saturating_add(info.chunk_offset);
        let (offset, chunk_bytes) = (range.start, checksum.chunk_bytes() as u64);
        if offset.checked_sub(start).is_none_or(|skipped_bytes| skipped_bytes >= chunk_bytes) {
            return Err(invalid_data(format!(
                "the response starts at offset {start}, expected the chunk of offset {offset}"
            )));
        }
        Ok(Self {
            datanode: datanode.clone(),
            is_resumed: false,
            verifies_checksums: true,
            connection,
            checksum,
            block_offset: block.offset,
            unread_range: start..range.end,
            checksums: Vec::new(),
            checksum_offset: 0,
            packet_unread_bytes: 0,
        })
    }

    pub fn chunk_bytes(&self) -> usize {
        self.checksum.chunk_bytes()
    }

    /// Reads whole chunks into `buffer`, which must fit at least one, and returns how many of the
    /// bytes are in the range. `unread_range` must not be empty.
    pub fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.packet_unread_bytes == 0 {
            self.read_packet_header()?;
        }
        let aligned_length = buffer.len() - buffer.len() % self.chunk_bytes();
        let data = &mut buffer[..aligned_length.min(self.packet_unread_bytes)];
        self.connection.read_exact(data)?;
        let checksums =
            &self.checksums[self.checksum_offset..][..self.checksum.get_checksums_len(data.len())];
        if self.verifies_checksums {
            self.checksum.verify(data, checksums).map_err(invalid_data)?;
        }
        self.checksum_offset += checksums.len();
        self.packet_unread_bytes -= data.len();
        let byte_count = (self.unread_range.end - self.unread_range.start).min(data.len() as u64);
        self.unread_range.start += byte_count;
        Ok(byte_count as usize)
    }

    fn read_packet_header(&mut self) -> io::Result<()> {
        let header = PacketPrefix::read(&mut self.connection)?;
        let offset = self.unread_range.start - self.block_offset;
        if header.data_len == 0 {
            let expected = self.unread_range.end - self.block_offset;
            let message = format!("the replica ends at {offset} bytes, expected {expected}");
            return Err(invalid_data(message));
        }
        let actual = (header.offset_in_block, header.checksums_len);
        let expected = (offset, self.checksum.get_checksums_len(header.data_len));
        if actual != expected {
            return Err(invalid_data(format!(
                "packet has (offset, checksum bytes) {actual:?}, expected {expected:?}"
            )));
        }
        self.checksums.resize(header.checksums_len, 0);
        self.connection.read_exact(&mut self.checksums)?;
        (self.checksum_offset, self.packet_unread_bytes) = (0, header.data_len);
        Ok(())
    }

    /// Completes the read, and returns the connection to the pool if it is reusable.
    pub fn finish(mut self, client: &Client) {
        let status = ClientReadStatus { status: Status::ChecksumOk.into() };
        if self.packet_unread_bytes == 0
            && PacketPrefix::read(&mut self.connection)
                .is_ok_and(|header| header.is_last && header.data_len == 0)
            && write_message(self.connection.get_mut(), &status).is_ok()
        {
            client.shared.connections.return_to_pool(&self.datanode, self.connection);
        }
    }
}

/// Returns whether `error` is a checksum mismatch rather than an I/O failure.
pub(super) fn is_corruption(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.is::<ChecksumMismatch>())
}
