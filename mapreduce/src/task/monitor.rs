//! The state that a running attempt shares with the driver: progress, log and stop flag.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard};

use mini_dfs_protocol::lock;

use super::error::TaskError;

/// The progress, log and stop flag of one attempt.
#[derive(Default)]
pub struct Monitor {
    progress_bits: AtomicU32,
    stop_flag: AtomicBool,
    log: Mutex<TaskLog>,
}

/// An attempt's diagnostics, which are reported whether or not it succeeds.
#[derive(Default)]
pub struct TaskLog {
    pub text: Vec<u8>,
    pub status: Option<String>,
}

impl Monitor {
    /// Returns the attempt's progress, from 0 to 1.
    pub fn get_progress(&self) -> f32 {
        f32::from_bits(self.progress_bits.load(Ordering::Relaxed))
    }

    /// Makes the attempt's next `check_stopped` fail.
    pub fn request_stop(&self) {
        self.stop_flag.store(true, Ordering::Relaxed);
    }

    /// Returns the flag that [`request_stop`](Self::request_stop) sets.
    pub fn stop_flag(&self) -> &AtomicBool {
        &self.stop_flag
    }

    pub fn lock_log(&self) -> MutexGuard<'_, TaskLog> {
        lock(&self.log)
    }

    pub fn report_progress(&self, progress: f32) {
        // Non-negative floats have the same order as their bit patterns.
        self.progress_bits.fetch_max(progress.to_bits(), Ordering::Relaxed);
    }

    #[inline]
    pub fn check_stopped(&self) -> Result<(), TaskError> {
        if self.stop_flag.load(Ordering::Relaxed) { Err(TaskError::Stopped) } else { Ok(()) }
    }
}
