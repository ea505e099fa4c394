//! Connects receivers and schedules their steps in a random order, with network and disk faults.

use std::io;
use std::time::Instant;

use mini_dfs_datanode::block_receiver::{Action, Durability, allows_local_pipeline};
use mini_dfs_protocol::BlockId;
use mini_dfs_protocol::messages::OpWriteBlock;
use rand::RngExt;

use crate::cluster::{Cluster, DelayedMessage};
use crate::datanode::{NodeIndex, to_node_index};
use crate::fault_injector::Delivery;
use crate::receiver::{Event, Receiver};
use crate::socket::Socket;

/// The factor by which a step's fault rate is below a call's, since a packet takes several steps.
const STEPS_PER_MESSAGE: u32 = 8;

impl<'a> Cluster<'a> {
    /// Connects to `node` and sends `op`, over the faulty network.
    pub fn connect_to_datanode(&mut self, node: NodeIndex, op: OpWriteBlock) -> io::Result<Socket> {
        let delivery = self.injector.choose_delivery();
        if matches!(delivery, Delivery::Delayed | Delivery::Duplicated) {
            self.delayed_messages.push(DelayedMessage::PipelineSetup(node, Box::new(op.clone())));
        }
        let is_delivered = !matches!(delivery, Delivery::Delayed | Delivery::RequestLost);
        let socket = is_delivered.then(|| self.spawn_receiver(node, op)).flatten();
        let socket = socket.ok_or(io::ErrorKind::ConnectionRefused)?;
        if delivery == Delivery::ResponseLost {
            self.break_connection(&socket);
        }
        Ok(socket)
    }

    /// Starts a receiver for `op` if `node` is running. Returns the sender's end of the connection.
    pub fn spawn_receiver(&mut self, node: NodeIndex, op: OpWriteBlock) -> Option<Socket> {
        let find_storage = |other: NodeIndex| {
            let datanode = self.datanodes[other].process.as_ref()?;
            self.are_colocated(node, other).then_some((other, datanode.storage))
        };
        let mut local_pipeline = vec![find_storage(node)?];
        let targets: Option<Vec<_>> =
            op.targets.iter().map(|target| find_storage(to_node_index(&target.id))).collect();
        local_pipeline.extend(targets.filter(|_| allows_local_pipeline(&op)).unwrap_or_default());

        let [sender, upstream] = Socket::create_pair(self.injector.rng.random());
        let receiver =
            Receiver::new(op, local_pipeline, upstream, self.early_ack, self.pipeline_time);
        self.receivers.insert(self.next_receiver_id, receiver);
        self.next_receiver_id += 1;
        Some(sender)
    }

    fn break_connection(&mut self, socket: &Socket) {
        if self.injector.is_one_in(3) {
            socket.partition_connection()
        } else {
            socket.reset_connection()
        }
    }

    /// Runs one step of a random runnable receiver. Returns `false` if there is none.
    pub fn run_random_step(&mut self) -> bool {
        let runnable_receivers =
            self.receivers.iter().filter(|(_, receiver)| receiver.is_runnable());
        let mut runnable_ids = runnable_receivers.map(|(&id, _)| id).collect();
        let Some(id) = self.injector.remove_random(&mut runnable_ids) else { return false };
        if self.injector.is_one_in(self.injector.rates.message * STEPS_PER_MESSAGE) {
            let receiver = self.receivers.remove(&id).expect("the receiver exists");
            tracing::debug!("upstream connection of dn{:?} breaks", receiver.nodes);
            self.break_connection(&receiver.upstream);
            self.receivers.insert(id, receiver);
        } else {
            self.run_step(id);
        }
        true
    }

    /// Advances the pipeline clock to the earliest timeout of a blocked receiver, and fires it.
    /// Returns `false` if there is none up to `limit`.
    pub fn fire_next_timeout(&mut self, limit: Instant) -> bool {
        let blocked_receivers =
            self.receivers.iter().filter(|(_, receiver)| !receiver.is_runnable());
        let timeouts =
            blocked_receivers.filter_map(|(&id, receiver)| Some((receiver.get_deadline()?, id)));
        let Some((deadline, id)) = timeouts.min().filter(|&(deadline, _)| deadline <= limit) else {
            return false;
        };
        self.pipeline_time = self.pipeline_time.max(deadline);
        self.run_step(id);
        true
    }

    fn run_step(&mut self, id: usize) {
        let receiver = self.receivers.get_mut(&id).expect("the receiver exists");
        let (nodes, block_id) = (receiver.nodes.clone(), receiver.get_block_id());
        let setup = (receiver.get_kind(), receiver.op.stage);
        // The other actions use the disk only after an error, so few faults would trigger.
        let has_disk_faults =
            !matches!(receiver.action, Action::WriteUpstream | Action::Wait { .. });
        if let Action::Open(request) = &mut receiver.action {
            tracing::debug!(
                "dn{nodes:?} sets up {:?} of {}",
                receiver.op.stage(),
                receiver.op.header.base.block
            );
            if let Some(request) = request.take() {
                let next_node = to_node_index(&receiver.op.targets[0].id);
                let downstream = self.connect_to_datanode(next_node, *request).ok();
                self.receivers.entry(id).and_modify(|receiver| receiver.downstream = downstream);
            }
            for &node in &nodes {
                self.reported_replicas.remove(&(node, block_id));
                self.synced_lengths.entry((node, block_id)).or_default();
            }
        }
        match self.run_on_receiver(id, has_disk_faults, Receiver::run_step).flatten() {
            Some(Event::Opened) => _ = self.coverage.setups.insert(setup),
            Some(Event::ReplicaBusy) => {
                nodes.iter().for_each(|&node| self.evict_receiver(node, block_id))
            }
            Some(Event::SyncAcked(length)) => {
                for node in nodes {
                    self.synced_lengths
                        .entry((node, block_id))
                        .and_modify(|recorded_length| *recorded_length = length);
                }
            }
            None => {}
        }
    }

    /// Runs `operation`, and then sends the receiver's reports. Returns `None` if its process
    /// stops.
    fn run_on_receiver<T>(
        &mut self,
        id: usize,
        has_disk_faults: bool,
        operation: impl FnOnce(&mut Receiver<'a>, Instant) -> T,
    ) -> Option<T> {
        let nodes = self.receivers[&id].nodes.clone();
        let fault_rate = if has_disk_faults { self.injector.rates.datanode_disk } else { 0 };
        let result = self.run_with_faults(&nodes, fault_rate, |cluster| {
            let receiver = cluster.receivers.get_mut(&id).expect("the receiver exists");
            let result = operation(receiver, cluster.pipeline_time);
            if receiver.is_closed() {
                tracing::debug!("dn{nodes:?}: {:?}", receiver.action);
                cluster.receivers.remove(&id);
            }
            result
        })?;
        for node in nodes {
            for block_id in self.datanodes[node].process.as_ref()?.storage.take_pending_reports() {
                self.report_replica(node, block_id);
            }
        }
        Some(result)
    }

    /// Returns the id of the receiver that has the replica of `block_id` on `node` open.
    fn find_receiver(&mut self, node: NodeIndex, block_id: BlockId) -> Option<usize> {
        self.receivers.iter_mut().find_map(|(&id, receiver)| {
            let is_match = receiver.get_block_id() == block_id && receiver.nodes.contains(&node);
            (is_match && receiver.has_open_replicas()).then_some(id)
        })
    }

    /// Simulates the store's eviction callback: aborts the connections of the receiver that has the
    /// replica open, and waits until it has closed the replica.
    pub fn evict_receiver(&mut self, node: NodeIndex, block_id: BlockId) {
        while let Some(id) = self.find_receiver(node, block_id) {
            self.receivers[&id].iter_sockets().for_each(Socket::reset_connection);
            self.run_step(id);
        }
    }

    /// Flushes an open replica. A reader in the product blocks until the receiver's flush.
    pub fn flush_replica(&mut self, node: NodeIndex, block_id: BlockId) {
        if let Some(id) = self.find_receiver(node, block_id) {
            self.run_on_receiver(id, true, |receiver, now| {
                receiver.persist_replicas(Durability::Flushed, now);
            });
        }
    }

    /// Runs every receiver to completion, timing out each wait.
    pub fn time_out_receivers(&mut self) {
        while let Some((&id, _)) = self.receivers.first_key_value() {
            self.run_step(id);
        }
    }
}
