//! Recovers an edit log that has lost acknowledged edits, like `hdfs namenode -recover`.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mini_dfs_disk::{AccessMode, Disk};

use crate::journal::write_image;
use crate::log::{EditLog, ImageWriter, LogError, ReplayedLog};
use crate::namespace::{Edit, FsImage, Namespace, ROOT};

/// The suffix of a temporary file during a copy. Clients delete abandoned files that have it.
const TEMPORARY_SUFFIX: &str = "._COPYING_";
const RECOVERED_SUFFIX: &str = ".recovered";

/// The result of [`recover_log`].
#[derive(Debug)]
pub struct RecoveryReport {
    /// A description of the lost edits.
    pub loss: String,
    /// The path of the copy of the corrupt log.
    pub backup_path: PathBuf,
    /// The latest modification time in the recovered namespace, in milliseconds since 1970.
    pub last_modified_ms: u64,
    /// Files that were open or had a temporary name at the last recovered edit.
    pub unfinished_paths: Vec<String>,
}

/// Replaces the log in `dir` with the namespace before its first lost edit, and keeps a copy of it.
/// Returns `None`, and changes nothing, if no edit is lost. No namenode may be using `dir`.
pub fn recover_log(disk: &Arc<dyn Disk>, dir: &Path) -> Result<Option<RecoveryReport>, LogError> {
    let mut image = FsImage::default();
    let replayed_log = ReplayedLog::read(&**disk, dir, |batch| image.replay(batch))?;
    let replayed_log = replayed_log.ok_or(LogError::Missing)?;
    let Some(loss) = replayed_log.describe_loss() else { return Ok(None) };
    let namespace = &mut image.namespace;
    if !namespace.has_root() {
        return Err(LogError::InvalidMagic);
    }
    let backup_path = back_up_log(&**disk, dir)?;
    let modification_times = namespace.iter_subtree(ROOT).map(|slot| namespace[slot].modified_ms);
    let last_modified_ms = modification_times.max().unwrap_or_default();
    let unfinished_paths = preserve_unfinished_files(namespace);
    let writer = ImageWriter::begin(disk, dir, replayed_log.get_next_salt())?;
    write_image(writer, &image)?.finish()?.install()?;
    Ok(Some(RecoveryReport { loss, backup_path, last_modified_ms, unfinished_paths }))
}

fn back_up_log(disk: &dyn Disk, dir: &Path) -> io::Result<PathBuf> {
    let log_path = EditLog::get_path(dir);
    let mut paths = (1..).map(|number| log_path.with_extension(format!("damaged-{number}")));
    let backup_path = paths.find(|path| disk.open(path, AccessMode::Read).is_err());
    let backup_path = backup_path.expect("the sequence of names is infinite");
    disk.replace(&backup_path, &disk.read(&log_path)?).map(|()| backup_path)
}

/// Renames temporary files, whose final rename may be among the lost edits. Returns their new
/// paths, and the paths of open files.
fn preserve_unfinished_files(namespace: &mut Namespace) -> Vec<String> {
    let mut paths = Vec::new();
    for slot in namespace.iter_subtree(ROOT).collect::<Vec<_>>() {
        let inode = &namespace[slot];
        let (id, parent) = (inode.id, namespace[inode.parent].id);
        let is_temporary = !inode.is_directory() && inode.name.ends_with(TEMPORARY_SUFFIX);
        if is_temporary {
            let mut name = format!("{}{RECOVERED_SUFFIX}", inode.name.as_str());
            while namespace.find_child(inode.parent, &name).is_some() {
                name.push_str(RECOVERED_SUFFIX);
            }
            let rename_edit = Edit::Move { id, parent, name: name.as_str().into() };
            namespace.apply(rename_edit).expect("the new name is unused");
        }
        if is_temporary || namespace.lease_holders().contains_key(&id) {
            paths.push(namespace.get_path(slot));
        }
    }
    paths
}
