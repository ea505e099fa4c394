//! Fault injection for a [`MiniCluster`].

use std::path::PathBuf;
use std::time::Duration;

use mini_dfs_protocol::messages::{DatanodeAdminAction, Fault, InjectFaultRequest};

use super::datanodes::InjectionResult;
use super::error::ClusterError;
use super::mini_cluster::MiniCluster;

/// ```
/// # use std::io::Write;
/// let cluster = mini_dfs::MiniCluster::start()?;
/// let client = cluster.client()?;
/// let mut writer = client.create("/f", &Default::default())?;
/// writer.write_all(b"content")?;
/// writer.close()?;
///
/// for name in cluster.stop_rack("/rack1")? {
///     cluster.declare_dead(&name)?;
/// }
/// cluster.wait_for_repairs()?;
/// assert_eq!(client.block_locations("/f")?[0].datanodes.len(), 3);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
impl MiniCluster {
    /// Stops a datanode and closes its connections. Its replicas stay on disk, and count as live
    /// until its heartbeat expires or it is [declared dead](Self::declare_dead).
    pub fn stop_datanode(&self, name: &str) -> Result<(), ClusterError> {
        self.inject_fault(Fault::Stop, name, 0).map(drop)
    }

    /// Starts a stopped datanode, and returns once the namenode has its block report.
    pub fn start_datanode(&self, name: &str) -> Result<(), ClusterError> {
        self.inject_fault(Fault::Start, name, 0).map(drop)
    }

    /// Stops the datanodes of a rack such as `/rack1`, and returns their names.
    pub fn stop_rack(&self, rack: &str) -> Result<Vec<String>, ClusterError> {
        Ok(self.inject_fault(Fault::Stop, rack, 0)?.datanodes)
    }

    /// Starts the datanodes of a rack, and returns their names.
    pub fn start_rack(&self, rack: &str) -> Result<Vec<String>, ClusterError> {
        Ok(self.inject_fault(Fault::Start, rack, 0)?.datanodes)
    }

    /// Marks a stopped datanode as dead, which starts re-replication of its blocks immediately.
    pub fn declare_dead(&self, name: &str) -> Result<(), ClusterError> {
        Ok(self.client()?.set_admin_state(name, DatanodeAdminAction::Dead)?)
    }

    /// Starts decommissioning a datanode: its blocks are re-replicated, and it gets no new ones.
    pub fn decommission(&self, name: &str) -> Result<(), ClusterError> {
        Ok(self.client()?.set_admin_state(name, DatanodeAdminAction::Decommissioning)?)
    }

    /// Undoes [`decommission`](Self::decommission).
    pub fn recommission(&self, name: &str) -> Result<(), ClusterError> {
        Ok(self.client()?.set_admin_state(name, DatanodeAdminAction::InService)?)
    }

    /// Adds `delay` to each packet that a datanode sends or receives. Zero removes the delay.
    pub fn slow_datanode(&self, name: &str, delay: Duration) -> Result<(), ClusterError> {
        self.inject_fault(Fault::Slow, name, delay.as_millis() as u64).map(drop)
    }

    /// Modifies the first byte of the replica on datanode `name` of block `block_index` of `path`.
    /// The corruption is undetected until the replica is read or [scanned](Self::scan).
    pub fn corrupt_replica(
        &self,
        path: &str,
        block_index: usize,
        name: &str,
    ) -> Result<(), ClusterError> {
        let id = self.client()?.get_blocks(path)?.get_block(block_index)?.block.block_id;
        self.inject_fault(Fault::Corrupt, name, id).map(drop)
    }

    /// Verifies every replica, reports the corrupt ones for repair, and returns their count.
    pub fn scan(&self) -> Result<u64, ClusterError> {
        Ok(self.inject_fault(Fault::Scan, "/", 0)?.corrupt_replicas)
    }

    /// Waits until the namenode has completed all schedulable re-replication and replica deletion.
    pub fn wait_for_repairs(&self) -> Result<(), ClusterError> {
        let timeout_error =
            || std::io::Error::other("re-replication exceeded ipc.client.rpc-timeout.ms").into();
        self.client()?.wait_for_repairs()?.then_some(()).ok_or_else(timeout_error)
    }

    /// Returns the storage directory of a datanode.
    pub fn datanode_dir(&self, name: &str) -> Result<PathBuf, ClusterError> {
        let config = self.datanodes.get_configs().into_iter().find(|config| config.name == name);
        Ok(config.ok_or_else(|| ClusterError::UnknownDatanode(name.to_owned()))?.dir)
    }

    fn inject_fault(&self, fault: Fault, target: &str, amount: u64) -> InjectionResult {
        let request = InjectFaultRequest { fault: fault.into(), target: target.into(), amount };
        self.datanodes.build_injector()(request)
    }
}
