//! The task scheduler's interface to its driver: the job engine or the simulator.

use std::time::Duration;

use crate::policy::Policy;
use crate::round::Round;
use crate::speculation::Speculator;
use crate::state::{ClusterState, Offer};
use crate::topology::{HostId, Topology};
use crate::types::*;

/// Assigns the tasks of any number of jobs to the slots of a cluster.
pub struct Scheduler {
    state: ClusterState,
    policy: Box<dyn Policy>,
    speculator: Speculator,
}

impl Scheduler {
    /// Creates a scheduler for an idle cluster in which every host is live.
    pub fn new(
        topology: Topology,
        get_slots: impl Fn(HostId) -> Slots,
        config: Config,
        policy: Box<dyn Policy>,
    ) -> Self {
        let speculator = Speculator::new(topology.hosts().len());
        Self { state: ClusterState::new(topology, get_slots, config), policy, speculator }
    }

    /// Adds a job. A job with no tasks completes immediately, and no result refers to it.
    ///
    /// # Panics
    /// If `spec` names a queue or a host that does not exist.
    pub fn submit_job(&mut self, now: Duration, spec: JobSpec) -> JobId {
        self.state.add_job(now, spec)
    }

    /// Offers every free slot to the policy, and returns the attempts to launch.
    ///
    /// Call it after each report, and at [`Self::get_next_wakeup`].
    pub fn schedule_tasks(&mut self, now: Duration) -> Vec<Launch> {
        self.offer_slots(now, Offer::All)
    }

    /// Offers only the free slots of `host`, for a driver that receives heartbeats.
    pub fn handle_heartbeat(&mut self, now: Duration, host: HostId) -> Vec<Launch> {
        self.offer_slots(now, Offer::Host(host))
    }

    fn offer_slots(&mut self, now: Duration, offer: Offer) -> Vec<Launch> {
        let state = &mut self.state;
        state.wakeup_time = None;
        state.queues.map.start_round();
        self.speculator.launch_candidates(state, now, offer, true);
        let mut round = Round::new(state, now, offer);
        if round.next_job().is_some() {
            self.policy.assign(&mut round);
        }
        state.assign_reduces(now, offer);
        self.speculator.launch_candidates(state, now, offer, false);
        if !state.launches.is_empty() {
            self.speculator.record_activity(now);
        }
        std::mem::take(&mut state.launches)
    }

    /// Selects tasks for speculative execution, if a check is due. Call it before scheduling.
    ///
    /// `get_progress` returns the progress of a running attempt, from 0 to 1.
    pub fn check_speculation(&mut self, now: Duration, get_progress: impl Fn(AttemptId) -> f64) {
        if self.get_next_speculation_check().is_some_and(|check_time| check_time <= now) {
            self.speculator.find_candidates(&mut self.state, now, &get_progress);
        }
    }

    /// Returns when to call [`Self::check_speculation`] and [`Self::schedule_tasks`] if no event
    /// occurs earlier.
    pub fn get_next_wakeup(&self) -> Option<Duration> {
        self.state.wakeup_time.into_iter().chain(self.get_next_speculation_check()).min()
    }

    /// Whether the policy has requested another round. If not, and no attempt is running, the
    /// pending tasks will never be launched.
    pub fn has_policy_wakeup(&self) -> bool {
        self.state.wakeup_time.is_some()
    }

    /// Returns when [`Self::check_speculation`] is next due. A driver with heartbeats needs no
    /// other wakeup.
    pub fn get_next_speculation_check(&self) -> Option<Duration> {
        let is_enabled = self.state.config.speculation != Speculation::Off;
        (is_enabled && !self.state.live_jobs.is_empty()).then_some(self.speculator.next_check)
    }

    /// Reports that `attempt` succeeded. Only a task's first successful attempt is accepted.
    pub fn report_success(&mut self, now: Duration, attempt: AttemptId) -> Completion {
        let Some(launch) = self.state.stop_attempt(attempt) else { return Completion::default() };
        let TaskId { job: id, kind, index } = attempt.task;
        let other = self.state.jobs[id].phases[kind].iter_attempts(index).next();
        let mut to_kill =
            Vec::from_iter(other.and_then(|other| self.state.stop_attempt(other.attempt)));

        let run_time = now.saturating_sub(launch.start_time);
        let job = &mut self.state.jobs[id];
        job.phases[kind].complete_task(&launch, run_time);
        self.speculator.record_finish(now, launch.host);
        if kind == TaskKind::Map {
            self.policy.map_finished(&launch, &job.splits[index as usize], run_time);
        }
        let is_complete = job.is_complete();
        if is_complete {
            to_kill.extend(self.remove_job(id));
        }
        self.state.update_demand(id);
        let job_status = is_complete.then_some(JobStatus::Succeeded);
        Completion { accepted: true, to_kill, job_status }
    }

    /// Reports that `attempt` failed. Its task is retried, up to [`Config::max_attempts`] attempts.
    pub fn report_failure(&mut self, attempt: AttemptId) -> Completion {
        if self.state.stop_attempt(attempt).is_none() {
            return Completion::default();
        }
        let TaskId { job, kind, index } = attempt.task;
        let task = &mut self.state.jobs[job].phases[kind].tasks[index as usize];
        task.failure_count += 1;
        if task.failure_count >= self.state.config.max_attempts {
            let to_kill = self.remove_job(job);
            return Completion { accepted: true, to_kill, job_status: Some(JobStatus::Failed) };
        }
        self.state.retry_task(attempt.task);
        Completion { accepted: true, ..Completion::default() }
    }

    /// Removes `job`, and returns its running attempts.
    fn remove_job(&mut self, job: JobId) -> Vec<Launch> {
        self.policy.job_ended(job);
        self.state.remove_job(job)
    }

    /// Stops offering the slots of `host`, and requeues its attempts and its map outputs.
    pub fn remove_host(&mut self, host: HostId) -> LostWork {
        let mut lost_work = LostWork::default();
        for kind in TaskKind::ALL {
            self.state.slots[kind].set_live(host, false);
            lost_work.attempts.extend(self.state.slots[kind].get_running(host));
        }
        for launch in &lost_work.attempts {
            self.state.stop_attempt(launch.attempt);
            self.state.retry_task(launch.attempt.task);
        }
        for &job in &self.state.live_jobs {
            let PerKind { map, reduce } = &self.state.jobs[job].phases;
            // A map-only job writes replicated output, which survives the loss of the host.
            if !reduce.tasks.is_empty() {
                let outputs =
                    (0..).zip(&map.tasks).filter(|(_, task)| task.output_host == Some(host));
                let to_task_id = |(index, _)| TaskId { job, kind: TaskKind::Map, index };
                lost_work.map_outputs.extend(outputs.map(to_task_id));
            }
        }
        for &task in &lost_work.map_outputs {
            let maps = &mut self.state.jobs[task.job].phases.map;
            maps.tasks[task.index as usize].output_host = None;
            maps.completed_count -= 1;
            self.state.retry_task(task);
        }
        lost_work
    }

    /// Offers the slots of a lost `host` again.
    pub fn restore_host(&mut self, host: HostId) {
        for kind in TaskKind::ALL {
            self.state.slots[kind].set_live(host, true);
        }
    }

    /// Whether any task of `kind` needs a slot. If not, offering such a slot has no effect.
    pub fn has_pending_tasks(&self, kind: TaskKind) -> bool {
        self.state.queues[kind].waiting_jobs > 0 || self.speculator.has_candidates(kind)
    }

    /// Returns the number of free slots of `kind` on `host`.
    pub fn count_free_slots(&self, host: HostId, kind: TaskKind) -> u32 {
        self.state.slots[kind].count_free(host)
    }
}
