//! The RPC methods used by `mini-dfs cluster` and the web console. Apache HDFS rejects them.

use crate::messages::{Empty, LocatedBlock};

/// The name of mini-dfs's administration protocol in RPC headers.
pub const ADMIN_PROTOCOL: &str = "mini-dfs.AdminProtocol";

methods! {
    in Some(ADMIN_PROTOCOL);
    "miniDfsGetRepairs": GetRepairsRequest => PendingRepairs,
    "miniDfsSetStanding": SetAdminStateRequest => Empty,
    "miniDfsInjectFault": InjectFaultRequest => InjectFaultResponse,
    "miniDfsInspectBlocks": InspectBlocksRequest => InspectBlocksResponse,
    "miniDfsGetCallTimes": GetCallTimesRequest => GetCallTimesResponse,
}

messages! {
    /// Requests the namenode's pending repairs.
    struct GetRepairsRequest {}

    /// The namenode's pending re-replication, recovery and deletion work.
    struct PendingRepairs {
        /// The number of blocks queued for, or in, recovery, re-replication or excess removal.
        required uint64 blocks = 1;
        /// The number of replicas that live datanodes have yet to delete.
        required uint64 deletions = 2;
        /// The names of the datanodes that are stale but not yet dead.
        repeated string stale_datanodes = 3;
    }

    /// A change to a datanode's state at the namenode.
    enum DatanodeAdminAction {
        InService = 0,
        /// The datanode receives no new blocks, and its replicas are copied to other datanodes.
        Decommissioning = 1,
        /// The datanode's replicas do not count towards replication until it registers again.
        Dead = 2,
    }

    /// Applies a [`DatanodeAdminAction`] to the datanodes named `datanode`.
    struct SetAdminStateRequest {
        required string datanode = 1;
        required enumeration(DatanodeAdminAction) action = 2;
    }

    /// A fault to inject into a datanode that runs in the namenode's process.
    enum Fault {
        Start = 0,
        Stop = 1,
        /// Delays each packet by `amount` milliseconds.
        Slow = 2,
        /// Corrupts the replica of the block whose id is `amount`.
        Corrupt = 3,
        /// Verifies every replica now.
        Scan = 4,
    }

    /// Injects a [`Fault`] into one or more datanodes.
    struct InjectFaultRequest {
        required enumeration(Fault) fault = 1;
        /// A datanode name, a rack such as `/rack1`, or `/` for all datanodes.
        required string target = 2;
        required uint64 amount = 3;
    }

    /// The datanodes that a fault affected.
    struct InjectFaultResponse {
        repeated string datanodes = 1;
        /// The number of corrupt replicas that a scan found.
        required uint64 corrupt_replicas = 2;
    }

    /// Requests a range of a file's blocks without updating its access time.
    struct InspectBlocksRequest {
        required string src = 1;
        /// The index of the first requested block, clamped to the last block.
        optional uint64 index = 2;
        /// If `index` is `None`, the first block is the one that contains this offset.
        required uint64 offset = 3;
        required uint32 count = 4;
    }

    /// Consecutive blocks of a file.
    struct InspectBlocksResponse {
        repeated message<LocatedBlock> blocks = 1;
        /// The index in the file of the first of `blocks`.
        required uint64 first = 2;
        /// The number of blocks in the file.
        required uint64 total = 3;
        /// Whether the file is open for writing.
        required bool is_open = 4;
    }

    /// Requests the latency statistics of client calls.
    struct GetCallTimesRequest {}

    /// The latency statistics of each method that has been called, sorted by name.
    struct GetCallTimesResponse {
        repeated message<CallTimes> methods = 1;
    }

    /// The latency statistics of one method since the namenode started.
    struct CallTimes {
        required string method = 1;
        required uint64 calls = 2;
        required uint64 failures = 3;
        required double total_s = 4;
        /// The latency quantiles of the last five to ten minutes. Empty if there were no calls.
        repeated message<Quantile> recent = 5;
    }

    /// A fraction of the calls, and the latency in seconds that they did not exceed.
    struct Quantile {
        required double fraction = 1;
        required double seconds = 2;
    }
}
