//! One job's tasks. Each is pending, running (one attempt, or two with speculation) or complete.

use std::collections::VecDeque;
use std::time::Duration;

use crate::pending::PendingMaps;
use crate::queues::Demand;
use crate::topology::{HostId, Topology};
use crate::types::{AttemptId, JobSpec, Launch, PerKind, Split, TaskId, TaskKind};

#[derive(Clone, Debug, Default)]
pub(crate) struct Task {
    pub launch_count: u32,
    pub failure_count: u32,
    pub output_host: Option<HostId>,
    /// The indices of the task's running attempts in [`Phase::launches`].
    attempts: [Option<u32>; 2],
}

impl Task {
    pub fn count_running(&self) -> usize {
        self.attempts.iter().flatten().count()
    }
}

/// A job's maps, or its reduces.
#[derive(Debug, Default)]
pub(crate) struct Phase {
    pub tasks: Vec<Task>,
    pub launches: Vec<Launch>,
    pub completed_count: usize,
    /// The run time of each successful attempt.
    pub run_times_s: Vec<f32>,
    pub total_run_time_s: f64,
}

impl Phase {
    fn new(task_count: usize) -> Self {
        Self { tasks: vec![Task::default(); task_count], ..Self::default() }
    }

    pub fn add_attempt(&mut self, launch: Launch) {
        let task = &mut self.tasks[launch.attempt.task.index as usize];
        task.launch_count += 1;
        let free_index = usize::from(task.attempts[0].is_some());
        task.attempts[free_index] = Some(self.launches.len() as u32);
        self.launches.push(launch);
    }

    /// Iterates over the running attempts of task `index`.
    pub fn iter_attempts(&self, index: u32) -> impl Iterator<Item = Launch> {
        let positions = self.tasks.get(index as usize).map(|task| task.attempts);
        positions.into_iter().flatten().flatten().map(|index| self.launches[index as usize])
    }

    /// Removes `attempt` from `running`. Returns `None` if it is not running.
    pub fn stop_attempt(&mut self, attempt: AttemptId) -> Option<Launch> {
        let running = &mut self.launches;
        let mut positions = self.tasks.get_mut(attempt.task.index as usize)?.attempts.iter_mut();
        let position = positions
            .find(|index| index.is_some_and(|index| running[index as usize].attempt == attempt))?
            .take()?;
        let launch = running.swap_remove(position as usize);
        if let Some(moved) = running.get(position as usize) {
            let positions = self.tasks[moved.attempt.task.index as usize].attempts.iter_mut();
            let moved_position = positions.flatten().find(|old| **old == running.len() as u32);
            *moved_position.expect("a running attempt has a position") = position;
        }
        Some(launch)
    }

    pub fn complete_task(&mut self, launch: &Launch, run_time: Duration) {
        self.tasks[launch.attempt.task.index as usize].output_host = Some(launch.host);
        self.completed_count += 1;
        self.run_times_s.push(run_time.as_secs_f32());
        self.total_run_time_s += run_time.as_secs_f64();
    }
}

/// The position at which the round's search at one locality level resumes. Free slots and pending
/// maps only decrease during a round, so a rejected host or map need not be examined again.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SearchCursor {
    pub round: u64,
    pub hosts_left: usize,
    pub next_map: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct Job {
    pub submit_time: Duration,
    pub splits: Vec<Split>,
    pub phases: PerKind<Phase>,
    pub pending_maps: PendingMaps,
    pub pending_reduces: VecDeque<u32>,
    /// The cursors of the node-local and the rack-local search.
    pub cursors: [SearchCursor; 2],
    /// The time until which `Speculation::Hadoop` skips this job.
    pub next_speculation: Duration,
    maps_before_reduces: usize,
}

impl Job {
    pub fn new(now: Duration, spec: JobSpec, slow_start: f64, topology: &Topology) -> Self {
        let map_count = spec.splits.len();
        let (maps, reduces) = (Phase::new(map_count), Phase::new(spec.reduces as usize));
        Self {
            submit_time: now,
            phases: PerKind { map: maps, reduce: reduces },
            pending_maps: PendingMaps::new(&spec.splits, topology),
            pending_reduces: (0..spec.reduces).collect(),
            splits: spec.splits,
            cursors: Default::default(),
            next_speculation: now,
            maps_before_reduces: ((slow_start * map_count as f64).ceil() as usize).min(map_count),
        }
    }

    pub fn count_pending(&self, kind: TaskKind) -> usize {
        match kind {
            TaskKind::Map => self.pending_maps.len(),
            TaskKind::Reduce => self.pending_reduces.len(),
        }
    }

    pub fn get_demand(&self, kind: TaskKind) -> Demand {
        let may_start =
            kind == TaskKind::Map || self.phases.map.completed_count >= self.maps_before_reduces;
        let is_waiting = may_start && self.count_pending(kind) > 0;
        Demand { running: self.phases[kind].launches.len() as u32, is_waiting }
    }

    /// Moves a task to the front of the pending queue.
    pub fn requeue_task(&mut self, TaskId { kind, index, .. }: TaskId, topology: &Topology) {
        match kind {
            TaskKind::Map => {
                self.pending_maps.push_front(index, &self.splits[index as usize], topology);
            }
            TaskKind::Reduce => self.pending_reduces.push_front(index),
        }
    }

    /// Whether the last phase is complete. Maps that are being rerun for lost output are ignored.
    pub fn is_complete(&self) -> bool {
        let PerKind { map, reduce } = &self.phases;
        let last_phase = if reduce.tasks.is_empty() { map } else { reduce };
        last_phase.completed_count == last_phase.tasks.len()
    }
}
