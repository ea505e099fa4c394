//! `mini-dfs namenode`.

use std::path::PathBuf;

use mini_dfs::StandaloneNamenode;

use super::conf::ClusterDescription;
use super::listen::{EndpointOptions, InterfaceOptions};
use super::process::StopSignal;
use crate::commands::target::SettingOptions;

#[derive(clap::Args)]
pub struct Namenode {
    /// Store the namespace in this directory
    #[arg(long)]
    dir: PathBuf,
    #[command(flatten)]
    endpoints: EndpointOptions,
    #[command(flatten)]
    interface: InterfaceOptions,
    #[command(flatten)]
    definitions: SettingOptions,
}

impl Namenode {
    pub fn run(self) -> anyhow::Result<()> {
        let stop_signal = StopSignal::register_handler()?;
        let interface = self.interface.build_interface();
        let settings = self.definitions.to_settings();
        let ports = self.endpoints.get_ports();
        let namenode = StandaloneNamenode::start(&self.dir, &interface, ports, &settings)?;
        tracing::info!("datanodes join at hdfs://{}", namenode.endpoint());
        while !namenode.is_ready() {
            namenode.check_health()?;
            if stop_signal.poll_received() {
                return Ok(());
            }
        }
        let description = ClusterDescription {
            namenode: namenode.endpoint(),
            http_endpoint: namenode.http_endpoint(),
            datanode_count: None,
            default_replication: namenode.default_replication(),
            settings: &settings,
            is_shared: interface.bind.is_some(),
        };
        self.endpoints.announce_ready(&description)?;
        Ok(stop_signal.wait_for_signal(|| namenode.check_health())?)
    }
}
