//! The inputs and the result type of every RPC handler.

use ecow::EcoString;
use mini_dfs_protocol::RemoteException;

/// The maximum length of a user, group, client, datanode or rack name.
pub const MAX_IDENTIFIER_BYTES: usize = 1024;

/// The current time by the wall clock and by the monotonic clock.
#[derive(Clone, Copy, Debug, Default)]
pub struct Now {
    /// Milliseconds since the Unix epoch, for file timestamps. Not monotonic.
    pub wall_ms: u64,
    /// Milliseconds since the namenode started, for timeouts.
    pub uptime_ms: u64,
}

impl Now {
    /// Returns the milliseconds elapsed since the uptime `start_ms`.
    pub fn get_elapsed_ms(self, start_ms: u64) -> u64 {
        self.uptime_ms.saturating_sub(start_ms)
    }
}

/// The identity and address of the remote end of a connection.
#[derive(Clone, Debug, Default)]
pub struct Peer {
    /// The user name in the connection context.
    pub user: EcoString,
    /// The groups of `user`.
    pub groups: Vec<EcoString>,
    /// Whether `user` is exempt from permission checks.
    pub is_superuser: bool,
    /// The IP address. The loopback address for a Unix socket.
    pub address: String,
}

impl Peer {
    pub(crate) fn is_in_group(&self, group: &str) -> bool {
        self.groups.iter().any(|name| name == group)
    }
}

/// The caller and the time of an RPC call.
#[derive(Clone, Copy, Debug)]
pub struct Context<'a> {
    /// The caller.
    pub peer: &'a Peer,
    /// The time at which the call is handled.
    pub now: Now,
}

/// The result of an RPC call.
pub type RpcResult<T> = Result<T, RemoteException>;

/// Builds an `Err(RemoteException)` from an `ExceptionClass` variant and `format!` arguments.
macro_rules! reject {
    ($class:ident, $($message:tt)+) => {
        Err(mini_dfs_protocol::RemoteException::new(
            mini_dfs_protocol::ExceptionClass::$class,
            format!($($message)+),
        ))
    };
}
pub(crate) use reject;

/// Checks the length of an identifier that the namenode will retain. `field` names it in the error.
pub fn validate_identifier(field: &str, value: &str) -> RpcResult<EcoString> {
    let length = value.len();
    if (1..=MAX_IDENTIFIER_BYTES).contains(&length) {
        return Ok(value.into());
    }
    reject!(IllegalArgument, "{field} has {length} bytes, expected 1 to {MAX_IDENTIFIER_BYTES}")
}
