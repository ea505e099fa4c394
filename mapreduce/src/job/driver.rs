//! Runs a job's attempts on threads, as the scheduler launches them: the role of Hadoop's
//! `MRAppMaster`.
//!
//! The scheduler fills the slots of every host, as it would on a cluster. A launched attempt is
//! then queued until one of this process's task threads is free.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::mpsc::Receiver;
use std::sync::{Arc, mpsc};
use std::thread::{self, Scope};
use std::time::Duration;

use mini_dfs_history::{Attempt, Counter, Counters, JobReport};
use mini_dfs_scheduler::topology::Locality;
use mini_dfs_scheduler::{
    AttemptId, Config, JobSpec, Launch, PerKind, Policy, Scheduler, Speculation, TaskId, TaskKind,
};

use super::committer::OutputCommitter;
use super::error::{JobError, Result};
use super::observer::{Observer, Progress};
use super::staged_job::StagedJob;
use super::tasks::{AttemptContext, AttemptOutput, TaskCode};
use crate::config::JobConfig;
use crate::input;
use crate::shuffle::MapOutputs;
use crate::task::{Monitor, TaskError, catch_panic};

const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);
/// The minimum wait for an event. It prevents a busy loop if a policy requests immediate wakeups.
const MIN_WAIT: Duration = Duration::from_millis(1);
const FAILED_COUNTERS: PerKind<Counter> =
    PerKind { map: Counter::NumFailedMaps, reduce: Counter::NumFailedReduces };
const KILLED_COUNTERS: PerKind<Counter> =
    PerKind { map: Counter::NumKilledMaps, reduce: Counter::NumKilledReduces };

type CompletionEvent = (AttemptId, Result<AttemptOutput, TaskError>);

/// Runs all tasks of `job`, and adds their attempts and counters to `report`.
pub fn run_tasks(
    job: &StagedJob,
    code: &dyn TaskCode,
    committer: &OutputCommitter,
    policy: Box<dyn Policy>,
    report: &mut JobReport,
    observer: &mut dyn Observer,
) -> Result<()> {
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        let mut driver = Driver {
            job,
            code,
            committer,
            scheduler: submit_to_scheduler(job, policy),
            queued_launches: VecDeque::new(),
            running_attempts: BTreeMap::new(),
            sender,
            task_counts: PerKind { map: job.maps.len(), reduce: job.config.reducer_count as usize },
            completed_task_counts: PerKind::default(),
            failure_counts: HashMap::new(),
            failed_tasks: PerKind::default(),
            map_outputs: MapOutputs::new(job.config.reducer_count),
            report,
            observer,
        };
        let result = driver.run(scope, receiver);
        driver.kill_running_attempts();
        result
    })
}

fn submit_to_scheduler(job: &StagedJob, policy: Box<dyn Policy>) -> Scheduler {
    let get_slots = |_| job.config.slots_per_host;
    let is_speculative = TaskKind::ALL.iter().any(|&kind| job.config.is_speculative[kind]);
    let config = Config {
        slow_start: 1.0,
        // The driver enforces the attempt limits, which differ between maps and reduces.
        max_attempts: u32::MAX,
        speculation: if is_speculative { Speculation::Hadoop } else { Speculation::Off },
        ..Default::default()
    };
    let mut scheduler = Scheduler::new(job.hosts.topology.clone(), get_slots, config, policy);
    let splits = job.maps.iter().map(|map| job.hosts.to_scheduler_split(map));
    let spec = JobSpec {
        splits: splits.collect(),
        reduces: job.config.reducer_count,
        ..JobSpec::default()
    };
    scheduler.submit_job(job.start_time.elapsed(), spec);
    scheduler
}

struct Driver<'a, 'b> {
    job: &'a StagedJob<'a>,
    code: &'a dyn TaskCode,
    committer: &'a OutputCommitter<'a>,
    scheduler: Scheduler,
    /// Attempts that have a slot but no thread yet.
    queued_launches: VecDeque<Launch>,
    running_attempts: BTreeMap<AttemptId, LiveAttempt>,
    sender: mpsc::Sender<CompletionEvent>,
    task_counts: PerKind<usize>,
    /// The number of tasks that succeeded or failed permanently.
    completed_task_counts: PerKind<usize>,
    /// The number of tasks that failed permanently, within `max_failed_percent`.
    failed_tasks: PerKind<usize>,
    failure_counts: HashMap<TaskId, u32>,
    map_outputs: MapOutputs,
    report: &'b mut JobReport,
    observer: &'b mut dyn Observer,
}

/// An attempt that has a thread. Dropping it stops the attempt, so no thread outlives the job.
struct LiveAttempt {
    launch: Launch,
    id: String,
    start_time: Duration,
    monitor: Arc<Monitor>,
    /// Whether the attempt was killed. Its thread may still run, and its result is ignored.
    is_killed: bool,
}

impl Drop for LiveAttempt {
    fn drop(&mut self) {
        self.monitor.request_stop();
    }
}

impl<'a> Driver<'a, '_> {
    fn run(&mut self, scope: &'a Scope<'a, '_>, receiver: Receiver<CompletionEvent>) -> Result<()> {
        let JobConfig { memory, max_running, is_speculative, .. } = &self.job.config;
        loop {
            self.observer.on_progress(self.compute_progress());
            if self.observer.should_stop() {
                return Err(JobError::Stopped);
            }
            if self.completed_task_counts == self.task_counts {
                return Ok(());
            }
            let now = self.job.start_time.elapsed();
            // Progress 1 prevents a backup of a queued attempt, or when speculation is disabled.
            self.scheduler.check_speculation(now, |attempt| {
                let live_attempt = self
                    .running_attempts
                    .get(&attempt)
                    .filter(|_| is_speculative[attempt.task.kind]);
                live_attempt.map_or(1.0, |live_attempt| live_attempt.monitor.get_progress().into())
            });
            self.queued_launches.extend(self.scheduler.schedule_tasks(now));
            while self.running_attempts.len() < memory.thread_count
                // Maps and reduces never overlap, so all running attempts are of one kind.
                && let Some(launch) = self.queued_launches.pop_front_if(|launch| {
                    self.running_attempts.len() < max_running[launch.attempt.task.kind] as usize
                })
            {
                self.start_attempt(launch, scope)?;
            }
            if self.running_attempts.is_empty() && !self.scheduler.has_policy_wakeup() {
                return Err(JobError::Stalled);
            }
            let wakeup_time = self.scheduler.get_next_wakeup().unwrap_or(Duration::MAX);
            let timeout = wakeup_time.saturating_sub(now).clamp(MIN_WAIT, PROGRESS_INTERVAL);
            if let Ok((attempt, result)) = receiver.recv_timeout(timeout)
                && let Some(live_attempt) = self.running_attempts.remove(&attempt)
                && !live_attempt.is_killed
            {
                match result {
                    Ok(output) => self.handle_success(&live_attempt, output)?,
                    Err(cause) => self.handle_failure(&live_attempt, cause)?,
                }
            }
        }
    }

    fn start_attempt(&mut self, launch: Launch, scope: &'a Scope<'a, '_>) -> Result<()> {
        let AttemptId { task, number } = launch.attempt;
        let job_number = self.report.id.trim_start_matches("job_");
        let id =
            format!("attempt_{job_number}_{}_{:06}_{number}", task.kind.to_letter(), task.index);
        self.count_launch(&launch);

        let Self { job, code, committer, .. } = *self;
        let (host, sender) = (job.hosts.get_datanode(launch.host), self.sender.clone());
        let segments =
            (task.kind == TaskKind::Reduce).then(|| self.map_outputs.get_segments(task.index));
        let monitor = Arc::new(Monitor::default());
        let start_time = job.start_time.elapsed();
        let live_attempt = LiveAttempt {
            launch,
            id: id.clone(),
            start_time,
            monitor: monitor.clone(),
            is_killed: false,
        };
        thread::Builder::new().name(id.clone()).spawn_scoped(scope, move || {
            let context = AttemptContext { job, id, task, host, committer, monitor: &monitor };
            let result = catch_panic(|| match segments {
                Some(segments) => code.run_reduce(context, segments),
                None => code.run_map(context),
            });
            // The receiver is dropped once the job has failed.
            let _ = sender.send((launch.attempt, result));
        })?;
        self.running_attempts.insert(launch.attempt, live_attempt);
        Ok(())
    }

    fn count_launch(&mut self, launch: &Launch) {
        let counters: &[Counter] = match launch.locality {
            Some(Locality::NodeLocal) => &[Counter::TotalLaunchedMaps, Counter::DataLocalMaps],
            Some(Locality::RackLocal) => &[Counter::TotalLaunchedMaps, Counter::RackLocalMaps],
            Some(Locality::OffRack) => &[Counter::TotalLaunchedMaps, Counter::OtherLocalMaps],
            None => &[Counter::TotalLaunchedReduces],
        };
        counters.iter().for_each(|&counter| self.report.counters.add(counter, 1));
    }

    fn handle_success(&mut self, running: &LiveAttempt, output: AttemptOutput) -> Result<()> {
        let AttemptOutput { mut counters, segments } = output;
        let task = running.launch.attempt.task;
        self.finish_task(running.launch.attempt);
        let record_count = counters.get(match task.kind {
            TaskKind::Map => Counter::MapOutputRecords,
            TaskKind::Reduce => Counter::ReduceOutputRecords,
        });
        match segments {
            Some(segments) => self.map_outputs.add_segments(task.index, segments),
            None if record_count == 0 && self.job.config.lazy_output => {}
            None => self.committer.commit_part(&running.id, &self.job.format_part_name(task))?,
        }
        if self.code.has_side_effect_files() {
            self.committer.commit_side_effect_files(&running.id)?;
        }
        if task.kind == TaskKind::Reduce {
            counters.add(Counter::ShuffledMaps, self.task_counts.map as u64);
        }
        self.report.counters.merge(&counters);
        self.record_attempt(running, Ok(counters));
        self.verify_input_after_last_map(task)?;
        let max_counters = self.job.config.max_counters;
        if self.report.counters.count_custom() > max_counters {
            let cause = TaskError::TooManyCounters(max_counters);
            return Err(JobError::Task { attempt: running.id.clone(), cause });
        }
        Ok(())
    }

    /// Marks the task of `attempt` as complete, and kills its other attempts.
    fn finish_task(&mut self, attempt: AttemptId) {
        let completion = self.scheduler.report_success(self.job.start_time.elapsed(), attempt);
        for other in &completion.to_kill {
            self.kill_attempt(other.attempt, "another attempt finished first");
        }
        self.completed_task_counts[attempt.task.kind] += 1;
    }

    fn verify_input_after_last_map(&self, task: TaskId) -> Result<()> {
        if task.kind == TaskKind::Map && self.completed_task_counts.map == self.task_counts.map {
            input::verify_unchanged(self.job.client, self.job.input_files)?;
        }
        Ok(())
    }

    /// Ensures that the report lists every attempt that was started.
    fn kill_running_attempts(&mut self) {
        let live_attempts = self.running_attempts.iter().filter(|(_, running)| !running.is_killed);
        for attempt in Vec::from_iter(live_attempts.map(|(&attempt, _)| attempt)) {
            self.kill_attempt(attempt, "the job ended");
        }
    }

    fn kill_attempt(&mut self, attempt: AttemptId, reason: &str) {
        self.queued_launches.retain(|launch| launch.attempt != attempt);
        let Some(mut live_attempt) = self.running_attempts.remove(&attempt) else { return };
        live_attempt.is_killed = true;
        live_attempt.monitor.request_stop();
        self.record_attempt(&live_attempt, Err(reason.into()));
        self.running_attempts.insert(attempt, live_attempt);
    }

    /// Retries the task of `live_attempt` if `cause` and `max_attempts` allow it. Otherwise
    /// continues without the task, or fails the job if `max_failed_percent` is exceeded.
    fn handle_failure(&mut self, live_attempt: &LiveAttempt, cause: TaskError) -> Result<()> {
        let attempt = live_attempt.launch.attempt;
        let kind = attempt.task.kind;
        self.record_attempt(live_attempt, Err(cause.to_string()));
        let failure_count = self.failure_counts.entry(attempt.task).or_default();
        *failure_count += 1;
        if !cause.is_fatal() && *failure_count < self.job.config.max_attempts[kind] {
            self.scheduler.report_failure(attempt);
            return Ok(());
        }
        let percent = self.job.config.max_failed_percent[kind] as usize;
        self.failed_tasks[kind] += 1;
        let is_over_limit = self.failed_tasks[kind] * 100 > percent * self.task_counts[kind];
        // After an input change, other tasks may have read another version of the file.
        if is_over_limit || cause.is_input_change() {
            return Err(JobError::Task { attempt: live_attempt.id.clone(), cause });
        }
        self.observer.on_warning(&format!(
            "the output lacks the task of {}, which failed within failures.maxpercent={percent}",
            live_attempt.id
        ));
        self.finish_task(attempt);
        self.verify_input_after_last_map(attempt.task)
    }

    /// Adds `live_attempt` to the report. `result` holds its counters, or its failure or kill
    /// message.
    fn record_attempt(&mut self, live_attempt: &LiveAttempt, result: Result<Counters, String>) {
        let Launch { attempt: AttemptId { task, .. }, host, locality, .. } = live_attempt.launch;
        let failure = result.as_ref().err().cloned();
        if failure.is_some() {
            let counters = if live_attempt.is_killed { KILLED_COUNTERS } else { FAILED_COUNTERS };
            self.report.counters.add(counters[task.kind], 1);
        }
        let log = std::mem::take(&mut *live_attempt.monitor.lock_log());
        let attempt = Attempt {
            id: live_attempt.id.clone(),
            kind: task.kind,
            task: task.index,
            host: self.job.hosts.describe_host(host),
            locality,
            start_s: live_attempt.start_time.as_secs_f64(),
            end_s: self.job.start_time.elapsed().as_secs_f64(),
            counters: result.unwrap_or_default(),
            failure,
            killed: live_attempt.is_killed,
            status: log.status,
            log: String::from_utf8_lossy(&log.text).into_owned(),
        };
        self.observer.on_attempt_ended(&attempt);
        self.report.attempts.push(attempt);
    }

    fn compute_progress(&self) -> Progress {
        let [map, reduce] = TaskKind::ALL.map(|kind| {
            let mut task_progress = HashMap::new();
            for (attempt, live_attempt) in &self.running_attempts {
                if attempt.task.kind == kind && !live_attempt.is_killed {
                    let max_progress = task_progress.entry(attempt.task).or_insert(0.0);
                    *max_progress = live_attempt.monitor.get_progress().max(*max_progress);
                }
            }
            let total_progress =
                self.completed_task_counts[kind] as f32 + task_progress.values().sum::<f32>();
            total_progress / self.task_counts[kind].max(1) as f32
        });
        Progress { map, reduce }
    }
}
