//! The errors of a task attempt, and which of them are retried.

use std::io;
use std::panic::{self, AssertUnwindSafe};

use crate::file_changed::FileChanged;
use crate::records::ReadError;

/// A result whose default error is [`TaskError`].
pub type Result<T, E = TaskError> = std::result::Result<T, E>;

/// The error of a failed task attempt.
#[derive(Debug, thiserror::Error)]
pub enum TaskError {
    /// The split could not be read.
    #[error("cannot read {path}: {cause}")]
    Input {
        /// The split's file.
        path: String,
        /// The underlying error.
        cause: ReadError,
    },
    /// Map output could not be spilled or read back.
    #[error("cannot shuffle the map output: {0}")]
    Shuffle(io::Error),
    /// A part file could not be written.
    #[error("cannot write the output: {0}")]
    Output(io::Error),
    /// User code returned an error.
    #[error("{0}")]
    UserCode(Box<dyn std::error::Error + Send + Sync>),
    /// A streaming job's command failed.
    #[error(transparent)]
    Command(#[from] CommandError),
    /// User code panicked.
    #[error("panicked: {0}")]
    Panic(String),
    /// User code created more counters than the given limit.
    #[error("counter count exceeds the limit: mapreduce.job.counters.max is {0}")]
    TooManyCounters(usize),
    /// The job is ending, so the attempt stopped early.
    #[error("the attempt was stopped")]
    Stopped,
}

/// The failure of a streaming command.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct CommandError {
    pub(crate) message: String,
    pub(crate) is_fatal: bool,
}

impl TaskError {
    pub(crate) fn is_input_change(&self) -> bool {
        matches!(self, Self::Input { cause: ReadError::Io(cause), .. }
            if cause.get_ref().is_some_and(|cause| cause.is::<FileChanged>()))
    }

    /// Whether the error is non-retryable, as it is for input that is not text.
    pub(crate) fn is_fatal(&self) -> bool {
        match self {
            Self::Input { cause: ReadError::Io(cause), .. } => {
                cause.kind() == io::ErrorKind::InvalidData
            }
            Self::Input { .. } => true,
            Self::Command(error) => error.is_fatal,
            Self::TooManyCounters(_) | Self::Stopped => true,
            Self::Shuffle(_) | Self::Output(_) | Self::UserCode(_) | Self::Panic(_) => false,
        }
    }
}

/// Converts an I/O error to a shuffle error. Tasks wrap input and output errors explicitly.
impl From<io::Error> for TaskError {
    fn from(error: io::Error) -> Self {
        Self::Shuffle(error)
    }
}

/// Runs `user_code`, converting a panic to [`TaskError::Panic`].
pub fn catch_panic<T>(user_code: impl FnOnce() -> Result<T, TaskError>) -> Result<T, TaskError> {
    panic::catch_unwind(AssertUnwindSafe(user_code)).unwrap_or_else(|payload| {
        let owned_message = payload.downcast_ref::<String>().map(String::as_str);
        let message = payload.downcast_ref::<&str>().copied().or(owned_message);
        Err(TaskError::Panic(message.unwrap_or("no message").to_owned()))
    })
}
