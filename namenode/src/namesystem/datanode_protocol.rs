//! Handlers for registration, block reports and heartbeats, and the start-up wait for reports.

use mini_dfs_protocol::cluster::{
    BlockReportRequest, BlockReportResponse, HeartbeatRequest, HeartbeatResponse, RegisterRequest,
    RegisterResponse, WRONG_CLUSTER,
};
use mini_dfs_protocol::{BlockId, RemoteException};
use mini_dfs_scheduler::topology::HostId;

use super::{HeartbeatId, Namesystem};
use crate::context::{Now, RpcResult, validate_identifier};
use crate::datanode_manager::{Datanode, Phase};
use crate::namespace::{Edit, NextIds};

/// The time after the last block report that start-up waits for missing datanodes or blocks.
const STARTUP_TIMEOUT_MS: u64 = 30_000;
/// The time after the last block report that start-up waits for further replicas, which would
/// become stale if their block were modified.
const STARTUP_EXTENSION_MS: u64 = 3000;

impl Namesystem {
    /// Whether the initial block reports have arrived or timed out. Client calls must wait until
    /// then.
    pub fn is_ready(&self) -> bool {
        self.last_startup_report_ms.is_none()
    }

    pub(super) fn update_readiness(&mut self, now: Now) {
        let Some(last_report_ms) = self.last_startup_report_ms else { return };
        let elapsed_ms = now.get_elapsed_ms(last_report_ms);
        let missing_block_count = self.block_manager.get_stats().missing_count;
        let is_serving = |node: &&Datanode| node.phase == Phase::Serving;
        let is_complete = match self.config.expected_datanodes {
            Some(expected) => self.datanode_manager.iter().filter(is_serving).count() >= expected,
            None if missing_block_count > 0 => false,
            None if elapsed_ms > STARTUP_EXTENSION_MS => true,
            None => self.block_manager.has_all_replicas(self.get_view(now)),
        };
        if (is_complete || elapsed_ms > STARTUP_TIMEOUT_MS) && self.recover_abandoned_files(now) {
            self.last_startup_report_ms = None;
            if missing_block_count > 0 {
                tracing::warn!(
                    "{missing_block_count} blocks have no replica; `mini-dfs fsck /` lists their files"
                );
            }
        }
    }

    pub(super) fn register_datanode(
        &mut self,
        request: RegisterRequest,
        now: Now,
    ) -> RpcResult<RegisterResponse> {
        let (cluster_id, name) = (self.namespace.cluster_id().to_owned(), &request.name);
        validate_identifier("the datanode uuid", &request.uuid)?;
        validate_identifier("the datanode name", name)?;
        validate_identifier("the datanode rack", &request.rack)?;
        if let Some(other) = request.cluster_id.as_ref().filter(|&other| *other != cluster_id) {
            let message = format!(
                "datanode {name} belongs to cluster {other}, expected cluster {cluster_id}"
            );
            return Err(RemoteException { class_name: WRONG_CLUSTER.to_owned(), message });
        }
        if let Some(host) = self.datanode_manager.find_registration(&request, now)? {
            self.block_manager.remove_datanode(self.namespace.blocks(), host);
        }
        for host in self.datanode_manager.find_replaced(&request) {
            self.mark_dead(host);
        }
        let is_decommissioning = self.namespace.is_decommissioning(&request.uuid);
        let host = self.datanode_manager.register(request, is_decommissioning, now)?;
        self.block_manager.add_datanode(host);
        Ok(RegisterResponse { cluster_id, block_pool_id: self.namespace.get_block_pool_id() })
    }

    /// Marks `host` as dead and drops its replicas. If it is still running, it registers again.
    pub(super) fn mark_dead(&mut self, host: HostId) {
        if !self.datanode_manager[host].is_dead() {
            self.datanode_manager.mark_dead(host);
            self.block_manager.remove_datanode(self.namespace.blocks(), host);
        }
    }

    pub(super) fn process_block_report(
        &mut self,
        report: BlockReportRequest,
        now: Now,
    ) -> RpcResult<BlockReportResponse> {
        let host = self.datanode_manager.record_contact(&report.uuid, report.session_id, now)?;
        let next_id = self.namespace.next_ids().block;
        for replica in report.stored {
            self.safe_mode.check_reported_id(BlockId(replica.block_id), next_id);
            if self.block_manager.add_replica(self.namespace.blocks(), host, replica) {
                self.advance_recovery(BlockId(replica.block_id), now);
            }
        }
        for id in report.unfinalized.into_iter().map(BlockId) {
            self.safe_mode.check_reported_id(id, next_id);
            self.block_manager.add_unfinalized_replica(self.namespace.blocks(), host, id);
        }
        let (block_manager, view) = self.borrow_block_manager(now);
        for replica in report.corrupt {
            block_manager.add_corrupt_replica(view, host, replica);
        }
        for id in report.failed.into_iter().map(BlockId) {
            if self.block_manager.record_failure(host, id) {
                self.advance_recovery(id, now);
            }
        }
        for info in report.recovery_infos {
            if self.block_manager.record_recovery_info(self.namespace.blocks(), host, info) {
                self.advance_recovery(BlockId(info.block_id), now);
            }
        }
        let is_active = self.allows_replication();
        let (block_manager, view) = self.borrow_block_manager(now);
        for replica in report.verified {
            block_manager.record_verified(view, host, replica, is_active);
        }
        if report.ends_full_report {
            self.datanode_manager.mark_serving(host);
            self.block_manager.request_scan();
        }
        self.last_startup_report_ms = self.last_startup_report_ms.map(|_| now.uptime_ms);
        self.update_readiness(now);
        Ok(BlockReportResponse {})
    }

    fn allows_replication(&self) -> bool {
        !self.safe_mode.is_on() && self.is_ready()
    }

    /// Records a heartbeat. `take_commands` returns its response.
    pub fn handle_heartbeat(
        &mut self,
        request: &HeartbeatRequest,
        now: Now,
    ) -> RpcResult<HeartbeatId> {
        let heartbeat = self.datanode_manager.record_heartbeat(request, now)?;
        self.block_manager.commands.confirm_deletions(heartbeat.host);
        Ok(heartbeat)
    }

    /// Ends the pending heartbeats of full datanodes, so that they report their usage again at
    /// once. Returns those heartbeats.
    pub fn request_usage_reports(&mut self, now: Now) -> Vec<HeartbeatId> {
        if self.safe_mode.is_on() {
            return Vec::new();
        }
        let heartbeats = self.datanode_manager.request_usage_reports(now);
        self.has_new_usage_requests |= !heartbeats.is_empty();
        heartbeats
    }

    /// Whether a later heartbeat has followed each of `heartbeats`.
    pub fn are_superseded(&self, heartbeats: &[HeartbeatId]) -> bool {
        !heartbeats.iter().any(|&heartbeat| self.datanode_manager.is_latest(heartbeat))
    }

    /// Records that the connection of `heartbeat` has closed.
    pub fn handle_disconnect(&mut self, heartbeat: HeartbeatId) {
        self.datanode_manager.record_disconnect(heartbeat);
    }

    /// Must be called after every call, heartbeat and tick. Queues the resulting datanode commands,
    /// and returns whether a pending heartbeat may have a response now.
    pub fn schedule_commands(&mut self, now: Now) -> bool {
        if self.allows_maintenance()
            && let Some(block) = self.safe_mode.take_next_block_id()
        {
            self.log_edit(Edit::SetNextIds(NextIds { block, ..self.namespace.next_ids() }));
        }
        let is_active = self.allows_replication();
        let (block_manager, view) = self.borrow_block_manager(now);
        block_manager.schedule_commands(view, is_active)
            | std::mem::take(&mut self.has_new_usage_requests)
    }

    /// Returns the response to `heartbeat`, or `None` if it should remain pending.
    pub fn take_commands(&mut self, heartbeat: HeartbeatId) -> Option<HeartbeatResponse> {
        if !self.datanode_manager.is_latest(heartbeat) || self.safe_mode.is_on() {
            return None;
        }
        let response = self.block_manager.commands.take_commands(heartbeat.host);
        let is_usage_requested = self.datanode_manager[heartbeat.host].is_usage_requested;
        (is_usage_requested || response != HeartbeatResponse::default()).then_some(response)
    }

    /// Counts the replicas that live datanodes have yet to delete.
    pub fn count_pending_deletions(&self, now: Now) -> usize {
        let hosts = self.datanode_manager.find_hosts(|node| !node.is_stale(now));
        let count_deletions = |host| self.block_manager.commands.count_deletions(host);
        if self.safe_mode.is_on() { 0 } else { hosts.into_iter().map(count_deletions).sum() }
    }

    /// Counts the blocks that are queued for, or in, recovery, re-replication or excess removal.
    pub fn count_pending_repairs(&self) -> usize {
        if self.safe_mode.is_on() { 0 } else { self.block_manager.count_pending_blocks() }
    }
}
