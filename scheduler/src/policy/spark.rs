//! Spark's variant of delay scheduling (`spark.locality.wait`), as of Spark 3.1.
//!
//! A job's timer starts at submission, and each expiry relaxes its locality by one level. A launch
//! resets the timer only if the job has declined no offer. So, unlike under `delay`, occasional
//! local launches cannot keep a job waiting while the cluster is idle.

use std::time::Duration;

use foldhash::HashMap;

use super::interface::{OFFER_INTERVAL, Policy};
use crate::{JobId, Locality, Round};

#[derive(Debug)]
struct Timer {
    level: Locality,
    start_time: Duration,
    /// The time of the job's last declined offer since the timer was reset.
    decline_time: Option<Duration>,
    /// The most local level among the job's launches in this round.
    launched_level: Option<Locality>,
}

/// The `spark` policy.
#[derive(Debug)]
pub struct Spark {
    wait: Duration,
    timers: HashMap<JobId, Timer>,
}

impl Spark {
    /// Creates the policy. `wait` is `spark.locality.wait`.
    pub fn new(wait: Duration) -> Self {
        Self { wait, timers: HashMap::default() }
    }
}

impl Policy for Spark {
    fn assign(&mut self, round: &mut Round<'_>) {
        let now = round.now();
        let mut launched_jobs = Vec::new();
        while let Some(job) = round.next_job() {
            let timer = self.timers.entry(job).or_insert_with(|| Timer {
                level: Locality::NodeLocal,
                start_time: round.submitted(job),
                decline_time: None,
                launched_level: None,
            });
            while timer.level != Locality::OffRack && now - timer.start_time >= self.wait {
                timer.start_time += self.wait;
                timer.level = timer.level.relax_level();
            }
            if let Some(choice) = round.nearest(job, timer.level) {
                let level = choice.locality.min(timer.level);
                timer.launched_level =
                    Some(timer.launched_level.map_or(level, |other| other.min(level)));
                launched_jobs.push(job);
                round.launch(choice);
            } else {
                (timer.decline_time, timer.launched_level) = (Some(now), None);
                round.wake_at(timer.start_time.saturating_add(self.wait));
                round.pass(job);
            }
        }
        for job in launched_jobs {
            let Some(timer) = self.timers.get_mut(&job) else { continue };
            // Spark offers all free slots once per second, and accepting such an offer clears the
            // earlier rejections. One second of heartbeats is treated as that offer.
            let is_cleared = |declined| !round.is_heartbeat() || now >= declined + OFFER_INTERVAL;
            if let Some(level) = timer.launched_level.take()
                && timer.decline_time.is_none_or(is_cleared)
            {
                *timer = Timer { level, start_time: now, decline_time: None, launched_level: None };
            }
        }
    }

    fn job_ended(&mut self, job: JobId) {
        self.timers.remove(&job);
    }
}
