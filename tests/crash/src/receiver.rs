//! Executes the actions of one [`BlockReceiver`] on in-memory sockets, one action per step.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Instant;

use mini_dfs_datanode::DatanodeError;
use mini_dfs_datanode::block_receiver::{Action, BlockReceiver, Durability, PipelineError};
use mini_dfs_protocol::BlockId;
use mini_dfs_protocol::messages::{BlockOpResponse, OpWriteBlock, PipelineAck};
use mini_dfs_protocol::transfer::read_message;

use crate::datanode::{NodeIndex, Storage};
use crate::run::PipelineKind;
use crate::socket::Socket;

/// The result of a step that concerns the rest of the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Opened,
    /// Another receiver has the replica open, and must be evicted before the next step.
    ReplicaBusy,
    /// The receiver has acknowledged this many bytes of the block as synced.
    SyncAcked(u64),
}

/// The simulated thread of one `OpWriteBlock`.
pub struct Receiver<'a> {
    core: BlockReceiver<'a, Storage>,
    /// The next action, and the time at which it was returned.
    pub action: Action,
    action_time: Instant,
    pub op: OpWriteBlock,
    /// The datanodes of its local pipeline.
    pub nodes: Vec<NodeIndex>,
    pub upstream: Socket,
    pub downstream: Option<Socket>,
    /// The offset of the next packet in the upstream byte stream.
    packet_offset: usize,
    has_sent_response: bool,
    /// The end offset in the block of each packet with the sync flag, by sequence number.
    sync_offsets: BTreeMap<i64, u64>,
    /// The early-ack mutation: [`Action::Persist`] is reported as complete, and only executed in
    /// the step after the next [`Action::WriteUpstream`].
    acks_early: bool,
    deferred_persist: Option<Durability>,
    due_persist: Option<Durability>,
}

impl<'a> Receiver<'a> {
    pub fn new(
        op: OpWriteBlock,
        local_pipeline: Vec<(NodeIndex, &'a Storage)>,
        upstream: Socket,
        early_ack: Option<PipelineKind>,
        now: Instant,
    ) -> Self {
        let (nodes, storages): (Vec<_>, _) = local_pipeline.into_iter().unzip();
        let mut core = BlockReceiver::new(storages, Box::new(op.clone())).expect("op is valid");
        let receiver = Self {
            action: core.poll(now),
            action_time: now,
            core,
            op,
            nodes,
            upstream,
            downstream: None,
            packet_offset: 0,
            has_sent_response: false,
            sync_offsets: BTreeMap::new(),
            acks_early: false,
            deferred_persist: None,
            due_persist: None,
        };
        Self { acks_early: early_ack == Some(receiver.get_kind()), ..receiver }
    }

    pub fn get_kind(&self) -> PipelineKind {
        if self.nodes.len() > 1 { PipelineKind::Local } else { PipelineKind::Socket }
    }

    pub fn get_block_id(&self) -> BlockId {
        self.op.header.base.block.id()
    }

    pub fn has_open_replicas(&mut self) -> bool {
        !self.core.replicas_mut().writers().is_empty()
    }

    /// Returns whether the next action needs no more input.
    pub fn is_runnable(&self) -> bool {
        self.due_persist.is_some()
            || match self.action {
                Action::ReceivePacket { .. } => self.has_packet(),
                Action::Wait { upstream, downstream, .. } => {
                    upstream && self.has_packet() || downstream && self.has_downstream_input()
                }
                _ => true,
            }
    }

    /// Returns the deadline of the next action, if it has a timeout.
    pub fn get_deadline(&self) -> Option<Instant> {
        let Action::Wait { timeout, .. } = self.action else { return None };
        Some(self.action_time + timeout)
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.action, Action::Close(_)) && self.due_persist.is_none()
    }

    pub fn iter_sockets(&self) -> impl Iterator<Item = &Socket> {
        std::iter::once(&self.upstream).chain(&self.downstream)
    }

    /// Executes the next action. If the receiver is not runnable, that action times out.
    pub fn run_step(&mut self, now: Instant) -> Option<Event> {
        if let Some(durability) = self.due_persist.take() {
            self.persist_replicas(durability, now);
            return None;
        }
        let mut event = None;
        match self.action {
            Action::Open(_) => {
                let result = self.core.open_replicas();
                if let Err(PipelineError::Local {
                    cause: DatanodeError::ReplicaBusy { .. }, ..
                }) = result
                {
                    return Some(Event::ReplicaBusy);
                }
                event = result.is_ok().then_some(Event::Opened);
                let is_connected =
                    self.downstream.is_some() || self.nodes.len() > self.op.targets.len();
                let error = PipelineError::Downstream(io::ErrorKind::ConnectionRefused.into());
                self.core.handle_completion(result.and(is_connected.ok_or(error)));
            }
            Action::WriteUpstream => event = self.write_upstream(),
            Action::Wait { downstream: true, .. } if self.has_downstream_input() => {
                self.core.read_downstream(self.downstream.as_ref()?);
            }
            Action::ReceivePacket { .. } => self.receive_packet(),
            Action::Wait { upstream: true, .. } if self.has_packet() => self.receive_packet(),
            Action::Wait { .. } => self.core.handle_timeout(),
            Action::Persist(durability) if self.acks_early => {
                self.deferred_persist = self.deferred_persist.max(Some(durability));
                self.core.handle_completion(Ok(()));
            }
            Action::Persist(durability) => {
                let result = self.core.replicas_mut().persist(durability);
                self.core.handle_completion(result);
            }
            Action::Close(_) => return None,
        }
        (self.action, self.action_time) = (self.core.poll(now), now);
        event
    }

    /// Persists the replicas between two actions.
    pub fn persist_replicas(&mut self, durability: Durability, now: Instant) {
        if let Err(error) = self.core.replicas_mut().persist(durability) {
            self.core.handle_error(error);
            (self.action, self.action_time) = (self.core.poll(now), now);
        }
    }

    /// Returns whether receiving a packet would not block.
    fn has_packet(&self) -> bool {
        self.upstream.is_closed() || self.upstream.peek_packet(self.packet_offset).is_some()
    }

    fn has_downstream_input(&self) -> bool {
        self.downstream.as_ref().is_some_and(Socket::is_readable)
    }

    fn receive_packet(&mut self) {
        if let Some((header, end_offset)) = self.upstream.peek_packet(self.packet_offset) {
            tracing::debug!("dn{:?} receives {header:?}", self.nodes);
            self.packet_offset = end_offset;
            if header.sync_block {
                let block_offset = header.offset_in_block + header.data_len as u64;
                self.sync_offsets.insert(header.seqno, block_offset);
            }
        }
        self.core.receive_packet(&self.upstream, self.downstream.as_ref());
    }

    fn write_upstream(&mut self) -> Option<Event> {
        let mut output = Vec::new();
        self.due_persist = self.deferred_persist.take();
        if self.upstream.is_closed() {
            self.core.write_upstream(&self.upstream);
            return None;
        }
        self.core.write_upstream(&mut output);
        (&self.upstream).write_all(&output).expect("the socket is open");

        let (mut unread_bytes, mut synced_length) = (&output[..], None);
        if !std::mem::replace(&mut self.has_sent_response, true) {
            let response = read_message::<BlockOpResponse>(&mut unread_bytes);
            tracing::debug!("dn{:?} sends {response:?}", self.nodes);
        }
        while let Ok(ack) = read_message::<PipelineAck>(&mut unread_bytes) {
            tracing::debug!("dn{:?} sends {ack:?}", self.nodes);
            synced_length = self.sync_offsets.remove(&ack.seqno).or(synced_length);
        }
        // A closed replica may already have been truncated by a recovery.
        synced_length.filter(|_| self.has_open_replicas()).map(Event::SyncAcked)
    }
}
