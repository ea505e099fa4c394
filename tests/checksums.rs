//! Files written with a checksum type or chunk size other than the stored CRC32C over 512 bytes.

#![allow(clippy::unwrap_used)]

mod common;

use std::fs;
use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Duration;

use common::*;
use mini_dfs::client::{ChecksumMode, Client, Error};
use mini_dfs::{MiniCluster, Settings};
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::messages::*;
use mini_dfs_protocol::transfer::Op;

/// The block size: a multiple of every tested chunk size, and larger than one replica segment.
const BLOCK_BYTES: usize = 614_400;
const MODES: [ChecksumMode; 2] = [ChecksumMode::Md5Md5Crc, ChecksumMode::CompositeCrc];

fn build_settings(checksum_type: &str, chunk_bytes: usize) -> Settings {
    let mut settings = Settings::default();
    settings.set("dfs.checksum.type", checksum_type).set("dfs.bytes-per-checksum", chunk_bytes);
    settings
}

fn connect_with_checksum(cluster: &MiniCluster, checksum_type: &str, chunk_bytes: usize) -> Client {
    Client::connect(cluster.endpoint(), &build_settings(checksum_type, chunk_bytes)).unwrap()
}

fn describe_checksum(client: &Client, path: &str, mode: ChecksumMode) -> String {
    match client.get_file_checksum(path, mode) {
        Ok(checksum) => format!("{} {}", checksum.algorithm, hex::encode(checksum.bytes)),
        Err(Error::NoChecksum(_)) => "NONE".to_owned(),
        Err(error) if error.to_string().contains("NULL has no COMPOSITE_CRC") => {
            "rejected".to_owned()
        }
        Err(error) => error.to_string(),
    }
}

#[test]
fn checksums_equal_apache_hdfs_after_recovery_append_truncate_replication_and_restart() {
    // The checksums that Apache HDFS 3.5.0 returns for `generate_pattern(1_300_001)` in blocks of
    // `BLOCK_BYTES`.
    let cases = [
        (
            "CRC32",
            512,
            [
                "MD5-of-1200MD5-of-512CRC32 0000020000000000000004b0a7de56f40cf607af75617e701c3b6096",
                "COMPOSITE-CRC32 2403e234",
            ],
        ),
        (
            "CRC32C",
            100,
            [
                "MD5-of-6144MD5-of-100CRC32C 000000640000000000001800eb47eaa116588a82ce29ee7aae263e79",
                "COMPOSITE-CRC32C 2e079327",
            ],
        ),
        (
            "CRC32",
            4096,
            [
                "MD5-of-150MD5-of-4096CRC32 000010000000000000000096a2cc1b9f3b6e6ee8607a04917f577f63",
                "COMPOSITE-CRC32 2403e234",
            ],
        ),
        ("NULL", 512, ["NONE", "rejected"]),
    ];
    let (directory, data) = (tempfile::tempdir().unwrap(), generate_pattern(1_400_000));
    let open_cluster =
        || MiniCluster::builder().dir(directory.path()).datanodes(4).racks(1).start().unwrap();
    let cluster = open_cluster();
    let client = cluster.client().unwrap();
    for (checksum_type, chunk_bytes, _) in cases {
        let path = format!("/{checksum_type}-{chunk_bytes}");
        let writing_client = connect_with_checksum(&cluster, checksum_type, chunk_bytes);
        let mut writer =
            writing_client.create(&path, &with_block_size(BLOCK_BYTES as u64)).unwrap();
        writer.write_all(&data[..701]).unwrap();
        writer.hflush().unwrap();
        let stopped_name = locate_first_block(&client, &path).remove(1).name;
        cluster.stop_datanode(&stopped_name).unwrap();
        writer.write_all(&data[701..600_001]).unwrap();
        writer.close().unwrap();
        cluster.start_datanode(&stopped_name).unwrap();
        // The second append starts at a block boundary. Both ignore the client's checksum settings.
        for range in [600_001..2 * BLOCK_BYTES, 2 * BLOCK_BYTES..data.len()] {
            append_file(&client, &path, &data[range]);
        }
        client.truncate(&path, 1_300_001).unwrap();
        client.wait_until_closed(&path).unwrap();
        client.set_replication(&path, 4).unwrap();
    }
    cluster.wait_for_repairs().unwrap();
    drop((client, cluster));

    let cluster = open_cluster();
    let client = cluster.client().unwrap();
    let names = ["dn1", "dn2", "dn3", "dn4"];
    for (checksum_type, chunk_bytes, _) in cases {
        assert_replicas(&client, &format!("/{checksum_type}-{chunk_bytes}"), &data[..1_300_001], 4);
    }
    for running_name in names {
        let other_names = || names.into_iter().filter(|&name| name != running_name);
        other_names().for_each(|name| cluster.stop_datanode(name).unwrap());
        for (checksum_type, chunk_bytes, expected) in cases {
            let path = format!("/{checksum_type}-{chunk_bytes}");
            let actual = MODES.map(|mode| describe_checksum(&client, &path, mode));
            assert_eq!(actual, expected, "{path} on {running_name}");
        }
        other_names().for_each(|name| cluster.start_datanode(name).unwrap());
    }
}

#[test]
fn corruption_of_file_written_without_checksums_is_detected_and_repaired() {
    let cluster = MiniCluster::builder().datanodes(3).start().unwrap();
    let (client, data) = (connect_with_checksum(&cluster, "NULL", 512), generate_bytes(5000));
    write_file_with(&client, "/f", &data, &with_block_size(1 << 20));
    cluster.corrupt_replica("/f", 0, &locate_first_block(&client, "/f")[0].name).unwrap();
    assert_eq!(cluster.scan().unwrap(), 1);
    cluster.wait_for_repairs().unwrap();
    assert_replicas(&client, "/f", &data, 3);
}

#[test]
fn smallest_and_largest_chunks_fit_in_packet() {
    let cluster = MiniCluster::builder().datanodes(1).start().unwrap();
    for (chunk_bytes, length) in [(1, 3_500_000), (8 << 20, (8 << 20) + 5)] {
        let mut settings = build_settings("CRC32", chunk_bytes);
        settings.set("dfs.client-write-packet-size", "8m");
        let client = Client::connect(cluster.endpoint(), &settings).unwrap();
        let (path, data) = (format!("/{chunk_bytes}"), generate_bytes(length));
        write_file_with(&client, &path, &data, &with_block_size(16 << 20));
        assert!(read_file(&client, &path) == data);
    }
}

#[test]
fn blocks_of_different_types_or_chunk_sizes_do_not_combine() {
    let cluster = MiniCluster::builder().datanodes(1).start().unwrap();
    let client = cluster.client().unwrap();
    for (checksum_type, chunk_bytes, expected) in [
        ("CRC32", 512, ["NONE", "all blocks use CRC32C, or all use CRC32"]),
        ("CRC32C", 1024, ["the blocks have 512 and 1024", "COMPOSITE-CRC32C e3069283"]),
    ] {
        let path = format!("/{checksum_type}");
        write_file_with(&client, &path, b"1234", &with_block_size(1024));
        let other_client = connect_with_checksum(&cluster, checksum_type, chunk_bytes);
        write_file_with(&other_client, "/tail", b"56789", &with_block_size(1024));
        client.concat(&path, &["/tail"]).unwrap();
        for (mode, expected) in MODES.into_iter().zip(expected) {
            let actual = describe_checksum(&client, &path, mode);
            assert!(actual.contains(expected), "{actual}");
        }
    }
}

#[test]
fn server_defaults_follow_settings_and_errors_name_invalid_settings() {
    let builder = MiniCluster::builder().datanodes(1).settings(build_settings("CRC32", 1024));
    let cluster = builder.start().unwrap();
    let client = cluster.client().unwrap();
    let defaults = client.call(&GetServerDefaultsRequest::default(), "/").unwrap().defaults;
    assert_eq!(
        (defaults.checksum_type(), defaults.bytes_per_checksum),
        (ChecksumType::Crc32, 1024)
    );

    let error = connect_with_checksum(&cluster, "CRC32", 1000)
        .create("/f", &with_block_size(4096))
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "`/f': cannot write: the block size 4096 is not a multiple of 1000"
    );
    let error = Client::connect(cluster.endpoint(), &build_settings("MD5", 512)).unwrap_err();
    assert_eq!(error.to_string(), "dfs.checksum.type=MD5: expected CRC32C, CRC32 or NULL");
}

#[test]
fn datanode_logs_each_rejected_request_with_its_cause() {
    let log_file = tempfile::NamedTempFile::new().unwrap();
    tracing_subscriber::fmt().with_writer(Arc::new(log_file.reopen().unwrap())).init();
    let cluster = MiniCluster::builder().datanodes(1).start().unwrap();
    let client = cluster.client().unwrap();
    write_file_with(&client, "/f", b"bytes", &with_block_size(1024));
    let block = client.get_blocks("/f").unwrap().located_blocks()[0].block.clone();
    let base_header = BaseHeader { block: ExtendedBlock { block_id: 7, ..block }, token: None };
    let header = OperationHeader { base: base_header.clone(), client_name: "test".into() };
    let encode_op = |op: Op| {
        let mut bytes = Vec::new();
        op.write(&mut bytes).map(|()| bytes).unwrap()
    };
    let encode_write = |stage: WriteStage, checksum| {
        let op = OpWriteBlock {
            header: header.clone(),
            stage: stage.into(),
            checksum,
            ..Default::default()
        };
        encode_op(Op::WriteBlock(Box::new(op)))
    };
    let unknown_type = ChecksumSpec { kind: 9, bytes_per_checksum: 512 };
    let read_op = OpReadBlock { header: header.clone(), ..Default::default() };
    let transfer_op = OpTransferBlock { header: header.clone(), ..Default::default() };
    let checksum = OpBlockChecksum { header: base_header, options: None };
    for (request, expected) in [
        (
            encode_write(WriteStage::SetupCreate, unknown_type.clone()),
            "the write of blk_7: unsupported checksum type 9",
        ),
        (
            encode_write(WriteStage::SetupAppend, Checksum::DEFAULT.to_spec()),
            "the write of blk_7: Replica not found",
        ),
        (
            encode_write(WriteStage::TransferFinalized, unknown_type),
            "a copy of blk_7: unsupported checksum type 9",
        ),
        (encode_op(Op::ReadBlock(Box::new(read_op))), "the read of blk_7: Replica not found"),
        (
            encode_op(Op::BlockChecksum(Box::new(checksum))),
            "the checksum of blk_7: Replica not found",
        ),
        (
            encode_op(Op::TransferBlock(Box::new(transfer_op))),
            "the transfer of blk_7: transfer has 0 targets, expected 1",
        ),
        (vec![0, 28, 90], "an operation: data-transfer operation 90 is not supported"),
        (b"hrpc\x08\0\0".to_vec(), "an RPC connection: "),
        (b"hrpc\x09\0\0\0\x01\0\x01".to_vec(), "an RPC request: "),
    ] {
        let datanode = get_datanode_endpoint(&cluster);
        let mut stream = datanode.connect(Duration::from_secs(60)).unwrap();
        stream.write_all(&request).unwrap();
        stream.read_to_end(&mut Vec::new()).unwrap();
        let log = fs::read_to_string(log_file.path()).unwrap();
        assert_contains(log, &format!("dn1: rejected {expected}"));
    }
}
