//! The locations of a user's trash directories.
//!
//! A file cannot be renamed out of an encryption zone, so each zone has its own trash. With
//! `dfs.namenode.snapshot.trashroot.enabled`, each snapshottable directory has one too.

use std::time::Duration;

use mini_dfs_protocol::ExceptionClass;
use mini_dfs_protocol::messages::{
    GetEzForPathRequest, GetSnapshottableDirListingRequest, ListEncryptionZonesRequest,
    SnapshottableDirectory,
};

use crate::{Client, Result, path};

const TRASH_NAME: &str = ".Trash";

impl Client {
    /// Returns the cluster's `fs.trash.interval`. Zero means that the trash is disabled.
    pub fn get_trash_interval(&self) -> Result<Duration> {
        Ok(Duration::from_secs(self.get_server_defaults()?.trash_interval().saturating_mul(60)))
    }

    /// Returns the trash root in the user's home directory. It need not exist.
    pub fn get_home_trash_root(&self) -> String {
        path::join(self.home(), TRASH_NAME)
    }

    /// Returns the user's trash root for `path`: in the innermost enclosing encryption zone or
    /// snapshottable directory, or else in the home directory. It need not exist.
    pub fn find_trash_root(&self, path: &str) -> Result<String> {
        let path = self.resolve_path(path)?;
        let mut ancestors = self.list_snapshottable_with_trash()?;
        ancestors.retain(|directory| path.starts_with(&path::join(directory, "")));
        ancestors.extend(self.find_zone(path::parent_or_root(&path))?);
        let innermost = ancestors.iter().max_by_key(|directory| directory.len());
        let root = innermost.map(|directory| self.get_trash_root_in(directory));
        Ok(root.unwrap_or_else(|| self.get_home_trash_root()))
    }

    /// Returns this user's trash in each snapshottable directory that has one. They need not exist.
    pub fn list_snapshot_trash_roots(&self) -> Result<Vec<String>> {
        let directories = self.list_snapshottable_with_trash()?;
        Ok(directories.iter().map(|directory| self.get_trash_root_in(directory)).collect())
    }

    /// Returns this user's trash in each encryption zone. They need not exist. Only the superuser
    /// may list the zones.
    pub fn list_zone_trash_roots(&self) -> Result<Vec<String>> {
        let mut roots = Vec::new();
        let mut next_id = self.has_key_provider()?.then_some(0);
        while let Some(after_id) = next_id {
            let page = self.call(&ListEncryptionZonesRequest { after_id }, "/")?;
            next_id =
                page.zones.last().map(|zone| zone.id).filter(|&id| page.has_more && id > after_id);
            roots.extend(page.zones.iter().map(|zone| self.get_trash_root_in(&zone.path)));
        }
        Ok(roots)
    }

    fn get_trash_root_in(&self, directory: &str) -> String {
        path::join(&path::join(directory, TRASH_NAME), self.user())
    }

    fn has_key_provider(&self) -> Result<bool> {
        Ok(!self.get_server_defaults()?.key_provider_uri().is_empty())
    }

    fn find_zone(&self, directory: &str) -> Result<Option<String>> {
        if !self.has_key_provider()? {
            return Ok(None);
        }
        match self.call(&GetEzForPathRequest { src: directory.to_owned() }, directory) {
            // This call requires read permission, and a delete does not. In a zone, the rename to
            // the home directory's trash then fails.
            Err(error) if error.remote_class() == Some(ExceptionClass::AccessControl) => Ok(None),
            result => Ok(result?.zone.map(|zone| zone.path)),
        }
    }

    fn list_snapshottable_with_trash(&self) -> Result<Vec<String>> {
        if !self.get_server_defaults()?.snapshot_trash_root_enabled() {
            return Ok(Vec::new());
        }
        let listing = self.call(&GetSnapshottableDirListingRequest {}, "/")?.listing;
        let get_path = |directory: &SnapshottableDirectory| {
            let parent = String::from_utf8_lossy(&directory.parent_path);
            path::join(&parent, &String::from_utf8_lossy(&directory.status.name))
        };
        Ok(listing.unwrap_or_default().directories.iter().map(get_path).collect())
    }
}
