//! Re-replication of under-replicated input blocks, over the links that the jobs use.
//!
//! As in HDFS's `RedundancyMonitor`, blocks with one replica have priority, and each source has a
//! limit on concurrent streams. Each block is queued at the replica host with the shortest queue.
//! Unlike in HDFS, a copy starts as soon as a stream is free, and job output is not re-replicated.

use std::collections::VecDeque;

use mini_dfs_scheduler::HostId;
use mini_dfs_scheduler::placement::{Request, choose_targets};

use super::attempt::{BlockId, Owner};
use super::state::Engine;

impl Engine<'_> {
    /// Rebuilds the queues from all blocks, after the set of dead hosts has changed.
    pub fn schedule_replication(&mut self) {
        self.replications.queues.iter_mut().for_each(VecDeque::clear);
        for job in 0..self.inputs.len() {
            for block in 0..self.inputs[job].len() {
                self.enqueue_block((job as u32, block as u32));
            }
        }
        self.topology.hosts().for_each(|host| self.start_replications(host));
    }

    /// Handles a copy that finished, or that was interrupted because `source` or `target` stopped.
    pub fn finish_replication(&mut self, id: BlockId, source: HostId, target: HostId, bytes: u64) {
        self.result.totals.repair_bytes += bytes;
        self.replications.stream_counts[source.index()] -= 1;
        self.replications.in_progress.remove(&id);
        let block = &mut self.inputs[id.0 as usize][id.1 as usize];
        if bytes == block.bytes {
            block.replicas.push(target);
        }
        let next_source = self.enqueue_block(id);
        next_source.into_iter().chain([source]).for_each(|host| self.start_replications(host));
    }

    /// Iterates over the replicas that the namenode lists: those not on dead hosts.
    fn iter_replicas(&self, (job, block): BlockId) -> impl Iterator<Item = HostId> {
        let replicas = self.inputs[job as usize][block as usize].replicas.iter().copied();
        replicas.filter(|&host| !self.hosts.is_dead(host))
    }

    /// Queues block `id` if it is under-replicated, and returns the source host.
    fn enqueue_block(&mut self, id: BlockId) -> Option<HostId> {
        let block = &self.inputs[id.0 as usize][id.1 as usize];
        let replica_count = self.iter_replicas(id).count();
        let is_in_progress = self.replications.in_progress.contains(&id);
        if replica_count >= block.replication || block.bytes == 0 || is_in_progress {
            return None;
        }
        let live = self.iter_replicas(id).filter(|&host| self.hosts.is_live(host));
        let source = live.min_by_key(|host| self.replications.queues[host.index()].len())?;
        let queue = &mut self.replications.queues[source.index()];
        queue.insert(if replica_count == 1 { 0 } else { queue.len() }, id);
        Some(source)
    }

    fn start_replications(&mut self, source: HostId) {
        while self.hosts.is_live(source)
            && self.replications.stream_counts[source.index()]
                < self.scenario.storage.repair_streams
            && let Some(block) = self.replications.queues[source.index()].pop_front()
        {
            let existing = &Vec::from_iter(self.iter_replicas(block));
            let request =
                Request { replication: existing.len() + 1, existing, ..Request::default() };
            let is_live = |host| self.hosts.is_live(host);
            let mut targets =
                choose_targets(self.topology, request, is_live, &mut self.replications.rng);
            let Some(target) = targets.pop() else { continue };
            let bytes = self.inputs[block.0 as usize][block.1 as usize].bytes;
            let owner = Owner::Replication { block, source, target };
            self.network.start_copy(owner, bytes, source, target);
            self.replications.stream_counts[source.index()] += 1;
            self.replications.in_progress.insert(block);
        }
    }
}
