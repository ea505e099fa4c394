//! The options that select a server's addresses and ports.

use std::net::IpAddr;
use std::path::PathBuf;

use mini_dfs::client::get_default_user;
use mini_dfs::{Interface, Ports};

use super::conf::{self, ClusterDescription};
use super::process;
use crate::commands::target::warn_unused_settings;

const DEFAULT_HTTP_PORT: u16 = 9870;

#[derive(clap::Args)]
pub struct InterfaceOptions {
    /// Serve any client that can reach this IP address, such as 0.0.0.0 [default: loopback, this OS
    /// user only]
    #[arg(long, value_name = "ADDR")]
    bind: Option<IpAddr>,
    /// The name or IP address that clients use, if it is not the bound one
    #[arg(long, value_name = "HOST", value_parser = parse_host)]
    advertise: Option<String>,
}

impl InterfaceOptions {
    /// Logs a warning if the options expose the server, or advertise a loopback-only server.
    pub fn build_interface(&self) -> Interface {
        match (self.bind, &self.advertise) {
            (Some(ip), _) => tracing::warn!(
                "any client that can reach {ip} can read and modify all data: \
                 Hadoop's simple authentication accepts any user name"
            ),
            (None, Some(_)) => tracing::warn!(
                "listening on loopback only; a port mapping or another machine also needs --bind"
            ),
            (None, None) => {}
        }
        Interface { bind: self.bind, advertise: self.advertise.clone() }
    }
}

/// The client-facing options of `serve` and `namenode`.
#[derive(clap::Args)]
pub struct EndpointOptions {
    /// The namenode's port; 0 picks a free one, and free ones for the other ports too
    #[arg(long, default_value_t = 8020)]
    port: u16,
    /// The port for the console and WebHDFS; 0 picks a free one [default: 9870]
    #[arg(long, value_name = "PORT")]
    http_port: Option<u16>,
    /// Write core-site.xml and hdfs-site.xml to this directory, for a client's HADOOP_CONF_DIR
    #[arg(long, value_name = "DIR")]
    conf_out: Option<PathBuf>,
}

impl EndpointOptions {
    pub fn get_ports(&self) -> Ports {
        let default_http_port = if self.port == 0 { 0 } else { DEFAULT_HTTP_PORT };
        let http = self.http_port.unwrap_or(default_http_port);
        Ports { namenode: self.port, http, first_datanode: 0 }
    }

    /// Writes the `--conf-out` files, and prints the ready line.
    pub fn announce_ready(&self, cluster: &ClusterDescription<'_>) -> anyhow::Result<()> {
        warn_unused_settings(cluster.settings);
        if let Some(dir) = &self.conf_out {
            conf::write_client_files(dir, cluster)?;
        }
        let ClusterDescription { namenode, http_endpoint, .. } = cluster;
        let console_url = mini_dfs_web::build_console_url(http_endpoint, &get_default_user());
        tracing::info!("the console is at {console_url}");
        process::print_ready_line(&format!("hdfs://{namenode} http://{http_endpoint}"))
    }
}

fn parse_host(text: &str) -> Result<String, &'static str> {
    let is_name_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    match text.trim_matches(['[', ']']).parse::<IpAddr>() {
        Ok(ip) if ip.is_unspecified() => Err("a wildcard address is valid only for --bind"),
        Ok(ip) => Ok(ip.to_string()),
        Err(_) if !text.is_empty() && text.bytes().all(is_name_byte) => Ok(text.to_owned()),
        Err(_) => Err("expected a host name or an IP address, without a scheme or a port"),
    }
}
