//! Delays emitted records while their slots in a large hash table are prefetched.

use super::fingerprint::HashedKey;

/// The queue capacity, chosen so that the first record's slot is cached when the last is added.
const MAX_RECORDS: usize = 128;
const MAX_BYTES: usize = 16 << 10;

/// A batch of records in emission order.
pub struct PrefetchQueue<T> {
    records: Vec<(HashedKey, T)>,
    /// The concatenated keys that are not inline in their fingerprints.
    long_keys: Vec<u8>,
    heap_bytes: usize,
}

impl<T> Default for PrefetchQueue<T> {
    fn default() -> Self {
        Self { records: Vec::new(), long_keys: Vec::new(), heap_bytes: 0 }
    }
}

impl<T> PrefetchQueue<T> {
    /// Adds a record whose `value` owns about `heap_bytes`. Returns `true` if the queue is now
    /// full.
    #[inline(always)]
    pub fn push(&mut self, key: HashedKey, key_bytes: &[u8], value: T, heap_bytes: usize) -> bool {
        if !key.fingerprint.is_inline() {
            self.long_keys.extend_from_slice(key_bytes);
        }
        self.records.push((key, value));
        self.heap_bytes += heap_bytes;
        self.records.len() == MAX_RECORDS || self.long_keys.len() + self.heap_bytes > MAX_BYTES
    }

    #[inline]
    pub fn iter_keys(&self) -> impl Iterator<Item = HashedKey> {
        self.records.iter().map(|record| record.0)
    }

    #[inline]
    pub fn has_long_keys(&self) -> bool {
        !self.long_keys.is_empty()
    }

    #[inline(always)]
    pub fn drain(&mut self, mut visit_record: impl FnMut(HashedKey, &[u8], &T)) {
        let mut long_keys = self.long_keys.as_slice();
        for (key, value) in &self.records {
            let (inline_key, key_bytes);
            if key.fingerprint.is_inline() {
                inline_key = key.fingerprint.to_bytes();
                key_bytes = &inline_key[..key.fingerprint.key_length()];
            } else {
                (key_bytes, long_keys) = long_keys.split_at(key.fingerprint.key_length());
            }
            visit_record(*key, key_bytes, value);
        }
        self.records.clear();
        self.long_keys.clear();
        self.heap_bytes = 0;
    }
}
