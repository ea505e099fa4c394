//! Verifies a replica, and reads its stored checksums.

use mini_dfs_disk::AccessMode;
use mini_dfs_protocol::checksum::{CHECKSUM_BYTES, CHUNK_BYTES, Checksum};
use mini_dfs_protocol::{BlockId, GenerationStamp};

use super::format::Position;
use super::{Replica, ReplicaStore};
use crate::error::{DatanodeError, Result};

/// The result of verifying a finalized replica.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VerifyResult {
    /// Every byte matches its checksum.
    Valid(Replica),
    /// Some bytes do not match their checksums, or cannot be read.
    Corrupt(Replica),
    /// The replica is absent, unfinalized or concurrently modified, or verification was cancelled.
    Unknown,
}

impl ReplicaStore {
    /// Verifies the finalized replica of `id`. `throttle` receives each slice's length, and cancels
    /// verification by returning false.
    pub fn verify_replica(
        &self,
        id: BlockId,
        mut throttle: impl FnMut(usize) -> bool,
    ) -> VerifyResult {
        let Some(replica @ Replica { stamp, length: Some(length), .. }) = self.get(id) else {
            return VerifyResult::Unknown;
        };
        let result = self.open_reader(id, stamp, 0..length).and_then(|mut reader| {
            let mut bytes = Vec::new();
            while reader.read_next_verified(&mut bytes)? {
                if !throttle(bytes.len()) {
                    return Ok(VerifyResult::Unknown);
                }
            }
            Ok(VerifyResult::Valid(replica))
        });
        match result {
            _ if self.get(id) != Some(replica) => VerifyResult::Unknown,
            Ok(result) => result,
            Err(error) if error.is_corruption() => VerifyResult::Corrupt(replica),
            Err(_) => VerifyResult::Unknown,
        }
    }

    /// Returns the chunk checksums of the first `length` bytes of the replica of `id`.
    pub fn read_checksums(
        &self,
        id: BlockId,
        stamp: GenerationStamp,
        length: u64,
    ) -> Result<Vec<u8>> {
        let mut checksums = Vec::new();
        let mut reader = self.open_reader(id, stamp, 0..length)?;
        while let Some(slice) = reader.read_next_slice()? {
            checksums.extend_from_slice(slice.checksums);
        }
        if reader.position() > length {
            // The stored checksum of the last chunk covers bytes after `length`.
            let mut chunk = Vec::new();
            self.open_reader(id, stamp, length - length % CHUNK_BYTES as u64..length)?
                .read_next_verified(&mut chunk)?;
            checksums.truncate(checksums.len() - CHECKSUM_BYTES);
            Checksum::DEFAULT.compute(&chunk, &mut checksums);
        }
        Ok(checksums)
    }

    /// Corrupts the first byte of the finalized replica of `id`, to simulate a disk failure.
    pub fn corrupt_replica(&self, id: BlockId) -> Result<()> {
        let replica = self.get(id).filter(|replica| replica.length > Some(0));
        let replica = replica.ok_or(DatanodeError::ReplicaNotFound { block: id })?;
        let file = self.open_file(&replica, AccessMode::Write)?;
        let (mut byte, offset) = ([0], Position::new(0).get_file_offset());
        file.read_at(&mut byte, offset)?;
        Ok(file.write_at(&[byte[0].wrapping_add(1)], offset)?)
    }
}
