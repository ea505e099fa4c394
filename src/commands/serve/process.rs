//! The ready line and the stop signal of a server process.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Context;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::commands::stderr::flush_log;

const CHECK_INTERVAL: Duration = Duration::from_millis(50);

/// Receives the first SIGTERM or SIGINT. A second one terminates the process immediately.
pub struct StopSignal(mpsc::Receiver<()>);

impl StopSignal {
    pub fn register_handler() -> io::Result<Self> {
        let mut signals = Signals::new([SIGTERM, SIGINT])?;
        let (sender, receiver) = mpsc::channel();
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            let mut signals = signals.forever();
            signals.next();
            let _ = sender.send(());
            signals.next().map(signal_hook::low_level::emulate_default_handler)
        })?;
        Ok(Self(receiver))
    }

    /// Waits up to `CHECK_INTERVAL`, and returns whether the signal has been received.
    pub fn poll_received(&self) -> bool {
        self.0.recv_timeout(CHECK_INTERVAL) != Err(RecvTimeoutError::Timeout)
    }

    /// Waits for the signal, or until `check_health` fails.
    pub fn wait_for_signal<E>(&self, check_health: impl Fn() -> Result<(), E>) -> Result<(), E> {
        while !self.poll_received() {
            check_health()?;
        }
        Ok(())
    }
}

/// Flushes the startup log, then prints the line that scripts wait for.
pub fn print_ready_line(addresses: &str) -> anyhow::Result<()> {
    flush_log();
    writeln!(io::stdout(), "ready {addresses}").context("cannot write to stdout")
}
