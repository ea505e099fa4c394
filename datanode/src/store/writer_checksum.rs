//! The record of the checksum type and chunk size that a block was first written with.
//!
//! A replica always stores CRC32C over 512 bytes, but Hadoop defines a file's checksum by the
//! writer's parameters. They are in the last 8 bytes of the first segment's label, so they are
//! synced, recovered and truncated with the data. All zeros means [`Checksum::DEFAULT`].
//!
//! ```text
//! u8 record version | u8 checksum type | u32 chunk size | low u16 of the CRC32C of those 6 bytes
//! ```

use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::messages::ChecksumSpec;

pub(super) const RECORD_BYTES: usize = 8;
const RECORD_VERSION: u8 = 1;

/// Returns `None` if `record` is corrupt.
pub(super) fn decode_record(record: &[u8]) -> Option<Checksum> {
    if record == [0; RECORD_BYTES] {
        return Some(Checksum::DEFAULT);
    }
    let bytes_per_checksum = u32::from_be_bytes(*record[2..].first_chunk()?);
    let spec = ChecksumSpec { kind: record[1].into(), bytes_per_checksum };
    Checksum::from_spec(&spec).ok().filter(|&checksum| encode_record(checksum) == record)
}

pub(super) fn encode_record(checksum: Checksum) -> [u8; RECORD_BYTES] {
    let mut record = [0; RECORD_BYTES];
    if checksum != Checksum::DEFAULT {
        let (spec, mut crc) = (checksum.to_spec(), Vec::new());
        record[..2].copy_from_slice(&[RECORD_VERSION, spec.kind as u8]);
        record[2..6].copy_from_slice(&spec.bytes_per_checksum.to_be_bytes());
        Checksum::DEFAULT.compute(&record[..6], &mut crc);
        record[6..].copy_from_slice(&crc[2..]);
    }
    record
}
