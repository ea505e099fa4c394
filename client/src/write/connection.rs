//! Executes the actions of a [`DataStreamer`] on a blocking socket, in the calling thread.

use std::fmt::Debug;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use mini_dfs_protocol::rpc::Method;
use mini_dfs_protocol::transfer::read_message;

use super::streamer::{Action, DataStreamer, Namenode, Operation};
use crate::connections::Connection;
use crate::lease_renewer::PipelineHeartbeat;
use crate::{Client, Result};

/// A streamer and its connection to the first datanode of the pipeline.
#[derive(Debug)]
pub(super) struct ConnectedStreamer {
    pub streamer: DataStreamer,
    pub connection: Option<Connection>,
}

impl ConnectedStreamer {
    /// Submits `data` with `operation`, and blocks until the operation is complete.
    pub fn run_operation(
        &mut self,
        mut client: &Client,
        data: Vec<u8>,
        operation: Operation,
    ) -> Result<()> {
        let connections = &client.shared.connections;
        self.streamer.submit_operation(data, operation);
        loop {
            match self.streamer.poll(&mut client, Instant::now())? {
                Action::Request(datanode, op) => {
                    let response = connections.send_op(&datanode, &op).map(|(response, socket)| {
                        self.connection = Some(socket);
                        response
                    });
                    self.streamer.handle_response(response, &mut client, Instant::now())?;
                }
                Action::ReleaseConnection(datanode) => {
                    let connection = self.connection.take().expect("the streamer has a connection");
                    connections.return_to_pool(&datanode, connection);
                }
                Action::Return => return Ok(()),
                action => self.execute_on_connection(action),
            }
        }
    }

    fn execute_on_connection(&mut self, action: Action) {
        let connection = self.connection.as_mut().expect("the streamer has a connection");
        match action {
            Action::SendPackets => self.streamer.send_packets(connection.get_mut(), Instant::now()),
            Action::ReadAck { is_blocking } => {
                let has_ack = || !connection.buffer().is_empty() || !connection.get_ref().is_idle();
                let ack = (is_blocking || has_ack()).then(|| read_message(connection));
                self.streamer.handle_ack(ack.transpose());
            }
            Action::Disconnect => self.connection = None,
            action => unreachable!("the caller handles {action:?}"),
        }
    }
}

impl PipelineHeartbeat for Mutex<ConnectedStreamer> {
    fn send_heartbeat_if_idle(&self, idle_timeout: Duration) {
        // If the lock is held, an operation is in progress and no heartbeat is needed.
        let Ok(mut writer) = self.try_lock() else { return };
        writer.streamer.submit_heartbeat(idle_timeout, Instant::now());
        while writer.connection.is_some() {
            match writer.streamer.poll_heartbeat() {
                Action::Return => return,
                action => writer.execute_on_connection(action),
            }
        }
    }
}

impl Namenode for &Client {
    fn call<M: Method + Debug>(&mut self, request: &M, path: &str) -> Result<M::Response> {
        Client::call(self, request, path)
    }

    fn retry<T>(&mut self, attempt: impl Fn(&mut Self) -> Result<Option<T>>) -> Result<Option<T>> {
        let client = *self;
        client.retry_with_backoff(|| attempt(&mut { client }))
    }
}
