//! Receives a replica from another datanode into a temporary file (HDFS's `TEMPORARY` state). It
//! enters the index only after it is complete, synced and renamed.

use std::io;

use mini_dfs_protocol::checksum::Checksum;

use super::appender::Appender;
use super::index::Progress;
use super::{Replica, ReplicaStore, format};
use crate::error::{DatanodeError, Result};
use crate::lock;

/// Writes a copy. Dropping it before [`finalize`](Self::finalize) removes the temporary file.
pub struct CopyWriter<'store> {
    store: &'store ReplicaStore,
    replica: Replica,
    appender: Appender<'store>,
}

impl ReplicaStore {
    /// Starts a copy that will become `replica`, replacing any older or corrupt replica of its
    /// block.
    pub fn create_copy(&self, replica: Replica) -> Result<CopyWriter<'_>> {
        let path = self.dir.join(format::get_copy_name(&replica));
        let file = self.create_file(&path, replica)?;
        let appender = Appender::new(&*self.disk, path, file, replica.id, None)?;
        Ok(CopyWriter { store: self, replica, appender })
    }
}

impl CopyWriter<'_> {
    /// Records the checksum that the source replica was written with. Call it before `append`.
    pub fn set_writer_checksum(&mut self, checksum: Checksum) {
        self.appender.writer_checksum = checksum;
    }

    /// Appends `bytes`, which the caller has verified.
    pub fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.appender.append(bytes)
    }

    /// Syncs the copy and renames it, unless the stored replica is newer or locked.
    pub fn finalize(mut self) -> Result<Replica> {
        let (store, replica, length) = (self.store, self.replica, self.appender.length());
        let Replica { id: block, stamp, .. } = replica;
        if let Some(expected) = replica.length.filter(|&expected| expected != length) {
            return Err(DatanodeError::LengthMismatch { block, length, expected });
        }
        self.appender.sync(replica.length.is_none())?;

        let guard = store.try_lock_replica(&mut lock(&store.index), replica.id);
        let guard = guard.ok_or(DatanodeError::ReplicaBusy { block })?;
        guard.check_fence(replica.stamp)?;
        let get_version = |replica: Replica| (replica.stamp, replica.length.unwrap_or(u64::MAX));
        match guard.get_replica() {
            Some(old) if get_version(old) > get_version(replica) => {
                return Err(DatanodeError::StaleCopy { block, stamp });
            }
            Some(old) if old != replica => guard.remove_replica()?,
            _ => {}
        }
        lock(&store.index).progress.remove(&replica.id);
        guard.rename_file(&self.appender.path, replica)?;
        if replica.length.is_none() {
            let written = self.appender.written();
            guard.set_progress(Progress::Known { acked: length, written, is_intact: false });
        }
        self.appender.path.clear();
        Ok(replica)
    }
}

impl Drop for CopyWriter<'_> {
    fn drop(&mut self) {
        if !self.appender.path.as_os_str().is_empty() {
            // If the removal fails, the next start-up removes the file.
            let _ = self.store.disk.remove(&self.appender.path);
        }
    }
}
