//! The state of one run. The other modules of the engine implement the operations on it.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::time::Duration;

use foldhash::HashMap;
use mini_dfs_scheduler::{AttemptId, HostId, JobId, Locality, Scheduler, TaskKind, Topology};
use rand::rngs::Xoshiro256PlusPlus;

use super::attempt::{Attempt, BlockId, Owner};
use super::heartbeats::HeartbeatQueue;
use super::hosts::Hosts;
use super::network::Network;
use super::shuffle::Shuffle;
use super::timers::Timers;
use crate::records::{AttemptRecord, RunResult};
use crate::scenario::Scenario;
use crate::workload::Workload;

pub(super) struct Engine<'a> {
    pub scenario: &'a Scenario,
    pub workload: &'a Workload,
    pub topology: &'a Topology,
    pub seed: u64,
    pub on_attempt: &'a mut dyn FnMut(&AttemptRecord),

    pub scheduler: Scheduler,
    /// The network's time, as passed to the scheduler.
    pub now: Duration,
    pub network: Network<Owner>,
    pub timers: Timers,
    pub heartbeats: Option<HeartbeatQueue>,
    /// The hosts that have an out-of-band heartbeat to send.
    pub out_of_band: VecDeque<HostId>,
    /// Whether any state has changed since all free slots were last offered.
    pub needs_offer: bool,
    pub idle_period: IdlePeriod,

    pub host_speeds: Vec<f64>,
    pub hosts: Hosts,
    pub replications: ReplicationQueues,

    /// Each job's input blocks; empty while they are not needed.
    pub inputs: Vec<Vec<Block>>,
    /// The jobs that have arrived; `None` after a job ends.
    pub jobs: Vec<Option<Box<RunningJob>>>,
    pub unfinished_jobs: usize,
    /// The running attempts. The iteration order varies, so it must never affect a result.
    pub attempts: HashMap<AttemptId, Attempt>,
    pub result: RunResult,
}

/// One map's input, stored as one block.
#[derive(Clone, Debug)]
pub(super) struct Block {
    pub bytes: u64,
    /// The hosts with a replica, including stopped ones.
    pub replicas: Vec<HostId>,
    /// The target replication factor.
    pub replication: usize,
    /// The map's run time in the trace.
    pub run_s: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct MapState {
    /// The map's range of the job's map output: shuffle bytes, or output bytes in a map-only job.
    pub output: Range<u64>,
    /// The host from which the output can be fetched.
    pub output_host: Option<HostId>,
    /// The locality of the last successful attempt.
    pub success_locality: Option<Locality>,
}

/// A job that has been submitted and has not ended.
#[derive(Debug)]
pub(super) struct RunningJob {
    pub maps: Vec<MapState>,
    pub shuffle: Shuffle,
    pub has_launched: bool,
    /// The seed of the job's attempts.
    pub attempt_seed: u64,
}

/// The pending and running re-replications.
#[derive(Debug)]
pub(super) struct ReplicationQueues {
    /// The blocks that each host is to send.
    pub queues: Vec<VecDeque<BlockId>>,
    /// The number of copies that each host is sending.
    pub stream_counts: Vec<u32>,
    pub in_progress: BTreeSet<BlockId>,
    pub rng: Xoshiro256PlusPlus,
}

/// The period since the last timer or finished transfer, and the number of offers made in it.
#[derive(Debug, Default)]
pub(super) struct IdlePeriod {
    pub since_s: f64,
    pub offer_count: u64,
}

impl Engine<'_> {
    pub fn get_job(&mut self, id: JobId) -> &mut RunningJob {
        self.jobs[id.index()].as_mut().expect("the job is running")
    }

    pub fn get_attempt(&mut self, id: AttemptId) -> &mut Attempt {
        self.attempts.get_mut(&id).expect("the attempt is running")
    }

    /// Whether all inputs exist from time 0, because a host failure can affect any job's replicas.
    pub fn keeps_all_inputs(&self) -> bool {
        !self.scenario.failures.is_empty()
    }

    /// Updates the offers of `host`. Must be called after every change to its state or free slots.
    pub fn refresh_offers(&mut self, host: HostId) {
        let Some(heartbeats) = &mut self.heartbeats else { return };
        let is_live = self.hosts.is_live(host);
        for kind in TaskKind::ALL {
            let has_free = is_live && self.scheduler.count_free_slots(host, kind) > 0;
            heartbeats.set_has_free(host, kind, has_free);
        }
    }
}
