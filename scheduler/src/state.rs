//! The scheduler's state, and the operations that keep jobs, slots and queues consistent.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IndexedRandom;

use crate::job::Job;
use crate::queues::{Demand, JobQueues};
use crate::slots::SlotPool;
use crate::topology::{HostId, Topology};
use crate::types::{AttemptId, Config, JobId, JobSpec, Launch, PerKind, Slots, TaskId, TaskKind};

/// The hosts whose free slots are being offered.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Offer {
    All,
    Host(HostId),
}

impl Offer {
    pub fn get_hosts<'a>(&'a self, pool: &'a SlotPool) -> &'a [HostId] {
        match self {
            Self::All => pool.get_free_hosts(),
            Self::Host(host) if pool.count_free(*host) > 0 => std::slice::from_ref(host),
            Self::Host(_) => &[],
        }
    }

    pub fn contains(self, pool: &SlotPool, host: HostId) -> bool {
        pool.count_free(host) > 0 && !matches!(self, Self::Host(offered) if offered != host)
    }
}

/// The submitted jobs, indexed by id. The entry of a job that has ended is `None`.
#[derive(Debug, Default)]
pub(crate) struct Jobs(Vec<Option<Box<Job>>>);

impl Jobs {
    pub fn get(&self, job: JobId) -> Option<&Job> {
        self.0.get(job.index())?.as_deref()
    }

    pub fn get_mut(&mut self, job: JobId) -> Option<&mut Job> {
        self.0.get_mut(job.index())?.as_deref_mut()
    }
}

impl std::ops::Index<JobId> for Jobs {
    type Output = Job;

    fn index(&self, job: JobId) -> &Job {
        self.get(job).expect("the job is live")
    }
}

impl std::ops::IndexMut<JobId> for Jobs {
    fn index_mut(&mut self, job: JobId) -> &mut Job {
        self.get_mut(job).expect("the job is live")
    }
}

#[derive(Debug)]
pub(crate) struct ClusterState {
    pub topology: Topology,
    pub config: Config,
    pub jobs: Jobs,
    pub live_jobs: BTreeSet<JobId>,
    pub slots: PerKind<SlotPool>,
    pub queues: PerKind<JobQueues>,
    pub rng: Xoshiro256PlusPlus,
    /// Launches not yet returned to the driver.
    pub launches: Vec<Launch>,
    /// The number of the current round.
    pub round_number: u64,
    /// The time of the next round that the policy requested.
    pub wakeup_time: Option<Duration>,
}

impl ClusterState {
    pub fn new(topology: Topology, get_slots: impl Fn(HostId) -> Slots, config: Config) -> Self {
        Self {
            jobs: Jobs::default(),
            live_jobs: BTreeSet::new(),
            slots: PerKind::from_fn(|kind| SlotPool::new(&topology, |host| get_slots(host)[kind])),
            queues: PerKind::from_fn(|_| JobQueues::new(&config)),
            rng: Xoshiro256PlusPlus::seed_from_u64(config.seed),
            launches: Vec::new(),
            round_number: 0,
            wakeup_time: None,
            topology,
            config,
        }
    }

    pub fn add_job(&mut self, now: Duration, spec: JobSpec) -> JobId {
        let id = JobId(self.jobs.0.len() as u32);
        self.queues.map.add_job(spec.queue);
        self.queues.reduce.add_job(spec.queue);
        let job = Job::new(now, spec, self.config.slow_start, &self.topology);
        let has_tasks = !job.is_complete();
        self.jobs.0.push(has_tasks.then(|| Box::new(job)));
        if has_tasks {
            self.live_jobs.insert(id);
        }
        self.update_demand(id);
        id
    }

    /// Removes job `id`, and returns its running attempts.
    pub fn remove_job(&mut self, id: JobId) -> Vec<Launch> {
        let job = self.jobs.0[id.index()].take().expect("the job is live");
        self.live_jobs.remove(&id);
        self.update_demand(id);
        let running = [job.phases.map.launches, job.phases.reduce.launches].concat();
        running.iter().for_each(|launch| self.slots[launch.attempt.task.kind].release_slot(launch));
        running
    }

    /// Updates the queues' demand for job `id`. Must be called after every change to its tasks.
    pub fn update_demand(&mut self, id: JobId) {
        for kind in TaskKind::ALL {
            let demand = self.jobs.get(id).map_or(Demand::default(), |job| job.get_demand(kind));
            self.queues[kind].set_demand(id, demand);
        }
    }

    /// Launches a task that was removed from the pending queue, or a speculative attempt.
    pub fn launch_task(&mut self, now: Duration, id: TaskId, host: HostId) {
        let job = &mut self.jobs[id.job];
        let task = &job.phases[id.kind].tasks[id.index as usize];
        let launch = Launch {
            attempt: AttemptId { task: id, number: task.launch_count },
            host,
            locality: (id.kind == TaskKind::Map)
                .then(|| self.topology.get_locality(host, &job.splits[id.index as usize].hosts)),
            is_speculative: task.count_running() > 0,
            start_time: now,
        };
        job.phases[id.kind].add_attempt(launch);
        self.slots[id.kind].occupy_slot(launch);
        self.update_demand(id.job);
        self.launches.push(launch);
    }

    /// Frees the slot of `attempt`. Returns `None` if it is not running.
    pub fn stop_attempt(&mut self, attempt: AttemptId) -> Option<Launch> {
        let TaskId { job, kind, .. } = attempt.task;
        let launch = self.jobs.get_mut(job)?.phases[kind].stop_attempt(attempt)?;
        self.slots[kind].release_slot(&launch);
        Some(launch)
    }

    /// Requeues `task`, unless another attempt of it is still running.
    pub fn retry_task(&mut self, task: TaskId) {
        let job = &mut self.jobs[task.job];
        if job.phases[task.kind].tasks[task.index as usize].count_running() == 0 {
            job.requeue_task(task, &self.topology);
        }
        self.update_demand(task.job);
    }

    /// Returns the less loaded of two random offered hosts ("the power of two choices").
    pub fn sample_free_host(&mut self, kind: TaskKind, offer: Offer) -> Option<HostId> {
        let pool = &self.slots[kind];
        let hosts = offer.get_hosts(pool);
        let candidate_hosts = [*hosts.choose(&mut self.rng)?, *hosts.choose(&mut self.rng)?];
        candidate_hosts.into_iter().max_by_key(|&host| pool.count_free(host))
    }

    /// Launches reduces, which have no locality and so bypass the policy. As in Hadoop 1, a
    /// heartbeat launches at most one reduce.
    pub fn assign_reduces(&mut self, now: Duration, offer: Offer) {
        while let Some(job) = self.queues.reduce.get_next_job()
            && let Some(host) = self.sample_free_host(TaskKind::Reduce, offer)
            && let Some(index) = self.jobs[job].pending_reduces.pop_front()
        {
            self.launch_task(now, TaskId { job, kind: TaskKind::Reduce, index }, host);
            if matches!(offer, Offer::Host(_)) {
                break;
            }
        }
    }
}
