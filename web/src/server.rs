//! Accepts connections, and enforces the connection limit and the timeouts.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::http::StatusCode;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use mini_dfs_net::{PeerPolicy, reject_connection, set_tcp_options};
use mini_dfs_protocol::{ExceptionClass, RemoteException};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{self, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_io_timeout::TimeoutWriter;

use crate::error::{HttpError, HttpResult};

const MAX_CONNECTIONS: usize = 2048;
/// The maximum number of async workers. They do only socket I/O, never blocking client calls.
const MAX_WORKERS: usize = 4;
/// The delay before retrying `accept`, which fails while the process is out of file descriptors.
const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(100);

/// The timeouts of an HTTP connection.
#[derive(Clone, Copy, Debug)]
pub struct Timeouts {
    /// The timeout for reading a request's head, including the time between requests.
    pub idle_timeout: Duration,
    /// The timeout for progress during an upload or a download.
    pub stall_timeout: Duration,
}

pub(crate) struct Acceptor {
    peer_policy: PeerPolicy,
    timeouts: Timeouts,
    routes: Router,
    /// One permit per open connection.
    permits: Arc<Semaphore>,
}

impl Acceptor {
    pub fn new(peer_policy: PeerPolicy, timeouts: Timeouts, routes: Router) -> Self {
        Self { peer_policy, timeouts, routes, permits: Arc::new(Semaphore::new(MAX_CONNECTIONS)) }
    }

    /// Serves `listener` until the returned runtime is shut down.
    pub fn start_runtime(self, listener: std::net::TcpListener) -> io::Result<Runtime> {
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads((std::thread::available_parallelism()?.get() / 2).clamp(1, MAX_WORKERS))
            .max_blocking_threads(MAX_CONNECTIONS)
            .thread_name("http")
            .enable_all()
            .build()?;
        listener.set_nonblocking(true)?;
        let _runtime_guard = runtime.enter();
        runtime.spawn(self.accept_connections(TcpListener::from_std(listener)?));
        Ok(runtime)
    }

    async fn accept_connections(self, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => match self.admit_peer(&stream, peer) {
                    Ok(permit) => self.spawn_connection(stream, permit),
                    Err(error) => {
                        drop(tokio::spawn(reject_connection(stream, error.encode_response())))
                    }
                },
                Err(cause) => {
                    tracing::warn!("cannot accept an HTTP connection: {cause}");
                    tokio::time::sleep(ACCEPT_RETRY_DELAY).await;
                }
            }
        }
    }

    fn admit_peer(&self, stream: &TcpStream, peer: SocketAddr) -> HttpResult<OwnedSemaphorePermit> {
        set_tcp_options(stream, peer)?;
        self.peer_policy.check_peer(stream.local_addr()?, peer).map_err(HttpError::forbidden)?;
        Arc::clone(&self.permits).try_acquire_owned().map_err(|_| {
            let message =
                format!("the server would exceed its limit of {MAX_CONNECTIONS} HTTP connections");
            let exception = RemoteException::new(ExceptionClass::Retriable, message);
            HttpError { status: StatusCode::SERVICE_UNAVAILABLE, exception }
        })
    }

    fn spawn_connection(&self, stream: TcpStream, permit: OwnedSemaphorePermit) {
        let service = TowerToHyperService::new(self.routes.clone());
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(self.timeouts.stall_timeout));
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.timeouts.idle_timeout)
            // Scripts match `Location:` with Hadoop's capitalization.
            .title_case_headers(true)
            .serve_connection(TokioIo::new(Box::pin(stream)), service);
        tokio::spawn(async move {
            if let Err(cause) = connection.await {
                tracing::debug!("an HTTP connection failed: {cause}");
            }
            drop(permit);
        });
    }
}
