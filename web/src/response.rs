//! Successful responses, and the bridge between the blocking client and the server's async tasks.

use std::io;

use axum::body::{Body, Bytes};
use axum::http::HeaderValue;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, EXPIRES, PRAGMA};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};

use crate::error::{HttpError, HttpResult, JSON};

pub(crate) const OCTET_STREAM: &str = "application/octet-stream";

pub(crate) fn respond_with_json(value: impl ToString) -> HttpResult {
    Ok(([(CONTENT_TYPE, JSON)], value.to_string()).into_response())
}

pub(crate) fn respond_empty() -> HttpResult {
    Ok([(CONTENT_TYPE, OCTET_STREAM)].into_response())
}

/// Adds Hadoop's headers that prevent a cache from serving stale file contents.
pub(crate) async fn disable_caching(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-cache"));
    headers.insert(PRAGMA, HeaderValue::from_static("no-cache"));
    headers.insert(EXPIRES, HeaderValue::from_static("Thu, 01 Jan 1970 00:00:00 GMT"));
    response
}

/// Spawns `run_task`, which makes blocking client calls, on the blocking thread pool.
pub(crate) fn run_blocking<T: Send + 'static>(
    run_task: impl FnOnce() -> HttpResult<T> + Send + 'static,
) -> impl Future<Output = HttpResult<T>> {
    let task = tokio::task::spawn_blocking(run_task);
    async { task.await.map_err(io::Error::other)? }
}

/// One chunk of a streamed response.
pub(crate) struct Chunk {
    pub bytes: Vec<u8>,
    pub is_last: bool,
}

/// Streams a body, producing each chunk while the previous one is sent. The first chunk is produced
/// immediately, so that its error sets the status. A later error aborts the connection.
pub(crate) fn stream_chunks(
    mut next_chunk: impl FnMut() -> HttpResult<Chunk> + Send + 'static,
) -> HttpResult<Body> {
    let first_chunk = next_chunk()?;
    if first_chunk.is_last {
        return Ok(first_chunk.bytes.into());
    }
    let remaining_chunks = stream::try_unfold(Some(spawn_chunk(next_chunk)), |task| async {
        let Some(task) = task else { return Ok(None) };
        let (chunk, next_chunk) = task.await.inspect_err(|error| {
            tracing::warn!("aborted a streamed HTTP response: {error}");
        })?;
        let task = (!chunk.is_last).then(|| spawn_chunk(next_chunk));
        Ok::<_, HttpError>(Some((Bytes::from(chunk.bytes), task)))
    });
    Ok(Body::from_stream(stream::iter([Ok(first_chunk.bytes.into())]).chain(remaining_chunks)))
}

fn spawn_chunk<Producer: FnMut() -> HttpResult<Chunk> + Send + 'static>(
    mut next_chunk: Producer,
) -> impl Future<Output = HttpResult<(Chunk, Producer)>> {
    run_blocking(move || Ok((next_chunk()?, next_chunk)))
}
