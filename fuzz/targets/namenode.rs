//! RPC frames, and the calls of clients and datanodes, as input to the namesystem.
//!
//! Each part of the input is a step, whose first byte gives its kind. For any sequence of steps,
//! the invariants must hold and the logged edits must rebuild the same namespace.

use mini_dfs_config::Settings;
use mini_dfs_namenode::namespace::{CallId, FsImage};
use mini_dfs_namenode::namesystem::{Context, Namesystem, Now, Peer, decode_request};
use mini_dfs_namenode::{Config, UserConfig};
use mini_dfs_protocol::Message;
use mini_dfs_protocol::acl::AclEntry;
use mini_dfs_protocol::cluster::{
    self, BlockReportRequest, HeartbeatRequest, HeartbeatResponse, RegisterRequest, Replica,
    ReplicaRecoveryInfo, StorageReport,
};
use mini_dfs_protocol::messages::*;
use mini_dfs_protocol::rpc::{Method, Request, read_frame};

use crate::{Parser, join_messages, split_messages};

pub const CALLS: Parser = Parser {
    run: |input| {
        let mut session = Session::new();
        split_messages(input).for_each(|step| drop(session.run_step(step)));
        session.namesystem.check_invariants();
        session.restart();
    },
    seeds: || run_scenarios().iter().map(|session| join_messages(&session.steps)).collect(),
};

const FRAME: u8 = 0;
const ADVANCE_TIME: u8 = 1;
const HEARTBEAT: u8 = 2;
const CHANGE_USER: u8 = 3;
const RESTART: u8 = 4;
/// The first step kind that denotes a call to one of [`METHODS`]. The step is the request body.
const FIRST_METHOD: u8 = 5;

const METHODS: &str = "register blockReport create addBlock complete abandonBlock append truncate \
    fsync updateBlockForPipeline updatePipeline getAdditionalDatanode renewLease recoverLease \
    isFileClosed reportBadBlocks getFileInfo getListing getBlockLocations getLocatedFileInfo \
    getFileLinkInfo getContentSummary getQuotaUsage getPreferredBlockSize checkAccess mkdirs delete \
    rename rename2 concat setReplication setPermission setOwner setTimes getAclStatus setAcl \
    modifyAclEntries removeAclEntries removeDefaultAcl removeAcl setXAttr getXAttrs listXAttrs \
    removeXAttr getDatanodeReport getFsStats getServerDefaults setSafeMode getStoragePolicy \
    getEZForPath getEnclosingRoot getErasureCodingPolicy getLinkTarget miniDfsGetRepairs \
    miniDfsSetStanding";
const DATANODES: [&str; 4] = ["a", "b", "c", "d"];
const USAGE: StorageReport = StorageReport {
    capacity_bytes: 1 << 40,
    used_bytes: 0,
    remaining_bytes: 1 << 40,
    replica_count: 0,
    volume_id: None,
};

/// A namesystem, and the steps that have been run on it.
pub struct Session {
    namesystem: Namesystem,
    peer: Peer,
    now: Now,
    /// The initial image and all later edits.
    pub log: Vec<u8>,
    steps: Vec<Vec<u8>>,
}

pub fn encode_image(image: &FsImage) -> Vec<u8> {
    let mut bytes = Vec::new();
    image.write(|batch| std::io::Write::write_all(&mut bytes, batch)).unwrap();
    bytes
}

impl Session {
    fn new() -> Self {
        let users = UserConfig { superusers: vec!["root".into()], ..UserConfig::default() };
        Self::from_image(FsImage::format("fuzz".into(), &users, Now::default()))
    }

    /// Starts a namesystem from `image`, and registers its datanodes.
    pub fn from_image(image: FsImage) -> Self {
        thread_local! {
            static CONFIG: Config = {
                let settings = [("fs.trash.interval", 1), ("dfs.ls.limit", 2)];
                Config::from_settings(&Settings::from_iter(settings)).unwrap()
            };
        }
        let mut session = Self {
            log: encode_image(&image),
            namesystem: Namesystem::new(CONFIG.with(Config::clone), image, 1),
            peer: Peer { user: "root".into(), is_superuser: true, ..Peer::default() },
            now: Now { wall_ms: 1_800_000_000_000, uptime_ms: 0 },
            steps: Vec::new(),
        };
        DATANODES.into_iter().for_each(|name| session.add_datanode(name));
        session.steps.clear();
        session
    }

    fn run_step(&mut self, step: &[u8]) -> Option<Vec<u8>> {
        self.steps.push(step.to_vec());
        let (&kind, body) = step.split_first()?;
        let response = self.apply_step(kind, body);
        self.namesystem.schedule_commands(self.now);
        self.log.extend(self.namesystem.take_batch());
        response
    }

    fn apply_step(&mut self, kind: u8, mut body: &[u8]) -> Option<Vec<u8>> {
        let context = Context { peer: &self.peer, now: self.now };
        match kind {
            FRAME => {
                let frame = read_frame(&mut body, 4 << 20).ok()?;
                let Request::Call(call) = Request::decode(frame).ok()? else { return None };
                let id = CallId { client_id: [0; 16], call_id: call.response_encoder.call_id };
                let result = self.namesystem.handle_call_with_id(
                    id,
                    &call.protocol,
                    &call.method,
                    &call.body,
                    context,
                );
                return result.err().map(|error| call.response_encoder.encode_error(&error));
            }
            ADVANCE_TIME => {
                let elapsed_ms = 1000 * u64::from(*body.first()?).pow(2);
                self.now.wall_ms += elapsed_ms;
                self.now.uptime_ms += elapsed_ms;
                self.namesystem.tick(self.now);
            }
            HEARTBEAT => {
                let heartbeat =
                    self.namesystem.handle_heartbeat(&decode_request(body).ok()?, self.now).ok()?;
                return self
                    .namesystem
                    .take_commands(heartbeat)
                    .map(|commands| commands.encode_to_vec());
            }
            CHANGE_USER => {
                let user = String::from_utf8_lossy(body).into();
                self.peer = Peer { user, is_superuser: body == b"root", ..Peer::default() };
            }
            RESTART => self.restart(),
            _ => {
                let method = METHODS.split(' ').nth((kind - FIRST_METHOD).into())?;
                let protocol = match method {
                    RegisterRequest::NAME | BlockReportRequest::NAME => cluster::PROTOCOL,
                    GetRepairsRequest::NAME | SetAdminStateRequest::NAME => ADMIN_PROTOCOL,
                    _ => CLIENT_PROTOCOL,
                };
                return self.namesystem.handle_call(protocol, method, body, context).ok();
            }
        }
        None
    }

    /// Checks that the log and an image both restore all state, and restarts from the log.
    pub fn restart(&mut self) {
        let encoded = encode_image(&self.namesystem.capture_image());
        let [_, image] = [&encoded, &self.log].map(|stored| {
            let mut image = FsImage::default();
            image.replay(stored).unwrap();
            assert!(encode_image(&image) == encoded, "the namespace differs after a restart");
            image
        });
        let steps = std::mem::take(&mut self.steps);
        *self = Self { steps, now: Now { uptime_ms: 0, ..self.now }, ..Self::from_image(image) };
    }

    fn call<M: Method>(&mut self, request: M) -> Option<M::Response> {
        let index = METHODS.split(' ').position(|name| name == M::NAME).unwrap();
        let response =
            self.run_step(&[vec![FIRST_METHOD + index as u8], request.encode_to_vec()].concat());
        response.map(|response| M::Response::decode(&response[..]).unwrap())
    }

    fn add_datanode(&mut self, name: &str) {
        let rack = if name < "c" { "/1" } else { "/2" }.into();
        let (uuid, usage) = (name.to_owned(), USAGE);
        // Each datanode needs a distinct address.
        let ip_addr = name.to_owned();
        self.call(RegisterRequest {
            uuid,
            name: name.into(),
            ip_addr,
            rack,
            usage,
            ..Default::default()
        });
        self.send_report(name, BlockReportRequest { ends_full_report: true, ..Default::default() });
    }

    fn send_report(&mut self, datanode: &str, report: BlockReportRequest) {
        self.call(BlockReportRequest { uuid: datanode.into(), ..report });
    }

    /// Calls the read-only methods on `path`.
    pub fn read_path(&mut self, path: &str) {
        let src = || path.to_owned();
        self.call(GetListingRequest { src: src(), start_after: Vec::new(), need_location: true });
        self.call(GetBlockLocationsRequest { src: src(), offset: 0, length: 1 << 62 });
        self.call(GetContentSummaryRequest { path: src() });
        self.call(GetAclStatusRequest { src: src() });
        self.call(ListXAttrsRequest { src: src() });
    }

    pub fn advance_one_hour(&mut self) {
        self.run_step(&[ADVANCE_TIME, 60]);
    }

    /// Creates a file with a 100-byte block that no datanode has reported.
    fn create_file(&mut self, path: &str) -> LocatedBlock {
        let (src, client_name) = (path.to_owned(), "w".to_owned());
        self.call(CreateRequest {
            src: src.clone(),
            masked: Permission { mode: 0o644 },
            client_name: client_name.clone(),
            create_flag: CREATE_FLAG_CREATE,
            create_parent: true,
            replication: 2,
            block_size: 512,
            ..Default::default()
        });
        let added = self.call(AddBlockRequest { src, client_name, ..Default::default() });
        let mut located = added.unwrap().block;
        located.block.num_bytes = Some(100);
        located
    }

    fn write_file(&mut self, path: &str) -> LocatedBlock {
        let located = self.create_file(path);
        for location in &located.locations {
            let stored = vec![to_replica(&located.block)];
            self.send_report(
                &location.id.uuid,
                BlockReportRequest { stored, ..Default::default() },
            );
        }
        let (src, last) = (path.into(), Some(located.block.clone()));
        let closed =
            self.call(CompleteRequest { src, client_name: "w".into(), last, file_id: None });
        assert!(closed.unwrap().result);
        located
    }

    /// Fetches each datanode's commands, and reports them as completed for `replica`.
    fn run_commands(&mut self, replica: Replica) {
        for name in DATANODES {
            let heartbeat = HeartbeatRequest { uuid: name.into(), usage: USAGE, session_id: 0 };
            let Some(commands) =
                self.run_step(&[vec![HEARTBEAT], heartbeat.encode_to_vec()].concat())
            else {
                continue;
            };
            let commands = HeartbeatResponse::decode(&commands[..]).unwrap();
            let infos = commands.init_recovery.iter().map(|command| ReplicaRecoveryInfo {
                block_id: command.block_id,
                recovery_stamp: command.recovery_stamp,
                replica: Some(replica),
                is_intact: true,
                is_finalized: false,
            });
            let report = BlockReportRequest {
                recovery_infos: infos.collect(),
                stored: commands.finalize,
                verified: commands.verify.iter().map(|_| replica).collect(),
                ..Default::default()
            };
            self.send_report(name, report);
            for command in commands.copy {
                let stored = vec![command.replica];
                self.send_report(
                    &command.target.uuid,
                    BlockReportRequest { stored, ..Default::default() },
                );
            }
        }
    }
}

fn to_replica(block: &ExtendedBlock) -> Replica {
    let ExtendedBlock { block_id, generation_stamp, .. } = *block;
    Replica { block_id, generation_stamp, length: block.num_bytes() }
}

/// Runs scenarios that together log every kind of edit.
pub fn run_scenarios() -> Vec<Session> {
    let scenarios = [
        run_tree_scenario,
        run_attribute_scenario,
        run_pipeline_scenario,
        run_recovery_scenario,
        run_truncate_scenario,
        run_replication_scenario,
        run_frame_scenario,
    ];
    let run_scenario = |scenario: fn(&mut Session)| {
        let mut session = Session::new();
        scenario(&mut session);
        session
    };
    scenarios.map(run_scenario).into()
}

fn run_tree_scenario(session: &mut Session) {
    let (src, masked) = ("/user/u/.Trash/Current".into(), Permission { mode: 0o1777 });
    session.call(MkdirsRequest { src, masked, create_parent: true, unmasked: None });
    session.write_file("/d/f");
    session.write_file("/d/g");
    session.call(ConcatRequest { target: "/d/f".into(), sources: vec!["/d/g".into()] });
    session.call(RenameRequest { src: "/d".into(), dst: "/e".into() });
    let (src, dst) = ("/e/f".into(), "/f".into());
    session.call(Rename2Request { src, dst, overwrite: true, move_to_trash: None });
    session.read_path("/f");
    session.call(GetFileInfoRequest { src: "/.reserved/.inodes/16386".into() });
    session.call(DeleteRequest { src: "/e".into(), recursive: true });
    session.advance_one_hour();
}

fn run_attribute_scenario(session: &mut Session) {
    let src = || "/d".to_owned();
    let acl = AclEntry::parse_list("user:u:rwx,default:group:g:r-x", true).unwrap();
    let entries = || acl.iter().map(AclEntryMessage::from).collect();
    let xattr = Some(XAttr { namespace: 0, name: "x".into(), value: Some(vec![1]) });
    session.create_file("/d/f");
    session.call(ModifyAclEntriesRequest { src: src(), entries: entries() });
    session.call(SetOwnerRequest { src: src(), owner: Some("u".into()), group: None });
    session.run_step(&[CHANGE_USER, b'u']);
    session.create_file("/d/g");
    session.call(SetPermissionRequest { src: src(), permission: Permission { mode: 0o750 } });
    session.call(SetTimesRequest { src: src(), modification_time: 1, access_time: 2 });
    session.call(SetXAttrRequest { src: src(), xattr: xattr.clone(), flags: Some(3) });
    session.read_path("/d");
    session.call(RemoveXAttrRequest { src: src(), xattr });
    session.call(RemoveAclEntriesRequest { src: src(), entries: entries() });
}

fn run_pipeline_scenario(session: &mut Session) {
    let (src, client_name) = (|| "/f".to_owned(), || "w".to_owned());
    let LocatedBlock { block, locations, .. } = session.write_file("/f");
    session.call(AppendRequest { src: src(), client_name: client_name(), flag: None });
    session.call(GetAdditionalDatanodeRequest {
        src: src(),
        block: block.clone(),
        existing: locations[..1].into(),
        count: 1,
        client_name: client_name(),
        ..Default::default()
    });
    let request =
        UpdateBlockForPipelineRequest { block: block.clone(), client_name: client_name() };
    let new_block = session.call(request).unwrap().block.block;
    let datanodes = vec![locations[0].id.clone()];
    let request = UpdatePipelineRequest { new_block, datanodes, ..Default::default() };
    session.call(UpdatePipelineRequest { client_name: client_name(), old_block: block, ..request });
    let request = FsyncRequest { last_block_length: Some(200), ..Default::default() };
    session.call(FsyncRequest { src: src(), client_name: client_name(), ..request });
    let block = session.create_file("/g").block;
    session.call(AbandonBlockRequest {
        block,
        src: "/g".into(),
        holder: "w".into(),
        file_id: None,
    });
}

fn run_recovery_scenario(session: &mut Session) {
    let replica = to_replica(&session.create_file("/f").block);
    session.run_step(&[RESTART]);
    session.call(RecoverLeaseRequest { src: "/f".into(), client_name: "r".into() });
    session.run_commands(replica);
    session.run_commands(replica);
    session.read_path("/f");
}

fn run_truncate_scenario(session: &mut Session) {
    let replica = to_replica(&session.write_file("/f").block);
    session.call(TruncateRequest { src: "/f".into(), new_length: 7, client_name: "w".into() });
    session.run_commands(replica);
    session.run_commands(replica);
}

fn run_replication_scenario(session: &mut Session) {
    let mut located = session.write_file("/f");
    let replica = to_replica(&located.block);
    located.locations.truncate(1);
    session.call(ReportBadBlocksRequest { blocks: vec![located] });
    session.call(SetReplicationRequest { src: "/f".into(), replication: 3 });
    session.call(SetAdminStateRequest { datanode: "a".into(), action: 1 });
    session.run_commands(replica);
    session.run_commands(replica);
    session.add_datanode("b");
    session.call(GetDatanodeReportRequest { kind: 1 });
    session.call(GetFsStatsRequest {});
    session.call(SetSafeModeRequest { action: 2 });
}

fn run_frame_scenario(session: &mut Session) {
    session.create_file("/f");
    let request = DeleteRequest { src: "/f".into(), recursive: false };
    session.run_step(&[vec![FRAME], encode_frame(CLIENT_PROTOCOL, &request)].concat());
}

/// Encodes a call as an RPC frame.
pub fn encode_frame<M: Method>(protocol: &str, request: &M) -> Vec<u8> {
    let (method_name, protocol) = (M::NAME.into(), protocol.into());
    let parts = [
        RpcRequestHeader::default().encode_length_delimited_to_vec(),
        MethodHeader { method_name, protocol, protocol_version: 1 }
            .encode_length_delimited_to_vec(),
        request.encode_length_delimited_to_vec(),
    ];
    let parts = parts.concat();
    [&(parts.len() as u32).to_be_bytes()[..], &parts].concat()
}
