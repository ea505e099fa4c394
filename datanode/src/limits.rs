//! The connection limit and timeouts of the data-transfer server.

use std::time::Duration;

use mini_dfs_config::{SettingError, Settings};

/// Bounds on the connections to a datanode.
#[derive(Clone, Copy, Debug)]
pub struct ConnectionLimits {
    /// `dfs.datanode.max.transfer.threads`: the maximum number of open connections.
    pub max_connections: usize,
    /// `dfs.datanode.socket.reuse.keepalive`: the idle timeout of a connection between operations.
    /// Clients cache idle connections for 3 seconds.
    pub idle_timeout: Duration,
    /// `dfs.datanode.socket.write.timeout`: the timeout of a read or write within an operation.
    pub io_timeout: Duration,
}

impl ConnectionLimits {
    /// Reads `settings`, with defaults for absent keys.
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        let max = i32::MAX as u64;
        let max_connections =
            settings.get_unsigned("dfs.datanode.max.transfer.threads", 1..=max)?;
        let idle_ms = settings.get_positive("dfs.datanode.socket.reuse.keepalive", max)?;
        let io_timeout = settings.get_timeout("dfs.datanode.socket.write.timeout")?;
        Ok(Self {
            max_connections: max_connections.unwrap_or(4096) as usize,
            idle_timeout: Duration::from_millis(idle_ms.unwrap_or(30_000)),
            io_timeout: io_timeout.unwrap_or(Duration::from_mins(8)),
        })
    }
}
