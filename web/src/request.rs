//! The file-system path and the user of a request.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Mutex;

use axum::http::Uri;
use mini_dfs_client::Client;
use mini_dfs_protocol::lock;
use percent_encoding::percent_decode_str;

use crate::error::{HttpError, HttpResult};
use crate::params::Params;

/// The maximum number of users whose namenode connections are cached between requests.
const MAX_CACHED_USERS: usize = 64;

/// Returns the normalized file-system path that follows `prefix` in `uri`.
pub(crate) fn resolve_path(prefix: &str, uri: &Uri, client: &Client) -> HttpResult<String> {
    let path = decode_path(prefix, uri)?;
    reject_dot_components(&path)?;
    Ok(client.resolve_path(&format!("/{path}"))?)
}

/// Returns the percent-decoded path that follows `prefix` in `uri`, not normalized.
pub(crate) fn decode_path<'a>(prefix: &str, uri: &'a Uri) -> HttpResult<Cow<'a, str>> {
    let path = percent_decode_str(&uri.path()[prefix.len()..]).decode_utf8();
    path.map_err(|_| HttpError::illegal_argument(format!("the path {} is not UTF-8", uri.path())))
}

pub(crate) fn reject_dot_components(path: &str) -> HttpResult<()> {
    if path.split('/').any(|name| matches!(name, "." | "..")) {
        return Err(HttpError::invalid_path(path));
    }
    Ok(())
}

/// A cache of one client per requesting user.
pub(crate) struct UserClients {
    template_client: Client,
    static_user: String,
    clients: Mutex<HashMap<String, Client>>,
}

impl UserClients {
    /// Creates an empty cache. Requests without a user name act as `static_user`.
    pub fn new(client: &Client, static_user: String) -> Self {
        Self { template_client: client.with_raw_errors(), static_user, clients: Mutex::default() }
    }

    pub fn get_client(&self, params: &Params) -> Client {
        let user = params.get_user().unwrap_or(&self.static_user);
        let mut clients = lock(&self.clients);
        if clients.len() == MAX_CACHED_USERS && !clients.contains_key(user) {
            clients.clear();
        }
        clients.entry(user.to_owned()).or_insert_with(|| self.template_client.as_user(user)).clone()
    }
}
