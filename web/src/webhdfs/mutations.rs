//! The operations that modify the namespace or a path's attributes.

use axum::response::IntoResponse;
use mini_dfs_protocol::messages::{MkdirsRequest, Permission, Rename2Request};
use serde_json::json;

use super::call::Call;
use super::validation::{RENAME_OPTIONS, check_absolute, parse_acl_spec};
use crate::error::{HttpError, HttpResult};
use crate::request::reject_dot_components;
use crate::response::{respond_empty, respond_with_json};

const DEFAULT_MODE: u16 = 0o755;

fn respond_with_boolean(result: bool) -> HttpResult {
    respond_with_json(json!({ "boolean": result }))
}

/// Serves `MKDIRS`. The server applies no umask, because the client has applied its own.
pub(super) fn mkdirs(Call { client, path, params, .. }: Call) -> HttpResult {
    let permission = |mode: u16| Permission { mode: mode.into() };
    let request = MkdirsRequest {
        src: path,
        masked: permission(params.get_mode("permission")?.unwrap_or(DEFAULT_MODE)),
        unmasked: params.get_mode("unmaskedpermission")?.map(permission),
        create_parent: true,
    };
    respond_with_boolean(client.call(&request, &request.src)?.result)
}

pub(super) fn rename_path(Call { client, path, params, .. }: Call) -> HttpResult {
    let destination = params.get_required("destination")?;
    let options @ [overwrite, move_to_trash, _] =
        params.get_enum_set("renameoptions", RENAME_OPTIONS)?;
    if !options.contains(&true) {
        return respond_with_boolean(client.rename_or_move_into(&path, destination)?);
    }
    let dst = client.resolve_path(destination)?;
    let request = Rename2Request { src: path, dst, overwrite, move_to_trash: Some(move_to_trash) };
    client.call(&request, destination)?;
    respond_empty()
}

pub(super) fn delete_path(Call { client, path, params, .. }: Call) -> HttpResult {
    respond_with_boolean(client.delete(&path, params.get_flag("recursive")?.unwrap_or(false))?)
}

pub(super) fn concat_files(Call { client, path, params, .. }: Call) -> HttpResult {
    let sources: Vec<_> =
        params.get_required("sources")?.trim_end_matches(',').split(',').collect();
    for source in &sources {
        check_absolute("sources", source)?;
        reject_dot_components(source)?;
    }
    client.concat(&path, &sources)?;
    Ok(().into_response())
}

pub(super) fn truncate_file(call: Call) -> HttpResult {
    let length = call.params.get_size("newlength", 0)?;
    let length = length.ok_or_else(|| call.params.missing_param_error("newlength"))?;
    respond_with_boolean(call.create_lease_client().truncate(&call.path, length)?)
}

pub(super) fn set_replication(Call { client, path, params, .. }: Call) -> HttpResult {
    let replication =
        params.get_replication()?.unwrap_or(client.get_server_defaults()?.replication as u16);
    respond_with_boolean(client.set_replication(&path, replication)?)
}

pub(super) fn set_owner(Call { client, path, params, .. }: Call) -> HttpResult {
    match (params.get_text("owner"), params.get_text("group")) {
        (None, None) => return Err(HttpError::illegal_argument("Both owner and group are empty.")),
        (owner, group) => client.set_owner(&path, owner, group)?,
    }
    respond_empty()
}

pub(super) fn set_permission(Call { client, path, params, .. }: Call) -> HttpResult {
    client.set_permission(&path, params.get_mode("permission")?.unwrap_or(DEFAULT_MODE))?;
    respond_empty()
}

pub(super) fn set_times(Call { client, path, params, .. }: Call) -> HttpResult {
    let modified_ms = params.get_time("modificationtime")?;
    client.set_times(&path, modified_ms, params.get_time("accesstime")?)?;
    respond_empty()
}

pub(super) fn set_acl(call: Call) -> HttpResult {
    call.client.set_acl(&call.path, &parse_acl_spec(&call.params, true)?)?;
    respond_empty()
}

pub(super) fn modify_acl_entries(call: Call) -> HttpResult {
    call.client.modify_acl_entries(&call.path, &parse_acl_spec(&call.params, true)?)?;
    respond_empty()
}

pub(super) fn remove_acl_entries(call: Call) -> HttpResult {
    call.client.remove_acl_entries(&call.path, &parse_acl_spec(&call.params, false)?)?;
    respond_empty()
}

pub(super) fn remove_default_acl(call: Call) -> HttpResult {
    call.client.remove_default_acl(&call.path)?;
    respond_empty()
}

pub(super) fn remove_acl(call: Call) -> HttpResult {
    call.client.remove_acl(&call.path)?;
    respond_empty()
}
