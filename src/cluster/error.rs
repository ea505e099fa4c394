//! The error type for starting and controlling a cluster.

use std::io;
use std::path::{Path, PathBuf};

/// An error from starting or controlling a cluster.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ClusterError {
    /// The store cannot be opened or served.
    #[error("cannot serve the store in {}: {cause}", dir.display())]
    Open {
        /// The requested directory.
        dir: PathBuf,
        /// The underlying error.
        cause: io::Error,
    },
    /// The cluster has no datanode with this name.
    #[error("the cluster has no datanode named {0}")]
    UnknownDatanode(String),
    /// The cluster has no rack with this name.
    #[error("the cluster has no rack named {0}")]
    UnknownRack(String),
    /// A call to the namenode failed.
    #[error(transparent)]
    Client(#[from] mini_dfs_client::Error),
    /// The cluster can no longer persist data.
    #[error("the cluster has failed: {0}")]
    Failed(String),
    /// Any other I/O error.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl ClusterError {
    pub(crate) fn map_open_error(dir: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Open { dir: dir.to_owned(), cause }
    }
}
