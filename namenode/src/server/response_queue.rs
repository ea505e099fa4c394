//! A connection's responses, from encoding until they are sent.

use std::collections::VecDeque;
use std::io;

use mini_dfs_protocol::RemoteException;
use mini_dfs_protocol::rpc::{Call, ResponseEncoder};
use tokio::time::Instant;

use super::shared::{SharedNamesystem, Stopped};
use crate::context::RpcResult;

/// The number of responses waiting for a sync at which the connection stops reading.
const MAX_HELD_RESPONSES: usize = 128;
/// The total size of queued responses at which the connection stops reading.
const MAX_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct ResponseQueue {
    /// The responses that wait for a sync, in order.
    held_responses: VecDeque<Response>,
    held_bytes: usize,
    /// The frames of the responses that can be sent.
    send_buffer: Vec<u8>,
    sent_bytes: usize,
    sending_since: Option<Instant>,
}

struct Response {
    encoder: ResponseEncoder,
    frame: Vec<u8>,
    /// The namesystem version that must be durable before the response is sent.
    version: u64,
    /// For a client call, its method and start time.
    timing: Option<(String, Instant)>,
    failure: Option<RemoteException>,
}

impl Response {
    fn count_bytes(&self) -> usize {
        let method = self.timing.as_ref().map_or(0, |(method, _)| method.len());
        self.frame.len() + method + self.failure.as_ref().map_or(0, |error| error.message.len())
    }
}

impl ResponseQueue {
    pub fn is_empty(&self) -> bool {
        self.held_responses.is_empty() && self.send_buffer.is_empty()
    }

    pub fn has_capacity(&self) -> bool {
        self.held_responses.len() < MAX_HELD_RESPONSES
            && self.held_bytes + self.send_buffer.len() < MAX_BYTES
    }

    /// The call's latency is recorded if `started_at` is given.
    pub fn push(
        &mut self,
        call: Call,
        started_at: Option<Instant>,
        result: RpcResult<Vec<u8>>,
        version: u64,
    ) {
        let (encoder, timing) = (call.response_encoder, Some(call.method).zip(started_at));
        let frame = match &result {
            Ok(body) => encoder.encode_raw_success(body),
            Err(error) => encoder.encode_error(error),
        };
        self.hold_response(Response { encoder, frame, version, timing, failure: result.err() });
    }

    pub fn push_sasl(&mut self, encoder: ResponseEncoder) {
        let frame = encoder.encode_sasl_fallback();
        self.hold_response(Response { encoder, frame, version: 0, timing: None, failure: None });
    }

    fn hold_response(&mut self, response: Response) {
        self.held_bytes += response.count_bytes();
        self.held_responses.push_back(response);
    }

    /// Returns the version that the first held response waits for.
    pub fn get_awaited_version(&self) -> Option<u64> {
        self.held_responses.front().map(|response| response.version)
    }

    /// Replaces the responses whose edits will never be durable with errors.
    pub fn fail_awaited(&mut self, shared: &SharedNamesystem, stopped: Stopped) {
        let error = RemoteException::from(stopped);
        self.held_bytes = 0;
        for mut response in std::mem::take(&mut self.held_responses) {
            if !shared.is_durable(response.version) {
                (response.frame, response.version) = (response.encoder.encode_error(&error), 0);
                response.failure = Some(error.clone());
            }
            self.hold_response(response);
        }
    }

    /// Moves the responses whose edits are durable to the send buffer.
    pub fn release_durable(&mut self, shared: &SharedNamesystem) {
        let is_durable = |response: &mut Response| shared.is_durable(response.version);
        while let Some(response) = self.held_responses.pop_front_if(is_durable) {
            let now = Instant::now();
            self.held_bytes -= response.count_bytes();
            if let Some((method, started_at)) = response.timing {
                let failure = response.failure.as_ref();
                shared.metrics.record(&method, started_at.into(), now.into(), failure);
            }
            if self.send_buffer.is_empty() {
                (self.send_buffer, self.sending_since) = (response.frame, Some(now));
            } else {
                self.send_buffer.extend(response.frame);
            }
        }
    }

    /// Returns the bytes to send next.
    pub fn get_unsent(&self) -> &[u8] {
        &self.send_buffer[self.sent_bytes..]
    }

    /// Returns the time at which the send buffer became non-empty.
    pub fn sending_since(&self) -> Option<Instant> {
        self.sending_since
    }

    /// Consumes `written_bytes` of the send buffer.
    pub fn consume_sent(&mut self, written_bytes: usize) -> io::Result<()> {
        self.sent_bytes += written_bytes;
        if self.sent_bytes == self.send_buffer.len() {
            (self.send_buffer, self.sent_bytes, self.sending_since) = Default::default();
        }
        if written_bytes == 0 { Err(io::ErrorKind::WriteZero.into()) } else { Ok(()) }
    }
}
