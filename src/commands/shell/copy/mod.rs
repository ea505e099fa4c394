//! Copies between any two file systems, for `put`, `get` and `cp`.
//!
//! A first pass walks the sources, creates the directories and lists the files. The files are then
//! copied in parallel, with one progress bar.
//!
//! Nothing is written outside the destination: the client rejects the entry names `.`, `..` and any
//! with a slash, and a symbolic link inside the destination is never followed.

mod crc_file;
mod destination;
mod group_sync;
mod preserve;
pub mod raw;
mod sink;
mod source_version;
mod task;
mod transfer;

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
pub use destination::{
    check_destination, check_not_into_itself, expand_destination, resolve_target,
};
use group_sync::GroupSync;
use mini_dfs_client::{Error, FileSystem, local, path};
pub use preserve::Preserve;
use raw::RawXAttrs;
pub use sink::{DataSync, Sink, WriteContext, WriteOptions};
use source_version::SourceVersion;
pub use task::CopyOptions;
use task::CopyTask;

use super::path_data::{ExistingPath, PathData, not_directory_error, path_error};
use super::session::Session;
use crate::commands::descriptors::limit_thread_count;

/// The thread count for copies to HDFS. Small writes mostly wait for syncs, which threads share.
const HDFS_THREAD_COUNT: usize = 32;
const LOCAL_THREAD_COUNT: usize = 8;
const MAX_THREADS: usize = 256;

/// Copies each source to or into `destination`.
pub fn copy_paths(
    session: &Session,
    sources: Vec<PathData>,
    destination: &mut PathData,
    options: &CopyOptions,
) -> Result<()> {
    check_destination(destination, sources.len(), options.write_options.overwrite)?;
    let mut plan = CopyPlan { session, options, files: Vec::new(), directories: Vec::new() };
    for source in sources {
        session.report_nonfatal(plan.add_argument(source, destination))?;
    }
    let is_local = destination.fs.as_hdfs().is_none();
    let default_count = if is_local { LOCAL_THREAD_COUNT } else { HDFS_THREAD_COUNT };
    let thread_count =
        limit_thread_count(options.thread_count.unwrap_or(default_count).min(MAX_THREADS));
    let group_sync = if is_local { plan.sync_new_directories(&*destination.fs)? } else { None };
    transfer::copy_files(session, options, &plan.files, group_sync.as_ref(), thread_count)?;
    plan.directories.iter().try_for_each(|(directory, source_version)| {
        session.report_nonfatal(plan.finish_directory(directory, source_version.as_ref()))
    })
}

/// Returns the target in `directory` of `source`, an entry of a source directory.
fn resolve_child_target(source: &ExistingPath, directory: &PathData) -> Result<PathData> {
    // Opening a FIFO that has no writer would block indefinitely.
    let is_special = source.status.length == 0 && source.fs.is_special_file(source.path());
    ensure!(!is_special, path_error(source, "Is not a regular file"));
    directory.look_up_child(source.status.name())
}

struct CopyPlan<'a> {
    session: &'a Session,
    options: &'a CopyOptions,
    files: Vec<CopyTask>,
    /// The directories in postorder, each with its source's version if the source is to be removed.
    directories: Vec<(CopyTask, Option<SourceVersion>)>,
}

impl CopyPlan<'_> {
    fn add_argument(&mut self, source: PathData, destination: &PathData) -> Result<()> {
        let source = source.into_item()?;
        // A cluster may have two addresses, and so a move could replace a file with itself.
        let is_removable = source.fs.as_hdfs().is_none() || !self.options.remove_sources;
        ensure!(is_removable, path_error(&source, "Is not a local path"));
        let target = resolve_target(&source, destination)?;
        if !source.status.is_dir {
            // Hadoop's raw-path error names `destination` for an argument, otherwise the target.
            raw::check_raw_paths(&source, destination)?;
        }
        if source.status.is_dir || self.options.remove_sources {
            check_not_into_itself(&source, &target)?;
        }
        if self.options.remove_sources {
            source.fs.check_removable(source.path())?;
        }
        let remove_source =
            self.options.remove_sources && !source.fs.is_special_file(source.path());
        self.add_task(CopyTask { source, target, remove_source })
    }

    fn add_task(&mut self, task: CopyTask) -> Result<()> {
        let CopyTask { source, target, remove_source } = &task;
        raw::check_raw_paths(source, target)?;

        if !source.status.is_dir {
            target.check_file_writable(self.options.write_options.overwrite)?;
            self.files.push(task);
            return Ok(());
        }
        if target.is_dir() && self.options.remove_sources {
            bail!(Error::AlreadyExists(target.to_string()));
        }
        ensure!(target.is_dir() || !target.exists(), not_directory_error(target));
        let source_version = remove_source.then(|| SourceVersion::read(source)).transpose()?;
        let children = self.session.list_children(source)?;
        if target.exists() {
            target.fs.check_outside_store(&target.path)?;
        } else {
            let mode = if self.options.write_options.is_private { 0o700 } else { 0o777 };
            target.fs.mkdirs(&target.path, mode)?;
        }
        let remove_source = *remove_source && !source.fs.is_symlink(source.path());
        for source in children {
            let result = resolve_child_target(&source, target)
                .and_then(|target| self.add_task(CopyTask { source, target, remove_source }));
            self.session.report_nonfatal(result)?;
        }
        self.directories.push((task, source_version));
        Ok(())
    }

    /// Syncs the entries of the new local directories. Returns a `GroupSync` if there are enough
    /// files for one.
    fn sync_new_directories(&self, fs: &dyn FileSystem) -> Result<Option<GroupSync>> {
        fn get_parent(task: &CopyTask) -> &str {
            path::parent_or_root(&task.target.path)
        }
        let new_directories =
            self.directories.iter().map(|(task, _)| task).filter(|task| !task.target.exists());
        let changed_directories: BTreeSet<_> = new_directories.map(get_parent).collect();
        let small_files = self.files.iter().filter(|file| file.is_small());
        let path_count = changed_directories.len() + small_files.clone().count();
        let directories = small_files.map(get_parent).chain(changed_directories.clone()).collect();
        let group_sync = GroupSync::open(&directories, path_count);
        match (&group_sync, changed_directories.first()) {
            (Some(group_sync), Some(first)) => {
                group_sync.sync_all().map_err(|cause| local::wrap_error(first, cause))?;
            }
            _ => changed_directories.iter().try_for_each(|directory| fs.sync_path(directory))?,
        }
        Ok(group_sync)
    }

    fn finish_directory(&self, task: &CopyTask, version: Option<&SourceVersion>) -> Result<()> {
        let CopyTask { source, target, .. } = task;
        RawXAttrs::read(source)?.set_on_path(&target.fs, &target.path)?;
        self.options.preserve.apply(source, target)?;
        // After a reported failure, some source directories are expected to be non-empty.
        if let Some(Err(error)) = version.map(|version| version.remove_source(source)) {
            ensure!(self.session.has_failed(), error);
        }
        Ok(())
    }
}
