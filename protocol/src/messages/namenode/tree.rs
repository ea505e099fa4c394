//! The methods that read or modify the namespace.

use crate::messages::*;

methods! {
    "getBlockLocations": GetBlockLocationsRequest => GetBlockLocationsResponse,
    "getFileInfo": GetFileInfoRequest => StatusResponse,
    "getListing": GetListingRequest => GetListingResponse,
    "mkdirs": MkdirsRequest => BoolResponse,
    "rename": RenameRequest => BoolResponse,
    "rename2": Rename2Request => Empty,
    "delete": DeleteRequest => BoolResponse,
    "setPermission": SetPermissionRequest => Empty,
    "setOwner": SetOwnerRequest => Empty,
    "setTimes": SetTimesRequest => Empty,
    "setReplication": SetReplicationRequest => BoolResponse,
    "concat": ConcatRequest => Empty,
    "checkAccess": CheckAccessRequest => Empty,
    "getFileLinkInfo": GetFileLinkInfoRequest => StatusResponse,
    "getLocatedFileInfo": GetLocatedFileInfoRequest => StatusResponse,
    "getPreferredBlockSize": GetPreferredBlockSizeRequest => GetPreferredBlockSizeResponse,
    "getQuotaUsage": GetQuotaUsageRequest => GetQuotaUsageResponse,
    "getContentSummary": GetContentSummaryRequest => GetContentSummaryResponse,
}

messages! {
    /// Requests the blocks that overlap a range of a file.
    struct GetBlockLocationsRequest {
        required string src = 1;
        required uint64 offset = 2;
        required uint64 length = 3;
    }

    /// The located blocks of the requested range.
    struct GetBlockLocationsResponse {
        optional message<LocatedBlocks> locations = 1;
    }

    /// Requests the status of `src`.
    struct GetFileInfoRequest {
        required string src = 1;
    }

    /// Requests the page of a directory listing that follows the name `start_after`.
    struct GetListingRequest {
        required string src = 1;
        required bytes start_after = 2;
        required bool need_location = 3;
    }

    /// A page of a directory listing. `listing` is `None` if the path does not exist.
    struct GetListingResponse {
        optional message<DirectoryListing> listing = 1;
    }

    /// Creates a directory.
    struct MkdirsRequest {
        required string src = 1;
        required message<Permission> masked = 2;
        required bool create_parent = 3;
        /// The mode before the umask, which applies under a default ACL.
        optional message<Permission> unmasked = 4;
    }

    /// Renames `src` to `dst`, or moves it into the directory `dst`. Most failures return `false`.
    struct RenameRequest {
        required string src = 1;
        required string dst = 2;
    }

    /// Renames `src` to exactly `dst`. Failures are exceptions.
    struct Rename2Request {
        required string src = 1;
        required string dst = 2;
        required bool overwrite = 3;
        optional bool move_to_trash = 4;
    }

    /// Deletes `src`. A `false` response means that it did not exist.
    struct DeleteRequest {
        required string src = 1;
        required bool recursive = 2;
    }

    /// Changes mode bits.
    struct SetPermissionRequest {
        required string src = 1;
        required message<Permission> permission = 2;
    }

    /// Changes the owner, the group or both.
    struct SetOwnerRequest {
        required string src = 1;
        optional string owner = 2;
        optional string group = 3;
    }

    /// Sets the times of `src`. `u64::MAX` leaves a time unchanged.
    struct SetTimesRequest {
        required string src = 1;
        required uint64 modification_time = 2;
        required uint64 access_time = 3;
    }

    /// Requests the totals of the subtree at `path`.
    struct GetContentSummaryRequest {
        required string path = 1;
    }

    /// The totals of a subtree.
    struct GetContentSummaryResponse {
        required message<ContentSummary> summary = 1;
    }

    /// Sets a file's replication factor. A `false` response means that `src` is not a file.
    struct SetReplicationRequest {
        required string src = 1;
        required uint32 replication = 2;
    }

    /// Moves the blocks of `sources` to the end of `target`, and deletes `sources`.
    struct ConcatRequest {
        required string target = 1;
        repeated string sources = 2;
    }

    /// Checks the caller's `access` to `path`. A denial is an exception.
    struct CheckAccessRequest {
        required string path = 1;
        /// A bit set: 4 for read, 2 for write and 1 for execute.
        required uint32 access = 2;
    }

    /// Requests the status of `src`, without following a final symbolic link.
    struct GetFileLinkInfoRequest {
        required string src = 1;
    }

    /// Requests the status of `src`, with a file's block locations.
    struct GetLocatedFileInfoRequest {
        optional string src = 1;
    }

    /// Requests a file's block size.
    struct GetPreferredBlockSizeRequest {
        required string src = 1;
    }

    /// A file's block size in bytes.
    struct GetPreferredBlockSizeResponse {
        required uint64 block_size = 1;
    }

    /// Requests the quota usage of the subtree at `path`.
    struct GetQuotaUsageRequest {
        required string path = 1;
    }

    /// The quota usage of a subtree.
    struct GetQuotaUsageResponse {
        required message<QuotaUsage> usage = 1;
    }

    /// A subtree's inode count and space, with their quotas. A quota of `u64::MAX` means none.
    struct QuotaUsage {
        required uint64 file_and_directory_count = 1;
        required uint64 quota = 2;
        required uint64 space_consumed = 3;
        required uint64 space_quota = 4;
        optional message<StorageTypeQuotas> type_quotas = 5;
    }

    /// The quotas of a tree by storage type.
    struct StorageTypeQuotas {
        repeated message<StorageTypeQuota> quotas = 1;
    }

    /// The bytes of a tree on one storage type. A quota of `u64::MAX` means none.
    struct StorageTypeQuota {
        optional enumeration(StorageType) storage_type = 1;
        required uint64 quota = 2;
        required uint64 consumed = 3;
    }
}

impl From<&ContentSummary> for QuotaUsage {
    fn from(summary: &ContentSummary) -> Self {
        Self {
            file_and_directory_count: summary.file_count.saturating_add(summary.directory_count),
            quota: summary.quota,
            space_consumed: summary.space_consumed,
            space_quota: summary.space_quota,
            type_quotas: summary.type_quotas.clone(),
        }
    }
}
