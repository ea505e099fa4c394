//! The client side of the write pipeline, as a state machine without I/O (HDFS's `DataStreamer`).
//!
//! The caller [submits](DataStreamer::submit_operation) at most one packet with an [`Operation`],
//! and executes each [`Action`] from [`poll`](DataStreamer::poll) until [`Action::Return`].
//! Namenode calls go through the [`Namenode`] trait, and the time is an argument.
//!
//! Packets are sent without waiting for their acks, up to a window, and stay queued until they are
//! acknowledged. When a datanode fails, pipeline recovery removes it, adds a replacement if the
//! cluster has one, sets up a pipeline under a new generation stamp, and resends the queue.
//!
//! Unlike HDFS, there is no `ResponseProcessor` thread: the acks of a full window fit in a socket
//! buffer, so the writing thread reads them. A write also continues without a replacement.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::mem::take;
use std::time::{Duration, Instant};

use mini_dfs_protocol::messages::{
    BaseHeader, BlockOpResponse, DatanodeId, DatanodeInfo, LocatedBlock, OpTransferBlock,
    OpWriteBlock, OperationHeader, PipelineAck, WriteStage,
};
use mini_dfs_protocol::transfer::{HEARTBEAT_SEQNO, Op, PacketPrefix};

pub use super::file::{Namenode, OpenFile};
use super::pipeline::{Pipeline, PipelineError};
use crate::config::MIN_REPLICATION_KEY;
use crate::connections::check_response;
use crate::status::filter_locations;
use crate::{Error, Result};

/// The maximum number of unacknowledged packets when an [`Operation::Write`] returns.
const WINDOW_PACKETS: usize = 32;
/// The number of replacements to try for each failed datanode.
const MAX_REPLACEMENT_ATTEMPTS: usize = 3;
/// The maximum number of datanode failures in one block allocation, or between two acks.
const MAX_CONSECUTIVE_FAILURES: usize = 16;

/// The postcondition that holds when [`DataStreamer::poll`] returns [`Action::Return`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Every packet is sent, and the unacknowledged ones fit in the window.
    Write,
    /// `hflush`: every packet is acknowledged.
    Flush,
    /// `hsync`: every packet is acknowledged and on disk.
    Sync,
    /// Every block is finalized, and the namenode has closed the file.
    Close,
}

/// The I/O that the caller must execute next.
#[derive(Debug)]
pub enum Action {
    /// Connect to the datanode, send the operation, and call [`DataStreamer::handle_response`].
    Request(Box<DatanodeId>, Op),
    /// Call [`DataStreamer::send_packets`] with the connection.
    SendPackets,
    /// Read one ack from the connection, and call [`DataStreamer::handle_ack`].
    ReadAck {
        /// Whether to wait for the ack. If `false`, pass `None` unless one has already arrived.
        is_blocking: bool,
    },
    /// Close the connection.
    Disconnect,
    /// The block is finalized, and the connection to this datanode may be reused.
    ReleaseConnection(Box<DatanodeId>),
    /// The operation is complete.
    Return,
}

/// The state while there is no pipeline.
#[derive(Debug, Default)]
enum SetupState {
    /// The next packet starts a block.
    #[default]
    Idle,
    /// An `OpWriteBlock` awaits its response.
    Connecting { new_stamp: u64 },
    /// A pipeline or its setup has failed.
    Failed(PipelineError),
    /// A replacement datanode is needed.
    Replacing { attempt: usize },
    /// An `OpTransferBlock` awaits its response. `extended` has the replacement `target` too.
    Transferring { attempt: usize, extended: Box<LocatedBlock>, target: Box<DatanodeInfo> },
}

/// Streams the blocks of one open file. After an error it must not be polled again.
#[derive(Debug)]
pub struct DataStreamer {
    pub(super) file: OpenFile,
    operation: Operation,
    /// The current block, with its current stamp and datanodes. `num_bytes` is the acked length.
    located_block: LocatedBlock,
    /// The length of the current block, including the queued packets.
    block_length: u64,
    /// Unacknowledged packets, oldest first. The first [`Pipeline::count_in_flight`] are sent.
    queue: VecDeque<(PacketPrefix, Vec<u8>)>,
    free_buffers: Vec<Vec<u8>>,
    pipeline: Option<Pipeline>,
    setup_state: SetupState,
    stage: WriteStage,
    /// The causes of the datanode failures since the last ack or block allocation.
    failures: Vec<String>,
    last_send_time: Option<Instant>,
    is_connected: bool,
    /// Whether acks may have arrived since the last non-blocking read.
    should_poll_acks: bool,
    is_heartbeat_due: bool,
    /// Whether the current block needs an `fsync` call to the namenode at its first flush.
    needs_fsync: bool,
}

impl DataStreamer {
    /// Creates a streamer that writes at the end of `file`.
    pub fn new(file: OpenFile) -> Self {
        Self {
            operation: Operation::Write,
            located_block: LocatedBlock::default(),
            block_length: file.append_block.as_ref().map_or(0, |last| last.block.num_bytes()),
            queue: VecDeque::new(),
            free_buffers: Vec::new(),
            pipeline: None,
            setup_state: SetupState::Idle,
            stage: WriteStage::SetupCreate,
            failures: Vec::new(),
            last_send_time: None,
            is_connected: false,
            should_poll_acks: false,
            is_heartbeat_due: false,
            needs_fsync: false,
            file,
        }
    }

    /// Returns the maximum data length of the next packet. A packet that starts inside a chunk ends
    /// with that chunk, and no packet crosses a block boundary.
    pub fn compute_packet_capacity(&self) -> usize {
        let chunk_bytes = self.file.checksum.chunk_bytes();
        let packet_bytes = match (self.block_length % chunk_bytes as u64) as usize {
            0 => self.file.packet_bytes,
            offset_in_chunk => chunk_bytes - offset_in_chunk,
        };
        (self.file.block_bytes - self.block_length).min(packet_bytes as u64) as usize
    }

    /// Returns an empty buffer, reusing that of an acknowledged packet if possible.
    pub fn take_buffer(&mut self) -> Vec<u8> {
        self.free_buffers.pop().unwrap_or_default()
    }

    /// Starts `operation`. `data` may be empty, and must fit the
    /// [packet capacity](Self::compute_packet_capacity).
    pub fn submit_operation(&mut self, data: Vec<u8>, operation: Operation) {
        debug_assert!(data.len() <= self.compute_packet_capacity());
        let sync_block = operation == Operation::Sync;
        if !data.is_empty() || sync_block && self.is_block_open() {
            self.enqueue_packet(data, sync_block, false);
        } else {
            self.free_buffers.push(data);
        }
        self.operation = operation;
    }

    /// Returns the next action of the submitted operation.
    pub fn poll(&mut self, namenode: &mut impl Namenode, now: Instant) -> Result<Action> {
        if self.pipeline.is_some() {
            return self.poll_pipeline(namenode);
        }
        if take(&mut self.is_connected) {
            return Ok(Action::Disconnect);
        }
        self.file.expire_exclusions(now);
        match take(&mut self.setup_state) {
            SetupState::Idle if self.queue.is_empty() => self.finish_operation(namenode),
            SetupState::Idle => self.start_block(namenode),
            SetupState::Failed(error) => self.recover_pipeline(error, namenode, now),
            SetupState::Replacing { attempt } => self.replace_datanode(attempt, namenode),
            state => unreachable!("poll is called before handle_response in state {state:?}"),
        }
    }

    /// Starts a heartbeat if no data packet has been sent for `idle_timeout`. Call it between
    /// operations, and then execute the actions of [`poll_heartbeat`](Self::poll_heartbeat).
    pub fn submit_heartbeat(&mut self, idle_timeout: Duration, now: Instant) {
        self.is_heartbeat_due = self.pipeline.is_some()
            && self.last_send_time.is_some_and(|time| now - time >= idle_timeout);
        self.should_poll_acks = self.is_heartbeat_due;
    }

    /// Returns the next action of a heartbeat. A failure is recovered by the next operation.
    pub fn poll_heartbeat(&mut self) -> Action {
        match &self.pipeline {
            None if take(&mut self.is_connected) => Action::Disconnect,
            Some(pipeline) if self.should_poll_acks || pipeline.has_send_error() => {
                Action::ReadAck { is_blocking: false }
            }
            Some(_) if self.is_heartbeat_due => Action::SendPackets,
            _ => Action::Return,
        }
    }

    /// Encodes the unsent packets, or the heartbeat, to `output`.
    pub fn send_packets(&mut self, output: &mut impl Write, now: Instant) {
        let Some(pipeline) = &mut self.pipeline else { return };
        if take(&mut self.is_heartbeat_due) {
            let header = PacketPrefix { seqno: HEARTBEAT_SEQNO, ..Default::default() };
            return pipeline.send_packet(output, header, &[], false);
        }
        while let Some((header, data)) = self.queue.get(pipeline.count_in_flight())
            && !pipeline.has_send_error()
        {
            let has_more = pipeline.count_in_flight() + 1 < self.queue.len();
            pipeline.send_packet(output, *header, data, has_more);
        }
        (self.last_send_time, self.should_poll_acks) = (Some(now), true);
    }

    /// Handles the result of [`Action::ReadAck`].
    pub fn handle_ack(&mut self, ack: io::Result<Option<PipelineAck>>) {
        let Some(pipeline) = &mut self.pipeline else { return };
        self.should_poll_acks &= !matches!(ack, Ok(None));
        match pipeline.handle_ack(ack) {
            Ok(false) => {}
            Ok(true) => {
                let (header, mut data) = self.queue.pop_front().expect("a packet is in flight");
                self.located_block.block.num_bytes =
                    Some(header.offset_in_block + data.len() as u64);
                self.failures.clear();
                data.clear();
                if header.is_last {
                    self.stage = WriteStage::Close;
                } else {
                    self.free_buffers.push(data);
                }
            }
            Err(error) => {
                (self.pipeline, self.is_heartbeat_due) = (None, false);
                self.setup_state = SetupState::Failed(error);
            }
        }
    }

    /// Handles the result of [`Action::Request`].
    pub fn handle_response(
        &mut self,
        response: io::Result<BlockOpResponse>,
        namenode: &mut impl Namenode,
        now: Instant,
    ) -> Result<()> {
        self.is_connected = response.is_ok();
        match take(&mut self.setup_state) {
            SetupState::Connecting { new_stamp } => {
                let (datanodes, checksum) = (&self.located_block.locations, self.file.checksum);
                match Pipeline::from_response(datanodes, response, checksum) {
                    Ok(pipeline) => return self.start_streaming(pipeline, new_stamp, namenode),
                    Err(error) => self.setup_state = SetupState::Failed(error),
                }
            }
            SetupState::Transferring { mut attempt, extended, target } => {
                match response.map(|response| check_response(&response)) {
                    Ok(Ok(())) => {
                        self.located_block =
                            LocatedBlock { block: self.located_block.block.clone(), ..*extended };
                        attempt = MAX_REPLACEMENT_ATTEMPTS;
                    }
                    Ok(Err(_)) => self.file.exclude_datanode(*target, now),
                    // The source datanode has also failed, which the next pipeline setup detects.
                    Err(_) => {}
                }
                self.setup_state = SetupState::Replacing { attempt: attempt + 1 };
            }
            state => unreachable!("no request is outstanding in state {state:?}"),
        }
        Ok(())
    }

    fn is_block_open(&self) -> bool {
        self.pipeline.is_some() || !matches!(self.setup_state, SetupState::Idle)
    }

    fn enqueue_packet(&mut self, data: Vec<u8>, sync_block: bool, is_last: bool) {
        let offset_in_block = self.block_length;
        self.block_length += data.len() as u64;
        let header = PacketPrefix { offset_in_block, sync_block, is_last, ..Default::default() };
        self.queue.push_back((header, data));
    }

    fn poll_pipeline(&mut self, namenode: &mut impl Namenode) -> Result<Action> {
        if self.stage == WriteStage::Close {
            self.is_connected = false;
            return Ok(Action::ReleaseConnection(self.end_block()));
        }
        let is_block_ending =
            self.operation == Operation::Close || self.block_length == self.file.block_bytes;
        if is_block_ending && self.can_enqueue_last_packet() {
            self.enqueue_packet(Vec::new(), true, true);
        }
        let is_windowed = self.operation == Operation::Write && !is_block_ending;
        let window = if is_windowed { WINDOW_PACKETS } else { 0 };
        Ok(match &self.pipeline {
            Some(pipeline) if pipeline.has_send_error() => Action::ReadAck { is_blocking: false },
            Some(pipeline) if pipeline.count_in_flight() < self.queue.len() => Action::SendPackets,
            _ if self.queue.len() > window => Action::ReadAck { is_blocking: true },
            _ if self.should_poll_acks && !self.queue.is_empty() => {
                Action::ReadAck { is_blocking: false }
            }
            _ => self.finish_operation(namenode)?,
        })
    }

    /// Returns whether the block's last packet may be queued. Apache's datanodes reject resent
    /// packets after it, so all earlier packets must be acknowledged first. mini-dfs datanodes,
    /// which have a `short_name`, accept them, which saves a round trip.
    fn can_enqueue_last_packet(&self) -> bool {
        let can_resend = |info: &DatanodeInfo| info.id.short_name.is_some();
        let Some((header, _)) = self.queue.back() else { return true };
        !header.is_last && self.located_block.locations.iter().all(can_resend)
    }

    /// Records the finalized block, and frees all buffers but one. Returns the first datanode.
    fn end_block(&mut self) -> Box<DatanodeId> {
        let LocatedBlock { block, mut locations, .. } = take(&mut self.located_block);
        (self.file.previous_block, self.block_length, self.pipeline) = (Some(block), 0, None);
        self.queue.clear();
        self.free_buffers.drain(..self.free_buffers.len().saturating_sub(1));
        self.failures.clear();
        Box::new(locations.swap_remove(0).id)
    }

    fn finish_operation(&mut self, namenode: &mut impl Namenode) -> Result<Action> {
        match self.operation {
            Operation::Flush | Operation::Sync if take(&mut self.needs_fsync) => {
                let finalized =
                    self.file.previous_block.as_ref().filter(|_| self.block_length == 0);
                let length = finalized.map_or(self.block_length, |block| block.num_bytes());
                self.file.fsync(namenode, length)?;
            }
            Operation::Close => self.file.complete(namenode)?,
            _ => {}
        }
        Ok(Action::Return)
    }

    /// Reopens the last block of an appended file, or else allocates a block.
    fn start_block(&mut self, namenode: &mut impl Namenode) -> Result<Action> {
        self.needs_fsync = true;
        if let Some(last_block) = self.file.append_block.take() {
            (self.located_block, self.stage) = (last_block, WriteStage::SetupAppend);
            return self.reopen_block(namenode);
        }
        self.located_block = match self.file.add_block(namenode) {
            // Excluded datanodes may have recovered, and the cluster may have no others.
            Err(_) if self.failures.is_empty() && self.file.clear_exclusions() => {
                self.file.add_block(namenode)?
            }
            Err(error) if !self.failures.is_empty() => return Err(self.build_error(Some(&error))),
            result => result?,
        };
        (self.located_block.block.num_bytes, self.stage) = (Some(0), WriteStage::SetupCreate);
        Ok(self.request_pipeline(0))
    }

    /// Removes the failed datanode. A block that has no data yet is abandoned for a new one.
    fn recover_pipeline(
        &mut self,
        PipelineError { datanode, cause }: PipelineError,
        namenode: &mut impl Namenode,
        now: Instant,
    ) -> Result<Action> {
        self.failures.push(cause);
        self.located_block =
            filter_locations(&self.located_block, |other| other.uuid != datanode.id.uuid);
        self.file.exclude_datanode(*datanode, now);
        self.stage = match self.stage {
            WriteStage::SetupCreate => {
                self.file.abandon_block(namenode, self.located_block.block.clone())?;
                if self.failures.len() == MAX_CONSECUTIVE_FAILURES {
                    return Err(self.build_error(None));
                }
                return self.start_block(namenode);
            }
            WriteStage::SetupAppend => WriteStage::SetupAppendRecovery,
            WriteStage::DataStreaming => match self.queue.front() {
                Some((header, _)) if header.is_last => WriteStage::CloseRecovery,
                _ => WriteStage::SetupStreamingRecovery,
            },
            stage => stage,
        };
        if self.located_block.locations.is_empty() || self.failures.len() > MAX_CONSECUTIVE_FAILURES
        {
            return Err(self.build_error(None));
        }
        self.replace_datanode(0, namenode)
    }

    /// Requests that a remaining datanode transfer its replica to a new one. If there is none, or
    /// no attempt is left, reopens the block.
    fn replace_datanode(&mut self, attempt: usize, namenode: &mut impl Namenode) -> Result<Action> {
        let remaining = &self.located_block.locations;
        let is_new = |id: &DatanodeId| remaining.iter().all(|info| info.id.uuid != id.uuid);
        if attempt < MAX_REPLACEMENT_ATTEMPTS
            && let Some(extended) =
                self.file.get_additional_datanode(namenode, &self.located_block)?
            && let added = filter_locations(&extended, is_new)
            && let Some(target) = added.locations.first().cloned()
        {
            let source = remaining[attempt % remaining.len()].id.clone();
            let op = OpTransferBlock {
                header: self.build_header(&extended),
                targets: added.locations,
                target_storage_types: added.storage_types,
                target_storage_ids: added.storage_ids,
            };
            let (extended, target) = (Box::new(extended), Box::new(target));
            self.setup_state = SetupState::Transferring { attempt, extended, target };
            return Ok(Action::Request(Box::new(source), Op::TransferBlock(Box::new(op))));
        }
        let (count, minimum) = (remaining.len(), self.file.min_pipeline_size);
        if count < minimum {
            let cause =
                format!("{count} datanode(s) remain, and {MIN_REPLICATION_KEY} is {minimum}");
            return Err(self.build_error(Some(&cause)));
        }
        self.reopen_block(namenode)
    }

    /// Requests a pipeline on the existing replicas, under a new generation stamp.
    fn reopen_block(&mut self, namenode: &mut impl Namenode) -> Result<Action> {
        let updated =
            self.file.update_block_for_pipeline(namenode, self.located_block.block.clone())?;
        self.located_block.token = updated.token;
        Ok(self.request_pipeline(updated.block.generation_stamp))
    }

    fn request_pipeline(&mut self, new_stamp: u64) -> Action {
        let LocatedBlock { block, locations, storage_types, .. } = &self.located_block;
        let mut header = self.build_header(&self.located_block);
        // A datanode reserves `num_bytes` of disk space for the replica.
        header.base.block.num_bytes = Some(self.file.block_bytes);
        let has_sent_data =
            matches!(self.stage, WriteStage::SetupStreamingRecovery | WriteStage::CloseRecovery);
        let op = OpWriteBlock {
            header,
            targets: locations[1..].to_vec(),
            source: None,
            stage: self.stage.into(),
            pipeline_size: locations.len() as u32,
            min_bytes_received: block.num_bytes(),
            max_bytes_received: if has_sent_data { self.block_length } else { block.num_bytes() },
            latest_generation_stamp: new_stamp,
            checksum: self.file.checksum.to_spec(),
            writer_checksum: None,
            storage_type: storage_types.first().copied(),
            target_storage_types: storage_types.iter().skip(1).copied().collect(),
        };
        self.setup_state = SetupState::Connecting { new_stamp };
        Action::Request(Box::new(locations[0].id.clone()), Op::WriteBlock(Box::new(op)))
    }

    fn start_streaming(
        &mut self,
        pipeline: Pipeline,
        new_stamp: u64,
        namenode: &mut impl Namenode,
    ) -> Result<()> {
        if self.stage == WriteStage::SetupCreate {
            self.failures.clear();
        } else {
            self.file.update_pipeline(namenode, &mut self.located_block, new_stamp)?;
        }
        if self.stage == WriteStage::CloseRecovery {
            // The datanodes have finalized their replicas during the setup.
            self.end_block();
        } else {
            (self.pipeline, self.stage) = (Some(pipeline), WriteStage::DataStreaming);
        }
        Ok(())
    }

    fn build_header(&self, located: &LocatedBlock) -> OperationHeader {
        let base = BaseHeader { block: located.block.clone(), token: Some(located.token.clone()) };
        OperationHeader { base, client_name: self.file.client_name.clone() }
    }

    /// Returns an error that lists the consecutive datanode failures, and then `final_cause`.
    fn build_error(&mut self, final_cause: Option<&dyn ToString>) -> Error {
        self.failures.extend(final_cause.map(ToString::to_string));
        self.file.build_error(self.failures.join("; "))
    }
}
