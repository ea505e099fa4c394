//! The table of RPC methods, and the dispatch of a call to its handler.

use mini_dfs_protocol::Message;
use mini_dfs_protocol::cluster::{self, BlockReportRequest, HeartbeatRequest, RegisterRequest};
use mini_dfs_protocol::messages::*;
use mini_dfs_protocol::rpc::Method;

use self::Effect::{Mutating, NonMutating};
use self::InSafeMode::{Allowed, Rejected};
use self::Retry::{AtMostOnce, Idempotent};
use super::Namesystem;
use super::handlers::RpcHandler;
use super::handlers::features::reject_unsupported;
use super::log_space::{CLEANUP, Classifier, DELETION, GROWTH, MKDIRS, RENAME};
use crate::context::{Context, RpcResult, reject, validate_identifier};
use crate::namespace::Edit;
use crate::retry_cache::{CachedResponse, CallId};

const HA_PROTOCOL: &str = "org.apache.hadoop.ha.HAServiceProtocol";

enum Handler {
    Namesystem(fn(&mut RpcHandler, &[u8]) -> RpcResult<Vec<u8>>),
    Server(ServerMethod),
}

/// A method that the server handles, because it waits or needs state outside the namesystem.
#[derive(Clone, Copy)]
pub enum ServerMethod {
    Heartbeat,
    InjectFault,
    GetCallTimes,
}

enum Effect {
    /// The response waits for no edit of its own. Always idempotent and allowed in safe mode.
    NonMutating,
    /// The string is Hadoop's description of the operation in errors, with `{}` for the path.
    Mutating(Retry, InSafeMode, Classifier, &'static str),
}

#[derive(PartialEq)]
enum Retry {
    Idempotent,
    /// The method is not idempotent, so a retry gets the cached response.
    AtMostOnce,
}

#[derive(PartialEq)]
enum InSafeMode {
    Allowed,
    Rejected,
}

/// Builds a [`Handler`]. By default `$function` is a method of [`RpcHandler`] that returns a
/// message. An `encoded` one returns bytes, and a `datanode` one is a method of [`Namesystem`].
macro_rules! handler {
    ($request:ty, server $method:ident) => {
        Handler::Server(ServerMethod::$method)
    };
    ($request:ty, encoded $function:ident) => {
        Handler::Namesystem(|handler, body| handler.$function(decode_request::<$request>(body)?))
    };
    ($request:ty, datanode $function:ident) => {
        Handler::Namesystem(|handler, body| {
            let request = decode_request::<$request>(body)?;
            Ok(handler.namesystem.$function(request, handler.now)?.encode_to_vec())
        })
    };
    ($request:ty, $function:ident) => {
        Handler::Namesystem(|handler, body| {
            let response = handler.$function(decode_request::<$request>(body)?)?;
            Ok(<$request as Method>::Response::encode_to_vec(&response))
        })
    };
}

/// Defines `find_method`. A row gives the request type, which has the name, the handler and the
/// effect.
macro_rules! methods {
    ($($protocol:path { $($request:ty => $($handler:ident)+, $effect:expr;)* })*) => {
        #[deny(unreachable_patterns, reason = "a method must be declared once")]
        fn find_method(protocol: &str, name: &str) -> Option<(Handler, Effect)> {
            match (protocol, name) {
                $($(($protocol, <$request>::NAME) => Some((handler!($request, $($handler)+), $effect)),)*)*
                _ => None,
            }
        }
    };
}

methods! {
    CLIENT_PROTOCOL {
        GetFileInfoRequest => get_file_info, NonMutating;
        GetListingRequest => encoded get_listing, NonMutating;
        GetBlockLocationsRequest => get_block_locations, NonMutating;
        CreateRequest => create_file, Mutating(AtMostOnce, Rejected, GROWTH, "create file{}");
        AddBlockRequest => add_block, Mutating(Idempotent, Rejected, GROWTH, "add block to {}");
        CompleteRequest => complete_file, Mutating(AtMostOnce, Rejected, CLEANUP, "complete file {}");
        AbandonBlockRequest => abandon_block, Mutating(Idempotent, Rejected, CLEANUP, "abandon block");
        AppendRequest => append_file, Mutating(AtMostOnce, Rejected, GROWTH, "append to file{}");
        TruncateRequest => truncate_file, Mutating(AtMostOnce, Rejected, GROWTH, "truncate for {}");
        FsyncRequest => sync_file, Mutating(Idempotent, Rejected, CLEANUP, "fsync file {}");
        UpdateBlockForPipelineRequest => update_block_for_pipeline,
            Mutating(Idempotent, Rejected, GROWTH, "update the pipeline");
        UpdatePipelineRequest => update_pipeline,
            Mutating(AtMostOnce, Rejected, GROWTH, "update the pipeline");
        GetAdditionalDatanodeRequest => get_additional_datanode,
            Mutating(Idempotent, Rejected, GROWTH, "add datanode; src={}");
        RenewLeaseRequest => renew_lease, NonMutating;
        RecoverLeaseRequest => recover_lease,
            Mutating(Idempotent, Rejected, CLEANUP, "recover the lease of {}");
        IsFileClosedRequest => is_file_closed, NonMutating;

        MkdirsRequest => mkdirs, Mutating(Idempotent, Rejected, MKDIRS, "create directory {}");
        DeleteRequest => delete_path, Mutating(AtMostOnce, Rejected, DELETION, "delete {}");
        RenameRequest => rename, Mutating(AtMostOnce, Rejected, RENAME, "rename {}");
        Rename2Request => rename2, Mutating(AtMostOnce, Rejected, RENAME, "rename {}");
        ConcatRequest => concat_files, Mutating(AtMostOnce, Rejected, GROWTH, "concat {}");
        GetContentSummaryRequest => get_content_summary, NonMutating;
        GetQuotaUsageRequest => get_quota_usage, NonMutating;
        GetFileLinkInfoRequest => get_file_link_info, NonMutating;
        GetLocatedFileInfoRequest => get_located_file_info, NonMutating;
        GetPreferredBlockSizeRequest => get_preferred_block_size, NonMutating;

        SetReplicationRequest => set_replication,
            Mutating(Idempotent, Rejected, GROWTH, "set replication for {}");
        SetPermissionRequest => set_permission,
            Mutating(Idempotent, Rejected, GROWTH, "set permission for {}");
        SetOwnerRequest => set_owner, Mutating(Idempotent, Rejected, GROWTH, "set owner for {}");
        SetTimesRequest => set_times, Mutating(Idempotent, Rejected, GROWTH, "set times {}");
        CheckAccessRequest => check_access, NonMutating;
        GetAclStatusRequest => get_acl_status, NonMutating;
        SetAclRequest => set_acl, Mutating(Idempotent, Rejected, GROWTH, "set ACL on {}");
        ModifyAclEntriesRequest => modify_acl_entries,
            Mutating(Idempotent, Rejected, GROWTH, "modify ACL entries on {}");
        RemoveAclEntriesRequest => remove_acl_entries,
            Mutating(Idempotent, Rejected, GROWTH, "remove ACL entries on {}");
        RemoveDefaultAclRequest => remove_default_acl,
            Mutating(Idempotent, Rejected, GROWTH, "remove default ACL entries on {}");
        RemoveAclRequest => remove_acl, Mutating(Idempotent, Rejected, GROWTH, "remove ACL on {}");
        GetXAttrsRequest => get_xattrs, NonMutating;
        ListXAttrsRequest => list_xattrs, NonMutating;
        SetXAttrRequest => set_xattr, Mutating(AtMostOnce, Rejected, GROWTH, "set XAttr on {}");
        RemoveXAttrRequest => remove_xattr,
            Mutating(AtMostOnce, Rejected, GROWTH, "remove XAttr entry on {}");

        ReportBadBlocksRequest => report_bad_blocks, NonMutating;
        GetDatanodeReportRequest => get_datanode_report, NonMutating;
        GetFsStatsRequest => get_fs_stats, NonMutating;
        SetSafeModeRequest => set_safe_mode, NonMutating;

        GetServerDefaultsRequest => get_server_defaults, NonMutating;
        GetStoragePolicyRequest => get_storage_policy, NonMutating;
        GetStoragePoliciesRequest => get_storage_policies, NonMutating;
        GetEzForPathRequest => get_encryption_zone, NonMutating;
        GetEnclosingRootRequest => get_enclosing_root, NonMutating;
        GetErasureCodingPolicyRequest => get_erasure_coding_policy, NonMutating;
        GetLinkTargetRequest => get_link_target, NonMutating;
        GetHaServiceStateRequest => get_ha_service_state, NonMutating;
        MsyncRequest => return_empty, NonMutating;
        GetDataEncryptionKeyRequest => return_empty, NonMutating;
        GetDelegationTokenRequest => return_empty, NonMutating;
        GetErasureCodingPoliciesRequest => return_empty, NonMutating;
        GetSnapshottableDirListingRequest => return_empty, NonMutating;
        ListCacheDirectivesRequest => return_empty, NonMutating;
        ListCachePoolsRequest => return_empty, NonMutating;
        ListEncryptionZonesRequest => return_empty, NonMutating;
    }
    ADMIN_PROTOCOL {
        GetRepairsRequest => get_repairs, NonMutating;
        SetAdminStateRequest => set_admin_state,
            Mutating(Idempotent, Allowed, GROWTH, "change a datanode");
        InspectBlocksRequest => inspect_blocks, NonMutating;
        InjectFaultRequest => server InjectFault, NonMutating;
        GetCallTimesRequest => server GetCallTimes, NonMutating;
    }
    cluster::PROTOCOL {
        RegisterRequest => datanode register_datanode, NonMutating;
        BlockReportRequest => datanode process_block_report, NonMutating;
        HeartbeatRequest => server Heartbeat, NonMutating;
    }
}

/// Whether a client's call to `method` may make edits that its response waits for.
pub fn is_mutating(method: &str) -> bool {
    let is_mutating_in =
        |protocol| matches!(find_method(protocol, method), Some((_, Mutating(..))));
    is_mutating_in(CLIENT_PROTOCOL) || is_mutating_in(ADMIN_PROTOCOL)
}

pub fn find_server_method(protocol: &str, name: &str) -> Option<ServerMethod> {
    let (Handler::Server(method), _) = find_method(protocol, name)? else { return None };
    Some(method)
}

pub fn decode_request<M: Method>(body: &[u8]) -> RpcResult<M> {
    match M::decode(body) {
        Ok(request) => Ok(request),
        Err(cause) => reject!(RpcServer, "invalid {} request: {cause}", M::NAME),
    }
}

impl Namesystem {
    /// Handles a call to any method except a `ServerMethod`, and returns the encoded response.
    pub fn handle_call(
        &mut self,
        protocol: &str,
        method: &str,
        body: &[u8],
        context: Context,
    ) -> RpcResult<Vec<u8>> {
        self.handle_call_with_id(None, protocol, method, body, context)
    }

    /// Like `handle_call`, for a client that may retry the call with the same `id`.
    pub fn handle_call_with_id(
        &mut self,
        id: impl Into<Option<CallId>>,
        protocol: &str,
        method: &str,
        body: &[u8],
        Context { peer, now }: Context,
    ) -> RpcResult<Vec<u8>> {
        match protocol {
            CLIENT_PROTOCOL | ADMIN_PROTOCOL => {
                _ = validate_identifier("the user name", &peer.user)?
            }
            cluster::PROTOCOL => {}
            HA_PROTOCOL => return reject_unsupported("HAServiceProtocol"),
            _ => return reject!(RpcNoSuchProtocol, "Unknown protocol: {protocol:.200}"),
        }
        let Some((Handler::Namesystem(handle), effect)) = find_method(protocol, method) else {
            return reject_unsupported(method);
        };
        let Mutating(retry, in_safe_mode, classify_edit, operation) = effect else {
            return handle(&mut RpcHandler { namesystem: self, peer, now }, body);
        };
        let (id, created_ms) = (id.into().filter(|_| retry == AtMostOnce), now.wall_ms);
        if let Some(response) = id.and_then(|id| self.retry_cache.get(id, created_ms)) {
            return Ok(response.to_vec());
        }
        // If `operation` contains a path, that is the request's first field.
        let decode_path = || GetFileInfoRequest::decode(body).unwrap_or_default().src;
        let describe_operation = || operation.replacen("{}", &decode_path(), 1);
        if self.safe_mode.is_on() && in_safe_mode == Rejected {
            return self.safe_mode.reject_operation(&describe_operation());
        }
        self.check_log_space(|| classify_edit(body), describe_operation)?;
        let old_version = self.version;
        let response = handle(&mut RpcHandler { namesystem: self, peer, now }, body)?;
        if let Some(id) = id.filter(|_| self.version != old_version) {
            let cached_response = CachedResponse { created_ms, body: response.as_slice().into() };
            self.log_edit(Edit::CacheResponse(id, cached_response.clone()));
            self.retry_cache.insert(id, cached_response);
        }
        Ok(response)
    }
}
