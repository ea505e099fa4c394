//! WebHDFS: Hadoop's REST interface to the file system.
//!
//! A request specifies an operation and a path. Operations on file contents take two steps, as in
//! Hadoop, but the redirect points back to this server, so it is reachable if the first step is.

mod call;
mod features;
mod json;
mod mutations;
mod queries;
mod transfer;
mod upload;
mod validation;
mod xattrs;

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::Method;
use axum::routing::any;
use call::Call;
pub(crate) use call::PREFIX;
use mini_dfs_client::TempFiles;
use mini_dfs_protocol::ExceptionClass;
use upload::Upload;

use crate::error::{HttpError, HttpResult};
use crate::params::Params;
use crate::request::{UserClients, decode_path, resolve_path};
use crate::response::run_blocking;

type Operation = fn(Call) -> HttpResult;

fn resolve_operation(method: &str, name: &str) -> HttpResult<Operation> {
    let unsupported = |message: &str| HttpError::new(ExceptionClass::UnsupportedOperation, message);
    Ok(match (method, &*name.to_ascii_uppercase()) {
        ("GET", "OPEN") => transfer::open_file,
        ("GET", "GETFILECHECKSUM") => transfer::get_checksum,
        ("PUT", "CREATE") => transfer::create_file,
        ("POST", "APPEND") => transfer::append_file,

        ("GET", "GETFILESTATUS" | "GETFILELINKSTATUS") => queries::get_status,
        ("GET", "LISTSTATUS") => queries::list_status,
        ("GET", "LISTSTATUS_BATCH") => queries::list_status_batch,
        ("GET", "GETCONTENTSUMMARY") => queries::get_content_summary,
        ("GET", "GETQUOTAUSAGE") => queries::get_quota_usage,
        ("GET", "GETFILEBLOCKLOCATIONS") => queries::get_block_locations,
        ("GET", "GET_BLOCK_LOCATIONS") => queries::get_located_blocks,
        ("GET", "GETACLSTATUS") => queries::get_acl_status,
        ("GET", "CHECKACCESS") => queries::check_access,
        ("GET", "GETHOMEDIRECTORY") => queries::get_home_directory,
        ("GET", "GETTRASHROOT") => queries::get_trash_root,
        ("GET", "GETTRASHROOTS") => queries::get_trash_roots,
        ("GET", "GETSERVERDEFAULTS") => queries::get_server_defaults,
        ("GET", "GETSTATUS") => queries::get_fs_status,
        ("GET", "GETDELEGATIONTOKEN") => queries::get_delegation_token,

        ("GET", "GETSTORAGEPOLICY") => features::get_storage_policy,
        ("GET", "GETALLSTORAGEPOLICY") => features::list_storage_policies,
        ("GET", "GETECPOLICY") => features::get_erasure_coding_policy,
        ("GET", "GETECPOLICIES") => features::list_erasure_coding_policies,
        ("GET", "GETECCODECS") => features::list_erasure_coding_codecs,
        ("GET", "GETLINKTARGET") => features::get_link_target,
        ("GET", "GETSNAPSHOTTABLEDIRECTORYLIST") => features::list_snapshottable_directories,
        ("GET", "GETSNAPSHOTLIST") => features::list_snapshots,
        ("GET", "GETSNAPSHOTDIFF" | "GETSNAPSHOTDIFFLISTING") => features::get_snapshot_diff,

        ("PUT", "MKDIRS") => mutations::mkdirs,
        ("PUT", "RENAME") => mutations::rename_path,
        ("DELETE", "DELETE") => mutations::delete_path,
        ("POST", "CONCAT") => mutations::concat_files,
        ("POST", "TRUNCATE") => mutations::truncate_file,
        ("PUT", "SETREPLICATION") => mutations::set_replication,
        ("PUT", "SETOWNER") => mutations::set_owner,
        ("PUT", "SETPERMISSION") => mutations::set_permission,
        ("PUT", "SETTIMES") => mutations::set_times,
        ("PUT", "SETACL") => mutations::set_acl,
        ("PUT", "MODIFYACLENTRIES") => mutations::modify_acl_entries,
        ("PUT", "REMOVEACLENTRIES") => mutations::remove_acl_entries,
        ("PUT", "REMOVEDEFAULTACL") => mutations::remove_default_acl,
        ("PUT", "REMOVEACL") => mutations::remove_acl,

        ("GET", "GETXATTRS") => xattrs::get_xattrs,
        ("GET", "LISTXATTRS") => xattrs::list_xattrs,
        ("PUT", "SETXATTR") => xattrs::set_xattr,
        ("PUT", "REMOVEXATTR") => xattrs::remove_xattr,

        (_, "" | "NULL") => return Err(unsupported("the request has no op parameter")),
        (_, name) if let Some(feature) = find_missing_feature(method, name) => {
            let message = format!("op={name} is unsupported: mini-dfs has no {feature}");
            return Err(unsupported(&message));
        }
        _ => {
            let cause = format!("{name} is not a valid {method} operation.");
            return Err(HttpError::invalid_param("op", cause));
        }
    })
}

/// Returns the unsupported feature that Hadoop's operation `name` requires.
fn find_missing_feature(method: &str, name: &str) -> Option<&'static str> {
    Some(match (method, name) {
        ("PUT", "ALLOWSNAPSHOT" | "DISALLOWSNAPSHOT" | "CREATESNAPSHOT" | "RENAMESNAPSHOT")
        | ("DELETE", "DELETESNAPSHOT") => "snapshots",
        ("PUT", "SETQUOTA" | "SETQUOTABYSTORAGETYPE") => "quotas",
        ("PUT", "SETSTORAGEPOLICY" | "SATISFYSTORAGEPOLICY") | ("POST", "UNSETSTORAGEPOLICY") => {
            "storage policies but HOT"
        }
        ("PUT", "ENABLEECPOLICY" | "DISABLEECPOLICY" | "SETECPOLICY")
        | ("POST", "UNSETECPOLICY") => "erasure coding",
        ("PUT", "RENEWDELEGATIONTOKEN" | "CANCELDELEGATIONTOKEN") => "delegation tokens",
        ("PUT", "CREATESYMLINK") => "symbolic links",
        _ => return None,
    })
}

/// The state that all requests share.
struct Service {
    user_clients: Arc<UserClients>,
    temp_files: Arc<TempFiles>,
    stall_timeout: Duration,
}

pub(crate) fn build_routes(user_clients: Arc<UserClients>, stall_timeout: Duration) -> Router {
    let mut routes = Router::new();
    for suffix in ["", "/", "/{*path}"] {
        routes = routes.route(&[PREFIX, suffix].concat(), any(handle_request));
    }
    let temp_files = TempFiles::new(Arc::default());
    routes.with_state(Arc::new(Service { user_clients, temp_files, stall_timeout }))
}

async fn handle_request(State(service): State<Arc<Service>>, request: Request) -> HttpResult {
    let (head, body) = request.into_parts();
    let body = Upload::new(body, &head.headers, service.stall_timeout);
    let params = Params::from_uri(&head.uri);
    let method = if head.method == Method::HEAD { &Method::GET } else { &head.method };
    let name = params.get_text("op").unwrap_or_default();
    let operation = resolve_operation(method.as_str(), name)?;
    validation::validate_params(method, &params)?;
    validation::validate_path(&name.to_ascii_uppercase(), &decode_path(PREFIX, &head.uri)?)?;
    let client = service.user_clients.get_client(&params);
    let path = resolve_path(PREFIX, &head.uri, &client)?;
    let call = Call { client, path, params, head, body, temp_files: service.temp_files.clone() };
    run_blocking(move || operation(call)).await
}
