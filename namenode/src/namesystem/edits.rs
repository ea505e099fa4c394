//! Logs edits and applies them to the components. Handlers and periodic tasks share these methods.

use mini_dfs_protocol::GenerationStamp;
use mini_dfs_scheduler::topology::HostId;

use super::{Namesystem, Now, RpcResult};
use crate::namespace::path::ResolvedPath;
use crate::namespace::{Block, Edit, Inode, NextIds};
use crate::table::Slot;

impl Namesystem {
    /// Applies and logs `edit`. There is no rollback, so a handler must make all its checks first.
    pub(super) fn log_edit(&mut self, edit: Edit) {
        self.version += 1;
        self.log_deferred_edit(edit);
    }

    /// Applies and logs an `edit` that a crash may lose. It is committed with the next edit or
    /// after the next tick.
    pub(super) fn log_deferred_edit(&mut self, edit: Edit) {
        edit.encode(&mut self.batch);
        let mut sink = |event, block| self.block_manager.handle_event(event, block);
        self.namespace.apply_and_notify(edit, &mut sink).expect("the handler validated the edit");
    }

    pub(super) fn update_mtime(&mut self, slot: Slot, now: Now) {
        let Inode { id, modified_ms, accessed_ms, .. } = self.namespace[slot];
        if modified_ms != now.wall_ms {
            self.log_edit(Edit::SetTimes { id, modified_ms: now.wall_ms, accessed_ms });
        }
    }

    pub(super) fn remove_inode(&mut self, slot: Slot, now: Now) {
        self.update_mtime(self.namespace[slot].parent, now);
        self.log_edit(Edit::Remove { id: self.namespace[slot].id });
    }

    /// Moves `slot` to `target` in the directory `parent`, replacing any inode there.
    pub(super) fn move_inode(
        &mut self,
        slot: Slot,
        parent: Slot,
        target: &ResolvedPath,
        now: Now,
    ) -> RpcResult<()> {
        self.namespace.check_new_names(target)?;
        let name = target.get_name(&self.namespace).into();
        if let Some(existing_slot) = target.get_inode() {
            self.remove_inode(existing_slot, now);
        }
        self.update_mtime(self.namespace[slot].parent, now);
        self.update_mtime(parent, now);
        let (id, parent) = (self.namespace[slot].id, self.namespace[parent].id);
        self.log_edit(Edit::Move { id, parent, name });
        Ok(())
    }

    /// Puts the last block of `file` under construction on `hosts`, with the stamp and length of
    /// `block`.
    pub(super) fn update_last_block(
        &mut self,
        file: Slot,
        block: Block,
        hosts: Vec<HostId>,
        is_truncating: bool,
    ) {
        let Block { id, stamp, length, .. } = block;
        let open_record = self.namespace.blocks().get_open_record(id).filter(|_| !is_truncating);
        let mut record = open_record.cloned().unwrap_or_default();
        if open_record.is_none() {
            (record.closed_length, record.closed_stamp) = (length, stamp);
        }
        let uuids = hosts.iter().map(|&host| self.datanode_manager[host].id.uuid.as_str().into());
        (record.datanode_uuids, record.is_truncating) = (uuids.collect(), is_truncating);
        let file = self.namespace[file].id;
        self.log_edit(Edit::UpdateLastBlock { file, stamp, length, record });
        self.block_manager.set_targets(id, hosts);
    }

    pub(super) fn allocate_stamp(&mut self) -> GenerationStamp {
        let next_ids = self.namespace.next_ids();
        let stamp = GenerationStamp(next_ids.stamp.0 + 1);
        self.log_edit(Edit::SetNextIds(NextIds { stamp, ..next_ids }));
        next_ids.stamp
    }

    pub(super) fn close_file(&mut self, file: Slot, now: Now) {
        self.update_mtime(file, now);
        self.log_edit(Edit::Close { file: self.namespace[file].id });
    }
}
