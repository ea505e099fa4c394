//! The methods that create and write a file.

use crate::messages::*;

/// The bit of [`CreateRequest::create_flag`] that allows creating a missing file.
pub const CREATE_FLAG_CREATE: u32 = 0x01;
/// The `create_flag` bit that allows overwriting an existing file.
pub const CREATE_FLAG_OVERWRITE: u32 = 0x02;
/// The `create_flag` bit that forces replication even in an erasure-coded directory.
pub const CREATE_FLAG_REPLICATE: u32 = 0x80;

/// The value in [`AddBlockRequest::flags`] that places no replica on the writer's host, if the
/// other hosts can hold them all.
pub const ADD_BLOCK_NO_LOCAL_WRITE: i32 = 1;
/// The [`AddBlockRequest::flags`] value that places replicas as for a writer outside the cluster.
pub const ADD_BLOCK_IGNORE_CLIENT_LOCALITY: i32 = 2;

methods! {
    "create": CreateRequest => StatusResponse,
    "addBlock": AddBlockRequest => BlockResponse,
    "abandonBlock": AbandonBlockRequest => Empty,
    "updateBlockForPipeline": UpdateBlockForPipelineRequest => BlockResponse,
    "complete": CompleteRequest => BoolResponse,
    "renewLease": RenewLeaseRequest => Empty,
    "reportBadBlocks": ReportBadBlocksRequest => Empty,
}

messages! {
    /// The response of methods that return a block to write.
    struct BlockResponse {
        required message<LocatedBlock> block = 1;
    }

    /// Creates an empty file and grants the caller its lease.
    struct CreateRequest {
        required string src = 1;
        required message<Permission> masked = 2;
        required string client_name = 3;
        required uint32 create_flag = 4;
        required bool create_parent = 5;
        required uint32 replication = 6;
        required uint64 block_size = 7;
        /// The mode before the umask, which applies under a default ACL.
        optional message<Permission> unmasked = 9;
        optional string erasure_coding_policy = 10;
    }

    /// Commits the length of `previous`, an open file's last block, and allocates the next block.
    struct AddBlockRequest {
        required string src = 1;
        required string client_name = 2;
        optional message<ExtendedBlock> previous = 3;
        repeated message<DatanodeInfo> exclude_nodes = 4;
        optional uint64 file_id = 5;
        /// The preferred datanodes, each as `host:port`.
        repeated string favored_nodes = 6;
        /// Placement flags, such as [`ADD_BLOCK_NO_LOCAL_WRITE`].
        repeated int32 flags = 7 [packed = "false"];
    }

    /// Removes a block whose pipeline could not be set up.
    struct AbandonBlockRequest {
        required message<ExtendedBlock> block = 1;
        required string src = 2;
        required string holder = 3;
        optional uint64 file_id = 4;
    }

    /// Requests a new generation stamp for `block`, without applying it yet.
    struct UpdateBlockForPipelineRequest {
        required message<ExtendedBlock> block = 1;
        required string client_name = 2;
    }

    /// Closes a file. A `false` response means that the client must retry.
    struct CompleteRequest {
        required string src = 1;
        required string client_name = 2;
        optional message<ExtendedBlock> last = 3;
        optional uint64 file_id = 4;
    }

    /// Renews the lease on all open files of `client_name`.
    struct RenewLeaseRequest {
        required string client_name = 1;
    }

    /// Reports replicas that failed checksum verification.
    struct ReportBadBlocksRequest {
        repeated message<LocatedBlock> blocks = 1;
    }
}
