//! An in-process cluster, tested through our client and through raw data-transfer packets.

#![allow(clippy::unwrap_used)]

mod common;

use std::fs;
use std::io::{BufReader, Read};
use std::time::Duration;

use common::*;
use mini_dfs::client::CreateOptions;
use mini_dfs::{MiniCluster, MiniClusterBuilder};
use mini_dfs_net::Stream;
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::messages::*;
use mini_dfs_protocol::transfer::{HEARTBEAT_SEQNO, Op, PacketPrefix, read_message, write_message};

const OK: i32 = Status::Success as i32;

fn put_file(cluster: &MiniCluster, path: &str, bytes: &[u8]) {
    write_file_with(&cluster.client().unwrap(), path, bytes, &with_block_size(6 << 20));
}

fn get_start_error(builder: MiniClusterBuilder) -> String {
    builder.start().err().expect("expected the start to fail").to_string()
}

#[test]
fn files_of_every_size_survive_restart_with_three_replicas_on_two_racks() {
    let directory = tempfile::tempdir().unwrap();
    let start_persistent_cluster = || MiniCluster::builder().dir(directory.path()).start().unwrap();
    let lengths = [0, 1, 512, 4097, 508 << 10, (508 << 10) + 1, 6 << 20, (13 << 20) + 5];
    let cluster = start_persistent_cluster();
    for length in lengths {
        put_file(&cluster, &format!("/{length}"), &generate_bytes(length));
    }
    drop(cluster);

    let cluster = start_persistent_cluster();
    for length in lengths {
        let path = format!("/{length}");
        assert!(read_file(&cluster.client().unwrap(), &path) == generate_bytes(length), "{path}");
        for block in cluster.client().unwrap().block_locations(&path).unwrap() {
            let racks = block.datanodes.iter().map(|datanode| &datanode.rack);
            let racks: std::collections::HashSet<_> = racks.collect();
            assert_eq!((block.datanodes.len(), racks.len()), (3, 2));
        }
    }
}

#[test]
fn store_allows_one_server_and_keeps_its_topology() {
    let directory = tempfile::tempdir().unwrap();
    let builder = MiniCluster::builder().dir(directory.path());
    assert!(get_start_error(builder.clone().datanodes(0)).contains("1 to 500 datanodes"));
    assert!(get_start_error(builder.clone().datanodes(2).racks(3)).contains("1 to 2 racks"));

    let cluster = builder.clone().datanodes(4).racks(4).start().unwrap();
    assert!(
        get_start_error(builder.clone())
            .contains(&format!("{} holds the lock", cluster.endpoint()))
    );
    drop(cluster);
    assert!(get_start_error(builder.clone().datanodes(3)).contains("4 datanodes in 4 racks"));
    assert!(get_start_error(builder.clone().racks(2)).contains("4 datanodes in 4 racks"));
    let cluster = builder.clone().start().unwrap();
    assert_eq!(cluster.client().unwrap().list_datanodes().unwrap().len(), 4);
    drop(cluster);

    fs::write(directory.path().join("store/cluster.json"), r#"{"version":2}"#).unwrap();
    assert!(get_start_error(builder).contains("newer mini-dfs"));
}

#[test]
fn missing_namenode_directory_deletes_no_replica() {
    let directory = tempfile::tempdir().unwrap();
    let builder = MiniCluster::builder().dir(directory.path()).datanodes(3);
    let cluster = builder.clone().start().unwrap();
    put_file(&cluster, "/a", b"content");
    let replicas = list_replica_files(&cluster);
    drop(cluster);
    fs::remove_dir_all(directory.path().join("store/namenode")).unwrap();
    assert_contains(get_start_error(builder), "edit-log");
    assert_eq!(replicas.iter().filter(|replica| replica.exists()).count(), 3);
}

#[test]
fn partial_copies_are_deleted_only_if_datanode_identity_matches() {
    let directory = tempfile::tempdir().unwrap();
    let builder = MiniCluster::builder().dir(directory.path()).datanodes(1);
    let datanode_directory = builder.clone().start().unwrap().datanode_dir("dn1").unwrap();
    let (identity_path, partial_copy) =
        (datanode_directory.join("datanode.json"), datanode_directory.join("blk_1_1_copy"));
    let original_identity = fs::read_to_string(&identity_path).unwrap();
    fs::write(&partial_copy, "half").unwrap();
    let newer_identity = original_identity.replace(r#""version":1"#, r#""version":2"#);
    let foreign_identity = original_identity.replace(r#""id":""#, r#""id":"other"#);
    for (text, expected_error) in [(newer_identity, "version 2"), (foreign_identity, "cluster")] {
        fs::write(&identity_path, text).unwrap();
        assert_contains(get_start_error(builder.clone()), expected_error);
        assert!(partial_copy.exists());
    }
    fs::write(&identity_path, original_identity).unwrap();
    builder.start().unwrap();
    assert!(!partial_copy.exists());
}

#[test]
fn ephemeral_cluster_deletes_its_directory() {
    let (cluster, _) = start_cluster(3, 2);
    let directory = cluster.datanode_dir("dn1").unwrap().ancestors().nth(2).unwrap().to_owned();
    let _open_writer = cluster.client().unwrap().create("/a", &CreateOptions::default()).unwrap();
    drop(cluster);
    assert!(!directory.exists());
}

#[test]
fn single_running_datanode_serves_reads_and_writes() {
    let (cluster, _) = start_cluster(3, 2);
    let bytes = generate_bytes(100_000);
    put_file(&cluster, "/a", &bytes);
    for name in ["dn1", "dn2", "dn3"] {
        cluster.stop_datanode(name).unwrap();
    }
    for name in ["dn1", "dn2", "dn3"] {
        cluster.start_datanode(name).unwrap();
        assert!(read_file(&cluster.client().unwrap(), "/a") == bytes);
        put_file(&cluster, &format!("/{name}"), b"alone");
        cluster.stop_datanode(name).unwrap();
    }
    assert_contains(cluster.stop_datanode("dn4").unwrap_err(), "dn4");
}

#[test]
fn deleted_and_orphaned_replicas_are_removed() {
    let (cluster, _) = start_cluster(3, 2);
    put_file(&cluster, "/a", b"short-lived");
    assert_eq!(list_replica_files(&cluster).len(), 3);
    cluster.stop_datanode("dn2").unwrap();
    fs::write(cluster.datanode_dir("dn2").unwrap().join("blk_5_1_open"), "from a crash").unwrap();
    cluster.client().unwrap().delete("/a", false).unwrap();
    cluster.start_datanode("dn2").unwrap();
    wait_until(|| list_replica_files(&cluster).is_empty());
}

/// A raw data-transfer connection for one block.
struct BlockConnection<'cluster> {
    cluster: &'cluster MiniCluster,
    block: LocatedBlock,
    checksum: Checksum,
    stream: BufReader<Stream>,
    _client: mini_dfs::client::Client,
}

impl<'cluster> BlockConnection<'cluster> {
    /// Allocates a block on the namenode, and connects to its first datanode.
    fn new(cluster: &'cluster MiniCluster) -> Self {
        let client = cluster.client().unwrap();
        let (src, client_name) = ("/wire".to_owned(), "wire".to_owned());
        let create_request = CreateRequest {
            src: src.clone(),
            client_name: client_name.clone(),
            create_flag: 1,
            replication: 3,
            block_size: 1 << 20,
            ..Default::default()
        };
        client.call(&create_request, &src).unwrap();
        let add_request = AddBlockRequest { src: src.clone(), client_name, ..Default::default() };
        let block = client.call(&add_request, &src).unwrap().block;
        let stream = Self::connect(cluster, &block.locations[0]);
        Self { cluster, block, checksum: Checksum::DEFAULT, stream, _client: client }
    }

    fn connect(cluster: &MiniCluster, datanode: &DatanodeInfo) -> BufReader<Stream> {
        let endpoint = cluster.endpoint().resolve_datanode(&datanode.id).unwrap();
        BufReader::new(endpoint.connect(Duration::from_secs(60)).unwrap())
    }

    fn build_header(&self) -> OperationHeader {
        let base_header = BaseHeader { block: self.block.block.clone(), token: None };
        OperationHeader { base: base_header, client_name: "wire".to_owned() }
    }

    fn send_op(&mut self, op: &Op) -> BlockOpResponse {
        op.write(self.stream.get_mut()).unwrap();
        read_message(&mut self.stream).unwrap()
    }

    fn start_write(&mut self) -> BlockOpResponse {
        self.send_op(&Op::WriteBlock(Box::new(OpWriteBlock {
            header: self.build_header(),
            targets: self.block.locations[1..].to_vec(),
            stage: WriteStage::SetupCreate.into(),
            checksum: self.checksum.to_spec(),
            ..Default::default()
        })))
    }

    /// Sends `data` with the checksums of `checksummed_data`. Returns the statuses in the ack.
    fn send_packet(
        &mut self,
        head: PacketPrefix,
        data: &[u8],
        checksummed_data: &[u8],
    ) -> Vec<i32> {
        let mut checksums = Vec::new();
        self.checksum.compute(checksummed_data, &mut checksums);
        let head = PacketPrefix { checksums_len: checksums.len(), data_len: data.len(), ..head };
        head.write(self.stream.get_mut(), &checksums, data).unwrap();
        let ack: PipelineAck = read_message(&mut self.stream).unwrap();
        assert!(ack.seqno == head.seqno || ack.replies != [OK; 3]);
        ack.replies
    }

    fn start_read(&mut self, offset: u64, len: u64) -> BlockOpResponse {
        let op = OpReadBlock { header: self.build_header(), offset, len, send_checksums: None };
        self.send_op(&Op::ReadBlock(Box::new(op)))
    }

    /// Returns the offset of the first chunk that was read, and the verified bytes.
    fn read_range(&mut self, offset: u64, len: u64) -> (u64, Vec<u8>) {
        let start_offset = self.start_read(offset, len).read_info.unwrap().chunk_offset;
        let mut bytes = Vec::new();
        for seqno in 0.. {
            let head = PacketPrefix::read(&mut self.stream).unwrap();
            assert_eq!(
                (head.seqno, head.offset_in_block),
                (seqno, start_offset + bytes.len() as u64)
            );
            assert_eq!(head.is_last, head.data_len == 0);
            if head.is_last {
                break;
            }
            let mut body = vec![0; head.checksums_len + head.data_len];
            self.stream.read_exact(&mut body).unwrap();
            let (checksums, data) = body.split_at(head.checksums_len);
            Checksum::DEFAULT.verify(data, checksums).unwrap();
            bytes.extend_from_slice(data);
        }
        let status = ClientReadStatus { status: Status::ChecksumOk.into() };
        write_message(self.stream.get_mut(), &status).unwrap();
        (start_offset, bytes)
    }

    fn assert_replica_contents(&mut self, bytes: &[u8]) {
        for datanode in self.block.locations.clone() {
            self.stream = Self::connect(self.cluster, &datanode);
            assert!(self.read_range(0, bytes.len() as u64) == (0, bytes.to_vec()));
        }
    }
}

fn build_packet_head(offset_in_block: u64, seqno: i64) -> PacketPrefix {
    PacketPrefix { offset_in_block, seqno, ..Default::default() }
}

#[test]
fn flushes_heartbeats_and_other_checksums_store_the_same_bytes() {
    let crc32 = ChecksumSpec { kind: ChecksumType::Crc32.into(), bytes_per_checksum: 256 };
    let null = ChecksumSpec { kind: ChecksumType::Null.into(), bytes_per_checksum: 512 };
    for spec in [Checksum::DEFAULT.to_spec(), crc32, null] {
        let checksum = Checksum::from_spec(&spec).unwrap();
        let (cluster, _) = start_cluster(3, 2);
        let bytes = generate_bytes(600_000);
        let mut connection = BlockConnection { checksum, ..BlockConnection::new(&cluster) };
        assert_eq!(connection.start_write().status, OK);
        for (head, range) in [
            (build_packet_head(0, 1), 0..700),
            (build_packet_head(0, HEARTBEAT_SEQNO), 0..0),
            (PacketPrefix { sync_block: true, ..build_packet_head(512, 2) }, 512..900),
            (build_packet_head(900, 3), 900..1024),
            (build_packet_head(1024, 4), 1024..600_000),
            (PacketPrefix { is_last: true, ..build_packet_head(600_000, 5) }, 0..0),
        ] {
            assert_eq!(connection.send_packet(head, &bytes[range.clone()], &bytes[range]), [OK; 3]);
        }
        connection.assert_replica_contents(&bytes);

        // Reads are aligned to chunk boundaries, and one connection serves several reads.
        assert_eq!(connection.read_range(700, 400), (512, bytes[512..1536].to_vec()));
        assert_eq!(connection.read_range(599_999, 1), (599_552, bytes[599_552..].to_vec()));
        assert_eq!(connection.start_read(599_999, 2).status(), Status::Error);
    }
}

#[test]
fn bad_packet_checksum_or_offset_fails_write_and_leaves_no_replica() {
    for (offset, checksummed_data, replies) in [
        (0, b"other", vec![OK, OK, Status::ErrorChecksum.into()]),
        (512, b"bytes", vec![Status::Error.into()]),
    ] {
        let (cluster, _) = start_cluster(3, 2);
        let mut connection = BlockConnection::new(&cluster);
        assert_eq!(connection.start_write().status, OK);
        assert_eq!(
            connection.send_packet(build_packet_head(offset, 0), b"bytes", checksummed_data),
            replies
        );
        cluster.client().unwrap().recover_lease("/wire").unwrap();
        wait_until(|| list_replica_files(&cluster).is_empty());
    }
}

#[test]
fn pipeline_setup_error_names_first_bad_link() {
    let (cluster, _) = start_cluster(3, 2);
    let mut connection = BlockConnection::new(&cluster);
    let invalid_port = 1 << 16;
    connection.block.locations[2].id.xfer_port = invalid_port;
    let response = connection.start_write();
    assert_eq!(response.status(), Status::Error);
    assert_eq!(response.first_bad_link(), "127.0.0.1:65536");
}

#[test]
fn cyclic_pipeline_and_invalid_block_id_are_rejected() {
    let (cluster, _) = start_cluster(3, 2);
    let mut connection = BlockConnection::new(&cluster);
    connection.block.locations.extend_from_within(..);
    assert!(connection.start_write().message().contains("5 targets at 3 addresses"));

    connection.stream = BlockConnection::connect(&cluster, &connection.block.locations[0]);
    connection.block.block.block_id = u64::MAX;
    assert_eq!(
        connection.start_write().message(),
        format!("block id {} is out of range", u64::MAX)
    );
}

#[test]
fn block_of_another_block_pool_is_rejected() {
    let (cluster, _) = start_cluster(3, 2);
    let mut connection = BlockConnection::new(&cluster);
    connection.block.block.pool_id.push('x');
    assert!(connection.start_write().message().contains("another cluster"));
}
