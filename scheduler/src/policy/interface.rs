//! The trait that every scheduling policy implements.

use std::time::Duration;

use crate::round::Round;
use crate::types::{JobId, Launch, Split};

/// The offer interval without heartbeats, for policies that count offers: YARN's heartbeat period.
pub(super) const OFFER_INTERVAL: Duration = Duration::from_secs(1);

/// Assigns map tasks to slots.
pub trait Policy: Send {
    /// Launches maps in the slots of `round`. Called only if a slot is free and a map is pending.
    ///
    /// A policy that declines a slot should request its next round with [`Round::wake_at`].
    fn assign(&mut self, round: &mut Round<'_>);

    /// Called when a map succeeds, for a policy that estimates run times.
    fn map_finished(&mut self, _launch: &Launch, _split: &Split, _run_time: Duration) {}

    /// Called when a job ends, so that the policy can drop its state for the job.
    fn job_ended(&mut self, _job: JobId) {}
}
