//! The datanode's two steps of block recovery: HDFS's `initReplicaRecovery` stops the writer and
//! reports the replica, and `updateReplicaUnderRecovery` finalizes it at the agreed length. The
//! recovery stamp is kept only in memory, and the namenode coordinates, not a primary datanode.

use std::ops::RangeInclusive;

use mini_dfs_disk::AccessMode;
use mini_dfs_protocol::{BlockId, GenerationStamp};

use super::index::{Progress, ReplicaGuard};
use super::tail::{self, Tail};
use super::{Replica, ReplicaStore, ReplicaWriter};
use crate::error::{DatanodeError, Result};
use crate::lock;

/// The state of a replica that has no writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplicaState {
    /// The replica as its file name describes it.
    pub replica: Replica,
    /// The number of valid bytes, whether or not the replica is finalized.
    pub replica_length: u64,
    /// The number of bytes that readers may request.
    pub visible_length: u64,
    /// The replica is unfinalized, and has every byte that any datanode of its pipeline has
    /// acknowledged and so may have served. False after a crash or a disk error, and for a copy.
    pub is_intact: bool,
}

impl ReplicaState {
    pub(super) fn check_length(&self, lengths: RangeInclusive<u64>) -> Result<()> {
        let (block, length) = (self.replica.id, self.replica_length);
        let error = DatanodeError::LengthMismatch { block, length, expected: *lengths.start() };
        lengths.contains(&length).ok_or(error)
    }
}

impl ReplicaStore {
    /// Stops the writer of `id`, and fences off all writers with stamps older than
    /// `recovery_stamp`. Returns `None` if there is no replica.
    pub fn init_replica_recovery(
        &self,
        id: BlockId,
        recovery_stamp: GenerationStamp,
    ) -> Result<Option<ReplicaState>> {
        let guard = self.lock_replica(id)?;
        if guard.get_replica().is_none() {
            return Ok(None);
        }
        guard.check_fence(recovery_stamp)?;
        lock(&self.index).fences.insert(id, recovery_stamp);
        guard.inspect_replica().map(Some)
    }

    /// Truncates the replica of `id` to `length` and finalizes it durably. Its stamp must be in
    /// `stamps`, and becomes `stamps.end()`.
    pub fn finalize_replica(
        &self,
        id: BlockId,
        stamps: RangeInclusive<GenerationStamp>,
        length: u64,
    ) -> Result<Replica> {
        let guard = self.lock_if_stamp_matches(id, &stamps)?;
        let state = guard.inspect_replica()?;
        state.check_length(length..=u64::MAX)?;
        let (old, stamp) = (state.replica, *stamps.end());
        let finalized = Replica { id, stamp, length: Some(length) };
        let result = if old.length == finalized.length {
            guard.rename_file(&self.get_path(&old), finalized)
        } else {
            // Until it is finalized, the file may still hold the truncated bytes, so it keeps the
            // old stamp.
            let writer = ReplicaWriter::resume(guard, state, old.stamp, length)?;
            writer.finalize_with_stamp(stamp).map(drop)
        };
        result.map_err(DatanodeError::from_file_io(id))?;
        lock(&self.index).fences.retain(|&block, fence| block != id || *fence > finalized.stamp);
        Ok(finalized)
    }

    /// Locks the replica of `id` if its stamp is in `stamps`. A stale request does not evict the
    /// writer. A request whose new stamp equals the current stamp is stale.
    pub(super) fn lock_if_stamp_matches(
        &self,
        id: BlockId,
        stamps: &RangeInclusive<GenerationStamp>,
    ) -> Result<ReplicaGuard<'_>> {
        let check_stamp = || {
            let stamp = self.get(id).ok_or(DatanodeError::ReplicaNotFound { block: id })?.stamp;
            let expected = *stamps.start();
            let is_match = stamp == expected || (expected..*stamps.end()).contains(&stamp);
            is_match.ok_or(DatanodeError::StampMismatch { block: id, stamp, expected })
        };
        check_stamp()?;
        let guard = self.lock_replica(id)?;
        check_stamp().and_then(|()| guard.check_fence(*stamps.end())).map(|()| guard)
    }
}

impl ReplicaGuard<'_> {
    /// Returns the replica's state. After a crash or a disk error, this reads the whole file.
    pub fn inspect_replica(&self) -> Result<ReplicaState> {
        let block = self.id;
        let replica = self.get_replica().ok_or(DatanodeError::ReplicaNotFound { block })?;
        let progress = lock(&self.store.index).progress.get(&block).copied();
        let (replica_length, acked, is_intact) = match (replica.length, progress) {
            (Some(length), _) => (length, None, false),
            (None, Some(Progress::Known { acked, written, is_intact })) => {
                let length = self.compute_valid_length(&replica, acked, written.length)?;
                (length, Some(acked), is_intact)
            }
            (None, Some(Progress::Unknown { limit })) => {
                (self.recover_progress(&replica, limit)?, None, false)
            }
            (None, None) => (self.recover_progress(&replica, u64::MAX)?, None, false),
        };
        let visible_length = acked.unwrap_or(replica_length);
        Ok(ReplicaState { replica, replica_length, visible_length, is_intact })
    }

    /// Returns the valid length, which may exceed `acked`: a downstream datanode may have served
    /// more. The bytes up to `written` may be unverified, so they must match their checksums.
    fn compute_valid_length(&self, replica: &Replica, acked: u64, written: u64) -> Result<u64> {
        if written <= acked {
            return Ok(acked);
        }
        let file = self.store.open_file(replica, AccessMode::Read)?;
        let length = tail::find_verified_length(&*file, self.id, acked, None);
        Ok(length.map_err(DatanodeError::from_file_io(self.id))?.clamp(acked, written))
    }

    fn recover_progress(&self, replica: &Replica, limit: u64) -> Result<u64> {
        let file = self.store.open_file(replica, AccessMode::Write)?;
        let classify_error = DatanodeError::from_file_io(self.id);
        file.reload(0).map_err(classify_error)?;
        let acked = tail::recover_length(&*file, self.id).map_err(classify_error)?.min(limit);
        let tail = Tail::read(&*file, self.id, acked)?;
        let written = tail.as_ref().map(Tail::get_extent).unwrap_or_default();
        self.set_progress(Progress::Known { acked, written, is_intact: false });
        Ok(acked)
    }
}
