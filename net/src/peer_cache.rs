//! A cache of idle datanode connections, like HDFS's `PeerCache`.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use mini_dfs_protocol::lock;
use mini_dfs_protocol::messages::DatanodeId;

/// The expiry time of an idle connection: below the 4 s after which Hadoop's datanodes close it.
const IDLE_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_IDLE_CONNECTIONS: usize = 128;

/// Idle connections, oldest first.
#[derive(Debug)]
pub struct PeerCache<C>(Mutex<VecDeque<IdleConnection<C>>>);

#[derive(Debug)]
struct IdleConnection<C> {
    port: u32,
    ip_addr: String,
    idle_since: Instant,
    connection: C,
}

impl<C> Default for PeerCache<C> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<C> PeerCache<C> {
    /// Takes the most recently cached connection to `datanode`, which may have closed it since.
    pub fn take(&self, datanode: &DatanodeId) -> Option<C> {
        let mut idle_connections = lock(&self.0);
        let now = Instant::now();
        while idle_connections
            .pop_front_if(|entry| now - entry.idle_since >= IDLE_TIMEOUT)
            .is_some()
        {}
        let index = idle_connections.iter().rposition(|entry| {
            entry.port == datanode.xfer_port && entry.ip_addr == datanode.ip_addr
        })?;
        idle_connections.remove(index).map(|entry| entry.connection)
    }

    /// Caches `connection`, which must have no unread or unsent bytes.
    pub fn insert(&self, datanode: &DatanodeId, connection: C) {
        let (port, ip_addr) = (datanode.xfer_port, datanode.ip_addr.clone());
        let mut idle = lock(&self.0);
        if idle.len() == MAX_IDLE_CONNECTIONS {
            idle.pop_front();
        }
        idle.push_back(IdleConnection { port, ip_addr, idle_since: Instant::now(), connection });
    }
}
