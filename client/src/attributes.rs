//! Calls that set a path's owner, mode, times or replication, or check access to it.

use mini_dfs_protocol::messages::{
    CheckAccessRequest, Permission, SetOwnerRequest, SetPermissionRequest, SetReplicationRequest,
    SetTimesRequest,
};

use crate::{Access, Client, Result};

impl Client {
    /// Sets the mode bits, including the sticky bit. The umask is not applied.
    pub fn set_permission(&self, path: &str, mode: u16) -> Result<()> {
        let (src, permission) = (self.resolve_path(path)?, Permission { mode: mode.into() });
        self.call(&SetPermissionRequest { src, permission }, path).map(drop)
    }

    /// Sets the owner, the group or both.
    pub fn set_owner(&self, path: &str, owner: Option<&str>, group: Option<&str>) -> Result<()> {
        let (owner, group) = (owner.map(str::to_owned), group.map(str::to_owned));
        self.call(&SetOwnerRequest { src: self.resolve_path(path)?, owner, group }, path).map(drop)
    }

    /// Sets `mtime`, `atime` or both, in milliseconds since the Unix epoch.
    pub fn set_times(&self, path: &str, mtime: Option<u64>, atime: Option<u64>) -> Result<()> {
        let src = self.resolve_path(path)?;
        let [modification_time, access_time] = [mtime, atime].map(|time| time.unwrap_or(u64::MAX));
        self.call(&SetTimesRequest { src, modification_time, access_time }, path).map(drop)
    }

    /// Sets a file's replication factor. Returns `false` if `path` is not a file.
    pub fn set_replication(&self, path: &str, replication: u16) -> Result<bool> {
        let (src, replication) = (self.resolve_path(path)?, replication.into());
        Ok(self.call(&SetReplicationRequest { src, replication }, path)?.result)
    }

    /// Fails with an `AccessControlException` unless the user has `access` to `path`.
    pub fn check_access(&self, path: &str, access: Access) -> Result<()> {
        let access = access.bits().into();
        self.call(&CheckAccessRequest { path: self.resolve_path(path)?, access }, path).map(drop)
    }
}
