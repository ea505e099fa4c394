//! Executes the namenode's commands on a [`ReplicaStore`] and builds block reports, with no socket
//! or thread.

use std::io;

use mini_dfs_protocol::cluster::{
    self, BlockReportRequest, HeartbeatResponse, InitReplicaRecovery, MAX_REPORT_REPLICAS,
    ReplicaRecoveryInfo, StorageReport,
};
use mini_dfs_protocol::{BlockId, GenerationStamp};

use crate::error::{DatanodeError, Result};
use crate::store::{Replica, ReplicaStore, VerifyResult};

/// A command that may be slow, and can run concurrently with others.
#[derive(Clone, Copy, Debug)]
pub enum DatanodeCommand {
    /// Block recovery, step 1: stops the writer and reports the replica's state.
    InitRecovery(InitReplicaRecovery),
    /// Block recovery, step 2: finalizes the replica at the agreed length and generation stamp.
    Finalize(cluster::Replica),
    /// Verifies all of a replica's checksums.
    Verify(BlockId),
}

/// Returns the commands in `response` other than deletions and copies.
pub fn extract_commands(response: &HeartbeatResponse) -> impl Iterator<Item = DatanodeCommand> {
    let init = response.init_recovery.iter().copied().map(DatanodeCommand::InitRecovery);
    let finalize = response.finalize.iter().copied().map(DatanodeCommand::Finalize);
    let verify = response.verify.iter().copied().map(BlockId).map(DatanodeCommand::Verify);
    init.chain(finalize).chain(verify)
}

/// Deletes the replicas of `ids`. If a deletion fails, that replica is reported after a restart.
pub fn delete_replicas(store: &ReplicaStore, ids: &[u64]) {
    for id in ids.iter().copied().map(BlockId) {
        if let Err(error) = store.delete_replica(id) {
            tracing::warn!("cannot delete {id}: {error}");
        }
    }
}

/// Executes `command`. The report must pass through [`remove_stale_replicas`] when it is sent.
pub fn execute_command(store: &ReplicaStore, command: DatanodeCommand) -> BlockReportRequest {
    let verify_replica = |id| build_verify_report(id, store.verify_replica(id, |_| true));
    let mut report = BlockReportRequest::default();
    let (id, result) = match command {
        DatanodeCommand::Verify(id) => return verify_replica(id),
        DatanodeCommand::InitRecovery(InitReplicaRecovery { block_id, recovery_stamp }) => {
            let (id, stamp) = (BlockId(block_id), GenerationStamp(recovery_stamp));
            let info = store.init_replica_recovery(id, stamp).map(|state| ReplicaRecoveryInfo {
                block_id,
                recovery_stamp,
                replica: state.map(|state| to_wire_replica(state.replica, state.replica_length)),
                is_intact: state.is_some_and(|state| state.is_intact),
                is_finalized: state.is_some_and(|state| state.replica.length.is_some()),
            });
            (id, info.map(|info| report.recovery_infos.push(info)))
        }
        DatanodeCommand::Finalize(replica) => {
            let Replica { id, stamp, .. } = replica.into();
            let result = store.finalize_replica(id, GenerationStamp(0)..=stamp, replica.length);
            (id, result.map(|_| report.stored.push(replica)))
        }
    };
    if let Err(error) = result {
        tracing::warn!("cannot recover {id}: {error}");
        report.failed.push(id.0);
        if error.is_corruption() {
            report.corrupt = verify_replica(id).corrupt;
        }
    }
    report
}

/// Removes from `report` the stored replicas that have changed since it was built.
pub fn remove_stale_replicas(
    store: &ReplicaStore,
    mut report: BlockReportRequest,
) -> BlockReportRequest {
    let is_current = |replica: Replica| store.get_durable(replica.id) == Some(replica);
    report.stored.retain(|&replica| is_current(replica.into()));
    report
}

/// Builds an incremental block report of `replicas`.
pub fn build_incremental_report(replicas: &[Replica]) -> BlockReportRequest {
    let mut report = BlockReportRequest::default();
    for &replica in replicas {
        match replica.length {
            Some(length) => report.stored.push(to_wire_replica(replica, length)),
            None => report.unfinalized.push(replica.id.0),
        }
    }
    report
}

/// Builds the pages of the full block report that follows a registration.
pub fn build_full_report(replicas: &[Replica]) -> impl Iterator<Item = BlockReportRequest> {
    let page_count = replicas.len().div_ceil(MAX_REPORT_REPLICAS).max(1);
    let replicas = replicas.chunks(MAX_REPORT_REPLICAS).chain([&[][..]]);
    (1..=page_count).zip(replicas).map(move |(page, replicas)| BlockReportRequest {
        ends_full_report: page == page_count,
        ..build_incremental_report(replicas)
    })
}

/// Returns the capacity and usage of `store`.
pub fn get_usage(store: &ReplicaStore) -> io::Result<StorageReport> {
    let space = store.get_space()?;
    Ok(StorageReport {
        capacity_bytes: space.capacity_bytes,
        used_bytes: store.used_bytes(),
        remaining_bytes: space.available_bytes,
        replica_count: store.count_replicas() as u32,
        volume_id: space.volume_id,
    })
}

/// Builds the block report for the verification `result` of the replica of `id`.
pub fn build_verify_report(id: BlockId, result: VerifyResult) -> BlockReportRequest {
    let mut report = BlockReportRequest::default();
    let to_finalized = |replica: Replica| to_wire_replica(replica, replica.length.unwrap_or(0));
    match result {
        VerifyResult::Valid(replica) => report.verified.push(to_finalized(replica)),
        VerifyResult::Corrupt(replica) => report.corrupt.push(to_finalized(replica)),
        VerifyResult::Unknown => report.failed.push(id.0),
    }
    report
}

/// Passes the first `length` bytes of `replica` to `sink`, verified, for another store's
/// [`CopyWriter`](crate::store::CopyWriter). Every slice but the last consists of whole chunks.
pub fn export_replica(
    store: &ReplicaStore,
    replica: Replica,
    length: u64,
    mut sink: impl FnMut(&[u8]) -> io::Result<()>,
) -> Result<()> {
    let mut reader = store.open_reader(replica.id, replica.stamp, 0..length)?;
    if reader.stamp() != replica.stamp {
        let (block, stamp) = (replica.id, reader.stamp());
        return Err(DatanodeError::StampMismatch { block, stamp, expected: replica.stamp });
    }
    let mut bytes = Vec::new();
    while reader.read_next_verified(&mut bytes)? {
        sink(&bytes)?;
    }
    Ok(())
}

fn to_wire_replica(replica: Replica, length: u64) -> cluster::Replica {
    cluster::Replica { block_id: replica.id.0, generation_stamp: replica.stamp.0, length }
}

impl From<cluster::Replica> for Replica {
    fn from(replica: cluster::Replica) -> Self {
        let (id, stamp) = (BlockId(replica.block_id), GenerationStamp(replica.generation_stamp));
        Self { id, stamp, length: Some(replica.length) }
    }
}
