//! A blocking Hadoop RPC client.
//!
//! Hadoop's client multiplexes calls over one connection. Here a connection carries one call at a
//! time, and concurrent callers take separate ones from a pool, so a response never changes
//! threads.

use std::io::{self, BufReader, Write};
use std::net::Shutdown;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use bytes::Bytes;
use mini_dfs_protocol::messages::{
    ConnectionContext, MethodHeader, RpcRequestHeader, RpcResponseHeader, RpcStatus,
    UserInformation,
};
use mini_dfs_protocol::rpc::{
    CONTEXT_CALL_ID, FrameBuilder, MAGIC, Method, VERSION, read_frame, take_message, take_part,
};
use mini_dfs_protocol::{RemoteException, invalid_data, lock};
use prost::Message;

use crate::endpoint::Endpoint;
use crate::stream::Stream;

const MAX_RESPONSE_BYTES: usize = 128 << 20;
const PROTOCOL_BUFFERS_KIND: i32 = 2;
/// The expiry time of an idle connection. Hadoop closes one after 20 s, and a call that races with
/// that close has an unknown result.
const IDLE_TIMEOUT: Duration = Duration::from_secs(10);

/// The cause of a failed call.
#[derive(Debug, thiserror::Error)]
pub enum RpcError {
    /// The server returned an exception.
    #[error(transparent)]
    Remote(#[from] RemoteException),
    /// No valid response arrived. The call may or may not have taken effect.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Calls one protocol of one server as one user. It never retries a call.
#[derive(Debug)]
pub struct RpcClient {
    endpoint: Endpoint,
    protocol: &'static str,
    user: String,
    timeout: Duration,
    next_call_id: AtomicI32,
    pool: Mutex<ConnectionPool>,
}

#[derive(Debug, Default)]
struct ConnectionPool {
    idle_connections: Vec<(Arc<Stream>, Instant)>,
    /// All connections, both idle and in use.
    connections: Vec<Weak<Stream>>,
    is_closed: bool,
}

impl RpcClient {
    /// Creates a client that connects on first use, and waits up to `timeout` for each response.
    pub fn new(endpoint: Endpoint, protocol: &'static str, user: &str, timeout: Duration) -> Self {
        Self {
            endpoint,
            protocol,
            user: user.to_owned(),
            timeout,
            next_call_id: AtomicI32::new(0),
            pool: Mutex::default(),
        }
    }

    /// Returns the server's endpoint.
    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Connects now, and keeps the connection for the next call.
    pub fn connect(&self) -> io::Result<()> {
        let connection = self.take_connection()?;
        lock(&self.pool).idle_connections.push((connection, Instant::now()));
        Ok(())
    }

    /// Fails the calls that are waiting for a response, and all later ones.
    pub fn close(&self) {
        let mut pool = lock(&self.pool);
        pool.is_closed = true;
        for stream in pool.connections.iter().filter_map(Weak::upgrade) {
            // This fails only if the server has already closed the connection.
            let _ = stream.shutdown(Shutdown::Both);
        }
    }

    /// Sends `request` and waits for its response.
    ///
    /// Each request names its protocol, so one connection also carries the methods that set
    /// [`Method::PROTOCOL`].
    pub fn call<M: Method>(&self, request: &M) -> Result<M::Response, RpcError> {
        let protocol = M::PROTOCOL.unwrap_or(self.protocol);
        let response = self.call_raw(protocol, M::NAME, &request.encode_to_vec())?;
        Ok(M::Response::decode(response).map_err(invalid_data)?)
    }

    fn call_raw(&self, protocol: &str, method: &str, body: &[u8]) -> Result<Bytes, RpcError> {
        let call_id = self.next_call_id.fetch_add(1, Ordering::Relaxed) & i32::MAX;
        let method = MethodHeader {
            method_name: method.to_owned(),
            protocol: protocol.to_owned(),
            protocol_version: 1,
        };
        let request = self.start_frame(call_id).append_message(&method).append_part(body).finish();

        let connection = self.take_connection()?;
        (&*connection).write_all(&request)?;
        let mut input = BufReader::new(&*connection);
        let mut frame = read_frame(&mut input, MAX_RESPONSE_BYTES).map_err(map_eof_error)?;
        let header: RpcResponseHeader = take_message(&mut frame)?;
        if header.status() != RpcStatus::Fatal {
            if header.call_id != call_id.cast_unsigned() {
                let cause =
                    format!("RPC response has call id {}, expected {call_id}", header.call_id);
                return Err(invalid_data(cause).into());
            }
            lock(&self.pool).idle_connections.push((connection, Instant::now()));
        }
        if header.status == RpcStatus::Success as i32 {
            return Ok(take_part(&mut frame)?);
        }
        let class_name = header.exception_class_name.unwrap_or_default();
        let message = header.error_message.unwrap_or_else(|| class_name.clone());
        Err(RemoteException { class_name, message }.into())
    }

    fn start_frame(&self, call_id: i32) -> FrameBuilder {
        FrameBuilder::new(&RpcRequestHeader {
            rpc_kind: Some(PROTOCOL_BUFFERS_KIND),
            rpc_op: Some(0),
            call_id,
            // With no client id, the server keeps no retry cache entry, which would never be used.
            client_id: Vec::new(),
            retry_count: (call_id >= 0).then_some(0),
        })
    }

    fn take_connection(&self) -> io::Result<Arc<Stream>> {
        loop {
            let Some((connection, idle_since)) = lock(&self.pool).idle_connections.pop() else {
                return self.open_connection();
            };
            if idle_since.elapsed() < IDLE_TIMEOUT && connection.is_idle() {
                return Ok(connection);
            }
        }
    }

    fn open_connection(&self) -> io::Result<Arc<Stream>> {
        let user = UserInformation { effective_user: Some(self.user.clone()), real_user: None };
        let context =
            ConnectionContext { user_info: Some(user), protocol: Some(self.protocol.to_owned()) };
        let context = self.start_frame(CONTEXT_CALL_ID).append_message(&context).finish();
        let (service_class, no_authentication) = (0, 0);
        let preamble = [VERSION, service_class, no_authentication];
        let mut stream = self.endpoint.connect(self.timeout)?;
        stream.write_all(&[&MAGIC[..], &preamble, &context].concat())?;
        let (stream, mut pool) = (Arc::new(stream), lock(&self.pool));
        if pool.is_closed {
            return Err(io::Error::other(format!("the RPC client of {} is closed", self.endpoint)));
        }
        pool.connections.retain(|stream| stream.strong_count() > 0);
        pool.connections.push(Arc::downgrade(&stream));
        Ok(stream)
    }
}

fn map_eof_error(error: io::Error) -> io::Error {
    match error.kind() {
        kind @ io::ErrorKind::UnexpectedEof => io::Error::new(kind, "the connection was closed"),
        _ => error,
    }
}
