//! The documented limits of datanodes, the HTTP server and the namespace, and the block scanner.
//! The namenode's connection limits are tested in namenode/tests/server.rs.

#![allow(clippy::unwrap_used)]

mod common;

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use common::*;
use mini_dfs::Endpoint;
use mini_dfs::client::{AclEntry, Client, CreateOptions};
use mini_dfs_datanode::{Datanode, ScanRate};
use mini_dfs_disk::fake::FakeDisk;
use mini_dfs_net::Stream;
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::messages::*;
use mini_dfs_protocol::transfer::{MAX_PACKET_BYTES, Op, PacketPrefix, read_message};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The test timeout: below the default timeouts under test, and far above any operation's latency.
const TIMEOUT: Duration = Duration::from_secs(25);
const PARTIAL_OPERATION: &[u8] = &[0, 28, 81, 100];

fn connect_and_send(server: &Endpoint, bytes: &[u8]) -> Stream {
    let mut stream = server.connect(TIMEOUT).unwrap();
    stream.write_all(bytes).unwrap();
    stream
}

/// Returns everything that the server sends until it closes the connection.
fn read_until_closed(mut stream: Stream) -> String {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

fn build_header(block: ExtendedBlock) -> OperationHeader {
    OperationHeader { base: BaseHeader { block, token: None }, client_name: "test".into() }
}

fn get_first_block(client: &Client, path: &str) -> LocatedBlock {
    let request = GetBlockLocationsRequest { src: path.into(), offset: 0, length: 1 };
    client.call(&request, path).unwrap().locations.unwrap().blocks.remove(0)
}

#[test]
fn datanode_rejects_oversized_message_by_length_prefix() {
    let (cluster, client) = start_cluster(1, 1);
    let two_mib = [0xff, 0xff, 0x7f];
    let operation = connect_and_send(
        &get_datanode_endpoint(&cluster),
        &[&PARTIAL_OPERATION[..3], &two_mib].concat(),
    );
    assert_contains(read_until_closed(operation), "exceeds the limit of 1048576 bytes");
    let frame = connect_and_send(&get_datanode_endpoint(&cluster), b"hrpc\x09\0\0\0\x01\0\x01");
    assert_contains(read_until_closed(frame), "65536");

    write_file(&client, "/f", b"bytes");
    let block = ExtendedBlock { block_id: 7, ..get_first_block(&client, "/f").block };
    let (header, stage) = (build_header(block), WriteStage::SetupCreate.into());
    let op =
        OpWriteBlock { header, stage, checksum: Checksum::DEFAULT.to_spec(), ..Default::default() };
    let mut bytes = Vec::new();
    Op::WriteBlock(Box::new(op)).write(&mut bytes).unwrap();
    PacketPrefix { data_len: MAX_PACKET_BYTES + 1, ..Default::default() }.encode(&mut bytes);
    let mut writer = connect_and_send(&get_datanode_endpoint(&cluster), &bytes);
    assert_eq!(read_message::<BlockOpResponse>(&mut writer).unwrap().status(), Status::Success);
    assert_eq!(read_message::<PipelineAck>(&mut writer).unwrap().replies, [Status::Error as i32]);
}

#[test]
fn datanode_reports_connection_limit() {
    let (cluster, _) = start_cluster_with(1, [("dfs.datanode.max.transfer.threads", 2)]);
    let _connections =
        [(); 2].map(|()| connect_and_send(&get_datanode_endpoint(&cluster), PARTIAL_OPERATION));
    assert_contains(
        read_until_closed(connect_and_send(&get_datanode_endpoint(&cluster), b"")),
        "exceeds the limit of 2 connections",
    );
}

#[test]
fn http_server_reports_connection_limit() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: Some(8192), ..limit }).unwrap();
    let (cluster, _) = start_cluster_with(1, [("hadoop.http.idle_timeout.ms", 3_600_000)]);
    let request_jmx = || {
        connect_and_send(cluster.http_endpoint(), b"GET /jmx HTTP/1.0\r\nHost: localhost\r\n\r\n")
    };
    let open_connection = |_| {
        let mut stream = connect_and_send(
            cluster.http_endpoint(),
            b"GET /none HTTP/1.1\r\nHost: localhost\r\n\r\n",
        );
        stream.read_exact(&mut [0]).map(|()| stream).unwrap()
    };
    let _connections: Vec<_> = (0..2048).map(open_connection).collect();
    let response = read_until_closed(request_jmx());
    assert_contains(&response, " 503 ");
    assert_contains(&response, "limit of 2048 HTTP connections");
}

#[test]
fn idle_and_stalled_connections_are_closed() {
    let timeouts = [("dfs.datanode.socket.reuse.keepalive", 1), ("hadoop.http.idle_timeout.ms", 1)];
    let (cluster, client) = start_cluster_with(1, timeouts);
    assert_eq!(read_until_closed(connect_and_send(&get_datanode_endpoint(&cluster), b"")), "");
    assert_eq!(read_until_closed(connect_and_send(cluster.http_endpoint(), b"")), "");

    let (cluster, _) = start_cluster_with(1, [("dfs.datanode.socket.write.timeout", 1)]);
    read_until_closed(connect_and_send(&get_datanode_endpoint(&cluster), PARTIAL_OPERATION));
    let target = format!("/webhdfs/v1/f?op=CREATE&data=true&user.name={}", client.user());
    let request_head =
        format!("PUT {target} HTTP/1.0\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n");
    assert_contains(
        read_until_closed(connect_and_send(cluster.http_endpoint(), request_head.as_bytes())),
        "upload timed out",
    );
}

#[test]
fn stalled_readers_and_writers_do_not_block_other_clients() {
    const STALLED_COUNT: usize = 40;
    let (cluster, client) = start_cluster(1, 1);
    // The file exceeds the socket buffers, so the datanode blocks while sending.
    write_file(&client, "/large", vec![0; 16 << 20]);
    let header = build_header(get_first_block(&client, "/large").block);
    let (op, mut bytes) =
        (OpReadBlock { header, offset: 0, len: 16 << 20, send_checksums: None }, Vec::new());
    Op::ReadBlock(Box::new(op)).write(&mut bytes).unwrap();
    let open_stalled_streams = |index| {
        let mut reader = connect_and_send(&get_datanode_endpoint(&cluster), &bytes);
        assert_eq!(read_message::<BlockOpResponse>(&mut reader).unwrap().status(), Status::Success);
        let mut writer = client.create(&format!("/{index}"), &CreateOptions::default()).unwrap();
        writer.write_all(&vec![0; 1 << 20]).unwrap();
        writer.hflush().unwrap();
        (reader, writer, connect_and_send(&get_datanode_endpoint(&cluster), PARTIAL_OPERATION))
    };
    let _stalled: Vec<_> = (0..STALLED_COUNT).map(open_stalled_streams).collect();
    let data = generate_bytes(3 << 20);
    write_file(&client, "/f", &data);
    assert!(read_file(&client, "/f") == data && read_file(&client, "/large").len() == 16 << 20);
}

#[test]
fn names_acls_and_replication_have_limits() {
    let (_cluster, client) = start_cluster(1, 1);
    write_file(&client, "/f", b"");
    client.set_owner("/f", Some(&"u".repeat(1024)), None).unwrap();
    assert_contains(
        client.set_owner("/f", None, Some(&"g".repeat(1025))).unwrap_err(),
        "expected 1 to 1024",
    );
    client.set_replication("/f", 512).unwrap();
    assert_contains(client.set_replication("/f", 513).unwrap_err(), "512");

    // The owner, group, mask and other entries count toward the limit of 32.
    let add_acl_entry = |index| {
        let entries = AclEntry::parse_list(&format!("user:u{index}:r--"), true).unwrap();
        client.modify_acl_entries("/f", &entries)
    };
    (0..28).try_for_each(add_acl_entry).unwrap();
    assert_contains(add_acl_entry(28).unwrap_err(), "exceeds maximum of 32");
}

#[test]
fn recommissioned_datanode_counts_as_live_and_receives_new_blocks() {
    let ((cluster, client), data) = (start_cluster(3, 1), generate_bytes(1000));
    write_file(&client, "/before", &data);
    cluster.decommission("dn2").unwrap();
    write_file(&client, "/during", &data);
    cluster.wait_for_repairs().unwrap();
    assert_replicas(&client, "/during", &data, 2);

    cluster.recommission("dn2").unwrap();
    write_file(&client, "/after", &data);
    assert_replicas(&client, "/after", &data, 3);
    cluster.wait_for_repairs().unwrap();
    for path in ["/before", "/during"] {
        assert_replicas(&client, path, &data, 3);
    }
}

#[test]
fn block_scanner_detects_corruption_and_respects_rate_limit() {
    let (disk, socket_directory) = (Arc::new(FakeDisk::new(0)), tempfile::tempdir().unwrap());
    let (_namenode, namenode) = start_fake_disk_namenode(socket_directory.path());
    let start_datanode = |config: mini_dfs_datanode::Config| {
        let endpoint =
            Endpoint::new_unix_datanode(socket_directory.path(), config.advertised_port.into());
        let datanode =
            Datanode::start(disk.clone(), config, vec![endpoint.bind().unwrap()]).unwrap();
        datanode.wait_until_registered().map(|()| datanode).unwrap()
    };
    let datanode = start_datanode(build_datanode_config("dn", 1, &namenode));
    let client = Client::connect(&namenode, &Default::default()).unwrap();
    let paths = ["/a", "/b", "/c", "/d"];
    for path in paths {
        write_file(&client, path, b"bytes");
        datanode.corrupt_replica(get_first_block(&client, path).block.id()).unwrap();
    }
    drop(datanode);

    // The block scanner counts each replica as at least 64 KiB.
    let start_time = Instant::now();
    let mut config = build_datanode_config("dn", 2, &namenode);
    config.scan_rate =
        ScanRate { initial_delay: Duration::ZERO, bytes_per_second: 256 << 10, ..config.scan_rate };
    let _datanode = start_datanode(config);
    wait_until(|| {
        client.call(&GetFsStatsRequest {}, "/").unwrap().corrupt_blocks >= paths.len() as u64
    });
    assert!(start_time.elapsed() >= Duration::from_secs(1));
}
