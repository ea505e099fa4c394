//! At-most-once execution of non-idempotent calls: HDFS's `RetryCache`.
//!
//! The cache maps a call's id to its encoded response. An entry is logged with the call's edits, so
//! a client that retries after a namenode restart receives the same response. Unlike HDFS, the
//! image contains the entries too, and only successful calls that made an edit are cached.

use std::collections::VecDeque;

use ecow::EcoVec;
use hashbrown::HashMap;
use serde::{Deserialize, Serialize};

const EXPIRY_MS: u64 = 10 * 60 * 1000;
/// The cache's capacity. Only in-flight calls are retried, and their entries are the most recent.
const MAX_ENTRIES: usize = 100_000;
const MAX_RESPONSE_BYTES: usize = 8 << 20;

/// Identifies a call across its retries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CallId {
    /// The client id in the RPC header.
    pub client_id: [u8; 16],
    /// The call id in the RPC header.
    pub call_id: i32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CachedResponse {
    /// The wall-clock time of the call.
    pub created_ms: u64,
    pub body: EcoVec<u8>,
}

impl CachedResponse {
    fn is_expired(&self, now_ms: u64) -> bool {
        now_ms.saturating_sub(self.created_ms) > EXPIRY_MS
    }
}

#[derive(Debug, Default)]
pub struct RetryCache {
    /// The cached responses, in insertion order.
    entries: VecDeque<(CallId, CachedResponse)>,
    /// The index in `entries` of each call's latest entry, plus `evicted_count`.
    indices: HashMap<CallId, u64>,
    evicted_count: u64,
    response_bytes: usize,
}

impl RetryCache {
    pub fn get(&self, id: CallId, now_ms: u64) -> Option<&[u8]> {
        let (_, response) = &self.entries[(self.indices.get(&id)? - self.evicted_count) as usize];
        (!response.is_expired(now_ms)).then_some(&response.body)
    }

    pub fn insert(&mut self, id: CallId, response: CachedResponse) {
        while let Some((oldest_id, oldest_response)) = self.entries.front()
            && (self.is_full() || oldest_response.is_expired(response.created_ms))
        {
            if self.indices.get(oldest_id) == Some(&self.evicted_count) {
                self.indices.remove(oldest_id);
            }
            self.response_bytes -= oldest_response.body.len();
            self.entries.pop_front();
            self.evicted_count += 1;
        }
        self.response_bytes += response.body.len();
        self.indices.insert(id, self.evicted_count + self.entries.len() as u64);
        self.entries.push_back((id, response));
    }

    fn is_full(&self) -> bool {
        self.entries.len() >= MAX_ENTRIES || self.response_bytes >= MAX_RESPONSE_BYTES
    }

    /// Returns a copy for writing an image. It supports only [`iter`](Self::iter).
    pub fn clone_entries(&self) -> Self {
        Self { entries: self.entries.clone(), ..Self::default() }
    }

    pub fn iter(&self) -> impl Iterator<Item = &(CallId, CachedResponse)> {
        self.entries.iter()
    }

    pub fn check_invariants(&self) {
        assert_eq!(self.response_bytes, self.iter().map(|(_, response)| response.body.len()).sum());
        let indices = self.iter().map(|&(id, _)| id).zip(self.evicted_count..);
        assert_eq!(self.indices, indices.collect());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn full_cache_evicts_oldest_entry() {
        let to_call_id = |number| CallId { client_id: [0; 16], call_id: number };
        for (response_bytes, capacity) in [(0, MAX_ENTRIES as i32), (1 << 20, 8)] {
            let mut cache = RetryCache::default();
            for number in 0..=capacity {
                let body = vec![0; response_bytes].into();
                cache.insert(to_call_id(number), CachedResponse { created_ms: 0, body });
            }
            cache.check_invariants();
            let is_cached = |number| cache.get(to_call_id(number), 0).is_some();
            assert_eq!([0, 1, capacity].map(is_cached), [false, true, true]);
        }
    }
}
