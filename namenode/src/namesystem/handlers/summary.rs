//! Handlers that sum the files, directories and bytes in a subtree.

use mini_dfs_protocol::acl::Access;
use mini_dfs_protocol::messages::*;

use super::RpcHandler;
use crate::context::RpcResult;
use crate::namespace::ROOT;
use crate::namespace::permissions::READ_EXECUTE;

const NO_QUOTA: u64 = u64::MAX;
/// The name quota of the root directory in HDFS.
const ROOT_QUOTA: u64 = i64::MAX as u64;

impl RpcHandler<'_> {
    pub fn get_content_summary(
        &self,
        request: GetContentSummaryRequest,
    ) -> RpcResult<GetContentSummaryResponse> {
        let summary = self.compute_summary(&request.path, "File does not exist: {}")?;
        Ok(GetContentSummaryResponse { summary })
    }

    pub fn get_quota_usage(
        &self,
        request: GetQuotaUsageRequest,
    ) -> RpcResult<GetQuotaUsageResponse> {
        let summary = self.compute_summary(&request.path, "File/Directory does not exist: {}")?;
        Ok(GetQuotaUsageResponse { usage: QuotaUsage::from(&summary) })
    }

    /// Sums the subtree at `path`. `template` is the error message for a missing `path`.
    fn compute_summary(&self, path: &str, template: &str) -> RpcResult<ContentSummary> {
        let root = self.as_user().resolve_inode(path, Access::NONE, template)?;
        let policy = if self.namespace[root].is_directory() { "" } else { "Replicated" };
        let mut summary = ContentSummary {
            quota: if root == ROOT { ROOT_QUOTA } else { NO_QUOTA },
            space_quota: NO_QUOTA,
            erasure_coding_policy: Some(policy.to_owned()),
            ..ContentSummary::default()
        };
        for slot in self.namespace.iter_subtree(root) {
            if self.namespace[slot].is_directory() {
                self.as_user().check_access(slot, READ_EXECUTE)?;
                summary.directory_count += 1;
                continue;
            }
            let attributes = self.namespace.get_attributes(slot);
            let length = self.namespace.get_file_length(slot);
            // A block under construction counts as a full block.
            let reserved_bytes = match self.namespace.get_open_block(slot) {
                Some(last) => (length - last.length).saturating_add(attributes.block_size),
                None => length,
            };
            let consumed_bytes = reserved_bytes.saturating_mul(attributes.replication.into());
            summary.file_count += 1;
            summary.length = summary.length.saturating_add(length);
            summary.space_consumed = summary.space_consumed.saturating_add(consumed_bytes);
        }
        Ok(summary)
    }
}
