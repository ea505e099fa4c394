//! The interface that HDFS and the local file system share, like Hadoop's `FileSystem`.
//!
//! [`Client`] and [`LocalFileSystem`](crate::local::LocalFileSystem) implement it. A feature that
//! only HDFS has is reached through [`FileSystem::as_hdfs`]. Paths are absolute, except in
//! [`FileSystem::resolve_path`].
//!
//! The local `mkdirs`, `rename`, `delete`, `set_permission`, `set_owner` and `set_times` reject a
//! path inside a mini-dfs store (the store guard). Before any other write, the caller calls
//! [`FileSystem::check_outside_store`], once for a whole tree.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, Write};
use std::time::Duration;

use crate::stream_copy::CopyError;
use crate::temp_name::TempName;
use crate::{Access, Client, CreateOptions, FileStatus, Result};

/// Extended attributes by name.
pub type XAttrs = BTreeMap<String, Vec<u8>>;

/// Selects directory entries by name.
pub type NameFilter<'a> = &'a dyn Fn(&str) -> bool;

/// The size of a file system, in bytes.
pub struct FsStatus {
    /// The URI that identifies the file system.
    pub uri: String,
    /// The total size.
    pub capacity: u64,
    /// The space in use.
    pub used: u64,
    /// The free space.
    pub remaining: u64,
}

/// A file that is open for reading.
pub trait Reader: Read + Seek {}

impl<T: Read + Seek> Reader for T {}

/// A file that is open for writing.
pub trait Writer: Write + Send {
    /// Appends all of `input`, and calls `on_progress` with the byte count of each buffer.
    /// `expected_length` only sizes the buffer.
    fn copy_from(
        &mut self,
        input: &mut dyn Read,
        expected_length: Option<u64>,
        on_progress: &dyn Fn(u64),
    ) -> Result<(), CopyError>;

    /// Hints that the file will have `length` bytes.
    fn preallocate(&self, _length: u64) {}

    /// Closes the file, and returns once its data is on disk.
    fn close(self: Box<Self>) -> Result<()>;

    /// Closes the file, and may leave its data for the caller to sync.
    fn close_without_sync(self: Box<Self>) -> Result<()> {
        self.close()
    }
}

/// HDFS or the local file system.
pub trait FileSystem: Send + Sync {
    /// Returns the HDFS client, or `None` for the local file system.
    fn as_hdfs(&self) -> Option<&Client>;

    /// Returns whether `other` is the same file system.
    fn is_same_as(&self, other: &dyn FileSystem) -> bool {
        self.as_hdfs().map(Client::endpoint) == other.as_hdfs().map(Client::endpoint)
    }

    /// Returns `path` with this file system's scheme and authority.
    fn to_uri(&self, path: &str) -> String;

    /// Returns the absolute, normalized form of `path`.
    fn resolve_path(&self, path: &str) -> Result<String>;

    /// Returns `path` with every symbolic link resolved. Its last component need not exist.
    fn resolve_symlinks(&self, path: &str) -> String {
        path.to_owned()
    }

    /// Returns the trash directory in the user's home directory. It need not exist.
    fn get_trash_root(&self) -> Result<String>;

    /// Returns the size of the file system that contains `path`.
    fn get_fs_status(&self, path: &str) -> Result<FsStatus>;

    /// Returns the status of `path`, or `None` if it does not exist.
    fn get_status(&self, path: &str) -> Result<Option<FileStatus>>;

    /// Returns whether `path` exists.
    fn exists(&self, path: &str) -> Result<bool> {
        Ok(self.get_status(path)?.is_some())
    }

    /// Like [`get_status`](Self::get_status), but reports a symbolic link as an empty file.
    fn get_link_status(&self, path: &str) -> Result<Option<FileStatus>> {
        if !self.is_symlink(path) {
            return self.get_status(path);
        }
        Ok(Some(FileStatus { path: path.to_owned(), permission: 0o666, ..FileStatus::default() }))
    }

    /// Returns whether `path` is a symbolic link that other methods follow. HDFS follows none.
    fn is_symlink(&self, _path: &str) -> bool {
        false
    }

    /// Returns whether `path` is a FIFO, a socket, a device or a file descriptor of this process.
    fn is_special_file(&self, _path: &str) -> bool {
        false
    }

    /// Returns whether the user has `access` to `path`.
    fn has_access(&self, path: &str, access: Access) -> Result<bool>;

    /// Lists `directory` in name order. A local entry is an error if its name is not UTF-8, or if
    /// it is a symbolic link that dangles or points to an ancestor.
    fn list_directory(&self, directory: &str) -> Result<Vec<Result<FileStatus>>>;

    /// Lists the entries of `directory` whose names pass `filter`. A file has no entries.
    fn list_matching(&self, directory: &str, filter: NameFilter) -> Result<Vec<FileStatus>>;

    /// Returns the names in `directory` that start with a dot, up to the first error.
    fn list_hidden_names(&self, directory: &str) -> Vec<String>;

    /// Opens a file. A sequential reader fails at end of file if the file was truncated or
    /// rewritten after it was opened.
    fn open(&self, path: &str, verify_checksums: bool) -> Result<Box<dyn Reader>>;

    /// Opens a file that no other process can be writing, so changes need not be detected.
    fn open_private(&self, path: &str) -> Result<Box<dyn Reader>> {
        self.open(path, true)
    }

    /// Creates a file in an existing directory. The local file system ignores `options`, and fails
    /// if `path` exists.
    fn create(&self, path: &str, options: &CreateOptions) -> Result<Box<dyn Writer>>;

    /// Creates an empty file. If `may_exist`, `path` may already be an empty file.
    fn create_empty(&self, path: &str, may_exist: bool) -> Result<()>;

    /// Creates the temporary file `name`. The writer's errors name its target.
    /// `options.overwrite` means that the target exists and will be replaced.
    #[doc(hidden)]
    fn create_temp(&self, name: &TempName, options: &CreateOptions) -> Result<Box<dyn Writer>>;

    /// Opens an existing file for writing at its end.
    fn append(&self, path: &str) -> Result<Box<dyn Writer>>;

    /// Creates a directory and its missing parents, with `mode` less the umask.
    fn mkdirs(&self, path: &str, mode: u16) -> Result<()>;

    /// Atomically renames `from` to `to`. Fails if `to` exists, unless `overwrite` is set.
    fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()>;

    /// Renames without overwriting, as `hdfs dfs -mv` does: HDFS returns `false` for most failures.
    fn try_rename(&self, from: &str, to: &str) -> Result<bool> {
        self.rename(from, to, false).map(|()| true)
    }

    /// Renames without overwriting, and requires the permission to delete `from`.
    fn rename_to_trash(&self, from: &str, to: &str) -> Result<()> {
        self.rename(from, to, false)
    }

    /// Returns whether `path` was deleted. Never deletes the root or follows a symbolic link.
    fn delete(&self, path: &str, recursive: bool) -> Result<bool>;

    /// Sets the mode bits.
    fn set_permission(&self, path: &str, mode: u16) -> Result<()>;

    /// Sets the owner, the group or both.
    fn set_owner(&self, path: &str, owner: Option<&str>, group: Option<&str>) -> Result<()>;

    /// Sets the `owner` and `group` of the copy at `path`. The local file system ignores failures.
    fn preserve_owner(&self, path: &str, owner: &str, group: &str) -> Result<()> {
        self.set_owner(path, Some(owner), Some(group))
    }

    /// Sets `mtime_ms`, `atime_ms` or both, in milliseconds since the Unix epoch.
    fn set_times(&self, path: &str, mtime_ms: Option<u64>, atime_ms: Option<u64>) -> Result<()>;

    /// Sets a file's modification time to the file system's current time. A namenode does not
    /// expose its clock, so HDFS adds `elapsed`, the time since the last update.
    fn touch(&self, path: &str, elapsed: Duration) -> Result<()>;

    /// Returns the extended attributes of `path`, or an empty map if they are unsupported. Does not
    /// follow a symbolic link.
    fn read_xattrs(&self, path: &str) -> Result<XAttrs>;

    /// Creates or replaces an extended attribute.
    fn set_xattr(&self, path: &str, name: &str, value: &[u8]) -> io::Result<()>;

    /// Removes an extended attribute, which must exist.
    fn remove_xattr(&self, path: &str, name: &str) -> io::Result<()>;

    /// Syncs a file's data or a directory's entries to disk. It is a no-op in HDFS.
    fn sync_path(&self, _path: &str) -> Result<()> {
        Ok(())
    }

    /// Returns the directories that will need [`sync_path`](Self::sync_path) after
    /// `mkdirs(directory)`. Call it before `mkdirs`.
    fn list_ancestors_to_sync(&self, _directory: &str) -> Vec<String> {
        Vec::new()
    }

    /// Fails if `path` is a local path inside a mini-dfs store.
    fn check_outside_store(&self, _path: &str) -> Result<()> {
        Ok(())
    }

    /// Fails if deleting or renaming `path` would affect the files of a mini-dfs store.
    fn check_removable(&self, _path: &str) -> Result<()> {
        Ok(())
    }

    /// Returns this file system with the store guard off, for paths that the caller has checked.
    fn without_store_guard(&self) -> &dyn FileSystem;
}
