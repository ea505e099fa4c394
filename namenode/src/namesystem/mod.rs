//! The namenode's state machine: HDFS's `FSNamesystem`, without clock, socket, file or ambient
//! randomness.
//!
//! [`Namesystem`] coordinates components that each own their state. `methods` declares the RPC
//! methods, and `handlers` implements them.
//!
//! The input is a call and the current time. The output is a response and a batch of edits. The
//! caller must make that batch durable before it sends this response or any later one. That rule
//! prevents clients from seeing, and datanodes from acting on, a change that a power failure could
//! undo.

mod datanode_protocol;
mod edits;
mod handlers;
mod lease_recovery;
mod log_space;
mod methods;
#[cfg(test)]
mod tests;
mod trash;

pub(crate) use self::methods::{ServerMethod, find_server_method};
pub use self::methods::{decode_request, is_mutating};
use crate::block_manager::{BlockManager, ClusterView};
use crate::config::Config;
pub use crate::context::{Context, Now, Peer, RpcResult};
use crate::datanode_manager::DatanodeManager;
pub use crate::datanode_manager::HeartbeatId;
use crate::lease_manager::LeaseManager;
use crate::log::SpaceShortage;
use crate::namespace::permissions::PermissionChecker;
use crate::namespace::{FsImage, Namespace};
use crate::retry_cache::RetryCache;
use crate::safe_mode::SafeMode;

#[derive(Debug)]
pub struct Namesystem {
    config: Config,
    namespace: Namespace,
    block_manager: BlockManager,
    lease_manager: LeaseManager,
    datanode_manager: DatanodeManager,
    retry_cache: RetryCache,
    safe_mode: SafeMode,
    /// During start-up, the uptime of the latest block report. `None` once the namenode is ready.
    last_startup_report_ms: Option<u64>,
    has_new_usage_requests: bool,
    trash_emptied_at_ms: u64,
    log_shortage: Option<SpaceShortage>,
    /// The encoded edits that have not been passed to the edit log.
    batch: Vec<u8>,
    version: u64,
}

impl Namesystem {
    pub fn new(config: Config, FsImage { namespace, retry_cache }: FsImage, seed: u64) -> Self {
        let dead_interval_ms = config.redundancy.get_heartbeat_expiry_ms();
        let mut namesystem = Self {
            block_manager: BlockManager::new(namespace.blocks(), config.redundancy.max_streams),
            lease_manager: LeaseManager::new(config.lease_hard_limit_ms),
            datanode_manager: DatanodeManager::new(dead_interval_ms, seed),
            config,
            namespace,
            retry_cache,
            safe_mode: SafeMode::default(),
            last_startup_report_ms: Some(0),
            has_new_usage_requests: false,
            trash_emptied_at_ms: 0,
            log_shortage: None,
            batch: Vec::new(),
            version: 0,
        };
        namesystem.update_readiness(Now::default());
        namesystem
    }

    /// Returns a copy-on-write copy of the persistent state, to write while calls continue.
    pub fn capture_image(&self) -> FsImage {
        FsImage { namespace: self.namespace.clone(), retry_cache: self.retry_cache.clone_entries() }
    }

    /// Returns a counter of the edits that must be durable before a response is sent.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// Returns the encoded edits since the last call. They must become durable atomically.
    pub fn take_batch(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.batch)
    }

    /// Handles timeouts and periodic tasks. Must be called about once a second.
    pub fn tick(&mut self, now: Now) {
        self.datanode_manager.find_expired(now).into_iter().for_each(|host| self.mark_dead(host));
        self.update_readiness(now);
        if !self.safe_mode.is_on() {
            let (block_manager, view) = self.borrow_block_manager(now);
            for id in block_manager.expire_recoveries(view) {
                self.advance_recovery(id, now);
            }
            let (block_manager, view) = self.borrow_block_manager(now);
            block_manager.expire_tasks(view);
        }
        if self.allows_maintenance() {
            self.expire_leases(now);
            self.empty_trash(now);
        }
        // A commit persists deferred edits, and measures the log's space again during a shortage.
        if !self.batch.is_empty() || self.log_shortage.is_some() {
            self.request_commit();
        }
    }

    /// Panics if a component is inconsistent. Scans all state, so it does nothing in release
    /// builds.
    pub fn check_invariants(&self) {
        if cfg!(debug_assertions) {
            self.namespace.check_invariants();
            self.block_manager.check_invariants(self.get_view(Now::default()));
            self.lease_manager.check_invariants(&self.namespace);
            self.datanode_manager.check_invariants();
            self.retry_cache.check_invariants();
        }
    }

    /// Checks that `peer` may change a datanode's state or inject faults.
    pub fn check_datanode_admin(&self, peer: &Peer) -> RpcResult<()> {
        self.as_peer(peer).check_superuser("on datanodes")
    }

    fn as_peer<'a>(&'a self, peer: &'a Peer) -> PermissionChecker<'a> {
        let permissions_enabled = self.config.permissions_enabled;
        PermissionChecker { namespace: &self.namespace, peer, permissions_enabled }
    }

    fn get_view(&self, now: Now) -> ClusterView<'_> {
        ClusterView { namespace: &self.namespace, datanodes: &self.datanode_manager, now }
    }

    fn borrow_block_manager(&mut self, now: Now) -> (&mut BlockManager, ClusterView<'_>) {
        let Self { block_manager, namespace, datanode_manager: datanodes, .. } = self;
        (block_manager, ClusterView { namespace, datanodes, now })
    }
}
