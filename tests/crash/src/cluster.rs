//! The machines of a cluster, their faults, and the messages to the namenode.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::LazyLock;
use std::time::Instant;

use mini_dfs_datanode::store::Replica;
use mini_dfs_datanode::{DatanodeError, commands};
use mini_dfs_namenode::Config;
use mini_dfs_namenode::namesystem::RpcResult;
use mini_dfs_protocol::cluster::{BlockReportRequest, HeartbeatRequest};
use mini_dfs_protocol::messages::OpWriteBlock;
use mini_dfs_protocol::rpc::Method;
use mini_dfs_protocol::{BlockId, Message};
use rand::RngExt;

use crate::datanode::{Datanode, NodeIndex, StorageArena};
use crate::fault_injector::{Delivery, FaultInjector};
use crate::machine::{Machine, StopKind};
use crate::model::{FaultCounts, check_no_data_loss};
use crate::namenode::{Call, Namenode};
use crate::receiver::Receiver;
use crate::run::{Coverage, PipelineKind, Run, Summary};

/// Short timeouts, so that datanodes are declared dead and leases expire within a short run.
static CONFIG: LazyLock<Config> = LazyLock::new(|| {
    let mut config =
        Config { lease_hard_limit_ms: 100_000, access_time_precision_ms: 0, ..Config::default() };
    config.redundancy.recheck_interval_ms = 15_000;
    config
});

/// A message that arrives after its sender has timed out or retried.
pub enum DelayedMessage {
    Call(Call),
    PipelineSetup(NodeIndex, Box<OpWriteBlock>),
    Copy(NodeIndex, Replica, Vec<u8>),
}

pub struct Cluster<'a> {
    pub injector: FaultInjector,
    pub namenode: Machine<Namenode>,
    pub datanodes: Vec<Machine<Datanode<'a>>>,
    /// The number of colocated datanodes, which have the lowest indexes. They share one process,
    /// form local pipelines, and stop together. Each has its own disk.
    pub colocated_count: usize,
    /// The running receivers, by a unique id.
    pub receivers: BTreeMap<usize, Receiver<'a>>,
    pub next_receiver_id: usize,
    /// The clock of the write pipelines. It is independent of the namenode's, so a pipeline can
    /// time out before or after a lease expires.
    pub pipeline_time: Instant,
    pub early_ack: Option<PipelineKind>,
    pub coverage: Coverage,
    pub delayed_messages: Vec<DelayedMessage>,
    pub fault_counts: FaultCounts,
    /// The replicas that datanodes have reported as stored, and have had no request to change
    /// since.
    pub reported_replicas: BTreeMap<(NodeIndex, BlockId), Replica>,
    /// The length that each datanode has acknowledged as synced, and must retain locally. An entry
    /// exists from a pipeline setup until the command to delete the replica.
    pub synced_lengths: BTreeMap<(NodeIndex, BlockId), u64>,
    pub are_disks_full: bool,
    pub call_count: i32,
    arena: &'a StorageArena,
    config: Config,
}

impl<'a> Cluster<'a> {
    pub fn new(run: Run, arena: &'a StorageArena) -> Self {
        let mut injector = FaultInjector::new(run.seed);
        let datanode_count = injector.choose_from(&[1, 1, 2, 3, 4, 5]);
        let colocated_count = injector.choose_from(&[0, 0, 0, 2, 5]).min(datanode_count);
        let expected_datanodes = injector.is_one_in(2).then_some(datanode_count);
        tracing::debug!(
            "{datanode_count} datanodes, {colocated_count} colocated, {:?}",
            injector.rates
        );
        Self {
            namenode: Machine::new(0, run, &mut injector),
            datanodes: (1..=datanode_count)
                .map(|disk_index| Machine::new(disk_index, run, &mut injector))
                .collect(),
            injector,
            colocated_count,
            receivers: BTreeMap::new(),
            next_receiver_id: 0,
            pipeline_time: Instant::now(),
            early_ack: run.early_ack,
            coverage: Coverage::default(),
            delayed_messages: Vec::new(),
            fault_counts: FaultCounts::default(),
            reported_replicas: BTreeMap::new(),
            synced_lengths: BTreeMap::new(),
            are_disks_full: false,
            call_count: 0,
            arena,
            config: Config { expected_datanodes, ..CONFIG.clone() },
        }
    }

    pub fn build_summary(&self) -> Summary {
        let datanode_disks = self.datanodes.iter().map(|machine| &machine.disk);
        let disks = std::iter::once(&self.namenode.disk).chain(datanode_disks);
        Summary {
            step_counts: disks.clone().map(|disk| disk.get_step_count()).collect(),
            sync_sites: disks.flat_map(|disk| disk.get_sync_sites()).collect(),
            coverage: self.coverage.clone(),
        }
    }

    pub fn set_disks_full(&mut self, is_full: bool) {
        tracing::debug!("disks are full: {is_full}");
        self.are_disks_full = is_full;
        self.namenode.disk.set_full(is_full);
        self.datanodes.iter().for_each(|machine| machine.disk.set_full(is_full));
    }

    pub fn iter_nodes(&self) -> Range<NodeIndex> {
        0..self.datanodes.len()
    }

    pub fn are_colocated(&self, first_node: NodeIndex, second_node: NodeIndex) -> bool {
        first_node == second_node || first_node.max(second_node) < self.colocated_count
    }

    /// Makes a datanode's call, which is not retried.
    pub fn call_once<M: Method>(&mut self, request: &M) -> Option<M::Response> {
        self.send_call(&Call::new(None, request))?.ok().map(|body| decode_response(&body))
    }

    /// Sends `call` over the faulty network. Returns `None` if no response arrives.
    pub fn send_call(&mut self, call: &Call) -> Option<RpcResult<Vec<u8>>> {
        let delivery = self.injector.choose_delivery();
        if delivery != Delivery::Delivered {
            tracing::debug!("{}: {delivery:?}", call.method);
        }
        match delivery {
            Delivery::Duplicated if call.method != HeartbeatRequest::NAME => {
                self.deliver_call(call).and_then(|_| self.deliver_call(call))
            }
            Delivery::Delivered | Delivery::Duplicated => self.deliver_call(call),
            Delivery::ResponseLost => self.deliver_call(call).and(None),
            Delivery::Delayed if call.call_id.is_none() => {
                self.delayed_messages.push(DelayedMessage::Call(call.clone()));
                None
            }
            Delivery::RequestLost | Delivery::Delayed => None,
        }
    }

    pub fn deliver_call(&mut self, call: &Call) -> Option<RpcResult<Vec<u8>>> {
        self.run_on_namenode(|machine, injector| {
            machine
                .process
                .as_mut()
                .map(|namenode| namenode.handle_call(call, injector))
                .transpose()
        })?
    }

    fn run_on_namenode<T>(
        &mut self,
        operation: impl FnOnce(&mut Machine<Namenode>, &mut FaultInjector) -> io::Result<T>,
    ) -> Option<T> {
        let Self { namenode, injector, .. } = self;
        let plan = namenode.begin_operation(injector.rates.namenode_disk, injector);
        let result = operation(namenode, injector);
        let fault = namenode.end_operation(plan, injector);
        let Some(kind) = fault.stop.or(result.is_err().then_some(StopKind::Kill)) else {
            return result.ok();
        };
        self.stop_machine(None, kind);
        None
    }

    /// Returns `None` if the datanode is not running, `operation` fails, or the datanode stops.
    pub fn run_on_datanode<T>(
        &mut self,
        node: NodeIndex,
        operation: impl FnOnce(&mut Datanode<'a>) -> Result<T, DatanodeError>,
    ) -> Option<T> {
        self.datanodes[node].process.as_ref()?;
        let result = self.run_with_faults(&[node], self.injector.rates.datanode_disk, |cluster| {
            operation(cluster.datanodes[node].process.as_mut().expect("the datanode is running"))
        });
        result?.inspect_err(|error| tracing::debug!("dn{node}: {error}")).ok()
    }

    /// Runs `operation`, which may use the disks of `nodes`, with disk faults at `fault_rate`.
    /// Returns `None` if one of `nodes` stops.
    pub fn run_with_faults<T>(
        &mut self,
        nodes: &[NodeIndex],
        fault_rate: u32,
        operation: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let plans: Vec<_> = (nodes.iter())
            .map(|&node| self.datanodes[node].begin_operation(fault_rate, &mut self.injector))
            .collect();
        let result = operation(self);
        let mut stops = Vec::new();
        for (&node, plan) in nodes.iter().zip(plans) {
            let fault = self.datanodes[node].end_operation(plan, &mut self.injector);
            self.fault_counts.cache_losses += u64::from(fault.is_disk_error);
            self.fault_counts.disruption_count += u64::from(fault.is_disk_error);
            stops.extend(fault.stop.map(|kind| (node, kind)));
        }
        stops.iter().for_each(|&(node, kind)| self.stop_machine(Some(node), kind));
        stops.is_empty().then_some(result)
    }

    /// Stops the datanode `target` and those colocated with it, or the namenode if it is `None`.
    pub fn stop_machine(&mut self, target: Option<NodeIndex>, kind: StopKind) {
        tracing::debug!(
            "{kind:?} of {}",
            target.map_or("namenode".into(), |node| format!("dn{node}"))
        );
        let is_cluster_wide = kind == StopKind::ClusterPowerLoss;
        if is_cluster_wide || target.is_none() {
            self.namenode.stop_process(kind);
            self.delayed_messages.retain(|message| !matches!(message, DelayedMessage::Call(_)));
        }
        let stopped_nodes: Vec<_> = (self.iter_nodes())
            .filter(|&node| {
                is_cluster_wide || target.is_some_and(|other| self.are_colocated(node, other))
            })
            .collect();
        // Dropping a receiver flushes its replicas, which must not reach the disks.
        stopped_nodes.iter().for_each(|&node| self.datanodes[node].disk.halt());
        let is_stopped =
            |_: &_, receiver: &mut Receiver<'_>| stopped_nodes.contains(&receiver.nodes[0]);
        for (_, receiver) in self.receivers.extract_if(.., is_stopped) {
            for socket in receiver.iter_sockets() {
                match kind {
                    StopKind::Kill => socket.reset_connection(),
                    _ => socket.partition_connection(),
                }
            }
        }
        for node in stopped_nodes {
            if kind == StopKind::Kill {
                self.disconnect_from_namenode(node);
            }
            self.datanodes[node].stop_process(kind);
            self.fault_counts.cache_losses += u64::from(kind != StopKind::Kill);
            self.fault_counts.disruption_count += 1;
        }
    }

    /// Starts the namenode unless it is running.
    pub fn start_namenode(&mut self) {
        if self.namenode.process.is_none() {
            let config = self.config.clone();
            self.run_on_namenode(|machine, injector| {
                machine.process = Some(Namenode::start(&machine.share_disk(), &config, injector)?);
                Ok(())
            });
        }
    }

    /// Starts a datanode unless it is running, and checks that it has its reported replicas.
    pub fn start_datanode(&mut self, node: NodeIndex) {
        if self.datanodes[node].process.is_some() {
            return;
        }
        let (arena, uuid) = (self.arena, self.injector.rng.random());
        tracing::debug!("dn{node} starts");
        self.run_with_faults(&[node], self.injector.rates.datanode_disk, |cluster| {
            let machine = &mut cluster.datanodes[node];
            let result = Datanode::start(machine.share_disk(), arena, uuid);
            machine.process = result.inspect_err(|error| tracing::debug!("dn{node}: {error}")).ok();
        });
        let Some(datanode) = &self.datanodes[node].process else { return };
        for (_, expected) in self.reported_replicas.iter().filter(|((owner, _), _)| *owner == node)
        {
            let actual = datanode.store().get(expected.id);
            assert!(
                actual == Some(*expected),
                "dn{node} reported {expected:?}, but has {actual:?}"
            );
        }
    }

    pub fn require_registration(&mut self, node: NodeIndex) {
        if let Some(datanode) = &mut self.datanodes[node].process {
            datanode.must_register = true;
        }
    }

    pub fn disconnect_from_namenode(&mut self, node: NodeIndex) {
        if let Some(datanode) = &self.datanodes[node].process
            && let Some(namenode) = &mut self.namenode.process
        {
            namenode.handle_disconnect(&datanode.identity.uuid);
        }
    }

    /// Checks and sends a datanode's `report`. Returns `None` if the call fails.
    pub fn send_report(&mut self, node: NodeIndex, report: BlockReportRequest) -> Option<()> {
        let datanode = self.datanodes[node].process.as_ref()?;
        if report == BlockReportRequest::default() {
            return Some(());
        }
        tracing::debug!("dn{node} reports {report:?}");
        assert!(
            report.corrupt.is_empty(),
            "dn{node} reports corrupt replicas {:?}",
            report.corrupt
        );
        for recovery_info in &report.recovery_infos {
            let length = recovery_info.replica.map_or(0, |replica| replica.length);
            self.check_replica_length(node, BlockId(recovery_info.block_id), length);
        }
        let stored_replicas = report.stored.iter().copied().map(Replica::from);
        self.reported_replicas.extend(stored_replicas.map(|replica| ((node, replica.id), replica)));
        let (uuid, session) = (datanode.identity.uuid.clone(), datanode.session_id);
        let response = self.call_once(&BlockReportRequest { uuid, session_id: session, ..report });
        if response.is_none() {
            self.require_registration(node);
        }
        response.map(drop)
    }

    pub fn report_replica(&mut self, node: NodeIndex, block_id: BlockId) {
        if let Some(datanode) = &self.datanodes[node].process {
            let replica = datanode.store().get_durable(block_id);
            self.send_report(node, commands::build_incremental_report(replica.as_slice()));
        }
    }

    /// Records that a datanode may truncate its replica to `length`, or replace it.
    pub fn allow_truncation(&mut self, node: NodeIndex, block_id: BlockId, length: u64) {
        self.reported_replicas.remove(&(node, block_id));
        self.synced_lengths
            .entry((node, block_id))
            .and_modify(|min_synced_length| *min_synced_length = length.min(*min_synced_length));
    }

    /// Checks the `length` that `node` reports for its replica of `block_id`.
    pub fn check_replica_length(&self, node: NodeIndex, block_id: BlockId, length: u64) {
        let synced_length = self.synced_lengths.get(&(node, block_id)).copied().unwrap_or(0);
        check_no_data_loss(
            format_args!("replica of {block_id} on dn{node}"),
            length,
            synced_length,
        );
    }
}

pub fn decode_response<M: Message + Default>(body: &[u8]) -> M {
    M::decode(body).expect("the namenode's response is well formed")
}
