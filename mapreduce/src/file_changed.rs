//! The error for an input file that changes during a job.

/// The source of an `InvalidData` I/O error, so the attempt is not retried.
#[derive(Debug, thiserror::Error)]
#[error("the file was modified, replaced or deleted during the job")]
pub struct FileChanged;
