//! The local file system, for `file:` URIs.

mod error;
mod file_system;
mod replace;
mod status;
mod store_guard;
mod writer;

pub use self::error::{convert_io_error, wrap_error};
pub use self::file_system::{LocalFileSystem, strip_scheme, sync_directory};
pub use self::store_guard::{check_outside_store, check_removable};
pub use crate::file_version::FileVersion;
