//! Map-side aggregation of the values of a key.

use crate::writable::Writable;

/// Aggregates a key's values on the map side, so that less data is sorted and shuffled.
///
/// As in Hadoop, it may be applied to any adjacent values, or to none. It must be associative, and
/// the reducer must produce the same result either way.
pub trait Combiner<K: ?Sized, V: Writable + ?Sized>: Sync {
    /// Adds `value` to `total`, which aggregates the values emitted before it.
    fn combine(&self, key: &K, total: &mut V::Owned, value: &V);
}

/// The combiner type of a job without a combiner.
#[derive(Clone, Copy, Debug)]
pub enum NoCombiner {}

impl<K: ?Sized, V: Writable + ?Sized> Combiner<K, V> for NoCombiner {
    fn combine(&self, _: &K, _: &mut V::Owned, _: &V) {
        match *self {}
    }
}
