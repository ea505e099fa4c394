//! The subset of Hadoop's protobuf messages that mini-dfs uses.
//!
//! Only tags and types are on the wire, so names may differ from Hadoop's. A `required` field is a
//! plain value here and is sent even when zero, since Java rejects a message without it. An
//! optional field is an `Option`, with a getter of the same name that defaults to zero or empty.

#![allow(missing_docs, reason = "fields are documented only where their names are insufficient")]

#[macro_use]
mod declare;
mod erasure_coding;
mod hdfs;
mod listing;
mod namenode;
mod rpc;
mod transfer;

pub use erasure_coding::*;
pub use hdfs::*;
pub use listing::{BorrowedStatus, ListingWriter};
pub use namenode::*;
pub use rpc::*;
pub use transfer::*;
