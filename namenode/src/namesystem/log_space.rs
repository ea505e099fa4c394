//! Admission control for a namenode whose disk is full.
//!
//! An edit cannot be rolled back, so a call is rejected unless the edit log is certain to have
//! space for it. Reads make no edits in that state, and deletions are the last calls to be
//! rejected.

use mini_dfs_protocol::Message;
use mini_dfs_protocol::messages::{MkdirsRequest, RenameRequest};

use super::Namesystem;
use crate::context::{RpcResult, reject};
use crate::log::{DEFAULT_RESERVE_BYTES, EditClass, SpaceShortage};

/// The limit on uncommitted edits. They must fit in the log's reserve, as the disk may become full.
const MAX_BATCH_BYTES: usize = DEFAULT_RESERVE_BYTES as usize / 2;

/// Returns the smallest class that includes the edits of a call with the given request body.
pub type Classifier = fn(&[u8]) -> EditClass;

pub const GROWTH: Classifier = |_| EditClass::All;
pub const CLEANUP: Classifier = |_| EditClass::Cleanup;
pub const DELETION: Classifier = |_| EditClass::Deletion;
pub const MKDIRS: Classifier =
    |body| classify_path(&MkdirsRequest::decode(body).unwrap_or_default().src);
/// The requests of `rename` and `rename2` begin with the same fields.
pub const RENAME: Classifier =
    |body| classify_path(&RenameRequest::decode(body).unwrap_or_default().dst);

fn classify_path(path: &str) -> EditClass {
    if path.split('/').any(|name| name == ".Trash") { EditClass::Cleanup } else { EditClass::All }
}

impl Namesystem {
    /// Records the log's `shortage`. Must follow each commit, before its version is published.
    pub fn set_log_shortage(&mut self, shortage: Option<SpaceShortage>) {
        match (&self.log_shortage, &shortage) {
            (None, Some(SpaceShortage { cause, .. })) => tracing::warn!(
                "cannot extend the edit log, so only reads and deletions are served: {cause}"
            ),
            (Some(_), None) => tracing::info!("the edit log's reserve is allocated again"),
            _ => {}
        }
        self.log_shortage = shortage;
    }

    /// Whether a mutating call must wait for a commit of its own, which empties the batch and
    /// measures the log's space again.
    pub fn is_log_congested(&self) -> bool {
        self.log_shortage.is_some() || self.batch.len() > MAX_BATCH_BYTES
    }

    /// Increments the version, so that a commit follows even if there are no edits.
    pub fn request_commit(&mut self) {
        self.version += 1;
    }

    /// Whether the edit log is certain to have space for a call with edits of `class`.
    pub fn has_log_space_for(&self, class: EditClass) -> bool {
        self.log_shortage.as_ref().is_none_or(|shortage| class <= shortage.allowed_edits)
    }

    /// Whether the namenode may recover leases and empty the trash.
    pub(super) fn allows_maintenance(&self) -> bool {
        !self.safe_mode.is_on() && self.has_log_space_for(EditClass::Cleanup)
    }

    pub(super) fn check_log_space(
        &self,
        classify: impl Fn() -> EditClass,
        describe_operation: impl Fn() -> String,
    ) -> RpcResult<()> {
        let shortage = self.log_shortage.as_ref().filter(|_| !self.has_log_space_for(classify()));
        let Some(SpaceShortage { cause, allowed_edits }) = shortage else { return Ok(()) };
        let advice = match allowed_edits {
            EditClass::None => "Free disk space on the namenode.",
            EditClass::Deletion => "Delete files with -skipTrash, or free namenode disk space.",
            EditClass::Cleanup | EditClass::All => "Delete files, or free namenode disk space.",
        };
        let operation = describe_operation();
        reject!(
            Io,
            "Cannot {operation}. The namenode cannot extend its edit log: {cause}. {advice}"
        )
    }
}
