//! The namenode's record of one datanode: HDFS's `DatanodeDescriptor`.

use mini_dfs_protocol::cluster::{RegisterRequest, StorageReport};
use mini_dfs_protocol::messages::{AdminState, DatanodeId, DatanodeInfo};

use crate::context::Now;

/// The time without contact after which a datanode is stale and has the lowest priority.
const STALE_INTERVAL_MS: u64 = 30_000;
/// The minimum free space that a datanode needs to receive new blocks.
pub(super) const MIN_FREE_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Registered, with its full block report incomplete.
    Reporting,
    Serving,
    Dead,
}

#[derive(Debug)]
pub struct Datanode {
    pub id: DatanodeId,
    pub phase: Phase,
    pub usage: StorageReport,
    /// Whether the latest heartbeat must get a response even if there are no commands.
    pub is_usage_requested: bool,
    /// A decommissioning datanode serves reads, but its replicas do not count towards replication.
    pub is_decommissioning: bool,
    /// The session id of the latest registration.
    pub(super) session: u64,
    pub(super) last_contact: Now,
    /// Incremented by each registration and heartbeat.
    pub(super) heartbeat_number: u64,
    /// Whether the connection of the latest heartbeat has closed.
    pub(super) is_disconnected: bool,
    pub(super) rack: String,
}

impl Datanode {
    pub(super) fn new(request: RegisterRequest, is_decommissioning: bool, now: Now) -> Self {
        let RegisterRequest { uuid, ip_addr, host_name, xfer_port, ipc_port, info_port, .. } =
            request;
        let short_name = Some(request.name);
        Self {
            id: DatanodeId { ip_addr, host_name, uuid, xfer_port, info_port, ipc_port, short_name },
            phase: Phase::Reporting,
            usage: request.usage,
            is_usage_requested: false,
            is_decommissioning,
            session: request.session_id,
            last_contact: now,
            heartbeat_number: 0,
            is_disconnected: false,
            rack: request.rack,
        }
    }

    pub fn is_dead(&self) -> bool {
        self.phase == Phase::Dead
    }

    pub fn is_stale(&self, now: Now) -> bool {
        self.is_disconnected || now.get_elapsed_ms(self.last_contact.uptime_ms) > STALE_INTERVAL_MS
    }

    pub fn is_responsive(&self, now: Now) -> bool {
        self.phase == Phase::Serving && !self.is_stale(now)
    }

    pub(super) fn is_writable(&self) -> bool {
        self.phase == Phase::Serving && !self.is_disconnected && !self.is_decommissioning
    }

    /// Whether `bytes` are free. A capacity of 0, as ramfs and FUSE may report, is unlimited.
    pub(super) fn has_space_for(&self, bytes: u64) -> bool {
        self.usage.remaining_bytes >= bytes || self.usage.capacity_bytes == 0
    }

    pub fn to_info(&self) -> DatanodeInfo {
        let admin_state = AdminState::DecommissionInProgress.into();
        DatanodeInfo {
            id: self.id.clone(),
            capacity: Some(self.usage.capacity_bytes),
            dfs_used: Some(self.usage.used_bytes),
            remaining: Some(self.usage.remaining_bytes),
            block_pool_used: Some(self.usage.used_bytes),
            last_update: Some(self.last_contact.wall_ms),
            block_count: Some(self.usage.replica_count),
            admin_state: self.is_decommissioning.then_some(admin_state),
            location: Some(self.rack.clone()),
            ..DatanodeInfo::default()
        }
    }
}
