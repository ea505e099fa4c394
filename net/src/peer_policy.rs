//! Access control for TCP listeners.
//!
//! Every user of a machine can connect to a loopback port, and Hadoop's simple authentication
//! accepts any user name. So a private server looks up the uid that owns each connection's peer
//! socket.

use std::io;
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use rustix::process::geteuid;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};

#[cfg(target_os = "linux")]
use super::socket_owner::find_socket_owner;

const LINGER_TIMEOUT: Duration = Duration::from_secs(1);

/// Returns the uid that owns the socket with the given local and remote address.
type OwnerLookup = fn(SocketAddr, SocketAddr) -> io::Result<Option<u32>>;

/// The peers that a TCP listener accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PeerPolicy {
    /// The OS user of this process, and root. If the owner lookup fails, every peer is rejected.
    Owner,
    /// Any peer that can reach the port.
    Everyone,
}

impl PeerPolicy {
    /// Checks a connection from `peer_addr` accepted at `local_addr`. The error's message is for
    /// the peer.
    pub fn check_peer(self, local_addr: SocketAddr, peer_addr: SocketAddr) -> io::Result<()> {
        match self {
            Self::Owner => check_owner(find_socket_owner, local_addr, peer_addr),
            Self::Everyone => Ok(()),
        }
    }

    /// Fails if this system cannot identify the owner of a connection.
    pub fn check_enforceable(self) -> io::Result<()> {
        match self {
            Self::Owner => check_owner_lookup(find_socket_owner),
            Self::Everyone => Ok(()),
        }
    }
}

/// Sends `response` and drains `stream`. Closing with unread bytes would send a TCP reset, which
/// could discard the response.
pub async fn reject_connection(mut stream: impl AsyncRead + AsyncWrite + Unpin, response: Vec<u8>) {
    let exchange = async {
        stream.write_all(&response).await?;
        stream.shutdown().await?;
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
    };
    // The peer may already have closed the connection, so errors are ignored.
    let _ = tokio::time::timeout(LINGER_TIMEOUT, exchange).await;
}

#[cfg(not(target_os = "linux"))]
fn find_socket_owner(_local: SocketAddr, _remote: SocketAddr) -> io::Result<Option<u32>> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "the socket owner lookup requires Linux"))
}

fn check_owner(
    find_owner: OwnerLookup,
    local_addr: SocketAddr,
    peer_addr: SocketAddr,
) -> io::Result<()> {
    let cause = match find_owner(peer_addr, local_addr) {
        Ok(Some(uid)) if uid == 0 || uid == geteuid().as_raw() => return Ok(()),
        // A port probe has already closed its socket, and is not logged.
        Ok(None) => {
            return Err(build_rejection(&format!("peer socket {peer_addr} has no local owner")));
        }
        Ok(Some(uid)) => format!("peer uid is {uid}"),
        Err(error) => format!("peer uid lookup failed ({error})"),
    };
    let error = build_rejection(&cause);
    tracing::warn!("rejected a connection to {local_addr}: {error}");
    Err(error)
}

fn build_rejection(cause: &str) -> io::Error {
    let server_uid = geteuid().as_raw();
    let message =
        format!("{cause}, expected uid {server_uid} or 0; use --bind to accept other users");
    io::Error::new(io::ErrorKind::PermissionDenied, message)
}

/// Checks that `find_owner` attributes a connection of this process to this process's user.
fn check_owner_lookup(find_owner: OwnerLookup) -> io::Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let connection = TcpStream::connect(listener.local_addr()?)?;
    let own_uid = geteuid().as_raw();
    let cause = match find_owner(connection.local_addr()?, connection.peer_addr()?) {
        Ok(Some(uid)) if uid == own_uid => return Ok(()),
        Ok(Some(uid)) => format!("the lookup reports uid {uid} for a socket of uid {own_uid}"),
        Ok(None) => "the lookup finds no open socket".to_owned(),
        Err(error) => error.to_string(),
    };
    let message = format!(
        "this system cannot identify the owner of a TCP connection ({cause}), so the server cannot \
         be restricted to uid {own_uid}; to accept all local users, pass --bind 127.0.0.1 \
         (in Rust, set Interface::bind)"
    );
    Err(io::Error::new(io::ErrorKind::Unsupported, message))
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNSUPPORTED: OwnerLookup = |_, _| Err(io::Error::other("no lookup"));
    const NO_SOCKETS: OwnerLookup = |_, _| Ok(None);
    const OTHER_USER: OwnerLookup = |_, _| Ok(Some(geteuid().as_raw() + 1));

    #[test]
    fn broken_owner_lookup_fails_startup_and_rejects_peers() {
        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, 1));
        for (find_owner, expected_cause) in [
            (UNSUPPORTED, "no lookup"),
            (NO_SOCKETS, "no open socket"),
            (OTHER_USER, "reports uid"),
        ] {
            let message = check_owner_lookup(find_owner).unwrap_err().to_string();
            assert!(message.contains(expected_cause), "{message}");
            assert!(message.contains("--bind 127.0.0.1"), "{message}");
            let error = check_owner(find_owner, address, address).unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::PermissionDenied);
        }
    }
}
