//! A running job's staging directory, `STAGING/USER/.staging/JOB`.
//!
//! Its `job.json` is the job's report at submission, with the settings and the splits.

use std::time::SystemTime;

use mini_dfs_client::{Client, CreateOptions, Error, FileWriter, path};
use mini_dfs_history::JobReport;

use super::error::Result;
use super::history::{self, DEFAULT_ROOT, History};
use super::local_directory::LocalDirectory;

const JOB_FILE: &str = "job.json";
/// The owner-only mode of a user's directories, since reports contain settings and logs.
const PRIVATE_DIRECTORY_MODE: u16 = 0o700;
const PRIVATE_FILE_MODE: u16 = 0o600;
/// The mode of a directory that all users share: world-writable and sticky, like `/tmp`.
const SHARED_DIRECTORY_MODE: u16 = 0o1777;
/// The maximum sequence number in a job id, which distinguishes jobs with the same timestamp.
const MAX_SEQUENCE: u32 = 9999;

/// A job's id and its staging directory.
pub struct StagingDirectory<'a> {
    history: &'a History<'a>,
    pub job_id: String,
    /// The directory's path. The caller must delete it when the job succeeds or fails.
    pub path: String,
}

impl<'a> StagingDirectory<'a> {
    /// Allocates a job id by exclusively creating its job file, which is returned open.
    pub fn create(history: &'a History, local: &LocalDirectory) -> Result<(Self, FileWriter)> {
        let (client, parent) = (history.client, get_staging_parent(history));
        let status = client.status(&parent)?;
        if status.is_none() {
            create_shared_ancestors(client, &parent)?;
            client.mkdirs_with_mode(&parent, PRIVATE_DIRECTORY_MODE, true)?;
        } else if status.is_some_and(|status| status.permission & 0o077 != 0) {
            // Reset the mode as Hadoop does, since `parent` holds a chain's intermediate data.
            client.set_permission(&parent, PRIVATE_DIRECTORY_MODE)?;
        }
        let now_ms = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
        let id_ms = history.get_next_id_ms(now_ms as u64)?;
        let mut sequence = 1;
        loop {
            let staging_directory = Self::new(history, format!("job_{id_ms}_{sequence:04}"));
            local.record_job_id(&staging_directory.job_id)?;
            match staging_directory.create_private_file(JOB_FILE) {
                Ok(file) => return Ok((staging_directory, file)),
                Err(error) if is_conflict(&error) && sequence < MAX_SEQUENCE => sequence += 1,
                Err(error) => return Err(error.into()),
            }
        }
    }

    pub fn new(history: &'a History, job_id: String) -> Self {
        Self { history, path: path::join(&get_staging_parent(history), &job_id), job_id }
    }

    pub fn read_job_file(&self) -> Result<JobReport> {
        let path = path::join(&self.path, JOB_FILE);
        history::parse_report(self.history.client.open(&path)?, &path)
    }

    /// Creates a file that is private even if the directory has a wider mode.
    fn create_private_file(&self, name: &str) -> Result<FileWriter, Error> {
        let (permission, unmasked) = (Some(PRIVATE_FILE_MODE), Some(PRIVATE_FILE_MODE));
        let options = CreateOptions { permission, unmasked, replicate: true, ..Default::default() };
        self.history.client.create(&path::join(&self.path, name), &options)
    }

    /// Writes `report` in the staging directory, and then renames it into the history atomically.
    pub fn save_report(&self, report: &JobReport) -> Result<()> {
        let (client, name) =
            (self.history.client, format!("history.{:08x}", rand::random::<u32>()));
        history::write_report(self.create_private_file(&name)?, report)?;
        client.mkdirs_with_mode(&self.history.get_directory(), PRIVATE_DIRECTORY_MODE, true)?;
        let history_path = self.history.get_report_path(&self.job_id);
        Ok(client.rename(&path::join(&self.path, &name), &history_path, false)?)
    }
}

fn get_staging_parent(history: &History) -> String {
    path::join(&history.user_directory, ".staging")
}

/// Creates the missing ancestors of `private_path`, with modes that let other users run jobs too.
fn create_shared_ancestors(client: &Client, private_path: &str) -> Result<(), Error> {
    for (end, _) in private_path.match_indices('/').skip(1) {
        let directory = &private_path[..end];
        if client.status(directory)?.is_none() {
            client.mkdirs(directory)?;
            if format!("{DEFAULT_ROOT}/").starts_with(&private_path[..=end]) {
                client.set_permission(directory, SHARED_DIRECTORY_MODE)?;
            }
        }
    }
    Ok(())
}

fn is_conflict(error: &Error) -> bool {
    matches!(error, Error::AlreadyExists(_))
        || error.remote_class() == Some(mini_dfs_protocol::ExceptionClass::AlreadyBeingCreated)
}
