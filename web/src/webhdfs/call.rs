//! The input of a WebHDFS operation.

use std::sync::Arc;

use axum::http::request::Parts;
use mini_dfs_client::{Client, TempFiles};

use super::upload::Upload;
use crate::params::Params;

pub(crate) const PREFIX: &str = "/webhdfs/v1";

/// One request, with a client that acts as its user.
pub(super) struct Call {
    pub client: Client,
    pub path: String,
    pub params: Params,
    pub head: Parts,
    pub body: Upload,
    pub temp_files: Arc<TempFiles>,
}

impl Call {
    /// Returns a client with its own lease, so that no other request renews it if it is abandoned.
    pub fn create_lease_client(&self) -> Client {
        self.client.as_user(self.client.user())
    }
}
