//! Block recovery: finalizes the last block of a file whose writer failed, or that is truncated.
//!
//! An attempt has a new generation stamp and two steps, HDFS's `initReplicaRecovery` and
//! `updateReplicaUnderRecovery`. First the datanodes stop the writer and report their replicas;
//! then those with enough bytes finalize theirs at one length. An attempt that cannot guarantee
//! every acknowledged byte changes nothing and is retried.
//!
//! Unlike HDFS, the namenode coordinates both steps, so there is no primary datanode. The
//! namenode's lease on the file is persistent, so recovery resumes after a restart.

use std::collections::{BTreeMap, BTreeSet};

use mini_dfs_protocol::cluster::{InitReplicaRecovery, Replica, ReplicaRecoveryInfo};
use mini_dfs_protocol::{BlockId, GenerationStamp, InodeId};
use mini_dfs_scheduler::topology::HostId;

use super::under_construction::{BlockUnderConstruction, RecoveryInfos};
use super::{BlockManager, ClusterView};
use crate::namespace::{Block, Edit, StoredBlocks};

/// The timeout of a recovery step, which then proceeds without the pending datanodes.
const STEP_TIMEOUT_MS: u64 = 30_000;
const RETRY_DELAY_MS: u64 = 3000;
/// The limit on concurrent attempts per datanode. After a crash, a datanode must read each replica
/// completely within `STEP_TIMEOUT_MS`.
const MAX_ATTEMPTS_PER_DATANODE: usize = 16;

/// The file to close after a finished recovery, and the edits to apply before that.
type RecoveryResult = (InodeId, Vec<Edit>);

#[derive(Debug, Default)]
pub struct Recoveries {
    attempts: BTreeMap<BlockId, Attempt>,
    /// The uptime at each block's first attempt.
    started_at_ms: BTreeMap<BlockId, u64>,
}

#[derive(Debug)]
struct Attempt {
    stamp: GenerationStamp,
    step: Step,
    step_started_ms: u64,
    /// The datanodes that have not responded to `step`.
    pending_hosts: BTreeSet<HostId>,
}

#[derive(Debug)]
enum Step {
    Initializing(RecoveryInfos),
    Finalizing { length: u64, has_finalized_replica: bool },
    Failed,
}

impl Attempt {
    fn is_active(&self) -> bool {
        !matches!(self.step, Step::Failed)
    }
}

impl Recoveries {
    /// Returns whether `replica` is the result of an attempt's second step.
    pub fn record_finalized(&mut self, host: HostId, replica: Replica) -> bool {
        if let Some(attempt) = self.attempts.get_mut(&BlockId(replica.block_id))
            && let Step::Finalizing { length, has_finalized_replica } = &mut attempt.step
            && (attempt.stamp.0, *length) == (replica.generation_stamp, replica.length)
        {
            *has_finalized_replica = true;
            attempt.pending_hosts.remove(&host);
            return true;
        }
        false
    }

    /// Returns whether an attempt for block `id` was waiting for `host`.
    pub fn record_failure(&mut self, host: HostId, id: BlockId) -> bool {
        self.attempts.get_mut(&id).is_some_and(|attempt| attempt.pending_hosts.remove(&host))
    }

    pub fn remove_host(&mut self, host: HostId) {
        self.attempts.values_mut().for_each(|attempt| _ = attempt.pending_hosts.remove(&host));
    }

    fn count_attempts(&self, host: HostId) -> usize {
        self.attempts.values().filter(|attempt| attempt.pending_hosts.contains(&host)).count()
    }

    pub fn check_invariants(&self, view: ClusterView) {
        for attempt in self.attempts.values() {
            assert!(attempt.stamp < view.namespace.next_ids().stamp);
            assert!(attempt.is_active() || attempt.pending_hosts.is_empty());
        }
    }
}

impl BlockManager {
    /// Whether block `id` has an attempt that is active, or that failed within `RETRY_DELAY_MS`.
    pub fn has_recovery_attempt(&self, id: BlockId) -> bool {
        self.recoveries.attempts.contains_key(&id)
    }

    pub fn count_active_recoveries(&self) -> usize {
        self.recoveries.attempts.values().filter(|attempt| attempt.is_active()).count()
    }

    /// If block `id` has fallback replicas, returns its closed version and their datanodes. The
    /// caller must turn the recovery into a truncation of those replicas to that version.
    pub fn find_fallback(&self, view: ClusterView, id: BlockId) -> Option<(Block, Vec<HostId>)> {
        let open_block = self.block_map.get_open(view, id)?;
        let hosts = Some(open_block.find_fallback_replicas()).filter(|hosts| !hosts.is_empty())?;
        let (stamp, length) = (open_block.record.closed_stamp, open_block.record.closed_length);
        tracing::warn!("{id} lost all pipeline replicas; reverting to closed length {length}");
        Some((Block { stamp, length, ..open_block.block }, hosts))
    }

    /// Starts an attempt for block `id`, unless no datanode is responsive or one has reached
    /// `MAX_ATTEMPTS_PER_DATANODE`. On `true`, the caller must allocate the next generation stamp.
    pub fn start_recovery(&mut self, view: ClusterView, id: BlockId) -> bool {
        let Some(open_block) = self.block_map.get_open(view, id) else { return false };
        let mut pending_hosts = BTreeSet::from_iter(open_block.get_pipeline());
        pending_hosts.retain(|&host| view.is_responsive(host));
        let is_busy = |&host| self.recoveries.count_attempts(host) >= MAX_ATTEMPTS_PER_DATANODE;
        if pending_hosts.is_empty() || pending_hosts.iter().any(is_busy) {
            return false;
        }
        let stamp = view.namespace.next_ids().stamp;
        let command = InitReplicaRecovery { block_id: id.0, recovery_stamp: stamp.0 };
        for &host in &pending_hosts {
            self.commands.get_pending(host).init_recovery.push(command);
        }
        let (step, step_started_ms) = (Step::Initializing(BTreeMap::new()), view.now.uptime_ms);
        self.recoveries.started_at_ms.entry(id).or_insert(step_started_ms);
        self.recoveries
            .attempts
            .insert(id, Attempt { stamp, step, step_started_ms, pending_hosts });
        true
    }

    /// Records a response to the first step. Returns whether an attempt was waiting for it.
    pub fn record_recovery_info(
        &mut self,
        blocks: &StoredBlocks,
        host: HostId,
        info: ReplicaRecoveryInfo,
    ) -> bool {
        let id = BlockId(info.block_id);
        if let Some(attempt) = self.recoveries.attempts.get_mut(&id)
            && let Step::Initializing(infos) = &mut attempt.step
            && attempt.stamp.0 == info.recovery_stamp
            && attempt.pending_hosts.remove(&host)
        {
            infos.insert(host, info);
            let length = info.replica.map_or(0, |replica| replica.length);
            if blocks.get_open_record(id).is_some_and(|record| length < record.closed_length) {
                self.block_map.mark_corrupt(blocks, host, id);
            }
            return true;
        }
        false
    }

    /// Stops waiting for datanodes that are unresponsive or exceed `STEP_TIMEOUT_MS`, and drops
    /// failed attempts after `RETRY_DELAY_MS`. Returns the blocks that still have an attempt.
    pub fn expire_recoveries(&mut self, view: ClusterView) -> Vec<BlockId> {
        let Recoveries { attempts, started_at_ms } = &mut self.recoveries;
        started_at_ms.retain(|&id, _| view.blocks().get_open_record(id).is_some());
        attempts.retain(|_, attempt| {
            let age_ms = view.now.get_elapsed_ms(attempt.step_started_ms);
            attempt
                .pending_hosts
                .retain(|&host| view.is_responsive(host) && age_ms < STEP_TIMEOUT_MS);
            attempt.is_active() || age_ms < RETRY_DELAY_MS
        });
        attempts.keys().copied().collect()
    }

    /// Moves the attempt for block `id` to its next step if no response is pending. Returns `None`
    /// until the recovery is finished.
    pub fn advance_recovery(&mut self, view: ClusterView, id: BlockId) -> Option<RecoveryResult> {
        let Recoveries { attempts, started_at_ms } = &mut self.recoveries;
        attempts
            .get(&id)
            .filter(|attempt| attempt.pending_hosts.is_empty() && attempt.is_active())?;
        let Attempt { stamp, step, mut pending_hosts, .. } = attempts.remove(&id)?;
        let suffix = self.block_map.get_open(view, id)?;
        let BlockUnderConstruction { block, file, record, .. } = suffix;
        let is_truncation_impossible = record.is_truncating
            && suffix.is_corrupt()
            && suffix.find_fallback_replicas().is_empty();
        let elapsed_ms = started_at_ms.get(&id).map_or(0, |&ms| view.now.get_elapsed_ms(ms));
        let mut finish_recovery = |edits| {
            started_at_ms.remove(&id);
            Some((file, edits))
        };
        let step = match step {
            Step::Finalizing { length, has_finalized_replica: true } => {
                let update = Edit::UpdateLastBlock { file, stamp, length, record: record.clone() };
                return finish_recovery(vec![update, Edit::CompleteBlock { id, length }]);
            }
            // The replicas exceed `block.length`, so they stay corrupt. Intact chunks are readable.
            _ if is_truncation_impossible => {
                return finish_recovery(vec![Edit::CompleteBlock { id, length: block.length }]);
            }
            Step::Initializing(infos) => match suffix.choose_length(&infos, elapsed_ms) {
                Some(0) => return finish_recovery(vec![Edit::RemoveLastBlock { file }]),
                Some(length) => {
                    let replica = Block { stamp, length, ..block }.to_replica();
                    let replicas = suffix.iter_current_replicas(&infos);
                    for (host, _) in replicas.filter(|&(_, actual)| actual >= length) {
                        pending_hosts.insert(host);
                        self.commands.get_pending(host).finalize.push(replica);
                    }
                    Step::Finalizing { length, has_finalized_replica: false }
                }
                None => Step::Failed,
            },
            Step::Finalizing { .. } | Step::Failed => Step::Failed,
        };
        attempts.insert(
            id,
            Attempt { stamp, step, step_started_ms: view.now.uptime_ms, pending_hosts },
        );
        None
    }
}
