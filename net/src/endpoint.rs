//! The address of a server, and connecting to it or listening on it.
//!
//! A client uses one transport for the whole cluster. If it reaches the namenode over TCP, it
//! connects to a datanode's IP address and transfer port. If it reaches `<dir>/namenode.sock`, the
//! datanode with port 9866 is at `<dir>/9866.sock`, so the permissions of `dir` protect the
//! cluster.

use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fmt, io};

use mini_dfs_protocol::invalid_data;
use mini_dfs_protocol::messages::DatanodeId;

use crate::listener::{Listener, listen_tcp};
use crate::peer_policy::PeerPolicy;
use crate::stream::Stream;

/// The smallest `sun_path` of the supported systems, minus its NUL terminator.
const MAX_SOCKET_PATH_BYTES: usize = 103;

/// The address of a server.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Endpoint {
    /// A TCP port.
    Tcp {
        /// A host name or an IP address, without brackets.
        host: String,
        /// The port number. When listening, 0 selects an ephemeral port.
        port: u16,
    },
    /// A Unix socket. Its directory's path may have any length.
    Unix(PathBuf),
}

impl Endpoint {
    /// Creates a TCP endpoint.
    pub fn tcp(host: impl Into<String>, port: u16) -> Self {
        Self::Tcp { host: host.into(), port }
    }

    /// Returns the namenode's endpoint in the socket directory `dir`.
    pub fn new_unix_namenode(dir: &Path) -> Self {
        Self::Unix(dir.join("namenode.sock"))
    }

    /// Returns a datanode's endpoint in the socket directory `dir`. It is named after the transfer
    /// `port`, which every client includes in a pipeline's targets.
    pub fn new_unix_datanode(dir: &Path, port: u32) -> Self {
        Self::Unix(dir.join(format!("{port}.sock")))
    }

    /// Returns the endpoint of `datanode` over the transport of `self`, the namenode's endpoint.
    pub fn resolve_datanode(&self, datanode: &DatanodeId) -> io::Result<Self> {
        let endpoint = match self {
            Self::Tcp { .. } => u16::try_from(datanode.xfer_port)
                .ok()
                .map(|port| Self::tcp(&datanode.ip_addr, port)),
            Self::Unix(socket) => {
                socket.parent().map(|dir| Self::new_unix_datanode(dir, datanode.xfer_port))
            }
        };
        endpoint.ok_or_else(|| {
            let (name, address) = (datanode.get_display_name(), datanode.get_xfer_address());
            invalid_data(format!("datanode {name} has the invalid transfer address {address}"))
        })
    }

    /// Connects to this endpoint. `timeout` bounds a TCP handshake, and then each read and write.
    pub fn connect(&self, timeout: Duration) -> io::Result<Stream> {
        let stream = match self {
            Self::Tcp { host, port } => Stream::Tcp(connect_tcp(host, *port, timeout)?),
            Self::Unix(path) => {
                Stream::Unix(with_short_path(path, |short_path| UnixStream::connect(short_path))?)
            }
        };
        stream.set_options()?;
        stream.set_timeout(Some(timeout))?;
        Ok(stream)
    }

    /// Listens for this OS user only. The caller must first remove any stale socket file.
    pub fn bind(&self) -> io::Result<Listener> {
        match self {
            Self::Tcp { host, port } => {
                Ok(Listener::Tcp(listen_tcp((&**host, *port))?, PeerPolicy::Owner))
            }
            Self::Unix(path) => {
                let listener = with_short_path(path, |short_path| UnixListener::bind(short_path))?;
                Ok(Listener::Unix(listener, path.clone()))
            }
        }
    }
}

impl Listener {
    /// Returns the local endpoint, with the port that was assigned.
    pub fn get_endpoint(&self) -> io::Result<Endpoint> {
        match self {
            Self::Tcp(listener, _) => listener.local_addr().map(Endpoint::from),
            Self::Unix(_, path) => Ok(Endpoint::Unix(path.clone())),
        }
    }
}

impl From<SocketAddr> for Endpoint {
    fn from(address: SocketAddr) -> Self {
        Self::tcp(address.ip().to_string(), address.port())
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { host, port } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Self::Tcp { host, port } => write!(f, "{host}:{port}"),
            Self::Unix(path) => path.display().fmt(f),
        }
    }
}

fn connect_tcp(host: &str, port: u16, timeout: Duration) -> io::Result<TcpStream> {
    let mut result = Err(io::Error::other(format!("host {host} resolves to no address")));
    for address in (host, port).to_socket_addrs()? {
        result = result.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    result
}

/// Calls `action` with a path to the same socket that fits in a socket address.
fn with_short_path<T>(path: &Path, action: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match path.parent().zip(path.file_name()) {
        Some((dir, name)) if path.as_os_str().len() > MAX_SOCKET_PATH_BYTES => {
            let (alias, _keep_alive) = create_short_alias(dir)?;
            action(&alias.join(name))
        }
        _ => action(path),
    }
}

#[cfg(target_os = "linux")]
fn create_short_alias(dir: &Path) -> io::Result<(PathBuf, std::fs::File)> {
    use std::os::fd::AsRawFd;
    let handle = std::fs::File::open(dir)?;
    Ok((format!("/proc/self/fd/{}", handle.as_raw_fd()).into(), handle))
}

#[cfg(not(target_os = "linux"))]
fn create_short_alias(dir: &Path) -> io::Result<(PathBuf, tempfile::TempDir)> {
    let temporary_dir = tempfile::tempdir_in("/tmp")?;
    let alias = temporary_dir.path().join("d");
    std::os::unix::fs::symlink(std::path::absolute(dir)?, &alias)?;
    Ok((alias, temporary_dir))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn unix_socket_supports_path_longer_than_sun_path() {
        let root = tempfile::tempdir().unwrap();
        let dir = root.path().join("deep".repeat(50));
        std::fs::create_dir(&dir).unwrap();
        let listener = Endpoint::new_unix_datanode(&dir, 9866).bind().unwrap();
        let datanode = DatanodeId { xfer_port: 9866, ..Default::default() };
        let endpoint = Endpoint::new_unix_namenode(&dir).resolve_datanode(&datanode).unwrap();
        let client = endpoint.connect(Duration::from_secs(60)).unwrap();
        let mut server = listener.accept().unwrap();
        assert!(client.is_idle());
        server.write_all(b"hello").unwrap();
        drop(server);
        assert!(!client.is_idle());
        assert_eq!(io::read_to_string(client).unwrap(), "hello");
    }
}
