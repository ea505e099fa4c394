//! Tracks a datanode's sockets, so that stopping the datanode wakes every thread blocked on one.

use std::collections::HashMap;
use std::io;
use std::net::Shutdown;
use std::ops::Deref;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use mini_dfs_net::{Listener, PeerCache, Stream, wait_for_any, wait_readable};
use mini_dfs_protocol::messages::DatanodeId;
use rustix::event::{PollFd, PollFlags};

use crate::lock;

pub(crate) struct SocketRegistry {
    /// The open connections by file descriptor, or `None` after `close_all`.
    open_streams: Mutex<Option<HashMap<RawFd, Arc<Stream>>>>,
    /// Idle connections to the downstream datanodes of earlier pipelines.
    idle_pool: PeerCache<Stream>,
    /// A socket pair that signals closing: shutting down the first end makes the second readable.
    close_signal: (UnixStream, UnixStream),
}

/// A connection that [`SocketRegistry::close_all`] can abort.
pub(super) struct TrackedStream<'sockets> {
    sockets: &'sockets SocketRegistry,
    stream: Arc<Stream>,
}

impl SocketRegistry {
    pub fn new() -> io::Result<Self> {
        let (open_streams, idle_pool) = (Mutex::new(Some(HashMap::new())), PeerCache::default());
        Ok(Self { open_streams, idle_pool, close_signal: UnixStream::pair()? })
    }

    pub fn count_open(&self) -> usize {
        lock(&self.open_streams).as_ref().map_or(0, HashMap::len)
    }

    /// Aborts every current and future connection.
    pub fn close_all(&self) {
        let open_streams = lock(&self.open_streams).take();
        open_streams.iter().flat_map(HashMap::values).for_each(|stream| stream.abort());
        let _ = self.close_signal.0.shutdown(Shutdown::Both);
    }

    /// Sleeps for `duration`, or until [`close_all`](Self::close_all) is called.
    pub fn sleep_unless_closed(&self, duration: Duration) {
        let _ = wait_readable([self.close_signal.1.as_fd()], duration);
    }

    pub(super) fn is_closed(&self) -> bool {
        lock(&self.open_streams).is_none()
    }

    pub(super) fn track_stream(&self, stream: Stream) -> TrackedStream<'_> {
        let stream = Arc::new(stream);
        match &mut *lock(&self.open_streams) {
            Some(streams) => _ = streams.insert(stream.as_fd().as_raw_fd(), Arc::clone(&stream)),
            None => stream.abort(),
        }
        TrackedStream { sockets: self, stream }
    }

    /// Returns a pooled connection to `datanode` that is still open.
    pub(super) fn take_idle_stream(&self, datanode: &DatanodeId) -> Option<Stream> {
        std::iter::from_fn(|| self.idle_pool.take(datanode)).find(Stream::is_idle)
    }

    /// Waits until there is a connection to accept. Returns `false` once the sockets are closed.
    pub(super) fn wait_for_connection(&self, listener: &Listener) -> bool {
        let listener = match listener {
            Listener::Tcp(listener, _) => listener.as_fd(),
            Listener::Unix(listener, _) => listener.as_fd(),
        };
        loop {
            match wait_readable([self.close_signal.1.as_fd(), listener], None) {
                Ok([true, _]) => return false,
                Ok([_, true]) => return true,
                _ => {}
            }
        }
    }
}

/// Waits until `awaited` is ready or any of `registries` is closed. Returns `false` on timeout.
pub(super) fn wait_unless_closed<'a>(
    registries: impl Iterator<Item = &'a SocketRegistry>,
    awaited: (BorrowedFd<'a>, PollFlags),
    timeout: Duration,
) -> io::Result<bool> {
    let close_signals = registries.map(|sockets| (sockets.close_signal.1.as_fd(), PollFlags::IN));
    let to_poll_fd = |(fd, events)| PollFd::from_borrowed_fd(fd, events);
    let mut poll_fds: Vec<_> = close_signals.chain([awaited]).map(to_poll_fd).collect();
    wait_for_any(&mut poll_fds, Some(timeout))
}

impl TrackedStream<'_> {
    /// Pools the connection for the next operation on `datanode`.
    pub fn release_to_pool(self, datanode: &DatanodeId) {
        let (sockets, stream) = (self.sockets, Arc::clone(&self.stream));
        drop(self);
        if let Some(stream) = Arc::into_inner(stream) {
            sockets.idle_pool.insert(datanode, stream);
        }
    }

    /// Returns a function with which another thread can abort the connection, if it is still open.
    pub fn create_abort_handle(&self) -> impl Fn() + Send + use<> {
        let stream = Arc::downgrade(&self.stream);
        move || stream.upgrade().iter().for_each(|stream| stream.abort())
    }
}

impl Deref for TrackedStream<'_> {
    type Target = Stream;

    fn deref(&self) -> &Stream {
        &self.stream
    }
}

impl Drop for TrackedStream<'_> {
    fn drop(&mut self) {
        if let Some(open_streams) = &mut *lock(&self.sockets.open_streams) {
            open_streams.remove(&self.stream.as_fd().as_raw_fd());
        }
    }
}
