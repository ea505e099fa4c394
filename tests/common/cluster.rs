//! In-process clusters, and single servers on fake disks.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mini_dfs::client::Client;
use mini_dfs::{Endpoint, MiniCluster, Settings};
use mini_dfs_datanode::{Config, ConnectionLimits, ScanRate};
use mini_dfs_disk::fake::FakeDisk;
use mini_dfs_namenode::Namenode;

/// The storage directory of a datanode that is configured by `build_datanode_config`.
pub const DATANODE_DIRECTORY: &str = "/dn";

pub fn start_cluster(datanode_count: usize, rack_count: usize) -> (MiniCluster, Client) {
    let builder = MiniCluster::builder().datanodes(datanode_count).racks(rack_count);
    let cluster = builder.start().unwrap();
    let client = cluster.client().unwrap();
    (cluster, client)
}

/// Starts a single-rack cluster with `settings`.
pub fn start_cluster_with<V: ToString>(
    datanode_count: usize,
    settings: impl IntoIterator<Item = (&'static str, V)>,
) -> (MiniCluster, Client) {
    let builder = MiniCluster::builder().datanodes(datanode_count).racks(1);
    let cluster = builder.settings(Settings::from_iter(settings)).start().unwrap();
    let client = cluster.client().unwrap();
    (cluster, client)
}

/// Returns the data-transfer endpoint of `dn1`.
pub fn get_datanode_endpoint(cluster: &MiniCluster) -> Endpoint {
    Endpoint::tcp("127.0.0.1", cluster.datanode_ports()[0])
}

/// Returns the replica files in all datanode directories, without querying the namenode.
pub fn list_replica_files(cluster: &MiniCluster) -> Vec<PathBuf> {
    let directories = (1..).map_while(|number| cluster.datanode_dir(&format!("dn{number}")).ok());
    let entries = directories.flat_map(|path| fs::read_dir(path).unwrap().map(Result::unwrap));
    let replicas = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with("blk_"));
    replicas.map(|entry| entry.path()).collect()
}

/// Starts a namenode on a fake disk, with its Unix socket in `socket_directory`.
pub fn start_fake_disk_namenode(socket_directory: &Path) -> (Namenode, Endpoint) {
    let endpoint = Endpoint::new_unix_namenode(socket_directory);
    let (disk, listeners) = (Arc::new(FakeDisk::new(0)), vec![endpoint.bind().unwrap()]);
    (Namenode::start(disk, Path::new("/nn"), Default::default(), listeners).unwrap(), endpoint)
}

/// Returns the default configuration of a datanode that is not colocated with any other.
pub fn build_datanode_config(name: &str, port: u16, namenode: &Endpoint) -> Config {
    let settings = Settings::default();
    Config {
        name: name.into(),
        rack: "/rack".into(),
        dir: DATANODE_DIRECTORY.into(),
        namenode: namenode.clone(),
        advertised_host: "127.0.0.1".into(),
        advertised_port: port,
        scan_rate: ScanRate::from_settings(&settings).unwrap(),
        limits: ConnectionLimits::from_settings(&settings).unwrap(),
        colocated_datanodes: Default::default(),
    }
}
