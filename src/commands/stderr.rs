//! Diagnostics that cannot fail a command or stall a server when stderr is closed, full or unread.

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Sender, SyncSender};
use std::thread;
use std::time::Duration;

/// The maximum number of queued log lines. Further lines are dropped.
const MAX_QUEUED_LINES: usize = 4096;
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

/// Writes `line` and a newline in one call, so that lines from different threads do not interleave.
pub fn print_diagnostic(line: impl Display) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

enum LogEntry {
    Line(Vec<u8>),
    /// A flush request. The log thread drops the sender once all earlier lines are written.
    Flush(Sender<()>),
}

static LOG_QUEUE: OnceLock<SyncSender<LogEntry>> = OnceLock::new();

/// A server's log, which a thread copies to stderr. Dropping it flushes the backlog.
pub struct ServerLog;

impl ServerLog {
    /// Installs the process's `tracing` subscriber.
    pub fn install() -> io::Result<Self> {
        let (sender, entries) = mpsc::sync_channel(MAX_QUEUED_LINES);
        thread::Builder::new().name("log".into()).spawn(move || {
            for entry in entries {
                match entry {
                    LogEntry::Line(line) => drop(io::stderr().write_all(&line)),
                    LogEntry::Flush(sender) => drop(sender),
                }
            }
        })?;
        LOG_QUEUE.get_or_init(|| sender);
        tracing_subscriber::fmt().with_writer(|| LogWriter).with_target(false).init();
        Ok(Self)
    }
}

impl Drop for ServerLog {
    fn drop(&mut self) {
        flush_log();
    }
}

/// Waits up to `FLUSH_TIMEOUT` until the lines logged so far are written to stderr.
pub fn flush_log() {
    let (sender, flush_receiver) = mpsc::channel();
    enqueue_entry(LogEntry::Flush(sender));
    let _ = flush_receiver.recv_timeout(FLUSH_TIMEOUT);
}

fn enqueue_entry(entry: LogEntry) {
    if let Some(queue) = LOG_QUEUE.get() {
        let _ = queue.try_send(entry);
    }
}

struct LogWriter;

impl Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        enqueue_entry(LogEntry::Line(line.to_vec()));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
