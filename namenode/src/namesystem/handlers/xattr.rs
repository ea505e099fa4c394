//! Handlers for extended attributes. `user` attributes follow the inode's permissions, `trusted`
//! ones require the superuser, and `raw` ones require a path under `/.reserved/raw`.

use mini_dfs_protocol::acl::Access;
use mini_dfs_protocol::messages::*;

use super::RpcHandler;
use crate::context::{Peer, RpcResult, reject};
use crate::namespace::Edit;
use crate::namespace::path::is_raw;
use crate::namespace::permissions::{STICKY_BIT, UNREADABLE_XATTR};
use crate::table::Slot;

fn is_visible(xattr: &XAttr, path: &str, peer: &Peer) -> bool {
    match XAttrNamespace::try_from(xattr.namespace) {
        Ok(XAttrNamespace::User) => true,
        Ok(XAttrNamespace::Trusted) => peer.is_superuser,
        Ok(XAttrNamespace::Raw) => is_raw(path),
        _ => xattr.get_full_name() == UNREADABLE_XATTR,
    }
}

fn check_visible(xattr: &XAttr, path: &str, peer: &Peer) -> RpcResult<()> {
    if is_visible(xattr, path, peer) {
        return Ok(());
    }
    reject!(AccessControl, "User doesn't have permission for xattr: {}", xattr.get_full_name())
}

impl RpcHandler<'_> {
    pub fn set_xattr(&mut self, request: SetXAttrRequest) -> RpcResult<Empty> {
        let (flags, xattr) = (request.flags(), request.xattr.unwrap_or_default());
        let (size, max) = (xattr.name.len() + xattr.value().len(), self.config.max_xattr_bytes);
        if size > max {
            return reject!(
                HadoopIllegalArgument,
                "The XAttr is too big. The maximum combined size of the name and value is {max}, \
                 but the total size is {size}"
            );
        }
        let name = xattr.get_full_name();
        XAttr::from_full_name(&name)?;
        if name == UNREADABLE_XATTR && xattr.value.is_some() {
            let rule = "Values are not allowed for this xattr.";
            return reject!(AccessControl, "Attempt to set a value for '{name}'. {rule}");
        }
        let slot = self.resolve_for_xattr_change(&request.src, &xattr)?;

        let (exists, max) = (self.namespace.has_xattr(slot, &name), self.config.max_xattrs);
        let (required_flag, reason) = match exists {
            true => (XATTR_REPLACE, "already exists. The REPLACE"),
            false => (XATTR_CREATE, "does not exist. The CREATE"),
        };
        if flags == 0 {
            reject!(HadoopIllegalArgument, "A flag must be specified.")
        } else if flags & required_flag == 0 {
            reject!(Io, "XAttr: {} {reason} flag must be specified.", xattr.name)
        } else if !exists && self.namespace.get_xattrs(slot).len() >= max {
            reject!(Io, "Cannot add additional XAttr to inode, would exceed limit of {max}")
        } else if name == UNREADABLE_XATTR && self.namespace[slot].is_directory() {
            reject!(Io, "Can only set '{name}' on a file.")
        } else {
            let (id, value) = (self.namespace[slot].id, Some(xattr.value.unwrap_or_default()));
            self.log_edit(Edit::SetXAttr { id, name, value });
            Ok(Empty {})
        }
    }

    pub fn remove_xattr(&mut self, request: RemoveXAttrRequest) -> RpcResult<Empty> {
        let xattr = request.xattr.unwrap_or_default();
        let slot = self.resolve_for_xattr_change(&request.src, &xattr)?;
        let name = xattr.get_full_name();
        if !self.namespace.has_xattr(slot, &name) {
            return reject!(Io, "No matching attributes found for remove operation");
        }
        if name == UNREADABLE_XATTR {
            return reject!(AccessControl, "The xattr '{name}' can not be deleted.");
        }
        self.log_edit(Edit::SetXAttr { id: self.namespace[slot].id, name, value: None });
        Ok(Empty {})
    }

    /// Returns the inode at `path`, if the caller may change its attribute `xattr`.
    fn resolve_for_xattr_change(&self, path: &str, xattr: &XAttr) -> RpcResult<Slot> {
        check_visible(xattr, path, self.peer)?;
        let user = self.as_user();
        let slot = user.resolve_inode(path, Access::NONE, "cannot find {}")?;
        let is_sticky = self.namespace.get_attributes(slot).mode & STICKY_BIT != 0;
        match xattr.namespace() {
            _ if !user.is_restricted() => {}
            XAttrNamespace::Security => {}
            XAttrNamespace::Raw => user.check_superuser("on /.reserved/raw")?,
            XAttrNamespace::User if is_sticky && self.namespace[slot].is_directory() => {
                user.resolve_owned(path)?;
            }
            _ => user.check_access(slot, Access::WRITE)?,
        }
        Ok(slot)
    }

    pub fn get_xattrs(&self, request: GetXAttrsRequest) -> RpcResult<XAttrsResponse> {
        let GetXAttrsRequest { src, xattrs: requested_xattrs } = request;
        requested_xattrs.iter().try_for_each(|key| check_visible(key, &src, self.peer))?;
        let mut xattrs = self.list_xattrs(ListXAttrsRequest { src })?.xattrs;
        if !requested_xattrs.is_empty() {
            // Duplicate names are returned once, which bounds the size of the response.
            let mut indices = Vec::new();
            for key in &requested_xattrs {
                let is_match =
                    |xattr: &XAttr| xattr.namespace == key.namespace && xattr.name == key.name;
                let Some(index) = xattrs.iter().position(is_match) else {
                    return reject!(
                        XAttrNotFound,
                        "At least one of the attributes provided was not found."
                    );
                };
                indices.extend((!indices.contains(&index)).then_some(index));
            }
            xattrs = indices.into_iter().map(|index| std::mem::take(&mut xattrs[index])).collect();
        }
        Ok(XAttrsResponse { xattrs })
    }

    /// Lists the visible attributes, most recently set first. Like Hadoop, includes their values,
    /// which the Go client depends on.
    pub fn list_xattrs(&self, request: ListXAttrsRequest) -> RpcResult<XAttrsResponse> {
        let path = &request.src;
        let slot = self.as_user().resolve_inode(path, Access::READ, "cannot find {}")?;
        let xattrs = self.namespace.get_xattrs(slot).iter().rev().filter_map(|(name, value)| {
            let value = (!value.is_empty()).then(|| value.clone());
            Some(XAttr { value, ..XAttr::from_full_name(name).ok()? })
        });
        let xattrs = xattrs.filter(|xattr| is_visible(xattr, path, self.peer)).collect();
        Ok(XAttrsResponse { xattrs })
    }
}
