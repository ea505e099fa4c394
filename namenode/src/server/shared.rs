//! The state that the connections and the journal task share, and the signals between them.

use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock};
use std::time::{Instant, SystemTime};

use mini_dfs_protocol::messages::{InjectFaultRequest, InjectFaultResponse};
use mini_dfs_protocol::{ExceptionClass, RemoteException};
use tokio::sync::{Mutex as AsyncMutex, MutexGuard as AsyncMutexGuard, Notify};

use super::metrics::RpcMetrics;
use crate::Config;
use crate::journal::Commit;
use crate::log::{EditLog, SpaceShortage};
use crate::namesystem::{Namesystem, Now, is_mutating};

/// The namenode has stopped serving, for the given reason.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the namenode has stopped: {0}")]
pub struct Stopped(String);

impl From<Stopped> for RemoteException {
    fn from(stopped: Stopped) -> Self {
        Self::new(ExceptionClass::Io, stopped.to_string())
    }
}

type InjectFn = dyn Fn(InjectFaultRequest) -> Result<InjectFaultResponse, String> + Send + Sync;

pub struct SharedNamesystem {
    pub config: Config,
    namesystem: Mutex<Namesystem>,
    /// Wakes the journal task when there are edits or a finished checkpoint, and at each tick.
    pub journal_wakeup: Notify,
    /// Signalled for each client call.
    pub call_received: Notify,
    /// Wakes blocked threads when the namenode becomes ready or stops.
    ready_condvar: Condvar,
    is_ready: AtomicBool,
    /// The latest namesystem version that is on disk.
    durable_version: AtomicU64,
    /// The stop reason. Set while `namesystem` is locked or poisoned, so no later operation starts.
    stopped: OnceLock<Stopped>,
    /// Wakes connections when `is_ready`, `durable_version` or `stopped` changes.
    progress: Notify,
    /// A copy of [`Namesystem::is_log_congested`].
    is_log_congested: AtomicBool,
    /// Serializes mutating calls while the log is congested.
    admission: AsyncMutex<()>,
    started_at: Instant,
    /// Wakes pending heartbeats.
    pub commands_queued: Notify,
    /// Wakes calls that wait for a datanode's current usage.
    pub heartbeat_received: Notify,
    pub client_count: AtomicUsize,
    client_calls: AtomicU64,
    pub metrics: RpcMetrics,
    pub fault_injector: OnceLock<Arc<InjectFn>>,
}

pub fn read_wall_clock_ms() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}

fn to_poison_error<T>(_: T) -> Stopped {
    Stopped("a panic may have left the namesystem inconsistent".to_owned())
}

pub trait Operation<T>: FnOnce(&mut Namesystem, Now) -> T {}
impl<T, F: FnOnce(&mut Namesystem, Now) -> T> Operation<T> for F {}

impl SharedNamesystem {
    pub fn new(namesystem: Namesystem, config: Config) -> Self {
        Self {
            config,
            is_ready: namesystem.is_ready().into(),
            is_log_congested: namesystem.is_log_congested().into(),
            admission: AsyncMutex::new(()),
            durable_version: AtomicU64::new(0),
            stopped: OnceLock::new(),
            progress: Notify::new(),
            namesystem: Mutex::new(namesystem),
            journal_wakeup: Notify::new(),
            call_received: Notify::new(),
            ready_condvar: Condvar::new(),
            started_at: Instant::now(),
            commands_queued: Notify::new(),
            heartbeat_received: Notify::new(),
            client_count: AtomicUsize::new(0),
            client_calls: AtomicU64::new(0),
            metrics: RpcMetrics::new(),
            fault_injector: OnceLock::new(),
        }
    }

    /// Locks the namesystem. Fails once the namenode has stopped.
    pub fn lock(&self) -> Result<MutexGuard<'_, Namesystem>, Stopped> {
        let result = self.namesystem.lock();
        self.stopped.get().cloned().map_or(result.map_err(to_poison_error), Err)
    }

    /// Runs `operation` under the mutex. Its result must not reveal an edit to a peer.
    pub fn execute<T>(&self, operation: impl Operation<T>) -> Result<T, Stopped> {
        self.execute_versioned(operation).map(|(result, _)| result)
    }

    /// Runs `operation` under the mutex. Its result may be sent once the returned version is
    /// durable.
    pub fn execute_versioned<T>(&self, operation: impl Operation<T>) -> Result<(T, u64), Stopped> {
        let mut namesystem = self.lock().inspect_err(|stopped| self.notify_stopped(stopped))?;
        let uptime_ms = self.started_at.elapsed().as_millis() as u64;
        let now = Now { wall_ms: read_wall_clock_ms(), uptime_ms };
        let (was_ready, old_version) = (namesystem.is_ready(), namesystem.version());
        let result = operation(&mut namesystem, now);
        let has_commands = namesystem.schedule_commands(now);
        let (is_ready, version) = (namesystem.is_ready(), namesystem.version());
        self.is_log_congested.store(namesystem.is_log_congested(), Ordering::Relaxed);
        drop(namesystem);

        if version != old_version {
            self.journal_wakeup.notify_one();
        }
        if has_commands {
            self.commands_queued.notify_waiters();
        }
        if is_ready != was_ready {
            self.is_ready.store(true, Ordering::SeqCst);
            self.progress.notify_waiters();
            self.ready_condvar.notify_all();
        }
        Ok((result, version))
    }

    pub fn count_client_call(&self) {
        self.client_calls.fetch_add(1, Ordering::Relaxed);
        self.call_received.notify_one();
    }

    pub fn client_calls(&self) -> u64 {
        self.client_calls.load(Ordering::Relaxed)
    }

    /// Takes the edits that are not yet durable, if there are any.
    pub fn collect_commit(&self, log: &EditLog) -> Option<Commit> {
        let namesystem = &mut *self.lock().ok()?;
        let is_due = !self.is_durable(namesystem.version());
        let commit = is_due.then(|| Commit::collect_edits(namesystem, log, log.needs_checkpoint()));
        self.is_log_congested.store(namesystem.is_log_congested(), Ordering::Relaxed);
        commit
    }

    pub fn set_log_shortage(&self, shortage: Option<SpaceShortage>) {
        // If there is neither an old nor a new shortage, a commit avoids locking again.
        if shortage.is_some() || self.is_log_congested.load(Ordering::Relaxed) {
            // `execute` fails only if the namenode has stopped.
            let _ = self.execute(|namesystem, _| namesystem.set_log_shortage(shortage));
        }
    }

    /// Waits until the namesystem can determine whether the log has space for a call to `method`.
    /// The call must be handled before the returned guard is dropped.
    pub async fn wait_for_admission(
        &self,
        method: &str,
    ) -> Result<Option<AsyncMutexGuard<'_, ()>>, Stopped> {
        let is_congested = || self.is_log_congested.load(Ordering::Relaxed);
        if !is_congested() || !is_mutating(method) {
            return Ok(None);
        }
        let guard = self.admission.lock().await;
        if is_congested() {
            let ((), version) =
                self.execute_versioned(|namesystem, _| namesystem.request_commit())?;
            self.wait_until_durable(version).await?;
        }
        Ok(Some(guard))
    }

    pub fn block_until_ready(&self) -> Result<(), Stopped> {
        let mut namesystem = self.lock()?;
        while self.stopped.get().is_none() && !namesystem.is_ready() {
            namesystem = self.ready_condvar.wait(namesystem).map_err(to_poison_error)?;
        }
        self.stopped.get().cloned().map_or(Ok(()), Err)
    }

    pub async fn wait_until_ready(&self) -> Result<(), Stopped> {
        self.wait_until(|| self.is_ready.load(Ordering::SeqCst)).await
    }

    pub async fn wait_until_durable(&self, version: u64) -> Result<(), Stopped> {
        self.wait_until(|| self.is_durable(version)).await
    }

    async fn wait_until(&self, condition: impl Fn() -> bool) -> Result<(), Stopped> {
        loop {
            // The future receives every notification from now on, even before it is awaited.
            let progress = self.progress.notified();
            match self.stopped.get() {
                _ if condition() => return Ok(()),
                Some(stopped) => return Err(stopped.clone()),
                None => progress.await,
            }
        }
    }

    pub fn is_durable(&self, version: u64) -> bool {
        self.durable_version.load(Ordering::SeqCst) >= version
    }

    /// Returns the namesystem's current version, which may not be durable yet.
    pub fn get_version(&self) -> Result<u64, Stopped> {
        Ok(self.lock()?.version())
    }

    pub fn set_durable(&self, version: u64) {
        self.durable_version.store(version, Ordering::SeqCst);
        self.progress.notify_waiters();
    }

    /// Fails all waiting and future calls. Only the first `reason` is recorded.
    pub fn stop(&self, reason: impl ToString) {
        let guard = self.lock();
        self.notify_stopped(guard.as_ref().err().unwrap_or(&Stopped(reason.to_string())));
    }

    fn notify_stopped(&self, stopped: &Stopped) {
        self.stopped.get_or_init(|| stopped.clone());
        self.progress.notify_waiters();
        self.ready_condvar.notify_all();
    }
}
