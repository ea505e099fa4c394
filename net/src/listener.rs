//! Listening sockets.

use std::io;
use std::net::{TcpListener, ToSocketAddrs};
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use crate::peer_policy::PeerPolicy;
use crate::stream::Stream;

const LISTEN_BACKLOG: i32 = 4096;

/// Listens on `address`, with a backlog that absorbs a burst of connections.
pub fn listen_tcp(address: impl ToSocketAddrs) -> io::Result<TcpListener> {
    let listener = TcpListener::bind(address)?;
    rustix::net::listen(&listener, LISTEN_BACKLOG)?;
    Ok(listener)
}

/// A listening socket. The variants are public so that a server can pass them to tokio.
#[derive(Debug)]
pub enum Listener {
    /// A TCP listener, and the peers that it accepts.
    Tcp(TcpListener, PeerPolicy),
    /// A Unix listener, and its full path.
    Unix(UnixListener, PathBuf),
}

impl Listener {
    /// Accepts a connection, which has no timeout yet. One that the [`PeerPolicy`] rejects is
    /// closed, and fails with [`io::ErrorKind::PermissionDenied`].
    pub fn accept(&self) -> io::Result<Stream> {
        let stream = match self {
            Self::Tcp(listener, policy) => {
                let (stream, peer) = listener.accept()?;
                policy.check_peer(stream.local_addr()?, peer)?;
                Stream::Tcp(stream)
            }
            Self::Unix(listener, _) => Stream::Unix(listener.accept()?.0),
        };
        stream.set_options()?;
        Ok(stream)
    }
}
