use std::ops::Range;
use std::{assert_matches, fs};

use mini_dfs_disk::RealDisk;
use mini_dfs_protocol::checksum::{CHUNK_BYTES, Checksum};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::format::{SEGMENT_BYTES, SEGMENT_DATA_BYTES, SLOT_BYTES};
use super::*;
use crate::Corruption;

pub(super) const ID: BlockId = BlockId(7);
pub(super) const STAMP: GenerationStamp = GenerationStamp(1001);

pub(super) fn open_store(dir: &Path) -> ReplicaStore {
    ReplicaStore::open(Arc::new(RealDisk), dir).unwrap()
}

/// Generates bytes with a prime period, so that a misplaced page is detected.
pub(super) fn generate_content(length: usize) -> Vec<u8> {
    let period: Vec<u8> = (0..10_007u32).map(|n| (n.wrapping_mul(n) >> 3) as u8).collect();
    let mut bytes = period.repeat(length / period.len() + 1);
    bytes.truncate(length);
    bytes
}

pub(super) fn put_replica(store: &ReplicaStore, bytes: &[u8]) {
    let mut writer = store.create_replica(ID, STAMP).unwrap();
    writer.append(bytes).unwrap();
    writer.finalize().unwrap();
}

pub(super) fn read_verified(store: &ReplicaStore, range: Range<usize>) -> Result<Vec<u8>> {
    let mut reader = store.open_reader(ID, STAMP, range.start as u64..range.end as u64)?;
    let skipped = range.start - reader.position() as usize;
    let mut bytes = Vec::new();
    while let Some(slice) = reader.read_next_slice()? {
        let start = bytes.len();
        slice.read_into(&mut bytes)?;
        Checksum::DEFAULT.verify(&bytes[start..], slice.checksums).map_err(io::Error::other)?;
    }
    Ok(bytes[skipped..][..range.len()].to_vec())
}

fn receive_bytes(writer: &mut ReplicaWriter<'_>, mut bytes: &[u8]) {
    let mut checksums = Vec::new();
    Checksum::DEFAULT.compute(bytes, &mut checksums);
    let length = bytes.len();
    writer.receive(length, &checksums, |slice, _| io::Read::read_exact(&mut bytes, slice)).unwrap();
}

fn arbitrary_write_length() -> impl Strategy<Value = usize> {
    prop_oneof![
        0..2000usize,
        (0..3000usize).prop_map(|chunks| chunks * CHUNK_BYTES),
        (1..6usize).prop_map(|segments| segments * SEGMENT_DATA_BYTES),
        (1..6usize).prop_map(|segments| segments * SEGMENT_DATA_BYTES),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn random_writes_and_syncs_read_back_after_restart(
        writes in prop::collection::vec((arbitrary_write_length(), any::<bool>()), 0..8),
        range_bounds in any::<[prop::sample::Index; 2]>(),
    ) {
        let dir = tempfile::tempdir().unwrap();
        let bytes = generate_content(writes.iter().map(|(length, _)| length).sum());
        let store = open_store(dir.path());
        let mut writer = store.create_replica(ID, STAMP).unwrap();
        for (length, sync) in writes {
            let start = writer.length() as usize;
            let slice = &bytes[start..][..length];
            if start.is_multiple_of(CHUNK_BYTES) {
                receive_bytes(&mut writer, slice);
            } else {
                writer.append(slice).unwrap();
            }
            if sync {
                writer.sync().unwrap();
            }
        }
        let replica = writer.finalize().unwrap();

        let store = open_store(dir.path());
        prop_assert_eq!(store.list_replicas(), [replica]);
        prop_assert_eq!(store.used_bytes(), fs::metadata(store.get_path(&replica)).unwrap().len().saturating_sub(16384));
        prop_assert!(read_verified(&store, 0..bytes.len()).unwrap() == bytes);
        let [first, second] = range_bounds.map(|bound| bound.index(bytes.len() + 1));
        let range = first.min(second)..first.max(second);
        prop_assert!(read_verified(&store, range.clone()).unwrap() == bytes[range]);
    }
}

#[test]
fn file_has_documented_name_and_layout() {
    let dir = tempfile::tempdir().unwrap();
    put_replica(&open_store(dir.path()), b"123456789");
    let mut expected = vec![0; 8192];
    expected[..16].copy_from_slice(b"mdfs\0\0\0\x01\0\0\0\0\0\0\0\x07");
    expected[23] = 9;
    expected[32..36].copy_from_slice(&[0xe3, 0x06, 0x92, 0x83]);
    expected[4096..4105].copy_from_slice(b"123456789");
    assert_eq!(
        fs::read(dir.path().join("blk_7_1001_9")).unwrap(),
        [vec![0; 16384], expected].concat()
    );
}

#[test]
fn delete_during_write_removes_replica() {
    let dir = tempfile::tempdir().unwrap();
    let store = open_store(dir.path());
    let mut writer = store.create_replica(ID, STAMP).unwrap();
    writer.append(b"deleted").unwrap();
    store.delete_replica(ID).unwrap();
    writer.finalize().unwrap();
    assert_eq!(store.list_replicas(), []);
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[test]
fn finalized_replica_rejects_create_newer_stamp_and_invalid_range() {
    let dir = tempfile::tempdir().unwrap();
    let store = open_store(dir.path());
    put_replica(&store, b"first");
    assert_matches!(
        store.create_replica(ID, STAMP).err(),
        Some(DatanodeError::ReplicaExists { block: ID, stamp: STAMP })
    );
    assert_matches!(
        store.open_reader(ID, GenerationStamp(1002), 0..5).err(),
        Some(DatanodeError::ReplicaNotFound { block: ID })
    );
    assert_matches!(
        store.open_reader(ID, STAMP, 0..6).err(),
        Some(DatanodeError::InvalidRange { length: 5, .. })
    );
    assert_eq!(read_verified(&store, 0..5).unwrap(), b"first");
    store.delete_replica(ID).unwrap();
    assert_eq!((store.used_bytes(), open_store(dir.path()).list_replicas()), (0, vec![]));
}

#[test]
fn read_rejects_misplaced_or_missing_segment() {
    let dir = tempfile::tempdir().unwrap();
    let store = open_store(dir.path());
    put_replica(&store, &generate_content(2 * SEGMENT_DATA_BYTES));
    let path = store.get_path(&store.list_replicas()[0]);
    let stored = fs::read(&path).unwrap();
    let (slots, first_segment) = stored[..2 * SLOT_BYTES + SEGMENT_BYTES].split_at(2 * SLOT_BYTES);
    for segment_count in [1, 2] {
        fs::write(&path, [slots, &first_segment.repeat(segment_count)].concat()).unwrap();
        assert!(read_verified(&store, 0..SEGMENT_DATA_BYTES).is_ok());
        match (segment_count, read_verified(&store, 0..SEGMENT_DATA_BYTES + 1).unwrap_err()) {
            (1, DatanodeError::FileUnreadable { block: ID, .. }) => {}
            (2, DatanodeError::Corrupt { cause: Corruption::InvalidLabel { segment: 1 }, .. }) => {}
            unexpected => panic!("unexpected error: {unexpected:?}"),
        }
    }
}
