//! A task attempt's working directory, and the environment in which its commands run.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use mini_dfs_history::Counters;

use super::environment::build_variables;
use super::program;
use super::spec::JobSpec;
use super::stderr::Reporter;
use crate::job::staged_job::StagedJob;
use crate::job::tasks::AttemptContext;
use crate::task::{Result, TaskError};

/// The total size of a job's task logs in its history, unless a per-task limit is set.
const JOB_LOG_BYTES: usize = 32 << 20;
const MIN_LOG_BYTES: usize = 1 << 10;
const MAX_LOG_BYTES: usize = 1 << 20;

/// The working directory and the environment of one attempt. Dropping it deletes the directory.
pub struct TaskWorkDir<'a> {
    pub spec: &'a JobSpec,
    /// The `PATH` for resolving programs. As in Hadoop, `-cmdenv PATH` does not affect it.
    pub search_path: OsString,
    pub path: PathBuf,
    pub context: &'a AttemptContext<'a>,
    pub variables: BTreeMap<String, OsString>,
}

/// Returns the directory that holds the localized side files of `job`.
pub fn get_side_file_directory(job: &StagedJob) -> PathBuf {
    job.local_directory.get_tasks_directory().join("shipped")
}

impl<'a> TaskWorkDir<'a> {
    pub fn new(spec: &'a JobSpec, context: &'a AttemptContext<'a>) -> Result<Self> {
        let job = context.job;
        let path = job.local_directory.get_tasks_directory().join(&context.id);
        let task_variables = spec.config.task_variables[context.task.kind].expand(&path);
        let search_path =
            task_variables.get("PATH").map_or_else(program::get_search_path, OsString::from);
        let task_variables = task_variables.into_iter().map(|(name, value)| (name, value.into()));
        let mut variables: BTreeMap<_, _> =
            task_variables.chain(build_variables(spec, context)).collect();
        variables.insert("TMPDIR".into(), path.join("tmp").into());
        variables.insert("PWD".into(), path.clone().into());
        let work_dir = Self { spec, search_path, context, path, variables };
        work_dir.create_directory(&get_side_file_directory(job)).map_err(|error| {
            let path = work_dir.path.display();
            TaskError::UserCode(format!("cannot create working directory {path}: {error}").into())
        })?;
        Ok(work_dir)
    }

    /// Creates the directory, with a `tmp` subdirectory and a symlink to each side file.
    fn create_directory(&self, side_file_directory: &Path) -> io::Result<()> {
        fs::create_dir(&self.path)?;
        for entry in fs::read_dir(side_file_directory)? {
            let entry = entry?;
            std::os::unix::fs::symlink(entry.path(), self.path.join(entry.file_name()))?;
        }
        fs::create_dir_all(self.path.join("tmp"))
    }

    /// Returns the cause of the failure of the command `argv`, if a retry cannot fix it.
    pub fn diagnose_failure(&self, argv: &[String]) -> Option<String> {
        let task_search_path = self.variables.get("PATH").unwrap_or(&self.search_path);
        program::diagnose_failure(argv, &self.path, &self.search_path, task_search_path)
    }

    pub fn find_modified_side_file(&self) -> Option<&str> {
        let directory = get_side_file_directory(self.context.job);
        let file = self.spec.side_files.iter().find(|file| file.has_changed(&directory))?;
        Some(&file.name)
    }

    pub fn create_reporter(&self) -> Reporter<'a> {
        let job = self.context.job;
        let task_share = JOB_LOG_BYTES / (job.maps.len() + job.config.reducer_count as usize);
        let default_log_bytes = task_share.clamp(MIN_LOG_BYTES, MAX_LOG_BYTES);
        Reporter {
            prefix: &self.spec.config.reporter_prefix,
            secrets: &self.spec.secrets,
            monitor: self.context.monitor,
            max_counters: job.config.max_counters,
            max_log_bytes: self.spec.config.max_log_bytes.unwrap_or(default_log_bytes),
            counters: Counters::default(),
            log: Vec::new(),
        }
    }
}

impl Drop for TaskWorkDir<'_> {
    fn drop(&mut self) {
        // If this deletion fails, the files are deleted with the job's local directory.
        let _ = fs::remove_dir_all(&self.path);
    }
}
