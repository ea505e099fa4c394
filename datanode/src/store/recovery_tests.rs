//! A replica's state after a recovery, a copy or a disk error.

use std::{assert_matches, fs};

use mini_dfs_disk::fake::{FakeDisk, Fault};
use mini_dfs_protocol::checksum::Checksum;
use rustix::io::Errno;

use super::tests::{ID, STAMP, generate_content, open_store, put_replica, read_verified};
use super::*;

const NEXT_STAMP: GenerationStamp = GenerationStamp(STAMP.0 + 1);

#[test]
fn only_acknowledged_bytes_are_visible_and_recovery_fences_writer() {
    let dir = tempfile::tempdir().unwrap();
    let (store, bytes) = (open_store(dir.path()), generate_content(900));
    let mut writer = store.create_replica(ID, STAMP).unwrap();
    writer.append(&bytes).unwrap();
    writer.flush().unwrap();
    writer.acknowledge(700);
    assert_eq!(store.get_visible_replica(ID, STAMP).unwrap().1, 700);
    assert_eq!(read_verified(&store, 0..700).unwrap(), bytes[..700]);
    assert_matches!(
        store.init_replica_recovery(ID, NEXT_STAMP),
        Err(DatanodeError::ReplicaBusy { block: ID })
    );
    drop(writer);

    let state = store.init_replica_recovery(ID, NEXT_STAMP).unwrap().unwrap();
    assert_eq!((state.replica_length, state.visible_length, state.is_intact), (900, 700, true));
    assert_matches!(
        store.reopen_replica(ID, STAMP..=STAMP, 0..=900).err(),
        Some(DatanodeError::Fenced { stamp: STAMP, recovery_stamp: NEXT_STAMP, .. })
    );
    assert_matches!(
        store.finalize_replica(ID, STAMP..=NEXT_STAMP, 901),
        Err(DatanodeError::LengthMismatch { length: 900, expected: 901, .. })
    );
    assert_eq!(store.finalize_replica(ID, STAMP..=NEXT_STAMP, 650).unwrap().length, Some(650));
    assert!(matches!(store.verify_replica(ID, |_| true), VerifyResult::Valid(_)));
}

#[test]
fn copy_replaces_corrupt_replica_but_not_newer_one() {
    let dir = tempfile::tempdir().unwrap();
    let store = open_store(dir.path());
    put_replica(&store, b"bytes");
    store.corrupt_replica(ID).unwrap();
    assert!(matches!(store.verify_replica(ID, |_| true), VerifyResult::Corrupt(_)));
    let store_copy = |bytes: &[u8]| {
        let replica = Replica { id: ID, stamp: STAMP, length: Some(bytes.len() as u64) };
        let mut copy = store.create_copy(replica).unwrap();
        copy.append(bytes).unwrap();
        copy.finalize()
    };
    assert_matches!(store_copy(b"byte"), Err(DatanodeError::StaleCopy { block: ID, stamp: STAMP }));
    store_copy(b"bytes").unwrap();
    assert_eq!(read_verified(&store, 0..5).unwrap(), b"bytes");
    std::mem::forget(store.create_copy(Replica { id: BlockId(8), stamp: STAMP, length: None }));
    let store = open_store(dir.path());
    assert_eq!((store.count_replicas(), fs::read_dir(dir.path()).unwrap().count()), (1, 2));
    store.remove_orphan_files();
    assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 1);
}

#[test]
fn reopen_keeps_unacknowledged_bytes_with_valid_checksums() {
    let dir = tempfile::tempdir().unwrap();
    let (store, mut bytes, mut checksums) =
        (open_store(dir.path()), generate_content(2048), Vec::new());
    Checksum::DEFAULT.compute(&bytes, &mut checksums);
    bytes[1600] ^= 1;
    let mut writer = store.create_replica(ID, STAMP).unwrap();
    let fill = |slice: &mut [u8], _: &[u8]| io::Read::read_exact(&mut &bytes[..], slice);
    writer.receive(bytes.len(), &checksums, fill).unwrap();
    writer.acknowledge(512);
    drop(writer);
    let writer = store.reopen_replica(ID, STAMP..=NEXT_STAMP, 512..=2048).unwrap();
    assert_eq!(
        (writer.length(), store.get_visible_replica(ID, NEXT_STAMP).unwrap().1),
        (1536, 512)
    );
}

#[test]
fn failed_directory_sync_reports_replica_as_unfinalized() {
    let disk = FakeDisk::new(0);
    let store = ReplicaStore::open(Arc::new(disk.clone()), Path::new("/store")).unwrap();
    let writer = store.create_replica(ID, STAMP).unwrap();
    // Skip two disk steps: the file's sync and the rename.
    disk.schedule_fault(2, Fault::Io);
    let cause: Arc<io::Error> = writer.finalize().unwrap_err().downcast().unwrap();
    assert_eq!(Errno::from_io_error(&cause), Some(Errno::IO));
    assert_eq!((store.get(ID).unwrap().length, store.list_replicas()[0].length), (Some(0), None));
    store.finalize_replica(ID, STAMP..=NEXT_STAMP, 0).unwrap();
    assert_eq!(store.get_durable(ID).unwrap().length, Some(0));
}

#[test]
fn reopen_rejects_retry_after_finalization() {
    let dir = tempfile::tempdir().unwrap();
    let store = open_store(dir.path());
    put_replica(&store, b"bytes");
    let finalized =
        store.reopen_replica(ID, STAMP..=NEXT_STAMP, 5..=5).unwrap().finalize().unwrap();
    assert_matches!(
        store.reopen_replica(ID, STAMP..=NEXT_STAMP, 5..=5).err(),
        Some(DatanodeError::StampMismatch { stamp: NEXT_STAMP, expected: STAMP, .. })
    );
    assert_eq!(store.get(ID), Some(finalized));
}
