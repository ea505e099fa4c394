//! A file-system client for mini-dfs and Apache HDFS.
//!
//! A [`Client`] sends metadata calls to the namenode. A [`FileReader`] or [`FileWriter`] transfers
//! data directly from or to the datanodes. Every call is blocking and has a timeout. [`FileSystem`]
//! is the interface that HDFS shares with local files.
//!
//! ```no_run
//! use std::io::Write;
//! use mini_dfs_client::{Client, CreateOptions, Endpoint, Settings};
//!
//! let client = Client::connect(&Endpoint::tcp("localhost", 8020), &Settings::default())?;
//! let mut writer = client.create("/greeting", &CreateOptions::default())?;
//! writer.write_all(b"hello")?;
//! writer.close()?;
//! assert_eq!(std::io::read_to_string(client.open("/greeting")?)?, "hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod acl;
mod admin;
mod attributes;
mod checksum;
mod client;
mod config;
mod connections;
mod control;
mod error;
mod file_system;
mod file_version;
pub mod glob;
mod hdfs;
mod lease_renewer;
pub mod local;
mod mode;
mod namespace;
pub mod path;
mod read;
mod status;
mod stream_copy;
mod temp_file;
mod temp_name;
mod trash;
mod write;
mod xattr;
mod xattr_encoding;

pub use acl::AclStatus;
pub use checksum::FileChecksum;
pub use client::Client;
pub use config::ChecksumMode;
pub use control::DatanodeState;
pub use error::{Error, Result};
pub use file_system::{FileSystem, FsStatus, NameFilter, Reader, Writer, XAttrs};
pub use mini_dfs_config::user::get_default_user;
pub use mini_dfs_config::{SettingError, Settings};
pub use mini_dfs_net::Endpoint;
pub use mini_dfs_protocol::acl::{Access, AclEntry, AclKind, AclScope};
use mini_dfs_protocol::lock;
pub use mini_dfs_protocol::messages::{
    AdminState, ContentSummary, DatanodeAdminAction, DatanodeInfo, DatanodeReportType, Fault,
    PendingRepairs, QuotaUsage, SafeModeAction,
};
pub use mini_dfs_protocol::{ExceptionClass, RemoteException};
#[doc(hidden)]
pub use mode::ModeChange;
pub use read::FileReader;
pub use status::{BlockLocation, Datanode, FileBlocks, FileStatus};
pub use stream_copy::{CopyError, copy_stream};
#[doc(hidden)]
pub use temp_file::{TempFile, TempFiles};
#[doc(hidden)]
pub use write::streamer;
pub use write::{CreateOptions, FileWriter};
pub use xattr::XAttrSetFlag;
pub use xattr_encoding::XAttrEncoding;
