//! The console: pages about the cluster, its files and its jobs.
//!
//! Pages are rendered on the server and contain no scripts. They are read-only, and act as the same
//! user as WebHDFS would. All user-supplied text goes through `maud`, which escapes it.

mod cluster;
mod files;
mod jobs;
mod layout;
mod page_request;
mod report_cache;
mod text;

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::http::{StatusCode, Uri};
use axum::response::{Html, IntoResponse, Redirect};
use axum::routing::{MethodRouter, get};
use layout::{Page, PageResult};
use mini_dfs_config::Settings;
pub use page_request::build_console_url;
use page_request::{Console, FILES_ROOT, JOBS_ROOT, PageRequest};

use crate::error::HttpResult;
use crate::request::UserClients;
use crate::response::run_blocking;

const SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
                      base-uri 'none'; frame-ancestors 'none'";

pub(crate) fn build_routes(user_clients: Arc<UserClients>, settings: Settings) -> Router {
    let serve_asset = |content_type, text: &'static str| {
        get(move || async move { ([(CONTENT_TYPE, content_type)], text) })
    };
    let redirect_to = |path| get(move || async move { Redirect::temporary(path) });
    let mut routes = Router::new().route("/", build_route(cluster::render_page));
    for suffix in ["", "/", "/{*path}"] {
        routes = routes.route(&[FILES_ROOT, suffix].concat(), build_route(files::render_page));
        routes = routes.route(&[JOBS_ROOT, suffix].concat(), build_route(jobs::render_page));
    }
    routes
        .route("/console.css", serve_asset("text/css", include_str!("console.css")))
        .route("/icon.svg", serve_asset("image/svg+xml", include_str!("icon.svg")))
        // Hadoop's URLs, which tutorials and health checks use.
        .route("/index.html", redirect_to("/"))
        .route("/dfshealth.html", redirect_to("/"))
        .route("/explorer.html", redirect_to(FILES_ROOT))
        .with_state(Arc::new(Console { user_clients, settings, report_cache: Default::default() }))
}

fn build_route(render_page: fn(&PageRequest) -> PageResult) -> MethodRouter<Arc<Console>> {
    get(move |State(console), uri: Uri| {
        run_blocking(move || handle_request(&PageRequest::new(console, uri), render_page))
    })
}

fn handle_request(request: &PageRequest, render: fn(&PageRequest) -> PageResult) -> HttpResult {
    let (status, page) = match render(request) {
        Ok(page) => (StatusCode::OK, page),
        Err(error) => (error.status, Page::from_error(&error)),
    };
    let headers = [(CONTENT_SECURITY_POLICY, SECURITY_POLICY), (CACHE_CONTROL, "no-store")];
    let document = Html(page.render_document(request).into_string());
    Ok((status, headers, document).into_response())
}
