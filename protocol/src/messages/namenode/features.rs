//! The methods that query features which mini-dfs does not implement.

use crate::messages::*;

methods! {
    "getEZForPath": GetEzForPathRequest => GetEzForPathResponse,
    "getErasureCodingPolicy": GetErasureCodingPolicyRequest => Empty,
    "getDataEncryptionKey": GetDataEncryptionKeyRequest => Empty,
    "getDelegationToken": GetDelegationTokenRequest => Empty,
    "msync": MsyncRequest => Empty,
    "getHAServiceState": GetHaServiceStateRequest => GetHaServiceStateResponse,
    "getEnclosingRoot": GetEnclosingRootRequest => GetEnclosingRootResponse,
    "getLinkTarget": GetLinkTargetRequest => Empty,
    "getSnapshottableDirListing": GetSnapshottableDirListingRequest => GetSnapshottableDirListingResponse,
    "getErasureCodingPolicies": GetErasureCodingPoliciesRequest => Empty,
    "listEncryptionZones": ListEncryptionZonesRequest => ListEncryptionZonesResponse,
    "listCachePools": ListCachePoolsRequest => EmptyPage,
    "listCacheDirectives": ListCacheDirectivesRequest => EmptyPage,
    "getStoragePolicies": GetStoragePoliciesRequest => GetStoragePolicyResponse,
    "getStoragePolicy": GetStoragePolicyRequest => GetStoragePolicyResponse,
}

messages! {
    /// Requests a path's encryption zone. An empty response means none.
    struct GetEzForPathRequest {
        required string src = 1;
    }

    /// The zone that holds the path, if any.
    struct GetEzForPathResponse {
        optional message<EncryptionZone> zone = 1;
    }

    /// A directory whose files are stored encrypted.
    struct EncryptionZone {
        required int64 id = 1;
        required string path = 2;
    }

    /// Requests a path's erasure-coding policy. An empty response means none.
    struct GetErasureCodingPolicyRequest {
        required string src = 1;
    }

    /// Requests the data-transfer encryption key. An empty response means no encryption.
    struct GetDataEncryptionKeyRequest {}

    /// Requests a delegation token. An empty response means that security is disabled.
    struct GetDelegationTokenRequest {
        required string renewer = 1;
    }

    /// Waits for a standby namenode to catch up.
    struct MsyncRequest {}

    /// Requests the namenode's HA state.
    struct GetHaServiceStateRequest {}

    /// The namenode's HA state.
    struct GetHaServiceStateResponse {
        required enumeration(HaServiceState) state = 1;
    }

    /// Requests the mount point or encryption zone that encloses `path`.
    struct GetEnclosingRootRequest {
        optional string path = 1;
    }

    /// The enclosing mount point or encryption zone, or `/`.
    struct GetEnclosingRootResponse {
        required string path = 1;
    }

    /// Requests a path's storage policy.
    struct GetStoragePolicyRequest {
        required string path = 1;
    }

    /// A path's storage policy.
    struct GetStoragePolicyResponse {
        required message<StoragePolicy> policy = 1;
    }

    /// Requests all storage policies. A list of one is encoded like the policy alone.
    struct GetStoragePoliciesRequest {}

    /// Requests the target of a symbolic link.
    struct GetLinkTargetRequest {
        required string path = 1;
    }

    /// Requests the snapshottable directories.
    struct GetSnapshottableDirListingRequest {}

    /// The listing, unless there are no such directories.
    struct GetSnapshottableDirListingResponse {
        optional message<SnapshottableDirectoryListing> listing = 1;
    }

    /// The snapshottable directories that the caller owns, or all for the superuser.
    struct SnapshottableDirectoryListing {
        repeated message<SnapshottableDirectory> directories = 1;
    }

    /// A directory that may have snapshots.
    struct SnapshottableDirectory {
        required message<HdfsFileStatus> status = 1;
        /// The parent directory's path, which is empty for the root.
        required bytes parent_path = 4;
    }

    /// Requests all erasure-coding policies.
    struct GetErasureCodingPoliciesRequest {}

    /// Requests a page of the encryption zones.
    struct ListEncryptionZonesRequest {
        /// The id of the previous page's last zone, or 0.
        required int64 after_id = 1;
    }

    /// A page of the encryption zones.
    struct ListEncryptionZonesResponse {
        repeated message<EncryptionZone> zones = 1;
        required bool has_more = 2;
    }

    /// Requests a page of the cache pools.
    struct ListCachePoolsRequest {}

    /// Requests a page of the cache directives.
    struct ListCacheDirectivesRequest {}

    /// A page with no entries.
    struct EmptyPage {
        required bool has_more = 2;
    }

    /// A namenode's HA state.
    enum HaServiceState {
        Initializing = 0,
        Active = 1,
        Standby = 2,
        Observer = 3,
    }
}
