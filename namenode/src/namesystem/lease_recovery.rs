//! Lease recovery: closes a file whose writer has failed, after block recovery if necessary.

use mini_dfs_protocol::{BlockId, InodeId};

use super::{Namesystem, Now};
use crate::lease_manager::RECOVERY_HOLDER;
use crate::namespace::Edit;
use crate::table::Slot;

impl Namesystem {
    pub(super) fn expire_leases(&mut self, now: Now) {
        // Before the block reports, a stored block is indistinguishable from an unwritten one.
        if self.is_ready() {
            let expired_files = self.lease_manager.collect_expired_files(&self.namespace, now);
            self.recover_files(expired_files, now);
        }
    }

    /// Recovers all open files if no writer can have survived the previous namenode. Returns
    /// whether no recovery can make further progress.
    pub(super) fn recover_abandoned_files(&mut self, now: Now) -> bool {
        if !self.config.close_files_at_startup || !self.allows_maintenance() {
            return true;
        }
        self.recover_files(self.namespace.lease_holders().keys().copied().collect(), now);
        self.block_manager.count_active_recoveries() == 0
    }

    fn recover_files(&mut self, ids: Vec<InodeId>, now: Now) {
        for id in ids {
            self.recover_file(self.namespace.find_inode(id).expect("an open file exists"), now);
        }
    }

    /// Revokes the lease on `file`. Returns `true` if it is now closed, without block recovery.
    pub(super) fn recover_file(&mut self, file: Slot, now: Now) -> bool {
        let Some(block) = self.namespace.get_open_block(file) else {
            self.close_file(file, now);
            return true;
        };
        if self.namespace.get_lease_holder(file).is_none_or(|holder| holder != RECOVERY_HOLDER) {
            let holder = RECOVERY_HOLDER.into();
            self.log_edit(Edit::Open { file: self.namespace[file].id, holder });
        }
        if !self.block_manager.has_recovery_attempt(block.id) {
            let fallback = self.block_manager.find_fallback(self.get_view(now), block.id);
            if let Some((closed_block, hosts)) = fallback {
                self.update_last_block(file, closed_block, hosts, true);
            }
            let (block_manager, view) = self.borrow_block_manager(now);
            if block_manager.start_recovery(view, block.id) {
                self.allocate_stamp();
            }
        }
        false
    }

    pub(super) fn advance_recovery(&mut self, id: BlockId, now: Now) {
        if self.allows_maintenance()
            && let (block_manager, view) = self.borrow_block_manager(now)
            && let Some((file, edits)) = block_manager.advance_recovery(view, id)
        {
            edits.into_iter().for_each(|edit| self.log_edit(edit));
            self.close_file(self.namespace.find_inode(file).expect("an open file exists"), now);
        }
    }
}
