//! Re-replication and removal of excess replicas: HDFS's `RedundancyMonitor`.
//!
//! The monitor keeps each complete block at its replication factor, on more than one rack, and
//! without bad replicas. Blocks wait in a priority queue, those with the fewest replicas first. A
//! block has one task at a time and a datanode at most `max_streams`, which bounds the rate.
//!
//! Unlike HDFS, the monitor runs after each call instead of periodically. It also deletes an excess
//! replica only after a retained replica has been verified, so that undetected corruption cannot
//! cause the loss of the last good replica.

use std::collections::{BTreeMap, BTreeSet};

use mini_dfs_protocol::BlockId;
use mini_dfs_protocol::cluster::{CopyCommand, Replica};
use mini_dfs_scheduler::placement;
use mini_dfs_scheduler::topology::HostId;

use super::block_set::BlockSet;
use super::locations::Locations;
use super::{BlockManager, ClusterView};
use crate::datanode_manager::Phase;
use crate::namespace::Block;

/// The maximum number of blocks per round, which bounds how long the namesystem lock is held.
const BLOCKS_PER_ROUND: usize = 256;
const TASK_TIMEOUT_MS: u64 = 5 * 60 * 1000;
/// The interval between retries of postponed blocks.
const RETRY_INTERVAL_MS: u64 = 10_000;
/// The number of task failures on each source datanode after which a block is postponed.
const MAX_FAILURES: usize = 3;

#[derive(Debug, Default)]
pub struct RedundancyMonitor {
    max_streams: usize,
    /// The queued blocks, each with its priority. The lowest value is scheduled first.
    queue: BTreeSet<(usize, BlockId)>,
    tasks: BTreeMap<BlockId, Task>,
    /// Blocks whose task failed. They are queued again at the next tick.
    failed_blocks: Vec<BlockId>,
    /// For each block, the source of each consecutive failed task.
    failed_sources: BTreeMap<BlockId, Vec<HostId>>,
    /// Whether `queue` must be rebuilt from all blocks.
    needs_scan: bool,
    /// Blocks for which no task is possible in the cluster's current state.
    postponed_blocks: BlockSet,
    /// The uptime at which to retry `postponed_blocks`.
    retry_at_ms: Option<u64>,
    /// Caches a scan of all blocks: the decommissioning datanodes that no complete block depends
    /// on, each with the datanodes that were available during the scan.
    decommissioned_hosts: BTreeMap<HostId, Vec<HostId>>,
    /// Whether a task may have become possible for a block in `queue`.
    needs_round: bool,
}

#[derive(Clone, Copy, Debug)]
struct Task {
    source: HostId,
    /// The destination of a copy. If `None`, `source` verifies its replica.
    target: Option<HostId>,
    started_ms: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Defect {
    UnderReplicated,
    SingleRack,
    ExcessReplicas,
}

/// The reason that a block's task cannot start.
enum StartError {
    SourcesBusy,
    /// There is no usable source, target or excess replica in the cluster's current state.
    NoCandidates,
}

impl RedundancyMonitor {
    pub fn new(max_streams: usize) -> Self {
        Self { max_streams, needs_scan: true, ..Self::default() }
    }

    fn request_scan(&mut self) {
        self.needs_scan = true;
        self.decommissioned_hosts.clear();
        self.failed_sources.clear();
    }

    pub fn count_pending(&self) -> usize {
        self.queue.len()
            + self.tasks.len()
            + self.failed_blocks.len()
            + usize::from(self.needs_scan)
    }

    fn count_tasks(&self, source: HostId) -> usize {
        self.tasks.values().filter(|task| task.source == source).count()
    }

    pub fn remove_host(&mut self, host: HostId) {
        self.tasks.retain(|_, task| task.source != host && task.target != Some(host));
        self.request_scan();
    }

    pub fn fail_task(&mut self, source: HostId, id: BlockId) {
        if self.remove_task(id, |task| task.source == source) {
            self.failed_blocks.push(id);
            self.failed_sources.entry(id).or_default().push(source);
        }
    }

    pub fn complete_copy(&mut self, target: HostId, id: BlockId) {
        if self.remove_task(id, |task| task.target == Some(target)) {
            self.failed_sources.remove(&id);
        }
    }

    fn remove_task(&mut self, id: BlockId, is_match: impl Fn(&Task) -> bool) -> bool {
        let is_removed =
            self.tasks.get(&id).is_some_and(is_match) && self.tasks.remove(&id).is_some();
        self.needs_round |= is_removed;
        is_removed
    }

    /// Chooses among `candidates` by fewest failures for block `id`, then by fewest tasks.
    fn choose_source(&mut self, id: BlockId, candidates: &[HostId]) -> Result<HostId, StartError> {
        let failed_sources = self.failed_sources.get(&id).map_or(&[][..], Vec::as_slice);
        let count_failures = |host| failed_sources.iter().filter(|&&source| source == host).count();
        let ranked_sources =
            candidates.iter().map(|&host| (count_failures(host), self.count_tasks(host), host));
        let Some((..MAX_FAILURES, task_count, source)) = ranked_sources.min() else {
            self.failed_sources.remove(&id);
            return Err(StartError::NoCandidates);
        };
        if task_count < self.max_streams { Ok(source) } else { Err(StartError::SourcesBusy) }
    }

    pub fn check_invariants(&self, view: ClusterView) {
        for &Task { source, target, .. } in self.tasks.values() {
            assert!(self.count_tasks(source) <= self.max_streams && target != Some(source));
            assert!(target.into_iter().chain([source]).all(|host| !view.datanodes[host].is_dead()));
        }
        assert_eq!(self.postponed_blocks.len() > 0, self.retry_at_ms.is_some());
    }
}

impl BlockManager {
    /// Requests a scan of all blocks. Required after a full block report or an admin state change.
    pub fn request_scan(&mut self) {
        self.redundancy.request_scan();
    }

    /// Starts tasks for queued blocks, if `is_active`. The cost is negligible without changes.
    pub(super) fn schedule_redundancy_tasks(&mut self, view: ClusterView, is_active: bool) {
        let (changed_ids, now_ms) =
            (std::mem::take(&mut self.block_map.changed_blocks), view.now.uptime_ms);
        let RedundancyMonitor { needs_scan, needs_round, retry_at_ms, ref queue, .. } =
            self.redundancy;
        let needs_retry = queue.is_empty() && retry_at_ms.is_some_and(|ms| ms <= now_ms);
        if changed_ids.is_empty() && !needs_scan && !needs_retry && !needs_round {
            return;
        }
        if !is_active || is_any_datanode_reporting(view) {
            return self.request_scan();
        }
        if needs_scan {
            let blocks = view.blocks().iter_complete();
            self.redundancy.queue =
                blocks.filter_map(|block| self.prioritize_block(view, block)).collect();
            (self.redundancy.needs_scan, self.redundancy.needs_round) = (false, true);
            (self.redundancy.postponed_blocks, self.redundancy.retry_at_ms) = Default::default();
        } else if needs_retry {
            self.redundancy.retry_at_ms = None;
            while let Some(id) = self.redundancy.postponed_blocks.pop_first() {
                self.enqueue_block(view, id);
            }
        }
        let is_changed = |host| changed_ids.iter().any(|&id| self.block_map.is_good_host(id, host));
        self.redundancy.decommissioned_hosts.retain(|&host, _| !is_changed(host));
        changed_ids.into_iter().for_each(|id| self.enqueue_block(view, id));
        if std::mem::take(&mut self.redundancy.needs_round) {
            let round_entries: Vec<_> =
                self.redundancy.queue.iter().take(BLOCKS_PER_ROUND).copied().collect();
            for entry @ (_, id) in round_entries {
                match self.start_task(view, id) {
                    Ok(()) => {}
                    Err(StartError::SourcesBusy) => continue,
                    Err(StartError::NoCandidates) => {
                        self.redundancy.postponed_blocks.insert(id);
                        self.redundancy.retry_at_ms.get_or_insert(now_ms + RETRY_INTERVAL_MS);
                    }
                }
                self.redundancy.queue.remove(&entry);
                self.redundancy.needs_round = true;
            }
        }
    }

    /// Queues the blocks whose task failed, timed out, or has an unresponsive source.
    pub fn expire_tasks(&mut self, view: ClusterView) {
        let monitor = &mut self.redundancy;
        let expired_tasks = monitor.tasks.extract_if(.., |_, task| {
            !view.is_responsive(task.source)
                || view.now.get_elapsed_ms(task.started_ms) > TASK_TIMEOUT_MS
        });
        let retry_ids: Vec<_> =
            expired_tasks.map(|(id, _)| id).chain(monitor.failed_blocks.drain(..)).collect();
        monitor.needs_round |= !monitor.queue.is_empty();
        retry_ids.into_iter().for_each(|id| self.enqueue_block(view, id));
    }

    fn enqueue_block(&mut self, view: ClusterView, id: BlockId) {
        let entry =
            view.blocks().get_complete(id).and_then(|block| self.prioritize_block(view, block));
        self.redundancy.needs_round |= entry.is_some();
        self.redundancy.queue.extend(entry);
    }

    /// Returns the queue entry for `block`, or `None` if it needs no task.
    fn prioritize_block(&self, view: ClusterView, block: Block) -> Option<(usize, BlockId)> {
        let priority = match self.find_defect(view, block)? {
            Defect::UnderReplicated => self.block_map.iter_good_hosts(block.id).count(),
            Defect::SingleRack => usize::MAX - 1,
            Defect::ExcessReplicas => usize::MAX,
        };
        Some((priority, block.id))
    }

    /// Returns the defect of `block`, if any. Must not allocate: a scan calls it for every block.
    fn find_defect(&self, view: ClusterView, block: Block) -> Option<Defect> {
        let (good_hosts, datanodes) = (self.block_map.iter_good_hosts(block.id), view.datanodes);
        good_hosts.clone().next()?;
        let in_service = good_hosts.filter(|&host| !datanodes[host].is_decommissioning);
        let mut racks = in_service.map(|host| datanodes.get_rack(host));
        let (replica_count, first_rack) = (racks.clone().count(), racks.next());
        if replica_count < get_attainable_replication(view, block) {
            Some(Defect::UnderReplicated)
        } else if block.replication > 1
            && datanodes.has_multiple_racks()
            && racks.all(|rack| Some(rack) == first_rack)
        {
            Some(Defect::SingleRack)
        } else {
            (replica_count > block.replication.into() || self.block_map.has_bad_replica(block.id))
                .then_some(Defect::ExcessReplicas)
        }
    }

    /// Starts a task for block `id`, unless it needs none or has one, whose end requeues the block.
    fn start_task(&mut self, view: ClusterView, id: BlockId) -> Result<(), StartError> {
        let is_idle = |_: &Block| !self.redundancy.tasks.contains_key(&id);
        let Some(block) = view.blocks().get_complete(id).filter(is_idle) else { return Ok(()) };
        let Some(defect) = self.find_defect(view, block) else { return Ok(()) };
        let mut sources = self.find_responsive_hosts(view, id);
        sources.retain(|&host| {
            defect != Defect::ExcessReplicas || !view.datanodes[host].is_decommissioning
        });
        let source = self.redundancy.choose_source(id, &sources)?;
        let target = if defect == Defect::ExcessReplicas {
            if self.find_excess_hosts(view, block, source).is_empty() {
                return Err(StartError::NoCandidates);
            }
            self.commands.get_pending(source).verify.push(id.0);
            None
        } else {
            let host = self.choose_target(view, block, defect).ok_or(StartError::NoCandidates)?;
            let (replica, target) = (block.to_replica(), view.datanodes[host].id.clone());
            self.commands.get_pending(source).copy.push(CopyCommand { replica, target });
            Some(host)
        };
        self.redundancy.tasks.insert(id, Task { source, target, started_ms: view.now.uptime_ms });
        Ok(())
    }

    /// Chooses the datanode to copy `block` to. The copy replaces any bad replica on that datanode.
    fn choose_target(&self, view: ClusterView, block: Block, defect: Defect) -> Option<HostId> {
        let datanodes = view.datanodes;
        let good_hosts = self.block_map.iter_good_hosts(block.id);
        let existing: Vec<_> =
            good_hosts.filter(|&host| !datanodes[host].is_decommissioning).collect();
        let is_allowed = |host: HostId| {
            view.is_responsive(host)
                && !self.commands.is_deleting(host, block.id)
                && (defect != Defect::SingleRack
                    || datanodes.count_in_same_rack(&existing, host) == 0)
        };
        let replication = existing.len() + 1;
        let request = placement::Request { replication, existing: &existing, ..Default::default() };
        datanodes.choose_targets(request, is_allowed, block.length, view.now).pop()
    }

    /// Records that `host` verified `replica`. If `is_active`, invalidates the excess replicas.
    pub fn record_verified(
        &mut self,
        view: ClusterView,
        host: HostId,
        replica: Replica,
        is_active: bool,
    ) {
        let id = BlockId(replica.block_id);
        let block = view.blocks().get_complete(id).filter(|block| block.to_replica() == replica);
        if block.is_some() && self.block_map.get_locations(id).corrupt_hosts.contains(&host) {
            self.block_map.add_replica(view.blocks(), host, replica);
        }
        if !self.redundancy.remove_task(id, |task| task.source == host && task.target.is_none()) {
            return;
        }
        self.redundancy.failed_sources.remove(&id);
        if let Some(block) = block.filter(|_| is_active && !is_any_datanode_reporting(view)) {
            for excess_host in self.find_excess_hosts(view, block, host) {
                self.block_map.invalidate_replica(block, excess_host);
            }
        }
        self.enqueue_block(view, id);
    }

    /// Returns the replicas of `block` that can be deleted if the one on `verified` is intact. Only
    /// replicas on responsive datanodes count as retained.
    fn find_excess_hosts(&self, view: ClusterView, block: Block, verified: HostId) -> Vec<HostId> {
        let Locations { good_hosts: mut retained, corrupt_hosts, stale_hosts } =
            self.block_map.get_locations(block.id);
        retained.retain(|&host| is_available(view, host));
        if !retained.contains(&verified) || retained.len() < get_attainable_replication(view, block)
        {
            return Vec::new();
        }
        let (mut excess_hosts, datanodes) = ([corrupt_hosts, stale_hosts].concat(), view.datanodes);
        while retained.len() > block.replication.into() {
            let removed_host = retained.iter().copied().filter(|&host| host != verified);
            let removed_host = removed_host.max_by_key(|&host| {
                (datanodes.count_in_same_rack(&retained, host), datanodes[host].usage.used_bytes)
            });
            excess_hosts.extend(removed_host);
            retained.retain(|&host| Some(host) != removed_host);
        }
        excess_hosts
    }

    /// Whether the decommissioning `host` can be stopped without reducing any block's redundancy.
    pub fn is_decommissioned(&mut self, view: ClusterView, host: HostId) -> bool {
        let (block_map, node) = (&self.block_map, &view.datanodes[host]);
        // The replicas of a reporting or dead datanode are unknown.
        if node.phase == Phase::Reporting
            || node.is_dead() && block_map.stats.missing_count > 0
            || block_map.iter_open(view).any(|open_block| open_block.get_pipeline().contains(&host))
        {
            return false;
        }
        let is_retained = |&other: &HostId| is_available(view, other);
        let depends_on_host = |block: Block| {
            let good_hosts = block_map.iter_good_hosts(block.id);
            if good_hosts.clone().next().is_none() {
                // Bad replicas are never copied, and no other replica remains.
                return block_map.get_locations(block.id).into_hosts().any(|other| other == host);
            }
            good_hosts.clone().any(|other| other == host)
                && good_hosts.filter(is_retained).count() < get_attainable_replication(view, block)
        };
        let available: Vec<_> = view.datanodes.iter_hosts().filter(is_retained).collect();
        let is_cached = self.redundancy.decommissioned_hosts.get(&host) == Some(&available);
        let is_decommissioned = block_map.stats.missing_count == 0 && is_cached
            || !view.blocks().iter_complete().any(depends_on_host);
        self.redundancy.decommissioned_hosts.extend(is_decommissioned.then_some((host, available)));
        is_decommissioned
    }
}

/// Whether a full block report is in progress, so that the block map may lack existing replicas.
fn is_any_datanode_reporting(view: ClusterView) -> bool {
    view.datanodes.iter().any(|node| node.phase == Phase::Reporting && !node.is_stale(view.now))
}

fn is_available(view: ClusterView, host: HostId) -> bool {
    view.is_responsive(host) && !view.datanodes[host].is_decommissioning
}

/// Returns the replication factor of `block`, limited by the number of in-service datanodes.
fn get_attainable_replication(view: ClusterView, block: Block) -> usize {
    usize::from(block.replication).min(view.datanodes.count_in_service()).max(1)
}
