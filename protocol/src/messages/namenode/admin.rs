//! The cluster-wide administration methods.

use crate::messages::*;

methods! {
    "getServerDefaults": GetServerDefaultsRequest => GetServerDefaultsResponse,
    "getFsStats": GetFsStatsRequest => GetFsStatsResponse,
    "setSafeMode": SetSafeModeRequest => BoolResponse,
    "getDatanodeReport": GetDatanodeReportRequest => GetDatanodeReportResponse,
}

messages! {
    /// Requests the cluster's defaults.
    struct GetServerDefaultsRequest {}

    /// The cluster's defaults.
    struct GetServerDefaultsResponse {
        required message<ServerDefaults> defaults = 1;
    }

    /// Requests the totals of the cluster.
    struct GetFsStatsRequest {}

    /// The totals of the cluster, in bytes and blocks.
    struct GetFsStatsResponse {
        required uint64 capacity = 1;
        required uint64 used = 2;
        required uint64 remaining = 3;
        required uint64 under_replicated = 4;
        required uint64 corrupt_blocks = 5;
        required uint64 missing_blocks = 6;
        /// The number of missing blocks whose replication factor is 1.
        optional uint64 missing_single_blocks = 7;
        optional uint64 pending_deletion_blocks = 9;
    }

    /// Requests the datanodes that match `kind`.
    struct GetDatanodeReportRequest {
        required enumeration(DatanodeReportType) kind = 1;
    }

    /// The matching datanodes.
    struct GetDatanodeReportResponse {
        repeated message<DatanodeInfo> datanodes = 1;
    }

    /// Enters, leaves or queries safe mode. The response is whether safe mode is on afterwards.
    struct SetSafeModeRequest {
        required enumeration(SafeModeAction) action = 1;
    }

    /// The filter of a datanode report.
    enum DatanodeReportType {
        All = 1,
        Live = 2,
        Dead = 3,
        Decommissioning = 4,
        EnteringMaintenance = 5,
        InMaintenance = 6,
    }

    /// The action of a [`SetSafeModeRequest`].
    #[derive(PartialOrd, Ord)]
    enum SafeModeAction {
        Leave = 1,
        Enter = 2,
        Get = 3,
        ForceExit = 4,
    }
}
