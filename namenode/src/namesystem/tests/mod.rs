//! A namesystem with a test clock, an in-memory edit log, and simulated datanodes.

mod datanodes;
mod model;
mod permissions;
mod recovery;
mod redundancy;
mod time;
mod tree;
mod write;

use mini_dfs_protocol::cluster::{
    self, BlockReportRequest, HeartbeatRequest, HeartbeatResponse, RegisterRequest, Replica,
};
use mini_dfs_protocol::messages::*;
use mini_dfs_protocol::rpc::Method;
use mini_dfs_protocol::{ExceptionClass, Message};

use super::*;
use crate::config::UserConfig;

struct Fixture {
    namesystem: Namesystem,
    now: Now,
    /// The caller of each RPC.
    peer: Peer,
    /// The initial image and all later edits.
    log: Vec<u8>,
}

fn encode_image(image: &FsImage) -> Vec<u8> {
    let mut bytes = Vec::new();
    image.write(|batch| std::io::Write::write_all(&mut bytes, batch)).unwrap();
    bytes
}

#[track_caller]
fn assert_rejected<T: std::fmt::Debug>(result: RpcResult<T>, class: ExceptionClass, text: &str) {
    let exception = result.unwrap_err();
    assert_eq!(exception.get_class(), Some(class), "{exception}");
    assert!(exception.message.contains(text), "{exception}");
}

fn build_create_request(src: &str) -> CreateRequest {
    CreateRequest {
        src: src.into(),
        masked: Permission { mode: 0o644 },
        client_name: "writer".into(),
        create_flag: CREATE_FLAG_CREATE,
        create_parent: true,
        replication: 3,
        block_size: 512,
        ..CreateRequest::default()
    }
}

fn build_add_block_request(src: &str, previous_block: Option<&LocatedBlock>) -> AddBlockRequest {
    let previous_block = previous_block.map(|located_block| located_block.block.clone());
    AddBlockRequest {
        src: src.into(),
        client_name: "writer".into(),
        previous: previous_block,
        ..Default::default()
    }
}

fn build_complete_request(src: &str, last_block: Option<&LocatedBlock>) -> CompleteRequest {
    let last_block = last_block.map(|located_block| located_block.block.clone());
    CompleteRequest {
        src: src.into(),
        client_name: "writer".into(),
        last: last_block,
        file_id: None,
    }
}

fn to_replica(located_block: &LocatedBlock) -> Replica {
    let ExtendedBlock { block_id, generation_stamp, .. } = located_block.block;
    Replica { block_id, generation_stamp, length: located_block.block.num_bytes() }
}

fn get_hosts(located_block: &LocatedBlock) -> Vec<&str> {
    located_block.locations.iter().map(|node| node.id.get_display_name()).collect()
}

impl Fixture {
    /// Creates an empty namespace, with `dn0` to `dn5` in two racks.
    fn new() -> Self {
        let now = Now { wall_ms: 1_000_000, uptime_ms: 0 };
        let image = FsImage::format(
            "test".into(),
            &UserConfig { superusers: vec!["root".into()], ..UserConfig::default() },
            now,
        );
        let peer = Peer {
            user: "ann".into(),
            address: "10.0.0.1".into(),
            is_superuser: true,
            groups: Vec::new(),
        };
        let log = encode_image(&image);
        let mut fixture =
            Self { namesystem: Namesystem::new(Config::default(), image, 1), now, peer, log };
        (0..6).for_each(|number| fixture.add_datanode(&format!("dn{number}"), &[]));
        fixture
    }

    fn call_protocol<M: Method>(&mut self, protocol: &str, request: &M) -> RpcResult<M::Response> {
        let response = self.namesystem.handle_call(
            protocol,
            M::NAME,
            &request.encode_to_vec(),
            Context { peer: &self.peer, now: self.now },
        );
        self.namesystem.schedule_commands(self.now);
        self.log.extend(self.namesystem.take_batch());
        Ok(M::Response::decode(&response?[..]).unwrap())
    }

    fn call<M: Method>(&mut self, request: M) -> RpcResult<M::Response> {
        self.call_protocol(M::PROTOCOL.unwrap_or(CLIENT_PROTOCOL), &request)
    }

    fn send_report(&mut self, uuid: &str, report: BlockReportRequest) {
        self.call_protocol(cluster::PROTOCOL, &BlockReportRequest { uuid: uuid.into(), ..report })
            .unwrap();
    }

    /// Registers `dnN` with the address 10.0.0.N and a capacity of 0, which counts as unlimited.
    fn register(&mut self, name: &str, cluster_id: &str) -> RpcResult<()> {
        let number: u32 = name[2..].parse().unwrap();
        let request = RegisterRequest {
            cluster_id: Some(cluster_id.into()),
            uuid: name.into(),
            name: name.into(),
            rack: format!("/rack{}", number / 3),
            ip_addr: format!("10.0.0.{number}"),
            ..Default::default()
        };
        self.call_protocol(cluster::PROTOCOL, &request).map(drop)
    }

    fn add_datanode(&mut self, name: &str, stored_replicas: &[Replica]) {
        self.register(name, "test").unwrap();
        self.send_report(
            name,
            BlockReportRequest {
                stored: stored_replicas.to_vec(),
                ends_full_report: true,
                ..Default::default()
            },
        );
    }

    fn send_heartbeat(&mut self, name: &str) -> RpcResult<HeartbeatId> {
        let request = HeartbeatRequest { uuid: name.into(), ..Default::default() };
        self.namesystem.handle_heartbeat(&request, self.now)
    }

    /// Sends a heartbeat, and returns the blocks to delete.
    fn poll_deletions(&mut self, name: &str) -> Vec<u64> {
        self.poll_commands(name).delete
    }

    /// Sends a heartbeat, and returns its response, which is empty for a dead datanode.
    fn poll_commands(&mut self, name: &str) -> HeartbeatResponse {
        self.send_heartbeat(name)
            .ok()
            .and_then(|heartbeat| self.namesystem.take_commands(heartbeat))
            .unwrap_or_default()
    }

    fn advance_seconds(&mut self, seconds: u64) {
        self.now.wall_ms += seconds * 1000;
        self.now.uptime_ms += seconds * 1000;
        self.namesystem.tick(self.now);
        self.namesystem.schedule_commands(self.now);
        self.namesystem.check_invariants();
        self.log.extend(self.namesystem.take_batch());
    }

    /// Checks that the log and an image both restore all state, and restarts without datanodes.
    fn restart(&mut self, config: Config) {
        let encoded_image = encode_image(&self.namesystem.capture_image());
        for stored_bytes in [&encoded_image, &self.log] {
            let mut image = FsImage::default();
            image.replay(stored_bytes).unwrap();
            assert!(encode_image(&image) == encoded_image);
            self.namesystem = Namesystem::new(config.clone(), image, 2);
        }
        self.now.uptime_ms = 0;
    }

    fn mkdirs(&mut self, src: &str) -> RpcResult<bool> {
        let request = MkdirsRequest {
            src: src.into(),
            masked: Permission { mode: 0o755 },
            unmasked: None,
            create_parent: true,
        };
        Ok(self.call(request)?.result)
    }

    fn get_status(&mut self, src: &str) -> Option<HdfsFileStatus> {
        self.call(GetFileInfoRequest { src: src.into() }).unwrap().status
    }

    fn get_locations(&mut self, src: &str, offset: u64, length: u64) -> LocatedBlocks {
        self.call(GetBlockLocationsRequest { src: src.into(), offset, length })
            .unwrap()
            .locations
            .unwrap()
    }

    /// Adds a block, and reports it from each of its datanodes.
    fn write_block(
        &mut self,
        src: &str,
        previous_block: Option<&LocatedBlock>,
        length: u64,
    ) -> LocatedBlock {
        let mut located_block =
            self.call(build_add_block_request(src, previous_block)).unwrap().block;
        located_block.block.num_bytes = Some(length);
        for name in get_hosts(&located_block) {
            self.send_report(
                name,
                BlockReportRequest {
                    stored: vec![to_replica(&located_block)],
                    ..Default::default()
                },
            );
        }
        located_block
    }

    fn write_file(
        &mut self,
        request: CreateRequest,
        lengths: &[u64],
    ) -> RpcResult<Vec<LocatedBlock>> {
        let (src, mut blocks) = (request.src.clone(), Vec::new());
        self.call(request)?;
        for &length in lengths {
            blocks.push(self.write_block(&src, blocks.last(), length));
        }
        assert!(self.call(build_complete_request(&src, blocks.last()))?.result);
        Ok(blocks)
    }

    fn put(&mut self, src: &str, lengths: &[u64]) -> Vec<LocatedBlock> {
        self.write_file(build_create_request(src), lengths).unwrap()
    }

    /// Returns the names in the directory `src`, and the number of pages in its listing.
    fn list_directory(&mut self, src: &str, need_location: bool) -> (Vec<String>, usize) {
        let mut names = Vec::<String>::new();
        for page_count in 1.. {
            let start_after = names.last().cloned().unwrap_or_default().into_bytes();
            let request = GetListingRequest { src: src.into(), start_after, need_location };
            let page = self.call(request).unwrap().listing.unwrap();
            names.extend(
                page.entries.into_iter().map(|entry| String::from_utf8(entry.name).unwrap()),
            );
            if page.remaining_entries == 0 {
                return (names, page_count);
            }
        }
        unreachable!()
    }

    /// Returns the numbers of missing, under-replicated and corrupt blocks.
    fn get_block_stats(&mut self) -> [u64; 3] {
        let stats = self.call(GetFsStatsRequest {}).unwrap();
        [stats.missing_blocks, stats.under_replicated, stats.corrupt_blocks]
    }
}
