//! Starts the servers: a whole cluster in one process, or one standalone namenode or datanode.

mod datanodes;
mod error;
mod faults;
mod http;
mod interface;
mod log_recovery;
mod mini_cluster;
mod network;
mod reserve;
mod standalone;
mod store;
mod topology;

pub use error::ClusterError;
pub use interface::{Interface, Ports};
pub use log_recovery::recover_edit_log;
pub use mini_cluster::{MiniCluster, MiniClusterBuilder};
pub(crate) use reserve::create_from_reserve;
pub use standalone::{DatanodeRegistration, StandaloneDatanode, StandaloneNamenode};
pub(crate) use store::{Lock, Store};
