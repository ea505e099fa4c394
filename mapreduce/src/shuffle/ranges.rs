//! Divides a reducer's input into key ranges that can be merged in parallel. Hadoop merges a
//! partition on one thread. The boundaries are keys from the segments' sparse indexes.

use std::io;
use std::sync::OnceLock;

use super::comparator::SortComparator;
use super::cursor::{Cursor, FILE_READ_BYTES};
use super::merge::Merge;
use super::run::{RunBudget, RunWriter, Segment, SpillFile};
use crate::scan;

/// The target number of index entries per range and segment. It keeps the scan from an index entry
/// to a boundary at a small fraction of the merge cost.
const INDEX_ENTRIES_PER_RANGE: usize = 8;
/// The maximum total index size that is loaded in full. Larger indexes are sampled.
const MAX_INDEX_BYTES: u64 = 8 << 20;

/// One partition's segments and the boundary keys of its ranges.
pub struct KeyRanges {
    segments: Vec<IndexedSegment>,
    /// The boundary keys. Range `i` is `boundaries[i - 1]..boundaries[i]`.
    boundaries: Vec<Boundary>,
    comparator: Option<SortComparator>,
}

struct Boundary {
    key: Vec<u8>,
    /// The offset of `key` in each segment, computed when the first adjacent range is merged.
    offsets: OnceLock<Vec<u64>>,
}

struct IndexedSegment {
    segment: Segment,
    /// Keys, possibly truncated, and the offsets of their records.
    index: Vec<(Vec<u8>, u64)>,
}

impl KeyRanges {
    /// Divides `segments`, which are in map task order, into ranges of at least about
    /// `range_bytes`.
    pub fn new(segments: Vec<Segment>, range_bytes: u64) -> io::Result<Self> {
        let total_bytes: u64 = segments.iter().map(Segment::byte_count).sum();
        let comparator = segments.first().and_then(|segment| segment.comparator.clone());
        let index_bytes: u64 =
            segments.iter().map(|segment| segment.index.end - segment.index.start).sum();
        let sample_interval = index_bytes.div_ceil(MAX_INDEX_BYTES) as usize;
        let load_index = |segment| IndexedSegment::load_index(segment, sample_interval);
        let segments = segments.into_iter().map(load_index).collect::<io::Result<Vec<_>>>()?;
        let entries = segments.iter().flat_map(|segment| &segment.index);
        let mut keys: Vec<_> =
            entries.step_by(INDEX_ENTRIES_PER_RANGE).map(|(key, _)| key).collect();
        keys.sort();
        // Index keys may be truncated, so they are valid boundaries only in byte order.
        let range_count =
            if comparator.is_some() { 1 } else { total_bytes.div_ceil(range_bytes).max(1) };
        let step = (keys.len() / range_count as usize).max(segments.len()).max(1);
        keys = keys.into_iter().step_by(step).skip(1).collect();
        keys.dedup();
        let to_boundary = |key: &Vec<u8>| Boundary { key: key.clone(), offsets: OnceLock::new() };
        let boundaries = keys.into_iter().map(to_boundary).collect();
        Ok(Self { segments, boundaries, comparator })
    }

    /// Returns the number of ranges, which is at least 1.
    pub fn range_count(&self) -> usize {
        self.boundaries.len() + 1
    }

    /// Starts the merge of the range at `range_index`.
    pub fn merge_range(&self, range_index: usize) -> io::Result<Merge<'_>> {
        let low = range_index.checked_sub(1).map(|index| &self.boundaries[index]);
        let high = self.boundaries.get(range_index);
        let starts = low.map(|boundary| self.get_offsets(boundary)).transpose()?;
        let end_offsets = high.map(|boundary| self.get_offsets(boundary)).transpose()?;
        let mut cursors = Vec::new();
        for (segment_index, indexed_segment) in self.segments.iter().enumerate() {
            let Segment { storage, records, .. } = &indexed_segment.segment;
            let start = starts.map_or(records.start, |offsets| offsets[segment_index]);
            let end = end_offsets.map_or(records.end, |offsets| offsets[segment_index]);
            if start < end {
                cursors.push(Cursor::new(storage, start..end));
            }
        }
        // All keys in the range have the common prefix of its two boundaries.
        let common_prefix_bytes = low
            .zip(high)
            .map_or(0, |(low, high)| scan::get_common_prefix_length(&low.key, &high.key));
        Ok(Merge::new(cursors, common_prefix_bytes, self.comparator.as_ref()))
    }

    fn get_offsets<'a>(&self, boundary: &'a Boundary) -> io::Result<&'a [u64]> {
        if let Some(offsets) = boundary.offsets.get() {
            return Ok(offsets);
        }
        let offsets = self.segments.iter().map(|indexed| indexed.find_offset(&boundary.key));
        let offsets = offsets.collect::<io::Result<_>>()?;
        Ok(boundary.offsets.get_or_init(|| offsets))
    }
}

impl IndexedSegment {
    fn load_index(segment: Segment, sample_interval: usize) -> io::Result<Self> {
        let mut index = Vec::new();
        let mut cursor = Cursor::new(&segment.storage, segment.index.clone());
        let mut entry_count = 0usize;
        while cursor.advance()? {
            if entry_count.is_multiple_of(sample_interval) {
                let offset = cursor.value().try_into().map_err(io::Error::other)?;
                index.push((cursor.key().to_vec(), u64::from_be_bytes(offset)));
            }
            entry_count += 1;
        }
        Ok(Self { segment, index })
    }

    /// Returns the offset of the first record whose key is not less than `boundary`.
    ///
    /// A boundary is an index key, so it is no longer than a truncated one. A truncated key is
    /// therefore less than `boundary` exactly when its whole key is.
    fn find_offset(&self, boundary: &[u8]) -> io::Result<u64> {
        let Segment { storage, records, .. } = &self.segment;
        let (lower_entries, upper_entries) =
            self.index.split_at(self.index.partition_point(|(key, _)| key.as_slice() < boundary));
        let start = lower_entries.last().map_or(records.start, |&(_, offset)| offset);
        let end = upper_entries.first().map_or(records.end, |&(_, offset)| offset);
        let mut cursor = Cursor::new(storage, start..end);
        while cursor.advance()? && cursor.key() < boundary {}
        Ok(cursor.get_offset())
    }
}

/// Merges adjacent `segments` until at most `fan_in` remain, rewriting as few as possible.
///
/// Returns the number of rewritten records. Calls `check_stopped` once per key.
pub fn limit_fan_in<E: From<io::Error>>(
    segments: &mut Vec<Segment>,
    fan_in: usize,
    budget: &RunBudget,
    spill_file: &mut SpillFile,
    check_stopped: impl Fn() -> Result<(), E>,
) -> Result<u64, E> {
    // A cursor buffers a whole record, so long records reduce the fan-in.
    let max_record_bytes =
        segments.iter().map(|segment| segment.long_record_bytes).max().unwrap_or(0);
    let fan_in = (fan_in * FILE_READ_BYTES / max_record_bytes.max(FILE_READ_BYTES)).max(2);
    let mut rewritten_records = 0;
    let mut group_start = 0;
    while segments.len() > fan_in {
        let group_size = fan_in.min(segments.len() - fan_in + 1);
        if group_start + group_size > segments.len() {
            group_start = 0;
        }
        let group = &segments[group_start..group_start + group_size];
        let mut run =
            RunWriter::new(group.iter().map(Segment::byte_count).sum(), budget, spill_file)?;
        let cursors =
            group.iter().map(|segment| Cursor::new(&segment.storage, segment.records.clone()));
        let comparator = &group[0].comparator;
        let merge = Merge::new(cursors.collect(), 0, comparator.as_ref());
        rewritten_records += merge.for_each_key(|_, mut records| {
            while let Some((key, value)) = records.next_record() {
                run.append(key, value)?;
            }
            check_stopped()
        })?;
        run.end_partition(group[0].partition);
        let merged_segments = run.finish(comparator)?.segments;
        segments.splice(group_start..group_start + group_size, merged_segments);
        group_start += 1;
    }
    Ok(rewritten_records)
}
