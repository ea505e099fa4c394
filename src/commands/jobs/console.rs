//! Reports job progress on stderr: as a progress bar on a terminal, otherwise as log lines.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use mini_dfs::mapreduce::{Attempt, JobError, JobReport, Observer, Progress};

use crate::commands::format::format_log_line;
use crate::commands::stderr::print_diagnostic;
use crate::commands::{progress, site};

/// The interval at which Hadoop's client polls job progress.
const LOG_INTERVAL: Duration = Duration::from_secs(1);
const LOGGER: &str = "mapreduce.Job";

pub struct Console {
    bar: ProgressBar,
    interrupt_flag: Arc<AtomicBool>,
    /// Whether lines start with a timestamp, a level and a logger name.
    uses_hadoop_format: bool,
    shows_logs: bool,
    job_id: Option<String>,
    has_reducers: bool,
    /// The last logged map and reduce percentages, and the time of that line.
    last_progress: Option<([u64; 2], Instant)>,
}

impl Console {
    pub fn new(interrupt_flag: Arc<AtomicBool>) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {msg}");
        Self {
            bar: progress::create_bar(100).with_style(style.expect("the template is valid")),
            uses_hadoop_format: site::is_active(),
            ..Self::with_hadoop_format(interrupt_flag, false)
        }
    }

    /// Creates a console in Hadoop's log format. `shows_logs` prints each finished attempt's log.
    pub fn with_hadoop_format(interrupt_flag: Arc<AtomicBool>, shows_logs: bool) -> Self {
        Self {
            bar: ProgressBar::hidden(),
            interrupt_flag,
            uses_hadoop_format: true,
            shows_logs,
            job_id: None,
            has_reducers: true,
            last_progress: None,
        }
    }

    pub fn report_success(&self, job: &JobReport) {
        self.bar.finish_and_clear();
        let duration = format!(" in {:.2} s", job.elapsed_s);
        let suffix = if self.uses_hadoop_format { "" } else { &duration };
        self.log(format_args!("Job {} completed successfully{suffix}", job.id));
        self.log(&job.counters);
    }

    /// Logs the failure of a submitted job. Returns `false` if the job was never submitted.
    pub fn report_failure(&self, error: &JobError) -> bool {
        let Some(id) = &self.job_id else { return false };
        let state = if matches!(error, JobError::Stopped) { "KILLED" } else { "FAILED" };
        // The error's other lines were printed when the attempt ended.
        let error = error.to_string();
        let first_line = error.lines().next().unwrap_or_default();
        self.log(format_args!("Job {id} failed with state {state} due to: {first_line}"));
        self.log(format_args!("To list its attempts and logs, run: mini-dfs jobs {id}"));
        true
    }

    fn log(&self, message: impl Display) {
        match self.uses_hadoop_format {
            true => print_diagnostic(format_log_line("INFO", LOGGER, message)),
            false => self.bar.suspend(|| print_diagnostic(message)),
        }
    }
}

impl Observer for Console {
    fn on_submitted(&mut self, job: &JobReport) {
        self.job_id = Some(job.id.clone());
        self.has_reducers = job.reducers > 0;
        self.log(format_args!("number of splits:{}", job.splits.len()));
        self.log(format_args!("Running job: {}", job.id));
    }

    fn on_progress(&mut self, progress: Progress) {
        let percents @ [map, reduce] =
            [progress.map, progress.reduce].map(|fraction| (fraction * 100.0).round() as u64);
        let overall_percent = if self.has_reducers { (map + reduce) / 2 } else { map };
        let line = format!("map {map}% reduce {reduce}%");
        if !self.bar.is_hidden() {
            self.bar.set_position(overall_percent);
            return self.bar.set_message(line);
        }
        let is_phase_end = map == 100 && reduce % 100 == 0;
        let is_due = |(last_percents, logged_at): ([u64; 2], Instant)| {
            last_percents != percents && (is_phase_end || logged_at.elapsed() >= LOG_INTERVAL)
        };
        if self.last_progress.is_none_or(is_due) {
            self.last_progress = Some((percents, Instant::now()));
            self.log(format_args!(" {line}"));
        }
    }

    fn on_attempt_ended(&mut self, attempt: &Attempt) {
        if let Some(cause) = attempt.failure.as_ref().filter(|_| !attempt.killed) {
            self.log(format_args!("Task Id : {}, Status : FAILED\n{cause}", attempt.id));
        }
        if self.shows_logs && !attempt.log.is_empty() {
            self.log(format_args!("Log of {}:\n{}", attempt.id, attempt.log.trim_end()));
        }
    }

    fn on_warning(&mut self, message: &str) {
        match self.uses_hadoop_format {
            true => print_diagnostic(format_log_line("WARN", LOGGER, message)),
            false => self.log(format_args!("mini-dfs: warning: {message}")),
        }
    }

    fn should_stop(&mut self) -> bool {
        self.interrupt_flag.load(Ordering::Relaxed)
    }
}
