//! Busy polling: spinning briefly after a response, for a peer that sends its next request at once.
//!
//! Waking an idle core can take longer than serving a small request, especially in a virtual
//! machine. Spinning occupies a core, so only one thread per process spins at a time, and a
//! connection whose spins time out backs off exponentially.

use std::os::fd::AsFd;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::stream::wait_readable;

const MAX_SPIN_TIME: Duration = Duration::from_micros(200);
/// The maximum number of waits that are skipped between two spins.
const MAX_BACKOFF: u32 = 512;

/// The process-wide permit to spin. A single core has none, since spinning would starve the peer.
static SPIN_PERMIT: LazyLock<AtomicBool> =
    LazyLock::new(|| thread::available_parallelism().is_ok_and(|cores| cores.get() > 1).into());

/// The backoff state of busy polling for one peer.
#[derive(Debug, Default)]
pub struct BusyPoll {
    /// The number of waits to skip after the next spin that times out.
    backoff: u32,
    remaining_skips: u32,
}

/// Holds the permit to spin. Drop it as soon as the peer's data arrives.
#[derive(Debug)]
pub struct SpinGuard<'busy_poll> {
    busy_poll: &'busy_poll mut BusyPoll,
    started_at: Instant,
}

impl BusyPoll {
    /// Starts a spin at the beginning of a wait. Returns `None` if the caller should block without
    /// spinning.
    pub fn try_begin_spin(&mut self) -> Option<SpinGuard<'_>> {
        (self.should_spin() && SPIN_PERMIT.swap(false, Ordering::Relaxed))
            .then(|| SpinGuard { busy_poll: self, started_at: Instant::now() })
    }

    /// Returns when `socket` is readable, or when the caller should block instead.
    pub fn spin_until_readable(&mut self, socket: impl AsFd) {
        let is_idle = || matches!(wait_readable([socket.as_fd()], Duration::ZERO), Ok([false]));
        if let Some(spin) = self.try_begin_spin() {
            while is_idle() && spin.should_continue() {}
        }
    }

    fn should_spin(&mut self) -> bool {
        let should_spin = self.remaining_skips == 0;
        self.remaining_skips = self.remaining_skips.saturating_sub(1);
        should_spin
    }

    fn update_backoff(&mut self, has_succeeded: bool) {
        if has_succeeded {
            self.backoff /= 2;
        } else {
            self.remaining_skips = self.backoff;
            self.backoff = (4 * self.backoff + 1).min(MAX_BACKOFF);
        }
    }
}

impl SpinGuard<'_> {
    /// Yields the core, and returns whether to poll again.
    pub fn should_continue(&self) -> bool {
        thread::yield_now();
        self.started_at.elapsed() < MAX_SPIN_TIME
    }
}

impl Drop for SpinGuard<'_> {
    fn drop(&mut self) {
        SPIN_PERMIT.store(true, Ordering::Relaxed);
        self.busy_poll.update_backoff(self.started_at.elapsed() < MAX_SPIN_TIME);
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;

    use super::*;

    fn count_spins(busy_poll: &mut BusyPoll, wait_count: u32, has_succeeded: bool) -> u32 {
        (0..wait_count)
            .map(|_| {
                busy_poll
                    .should_spin()
                    .then(|| busy_poll.update_backoff(has_succeeded))
                    .map_or(0, |()| 1)
            })
            .sum()
    }

    #[test]
    fn backoff_grows_for_slow_peer_and_shrinks_for_fast_peer() {
        let mut busy_poll = BusyPoll::default();
        assert_eq!(count_spins(&mut busy_poll, 100, true), 100);
        assert!(count_spins(&mut busy_poll, 100 * MAX_BACKOFF, false) < 110);
        assert!(count_spins(&mut busy_poll, 2 * MAX_BACKOFF, true) >= MAX_BACKOFF);
    }

    #[test]
    fn spin_times_out_and_consumes_no_bytes() {
        let ((mut socket, mut peer), mut busy_poll) =
            (UnixStream::pair().unwrap(), BusyPoll::default());
        busy_poll.spin_until_readable(&socket);
        peer.write_all(b"!").unwrap();
        busy_poll.spin_until_readable(&socket);
        assert_eq!(socket.read(&mut [0; 2]).unwrap(), 1);
    }
}
