//! The read-only endpoints of Hadoop's namenode other than WebHDFS, and `/metrics`.

mod conf;
mod context;
mod jmx;
mod metrics;
mod topology;

use std::io;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::ACCEPT;
use axum::http::{HeaderMap, Uri};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get};
use context::{Context, ServletRequest};
use mini_dfs_client::Client;
use mini_dfs_config::{Redactor, Settings};
use mini_dfs_protocol::messages::GetHaServiceStateRequest;
use serde_json::json;

use crate::error::HttpResult;
use crate::params::Params;
use crate::response::{respond_with_json, run_blocking};

pub(crate) fn build_routes(client: &Client, settings: &Settings) -> io::Result<Router> {
    let redactor = Redactor::from_settings(settings).map_err(io::Error::other)?;
    let context = Context { client: client.clone(), settings: settings.clone(), redactor };
    Ok(Router::new()
        .route("/conf", build_route(conf::get_configuration))
        .route("/isActive", build_route(get_active_state))
        .route("/jmx", build_route(jmx::query_beans))
        .route("/metrics", build_route(metrics::get_metrics))
        .route("/startupProgress", build_route(get_startup_progress))
        .route("/topology", build_route(topology::get_topology))
        .with_state(Arc::new(context)))
}

fn build_route(handler: fn(&Context, &ServletRequest) -> HttpResult) -> MethodRouter<Arc<Context>> {
    get(move |State(context): State<Arc<Context>>, uri: Uri, headers: HeaderMap| {
        let accept_header = headers.get(ACCEPT).and_then(|value| value.to_str().ok());
        let accepts_json = accept_header.is_some_and(|media_types| media_types.contains("json"));
        let request = ServletRequest { params: Params::from_uri(&uri), accepts_json };
        run_blocking(move || handler(&context, &request))
    })
}

/// Waits for namenode startup, which blocks every client call. The namenode has no standby state.
fn wait_until_active(client: &Client) -> HttpResult<()> {
    Ok(client.call(&GetHaServiceStateRequest {}, "/").map(drop)?)
}

fn get_active_state(context: &Context, _: &ServletRequest) -> HttpResult {
    wait_until_active(&context.client)?;
    Ok("I am Active!".into_response())
}

/// Returns Hadoop's startup phases, without their steps and durations.
fn get_startup_progress(context: &Context, _: &ServletRequest) -> HttpResult {
    wait_until_active(&context.client)?;
    let phases = [
        ("LoadingFsImage", "Loading fsimage"),
        ("LoadingEdits", "Loading edits"),
        ("SavingCheckpoint", "Saving checkpoint"),
        ("SafeMode", "Safe mode"),
    ];
    let phases = phases.map(|(name, description)| {
        json!({
            "name": name,
            "desc": description,
            "status": "COMPLETE",
            "percentComplete": 1.0,
            "steps": [],
        })
    });
    respond_with_json(json!({ "percentComplete": 1.0, "phases": phases }))
}
