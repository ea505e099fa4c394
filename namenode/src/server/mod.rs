//! The I/O layer around the namesystem: sockets, threads and the clock.
//!
//! Each connection is a tokio task. The namesystem is behind one mutex, which is never held during
//! I/O. One more task writes the edit log with group commit: concurrent calls share a sync, and
//! each response waits until all earlier edits are durable.

#![expect(clippy::disallowed_methods, reason = "the server supplies time and randomness")]

mod accept;
mod busy_poll;
mod connection;
mod faults;
mod journal;
mod metrics;
mod response_queue;
mod session;
mod shared;
mod users;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{io, thread};

use mini_dfs_disk::Disk;
use mini_dfs_net::Listener;
use mini_dfs_protocol::messages::{InjectFaultRequest, InjectFaultResponse};
use tokio::runtime::{self, Runtime};

use self::shared::SharedNamesystem;
pub use self::shared::Stopped;
use crate::Config;
use crate::log::{EditClass, EditLog, LogError};
use crate::namesystem::{Namesystem, Now};

const TICK_INTERVAL: Duration = Duration::from_secs(1);
/// The maximum number of worker threads. More would only contend for the namesystem's mutex.
const MAX_WORKERS: usize = 4;

/// The cause of a namenode start-up failure.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    /// The edit log cannot be opened.
    #[error("cannot open {}: {cause}", path.display())]
    Log {
        /// The path of the edit log.
        path: PathBuf,
        /// The underlying error.
        cause: LogError,
    },
    /// A thread or a socket could not be created.
    #[error("cannot start the namenode: {0}")]
    System(io::Error),
}

/// A namenode's current load.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Activity {
    /// The number of open connections, excluding those of datanodes.
    pub client_count: usize,
    /// The number of client calls since the start.
    pub client_calls: u64,
    /// The number of replicas that live datanodes have yet to delete.
    pub pending_deletions: usize,
    /// The number of blocks queued for, or in, recovery, re-replication or excess removal.
    pub pending_repairs: usize,
}

impl Activity {
    /// Whether there is no client connection and no pending deletion or repair.
    pub fn is_idle(&self) -> bool {
        self.client_count == 0 && self.pending_deletions == 0 && self.pending_repairs == 0
    }
}

/// A running namenode. It owns its threads, and dropping it stops them.
pub struct Namenode {
    shared: Arc<SharedNamesystem>,
    runtime: Option<Runtime>,
}

impl std::fmt::Debug for Namenode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Namenode").field("config", &self.shared.config).finish_non_exhaustive()
    }
}

impl Namenode {
    /// Opens or formats the namespace in `dir`, and serves it on `listeners`.
    ///
    /// The parent of `dir` must exist, and the caller must ensure that no other namenode uses
    /// `dir`. Client calls are delayed until the namenode is ready.
    pub fn start(
        disk: Arc<dyn Disk>,
        dir: &Path,
        config: Config,
        listeners: Vec<Listener>,
    ) -> Result<Self, StartError> {
        let now = Now { wall_ms: shared::read_wall_clock_ms(), uptime_ms: 0 };
        let (image, mut log) =
            crate::journal::open_or_format(&disk, dir, &config.users, now, &mut rand::rng())
                .map_err(|cause| StartError::Log { path: EditLog::get_path(dir), cause })?;
        log.reserve_space(0);
        let mut namesystem = Namesystem::new(config.clone(), image, rand::random());
        namesystem.set_log_shortage(log.get_shortage());
        let shared = Arc::new(SharedNamesystem::new(namesystem, config));
        let mut namenode = Self { shared, runtime: None };
        namenode.spawn_tasks(log, listeners).map_err(StartError::System)?;
        Ok(namenode)
    }

    fn spawn_tasks(&mut self, log: EditLog, listeners: Vec<Listener>) -> io::Result<()> {
        // Half of the cores are reserved for the datanodes and clients on this machine.
        let worker_count = (thread::available_parallelism()?.get() / 2).clamp(1, MAX_WORKERS);
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(worker_count)
            .thread_name("namenode")
            .enable_all()
            .build()?;
        let runtime = self.runtime.insert(runtime);
        let _entered = runtime.enter();
        runtime.spawn(journal::Journal::new(self.shared.clone(), log).run());
        let shared = self.shared.clone();
        runtime.spawn(async move { busy_poll::poll_between_calls(&shared).await });
        for listener in listeners {
            accept::spawn_acceptor(&self.shared, listener)?;
        }
        let shared = self.shared.clone();
        runtime.spawn(async move {
            while shared.execute(Namesystem::tick).is_ok() {
                tokio::time::sleep(TICK_INTERVAL).await;
                shared.journal_wakeup.notify_one();
            }
        });
        Ok(())
    }

    /// Blocks until the datanodes have reported (see [`Config::expected_datanodes`]), or until 30
    /// seconds after the last report.
    pub fn wait_until_ready(&self) -> Result<(), Stopped> {
        self.shared.block_until_ready()
    }

    /// Whether [`wait_until_ready`](Self::wait_until_ready) would succeed immediately.
    pub fn is_ready(&self) -> bool {
        self.shared.execute(|namesystem, _| namesystem.is_ready()).unwrap_or(false)
    }

    /// Whether the edit log has no space for any edit, so that even deletions are rejected.
    pub fn is_log_exhausted(&self) -> bool {
        let result =
            self.shared.execute(|namesystem, _| namesystem.has_log_space_for(EditClass::Deletion));
        result.is_ok_and(|has_space| !has_space)
    }

    /// Returns the current load.
    pub fn get_activity(&self) -> Activity {
        let pending_counts = self.shared.execute(|namesystem, now| {
            (namesystem.count_pending_deletions(now), namesystem.count_pending_repairs())
        });
        let (pending_deletions, pending_repairs) = pending_counts.unwrap_or_default();
        let client_count = self.shared.client_count.load(Ordering::Relaxed);
        Activity {
            client_count,
            client_calls: self.shared.client_calls(),
            pending_deletions,
            pending_repairs,
        }
    }

    /// Sets the handler for fault-injection calls. For datanodes that run in this process.
    pub fn set_fault_injector<F>(&self, inject_fault: F)
    where
        F: Fn(InjectFaultRequest) -> Result<InjectFaultResponse, String> + Send + Sync + 'static,
    {
        self.shared.fault_injector.get_or_init(|| Arc::new(inject_fault));
    }

    /// Returns the reason that the namenode stopped, if it has. No acknowledged edit is lost.
    pub fn get_stop_reason(&self) -> Option<String> {
        self.shared.lock().err().map(|stopped| stopped.to_string())
    }

    /// Closes the listeners, the connections and the edit log.
    pub fn stop(self) {}
}

impl Drop for Namenode {
    fn drop(&mut self) {
        // A runtime cannot be dropped inside another runtime, such as that of an async test.
        let runtime = self.runtime.take();
        thread::scope(|scope| drop(scope.spawn(|| drop(runtime))));
    }
}
