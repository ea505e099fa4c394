//! Fuzzes a running datanode with operations, packets and RPC calls. Each message is one
//! connection.

use std::io::{self, Write};
use std::net::Shutdown;
use std::path::Path;
use std::time::Duration;

use mini_dfs_config::Settings;
use mini_dfs_datanode::{Config, ConnectionLimits, Datanode, ScanRate};
use mini_dfs_net::Endpoint;
use mini_dfs_protocol::Message;
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::messages::*;
use mini_dfs_protocol::transfer::{Op, PacketPrefix, write_message};

use crate::edit_log::create_empty_disk;
use crate::{Parser, join_messages, namenode, split_messages};

pub const OPERATIONS: Parser = Parser { run: run_input, seeds: create_seeds };

const IDENTITY: &[u8] = br#"{"version":1,"uuid":"u","cluster":{"id":"c","block_pool_id":"p"}}"#;

pub fn create_config(namenode: Endpoint) -> Config {
    Config {
        name: "dn".into(),
        rack: "/rack".into(),
        dir: "/dn".into(),
        namenode,
        advertised_host: "127.0.0.1".into(),
        advertised_port: 1,
        limits: ConnectionLimits::from_settings(&Settings::default()).unwrap(),
        scan_rate: ScanRate::from_settings(&Settings::default()).unwrap(),
        colocated_datanodes: Default::default(),
    }
}

fn run_input(input: &[u8]) {
    // A datanode resolves its peers in the directory of the namenode's socket. This path has no
    // directory, so no address in the input is reachable.
    let unreachable_endpoint = Endpoint::Unix("".into());
    let error = unreachable_endpoint.resolve_datanode(&DatanodeId::default()).unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::InvalidData);

    let (disk, socket_directory) = (create_empty_disk(), tempfile::tempdir().unwrap());
    let identity = split_messages(input).next().filter(|first| first.starts_with(b"{"));
    disk.ensure_dir(Path::new("/dn")).unwrap();
    disk.replace(Path::new("/dn/datanode.json"), identity.unwrap_or(IDENTITY)).unwrap();
    let endpoint = Endpoint::new_unix_datanode(socket_directory.path(), 1);
    let result =
        Datanode::start(disk, create_config(unreachable_endpoint), vec![endpoint.bind().unwrap()]);
    let Ok(_datanode) = result else { return };
    for message in split_messages(input).take(6) {
        let mut stream = endpoint.connect(Duration::from_secs(3600)).unwrap();
        let _ = stream.write_all(&fill_in_checksums(message));
        let _ = stream.shutdown(Shutdown::Write);
        let _ = io::copy(&mut stream, &mut io::sink());
    }
}

/// If `connection` is a write operation, computes the checksums that its packets leave as zeros.
fn fill_in_checksums(connection: &[u8]) -> Vec<u8> {
    let (mut patched, mut rest) = (connection.to_vec(), connection);
    if let Ok(Op::WriteBlock(op)) = Op::read(&mut rest)
        && let Ok(checksum) = Checksum::from_spec(&op.checksum)
    {
        while let Ok(prefix) = PacketPrefix::read(&mut rest)
            && let Some((packet, remaining)) =
                rest.split_at_checked(prefix.checksums_len + prefix.data_len)
        {
            let ((input_checksums, data), mut checksums) =
                (packet.split_at(prefix.checksums_len), Vec::new());
            checksum.compute(data, &mut checksums);
            if input_checksums.len() == checksums.len()
                && input_checksums.iter().all(|&byte| byte == 0)
            {
                patched[connection.len() - rest.len()..][..checksums.len()]
                    .copy_from_slice(&checksums);
            }
            rest = remaining;
        }
    }
    patched
}

fn create_seeds() -> Vec<Vec<u8>> {
    let block = ExtendedBlock {
        pool_id: "p".into(),
        block_id: 1,
        generation_stamp: 1,
        num_bytes: Some(600),
    };
    let base = BaseHeader { block: block.clone(), token: None };
    let header = OperationHeader { base: base.clone(), client_name: "w".into() };
    let encode_op = |op: Op| {
        let mut bytes = Vec::new();
        op.write(&mut bytes).map(|()| bytes).unwrap()
    };
    // Each packet is an `(offset, length)` pair. An empty packet ends the block.
    let encode_write = |stage: WriteStage, received_bytes: u64, packets: &[(u64, usize)]| {
        let mut bytes = encode_op(Op::WriteBlock(Box::new(OpWriteBlock {
            header: header.clone(),
            stage: stage.into(),
            min_bytes_received: received_bytes,
            latest_generation_stamp: 2,
            checksum: Checksum::DEFAULT.to_spec(),
            ..Default::default()
        })));
        for (seqno, &(offset_in_block, data_len)) in (0..).zip(packets) {
            let (checksums_len, is_last) =
                (Checksum::DEFAULT.get_checksums_len(data_len), data_len == 0);
            let prefix = PacketPrefix {
                offset_in_block,
                seqno,
                is_last,
                sync_block: true,
                checksums_len,
                data_len,
            };
            prefix.write(&mut bytes, &vec![0; checksums_len], &vec![7; data_len]).unwrap();
        }
        bytes
    };

    let complete_write = encode_write(WriteStage::SetupCreate, 0, &[(0, 600), (600, 0)]);
    let partial_write = encode_write(WriteStage::SetupCreate, 0, &[(0, 9), (0, 20)]);
    let op = OpReadBlock { header: header.clone(), offset: 3, len: 15, send_checksums: Some(true) };
    let mut read = encode_op(Op::ReadBlock(Box::new(op)));
    write_message(&mut read, &ClientReadStatus { status: Status::ChecksumOk.into() }).unwrap();
    let options = Some(BlockChecksumOptions { kind: Some(2), stripe_length: None });
    let checksum =
        encode_op(Op::BlockChecksum(Box::new(OpBlockChecksum { header: base, options })));
    let targets = vec![DatanodeInfo::default()];
    let op = OpTransferBlock { header: header.clone(), targets, ..Default::default() };
    let transfer = encode_op(Op::TransferBlock(Box::new(op)));
    let call = GetReplicaVisibleLengthRequest { block };
    let rpc =
        [b"hrpc\x09\0\0".into(), namenode::encode_frame(CLIENT_DATANODE_PROTOCOL, &call)].concat();
    let mut pipeline_write =
        OpWriteBlock { targets: vec![DatanodeInfo::default()], ..Default::default() };
    pipeline_write.merge(&complete_write[4..][..complete_write[3].into()]).unwrap();
    [
        vec![complete_write.clone(), read.clone(), checksum.clone(), transfer],
        vec![
            complete_write,
            encode_write(WriteStage::SetupAppend, 600, &[(600, 5), (605, 0)]),
            read.clone(),
        ],
        vec![partial_write.clone(), rpc, read, checksum],
        vec![
            partial_write.clone(),
            encode_write(WriteStage::SetupStreamingRecovery, 9, &[(0, 30), (30, 0)]),
        ],
        vec![partial_write, encode_write(WriteStage::CloseRecovery, 20, &[])],
        vec![encode_write(WriteStage::TransferFinalized, 0, &[(0, 600), (600, 0)])],
        vec![IDENTITY.into(), encode_op(Op::WriteBlock(Box::new(pipeline_write)))],
    ]
    .map(|connections| join_messages(&connections))
    .into()
}
