//! `mini-dfs serve`: a namenode and its datanodes in one process.

use std::path::PathBuf;

use mini_dfs::{Interface, MiniCluster, Ports, embedded};

use super::conf::ClusterDescription;
use super::listen::{EndpointOptions, InterfaceOptions};
use super::process::StopSignal;
use crate::commands::target::SettingOptions;

#[derive(clap::Args)]
pub struct Serve {
    /// Store the data in this directory [default: the embedded cluster's, $MINI_DFS_HOME]
    #[arg(long)]
    dir: Option<PathBuf>,
    /// Store the data in a temporary directory, which is deleted on exit
    #[arg(long, conflicts_with = "dir")]
    ephemeral: bool,
    /// The datanode count of a new store [default: 6]
    #[arg(long, value_name = "N")]
    datanodes: Option<usize>,
    /// The rack count of a new store [default: 2]
    #[arg(long, value_name = "R")]
    racks: Option<usize>,
    #[command(flatten)]
    endpoints: EndpointOptions,
    /// The first datanode's port; the others take the next ones [default: free ones, or with
    /// --bind or --advertise those after --port]
    #[arg(long, value_name = "PORT")]
    datanode_port: Option<u16>,
    #[command(flatten)]
    interface: InterfaceOptions,
    #[command(flatten)]
    definitions: SettingOptions,
}

impl Serve {
    pub fn run(self) -> anyhow::Result<()> {
        let stop_signal = StopSignal::register_handler()?;
        let interface = self.interface.build_interface();
        let settings = self.definitions.to_settings();
        let ports = self.select_ports(&interface);
        let is_shared = interface.bind.is_some();
        let mut builder =
            MiniCluster::builder().interface(interface).ports(ports).settings(settings.clone());
        if !self.ephemeral {
            builder = builder.dir(self.dir.map_or_else(embedded::get_home_directory, Ok)?);
        }
        if let Some(count) = self.datanodes {
            builder = builder.datanodes(count);
        }
        if let Some(count) = self.racks {
            builder = builder.racks(count);
        }
        let cluster = builder.start()?;
        let datanode_ports = cluster.datanode_ports();
        if ports.first_datanode != 0 {
            tracing::info!("clients must reach the datanode ports {datanode_ports:?}");
        }
        let description = ClusterDescription {
            namenode: cluster.endpoint(),
            http_endpoint: cluster.http_endpoint(),
            datanode_count: Some(datanode_ports.len()),
            default_replication: cluster.default_replication(),
            settings: &settings,
            is_shared,
        };
        self.endpoints.announce_ready(&description)?;
        Ok(stop_signal.wait_for_signal(|| cluster.check())?)
    }

    /// Selects the ports. `--bind` or `--advertise` fixes them, for firewalls and port mappings.
    fn select_ports(&self, interface: &Interface) -> Ports {
        let ports = self.endpoints.get_ports();
        let is_shared = interface.bind.is_some() || interface.advertise.is_some();
        let default_first_port = if is_shared { ports.namenode } else { 0 };
        Ports { first_datanode: self.datanode_port.unwrap_or(default_first_port), ..ports }
    }
}
