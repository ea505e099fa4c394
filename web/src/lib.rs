//! The HTTP server: WebHDFS, the console and the metrics, built on the file-system client.
//!
//! `server` accepts and limits connections, `guard` rejects cross-origin requests, and
//! [`WebServer::start`] merges the routes of the other modules.

mod console;
mod error;
mod guard;
mod params;
mod request;
mod response;
mod server;
mod servlets;
mod webhdfs;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use axum::middleware::{from_fn_with_state, map_response};
pub use console::build_console_url;
pub use guard::{ALLOWED_HOSTS_KEY, HostPolicy, UnlistedNames};
use mini_dfs_client::Client;
use mini_dfs_config::Settings;
use mini_dfs_mapreduce::History;
use mini_dfs_net::PeerPolicy;
use request::UserClients;
use server::Acceptor;
pub use server::Timeouts;
use tokio::runtime::Runtime;

/// The configuration of the HTTP server.
#[derive(Clone, Debug)]
pub struct Config {
    /// The peers whose connections are accepted.
    pub peer_policy: PeerPolicy,
    /// The names by which clients may reach this server.
    pub host_policy: HostPolicy,
    /// The user of a request without `user.name`.
    pub static_user: String,
    /// The settings that `/conf` returns. The console also locates the job history with them.
    pub settings: Settings,
    /// The timeouts for inactive clients.
    pub timeouts: Timeouts,
}

/// A running HTTP server. Dropping it closes its connections.
#[derive(Debug)]
pub struct WebServer(Option<Runtime>);

impl WebServer {
    /// Serves the cluster of `client` on `listener`.
    pub fn start(client: &Client, listener: TcpListener, config: Config) -> io::Result<Self> {
        // Resolve the history root now, to validate its setting and mark that setting as used.
        History::resolve_root(client, &config.settings).map_err(io::Error::other)?;
        let users = Arc::new(UserClients::new(client, config.static_user));
        let servlet_routes = servlets::build_routes(client, &config.settings)?;
        let routes = webhdfs::build_routes(Arc::clone(&users), config.timeouts.stall_timeout)
            .merge(console::build_routes(users, config.settings))
            .merge(servlet_routes)
            .fallback(error::handle_unknown_route)
            .layer(map_response(response::disable_caching))
            .layer(from_fn_with_state(Arc::new(config.host_policy), guard::filter_request));
        let acceptor = Acceptor::new(config.peer_policy, config.timeouts, routes);
        Ok(Self(Some(acceptor.start_runtime(listener)?)))
    }
}

impl Drop for WebServer {
    fn drop(&mut self) {
        // A runtime cannot shut down inside another one, such as that of a user's async test. A
        // call that is still blocked on the cluster fails once the cluster has stopped too.
        let stop_runtime = |runtime: Runtime| runtime.shutdown_timeout(Duration::from_secs(1));
        std::thread::scope(|scope| drop(scope.spawn(|| self.0.take().map(stop_runtime))));
    }
}
