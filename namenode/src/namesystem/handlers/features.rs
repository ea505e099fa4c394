//! Handlers for feature queries. They respond as an HDFS cluster with those features disabled does.

use mini_dfs_protocol::acl::Access;
use mini_dfs_protocol::messages::*;
use mini_dfs_protocol::rpc::Method;

use super::RpcHandler;
use crate::context::{RpcResult, reject};

/// A keyword in the name of a method or protocol, and the unsupported feature that it indicates.
const UNSUPPORTED_FEATURES: [(&str, &str); 10] = [
    ("snapshot", "snapshots"),
    ("quota", "quotas"),
    ("erasure", "erasure coding"),
    ("ectopology", "erasure coding"),
    ("crypt", "encryption zones"),
    ("token", "Kerberos or delegation tokens"),
    ("haservice", "high availability"),
    ("storagepolic", "storage policies but HOT"),
    ("cache", "centralized cache"),
    ("symlink", "symbolic links"),
];

pub fn reject_unsupported<T>(name: &str) -> RpcResult<T> {
    let name = format!("{name:.200}");
    let lowercase_name = name.to_ascii_lowercase();
    let feature = UNSUPPORTED_FEATURES.iter().find(|(keyword, _)| lowercase_name.contains(keyword));
    let cause = feature.map(|(_, feature)| format!(", which has no {feature}")).unwrap_or_default();
    reject!(UnsupportedOperation, "{name} is unsupported in mini-dfs{cause}")
}

fn build_hot_policy() -> GetStoragePolicyResponse {
    let policy = StoragePolicy {
        id: 7,
        name: "HOT".to_owned(),
        creation: StorageTypes { types: vec![StorageType::Disk.into()] },
        creation_fallback: None,
        replication_fallback: Some(StorageTypes { types: vec![StorageType::Archive.into()] }),
    };
    GetStoragePolicyResponse { policy }
}

impl RpcHandler<'_> {
    /// Returns the default response: an empty list, an absent value, or an acknowledgement.
    pub fn return_empty<M: Method>(&self, _: M) -> RpcResult<M::Response> {
        Ok(M::Response::default())
    }

    pub fn get_server_defaults(
        &self,
        _: GetServerDefaultsRequest,
    ) -> RpcResult<GetServerDefaultsResponse> {
        let trash_interval_ms = self.config.trash.as_ref().map_or(0, |trash| trash.interval_ms);
        let defaults = ServerDefaults {
            block_size: self.config.block_size,
            bytes_per_checksum: self.config.checksum.to_spec().bytes_per_checksum,
            write_packet_size: 64 << 10,
            replication: self.config.replication.into(),
            file_buffer_size: 4096,
            encrypt_data_transfer: Some(false),
            trash_interval: Some(trash_interval_ms / 60_000),
            checksum_type: Some(self.config.checksum.to_spec().kind),
            ..ServerDefaults::default()
        };
        Ok(GetServerDefaultsResponse { defaults })
    }

    pub fn get_storage_policy(
        &self,
        request: GetStoragePolicyRequest,
    ) -> RpcResult<GetStoragePolicyResponse> {
        let template = "File/Directory does not exist: {}";
        self.as_user().resolve_inode(&request.path, Access::READ, template)?;
        Ok(build_hot_policy())
    }

    pub fn get_storage_policies(
        &self,
        _: GetStoragePoliciesRequest,
    ) -> RpcResult<GetStoragePolicyResponse> {
        Ok(build_hot_policy())
    }

    pub fn get_erasure_coding_policy(
        &self,
        request: GetErasureCodingPolicyRequest,
    ) -> RpcResult<Empty> {
        self.as_user().resolve_inode(&request.src, Access::READ, "Path not found: {}")?;
        Ok(Empty {})
    }

    pub fn get_encryption_zone(
        &self,
        request: GetEzForPathRequest,
    ) -> RpcResult<GetEzForPathResponse> {
        self.as_user().resolve_for(&request.src, Access::READ)?;
        Ok(GetEzForPathResponse { zone: None })
    }

    pub fn get_enclosing_root(
        &self,
        request: GetEnclosingRootRequest,
    ) -> RpcResult<GetEnclosingRootResponse> {
        self.as_user().resolve_for(request.path(), Access::READ)?;
        Ok(GetEnclosingRootResponse { path: "/".to_owned() })
    }

    pub fn get_link_target(&self, request: GetLinkTargetRequest) -> RpcResult<Empty> {
        let path = &request.path;
        self.as_user().resolve_inode(path, Access::NONE, "File does not exist: {}")?;
        reject!(Io, "Path {path} is not a symbolic link")
    }

    pub fn get_ha_service_state(
        &self,
        _: GetHaServiceStateRequest,
    ) -> RpcResult<GetHaServiceStateResponse> {
        Ok(GetHaServiceStateResponse { state: HaServiceState::Active.into() })
    }
}
