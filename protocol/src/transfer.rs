//! Hadoop's `DataTransferProtocol`, version 28.
//!
//! An operation starts with the version, an op code and a message, and its response is a
//! [`BlockOpResponse`](crate::messages::BlockOpResponse). Block data follows in packets:
//!
//! ```text
//! u32 length | u16 header length | PacketHeader | a checksum per chunk | data
//! ```
//!
//! The length includes itself, the checksums and the data. An empty packet marked last ends the
//! stream. A pipeline acknowledges each packet with a
//! [`PipelineAck`](crate::messages::PipelineAck).
//!
//! The decoders make many small reads and never read ahead, so pass them a buffered stream.

use std::io::{self, IoSlice, Read, Write};
use std::time::Duration;

use prost::Message;

use crate::invalid_data;
use crate::messages::{OpBlockChecksum, OpReadBlock, OpTransferBlock, OpWriteBlock, PacketHeader};

/// The maximum size of one packet's checksums and data, as in Hadoop.
pub const MAX_PACKET_BYTES: usize = 16 << 20;
/// The sequence number of a packet that only keeps a pipeline alive.
pub const HEARTBEAT_SEQNO: i64 = -1;
/// The sequence number of an ack that belongs to no packet.
pub const UNKNOWN_SEQNO: i64 = -2;

const VERSION: u16 = 28;
const WRITE_BLOCK: u8 = 80;
const READ_BLOCK: u8 = 81;
const BLOCK_CHECKSUM: u8 = 85;
const TRANSFER_BLOCK: u8 = 86;
const MAX_MESSAGE_BYTES: usize = 1 << 20;
const MAX_HEADER_BYTES: usize = 64;
const LENGTH_BYTES: usize = 4;

/// Returns the timeout for a pipeline with `datanode_count` downstream. As in Hadoop it grows with
/// their number, so the node just upstream of a stalled datanode times out first, and reports it.
pub fn get_pipeline_timeout(base_timeout: Duration, datanode_count: usize) -> Duration {
    base_timeout + Duration::from_secs(5 * datanode_count as u64)
}

/// A data-transfer operation.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Receive a replica, and forward it downstream.
    WriteBlock(Box<OpWriteBlock>),
    /// Send part of a replica.
    ReadBlock(Box<OpReadBlock>),
    /// Combine a replica's checksums into one.
    BlockChecksum(Box<OpBlockChecksum>),
    /// Copy a replica to another datanode.
    TransferBlock(Box<OpTransferBlock>),
}

impl Op {
    /// Sends the operation in one write.
    pub fn write(&self, output: &mut impl Write) -> io::Result<()> {
        let (code, message) = match self {
            Self::WriteBlock(op) => (WRITE_BLOCK, op.encode_length_delimited_to_vec()),
            Self::ReadBlock(op) => (READ_BLOCK, op.encode_length_delimited_to_vec()),
            Self::BlockChecksum(op) => (BLOCK_CHECKSUM, op.encode_length_delimited_to_vec()),
            Self::TransferBlock(op) => (TRANSFER_BLOCK, op.encode_length_delimited_to_vec()),
        };
        output.write_all(&[&VERSION.to_be_bytes()[..], &[code], &message].concat())
    }

    /// Reads an operation. Another version or op code is [`io::ErrorKind::Unsupported`].
    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        let [high_byte, low_byte, code] = read_array(input)?;
        let cause = match (u16::from_be_bytes([high_byte, low_byte]), code) {
            (VERSION, WRITE_BLOCK) => return read_message(input).map(Self::WriteBlock),
            (VERSION, READ_BLOCK) => return read_message(input).map(Self::ReadBlock),
            (VERSION, BLOCK_CHECKSUM) => return read_message(input).map(Self::BlockChecksum),
            (VERSION, TRANSFER_BLOCK) => return read_message(input).map(Self::TransferBlock),
            (VERSION, _) => format!("data-transfer operation {code} is not supported"),
            (version, _) => {
                format!("data-transfer version {version} is not supported, expected {VERSION}")
            }
        };
        Err(io::Error::new(io::ErrorKind::Unsupported, cause))
    }
}

/// Sends a response, an ack or a read status in one write.
pub fn write_message(output: &mut impl Write, message: &impl Message) -> io::Result<()> {
    output.write_all(&message.encode_length_delimited_to_vec())
}

/// Reads a response, an ack or a read status.
pub fn read_message<M: Message + Default>(input: &mut impl Read) -> io::Result<M> {
    let mut length = 0;
    for shift in [0, 7, 14] {
        let [byte] = read_array(input)?;
        length |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 && length <= MAX_MESSAGE_BYTES {
            let mut bytes = vec![0; length];
            input.read_exact(&mut bytes)?;
            return M::decode(&bytes[..]).map_err(invalid_data);
        }
    }
    Err(invalid_data(format!("message length exceeds the limit of {MAX_MESSAGE_BYTES} bytes")))
}

fn read_array<const N: usize>(input: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input.read_exact(&mut bytes)?;
    Ok(bytes)
}

/// The lengths and header that precede a packet's checksums and data.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PacketPrefix {
    /// The block offset of the data.
    pub offset_in_block: u64,
    /// The packet's sequence number in its stream.
    pub seqno: i64,
    /// Whether this is the last packet of the stream.
    pub is_last: bool,
    /// Whether the data must be on disk before it is acknowledged.
    pub sync_block: bool,
    /// The length of the checksums that follow.
    pub checksums_len: usize,
    /// The length of the data after the checksums.
    pub data_len: usize,
}

impl PacketPrefix {
    /// Reads a header, and checks that its lengths are consistent and within [`MAX_PACKET_BYTES`].
    pub fn read(input: &mut impl Read) -> io::Result<Self> {
        let [length @ .., high_byte, low_byte] = read_array::<6>(input)?;
        let length = u32::from_be_bytes(length) as usize;
        let mut buffer = [0; MAX_HEADER_BYTES];
        let header_length = u16::from_be_bytes([high_byte, low_byte]);
        let Some(header) = buffer.get_mut(..header_length.into()) else {
            let cause =
                format!("packet header length {header_length} exceeds {MAX_HEADER_BYTES} bytes");
            return Err(invalid_data(cause));
        };
        input.read_exact(header)?;
        let header = PacketHeader::decode(&*header).map_err(invalid_data)?;
        if length > LENGTH_BYTES + MAX_PACKET_BYTES {
            let cause =
                format!("packet length {length} exceeds the limit of {MAX_PACKET_BYTES} bytes");
            return Err(invalid_data(cause));
        }
        Self::from_header(&header, length)
            .ok_or_else(|| invalid_data(format!("invalid {header:?} for packet length {length}")))
    }

    fn from_header(header: &PacketHeader, length: usize) -> Option<Self> {
        let data_len = usize::try_from(header.data_len).ok()?;
        Some(Self {
            offset_in_block: header.offset_in_block.try_into().ok()?,
            seqno: header.seqno,
            is_last: header.last_packet_in_block,
            sync_block: header.sync_block(),
            checksums_len: length.checked_sub(LENGTH_BYTES + data_len)?,
            data_len,
        })
    }

    /// Appends the encoded lengths and header to `bytes`.
    pub fn encode(&self, bytes: &mut Vec<u8>) {
        let header = PacketHeader {
            offset_in_block: self.offset_in_block.cast_signed(),
            seqno: self.seqno,
            last_packet_in_block: self.is_last,
            data_len: self.data_len as i32,
            sync_block: self.sync_block.then_some(true),
        };
        bytes.extend(((LENGTH_BYTES + self.checksums_len + self.data_len) as u32).to_be_bytes());
        bytes.extend((header.encoded_len() as u16).to_be_bytes());
        header.encode(bytes).expect("encoding into a Vec cannot fail");
    }

    /// Sends the whole packet without copying its checksums or data.
    pub fn write(&self, output: &mut impl Write, checksums: &[u8], data: &[u8]) -> io::Result<()> {
        debug_assert_eq!((self.checksums_len, self.data_len), (checksums.len(), data.len()));
        let mut header_bytes = Vec::with_capacity(MAX_HEADER_BYTES);
        self.encode(&mut header_bytes);
        write_all_vectored(output, &mut [&header_bytes, checksums, data].map(IoSlice::new))
    }
}

/// Writes all `parts`, in as few system calls as `output` allows.
pub fn write_all_vectored(
    output: &mut impl Write,
    mut parts: &mut [IoSlice<'_>],
) -> io::Result<()> {
    IoSlice::advance_slices(&mut parts, 0);
    while !parts.is_empty() {
        match output.write_vectored(parts) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => IoSlice::advance_slices(&mut parts, written),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::messages::PipelineAck;

    const HEADER: PacketPrefix = PacketPrefix {
        offset_in_block: 512,
        seqno: 1,
        is_last: false,
        sync_block: false,
        checksums_len: 4,
        data_len: 3,
    };

    #[test]
    fn packet_has_hadoop_layout() {
        let mut bytes = Vec::new();
        HEADER.write(&mut bytes, b"SUMS", b"abc").unwrap();
        let lengths = [0, 0, 0, 11, 0, 25];
        let offset = [0x09, 0, 2, 0, 0, 0, 0, 0, 0];
        let seqno = [0x11, 1, 0, 0, 0, 0, 0, 0, 0];
        let last_and_data_len = [0x18, 0, 0x25, 3, 0, 0, 0];
        assert_eq!(bytes, [&lengths[..], &offset, &seqno, &last_and_data_len, b"SUMSabc"].concat());
        assert_eq!(PacketPrefix::read(&mut &bytes[..]).unwrap(), HEADER);
    }

    #[test]
    fn rejects_invalid_lengths() {
        for length in [0u32, 6, 17 << 20, u32::MAX] {
            let mut bytes = Vec::new();
            HEADER.encode(&mut bytes);
            bytes[..4].copy_from_slice(&length.to_be_bytes());
            let error = PacketPrefix::read(&mut &bytes[..]).unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::InvalidData, "{length}");
        }
        let error = read_message::<PipelineAck>(&mut &[0xff; 8][..]).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::InvalidData);
    }

    #[test]
    fn operation_round_trips() {
        let mut read_request = OpReadBlock { offset: 5, len: 1 << 40, ..Default::default() };
        read_request.header.client_name = "long".repeat(100);
        let (op, mut bytes) = (Op::ReadBlock(Box::new(read_request)), Vec::new());
        op.write(&mut bytes).unwrap();
        assert_eq!(bytes[..3], [0, 28, 81]);
        assert_eq!(Op::read(&mut &bytes[..]).unwrap(), op);
    }
}
