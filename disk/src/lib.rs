//! The narrow file-system interface under the namenode and the datanodes.
//!
//! All data that must survive a power loss goes through [`Disk`] and [`DiskFile`], so a test can
//! substitute [`fake::FakeDisk`] for [`RealDisk`]. Callers may assume only this:
//!
//! - A file's bytes and length are durable once [`DiskFile::sync`] returns.
//! - A directory entry that was created, renamed or removed is durable once [`Disk::sync_dir`]
//!   returns for its directory. A rename or an exchange is atomic.
//! - Each unsynced 512-byte sector may independently be kept, dropped or corrupted.
//! - After a failed sync, even in an earlier process, reads may return cached bytes that no later
//!   sync will write. [`DiskFile::reload`] discards them.
//!
//! Syncs use `#[track_caller]`, so the fake disk can skip one call site to show that a test fails.

mod aligned;
pub mod fake;
mod real;
mod release;

use std::fmt::Debug;
use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;

pub use aligned::{ALIGNMENT, AlignedBuffer};
pub use real::RealDisk;

/// A file system.
pub trait Disk: Debug + Send + Sync {
    /// Creates an empty file for reading and writing. Fails if `path` exists.
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>>;

    /// Opens an existing file.
    fn open(&self, path: &Path, access: AccessMode) -> io::Result<Box<dyn DiskFile>>;

    /// Creates a directory whose parent exists. Fails if `path` exists.
    fn create_dir(&self, path: &Path) -> io::Result<()>;

    /// Makes the entries of the directory `path` durable.
    #[track_caller]
    fn sync_dir(&self, path: &Path) -> io::Result<()>;

    /// Renames a file, replacing any file at `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Exchanges the names of two files, or fails with [`io::ErrorKind::Unsupported`].
    fn exchange(&self, _first: &Path, _second: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Removes a file. Handles that are open on it stay usable.
    fn remove(&self, path: &Path) -> io::Result<()>;

    /// Lists the directory `path` in no particular order, omitting names that are not UTF-8.
    fn list(&self, path: &Path) -> io::Result<Vec<String>>;

    /// Returns the capacity and free space of the file system that holds `path`.
    fn get_space(&self, path: &Path) -> io::Result<DiskSpace>;
}

/// The access mode of an open file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessMode {
    /// Read-only access.
    Read,
    /// Read and write access.
    Write,
    /// Direct I/O, which bypasses the page cache where supported. Each write's offset, length and
    /// address must be a multiple of [`ALIGNMENT`].
    DirectWrite,
}

/// Whether `error` is `EMFILE` or `ENFILE`: the process or the system has no free file descriptor.
pub fn is_out_of_descriptors(error: &io::Error) -> bool {
    use rustix::io::Errno;
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE))
}

/// Whether `error` is `ENOSPC` or `EDQUOT`: no free block or inode, or an exceeded quota.
pub fn is_disk_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// The capacity and free space of a file system.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct DiskSpace {
    /// The total size in bytes.
    pub capacity_bytes: u64,
    /// The free space that is available to this user.
    pub available_bytes: u64,
    /// Identifies the file system among those of all machines.
    pub volume_id: Option<u64>,
}

/// An open file. It has no cursor, so threads can share it.
pub trait DiskFile: Debug + Send + Sync {
    /// Returns the file's length in bytes.
    fn get_length(&self) -> io::Result<u64>;

    /// Fills `buffer` from `offset`, or fails with [`io::ErrorKind::UnexpectedEof`].
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;

    /// Writes all of `bytes` at `offset`, extending the file if necessary.
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;

    /// Truncates the file to `length`, or extends it with zeros.
    fn set_length(&self, length: u64) -> io::Result<()>;

    /// Makes the file's bytes and length durable, whichever handle wrote them.
    #[track_caller]
    fn sync(&self) -> io::Result<()>;

    /// Syncs, and drops the cached pages from `offset` onward, so that reads come from the disk.
    #[track_caller]
    fn reload(&self, _offset: u64) -> io::Result<()> {
        self.sync()
    }

    /// Hints that a range will be read soon.
    fn prefetch(&self, _offset: u64, _length: u64) {}

    /// Hints at a long sequential read. It costs a fraction of the CPU time of
    /// [`prefetch`](Self::prefetch), since the kernel then caches the file in large pages.
    fn advise_sequential(&self) {}

    /// Sends `length` bytes from `offset` to the blocking `socket`, with `sendfile` where
    /// supported.
    fn send_range(&self, offset: u64, length: usize, socket: BorrowedFd<'_>) -> io::Result<()> {
        let mut buffer = vec![0; length];
        self.read_at(&mut buffer, offset)?;
        transfer_all(length, |sent| rustix::io::write(socket, &buffer[sent..]))
    }
}

/// Calls `transfer` until `length` bytes are transferred. Its argument is the number of bytes
/// already transferred.
fn transfer_all(
    length: usize,
    mut transfer: impl FnMut(usize) -> rustix::io::Result<usize>,
) -> io::Result<()> {
    let mut total_bytes = 0;
    while total_bytes < length {
        match rustix::io::retry_on_intr(|| transfer(total_bytes))? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            byte_count => total_bytes += byte_count,
        }
    }
    Ok(())
}

impl dyn Disk + '_ {
    /// Reads a whole file.
    pub fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let file = self.open(path, AccessMode::Read)?;
        let mut bytes = vec![0; usize::try_from(file.get_length()?).map_err(io::Error::other)?];
        file.read_at(&mut bytes, 0)?;
        Ok(bytes)
    }

    /// Atomically and durably replaces the content of `path` with `bytes`. A power loss leaves the
    /// old or the new content, and possibly a temporary file with the suffix `.tmp`.
    pub fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let temporary_path = path.with_added_extension("tmp");
        ignore_error(io::ErrorKind::NotFound, self.remove(&temporary_path))?;
        let file = self.create(&temporary_path)?;
        file.write_at(bytes, 0)?;
        file.sync()?;
        self.rename(&temporary_path, path)?;
        self.sync_dir(get_parent_dir(path))
    }

    /// Durably creates the directory `path` unless it exists. Its parent must exist.
    #[track_caller]
    pub fn ensure_dir(&self, path: &Path) -> io::Result<()> {
        ignore_error(io::ErrorKind::AlreadyExists, self.create_dir(path))?;
        self.sync_dir(get_parent_dir(path))
    }
}

/// Converts an error of `kind` in `result` to `Ok`.
pub fn ignore_error(kind: io::ErrorKind, result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == kind { Ok(()) } else { Err(error) })
}

/// Converts a [disk-full error](is_disk_full) to `Ok`, for an optional write.
pub fn ignore_disk_full(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if is_disk_full(&error) { Ok(()) } else { Err(error) })
}

fn get_parent_dir(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
