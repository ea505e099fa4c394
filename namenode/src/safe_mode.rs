//! Safe mode: the namespace is read-only, and datanodes receive no commands.
//!
//! A superuser turns it on, or a reported replica that is newer than the edit log does. In the
//! second case leaving safe mode deletes data, so it must be forced. Unlike HDFS, start-up does not
//! use safe mode: the server delays client calls until the namenode is ready.

use mini_dfs_protocol::BlockId;

use crate::context::{RpcResult, reject};

#[derive(Debug, Default)]
pub struct SafeMode {
    is_on: bool,
    /// The highest reported block id plus 1, if the edit log has not allocated that block id.
    next_unreported_id: Option<BlockId>,
}

impl SafeMode {
    pub fn is_on(&self) -> bool {
        self.is_on
    }

    pub fn enter(&mut self) {
        self.is_on = true;
    }

    /// Leaves safe mode, unless datanodes reported replicas that are newer than the edit log.
    pub fn leave(&mut self) {
        self.is_on = self.next_unreported_id.is_some();
    }

    pub fn force_exit(&mut self) {
        self.is_on = false;
    }

    /// Enters safe mode if a datanode reports a block `id` at or above `next_id`. The edit log is
    /// then an outdated copy, and every replica is retained until an operator decides.
    pub fn check_reported_id(&mut self, id: BlockId, next_id: BlockId) {
        if id >= next_id && id.is_valid() {
            if !std::mem::replace(&mut self.is_on, true) {
                tracing::warn!(
                    "{id} is newer than the edit log, so safe mode is on. Restore the latest log, \
                     or run `mini-dfs dfsadmin -safemode forceExit` to delete the unknown blocks"
                );
            }
            self.next_unreported_id = self.next_unreported_id.max(Some(BlockId(id.0 + 1)));
        }
    }

    /// After a forced exit, returns the id from which new blocks must be allocated.
    pub fn take_next_block_id(&mut self) -> Option<BlockId> {
        self.next_unreported_id.take_if(|_| !self.is_on)
    }

    /// Returns Hadoop's safe-mode error for `operation`.
    pub fn reject_operation<T>(&self, operation: &str) -> RpcResult<T> {
        let advice = match self.next_unreported_id {
            None => {
                "It was turned on manually. Use \"hdfs dfsadmin -safemode leave\" to turn safe mode off."
            }
            Some(_) => {
                "Datanodes have blocks that are newer than the edit log. Restore the latest log, \
                 or use \"hdfs dfsadmin -safemode forceExit\" to delete those blocks permanently."
            }
        };
        reject!(SafeMode, "Cannot {operation}. Name node is in safe mode.\n{advice}")
    }
}
