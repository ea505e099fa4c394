//! The errors of listing and splitting a job's input.

use mini_dfs_scheduler::splits::{MAX_SPLITS, OffsetError};

/// A result whose default error is [`InputError`].
pub type Result<T, E = InputError> = std::result::Result<T, E>;

/// The error of an invalid or unreadable job input.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the error messages document the variants")]
pub enum InputError {
    #[error("No input paths specified in job")]
    NoPaths,
    #[error("Input path does not exist: {0}")]
    Missing(String),
    #[error("Input Pattern {0} matches 0 files")]
    NoMatch(String),
    #[error("Input path does not exist: {0} (jobs skip names that start with _ or .)")]
    Hidden(String),
    #[error(
        "Not a file: {0}; to read subdirectories, set mapreduce.input.fileinputformat.input.dir.recursive=true"
    )]
    Subdirectory(String),
    #[error("cannot read {path}: {cause}")]
    Unreadable { path: String, cause: String },
    #[error(
        "the input has more than {MAX_SPLITS} splits; raise mapreduce.input.fileinputformat.split.minsize"
    )]
    TooManySplits,
    #[error(transparent)]
    OutsideFile(#[from] OffsetError),
    #[error(transparent)]
    FileSystem(#[from] mini_dfs_client::Error),
}

impl InputError {
    pub(super) fn unreadable(path: &str, cause: impl ToString) -> Self {
        Self::Unreadable { path: path.to_owned(), cause: cause.to_string() }
    }
}
