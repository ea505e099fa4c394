//! The liveness of the simulated hosts.

use mini_dfs_scheduler::HostId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Liveness {
    #[default]
    Live,
    /// The host has stopped, but `cluster.dead_after` has not yet expired.
    Stale,
    /// The host has stopped, and the scheduler and the namenode have marked it dead.
    Dead,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct HostState {
    pub liveness: Liveness,
    /// The number of failures in effect on the host; they can overlap.
    pub active_failures: u32,
    /// The time at which a stale host is marked dead.
    pub expiry_s: f64,
}

/// The state of each host, indexed by host id.
pub(super) struct Hosts(pub Vec<HostState>);

impl Hosts {
    pub fn is_live(&self, host: HostId) -> bool {
        self.0[host.index()].liveness == Liveness::Live
    }

    pub fn is_dead(&self, host: HostId) -> bool {
        self.0[host.index()].liveness == Liveness::Dead
    }
}
