//! The commands that wait for each datanode's next heartbeat, including HDFS's `InvalidateBlocks`.

use std::collections::BTreeSet;

use mini_dfs_protocol::BlockId;
use mini_dfs_protocol::cluster::HeartbeatResponse;
use mini_dfs_scheduler::topology::HostId;

use super::block_set::BlockSet;

/// The maximum deletions per heartbeat, so that they finish well within the stale interval.
const MAX_DELETES_PER_HEARTBEAT: usize = 5000;

#[derive(Debug, Default)]
struct CommandQueue {
    unsent_deletions: BlockSet,
    /// The deletions that were sent, and not yet confirmed by the next heartbeat.
    sent_deletions: BTreeSet<BlockId>,
    /// All unsent commands except deletions.
    pending_commands: HeartbeatResponse,
}

#[derive(Debug, Default)]
pub struct CommandQueues {
    /// The command queue of each datanode, indexed by `HostId`.
    queues: Vec<CommandQueue>,
    /// Set when a command is queued. `schedule_commands` clears it.
    pub(super) has_new_commands: bool,
}

impl CommandQueues {
    pub(super) fn reset_queue(&mut self, host: HostId) {
        self.queues.resize_with(self.queues.len().max(host.index() + 1), Default::default);
        self.queues[host.index()] = CommandQueue::default();
    }

    pub(super) fn drop_unsent(&mut self, host: HostId) {
        let queue = &mut self.queues[host.index()];
        (queue.unsent_deletions, queue.pending_commands) = Default::default();
    }

    /// Returns the next heartbeat response for `host`, to add a command to.
    pub(super) fn get_pending(&mut self, host: HostId) -> &mut HeartbeatResponse {
        self.has_new_commands = true;
        &mut self.queues[host.index()].pending_commands
    }

    pub(super) fn queue_deletion(&mut self, host: HostId, id: BlockId) {
        self.has_new_commands |= self.queues[host.index()].unsent_deletions.insert(id);
    }

    /// Returns `false` if the reported replica of `id` is being deleted. It may have been created
    /// just after a sent deletion, so that deletion is queued again.
    pub(super) fn admit_replica(&mut self, host: HostId, id: BlockId) -> bool {
        if self.queues[host.index()].sent_deletions.contains(&id) {
            self.queue_deletion(host, id);
        }
        !self.is_deleting(host, id)
    }

    /// Whether a replica of block `id` that `host` has, or receives, may be about to be deleted.
    pub fn is_deleting(&self, host: HostId, id: BlockId) -> bool {
        let queue = &self.queues[host.index()];
        queue.unsent_deletions.contains(id) || queue.sent_deletions.contains(&id)
    }

    pub fn count_deletions(&self, host: HostId) -> usize {
        let queue = &self.queues[host.index()];
        queue.unsent_deletions.len() + queue.sent_deletions.len()
    }

    pub fn confirm_deletions(&mut self, host: HostId) {
        self.queues[host.index()].sent_deletions.clear();
    }

    /// Dequeues the commands for one heartbeat response.
    pub fn take_commands(&mut self, host: HostId) -> HeartbeatResponse {
        let queue = &mut self.queues[host.index()];
        let mut response = std::mem::take(&mut queue.pending_commands);
        let unsent_ids = std::iter::from_fn(|| queue.unsent_deletions.pop_first());
        response.delete.extend(unsent_ids.take(MAX_DELETES_PER_HEARTBEAT).map(|id| id.0));
        queue.sent_deletions.extend(response.delete.iter().copied().map(BlockId));
        response
    }
}
