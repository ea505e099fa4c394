//! The errors of a datanode, and their data-transfer statuses.

use std::io;
use std::ops::Range;

use mini_dfs_protocol::messages::Status;
use mini_dfs_protocol::{BlockId, GenerationStamp};
use rustix::io::Errno;

pub(crate) type Result<T, E = DatanodeError> = std::result::Result<T, E>;

/// The cause of a failed operation on the replica of `block`.
///
/// It converts to and from [`io::Error`] without loss, so it can pass through I/O traits.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant and fields")]
pub enum DatanodeError {
    /// There is no replica with the requested generation stamp or a newer one. The message is
    /// Hadoop's.
    #[error("Replica not found")]
    ReplicaNotFound { block: BlockId },
    #[error("cannot create {block} with generation stamp {stamp}: a replica already exists")]
    ReplicaExists { block: BlockId, stamp: GenerationStamp },
    #[error("replica of {block} is locked by another operation")]
    ReplicaBusy { block: BlockId },
    #[error("{block} is under recovery with generation stamp {recovery_stamp}, newer than {stamp}")]
    Fenced { block: BlockId, stamp: GenerationStamp, recovery_stamp: GenerationStamp },
    #[error("replica of {block} has generation stamp {stamp}, expected {expected}")]
    StampMismatch { block: BlockId, stamp: GenerationStamp, expected: GenerationStamp },
    #[error("replica of {block} has {length} bytes, expected {expected}")]
    LengthMismatch { block: BlockId, length: u64, expected: u64 },
    #[error("byte range {range:?} is outside the {length} visible bytes of {block}")]
    InvalidRange { block: BlockId, range: Range<u64>, length: u64 },
    #[error("replica of {block} has written {length} of {acked} acknowledged bytes to its file")]
    NotFlushed { block: BlockId, length: u64, acked: u64 },
    #[error("copy of {block} with generation stamp {stamp} is older than the stored replica")]
    StaleCopy { block: BlockId, stamp: GenerationStamp },
    #[error("replica of {block} is corrupt: {cause}")]
    Corrupt { block: BlockId, cause: Corruption },
    #[error("replica file of {block} is missing: {cause}")]
    FileMissing { block: BlockId, cause: io::Error },
    /// The file is truncated, or the device returned `EIO`.
    #[error("replica file of {block} is unreadable: {cause}")]
    FileUnreadable { block: BlockId, cause: io::Error },
    #[error("{block} has block pool id {pool_id:.100}, which belongs to another cluster")]
    WrongBlockPool { block: BlockId, pool_id: String },
    #[error("block id {} is out of range", .block.0)]
    InvalidBlockId { block: BlockId },
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    /// Any other failure of a disk, a socket or a codec.
    #[error(transparent)]
    Io(io::Error),
}

/// The inconsistency in a corrupt replica's file. Offsets are in the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message describes its variant and fields")]
pub enum Corruption {
    #[error("checksum mismatch in the chunk at offset {offset}")]
    ChecksumMismatch { offset: u64 },
    #[error("segment {segment} has an invalid label")]
    InvalidLabel { segment: u64 },
    #[error("replica data ends before the expected end offset {length}")]
    Truncated { length: u64 },
}

impl DatanodeError {
    /// Returns a function that classifies an error from the replica file of `block`.
    pub(crate) fn from_file_io(block: BlockId) -> impl Fn(io::Error) -> Self + Copy {
        move |cause| match (cause.kind(), Errno::from_io_error(&cause)) {
            (io::ErrorKind::NotFound, _) => Self::FileMissing { block, cause },
            (io::ErrorKind::UnexpectedEof, _) | (_, Some(Errno::IO)) => {
                Self::FileUnreadable { block, cause }
            }
            _ => Self::Io(cause),
        }
    }

    /// Returns whether the cause is the stored replica, rather than a peer or resource exhaustion.
    pub fn is_corruption(&self) -> bool {
        matches!(
            self,
            Self::Corrupt { .. } | Self::FileMissing { .. } | Self::FileUnreadable { .. }
        )
    }

    /// Returns the status that rejects a data-transfer operation with this error.
    pub fn to_status(&self) -> Status {
        match self {
            Self::ReplicaExists { .. } => Status::ErrorExists,
            Self::Unsupported(_) => Status::ErrorUnsupported,
            // The protocol's codecs return `Unsupported` for an unknown operation or checksum type.
            Self::Io(cause) if cause.kind() == io::ErrorKind::Unsupported => {
                Status::ErrorUnsupported
            }
            _ => Status::Error,
        }
    }
}

impl From<io::Error> for DatanodeError {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Io)
    }
}

impl From<DatanodeError> for io::Error {
    fn from(error: DatanodeError) -> Self {
        match error {
            DatanodeError::Io(cause) => cause,
            error => Self::other(error),
        }
    }
}
