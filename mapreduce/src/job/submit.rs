//! Runs a job from submission to commit, with the steps in Hadoop's order.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Instant;

use mini_dfs_client::{Client, Error, path};
use mini_dfs_history::JobReport;

use super::chain::{Chain, Stage};
use super::committer::{self, OutputCommitter, OutputPath};
use super::error::{JobError, Result};
use super::history::{self, History};
use super::hosts::Hosts;
use super::local_directory::{JobPaths, LocalDirectory};
use super::observer::Observer;
use super::staged_job::StagedJob;
use super::staging::StagingDirectory;
use super::tasks::TaskCode;
use super::{cleanup, driver};
use crate::config::{Api, JobConfig};
use crate::input::{self, InputFile, InputFormat};
use crate::shuffle::RunBudget;
use crate::{files, unsupported};

/// A job's paths and settings, without its code.
pub struct Submission {
    pub chain: Chain,
    pub inputs: Vec<String>,
    pub output: Option<String>,
    pub overwrite: bool,
    pub api: Api,
}

impl Submission {
    pub fn new(chain: Chain) -> Self {
        Self { chain, inputs: Vec::new(), output: None, overwrite: false, api: Api::New }
    }

    /// Validates the settings of every job of the chain, and returns the first job's input files.
    fn find_inputs(&self, client: &Client, output: &OutputPath) -> Result<Vec<Arc<InputFile>>> {
        let configs = self.chain.iter_stages().map(|stage| JobConfig::new(stage.merge_settings()));
        let configs = configs.collect::<Result<Vec<_>, _>>()?;
        let inputs = input::find_files(client, &self.inputs, &configs[0].input)?;
        inputs.iter().try_for_each(|file| output.check_excludes_input(&file.status.path))?;
        for path in self.chain.iter_stages().flat_map(|stage| &stage.side_files) {
            output.check_excludes_input(&files::resolve_path(client, path)?)?;
        }
        Ok(inputs)
    }

    pub fn run(
        mut self,
        code: &mut dyn TaskCode,
        client: &Client,
        observer: &mut dyn Observer,
    ) -> Result<JobReport> {
        let start_time = Instant::now();
        for stage in self.chain.iter_stages() {
            unsupported::check_settings(&stage.merge_settings(), self.api)?;
        }
        let mut config = JobConfig::new(self.chain.last_stage.merge_settings())?;
        let history = History::new(client, &config.settings)?;
        // Clean up before the output check, to restore an output that a killed job was replacing.
        cleanup::clean_up_killed_jobs(client, &config, observer);
        let output = self.output.as_deref();
        let output = OutputPath::validate(client, output, self.overwrite, config.marks_success)?;
        let input_files = self.find_inputs(client, &output)?;
        output.check_replaceable()?;
        self.chain.load_side_files(client)?;
        config.side_files = self.chain.last_stage.side_file_contents.clone();
        if let Api::Old { maps } = self.api
            && config.input.format != InputFormat::CombineText
        {
            let total_bytes = input_files.iter().map(|file| file.status.length).sum();
            config.input.limits = config.input.limits.with_goal_size(maps, total_bytes);
        }

        let staging_root = History::resolve_root(client, &config.settings)?;
        let user = client.user().to_owned();
        let paths = JobPaths { user, staging_root, output: output.qualified_path.clone() };
        // `local_directory` outlives the staging directory, since a later cleanup reads its paths.
        let local_directory = LocalDirectory::create(&config.spill_directory, &paths)?;

        let (staging, job_file) = match StagingDirectory::create(&history, &local_directory) {
            // The namenode may have created the staging directory before it stopped responding.
            Err(error @ JobError::FileSystem(Error::Namenode { .. })) => {
                local_directory.keep_for_cleanup();
                return Err(error);
            }
            result => result?,
        };
        let stage_and_run = || {
            output.check_excludes_input(&staging.path)?;
            // A chain's staging directory holds only the last job's input, so ids follow run order.
            if let Some((chain, mut earlier_code)) = self.chain.take_earlier_jobs() {
                drop(config);
                job_file.close()?;
                let staged_input = path::join(&staging.path, "input");
                let inputs = std::mem::replace(&mut self.inputs, vec![staged_input.clone()]);
                let earlier_jobs = Self { inputs, output: Some(staged_input), ..Self::new(chain) };
                earlier_jobs.run(&mut *earlier_code, client, observer)?;
                let report = self.run(code, client, observer)?;
                return Ok(JobReport { elapsed_s: start_time.elapsed().as_secs_f64(), ..report });
            }
            let maps = input::compute_map_inputs(client, &input_files, &config.input)?;
            let job = StagedJob {
                client,
                id: &staging.job_id,
                output: &output.qualified_path,
                api: self.api,
                budget: RunBudget::new(config.memory.run_bytes),
                idle_buffers: Default::default(),
                config,
                local_directory: &local_directory,
                input_files: &input_files,
                hosts: Hosts::discover_hosts(client, &maps),
                maps,
                start_time,
            };
            code.prepare(&job)?;
            let Stage { name, policy, .. } = self.chain.last_stage;
            let mut report = JobReport { name, inputs: self.inputs, ..job.create_report() };
            history::write_report(job_file, &report)?;
            observer.on_submitted(&report);

            let result = OutputCommitter::set_up(&output, job.id).and_then(|committer| {
                driver::run_tasks(&job, code, &committer, policy, &mut report, observer)?;
                committer.commit_job()
            });
            report.elapsed_s = start_time.elapsed().as_secs_f64();
            report.failure = result.as_ref().err().map(JobError::to_string);
            if let Err(error) = staging.save_report(&report) {
                observer.on_warning(&format!("cannot save the report of {}: {error}", report.id));
            } else if let Err(error) = history.delete_expired(&report.id) {
                observer.on_warning(&format!("cannot delete expired job history: {error}"));
            }
            result.map(|()| report)
        };
        // A policy or an observer may panic.
        let result = panic::catch_unwind(AssertUnwindSafe(stage_and_run));
        let cleanup_result = match result {
            Ok(Err(JobError::RestoreFailed { .. })) => Ok(()),
            _ => committer::clean_up_output(client, &output.qualified_path, &staging.job_id),
        };
        // The staging directory is deleted last: it proves that a killed job ran on this cluster.
        let remove_staging = |()| Ok(files::remove_directory(client, &staging.path)?);
        if let Err(error) = cleanup_result.and_then(remove_staging) {
            local_directory.keep_for_cleanup();
            let job_id = &staging.job_id;
            observer.on_warning(&format!(
                "cannot delete the temporary files of {job_id}: {error}; the next job retries the cleanup"
            ));
        }
        result.unwrap_or_else(|payload| panic::resume_unwind(payload))
    }
}
