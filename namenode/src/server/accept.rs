//! Accepts connections from the listeners.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use mini_dfs_net::{Listener, PeerPolicy, reject_connection, set_tcp_options};
use mini_dfs_protocol::rpc::ResponseEncoder;
use tokio::net::{TcpListener, UnixListener};
use tokio::time::sleep;

use super::connection::serve_connection;
use super::session::Session;
use super::shared::SharedNamesystem;

/// The delay after a failed accept, which recurs while the process is out of file descriptors.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// Serves a listener's connections on the current runtime.
pub fn spawn_acceptor(shared: &Arc<SharedNamesystem>, listener: Listener) -> io::Result<()> {
    let shared = shared.clone();
    match listener {
        Listener::Tcp(listener, peer_policy) => {
            listener.set_nonblocking(true)?;
            tokio::spawn(serve_tcp(shared, TcpListener::from_std(listener)?, peer_policy));
        }
        Listener::Unix(listener, _) => {
            listener.set_nonblocking(true)?;
            tokio::spawn(serve_unix(shared, UnixListener::from_std(listener)?));
        }
    }
    Ok(())
}

async fn serve_tcp(shared: Arc<SharedNamesystem>, listener: TcpListener, policy: PeerPolicy) {
    loop {
        let Some((stream, peer)) = check_accept(listener.accept().await).await else { continue };
        if let Err(cause) = stream.local_addr().and_then(|local| policy.check_peer(local, peer)) {
            let response = ResponseEncoder::encode_fatal_error(&cause.to_string());
            tokio::spawn(reject_connection(stream, response));
        } else if check_accept(set_tcp_options(&stream, peer)).await.is_some() {
            let session = Session::new(shared.clone(), peer.ip().to_canonical().to_string());
            tokio::spawn(serve_connection(session, stream.into_split()));
        }
    }
}

async fn serve_unix(shared: Arc<SharedNamesystem>, listener: UnixListener) {
    loop {
        let Some((stream, _)) = check_accept(listener.accept().await).await else { continue };
        let session = Session::new(shared.clone(), "127.0.0.1".to_owned());
        tokio::spawn(serve_connection(session, stream.into_split()));
    }
}

/// If `result` is an error, logs it and returns `None` after `ACCEPT_RETRY_DELAY`.
async fn check_accept<T>(result: io::Result<T>) -> Option<T> {
    if let Err(cause) = &result {
        tracing::warn!("the namenode cannot accept a connection: {cause}");
        sleep(ACCEPT_RETRY_DELAY).await;
    }
    result.ok()
}
