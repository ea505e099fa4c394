//! The map-side sort buffer (Hadoop's `MapOutputBuffer`): sorts records by partition and key.
//!
//! Records are never moved. The sort permutes one 16-byte entry per record, which holds an 8-byte
//! key prefix. Entries with equal prefixes are reloaded with the next 8 bytes after their common
//! prefix, and sorted again.

use std::io;

use super::comparator::SortComparator;
use super::radix::{Entry, RadixSorter};
use super::record::{self, Record};
use super::run::{Run, RunBudget, RunWriter, SpillFile};
use crate::cache::{allocate_huge_vec, prefetch};
use crate::scan;

/// Memory per record besides its bytes: its entry, the radix sort's copy of it, and its partition.
const OVERHEAD_BYTES: usize = 2 * size_of::<Entry>() + size_of::<u32>();
const PREFIX_BYTES: usize = 8;
/// The prefetch distance: the number of entries between a record's prefetch and its use.
const PREFETCH_DISTANCE: usize = 16;

/// Buffers records until they are spilled. Tasks reuse it, because page faults on new memory are
/// slow.
pub struct SortBuffer {
    limit_bytes: usize,
    records: Vec<u8>,
    record_count: usize,
    partitions: Vec<u32>,
    entries: Vec<Entry>,
    sorter: RadixSorter,
    spill_file: SpillFile,
    pub comparator: Option<SortComparator>,
}

/// The values of one key in a sorted buffer, in emission order.
pub struct BufferedValues<'a> {
    records: &'a [u8],
    entries: std::slice::Iter<'a, Entry>,
}

impl SortBuffer {
    /// The maximum buffer size, bounded by the 32-bit record offsets in entries.
    pub const MAX_LIMIT_BYTES: usize = 2047 << 20;

    pub fn new(limit_bytes: usize, spill_file: SpillFile) -> Self {
        let limit_bytes = limit_bytes.min(Self::MAX_LIMIT_BYTES);
        let max_records = limit_bytes / OVERHEAD_BYTES + 1;
        Self {
            limit_bytes,
            records: allocate_huge_vec(limit_bytes),
            record_count: 0,
            partitions: Vec::new(),
            entries: allocate_huge_vec(max_records),
            sorter: RadixSorter::with_capacity(max_records),
            spill_file,
            comparator: None,
        }
    }

    /// Adds a record. The buffer must not be full.
    #[inline(always)]
    pub fn push(&mut self, key: &[u8], value: &[u8]) {
        record::append(&mut self.records, key, value);
        self.record_count += 1;
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.records.len() + self.record_count * OVERHEAD_BYTES >= self.limit_bytes
    }

    pub fn is_empty(&self) -> bool {
        self.record_count == 0
    }

    pub fn clear(&mut self) {
        self.records.clear();
        self.record_count = 0;
    }

    /// Sorts the records into a run.
    ///
    /// `get_partition` returns a key's partition, which must be less than `partition_count`.
    /// `write_group` writes the records of a key that has several, and may apply a combiner.
    pub fn spill(
        &mut self,
        budget: &RunBudget,
        partition_count: u32,
        get_partition: impl Fn(&[u8]) -> io::Result<u32>,
        mut write_group: impl FnMut(&[u8], BufferedValues, &mut RunWriter) -> io::Result<()>,
    ) -> io::Result<Run> {
        let partition_ends = self.build_entries(partition_count, get_partition)?;
        let records = self.records.as_slice();
        let mut run = RunWriter::new(records.len() as u64, budget, &mut self.spill_file)?;
        let mut start = 0;
        for (partition, end) in (0..).zip(partition_ends) {
            let entries = &mut self.entries[start..end];
            let write_entries = |group: &[Entry]| {
                let offset = get_offset(group[0]);
                let first_record = Record::parse(records, offset);
                if group.len() == 1 {
                    return run.append_encoded(&records[offset..], first_record.end - offset);
                }
                let values = BufferedValues { records, entries: group.iter() };
                write_group(&records[first_record.key()], values, &mut run)
            };
            match &self.comparator {
                None => visit_groups(entries, records, &mut self.sorter, write_entries)?,
                Some(comparator) => visit_groups_by(entries, records, comparator, write_entries)?,
            }
            run.end_partition(partition);
            start = end;
        }
        run.finish(&self.comparator)
    }

    /// Builds the entries, grouped by partition, and returns the end index of each partition.
    fn build_entries(
        &mut self,
        partition_count: u32,
        get_partition: impl Fn(&[u8]) -> io::Result<u32>,
    ) -> io::Result<Vec<usize>> {
        let records = self.records.as_slice();
        if partition_count == 1 {
            self.entries.clear();
            let offsets = iter_offsets(records, self.record_count);
            self.entries.extend(offsets.map(|offset| build_entry(records, offset, 0)));
            return Ok(vec![self.record_count]);
        }
        let mut next_indexes = vec![0; partition_count as usize];
        self.partitions.clear();
        for offset in iter_offsets(records, self.record_count) {
            let partition = get_partition(&records[Record::parse(records, offset).key()])?;
            next_indexes[partition as usize] += 1;
            self.partitions.push(partition);
        }
        let mut start = 0;
        for partition_size in &mut next_indexes {
            start += std::mem::replace(partition_size, start);
        }
        self.entries.resize(self.record_count, 0);
        for (offset, &partition) in iter_offsets(records, self.record_count).zip(&self.partitions) {
            self.entries[next_indexes[partition as usize]] = build_entry(records, offset, 0);
            next_indexes[partition as usize] += 1;
        }
        Ok(next_indexes)
    }
}

impl<'a> Iterator for BufferedValues<'a> {
    type Item = &'a [u8];

    #[inline]
    fn next(&mut self) -> Option<&'a [u8]> {
        prefetch_ahead(self.records, self.entries.as_slice(), 0);
        let offset = get_offset(*self.entries.next()?);
        Some(&self.records[Record::parse(self.records, offset).value()])
    }
}

#[inline(always)]
fn iter_offsets(records: &[u8], record_count: usize) -> impl Iterator<Item = usize> {
    let mut next_offset = 0;
    (0..record_count).map(move |_| {
        let offset = next_offset;
        next_offset = Record::parse(records, offset).end;
        offset
    })
}

/// Packs the key's bytes from `depth` on; its remaining length, so that `a` sorts before `a\0`;
/// and the record's `offset`, which makes the sort stable.
#[inline(always)]
fn build_entry(records: &[u8], offset: usize, depth: usize) -> Entry {
    let record = Record::parse(records, offset);
    let suffix = record.key_start + depth..record.value_start;
    let suffix_length = suffix.len().min(PREFIX_BYTES + 1);
    record::load_prefix::<PREFIX_BYTES>(records, suffix)
        | (suffix_length as Entry) << 32
        | offset as Entry
}

#[inline(always)]
fn get_offset(entry: Entry) -> usize {
    entry as u32 as usize
}

#[inline(always)]
fn is_key_truncated(entry: Entry) -> bool {
    usize::from((entry >> 32) as u8) > PREFIX_BYTES
}

/// Like [`visit_groups`], but sorts whole keys with `comparator`.
#[inline(never)]
fn visit_groups_by(
    entries: &mut [Entry],
    records: &[u8],
    comparator: &SortComparator,
    visit_group: impl FnMut(&[Entry]) -> io::Result<()>,
) -> io::Result<()> {
    let get_key = |entry| &records[Record::parse(records, get_offset(entry)).key()];
    entries.sort_by(|&a, &b| comparator(get_key(a), get_key(b)));
    entries.chunk_by(|&a, &b| get_key(a) == get_key(b)).try_for_each(visit_group)
}

/// Sorts `entries` and calls `visit_group` with those of each key, in key order. Prefix ties are
/// resolved during the traversal, so one memory fetch of a record serves both the sort and
/// `visit_group`.
#[inline(never)]
fn visit_groups(
    entries: &mut [Entry],
    records: &[u8],
    sorter: &mut RadixSorter,
    mut visit_group: impl FnMut(&[Entry]) -> io::Result<()>,
) -> io::Result<()> {
    // The end index and depth of each enclosing tie. Recursion would overflow the stack on long
    // keys.
    let mut stack = Vec::new();
    let (mut index, mut end, mut depth) = (0, entries.len(), 0);
    sorter.sort(entries);
    loop {
        while index < end {
            let first_entry = entries[index];
            let is_tied = |other: &&Entry| **other >> 32 == first_entry >> 32;
            let ties =
                index..index + 1 + entries[index + 1..end].iter().take_while(is_tied).count();
            if ties.len() == 1 || !is_key_truncated(first_entry) {
                let prefetch_range =
                    ties.end.saturating_sub(PREFETCH_DISTANCE).max(index)..ties.end;
                prefetch_range.for_each(|tail_index| prefetch_ahead(records, entries, tail_index));
                index = ties.end;
                visit_group(&entries[ties])?;
                continue;
            }
            if ties.end < end {
                stack.push((end, depth));
            }
            end = ties.end;
            depth = sort_by_next_bytes(&mut entries[ties], records, depth + PREFIX_BYTES, sorter);
        }
        let Some(ties) = stack.pop() else { return Ok(()) };
        (end, depth) = ties;
    }
}

/// Sorts `tied_entries`, whose keys are equal up to `depth`, by their next bytes. Returns the new
/// depth.
fn sort_by_next_bytes(
    tied_entries: &mut [Entry],
    records: &[u8],
    depth: usize,
    sorter: &mut RadixSorter,
) -> usize {
    let depth = depth + get_common_prefix_length(tied_entries, records, depth);
    for index in 0..tied_entries.len() {
        prefetch_ahead(records, tied_entries, index);
        tied_entries[index] = build_entry(records, get_offset(tied_entries[index]), depth);
    }
    sorter.sort(tied_entries);
    depth
}

/// Returns the length of the keys' common prefix from `depth` on, or 0 if below `PREFIX_BYTES`.
fn get_common_prefix_length(entries: &[Entry], records: &[u8], depth: usize) -> usize {
    let get_suffix = |entry| &records[Record::parse(records, get_offset(entry)).key()][depth..];
    let mut common_prefix = get_suffix(entries[0]);
    for (index, &entry) in entries.iter().enumerate().skip(1) {
        prefetch_ahead(records, entries, index);
        common_prefix =
            &common_prefix[..scan::get_common_prefix_length(common_prefix, get_suffix(entry))];
        if common_prefix.len() < PREFIX_BYTES {
            return 0;
        }
    }
    common_prefix.len()
}

/// Prefetches enough cache lines for a typical record, since its length is not known yet.
#[inline(always)]
fn prefetch_ahead(records: &[u8], entries: &[Entry], index: usize) {
    if let Some(&entry) = entries.get(index + PREFETCH_DISTANCE) {
        for line_offset in [0, 64, 112] {
            prefetch(records, get_offset(entry) + line_offset);
        }
    }
}
