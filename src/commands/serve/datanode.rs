//! `mini-dfs datanode`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use mini_dfs::{DatanodeRegistration, Endpoint, StandaloneDatanode};
use mini_dfs_net::Stream;

use super::listen::InterfaceOptions;
use super::process::{StopSignal, print_ready_line};
use crate::commands::target::{SettingOptions, warn_unused_settings};
use crate::commands::uri::parse_namenode;
use crate::commands::values::parse_rack;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Datanode {
    /// Store the replicas in this directory
    #[arg(long)]
    dir: PathBuf,
    /// The cluster to join
    #[arg(long, alias = "fs", value_name = "hdfs://HOST:PORT", value_parser = parse_namenode)]
    namenode: Endpoint,
    /// The rack of this machine
    #[arg(long, default_value = "/default-rack", value_parser = parse_rack)]
    rack: String,
    /// A name for reports [default: its address]
    #[arg(long)]
    name: Option<String>,
    /// The port for clients and other datanodes; 0 picks a free one
    #[arg(long, default_value_t = 9866)]
    port: u16,
    #[command(flatten)]
    interface: InterfaceOptions,
    #[command(flatten)]
    definitions: SettingOptions,
}

impl Datanode {
    pub fn run(self) -> anyhow::Result<()> {
        let stop_signal = StopSignal::register_handler()?;
        let Self { dir, namenode, rack, name, port, interface, definitions } = self;
        let interface = interface.build_interface();
        let Some(connection) = wait_for_namenode(&namenode, &stop_signal) else { return Ok(()) };
        if let (Stream::Tcp(connection), None) = (connection, interface.bind) {
            ensure!(
                connection.peer_addr()?.ip().to_canonical().is_loopback(),
                "the namenode at {namenode} is not on loopback, so its clients could not reach this \
                 datanode on loopback; specify --bind"
            );
        }
        let registration = DatanodeRegistration { namenode: namenode.clone(), rack, name };
        let settings = definitions.to_settings();
        let datanode = StandaloneDatanode::start(&dir, &interface, port, registration, &settings)?;
        datanode.wait_until_joined().with_context(|| format!("cannot join hdfs://{namenode}"))?;
        warn_unused_settings(&settings);
        print_ready_line(&datanode.endpoint().to_string())?;
        stop_signal.wait_for_signal(|| Ok(()))
    }
}

/// Connects to `namenode`, retrying because hosts start in any order. Returns `None` on
/// `stop_signal`.
fn wait_for_namenode(namenode: &Endpoint, stop_signal: &StopSignal) -> Option<Stream> {
    let mut result = namenode.connect(CONNECT_TIMEOUT);
    if let Err(cause) = &result {
        tracing::warn!("waiting for the namenode at {namenode}: {cause}");
    }
    while result.is_err() && !stop_signal.poll_received() {
        result = namenode.connect(CONNECT_TIMEOUT);
    }
    result.ok()
}
