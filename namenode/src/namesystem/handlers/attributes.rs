//! Handlers for an inode's mode, owner, timestamps and ACL.

use mini_dfs_protocol::acl::{Access, AclEntry};
use mini_dfs_protocol::messages::*;

use super::RpcHandler;
use crate::context::{RpcResult, reject, validate_identifier};
use crate::namespace::acl::{AclChange, transform_acl};
use crate::namespace::permissions::STICKY_BIT;
use crate::namespace::{Attributes, Edit};

pub fn to_mode(permission: &Permission) -> u16 {
    (permission.mode & 0o1777) as u16
}

impl RpcHandler<'_> {
    pub fn check_access(&self, request: CheckAccessRequest) -> RpcResult<Empty> {
        let access = Access::from_bits(request.access as u16);
        self.as_user().resolve_inode(&request.path, access, "Path not found: {}")?;
        Ok(Empty {})
    }

    pub fn set_permission(&mut self, request: SetPermissionRequest) -> RpcResult<Empty> {
        let slot = self.as_user().resolve_owned(&request.src)?;
        let Attributes { owner, group, .. } = self.namespace.get_attributes(slot).clone();
        let (id, mode) = (self.namespace[slot].id, to_mode(&request.permission));
        self.log_edit(Edit::SetOwnership { id, owner, group, mode });
        Ok(Empty {})
    }

    pub fn set_owner(&mut self, request: SetOwnerRequest) -> RpcResult<Empty> {
        let (slot, peer) = (self.as_user().resolve_owned(&request.src)?, self.peer);
        let Attributes { mut owner, mut group, mode, .. } =
            self.namespace.get_attributes(slot).clone();
        // Some clients send an empty owner or group name to leave that field unchanged.
        if !request.owner().is_empty() {
            owner = validate_identifier("the owner name", request.owner())?;
            if !peer.is_superuser && owner != peer.user {
                let rule = "is not a super user (non-super user cannot change owner).";
                return reject!(AccessControl, "User {} {rule}", peer.user);
            }
        }
        if !request.group().is_empty() {
            group = validate_identifier("the group name", request.group())?;
            if !peer.is_superuser && !peer.is_in_group(&group) {
                return reject!(AccessControl, "User {} does not belong to {group}", peer.user);
            }
        }
        self.log_edit(Edit::SetOwnership { id: self.namespace[slot].id, owner, group, mode });
        Ok(Empty {})
    }

    pub fn set_times(&mut self, request: SetTimesRequest) -> RpcResult<Empty> {
        let template = "File/Directory {} does not exist.";
        let slot = self.as_user().resolve_inode(&request.src, Access::WRITE, template)?;
        let inode = &self.namespace[slot];
        let choose_time = |new: u64, old| if new.cast_signed() < 0 { old } else { new };
        let modified_ms = choose_time(request.modification_time, inode.modified_ms);
        let accessed_ms = choose_time(request.access_time, inode.accessed_ms);
        self.log_edit(Edit::SetTimes { id: inode.id, modified_ms, accessed_ms });
        Ok(Empty {})
    }

    pub fn get_acl_status(&self, request: GetAclStatusRequest) -> RpcResult<GetAclStatusResponse> {
        let slot = self.as_user().resolve_inode(&request.src, Access::NONE, "cannot find {}")?;
        let Attributes { owner, group, mode, acl, .. } = self.namespace.get_attributes(slot);
        let status = AclStatusMessage {
            owner: owner.into(),
            group: group.into(),
            sticky: mode & STICKY_BIT != 0,
            entries: acl.iter().map(AclEntryMessage::from).collect(),
            permission: Some(Permission { mode: (*mode).into() }),
        };
        Ok(GetAclStatusResponse { status })
    }

    pub fn set_acl(&mut self, request: SetAclRequest) -> RpcResult<Empty> {
        let change =
            if request.entries.is_empty() { AclChange::RemoveAll } else { AclChange::Replace };
        self.change_acl(&request.src, change, request.entries)
    }

    pub fn modify_acl_entries(&mut self, request: ModifyAclEntriesRequest) -> RpcResult<Empty> {
        self.change_acl(&request.src, AclChange::Modify, request.entries)
    }

    pub fn remove_acl_entries(&mut self, request: RemoveAclEntriesRequest) -> RpcResult<Empty> {
        self.change_acl(&request.src, AclChange::Remove, request.entries)
    }

    pub fn remove_default_acl(&mut self, request: RemoveDefaultAclRequest) -> RpcResult<Empty> {
        self.change_acl(&request.src, AclChange::RemoveDefault, Vec::new())
    }

    pub fn remove_acl(&mut self, request: RemoveAclRequest) -> RpcResult<Empty> {
        self.change_acl(&request.src, AclChange::RemoveAll, Vec::new())
    }

    fn change_acl(
        &mut self,
        path: &str,
        change: AclChange,
        spec: Vec<AclEntryMessage>,
    ) -> RpcResult<Empty> {
        let slot = self.as_user().resolve_owned(path)?;
        let spec: Vec<_> = spec.into_iter().map(AclEntry::try_from).collect::<RpcResult<_>>()?;
        let (mode, acl) = match transform_acl(&self.namespace, slot, change, &spec) {
            Ok(transformed) => transformed,
            Err(reason) => return reject!(Acl, "{reason} Path: {}", self.namespace.get_path(slot)),
        };
        self.log_edit(Edit::SetAcl { id: self.namespace[slot].id, mode, acl });
        Ok(Empty {})
    }
}
