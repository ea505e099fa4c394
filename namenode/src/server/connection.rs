//! One RPC connection. Calls are handled on arrival and responses are sent in order, so the threads
//! of a Java client, which share a connection, also share a sync.
//!
//! There is one loop, with one timer that is reset only when it fires: a channel and a timer for
//! each call would cost more than handling the call.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::time::Duration;

use mini_dfs_net::reject_connection;
use mini_dfs_protocol::cluster;
use mini_dfs_protocol::rpc::{self, FrameBuffer, Request, ResponseEncoder};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, sleep, timeout};

use super::response_queue::ResponseQueue;
use super::session::Session;

const PREAMBLE_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn serve_connection(
    session: Session,
    (mut input, mut output): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
) {
    let (requests, responses) = Default::default();
    let connection = Connection { session, requests, responses, reading_since: None };
    let Err(cause) = connection.run(&mut input, &mut output).await;
    if cause.kind() == io::ErrorKind::InvalidData {
        tracing::warn!("closing a connection to the namenode: {cause}");
        let response = ResponseEncoder::encode_fatal_error(&cause.to_string());
        reject_connection(tokio::io::join(input, output), response).await;
    }
}

struct Connection {
    session: Session,
    requests: FrameBuffer,
    responses: ResponseQueue,
    /// The time at which the connection started waiting for the next request or its remainder.
    reading_since: Option<Instant>,
}

impl Connection {
    /// Returns the reason for closing. After an input error, earlier calls still get their
    /// responses.
    async fn run(
        mut self,
        input: &mut (impl AsyncRead + Unpin),
        output: &mut (impl AsyncWrite + Unpin),
    ) -> io::Result<Infallible> {
        let mut preamble = [0; rpc::PREAMBLE_BYTES];
        timeout(PREAMBLE_TIMEOUT, input.read_exact(&mut preamble)).await??;
        rpc::check_preamble(&preamble)?;

        let shared = self.session.shared.clone();
        let idle_timeout = shared.config.idle_timeout;
        let (mut timer, mut close_reason) = (pin!(sleep(idle_timeout)), None);
        loop {
            if close_reason.is_none() {
                close_reason = self.handle_calls(input).await.err();
            }
            let should_read = close_reason.is_none() && self.responses.has_capacity();
            if let Some(cause) = close_reason.take_if(|_| self.responses.is_empty()) {
                return Err(cause);
            }
            self.responses.release_durable(&shared);
            self.reading_since =
                should_read.then(|| self.reading_since.unwrap_or_else(Instant::now));

            let unsent_bytes = self.responses.get_unsent();
            let awaited_version = self.responses.get_awaited_version();
            let was_idle = self.requests.is_empty();
            tokio::select! {
                biased;
                write_result = output.write(unsent_bytes), if !unsent_bytes.is_empty() => self.responses.consume_sent(write_result?)?,
                read = self.requests.fill(input), if should_read => {
                    self.reading_since.take_if(|_| was_idle);
                    close_reason = read.err();
                }
                sync_result = shared.wait_until_durable(awaited_version.unwrap_or(0)), if awaited_version.is_some() => {
                    if let Err(stopped) = sync_result {
                        self.responses.fail_awaited(&shared, stopped);
                    }
                }
                () = &mut timer => {
                    let now = Instant::now();
                    let is_timed_out = |start_time: &mut Instant| now - *start_time >= idle_timeout;
                    if self.responses.sending_since().as_mut().is_some_and(is_timed_out) {
                        return Err(io::ErrorKind::TimedOut.into());
                    }
                    if self.reading_since.take_if(is_timed_out).is_some()
                        && (!was_idle || self.session.should_close_when_idle())
                    {
                        close_reason = Some(io::ErrorKind::TimedOut.into());
                    }
                    let start_times = self.reading_since.into_iter().chain(self.responses.sending_since());
                    timer.as_mut().reset(start_times.min().unwrap_or(now) + idle_timeout);
                }
            }
        }
    }

    /// Handles the buffered calls until `responses` is full.
    async fn handle_calls(&mut self, input: &mut (impl AsyncRead + Unpin)) -> io::Result<()> {
        while self.responses.has_capacity()
            && let Some(frame) = self.requests.take_frame()?
        {
            self.reading_since = None;
            match Request::decode(frame)? {
                Request::Ping => {}
                Request::Context(context) => self.session.set_user(context).await,
                Request::Sasl(encoder) => self.responses.push_sasl(encoder),
                Request::Call(call) => {
                    self.session.check_connection_limit(&call)?;
                    let started_at = (call.protocol != cluster::PROTOCOL).then(Instant::now);
                    let call_result = tokio::select! {
                        biased;
                        call_result = self.session.handle_call(&call) => call_result,
                        cause = wait_until_closed(&mut self.requests, input) => return Err(cause),
                    };
                    let (result, version) = call_result.unwrap_or_else(|error| (Err(error), 0));
                    self.responses.push(call, started_at, result, version);
                }
            }
            // Yields to other connections.
            consume_budget().await;
        }
        Ok(())
    }
}

/// Detects that the peer has disconnected while its call is pending.
async fn wait_until_closed(
    requests: &mut FrameBuffer,
    input: &mut (impl AsyncRead + Unpin),
) -> io::Error {
    if requests.is_empty()
        && let Err(cause) = requests.fill(input).await
    {
        return cause;
    }
    std::future::pending().await
}
