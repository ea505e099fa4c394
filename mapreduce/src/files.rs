//! Resolves a job's paths: one that starts with `file:` is local, and any other is in HDFS.

use mini_dfs_client::local::{self, LocalFileSystem};
use mini_dfs_client::{Client, Error, FileStatus, FileSystem, Result};

/// Returns the file system of `path`, and the path within it.
pub fn locate_path<'a, 'p>(client: &'a Client, path: &'p str) -> (&'a dyn FileSystem, &'p str) {
    match local::strip_scheme(path) {
        Some(local_path) => (&LocalFileSystem::GUARDED, local_path),
        None => (client, path),
    }
}

/// The inverse of [`locate_path`]. HDFS is a job's default file system, so its paths get no scheme.
pub fn qualify_path(fs: &dyn FileSystem, path: &str) -> String {
    if fs.as_hdfs().is_some() { path.to_owned() } else { fs.to_uri(path) }
}

/// Returns the absolute, qualified form of `path`.
pub fn resolve_path(client: &Client, path: &str) -> Result<String> {
    let (fs, path) = locate_path(client, path);
    Ok(qualify_path(fs, &fs.resolve_path(path)?))
}

/// Lists `directory`, and fails if any entry is unreadable.
pub fn list_entries(fs: &dyn FileSystem, directory: &str) -> Result<Vec<FileStatus>> {
    fs.list_directory(directory)?.into_iter().collect()
}

/// Deletes `path` recursively, if it exists.
pub fn remove_directory(fs: &dyn FileSystem, path: &str) -> Result<()> {
    match fs.delete(path, true) {
        Ok(_) | Err(Error::NotFound(_)) => Ok(()),
        Err(error) => Err(error),
    }
}
