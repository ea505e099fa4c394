//! Reads a request body from blocking code.

use std::io::{self, Write};
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::HeaderMap;
use axum::http::header::EXPECT;
use futures_util::StreamExt;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::time::timeout;

const MAX_QUEUED_CHUNKS: usize = 2;

/// A chunk of the request body, or `Ok(None)` at the end of the body.
type ChunkResult = io::Result<Option<Bytes>>;

/// A request body, whose unread part is drained on drop. Most clients read no response, not even a
/// redirect or an error, until they have sent the entire body.
pub(super) struct Upload {
    /// The unread body, or `None` if it is empty or is already being received.
    body: Option<Body>,
    /// Whether the request has `Expect: 100-continue`, which defers the body until the first read.
    expects_continue: bool,
    stall_timeout: Duration,
    runtime: Handle,
}

impl Upload {
    pub fn new(body: Body, headers: &HeaderMap, stall_timeout: Duration) -> Self {
        Self {
            body: Some(body).filter(|body| !body.is_end_stream()),
            expects_continue: headers.contains_key(EXPECT),
            stall_timeout,
            runtime: Handle::current(),
        }
    }

    /// Writes the entire body to `out`. Fails if the upload is truncated or stalls.
    pub fn copy_to(&mut self, out: &mut impl Write) -> io::Result<()> {
        let Some(mut chunks) = self.start_receiving() else { return Ok(()) };
        let shutdown_error = || Err(io::Error::other("upload aborted: the server is stopping"));
        while let Some(bytes) = chunks.blocking_recv().unwrap_or_else(shutdown_error)? {
            out.write_all(&bytes)?;
        }
        Ok(())
    }

    fn start_receiving(&mut self) -> Option<mpsc::Receiver<ChunkResult>> {
        let (sender, receiver) = mpsc::channel(MAX_QUEUED_CHUNKS);
        self.runtime.spawn(receive_body(self.body.take()?, sender, self.stall_timeout));
        Some(receiver)
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if !self.expects_continue {
            self.start_receiving();
        }
    }
}

async fn receive_body(body: Body, sender: mpsc::Sender<ChunkResult>, stall_timeout: Duration) {
    let mut stream = body.into_data_stream();
    loop {
        let chunk = match timeout(stall_timeout, stream.next()).await {
            Ok(next) => {
                next.transpose().map_err(|cause| format!("the upload was aborted: {cause}"))
            }
            Err(_) => Err(format!("upload timed out: no data for {stall_timeout:?}")),
        };
        let is_last = !matches!(chunk, Ok(Some(_)));
        // If the receiver was dropped, the chunk is discarded.
        let _ = sender.send(chunk.map_err(io::Error::other)).await;
        if is_last {
            return;
        }
    }
}
