//! Errors in the WebHDFS format: an HTTP status, and a Java exception as JSON.

use std::fmt::Display;
use std::io;

use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use mini_dfs_client::Error;
use mini_dfs_mapreduce::JobError;
use mini_dfs_protocol::{ExceptionClass, RemoteException};
use serde_json::json;

pub(crate) type HttpResult<T = Response> = Result<T, HttpError>;

pub(crate) const JSON: &str = "application/json";

#[derive(Debug, thiserror::Error)]
#[error("{exception}")]
pub(crate) struct HttpError {
    pub status: StatusCode,
    pub exception: RemoteException,
}

impl HttpError {
    pub fn new(class: ExceptionClass, message: impl Display) -> Self {
        RemoteException::new(class, message.to_string()).into()
    }

    pub fn illegal_argument(message: impl Display) -> Self {
        Self::new(ExceptionClass::IllegalArgument, message)
    }

    /// Hadoop's error for an invalid value of the query parameter `name`.
    pub fn invalid_param(name: &str, cause: impl Display) -> Self {
        let class = ExceptionClass::IllegalArgument.name();
        let message = format!("Invalid value for webhdfs parameter \"{name}\": {class}: {cause}");
        Self::illegal_argument(message)
    }

    pub fn forbidden(message: impl Display) -> Self {
        Self::new(ExceptionClass::AccessControl, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(ExceptionClass::FileNotFound, message)
    }

    pub fn invalid_path(path: &str) -> Self {
        Self::new(ExceptionClass::InvalidPath, format!("Invalid path name {path}"))
    }

    /// Creates an error with a Java exception class that is not in [`ExceptionClass`].
    pub fn from_class_name(class_name: &str, message: impl Display) -> Self {
        RemoteException { class_name: class_name.into(), message: message.to_string() }.into()
    }

    pub fn message(&self) -> &str {
        self.exception.get_summary()
    }

    pub fn is_access_denied(&self) -> bool {
        self.exception.get_class() == Some(ExceptionClass::AccessControl)
    }

    fn to_json(&self) -> String {
        let class = &self.exception.class_name;
        let exception = json!({
            "exception": class.rsplit(['.', '$']).next(),
            "javaClassName": class,
            "message": self.message(),
        });
        json!({ "RemoteException": exception }).to_string()
    }

    /// Encodes the full HTTP response for a connection that is rejected before its request is read.
    pub fn encode_response(&self) -> Vec<u8> {
        let body = self.to_json();
        let (status, length) = (self.status, body.len());
        let headers = format!("Content-Type: {JSON}\r\nContent-Length: {length}");
        format!("HTTP/1.1 {status}\r\n{headers}\r\nConnection: close\r\n\r\n{body}").into_bytes()
    }
}

impl From<RemoteException> for HttpError {
    fn from(exception: RemoteException) -> Self {
        use ExceptionClass::*;
        let status = match exception.get_class() {
            Some(FileNotFound) => StatusCode::NOT_FOUND,
            Some(IllegalArgument | HadoopIllegalArgument | InvalidPath | UnsupportedOperation) => {
                StatusCode::BAD_REQUEST
            }
            // Hadoop's status for every other `IOException`.
            _ => StatusCode::FORBIDDEN,
        };
        Self { status, exception }
    }
}

impl From<Error> for HttpError {
    fn from(error: Error) -> Self {
        match error {
            Error::Remote(exception) => exception.into(),
            Error::NotFound(path) => Self::not_found(format!("File does not exist: {path}")),
            other => Self::new(ExceptionClass::Io, other),
        }
    }
}

impl From<io::Error> for HttpError {
    fn from(error: io::Error) -> Self {
        error.downcast::<Error>().map_or_else(|io| Self::new(ExceptionClass::Io, io), Self::from)
    }
}

impl From<JobError> for HttpError {
    fn from(error: JobError) -> Self {
        match error {
            JobError::FileSystem(error) => error.into(),
            other => Self::new(ExceptionClass::Io, other),
        }
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.status, [(CONTENT_TYPE, JSON)], self.to_json()).into_response()
    }
}

pub(crate) async fn handle_unknown_route(uri: Uri) -> HttpError {
    let hint = "the console is at / and WebHDFS under /webhdfs/v1/";
    HttpError::not_found(format!("no page at {}; {hint}", uri.path()))
}
