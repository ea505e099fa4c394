//! A discrete-event simulation of one run, on the product's placement, split and scheduler code.
//!
//! There are three kinds of event: a transfer finishes, a timer expires, or slots are offered to
//! the scheduler. This module is the event loop. `docs/sim-model.md` describes the model and its
//! limits.

mod attempt;
mod execution;
mod failures;
mod heartbeats;
mod hosts;
mod jobs;
mod launch;
mod network;
mod replication;
mod setup;
mod shuffle;
mod stall;
mod state;
#[cfg(test)]
mod tests;
mod timers;

use std::time::Duration;

use heartbeats::{Heartbeat, HeartbeatQueue};
use hosts::Hosts;
use mini_dfs_scheduler::{HostId, Launch, PerKind, Policy};
use network::{Advance, Network};
pub use setup::create_policy;
use stall::{StallError, TIME_LIMIT_S};
use state::{Engine, IdlePeriod, ReplicationQueues};
use timers::{Timer, Timers};

use crate::records::{AttemptRecord, RunResult};
use crate::scenario::Scenario;
use crate::seeds;
use crate::workload::Workload;

/// Runs every job of `workload` to completion, calling `on_attempt` when each attempt ends.
///
/// The result is deterministic in the arguments. `scenario` must have been validated.
pub fn run_workload(
    scenario: &Scenario,
    workload: &Workload,
    policy: Box<dyn Policy>,
    seed: u64,
    on_attempt: &mut dyn FnMut(&AttemptRecord),
) -> Result<RunResult, StallError> {
    let mut engine = Engine::new(scenario, workload, policy, seed, on_attempt);
    while engine.unfinished_jobs > 0 {
        engine.process_next_event()?;
    }
    Ok(engine.into_result())
}

/// An event whose time is known in advance.
#[derive(Clone, Copy, Debug)]
enum Event {
    Timer,
    SpeculationCheck(Duration),
    Heartbeat(Heartbeat),
    OutOfBandHeartbeat(HostId),
    /// Without heartbeats, all free slots are offered after each change and at a policy's wakeup.
    OfferAll(Duration),
}

impl<'a> Engine<'a> {
    fn new(
        scenario: &'a Scenario,
        workload: &'a Workload,
        policy: Box<dyn Policy>,
        seed: u64,
        on_attempt: &'a mut dyn FnMut(&AttemptRecord),
    ) -> Self {
        let topology = &workload.topology;
        let (host_count, job_count) = (topology.hosts().len(), workload.jobs.len());
        let interval_s = scenario.cluster.heartbeat.0;
        let heartbeats =
            (interval_s > 0.0).then(|| HeartbeatQueue::new(topology, interval_s, seed));
        let mut engine = Self {
            scheduler: setup::create_scheduler(scenario, topology, &heartbeats, policy, seed),
            now: Duration::ZERO,
            network: Network::new(scenario, topology),
            timers: Timers::default(),
            heartbeats,
            out_of_band: Default::default(),
            needs_offer: false,
            idle_period: IdlePeriod::default(),
            host_speeds: scenario.cluster.compute_host_speeds(host_count),
            hosts: Hosts(vec![Default::default(); host_count]),
            replications: ReplicationQueues {
                queues: vec![Default::default(); host_count],
                stream_counts: vec![0; host_count],
                in_progress: Default::default(),
                rng: seeds::create_rng(seed, "repair", 0),
            },
            inputs: vec![Vec::new(); job_count],
            jobs: Vec::new(),
            unfinished_jobs: job_count,
            attempts: Default::default(),
            result: RunResult::default(),
            scenario,
            workload,
            topology,
            seed,
            on_attempt,
        };
        if engine.keeps_all_inputs() {
            engine.inputs = (0..job_count).map(|job| engine.place_input(job)).collect();
        }
        for (index, failure) in scenario.failures.iter().enumerate() {
            engine.timers.push(failure.at.0, Timer::FailureStart(index));
        }
        topology.hosts().for_each(|host| engine.refresh_offers(host));
        engine.schedule_next_arrival();
        engine
    }

    /// Advances to the next event and handles it.
    fn process_next_event(&mut self) -> Result<(), StallError> {
        let event = self.peek_next_event().filter(|&(at_s, _)| at_s <= TIME_LIMIT_S);
        let step = self.network.advance_time(event.map_or(TIME_LIMIT_S, |(at_s, _)| at_s));
        self.now = self.now.max(Duration::from_secs_f64(self.network.now_s()));
        match (step, event) {
            (Advance::StreamFinished, _) => {}
            (Advance::TransferFinished(transfer), _) => {
                self.record_activity();
                self.handle_transfer_end(transfer);
            }
            (_, Some((_, event))) if !self.has_stalled() => self.handle_event(event),
            (Advance::ReachedLimit, _) => return Err(self.diagnose_stall()),
        }
        Ok(())
    }

    /// Returns the earliest event. On a tie, timers precede offers, so that offers see every
    /// change.
    fn peek_next_event(&self) -> Option<(f64, Event)> {
        let now_s = self.network.now_s();
        let timer = self.timers.peek_time_s().map(|at_s| (at_s, Event::Timer));
        let speculation_check = self.scheduler.get_next_speculation_check();
        let speculation_check =
            speculation_check.map(|at| (at.as_secs_f64(), Event::SpeculationCheck(at)));
        let offer = match (&self.heartbeats, self.out_of_band.front()) {
            (_, Some(&host)) => Some((now_s, Event::OutOfBandHeartbeat(host))),
            (Some(heartbeats), None) => {
                let requested = PerKind::from_fn(|kind| self.scheduler.has_pending_tasks(kind));
                let next_heartbeat = heartbeats.find_next(now_s, requested);
                next_heartbeat.map(|heartbeat| (heartbeat.at_s, Event::Heartbeat(heartbeat)))
            }
            (None, None) if self.needs_offer => Some((now_s, Event::OfferAll(self.now))),
            (None, None) => {
                self.scheduler.get_next_wakeup().map(|at| (at.as_secs_f64(), Event::OfferAll(at)))
            }
        };
        let pick_earlier = |a: Option<(f64, Event)>, b: Option<(f64, Event)>| match (a, b) {
            (Some((a_s, _)), Some((b_s, _))) if b_s < a_s => b,
            _ => a.or(b),
        };
        pick_earlier(pick_earlier(timer, speculation_check), offer)
    }

    fn handle_event(&mut self, event: Event) {
        match event {
            Event::Timer => self.fire_timer(),
            Event::SpeculationCheck(at) => {
                // The conversion from `f64` seconds can round to just below the requested time.
                self.now = self.now.max(at);
                let get_progress = |id| self.attempts[&id].get_progress(&self.network);
                self.scheduler.check_speculation(self.now, get_progress);
                self.needs_offer = true;
            }
            Event::Heartbeat(heartbeat) => {
                self.heartbeats.iter_mut().for_each(|queue| queue.mark_delivered(heartbeat));
                self.send_heartbeat(heartbeat.host);
            }
            Event::OutOfBandHeartbeat(host) => {
                self.out_of_band.pop_front();
                self.send_heartbeat(host);
            }
            Event::OfferAll(at) => {
                (self.now, self.needs_offer) = (self.now.max(at), false);
                let launches = self.scheduler.schedule_tasks(self.now);
                self.launch_attempts(launches);
            }
        }
    }

    fn send_heartbeat(&mut self, host: HostId) {
        if self.hosts.is_live(host) {
            let launches = self.scheduler.handle_heartbeat(self.now, host);
            self.launch_attempts(launches);
        }
    }

    fn launch_attempts(&mut self, launches: Vec<Launch>) {
        self.idle_period.offer_count += 1;
        launches.into_iter().for_each(|launch| self.launch_attempt(launch));
    }

    fn fire_timer(&mut self) {
        let Some(timer) = self.timers.pop() else { return };
        self.needs_offer |= !matches!(timer, Timer::StartupEnd(_));
        self.record_activity();
        match timer {
            Timer::Arrival => {
                self.submit_job(self.jobs.len());
                self.schedule_next_arrival();
            }
            Timer::StartupEnd(attempt) => self.finish_startup(attempt),
            Timer::FailureStart(failure) => self.stop_hosts(failure),
            Timer::HeartbeatExpiry => self.expire_hosts(),
            Timer::FailureEnd(failure) => self.restart_hosts(failure),
        }
    }

    fn schedule_next_arrival(&mut self) {
        if let Some(job) = self.workload.jobs.get(self.jobs.len()) {
            self.timers.push(job.arrival_s + self.scenario.tasks.job_overhead.0, Timer::Arrival);
        }
    }

    fn record_activity(&mut self) {
        self.idle_period = IdlePeriod { since_s: self.network.now_s(), offer_count: 0 };
    }

    /// Returns the result. Re-replications still in progress count with the bytes copied so far.
    fn into_result(mut self) -> RunResult {
        for transfer in self.network.find_disk_users(|_| true) {
            self.result.totals.repair_bytes += self.network.cancel_transfer(transfer).bytes;
        }
        self.result.totals.nic_bytes = self.network.nic_bytes;
        self.result.totals.uplink_bytes = self.network.uplink_bytes;
        self.result
    }
}
