//! The sort and shuffle: from a mapper's `emit` to a reducer's `reduce`, in bounded memory.
//!
//! ```text
//! emit → hot-key table → sort buffer → runs → key ranges → merge → reduce
//!        └────────── Collector ──────────┘
//! ```
//!
//! A run is the sorted output of one spill, with one segment per partition. Unlike Hadoop, a map
//! task does not merge its spills. All tasks share a process, so each reducer merges its segment
//! of every run directly, which saves one write of each record.

mod buffer;
mod collector;
mod comparator;
mod cursor;
mod fingerprint;
mod hot_keys;
mod map_outputs;
mod merge;
mod prefetch_queue;
mod radix;
mod ranges;
mod record;
mod run;
#[cfg(test)]
mod tests;

pub use buffer::SortBuffer;
pub use collector::{Collector, SpillPlan};
pub use comparator::{GroupingComparator, SortComparator};
pub use cursor::FILE_READ_BYTES;
pub use map_outputs::MapOutputs;
pub use merge::{Group, MAX_FAN_IN};
pub use ranges::{KeyRanges, limit_fan_in};
pub use run::{Run, RunBudget, Segment, SpillFile};
