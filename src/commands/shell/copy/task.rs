//! The options and the units of work of a copy.

use super::preserve::Preserve;
use super::sink::WriteOptions;
use crate::commands::shell::path_data::{ExistingPath, PathData};

/// The minimum length of a file that is synced and published individually, outside a group.
const MIN_UNGROUPED_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub struct CopyOptions {
    pub write_options: WriteOptions,
    pub preserve: Preserve,
    pub thread_count: Option<usize>,
    pub skip_checksums: bool,
    pub write_crc_files: bool,
    /// Remove each source once its copy is durable.
    pub remove_sources: bool,
}

/// A file or directory to copy.
pub struct CopyTask {
    pub source: ExistingPath,
    pub target: PathData,
    /// Whether to remove `source`. False below a symlink, whose files are in another directory.
    pub remove_source: bool,
}

impl CopyTask {
    /// Returns whether the file is small enough to share a group's sync.
    pub fn is_small(&self) -> bool {
        self.source.status.length < MIN_UNGROUPED_BYTES
    }
}
