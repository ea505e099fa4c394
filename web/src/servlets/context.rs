//! The inputs of a servlet handler.

use mini_dfs_client::Client;
use mini_dfs_config::{Redactor, Settings};

use crate::params::Params;

/// The state that all requests share.
pub(super) struct Context {
    pub client: Client,
    pub settings: Settings,
    pub redactor: Redactor,
}

pub(super) struct ServletRequest {
    pub params: Params,
    pub accepts_json: bool,
}
