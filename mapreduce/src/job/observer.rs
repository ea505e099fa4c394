//! Callbacks that report the progress of a running job.

use mini_dfs_history::{Attempt, JobReport};

/// The progress of a job's map and reduce phases, each from 0 to 1.
///
/// As in Hadoop, a map task that sorts is at 0.667 once its mapper has ended, and a reduce task is
/// at 0.667 when its reducer starts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Progress {
    /// The mean over the map tasks.
    pub map: f32,
    /// The mean over the reduce tasks.
    pub reduce: f32,
}

/// Receives the events of a running job, on the thread that runs the job.
#[allow(unused_variables)]
pub trait Observer {
    /// Called once the job is staged, before it runs. `report` has its id, hosts and splits.
    fn on_submitted(&mut self, report: &JobReport) {}

    /// Called whenever an attempt ends, and several times a second.
    fn on_progress(&mut self, progress: Progress) {}

    /// Called when `attempt` ends. If it failed, its task may be retried.
    fn on_attempt_ended(&mut self, attempt: &Attempt) {}

    /// Called with the `message` of an error that does not fail the job.
    fn on_warning(&mut self, message: &str) {}

    /// Polled after each progress report. `true` stops the job and deletes its partial output.
    fn should_stop(&mut self) -> bool {
        false
    }
}

/// Ignores all events.
impl Observer for () {}
