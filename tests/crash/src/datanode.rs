//! A datanode process: the product's store and identity, and the state of its threads.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};

use mini_dfs_datanode::DatanodeError;
use mini_dfs_datanode::block_receiver::{PipelineError, PipelineNode};
use mini_dfs_datanode::commands::{self, DatanodeCommand};
use mini_dfs_datanode::identity::Identity;
use mini_dfs_datanode::store::{Replica, ReplicaStore};
use mini_dfs_disk::Disk;
use mini_dfs_protocol::cluster::{CopyCommand, HeartbeatResponse};
use mini_dfs_protocol::messages::DatanodeId;
use mini_dfs_protocol::{BlockId, lock};
use typed_arena::Arena;

/// The index of a datanode in the cluster, which is also the transfer port that it registers.
pub type NodeIndex = usize;

pub fn to_node_index(id: &DatanodeId) -> NodeIndex {
    id.xfer_port as NodeIndex
}

/// Owns the storage of every process until the run ends, because receivers borrow it.
pub type StorageArena = Arena<Storage>;

/// The part of a datanode that its write pipelines use.
pub struct Storage {
    pub store: ReplicaStore,
    /// The replicas that a receiver has reported during its current step.
    pending_reports: Mutex<Vec<BlockId>>,
}

impl Storage {
    pub fn take_pending_reports(&self) -> Vec<BlockId> {
        std::mem::take(&mut lock(&self.pending_reports))
    }
}

impl PipelineNode for Storage {
    fn store(&self) -> &ReplicaStore {
        &self.store
    }

    fn report_replica(&self, block_id: BlockId) {
        lock(&self.pending_reports).push(block_id);
    }

    fn handle_open_error(&self, _: BlockId, _: &DatanodeError) {}

    fn run_disk_tasks<T>(
        tasks: impl ExactSizeIterator<Item = T> + Send,
        run_task: impl Fn(T) -> Result<(), PipelineError> + Sync,
    ) -> Result<(), PipelineError> {
        // As on parallel threads, one task's error does not prevent the others.
        tasks.map(run_task).fold(Ok(()), Result::and)
    }
}

/// A command that a datanode executes on another thread.
#[derive(Debug)]
pub enum BackgroundTask {
    Copy(Box<CopyCommand>),
    Store(DatanodeCommand),
}

pub struct Datanode<'a> {
    pub storage: &'a Storage,
    pub identity: Identity,
    pub session_id: u64,
    pub must_register: bool,
    pub background_tasks: Vec<BackgroundTask>,
}

impl<'a> Datanode<'a> {
    pub fn start(disk: Arc<dyn Disk>, arena: &'a StorageArena, new_uuid: u128) -> io::Result<Self> {
        let directory = Path::new("/data");
        let store = ReplicaStore::open(Arc::clone(&disk), directory)?;
        let storage = &*arena.alloc(Storage { store, pending_reports: Mutex::default() });
        let identity = Identity::open(disk, directory, &storage.store, new_uuid)?;
        Ok(Self { storage, identity, session_id: 0, must_register: true, background_tasks: vec![] })
    }

    pub fn store(&self) -> &'a ReplicaStore {
        &self.storage.store
    }

    pub fn handle_commands(&mut self, commands: HeartbeatResponse) {
        commands::delete_replicas(self.store(), &commands.delete);
        self.background_tasks
            .extend(commands::extract_commands(&commands).map(BackgroundTask::Store));
        let copies = commands.copy.into_iter().map(Box::new);
        self.background_tasks.extend(copies.map(BackgroundTask::Copy));
    }

    /// Returns the first `length` bytes of `replica`, verified. Its stamp must match exactly.
    pub fn export_replica(&self, replica: Replica, length: u64) -> Result<Vec<u8>, DatanodeError> {
        // Check the visible length first: the store would block until `length` bytes are visible.
        let (_, visible_length) = self.store().get_visible_replica(replica.id, replica.stamp)?;
        if visible_length < length {
            let (block, range) = (replica.id, 0..length);
            return Err(DatanodeError::InvalidRange { block, range, length: visible_length });
        }
        let mut bytes = Vec::new();
        let append_bytes = |data: &[u8]| io::Write::write_all(&mut bytes, data);
        commands::export_replica(self.store(), replica, length, append_bytes).inspect_err(
            |error| {
                let is_corrupt = matches!(error, DatanodeError::Corrupt { .. });
                assert!(
                    !is_corrupt,
                    "{replica:?} is corrupt, but no synced byte was damaged: {error}"
                );
            },
        )?;
        Ok(bytes)
    }

    pub fn import_replica(&self, replica: Replica, bytes: &[u8]) -> Result<(), DatanodeError> {
        let mut copy = self.store().create_copy(replica)?;
        copy.append(bytes)?;
        copy.finalize().map(drop)
    }
}
