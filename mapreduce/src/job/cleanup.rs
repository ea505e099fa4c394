//! Deletes the temporary files of killed jobs, and adds those jobs to the history.
//!
//! A job is considered killed if the lock file in its local directory is not locked. Unlike a
//! timeout, this never matches a slow or suspended job.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use mini_dfs_client::{Client, Error, Settings, local};

use super::committer::clean_up_output;
use super::error::{JobError, Result};
use super::history::{self, History};
use super::local_directory::{DIRECTORY_PREFIX, JobPaths, LOCK_FILE, PATHS_FILE, TASKS_DIRECTORY};
use super::observer::Observer;
use super::staging::StagingDirectory;
use crate::config::JobConfig;

/// The retention period of a killed job's local directory if no later job runs on its cluster.
const RETENTION_PERIOD: Duration = Duration::from_hours(30 * 24);

/// Cleans up each killed job of this OS user whose local directory is in `config.spill_directory`.
pub fn clean_up_killed_jobs(client: &Client, config: &JobConfig, observer: &mut dyn Observer) {
    let (user, settings) = (rustix::process::geteuid().as_raw(), &config.settings);
    for entry in fs::read_dir(&config.spill_directory).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(DIRECTORY_PREFIX.as_bytes())
            && entry.metadata().is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == user)
            && let Ok(lock) =
                File::options().read(true).write(true).open(entry.path().join(LOCK_FILE))
            && lock.try_lock().is_ok()
            && let Err(error) = clean_up_local_directory(&entry.path(), &lock, client, settings)
        {
            observer.on_warning(&format!("cannot delete a killed job's files: {error}"));
        }
    }
}

fn clean_up_local_directory(
    directory: &Path,
    lock: &File,
    client: &Client,
    settings: &Settings,
) -> Result<()> {
    let job_id = io::read_to_string(lock)?;
    // If the id is empty, the job may be about to acquire the lock.
    let mut ran_on_this_cluster = false;
    if !job_id.is_empty() {
        // Version 0.1.0 recorded no paths.
        let json = fs::read(directory.join(PATHS_FILE)).unwrap_or_default();
        let paths = serde_json::from_slice(&json).ok();
        let result = clean_up_job_files(client, settings, job_id, paths);
        remove_if_exists(&directory.join(TASKS_DIRECTORY))?;
        ran_on_this_cluster = result?;
    }
    let is_expired = |time: SystemTime| time.elapsed().is_ok_and(|age| age > RETENTION_PERIOD);
    if ran_on_this_cluster || is_expired(lock.metadata()?.modified()?) {
        remove_if_exists(directory)?;
    }
    Ok(())
}

/// Deletes a killed job's staging and output files. Returns whether it ran on `client`'s cluster.
fn clean_up_job_files(
    client: &Client,
    settings: &Settings,
    job_id: String,
    paths: Option<JobPaths>,
) -> Result<bool> {
    let (mut client, mut settings) = (client.clone(), settings.clone());
    if let Some(JobPaths { user, staging_root, output }) = &paths {
        settings.set(history::ROOT_KEY, staging_root);
        if user != client.user() {
            client = client.as_user(user);
        }
        // The job's cluster may no longer exist, as with a `MiniCluster`.
        if local::strip_scheme(output).is_some() {
            clean_up_output(&client, output, &job_id)?;
        }
    }
    let history = History::new(&client, &settings)?;
    let staging_directory = StagingDirectory::new(&history, job_id);
    if client.status(&staging_directory.path)?.is_none() {
        return Ok(false);
    }
    let has_paths = paths.is_some();
    let report = match staging_directory.read_job_file() {
        Ok(report) => Some(report),
        // The job or its cluster was killed while the file was being written.
        Err(JobError::InvalidReport { .. }) => None,
        Err(JobError::FileSystem(Error::NotFound(_) | Error::Read { .. })) if has_paths => None,
        Err(JobError::Io(_)) if has_paths => None,
        Err(error) => return Err(error),
    };
    let recorded_output = paths.as_ref().map(|paths| &paths.output);
    if let Some(output) = recorded_output.or(report.as_ref().map(|report| &report.output)) {
        clean_up_output(&client, output, &staging_directory.job_id)?;
    }
    if let Some(mut report) = report {
        report.failure = Some("the job process was killed, or the namenode stopped".into());
        match staging_directory.save_report(&report) {
            Err(JobError::FileSystem(Error::AlreadyExists(_))) => {}
            result => result?,
        }
    }
    client.delete(&staging_directory.path, true)?;
    Ok(true)
}

fn remove_if_exists(directory: &Path) -> io::Result<()> {
    match fs::remove_dir_all(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        result => result,
    }
}
