//! [`FileSystem`] for local files.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, chown};
use std::path::Path;
use std::time::Duration;

use rustix::buffer::spare_capacity;
use rustix::fs::{
    AtFlags, CWD, RenameFlags, Timespec, Timestamps, UTIME_NOW, UTIME_OMIT, XattrFlags,
};
use rustix::io::Errno;

use super::error::{attach_path, wrap_error};
use super::replace::{MAX_XATTR_BYTES, inherit_access};
use super::status::{build_status, into_utf8, is_missing, list_sorted_names, read_entry_status};
use super::store_guard;
use super::writer::LocalWriter;
use crate::file_system::{FileSystem, FsStatus, NameFilter, Reader, Writer, XAttrs};
use crate::read::consistent;
use crate::temp_name::TempName;
use crate::{Access, Client, CreateOptions, Error, FileStatus, Result, path};

const SCHEME: &str = "file:";
const DESCRIPTOR_PREFIXES: [&str; 3] = ["/dev/std", "/dev/fd/", "/proc/self/fd/"];

/// Returns the path of a `file:` or `file://` URI, or `None` for any other `uri`.
pub fn strip_scheme(uri: &str) -> Option<&str> {
    let rest = uri.strip_prefix(SCHEME)?;
    let localhost_path = rest.strip_prefix("//localhost").filter(|path| path.starts_with('/'));
    Some(localhost_path.or(rest.strip_prefix("//")).unwrap_or(rest))
}

/// Returns once the entries of `directory` are on disk, unless it is unreadable or its file system
/// cannot sync a directory.
pub fn sync_directory(directory: impl AsRef<Path>) -> io::Result<()> {
    let result = File::open(directory).and_then(|directory| directory.sync_all());
    match result.as_ref().map_err(io::Error::kind) {
        Err(io::ErrorKind::PermissionDenied | io::ErrorKind::InvalidInput) => Ok(()),
        _ => result,
    }
}

/// The local file system. Relative paths start from the working directory.
pub struct LocalFileSystem {
    has_store_guard: bool,
}

impl LocalFileSystem {
    /// The local file system, with the store guard on.
    pub const GUARDED: Self = Self { has_store_guard: true };
}

impl FileSystem for LocalFileSystem {
    fn as_hdfs(&self) -> Option<&Client> {
        None
    }

    fn to_uri(&self, path: &str) -> String {
        format!("{SCHEME}{path}")
    }

    fn resolve_path(&self, path: &str) -> Result<String> {
        if path.is_empty() {
            return Err(Error::EmptyPath);
        }
        let base = if path.starts_with('/') { Ok("/".into()) } else { std::env::current_dir() };
        let base = into_utf8(attach_path(".", base)?)?;
        // After a symbolic link, `..` cannot be resolved lexically.
        if let Some(offset) = format!("/{path}/").rfind("/../") {
            let (prefix, rest) = path.split_at(offset + "..".len());
            let canonical_prefix = into_utf8(attach_path(path, fs::canonicalize(prefix))?)?;
            return Ok(path::resolve(&canonical_prefix, &format!(".{rest}")));
        }
        Ok(path::resolve(&base, path))
    }

    fn resolve_symlinks(&self, path: &str) -> String {
        let canonicalize = |path| into_utf8(fs::canonicalize(path).ok()?).ok();
        canonicalize(path)
            .or_else(|| Some(path::join(&canonicalize(path::parent(path)?)?, path::name(path))))
            .unwrap_or_else(|| path.to_owned())
    }

    fn get_trash_root(&self) -> Result<String> {
        let root = std::env::home_dir().unwrap_or_default().join(".Trash");
        self.resolve_path(&root.to_string_lossy())
    }

    fn get_fs_status(&self, path: &str) -> Result<FsStatus> {
        let stats = attach_path(path, rustix::fs::statvfs(path))?;
        let [capacity, used, remaining] =
            [stats.f_blocks, stats.f_blocks - stats.f_bfree, stats.f_bfree]
                .map(|block_count| block_count.saturating_mul(stats.f_frsize));
        Ok(FsStatus { uri: self.to_uri("///"), capacity, used, remaining })
    }

    fn get_status(&self, path: &str) -> Result<Option<FileStatus>> {
        let resolved = self.resolve_path(path)?;
        match fs::metadata(&resolved) {
            Err(cause) if is_missing(&cause) => Ok(None),
            result => Ok(Some(build_status(resolved, &attach_path(path, result)?))),
        }
    }

    fn is_symlink(&self, path: &str) -> bool {
        Path::new(path).is_symlink()
    }

    fn is_special_file(&self, path: &str) -> bool {
        let is_descriptor = DESCRIPTOR_PREFIXES.iter().any(|prefix| path.starts_with(prefix));
        fs::metadata(path)
            .is_ok_and(|metadata| !metadata.is_dir() && (is_descriptor || !metadata.is_file()))
    }

    fn has_access(&self, path: &str, access: Access) -> Result<bool> {
        let access = rustix::fs::Access::from_bits_truncate(access.bits().into());
        Ok(rustix::fs::access(path, access).is_ok())
    }

    fn list_directory(&self, directory: &str) -> Result<Vec<Result<FileStatus>>> {
        let resolved = self.resolve_path(directory)?;
        let names = attach_path(directory, list_sorted_names(&resolved))?;
        Ok(names.into_iter().map(|name| read_entry_status(resolved.as_ref(), name)).collect())
    }

    fn list_matching(&self, directory: &str, filter: NameFilter) -> Result<Vec<FileStatus>> {
        let names = match list_sorted_names(directory) {
            Err(cause) if is_missing(&cause) => Vec::new(),
            result => attach_path(directory, result)?,
        };
        let names = names.into_iter().filter(|name| filter(&name.to_string_lossy()));
        let get_status = |name| self.get_status(&into_utf8(Path::new(directory).join(name))?);
        names.filter_map(|name| get_status(name).transpose()).collect()
    }

    fn list_hidden_names(&self, directory: &str) -> Vec<String> {
        let entries = fs::read_dir(directory).into_iter().flatten().flatten();
        let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
        names.filter(|name| name.starts_with('.')).collect()
    }

    fn open(&self, path: &str, _: bool) -> Result<Box<dyn Reader>> {
        attach_path(path, File::open(path).and_then(consistent::wrap_local_file))
    }

    /// Opens `path` without capturing its version, which avoids the wait for a ctime tick.
    fn open_private(&self, path: &str) -> Result<Box<dyn Reader>> {
        Ok(Box::new(attach_path(path, File::open(path))?))
    }

    fn create(&self, path: &str, _: &CreateOptions) -> Result<Box<dyn Writer>> {
        Ok(LocalWriter::new_boxed(attach_path(path, File::create_new(path))?, path))
    }

    fn create_empty(&self, path: &str, may_exist: bool) -> Result<()> {
        // `create_new` does not follow a dangling symbolic link, which may point into a store.
        attach_path(path, File::options().create_new(!may_exist).append(true).open(path)).map(drop)
    }

    /// Without `options.permission`, a file that replaces another inherits its access rights.
    fn create_temp(&self, name: &TempName, options: &CreateOptions) -> Result<Box<dyn Writer>> {
        let TempName { path, target } = name;
        let inherits_access = options.overwrite
            && options.permission.is_none()
            && fs::symlink_metadata(target).is_ok_and(|metadata| metadata.is_file());
        let mode = options.permission.unwrap_or(if inherits_access { 0o600 } else { 0o666 });
        let file = File::options().write(true).create_new(true).mode(mode.into()).open(path);
        let file = attach_path(target, file)?;
        if inherits_access && let Err(cause) = inherit_access(&file, target) {
            let _ = fs::remove_file(path);
            return Err(wrap_error(target, cause));
        }
        Ok(LocalWriter::new_boxed(file, target))
    }

    fn append(&self, path: &str) -> Result<Box<dyn Writer>> {
        let file = attach_path(path, File::options().append(true).open(path))?;
        Ok(LocalWriter::new_boxed(file, path))
    }

    fn mkdirs(&self, path: &str, mode: u16) -> Result<()> {
        self.check_outside_store(path)?;
        attach_path(path, fs::DirBuilder::new().recursive(true).mode(mode.into()).create(path))
    }

    fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        self.check_removable(from)?;
        self.check_outside_store(to)?;
        match if overwrite { fs::rename(from, to) } else { rename_exclusive(from, to) } {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
                Err(Error::AlreadyExists(to.to_owned()))
            }
            result => attach_path(from, result),
        }
    }

    fn delete(&self, path: &str, recursive: bool) -> Result<bool> {
        if path == "/" {
            return Ok(false);
        }
        self.check_removable(path)?;
        let result = match attach_path(path, fs::symlink_metadata(path))?.is_dir() {
            false => fs::remove_file(path),
            true if recursive => fs::remove_dir_all(path),
            true => fs::remove_dir(path),
        };
        attach_path(path, result).map(|()| true)
    }

    fn set_permission(&self, path: &str, mode: u16) -> Result<()> {
        self.check_outside_store(path)?;
        attach_path(path, fs::set_permissions(path, fs::Permissions::from_mode(mode.into())))
    }

    fn set_owner(&self, path: &str, owner: Option<&str>, group: Option<&str>) -> Result<()> {
        self.check_outside_store(path)?;
        let build_error = |name| {
            wrap_error(path, io::Error::other(format!("`{name}' is not a local user or group")))
        };
        let user = owner.map(|name| uzers::get_user_by_name(name).ok_or_else(|| build_error(name)));
        let group =
            group.map(|name| uzers::get_group_by_name(name).ok_or_else(|| build_error(name)));
        let uid = user.transpose()?.map(|user| user.uid());
        attach_path(path, chown(path, uid, group.transpose()?.map(|group| group.gid())))
    }

    /// Ignores failures, like `cp -p`: a cluster's user and group names rarely exist locally, and
    /// only root may change an owner.
    fn preserve_owner(&self, path: &str, owner: &str, group: &str) -> Result<()> {
        let _ = self.set_owner(path, None, Some(group));
        let _ = self.set_owner(path, Some(owner), None);
        Ok(())
    }

    fn set_times(&self, path: &str, mtime_ms: Option<u64>, atime_ms: Option<u64>) -> Result<()> {
        self.check_outside_store(path)?;
        let [last_modification, last_access] = [mtime_ms, atime_ms].map(|time_ms| Timespec {
            tv_sec: time_ms.map_or(0, |time_ms| (time_ms / 1000) as _),
            tv_nsec: time_ms.map_or(UTIME_OMIT, |time_ms| (time_ms % 1000 * 1_000_000) as _),
        });
        set_timestamps(path, &Timestamps { last_access, last_modification })
    }

    fn touch(&self, path: &str, _: Duration) -> Result<()> {
        let now = Timespec { tv_sec: 0, tv_nsec: UTIME_NOW };
        set_timestamps(path, &Timestamps { last_access: now, last_modification: now })
    }

    fn read_xattrs(&self, path: &str) -> Result<XAttrs> {
        let read_xattr = |name: &str| {
            let mut value = Vec::with_capacity(MAX_XATTR_BYTES);
            rustix::fs::lgetxattr(path, name, spare_capacity(&mut value))?;
            Ok((name.to_owned(), value))
        };
        let mut names = Vec::with_capacity(MAX_XATTR_BYTES);
        let listed = rustix::fs::llistxattr(path, spare_capacity(&mut names));
        let names = String::from_utf8_lossy(&names);
        match listed.and_then(|_| names.split_terminator('\0').map(read_xattr).collect()) {
            Err(Errno::NOTSUP) => Ok(XAttrs::new()),
            result => attach_path(path, result),
        }
    }

    fn set_xattr(&self, path: &str, name: &str, value: &[u8]) -> io::Result<()> {
        Ok(rustix::fs::lsetxattr(path, name, value, XattrFlags::empty())?)
    }

    fn remove_xattr(&self, path: &str, name: &str) -> io::Result<()> {
        Ok(rustix::fs::lremovexattr(path, name)?)
    }

    fn sync_path(&self, path: &str) -> Result<()> {
        attach_path(path, sync_directory(path))
    }

    fn list_ancestors_to_sync(&self, directory: &str) -> Vec<String> {
        let missing = path::iter_ancestors(directory).take_while(|path| !Path::new(path).exists());
        missing.filter_map(path::parent).map(str::to_owned).collect()
    }

    fn check_outside_store(&self, path: &str) -> Result<()> {
        if self.has_store_guard { store_guard::check_outside_store(path) } else { Ok(()) }
    }

    fn check_removable(&self, path: &str) -> Result<()> {
        if self.has_store_guard { store_guard::check_removable(path) } else { Ok(()) }
    }

    fn without_store_guard(&self) -> &dyn FileSystem {
        &Self { has_store_guard: false }
    }
}

fn set_timestamps(path: &str, timestamps: &Timestamps) -> Result<()> {
    attach_path(path, rustix::fs::utimensat(CWD, path, timestamps, AtFlags::empty()))
}

/// Renames `from` to `to`. Fails if `to` exists, even as a dangling symbolic link.
fn rename_exclusive(from: &str, to: &str) -> io::Result<()> {
    match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
        // NFS and many FUSE file systems do not support `RENAME_NOREPLACE`.
        Err(Errno::INVAL) if fs::symlink_metadata(to).is_ok() => Err(Errno::EXIST.into()),
        Err(Errno::INVAL) => fs::rename(from, to),
        result => Ok(result?),
    }
}
