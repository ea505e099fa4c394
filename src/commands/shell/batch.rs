//! Runs an operation on many files concurrently.
//!
//! A mutation waits for the namenode's edit-log sync, and concurrent mutations share one sync.
//! Operations on files in one directory are independent, so they are sent in parallel. Results and
//! errors are still reported in order.

use std::panic::resume_unwind;
use std::thread;

use anyhow::Result;
use mini_dfs_client::path;

use super::path_data::{ExistingPath, PathData};
use super::session::Session;
use crate::commands::descriptors::limit_thread_count;

/// The maximum thread count. Each thread has one connection and one call in flight.
const MAX_THREADS: usize = 32;
/// The minimum number of files per thread, which amortizes the cost of spawning the thread.
const MIN_FILES_PER_THREAD: usize = 4;
/// The maximum number of files that are modified before results are printed.
const MAX_BATCH_FILES: usize = 2048;

/// Calls `operation` on each item, then `on_success` with its result. Reports failures.
pub fn run_on_items<T: Send>(
    session: &Session,
    items: impl IntoIterator<Item = Result<ExistingPath>>,
    operation: impl Fn(&ExistingPath) -> Result<T> + Sync,
    on_success: impl FnMut(&ExistingPath, T) -> Result<()>,
) -> Result<()> {
    Batch { session, recursive: false, operation, on_success, queue: Vec::new() }.run(items)
}

/// Like [`run_on_items`], for the paths in `arguments` and, if `recursive`, their descendants in
/// preorder. Skips symbolic links inside a directory, since they may point outside it.
pub fn run_on_arguments<T: Send>(
    session: &Session,
    arguments: &[String],
    recursive: bool,
    operation: impl Fn(&ExistingPath) -> Result<T> + Sync,
    on_success: impl FnMut(&ExistingPath, T) -> Result<()>,
) -> Result<()> {
    let items = session.expand_arguments(arguments)?.into_iter().map(PathData::into_item);
    Batch { session, recursive, operation, on_success, queue: Vec::new() }.run(items)
}

struct Batch<'a, Operation, OnSuccess> {
    session: &'a Session,
    recursive: bool,
    operation: Operation,
    on_success: OnSuccess,
    /// The queued files, all in one directory.
    queue: Vec<ExistingPath>,
}

impl<T, Operation, OnSuccess> Batch<'_, Operation, OnSuccess>
where
    T: Send,
    Operation: Fn(&ExistingPath) -> Result<T> + Sync,
    OnSuccess: FnMut(&ExistingPath, T) -> Result<()>,
{
    fn run(mut self, items: impl IntoIterator<Item = Result<ExistingPath>>) -> Result<()> {
        let session = self.session;
        let is_not_symlink = |child: &ExistingPath| !child.fs.is_symlink(child.path());
        for item in items {
            session.report_nonfatal(match item {
                Ok(item) if self.recursive => {
                    session.walk_tree(&item, &is_not_symlink, &mut |item| self.process_item(item))
                }
                Ok(item) => self.process_item(&item),
                Err(error) => self.flush_queue().and(Err(error)),
            })?;
        }
        self.flush_queue()
    }

    fn process_item(&mut self, item: &ExistingPath) -> Result<()> {
        if self.queue.len() == MAX_BATCH_FILES
            || self.queue.last().is_some_and(|last_item| !can_batch_after(item, last_item))
        {
            self.flush_queue()?;
        }
        if item.status.is_dir || item.fs.as_hdfs().is_none() {
            return (self.on_success)(item, (self.operation)(item)?);
        }
        self.queue.push(item.clone());
        Ok(())
    }

    fn flush_queue(&mut self) -> Result<()> {
        let (queue, operation) = (std::mem::take(&mut self.queue), &self.operation);
        let run_chunk = |files: &[ExistingPath]| files.iter().map(operation).collect::<Vec<_>>();
        let thread_count = limit_thread_count(MAX_THREADS);
        let mut chunks = queue.chunks(queue.len().div_ceil(thread_count).max(MIN_FILES_PER_THREAD));
        let results = thread::scope(|scope| {
            let first_chunk = chunks.next().unwrap_or_default();
            let handles: Vec<_> =
                chunks.map(|files| scope.spawn(move || run_chunk(files))).collect();
            let mut results = run_chunk(first_chunk);
            for handle in handles {
                results.extend(handle.join().unwrap_or_else(|panic| resume_unwind(panic)));
            }
            results
        });
        queue.iter().zip(results).try_for_each(|(file, result)| {
            self.session.report_nonfatal(result.and_then(|value| (self.on_success)(file, value)))
        })
    }
}

/// Whether `item` can follow `last_item` in a batch. Names must be strictly ascending, so that a
/// batch never contains a repeated argument twice.
fn can_batch_after(item: &ExistingPath, last_item: &ExistingPath) -> bool {
    !item.status.is_dir
        && item.fs.is_same_as(&*last_item.fs)
        && path::parent(item.path()) == path::parent(last_item.path())
        && item.path() > last_item.path()
}
