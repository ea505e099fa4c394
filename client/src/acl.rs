//! Access control lists.

use mini_dfs_protocol::messages::{
    AclEntryMessage, AclStatusMessage, GetAclStatusRequest, ModifyAclEntriesRequest,
    RemoveAclEntriesRequest, RemoveAclRequest, RemoveDefaultAclRequest, SetAclRequest,
};

use crate::{Access, AclEntry, AclKind, AclScope, Client, Error, Result};

/// The ACL of a path.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AclStatus {
    /// The owner's name.
    pub owner: String,
    /// The group's name.
    pub group: String,
    /// The mode bits, including the sticky bit. With an ACL, the group bits are the mask.
    pub permission: u16,
    /// The entries that the mode bits do not encode.
    pub entries: Vec<AclEntry>,
}

impl AclStatus {
    /// Returns the complete ACL in order, including the entries that the mode bits encode.
    pub fn list_all_entries(&self) -> Vec<AclEntry> {
        mini_dfs_protocol::acl::build_full_acl(&self.entries, self.permission)
    }

    /// Returns the access that `entry` grants after the mask is applied.
    pub fn get_effective_access(&self, entry: &AclEntry) -> Access {
        let default_mask = self.entries.iter().find(|other| other.kind == AclKind::Mask);
        let mask = match entry.scope {
            _ if !entry.is_masked() => Access::ALL,
            AclScope::Access => Access::from_bits(self.permission >> 3),
            AclScope::Default => default_mask.map_or(Access::ALL, |mask| mask.access),
        };
        entry.access & mask
    }
}

fn to_messages(entries: &[AclEntry]) -> Vec<AclEntryMessage> {
    entries.iter().map(AclEntryMessage::from).collect()
}

impl Client {
    /// Returns the ACL of `path`.
    pub fn get_acl_status(&self, path: &str) -> Result<AclStatus> {
        let AclStatusMessage { owner, group, entries, permission, .. } =
            self.call(&GetAclStatusRequest { src: self.resolve_path(path)? }, path)?.status;
        let entries = entries.into_iter().map(AclEntry::try_from).collect::<Result<_, _>>();
        let permission = (permission.unwrap_or_default().mode & 0o1777) as u16;
        Ok(AclStatus { owner, group, permission, entries: entries.map_err(Error::Remote)? })
    }

    /// Replaces the entries of each scope that occurs in `entries`.
    pub fn set_acl(&self, path: &str, entries: &[AclEntry]) -> Result<()> {
        let (src, entries) = (self.resolve_path(path)?, to_messages(entries));
        self.call(&SetAclRequest { src, entries }, path).map(drop)
    }

    /// Adds or updates `entries`, and keeps the other entries.
    pub fn modify_acl_entries(&self, path: &str, entries: &[AclEntry]) -> Result<()> {
        let (src, entries) = (self.resolve_path(path)?, to_messages(entries));
        self.call(&ModifyAclEntriesRequest { src, entries }, path).map(drop)
    }

    /// Removes `entries`, ignoring their permissions.
    pub fn remove_acl_entries(&self, path: &str, entries: &[AclEntry]) -> Result<()> {
        let (src, entries) = (self.resolve_path(path)?, to_messages(entries));
        self.call(&RemoveAclEntriesRequest { src, entries }, path).map(drop)
    }

    /// Removes a directory's default entries.
    pub fn remove_default_acl(&self, path: &str) -> Result<()> {
        self.call(&RemoveDefaultAclRequest { src: self.resolve_path(path)? }, path).map(drop)
    }

    /// Removes all entries except those that the mode bits encode.
    pub fn remove_acl(&self, path: &str) -> Result<()> {
        self.call(&RemoveAclRequest { src: self.resolve_path(path)? }, path).map(drop)
    }
}
