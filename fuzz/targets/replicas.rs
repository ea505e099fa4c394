//! Fuzzes a datanode's storage directory: replica file names, labels, slots and checksums.
//!
//! A replica is larger than an input, so the input patches a valid one. The first message lists
//! file names. Each later message is a sector number, an offset in that sector, and the bytes to
//! write.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use mini_dfs_datanode::store::{Replica, ReplicaStore};
use mini_dfs_datanode::{DatanodeError, commands};
use mini_dfs_disk::{AccessMode, ignore_error};
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::{BlockId, GenerationStamp};

use crate::edit_log::create_empty_disk;
use crate::{Parser, join_messages, split_messages};

const SECTOR_BYTES: u64 = 512;
/// The file offsets of the first segment's checksums and data.
const CHECKSUMS_OFFSET: u64 = (16 << 10) + 32;
const DATA_OFFSET: u64 = 20 << 10;

pub const DIRECTORY: Parser = Parser { run: run_input, seeds: create_seeds };

/// A replica of block 1, synced at two lengths so that both slots are used.
static VALID_REPLICA: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let (disk, directory) = (create_empty_disk(), Path::new("/dn"));
    let store = ReplicaStore::open(Arc::clone(&disk), directory).unwrap();
    let mut writer = store.create_replica(BlockId(1), GenerationStamp(5)).unwrap();
    for bytes in [[1; 700], [2; 700]] {
        writer.append(&bytes).and_then(|()| writer.sync()).unwrap();
    }
    disk.read(&directory.join("blk_1_5_open")).unwrap()
});

fn run_input(input: &[u8]) {
    let (disk, directory, mut messages) =
        (create_empty_disk(), Path::new("/dn"), split_messages(input));
    let names = String::from_utf8_lossy(messages.next().unwrap_or_default()).into_owned();
    let patches: Vec<_> = messages.collect();
    disk.ensure_dir(directory).unwrap();
    for name in names.split('/').filter(|name| name.starts_with("blk")).take(3) {
        let path = directory.join(name);
        ignore_error(std::io::ErrorKind::AlreadyExists, disk.create(&path).map(drop)).unwrap();
        let file = disk.open(&path, AccessMode::Write).unwrap();
        file.write_at(&VALID_REPLICA, 0).unwrap();
        for patch in &patches {
            let &[sector, offset, ref bytes @ ..] = *patch else { continue };
            let file_offset = u64::from(sector % 64) * SECTOR_BYTES + u64::from(offset);
            file.write_at(bytes, file_offset).unwrap();
            match sector / 64 {
                1 => file.set_length(file_offset).unwrap(),
                // Recomputes the checksums of the patched data.
                2 => {
                    let (mut data, mut checksums) = (vec![0; usize::from(offset) * 16], Vec::new());
                    if file.read_at(&mut data, DATA_OFFSET).is_ok() {
                        Checksum::DEFAULT.compute(&data, &mut checksums);
                        file.write_at(&checksums, CHECKSUMS_OFFSET).unwrap();
                    }
                }
                _ => {}
            }
        }
        file.sync().unwrap();
    }
    let Ok(store) = ReplicaStore::open(disk, directory) else { return };
    for replica in store.list_replicas() {
        let _ = run_replica_operations(&store, replica);
    }
}

fn run_replica_operations(store: &ReplicaStore, replica: Replica) -> Result<(), DatanodeError> {
    let Replica { id, stamp, .. } = replica;
    let (_, length) = store.get_visible_replica(id, stamp)?;
    store.verify_replica(id, |_| true);
    let _ = store.read_checksums(id, stamp, length / 2);
    let _ = commands::export_replica(store, replica, length, |_| Ok(()));
    let _ = store.init_replica_recovery(id, stamp);
    let appended = store.reopen_replica(id, stamp..=stamp, 0..=u64::MAX);
    let _ =
        appended.and_then(|mut writer| Ok(writer.append(b"more").and_then(|()| writer.sync())?));
    store.finalize_replica(id, stamp..=stamp, length / 2).map(drop)
}

fn create_seeds() -> Vec<Vec<u8>> {
    let build_seed = |names: &str, patch: &[u8]| join_messages(&[names.into(), patch.into()]);
    vec![
        build_seed("blk_1_5_1400", &[32, 20, 0, 0, 5, 120]),
        build_seed("blk_1_5_open", &[42, 0, 9, 9, 9]),
        build_seed("blk_1_5_open", &[128, 64]),
        build_seed("blk_1_5_open/blk_1_6_700/blk_1_7_copy", &[64 + 40, 0]),
    ]
}
