//! The namenode: the directory tree, the block map, leases, replica placement and the edit log.
//!
//! [`Namenode`] runs one. `namesystem` handles every call without I/O, by coordinating `namespace`,
//! `block_manager`, `lease_manager`, `datanode_manager` and `retry_cache`. `log` and `journal`
//! persist its edits, and `server` adds sockets, threads and the clock. Modules are public only for
//! the crash simulation, the fuzz targets and the benchmarks.

mod block_manager;
mod config;
mod context;
mod datanode_manager;
#[doc(hidden)]
pub mod journal;
mod lease_manager;
#[doc(hidden)]
pub mod log;
mod log_recovery;
#[doc(hidden)]
pub mod namespace;
#[doc(hidden)]
pub mod namesystem;
mod retry_cache;
mod safe_mode;
mod server;
mod table;

pub use config::{Config, TrashConfig, UserConfig};
pub use log::LogError;
pub use log_recovery::{RecoveryReport, recover_log};
pub use server::{Activity, Namenode, StartError, Stopped};
