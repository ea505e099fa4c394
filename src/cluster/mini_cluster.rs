//! A namenode and its datanodes in one process, on one store.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use mini_dfs_client::Client;
use mini_dfs_config::Settings;
use mini_dfs_datanode::{self as datanode, ConnectionLimits, ScanRate};
use mini_dfs_disk::RealDisk;
use mini_dfs_namenode::{self as namenode, Namenode};
use mini_dfs_net::Endpoint;
use mini_dfs_scheduler::topology::Topology;
use tempfile::TempDir;

use super::datanodes::DatanodeGroup;
use super::error::ClusterError;
use super::http::{HttpListener, HttpServer};
use super::interface::{Interface, Ports};
use super::network::{self, Network};
use super::store::{self, Lock, Store};
use super::topology::RequestedTopology;
use super::{log_recovery, reserve};

/// Configures and starts a [`MiniCluster`].
#[derive(Clone, Debug, Default)]
pub struct MiniClusterBuilder {
    dir: Option<PathBuf>,
    topology: RequestedTopology,
    interface: Interface,
    ports: Ports,
    settings: Settings,
    is_embedded: bool,
}

impl MiniClusterBuilder {
    /// Returns a builder for the background server, which has no TCP port and outlives its clients.
    pub(crate) fn for_embedded_server() -> Self {
        Self { is_embedded: true, ..Self::default() }
    }

    /// Stores the data in `dir`. By default it is in a temporary directory, deleted on stop.
    pub fn dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    /// Sets the datanode count of a new store (default 6). An existing store must match it.
    pub fn datanodes(mut self, count: usize) -> Self {
        self.topology.datanodes = Some(count);
        self
    }

    /// Sets the rack count of a new store (default 2). An existing store must match it.
    pub fn racks(mut self, count: usize) -> Self {
        self.topology.racks = Some(count);
        self
    }

    /// Sets the listen and advertised addresses. The default is loopback, for this OS user only.
    pub fn interface(self, interface: Interface) -> Self {
        Self { interface, ..self }
    }

    /// Sets the ports to listen on. The default is ephemeral ports.
    pub fn ports(self, ports: Ports) -> Self {
        Self { ports, ..self }
    }

    /// Sets the server settings, such as `dfs.blocksize`.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// Starts the cluster, and returns once a replicated write would succeed.
    pub fn start(self) -> Result<MiniCluster, ClusterError> {
        let mut temporary_directory = None;
        let home = match &self.dir {
            Some(dir) => dir,
            None => temporary_directory.insert(TempDir::with_prefix("mini-dfs-")?).path(),
        };
        let result = Store::in_home(home)
            .and_then(|store| self.start_in_store(&store, store.lock_as_server(true)?));
        let mut cluster = result.map_err(ClusterError::map_open_error(home))?;
        cluster.temporary_directory = temporary_directory;
        Ok(cluster)
    }

    pub(crate) fn start_in_store(&self, store: &Store, lock: Lock) -> io::Result<MiniCluster> {
        let tcp_settings = (!self.is_embedded).then_some((&self.interface, self.ports));
        let network = Network::new(store.dir.clone(), tcp_settings);
        let internal_endpoint = network.get_internal_endpoint();
        let (counts, is_new_store) = self.topology.resolve_topology(&store.dir)?;
        let mut config = namenode::Config::for_cluster(&self.settings, Some(counts.datanodes))
            .map_err(io::Error::other)?;
        config.close_files_at_startup = self.is_embedded;
        let scan_rate = ScanRate::from_settings(&self.settings).map_err(io::Error::other)?;
        let limits = ConnectionLimits::from_settings(&self.settings).map_err(io::Error::other)?;
        let (mut listeners, endpoint) = network.bind_namenode()?;
        let bind_http = |(interface, ports)| HttpListener::bind(interface, ports, &self.settings);
        let http_listener = tcp_settings.map(bind_http).transpose()?;
        // Saved after validation, so that an invalid setting or a port conflict persists nothing.
        if is_new_store {
            counts.save_topology(&store.dir)?;
        }
        let topology = Topology::new_uniform(counts.datanodes, counts.racks);
        let get_datanode_dir = |host| store.dir.join(topology.get_host_name(host));
        let datanode_dirs: Vec<_> = topology.hosts().map(get_datanode_dir).collect();
        let namenode_dir = store.dir.join(store::NAMENODE_DIRECTORY);
        log_recovery::check_log_exists(&namenode_dir, &datanode_dirs)?;
        // A killed server leaves its sockets, whose inodes may be the only ones available.
        network.remove_sockets()?;
        reserve::create_inode_reserve(&store.dir, counts.datanodes);
        listeners.push(network::bind_unix(&internal_endpoint)?);
        let default_replication = config.replication;
        let namenode = Namenode::start(Arc::new(RealDisk), &namenode_dir, config, listeners)
            .map_err(io::Error::other)?;
        if namenode.is_log_exhausted() {
            reserve::delete_duplicate_replicas(&datanode_dirs)?;
        }

        let colocated_datanodes = datanode::ColocatedDatanodes::default();
        let configs = topology.hosts().map(|host| datanode::Config {
            name: topology.get_host_name(host).to_owned(),
            rack: topology.get_rack_name(topology.get_rack(host)).to_owned(),
            dir: get_datanode_dir(host),
            namenode: internal_endpoint.clone(),
            advertised_host: network.advertised_host.clone(),
            advertised_port: 0,
            scan_rate,
            limits,
            colocated_datanodes: colocated_datanodes.clone(),
        });
        let datanodes = DatanodeGroup::start(configs.collect(), &network)?;
        let inject = datanodes.build_injector();
        namenode.set_fault_injector(move |fault| inject(fault).map_err(|error| error.to_string()));
        namenode.wait_until_ready().map_err(io::Error::other)?;
        let serve = |listener: HttpListener| listener.start_server(&internal_endpoint, &endpoint);
        let http_server = http_listener.map(serve).transpose()?;

        Ok(MiniCluster {
            endpoint_lock: store.publish_endpoint(&endpoint)?,
            http: http_server,
            datanodes,
            namenode,
            _server_lock: lock,
            temporary_directory: None,
            store: store.clone(),
            network,
            endpoint,
            default_replication,
        })
    }
}

/// A namenode and datanodes `dn1`, `dn2`, … in this process, which any HDFS client can reach.
/// Dropping it stops them.
///
/// ```
/// let cluster = mini_dfs::MiniCluster::builder().datanodes(3).start()?;
/// println!("fs.defaultFS={}", cluster.uri());
/// # Ok::<(), mini_dfs::ClusterError>(())
/// ```
pub struct MiniCluster {
    // Fields drop in order, so the server lock is released after every writer has stopped.
    endpoint_lock: Lock,
    http: Option<HttpServer>,
    pub(super) datanodes: DatanodeGroup,
    namenode: Namenode,
    _server_lock: Lock,
    temporary_directory: Option<TempDir>,
    store: Store,
    network: Network,
    endpoint: Endpoint,
    default_replication: u16,
}

impl MiniCluster {
    /// Starts 6 datanodes in 2 racks, in a temporary directory.
    pub fn start() -> Result<Self, ClusterError> {
        Self::builder().start()
    }

    /// Returns a builder for a cluster with other options.
    pub fn builder() -> MiniClusterBuilder {
        MiniClusterBuilder::default()
    }

    /// The RPC address of the namenode.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The file-system URI for Hadoop clients: `hdfs://HOST:PORT`.
    pub fn uri(&self) -> String {
        format!("hdfs://{}", self.endpoint)
    }

    /// The address of WebHDFS and the console.
    pub fn http_endpoint(&self) -> &Endpoint {
        // Only the background server has no HTTP port, and it never exposes its `MiniCluster`.
        self.http.as_ref().map_or(&self.endpoint, |http| &http.endpoint)
    }

    /// The data-transfer ports, in datanode order.
    pub fn datanode_ports(&self) -> Vec<u16> {
        self.datanodes.get_configs().iter().map(|config| config.advertised_port).collect()
    }

    #[doc(hidden)]
    pub fn default_replication(&self) -> u16 {
        self.default_replication
    }

    /// Connects a client with default settings. For other settings, use [`Client::connect`].
    pub fn client(&self) -> mini_dfs_client::Result<Client> {
        Client::connect(&self.endpoint, &Settings::default())
    }

    /// Fails if the store has been deleted or the namenode cannot write to it.
    pub fn check(&self) -> Result<(), ClusterError> {
        if !self.is_published_in(&self.store) {
            let cause = format!("{} has been deleted", self.store.dir.display());
            return Err(ClusterError::Failed(cause));
        }
        self.namenode.get_stop_reason().map_or(Ok(()), |cause| Err(ClusterError::Failed(cause)))
    }

    pub(crate) fn is_published_in(&self, store: &Store) -> bool {
        store.is_published(&self.endpoint_lock)
    }

    /// Whether there is no client connection, no re-replication in progress and no injected fault.
    pub(crate) fn is_idle(&self) -> bool {
        self.namenode.get_activity().is_idle() && !self.datanodes.has_faults()
    }
}

impl Drop for MiniCluster {
    fn drop(&mut self) {
        // If the store was deleted and recreated, its sockets belong to another server.
        if self.is_published_in(&self.store) {
            let _ = self.network.remove_sockets();
            reserve::refill_inode_reserve(&self.store.dir, self.datanodes.get_configs().len());
        }
    }
}
