//! Job priority for the slots of one kind: weighted fair sharing, as in Hadoop's Fair Scheduler.
//!
//! The queue with the fewest running tasks per unit of weight is first. Within a queue, the oldest
//! job is first under FIFO, and the job with the fewest running tasks under fair sharing. There is
//! no preemption, and there are no minimum shares.

use std::collections::BTreeSet;
use std::ops::Bound::{Excluded, Unbounded};

use crate::types::{Config, JobId, Sharing};

/// The sort key of a job within its queue; a lower key has a higher priority.
type Rank = (u32, JobId);

#[derive(Debug, Default)]
struct Queue {
    weight: f64,
    running_count: u32,
    waiting_ranks: BTreeSet<Rank>,
    /// The rank up to which jobs are skipped for the rest of the round.
    last_skipped: Option<Rank>,
}

/// A job's number of running tasks, and whether it has a task that can start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Demand {
    pub running: u32,
    pub is_waiting: bool,
}

#[derive(Debug)]
pub(crate) struct JobQueues {
    sharing: Sharing,
    queues: Vec<Queue>,
    /// Each job's queue index and demand.
    jobs: Vec<(usize, Demand)>,
    pub waiting_jobs: usize,
}

impl JobQueues {
    pub fn new(config: &Config) -> Self {
        let create_queue = |&weight| Queue { weight, ..Queue::default() };
        let queues = config.queue_weights.iter().map(create_queue).collect();
        Self { sharing: config.sharing, queues, jobs: Vec::new(), waiting_jobs: 0 }
    }

    pub fn add_job(&mut self, queue: usize) {
        self.jobs.push((queue, Demand::default()));
    }

    pub fn set_demand(&mut self, job: JobId, demand: Demand) {
        let (queue, old_demand) = self.jobs[job.index()];
        let old_rank = old_demand.is_waiting.then(|| self.compute_rank(job));
        self.jobs[job.index()].1 = demand;
        let rank = demand.is_waiting.then(|| self.compute_rank(job));
        let queue = &mut self.queues[queue];
        queue.running_count = queue.running_count + demand.running - old_demand.running;
        if rank != old_rank {
            let ranks = &mut queue.waiting_ranks;
            self.waiting_jobs -= usize::from(old_rank.is_some_and(|rank| ranks.remove(&rank)));
            self.waiting_jobs += usize::from(rank.is_some_and(|rank| ranks.insert(rank)));
        }
    }

    /// Makes the skipped jobs eligible again.
    pub fn start_round(&mut self) {
        self.queues.iter_mut().for_each(|queue| queue.last_skipped = None);
    }

    /// Returns the highest-priority job that has not been skipped.
    pub fn get_next_job(&self) -> Option<JobId> {
        let queue_heads = self.queues.iter().filter_map(|queue| match queue.last_skipped {
            None => queue.waiting_ranks.first(),
            Some(last_skipped) => {
                queue.waiting_ranks.range((Excluded(last_skipped), Unbounded)).next()
            }
        });
        queue_heads.map(|&(_, job)| job).reduce(|a, b| if self.is_ahead(b, a) { b } else { a })
    }

    /// Skips `job`, and the jobs ahead of it in its queue, for the rest of the round.
    pub fn skip_job(&mut self, job: JobId) {
        let rank = Some(self.compute_rank(job));
        let queue = &mut self.queues[self.jobs[job.index()].0];
        queue.last_skipped = queue.last_skipped.max(rank);
    }

    /// Whether `job` has a higher priority than `other`.
    pub fn is_ahead(&self, job: JobId, other: JobId) -> bool {
        let get_priority = |job: JobId| {
            let queue = &self.queues[self.jobs[job.index()].0];
            (f64::from(queue.running_count) / queue.weight, self.compute_rank(job))
        };
        get_priority(job) < get_priority(other)
    }

    fn compute_rank(&self, job: JobId) -> Rank {
        match self.sharing {
            Sharing::Fifo => (0, job),
            Sharing::Fair => (self.jobs[job.index()].1.running, job),
        }
    }
}
