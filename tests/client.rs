//! The client library against an in-process cluster.

#![allow(clippy::unwrap_used)]

mod common;

use std::fs;
use std::io::{Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU32, Ordering};

use common::*;
use mini_dfs::MiniCluster;
use mini_dfs::client::{Client, CreateOptions, Datanode, Error, SafeModeAction, Settings};
use mini_dfs_protocol::messages::DatanodeReportType;
use proptest::prelude::*;
use proptest::test_runner::TestRunner;

/// Reads `path`, preferring `datanode`. Returns the bytes read before any error, and the result.
fn read_from_datanode(
    client: &Client,
    path: &str,
    datanode: &Datanode,
) -> (Vec<u8>, std::io::Result<usize>) {
    let (mut reader, mut bytes) = (client.open(path).unwrap(), Vec::new());
    reader.prefer_datanode(&datanode.uuid);
    let result = reader.read_to_end(&mut bytes);
    (bytes, result)
}

/// Flips one bit of `bytes` in the replica file on `datanode` that contains them.
fn corrupt_bytes(cluster: &MiniCluster, datanode: &Datanode, bytes: &[u8]) {
    let mut pending_paths: Vec<PathBuf> = vec![cluster.datanode_dir(&datanode.name).unwrap()];
    while let Some(path) = pending_paths.pop() {
        if path.is_dir() {
            pending_paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let mut stored_bytes = fs::read(&path).unwrap();
        if let Some(offset) = stored_bytes.windows(bytes.len()).position(|window| window == bytes) {
            stored_bytes[offset] ^= 1;
            return fs::write(path, stored_bytes).unwrap();
        }
    }
    panic!("no file on {} contains the {} bytes", datanode.name, bytes.len());
}

#[test]
fn random_seeks_and_reads_return_written_bytes() {
    let (_cluster, client) = start_cluster(3, 1);
    let size = prop_oneof![0..2000usize, 60_000..70_000usize, 250_000..1_200_000usize];
    let reads = prop::collection::vec((any::<prop::sample::Index>(), size.clone()), 1..8);
    let block_chunks = prop_oneof![300..700u64, 2000..5000u64];
    let cases = (prop::collection::vec(size, 0..5), block_chunks, reads, 0..1_000_000u64);
    let config = build_proptest_config(24);
    let file_count = AtomicU32::new(0);
    let result =
        TestRunner::new(config).run(&cases, |(write_sizes, chunk_count, reads, expected_end)| {
            let path = format!("/{}", file_count.fetch_add(1, Ordering::Relaxed));
            let data = generate_bytes(write_sizes.iter().sum());
            let (mut writer, mut remaining_data) =
                (client.create(&path, &with_block_size(chunk_count * 512))?, &data[..]);
            for length in write_sizes {
                writer.write_all(remaining_data.split_off(..length).unwrap())?;
            }
            writer.close()?;
            prop_assert_eq!(
                client.block_locations(&path)?.len(),
                data.len().div_ceil(chunk_count as usize * 512)
            );

            let mut reader = client.open(&path)?;
            reader.set_expected_end(expected_end);
            for (start, length) in reads {
                let start = start.index(data.len() + 1);
                let mut bytes = vec![0; length.min(data.len() - start)];
                reader.seek(SeekFrom::Start(start as u64))?;
                reader.read_exact(&mut bytes)?;
                prop_assert!(bytes == data[start..][..bytes.len()]);
            }
            let mut content = Vec::new();
            reader.rewind()?;
            reader.read_to_end(&mut content)?;
            prop_assert!(content == data);
            Ok(())
        });
    result.unwrap();
}

#[test]
fn minimum_block_size_splits_file_into_contiguous_blocks() {
    let (_cluster, client) = start_cluster(3, 1);
    write_file_with(&client, "/f", generate_bytes(1100), &with_block_size(512));
    let blocks = client.block_locations("/f").unwrap();
    let layout: Vec<_> =
        blocks.iter().map(|block| (block.offset, block.length, block.datanodes.len())).collect();
    assert_eq!(layout, [(0, 512, 3), (512, 512, 3), (1024, 76, 3)]);
    assert_eq!(read_from_datanode(&client, "/f", &blocks[0].datanodes[0]).0, generate_bytes(1100));
    let error = client.create("/g", &with_block_size(1000)).unwrap_err();
    assert_contains(error, "block size 1000 is not a multiple of 512");
}

#[test]
fn reader_fails_over_until_last_datanode_stops() {
    let (cluster, client) = start_cluster(3, 1);
    let data = generate_bytes(24 << 20);
    write_file(&client, "/f", &data);
    let datanodes = locate_first_block(&client, "/f");
    let mut reader = client.open("/f").unwrap();
    reader.prefer_datanode(&datanodes[0].uuid);
    let mut bytes = vec![0; 1000];
    reader.read_exact(&mut bytes).unwrap();
    cluster.stop_datanode(&datanodes[0].name).unwrap();
    cluster.stop_datanode(&datanodes[1].name).unwrap();
    reader.read_to_end(&mut bytes).unwrap();
    assert!(bytes == data);

    cluster.stop_datanode(&datanodes[2].name).unwrap();
    let error = read_from_datanode(&client, "/f", &datanodes[0]).1.unwrap_err().to_string();
    assert!(error.starts_with("`/f': cannot read at byte 0: "), "{error}");
}

#[test]
fn corrupt_replica_is_skipped_and_reported() {
    let (cluster, client) = start_cluster(3, 1);
    let data = generate_bytes(300_000);
    write_file(&client, "/f", &data);
    let corrupt_datanode = locate_first_block(&client, "/f").remove(0);
    corrupt_bytes(&cluster, &corrupt_datanode, &data[200_000..200_016]);
    // Safe mode prevents immediate re-replication.
    client.set_safe_mode(SafeModeAction::Enter).unwrap();
    let (bytes, result) = read_from_datanode(&client, "/f", &corrupt_datanode);
    assert!(result.is_ok() && bytes == data);
    assert!(!locate_first_block(&client, "/f").contains(&corrupt_datanode));
}

#[test]
fn reader_never_returns_corrupt_bytes() {
    let (cluster, client) = start_cluster(3, 1);
    let data = generate_bytes(300_000);
    write_file(&client, "/f", &data);
    let datanodes = locate_first_block(&client, "/f");
    for datanode in &datanodes {
        corrupt_bytes(&cluster, datanode, &data[200_000..200_016]);
    }
    let (bytes, result) = read_from_datanode(&client, "/f", &datanodes[0]);
    assert!(result.unwrap_err().to_string().contains("checksum mismatch"));
    assert!(bytes.len() <= 200_000 && data.starts_with(&bytes));
}

#[test]
fn writer_excludes_stopped_datanode() {
    let (cluster, client) = start_cluster(3, 1);
    cluster.stop_datanode("dn2").unwrap();
    for datanode in client.list_datanodes().unwrap() {
        let path = format!("/favouring-{}", datanode.name);
        let options = CreateOptions { favored_datanodes: vec![datanode], ..with_block_size(512) };
        write_file_with(&client, &path, generate_bytes(1000), &options);
        let datanodes = locate_first_block(&client, &path).into_iter();
        let mut names: Vec<_> = datanodes.map(|datanode| datanode.name).collect();
        names.sort();
        assert_eq!(names, ["dn1", "dn3"]);
    }
}

#[test]
fn favored_datanode_receives_replica() {
    let (_cluster, client) = start_cluster(3, 1);
    for datanode in client.list_datanodes().unwrap() {
        let favored_datanodes = vec![datanode.clone()];
        let options =
            CreateOptions { replication: Some(1), favored_datanodes, ..with_block_size(512) };
        write_file_with(&client, &datanode.name, b"x", &options);
        assert_eq!(locate_first_block(&client, &datanode.name), [datanode]);
    }
}

#[test]
fn close_fails_after_all_pipeline_datanodes_stop() {
    let (cluster, client) = start_cluster(3, 1);
    let mut writer = client.create("/f", &CreateOptions::default()).unwrap();
    writer.write_all(&generate_bytes(1 << 20)).unwrap();
    for name in ["dn1", "dn2", "dn3"] {
        cluster.stop_datanode(name).unwrap();
    }
    let error = writer.write_all(&vec![0; 64 << 20]).unwrap_err();
    assert!(matches!(error.downcast(), Ok(Error::Write { .. })));
    assert!(matches!(writer.close(), Err(Error::Write { .. })));
}

#[test]
fn write_continues_only_with_minimum_replication() {
    let key = "dfs.client.block.write.replace-datanode-on-failure.min-replication";
    let (cluster, client) = start_cluster(3, 1);
    let [writer_min_2, writer_min_3] = [2, 3].map(|min_replication| {
        let client =
            Client::connect(client.endpoint(), Settings::default().set(key, min_replication))
                .unwrap();
        let mut writer =
            client.create(&format!("/{min_replication}"), &CreateOptions::default()).unwrap();
        writer.write_all(b"flushed").unwrap();
        writer.hflush().unwrap();
        writer
    });
    cluster.stop_datanode("dn2").unwrap();
    writer_min_2.close().unwrap();
    let error = writer_min_3.close().unwrap_err().to_string();
    assert!(error.ends_with(&format!("2 datanode(s) remain, and {key} is 3")), "{error}");
}

#[test]
fn namespace_errors_have_distinct_variants() {
    let (_cluster, client) = start_cluster(3, 1);
    let options = CreateOptions::default();
    write_file_with(&client, "/d/a", b"", &options);
    write_file_with(&client, "/d/b", b"", &options);
    assert!(matches!(client.create("/d/a", &options), Err(Error::AlreadyExists(_))));
    assert!(matches!(client.open("/x"), Err(Error::NotFound(_))));
    assert!(matches!(client.open("/d"), Err(Error::IsDirectory(_))));
    assert!(matches!(client.list_status("/x"), Err(Error::NotFound(_))));
    assert!(matches!(client.delete("/d", false), Err(Error::NotEmpty(_))));
    assert!(matches!(client.delete("", true), Err(Error::EmptyPath)));
    assert!(matches!(client.rename("/d/a", "/d/b", false), Err(Error::AlreadyExists(_))));
    assert!(matches!(client.rename("/x", "/y", false), Err(Error::NotFound(path)) if path == "/x"));
    assert_eq!(client.status("/x").unwrap(), None);
}

#[test]
fn globs_and_listings_are_sorted_and_complete() {
    let (_cluster, superuser) = start_cluster(3, 1);
    superuser.set_permission("/", 0o777).unwrap();
    let client = superuser.as_user("ann");
    for path in ["b/1.txt", "a/2.txt", "a/1.txt", "a/1.csv", "c"] {
        write_file(&client, path, b"");
    }
    let glob_paths = |pattern| {
        let paths = client.glob(pattern).unwrap().into_iter().map(|status| status.path);
        paths.map(|path| path.replace("/user/ann/", "")).collect::<Vec<_>>()
    };
    assert_eq!(glob_paths("*/1.txt"), ["a/1.txt", "b/1.txt"]);
    assert_eq!(glob_paths("{c,b/*,a/[^1]*,c}"), ["a/2.txt", "b/1.txt", "c"]);
    assert_eq!(glob_paths("c/*"), [""; 0]);

    let names: Vec<_> = (0..1100).map(|number| format!("/many/{number:04}")).collect();
    std::thread::scope(|scope| {
        for batch in names.chunks(50) {
            scope.spawn(|| batch.iter().for_each(|name| client.mkdirs(name).unwrap()));
        }
    });
    assert_eq!(glob_paths("/many/*"), names);
}

#[test]
fn reader_retries_datanode_after_one_disconnect() {
    let (cluster, client) = start_cluster(1, 1);
    write_file(&client, "/f", b"bytes");
    let reader = client.open("/f").unwrap();
    let datanode_id = client.get_datanode_report(DatanodeReportType::Live).unwrap().remove(0).id;
    cluster.stop_datanode(datanode_id.get_display_name()).unwrap();
    let mock_listener = std::net::TcpListener::bind(datanode_id.get_xfer_address()).unwrap();
    let reader_thread = std::thread::spawn(|| std::io::read_to_string(reader));
    let connection = mock_listener.accept().unwrap();
    drop(mock_listener);
    cluster.start_datanode(datanode_id.get_display_name()).unwrap();
    drop(connection);
    assert_eq!(reader_thread.join().unwrap().unwrap(), "bytes");
}
