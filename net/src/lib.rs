//! Endpoints, listeners and blocking streams over TCP and Unix sockets, and the RPC client.

mod busy_poll;
mod endpoint;
mod listener;
mod peer_cache;
mod peer_policy;
mod rpc_client;
#[cfg(target_os = "linux")]
mod socket_owner;
mod stream;

pub use busy_poll::{BusyPoll, SpinGuard};
pub use endpoint::Endpoint;
pub use listener::{Listener, listen_tcp};
pub use peer_cache::PeerCache;
pub use peer_policy::{PeerPolicy, reject_connection};
pub use rpc_client::{RpcClient, RpcError};
pub use stream::{Stream, set_tcp_options, wait_for_any, wait_readable};
