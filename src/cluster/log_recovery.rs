//! Detects a missing edit log, and recovers one that has lost edits.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mini_dfs_disk::{Disk, RealDisk};
use mini_dfs_namenode::log::EditLog;
use mini_dfs_namenode::{LogError, RecoveryReport, StartError, recover_log};

use super::error::ClusterError;
use super::store::{NAMENODE_DIRECTORY, Store, lock_role_directory};

/// Fails if the edit log is missing but a datanode has files, so that no empty log replaces it.
pub(super) fn check_log_exists(namenode_dir: &Path, datanode_dirs: &[PathBuf]) -> io::Result<()> {
    let path = EditLog::get_path(namenode_dir);
    let has_files = |dir: &PathBuf| dir.read_dir().is_ok_and(|mut files| files.next().is_some());
    if !path.try_exists()? && datanode_dirs.iter().any(has_files) {
        return Err(io::Error::other(StartError::Log { path, cause: LogError::Missing }));
    }
    Ok(())
}

/// Continues from the valid part of the edit log in `home`, which is the directory of a stopped
/// cluster or namenode. Returns `None` if no edit is lost.
pub fn recover_edit_log(home: &Path) -> Result<Option<RecoveryReport>, ClusterError> {
    let run_recovery = || {
        let (namenode_dir, _lock) = if Store::exists_in(home) {
            let store = Store::in_home(home)?;
            (store.dir.join(NAMENODE_DIRECTORY), store.lock_as_server(true)?)
        } else if home.join(NAMENODE_DIRECTORY).is_dir() {
            lock_role_directory(home, NAMENODE_DIRECTORY)?
        } else {
            return Err(io::Error::other("expected a `store` or `namenode` subdirectory"));
        };
        let disk: Arc<dyn Disk> = Arc::new(RealDisk);
        recover_log(&disk, &namenode_dir).map_err(|cause| {
            io::Error::other(StartError::Log { path: EditLog::get_path(&namenode_dir), cause })
        })
    };
    run_recovery().map_err(ClusterError::map_open_error(home))
}
