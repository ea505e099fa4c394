//! A running job's directory on the local file system.
//!
//! It holds a file with the job's id, which is locked while the job's process exists. A job that
//! cannot reach its cluster to clean up leaves the directory unlocked, as a killed job does.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::error::JobError;

pub const DIRECTORY_PREFIX: &str = "mini-dfs-job-v1.";
pub const LOCK_FILE: &str = "lock";
pub const PATHS_FILE: &str = "paths-v1.json";
pub const TASKS_DIRECTORY: &str = "tasks";

/// Locates a job's temporary files for cleanup by a later job, whose user and settings may differ.
#[derive(Serialize, Deserialize)]
pub struct JobPaths {
    pub user: String,
    pub staging_root: String,
    pub output: String,
}

/// A running job's local directory, which is deleted on drop.
pub struct LocalDirectory {
    directory: TempDir,
    lock: File,
}

impl LocalDirectory {
    pub fn create(parent: &Path, paths: &JobPaths) -> Result<Self, JobError> {
        let try_create = || {
            fs::create_dir_all(parent)?;
            let mut builder = tempfile::Builder::new();
            builder.prefix(DIRECTORY_PREFIX).permissions(Permissions::from_mode(0o700));
            let directory = builder.tempdir_in(parent)?;
            let lock = File::create(directory.path().join(LOCK_FILE))?;
            lock.lock()?;
            fs::write(directory.path().join(PATHS_FILE), serde_json::to_vec(paths)?)?;
            Ok(Self { directory, lock })
        };
        try_create().map_err(|cause| JobError::LocalDirectory { parent: parent.to_owned(), cause })
    }

    /// Writes `job_id` to the lock file. Call it before creating any file named after the id, so
    /// that cleanup finds those files whenever the job is killed.
    pub fn record_job_id(&self, job_id: &str) -> io::Result<()> {
        self.lock.write_all_at(job_id.as_bytes(), 0)
    }

    /// Releases the lock and keeps the directory, so that the next job cleans it up.
    pub fn keep_for_cleanup(mut self) {
        self.directory.disable_cleanup(true);
    }

    /// Returns the directory for the tasks' files. The caller must create it.
    pub fn get_tasks_directory(&self) -> PathBuf {
        self.directory.path().join(TASKS_DIRECTORY)
    }
}
