//! The error type of the record readers.

/// A result whose default error is [`ReadError`].
pub type Result<T, E = ReadError> = std::result::Result<T, E>;

/// An error while reading the records of a split.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    /// Reading from the source failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// The file is UTF-16 or UTF-32, which cannot be split at single-byte delimiters.
    #[error("unsupported text encoding {0}; convert the file with `iconv -f {0} -t UTF-8`")]
    UnsupportedEncoding(&'static str),
    /// The file is not in the job's input format.
    #[error("{0}")]
    Malformed(String),
    /// A record exceeds the reader's size limit.
    #[error("the record at byte {offset} is longer than the limit of {limit} bytes")]
    TooLong {
        /// The file offset of the record.
        offset: u64,
        /// The maximum record size in bytes.
        limit: usize,
    },
}
