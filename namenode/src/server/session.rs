//! The state of one client or datanode connection, and the handling of its calls.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mini_dfs_protocol::cluster::{self, HEARTBEAT_INTERVAL, HeartbeatRequest, RegisterRequest};
use mini_dfs_protocol::messages::{AddBlockRequest, ConnectionContext};
use mini_dfs_protocol::rpc::{Call, Method};
use mini_dfs_protocol::{Message, invalid_data};
use tokio::time::{Instant, timeout_at};

use super::faults::inject_fault;
use super::shared::{SharedNamesystem, Stopped};
use super::users::resolve_user;
use crate::context::{Context, Peer, RpcResult};
use crate::namesystem::{
    HeartbeatId, Namesystem, ServerMethod, decode_request, find_server_method,
};
use crate::retry_cache::CallId;

const USAGE_REFRESH_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Session {
    pub shared: Arc<SharedNamesystem>,
    peer: Peer,
    /// Whether this is a client connection: `true` until the first call in the datanode protocol.
    counts_as_client: bool,
    /// Whether the connection exceeds `max_connections`. Only a datanode may then use it.
    is_excess: bool,
    last_heartbeat: Option<HeartbeatId>,
}

impl Session {
    pub fn new(shared: Arc<SharedNamesystem>, address: String) -> Self {
        let client_count = shared.client_count.fetch_add(1, Ordering::Relaxed);
        Self {
            is_excess: client_count >= shared.config.max_connections,
            shared,
            peer: Peer { address, ..Peer::default() },
            counts_as_client: true,
            last_heartbeat: None,
        }
    }

    pub async fn set_user(&mut self, context: ConnectionContext) {
        resolve_user(&mut self.peer, context, &self.shared.config.users).await;
    }

    /// Fails if the connection must be closed instead of handling `call`.
    pub fn check_connection_limit(&self, call: &Call) -> io::Result<()> {
        if !self.is_excess || call.protocol == cluster::PROTOCOL {
            return Ok(());
        }
        let max_connections = self.shared.config.max_connections;
        Err(invalid_data(format!(
            "the namenode has reached its limit of {max_connections} connections (ipc.server.max.connections)"
        )))
    }

    /// Whether over half of `max_connections` are open. Some clients never reconnect once closed.
    pub fn should_close_when_idle(&self) -> bool {
        let SharedNamesystem { config, client_count, .. } = &*self.shared;
        self.counts_as_client && client_count.load(Ordering::Relaxed) > config.max_connections / 2
    }

    /// Returns the result of `call`, and the version that must be durable before it is sent.
    pub async fn handle_call(&mut self, call: &Call) -> RpcResult<(RpcResult<Vec<u8>>, u64)> {
        let is_datanode = call.protocol == cluster::PROTOCOL;
        if is_datanode {
            self.release_client_slot();
        } else {
            self.shared.count_client_call();
            self.shared.wait_until_ready().await?;
        }
        if let Some(method) = find_server_method(&call.protocol, &call.method) {
            let (response, version) = match method {
                ServerMethod::Heartbeat => self.poll_commands(decode_request(&call.body)?).await?,
                ServerMethod::InjectFault => {
                    (inject_fault(&self.shared, &self.peer, &call.body).await?, 0)
                }
                ServerMethod::GetCallTimes => {
                    (self.shared.metrics.build_report(Instant::now().into()).encode_to_vec(), 0)
                }
            };
            return Ok((Ok(response), version));
        }
        let (mut result, mut version) = self.call_namesystem(call).await?;
        if result.is_err() && call.method == AddBlockRequest::NAME && self.refresh_usage().await? {
            (result, version) = self.call_namesystem(call).await?;
        }
        if is_datanode && call.method == RegisterRequest::NAME && result.is_ok() {
            // Recording a heartbeat now detects a disconnect before the datanode's first heartbeat.
            let RegisterRequest { uuid, session_id, usage, .. } = decode_request(&call.body)?;
            // The error can be ignored: the datanode's first heartbeat fails with it too.
            _ = self.record_heartbeat(&HeartbeatRequest { uuid, session_id, usage });
        }
        // Responses to registrations and block reports reveal no edit, and a writer waits for them.
        Ok((result, if is_datanode { 0 } else { version }))
    }

    async fn call_namesystem(&self, call: &Call) -> Result<(RpcResult<Vec<u8>>, u64), Stopped> {
        let _admission = self.shared.wait_for_admission(&call.method).await?;
        let Call { response_encoder: encoder, protocol, method, body } = call;
        let client_id = encoder.client_id[..].try_into().ok();
        let id = client_id.map(|client_id| CallId { client_id, call_id: encoder.call_id });
        self.shared.execute_versioned(|namesystem, now| {
            let context = Context { peer: &self.peer, now };
            namesystem.handle_call_with_id(id, protocol, method, body, context)
        })
    }

    /// Requests a new heartbeat from the datanodes that were full at their last one, because space
    /// may have been freed. Returns whether there were any.
    async fn refresh_usage(&self) -> Result<bool, Stopped> {
        let deadline = Instant::now() + USAGE_REFRESH_TIMEOUT;
        let heartbeats = self.shared.execute(Namesystem::request_usage_reports)?;
        loop {
            let heartbeat_notification = self.shared.heartbeat_received.notified();
            let is_refreshed =
                self.shared.execute(|namesystem, _| namesystem.are_superseded(&heartbeats))?;
            if is_refreshed || timeout_at(deadline, heartbeat_notification).await.is_err() {
                return Ok(!heartbeats.is_empty());
            }
        }
    }

    /// Holds the heartbeat until there are commands for its datanode, or for the heartbeat
    /// interval.
    async fn poll_commands(&mut self, request: HeartbeatRequest) -> RpcResult<(Vec<u8>, u64)> {
        let interval = self.shared.config.redundancy.heartbeat_interval.min(HEARTBEAT_INTERVAL);
        let deadline = Instant::now() + interval;
        let heartbeat = self.record_heartbeat(&request)?;
        self.shared.heartbeat_received.notify_waiters();
        loop {
            let command_notification = self.shared.commands_queued.notified();
            let response = self
                .shared
                .execute_versioned(|namesystem, _| namesystem.take_commands(heartbeat))?;
            if let (Some(commands), version) = response {
                return Ok((commands.encode_to_vec(), version));
            }
            if timeout_at(deadline, command_notification).await.is_err() {
                return Ok((Vec::new(), 0));
            }
        }
    }

    fn record_heartbeat(&mut self, request: &HeartbeatRequest) -> RpcResult<HeartbeatId> {
        let result =
            self.shared.execute(|namesystem, now| namesystem.handle_heartbeat(request, now))?;
        Ok(*self.last_heartbeat.insert(result?))
    }

    fn release_client_slot(&mut self) {
        if std::mem::take(&mut self.counts_as_client) {
            self.shared.client_count.fetch_sub(1, Ordering::Relaxed);
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.release_client_slot();
        if let Some(heartbeat) = self.last_heartbeat {
            // `execute` fails only if the namenode has stopped.
            let _ = self.shared.execute(|namesystem, _| namesystem.handle_disconnect(heartbeat));
        }
    }
}
