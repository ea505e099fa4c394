//! A request for a console page, and links that preserve its user.

use std::sync::Arc;

use axum::http::Uri;
use maud::{Html, html};
use mini_dfs_client::Client;
use mini_dfs_config::Settings;
use mini_dfs_mapreduce::History;
use mini_dfs_net::Endpoint;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::report_cache::ReportCache;
use crate::error::{HttpError, HttpResult};
use crate::params::Params;
use crate::request::UserClients;

pub(super) const FILES_ROOT: &str = "/files";
pub(super) const JOBS_ROOT: &str = "/jobs";
pub(super) const USER_PARAM: &str = "user.name";
/// The parameter with the index of a page's first row.
pub(super) const FROM_PARAM: &str = "from";

const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

/// The state that all requests share.
pub(super) struct Console {
    pub user_clients: Arc<UserClients>,
    /// The server settings, which determine the job history directory.
    pub settings: Settings,
    pub report_cache: ReportCache,
}

pub(super) struct PageRequest {
    pub console: Arc<Console>,
    pub client: Client,
    pub params: Params,
    pub uri: Uri,
}

/// Returns the console URL for `user` on the HTTP endpoint `http_endpoint`.
pub fn build_console_url(http_endpoint: &Endpoint, user: &str) -> String {
    append_query(&format!("http://{http_endpoint}/"), [(USER_PARAM, user)])
}

fn append_query<'a>(url: &str, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    if query.is_empty() { url.to_owned() } else { format!("{url}?{query}") }
}

impl PageRequest {
    pub fn new(console: Arc<Console>, uri: Uri) -> Self {
        let params = Params::from_uri(&uri);
        Self { client: console.user_clients.get_client(&params), console, params, uri }
    }

    pub fn open_history(&self, user: &str) -> HttpResult<History<'_>> {
        Ok(History::open_for_user(&self.client, &self.console.settings, user)?)
    }

    /// Returns a link to `path` under `root`, for the same user.
    pub fn build_link(&self, root: &str, path: &str, pairs: &[(&str, &str)]) -> String {
        let url = format!("{root}{}", utf8_percent_encode(path, ESCAPED_IN_PATHS));
        let user = self.params.get_user().map(|user| (USER_PARAM, user));
        append_query(&url, pairs.iter().copied().chain(user))
    }

    /// Returns a link to this page with the parameter `name` set to `value`.
    pub fn build_link_with(&self, name: &str, value: impl ToString) -> String {
        let value = value.to_string();
        let other_params = self.iter_params_except(name);
        let pairs = other_params.chain([(name, &*value)]).filter(|pair| !pair.1.is_empty());
        append_query(self.uri.path(), pairs)
    }

    /// Renders hidden form fields that preserve all parameters except `name`.
    pub fn render_hidden_fields(&self, name: &str) -> Html {
        html! {
            @for (key, value) in self.iter_params_except(name) {
                input type="hidden" name=(key) value=(value);
            }
        }
    }

    pub fn get_first_row(&self) -> HttpResult<usize> {
        let Some(text) = self.params.get_text(FROM_PARAM) else { return Ok(0) };
        let message = || format!("{FROM_PARAM}={text:.200}: expected a non-negative integer");
        text.trim().parse().map_err(|_| HttpError::illegal_argument(message()))
    }

    /// Iterates over the parameters except `name`. For `USER_PARAM`, also omits `doas`, which would
    /// override the new user name.
    fn iter_params_except<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let is_omitted = move |key| key == name || (name, key) == (USER_PARAM, "doas");
        self.params.iter().filter(move |&(key, _)| !is_omitted(key))
    }
}
