//! The writer checksum record through append, truncation, corruption and power loss.

use std::fs;

use mini_dfs_disk::fake::{FakeDisk, Fault};
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::messages::ChecksumSpec;

use super::format::{CHECKSUM_RECORD_RANGE, Position, SEGMENT_DATA_BYTES};
use super::tests::{ID, STAMP, generate_content, open_store, read_verified};
use super::writer_checksum::{RECORD_BYTES, encode_record};
use super::*;
use crate::{Corruption, DatanodeError};

fn make_crc32(bytes_per_checksum: u32) -> Checksum {
    Checksum::from_spec(&ChecksumSpec { kind: 1, bytes_per_checksum }).unwrap()
}

fn write_replica(store: &ReplicaStore, checksum: Checksum, length: usize) -> Replica {
    let mut writer = store.create_replica(ID, STAMP).unwrap();
    writer.set_writer_checksum(checksum);
    writer.append(&generate_content(length)).unwrap();
    writer.finalize().unwrap()
}

fn add_to_stamp(increment: u64) -> GenerationStamp {
    GenerationStamp(STAMP.0 + increment)
}

#[test]
fn record_has_documented_layout() {
    assert_eq!(encode_record(Checksum::DEFAULT), [0; 8]);
    assert_eq!(encode_record(make_crc32(1024)), [1, 1, 0, 0, 4, 0, 0x19, 0xe3]);
}

#[test]
fn first_writer_checksum_survives_append_truncate_and_restart() {
    for length in [0, 700, SEGMENT_DATA_BYTES, SEGMENT_DATA_BYTES + 700] {
        let directory = tempfile::tempdir().unwrap();
        let store = open_store(directory.path());
        write_replica(&store, make_crc32(100), length);
        let mut writer = store.reopen_replica(ID, STAMP..=add_to_stamp(1), 0..=u64::MAX).unwrap();
        writer.set_writer_checksum(make_crc32(200));
        writer.append(&generate_content(900)).unwrap();
        writer.finalize().unwrap();
        store.finalize_replica(ID, add_to_stamp(1)..=add_to_stamp(2), 300).unwrap();
        let expected = make_crc32(if length == 0 { 200 } else { 100 });
        assert_eq!(open_store(directory.path()).get_writer_checksum(ID, STAMP).unwrap(), expected);
    }
}

#[test]
fn invalid_record_makes_replica_corrupt() {
    let directory = tempfile::tempdir().unwrap();
    let store = open_store(directory.path());
    let replica = write_replica(&store, make_crc32(1024), 700);
    let original = fs::read(store.get_path(&replica)).unwrap();
    for bit in 0..8 * RECORD_BYTES {
        let mut corrupt_bytes = original.clone();
        corrupt_bytes[Position::new(0).get_header_offset() as usize
            + CHECKSUM_RECORD_RANGE.start
            + bit / 8] ^= 1 << (bit % 8);
        fs::write(store.get_path(&replica), corrupt_bytes).unwrap();
        let error = store.get_writer_checksum(ID, STAMP).unwrap_err();
        std::assert_matches!(
            error,
            DatanodeError::Corrupt { block: ID, cause: Corruption::InvalidLabel { segment: 0 } }
        );
        assert_eq!(store.verify_replica(ID, |_| true), VerifyResult::Corrupt(replica));
    }
}

#[test]
fn record_survives_power_loss_during_append() {
    for (seed, change_index) in (0..20).flat_map(|seed| (0..10).map(move |index| (seed, index))) {
        let disk = FakeDisk::new(seed);
        let store = ReplicaStore::open(Arc::new(disk.clone()), Path::new("/store")).unwrap();
        write_replica(&store, make_crc32(100), 700);
        disk.schedule_fault(change_index, Fault::Halt);
        let result =
            store.reopen_replica(ID, STAMP..=add_to_stamp(1), 700..=700).and_then(|mut writer| {
                writer.append(b"more")?;
                Ok(writer.finalize()?)
            });
        assert!(disk.is_halted(), "change {change_index}");
        std::assert_matches!(
            result,
            Err(DatanodeError::Io(_) | DatanodeError::FileUnreadable { .. })
        );
        disk.lose_power();
        let store = ReplicaStore::open(Arc::new(disk.clone()), Path::new("/store")).unwrap();
        assert_eq!(store.get_writer_checksum(ID, STAMP).unwrap(), make_crc32(100));
        assert_eq!(read_verified(&store, 0..700).unwrap(), generate_content(700));
    }
}
