//! A k-way merge of sorted cursors (Hadoop's `Merger`) into groups of records with equal keys.
//!
//! Where Hadoop uses a heap, this uses a loser tree. It holds a 128-bit *head* for each cursor: a
//! 13-byte key prefix, the key length and the cursor index. Comparing heads nearly always orders
//! two records without reading them, and orders equal keys by cursor index. With a custom
//! comparator all prefixes are equal, so whole keys are compared.

use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::io;
use std::sync::atomic::{self, AtomicBool};

use super::comparator::{GroupingComparator, SortComparator};
use super::cursor::Cursor;

/// The maximum number of cursors in one merge.
pub const MAX_FAN_IN: usize = u16::MAX as usize;

const HEAD_KEY_BYTES: usize = 13;
/// The head of an exhausted cursor. It sorts after all others.
const EXHAUSTED: u128 = u128::MAX;
const RECORDS_PER_STOP_CHECK: u64 = 1024;

/// A merge in progress.
pub struct Merge<'runs> {
    cursors: Vec<Cursor<'runs>>,
    /// The loser at each inner node of the tree. Cursor `i` is the leaf `cursors.len() + i`.
    losers: Vec<u128>,
    winner: u128,
    /// The length of the prefix that all keys share. Heads start after it.
    shared_bytes: usize,
    /// Whether the winner's record was returned, so that its cursor must advance.
    is_winner_consumed: bool,
    /// The head of the current key's first record.
    group_head: u128,
    /// The value of `record_count` at the start of the current group.
    group_start: u64,
    comparator: Option<&'runs SortComparator>,
    grouping: Option<&'runs GroupingComparator>,
    stop_flag: Option<&'runs AtomicBool>,
    record_count: u64,
    deferred_error: Option<io::Error>,
}

/// The records of a merge that have the current key.
pub struct Group<'a, 'runs> {
    merge: &'a mut Merge<'runs>,
    key: &'a [u8],
}

impl<'runs> Merge<'runs> {
    /// Starts a merge. The first `shared_bytes` of all keys must be equal.
    pub fn new(
        cursors: Vec<Cursor<'runs>>,
        shared_bytes: usize,
        comparator: Option<&'runs SortComparator>,
    ) -> Self {
        let leaf_count = cursors.len();
        let mut merge = Self {
            cursors,
            losers: vec![EXHAUSTED; leaf_count],
            winner: EXHAUSTED,
            shared_bytes,
            is_winner_consumed: false,
            group_head: EXHAUSTED,
            group_start: 0,
            comparator,
            grouping: None,
            stop_flag: None,
            record_count: 0,
            deferred_error: None,
        };
        let mut winners = vec![EXHAUSTED; leaf_count];
        winners.extend((0..leaf_count).map(|cursor_index| merge.advance_cursor(cursor_index)));
        for node in (1..leaf_count).rev() {
            (winners[node], merge.losers[node]) =
                merge.order_heads(winners[2 * node], winners[2 * node + 1]);
        }
        merge.winner = winners.get(1).copied().unwrap_or(EXHAUSTED);
        merge
    }

    /// Sets the grouping comparator. With `None`, a group is the keys that compare equal.
    pub fn with_grouping(self, grouping: Option<&'runs GroupingComparator>) -> Self {
        Self { grouping, ..self }
    }

    /// Makes the merge fail with `Interrupted` soon after `stop_flag` is set, even within a group.
    pub fn with_stop_flag(self, stop_flag: &'runs AtomicBool) -> Self {
        Self { stop_flag: Some(stop_flag), ..self }
    }

    /// Calls `visit_group` with each key and its records, and returns the record count.
    #[inline]
    pub fn for_each_key<E: From<io::Error>>(
        mut self,
        mut visit_group: impl FnMut(&[u8], Group<'_, 'runs>) -> Result<(), E>,
    ) -> Result<u64, E> {
        let mut key = Vec::new();
        while self.winner != EXHAUSTED {
            (self.group_head, self.group_start) = (self.winner, self.record_count);
            key.clear();
            self.cursors[get_cursor_index(self.winner)].append_key(&mut key);
            visit_group(&key, Group { merge: &mut self, key: &key })?;
            // Skips the values that `visit_group` left unread.
            while self.advance_in_group(&key) {}
        }
        self.deferred_error.map_or(Ok(self.record_count), |error| Err(error.into()))
    }

    /// Advances to the next unconsumed record, and consumes it if it belongs to the group of `key`.
    #[inline(always)]
    fn advance_in_group(&mut self, key: &[u8]) -> bool {
        if self.is_winner_consumed {
            self.replace_winner();
        }
        self.is_winner_consumed = match self.grouping {
            None => {
                has_same_prefix(self.winner, self.group_head)
                    && (!is_key_truncated(self.winner)
                        || self.compare_keys(key, self.get_key(self.winner)).is_eq())
            }
            // The first record always belongs to its group; otherwise an irreflexive `grouping`
            // would loop.
            Some(_) if self.record_count == self.group_start => true,
            Some(grouping) => self.winner != EXHAUSTED && grouping(key, self.get_key(self.winner)),
        };
        self.is_winner_consumed
    }

    #[inline(always)]
    fn get_key(&self, head: u128) -> &[u8] {
        self.cursors[get_cursor_index(head)].key()
    }

    #[inline(always)]
    fn compare_keys(&self, a: &[u8], b: &[u8]) -> Ordering {
        match self.comparator {
            Some(comparator) if a != b => comparator(a, b),
            _ => a.cmp(b),
        }
    }

    /// Returns the winner and the loser of two heads.
    #[inline(always)]
    fn order_heads(&self, a: u128, b: u128) -> (u128, u128) {
        if has_same_prefix(a, b) && is_key_truncated(a) {
            return if self.is_less_by_whole_key(a, b) { (a, b) } else { (b, a) };
        }
        // Selecting the whole 128-bit value would compile to a branch.
        let select_half = |shift: u32| {
            u128::from(select_unpredictable(a < b, (a >> shift) as u64, (b >> shift) as u64))
                << shift
        };
        let winner = select_half(64) | select_half(0);
        (winner, a ^ b ^ winner)
    }

    #[inline(never)]
    fn is_less_by_whole_key(&self, a: u128, b: u128) -> bool {
        self.compare_keys(self.get_key(a), self.get_key(b)).then(a.cmp(&b)).is_lt()
    }

    #[inline(always)]
    fn replace_winner(&mut self) {
        self.record_count += 1;
        if self.record_count.is_multiple_of(RECORDS_PER_STOP_CHECK) && self.abort_if_stopped() {
            return;
        }
        let cursor_index = get_cursor_index(self.winner);
        let mut winner = self.advance_cursor(cursor_index);
        let mut node = (self.losers.len() + cursor_index) / 2;
        while node > 0 {
            (winner, self.losers[node]) = self.order_heads(winner, self.losers[node]);
            node /= 2;
        }
        self.winner = winner;
    }

    #[cold]
    fn abort_if_stopped(&mut self) -> bool {
        let is_stopped = self.stop_flag.is_some_and(|flag| flag.load(atomic::Ordering::Relaxed));
        if is_stopped {
            self.winner = EXHAUSTED;
            self.deferred_error = Some(io::ErrorKind::Interrupted.into());
        }
        is_stopped
    }

    /// Advances a cursor and returns its new head. A read error is deferred until the merge ends.
    #[inline(always)]
    fn advance_cursor(&mut self, index: usize) -> u128 {
        let cursor = &mut self.cursors[index];
        match cursor.advance() {
            Ok(true) if self.comparator.is_some() => ((HEAD_KEY_BYTES + 1) << 16 | index) as u128,
            Ok(true) => {
                let (prefix, length) = cursor.get_key_prefix::<HEAD_KEY_BYTES>(self.shared_bytes);
                prefix | (length.min(HEAD_KEY_BYTES + 1) << 16 | index) as u128
            }
            Ok(false) => EXHAUSTED,
            Err(error) => {
                self.deferred_error = Some(error);
                EXHAUSTED
            }
        }
    }
}

impl Group<'_, '_> {
    /// Returns the group's next value.
    #[inline(always)]
    pub fn next_value(&mut self) -> Option<&[u8]> {
        Some(self.next_cursor()?.value())
    }

    /// Returns the next value with its own key, which a custom comparator lets differ from the
    /// first.
    #[inline(always)]
    pub fn next_record(&mut self) -> Option<(&[u8], &[u8])> {
        self.next_cursor().map(|cursor| (cursor.key(), cursor.value()))
    }

    #[inline(always)]
    fn next_cursor(&mut self) -> Option<&Cursor<'_>> {
        let merge = &mut *self.merge;
        merge.advance_in_group(self.key).then(|| &merge.cursors[get_cursor_index(merge.winner)])
    }
}

#[inline(always)]
fn get_cursor_index(head: u128) -> usize {
    usize::from(head as u16)
}

#[inline(always)]
fn has_same_prefix(a: u128, b: u128) -> bool {
    (a ^ b) >> 16 == 0
}

#[inline(always)]
fn is_key_truncated(head: u128) -> bool {
    usize::from((head >> 16) as u8) == HEAD_KEY_BYTES + 1
}
