//! The last argument of `put`, `get`, `cp` and `mv`: a directory to copy into, or the new path.

use anyhow::{Result, ensure};
use mini_dfs_client::{Error, path};

use crate::commands::shell::path_data::{ExistingPath, PathData, not_directory_error, path_error};
use crate::commands::shell::session::Session;

/// Expands `argument`, which may be a glob, and requires exactly one match.
pub fn expand_destination(session: &Session, argument: &str) -> Result<PathData> {
    let mut paths = session.expand_glob(argument)?;
    ensure!(paths.len() <= 1, path_error(argument, "Too many matches"));
    Ok(paths.pop().ok_or_else(|| Error::NotFound(argument.to_owned()))?)
}

/// Fails unless `destination` can receive `source_count` sources.
pub fn check_destination(
    destination: &mut PathData,
    source_count: usize,
    overwrite: bool,
) -> Result<()> {
    destination.create_home_directory()?;
    destination.fs.check_outside_store(&destination.path)?;

    match (destination.exists(), source_count) {
        _ if destination.is_dir() => Ok(()),
        (false, 2..) => Err(Error::NotFound(destination.to_string()).into()),
        (true, 2..) => Err(not_directory_error(destination)),
        (true, _) => Ok(destination.check_file_writable(overwrite)?),
        (false, _) => destination.check_parent(),
    }
}

/// Returns the target of `source`: inside `destination` if that is a directory, and otherwise
/// `destination` itself.
pub fn resolve_target(source: &ExistingPath, destination: &PathData) -> Result<PathData> {
    match source.status.name() {
        // The root has no name, so its entries go directly into the destination.
        name if destination.is_dir() && !name.is_empty() => destination.look_up_child(name),
        _ => Ok(destination.clone()),
    }
}

pub fn check_not_into_itself(source: &ExistingPath, target: &PathData) -> Result<()> {
    if source.fs.is_same_as(&*target.fs) {
        let [source_path, target_path] =
            [source.path(), &target.path].map(|path| source.fs.resolve_symlinks(path));
        ensure!(
            source_path != target_path,
            "`{source}' to `{}': are identical",
            target.fs.to_uri(&target.path)
        );
        let is_descendant = target_path.starts_with(&path::join(&source_path, ""));
        ensure!(!is_descendant, "`{source}' to `{target}': is a subdirectory of itself");
    }
    Ok(())
}
