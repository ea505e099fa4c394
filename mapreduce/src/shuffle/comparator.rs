//! A job's custom comparators, which take encoded keys.

use std::cmp::Ordering;
use std::sync::Arc;

/// A custom key comparator. Without one, keys sort bytewise by their cached prefixes.
pub type SortComparator = Arc<dyn Fn(&[u8], &[u8]) -> Ordering + Send + Sync>;

/// Returns whether two keys go to the same call of the reducer.
pub type GroupingComparator = dyn Fn(&[u8], &[u8]) -> bool + Send + Sync;
