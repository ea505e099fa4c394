//! Divides files into input splits, one per map, exactly as `FileInputFormat.getSplits` does.
//!
//! The computation uses only lengths, so the job engine and the simulator share it.

use std::cmp::Reverse;
use std::num::NonZeroU64;
use std::ops::Range;

/// The maximum number of splits per job, so that a mistyped split size cannot exhaust memory.
pub const MAX_SPLITS: usize = 1_000_000;

/// The maximum size of a file's last split relative to the split size; avoids a tiny last task.
pub const SPLIT_SLOP: f64 = 1.1;

/// The bounds of the split size. Within them, the split size is the file's block size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SplitLimits {
    /// `mapreduce.input.fileinputformat.split.minsize`, which takes precedence over `max_bytes`.
    pub min_bytes: u64,
    /// `mapreduce.input.fileinputformat.split.maxsize`.
    pub max_bytes: u64,
}

impl Default for SplitLimits {
    fn default() -> Self {
        Self { min_bytes: 1, max_bytes: u64::MAX }
    }
}

impl SplitLimits {
    /// Returns the limits of the old `mapred` API, which streaming uses: the maximum is the goal
    /// size, `total_bytes / maps`.
    pub fn with_goal_size(self, map_count: NonZeroU64, total_bytes: u64) -> Self {
        Self { max_bytes: total_bytes / map_count, ..self }
    }

    /// Returns the split size for a file with `block_size`.
    pub fn compute_split_size(self, block_size: u64) -> NonZeroU64 {
        let size = self.min_bytes.max(self.max_bytes.min(block_size));
        NonZeroU64::new(size).unwrap_or(NonZeroU64::MIN)
    }
}

/// Returns the byte ranges of a file's splits, in file order. An empty file has one empty split.
///
/// Pass [`NonZeroU64::MAX`] as `split_size` for a file that is not splittable.
pub fn compute_splits(
    file_length: u64,
    split_size: NonZeroU64,
) -> impl Iterator<Item = Range<u64>> {
    let size = split_size.get();
    let split_at = move |start: u64| {
        // The ratio is floating-point, as in Hadoop: integers round some lengths differently.
        let is_last = (file_length - start) as f64 / size as f64 <= SPLIT_SLOP;
        start..if is_last { file_length } else { start + size }
    };
    std::iter::successors(Some(split_at(0)), move |previous_split| {
        (previous_split.end < file_length).then(|| split_at(previous_split.end))
    })
}

/// Sorts `splits` into task order: a stable sort by descending `get_length`.
pub fn sort_largest_first<S>(splits: &mut [S], get_length: impl Fn(&S) -> u64) {
    splits.sort_by_key(|split| Reverse(get_length(split)));
}

/// An offset that is in no block of the file.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum OffsetError {
    /// The offset is past the last block.
    #[error("Offset {offset} is outside of file (0..{last})")]
    PastEnd {
        /// The requested offset.
        offset: u64,
        /// The file's last valid offset.
        last: u64,
    },
    /// The file is empty.
    #[error("Offset {0} is outside of file, which is empty")]
    Empty(u64),
}

/// Returns the index of the block that contains `offset`. `blocks` must be in file order, and
/// `get_range` returns a block's byte range.
pub fn find_block_index<B>(
    blocks: &[B],
    offset: u64,
    get_range: impl Fn(&B) -> Range<u64>,
) -> Result<usize, OffsetError> {
    let index = blocks.partition_point(|block| get_range(block).end <= offset);
    if blocks.get(index).is_some_and(|block| get_range(block).contains(&offset)) {
        return Ok(index);
    }
    Err(match blocks.last().and_then(|block| get_range(block).end.checked_sub(1)) {
        Some(last) => OffsetError::PastEnd { offset, last },
        None => OffsetError::Empty(offset),
    })
}
