//! One blocking stream type over TCP and Unix sockets, and waiting for readiness.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{RecvFlags, sockopt};

/// The requested `SO_SNDBUF` of a Unix socket, which has no autotuning. The kernel may cap it.
const UNIX_SEND_BUFFER_BYTES: usize = 2 << 20;
const MAX_TIMER_TICK: Duration = Duration::from_millis(10);

/// Sets the socket options of a connection to `peer`, for both short messages and bulk data.
pub fn set_tcp_options(socket: impl AsFd, peer: SocketAddr) -> io::Result<()> {
    // Where BBR is the default, it paces even loopback with timers, which halves throughput. Reno
    // does not, and Linux lets any user select it. A sandbox may reject this, which is harmless.
    if peer.ip().to_canonical().is_loopback() {
        #[cfg(target_os = "linux")]
        let _ = sockopt::set_tcp_congestion(&socket, "reno");
    }
    Ok(sockopt::set_tcp_nodelay(&socket, true)?)
}

/// A blocking connection. `&Stream` reads and writes too, so two threads can share one.
#[derive(Debug)]
pub enum Stream {
    /// A TCP connection.
    Tcp(TcpStream),
    /// A Unix socket connection.
    Unix(UnixStream),
}

macro_rules! with_socket {
    ($stream:expr, $socket:pat => $action:expr) => {
        match $stream {
            Stream::Tcp($socket) => $action,
            Stream::Unix($socket) => $action,
        }
    };
}

impl Stream {
    pub(crate) fn set_options(&self) -> io::Result<()> {
        match self {
            Self::Tcp(socket) => set_tcp_options(socket, socket.peer_addr()?),
            Self::Unix(socket) => {
                Ok(sockopt::set_socket_send_buffer_size(socket, UNIX_SEND_BUFFER_BYTES)?)
            }
        }
    }

    /// Sets the timeout of each read and write. Its expiry fails with [`io::ErrorKind::TimedOut`].
    pub fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        with_socket!(self, socket => {
            socket.set_read_timeout(timeout)?;
            socket.set_write_timeout(timeout)
        })
    }

    /// Shuts the connection down for all handles, waking any thread that is blocked on it.
    pub fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        with_socket!(self, socket => socket.shutdown(how))
    }

    /// Like [`shutdown`](Self::shutdown), but closing then sends a reset. After a plain shutdown
    /// Linux never reopens the receive window, so a peer blocked in a write would wait for minutes.
    pub fn abort(&self) {
        // Either call fails only if the connection is already closed.
        let _ = sockopt::set_socket_linger(self, Some(Duration::ZERO));
        let _ = self.shutdown(Shutdown::Both);
    }

    /// Whether the peer has neither closed the connection nor sent anything that is still unread.
    pub fn is_idle(&self) -> bool {
        let peeked = rustix::net::recv(self, &mut [0u8; 1], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        matches!(peeked, Err(rustix::io::Errno::AGAIN))
    }

    /// Writes `parts`, and reports a timeout immediately. Otherwise a write that times out after
    /// some bytes would return their count, and the next write would block for another timeout.
    fn write_with_timeout(&self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
        let started_at = Instant::now();
        let written_bytes = with_socket!(self, socket => match parts {
            [bytes] => (&*socket).write(bytes),
            _ => (&*socket).write_vectored(parts),
        });
        let written_bytes = written_bytes.map_err(map_timeout_error)?;
        // The kernel measures the timeout in timer ticks, and may return one tick early.
        if written_bytes < parts.iter().map(|part| part.len()).sum()
            && let Some(timeout) = with_socket!(self, socket => socket.write_timeout())?
            && started_at.elapsed() + MAX_TIMER_TICK >= timeout
        {
            return Err(io::ErrorKind::TimedOut.into());
        }
        Ok(written_bytes)
    }
}

/// Waits in `poll` before reading. Linux wakes a thread blocked in a Unix socket's `read` whenever
/// the peer consumes sent data, which is one spurious wakeup per request. `poll` is not affected.
fn read_with_poll(socket: &UnixStream, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match rustix::net::recv(socket, &mut *buffer, RecvFlags::DONTWAIT) {
            Err(rustix::io::Errno::AGAIN) => {}
            result => return Ok(result?.0),
        }
        if wait_readable([socket.as_fd()], socket.read_timeout()?)? == [false] {
            return Err(io::ErrorKind::TimedOut.into());
        }
    }
}

/// Waits until one of `sockets` is readable, and returns the readiness of each.
pub fn wait_readable<const N: usize>(
    sockets: [BorrowedFd<'_>; N],
    timeout: impl Into<Option<Duration>>,
) -> io::Result<[bool; N]> {
    let mut poll_fds = sockets.map(|socket| PollFd::from_borrowed_fd(socket, PollFlags::IN));
    wait_for_any(&mut poll_fds, timeout.into())?;
    Ok(poll_fds.map(|socket| !socket.revents().is_empty()))
}

/// Waits until one of `poll_fds` is ready. Returns false if `timeout` expires first.
pub fn wait_for_any(poll_fds: &mut [PollFd<'_>], timeout: Option<Duration>) -> io::Result<bool> {
    let timeout = timeout.map(Timespec::try_from).transpose().map_err(io::Error::other)?;
    Ok(rustix::io::retry_on_intr(|| poll(poll_fds, timeout.as_ref()))? > 0)
}

/// Maps `EAGAIN`, which is how a blocking socket reports its timeout, to `TimedOut`.
fn map_timeout_error(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::WouldBlock { io::ErrorKind::TimedOut.into() } else { error }
}

impl AsFd for Stream {
    fn as_fd(&self) -> BorrowedFd<'_> {
        with_socket!(self, socket => socket.as_fd())
    }
}

macro_rules! impl_read_and_write {
    ($type:ty) => {
        impl Read for $type {
            fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
                match &*self {
                    Stream::Tcp(socket) => (&*socket).read(buffer).map_err(map_timeout_error),
                    Stream::Unix(socket) => read_with_poll(socket, buffer),
                }
            }

            fn read_vectored(&mut self, buffers: &mut [IoSliceMut<'_>]) -> io::Result<usize> {
                with_socket!(self, socket => (&*socket).read_vectored(buffers)).map_err(map_timeout_error)
            }
        }

        impl Write for $type {
            fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
                self.write_with_timeout(&[IoSlice::new(bytes)])
            }

            fn write_vectored(&mut self, parts: &[IoSlice<'_>]) -> io::Result<usize> {
                self.write_with_timeout(parts)
            }

            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }
    };
}

impl_read_and_write!(Stream);
impl_read_and_write!(&Stream);

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use super::*;

    #[test]
    fn partial_write_reports_timeout_immediately() {
        let (socket, _never_read) = UnixStream::pair().unwrap();
        let mut stream = Stream::Unix(socket);
        stream.set_timeout(Some(Duration::from_millis(30))).unwrap();
        assert_eq!(stream.write(&vec![0; 16 << 20]).unwrap_err().kind(), io::ErrorKind::TimedOut);
    }

    #[test]
    fn abort_unblocks_peer_with_full_send_window() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let writer = Stream::Tcp(TcpStream::connect(listener.local_addr().unwrap()).unwrap());
        let reader = Stream::Tcp(listener.accept().unwrap().0);
        let write_until_error = |timeout| {
            writer.set_timeout(Some(timeout)).unwrap();
            io::copy(&mut io::repeat(0), &mut &writer).unwrap_err().kind()
        };
        write_until_error(Duration::from_millis(300));
        reader.abort();
        let _ = io::copy(&mut &reader, &mut io::sink());
        drop(reader);
        let error_kind = write_until_error(Duration::from_secs(30));
        assert!(
            matches!(error_kind, io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset),
            "{error_kind}"
        );
    }
}
