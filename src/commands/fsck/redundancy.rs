//! The live and expected numbers of replicas or internal blocks of a block.

use std::collections::HashSet;
use std::fmt;

use mini_dfs_client::FileStatus;
use mini_dfs_protocol::messages::{ErasureCodingPolicy, LocatedBlock};

/// The redundancy scheme of a file's blocks.
#[derive(Clone, Copy)]
pub enum Redundancy<'a> {
    /// Each block is replicated, with the contained replication factor.
    Replicated(u64),
    /// Each block is a group of internal blocks.
    Striped(&'a ErasureCodingPolicy),
}

impl<'a> From<&'a FileStatus> for Redundancy<'a> {
    fn from(file: &'a FileStatus) -> Self {
        let policy = file.erasure_coding_policy.as_deref();
        policy.map_or(Self::Replicated(file.replication.into()), Self::Striped)
    }
}

impl Redundancy<'_> {
    /// Returns the number of replicas or internal blocks that a healthy block has.
    pub fn count_expected(self, located_block: &LocatedBlock) -> u64 {
        match self {
            Self::Replicated(replication) => replication,
            Self::Striped(policy) => {
                let (data_count, parity_count) =
                    policy.count_internal_blocks(located_block.block.num_bytes());
                data_count + parity_count
            }
        }
    }

    /// Returns the number of racks that a block should span, in a cluster that has enough.
    pub fn count_expected_racks(self, located_block: &LocatedBlock) -> u64 {
        match self {
            Self::Replicated(replication) => replication.min(2),
            Self::Striped(_) => self.count_expected(located_block),
        }
    }

    /// Whether the block has fewer replicas or internal blocks than a read requires.
    pub fn is_lost(self, located_block: &LocatedBlock) -> bool {
        let min_count = match self {
            Self::Replicated(_) => 1,
            Self::Striped(policy) => {
                policy.count_internal_blocks(located_block.block.num_bytes()).0
            }
        };
        count_live(located_block) < min_count
    }
}

/// Returns the number of live replicas, or of distinct internal blocks.
pub fn count_live(located_block: &LocatedBlock) -> u64 {
    match &located_block.block_indices {
        _ if located_block.corrupt => 0,
        Some(indices) => indices.iter().collect::<HashSet<_>>().len() as u64,
        None => located_block.locations.len() as u64,
    }
}

impl fmt::Display for Redundancy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Replicated(replication) => write!(f, "replicated: replication={replication}"),
            Self::Striped(policy) => write!(f, "erasure-coded: policy={}", policy.name()),
        }
    }
}
