//! Renews the leases of open files and sends heartbeats on idle pipelines (HDFS's `LeaseRenewer`).
//!
//! The namenode recovers a lease that is not renewed, and a datanode closes an idle pipeline. One
//! thread per client prevents both. It starts with the first writer and ends with the client.

use std::fmt::Debug;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use mini_dfs_net::RpcClient;
use mini_dfs_protocol::lock;
use mini_dfs_protocol::messages::RenewLeaseRequest;

/// The interval between renewals: well below the 60 s of both the lease's soft limit and a
/// datanode's read timeout.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(10);

/// The write pipeline of an open file.
pub(crate) trait PipelineHeartbeat: Debug + Send + Sync {
    /// Sends a heartbeat packet if no data packet has been sent for `idle_timeout`.
    fn send_heartbeat_if_idle(&self, idle_timeout: Duration);
}

#[derive(Debug)]
pub(crate) struct LeaseRenewer {
    task: Arc<RenewalTask>,
    /// The stop channel. Dropping the sender terminates the renewal thread.
    stop_sender: OnceLock<mpsc::Sender<()>>,
}

#[derive(Debug)]
struct RenewalTask {
    namenode: Arc<RpcClient>,
    request: RenewLeaseRequest,
    writers: Mutex<Vec<Weak<dyn PipelineHeartbeat>>>,
}

impl LeaseRenewer {
    pub fn new(namenode: Arc<RpcClient>, client_name: String) -> Self {
        let request = RenewLeaseRequest { client_name };
        let task = Arc::new(RenewalTask { namenode, request, writers: Mutex::default() });
        Self { task, stop_sender: OnceLock::new() }
    }

    /// Renews the lease and sends heartbeats until `writer` is dropped.
    pub fn add_writer(&self, writer: Weak<dyn PipelineHeartbeat>) {
        self.stop_sender.get_or_init(|| {
            let (sender, receiver) = mpsc::channel();
            let task = Arc::clone(&self.task);
            std::thread::spawn(move || {
                while receiver.recv_timeout(RENEWAL_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    task.renew_lease();
                }
            });
            sender
        });
        lock(&self.task.writers).push(writer);
    }
}

impl RenewalTask {
    fn renew_lease(&self) {
        let mut writers = lock(&self.writers);
        writers.retain(|writer| writer.strong_count() > 0);
        let open_writers: Vec<_> = writers.iter().filter_map(Weak::upgrade).collect();
        drop(writers);
        open_writers.iter().for_each(|writer| writer.send_heartbeat_if_idle(RENEWAL_INTERVAL));
        if !open_writers.is_empty() {
            // The next interval retries, and a lost lease fails the writer's next call.
            let _ = self.namenode.call(&self.request);
        }
    }
}
