//! Periodic activity: the datanodes' registrations, heartbeats and commands, and client retries.

use std::fmt::Debug;

use mini_dfs_datanode::commands::{self, DatanodeCommand};
use mini_dfs_datanode::store::Replica;
use mini_dfs_namenode::namesystem::RpcResult;
use mini_dfs_protocol::BlockId;
use mini_dfs_protocol::cluster::{BlockReportRequest, HeartbeatRequest, RegisterRequest};
use mini_dfs_protocol::rpc::Method;
use rand::RngExt;

use crate::cluster::{Cluster, DelayedMessage, decode_response};
use crate::datanode::{BackgroundTask, NodeIndex, to_node_index};
use crate::fault_injector::Delivery;
use crate::namenode::{Call, is_log_shortage};

/// The maximum number of rounds to wait for a condition. Exceeding it is a liveness failure.
pub const MAX_ROUNDS: usize = 400;

impl Cluster<'_> {
    /// Advances the namenode's clock by `seconds`. Most stopped machines restart, and most
    /// datanodes send a heartbeat.
    pub fn run_round(&mut self, seconds: u64) {
        tracing::debug!("{seconds} s elapse");
        self.start_namenode();
        if let Some(namenode) = &mut self.namenode.process {
            namenode.now.uptime_ms += seconds * 1000;
        }
        self.fault_counts.disruption_count += u64::from(seconds > 30);
        for node in self.iter_nodes() {
            if !self.injector.is_one_in(self.injector.rates.machine_crash.min(4)) {
                self.start_datanode(node);
                self.run_session(node);
                (0..2).for_each(|_| self.run_background_task(node));
            }
        }
        if let Some(namenode) = &mut self.namenode.process {
            namenode.run_tick();
        }
    }

    /// Makes a client's call. Like Hadoop's client, it retries under one call id until a response
    /// arrives.
    pub fn call_namenode<M: Method + Debug>(&mut self, request: &M) -> RpcResult<M::Response> {
        self.call_count += 1;
        let (call, mut has_mutated) = (Call::new(Some(self.call_count), request), false);
        for _ in 0..MAX_ROUNDS {
            let Some(old_version) = self.get_version_if_ready() else {
                self.run_round(4);
                continue;
            };
            let response = self.send_call(&call);
            has_mutated |=
                self.get_version_if_ready().is_some_and(|version| version != old_version);
            let Some(result) = response else { continue };
            // An injected disk error prevented extending the log. The retry has free space.
            if result.as_ref().is_err_and(is_log_shortage) && !self.are_disks_full {
                continue;
            }
            tracing::debug!("{} {request:?}: {:?}", M::NAME, result.as_ref().map(Vec::len));
            // A call that changed nothing is not in the retry cache, so its duplicate would
            // execute.
            if has_mutated
                && result.is_ok()
                && self.injector.is_one_in(self.injector.rates.message / 2)
            {
                self.delayed_messages.push(DelayedMessage::Call(call));
            }
            return result.map(|body| decode_response(&body));
        }
        panic!("no response to {} within {MAX_ROUNDS} rounds", M::NAME);
    }

    fn get_version_if_ready(&self) -> Option<u64> {
        let state = &self.namenode.process.as_ref()?.state;
        state.is_ready().then(|| state.version())
    }

    /// Runs one iteration of a datanode's heartbeat loop. It registers again after any failure.
    pub fn run_session(&mut self, node: NodeIndex) {
        let Some(datanode) = &mut self.datanodes[node].process else { return };
        let must_register = std::mem::take(&mut datanode.must_register);
        let is_registered = !must_register || self.register_datanode(node).is_some();
        if !is_registered || self.send_heartbeat(node).is_none() {
            self.require_registration(node);
            if self.injector.is_one_in(2) {
                self.disconnect_from_namenode(node);
            }
        }
    }

    fn register_datanode(&mut self, node: NodeIndex) -> Option<()> {
        let datanode = self.datanodes[node].process.as_mut()?;
        datanode.session_id = self.injector.rng.random();
        let request = RegisterRequest {
            cluster_id: datanode.identity.get_cluster_id(),
            uuid: datanode.identity.uuid.clone(),
            session_id: datanode.session_id,
            name: format!("dn{node}"),
            rack: format!("/rack{}", node % 2),
            ip_addr: format!("host{node}"),
            xfer_port: node as u32,
            usage: commands::get_usage(datanode.store()).ok()?,
            ..Default::default()
        };
        tracing::debug!("dn{node} registers");
        let response = self.call_once(&request)?;
        let replicas = self.run_on_datanode(node, |datanode| {
            datanode.identity.bind_to_cluster(response)?;
            datanode.store().remove_orphan_files();
            Ok(datanode.store().list_replicas())
        })?;
        commands::build_full_report(&replicas).try_for_each(|page| self.send_report(node, page))
    }

    fn send_heartbeat(&mut self, node: NodeIndex) -> Option<()> {
        let datanode = self.datanodes[node].process.as_ref()?;
        let (uuid, usage) =
            (datanode.identity.uuid.clone(), commands::get_usage(datanode.store()).ok()?);
        let commands =
            self.call_once(&HeartbeatRequest { uuid, session_id: datanode.session_id, usage })?;
        if commands == Default::default() {
            return Some(());
        }
        tracing::debug!("dn{node} receives {commands:?}");
        for block_id in commands.delete.iter().copied().map(BlockId) {
            self.reported_replicas.remove(&(node, block_id));
            self.synced_lengths.remove(&(node, block_id));
        }
        self.run_on_datanode(node, |datanode| {
            datanode.handle_commands(commands);
            Ok(())
        })
    }

    /// Runs a randomly chosen pending command of `node`.
    pub fn run_background_task(&mut self, node: NodeIndex) {
        let Some(datanode) = &mut self.datanodes[node].process else { return };
        let report = match self.injector.remove_random(&mut datanode.background_tasks) {
            None => return,
            Some(BackgroundTask::Store(task)) => {
                tracing::debug!("dn{node} executes {task:?}");
                match task {
                    DatanodeCommand::InitRecovery(command) => {
                        self.evict_receiver(node, BlockId(command.block_id))
                    }
                    DatanodeCommand::Finalize(replica) => {
                        self.evict_receiver(node, BlockId(replica.block_id));
                        self.allow_truncation(node, BlockId(replica.block_id), replica.length);
                    }
                    DatanodeCommand::Verify(_) => {}
                }
                let report = self.run_on_datanode(node, |datanode| {
                    let store = datanode.store();
                    Ok(commands::remove_stale_replicas(
                        store,
                        commands::execute_command(store, task),
                    ))
                });
                report.unwrap_or_default()
            }
            Some(BackgroundTask::Copy(command)) => {
                let (replica, target) = (command.replica, to_node_index(&command.target));
                let result = self.copy_replica(node, replica.into(), replica.length, target);
                let failed_ids = Vec::from_iter(result.is_none().then_some(replica.block_id));
                BlockReportRequest { failed: failed_ids, ..Default::default() }
            }
        };
        self.send_report(node, report);
    }

    /// Copies `length` bytes of `replica` over the faulty network. Returns `None` if `source` sees
    /// an error.
    pub fn copy_replica(
        &mut self,
        source: NodeIndex,
        replica: Replica,
        length: u64,
        target: NodeIndex,
    ) -> Option<()> {
        self.flush_replica(source, replica.id);
        let bytes =
            self.run_on_datanode(source, |datanode| datanode.export_replica(replica, length))?;
        let delivery = self.injector.choose_delivery();
        if matches!(delivery, Delivery::Delayed | Delivery::Duplicated) {
            self.delayed_messages.push(DelayedMessage::Copy(target, replica, bytes.clone()));
        }
        match delivery {
            Delivery::Delivered | Delivery::Duplicated => {
                self.receive_copy(target, replica, &bytes)
            }
            Delivery::ResponseLost => self.receive_copy(target, replica, &bytes).and(None),
            Delivery::Delayed | Delivery::RequestLost => None,
        }
    }

    fn receive_copy(&mut self, node: NodeIndex, replica: Replica, bytes: &[u8]) -> Option<()> {
        tracing::debug!("dn{node} receives a copy of {replica:?} with {} bytes", bytes.len());
        self.allow_truncation(node, replica.id, 0);
        let store = self.datanodes[node].process.as_ref()?.store();
        let old_replica = store.get_durable(replica.id);
        let result = self.run_on_datanode(node, |datanode| datanode.import_replica(replica, bytes));
        if result.is_some() || store.get_durable(replica.id) != old_replica {
            self.report_replica(node, replica.id);
        }
        result
    }

    /// Delivers a random delayed message.
    pub fn deliver_delayed_message(&mut self) {
        match self.injector.remove_random(&mut self.delayed_messages) {
            Some(DelayedMessage::Call(call)) => {
                tracing::debug!("delayed {} arrives", call.method);
                self.deliver_call(&call);
            }
            Some(DelayedMessage::Copy(node, replica, bytes)) => {
                self.receive_copy(node, replica, &bytes);
            }
            // The request's sender has closed the connection.
            Some(DelayedMessage::PipelineSetup(node, op)) => drop(self.spawn_receiver(node, *op)),
            None => {}
        }
    }
}
