//! The parameters and the summary of one run.

use std::collections::BTreeSet;

use mini_dfs_disk::fake::SyncSite;

/// The parameters of one run of the simulation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Run {
    /// Determines the cluster, the workload, the schedule and the faults.
    pub seed: u64,
    /// A power loss in addition to the faults of `seed`.
    pub power_cut: Option<PowerCut>,
    /// A mutation: the sync at this site has no effect.
    pub omitted_sync: Option<SyncSite>,
    /// A mutation: receivers of this kind persist a packet only after they have sent its ack.
    pub early_ack: Option<PipelineKind>,
}

impl Run {
    /// Creates a run with only the faults of `seed`.
    pub fn from_seed(seed: u64) -> Self {
        Self { seed, ..Self::default() }
    }
}

/// The disk step at which every machine loses power.
#[derive(Clone, Copy, Debug)]
pub struct PowerCut {
    /// The disk's index: 0 for the namenode, followed by the datanodes.
    pub disk_index: usize,
    /// The number of modifying calls that the disk receives before the power loss.
    pub step: u64,
}

/// How a receiver reaches the datanodes that follow it in a pipeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PipelineKind {
    /// The receiver writes one replica, and forwards over a socket if there is a next datanode.
    Socket,
    /// The receiver writes the replicas of several colocated datanodes.
    Local,
}

/// The statistics of a successful run.
#[derive(Debug, PartialEq, Eq)]
pub struct Summary {
    /// The number of modifying calls on each disk.
    pub step_counts: Vec<u64>,
    /// The source locations of the executed syncs.
    pub sync_sites: BTreeSet<SyncSite>,
    /// The pipeline states that the run reached.
    pub coverage: Coverage,
}

/// The pipeline states that a run reached.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// The maximum number of unacknowledged packets on a client's connection.
    pub max_in_flight: usize,
    /// The kind and the `WriteStage` of each receiver that opened its replicas.
    pub setups: BTreeSet<(PipelineKind, i32)>,
}
