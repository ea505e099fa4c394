//! The datanodes of a single-process cluster, running or stopped.

use std::io;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex};
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use mini_dfs_datanode::{self as datanode, Datanode};
use mini_dfs_disk::RealDisk;
use mini_dfs_protocol::messages::{Fault, InjectFaultRequest, InjectFaultResponse};
use mini_dfs_protocol::{BlockId, lock};

use super::error::ClusterError;
use super::network::Network;

pub(super) type InjectionResult = Result<InjectFaultResponse, ClusterError>;

/// The cluster's datanodes. They stop on drop, even if a fault injector still exists.
pub(super) struct DatanodeGroup(Arc<Mutex<Vec<ManagedDatanode>>>);

struct ManagedDatanode {
    index: usize,
    network: Network,
    config: datanode::Config,
    running_datanode: Option<Datanode>,
    is_slow: bool,
}

impl DatanodeGroup {
    /// Starts the datanodes in parallel, because each start blocks on disk I/O.
    pub fn start(configs: Vec<datanode::Config>, network: &Network) -> io::Result<Self> {
        let create_node = |(index, config)| {
            let network = network.clone();
            ManagedDatanode { index, network, config, running_datanode: None, is_slow: false }
        };
        let mut datanodes: Vec<_> = configs.into_iter().enumerate().map(create_node).collect();
        thread::scope(|scope| {
            let mut handles = Vec::new();
            for node in &mut datanodes {
                handles.push(thread::Builder::new().spawn_scoped(scope, || node.start())?);
            }
            let mut results = handles.into_iter().map(ScopedJoinHandle::join);
            results.try_for_each(|result| result.unwrap_or_else(|panic| resume_unwind(panic)))
        })?;
        Ok(Self(Arc::new(Mutex::new(datanodes))))
    }

    pub fn get_configs(&self) -> Vec<datanode::Config> {
        lock(&self.0).iter().map(|node| node.config.clone()).collect()
    }

    /// Whether any datanode is stopped or slowed. A restart would reset that state.
    pub fn has_faults(&self) -> bool {
        lock(&self.0).iter().any(|node| node.running_datanode.is_none() || node.is_slow)
    }

    /// Returns a function that injects faults, and can be called from any thread.
    pub fn build_injector(&self) -> impl Fn(InjectFaultRequest) -> InjectionResult + use<> {
        let datanodes = Arc::clone(&self.0);
        move |request| {
            let mut response = InjectFaultResponse::default();
            let target = request.target.clone();
            for node in lock(&datanodes).iter_mut().filter(|node| node.matches_target(&target)) {
                let name = node.config.name.clone();
                let corrupt_count = node.apply_fault(request.fault(), request.amount);
                response.corrupt_replicas +=
                    corrupt_count.map_err(|error| prefix_error(&name, &error))? as u64;
                response.datanodes.push(name);
            }
            match &response.datanodes[..] {
                [] if target.starts_with('/') => Err(ClusterError::UnknownRack(target)),
                [] => Err(ClusterError::UnknownDatanode(target)),
                _ => Ok(response),
            }
        }
    }
}

impl Drop for DatanodeGroup {
    fn drop(&mut self) {
        lock(&self.0).clear();
    }
}

impl ManagedDatanode {
    /// Whether `target` selects this datanode: by its name, by its rack, or `/` for all datanodes.
    fn matches_target(&self, target: &str) -> bool {
        [&self.config.name, &self.config.rack, "/"].contains(&target)
    }

    fn start(&mut self) -> io::Result<()> {
        let config = &mut self.config;
        let (listeners, port) = self.network.bind_datanode(self.index, config.advertised_port)?;
        config.advertised_port = port;
        let datanode = Datanode::start(Arc::new(RealDisk), config.clone(), listeners)
            .and_then(|datanode| datanode.wait_until_registered().map(|()| datanode));
        self.running_datanode = Some(datanode.map_err(|error| prefix_error(&config.name, &error))?);
        Ok(())
    }

    /// Applies `fault`. Returns the corrupt replica count for `Fault::Scan`, and otherwise 0.
    fn apply_fault(&mut self, fault: Fault, amount: u64) -> io::Result<usize> {
        match (fault, &self.running_datanode) {
            (Fault::Start, None) => self.start()?,
            (Fault::Stop, _) => (self.running_datanode, self.is_slow) = (None, false),
            (Fault::Slow, Some(datanode)) => {
                datanode.set_delay(Duration::from_millis(amount));
                self.is_slow = amount > 0;
            }
            (Fault::Corrupt, Some(datanode)) => datanode.corrupt_replica(BlockId(amount))?,
            (Fault::Scan, Some(datanode)) => return Ok(datanode.scan_replicas().len()),
            (Fault::Slow | Fault::Corrupt, None) => {
                return Err(io::Error::other(format!(
                    "cannot inject {fault:?}: datanode is stopped"
                )));
            }
            (Fault::Start, Some(_)) | (Fault::Scan, None) => {}
        }
        Ok(0)
    }
}

fn prefix_error(name: &str, error: &io::Error) -> io::Error {
    let cause = error.to_string();
    io::Error::other(if cause.starts_with(name) { cause } else { format!("{name}: {cause}") })
}
