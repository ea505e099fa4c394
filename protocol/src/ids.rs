//! The cluster-wide ids of blocks and inodes.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A block's id. It displays as in Hadoop: `blk_1073741825`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct BlockId(pub u64);

/// A block's version. A replica with an older stamp is stale.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct GenerationStamp(pub u64);

/// The id of a file or directory, which a rename preserves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct InodeId(pub u64);

impl BlockId {
    /// Whether the id is in the range that a namenode can allocate.
    pub fn is_valid(self) -> bool {
        self.0 < 1 << 62
    }
}

impl fmt::Display for BlockId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The id of a striped block group is negative.
        write!(f, "blk_{}", self.0.cast_signed())
    }
}

impl fmt::Display for GenerationStamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Display for InodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
