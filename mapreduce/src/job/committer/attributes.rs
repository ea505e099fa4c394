//! The attributes that an output directory keeps when a job replaces it.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use mini_dfs_client::{AclEntry, Client, Error, FileSystem, Result, XAttrs, local};
use mini_dfs_protocol::messages::GetFileInfoRequest;

/// The `HdfsFileStatus` flag that indicates an ACL.
const HAS_ACL_FLAG: u32 = 1;

#[derive(PartialEq)]
pub struct DirectoryAttributes {
    access: AccessControl,
    /// The extended attributes, which on Linux include a local directory's ACLs.
    xattrs: XAttrs,
}

#[derive(PartialEq)]
enum AccessControl {
    Local { uid: u32, gid: u32, mode: u32 },
    Hdfs { owner: String, group: String, mode: u16, acl: Vec<AclEntry>, policies: Policies },
}

/// The settings that an administrator makes on Apache HDFS, which a job cannot copy.
#[derive(PartialEq)]
struct Policies {
    /// The `HdfsFileStatus` flags for encryption, erasure coding and snapshots.
    flags: u32,
    storage_policy: u32,
    quotas: [u64; 2],
}

impl DirectoryAttributes {
    pub fn read(file_system: &dyn FileSystem, path: &str) -> Result<Self> {
        let access = match file_system.as_hdfs() {
            Some(client) => read_hdfs_access(client, path)?,
            None => {
                let metadata =
                    fs::metadata(path).map_err(|cause| local::wrap_error(path, cause))?;
                let (uid, gid, mode) = (metadata.uid(), metadata.gid(), metadata.mode() & 0o7777);
                AccessControl::Local { uid, gid, mode }
            }
        };
        Ok(Self { access, xattrs: file_system.read_xattrs(path)? })
    }

    /// Sets exactly these attributes on the directory at `path`, or fails.
    pub fn apply(&self, file_system: &dyn FileSystem, path: &str) -> io::Result<()> {
        let current = Self::read(file_system, path)?;
        if current == *self {
            return Ok(());
        }
        for name in current.xattrs.keys().filter(|&name| !self.xattrs.contains_key(name)) {
            file_system.remove_xattr(path, name)?;
        }
        for (name, value) in &self.xattrs {
            if current.xattrs.get(name) != Some(value) {
                file_system.set_xattr(path, name, value)?;
            }
        }
        self.access.apply(&current.access, file_system, path)?;
        if Self::read(file_system, path)? != *self {
            return Err(io::Error::other(
                "a new directory cannot get its quota, storage or erasure-coding policy, \
                 encryption zone, snapshots or setgid bit",
            ));
        }
        Ok(())
    }
}

impl AccessControl {
    fn apply(&self, current: &Self, file_system: &dyn FileSystem, path: &str) -> io::Result<()> {
        match self {
            &Self::Local { uid, gid, mode } => {
                chown(path, Some(uid), Some(gid))?;
                fs::set_permissions(path, Permissions::from_mode(mode))
            }
            Self::Hdfs { owner, group, mode, acl, .. } => {
                if let Some(client) = file_system.as_hdfs() {
                    if matches!(current, Self::Hdfs { acl, .. } if !acl.is_empty()) {
                        client.remove_acl(path)?;
                    }
                    if !acl.is_empty() {
                        client.set_acl(path, acl)?;
                    }
                }
                file_system.set_permission(path, *mode)?;
                // HDFS rejects even an unchanged group if the owner is not a member of it.
                let has_group =
                    matches!(current, Self::Hdfs { group: current, .. } if current == group);
                Ok(file_system.set_owner(path, Some(owner), (!has_group).then_some(group))?)
            }
        }
    }
}

fn read_hdfs_access(client: &Client, directory: &str) -> Result<AccessControl> {
    let not_found = || Error::NotFound(directory.to_owned());
    let status = client.status(directory)?.ok_or_else(not_found)?;
    let request = GetFileInfoRequest { src: directory.to_owned() };
    let raw_status = client.call(&request, directory)?.status.ok_or_else(not_found)?;
    let usage = client.get_quota_usage(directory)?;
    let acl = status.has_acl.then(|| client.get_acl_status(directory)).transpose()?;
    Ok(AccessControl::Hdfs {
        acl: acl.map_or_default(|acl| acl.list_all_entries()),
        owner: status.owner,
        group: status.group,
        mode: status.permission,
        policies: Policies {
            flags: raw_status.flags() & !HAS_ACL_FLAG,
            storage_policy: raw_status.storage_policy(),
            quotas: [usage.quota, usage.space_quota],
        },
    })
}
