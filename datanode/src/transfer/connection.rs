//! The request and response handling that all data-transfer operations share.

use std::fmt::Display;
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsFd;

use mini_dfs_net::{Stream, wait_readable};
use mini_dfs_protocol::messages::BlockOpResponse;
use mini_dfs_protocol::transfer::write_message;

use super::sockets::TrackedStream;
use crate::block_receiver::build_rejection;
use crate::{DatanodeContext, DatanodeError};

/// A connection that `node` has accepted.
pub(super) struct Connection<'a> {
    pub node: &'a DatanodeContext,
    pub stream: &'a TrackedStream<'a>,
    /// Buffers the reads from `stream`.
    pub reader: BufReader<&'a Stream>,
}

impl Connection<'_> {
    /// Waits for the peer's next message. Returns `false` at end of stream or after the idle
    /// timeout.
    pub fn wait_for_message(&mut self) -> io::Result<bool> {
        let (fd, timeout) = (self.stream.as_fd(), self.node.config.limits.idle_timeout);
        let is_idle = self.reader.buffer().is_empty() && wait_readable([fd], timeout)? == [false];
        Ok(!is_idle && !self.reader.fill_buf()?.is_empty())
    }

    pub fn send_response(&mut self, response: &BlockOpResponse) -> io::Result<()> {
        write_message(self.reader.get_mut(), response)
    }

    /// Logs `error` and sends it as the response. Always returns an error, which ends the
    /// connection.
    pub fn reject_op(&mut self, request: impl Display, error: DatanodeError) -> io::Result<()> {
        log_rejection(self.node, request, &error);
        self.send_response(&build_rejection(&error))?;
        Err(error.into())
    }
}

/// Logs the `cause` of rejecting `request`, because Hadoop's client discards that cause.
pub(super) fn log_rejection(node: &DatanodeContext, request: impl Display, cause: impl Display) {
    tracing::warn!("{}: rejected {request}: {cause}", node.config.name);
}
