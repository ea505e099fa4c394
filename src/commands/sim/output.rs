//! Output files that are replaced atomically, so that a failed run preserves earlier results.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use mini_dfs_client::local;
use tempfile::TempPath;

pub struct OutputFile {
    path: PathBuf,
    pub file: File,
    /// The file that `commit` renames to `path`. `None` for a pipe or device, written directly.
    temp_path: Option<TempPath>,
}

impl OutputFile {
    /// Opens the output immediately, so that an invalid `path` is reported before a long run.
    pub fn create(path: &Path) -> anyhow::Result<Self> {
        local::check_outside_store(path)?;
        let open_file = || {
            if path.exists() && !path.is_file() {
                return Ok(Self { path: path.into(), file: File::create(path)?, temp_path: None });
            }
            let path = resolve_path(path);
            let directory = path.parent().unwrap_or(&path).canonicalize()?;
            let default_mode = Permissions::from_mode(0o666);
            let mode = path.metadata().map_or(default_mode, |old| old.permissions());
            let temp_file = tempfile::Builder::new().permissions(mode).tempfile_in(directory)?;
            let (file, temp_path) = temp_file.into_parts();
            io::Result::Ok(Self { path, file, temp_path: Some(temp_path) })
        };
        open_file().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn commit(self) -> anyhow::Result<()> {
        let Some(temp_path) = self.temp_path else { return Ok(()) };
        let publish_file = || {
            self.file.sync_all()?;
            temp_path.persist(&self.path)?;
            local::sync_directory(self.path.parent().unwrap_or(&self.path))
        };
        publish_file().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Returns `path` as an absolute path, with symbolic links resolved if the file exists.
pub fn resolve_path(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}
