//! The handlers of client calls: HDFS's `NameNodeRpcServer` and `FSDir*Op` classes.
//!
//! A handler checks its request against the namesystem's components, and then logs edits.

mod admin;
mod attributes;
mod concat;
mod create;
pub mod features;
mod leases;
mod pipeline;
mod read;
mod reopen;
mod summary;
mod tree;
mod write;
mod xattr;

use super::{Namesystem, Now, Peer};
use crate::block_manager::ClusterView;
use crate::namespace::Edit;
use crate::namespace::permissions::PermissionChecker;
use crate::table::Slot;

/// Exclusive access to the namesystem for one call. It dereferences to the namesystem for reads.
pub struct RpcHandler<'a> {
    pub namesystem: &'a mut Namesystem,
    pub peer: &'a Peer,
    pub now: Now,
}

impl std::ops::Deref for RpcHandler<'_> {
    type Target = Namesystem;

    fn deref(&self) -> &Namesystem {
        self.namesystem
    }
}

impl RpcHandler<'_> {
    fn as_user(&self) -> PermissionChecker<'_> {
        self.as_peer(self.peer)
    }

    fn get_view(&self) -> ClusterView<'_> {
        self.namesystem.get_view(self.now)
    }

    fn log_edit(&mut self, edit: Edit) {
        self.namesystem.log_edit(edit);
    }

    fn update_mtime(&mut self, slot: Slot) {
        self.namesystem.update_mtime(slot, self.now);
    }
}
