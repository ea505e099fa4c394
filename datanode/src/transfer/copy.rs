//! Copies a replica to another datanode, for re-replication or pipeline recovery (HDFS's
//! `DataTransfer`).
//!
//! The copy is sent as a write without acks. Its only response follows once the new replica is
//! durable and reported.

use std::io::{self, BufReader, Read};
use std::time::Duration;

use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::invalid_data;
use mini_dfs_protocol::messages::{
    BaseHeader, BlockOpResponse, DatanodeId, ExtendedBlock, OpTransferBlock, OpWriteBlock,
    OperationHeader, Status, WriteStage,
};
use mini_dfs_protocol::transfer::{Op, PacketPrefix, read_message};

use super::connection::Connection;
use crate::block_receiver::build_success;
use crate::error::Result;
use crate::store::Replica;
use crate::{DatanodeContext, DatanodeError, commands, session};

const SOCKET_TIMEOUT: Duration = Duration::from_secs(60);

/// Copies the acknowledged bytes of a replica to the replacement datanode of a pipeline.
pub(super) fn serve_transfer(peer: &mut Connection<'_>, op: &OpTransferBlock) -> io::Result<()> {
    let (node, block) = (peer.node, &op.header.base.block);
    let result = node.validate_block(block).and_then(|(block_id, stamp)| {
        let [target] = &op.targets[..] else {
            let cause = format!("transfer has {} targets, expected 1", op.targets.len());
            return Err(invalid_data(cause).into());
        };
        let (replica, length) = node.store.get_visible_replica(block_id, stamp)?;
        send_copy(node, replica, length, &target.id)
    });
    match result {
        Ok(()) => peer.send_response(&build_success()),
        Err(error) => peer.reject_op(format_args!("the transfer of {}", block.id()), error),
    }
}

/// Copies the first `length` bytes of `replica` to `target`.
pub(crate) fn send_copy(
    node: &DatanodeContext,
    replica: Replica,
    length: u64,
    target: &DatanodeId,
) -> Result<()> {
    let handle_error = |error: &DatanodeError| node.handle_read_error(replica.id, error);
    let writer_checksum =
        node.store.get_writer_checksum(replica.id, replica.stamp).inspect_err(handle_error)?;
    let endpoint = node.config.namenode.resolve_datanode(target)?;
    let stream = node.sockets.track_stream(endpoint.connect(SOCKET_TIMEOUT)?);
    let pool_id = node.identity.cluster().map(|cluster| cluster.block_pool_id.clone());
    let block = ExtendedBlock {
        pool_id: pool_id.unwrap_or_default(),
        block_id: replica.id.0,
        generation_stamp: replica.stamp.0,
        num_bytes: Some(length),
    };
    let stage = replica.length.map_or(WriteStage::TransferRbw, |_| WriteStage::TransferFinalized);
    let op = OpWriteBlock {
        header: OperationHeader { base: BaseHeader { block, token: None }, ..Default::default() },
        stage: stage.into(),
        checksum: Checksum::DEFAULT.to_spec(),
        writer_checksum: Some(writer_checksum.to_spec()),
        ..Default::default()
    };
    Op::WriteBlock(Box::new(op)).write(&mut &*stream)?;

    let (mut header, mut checksums) = (PacketPrefix::default(), Vec::new());
    let mut send_packet = |data: &[u8]| {
        node.inject_delay();
        checksums.clear();
        Checksum::DEFAULT.compute(data, &mut checksums);
        (header.checksums_len, header.data_len) = (checksums.len(), data.len());
        header.is_last = data.is_empty();
        header.write(&mut &*stream, &checksums, data)?;
        header.offset_in_block += data.len() as u64;
        header.seqno += 1;
        Ok(())
    };
    commands::export_replica(&node.store, replica, length, &mut send_packet)
        .inspect_err(handle_error)?;
    send_packet(&[])?;
    let response: BlockOpResponse = read_message(&mut BufReader::new(&*stream))?;
    if response.status() != Status::Success {
        let cause = format!("{}: {}", target.get_display_name(), response.message());
        return Err(io::Error::other(cause).into());
    }
    Ok(())
}

pub(super) fn serve_incoming_copy(peer: &mut Connection<'_>, op: &OpWriteBlock) -> io::Result<()> {
    let (node, block_id) = (peer.node, op.header.base.block.id());
    let (old_replica, result) = (node.store.get_durable(block_id), receive_copy(peer, op));
    // A copy that fails in its last step also leaves a replica. An unchanged old replica is not
    // reported, because the namenode would treat it as the completed copy.
    if result.is_ok() || node.store.get_durable(block_id) != old_replica {
        session::report_replica(node, block_id);
    }
    match result {
        Ok(_) => peer.send_response(&build_success()),
        Err(error) => peer.reject_op(format_args!("a copy of {block_id}"), error),
    }
}

fn receive_copy(peer: &mut Connection<'_>, op: &OpWriteBlock) -> Result<Replica> {
    let Connection { node, reader, .. } = peer;
    let (block, checksum) = (&op.header.base.block, Checksum::from_spec(&op.checksum)?);
    let (id, stamp) = node.validate_block(block)?;
    let length = (op.stage() == WriteStage::TransferFinalized).then(|| block.num_bytes());
    let mut copy = node.store.create_copy(Replica { id, stamp, length })?;
    if let Some(spec) = &op.writer_checksum {
        copy.set_writer_checksum(Checksum::from_spec(spec)?);
    }
    let (mut packet, mut received_bytes) = (Vec::new(), 0);
    loop {
        let header @ PacketPrefix { offset_in_block, .. } = PacketPrefix::read(reader)?;
        node.inject_delay();
        if offset_in_block != received_bytes {
            let cause = format!("packet has offset {offset_in_block}, expected {received_bytes}");
            return Err(invalid_data(cause).into());
        }
        packet.resize(header.checksums_len + header.data_len, 0);
        reader.read_exact(&mut packet)?;
        let (checksums, data) = packet.split_at(header.checksums_len);
        checksum.verify(data, checksums).map_err(invalid_data)?;
        copy.append(data)?;
        received_bytes += data.len() as u64;
        if header.is_last {
            return copy.finalize();
        }
    }
}
