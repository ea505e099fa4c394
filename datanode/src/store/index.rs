//! The in-memory index of replicas (HDFS's `ReplicaMap`), and the per-replica locks.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::sync::{MutexGuard, PoisonError};
use std::time::Duration;

use mini_dfs_disk::ignore_error;
use mini_dfs_protocol::{BlockId, GenerationStamp};

use super::format::{self, Extent};
use super::{Replica, ReplicaStore};
use crate::error::{DatanodeError, Result};
use crate::lock;

/// The timeout for acquiring a replica's lock, whose holder may be blocked in a sync.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Index {
    /// Each replica as its file name describes it.
    replicas: BTreeMap<BlockId, Replica>,
    /// The progress of unfinalized replicas. A replica has no entry until its first inspection.
    pub progress: BTreeMap<BlockId, Progress>,
    /// The stamps of recoveries in progress. Each fences off every writer with an older stamp.
    pub fences: BTreeMap<BlockId, GenerationStamp>,
    locks: BTreeMap<BlockId, LockHolder>,
    /// Replicas that have been renamed, until the directory is synced.
    unsynced_names: BTreeSet<BlockId>,
    /// The total size of the finalized replicas' files.
    used_bytes: u64,
}

/// The write progress of an unfinalized replica.
#[derive(Clone, Copy, Debug)]
pub(super) enum Progress {
    Known {
        /// The length that the downstream datanodes have acknowledged too.
        acked: u64,
        /// The extent that is in the file.
        written: Extent,
        /// See [`ReplicaState::is_intact`](super::ReplicaState::is_intact).
        is_intact: bool,
    },
    /// The length must be recovered from the checksums, which are trusted up to `limit`.
    Unknown { limit: u64 },
}

#[derive(Default)]
struct LockHolder {
    is_writer: bool,
    /// The callback that makes the writer release the lock.
    evict_writer: Option<Box<dyn Fn() + Send>>,
    /// Whether the replica was deleted while locked. It is removed when the lock is released.
    is_deleted: bool,
}

impl Index {
    pub fn get(&self, id: BlockId) -> Option<Replica> {
        self.replicas.get(&id).copied()
    }

    pub fn replicas(&self) -> &BTreeMap<BlockId, Replica> {
        &self.replicas
    }

    pub fn to_durable(&self, replica: Replica) -> Replica {
        let length = replica.length.filter(|_| !self.unsynced_names.contains(&replica.id));
        Replica { length, ..replica }
    }

    pub fn used_bytes(&self) -> u64 {
        self.used_bytes
    }

    pub fn is_locked(&self, id: BlockId) -> bool {
        self.locks.contains_key(&id)
    }

    /// Records `replica` under its current file name, and returns the previous entry.
    pub fn insert(&mut self, replica: Replica) -> Option<Replica> {
        if replica.length.is_some() {
            self.progress.remove(&replica.id);
        }
        let old = self.replicas.insert(replica.id, replica);
        self.used_bytes = self.used_bytes.wrapping_add(get_disk_usage(Some(replica)));
        self.used_bytes = self.used_bytes.wrapping_sub(get_disk_usage(old));
        old
    }

    fn remove(&mut self, id: BlockId) -> Option<Replica> {
        let old = self.replicas.remove(&id);
        self.used_bytes = self.used_bytes.wrapping_sub(get_disk_usage(old));
        self.progress.remove(&id);
        self.fences.remove(&id);
        self.unsynced_names.remove(&id);
        old
    }
}

fn get_disk_usage(replica: Option<Replica>) -> u64 {
    replica.and_then(|replica| replica.length).map_or(0, format::get_used_bytes)
}

/// The exclusive lock on one block's replica.
pub(super) struct ReplicaGuard<'store> {
    pub store: &'store ReplicaStore,
    pub id: BlockId,
}

impl ReplicaStore {
    /// Locks the replica of `id`, evicting its writer. Fails immediately if that writer has no
    /// eviction callback.
    pub(super) fn lock_replica(&self, id: BlockId) -> Result<ReplicaGuard<'_>> {
        let mut index = self.wait_until(LOCK_TIMEOUT, |index| match index.locks.get(&id) {
            None => true,
            Some(LockHolder { evict_writer: Some(evict), .. }) => {
                evict();
                false
            }
            Some(holder) => holder.is_writer,
        });
        self.try_lock_replica(&mut index, id).ok_or(DatanodeError::ReplicaBusy { block: id })
    }

    pub(super) fn try_lock_replica(
        &self,
        index: &mut Index,
        id: BlockId,
    ) -> Option<ReplicaGuard<'_>> {
        (!index.is_locked(id)).then(|| {
            index.locks.insert(id, LockHolder::default());
            ReplicaGuard { store: self, id }
        })
    }

    /// Returns the locked index once `condition` is true, or after `timeout`.
    pub(super) fn wait_until(
        &self,
        timeout: Duration,
        mut condition: impl FnMut(&Index) -> bool,
    ) -> MutexGuard<'_, Index> {
        let should_wait = |index: &mut Index| !condition(index);
        let result = self.index_changed.wait_timeout_while(lock(&self.index), timeout, should_wait);
        result.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Deletes the replica of `id`, if any. After a power loss it may reappear and be reported
    /// again.
    pub fn delete_replica(&self, id: BlockId) -> io::Result<()> {
        let mut index = lock(&self.index);
        let guard = self.try_lock_replica(&mut index, id);
        if let Some(holder) = index.locks.get_mut(&id) {
            holder.is_deleted = guard.is_none();
        }
        drop(index);
        guard.map_or(Ok(()), |guard| guard.remove_replica())
    }
}

impl ReplicaGuard<'_> {
    pub fn get_replica(&self) -> Option<Replica> {
        lock(&self.store.index).get(self.id)
    }

    /// Rejects a `stamp` that is older than that of a recovery in progress.
    pub fn check_fence(&self, stamp: GenerationStamp) -> Result<()> {
        match lock(&self.store.index).fences.get(&self.id) {
            Some(&recovery_stamp) if stamp < recovery_stamp => {
                Err(DatanodeError::Fenced { block: self.id, stamp, recovery_stamp })
            }
            _ => Ok(()),
        }
    }

    /// Marks the holder as a writer, which keeps the lock for as long as its client writes.
    pub fn mark_as_writer(&self, evict: Option<Box<dyn Fn() + Send>>) {
        if let Some(holder) = lock(&self.store.index).locks.get_mut(&self.id) {
            (holder.is_writer, holder.evict_writer) = (true, evict);
        }
    }

    pub fn set_progress(&self, progress: Progress) {
        lock(&self.store.index).progress.insert(self.id, progress);
    }

    /// Durably renames the file at `from` to the name of `replica`.
    pub fn rename_file(&self, from: &Path, replica: Replica) -> io::Result<()> {
        self.store.disk.rename(from, &self.store.get_path(&replica))?;
        let mut index = lock(&self.store.index);
        index.insert(replica);
        index.unsynced_names.insert(self.id);
        drop(index);
        self.store.index_changed.notify_all();
        self.store.sync_names()?;
        lock(&self.store.index).unsynced_names.remove(&self.id);
        Ok(())
    }

    pub fn remove_replica(&self) -> io::Result<()> {
        let Some(replica) = lock(&self.store.index).remove(self.id) else { return Ok(()) };
        let path = self.store.get_path(&replica);
        ignore_error(io::ErrorKind::NotFound, self.store.disk.remove(&path))
    }
}

impl Drop for ReplicaGuard<'_> {
    fn drop(&mut self) {
        let mut index = lock(&self.store.index);
        if index.locks.get(&self.id).is_some_and(|holder| holder.is_deleted) {
            drop(index);
            if let Err(error) = self.remove_replica() {
                tracing::warn!("cannot delete {}: {error}", self.id);
            }
            index = lock(&self.store.index);
        }
        index.locks.remove(&self.id);
        drop(index);
        self.store.index_changed.notify_all();
    }
}
