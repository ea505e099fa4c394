//! The client's error type. Messages follow Hadoop's shell.

use std::io;

use mini_dfs_config::SettingError;
use mini_dfs_net::Endpoint;
use mini_dfs_protocol::{ExceptionClass, RemoteException};

use crate::config::REPLICATE_KEY;

pub(crate) const ENCRYPTION_ZONE: &str = "an encryption zone";

/// The result of a file-system call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The failure of a file-system call. Each message includes its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the error messages document the fields")]
pub enum Error {
    /// The path or one of its ancestors does not exist.
    #[error("`{0}': No such file or directory")]
    NotFound(String),
    /// The path already exists.
    #[error("`{0}': File exists")]
    AlreadyExists(String),
    /// The path is a directory, but the call requires a file.
    #[error("`{0}': Is a directory")]
    IsDirectory(String),
    /// The directory has entries, and the call was not recursive.
    #[error("`{0}': Directory is not empty")]
    NotEmpty(String),
    /// The path is empty. It is rejected, since it would resolve to the home directory.
    #[error("Can not create a Path from an empty string")]
    EmptyPath,
    /// A glob is malformed.
    #[error("Illegal file pattern: {cause} in `{pattern}'")]
    BadPattern { pattern: String, cause: &'static str },
    /// The file uses a feature of Apache HDFS that this client lacks.
    #[error("`{path}': {feature} is not supported; use Hadoop's client")]
    Unsupported { path: String, feature: &'static str },
    /// A new file in this directory of Apache HDFS would have to be erasure-coded.
    #[error(
        "`{directory}': cannot write files with its erasure-coding policy {policy}; use Hadoop's \
         client, or write replicated files with -D {REPLICATE_KEY}=true"
    )]
    ErasureCodingPolicy { directory: String, policy: String },
    /// The path is, or traverses, a symbolic link of Apache HDFS. Like Hadoop's client by default,
    /// this client does not follow them.
    #[error("`{path}': symbolic links in HDFS are not followed; it resolves to `{target}'")]
    Symlink { path: String, target: String },
    /// The file has no checksum. Hadoop's client returns `null` in this case.
    #[error("`{0}': no checksum: its blocks have the checksum type NULL, or different types")]
    NoChecksum(String),
    /// Any other exception from the namenode.
    #[error(transparent)]
    Remote(RemoteException),
    /// The namenode was unreachable, or its response was malformed.
    #[error("no valid response from the namenode at {endpoint}: {cause}")]
    Namenode { endpoint: Endpoint, cause: io::Error },
    /// No replica of a block could be read.
    #[error("`{path}': cannot read at byte {offset}: {cause}")]
    Read { path: String, offset: u64, cause: String },
    /// The data could not be written.
    #[error("`{path}': cannot write: {cause}")]
    Write { path: String, cause: String },
    /// A local system call failed.
    #[error("`{path}': {}", format_without_errno(cause))]
    Local { path: String, cause: io::Error },
    /// A setting has an invalid value.
    #[error(transparent)]
    Setting(#[from] SettingError),
}

impl Error {
    /// Converts the namenode's `exception` for a call on `path`.
    pub(crate) fn from_exception(exception: RemoteException, path: &str) -> Self {
        let build_variant = match exception.get_class() {
            Some(ExceptionClass::FileNotFound) => Self::NotFound,
            Some(ExceptionClass::FileAlreadyExists) => Self::AlreadyExists,
            Some(ExceptionClass::PathIsNotEmptyDirectory) => Self::NotEmpty,
            Some(ExceptionClass::UnresolvedPath) => {
                let target = exception.get_summary().to_owned();
                return Self::Symlink { path: path.to_owned(), target };
            }
            Some(ExceptionClass::UnknownCryptoProtocolVersion) => {
                return Self::Unsupported { path: path.to_owned(), feature: ENCRYPTION_ZONE };
            }
            _ => return Self::Remote(exception),
        };
        build_variant(path.to_owned())
    }

    /// Returns the class of an exception that has no variant of its own.
    pub fn remote_class(&self) -> Option<ExceptionClass> {
        match self {
            Self::Remote(exception) => exception.get_class(),
            _ => None,
        }
    }
}

fn format_without_errno(cause: &io::Error) -> String {
    cause.to_string().split(" (os error").next().unwrap_or_default().to_owned()
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match &error {
            Error::NotFound(_) => io::ErrorKind::NotFound,
            Error::AlreadyExists(_) => io::ErrorKind::AlreadyExists,
            Error::IsDirectory(_) => io::ErrorKind::IsADirectory,
            Error::NotEmpty(_) => io::ErrorKind::DirectoryNotEmpty,
            Error::Local { cause, .. } => cause.kind(),
            _ if error.remote_class() == Some(ExceptionClass::AccessControl) => {
                io::ErrorKind::PermissionDenied
            }
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
