//! A datanode's registration, block reports and heartbeats: the client side of
//! [`mini_dfs_protocol::cluster`].

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{OnceLock, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use mini_dfs_net::RpcClient;
use mini_dfs_protocol::BlockId;
use mini_dfs_protocol::cluster::{
    self, BlockReportRequest, HeartbeatRequest, HeartbeatResponse, RegisterRequest,
};

use crate::group_commit::{GroupCommit, Role};
use crate::{Config, DatanodeContext, commands};

const CALL_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct Session {
    /// The client for block reports, since a long poll blocks the connection of `heartbeat_client`.
    report_client: RpcClient,
    heartbeat_client: RpcClient,
    /// Whether the session is closed. Its threads and a colocated datanode's threads can outlive
    /// this datanode, so they modify its directory only under this lock, while the value is false.
    is_closed: RwLock<bool>,
    /// Orders block reports, so the namenode never receives an older state after a newer one. An
    /// incremental report takes the read lock; a full report and a deletion take the write lock.
    report_lock: RwLock<()>,
    replica_reports: GroupCommit<BlockId>,
    needs_full_report: AtomicBool,
    /// Identifies the latest registration.
    id: AtomicU64,
    first_registration: OnceLock<Result<(), String>>,
}

impl Session {
    pub fn new(config: &Config) -> Self {
        let build_client = || {
            RpcClient::new(config.namenode.clone(), cluster::PROTOCOL, &config.name, CALL_TIMEOUT)
        };
        Self {
            report_client: build_client(),
            heartbeat_client: build_client(),
            is_closed: RwLock::new(false),
            report_lock: RwLock::new(()),
            replica_reports: GroupCommit::default(),
            needs_full_report: AtomicBool::new(false),
            id: AtomicU64::new(0),
            first_registration: OnceLock::new(),
        }
    }

    pub fn wait_for_first_registration(&self) -> io::Result<()> {
        self.first_registration.wait().clone().map_err(io::Error::other)
    }

    pub fn close(&self) {
        self.report_client.close();
        self.heartbeat_client.close();
        *self.is_closed.write().unwrap_or_else(PoisonError::into_inner) = true;
    }

    /// Returns a guard that delays [`Self::close`], or an error once closing has begun. It never
    /// blocks, since `close` may be waiting for the caller.
    pub fn try_lock_running(&self) -> io::Result<RwLockReadGuard<'_, bool>> {
        let running = self.is_closed.try_read().ok().filter(|is_closed| !**is_closed);
        running.ok_or_else(|| io::Error::other("the datanode is stopped"))
    }

    /// Blocks until every incremental report that was built before this call has been sent.
    pub fn wait_for_pending_reports(&self) {
        drop(self.report_lock.write());
    }
}

/// Reports the durable state of the replica of `id`. Concurrent calls share one report.
pub(crate) fn report_replica(node: &DatanodeContext, id: BlockId) {
    if let Role::Leader(batch) = node.session.replica_reports.join(id) {
        let replicas = batch.items.iter().filter_map(|&id| node.store.get_durable(id));
        // `replicas` is lazy, so the states are read under `report_lock`.
        let build_report = || commands::build_incremental_report(&replicas.collect::<Vec<_>>());
        send_incremental_report(node, build_report);
    }
}

/// Sends the result of `build_report` unless it is empty. A failure schedules a full report.
pub(crate) fn send_incremental_report(
    node: &DatanodeContext,
    build_report: impl FnOnce() -> BlockReportRequest,
) {
    let session = &node.session;
    let _shared = session.report_lock.read().unwrap_or_else(PoisonError::into_inner);
    let report = build_report();
    if report != BlockReportRequest::default() {
        let has_failed = send_report(node, &session.report_client, report).is_err();
        session.needs_full_report.fetch_or(has_failed, Ordering::SeqCst);
    }
}

/// Registers and sends a full block report. Incremental reports are excluded meanwhile, since one
/// that was built earlier must not carry the new session id.
pub(crate) fn register(node: &DatanodeContext) -> io::Result<()> {
    let _exclusive = node.session.report_lock.write().unwrap_or_else(PoisonError::into_inner);
    let result = send_registration(node).and_then(|()| {
        commands::build_full_report(&node.store.list_replicas())
            .try_for_each(|page| send_report(node, &node.session.heartbeat_client, page))
    });
    let build_result = || result.as_ref().copied().map_err(io::Error::to_string);
    node.session.first_registration.get_or_init(build_result);
    result
}

fn send_registration(node: &DatanodeContext) -> io::Result<()> {
    let DatanodeContext { config, identity, session, .. } = node;
    session.needs_full_report.store(false, Ordering::SeqCst);
    let session_id = rand::random();
    session.id.store(session_id, Ordering::SeqCst);
    let request = RegisterRequest {
        cluster_id: identity.get_cluster_id(),
        session_id,
        uuid: identity.uuid.clone(),
        name: config.name.clone(),
        rack: config.rack.clone(),
        ip_addr: config.advertised_host.clone(),
        host_name: config.advertised_host.clone(),
        xfer_port: config.advertised_port.into(),
        ipc_port: config.advertised_port.into(),
        usage: commands::get_usage(&node.store)?,
        ..Default::default()
    };
    let response = session.heartbeat_client.call(&request).map_err(io::Error::other)?;
    let _running = session.try_lock_running()?;
    identity.bind_to_cluster(response).map(|()| node.store.remove_orphan_files())
}

fn send_report(
    node: &DatanodeContext,
    client: &RpcClient,
    report: BlockReportRequest,
) -> io::Result<()> {
    let (uuid, session_id) = (node.identity.uuid.clone(), node.session.id.load(Ordering::SeqCst));
    let request = BlockReportRequest { uuid, session_id, ..report };
    client.call(&request).map(drop).map_err(io::Error::other)
}

/// Returns the namenode's commands, or `None` without a call if a full report is due.
pub(crate) fn send_heartbeat(node: &DatanodeContext) -> io::Result<Option<HeartbeatResponse>> {
    let session = &node.session;
    if session.needs_full_report.load(Ordering::SeqCst) {
        return Ok(None);
    }
    let request = HeartbeatRequest {
        uuid: node.identity.uuid.clone(),
        session_id: session.id.load(Ordering::SeqCst),
        usage: commands::get_usage(&node.store)?,
    };
    session.heartbeat_client.call(&request).map(Some).map_err(io::Error::other)
}
