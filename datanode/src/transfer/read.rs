//! `READ_BLOCK` (HDFS's `BlockSender`): sends one packet per segment, with `sendfile` if it is
//! large.

use std::io::{self, Write};
use std::os::fd::AsFd;

use mini_dfs_net::BusyPoll;
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::messages::{
    BlockOpResponse, ChecksumType, ClientReadStatus, OpReadBlock, ReadInfo,
};
use mini_dfs_protocol::transfer::{PacketPrefix, read_message, write_message};

use super::connection::Connection;
use crate::block_receiver::build_success;
use crate::error::{DatanodeError, Result};
use crate::store::ReplicaReader;

/// The maximum slice size that is copied, so that the response to a small read is a single write.
const MAX_COPIED_BYTES: usize = 128 << 10;
/// Capacity reserved for the empty last packet, so that appending it does not reallocate.
const LAST_PACKET_BYTES: usize = 64;

pub(super) fn serve_read(
    peer: &mut Connection<'_>,
    op: &OpReadBlock,
    busy_poll: &mut BusyPoll,
) -> io::Result<()> {
    let (node, id) = (peer.node, op.header.base.block.id());
    let result = node.validate_block(&op.header.base.block).and_then(|(id, stamp)| {
        node.store.open_reader(id, stamp, op.offset..op.offset.saturating_add(op.len))
    });
    let handle_error = |error: &DatanodeError| node.handle_read_error(id, error);
    let reader = match result.inspect_err(handle_error) {
        Ok(reader) => reader,
        Err(error) => return peer.reject_op(format_args!("the read of {id}"), error),
    };
    send_packets(peer, reader, op.send_checksums.unwrap_or(true)).inspect_err(|error| {
        handle_error(error);
        // Other errors come from the connection, which readers often close early.
        if error.is_corruption() {
            tracing::warn!("{}: the read of {id} failed: {error}", node.config.name);
        }
    })?;
    // Busy-poll, since a small read is usually followed immediately by another request.
    let mut spin_until_readable = |peer: &Connection<'_>| {
        if op.len <= MAX_COPIED_BYTES as u64 && peer.reader.buffer().is_empty() {
            busy_poll.spin_until_readable(peer.stream.as_fd());
        }
    };
    spin_until_readable(peer);
    if !peer.wait_for_message()? {
        return Err(io::Error::other(format!(
            "no ClientReadStatus received after the read of {id}"
        )));
    }
    read_message::<ClientReadStatus>(&mut peer.reader).map(|_| spin_until_readable(peer))
}

fn send_packets(
    peer: &Connection<'_>,
    mut reader: ReplicaReader,
    with_checksums: bool,
) -> Result<()> {
    let (mut socket, mut checksum) = (&**peer.stream, Checksum::DEFAULT.to_spec());
    if !with_checksums {
        checksum.set_kind(ChecksumType::Null);
    }
    let read_info = Some(ReadInfo { checksum, chunk_offset: reader.position() });
    let mut output = Vec::new();
    write_message(&mut output, &BlockOpResponse { read_info, ..build_success() })?;

    let mut seqno = 0;
    while let Some(slice) = reader.read_next_slice()? {
        peer.node.inject_delay();
        let checksums = if with_checksums { slice.checksums } else { &[] };
        let header = PacketPrefix {
            offset_in_block: slice.offset,
            seqno,
            checksums_len: checksums.len(),
            data_len: slice.length,
            ..Default::default()
        };
        header.encode(&mut output);
        output.extend_from_slice(checksums);
        if slice.length <= MAX_COPIED_BYTES {
            output.reserve(slice.length + LAST_PACKET_BYTES);
            slice.read_into(&mut output)?;
        } else {
            socket.write_all(&output)?;
            output.clear();
            slice.send(socket.as_fd())?;
        }
        seqno += 1;
    }
    PacketPrefix { offset_in_block: reader.position(), seqno, is_last: true, ..Default::default() }
        .encode(&mut output);
    Ok(socket.write_all(&output)?)
}
