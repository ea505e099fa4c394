//! A path with its file system, its status and its display form, like Hadoop's `PathData`.

use std::fmt::{self, Display};
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use mini_dfs_client::{Client, Error, FileStatus, FileSystem, Reader, path};

use crate::commands::uri::extract_path;

pub type SharedFs = Arc<dyn FileSystem>;

/// Returns an error in Hadoop's format: ``"`PATH': CAUSE"``.
pub fn path_error(display_path: impl Display, cause: impl Display) -> anyhow::Error {
    anyhow!("`{display_path}': {cause}")
}

pub fn not_directory_error(display_path: impl Display) -> anyhow::Error {
    path_error(display_path, "Is not a directory")
}

/// Returns Hadoop's error for an operation that returned `false`.
pub fn io_failure_error(display_path: impl Display) -> anyhow::Error {
    path_error(display_path, "Input/output error")
}

/// Returns a function that replaces the path in a file system error with `display_path`.
pub fn use_display_path(display_path: &str) -> impl Fn(Error) -> Error {
    move |error| match error {
        Error::Local { cause, .. } => Error::Local { path: display_path.to_owned(), cause },
        Error::NotFound(_) => Error::NotFound(display_path.to_owned()),
        error => error,
    }
}

/// Returns the HDFS client of `fs`. Fails if `fs` is the local file system.
fn require_hdfs<'a>(fs: &'a SharedFs, display_path: &str) -> Result<&'a Client> {
    let cause = "Operation is unsupported on the local file system";
    fs.as_hdfs().ok_or_else(|| path_error(display_path, cause))
}

/// A file or directory that exists.
#[derive(Clone)]
pub struct ExistingPath {
    pub fs: SharedFs,
    pub display_path: String,
    pub status: FileStatus,
}

impl ExistingPath {
    pub fn path(&self) -> &str {
        &self.status.path
    }

    pub fn to_child(&self, status: FileStatus) -> Self {
        let display_path = join_display_path(&self.display_path, status.name());
        Self { fs: self.fs.clone(), display_path, status }
    }

    pub fn require_hdfs(&self) -> Result<&Client> {
        require_hdfs(&self.fs, &self.display_path)
    }

    /// Opens the file for reading. Fails for a directory.
    pub fn open(&self, verify_checksums: bool) -> Result<Box<dyn Reader>, Error> {
        self.check_is_file()?;
        self.fs.open(self.path(), verify_checksums)
    }

    pub fn check_is_file(&self) -> Result<(), Error> {
        if self.status.is_dir { Err(Error::IsDirectory(self.display_path.clone())) } else { Ok(()) }
    }
}

/// A path that may not exist.
#[derive(Clone)]
pub struct PathData {
    pub fs: SharedFs,
    pub display_path: String,
    pub path: String,
    pub status: Option<FileStatus>,
    /// Whether the path is an argument rather than a descendant of one. Only then is a symbolic
    /// link at the path followed.
    pub is_argument: bool,
}

impl Display for ExistingPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.display_path)
    }
}

impl Display for PathData {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.display_path)
    }
}

impl From<ExistingPath> for PathData {
    fn from(ExistingPath { fs, display_path, status }: ExistingPath) -> Self {
        let path = status.path.clone();
        Self { fs, display_path, path, status: Some(status), is_argument: true }
    }
}

impl PathData {
    pub fn look_up(fs: SharedFs, display_path: String, path: &str) -> Result<Self> {
        let path = fs.resolve_path(path)?;
        Ok(Self { status: fs.get_status(&path)?, fs, display_path, path, is_argument: true })
    }

    pub fn into_item(self) -> Result<ExistingPath> {
        let Self { fs, display_path, status, .. } = self;
        let status = status.ok_or_else(|| Error::NotFound(display_path.clone()))?;
        Ok(ExistingPath { fs, display_path, status })
    }

    pub fn require_hdfs(&self) -> Result<&Client> {
        require_hdfs(&self.fs, &self.display_path)
    }

    pub fn exists(&self) -> bool {
        self.status.is_some()
    }

    pub fn is_dir(&self) -> bool {
        self.status.as_ref().is_some_and(|status| status.is_dir)
    }

    /// Returns whether an argument names a FIFO or a device, which is written in place.
    pub fn is_device(&self) -> bool {
        self.exists() && self.is_argument && self.fs.is_special_file(&self.path)
    }

    pub fn check_file_writable(&self, overwrite: bool) -> Result<(), Error> {
        let is_writable = !self.exists() || (overwrite && !self.is_dir()) || self.is_device();
        if is_writable { Ok(()) } else { Err(Error::AlreadyExists(self.display_path.clone())) }
    }

    /// Returns the child `name` of this directory. A newly created directory needs no lookup.
    pub fn look_up_child(&self, name: &str) -> Result<Self> {
        let display_path = join_display_path(&self.display_path, name);
        let path = path::join(&self.path, name);
        let status = if self.exists() { self.fs.get_link_status(&path)? } else { None };
        Ok(Self { fs: self.fs.clone(), display_path, path, status, is_argument: false })
    }

    /// Creates the home directory if this path is relative to it, since a new store has none.
    pub fn create_home_directory(&mut self) -> Result<()> {
        if let Some(client) = self.fs.as_hdfs()
            && !self.exists()
            && !extract_path(&self.display_path).starts_with('/')
            && client.status(client.home())?.is_none()
        {
            client.mkdirs(client.home())?;
            self.status = client.status(&self.path)?;
        }
        Ok(())
    }

    /// Fails if the parent does not exist. A path that ends in `/`, `.` or `..` must itself exist.
    pub fn check_parent(&self) -> Result<()> {
        let requires_directory =
            matches!(path::name(extract_path(&self.display_path)), "" | "." | "..");
        let parent = path::parent(&self.path).filter(|_| !requires_directory).unwrap_or(&self.path);
        let uri = self.fs.to_uri(&self.path);
        let detail = if uri == self.display_path { String::new() } else { format!(": `{uri}'") };
        let not_found_error = Error::NotFound(self.display_path.clone());
        ensure!(self.fs.exists(parent)?, "{not_found_error}{detail}");
        Ok(())
    }
}

/// Returns the display path of `name` in the directory whose display path is `directory`.
fn join_display_path(directory: &str, name: &str) -> String {
    match directory {
        "." => name.to_owned(),
        _ if directory.ends_with('/') => [directory, name].concat(),
        _ => [directory, "/", name].concat(),
    }
}
