//! Flush, append, truncate and lease recovery under datanode failures.

#![allow(clippy::unwrap_used)]

mod common;

use std::io::Write;

use common::*;
use mini_dfs::MiniCluster;
use mini_dfs::client::{ChecksumMode, CreateOptions, Error};
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::messages::{ChecksumSpec, ChecksumType};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

fn compute_crc32c(bytes: &[u8]) -> Vec<u8> {
    let spec = ChecksumSpec { kind: ChecksumType::Crc32c.into(), bytes_per_checksum: 1 << 20 };
    let mut checksum = Vec::new();
    Checksum::from_spec(&spec).unwrap().compute(bytes, &mut checksum);
    checksum
}

#[test]
fn random_appends_flushes_truncates_and_recoveries_keep_replicas_identical() {
    let (_cluster, client) = start_cluster(3, 1);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
    for (path, block_bytes, max_length) in [("/small", 2048, 1500), ("/large", 600 << 10, 150_000)]
    {
        write_file_with(&client, path, b"x", &with_block_size(block_bytes));
        let mut model = b"x".to_vec();
        for round in 0..12 {
            let append_result =
                if round == 7 { client.append_to_new_block(path) } else { client.append(path) };
            let mut writer = append_result.unwrap();
            for _ in 0..rng.random_range(0..4) {
                let bytes = generate_bytes(rng.random_range(0..max_length));
                writer.write_all(&bytes).unwrap();
                model.extend(bytes);
                if rng.random() { writer.hsync() } else { writer.hflush() }.unwrap();
                assert!(read_file(&client, path) == model);
            }
            if round % 3 == 0 {
                client.recover_lease(path).unwrap();
                client.wait_until_closed(path).unwrap();
                let error = match writer.write_all(b"late") {
                    Ok(()) => writer.close().unwrap_err(),
                    Err(error) => error.downcast().unwrap(),
                };
                assert!(matches!(error, Error::Write { .. } | Error::Remote(_)), "{error}");
                // `updateBlockForPipeline` rejects the block; the other calls reject the lease.
                let message = error.to_string().to_lowercase();
                assert!(
                    message.contains("lease") || message.contains("not under construction"),
                    "{error}"
                );
            } else {
                writer.close().unwrap();
            }
            if round % 2 == 0 {
                model.truncate(
                    model.len().saturating_sub(rng.random_range(0..max_length)).clamp(1, 900_000),
                );
                client.truncate(path, model.len() as u64).unwrap();
                client.wait_until_closed(path).unwrap();
            }
            assert_replicas(&client, path, &model, 3);
        }
        let checksum = client.get_file_checksum(path, ChecksumMode::CompositeCrc).unwrap();
        assert_eq!(
            (&*checksum.algorithm, checksum.bytes),
            ("COMPOSITE-CRC32C", compute_crc32c(&model))
        );
    }
}

#[test]
fn writer_replaces_datanode_that_stops_at_any_stage() {
    let (cluster, client) = start_cluster(4, 1);
    let data = generate_bytes(3_000_000);
    // The datanode stops during streaming, during close, and before append pipeline setup.
    for (case_index, (initial_length, is_append)) in
        [(700, false), (3_000_000, false), (700, true)].into_iter().enumerate()
    {
        for position in 0..3 {
            let path = format!("/{case_index}-{position}");
            let mut writer = client.create(&path, &CreateOptions::default()).unwrap();
            writer.write_all(&data[..initial_length]).unwrap();
            writer.hflush().unwrap();
            if is_append {
                writer.close().unwrap();
                writer = client.append(&path).unwrap();
            }
            let datanodes = locate_first_block(&client, &path).into_iter();
            let mut names: Vec<_> = datanodes.map(|datanode| datanode.name).collect();
            names.sort();
            cluster.stop_datanode(&names[position]).unwrap();
            writer.write_all(&data[initial_length..]).unwrap();
            writer.close().unwrap();
            assert_replicas(&client, &path, &data, 3);
            cluster.start_datanode(&names[position]).unwrap();
        }
    }
}

#[test]
fn writer_continues_with_one_datanode() {
    let (cluster, client) = start_cluster(3, 1);
    let data = generate_bytes(9 << 20);
    let mut writer = client.create("/f", &CreateOptions::default()).unwrap();
    for (chunk, name) in data.chunks(3 << 20).zip(["dn1", "dn2", "dn1"]) {
        writer.write_all(chunk).unwrap();
        cluster.stop_datanode(name).unwrap();
    }
    writer.close().unwrap();
    assert_replicas(&client, "/f", &data, 1);
}

#[test]
fn synced_bytes_are_readable_and_recoverable_after_cluster_restart() {
    let directory = tempfile::tempdir().unwrap();
    let builder = MiniCluster::builder().dir(directory.path()).datanodes(3);
    let (cluster, data) = (builder.clone().start().unwrap(), generate_bytes(1_234_567));
    let mut writer = cluster.client().unwrap().create("/f", &CreateOptions::default()).unwrap();
    for chunk in data.chunks(500_001) {
        writer.write_all(chunk).unwrap();
        writer.hsync().unwrap();
    }
    drop(cluster);

    let cluster = builder.start().unwrap();
    let client = cluster.client().unwrap();
    assert!(read_file(&client, "/f") == data);
    assert!(!client.recover_lease("/f").unwrap());
    client.wait_until_closed("/f").unwrap();
    assert_replicas(&client, "/f", &data, 3);
}

#[test]
fn reader_keeps_its_length_after_append_to_last_chunk() {
    let (_cluster, client) = start_cluster(1, 1);
    write_file(&client, "/f", b"first");
    let reader = client.open("/f").unwrap();
    append_file(&client, "/f", b" second");
    assert_eq!(std::io::read_to_string(reader).unwrap(), "first");
}

#[test]
fn failed_append_releases_its_lease() {
    let (cluster, client) = start_cluster(1, 1);
    write_file_with(&client, "/f", generate_bytes(512), &with_block_size(512));
    let mut writer = client.append("/f").unwrap();
    cluster.stop_datanode("dn1").unwrap();
    client.rename("/f", "/renamed", false).unwrap();
    writer.write_all(b"more").unwrap();
    assert_contains(writer.close().unwrap_err(), "could only be written to 0");
    assert!(client.is_file_closed("/renamed").unwrap());
}

#[test]
fn failed_append_keeps_lease_of_later_writer() {
    let (cluster, client) = start_cluster(1, 1);
    write_file_with(&client, "/f", generate_bytes(512), &with_block_size(512));
    let mut stale_writer = client.append("/f").unwrap();
    let other_client = cluster.client().unwrap();
    assert!(other_client.recover_lease("/f").unwrap());
    let mut writer = other_client.append("/f").unwrap();
    stale_writer.write_all(b"stale").unwrap();
    assert_contains(stale_writer.close().unwrap_err(), "lease");
    writer.write_all(b"new").unwrap();
    writer.close().unwrap();
    assert!(read_file(&client, "/f") == [&generate_bytes(512)[..], b"new"].concat());
}
