//! Copies under `/.reserved/raw`, where HDFS neither encrypts nor decrypts the files of a zone.

use anyhow::{Result, ensure};
use mini_dfs_client::{Error, XAttrSetFlag, path};

use crate::commands::shell::path_data::{ExistingPath, PathData, SharedFs, path_error};

/// The extended attribute that stores an encrypted file's key and initialization vector.
const ENCRYPTION_XATTR: &str = "raw.hdfs.crypto.file.encryption.info";

fn is_raw(fs: &SharedFs, path: &str) -> bool {
    fs.as_hdfs().is_some() && path::is_reserved_raw(path)
}

/// Checks that `source` and `target` are both raw paths or that neither is, as Hadoop requires.
pub fn check_raw_paths(source: &ExistingPath, target: &PathData) -> Result<()> {
    if is_raw(&source.fs, source.path()) && is_raw(&target.fs, &target.path) {
        return Ok(());
    }
    check_source_is_not_raw(source).and(check_target_is_not_raw(target))
}

/// Rejects a raw `source`, for a target that cannot store the `raw.*` decryption attributes.
pub fn check_source_is_not_raw(source: &ExistingPath) -> Result<()> {
    let (fs, path) = (&source.fs, source.path());
    let direction = "'/.reserved/raw' to non '/.reserved/raw'";
    ensure!(!is_raw(fs, path), build_error(&fs.to_uri(path), direction));
    Ok(())
}

/// Rejects a raw `target`, for a source without `raw.*` attributes: a zone would store plaintext.
pub fn check_target_is_not_raw(target: &PathData) -> Result<()> {
    let direction = "non '/.reserved/raw' to '/.reserved/raw'";
    ensure!(!is_raw(&target.fs, &target.path), build_error(&target.display_path, direction));
    Ok(())
}

/// Rejects a raw `target` in an encryption zone, where a file without a key would be plaintext.
pub fn check_can_be_unencrypted(target: &PathData) -> Result<()> {
    if is_raw(&target.fs, &target.path) {
        let parent = target.fs.get_status(path::parent_or_root(&target.path))?;
        let cause = "Cannot write an unencrypted file in an encryption zone";
        ensure!(!parent.is_some_and(|parent| parent.is_encrypted), path_error(target, cause));
    }
    Ok(())
}

fn build_error(display_path: &str, direction: &str) -> anyhow::Error {
    let rule = "Either both source and target must be in '/.reserved/raw' or neither.";
    let subject = format!("'{display_path}' copy from {direction}. {rule}");
    path_error(subject, "Operation not supported")
}

/// The `raw.*` attributes of a source that has passed [`check_raw_paths`].
pub struct RawXAttrs(Vec<(String, Vec<u8>)>);

impl RawXAttrs {
    /// Reads the `raw.*` attributes of `source`, or none unless it is a raw path.
    pub fn read(source: &ExistingPath) -> Result<Self> {
        if !is_raw(&source.fs, source.path()) {
            return Ok(Self(Vec::new()));
        }
        let mut xattrs = source.require_hdfs()?.get_xattrs(source.path(), &[])?;
        xattrs.retain(|(name, _)| name.starts_with("raw."));
        Ok(Self(xattrs))
    }

    /// Fails if a file with these attributes would be unencrypted in an encryption zone.
    pub fn check_zone(&self, target: &PathData) -> Result<()> {
        let has_key = self.0.iter().any(|(name, _)| name == ENCRYPTION_XATTR);
        if has_key { Ok(()) } else { check_can_be_unencrypted(target) }
    }

    /// Sets the attributes on `path`: the target directory, or the target's temporary file.
    pub fn set_on_path(&self, fs: &SharedFs, path: &str) -> Result<(), Error> {
        // Only a raw source has attributes, and its target is in HDFS.
        let Some(client) = fs.as_hdfs() else { return Ok(()) };
        let flag = XAttrSetFlag::CreateOrReplace;
        self.0.iter().try_for_each(|(name, value)| client.set_xattr(path, name, value, flag))
    }
}
