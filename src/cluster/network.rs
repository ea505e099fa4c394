//! The sockets of a single-process cluster.
//!
//! Its servers always connect to each other over Unix sockets in the store. They therefore work
//! even if the advertised address is unreachable from the host, as behind a port mapping.

use std::io;
use std::path::PathBuf;

use mini_dfs_disk::ignore_error;
use mini_dfs_net::{Endpoint, Listener};

use super::interface::{Interface, LOOPBACK, Ports};
use super::reserve::create_from_reserve;

/// The first nominal port, HDFS's default. Nominal ports identify datanodes that have no TCP port.
const FIRST_NOMINAL_PORT: u16 = 9866;

/// The sockets of a cluster in one process.
#[derive(Clone, Debug)]
pub(super) struct Network {
    /// The directory of the Unix sockets.
    socket_directory: PathBuf,
    /// The TCP settings. `Interface::advertise` is always set, so the host name is resolved once.
    tcp_settings: Option<(Interface, Ports)>,
    pub advertised_host: String,
}

impl Network {
    pub fn new(socket_directory: PathBuf, tcp: Option<(&Interface, Ports)>) -> Self {
        let host = tcp.map(|(interface, _)| interface.get_advertised_host());
        let resolve = |bind| Interface { bind, advertise: host.clone() };
        let tcp = tcp.map(|(interface, ports)| (resolve(interface.bind), ports));
        Self {
            socket_directory,
            tcp_settings: tcp,
            advertised_host: host.unwrap_or(LOOPBACK.to_string()),
        }
    }

    /// Returns the namenode endpoint that the cluster's own servers connect to.
    pub fn get_internal_endpoint(&self) -> Endpoint {
        Endpoint::new_unix_namenode(&self.socket_directory)
    }

    /// Binds the namenode's TCP port, if any. Also returns the endpoint for clients.
    pub fn bind_namenode(&self) -> io::Result<(Vec<Listener>, Endpoint)> {
        let Some((interface, ports)) = &self.tcp_settings else {
            return Ok((Vec::new(), self.get_internal_endpoint()));
        };
        let (listener, endpoint) = interface.listen(ports.namenode)?;
        Ok((vec![Listener::Tcp(listener, interface.get_peer_policy())], endpoint))
    }

    /// Binds the sockets of datanode `index`, and returns its port. Unless the port is fixed, it
    /// reuses `old_port` if that is free.
    pub fn bind_datanode(&self, index: usize, old_port: u16) -> io::Result<(Vec<Listener>, u16)> {
        let mut listeners = Vec::new();
        let mut port = FIRST_NOMINAL_PORT + index as u16;
        if let Some((interface, ports)) = &self.tcp_settings {
            let (listener, _) = match ports.get_datanode_port(index)? {
                0 => interface.listen(old_port).or_else(|_| interface.listen(0))?,
                fixed => interface.listen(fixed)?,
            };
            port = listener.local_addr()?.port();
            listeners.push(Listener::Tcp(listener, interface.get_peer_policy()));
        }
        let endpoint = Endpoint::new_unix_datanode(&self.socket_directory, port.into());
        listeners.push(bind_unix(&endpoint)?);
        Ok((listeners, port))
    }

    /// Deletes the socket files in the store, which break tools that copy directories.
    pub fn remove_sockets(&self) -> io::Result<()> {
        for entry in std::fs::read_dir(&self.socket_directory)? {
            let path = entry?.path();
            if path.extension().is_some_and(|extension| extension == "sock") {
                std::fs::remove_file(path)?;
            }
        }
        Ok(())
    }
}

pub(super) fn bind_unix(endpoint: &Endpoint) -> io::Result<Listener> {
    let Endpoint::Unix(path) = endpoint else { return endpoint.bind() };
    ignore_error(io::ErrorKind::NotFound, std::fs::remove_file(path))?;
    create_from_reserve(path.parent().unwrap_or(path), || endpoint.bind()).map_err(|error| {
        io::Error::new(error.kind(), format!("cannot create the socket {endpoint}: {error}"))
    })
}
