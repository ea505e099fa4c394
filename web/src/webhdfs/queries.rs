//! The read-only operations.

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use mini_dfs_client::{AclEntry, Client, Error, FileStatus, path};
use mini_dfs_protocol::messages::{
    DirectoryListing, GetBlockLocationsRequest, GetEzForPathRequest, GetFileInfoRequest,
    GetListingRequest, LocatedBlocks,
};
use serde_json::{Value, json};

use super::call::Call;
use super::json::*;
use crate::error::{HttpError, HttpResult, JSON};
use crate::response::{Chunk, respond_with_json, stream_chunks};

pub(super) fn get_status(Call { client, path, .. }: Call) -> HttpResult {
    let status = client.call(&GetFileInfoRequest { src: path.clone() }, &path)?.status;
    let status = status.ok_or(Error::NotFound(path))?;
    respond_with_json(json!({ "FileStatus": format_status(&status) }))
}

fn fetch_listing(client: &Client, path: &str, after: Vec<u8>) -> HttpResult<DirectoryListing> {
    let request = GetListingRequest { src: path.into(), start_after: after, need_location: false };
    let not_found = || HttpError::not_found(format!("File {path} does not exist."));
    client.call(&request, path)?.listing.ok_or_else(not_found)
}

/// Streams one listing page at a time, with one entry per line, as Hadoop does.
pub(super) fn list_status(Call { client, path, .. }: Call) -> HttpResult {
    let (mut last_name, mut separator) = (Vec::new(), "");
    let mut json_prefix = Some("{\"FileStatuses\":{\"FileStatus\":[\n");
    let body = stream_chunks(move || {
        let page = fetch_listing(&client, &path, std::mem::take(&mut last_name))?;
        let is_last = page.remaining_entries == 0 || page.entries.is_empty();
        let mut text = json_prefix.take().unwrap_or_default().to_owned();
        for entry in page.entries {
            text.extend([separator, &format_status(&entry).to_string()]);
            (last_name, separator) = (entry.name, ",\n");
        }
        text.extend(is_last.then_some("\n]}}\n"));
        Ok(Chunk { bytes: text.into_bytes(), is_last })
    })?;
    Ok(([(CONTENT_TYPE, JSON)], body).into_response())
}

pub(super) fn list_status_batch(Call { client, path, params, .. }: Call) -> HttpResult {
    let start_after = params.get_text("startafter").unwrap_or_default();
    let page = fetch_listing(&client, &path, start_after.into())?;
    let entries: Value = page.entries.iter().map(format_status).collect();
    respond_with_json(json!({ "DirectoryListing": {
        "partialListing": { "FileStatuses": { "FileStatus": entries } },
        "remainingEntries": page.remaining_entries,
    }}))
}

pub(super) fn get_content_summary(Call { client, path, .. }: Call) -> HttpResult {
    let summary = client.get_content_summary(&path)?;
    respond_with_json(json!({ "ContentSummary": {
        "directoryCount": summary.directory_count,
        "ecPolicy": summary.erasure_coding_policy(),
        "fileCount": summary.file_count,
        "length": summary.length,
        "quota": summary.quota.cast_signed(),
        "snapshotDirectoryCount": 0,
        "snapshotFileCount": 0,
        "snapshotLength": 0,
        "snapshotSpaceConsumed": 0,
        "spaceConsumed": summary.space_consumed,
        "spaceQuota": summary.space_quota.cast_signed(),
        "typeQuota": {},
    }}))
}

pub(super) fn get_quota_usage(Call { client, path, .. }: Call) -> HttpResult {
    let usage = client.get_quota_usage(&path)?;
    respond_with_json(json!({ "QuotaUsage": {
        "fileAndDirectoryCount": usage.file_and_directory_count,
        "quota": usage.quota.cast_signed(),
        "spaceConsumed": usage.space_consumed,
        "spaceQuota": usage.space_quota.cast_signed(),
        "typeQuota": {},
    }}))
}

fn locate_blocks(Call { client, path, params, .. }: Call) -> HttpResult<LocatedBlocks> {
    let request = GetBlockLocationsRequest {
        src: path.clone(),
        offset: params.get_size("offset", 0)?.unwrap_or(0),
        length: params.get_size("length", 0)?.unwrap_or(i64::MAX.cast_unsigned()),
    };
    Ok(client.call(&request, &path)?.locations.ok_or(Error::NotFound(path))?)
}

pub(super) fn get_block_locations(call: Call) -> HttpResult {
    let locations: Value = locate_blocks(call)?.blocks.iter().map(format_block_location).collect();
    respond_with_json(json!({ "BlockLocations": { "BlockLocation": locations } }))
}

pub(super) fn get_located_blocks(call: Call) -> HttpResult {
    respond_with_json(json!({ "LocatedBlocks": format_located_blocks(&locate_blocks(call)?) }))
}

pub(super) fn get_acl_status(Call { client, path, .. }: Call) -> HttpResult {
    let acl = client.get_acl_status(&path)?;
    respond_with_json(json!({ "AclStatus": {
        "entries": acl.entries.iter().map(AclEntry::to_string).collect::<Value>(),
        "group": acl.group,
        "owner": acl.owner,
        "permission": format!("{:o}", acl.permission),
        "stickyBit": acl.permission & 0o1000 != 0,
    }}))
}

pub(super) fn check_access(Call { client, path, params, .. }: Call) -> HttpResult {
    let text = params.get_required("fsaction")?;
    let cause = format!("Invalid value: \"{text}\" does not belong to the domain [r-][w-][x-]");
    let access = text.parse().map_err(|_| HttpError::invalid_param("fsaction", cause))?;
    client.check_access(&path, access)?;
    Ok(().into_response())
}

pub(super) fn get_home_directory(call: Call) -> HttpResult {
    respond_with_json(json!({ "Path": call.client.home() }))
}

/// Returns the path's trash root. As in Hadoop, the encryption zone lookup requires read access to
/// the parent.
pub(super) fn get_trash_root(call: Call) -> HttpResult {
    let parent = path::parent(&call.path).unwrap_or("/");
    call.client.call(&GetEzForPathRequest { src: parent.to_owned() }, parent)?;
    respond_with_json(json!({ "Path": call.client.get_home_trash_root() }))
}

pub(super) fn get_trash_roots(Call { client, params, .. }: Call) -> HttpResult {
    let user_trash = client.get_home_trash_root();
    let mut candidate_paths = vec![user_trash.clone()];
    if params.get_flag("allusers")? == Some(true) && client.status("/user")?.is_some() {
        let to_trash_path = |home: &FileStatus| path::join(&home.path, path::name(&user_trash));
        let homes = client.list_status("/user")?;
        candidate_paths = homes.iter().filter(|home| home.is_dir).map(to_trash_path).collect();
    }
    let statuses = candidate_paths.iter().filter_map(|trash| client.status(trash).transpose());
    let roots = statuses.map(|status| status.map(|status| format_trash_root(&status)));
    let roots = roots.collect::<Result<Vec<_>, _>>()?;
    respond_with_json(json!({ "Paths": Some(roots).filter(|roots| !roots.is_empty()) }))
}

pub(super) fn get_server_defaults(call: Call) -> HttpResult {
    let defaults = call.client.get_server_defaults()?;
    respond_with_json(json!({ "FsServerDefaults": {
        "blockSize": defaults.block_size,
        "bytesPerChecksum": defaults.bytes_per_checksum,
        "checksumType": defaults.checksum_type,
        "defaultStoragePolicyId": HOT_STORAGE_POLICY,
        "encryptDataTransfer": defaults.encrypt_data_transfer(),
        "fileBufferSize": defaults.file_buffer_size,
        "keyProviderUri": "",
        "replication": defaults.replication,
        "trashInterval": defaults.trash_interval(),
        "writePacketSize": defaults.write_packet_size,
    }}))
}

pub(super) fn get_fs_status(call: Call) -> HttpResult {
    let stats = call.client.get_fs_stats()?;
    respond_with_json(json!({
        "FsStatus": { "capacity": stats.capacity, "remaining": stats.remaining, "used": stats.used }
    }))
}

/// Returns a null token, like a cluster without Kerberos.
pub(super) fn get_delegation_token(call: Call) -> HttpResult {
    if call.params.get_text("delegation").is_some() {
        return Err(HttpError::illegal_argument("delegation parameter is not null."));
    }
    respond_with_json(json!({ "Token": null }))
}
