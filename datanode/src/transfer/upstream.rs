//! The connection on which a pipeline's packets arrive.
//!
//! Every wait on it ends when a datanode of the local pipeline stops. So a colocated datanode can
//! stop at any time, and the failure is attributed to it.

use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::net::{RecvFlags, SendFlags, recv, send};

use super::sockets::{TrackedStream, wait_unless_closed};
use crate::DatanodeContext;
use crate::block_receiver::PipelineError;

pub(super) struct Upstream<'a> {
    pub stream: &'a TrackedStream<'a>,
    /// The datanodes of the local pipeline.
    pub nodes: &'a [&'a DatanodeContext],
    /// Bytes that were read from `stream` together with the request.
    pub prefetched: &'a [u8],
}

impl Upstream<'_> {
    /// Sleeps for the longest injected delay of `nodes`, or until the connection is closed. A
    /// colocated datanode whose delay reaches `ack_timeout` fails, as it would behind a socket.
    pub fn inject_delay(&self, ack_timeout: Duration) -> Result<(), PipelineError> {
        let delays = self.nodes.iter().map(|node| node.get_injected_delay()).enumerate();
        let (index, delay) = delays.max_by_key(|&(_, delay)| delay).unwrap_or_default();
        let is_timeout = index > 0 && delay >= ack_timeout;
        let duration = if is_timeout { ack_timeout } else { delay };
        if !self.wait_until_ready(PollFlags::HUP, duration).unwrap_or(true) && is_timeout {
            return Err(PipelineError::at_index(index)(io::Error::from(io::ErrorKind::TimedOut)));
        }
        Ok(())
    }

    fn wait_until_ready(&self, events: PollFlags, timeout: Duration) -> io::Result<bool> {
        let sockets = self.nodes.iter().map(|node| &node.sockets);
        wait_unless_closed(sockets, (self.stream.as_fd(), events), timeout)
    }

    fn check_nodes_running(&self) -> io::Result<()> {
        let Some(index) = self.nodes.iter().position(|node| node.sockets.is_closed()) else {
            return Ok(());
        };
        let cause = io::Error::other(format!("{} is stopped", self.nodes[index].config.name));
        Err(io::Error::other(PipelineError::at_index(index)(cause)))
    }

    /// Repeats a non-blocking `system_call`, waiting for `events` whenever it would block.
    fn retry_when_ready(
        &self,
        events: PollFlags,
        mut system_call: impl FnMut() -> Result<usize, Errno>,
    ) -> io::Result<usize> {
        loop {
            match system_call() {
                Err(Errno::AGAIN) => self.check_nodes_running()?,
                result => return Ok(result?),
            }
            if !self.wait_until_ready(events, self.nodes[0].config.limits.io_timeout)? {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
    }
}

impl Read for Upstream<'_> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        if !self.prefetched.is_empty() {
            return self.prefetched.read(output);
        }
        self.check_nodes_running()?;
        let fd = self.stream.as_fd();
        self.retry_when_ready(PollFlags::IN, || Ok(recv(fd, &mut *output, RecvFlags::DONTWAIT)?.0))
    }
}

impl Write for Upstream<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let fd = self.stream.as_fd();
        self.retry_when_ready(PollFlags::OUT, || send(fd, bytes, SendFlags::DONTWAIT))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
