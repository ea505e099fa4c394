//! The datanode: the replica store, the write pipeline and reads.
//!
//! [`store`] keeps replicas on a disk, [`commands`] executes the namenode's commands on them, and
//! [`block_receiver`] stores a writer's packets. None of them uses sockets. A [`Datanode`] adds a
//! server for Hadoop's data-transfer protocol, the heartbeat loop, and the block scanner.

pub mod block_receiver;
pub mod commands;
mod error;
mod group_commit;
mod heartbeat;
pub mod identity;
mod limits;
mod scanner;
mod session;
pub mod store;
mod transfer;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use error::{Corruption, DatanodeError};
use identity::Identity;
pub use limits::ConnectionLimits;
use mini_dfs_disk::Disk;
use mini_dfs_net::{Endpoint, Listener};
use mini_dfs_protocol::messages::ExtendedBlock;
use mini_dfs_protocol::{BlockId, GenerationStamp, lock};
pub use scanner::ScanRate;
use scanner::Scanner;
use session::Session;
use store::ReplicaStore;
pub use transfer::ColocatedDatanodes;
use transfer::SocketRegistry;

/// A datanode's configuration.
#[derive(Clone, Debug)]
pub struct Config {
    /// A short display name, such as `dn1`.
    pub name: String,
    /// The network location, such as `/rack1`.
    pub rack: String,
    /// The storage directory, created if its parent exists. The caller ensures exclusive use.
    pub dir: PathBuf,
    /// The namenode's endpoint.
    pub namenode: Endpoint,
    /// The host name or IP address that clients connect to.
    pub advertised_host: String,
    /// The port that clients connect to. With Unix sockets it only identifies the datanode.
    pub advertised_port: u16,
    /// The block scanner's rate and period.
    pub scan_rate: ScanRate,
    /// The connection limit and timeouts.
    pub limits: ConnectionLimits,
    /// The other datanodes in this process.
    pub colocated_datanodes: ColocatedDatanodes,
}

/// A running datanode. Dropping it closes its connections and stops all changes to its directory.
pub struct Datanode {
    node: Arc<DatanodeContext>,
    accept_threads: Vec<JoinHandle<()>>,
}

/// The state that a datanode's threads share.
struct DatanodeContext {
    config: Config,
    identity: Identity,
    store: ReplicaStore,
    sockets: SocketRegistry,
    session: Session,
    scanner: Scanner,
    delay_ms: AtomicU64,
}

impl Datanode {
    /// Opens `config.dir` and serves on `listeners`. Registration with the namenode runs in the
    /// background, and is retried while the namenode is unreachable.
    pub fn start(
        disk: Arc<dyn Disk>,
        config: Config,
        listeners: Vec<Listener>,
    ) -> io::Result<Self> {
        let store = ReplicaStore::open(Arc::clone(&disk), &config.dir)?;
        let node = Arc::new(DatanodeContext {
            identity: Identity::open(disk, &config.dir, &store, rand::random())?,
            store,
            sockets: SocketRegistry::new()?,
            session: Session::new(&config),
            scanner: Scanner::default(),
            delay_ms: AtomicU64::new(0),
            config,
        });
        node.config.colocated_datanodes.register_node(&node);
        let spawn_thread = |role: &str, body: Box<dyn FnOnce(&DatanodeContext) + Send>| {
            let node = Arc::clone(&node);
            let name = format!("{}-{role}", node.config.name);
            thread::Builder::new().name(name).spawn(move || body(&node))
        };
        let mut datanode = Self { node: Arc::clone(&node), accept_threads: Vec::new() };
        for listener in listeners {
            let serve = Box::new(|node: &DatanodeContext| transfer::serve_listener(node, listener));
            datanode.accept_threads.push(spawn_thread("accept", serve)?);
        }
        spawn_thread("session", Box::new(heartbeat::run_loop))?;
        spawn_thread("scanner", Box::new(scanner::run_loop))?;
        Ok(datanode)
    }

    /// Waits until the first registration and full block report have succeeded or failed.
    pub fn wait_until_registered(&self) -> io::Result<()> {
        self.node.session.wait_for_first_registration()
    }

    /// Verifies every finalized replica with no throttling. Reports and returns the corrupt ones.
    pub fn scan_replicas(&self) -> Vec<BlockId> {
        let ids = self.node.store.list_replicas().into_iter().map(|replica| replica.id);
        ids.filter(|&id| scanner::scan_replica(&self.node, id, |_| true)).collect()
    }

    /// Corrupts the replica of `block` for a test, without reporting it.
    pub fn corrupt_replica(&self, block: BlockId) -> io::Result<()> {
        Ok(self.node.store.corrupt_replica(block)?)
    }

    /// Injects `delay` before each packet that the datanode sends or receives.
    pub fn set_delay(&self, delay: Duration) {
        self.node.delay_ms.store(delay.as_millis() as u64, Ordering::Relaxed);
    }
}

impl Drop for Datanode {
    fn drop(&mut self) {
        self.node.sockets.close_all();
        self.node.session.close();
        self.node.scanner.stop();
        for accept_thread in self.accept_threads.drain(..) {
            let _ = accept_thread.join();
        }
    }
}

impl DatanodeContext {
    fn get_injected_delay(&self) -> Duration {
        Duration::from_millis(self.delay_ms.load(Ordering::Relaxed))
    }

    fn has_injected_delay(&self) -> bool {
        !self.get_injected_delay().is_zero()
    }

    /// Sleeps for the delay from [`Datanode::set_delay`], or until the datanode stops.
    fn inject_delay(&self) {
        if self.has_injected_delay() {
            self.sockets.sleep_unless_closed(self.get_injected_delay());
        }
    }

    fn handle_read_error(&self, id: BlockId, error: &DatanodeError) {
        if error.is_corruption() && self.store.get(id).is_some() {
            self.scanner.mark_suspect(id);
        }
    }

    /// Checks the block pool and id of `block`. This port may have served another cluster before.
    fn validate_block(&self, block: &ExtendedBlock) -> error::Result<(BlockId, GenerationStamp)> {
        let (id, pool_id) = (block.id(), &block.pool_id);
        if self.identity.cluster().is_none_or(|cluster| cluster.block_pool_id != *pool_id) {
            return Err(DatanodeError::WrongBlockPool { block: id, pool_id: pool_id.clone() });
        }
        if !id.is_valid() {
            return Err(DatanodeError::InvalidBlockId { block: id });
        }
        Ok((id, block.stamp()))
    }
}
