//! The failures of a write pipeline, as one datanode observes them.

use std::io;

use mini_dfs_protocol::messages::{BlockOpResponse, PipelineAck};

use crate::DatanodeError;

pub(crate) type Result<T, E = PipelineError> = std::result::Result<T, E>;

/// The reason that a block receiver stopped.
#[derive(Debug, thiserror::Error)]
pub enum PipelineError {
    /// A datanode of the local pipeline failed.
    #[error("{cause}")]
    Local {
        /// The failed datanode's index in the local pipeline.
        index: usize,
        /// The failed datanode's error.
        cause: DatanodeError,
    },
    /// The data of the packet with this sequence number does not match its checksums.
    #[error("checksum mismatch in packet with seqno {0}")]
    Checksum(i64),
    /// The connection to the client or the previous datanode failed.
    #[error("upstream connection failed: {0}")]
    Upstream(io::Error),
    /// The connection to the next datanode failed.
    #[error("downstream connection failed: {0}")]
    Downstream(io::Error),
    /// A downstream datanode sent this error ack.
    #[error("error ack for packet {} with statuses {:?}", .0.seqno, .0.replies)]
    ErrorAck(PipelineAck),
    /// The pipeline setup failed, on this datanode or a downstream one, with this response.
    #[error("{}", describe_response(.0))]
    Setup(Box<BlockOpResponse>),
}

impl PipelineError {
    /// Returns a function that attributes an error to the local datanode at `index`.
    pub fn at_index<E: Into<DatanodeError>>(index: usize) -> impl Fn(E) -> Self {
        move |cause| Self::Local { index, cause: cause.into() }
    }

    /// Returns the `PipelineError` that `error` wraps, or else an upstream connection error.
    pub(super) fn from_upstream(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Upstream)
    }
}

impl From<io::Error> for PipelineError {
    fn from(cause: io::Error) -> Self {
        Self::at_index(0)(cause)
    }
}

fn describe_response(response: &BlockOpResponse) -> String {
    match response.first_bad_link() {
        "" => response.message().to_owned(),
        address => format!("datanode {address}: {}", response.message()),
    }
}
