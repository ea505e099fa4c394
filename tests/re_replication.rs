//! Re-replication after datanode loss and replica corruption, and decommissioning.

#![allow(clippy::unwrap_used)]

mod common;

use std::fs;
use std::io::Write;
use std::time::Duration;

use common::*;
use mini_dfs::client::{Client, CreateOptions, Error};
use mini_dfs::{MiniCluster, Settings};

fn run_on_cluster(cluster: &MiniCluster, arguments: &str) -> CommandOutput {
    run_command(build_command(arguments).env("MINI_DFS_FS", cluster.uri()))
}

/// Asserts the exit status, and that stdout or stderr contains `expected`, with runs of whitespace
/// collapsed.
#[track_caller]
fn assert_output(cluster: &MiniCluster, arguments: &str, is_success: bool, expected: &str) {
    let output = run_on_cluster(cluster, arguments);
    assert_eq!(output.is_success(), is_success, "{output:#?}");
    let text = output.stdout + &output.stderr;
    assert_contains(text.split_whitespace().collect::<Vec<_>>().join(" "), expected);
}

#[test]
fn lost_rack_is_re_replicated_and_excess_replicas_are_deleted_on_return() {
    let (cluster, client) = start_cluster(6, 2);
    let data = generate_bytes(10_000);
    write_file_with(&client, "/f", &data, &with_block_size(1024));
    assert_output(&cluster, "cluster stop-rack rack1 --dead", true, "Stopped dn1, dn2, dn3");
    assert_output(&cluster, "cluster wait", true, "0 missing, 0 under-replicated");
    assert_output(&cluster, "cluster status", true, "dn3 /rack1 dead");
    assert_replicas(&client, "/f", &data, 3);

    cluster.start_rack("/rack1").unwrap();
    cluster.wait_for_repairs().unwrap();
    assert_replicas(&client, "/f", &data, 3);
    assert_eq!(list_replica_files(&cluster).len(), 30);
    assert_output(&cluster, "fsck /", true, "Mis-replicated blocks: 0 ");
}

#[test]
fn set_replication_adds_and_removes_replicas_and_keeps_valid_one() {
    let (cluster, client) = start_cluster(5, 1);
    let data = generate_bytes(700_000);
    write_file(&client, "/f", &data);
    client.set_replication("/f", 5).unwrap();
    cluster.wait_for_repairs().unwrap();
    assert_replicas(&client, "/f", &data, 5);
    for name in ["dn1", "dn2", "dn3", "dn5"] {
        cluster.corrupt_replica("/f", 0, name).unwrap();
    }
    client.set_replication("/f", 1).unwrap();
    cluster.wait_for_repairs().unwrap();
    assert_replicas(&client, "/f", &data, 1);
    assert_eq!(list_replica_files(&cluster).len(), 1);
}

#[test]
fn corruption_found_by_reader_or_scanner_is_repaired() {
    let (cluster, client) = start_cluster(3, 1);
    let data = generate_bytes(700_000);
    write_file(&client, "/f", &data);
    let assert_repaired = || {
        cluster.wait_for_repairs().unwrap();
        assert_replicas(&client, "/f", &data, 3);
    };
    let first_datanode = locate_first_block(&client, "/f").remove(0);
    cluster.corrupt_replica("/f", 0, &first_datanode.name).unwrap();
    let mut reader = client.open("/f").unwrap();
    reader.prefer_datanode(&first_datanode.uuid);
    std::io::copy(&mut reader, &mut std::io::sink()).unwrap();
    assert_repaired();

    assert_output(&cluster, "cluster corrupt /f --node dn2", true, "on dn2");
    assert_output(&cluster, "cluster scan", true, "found: 1");
    assert_repaired();

    let files = fs::read_dir(cluster.datanode_dir("dn3").unwrap())
        .unwrap()
        .map(|entry| entry.unwrap().path());
    files.filter(|path| path.extension().is_none()).for_each(|path| fs::remove_file(path).unwrap());
    assert_eq!(cluster.scan().unwrap(), 1);
    assert_repaired();
}

#[test]
fn fsck_reports_block_without_valid_replica_and_replicas_are_kept() {
    let (cluster, client) = start_cluster(3, 1);
    write_file(&client, "/d/good", b"fine");
    write_file_with(&client, "/d/bad", generate_bytes(2000), &with_block_size(1024));
    let mut open_file = client.create("/d/open", &CreateOptions::default()).unwrap();
    open_file.write_all(b"growing").unwrap();
    open_file.hflush().unwrap();
    assert_output(&cluster, "cluster corrupt /d/bad --block 2", false, "has 2 block(s)");
    assert_output(&cluster, "cluster corrupt /d/bad --block 1 --all", true, "Corrupted blk_");
    assert_output(&cluster, "cat /d/bad", false, "checksum mismatch");
    cluster.wait_for_repairs().unwrap();
    assert_eq!(list_replica_files(&cluster).len(), 12);
    assert_output(&cluster, "fsck /", false, "/d/bad: CORRUPT 1 blocks of total size 976 B.");
    assert_output(&cluster, "fsck /", false, "Total files: 2 (Files currently being written: 1)");
    assert_output(
        &cluster,
        "fsck / -openforwrite",
        false,
        "/d/open 7 bytes, replicated: replication=3, 1 block(s), OPENFORWRITE:",
    );
    assert_output(
        &cluster,
        "fsck / -list-corruptfileblocks",
        false,
        "/d/bad The filesystem under path '/' has 1 CORRUPT blocks",
    );
}

#[test]
fn truncate_in_corrupt_chunk_closes_file_and_leaves_it_corrupt() {
    let (cluster, client) = start_cluster(2, 1);
    write_file(&client, "/f", b"the old ending");
    assert_output(&cluster, "cluster corrupt /f --all", true, "Corrupted blk_");
    client.truncate("/f", 7).unwrap();
    client.wait_until_closed("/f").unwrap();
    assert_output(&cluster, "fsck /", false, "/f: CORRUPT 1 blocks of total size 7 B.");
    assert_output(&cluster, "cat /f", false, "checksum mismatch");
    assert_replicas(&client, "/f", b"uhe old", 2);
}

#[test]
fn corruption_found_by_append_is_reported_before_and_after_close() {
    let (cluster, client) = start_cluster(1, 1);
    write_file(&client, "/f", b"closed");
    cluster.corrupt_replica("/f", 0, "dn1").unwrap();
    // A writer that has lost write permission cannot recover its lease, so the file stays open.
    let other_user = Settings::from_iter([("hadoop.user.name", "ann")]);
    client.set_permission("/f", 0o666).unwrap();
    let mut writer =
        Client::connect(cluster.endpoint(), &other_user).unwrap().append("/f").unwrap();
    client.set_permission("/f", 0o644).unwrap();
    let result = writer.write_all(b" more").and_then(|()| Ok(writer.hflush()?));
    assert!(matches!(result.unwrap_err().downcast(), Ok(Error::Write { .. })));
    wait_until(|| !run_on_cluster(&cluster, "fsck /").is_success());
    assert_output(&cluster, "fsck /", false, "OPENFORWRITE: CORRUPT 1 blocks of total size 6 B.");
    client.recover_lease("/f").unwrap();
    client.wait_until_closed("/f").unwrap();
    assert_output(&cluster, "fsck /", false, "/f: CORRUPT 1 blocks of total size 6 B.");
}

#[test]
fn stale_replica_is_never_served_after_truncate_and_append() {
    let (cluster, client) = start_cluster(3, 1);
    write_file(&client, "/f", b"the old ending");
    cluster.stop_datanode("dn1").unwrap();
    client.truncate("/f", 4).unwrap();
    client.wait_until_closed("/f").unwrap();
    append_file(&client, "/f", b"new ending");
    cluster.start_datanode("dn1").unwrap();
    assert_eq!(read_file(&client, "/f"), b"the new ending");
    cluster.wait_for_repairs().unwrap();
    assert_replicas(&client, "/f", b"the new ending", 3);
    assert_eq!(list_replica_files(&cluster).len(), 3);
}

#[test]
fn decommissioned_datanode_can_stop_without_data_loss() {
    let (cluster, client) = start_cluster(3, 1);
    let data = generate_bytes(10_000);
    write_file_with(
        &client,
        "/f",
        &data,
        &CreateOptions { replication: Some(1), ..with_block_size(512) },
    );
    assert_output(&cluster, "cluster decommission dn2", true, "dn2 is being decommissioned");
    cluster.wait_for_repairs().unwrap();
    assert_output(&cluster, "cluster status", true, "dn2 /rack1 drained");
    cluster.stop_datanode("dn2").unwrap();
    cluster.declare_dead("dn2").unwrap();
    assert_replicas(&client, "/f", &data, 1);
}

#[test]
fn fault_injection_requires_superuser_and_known_target() {
    let (cluster, _) = start_cluster(1, 1);
    for action in ["stop-node", "decommission"] {
        assert_output(&cluster, &format!("cluster {action} dn9"), false, "no datanode named dn9");
        assert_output(
            &cluster,
            &format!("cluster {action} dn1 -Dhadoop.user.name=ann"),
            false,
            "Superuser",
        );
    }
    assert_output(&cluster, "cluster stop-rack /rack9", false, "no rack named /rack9");
}

#[test]
fn reader_times_out_on_slow_datanode() {
    let (cluster, client) = start_cluster(2, 1);
    write_file(&client, "/f", b"bytes");
    cluster.slow_datanode("dn1", Duration::from_secs(3600)).unwrap();
    cluster.stop_datanode("dn2").unwrap();
    let settings = Settings::from_iter([("dfs.client.socket-timeout", 100)]);
    let short_timeout_client = Client::connect(cluster.endpoint(), &settings).unwrap();
    let error =
        std::io::read_to_string(short_timeout_client.open("/f").unwrap()).unwrap_err().to_string();
    assert!(error.contains("datanode dn1: timed out"), "{error}");
    cluster.slow_datanode("dn1", Duration::ZERO).unwrap();
    assert_eq!(read_file(&client, "/f"), b"bytes");
}

#[test]
fn writer_timeout_exceeds_pipeline_timeouts_so_no_datanode_is_excluded() {
    let (cluster, client) = start_cluster(3, 1);
    let favored_datanodes = client.list_datanodes().unwrap();
    cluster.slow_datanode(&favored_datanodes[2].name, Duration::from_millis(200)).unwrap();
    let settings = Settings::from_iter([("dfs.client.socket-timeout", 50)]);
    let short_timeout_client = Client::connect(cluster.endpoint(), &settings).unwrap();
    let options = CreateOptions { favored_datanodes, ..CreateOptions::default() };
    let mut file = short_timeout_client.create("/f", &options).unwrap();
    file.write_all(b"bytes").unwrap();
    file.hflush().unwrap();
    assert_eq!(locate_first_block(&client, "/f").len(), 3);
    file.close().unwrap();
}

#[test]
fn job_survives_rack_failure_and_corrupt_replica() {
    let (cluster, client) = start_cluster(6, 2);
    write_file_with(
        &client,
        "/in",
        "to be or not to be\n".repeat(2000).as_bytes(),
        &with_block_size(2048),
    );
    let mut rack2_datanodes = locate_first_block(&client, "/in");
    rack2_datanodes.retain(|datanode| datanode.rack == "/rack2");
    cluster.corrupt_replica("/in", 0, &rack2_datanodes[0].name).unwrap();
    cluster.slow_datanode("/", Duration::from_millis(5)).unwrap();
    let failing_rack = if rack2_datanodes.len() == 2 { "/rack1" } else { "/rack2" };
    let counters = std::thread::scope(|scope| {
        let job = scope.spawn(|| run_on_cluster(&cluster, "run wordcount /in /out"));
        while client.status("/out").unwrap().is_none()
            && client.list_status("/").unwrap().len() == 1
            && !job.is_finished()
        {
            std::thread::yield_now();
        }
        cluster.stop_rack(failing_rack).unwrap();
        let output = job.join().unwrap();
        output.stdout + &output.stderr
    });
    assert!(counters.contains("Map input records=2000"), "{counters}");
    assert_eq!(
        read_file(&client, "/out/part-r-00000"),
        b"be\t4000\nnot\t2000\nor\t2000\nto\t4000\n"
    );
}
