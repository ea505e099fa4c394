//! Handlers that report on the cluster, or change safe mode or a datanode's state.

use mini_dfs_protocol::messages::*;

use super::RpcHandler;
use crate::context::{RpcResult, reject};
use crate::namespace::Edit;
use crate::safe_mode::SafeMode;

impl RpcHandler<'_> {
    pub fn get_repairs(&self, _: GetRepairsRequest) -> RpcResult<PendingRepairs> {
        let nodes = self.datanode_manager.iter();
        let stale = nodes.filter(|node| !node.is_dead() && node.is_stale(self.now));
        Ok(PendingRepairs {
            blocks: self.count_pending_repairs() as u64,
            deletions: self.count_pending_deletions(self.now) as u64,
            stale_datanodes: stale.map(|node| node.id.get_display_name().to_owned()).collect(),
        })
    }

    pub fn set_admin_state(&mut self, request: SetAdminStateRequest) -> RpcResult<Empty> {
        self.check_datanode_admin(self.peer)?;
        let (name, action) = (&request.datanode, request.action());
        let hosts = self.datanode_manager.find_hosts(|node| node.id.get_display_name() == name);
        if hosts.is_empty() {
            return reject!(IllegalArgument, "no datanode named {name:.200} is registered");
        }
        for host in hosts {
            if action == DatanodeAdminAction::Dead {
                self.namesystem.mark_dead(host);
                continue;
            }
            let datanode_uuid = self.datanode_manager[host].id.uuid.as_str().into();
            let is_enabled = action == DatanodeAdminAction::Decommissioning;
            self.log_edit(Edit::SetDecommissioning { datanode_uuid, is_enabled });
            self.namesystem.datanode_manager.set_decommissioning(host, is_enabled);
        }
        self.namesystem.block_manager.request_scan();
        Ok(Empty {})
    }

    pub fn set_safe_mode(&mut self, request: SetSafeModeRequest) -> RpcResult<BoolResponse> {
        let (operation, apply_action): (_, fn(&mut SafeMode)) = match request.action.try_into() {
            Ok(SafeModeAction::Enter) => ("safemode_enter", SafeMode::enter),
            Ok(SafeModeAction::Leave) => ("safemode_leave", SafeMode::leave),
            Ok(SafeModeAction::ForceExit) => ("safemode_force_exit", SafeMode::force_exit),
            _ => return Ok(BoolResponse { result: self.safe_mode.is_on() }),
        };
        self.as_user().check_superuser(operation)?;
        apply_action(&mut self.namesystem.safe_mode);
        Ok(BoolResponse { result: self.safe_mode.is_on() })
    }

    pub fn report_bad_blocks(&mut self, request: ReportBadBlocksRequest) -> RpcResult<Empty> {
        let (block_manager, view) = self.namesystem.borrow_block_manager(self.now);
        request.blocks.iter().for_each(|block| block_manager.report_bad_block(view, block));
        Ok(Empty {})
    }

    pub fn get_datanode_report(
        &mut self,
        request: GetDatanodeReportRequest,
    ) -> RpcResult<GetDatanodeReportResponse> {
        let (block_manager, view) = self.namesystem.borrow_block_manager(self.now);
        let to_report_entry = |host| {
            let node = &view.datanodes[host];
            let state = match node.is_decommissioning {
                false => AdminState::Normal,
                true if block_manager.is_decommissioned(view, host) => AdminState::Decommissioned,
                true => AdminState::DecommissionInProgress,
            };
            let is_requested = match request.kind() {
                DatanodeReportType::All => true,
                DatanodeReportType::Live => !node.is_dead(),
                DatanodeReportType::Dead => node.is_dead(),
                DatanodeReportType::Decommissioning => state == AdminState::DecommissionInProgress,
                _ => false,
            };
            is_requested.then(|| DatanodeInfo { admin_state: Some(state.into()), ..node.to_info() })
        };
        let mut datanodes: Vec<_> =
            view.datanodes.iter_hosts().filter_map(to_report_entry).collect();
        // Registration order is arbitrary. Sorting by length first puts dn2 before dn10.
        datanodes.sort_by_cached_key(|node| {
            (node.id.get_display_name().len(), node.id.get_display_name().to_owned())
        });
        Ok(GetDatanodeReportResponse { datanodes })
    }

    pub fn get_fs_stats(&self, _: GetFsStatsRequest) -> RpcResult<GetFsStatsResponse> {
        let (usage, stats) =
            (self.datanode_manager.get_total_usage(), self.block_manager.get_stats());
        Ok(GetFsStatsResponse {
            capacity: usage.capacity_bytes,
            used: usage.used_bytes,
            remaining: usage.remaining_bytes,
            under_replicated: stats.under_replicated,
            corrupt_blocks: stats.corrupt_count,
            missing_blocks: stats.missing_count,
            pending_deletion_blocks: Some(self.count_pending_deletions(self.now) as u64),
            missing_single_blocks: Some(stats.missing_single),
        })
    }
}
