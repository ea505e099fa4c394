//! Launches attempts, halts them, and records them when they end.
//!
//! An attempt's random draws depend only on the seed and its id, so they are the same under every
//! policy (common random numbers).

use std::f64::consts::TAU;

use mini_dfs_scheduler::{AttemptId, Launch, Locality, TaskId, TaskKind};
use rand::RngExt;
use rand::rngs::Xoshiro256PlusPlus;

use super::attempt::{Attempt, Stage};
use super::state::Engine;
use super::timers::Timer;
use crate::records::{AttemptRecord, AttemptStatus};
use crate::seeds;

impl Engine<'_> {
    pub fn launch_attempt(&mut self, mut launch: Launch) {
        let (id, now_s) = (launch.attempt, self.network.now_s());
        let TaskId { job, kind, index } = id.task;
        if !std::mem::replace(&mut self.get_job(job).has_launched, true) {
            self.result.jobs[job.index()].start_s = now_s;
        }
        self.result.totals.attempts += 1;
        self.result.totals.speculative_attempts += u64::from(launch.is_speculative);

        let input_bytes = match kind {
            TaskKind::Reduce => self.get_job(job).shuffle.get_partition_bytes(),
            TaskKind::Map => self.inputs[job.index()][index as usize].bytes,
        };
        if kind == TaskKind::Map && input_bytes == 0 {
            // A map without input reads nothing remotely.
            launch.locality = Some(Locality::NodeLocal);
        } else if kind == TaskKind::Map && self.keeps_all_inputs() {
            // The scheduler's replica locations date from submission, and may be stale.
            let mut live_replicas = self.inputs[job.index()][index as usize].replicas.clone();
            live_replicas.retain(|&host| self.hosts.is_live(host));
            launch.locality = Some(self.topology.get_locality(launch.host, &live_replicas));
        }

        let stream_id = u64::from(index) << 32 | u64::from(id.number) << 1 | kind as u64;
        let mut rng = seeds::create_rng(self.get_job(job).attempt_seed, "attempt", stream_id);
        let speed = self.host_speeds[launch.host.index()] / self.sample_slowdown(&mut rng);
        let will_fail = rng.random_bool(self.scenario.tasks.failure_chance.0);
        let fails_at = will_fail.then(|| rng.random());
        let is_live = self.hosts.is_live(launch.host);
        let stage = if is_live { Stage::Starting } else { Stage::Halted { progress: 0.0 } };
        let (compute_s, start_s) = (0.0, now_s);
        let attempt =
            Attempt { launch, stage, input_bytes, speed, fails_at, rng, compute_s, start_s };
        self.attempts.insert(id, attempt);
        self.timers.push(now_s + self.scenario.tasks.startup.0, Timer::StartupEnd(id));
        self.refresh_offers(launch.host);
    }

    /// Samples log-normal variation with mean 1 (Box-Muller), times the slowdown of a straggler.
    fn sample_slowdown(&self, rng: &mut Xoshiro256PlusPlus) -> f64 {
        let variance = self.scenario.tasks.variation.0.powi(2).ln_1p();
        let (radius, angle): (f64, f64) = (1.0 - rng.random::<f64>(), rng.random());
        let normal_sample = (-2.0 * radius.ln()).sqrt() * (TAU * angle).cos();
        let stragglers = &self.scenario.stragglers;
        let slowdown = if rng.random_bool(stragglers.chance.0) { stragglers.slowdown } else { 1.0 };
        (variance.sqrt() * normal_sample - variance / 2.0).exp() * slowdown
    }

    /// Accounts for the `bytes` that a processing transfer moved before it ended.
    pub fn record_work(&mut self, id: AttemptId, bytes: u64) {
        let work = self.get_attempt(id).stage.as_work().expect("the attempt is processing");
        let replica_count = work.transfer.take().map_or(0, |(_, replica_count)| replica_count);
        let (read_bytes, written_bytes) = work.get_io_bytes(bytes);
        work.processed_bytes += bytes;
        self.result.totals.written_bytes += written_bytes * replica_count;
        if id.task.kind == TaskKind::Map {
            self.result.totals.read_bytes += read_bytes;
        }
    }

    /// Cancels the transfers of attempt `id`, which keeps its slot.
    pub fn halt_attempt(&mut self, id: AttemptId) {
        let attempt = self.attempts.get_mut(&id).expect("the attempt is running");
        let progress = attempt.get_progress(&self.network);
        if let Some((transfer, _)) = attempt.stage.as_work().and_then(|work| work.transfer) {
            let result = self.network.cancel_transfer(transfer);
            self.record_work(id, result.bytes);
        }
        let stage = std::mem::replace(&mut self.get_attempt(id).stage, Stage::Halted { progress });
        if let Stage::Fetching(fetches) = stage {
            self.get_job(id.task.job).shuffle.stop_fetching(id);
            for transfer in fetches.transfers {
                self.result.totals.shuffle_bytes += self.network.cancel_transfer(transfer).bytes;
            }
        }
    }

    /// Removes and records an attempt whose slot the scheduler has freed.
    pub fn remove_attempt(&mut self, id: AttemptId, status: AttemptStatus) -> Launch {
        if status != AttemptStatus::Succeeded {
            self.halt_attempt(id);
        }
        let Attempt { launch, start_s, input_bytes, compute_s, .. } =
            self.attempts.remove(&id).expect("the attempt is running");
        let (finish_s, totals) = (self.network.now_s(), &mut self.result.totals);
        self.result.jobs[id.task.job.index()].slot_s += finish_s - start_s;
        match id.task.kind {
            TaskKind::Map => totals.map_slot_s += finish_s - start_s,
            TaskKind::Reduce => totals.reduce_slot_s += finish_s - start_s,
        }
        let has_failed = matches!(status, AttemptStatus::Failed | AttemptStatus::Lost);
        totals.failed_attempts += u64::from(has_failed);
        let ideal_time_s = self.scenario.tasks.startup.0 + compute_s;
        let record = AttemptRecord { launch, start_s, finish_s, ideal_time_s, input_bytes, status };
        (self.on_attempt)(&record);
        self.refresh_offers(launch.host);
        self.needs_offer = true;
        launch
    }
}
