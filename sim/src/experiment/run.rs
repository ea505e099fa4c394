//! Executes an experiment's runs on a pool of threads.
//!
//! Runs share no mutable state, and their results are consumed in run order, so the output is
//! independent of the number of threads.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::mpsc;
use std::thread;

use mini_dfs_scheduler::Policy;

use super::Experiment;
use crate::engine;
use crate::point::Point;
use crate::records::AttemptRecord;
use crate::report::{CsvRows, Group, Results, Run, RunCollector};
use crate::scenario::Scenario;
use crate::workload::Workload;

/// The maximum number of groups whose first seed keeps a timeline, which bounds a report's size.
const MAX_TIMELINES: usize = 48;

/// The number of progress steps per run.
const PROGRESS_STEPS: u64 = 200;

/// The parallelism, CSV outputs and progress callback of [`Experiment::run`].
#[derive(Default)]
pub struct RunOptions<'a> {
    /// The number of concurrent runs. The default is one per core.
    pub threads: Option<NonZeroUsize>,
    /// The writer for a CSV with a row for each job of each run.
    pub jobs_csv: Option<&'a mut dyn Write>,
    /// The writer for a CSV with a row for each task attempt of each run.
    pub tasks_csv: Option<&'a mut dyn Write>,
    /// A callback that periodically receives the completed fraction, from 0 to 1.
    pub progress: Option<&'a (dyn Fn(f64) + Sync)>,
}

/// An error in running an experiment.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// The list of policies is empty, or has a name that is unknown or repeated.
    #[error("policies: {0}")]
    Policies(String),
    /// There is no seed or no point.
    #[error("the experiment has no runs: `seeds` or `points` is empty")]
    Empty,
    /// A run could not start or finish.
    #[error("{run}: {cause}")]
    Failed {
        /// The run's policy, seed and swept settings.
        run: String,
        /// The cause of the failure.
        cause: String,
    },
    /// A CSV could not be written.
    #[error("cannot write CSV: {0}")]
    Csv(#[from] io::Error),
}

struct RunOutput {
    run: Run,
    jobs_csv: Option<CsvRows>,
    tasks_csv: Option<CsvRows>,
}

/// The state that the worker threads share.
struct Executor<'a> {
    experiment: &'a Experiment,
    run_count: usize,
    next_run: AtomicUsize,
    steps_done: AtomicU64,
    progress: Option<&'a (dyn Fn(f64) + Sync)>,
    has_jobs_csv: bool,
    has_tasks_csv: bool,
}

impl Experiment {
    /// Executes every run.
    ///
    /// # Errors
    /// Returns the error of the first run, in run order, that fails.
    pub fn run(&self, mut options: RunOptions<'_>) -> Result<Results, RunError> {
        self.validate_policies()?;
        let executor = Executor {
            experiment: self,
            run_count: self.points.len() * self.policies.len() * self.seeds.len(),
            next_run: AtomicUsize::new(0),
            steps_done: AtomicU64::new(0),
            progress: options.progress,
            has_jobs_csv: options.jobs_csv.is_some(),
            has_tasks_csv: options.tasks_csv.is_some(),
        };
        let thread_count = options.threads.or(thread::available_parallelism().ok());
        let mut runs = Vec::new();
        executor.execute_in_order(thread_count.map_or(1, usize::from), |output| {
            let outputs = [options.jobs_csv.as_deref_mut(), options.tasks_csv.as_deref_mut()];
            for (rows, writer) in [output.jobs_csv, output.tasks_csv].into_iter().zip(outputs) {
                if let (Some(rows), Some(writer)) = (rows, writer) {
                    rows.append_to(writer, runs.is_empty())?;
                }
            }
            runs.push(output.run);
            Ok(())
        })?;

        let mut runs = runs.into_iter();
        let mut groups = Vec::new();
        for point_index in 0..self.points.len() {
            for policy in &self.policies {
                let runs = runs.by_ref().take(self.seeds.len()).collect();
                groups.push(Group { point: point_index, policy: policy.clone(), runs });
            }
        }
        let (title, description) = (self.title.clone(), self.description.clone());
        let (axes, points) = (self.axes.clone(), self.points.clone());
        Ok(Results { title, description, axes, points, groups })
    }

    fn validate_policies(&self) -> Result<(), RunError> {
        let Some(point) = self.points.first().filter(|_| !self.seeds.is_empty()) else {
            return Err(RunError::Empty);
        };
        if self.policies.is_empty() {
            return Err(RunError::Policies("expected at least one policy name".into()));
        }
        for (index, name) in self.policies.iter().enumerate() {
            self.make_policy(name, &point.scenario)?;
            if self.policies[..index].contains(name) {
                return Err(RunError::Policies(format!("duplicate policy name {name:?}")));
            }
        }
        Ok(())
    }

    fn make_policy(&self, name: &str, scenario: &Scenario) -> Result<Box<dyn Policy>, RunError> {
        match self.custom_policies.iter().rfind(|entry| entry.0 == name) {
            Some((_, factory)) => Ok(factory(scenario)),
            None => engine::create_policy(name, scenario)
                .map_err(|error| RunError::Policies(error.to_string())),
        }
    }
}

impl Executor<'_> {
    /// Passes each result to `consume_output` in run order, stopping at the first error.
    fn execute_in_order(
        &self,
        thread_count: usize,
        mut consume_output: impl FnMut(RunOutput) -> Result<(), RunError>,
    ) -> Result<(), RunError> {
        let (sender, receiver) = mpsc::sync_channel(0);
        thread::scope(|scope| {
            for sender in vec![sender; thread_count.min(self.run_count)] {
                scope.spawn(move || {
                    let take_next_run = || self.next_run.fetch_add(1, Ordering::Relaxed);
                    let indices = std::iter::repeat_with(take_next_run)
                        .take_while(|&run| run < self.run_count);
                    // `send` fails after an error has dropped the receiver.
                    let mut outputs = indices.map(|run| (run, self.execute_run(run)));
                    outputs.all(|output| sender.send(output).is_ok())
                });
            }
            let (mut reorder_buffer, mut next_index) = (BTreeMap::new(), 0);
            for (run, output) in receiver {
                reorder_buffer.insert(run, output);
                while let Some(output) = reorder_buffer.remove(&next_index) {
                    consume_output(output?)?;
                    next_index += 1;
                }
            }
            Ok(())
        })
    }

    fn execute_run(&self, index: usize) -> Result<RunOutput, RunError> {
        let Experiment { points, policies, seeds, axes, .. } = self.experiment;
        let (group, seed_index) = (index / seeds.len(), index % seeds.len());
        let Point { labels, scenario, trace } = &points[group / policies.len()];
        let (policy, seed) = (&policies[group % policies.len()], seeds[seed_index]);
        let mut run_labels: Vec<_> = axes.iter().cloned().zip(labels.iter().cloned()).collect();
        run_labels.extend([("policy".into(), policy.clone()), ("seed".into(), seed.to_string())]);
        let to_error = |cause: String| {
            let parts = run_labels.iter().map(|(key, value)| format!("{key} {value}"));
            RunError::Failed { run: Vec::from_iter(parts).join(", "), cause }
        };

        let workload = Workload::new(scenario, trace.as_deref(), seed)
            .map_err(|error| to_error(error.to_string()))?;
        let has_timeline = seed_index == 0 && group < MAX_TIMELINES;
        let mut collector = RunCollector::new(scenario, &workload, has_timeline);
        let mut tasks_csv = self.has_tasks_csv.then(|| CsvRows::for_attempts(&run_labels));
        let tasks = workload.jobs.iter().map(|job| job.count_tasks(scenario.storage.block_size));
        let attempts_per_step = (tasks.sum::<u64>() / PROGRESS_STEPS).max(1);
        let (mut attempt_count, mut steps_left) = (0, PROGRESS_STEPS);
        let mut on_attempt = |attempt: &AttemptRecord| {
            collector.record_attempt(attempt);
            attempt_count += 1;
            if attempt_count == attempts_per_step && steps_left > 0 {
                (attempt_count, steps_left) = (0, steps_left - 1);
                self.report_progress(1);
            }
            if let Some(rows) = &mut tasks_csv {
                rows.add_attempt(&workload, attempt);
            }
        };
        let policy = self.experiment.make_policy(policy, scenario)?;
        let result = engine::run_workload(scenario, &workload, policy, seed, &mut on_attempt)
            .map_err(|error| to_error(error.to_string()))?;
        self.report_progress(steps_left);

        let build_jobs_csv = || CsvRows::from_jobs(&run_labels, scenario, &workload, &result);
        let jobs_csv = self.has_jobs_csv.then(build_jobs_csv);
        Ok(RunOutput { run: collector.into_run(seed, result), jobs_csv, tasks_csv })
    }

    fn report_progress(&self, steps: u64) {
        let done = self.steps_done.fetch_add(steps, Ordering::Relaxed) + steps;
        if let Some(progress) = self.progress {
            progress(done as f64 / (self.run_count as u64 * PROGRESS_STEPS) as f64);
        }
    }
}
