//! The data-transfer server (HDFS's `DataXceiverServer`): one blocking thread per connection, which
//! serves its operations sequentially.

mod checksum;
mod colocated;
mod connection;
mod copy;
mod read;
mod rpc;
mod sockets;
mod upstream;
mod write;

use std::io::{self, BufReader, Read};
use std::net::Shutdown;
use std::thread;
use std::time::Duration;

pub use colocated::ColocatedDatanodes;
use connection::{Connection, log_rejection};
pub(crate) use copy::send_copy;
use mini_dfs_disk::ignore_error;
use mini_dfs_net::{BusyPoll, Listener};
use mini_dfs_protocol::messages::WriteStage;
use mini_dfs_protocol::transfer::{Op, write_message};
pub(crate) use sockets::SocketRegistry;
use sockets::TrackedStream;

use crate::DatanodeContext;
use crate::block_receiver::build_rejection;

const ACCEPT_RETRY_DELAY: Duration = Duration::from_millis(50);
const LINGER_TIMEOUT: Duration = Duration::from_secs(1);
const LINGER_BYTES: u64 = 64 << 20;

/// Serves until the sockets of `node` are closed, and returns once every connection has ended.
pub(crate) fn serve_listener(node: &DatanodeContext, listener: Listener) {
    thread::scope(|scope| {
        let (listener, max_connections) = (listener, node.config.limits.max_connections);
        while node.sockets.wait_for_connection(&listener) {
            let result = listener.accept().and_then(|stream| {
                if node.sockets.count_open() >= max_connections {
                    let cause =
                        format!("the datanode exceeds the limit of {max_connections} connections");
                    log_rejection(node, "a connection", &cause);
                    let response = build_rejection(&io::Error::other(cause).into());
                    let _ = write_message(&mut &stream, &response);
                    return Ok(());
                }
                let stream = node.sockets.track_stream(stream);
                let builder = thread::Builder::new().name("transfer".into());
                builder.spawn_scoped(scope, move || serve_connection(node, &stream)).map(drop)
            });
            if let Err(error) = ignore_error(io::ErrorKind::PermissionDenied, result) {
                tracing::warn!("{}: cannot accept a connection: {error}", node.config.name);
                thread::sleep(ACCEPT_RETRY_DELAY);
            }
        }
    });
}

fn serve_connection(node: &DatanodeContext, stream: &TrackedStream<'_>) {
    if let Err(error) = serve_operations(node, stream) {
        tracing::debug!("{}: connection ended: {error}", node.config.name);
        // Closing with unread bytes resets the connection, which can discard the last response.
        let _ = stream.shutdown(Shutdown::Write);
        let _ = stream.set_timeout(Some(LINGER_TIMEOUT));
        let _ = io::copy(&mut (&**stream).take(LINGER_BYTES), &mut io::sink());
    }
}

fn serve_operations(node: &DatanodeContext, stream: &TrackedStream<'_>) -> io::Result<()> {
    stream.set_timeout(Some(node.config.limits.io_timeout))?;
    let peer = &mut Connection { node, stream, reader: BufReader::new(stream) };
    let mut busy_poll = BusyPoll::default();
    while peer.wait_for_message()? {
        if peer.reader.buffer().starts_with(&[rpc::FIRST_BYTE]) {
            return rpc::serve_calls(peer);
        }
        match Op::read(&mut peer.reader) {
            Ok(Op::ReadBlock(op)) => read::serve_read(peer, &op, &mut busy_poll),
            Ok(Op::WriteBlock(op)) => match op.stage() {
                WriteStage::TransferRbw | WriteStage::TransferFinalized => {
                    copy::serve_incoming_copy(peer, &op)
                }
                _ => write::serve_write(peer, op),
            },
            Ok(Op::BlockChecksum(op)) => checksum::serve_checksum(peer, &op),
            Ok(Op::TransferBlock(op)) => copy::serve_transfer(peer, &op),
            Err(error) => peer.reject_op("an operation", error.into()),
        }?;
    }
    Ok(())
}
