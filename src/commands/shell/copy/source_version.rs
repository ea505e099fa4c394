//! Removes the source of a move, only if it is unchanged since it was copied.

use std::fs::{self, Metadata};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result, bail, ensure};
use mini_dfs_client::local::{self, FileVersion};
use mini_dfs_client::path;

use crate::commands::shell::path_data::{ExistingPath, path_error};

const CHANGED_MESSAGE: &str = "Changed during the copy, so it was not removed";

/// A local file, directory or symbolic link as it was before it was opened for the copy.
pub struct SourceVersion(Metadata);

impl SourceVersion {
    pub fn read(source: &ExistingPath) -> Result<Self> {
        let result = fs::symlink_metadata(source.path());
        Ok(Self(result.map_err(|cause| local::wrap_error(&source.display_path, cause))?))
    }

    /// Removes `source` if unchanged. The copy must be durable, and a directory must be empty.
    pub fn remove_source(&self, source: &ExistingPath) -> Result<()> {
        let to_error = |cause| local::wrap_error(&source.display_path, cause);
        if self.0.is_dir() {
            return Ok(fs::remove_dir(source.path()).map_err(to_error)?);
        }
        let copied_version = FileVersion::from(&self.0);
        let read_version =
            |path: &str| fs::symlink_metadata(path).map(|metadata| FileVersion::from(&metadata));
        let current_version = read_version(source.path()).map_err(to_error)?;
        // The move may have removed another hard link to the file.
        let is_unchanged = current_version == copied_version
            || (self.0.nlink() > 1 && current_version.eq_ignore_ctime(copied_version));
        ensure!(is_unchanged, path_error(source, CHANGED_MESSAGE));

        // Under a private name, the file cannot be replaced between the last check and the unlink.
        let name = format!(".{:016x}._MOVING_", RandomState::new().hash_one(source.path()));
        let private_path = path::join(path::parent_or_root(source.path()), &name);
        source.fs.rename(source.path(), &private_path, false)?;
        if !read_version(&private_path).map_err(to_error)?.eq_ignore_ctime(copied_version) {
            let message = format!("`{source}': {CHANGED_MESSAGE}; it is now {private_path}");
            source.fs.rename(&private_path, source.path(), false).context(message)?;
            bail!(path_error(source, CHANGED_MESSAGE));
        }
        Ok(fs::remove_file(private_path).map_err(to_error)?)
    }
}
