//! The invariants that are checked after each round.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Read;
use std::thread::sleep;
use std::time::Duration;

use anyhow::ensure;
use mini_dfs::client::Client;
use mini_dfs_protocol::messages::{ExtendedBlock, GetBlockLocationsRequest, LocatedBlock};

use crate::cluster::{DATANODES, get_host_name};
use crate::writer::{Entry, Writer};

const REPLICATION: usize = 3;
const RACKS: usize = 2;
/// The attempt limit of `wait_until`. Unlike a deadline, it cannot expire on a paused machine.
const MAX_ATTEMPTS: usize = 2000;
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Retries `attempt` until it succeeds. `attempt` must panic on a non-retryable failure.
pub fn wait_until<T>(mut attempt: impl FnMut() -> anyhow::Result<T>) -> T {
    for _ in 1..MAX_ATTEMPTS {
        match attempt() {
            Ok(value) => return value,
            Err(_) => sleep(POLL_INTERVAL),
        }
    }
    attempt().unwrap_or_else(|error| panic!("all {MAX_ATTEMPTS} attempts failed: {error:?}"))
}

/// Checks every invariant and resolves every indeterminate entry. Returns the bytes compared.
pub fn check_invariants(client: &Client, writers: &mut [Writer]) -> usize {
    writers.iter_mut().for_each(|writer| check_names(client, writer));
    let entries = writers.iter_mut().flat_map(|writer| &mut writer.entries);
    let mut files: Vec<_> = entries.filter(|entry| !entry.is_dir).collect();
    for file in files.iter().filter(|file| file.is_indeterminate) {
        wait_until(|| Ok(client.recover_lease(get_path(file))?));
    }
    for file in &mut files {
        check_length(client, file);
    }
    wait_until(|| check_replicas(client, &files));
    files.iter().map(|file| wait_until(|| check_contents(client, file))).sum()
}

fn get_path(entry: &Entry) -> &str {
    entry.possible_paths[0].as_ref().unwrap()
}

fn check_names(client: &Client, writer: &mut Writer) {
    let listing = wait_until(|| Ok(client.list_status(&writer.directory)?));
    let mut actual: BTreeMap<_, _> =
        listing.into_iter().map(|status| (status.path, status.is_dir)).collect();
    writer.entries.retain_mut(|entry| {
        let possible_paths = entry.possible_paths.iter().flatten();
        let Some((path, is_dir)) =
            possible_paths.clone().find_map(|path| actual.remove_entry(path))
        else {
            assert!(entry.possible_paths.contains(&None), "{:?} is lost", entry.possible_paths);
            return false;
        };
        assert_eq!(is_dir, entry.is_dir, "{path}");
        (entry.possible_paths, entry.was_checked) = (vec![Some(path)], true);
        entry.is_indeterminate &= !is_dir;
        true
    });
    assert!(actual.is_empty(), "unexpected paths: {actual:?}");
}

fn check_length(client: &Client, file: &mut Entry) {
    let path = get_path(file);
    let length = wait_until(|| {
        let is_closed = client.is_file_closed(path)?;
        assert!(is_closed || file.is_indeterminate, "{path} is open after an acknowledged close");
        ensure!(is_closed, "{path} is open, expected closed");
        Ok(client.status(path)?.unwrap().length as usize)
    });
    let allowed_lengths = file.durable_length..=file.bytes.len();
    assert!(
        allowed_lengths.contains(&length),
        "{path} has {length} bytes, expected {allowed_lengths:?}"
    );
    file.bytes.truncate(length);
    (file.durable_length, file.is_indeterminate) = (length, false);
}

/// Checks that each block is on three datanodes in two racks, and that no other replica exists.
fn check_replicas(client: &Client, files: &[&mut Entry]) -> anyhow::Result<()> {
    let repairs = client.get_pending_repairs()?;
    ensure!(repairs.blocks == 0 && repairs.deletions == 0, "{repairs:?}");
    let mut listed_replicas = BTreeSet::new();
    for file in files {
        let (src, length) = (get_path(file).to_owned(), file.bytes.len() as u64);
        let response = client.call(&GetBlockLocationsRequest { src, offset: 0, length }, "")?;
        for LocatedBlock { block, locations, .. } in response.locations.unwrap().blocks {
            let racks: BTreeSet<_> = locations.iter().map(|node| &node.location).collect();
            let datanodes: Vec<_> =
                locations.iter().map(|node| node.id.get_display_name()).collect();
            let counts = (datanodes.len(), racks.len());
            ensure!(
                counts == (REPLICATION, RACKS),
                "{block} of {} is on {datanodes:?}",
                get_path(file)
            );
            let ExtendedBlock { block_id, generation_stamp, .. } = block;
            let replica = format!("blk_{block_id}_{generation_stamp}_{}", block.num_bytes());
            listed_replicas
                .extend(datanodes.iter().map(|datanode_id| format!("{datanode_id}/{replica}")));
        }
    }
    let mut stored_replicas = BTreeSet::new();
    for datanode in DATANODES.map(get_host_name) {
        for entry in fs::read_dir(format!("{datanode}/datanode"))? {
            stored_replicas.insert(format!("{datanode}/{}", entry?.file_name().display()));
        }
    }
    stored_replicas.retain(|path| path.contains("/blk_"));
    let (missing_replicas, unexpected_replicas) =
        (&listed_replicas - &stored_replicas, &stored_replicas - &listed_replicas);
    ensure!(
        listed_replicas == stored_replicas,
        "missing replicas: {missing_replicas:?}; unexpected replicas: {unexpected_replicas:?}"
    );
    Ok(())
}

/// Reads every replica. Checksums are off, so that the reader does not skip a corrupt one.
fn check_contents(client: &Client, file: &Entry) -> anyhow::Result<usize> {
    let (path, blocks) = (get_path(file), client.get_blocks(get_path(file))?);
    let datanodes = blocks.to_locations().into_iter().flat_map(|block| block.datanodes);
    for datanode_id in datanodes.map(|datanode_id| datanode_id.uuid).collect::<BTreeSet<_>>() {
        let (mut reader, mut bytes) = (client.open_blocks(blocks.clone()), Vec::new());
        reader.prefer_datanode(&datanode_id);
        reader.skip_checksums();
        reader.read_to_end(&mut bytes)?;
        assert!(bytes == file.bytes, "{path} differs from the written data on {datanode_id}");
    }
    Ok(file.bytes.len())
}
