//! The store guard: rejects writes to the local files of any mini-dfs store.
//!
//! A store is recognized by its marker files, so it need not be running or be the one in use.

use std::fs::{self, DirEntry, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::error::wrap_error;
use crate::{Error, Result};

const CLUSTER_FILE: &str = "cluster.json";
const SERVER_LOCK: &str = "server.lock";
/// The markers of each standalone server: directory name, marker file name, and header substring.
const ROLE_MARKERS: [(&str, &str, &str); 2] =
    [("namenode", "edit-log", "mini-dfs edits\n"), ("datanode", "datanode.json", ",\"uuid\":\"")];
const HEADER_BYTES: u64 = 64;

/// Fails if `path` is a store's directory or is inside one, after following symbolic links. `path`
/// need not exist.
pub fn check_outside_store(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    find_enclosing_store(path).map_or(Ok(()), |store| Err(build_error(path, "Is part of", &store)))
}

/// Fails if removing or renaming `path` would affect any of a store's files. A symbolic link
/// at `path` is not followed.
pub fn check_removable(path: impl AsRef<Path>) -> Result<()> {
    let path = path.as_ref();
    let is_directory = fs::symlink_metadata(path).is_ok_and(|metadata| metadata.is_dir());
    let directory = if is_directory { path } else { path.parent().unwrap_or(path) };
    if let Some(store) = find_enclosing_store(directory) {
        return Err(build_error(path, "Is part of", &store));
    }
    let store = is_directory.then(|| find_nested_store(path)).flatten();
    store.map_or(Ok(()), |store| Err(build_error(path, "Contains", &store)))
}

fn build_error(path: &Path, relation: &str, store: &Path) -> Error {
    let message = format!("{relation} the mini-dfs store in {}", store.display());
    wrap_error(&path.to_string_lossy(), io::Error::new(io::ErrorKind::PermissionDenied, message))
}

/// Returns the outermost store that is, or contains, the nearest existing ancestor of `path`.
fn find_enclosing_store(path: &Path) -> Option<PathBuf> {
    let absolute_path = std::path::absolute(path).ok()?;
    let real_path = absolute_path.ancestors().find_map(|ancestor| ancestor.canonicalize().ok())?;
    real_path.ancestors().filter(|directory| is_store(directory)).last().map(Path::to_owned)
}

/// Returns a store at or below `root`. Skips directories that cannot be listed, since their entries
/// cannot be removed either.
fn find_nested_store(root: &Path) -> Option<PathBuf> {
    let mut pending = vec![root.to_owned()];
    while let Some(directory) = pending.pop() {
        if is_store(&directory) {
            return Some(directory);
        }
        pending.extend(list_subdirectories(&directory));
    }
    None
}

fn list_subdirectories(directory: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let is_directory = |entry: &DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
    entries.filter(is_directory).map(|entry| entry.path())
}

/// Returns whether `directory` is a store. A copy of a single marker file is not sufficient.
fn is_store(directory: &Path) -> bool {
    // A symlinked server directory may have any name, but it has no subdirectories.
    let is_flat = || list_subdirectories(directory).all(|path| path.ends_with("lost+found"));
    [CLUSTER_FILE, SERVER_LOCK].iter().all(|name| directory.join(name).is_file())
        || ROLE_MARKERS.iter().any(|(role, name, text)| {
            let path = directory.join(name);
            // Check the file type first, since opening a FIFO would block.
            fs::symlink_metadata(&path).is_ok_and(|metadata| metadata.is_file())
                && read_header(&path).is_ok_and(|header| header.contains(text))
                && (directory.ends_with(role) || is_flat())
        })
}

fn read_header(path: &Path) -> io::Result<String> {
    let mut header = Vec::new();
    File::open(path)?.take(HEADER_BYTES).read_to_end(&mut header)?;
    Ok(String::from_utf8_lossy(&header).into_owned())
}
