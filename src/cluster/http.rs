//! The HTTP server of a cluster.

use std::io;
use std::net::{IpAddr, TcpListener};
use std::time::Duration;

use mini_dfs_client::Client;
use mini_dfs_config::{SettingError, Settings};
use mini_dfs_datanode::ConnectionLimits;
use mini_dfs_net::Endpoint;
use mini_dfs_web::{ALLOWED_HOSTS_KEY, Config, HostPolicy, Timeouts, UnlistedNames, WebServer};

use super::interface::{Interface, Ports, get_machine_name};

/// A bound HTTP port that is not served yet. Binding first makes a port conflict or an invalid
/// setting fail the start before anything is written.
pub(super) struct HttpListener {
    listener: TcpListener,
    endpoint: Endpoint,
    config: Config,
}

/// A running HTTP server.
pub(super) struct HttpServer {
    pub endpoint: Endpoint,
    _web: WebServer,
}

impl HttpListener {
    pub fn bind(interface: &Interface, ports: Ports, settings: &Settings) -> io::Result<Self> {
        let idle = settings.get_timeout("hadoop.http.idle_timeout.ms").map_err(io::Error::other)?;
        let idle = idle.unwrap_or(Duration::from_secs(60));
        let stall = ConnectionLimits::from_settings(settings).map_err(io::Error::other)?.io_timeout;
        let static_user = settings.get_string("hadoop.http.staticuser.user").unwrap_or("dr.who");
        let config = Config {
            timeouts: Timeouts { idle_timeout: idle, stall_timeout: stall },
            peer_policy: interface.get_peer_policy(),
            host_policy: build_host_policy(interface, settings),
            static_user: static_user.into(),
            settings: settings.clone(),
        };
        let (listener, endpoint) = interface.listen(ports.http)?;
        Ok(Self { listener, endpoint, config })
    }

    /// Starts serving. This process reaches the namenode at `local_addr`, and clients at
    /// `public_addr`.
    pub fn start_server(
        mut self,
        local_addr: &Endpoint,
        public_addr: &Endpoint,
    ) -> io::Result<HttpServer> {
        let settings = &mut self.config.settings;
        let client = Client::connect(local_addr, settings)?;
        add_server_defaults(settings).map_err(io::Error::other)?;
        settings
            .set("fs.defaultFS", format!("hdfs://{public_addr}"))
            .set("dfs.namenode.rpc-address", public_addr)
            .set("dfs.namenode.http-address", &self.endpoint);
        let web_server = WebServer::start(&client, self.listener, self.config)?;
        Ok(HttpServer { endpoint: self.endpoint, _web: web_server })
    }
}

/// Adds the limits whose defaults differ from Hadoop's, so that `/conf` reports those in effect.
fn add_server_defaults(settings: &mut Settings) -> Result<(), SettingError> {
    let namenode = mini_dfs_namenode::Config::default();
    let datanode = ConnectionLimits::from_settings(&Settings::default())?;
    let mut merged_settings = Settings::default();
    merged_settings
        .set("dfs.namenode.fs-limits.min-block-size", namenode.min_block_size)
        .set("ipc.server.max.connections", namenode.max_connections)
        .set("ipc.client.connection.maxidletime", namenode.idle_timeout.as_millis())
        .set("dfs.datanode.socket.reuse.keepalive", datanode.idle_timeout.as_millis())
        .merge_matching(settings, |_| true);
    // The namenode has no such limit, and Hadoop has no value for "unlimited".
    merged_settings.set("dfs.namenode.fs-limits.max-directory-items", i32::MAX);
    *settings = merged_settings;
    Ok(())
}

fn build_host_policy(interface: &Interface, settings: &Settings) -> HostPolicy {
    let is_loopback = |ip: IpAddr| ip.to_canonical().is_loopback();
    let allowed_hosts = settings.get_string(ALLOWED_HOSTS_KEY).unwrap_or_default().split(',');
    let mut server_names: Vec<_> = allowed_hosts.map(|name| name.trim().to_owned()).collect();
    server_names.extend(interface.advertise.clone());
    if interface.bind.is_none_or(is_loopback) {
        return HostPolicy { server_names, unlisted_names: UnlistedNames::None };
    }
    let machine_name = get_machine_name();
    server_names.extend(machine_name.split_once('.').map(|(short_name, _)| short_name.to_owned()));
    server_names.push(machine_name);
    // If the server advertises loopback, its clients are on one machine, such as a Docker host.
    let has_local_clients = interface.advertise.as_deref().is_some_and(|host| {
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(is_loopback)
    });
    let unlisted_names =
        if has_local_clients { UnlistedNames::Private } else { UnlistedNames::Any };
    HostPolicy { server_names, unlisted_names }
}
