//! The datanode side of the write pipeline, as a state machine without I/O (HDFS's
//! `BlockReceiver`).
//!
//! The caller executes each [`Action`] from [`BlockReceiver::poll`] until [`Action::Close`]. The
//! receiver owns no socket, thread or clock: the time is an argument, a byte stream is borrowed for
//! one call, and replicas are written through the store of each [`PipelineNode`].
//!
//! A packet is forwarded as it is read, so the datanodes of a pipeline write and sync concurrently.
//! It is acknowledged once it has the required [`Durability`] here and is acknowledged downstream.
//! Unlike HDFS, one thread handles both packets and acks, and can write several colocated replicas.

mod error;
mod local_pipeline;
mod packet_receiver;
mod responder;
mod setup;
#[cfg(test)]
mod tests;

use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

pub use error::PipelineError;
use error::Result;
pub use local_pipeline::{Durability, LocalPipeline, PipelineNode, allows_local_pipeline};
use mini_dfs_protocol::invalid_data;
use mini_dfs_protocol::messages::{BlockOpResponse, OpWriteBlock, Status};
use mini_dfs_protocol::transfer::PacketPrefix;
use packet_receiver::PacketReceiver;
use responder::PacketResponder;
pub(crate) use setup::{build_rejection, build_success};

use crate::DatanodeError;
use crate::store::ReplicaWriter;

/// The window size. Its acks fit in a socket buffer, so adjacent datanodes cannot deadlock.
const MAX_UNACKED_PACKETS: usize = 128;
/// The size below which a packet counts as a flush. Clients otherwise fill packets to about 64 KiB.
const SHORT_PACKET_BYTES: usize = 32 << 10;
/// The client idle time after which buffered bytes are flushed.
const IDLE_FLUSH_DELAY: Duration = Duration::from_millis(50);

/// The step that the caller must execute next.
#[derive(Debug)]
pub enum Action {
    /// Send the request, if any, to the first target, so that both datanodes set up concurrently.
    /// Then call [`BlockReceiver::open_replicas`], and [`BlockReceiver::handle_completion`] with
    /// the error of `open_replicas`, or else with the result of sending the request.
    Open(Option<Box<OpWriteBlock>>),
    /// Call [`BlockReceiver::write_upstream`].
    WriteUpstream,
    /// Call [`BlockReceiver::receive_packet`], which may block.
    ReceivePacket {
        /// The client has flushed, and is likely to send again as soon as it has the ack.
        should_busy_poll: bool,
    },
    /// Wait until a selected connection is readable. Call [`BlockReceiver::read_downstream`] if
    /// downstream is, else [`BlockReceiver::receive_packet`] if upstream is, and else
    /// [`BlockReceiver::handle_timeout`].
    Wait {
        /// Selects the connection to the client or the previous datanode.
        upstream: bool,
        /// Selects the connection to the next datanode.
        downstream: bool,
        /// The maximum time to wait, which may be zero.
        timeout: Duration,
    },
    /// Call [`LocalPipeline::persist`], and [`BlockReceiver::handle_completion`] with its result.
    Persist(Durability),
    /// Drop the receiver. After `Ok`, both connections can carry another operation.
    Close(Result<()>),
}

#[derive(Debug)]
enum State {
    Opening,
    /// The replicas are open, and the next datanode's setup response is outstanding.
    Connecting,
    Streaming,
    /// The packet is in the replicas' buffers, and must reach the durability before its ack.
    Persisting(PacketPrefix, Durability),
    /// The replicas are finalized, and the last packet awaits its downstream ack.
    Finalized,
    /// Only the final bytes for upstream remain. Holds the error, if any.
    Closing(Option<PipelineError>),
}

/// Serves one `OpWriteBlock`: a new block, an append or a recovery.
pub struct BlockReceiver<'node, N> {
    op: Box<OpWriteBlock>,
    state: State,
    replicas: LocalPipeline<'node, N>,
    packets: PacketReceiver,
    responder: PacketResponder,
    max_packet_bytes: usize,
    was_last_packet_flush: bool,
}

impl<'node, N: PipelineNode> BlockReceiver<'node, N> {
    /// Validates `op`. `nodes` is the datanode that received it, followed by either none of its
    /// targets or, if [`allows_local_pipeline`] is true for `op`, all of them.
    pub fn new(nodes: Vec<&'node N>, op: Box<OpWriteBlock>) -> Result<Self, DatanodeError> {
        let is_all_local = nodes.len() == op.targets.len() + 1 && allows_local_pipeline(&op);
        assert!(nodes.len() == 1 || is_all_local, "invalid local pipeline size {}", nodes.len());
        let checksum = setup::validate_request(&op)?;
        let responder = PacketResponder::new(nodes.len(), op.targets.len());
        Ok(Self {
            state: State::Opening,
            replicas: LocalPipeline::new(op.header.base.block.id(), nodes),
            packets: PacketReceiver::new(checksum, !responder.has_downstream)?,
            responder,
            max_packet_bytes: SHORT_PACKET_BYTES,
            was_last_packet_flush: false,
            op,
        })
    }

    /// Returns the replicas that this receiver writes.
    pub fn replicas_mut(&mut self) -> &mut LocalPipeline<'node, N> {
        &mut self.replicas
    }

    /// Returns the timeout for a downstream datanode's setup response or ack.
    pub fn ack_timeout(&self) -> Duration {
        self.responder.ack_timeout
    }

    /// Returns the next action.
    pub fn poll(&mut self, now: Instant) -> Action {
        if let Err(error) = self.process_downstream_messages() {
            self.handle_error(error);
        }
        let has_output = !self.responder.output.is_empty();
        let unacked_count = self.responder.unacked_packets.len();
        let is_window_open = unacked_count < MAX_UNACKED_PACKETS;
        match &mut self.state {
            State::Opening => Action::Open(
                self.responder.has_downstream.then(|| setup::build_downstream_request(&self.op)),
            ),
            // The next two actions do not block, so acks accumulate and share one write.
            State::Persisting(_, durability @ (Durability::Buffered | Durability::Flushed)) => {
                Action::Persist(*durability)
            }
            State::Streaming if is_window_open && self.packets.has_buffered_packet() => {
                Action::ReceivePacket { should_busy_poll: false }
            }
            _ if has_output => Action::WriteUpstream,
            State::Streaming if unacked_count == 0 => self.wait_for_packet(),
            State::Streaming => self.wait_for_downstream(is_window_open, now),
            // A finalized replica is visible in full, so all its data must be acknowledged first.
            State::Persisting(header, durability) if !header.is_last || unacked_count == 0 => {
                Action::Persist(*durability)
            }
            State::Connecting | State::Persisting(..) | State::Finalized => {
                self.wait_for_downstream(false, now)
            }
            State::Closing(error) => {
                let error = error.take();
                Action::Close(self.finish_write(error))
            }
        }
    }

    /// Opens the replicas for [`Action::Open`]. The call may be retried after an error.
    pub fn open_replicas(&mut self) -> Result<()> {
        self.replicas.open(&self.op, self.packets.checksum)
    }

    /// Handles the result of [`Action::Open`] or [`Action::Persist`].
    pub fn handle_completion(&mut self, result: Result<()>) {
        match (result, &self.state) {
            (Err(error), _) => self.handle_error(error),
            (Ok(()), State::Opening) => self.state = State::Connecting,
            (Ok(()), State::Persisting(header, _)) => {
                let end_offset = header.offset_in_block + header.data_len as u64;
                self.responder.unacked_packets.push_back((header.seqno, end_offset));
                self.state = if header.is_last { State::Finalized } else { State::Streaming };
            }
            (Ok(()), state) => debug_assert!(matches!(state, State::Closing(_)), "{state:?}"),
        }
    }

    /// Reads one packet from `upstream` into the replicas, and copies all that it reads to
    /// `downstream`. An error of `upstream` may wrap a [`PipelineError`].
    pub fn receive_packet(&mut self, upstream: impl Read, downstream: Option<impl Write>) {
        match self.packets.receive_packet(&mut self.replicas, upstream, downstream) {
            Ok((header, forward_error)) => {
                self.state = State::Persisting(header, self.choose_durability(&header));
                if let Some(error) = forward_error {
                    self.handle_error(PipelineError::Downstream(error));
                }
            }
            // The buffered bytes do not start at a packet boundary, so they cannot be stored.
            Err(error) => self.close_with_error(error),
        }
    }

    /// Reads once from `downstream`, which must be readable.
    pub fn read_downstream(&mut self, downstream: impl Read) {
        if let Err(error) = self.responder.read_input(downstream) {
            self.handle_error(PipelineError::Downstream(error));
        }
    }

    /// Writes the pending setup response and acks to `upstream`.
    pub fn write_upstream(&mut self, mut upstream: impl Write) {
        let result = upstream.write_all(&self.responder.output);
        self.responder.output.clear();
        if let Err(error) = result {
            self.handle_error(PipelineError::from_upstream(error));
        }
    }

    /// Handles an [`Action::Wait`] that timed out.
    pub fn handle_timeout(&mut self) {
        if !matches!(self.state, State::Streaming) || !self.responder.unacked_packets.is_empty() {
            self.handle_error(PipelineError::Downstream(io::ErrorKind::TimedOut.into()));
        } else if let Err(error) = self.replicas.persist(Durability::Flushed) {
            self.handle_error(error);
        }
    }

    /// Closes the replicas, and enqueues the response or ack that identifies the failed datanode.
    /// Only the first error is recorded.
    pub fn handle_error(&mut self, error: PipelineError) {
        if let State::Streaming | State::Persisting(PacketPrefix { is_last: false, .. }, _) =
            self.state
        {
            self.packets.store_buffered_packets(&mut self.replicas);
        }
        self.close_with_error(error);
    }

    fn close_with_error(&mut self, mut error: PipelineError) {
        self.replicas.writers.clear();
        match self.state {
            State::Closing(Some(_)) => return,
            State::Opening | State::Connecting => {
                let response = setup::build_setup_failure(&self.op, error);
                self.responder.enqueue_message(&response);
                error = PipelineError::Setup(Box::new(response));
            }
            _ => self.responder.enqueue_error_ack(&error),
        }
        self.state = State::Closing(Some(error));
    }

    fn process_downstream_messages(&mut self) -> Result<()> {
        match self.state {
            State::Opening | State::Closing(_) => {}
            State::Connecting => {
                if self.responder.has_downstream {
                    match self.responder.decode_message::<BlockOpResponse>()? {
                        None => return Ok(()),
                        Some(response) if response.status == Status::Success as i32 => {}
                        Some(response) => return Err(PipelineError::Setup(Box::new(response))),
                    }
                }
                self.responder.enqueue_message(&build_success());
                // A close recovery has finalized the replicas, and no packets follow.
                let has_packets = !self.replicas.writers.is_empty();
                self.state = if has_packets { State::Streaming } else { State::Closing(None) };
            }
            State::Streaming | State::Persisting(..) | State::Finalized => {
                while let Some(end_offset) = self.responder.acknowledge_next()? {
                    for writer in &mut self.replicas.writers {
                        writer.acknowledge(end_offset);
                    }
                }
                if matches!(self.state, State::Finalized)
                    && self.responder.unacked_packets.is_empty()
                {
                    self.state = State::Closing(None);
                }
            }
        }
        Ok(())
    }

    /// Returns the durability that the packet requires. No header field marks a flush, so a partial
    /// packet is treated as one.
    fn choose_durability(&mut self, header: &PacketPrefix) -> Durability {
        self.max_packet_bytes = self.max_packet_bytes.max(header.data_len);
        self.was_last_packet_flush = header.data_len < self.max_packet_bytes
            || !header.data_len.is_multiple_of(self.packets.checksum.chunk_bytes());
        match header {
            PacketPrefix { is_last: true, .. } => Durability::Finalized,
            PacketPrefix { sync_block: true, .. } => Durability::Synced,
            _ if self.was_last_packet_flush => Durability::Flushed,
            _ => Durability::Buffered,
        }
    }

    fn wait_for_packet(&self) -> Action {
        let is_idle = !self.packets.has_buffered_bytes();
        if is_idle && self.replicas.writers.iter().any(ReplicaWriter::needs_flush) {
            return Action::Wait { upstream: true, downstream: false, timeout: IDLE_FLUSH_DELAY };
        }
        Action::ReceivePacket { should_busy_poll: is_idle && self.was_last_packet_flush }
    }

    fn wait_for_downstream(&mut self, accepts_packet: bool, now: Instant) -> Action {
        let timeout = self.responder.poll_timeout(now);
        Action::Wait { upstream: accepts_packet && !timeout.is_zero(), downstream: true, timeout }
    }

    /// Returns the write's result. After an error, reports the replicas, so that the namenode can
    /// invalidate those of an abandoned block.
    fn finish_write(&self, error: Option<PipelineError>) -> Result<()> {
        let error = match error {
            Some(error) => error,
            None if !self.packets.has_buffered_bytes() => return Ok(()),
            None => {
                PipelineError::Upstream(invalid_data("unexpected bytes after lastPacketInBlock"))
            }
        };
        let block_id = self.op.header.base.block.id();
        self.replicas.nodes.iter().for_each(|node| node.report_replica(block_id));
        Err(error)
    }
}
