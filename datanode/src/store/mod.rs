//! The replicas of one datanode (HDFS's `FsDatasetImpl`): files in one directory, and an in-memory
//! index of them. A replica's state is in its file name, so there are no `rbw` and `finalized`
//! directories and no `.meta` files.
//!
//! The store has no network code and accesses files only through [`Disk`]. A single thread can
//! drive it: a call blocks only on a writer that another thread runs.

mod appender;
mod background_writer;
mod copy;
mod format;
mod index;
mod reader;
mod recovery;
#[cfg(test)]
mod recovery_tests;
mod tail;
#[cfg(test)]
mod tests;
mod verify;
mod writer;
mod writer_checksum;
#[cfg(test)]
mod writer_checksum_tests;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};

pub use copy::CopyWriter;
use index::Index;
use mini_dfs_disk::{AccessMode, Disk, DiskFile, DiskSpace};
use mini_dfs_protocol::{BlockId, GenerationStamp};
pub use reader::{ReplicaReader, SegmentSlice};
pub use recovery::ReplicaState;
pub use verify::VerifyResult;
pub use writer::ReplicaWriter;

use crate::error::{DatanodeError, Result};
use crate::group_commit::{GroupCommit, Role};
use crate::lock;

/// One datanode's copy of a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Replica {
    /// The block's id.
    pub id: BlockId,
    /// The block's generation stamp.
    pub stamp: GenerationStamp,
    /// The length in bytes, or `None` until the replica is finalized.
    pub length: Option<u64>,
}

/// The replicas of one datanode.
pub struct ReplicaStore {
    disk: Arc<dyn Disk>,
    dir: PathBuf,
    index: Mutex<Index>,
    /// Signalled when a replica is unlocked or renamed, or its visible length grows.
    index_changed: Condvar,
    /// The names of files left by a crash, until
    /// [`remove_orphan_files`](Self::remove_orphan_files).
    orphan_files: Mutex<Vec<String>>,
    directory_syncs: GroupCommit<()>,
}

impl ReplicaStore {
    /// Indexes the replicas in `dir`, which is created if it is missing. No file is modified.
    pub fn open(disk: Arc<dyn Disk>, dir: &Path) -> io::Result<Self> {
        disk.ensure_dir(dir)?;
        let names = disk.list(dir)?;
        let mut replicas: Vec<_> =
            names.iter().filter_map(|name| format::parse_file_name(name)).collect();
        // A power loss during a replacement can leave both files. The newer replica sorts last.
        replicas.sort_unstable_by_key(|replica| (replica.id, replica.stamp, replica.length));
        let mut index = Index::default();
        let replaced: Vec<_> =
            replicas.into_iter().filter_map(|replica| index.insert(replica)).collect();
        let copies = names.iter().filter(|name| format::is_copy_name(name)).cloned();
        let orphan_files =
            Mutex::new(replaced.iter().map(format::get_file_name).chain(copies).collect());
        let (index, (index_changed, directory_syncs)) = (Mutex::new(index), Default::default());
        let store =
            Self { disk, dir: dir.into(), index, index_changed, orphan_files, directory_syncs };
        if !names.is_empty() {
            // A killed process may have renamed a replica and not yet synced the directory.
            store.sync_names()?;
        }
        Ok(store)
    }

    /// Removes the files left by a crash. Call it only after the directory's cluster is verified.
    pub fn remove_orphan_files(&self) {
        for name in std::mem::take(&mut *lock(&self.orphan_files)) {
            // A writer may have reused `name` since `open`.
            let index = lock(&self.index);
            let is_live = |replica: Replica| {
                index.is_locked(replica.id) || index.get(replica.id) == Some(replica)
            };
            if !format::parse_file_name(&name).is_some_and(is_live)
                && let Err(error) = self.disk.remove(&self.dir.join(&name))
            {
                tracing::warn!("cannot remove {name}: {error}");
            }
        }
    }

    /// Returns the replica of `id`, if there is one.
    pub fn get(&self, id: BlockId) -> Option<Replica> {
        lock(&self.index).get(id)
    }

    /// Returns the replica of `id` for a block report: it counts as finalized only once its
    /// directory entry is durable.
    pub fn get_durable(&self, id: BlockId) -> Option<Replica> {
        let index = lock(&self.index);
        index.get(id).map(|replica| index.to_durable(replica))
    }

    /// Returns every replica, as [`get_durable`](Self::get_durable) does, sorted by block id.
    pub fn list_replicas(&self) -> Vec<Replica> {
        let index = lock(&self.index);
        index.replicas().values().map(|&replica| index.to_durable(replica)).collect()
    }

    /// Returns the number of replicas.
    pub fn count_replicas(&self) -> usize {
        lock(&self.index).replicas().len()
    }

    /// Returns the disk space that finalized replicas use.
    pub fn used_bytes(&self) -> u64 {
        lock(&self.index).used_bytes()
    }

    /// Returns the capacity and free space of the file system.
    pub fn get_space(&self) -> io::Result<DiskSpace> {
        self.disk.get_space(&self.dir)
    }

    #[track_caller]
    fn sync_names(&self) -> io::Result<()> {
        match self.directory_syncs.join(()) {
            Role::Leader(batch) => batch.finish(self.disk.sync_dir(&self.dir)),
            Role::Follower(result) => result,
        }
    }

    fn get_path(&self, replica: &Replica) -> PathBuf {
        self.dir.join(format::get_file_name(replica))
    }

    fn open_file(&self, replica: &Replica, access: AccessMode) -> Result<Box<dyn DiskFile>> {
        let path = self.get_path(replica);
        self.disk.open(&path, access).map_err(DatanodeError::from_file_io(replica.id))
    }

    fn create_file(&self, path: &Path, replica: Replica) -> Result<Box<dyn DiskFile>> {
        let Replica { id: block, stamp, .. } = replica;
        self.disk.create(path).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => DatanodeError::ReplicaExists { block, stamp },
            _ => DatanodeError::Io(error),
        })
    }
}
