//! A namenode or a datanode in its own process, for a cluster on several machines.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::path::Path;
use std::sync::Arc;

use mini_dfs_config::Settings;
use mini_dfs_datanode::{self as datanode, ConnectionLimits, Datanode, ScanRate};
use mini_dfs_disk::RealDisk;
use mini_dfs_namenode::{self as namenode, Namenode};
use mini_dfs_net::{Endpoint, Listener};

use super::error::ClusterError;
use super::http::{HttpListener, HttpServer};
use super::interface::{Interface, LOOPBACK, Ports};
use super::store::{Lock, NAMENODE_DIRECTORY, lock_role_directory};

/// A namenode whose datanodes run in other processes. Dropping it stops it.
pub struct StandaloneNamenode {
    http_server: HttpServer,
    namenode: Namenode,
    _lock: Lock,
    endpoint: Endpoint,
    default_replication: u16,
}

impl StandaloneNamenode {
    /// Serves the namespace that is stored in `home`, creating it if it does not exist.
    pub fn start(
        home: &Path,
        interface: &Interface,
        ports: Ports,
        settings: &Settings,
    ) -> Result<Self, ClusterError> {
        let config = namenode::Config::from_settings(settings).map_err(io::Error::other)?;
        let default_replication = config.replication;
        let (listener, endpoint) = interface.listen(ports.namenode)?;
        let http_listener = HttpListener::bind(interface, ports, settings)?;
        let local_ip = interface.bind.filter(|ip| !ip.is_unspecified()).unwrap_or(LOOPBACK);
        let internal_endpoint = SocketAddr::new(local_ip, listener.local_addr()?.port()).into();
        let listeners = vec![Listener::Tcp(listener, interface.get_peer_policy())];
        let start = || {
            let (dir, lock) = lock_role_directory(home, NAMENODE_DIRECTORY)?;
            let namenode = Namenode::start(Arc::new(RealDisk), &dir, config, listeners)
                .map_err(io::Error::other)?;
            let http_server = http_listener.start_server(&internal_endpoint, &endpoint)?;
            Ok(Self { http_server, namenode, _lock: lock, endpoint, default_replication })
        };
        start().map_err(ClusterError::map_open_error(home))
    }

    /// The RPC address for clients and datanodes.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// The address of WebHDFS and the console.
    pub fn http_endpoint(&self) -> &Endpoint {
        &self.http_server.endpoint
    }

    /// The effective `dfs.replication`.
    pub fn default_replication(&self) -> u16 {
        self.default_replication
    }

    /// Whether datanodes have reported a replica of every block, or have stopped reporting.
    pub fn is_ready(&self) -> bool {
        self.namenode.is_ready()
    }

    /// Fails if the namenode cannot write to its directory.
    pub fn check_health(&self) -> Result<(), ClusterError> {
        self.namenode.get_stop_reason().map_or(Ok(()), |cause| Err(ClusterError::Failed(cause)))
    }
}

/// The namenode, rack and name with which a [`StandaloneDatanode`] registers.
#[derive(Clone, Debug)]
pub struct DatanodeRegistration {
    /// The RPC address of the namenode.
    pub namenode: Endpoint,
    /// The rack, such as `/rack1`.
    pub rack: String,
    /// The name in reports. The default is the datanode's address.
    pub name: Option<String>,
}

/// A datanode whose namenode runs in another process. Dropping it stops it.
pub struct StandaloneDatanode {
    datanode: Datanode,
    _lock: Lock,
    endpoint: Endpoint,
}

impl StandaloneDatanode {
    /// Serves the replicas stored in `home`, and registers with the namenode in the background.
    pub fn start(
        home: &Path,
        interface: &Interface,
        port: u16,
        registration: DatanodeRegistration,
        settings: &Settings,
    ) -> Result<Self, ClusterError> {
        settings.check_server_security().map_err(io::Error::other)?;
        let scan_rate = ScanRate::from_settings(settings).map_err(io::Error::other)?;
        let limits = ConnectionLimits::from_settings(settings).map_err(io::Error::other)?;
        let DatanodeRegistration { namenode, rack, name } = registration;
        let advertised_host = match (interface.bind, &interface.advertise, &namenode) {
            (Some(ip), None, Endpoint::Tcp { host, port }) if ip.is_unspecified() => {
                // Connecting a UDP socket sends no packet: it only selects the local address.
                let route_socket = UdpSocket::bind((ip, 0))?;
                route_socket.connect((host.as_str(), *port))?;
                route_socket.local_addr()?.ip().to_canonical().to_string()
            }
            _ => interface.get_advertised_host(),
        };
        let (listener, _) = interface.listen(port)?;
        let advertised_port = listener.local_addr()?.port();
        let endpoint = Endpoint::tcp(&advertised_host, advertised_port);
        let listeners = vec![Listener::Tcp(listener, interface.get_peer_policy())];
        let start = || {
            let (dir, lock) = lock_role_directory(home, "datanode")?;
            let config = datanode::Config {
                name: name.unwrap_or_else(|| endpoint.to_string()),
                rack,
                dir,
                namenode,
                advertised_host,
                advertised_port,
                scan_rate,
                limits,
                colocated_datanodes: datanode::ColocatedDatanodes::default(),
            };
            let datanode = Datanode::start(Arc::new(RealDisk), config, listeners)?;
            Ok(Self { datanode, _lock: lock, endpoint })
        };
        start().map_err(ClusterError::map_open_error(home))
    }

    /// The data-transfer address for clients and other datanodes.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Waits until the namenode has the first block report, or the first attempt has failed.
    pub fn wait_until_joined(&self) -> io::Result<()> {
        self.datanode.wait_until_registered()
    }
}
