//! A replica being written (HDFS's `RBW` state): creation, reopening, flush, sync and finalization.

use std::io;
use std::ops::RangeInclusive;

use mini_dfs_disk::AccessMode;
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::{BlockId, GenerationStamp};

use super::appender::Appender;
use super::format::{self, SLOT_COUNT};
use super::index::{Progress, ReplicaGuard};
use super::tail::Tail;
use super::{Replica, ReplicaState, ReplicaStore};
use crate::error::{DatanodeError, Result};
use crate::lock;

/// An open replica. Dropping it leaves the replica unfinalized, with the bytes received so far.
pub struct ReplicaWriter<'store> {
    // Fields drop in order: all writes to the file end before the lock is released.
    appender: Appender<'store>,
    guard: ReplicaGuard<'store>,
    stamp: GenerationStamp,
    acked_length: u64,
    /// The visible length at the last notification of readers.
    published_length: u64,
    is_name_durable: bool,
    is_intact: bool,
}

impl ReplicaStore {
    /// Creates a replica. Fails with [`DatanodeError::ReplicaExists`] if one exists, unless it is
    /// empty and has an older stamp, as after a failed pipeline setup.
    pub fn create_replica(&self, id: BlockId, stamp: GenerationStamp) -> Result<ReplicaWriter<'_>> {
        let is_older = |old: Replica| old.stamp < stamp && old.length.is_none();
        if self.get(id).is_some_and(|old| !is_older(old)) {
            return Err(DatanodeError::ReplicaExists { block: id, stamp });
        }
        let guard = self.lock_replica(id)?;
        guard.check_fence(stamp)?;
        if let Some(old) = guard.get_replica() {
            if !is_older(old) || guard.inspect_replica()?.replica_length > 0 {
                return Err(DatanodeError::ReplicaExists { block: id, stamp });
            }
            guard.remove_replica()?;
        }
        let replica = Replica { id, stamp, length: None };
        let path = self.get_path(&replica);
        let file = self.create_file(&path, replica)?;
        lock(&self.index).insert(replica);
        let appender = Appender::new(&*self.disk, path, file, id, None)?;
        Ok(ReplicaWriter::new(appender, guard, stamp, None))
    }

    /// Evicts any writer and reopens the replica, for an append or a pipeline recovery. Its stamp
    /// must be in `stamps`, and becomes `stamps.end()`. Its length must be in `lengths`.
    pub fn reopen_replica(
        &self,
        id: BlockId,
        stamps: RangeInclusive<GenerationStamp>,
        lengths: RangeInclusive<u64>,
    ) -> Result<ReplicaWriter<'_>> {
        let guard = self.lock_if_stamp_matches(id, &stamps)?;
        let state = guard.inspect_replica()?;
        state.check_length(lengths)?;
        ReplicaWriter::resume(guard, state, *stamps.end(), state.replica_length)
    }
}

impl<'store> ReplicaWriter<'store> {
    fn new(
        appender: Appender<'store>,
        guard: ReplicaGuard<'store>,
        stamp: GenerationStamp,
        resumed: Option<ReplicaState>,
    ) -> Self {
        guard.mark_as_writer(None);
        let acked_length = resumed.map_or(0, |state| state.visible_length).min(appender.length());
        let mut writer = Self {
            appender,
            guard,
            stamp,
            acked_length,
            published_length: acked_length,
            is_name_durable: resumed.is_some(),
            is_intact: resumed
                .is_none_or(|state| state.is_intact || state.replica.length.is_some()),
        };
        writer.publish_progress();
        writer
    }

    /// Reopens the replica in `state` at `length` with `stamp`. The slots are durable before the
    /// rename, and the rename before the tail changes, so `length` bytes survive a power loss.
    pub(super) fn resume(
        guard: ReplicaGuard<'store>,
        state: ReplicaState,
        stamp: GenerationStamp,
        length: u64,
    ) -> Result<Self> {
        let old = state.replica;
        let (store, reopened) = (guard.store, Replica { stamp, length: None, ..old });
        let (file, classify_error) =
            (store.open_file(&old, AccessMode::Write)?, DatanodeError::from_file_io(old.id));
        let tail = Tail::read(&*file, old.id, length)?;
        if let Some(tail) = &tail {
            if old.length.is_none() {
                // Until this sync, one of the slots may be the only valid copy of the tail.
                let result = file.sync().map_err(classify_error);
                result.inspect_err(|_| guard.set_progress(Progress::Unknown { limit: length }))?;
            }
            for slot in 0..SLOT_COUNT {
                tail.write_to_slot(&*file, slot).map_err(classify_error)?;
            }
            file.sync().map_err(classify_error)?;
        }
        guard.rename_file(&store.get_path(&old), reopened).map_err(classify_error)?;
        file.set_length(format::get_file_length(length)).map_err(classify_error)?;
        let appender = Appender::new(&*store.disk, store.get_path(&reopened), file, old.id, tail)?;
        Ok(Self::new(appender, guard, stamp, Some(state)))
    }

    /// Makes the writer evictable by a recovery. `evict` must cause it to be dropped promptly.
    pub fn set_eviction_callback(&self, evict: impl Fn() + Send + 'static) {
        self.guard.mark_as_writer(Some(Box::new(evict)));
    }

    /// Records the client's checksum type and chunk size, unless the replica already has bytes.
    pub fn set_writer_checksum(&mut self, checksum: Checksum) {
        self.appender.writer_checksum = checksum;
    }

    /// Returns the number of bytes received.
    pub fn length(&self) -> u64 {
        self.appender.length()
    }

    /// Appends `length` bytes with known `checksums` and no copy: `fill` is called for each
    /// contiguous slice, with the buffer to fill and that slice's checksums.
    ///
    /// # Panics
    /// If the replica ends inside a chunk, or `checksums` does not match `length`.
    pub fn receive<E: From<io::Error>>(
        &mut self,
        length: usize,
        checksums: &[u8],
        fill: impl FnMut(&mut [u8], &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        self.appender.receive(length, checksums, fill)
    }

    /// Appends `bytes` at any offset, and computes their checksums.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.appender.append(bytes)
    }

    /// Records that the whole pipeline has the first `length` bytes, which makes them visible.
    pub fn acknowledge(&mut self, length: u64) {
        self.acked_length = self.acked_length.max(length.min(self.length()));
        self.publish_progress();
    }

    /// Returns whether the write buffer has bytes that are not yet in the file.
    pub fn needs_flush(&self) -> bool {
        self.appender.written().length < self.length()
    }

    /// Writes all bytes to the file, where they survive a process crash but not a power loss.
    pub fn flush(&mut self) -> io::Result<()> {
        self.appender.flush()?;
        self.publish_progress();
        Ok(())
    }

    /// Makes all bytes durable.
    pub fn sync(&mut self) -> io::Result<()> {
        self.appender.sync(true)?;
        if !self.is_name_durable {
            self.guard.store.sync_names()?;
            self.is_name_durable = true;
        }
        self.publish_progress();
        Ok(())
    }

    /// Syncs and finalizes the replica. The rename follows the sync, so a replica with a finalized
    /// name is always complete.
    pub fn finalize(self) -> io::Result<Replica> {
        let stamp = self.stamp;
        self.finalize_with_stamp(stamp)
    }

    pub(super) fn finalize_with_stamp(mut self, stamp: GenerationStamp) -> io::Result<Replica> {
        self.appender.sync(false)?;
        let finalized = Replica { id: self.guard.id, stamp, length: Some(self.length()) };
        self.guard.rename_file(&self.appender.path, finalized).map(|()| finalized)
    }

    fn publish_progress(&mut self) {
        let (written, is_intact) = (self.appender.written(), self.is_intact);
        self.guard.set_progress(Progress::Known { acked: self.acked_length, written, is_intact });
        // Readers wait only for the visible length to change.
        let visible_length = self.acked_length.min(written.length);
        if std::mem::replace(&mut self.published_length, visible_length) != visible_length {
            self.guard.store.index_changed.notify_all();
        }
    }
}

impl Drop for ReplicaWriter<'_> {
    fn drop(&mut self) {
        if self.guard.get_replica().is_some_and(|replica| replica.length.is_none())
            && self.flush().is_err()
        {
            let limit = self.appender.failure_limit().unwrap_or(u64::MAX);
            self.guard.set_progress(Progress::Unknown { limit });
        }
    }
}
