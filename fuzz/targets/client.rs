//! Fuzzes the client with responses from a mock namenode and a mock datanode.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use mini_dfs_client::{ChecksumMode, Client, CreateOptions};
use mini_dfs_config::Settings;
use mini_dfs_net::{Endpoint, Stream};
use mini_dfs_protocol::Message;
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::messages::*;
use mini_dfs_protocol::rpc::{Call, PREAMBLE_BYTES, Request, read_frame};
use mini_dfs_protocol::transfer::PacketPrefix;

use crate::{Parser, join_messages, split_messages};

const DATANODE_PORT: u32 = 1;

/// The first byte selects a call, and each message is a response frame. None of these calls
/// connects to a datanode.
pub const RESPONSES: Parser = Parser {
    run: |input| {
        let Some((selector, frames)) = input.split_first() else { return };
        let frames = Mutex::new(split_messages(frames));
        let add_length_prefix =
            |frame: &[u8]| [&(frame.len() as u32).to_be_bytes(), frame].concat();
        let respond = |_: &Call| frames.lock().unwrap().next().map(add_length_prefix);
        run_with_mocks(respond, &[], |client| match selector % 6 {
            0 => drop(client.status("/f")),
            1 => drop(client.glob("/*/*")),
            2 => drop(client.get_acl_status("/f").map(|status| status.list_all_entries())),
            3 => drop(client.get_xattrs("/f", &[])),
            4 => drop(client.list_datanodes()),
            _ => drop(client.get_content_summary("/f")),
        });
    },
    seeds: || {
        let status = HdfsFileStatus { name: b"f".into(), file_type: 1, ..Default::default() };
        let listing = DirectoryListing { entries: vec![status.clone()], remaining_entries: 0 };
        let acl = AclStatusMessage { entries: vec![Default::default()], ..Default::default() };
        let bodies = [
            encode_delimited(&StatusResponse { status: Some(status) }),
            encode_delimited(&GetListingResponse { listing: Some(listing) }),
            encode_delimited(&GetAclStatusResponse { status: acl }),
            encode_delimited(&XAttrsResponse { xattrs: vec![XAttr::default()] }),
            encode_delimited(&GetDatanodeReportResponse { datanodes: vec![Default::default()] }),
        ];
        let build_seed = |(selector, body)| {
            [vec![selector], encode_delimited(&RpcResponseHeader::default()), body]
        };
        (0..).zip(bodies).map(build_seed).map(|parts| parts.concat()).collect()
    },
};

/// The first byte selects an operation, and the first message is a file's `LocatedBlocks`. Each
/// later message is the datanode's complete output on one connection.
pub const BLOCKS: Parser = Parser { run: run_block_operation, seeds: create_block_seeds };

fn run_block_operation(input: &[u8]) {
    let Some((selector, rest)) = input.split_first() else { return };
    let messages: Vec<_> = split_messages(rest).collect();
    let Ok(mut located_blocks) = LocatedBlocks::decode(messages[0]) else { return };
    // Override the ports, so that the input cannot choose an address.
    for block in located_blocks.blocks.iter_mut().chain(&mut located_blocks.last_block) {
        for DatanodeInfo { id, .. } in &mut block.locations {
            (id.xfer_port, id.ipc_port) = (DATANODE_PORT, DATANODE_PORT);
        }
    }
    let block = located_blocks.blocks.first().cloned().unwrap_or_default();
    let respond = |Call { method, response_encoder: encoder, .. }: &Call| {
        Some(match method.as_str() {
            "getBlockLocations" => encoder.encode_success(&GetBlockLocationsResponse {
                locations: Some(located_blocks.clone()),
            }),
            "addBlock" | "updateBlockForPipeline" | "getAdditionalDatanode" => {
                encoder.encode_success(&BlockResponse { block: block.clone() })
            }
            "complete" => encoder.encode_success(&BoolResponse { result: true }),
            _ => encoder.encode_success(&Empty {}),
        })
    };
    run_with_mocks(respond, &messages[1..], |client| match selector % 4 {
        0 => drop(client.open("/f").map(|mut file| io::copy(&mut file, &mut io::sink()))),
        1 => drop(client.get_file_checksum("/f", ChecksumMode::Md5Md5Crc)),
        2 => drop(client.get_file_checksum("/f", ChecksumMode::CompositeCrc)),
        _ => {
            let options = CreateOptions { block_size: Some(512), ..Default::default() };
            if let Ok(mut file) = client.create("/f", &options) {
                let _ = file.write_all(b"bytes");
                let _ = file.close();
            }
        }
    });
}

fn create_block_seeds() -> Vec<Vec<u8>> {
    let mut block = LocatedBlock { locations: vec![Default::default(); 2], ..Default::default() };
    block.locations[1].id.uuid = "other".into();
    block.block.num_bytes = Some(5);
    let (blocks, is_last_block_complete) = (vec![block.clone()], true);
    let closed =
        LocatedBlocks { file_length: 5, blocks, is_last_block_complete, ..Default::default() };
    let open = LocatedBlocks { last_block: Some(block), ..Default::default() };

    let read_info = Some(ReadInfo { checksum: Checksum::DEFAULT.to_spec(), chunk_offset: 0 });
    let mut read = encode_delimited(&BlockOpResponse { read_info, ..Default::default() });
    let mut checksums = Vec::new();
    Checksum::DEFAULT.compute(b"bytes", &mut checksums);
    let prefix = PacketPrefix { checksums_len: 4, data_len: 5, ..Default::default() };
    prefix.write(&mut read, &checksums, b"bytes").unwrap();
    PacketPrefix { offset_in_block: 5, is_last: true, ..Default::default() }.encode(&mut read);

    let header = encode_delimited(&RpcResponseHeader::default());
    let response =
        [header, encode_delimited(&GetReplicaVisibleLengthResponse { length: 5 })].concat();
    let visible_length_response = [(response.len() as u32).to_be_bytes().into(), response].concat();
    let encode_checksum = |value: Vec<u8>| {
        let checksum =
            BlockChecksum { chunk_bytes: 512, value, kind: Some(2), ..Default::default() };
        encode_delimited(&BlockOpResponse { checksum: Some(checksum), ..Default::default() })
    };
    let encode_ack =
        |seqno| encode_delimited(&PipelineAck { seqno, replies: vec![0, 0], ..Default::default() });
    let acks =
        [encode_delimited(&BlockOpResponse::default()), encode_ack(0), encode_ack(1)].concat();
    let build_seed = |selector, located_blocks: &LocatedBlocks, responses: &[Vec<u8>]| {
        [vec![selector], join_messages(&[&[located_blocks.encode_to_vec()], responses].concat())]
            .concat()
    };
    vec![
        build_seed(0, &closed, &[read.clone(), read.clone()]),
        build_seed(0, &open, &[visible_length_response, read]),
        build_seed(1, &closed, &[encode_checksum(vec![1; 16])]),
        build_seed(2, &closed, &[encode_checksum(vec![1; 4])]),
        build_seed(3, &closed, &[acks.clone(), acks]),
    ]
}

fn encode_delimited(message: &impl Message) -> Vec<u8> {
    message.encode_length_delimited_to_vec()
}

/// Runs `action` with a client of two mock servers. The namenode responds with `respond`, and the
/// datanode sends one element of `datanode_responses` per connection.
fn run_with_mocks(
    respond: impl Fn(&Call) -> Option<Vec<u8>> + Sync,
    datanode_responses: &[&[u8]],
    action: impl FnOnce(&Client),
) {
    let serve_namenode = |mut stream: &Stream| {
        stream.read_exact(&mut [0; PREAMBLE_BYTES])?;
        loop {
            if let Request::Call(call) = Request::decode(read_frame(&mut stream, 1 << 20)?)? {
                let Some(response) = respond(&call) else { return Ok(()) };
                stream.write_all(&response)?;
            }
        }
    };
    let datanode_responses = Mutex::new(datanode_responses.iter().copied());
    let serve_datanode = |mut stream: &Stream| {
        stream.read_exact(&mut [0])?;
        stream.write_all(datanode_responses.lock().unwrap().next().unwrap_or_default())
    };

    type Serve<'a> = &'a (dyn Fn(&Stream) -> io::Result<()> + Sync);
    let directory = tempfile::tempdir().unwrap();
    let servers: [(Endpoint, Serve); 2] = [
        (Endpoint::new_unix_namenode(directory.path()), &serve_namenode),
        (Endpoint::new_unix_datanode(directory.path(), DATANODE_PORT), &serve_datanode),
    ];
    let is_finished = &AtomicBool::new(false);
    thread::scope(|scope| {
        for &(ref endpoint, serve) in &servers {
            let listener = endpoint.bind().unwrap();
            scope.spawn(move || {
                let mut streams = Vec::new();
                while let stream = Arc::new(listener.accept().unwrap())
                    && !is_finished.load(Ordering::SeqCst)
                {
                    streams.push(Arc::clone(&stream));
                    scope.spawn(move || (serve(&stream), stream.shutdown(Shutdown::Write)));
                }
                streams.iter().for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
            });
        }
        action(&Client::connect(&servers[0].0, &Settings::default()).unwrap());
        is_finished.store(true, Ordering::SeqCst);
        servers.iter().for_each(|(endpoint, _)| drop(endpoint.connect(Duration::from_secs(60))));
    });
}
