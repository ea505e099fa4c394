//! A namenode process: the product's state and journal, driven in the same order as by its server.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;

use mini_dfs_disk::Disk;
use mini_dfs_namenode::journal::{self, Checkpoint, Commit};
use mini_dfs_namenode::log::{EditLog, ImageWriter};
use mini_dfs_namenode::namespace::CallId;
use mini_dfs_namenode::namesystem::{self, Context, HeartbeatId, Namesystem, Now, Peer, RpcResult};
use mini_dfs_namenode::{Config, LogError};
use mini_dfs_protocol::cluster::{self, HeartbeatRequest};
use mini_dfs_protocol::messages::CLIENT_PROTOCOL;
use mini_dfs_protocol::rpc::Method;
use mini_dfs_protocol::{Message, RemoteException};
use rand::RngExt;

use crate::fault_injector::FaultInjector;

/// The start time. The wall clock stays constant, so no entry of the retry cache expires.
const START_TIME: Now = Now { wall_ms: 1 << 40, uptime_ms: 0 };

/// The size of the edit log's reserve, which is small enough for a run to exhaust.
const LOG_RESERVE_BYTES: u64 = 4096;

pub fn is_log_shortage(exception: &RemoteException) -> bool {
    exception.message.contains("cannot extend its edit log")
}

/// An encoded call to the namenode.
#[derive(Clone, Debug)]
pub struct Call {
    /// The RPC call id, which is set only for a client's call.
    pub call_id: Option<i32>,
    pub method: &'static str,
    pub body: Vec<u8>,
}

impl Call {
    pub fn new<M: Method>(call_id: Option<i32>, request: &M) -> Self {
        Self { call_id, method: M::NAME, body: request.encode_to_vec() }
    }
}

enum ImageStage {
    Started(Box<Checkpoint>),
    Written(io::Result<ImageWriter>),
}

pub struct Namenode {
    pub state: Namesystem,
    pub now: Now,
    log: Option<EditLog>,
    image_stage: Option<ImageStage>,
    durable_version: u64,
    /// The latest heartbeat of each datanode, by uuid.
    heartbeat_ids: BTreeMap<String, HeartbeatId>,
}

impl Namenode {
    pub fn start(
        disk: &Arc<dyn Disk>,
        config: &Config,
        injector: &mut FaultInjector,
    ) -> io::Result<Self> {
        let result = journal::open_or_format(
            disk,
            Path::new("/name"),
            &config.users,
            START_TIME,
            &mut injector.rng,
        );
        let (namespace, mut log) = result.map_err(|error| match error {
            LogError::Io(error) => error,
            error => panic!("the namenode rejects its own log: {error}"),
        })?;
        log.set_reserve_bytes(LOG_RESERVE_BYTES);
        log.reserve_space(0);
        let mut state = Namesystem::new(config.clone(), namespace, injector.rng.random());
        state.set_log_shortage(log.get_shortage());
        Ok(Self {
            state,
            now: START_TIME,
            log: Some(log),
            image_stage: None,
            durable_version: 0,
            heartbeat_ids: BTreeMap::new(),
        })
    }

    /// As in the server, only client calls and datanode commands wait for the log to be synced.
    pub fn handle_call(
        &mut self,
        call: &Call,
        injector: &mut FaultInjector,
    ) -> io::Result<RpcResult<Vec<u8>>> {
        let peer = Peer { user: "user".into(), is_superuser: true, ..Peer::default() };
        let (context, Call { method, body, .. }) = (Context { peer: &peer, now: self.now }, call);
        if self.state.is_log_congested() && namesystem::is_mutating(method) {
            self.state.request_commit();
            self.commit_edits(injector)?;
        }
        let result = match call.call_id.map(|number| CallId { client_id: [1; 16], call_id: number })
        {
            Some(id) => self.state.handle_call_with_id(id, CLIENT_PROTOCOL, method, body, context),
            None if *method == HeartbeatRequest::NAME => self.handle_heartbeat(body),
            None => self.state.handle_call(cluster::PROTOCOL, method, body, context),
        };
        self.state.schedule_commands(self.now);
        self.state.check_invariants();
        let has_commands = *method == HeartbeatRequest::NAME && result != Ok(Vec::new());
        if call.call_id.is_some() || has_commands {
            self.commit_edits(injector)?;
        }
        Ok(result)
    }

    fn handle_heartbeat(&mut self, body: &[u8]) -> RpcResult<Vec<u8>> {
        let request: HeartbeatRequest = namesystem::decode_request(body)?;
        let heartbeat_id = self.state.handle_heartbeat(&request, self.now)?;
        self.heartbeat_ids.insert(request.uuid, heartbeat_id);
        self.state.schedule_commands(self.now);
        Ok(self.state.take_commands(heartbeat_id).unwrap_or_default().encode_to_vec())
    }

    /// Handles the closing of a datanode's connection.
    pub fn handle_disconnect(&mut self, uuid: &str) {
        self.heartbeat_ids
            .remove(uuid)
            .inspect(|&heartbeat_id| self.state.handle_disconnect(heartbeat_id));
    }

    pub fn run_tick(&mut self) {
        self.state.tick(self.now);
        self.state.schedule_commands(self.now);
        self.state.check_invariants();
    }

    /// Syncs the edit log's marker, as the server does when it is idle and when it stops.
    pub fn sync_marker(&mut self) -> io::Result<()> {
        self.log.as_mut().expect("a running namenode has a log").sync_marker()
    }

    pub fn get_log_end_offset(&self) -> u64 {
        self.log.as_ref().expect("a running namenode has a log").get_end_offset()
    }

    /// Commits the pending edits. After an error the process must stop. Writing an image may
    /// overlap any number of commits.
    fn commit_edits(&mut self, injector: &mut FaultInjector) -> io::Result<()> {
        let mut log = self.log.take().expect("a running namenode has a log");
        if self.state.version() > self.durable_version {
            let should_write_image = self.image_stage.is_none() && injector.is_one_in(5);
            let commit = Commit::collect_edits(&mut self.state, &log, should_write_image);
            let (version, checkpoint);
            (log, version, checkpoint) = commit.write(log, || self.image_stage = None)?;
            self.durable_version = version;
            self.image_stage = self
                .image_stage
                .take()
                .or(checkpoint.map(|checkpoint| ImageStage::Started(Box::new(checkpoint))));
        }
        while let Some(stage) = self.image_stage.take_if(|_| injector.is_one_in(2)) {
            match stage {
                ImageStage::Started(checkpoint) => {
                    self.image_stage = Some(ImageStage::Written(checkpoint.write()))
                }
                ImageStage::Written(image) => log = log.end_checkpoint(image)?,
            }
        }
        self.state.set_log_shortage(log.get_shortage());
        self.log = Some(log);
        Ok(())
    }
}
