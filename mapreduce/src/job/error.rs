//! The error type of job submission and execution.

use std::io;
use std::path::PathBuf;

use mini_dfs_config::SettingError;

use crate::input::InputError;
use crate::task::TaskError;

/// A result whose default error is [`JobError`].
pub type Result<T, E = JobError> = std::result::Result<T, E>;

/// The error of a rejected or failed job. Except after `RestoreFailed`, the output path is
/// unchanged.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the error messages document the variants")]
pub enum JobError {
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Input(#[from] InputError),
    #[error("Output directory not set")]
    OutputNotSet,
    #[error("Output directory {0} already exists")]
    OutputExists(String),
    #[error("the root directory cannot be a job's output")]
    OutputIsRoot,
    #[error("cannot replace {output}: the directory contains the job's own input {input}")]
    OutputContainsInput { output: String, input: String },
    #[error(
        "{0} is not a job's output, expected a directory with _SUCCESS; delete the path before the job"
    )]
    NotAnOutput(String),
    #[error(
        "cannot replace {output}: entry {entry} has neither a part file name nor a valid job marker; move the entry or delete the directory"
    )]
    OutputHasForeignEntry { output: String, entry: String },
    #[error("cannot replace {output} and keep its owner, permissions and attributes: {cause}")]
    OutputAttributes { output: String, cause: io::Error },
    #[error("sampling the keys failed: {0}")]
    Sampling(TaskError),
    #[error(
        "cannot create a directory in {parent}: {cause}; set mapreduce.cluster.local.dir to a writable directory"
    )]
    LocalDirectory { parent: PathBuf, cause: io::Error },
    #[error("cannot ship {name} to the tasks: {cause}")]
    SideFile { name: String, cause: io::Error },
    #[error("no finished job {0} in the history; list the job ids with `mini-dfs jobs`")]
    UnknownJob(String),
    #[error("{path} is not a valid job report: {cause}")]
    InvalidReport { path: String, cause: io::Error },
    #[error("{attempt} failed: {cause}")]
    Task { attempt: String, cause: TaskError },
    #[error("the scheduling policy launched no pending task although all slots are free")]
    Stalled,
    #[error("the job was stopped")]
    Stopped,
    #[error("cannot replace the output: {cause}; the previous output is in {backup_path}")]
    RestoreFailed { backup_path: String, cause: mini_dfs_client::Error },
    #[error(transparent)]
    FileSystem(#[from] mini_dfs_client::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
}
