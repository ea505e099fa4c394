//! Hadoop's validation of a request's parameters and path, which precedes the operation.

use axum::http::Method;
use mini_dfs_client::{AclEntry, XAttrEncoding};

use crate::error::{HttpError, HttpResult};
use crate::params::Params;

pub(super) const RENAME_OPTIONS: [&str; 3] = ["OVERWRITE", "TO_TRASH", "NONE"];
pub(super) const XATTR_FLAGS: [&str; 2] = ["CREATE", "REPLACE"];
/// The values of `createflag`. Only `CREATE` and `OVERWRITE` affect a file's existence or content.
pub(super) const CREATE_FLAGS: [&str; 10] = [
    "CREATE",
    "OVERWRITE",
    "APPEND",
    "SYNC_BLOCK",
    "LAZY_PERSIST",
    "NEW_BLOCK",
    "NO_LOCAL_WRITE",
    "SHOULD_REPLICATE",
    "IGNORE_CLIENT_LOCALITY",
    "NO_LOCAL_RACK",
];

/// Parses every parameter that any operation of `method` accepts, regardless of the requested one.
pub(super) fn validate_params(method: &Method, params: &Params) -> HttpResult<()> {
    if method == Method::DELETE {
        return params.get_flag("recursive").map(drop);
    }
    params.get_buffer_size()?;
    params.get_flag("noredirect")?;
    match *method {
        Method::PUT => {
            params.get_mode("permission")?;
            params.get_mode("unmaskedpermission")?;
            params.get_flag("overwrite")?;
            params.get_flag("createparent")?;
            params.get_replication()?;
            params.get_size("blocksize", 1)?;
            params.get_time("modificationtime")?;
            params.get_time("accesstime")?;
            params.get_enum_set("renameoptions", RENAME_OPTIONS)?;
            params.get_enum_set("createflag", CREATE_FLAGS)?;
            params.get_enum_set("flag", XATTR_FLAGS)?;
            if let Some(destination) = params.get_text("destination") {
                check_absolute("destination", destination)?;
            }
        }
        Method::POST => drop(params.get_size("newlength", 0)?),
        _ => {
            params.get_size("offset", 0)?;
            params.get_size("length", 0)?;
            params.get_flag("allusers")?;
            params.get_text("encoding").map(parse_encoding).transpose()?;
        }
    }
    Ok(())
}

/// Validates the syntax of `path` for the operations where Hadoop does. Other operations report an
/// invalid path as not found.
pub(super) fn validate_path(operation_name: &str, path: &str) -> HttpResult<()> {
    let is_checked =
        matches!(operation_name, "OPEN" | "GETFILECHECKSUM" | "CREATE" | "APPEND" | "MKDIRS");
    if is_checked && (path.contains(':') || path.contains("//")) {
        return Err(HttpError::invalid_path(path));
    }
    Ok(())
}

pub(super) fn check_absolute(name: &str, path: &str) -> HttpResult<()> {
    if path.starts_with('/') {
        return Ok(());
    }
    let cause = format!("Invalid parameter value: {name} = \"{path}\" is not an absolute path.");
    Err(HttpError::invalid_param(name, cause))
}

pub(super) fn parse_encoding(text: &str) -> HttpResult<XAttrEncoding> {
    text.parse().map_err(|cause| HttpError::invalid_param("encoding", cause))
}

pub(super) fn parse_acl_spec(params: &Params, with_access: bool) -> HttpResult<Vec<AclEntry>> {
    let spec = params.get_required("aclspec")?;
    // Text that parses in neither form also fails Hadoop's pattern for the parameter.
    AclEntry::parse_list(spec, with_access).map_err(|error| {
        match AclEntry::parse_list(spec, !with_access) {
            Ok(_) => error.into(),
            Err(_) => HttpError::invalid_param("aclspec", error.message),
        }
    })
}
