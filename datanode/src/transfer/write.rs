//! Executes the actions of a [`BlockReceiver`] on blocking sockets, in the connection's thread.

use std::io::{self, BufRead};
use std::os::fd::{AsFd, BorrowedFd};
use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{iter, thread};

use mini_dfs_net::{BusyPoll, wait_readable};
use mini_dfs_protocol::BlockId;
use mini_dfs_protocol::messages::{DatanodeId, OpWriteBlock};
use mini_dfs_protocol::transfer::Op;

use super::connection::{Connection, log_rejection};
use super::sockets::TrackedStream;
use super::upstream::Upstream;
use crate::block_receiver::{Action, BlockReceiver, PipelineError, PipelineNode};
use crate::store::ReplicaStore;
use crate::{DatanodeContext, DatanodeError, lock, session};

/// The ack delay after which the downstream write timeout is reduced to the remaining ack timeout.
const LATE_ACK_THRESHOLD: Duration = Duration::from_millis(500);
const MAX_SYNC_THREADS: usize = 4;
/// The maximum number of pipelines that sync on extra threads. That many saturate the disk.
const MAX_PARALLEL_PIPELINES: usize = 4;
static SYNCING_PIPELINES: AtomicUsize = AtomicUsize::new(0);

pub(super) fn serve_write(peer: &mut Connection<'_>, op: Box<OpWriteBlock>) -> io::Result<()> {
    let (node, block_id) = (peer.node, op.header.base.block.id());
    let request = format_args!("the write of {block_id}");
    let colocated = node.config.colocated_datanodes.find_targets(node, &op).unwrap_or_default();
    let running_guards: io::Result<Vec<_>> =
        colocated.iter().map(|target| target.session.try_lock_running()).collect();
    let mut nodes = vec![node];
    if running_guards.is_ok() {
        nodes.extend(colocated.iter().map(Arc::as_ref));
    }
    let next_datanode = op.targets.first().map(|target| target.id.clone()).unwrap_or_default();
    let validation = node.validate_block(&op.header.base.block);
    let receiver = match validation.and_then(|_| BlockReceiver::new(nodes.clone(), op)) {
        Ok(receiver) => receiver,
        Err(error) => return peer.reject_op(request, error),
    };

    // A client may send packets without waiting for the setup response.
    let prefetched = peer.reader.buffer();
    let mut upstream = Upstream { stream: peer.stream, nodes: &nodes, prefetched };
    let result = run_receiver(receiver, &mut upstream, &next_datanode);
    peer.reader.consume(prefetched.len() - upstream.prefetched.len());
    match &result {
        Ok(()) => {}
        Err(error @ PipelineError::Setup(_)) => log_rejection(node, request, error),
        Err(error) => tracing::warn!("{}: {request} failed: {error}", node.config.name),
    }
    result.map_err(io::Error::other)
}

fn run_receiver(
    mut receiver: BlockReceiver<'_, DatanodeContext>,
    upstream: &mut Upstream<'_>,
    next_datanode: &DatanodeId,
) -> Result<(), PipelineError> {
    let (ack_timeout, mut busy_poll) = (receiver.ack_timeout(), BusyPoll::default());
    let mut downstream: Option<Downstream<'_>> = None;
    loop {
        match receiver.poll(Instant::now()) {
            Action::Open(request) => {
                let connection = request.map(|request| {
                    Downstream::connect(upstream.nodes[0], next_datanode, request, ack_timeout)
                });
                let result = receiver.open_replicas().and_then(|()| {
                    downstream = connection.transpose().map_err(PipelineError::Downstream)?;
                    Ok(())
                });
                for writer in receiver.replicas_mut().writers() {
                    let next_stream = downstream.as_ref().map(|next| &next.stream);
                    let streams = iter::once(upstream.stream).chain(next_stream);
                    let aborts: Vec<_> = streams.map(TrackedStream::create_abort_handle).collect();
                    writer.set_eviction_callback(move || aborts.iter().for_each(|abort| abort()));
                }
                receiver.handle_completion(result);
            }
            Action::WriteUpstream => receiver.write_upstream(&mut *upstream),
            Action::ReceivePacket { should_busy_poll } => {
                if should_busy_poll {
                    busy_poll.spin_until_readable(upstream.stream.as_fd());
                }
                let stream = downstream.as_ref().map(|next| &*next.stream);
                receiver.receive_packet(&mut *upstream, stream);
            }
            Action::Wait { upstream: awaits_packet, downstream: awaits_ack, timeout } => {
                let upstream_fd = upstream.stream.as_fd();
                let readiness = match downstream.as_mut().filter(|_| awaits_ack) {
                    Some(downstream) => downstream
                        .wait_readable(awaits_packet.then_some(upstream_fd), timeout)
                        .map_err(PipelineError::Downstream),
                    None => wait_readable([upstream_fd], timeout)
                        .map(|[has_packet]| [false, has_packet])
                        .map_err(PipelineError::Upstream),
                };
                match (readiness, downstream.as_ref().map(|next| &*next.stream)) {
                    (Ok([true, _]), Some(stream)) => receiver.read_downstream(stream),
                    (Ok([_, true]), stream) => receiver.receive_packet(&mut *upstream, stream),
                    (Ok(_), _) => receiver.handle_timeout(),
                    (Err(error), _) => receiver.handle_error(error),
                }
            }
            Action::Persist(durability) => {
                let mut result = Ok(());
                if upstream.nodes.iter().any(|node| node.has_injected_delay()) {
                    receiver.write_upstream(&mut *upstream);
                    result = upstream.inject_delay(ack_timeout);
                }
                let result = result.and_then(|()| receiver.replicas_mut().persist(durability));
                receiver.handle_completion(result);
            }
            Action::Close(result) => {
                if let (Ok(()), Some(downstream)) = (&result, downstream) {
                    downstream.stream.release_to_pool(next_datanode);
                }
                return result;
            }
        }
    }
}

/// The connection to the next datanode.
struct Downstream<'node> {
    stream: TrackedStream<'node>,
    ack_timeout: Duration,
    has_reduced_timeout: bool,
}

impl<'node> Downstream<'node> {
    fn connect(
        node: &'node DatanodeContext,
        target: &DatanodeId,
        request: Box<OpWriteBlock>,
        ack_timeout: Duration,
    ) -> io::Result<Self> {
        let stream = node.sockets.track_stream(match node.sockets.take_idle_stream(target) {
            Some(stream) => stream.set_timeout(Some(ack_timeout)).map(|()| stream)?,
            None => node.config.namenode.resolve_datanode(target)?.connect(ack_timeout)?,
        });
        Op::WriteBlock(request).write(&mut &*stream)?;
        Ok(Self { stream, ack_timeout, has_reduced_timeout: false })
    }

    /// Returns whether this connection is readable, and whether `upstream` is.
    fn wait_readable(
        &mut self,
        upstream: Option<BorrowedFd<'_>>,
        timeout: Duration,
    ) -> io::Result<[bool; 2]> {
        let (fd, deadline) = (self.stream.as_fd(), Instant::now() + timeout);
        let readiness @ [has_ack, _] = match upstream {
            Some(upstream) => wait_readable([fd, upstream], timeout)?,
            None => [wait_readable([fd], timeout)?[0], false],
        };
        let remaining = (deadline - Instant::now()).max(Duration::from_millis(1));
        let is_late = !has_ack && remaining + LATE_ACK_THRESHOLD < self.ack_timeout;
        if std::mem::replace(&mut self.has_reduced_timeout, is_late) || is_late {
            self.stream.set_timeout(Some(if is_late { remaining } else { self.ack_timeout }))?;
        }
        Ok(readiness)
    }
}

impl PipelineNode for DatanodeContext {
    fn store(&self) -> &ReplicaStore {
        &self.store
    }

    fn report_replica(&self, block_id: BlockId) {
        session::report_replica(self, block_id);
    }

    fn handle_open_error(&self, block_id: BlockId, error: &DatanodeError) {
        self.handle_read_error(block_id, error);
    }

    fn run_disk_tasks<T>(
        tasks: impl ExactSizeIterator<Item = T> + Send,
        run_task: impl Fn(T) -> Result<(), PipelineError> + Sync,
    ) -> Result<(), PipelineError> {
        let is_saturated =
            SYNCING_PIPELINES.fetch_add(1, Ordering::Relaxed) >= MAX_PARALLEL_PIPELINES;
        let thread_count = if is_saturated { 1 } else { tasks.len().min(MAX_SYNC_THREADS) };
        let tasks = Mutex::new(tasks);
        let run_worker = || iter::from_fn(|| lock(&tasks).next()).try_for_each(&run_task);
        let result = thread::scope(|scope| {
            // If a thread cannot be spawned, the others run its tasks.
            let spawn_worker = |_| thread::Builder::new().spawn_scoped(scope, run_worker).ok();
            let workers: Vec<_> = (1..thread_count).filter_map(spawn_worker).collect();
            let results = workers
                .into_iter()
                .map(|worker| worker.join().unwrap_or_else(|panic| resume_unwind(panic)));
            results.fold(run_worker(), Result::and)
        });
        SYNCING_PIPELINES.fetch_sub(1, Ordering::Relaxed);
        result
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::os::unix::net::UnixStream;

    use mini_dfs_net::Stream;

    use super::*;
    use crate::transfer::SocketRegistry;

    /// A spurious packet would block the receiver on upstream while the client waits for an ack.
    #[test]
    fn downstream_ack_is_never_reported_as_upstream_packet() {
        let registry = SocketRegistry::new().unwrap();
        let (socket, mut next_datanode) = UnixStream::pair().unwrap();
        let (stream, ack_timeout) =
            (registry.track_stream(Stream::Unix(socket)), Duration::from_secs(60));
        let mut downstream = Downstream { stream, ack_timeout, has_reduced_timeout: false };
        next_datanode.write_all(b"ack").unwrap();
        assert_eq!(downstream.wait_readable(None, ack_timeout).unwrap(), [true, false]);
    }
}
