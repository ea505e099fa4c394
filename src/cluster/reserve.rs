//! Lets a store start on a full disk.
//!
//! A server must create its sockets and a few other files, each of which needs an inode. The store
//! therefore reserves empty files, and deletes one whenever a creation fails with `ENOSPC`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use mini_dfs_disk::{Disk, RealDisk, ignore_error, is_disk_full};

const RESERVE_DIRECTORY: &str = "inode-reserve";
/// Inodes for the namenode's socket, the endpoint file, the locks and the log, plus a margin.
const BASE_INODE_COUNT: usize = 8;
/// The minimum disk space to reclaim for the edit log: enough for 128 commits.
const MIN_RECLAIMED_BYTES: u64 = 64 << 10;
const STAT_BLOCK_BYTES: u64 = 512;

/// Creates the inode reserve in `store_dir`, or a partial reserve if the disk is full.
pub(super) fn create_inode_reserve(store_dir: &Path, datanode_count: usize) {
    let result = fs::create_dir(store_dir.join(RESERVE_DIRECTORY));
    if ignore_error(ErrorKind::AlreadyExists, result).is_ok() {
        refill_inode_reserve(store_dir, datanode_count);
    }
}

/// Recreates the released reserve files. Creates nothing in a store that has been removed.
pub(super) fn refill_inode_reserve(store_dir: &Path, datanode_count: usize) {
    let directory = store_dir.join(RESERVE_DIRECTORY);
    // The reserve is optional, and the next start or stop tries again.
    let _ = (0..datanode_count + BASE_INODE_COUNT).try_for_each(|index| {
        let result = File::create_new(directory.join(index.to_string()));
        ignore_error(ErrorKind::AlreadyExists, result.map(drop))
    });
}

/// Calls `create_file`, which creates a file in `store_dir`, and releases reserved inodes as
/// needed.
pub(crate) fn create_from_reserve<T>(
    store_dir: &Path,
    create_file: impl Fn() -> io::Result<T>,
) -> io::Result<T> {
    loop {
        match create_file() {
            Err(error) if is_disk_full(&error) && release_inode(store_dir).is_ok() => {}
            result => return result,
        }
    }
}

fn release_inode(store_dir: &Path) -> io::Result<()> {
    let directory = store_dir.join(RESERVE_DIRECTORY);
    match fs::read_dir(&directory)?.next() {
        // Another thread or process may be releasing the same file.
        Some(entry) => ignore_error(ErrorKind::NotFound, fs::remove_file(entry?.path())),
        None => fs::remove_dir(directory),
    }
}

/// Frees space for an edit log that cannot record even a deletion, as release 0.1.0 could leave it.
///
/// It deletes a few replicas of which another datanode has an identical copy. The namenode
/// re-replicates them once there is space.
pub(super) fn delete_duplicate_replicas(datanode_dirs: &[PathBuf]) -> io::Result<()> {
    let mut paths_by_name: BTreeMap<String, Vec<PathBuf>> = BTreeMap::new();
    for directory in datanode_dirs.iter().filter(|directory| directory.exists()) {
        for name in RealDisk.list(directory)?.into_iter().filter(|name| is_finalized(name)) {
            paths_by_name.entry(name.clone()).or_default().push(directory.join(name));
        }
    }
    let mut replica_sets: Vec<_> = paths_by_name.into_values().collect();
    replica_sets.sort_by_key(|paths| Reverse(paths.len()));
    let mut reclaimed_bytes = 0;
    for paths in replica_sets {
        if let [duplicate_path, retained_path, ..] = &paths[..]
            && reclaimed_bytes < MIN_RECLAIMED_BYTES
            && fs::read(duplicate_path)? == fs::read(retained_path)?
        {
            reclaimed_bytes += fs::metadata(duplicate_path)?.blocks() * STAT_BLOCK_BYTES;
            fs::remove_file(duplicate_path)?;
        }
    }
    Ok(())
}

/// Whether `file_name` ends with a length, which identifies a finalized replica.
fn is_finalized(file_name: &str) -> bool {
    file_name.starts_with("blk_") && file_name.ends_with(|last: char| last.is_ascii_digit())
}
