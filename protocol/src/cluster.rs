//! The calls from a datanode to its namenode. They replace HDFS's `DatanodeProtocol`, and use the
//! namenode's RPC port with the protocol name [`PROTOCOL`].
//!
//! A datanode's session has three steps:
//!
//! 1. Registration. The namenode discards the datanode's replica locations.
//! 2. A full block report, in pages of at most [`MAX_REPORT_REPLICAS`], with the last page marked.
//!    The datanode then receives new blocks, and reports each one before its last ack.
//! 3. Continuous heartbeats. Unlike HDFS, the namenode holds each one (a long poll) until it has
//!    commands, or for [`HEARTBEAT_INTERVAL`]. The next heartbeat confirms the deletions. The
//!    results of all other commands are sent in block reports.
//!
//! Calls on one connection get their responses in order, so heartbeats need their own connection.
//! When it closes, the datanode receives no new blocks until its next call.
//! After any failed call the datanode restarts from step 1, which resends any lost state.
//! The failed call may still arrive later, so each call carries its session id.
//! The only permanent rejection is [`WRONG_CLUSTER`].

use std::time::Duration;

use crate::messages::DatanodeId;

/// The protocol's name in RPC headers.
pub const PROTOCOL: &str = "mini-dfs.DatanodeProtocol";

/// The maximum time for which the namenode holds a heartbeat.
pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(3);

/// The maximum number of replicas in one block report.
pub const MAX_REPORT_REPLICAS: usize = 50_000;

/// The exception class that rejects a datanode whose replicas belong to another cluster.
pub const WRONG_CLUSTER: &str = "org.apache.hadoop.hdfs.server.common.InconsistentFSStateException";

/// The exception class that requires a datanode to register.
pub const NOT_REGISTERED: &str = "org.apache.hadoop.hdfs.protocol.UnregisteredNodeException";

methods! {
    "register": RegisterRequest => RegisterResponse,
    "blockReport": BlockReportRequest => BlockReportResponse,
    "heartbeat": HeartbeatRequest => HeartbeatResponse,
}

messages! {
    /// Registers a datanode, and starts a session.
    struct RegisterRequest {
        /// The datanode's cluster, or `None` at its first registration. It must store the
        /// response's cluster id durably before it stores any replica.
        optional string cluster_id = 1;
        /// The permanent id of the datanode's storage directory.
        required string uuid = 2;
        /// A short display name, such as `dn1`.
        required string name = 3;
        /// The network location, such as `/rack1`.
        required string rack = 4;
        /// The IP address that is advertised to clients.
        required string ip_addr = 5;
        /// The host name that is advertised to clients.
        required string host_name = 6;
        /// The port for data transfer.
        required uint32 xfer_port = 7;
        /// The port for RPC, or 0.
        required uint32 ipc_port = 8;
        /// The port for HTTP, or 0.
        required uint32 info_port = 9;
        /// The datanode's storage usage.
        required message<StorageReport> usage = 10;
        /// A new session id. Calls from the datanode's earlier sessions are rejected from now on.
        required fixed64 session_id = 11;
    }

    /// The cluster that a datanode now belongs to.
    struct RegisterResponse {
        /// Generated at random when the namenode's storage was formatted.
        required string cluster_id = 1;
        /// The block pool id in the blocks that clients will send.
        required string block_pool_id = 2;
    }

    /// A datanode's replicas, and the results of its commands.
    struct BlockReportRequest {
        /// The datanode's UUID.
        required string uuid = 1;
        /// Replicas that are finalized and durable.
        repeated message<Replica> stored = 2;
        /// Finalized replicas that do not match their checksums, or cannot be read.
        repeated message<Replica> corrupt = 3;
        /// Whether this is the last page of the full report that follows registration.
        required bool ends_full_report = 4;
        /// The block ids of unfinalized replicas.
        repeated uint64 unfinalized = 5;
        /// The results of [`HeartbeatResponse::init_recovery`].
        repeated message<ReplicaRecoveryInfo> recovery_infos = 6;
        /// Replicas that passed [`HeartbeatResponse::verify`].
        repeated message<Replica> verified = 7;
        /// The ids of blocks whose commands failed.
        repeated uint64 failed = 8;
        /// The session id from the registration.
        required fixed64 session_id = 9;
    }

    /// A datanode's replica of a block under recovery.
    #[derive(Copy)]
    struct ReplicaRecoveryInfo {
        /// The block's id.
        required uint64 block_id = 1;
        /// The recovery stamp of the command that this responds to.
        required uint64 recovery_stamp = 2;
        /// The replica, with its valid bytes as the length. `None` if the datanode has no replica.
        optional message<Replica> replica = 3;
        /// Whether the replica is unfinalized, and has every byte that any datanode of its pipeline
        /// has acknowledged.
        required bool is_intact = 4;
        /// Whether the replica is finalized, so its length is exact, not derived from checksums.
        required bool is_finalized = 5;
    }

    /// Acknowledges a block report.
    #[derive(Copy)]
    struct BlockReportResponse {}

    /// Reports that a datanode is alive, and polls for commands.
    struct HeartbeatRequest {
        /// The datanode's UUID.
        required string uuid = 1;
        /// The datanode's storage usage.
        required message<StorageReport> usage = 2;
        /// The session id from the registration.
        required fixed64 session_id = 3;
    }

    /// The namenode's commands for a datanode.
    struct HeartbeatResponse {
        /// The block ids of replicas to delete, finalized or not. The datanode may not have some of
        /// them.
        repeated uint64 delete = 1;
        /// Block recovery, step 1: replicas whose writer to fence and whose state to report.
        repeated message<InitReplicaRecovery> init_recovery = 2;
        /// Block recovery, step 2: replicas to finalize at this length and stamp, and to report as
        /// stored.
        repeated message<Replica> finalize = 3;
        /// Replicas to copy. The target reports each as stored.
        repeated message<CopyCommand> copy = 4;
        /// The block ids of replicas to verify, and to report as valid or corrupt.
        repeated uint64 verify = 5;
    }

    /// Commands a datanode to fence off a block's writer, and to report its replica.
    #[derive(Copy)]
    struct InitReplicaRecovery {
        /// The block's id.
        required uint64 block_id = 1;
        /// The stamp that the block will have if this attempt succeeds.
        required uint64 recovery_stamp = 2;
    }

    /// Commands a datanode to copy its replica to another datanode.
    struct CopyCommand {
        /// The id, stamp and length of the copy.
        required message<Replica> replica = 1;
        /// The destination datanode.
        required message<DatanodeId> target = 2;
    }

    /// One datanode's copy of a block.
    #[derive(Copy, Eq)]
    struct Replica {
        /// The block's id.
        required uint64 block_id = 1;
        /// The replica's generation stamp.
        required uint64 generation_stamp = 2;
        /// The replica's length in bytes.
        required uint64 length = 3;
    }

    /// A datanode's storage usage, like HDFS's `StorageReport`.
    #[derive(Copy, Eq)]
    struct StorageReport {
        /// The size of the datanode's file system.
        required uint64 capacity_bytes = 1;
        /// The space that the datanode's replicas use.
        required uint64 used_bytes = 2;
        /// The free space that is available to the datanode.
        required uint64 remaining_bytes = 3;
        /// The number of replicas.
        required uint32 replica_count = 4;
        /// The file system's id, which is equal for datanodes that share a file system.
        optional fixed64 volume_id = 5;
    }
}
