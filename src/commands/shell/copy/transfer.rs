//! Copies the files of a plan in parallel.
//!
//! Each file is written under a temporary name, synced, and renamed. Once its directory is synced
//! too, its attributes are set and its source may be removed. Small local files share syncs.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use mini_dfs_client::{Error, local};
use mini_dfs_protocol::lock;

use super::crc_file::write_crc_file;
use super::group_sync::GroupSync;
use super::raw::RawXAttrs;
use super::sink::{DataSync, PendingFile, WriteContext, sync_parent};
use super::source_version::SourceVersion;
use super::task::{CopyOptions, CopyTask};
use crate::commands::shell::path_data::ExistingPath;
use crate::commands::shell::session::Session;

/// The maximum number of files per sync group, which bounds the work that an interrupt discards.
const MAX_GROUP_FILES: usize = 2048;

/// Copies `files`, and reports each failure.
pub fn copy_files(
    session: &Session,
    options: &CopyOptions,
    files: &[CopyTask],
    group_sync: Option<&GroupSync>,
    thread_count: usize,
) -> Result<()> {
    let total_bytes = files.iter().map(|file| file.source.status.length).sum();
    let write_context = &WriteContext::start(options.write_options, Some(total_bytes))?;
    // Copies to one path run in order, so that the result is deterministic.
    let mut targets = HashSet::new();
    let (distinct_files, duplicates): (Vec<_>, Vec<_>) =
        files.iter().partition(|file| targets.insert(&file.target.path));
    // A symbolic link may point to or through another source, which must exist until the link is
    // copied.
    let involves_symlink =
        |file: &CopyTask| !file.remove_source || file.source.fs.is_symlink(file.source.path());
    let defers_removals = options.remove_sources && files.iter().any(involves_symlink);
    let deferred_removals = defers_removals.then(Mutex::default);
    let transfer = Transfer { session, options, write_context, group_sync, deferred_removals };
    transfer.copy_all(&distinct_files, thread_count);
    if options.remove_sources {
        transfer.remove_deferred_sources();
        // Reject duplicate targets: each is now the only copy of an earlier source.
        for file in duplicates {
            transfer.report_error(Error::AlreadyExists(file.target.display_path.clone()).into());
        }
    } else {
        transfer.copy_all(&duplicates, 1);
    }
    Ok(())
}

struct Transfer<'a> {
    session: &'a Session,
    options: &'a CopyOptions,
    write_context: &'a WriteContext,
    group_sync: Option<&'a GroupSync>,
    /// The sources to remove after all copies, or `None` if each is removed after its own copy.
    deferred_removals: Option<Mutex<Vec<(&'a ExistingPath, SourceVersion)>>>,
}

/// A copy that is complete under its temporary name.
struct WrittenCopy<'a> {
    task: &'a CopyTask,
    file: PendingFile<'a>,
    crc_file: Option<PendingFile<'a>>,
    /// The source's version, if the source is to be removed.
    source_version: Option<SourceVersion>,
}

/// A copy under its final name, whose directory is not yet synced.
struct PublishedCopy<'a> {
    task: &'a CopyTask,
    source_version: Option<SourceVersion>,
}

impl<'a> WrittenCopy<'a> {
    fn publish(self) -> Result<PublishedCopy<'a>> {
        let Self { task, file, crc_file, source_version } = self;
        file.publish()?;
        crc_file.map(PendingFile::publish).transpose()?;
        Ok(PublishedCopy { task, source_version })
    }
}

impl<'a> Transfer<'a> {
    fn copy_all(&self, files: &[&'a CopyTask], thread_count: usize) {
        let (next_index, group) = (AtomicUsize::new(0), Mutex::default());
        let run_worker = || {
            while let Some(task) = files.get(next_index.fetch_add(1, Ordering::Relaxed)) {
                self.copy_file(task, &group).unwrap_or_else(|error| self.report_error(error));
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..files.len().min(thread_count) {
                scope.spawn(run_worker);
            }
            run_worker();
        });
        self.publish_group(std::mem::take(&mut lock(&group)));
    }

    fn copy_file(&self, task: &'a CopyTask, group: &Mutex<Vec<WrittenCopy<'a>>>) -> Result<()> {
        if self.group_sync.is_none() || !task.is_small() {
            let copy = self.write_copy(task, DataSync::OnClose)?.publish()?;
            sync_parent(&task.target)?;
            return self.finish_copy(copy);
        }
        let copy = self.write_copy(task, DataSync::ByCaller)?;
        let mut group = lock(group);
        group.push(copy);
        if group.len() == MAX_GROUP_FILES {
            let full_group = std::mem::take(&mut *group);
            drop(group);
            self.publish_group(full_group);
        }
        Ok(())
    }

    fn write_copy(&self, task: &'a CopyTask, sync: DataSync) -> Result<WrittenCopy<'a>> {
        let CopyTask { source, target, remove_source } = task;
        let source_version = remove_source.then(|| SourceVersion::read(source)).transpose()?;
        let raw_xattrs = RawXAttrs::read(source)?;
        raw_xattrs.check_zone(target)?;
        let mut input = source.open(!self.options.skip_checksums)?;
        let length = source.status.length;
        let file = self.write_context.write_pending(target, sync, &mut |sink| {
            sink.writer.preallocate(length);
            sink.copy_from(&mut input, &source.display_path, Some(length))
        })?;
        // The attributes are set before the rename, so that the final path is always decryptable.
        file.with_path(|path| raw_xattrs.set_on_path(&target.fs, path))?;
        let has_crc_file = self.options.write_crc_files && !target.is_device();
        let crc_file =
            has_crc_file.then(|| write_crc_file(&file, target, self.write_context, sync));
        Ok(WrittenCopy { task, crc_file: crc_file.transpose()?, file, source_version })
    }

    fn publish_group(&self, group: Vec<WrittenCopy<'a>>) {
        let Some(group_sync) = self.group_sync.filter(|_| !group.is_empty()) else { return };
        let sync_or_report = |tasks: Vec<&CopyTask>| {
            let report_all = |cause: std::io::Error| {
                for task in tasks {
                    let cause = std::io::Error::other(cause.to_string());
                    self.report_error(local::wrap_error(&task.target.display_path, cause).into());
                }
            };
            group_sync.sync_all().map_err(report_all).is_ok()
        };
        if !sync_or_report(group.iter().map(|copy| copy.task).collect()) {
            return;
        }
        let publish_copy =
            |copy: WrittenCopy<'a>| copy.publish().map_err(|error| self.report_error(error)).ok();
        let published_copies: Vec<_> = group.into_iter().filter_map(publish_copy).collect();
        if sync_or_report(published_copies.iter().map(|copy| copy.task).collect()) {
            for copy in published_copies {
                self.finish_copy(copy).unwrap_or_else(|error| self.report_error(error));
            }
        }
    }

    fn finish_copy(&self, copy: PublishedCopy<'a>) -> Result<()> {
        let CopyTask { source, target, .. } = copy.task;
        self.options.preserve.apply(source, target)?;
        let Some(version) = copy.source_version else { return Ok(()) };
        let Some(removals) = &self.deferred_removals else { return version.remove_source(source) };
        lock(removals).push((source, version));
        Ok(())
    }

    fn remove_deferred_sources(&self) {
        let Some(removals) = &self.deferred_removals else { return };
        for (source, version) in lock(removals).drain(..) {
            version.remove_source(source).unwrap_or_else(|error| self.report_error(error));
        }
    }

    fn report_error(&self, error: anyhow::Error) {
        self.write_context.progress_bar.suspend(|| self.session.report_error(error));
    }
}
