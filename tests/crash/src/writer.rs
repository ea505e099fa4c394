//! Executes the actions of a client's [`DataStreamer`] on in-memory sockets.
//!
//! While the client blocks, the datanodes' receivers and concurrent events run. A method returns
//! `None` once the client has failed or crashed.

use std::fmt::Debug;
use std::io::{self, Write};
use std::time::Duration;

use mini_dfs_client::streamer::{Action, DataStreamer, Namenode, OpenFile, Operation};
use mini_dfs_client::{Error, Result};
use mini_dfs_protocol::Message;
use mini_dfs_protocol::checksum::{CHUNK_BYTES, Checksum};
use mini_dfs_protocol::messages::{
    BlockOpResponse, FsyncRequest, HdfsFileStatus, LocatedBlock, OpTransferBlock, PipelineAck,
    Status, WriteStage,
};
use mini_dfs_protocol::rpc::Method;
use mini_dfs_protocol::transfer::{HEARTBEAT_SEQNO, Op, PacketPrefix, read_message};
use rand::Rng;

use crate::cluster::Cluster;
use crate::datanode::{NodeIndex, to_node_index};
use crate::model::{Guarantee, Lease};
use crate::simulation::{DataSize, Simulation};
use crate::socket::Socket;

/// The client's timeout, which exceeds every datanode's ack timeout, as in the product.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(90);
const MAX_CALL_ATTEMPTS: usize = 3;
/// The size of a full packet. A datanode may buffer such a packet even if an `hflush` ends with it.
const FULL_PACKET_BYTES: usize = 32 << 10;

pub struct Writer {
    client_name: String,
    lease: Lease,
    streamer: DataStreamer,
    socket: Option<Socket>,
    in_flight_count: usize,
    /// Imitates Hadoop's client on the wire: it resends a partial chunk, and `fsync` has no length.
    is_java: bool,
    block_bytes: usize,
    /// The whole file. The bytes after `submitted_length` are in the client's buffer.
    content: Vec<u8>,
    submitted_length: usize,
}

/// A client's calls to the simulated namenode.
struct NamenodeClient<'cluster, 'a> {
    cluster: &'cluster mut Cluster<'a>,
    is_java: bool,
}

impl Namenode for NamenodeClient<'_, '_> {
    fn call<M: Method + Debug>(&mut self, request: &M, _: &str) -> Result<M::Response> {
        if self.is_java && M::NAME == FsyncRequest::NAME {
            let request = FsyncRequest::decode(&*request.encode_to_vec()).expect("valid request");
            let request = FsyncRequest { last_block_length: Some(-1), ..request };
            let result = self.cluster.call_namenode(&request);
            return result.map(|_| Default::default()).map_err(Error::Remote);
        }
        self.cluster.call_namenode(request).map_err(Error::Remote)
    }

    fn retry<T>(
        &mut self,
        run_attempt: impl Fn(&mut Self) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        for _ in 0..MAX_CALL_ATTEMPTS {
            if let Some(value) = run_attempt(self)? {
                return Ok(Some(value));
            }
            self.cluster.run_round(1);
        }
        Ok(None)
    }
}

impl Simulation<'_> {
    /// Creates the writer of a file that the namenode has just opened.
    pub fn create_writer(
        &mut self,
        client_name: &str,
        path: String,
        status: HdfsFileStatus,
        last_block: Option<LocatedBlock>,
    ) -> Writer {
        let (lease, content) = self.model.open_file(status.file_id(), self.cluster.fault_counts);
        let packet_bytes = self.cluster.injector.choose_from(match self.data_size {
            DataSize::Small => &[512, 2048, 4096, 16 << 10],
            DataSize::Medium => &[512, FULL_PACKET_BYTES, FULL_PACKET_BYTES],
            DataSize::Large => &[64 << 10, 1 << 20],
        });
        let mut file = OpenFile::new(path, client_name.into(), &status, packet_bytes);
        file.set_last_block(last_block, false);
        Writer {
            client_name: client_name.into(),
            lease,
            streamer: DataStreamer::new(file),
            socket: None,
            in_flight_count: 0,
            is_java: self.cluster.injector.is_one_in(2),
            block_bytes: status.block_size() as usize,
            submitted_length: content.len(),
            content,
        }
    }

    /// Writes `byte_count` random bytes, and then flushes or syncs if `guarantee` requires it.
    pub fn write_bytes(
        &mut self,
        writer: &mut Writer,
        byte_count: usize,
        guarantee: Option<Guarantee>,
    ) -> Option<()> {
        let (old_length, faults) = (writer.content.len(), self.cluster.fault_counts);
        let length = old_length + byte_count;
        tracing::debug!("{} writes up to offset {length}, {guarantee:?}", writer.client_name);
        writer.content.resize(length, 0);
        self.cluster.injector.rng.fill_bytes(&mut writer.content[old_length..]);
        self.model.record_write(writer.lease, &writer.content);
        let mut last_packet_bytes = 0;
        while let capacity = writer.streamer.compute_packet_capacity()
            && writer.submitted_length + capacity <= length
        {
            self.run_operation(writer, writer.submitted_length + capacity, Operation::Write)?;
            last_packet_bytes = capacity;
        }
        let Some(guarantee) = guarantee else { return Some(()) };
        let ends_with_full_packet =
            writer.submitted_length == length && last_packet_bytes >= FULL_PACKET_BYTES;
        let operation =
            if guarantee == Guarantee::Synced { Operation::Sync } else { Operation::Flush };
        self.run_operation(writer, length, operation)?;
        if guarantee == Guarantee::Synced || !ends_with_full_packet {
            self.model.record_guarantee(writer.lease, guarantee, length, faults);
        }
        Some(())
    }

    pub fn close_writer(&mut self, writer: &mut Writer) -> Option<()> {
        self.run_operation(writer, writer.content.len(), Operation::Close)?;
        self.model.record_close(writer.lease, writer.content.len(), self.cluster.fault_counts);
        Some(())
    }

    /// Drops a client. The first datanode does not always detect the closed connection.
    pub fn abort_writer(&mut self, writer: Writer) {
        tracing::debug!("{} is aborted", writer.client_name);
        if self.cluster.injector.is_one_in(4) {
            writer.socket.inspect(Socket::partition_connection);
        }
    }

    pub fn send_pipeline_heartbeat(&mut self, writer: &mut Writer) {
        writer.streamer.submit_heartbeat(Duration::ZERO, self.cluster.pipeline_time);
        loop {
            match writer.streamer.poll_heartbeat() {
                Action::Return => return,
                action => self.execute_on_socket(writer, action),
            }
        }
    }

    /// Submits the buffered bytes up to `end_offset` with `operation`, and executes its actions.
    fn run_operation(
        &mut self,
        writer: &mut Writer,
        end_offset: usize,
        operation: Operation,
    ) -> Option<()> {
        let mut data = writer.streamer.take_buffer();
        data.extend_from_slice(&writer.content[writer.submitted_length..end_offset]);
        writer.submitted_length = end_offset;
        writer.streamer.submit_operation(data, operation);
        let log_error = |error: &Error| tracing::debug!("client error: {error}");
        loop {
            let (now, is_java) = (self.cluster.pipeline_time, writer.is_java);
            let namenode = &mut NamenodeClient { cluster: &mut self.cluster, is_java };
            match writer.streamer.poll(namenode, now).inspect_err(log_error).ok()? {
                Action::Request(datanode, op) => {
                    let response = self.send_request(writer, to_node_index(&datanode), op)?;
                    let now = self.cluster.pipeline_time;
                    let namenode = &mut NamenodeClient { cluster: &mut self.cluster, is_java };
                    let result = writer.streamer.handle_response(response, namenode, now);
                    result.inspect_err(log_error).ok()?;
                }
                Action::Return => return Some(()),
                action => self.execute_on_socket(writer, action),
            }
        }
    }

    /// Returns `None` if the client crashes, which it often does during a pipeline recovery.
    fn send_request(
        &mut self,
        writer: &mut Writer,
        node: NodeIndex,
        op: Op,
    ) -> Option<io::Result<BlockOpResponse>> {
        let (response, is_recovery) = match op {
            Op::WriteBlock(op) => {
                let is_recovery =
                    !matches!(op.stage(), WriteStage::SetupCreate | WriteStage::SetupAppend);
                let response = self.cluster.connect_to_datanode(node, *op).and_then(|socket| {
                    writer.in_flight_count = 0;
                    self.wait_for_message(writer.socket.insert(socket))
                });
                (response, is_recovery)
            }
            Op::TransferBlock(op) => (self.transfer_replica(node, &op), true),
            op => unreachable!("a streamer does not send {op:?}"),
        };
        if response.is_err() {
            writer.socket = None;
        }
        (!is_recovery || !self.cluster.injector.is_one_in(10)).then_some(response)
    }

    fn transfer_replica(
        &mut self,
        source: NodeIndex,
        op: &OpTransferBlock,
    ) -> io::Result<BlockOpResponse> {
        let (cluster, block) = (&mut self.cluster, &op.header.base.block);
        cluster.fault_counts.disruption_count += 1;
        cluster.flush_replica(source, block.id());
        let visible_replica = cluster.run_on_datanode(source, |datanode| {
            datanode.store().get_visible_replica(block.id(), block.stamp())
        });
        let result = visible_replica.and_then(|(replica, length)| {
            cluster.copy_replica(source, replica, length, to_node_index(&op.targets[0].id))
        });
        cluster.datanodes[source].process.as_ref().ok_or(io::ErrorKind::ConnectionRefused)?;
        let status = result.map_or(Status::Error, |()| Status::Success);
        Ok(BlockOpResponse { status: status.into(), ..Default::default() })
    }

    fn execute_on_socket(&mut self, writer: &mut Writer, action: Action) {
        match (action, &writer.socket) {
            (Action::Disconnect | Action::ReleaseConnection(_), _) => writer.socket = None,
            (Action::SendPackets, Some(socket)) if socket.is_closed() => {
                writer.streamer.send_packets(&mut &*socket, self.cluster.pipeline_time);
            }
            (Action::SendPackets, Some(_)) => {
                let mut packets = Vec::new();
                writer.streamer.send_packets(&mut packets, self.cluster.pipeline_time);
                writer.transmit_packets(&packets).expect("the socket is open");
                let max_in_flight = &mut self.cluster.coverage.max_in_flight;
                *max_in_flight = writer.in_flight_count.max(*max_in_flight);
                if self.cluster.injector.is_one_in(2) {
                    self.run_concurrent_event();
                }
            }
            (Action::ReadAck { is_blocking }, Some(socket)) => {
                let should_read = is_blocking || socket.is_readable();
                let ack = should_read.then(|| self.wait_for_message::<PipelineAck>(socket));
                if let Some(Ok(PipelineAck { seqno: 0.., .. })) = ack {
                    writer.in_flight_count -= 1;
                }
                writer.streamer.handle_ack(ack.transpose());
            }
            (action, _) => unreachable!("{action:?} without a connection"),
        }
    }

    /// Runs the cluster until `socket` is readable, and reads one message. The clock advances only
    /// when no receiver is runnable.
    fn wait_for_message<M: Message + Default>(&mut self, mut socket: &Socket) -> io::Result<M> {
        let deadline = self.cluster.pipeline_time + CLIENT_TIMEOUT;
        while !socket.is_readable() {
            if !self.cluster.run_random_step() && !self.cluster.fire_next_timeout(deadline) {
                self.cluster.pipeline_time = self.cluster.pipeline_time.max(deadline);
                break;
            }
            if self.cluster.injector.is_one_in(3) {
                self.run_concurrent_event();
            }
        }
        read_message(&mut socket)
    }
}

impl Writer {
    /// Writes the encoded `packets` to the socket. For Hadoop's client, a packet that starts inside
    /// a chunk is extended to the start of that chunk.
    fn transmit_packets(&mut self, mut packets: &[u8]) -> io::Result<()> {
        let mut socket = self.socket.as_ref().expect("the writer is connected");
        while !packets.is_empty() {
            let encoded_packets = packets;
            let mut header = PacketPrefix::read(&mut packets)?;
            packets = &packets[header.checksums_len + header.data_len..];
            self.in_flight_count += usize::from(header.seqno != HEARTBEAT_SEQNO);
            let resent_bytes = header.offset_in_block as usize % CHUNK_BYTES;
            if !self.is_java || resent_bytes == 0 || header.data_len == 0 {
                socket.write_all(&encoded_packets[..encoded_packets.len() - packets.len()])?;
                continue;
            }
            header.offset_in_block -= resent_bytes as u64;
            header.data_len += resent_bytes;
            let block_start = (self.submitted_length - 1) / self.block_bytes * self.block_bytes;
            let data =
                &self.content[block_start + header.offset_in_block as usize..][..header.data_len];
            let mut checksums = Vec::new();
            Checksum::DEFAULT.compute(data, &mut checksums);
            header.write(&mut socket, &checksums, data)?;
        }
        Ok(())
    }
}
