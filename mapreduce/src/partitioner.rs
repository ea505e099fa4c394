//! The assignment of keys to reduce tasks.

use crate::writable::Key;

/// Selects the reduce task for each key.
pub trait Partitioner<K: ?Sized>: Sync {
    /// Returns the partition of `key`, which must be less than `reducer_count`.
    fn partition(&self, key: &K, reducer_count: u32) -> u32;
}

impl<K: ?Sized, F: Fn(&K, u32) -> u32 + Sync> Partitioner<K> for F {
    fn partition(&self, key: &K, reducer_count: u32) -> u32 {
        self(key, reducer_count)
    }
}

/// Hadoop's default partitioner: the key's hash code, modulo the number of reducers.
#[derive(Clone, Copy, Debug)]
pub struct HashPartitioner;

impl<K: Key + ?Sized> Partitioner<K> for HashPartitioner {
    #[inline]
    fn partition(&self, key: &K, reducer_count: u32) -> u32 {
        (key.hash_code() & i32::MAX) as u32 % reducer_count
    }
}
