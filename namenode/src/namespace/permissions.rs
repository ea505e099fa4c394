//! Permission checks, as in HDFS's `FSPermissionChecker` and with its messages: mode bits, ACLs,
//! the sticky bit and the superuser.

use mini_dfs_protocol::acl::{Access, AclKind, AclScope};
use mini_dfs_protocol::{ExceptionClass, RemoteException};

use super::path::{ResolvedPath, is_raw};
use super::{Attributes, Namespace};
use crate::context::{Peer, RpcResult, reject};
use crate::table::Slot;

pub const STICKY_BIT: u16 = 0o1000;
pub const READ_EXECUTE: Access = Access::from_bits(0o5);
/// Denies the superuser access to a file's content. Any user may set it, and none may remove it.
pub const UNREADABLE_XATTR: &str = "security.hdfs.unreadable.by.superuser";
const ACCESS_NAMES: [&str; 8] =
    ["NONE", "EXECUTE", "WRITE", "WRITE_EXECUTE", "READ", "READ_EXECUTE", "READ_WRITE", "ALL"];

/// The namespace as accessed by one user.
#[derive(Clone, Copy)]
pub struct PermissionChecker<'a> {
    pub namespace: &'a Namespace,
    pub peer: &'a Peer,
    pub permissions_enabled: bool,
}

impl PermissionChecker<'_> {
    /// Whether permission checks apply to the user.
    pub fn is_restricted(&self) -> bool {
        self.permissions_enabled && !self.peer.is_superuser
    }

    /// Resolves `path`, and checks execute access to its ancestors. As in Hadoop, an ancestor that
    /// is a file is an access error.
    pub fn resolve_path<'p>(&self, path: &'p str) -> RpcResult<ResolvedPath<'p>> {
        self.traverse_path(path, ExceptionClass::AccessControl)
    }

    /// [`resolve_path`](Self::resolve_path) for a `path` that will be created.
    pub fn resolve_new_path<'p>(&self, path: &'p str) -> RpcResult<ResolvedPath<'p>> {
        let has_dot_name = path.split('/').any(|name| matches!(name, "." | ".."));
        if has_dot_name || path.contains("//") || path.contains(':') {
            let rule = "a name cannot be empty, `.` or `..`, or contain a colon";
            return reject!(InvalidPath, "Invalid path name {path:.8000}: {rule}");
        }
        if is_raw(path) {
            self.check_superuser("on /.reserved/raw")?;
        }
        self.traverse_path(path, ExceptionClass::ParentNotDirectory)
    }

    /// Resolves `path`, and checks `access` to its inode if that exists.
    pub fn resolve_for<'p>(&self, path: &'p str, access: Access) -> RpcResult<ResolvedPath<'p>> {
        let path = self.resolve_path(path)?;
        self.check_access(path.get_inode(), access).map(|()| path)
    }

    /// Returns the inode at `path`. For `template`, see [`Namespace::require_inode`].
    pub fn resolve_inode(&self, path: &str, access: Access, template: &str) -> RpcResult<Slot> {
        self.namespace.require_inode(&self.resolve_for(path, access)?, template)
    }

    pub fn resolve_file(&self, path: &str, access: Access) -> RpcResult<Slot> {
        self.namespace.require_file(&self.resolve_for(path, access)?)
    }

    /// Returns the inode at `path` if the user owns it. As in Hadoop, this check applies even if
    /// permissions are disabled.
    pub fn resolve_owned(&self, path: &str) -> RpcResult<Slot> {
        let slot = self.resolve_inode(path, Access::NONE, "Directory/File does not exist {}")?;
        if self.peer.is_superuser || self.is_owner(slot) {
            return Ok(slot);
        }
        let (user, path) = (&self.peer.user, self.namespace.get_path(slot));
        reject!(AccessControl, "Permission denied. user={user} is not the owner of inode={path}")
    }

    /// Resolves `path` with traversal checks. `class` is the exception if an ancestor is a file.
    fn traverse_path<'p>(
        &self,
        path: &'p str,
        class: ExceptionClass,
    ) -> RpcResult<ResolvedPath<'p>> {
        let path = self.namespace.resolve_path(path)?;
        self.check_traverse(&path)?;
        if !path.missing_names.is_empty() && !self.namespace[path.last_slot].is_directory() {
            let file = self.namespace.get_path(path.last_slot);
            return Err(RemoteException::new(class, format!("{file} (is not a directory)")));
        }
        Ok(path)
    }

    /// Checks execute access to the ancestors of `path`. The error names the topmost failure.
    pub fn check_traverse(&self, path: &ResolvedPath) -> RpcResult<()> {
        let namespace = self.namespace;
        let start_slot = namespace.find_ancestor(path).filter(|_| self.is_restricted());
        let ancestors = start_slot.into_iter().flat_map(|slot| namespace.iter_ancestors(slot));
        let denied_ancestors = ancestors.filter(|&slot| {
            namespace[slot].is_directory() && !self.has_access(slot, Access::EXECUTE)
        });
        self.check_access(denied_ancestors.last(), Access::EXECUTE)
    }

    /// Checks `access` to the inode at `slot`. Succeeds if `slot` is `None`.
    pub fn check_access(&self, slot: impl Into<Option<Slot>>, access: Access) -> RpcResult<()> {
        let is_checked = self.is_restricted() && access != Access::NONE;
        let Some(slot) = slot.into().filter(|&slot| is_checked && !self.has_access(slot, access))
        else {
            return Ok(());
        };
        let (user, inode) = (&self.peer.user, self.describe_inode(slot));
        let access = ACCESS_NAMES[usize::from(access.bits())];
        reject!(AccessControl, "Permission denied: user={user}, access={access}, inode={inode}")
    }

    /// Whether the user has `access`, by the first match of: owner, named user, groups, other.
    fn has_access(&self, slot: Slot, access: Access) -> bool {
        let (peer, attributes) = (self.peer, self.namespace.get_attributes(slot));
        let get_mode_bits = |shift: u16| Access::from_bits(attributes.mode >> shift);
        if peer.user == attributes.owner {
            return get_mode_bits(6).allows(access);
        }
        let acl = attributes.get_acl_entries(AclScope::Access);
        if acl.is_empty() {
            let shift = if peer.is_in_group(&attributes.group) { 3 } else { 0 };
            return get_mode_bits(shift).allows(access);
        }
        let mut has_matching_group = false;
        for entry in acl {
            let name = entry.name.as_deref();
            let is_granted = (entry.access & get_mode_bits(3)).allows(access);
            match entry.kind {
                AclKind::User if name == Some(&peer.user) => return is_granted,
                AclKind::Group if peer.is_in_group(name.unwrap_or(&attributes.group)) => {
                    if is_granted {
                        return true;
                    }
                    has_matching_group = true;
                }
                _ => {}
            }
        }
        !has_matching_group && get_mode_bits(0).allows(access)
    }

    fn is_owner(&self, slot: Slot) -> bool {
        self.namespace.get_attributes(slot).owner == self.peer.user
    }

    /// Formats an inode for an error message, for example `"/tmp":ann:staff:drwxrwxrwt`.
    fn describe_inode(&self, slot: Slot) -> String {
        let Attributes { owner, group, mode, .. } = self.namespace.get_attributes(slot);
        let kind = if self.namespace[slot].is_directory() { 'd' } else { '-' };
        let mut bits = [6, 3, 0].map(|shift| Access::from_bits(mode >> shift).to_string()).concat();
        if mode & STICKY_BIT != 0 {
            bits.replace_range(8.., if mode & 1 == 0 { "T" } else { "t" });
        }
        format!("\"{}\":{owner}:{group}:{kind}{bits}", self.namespace.get_path(slot))
    }

    pub fn check_superuser(&self, operation: &str) -> RpcResult<()> {
        if !self.is_restricted() {
            return Ok(());
        }
        let (user, rule) = (&self.peer.user, "Superuser privilege is required for operation");
        reject!(AccessControl, "Access denied for user {user}. {rule} {operation}")
    }

    /// Checks that the user may read the content of `file`.
    pub fn check_readable(&self, file: Slot) -> RpcResult<()> {
        let is_superuser = self.permissions_enabled && self.peer.is_superuser;
        if !is_superuser || !self.namespace.has_xattr(file, UNREADABLE_XATTR) {
            return self.check_access(file, Access::READ);
        }
        let reason = "the superuser is not allowed to perform this operation";
        reject!(AccessControl, "Access is denied for {} since {reason}.", self.peer.user)
    }

    /// Checks that the user may remove `path` from its parent directory.
    pub fn check_unlink(&self, path: &ResolvedPath) -> RpcResult<()> {
        path.get_inode().map_or(Ok(()), |slot| self.check_sticky_bit(slot))?;
        self.check_access(self.namespace.find_parent(path), Access::WRITE)
    }

    /// Checks that the user may delete `path` recursively.
    pub fn check_delete(&self, path: &ResolvedPath) -> RpcResult<()> {
        self.check_unlink(path)?;
        let Some(root) = path.get_inode().filter(|_| self.is_restricted()) else { return Ok(()) };
        for slot in self.namespace.iter_subtree(root) {
            self.check_sticky_bit(slot)?;
            if self.namespace[slot].has_children() {
                self.check_access(slot, Access::ALL)?;
            }
        }
        Ok(())
    }

    /// Only the owner of an entry or of its sticky directory may remove the entry.
    fn check_sticky_bit(&self, slot: Slot) -> RpcResult<()> {
        let Some(parent) = self.namespace.get_parent(slot) else { return Ok(()) };
        let is_sticky = self.namespace.get_attributes(parent).mode & STICKY_BIT != 0;
        if !is_sticky || !self.is_restricted() || self.is_owner(parent) || self.is_owner(slot) {
            return Ok(());
        }
        let [path, parent] = [slot, parent].map(|slot| self.describe_inode(slot));
        let details = format!("user={}, path={path}, parent={parent}", self.peer.user);
        reject!(AccessControl, "Permission denied by sticky bit: {details}")
    }
}
