//! Queries about unsupported features. The responses are those of a cluster that does not use them.

use mini_dfs_client::Access;
use mini_dfs_protocol::messages::{
    GetErasureCodingPolicyRequest, GetLinkTargetRequest, GetStoragePoliciesRequest,
    GetStoragePolicyRequest,
};
use serde_json::{Value, json};

use super::call::Call;
use super::json::format_storage_policy;
use crate::error::{HttpError, HttpResult};
use crate::response::respond_with_json;

const SNAPSHOT_EXCEPTION: &str = "org.apache.hadoop.hdfs.protocol.SnapshotException";
const NOT_DIRECTORY_EXCEPTION: &str = "org.apache.hadoop.fs.PathIsNotDirectoryException";

pub(super) fn get_storage_policy(Call { client, path, .. }: Call) -> HttpResult {
    let policy = client.call(&GetStoragePolicyRequest { path: path.clone() }, &path)?.policy;
    respond_with_json(json!({ "BlockStoragePolicy": format_storage_policy(&policy) }))
}

pub(super) fn list_storage_policies(Call { client, path, .. }: Call) -> HttpResult {
    let policy = format_storage_policy(&client.call(&GetStoragePoliciesRequest {}, &path)?.policy);
    respond_with_json(json!({ "BlockStoragePolicies": { "BlockStoragePolicy": [policy] } }))
}

pub(super) fn get_erasure_coding_policy(Call { client, path, .. }: Call) -> HttpResult {
    client.call(&GetErasureCodingPolicyRequest { src: path.clone() }, &path)?;
    respond_with_json(Value::Null)
}

pub(super) fn list_erasure_coding_policies(_: Call) -> HttpResult {
    respond_with_json(json!({ "ErasureCodingPolicies": { "ErasureCodingPolicyInfo": [] } }))
}

pub(super) fn list_erasure_coding_codecs(_: Call) -> HttpResult {
    respond_with_json(json!({ "ErasureCodingCodecs": {} }))
}

/// Serves `GETLINKTARGET`, which fails for every path because the namenode has no symbolic links.
pub(super) fn get_link_target(Call { client, path, .. }: Call) -> HttpResult {
    client.call(&GetLinkTargetRequest { path: path.clone() }, &path)?;
    respond_with_json(json!({ "Path": null }))
}

pub(super) fn list_snapshottable_directories(_: Call) -> HttpResult {
    respond_with_json(json!({ "SnapshottableDirectoryList": null }))
}

/// Lists a directory's snapshots. As in Hadoop before `allowSnapshot`, only the root has a list.
pub(super) fn list_snapshots(Call { client, path, .. }: Call) -> HttpResult {
    let not_found = || HttpError::not_found(format!("Directory does not exist: {path}"));
    let status = client.status(&path)?.ok_or_else(not_found)?;
    client.check_access(&path, Access::READ)?;
    if path == "/" {
        return respond_with_json(json!({ "SnapshotList": [] }));
    }
    let (class_name, message) = if status.is_dir {
        (SNAPSHOT_EXCEPTION, format!("Directory is not a snapshottable directory: {path}"))
    } else {
        (NOT_DIRECTORY_EXCEPTION, format!("`{path}': Is not a directory"))
    };
    Err(HttpError::from_class_name(class_name, message))
}

pub(super) fn get_snapshot_diff(Call { client, path, .. }: Call) -> HttpResult {
    client.status(&path)?;
    let message = format!("The path {path} is neither snapshottable nor under a snapshot root!");
    Err(HttpError::from_class_name(SNAPSHOT_EXCEPTION, message))
}
