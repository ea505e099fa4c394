//! Cluster-wide calls of `ClientProtocol`.

use mini_dfs_protocol::messages::{
    DatanodeInfo, DatanodeReportType, GetDatanodeReportRequest, GetFsStatsRequest,
    GetFsStatsResponse, SafeModeAction, SetSafeModeRequest,
};

use crate::{Client, Datanode, Result};

impl Client {
    /// Returns the live datanodes. Apache HDFS requires the superuser.
    pub fn list_datanodes(&self) -> Result<Vec<Datanode>> {
        Ok(self.get_datanode_report(DatanodeReportType::Live)?.iter().map(Datanode::from).collect())
    }

    /// Returns the datanodes in state `kind`, with their addresses and disk usage.
    pub fn get_datanode_report(&self, kind: DatanodeReportType) -> Result<Vec<DatanodeInfo>> {
        Ok(self.call(&GetDatanodeReportRequest { kind: kind.into() }, "/")?.datanodes)
    }

    /// Returns the cluster's capacity, and its counts of under-replicated, corrupt and missing
    /// blocks.
    pub fn get_fs_stats(&self) -> Result<GetFsStatsResponse> {
        self.call(&GetFsStatsRequest {}, "/")
    }

    /// Enters, leaves or queries safe mode, and returns whether it is on afterwards.
    pub fn set_safe_mode(&self, action: SafeModeAction) -> Result<bool> {
        Ok(self.call(&SetSafeModeRequest { action: action.into() }, "/")?.result)
    }
}
