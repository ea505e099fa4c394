//! In-mapper combining: a hash table that combines the values of frequent keys before the sort.
//! Hadoop combines only after sorting.
//!
//! Entries are stored in insertion order, which keeps the most frequent keys adjacent in memory.
//! A linearly probed array of 32-bit slots indexes them.
//!
//! While the table is small, a free slot stores the hash of the last key whose probe ended there,
//! and a key is admitted only if it matches that hash. Keys that rarely repeat therefore go to the
//! sort buffer, and the table stays in the CPU cache. A large table admits every key.

use std::hint::select_unpredictable;

use super::fingerprint::{Fingerprint, HashedKey};
use crate::cache::{allocate_huge_vec, prefetch};

const INITIAL_SLOT_COUNT: usize = 512;
const MAX_SMALL_SLOT_COUNT: usize = 16 << 10;
/// The maximum size of `long_keys` in a small table. Long keys use more cache and sort more slowly.
const MAX_SMALL_LONG_KEY_BYTES: usize = 64 << 10;
/// The maximum length of a key in the table. Longer keys are combined after the sort.
const MAX_KEY_BYTES: usize = 64 << 10;

/// The flag of an occupied slot, which also holds 8 bits of its key's hash and its entry index. A
/// free slot holds 31 bits of a hash.
const OCCUPIED_BIT: u32 = 1 << 31;
const ENTRY_INDEX_MASK: u32 = (1 << 23) - 1;

/// The running totals of frequent keys.
pub struct HotKeyTable<T> {
    /// The hash slots. Their count is a power of two, and the load factor is at most 0.5.
    slots: Vec<u32>,
    entries: Vec<Entry<T>>,
    /// The concatenated keys that are not inline in their fingerprints.
    long_keys: Vec<u8>,
}

/// A key and its total, aligned so that an entry with an integer total fits in one cache line.
#[repr(align(32))]
struct Entry<T> {
    fingerprint: Fingerprint,
    /// A long key's offset in `long_keys`.
    key_start: usize,
    total: T,
}

/// The result of [`HotKeyTable::find`].
pub enum Lookup<'a, T> {
    Occupied(&'a mut T),
    /// The key is absent, and may be inserted at this slot index.
    Vacant(usize),
    NotAdmitted,
}

impl<T> Default for HotKeyTable<T> {
    fn default() -> Self {
        Self { slots: vec![0; INITIAL_SLOT_COUNT], entries: Vec::new(), long_keys: Vec::new() }
    }
}

impl<T> HotKeyTable<T> {
    /// Whether the table has at most `MAX_SMALL_SLOT_COUNT` slots, so lookups need no prefetching.
    #[inline(always)]
    pub fn is_small(&self) -> bool {
        self.slots.len() <= MAX_SMALL_SLOT_COUNT
    }

    #[inline(always)]
    pub fn prefetch_slot(&self, key: HashedKey) {
        prefetch(&self.slots, self.wrap_index(key.hash as usize));
    }

    /// Prefetches the entry of `key`. Call it after `prefetch_slot`.
    #[inline(always)]
    pub fn prefetch_entry(&self, key: HashedKey) {
        prefetch(&self.entries, self.predict_entry_index(key));
    }

    /// Prefetches the stored bytes of the long key `key`. Call it after `prefetch_entry`.
    #[inline]
    pub fn prefetch_long_key(&self, key: HashedKey) {
        if let Some(entry) = self.entries.get(self.predict_entry_index(key)) {
            let last_offset = key.fingerprint.key_length() - 1;
            for offset in [0, last_offset / 2, last_offset] {
                prefetch(&self.long_keys, entry.key_start + offset);
            }
        }
    }

    #[inline(always)]
    pub fn find(&mut self, key: HashedKey, key_bytes: &[u8]) -> Lookup<'_, T> {
        let mut slot_index = self.wrap_index(key.hash as usize);
        loop {
            let slot = self.slots[slot_index];
            if slot & !ENTRY_INDEX_MASK == compute_tag(key) {
                let entry_index = (slot & ENTRY_INDEX_MASK) as usize;
                let Entry { fingerprint, key_start, .. } = self.entries[entry_index];
                if fingerprint == key.fingerprint
                    && (fingerprint.is_inline()
                        || self.long_keys[key_start..].starts_with(key_bytes))
                {
                    return Lookup::Occupied(&mut self.entries[entry_index].total);
                }
            } else if slot & OCCUPIED_BIT == 0 {
                self.slots[slot_index] = (key.hash >> 33) as u32;
                let is_admitted = slot == self.slots[slot_index] || !self.is_small();
                let can_insert = is_admitted && key_bytes.len() <= MAX_KEY_BYTES;
                return if can_insert { Lookup::Vacant(slot_index) } else { Lookup::NotAdmitted };
            }
            slot_index = self.wrap_index(slot_index + 1);
        }
    }

    /// Inserts `key` at the `slot_index` that [`find`](Self::find) returned. Call
    /// [`try_grow`](Self::try_grow) next.
    #[inline]
    pub fn insert(&mut self, slot_index: usize, key: HashedKey, key_bytes: &[u8], total: T) {
        self.slots[slot_index] = compute_tag(key) | self.entries.len() as u32;
        let (fingerprint, key_start) = (key.fingerprint, self.long_keys.len());
        self.entries.push(Entry { fingerprint, key_start, total });
        if !fingerprint.is_inline() {
            self.long_keys.extend_from_slice(key_bytes);
        }
    }

    /// Grows the table if its load requires it. Returns `false` if the table would exceed
    /// `limit_bytes`, and so must be drained.
    #[inline]
    pub fn try_grow(&mut self, limit_bytes: usize) -> bool {
        let needs_growth = self.entries.len() * 2 >= self.slots.len()
            || self.is_small() && self.long_keys.len() > MAX_SMALL_LONG_KEY_BYTES;
        let slot_bytes = size_of_val(&*self.slots) << u32::from(needs_growth);
        let total_bytes = slot_bytes + size_of_val(&*self.entries) + self.long_keys.len();
        let is_within_limit =
            total_bytes <= limit_bytes && self.entries.len() <= ENTRY_INDEX_MASK as usize;
        if is_within_limit && needs_growth {
            self.grow(limit_bytes);
        }
        is_within_limit
    }

    /// Removes all entries, calling `visit_entry` with each key and its total.
    pub fn drain(&mut self, mut visit_entry: impl FnMut(&[u8], &T)) {
        for Entry { fingerprint, key_start, total } in self.entries.drain(..) {
            let inline_key = fingerprint.to_bytes();
            let key_bytes =
                if fingerprint.is_inline() { &inline_key } else { &self.long_keys[key_start..] };
            visit_entry(&key_bytes[..fingerprint.key_length()], &total);
        }
        self.slots.fill(0);
        self.long_keys.clear();
    }

    /// Rehashes in insertion order, so the oldest and most frequent keys get the shortest probes.
    #[cold]
    fn grow(&mut self, limit_bytes: usize) {
        if self.slots.len() == MAX_SMALL_SLOT_COUNT {
            move_to_huge_pages(&mut self.entries, limit_bytes);
            move_to_huge_pages(&mut self.long_keys, limit_bytes);
        }
        let slot_count = 2 * self.slots.len();
        self.slots = allocate_huge_vec(slot_count);
        self.slots.resize(slot_count, 0);
        for (entry_index, entry) in (0..).zip(&self.entries) {
            let key = entry.fingerprint.to_hashed();
            let mut slot_index = self.wrap_index(key.hash as usize);
            while self.slots[slot_index] != 0 {
                slot_index = self.wrap_index(slot_index + 1);
            }
            self.slots[slot_index] = compute_tag(key) | entry_index;
        }
    }

    #[inline(always)]
    fn wrap_index(&self, slot_index: usize) -> usize {
        slot_index & (self.slots.len() - 1)
    }

    /// Predicts the key's entry index without a branch. Most probes end at the first or second
    /// slot.
    #[inline(always)]
    fn predict_entry_index(&self, key: HashedKey) -> usize {
        let get_slot = |step| self.slots[self.wrap_index((key.hash as usize).wrapping_add(step))];
        let is_first_slot = get_slot(0) & !ENTRY_INDEX_MASK == compute_tag(key);
        let predicted_slot = select_unpredictable(is_first_slot, get_slot(0), get_slot(1));
        (predicted_slot & ENTRY_INDEX_MASK) as usize
    }
}

#[inline(always)]
fn compute_tag(key: HashedKey) -> u32 {
    (OCCUPIED_BIT | (key.hash >> 32) as u32) & !ENTRY_INDEX_MASK
}

fn move_to_huge_pages<T>(items: &mut Vec<T>, capacity_bytes: usize) {
    let old_items = std::mem::replace(items, allocate_huge_vec(capacity_bytes / size_of::<T>()));
    items.extend(old_items);
}
