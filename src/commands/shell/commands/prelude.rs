//! The imports that the command modules share.

pub use anyhow::{Result, bail, ensure};
pub use mini_dfs_client::local::convert_io_error;
pub use mini_dfs_client::{Error, path};

pub use crate::commands::format;
pub use crate::commands::shell::arguments::Arguments;
pub(super) use crate::commands::shell::batch;
pub use crate::commands::shell::command::{DashHandling, Flag, FsCommand, UNBOUNDED};
pub use crate::commands::shell::path_data::{
    ExistingPath, PathData, SharedFs, io_failure_error, not_directory_error, path_error,
    use_display_path,
};
pub(crate) use crate::commands::shell::session::{FatalError, Session, ensure_usage, usage_error};

pub const RECURSIVE: Flag = Flag("-R", "Apply recursively to directories");
