//! The task that writes the edit log, and the thread that writes a checkpoint concurrently.
//!
//! On a fast disk the task blocks its worker thread during a sync. No client response could be sent
//! meanwhile, and switching to another thread and back would take about as long as the sync.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::task::{block_in_place, yield_now};

use super::shared::SharedNamesystem;
use crate::journal::Checkpoint;
use crate::log::{EditLog, ImageWriter};

/// The maximum number of yields before a sync, to batch the calls that keep arriving.
const MAX_BATCHING_YIELDS: usize = 16;
/// The threshold of a fast commit. After a slower commit, the next uses `block_in_place`.
const FAST_COMMIT_TIME: Duration = Duration::from_millis(1);
/// The time without a commit after which the commit marker is synced.
const IDLE_TIME_BEFORE_MARKER_SYNC: Duration = Duration::from_secs(1);

/// The task that writes the edit log. Dropping it stops the namenode and closes the log.
pub struct Journal {
    shared: Arc<SharedNamesystem>,
    /// The edit log, or `None` after a disk error.
    log: Option<EditLog>,
    checkpoint: Option<Receiver<io::Result<ImageWriter>>>,
}

impl Journal {
    pub fn new(shared: Arc<SharedNamesystem>, log: EditLog) -> Self {
        Self { shared, log: Some(log), checkpoint: None }
    }

    /// Commits edits until it is dropped. After a disk error the in-memory state is permanently
    /// ahead of the disk, so the namenode stops.
    pub async fn run(mut self) {
        let (mut was_fast, mut last_commit_at) = (true, Instant::now());
        loop {
            self.shared.journal_wakeup.notified().await;
            self.wait_for_more_calls().await;
            let is_written =
                self.shared.get_version().is_ok_and(|version| self.shared.is_durable(version));
            if is_written && self.checkpoint.is_none() {
                if last_commit_at.elapsed() >= IDLE_TIME_BEFORE_MARKER_SYNC {
                    self.sync_marker();
                }
                // An empty commit must not set `was_fast`.
                continue;
            }
            // While the log is short of disk space, any commit may have to write an image.
            let has_space = self.log.as_ref().is_some_and(|log| log.get_shortage().is_none());
            let runs_inline = was_fast && has_space && self.checkpoint.is_none();
            let start_time = Instant::now();
            let mut run_commit = || self.log.take().map(|log| self.commit(log)).transpose();
            match if runs_inline { run_commit() } else { block_in_place(run_commit) } {
                Ok(log) => self.log = log,
                Err(cause) => self.stop_on_error(&cause),
            }
            last_commit_at = Instant::now();
            was_fast = last_commit_at - start_time < FAST_COMMIT_TIME;
        }
    }

    fn sync_marker(&mut self) {
        let Some(log) = self.log.as_mut().filter(|log| !log.is_marker_durable()) else { return };
        if let Err(cause) = block_in_place(|| log.sync_marker()) {
            self.log = None;
            self.stop_on_error(&cause);
        }
    }

    async fn wait_for_more_calls(&mut self) {
        for _ in 0..MAX_BATCHING_YIELDS {
            let call_count = self.shared.client_calls();
            yield_now().await;
            if self.shared.client_calls() == call_count {
                break;
            }
        }
    }

    fn commit(&mut self, mut log: EditLog) -> io::Result<EditLog> {
        if let Some(commit) = self.shared.collect_commit(&log) {
            let (version, checkpoint);
            let cancel_checkpoint = || drop(self.checkpoint.take().map(|result| result.recv()));
            (log, version, checkpoint) = commit.write(log, cancel_checkpoint)?;
            self.shared.set_log_shortage(log.get_shortage());
            self.shared.set_durable(version);
            if let Some(Err(cause)) = checkpoint.map(|checkpoint| self.spawn_checkpoint(checkpoint))
            {
                return log.end_checkpoint(Err(cause));
            }
        }
        let written = self.checkpoint.as_ref().and_then(|receiver| receiver.try_recv().ok());
        self.checkpoint.take_if(|_| written.is_some());
        let Some(result) = written else { return Ok(log) };
        log.end_checkpoint(result).inspect(|log| self.shared.set_log_shortage(log.get_shortage()))
    }

    fn spawn_checkpoint(&mut self, checkpoint: Checkpoint) -> io::Result<()> {
        let ((sender, receiver), shared) = (mpsc::channel(), self.shared.clone());
        let write_checkpoint = move || {
            sender.send(checkpoint.write()).expect("the journal task waits for its checkpoint");
            shared.journal_wakeup.notify_one();
        };
        thread::Builder::new().name("checkpoint".into()).spawn(write_checkpoint)?;
        self.checkpoint = Some(receiver);
        Ok(())
    }

    fn stop_on_error(&self, cause: &io::Error) {
        tracing::error!("cannot write the edit log: {cause}");
        self.shared.stop(format!("cannot write its edit log: {cause}"));
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        self.shared.stop("shutdown was requested");
        let written: Vec<_> = self.checkpoint.take().into_iter().flatten().collect();
        let close_log = |log| written.into_iter().try_fold(log, EditLog::end_checkpoint)?.close();
        if let Some(Err(cause)) = self.log.take().map(close_log) {
            self.stop_on_error(&cause);
        }
    }
}
