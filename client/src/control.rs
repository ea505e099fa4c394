//! Administration calls that only a mini-dfs namenode supports: datanode states, pending repairs
//! and fault injection.

use std::collections::HashSet;
use std::fmt;

use mini_dfs_protocol::messages::{
    AdminState, CallTimes, DatanodeAdminAction, DatanodeInfo, DatanodeReportType, Fault,
    GetCallTimesRequest, GetRepairsRequest, InjectFaultRequest, InjectFaultResponse,
    PendingRepairs, SetAdminStateRequest,
};

use crate::{Client, Result};

/// A datanode's state at the namenode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DatanodeState {
    /// The datanode is in service.
    Live,
    /// Decommissioning: its replicas are being copied to other datanodes.
    Draining,
    /// Decommissioned: it can be stopped.
    Drained,
    /// Stale: its heartbeats have stopped, but it is not yet considered dead.
    Silent,
    /// Dead: its replicas no longer count towards the replication factor.
    Dead,
}

impl DatanodeState {
    /// All datanode states.
    pub const ALL: [Self; 5] =
        [Self::Live, Self::Draining, Self::Drained, Self::Silent, Self::Dead];

    /// Whether the namenode receives heartbeats from a datanode in this state.
    pub fn is_responsive(self) -> bool {
        !matches!(self, Self::Silent | Self::Dead)
    }
}

impl fmt::Display for DatanodeState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl Client {
    /// Returns every registered datanode with its state, sorted by name.
    pub fn get_datanode_states(&self) -> Result<Vec<(DatanodeInfo, DatanodeState)>> {
        let stale: HashSet<_> = self.get_pending_repairs()?.stale_datanodes.into_iter().collect();
        let dead = self.get_datanode_report(DatanodeReportType::Dead)?;
        let dead: HashSet<_> = dead.into_iter().map(|node| node.id.uuid).collect();
        let with_state = |node: DatanodeInfo| {
            let state = match node.admin_state() {
                _ if dead.contains(&node.id.uuid) => DatanodeState::Dead,
                _ if stale.contains(node.id.get_display_name()) => DatanodeState::Silent,
                AdminState::DecommissionInProgress => DatanodeState::Draining,
                AdminState::Decommissioned => DatanodeState::Drained,
                _ => DatanodeState::Live,
            };
            (node, state)
        };
        Ok(self.get_datanode_report(DatanodeReportType::All)?.into_iter().map(with_state).collect())
    }

    /// Returns the namenode's latency statistics for each RPC method.
    pub fn get_call_times(&self) -> Result<Vec<CallTimes>> {
        Ok(self.call(&GetCallTimesRequest {}, "/")?.methods)
    }

    /// Returns the namenode's pending re-replication, recovery and deletion work.
    pub fn get_pending_repairs(&self) -> Result<PendingRepairs> {
        self.call(&GetRepairsRequest {}, "/")
    }

    /// Waits until no repair is pending, for at most the namenode timeout. Returns `false` on
    /// timeout. Blocks that cannot be repaired do not count as pending.
    pub fn wait_for_repairs(&self) -> Result<bool> {
        let is_done = |repairs: PendingRepairs| repairs.blocks == 0 && repairs.deletions == 0;
        let poll_repairs = || Ok(is_done(self.get_pending_repairs()?).then_some(()));
        Ok(self.retry_with_backoff(poll_repairs)?.is_some())
    }

    /// Decommissions `datanode`, recommissions it, or marks it dead. Requires the superuser.
    pub fn set_admin_state(&self, datanode: &str, action: DatanodeAdminAction) -> Result<()> {
        let request = SetAdminStateRequest { datanode: datanode.into(), action: action.into() };
        self.call(&request, "/").map(drop)
    }

    /// Injects `fault` into `target`: a datanode, or a rack such as `/rack1`. Requires the
    /// superuser.
    pub fn inject_fault(
        &self,
        fault: Fault,
        target: &str,
        amount: u64,
    ) -> Result<InjectFaultResponse> {
        self.call(&InjectFaultRequest { fault: fault.into(), target: target.into(), amount }, "/")
    }
}
