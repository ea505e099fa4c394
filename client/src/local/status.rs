//! Reads local metadata as [`FileStatus`]. Symbolic links are followed.

use std::ffi::OsString;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use uzers::{Groups, Users, UsersCache};

use super::error::{attach_path, wrap_error};
use crate::{FileStatus, Result};

/// The block size that Hadoop reports for a local file.
const BLOCK_BYTES: u64 = 32 << 20;

pub fn is_missing(cause: &io::Error) -> bool {
    matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

pub fn into_utf8(path: PathBuf) -> Result<String> {
    let cause = || io::Error::other("The name is not UTF-8");
    path.into_os_string().into_string().map_err(|path| wrap_error(&path.to_string_lossy(), cause()))
}

pub fn list_sorted_names(directory: &str) -> io::Result<Vec<OsString>> {
    let names = fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

/// Fails if `name` is a symbolic link that dangles or points to an ancestor.
pub fn read_entry_status(directory: &Path, name: OsString) -> Result<FileStatus> {
    let path = into_utf8(directory.join(name))?;
    let mut metadata = attach_path(&path, fs::symlink_metadata(&path))?;
    if metadata.is_symlink() {
        metadata = attach_path(&path, fs::metadata(&path))?;
        let is_target =
            |other: Metadata| (other.dev(), other.ino()) == (metadata.dev(), metadata.ino());
        if metadata.is_dir() && directory.ancestors().flat_map(fs::metadata).any(is_target) {
            return Err(wrap_error(&path, io::Error::other("Is a symbolic link to an ancestor")));
        }
    }
    Ok(build_status(path, &metadata))
}

pub fn build_status(path: String, metadata: &Metadata) -> FileStatus {
    thread_local!(static USERS: UsersCache = UsersCache::new());
    let (uid, gid) = (metadata.uid(), metadata.gid());
    let owner = USERS.with(|users| Some(users.get_user_by_uid(uid)?.name().display().to_string()));
    let group = USERS.with(|users| Some(users.get_group_by_gid(gid)?.name().display().to_string()));
    let to_millis = |seconds: i64, nanos: i64| {
        seconds.saturating_mul(1000).saturating_add(nanos / 1_000_000).try_into().unwrap_or(0)
    };
    FileStatus {
        path,
        is_dir: metadata.is_dir(),
        length: metadata.len(),
        replication: 1,
        block_size: BLOCK_BYTES,
        permission: (metadata.mode() & 0o1777) as u16,
        owner: owner.unwrap_or_else(|| uid.to_string()),
        group: group.unwrap_or_else(|| gid.to_string()),
        modified_ms: to_millis(metadata.mtime(), metadata.mtime_nsec()),
        accessed_ms: to_millis(metadata.atime(), metadata.atime_nsec()),
        ..FileStatus::default()
    }
}
