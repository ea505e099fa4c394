//! Temporary files that are published by rename, so that a final path never has partial data.
//!
//! A temporary file is removed unless it is published. If its writer is killed, a later writer to
//! the directory removes it once its modification time is stale: a running writer refreshes that
//! time. Times are set and compared by the file system's clock, since client clocks may differ.

use std::collections::{BTreeMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, Weak};
use std::time::{Duration, SystemTime};

use crate::file_system::{FileSystem, Writer};
use crate::temp_name::{TempName, is_temp_name};
use crate::{CreateOptions, Result, lock, path};

const REFRESH_PERIOD: Duration = Duration::from_secs(5 * 60);
/// The time since its last refresh after which a temporary file is considered abandoned.
const ABANDONED_AFTER: Duration = Duration::from_secs(60 * 60);
const MAX_SWEPT_DIRECTORIES: usize = 4096;

/// A file's file system, and the local time of its creation or last refresh.
type TrackedFile = (Arc<dyn FileSystem>, SystemTime);

/// The temporary files of one command or server.
pub struct TempFiles {
    /// The files that are not yet published, keyed by path.
    unpublished_files: Mutex<BTreeMap<String, TrackedFile>>,
    /// The directories that were searched for abandoned files since the last refresh.
    swept_directories: Mutex<HashSet<String>>,
    /// Read-locked while a file is created or renamed, so that the final cleanup misses none.
    cleanup_lock: RwLock<()>,
    interrupted: Arc<AtomicBool>,
    /// The stop channel. Dropping the sender terminates the refresh thread.
    _stop_sender: mpsc::Sender<()>,
}

impl TempFiles {
    /// Starts the refresh thread. Once `interrupted` is set, no file is created or published, and
    /// writers block until the process exits: SIGINT also terminates the producer of stdin, and
    /// the resulting EOF must not publish a file.
    pub fn new(interrupted: Arc<AtomicBool>) -> Arc<Self> {
        let (_stop_sender, stop_receiver) = mpsc::channel();
        let (unpublished_files, swept_directories, cleanup_lock) = Default::default();
        Arc::new_cyclic(|weak_files: &Weak<Self>| {
            let weak_files = weak_files.clone();
            std::thread::spawn(move || {
                while stop_receiver.recv_timeout(REFRESH_PERIOD) == Err(RecvTimeoutError::Timeout)
                    && let Some(files) = weak_files.upgrade()
                {
                    files.refresh_times();
                }
            });
            Self { unpublished_files, swept_directories, cleanup_lock, interrupted, _stop_sender }
        })
    }

    /// Creates a temporary file in the directory of `target`, an absolute path. The writer's errors
    /// name `target`. `options.overwrite` means that `target` exists and will be replaced.
    pub fn create(
        &self,
        fs: Arc<dyn FileSystem>,
        target: &str,
        options: &CreateOptions,
    ) -> Result<(Box<dyn Writer>, TempFile<'_>)> {
        let name = TempName::generate(target);
        let guard = self.block_cleanup();
        let writer = fs.create_temp(&name, options).map_err(|error| name.rewrite_error(error))?;
        lock(&self.unpublished_files).insert(name.path.clone(), (fs.clone(), SystemTime::now()));
        drop(guard);
        let directory = path::parent_or_root(target);
        if self.mark_swept(directory) {
            self.remove_abandoned(&*fs, directory, &name.path);
        }
        Ok((writer, TempFile { files: self, fs, name }))
    }

    /// Marks `directory` as swept. Returns `false` if it already was since the last refresh.
    fn mark_swept(&self, directory: &str) -> bool {
        let mut swept_directories = lock(&self.swept_directories);
        if swept_directories.len() == MAX_SWEPT_DIRECTORIES {
            swept_directories.clear();
        }
        swept_directories.insert(directory.to_owned())
    }

    /// Deletes the abandoned files in `directory`. The modification time of `new_file`, just
    /// created there, is the file system's current time. Ignores errors, since a writable directory
    /// need not be readable.
    fn remove_abandoned(&self, fs: &dyn FileSystem, directory: &str, new_file: &str) {
        let now_ms = std::cell::LazyCell::new(|| get_modified_ms(fs, new_file));
        for name in fs.list_hidden_names(directory).iter().filter(|name| is_temp_name(name)) {
            let path = path::join(directory, name);
            let is_tracked = lock(&self.unpublished_files).contains_key(&path);
            if !is_tracked
                && let Some((now_ms, modified_ms)) = now_ms.zip(get_modified_ms(fs, &path))
                && Duration::from_millis(now_ms.saturating_sub(modified_ms)) > ABANDONED_AFTER
            {
                remove_file(fs, &path);
            }
        }
    }

    /// Removes every temporary file, then calls `exit` before any other can be created.
    pub fn remove_all_then(&self, exit: impl FnOnce()) {
        let _guard = self.cleanup_lock.write();
        lock(&self.unpublished_files).iter().for_each(|(path, (fs, _))| remove_file(&**fs, path));
        exit();
    }

    /// Updates each file's modification time. Ignores failures, since it may have been published.
    fn refresh_times(&self) {
        lock(&self.swept_directories).clear();
        let unpublished = lock(&self.unpublished_files).clone();
        for (path, (fs, refreshed_at)) in unpublished {
            let now = SystemTime::now();
            if fs.touch(&path, now.duration_since(refreshed_at).unwrap_or_default()).is_ok() {
                lock(&self.unpublished_files).entry(path).and_modify(|(_, time)| *time = now);
            }
        }
    }

    /// Blocks indefinitely if `interrupted` is set.
    pub fn block_if_interrupted(&self) {
        while self.interrupted.load(Ordering::SeqCst) {
            std::thread::park();
        }
    }

    fn block_cleanup(&self) -> RwLockReadGuard<'_, ()> {
        self.block_if_interrupted();
        self.cleanup_lock.read().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A file under its temporary name. It is deleted on drop.
pub struct TempFile<'a> {
    files: &'a TempFiles,
    fs: Arc<dyn FileSystem>,
    name: TempName,
}

impl TempFile<'_> {
    /// Calls `action` with the temporary path. Its error names the target instead.
    pub fn with_path<T>(&self, action: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        action(&self.name.path).map_err(|error| self.name.rewrite_error(error))
    }

    /// Atomically renames the file to its target. For a local file, the caller syncs the data
    /// before this and the directory after it.
    pub fn publish(self, overwrite: bool) -> Result<()> {
        let _guard = self.files.block_cleanup();
        let fs = self.fs.without_store_guard();
        self.with_path(|path| fs.rename(path, &self.name.target, overwrite))?;
        lock(&self.files.unpublished_files).remove(&self.name.path);
        Ok(())
    }
}

impl Drop for TempFile<'_> {
    fn drop(&mut self) {
        let _guard = self.files.block_cleanup();
        let is_unpublished = lock(&self.files.unpublished_files).remove(&self.name.path).is_some();
        if is_unpublished {
            remove_file(&*self.fs, &self.name.path);
        }
    }
}

/// Deletes `path`. Ignores errors: the caller reports the original one, and a later sweep retries.
fn remove_file(fs: &dyn FileSystem, path: &str) {
    let _ = fs.without_store_guard().delete(path, false);
}

fn get_modified_ms(fs: &dyn FileSystem, path: &str) -> Option<u64> {
    fs.get_status(path).ok()?.filter(|status| !status.is_dir).map(|status| status.modified_ms)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::local::LocalFileSystem;

    fn create_temp_file<'a>(files: &'a TempFiles, target: &str) -> TempFile<'a> {
        let fs = Arc::new(LocalFileSystem::GUARDED);
        files.create(fs, target, &CreateOptions::default()).unwrap().1
    }

    fn write_old_file(path: &str) {
        std::fs::write(path, "").unwrap();
        LocalFileSystem::GUARDED.set_times(path, Some(1), None).unwrap();
    }

    fn exists(path: &str) -> bool {
        std::fs::exists(path).unwrap()
    }

    #[test]
    fn sweep_removes_only_stale_temporary_files() {
        let directory = tempfile::tempdir().unwrap();
        let join = |name: &str| path::join(directory.path().to_str().unwrap(), name);
        let files = TempFiles::new(Arc::default());
        let active = create_temp_file(&files, &join("f"));
        let paths = [
            join(".0123456789abcdef._COPYING_"),
            active.name.path.clone(),
            join("f._COPYING_"),
            join(".cafe._COPYING_"),
        ];
        paths.iter().for_each(|path| write_old_file(path));

        files.refresh_times();
        create_temp_file(&TempFiles::new(Arc::default()), &join("g"));
        assert_eq!(paths.map(|path| exists(&path)), [false, true, true, true]);

        write_old_file(&active.name.path);
        create_temp_file(&files, &join("g"));
        assert!(exists(&active.name.path));
    }

    #[test]
    fn sweep_measures_age_by_file_system_clock() {
        let directory = tempfile::tempdir().unwrap();
        let join = |name: &str| path::join(directory.path().to_str().unwrap(), name);
        let active = join(".0123456789abcdef._COPYING_");
        write_old_file(&active);
        // The file system's clock is decades behind the local clock.
        write_old_file(&join("new"));
        let (files, root) = (TempFiles::new(Arc::default()), directory.path().to_str().unwrap());
        files.remove_abandoned(&LocalFileSystem::GUARDED, root, &join("new"));
        assert!(exists(&active));
    }
}
