//! The methods for append, truncate, fsync, lease recovery and pipeline recovery.

use super::{BlockResponse, BoolResponse};
use crate::messages::{
    DatanodeId, DatanodeInfo, Empty, ExtendedBlock, HdfsFileStatus, LocatedBlock,
};

/// The bit of [`AppendRequest::flag`] that every append sets.
pub const CREATE_FLAG_APPEND: u32 = 0x04;
/// The flag that appends in a new block, even if the last block is not full.
pub const CREATE_FLAG_NEW_BLOCK: u32 = 0x20;

methods! {
    "append": AppendRequest => AppendResponse,
    "truncate": TruncateRequest => BoolResponse,
    "fsync": FsyncRequest => Empty,
    "recoverLease": RecoverLeaseRequest => BoolResponse,
    "isFileClosed": IsFileClosedRequest => BoolResponse,
    "getAdditionalDatanode": GetAdditionalDatanodeRequest => BlockResponse,
    "updatePipeline": UpdatePipelineRequest => Empty,
}

messages! {
    /// Opens a closed file for writing at its end.
    struct AppendRequest {
        required string src = 1;
        required string client_name = 2;
        optional uint32 flag = 3;
    }

    /// The file's status, and its last block if the client is to append to it.
    struct AppendResponse {
        optional message<LocatedBlock> block = 1;
        optional message<HdfsFileStatus> status = 2;
    }

    /// Truncates a file. A `false` response means that recovery of its last block is in progress.
    struct TruncateRequest {
        required string src = 1;
        required uint64 new_length = 2;
        required string client_name = 3;
    }

    /// Persists an open file's metadata after its last block has been flushed.
    struct FsyncRequest {
        required string src = 1;
        required string client_name = 2;
        /// The flushed length of the last block, or a negative value if it is unknown.
        optional sint64 last_block_length = 3;
        optional uint64 file_id = 4;
    }

    /// Revokes a file's lease and closes it. A `false` response means that recovery is in progress.
    struct RecoverLeaseRequest {
        required string src = 1;
        required string client_name = 2;
    }

    /// Queries whether a file is closed.
    struct IsFileClosedRequest {
        required string src = 1;
    }

    /// Requests a pipeline of `existing` and `count` additional datanodes.
    struct GetAdditionalDatanodeRequest {
        required string src = 1;
        required message<ExtendedBlock> block = 2;
        repeated message<DatanodeInfo> existing = 3;
        repeated message<DatanodeInfo> excluded = 4;
        required uint32 count = 5;
        required string client_name = 6;
        repeated string existing_storage_ids = 7;
        optional uint64 file_id = 8;
    }

    /// Commits the generation stamp and the datanodes of a recovered pipeline.
    struct UpdatePipelineRequest {
        required string client_name = 1;
        required message<ExtendedBlock> old_block = 2;
        required message<ExtendedBlock> new_block = 3;
        repeated message<DatanodeId> datanodes = 4;
        repeated string storage_ids = 5;
    }
}
