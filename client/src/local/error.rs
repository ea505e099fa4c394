//! Converts I/O errors to [`Error`].

use std::io;

use crate::{Error, Result};

/// Returns the error for a system call that failed on `path`.
pub fn wrap_error(path: &str, cause: io::Error) -> Error {
    let path = path.to_owned();
    match cause.kind() {
        io::ErrorKind::NotFound => Error::NotFound(path),
        _ => Error::Local { path, cause },
    }
}

/// Returns the [`Error`] that `cause` wraps, or else a new one that names `path`.
pub fn convert_io_error(path: &str, cause: io::Error) -> Error {
    cause.downcast().unwrap_or_else(|cause| wrap_error(path, cause))
}

pub(super) fn attach_path<T>(path: &str, result: Result<T, impl Into<io::Error>>) -> Result<T> {
    result.map_err(|cause| wrap_error(path, cause.into()))
}
