//! The namenode's client-facing RPC methods: Hadoop's `ClientProtocol`, and mini-dfs's
//! [`ADMIN_PROTOCOL`].

mod acl;
mod admin;
mod control;
mod features;
mod reopening;
mod tree;
mod writing;
mod xattr;

pub use acl::*;
pub use admin::*;
pub use control::*;
pub use features::*;
pub use reopening::*;
pub use tree::*;
pub use writing::*;
pub use xattr::*;

use super::HdfsFileStatus;

/// The name of Hadoop's `ClientProtocol` in RPC headers.
pub const CLIENT_PROTOCOL: &str = "org.apache.hadoop.hdfs.protocol.ClientProtocol";

messages! {
    /// The response of methods that return a boolean.
    struct BoolResponse {
        required bool result = 1;
    }

    /// The response of methods that return a file status. `status` is `None` for a missing path.
    struct StatusResponse {
        optional message<HdfsFileStatus> status = 1;
    }
}
