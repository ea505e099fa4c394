//! Test data, and helpers that write, read and verify files.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use mini_dfs::client::{Client, CreateOptions, Datanode};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

/// Returns `length` pseudo-random bytes, seeded by `length`.
pub fn generate_bytes(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    Xoshiro256PlusPlus::seed_from_u64(length as u64).fill_bytes(&mut bytes);
    bytes
}

/// Returns `length` bytes, where byte `n` is `n % 251`.
pub fn generate_pattern(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

pub fn with_block_size(block_size: u64) -> CreateOptions {
    CreateOptions { block_size: Some(block_size), ..CreateOptions::default() }
}

pub fn write_file(client: &Client, path: &str, content: impl AsRef<[u8]>) {
    write_file_with(client, path, content, &CreateOptions::default());
}

pub fn write_file_with(
    client: &Client,
    path: &str,
    content: impl AsRef<[u8]>,
    options: &CreateOptions,
) {
    let mut writer = client.create(path, options).unwrap();
    writer.write_all(content.as_ref()).unwrap();
    writer.close().unwrap();
}

pub fn append_file(client: &Client, path: &str, content: impl AsRef<[u8]>) {
    let mut writer = client.append(path).unwrap();
    writer.write_all(content.as_ref()).unwrap();
    writer.close().unwrap();
}

pub fn read_file(client: &Client, path: &str) -> Vec<u8> {
    let mut bytes = Vec::new();
    client.open(path).unwrap().read_to_end(&mut bytes).unwrap();
    bytes
}

pub fn read_text(client: &Client, path: &str) -> String {
    String::from_utf8(read_file(client, path)).unwrap()
}

/// Returns the names of the entries of an HDFS directory.
pub fn list_names(client: &Client, directory: &str) -> Vec<String> {
    client.list_status(directory).unwrap().iter().map(|status| status.name().to_owned()).collect()
}

/// Returns the sorted names of the entries of a local directory.
pub fn list_local_names(directory: impl AsRef<Path>) -> Vec<String> {
    let entries = fs::read_dir(directory).unwrap().map(Result::unwrap);
    let mut names: Vec<_> = entries.map(|entry| entry.file_name().display().to_string()).collect();
    names.sort();
    names
}

/// Returns the permission bits of a local file.
pub fn get_local_mode(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

/// Returns the directory where the jobs of `client`'s user are staged.
pub fn get_staging_directory(client: &Client) -> String {
    format!("/tmp/hadoop-yarn/staging/{}/.staging", client.user())
}

/// Returns the datanodes that store the first block of `path`.
pub fn locate_first_block(client: &Client, path: &str) -> Vec<Datanode> {
    client.block_locations(path).unwrap().remove(0).datanodes
}

/// Asserts that each block of `path` has `replica_count` replicas, all with the expected bytes.
#[track_caller]
pub fn assert_replicas(client: &Client, path: &str, expected: &[u8], replica_count: usize) {
    let blocks = client.get_blocks(path).unwrap();
    for datanode in client.list_datanodes().unwrap() {
        let (mut reader, mut bytes) = (client.open_blocks(blocks.clone()), Vec::new());
        reader.prefer_datanode(&datanode.uuid);
        // With checksums, the reader would fail over from a corrupt replica.
        reader.skip_checksums();
        reader.read_to_end(&mut bytes).unwrap();
        assert!(bytes == expected, "{path} differs on {}", datanode.name);
    }
    let replica_counts: Vec<_> =
        blocks.to_locations().iter().map(|block| block.datanodes.len()).collect();
    assert!(
        replica_counts.iter().all(|&count| count == replica_count),
        "blocks of {path} have {replica_counts:?} replicas, expected {replica_count}"
    );
}
