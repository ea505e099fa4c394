//! Sorted runs (Hadoop's spill files). They stay in memory while the job's budget allows, and go to
//! unnamed temporary files after that.
//!
//! A run has one segment of records per partition, followed by a sparse index: the key and offset
//! of one record per stride. A reducer uses the index to divide its input into key ranges.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::comparator::SortComparator;
use super::record::{self, Record};
use crate::cache::allocate_huge_vec;
use crate::scan;

/// The minimum distance between indexed records. It grows to keep a run within `MAX_INDEX_ENTRIES`.
const MIN_INDEX_STRIDE: u64 = 4 << 10;
const MAX_INDEX_ENTRIES: u64 = 4096;
/// The maximum key length in the sparse index. Longer keys are truncated.
const MAX_INDEX_KEY_BYTES: usize = 256;
const FILE_WRITE_BYTES: usize = 256 << 10;

/// The bytes of memory that remain available to a job's runs.
pub struct RunBudget(AtomicU64);

impl RunBudget {
    pub fn new(bytes: u64) -> Self {
        Self(AtomicU64::new(bytes))
    }

    fn try_reserve(&self, bytes: u64) -> bool {
        let subtract_bytes = |available_bytes: u64| available_bytes.checked_sub(bytes);
        self.0.try_update(Ordering::Relaxed, Ordering::Relaxed, subtract_bytes).is_ok()
    }

    fn release(&self, bytes: u64) {
        self.0.fetch_add(bytes, Ordering::Relaxed);
    }
}

/// One thread's spill file, created on first use. It is unlinked, so process exit frees its space.
pub struct SpillFile {
    directory: PathBuf,
    file: Option<Arc<File>>,
}

impl SpillFile {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, file: None }
    }

    fn get_or_create(&mut self) -> io::Result<Arc<File>> {
        let file = match self.file.take() {
            Some(file) => file,
            None => Arc::new(tempfile::tempfile_in(&self.directory)?),
        };
        Ok(self.file.insert(file).clone())
    }
}

/// The location of a run's bytes.
#[derive(Clone)]
pub enum Storage {
    Memory(Arc<Vec<u8>>),
    File(Arc<File>),
}

/// The sorted records that one run holds for one partition.
#[derive(Clone)]
pub struct Segment {
    pub partition: u32,
    pub storage: Storage,
    pub records: Range<u64>,
    /// The sparse index: records whose values are big-endian offsets in `storage`.
    pub index: Range<u64>,
    pub comparator: Option<SortComparator>,
    /// The length of the run's longest indexed record. Long records are the most likely to be
    /// indexed.
    pub long_record_bytes: usize,
}

impl Segment {
    pub fn byte_count(&self) -> u64 {
        self.records.end - self.records.start
    }
}

/// A finished run.
#[derive(Default)]
pub struct Run {
    /// One segment per non-empty partition.
    pub segments: Vec<Segment>,
    pub record_count: u64,
}

/// Writes one run, partition by partition.
pub struct RunWriter<'a> {
    /// The whole run, or the bytes not yet written to `file`.
    pending_data: Vec<u8>,
    /// The storage offset of `pending[0]`.
    pending_offset: u64,
    file: Option<Arc<File>>,
    budget: &'a RunBudget,
    expected_bytes: u64,
    record_count: u64,
    /// The length of `pending_data` at which the next record is indexed.
    next_index_length: usize,
    index: Vec<u8>,
    long_record_bytes: usize,
    /// Each finished partition, with the end offsets of its records and of its index entries.
    partition_ends: Vec<(u32, u64, u64)>,
    start_offset: u64,
}

impl<'a> RunWriter<'a> {
    /// Starts a run of at most `expected_bytes`, in memory if `budget` allows.
    pub fn new(
        expected_bytes: u64,
        budget: &'a RunBudget,
        spill_file: &mut SpillFile,
    ) -> io::Result<Self> {
        let is_in_memory = budget.try_reserve(expected_bytes);
        let file = if is_in_memory { None } else { Some(spill_file.get_or_create()?) };
        let (start_offset, capacity) = match &file {
            Some(file) => (file.metadata()?.len(), 2 * FILE_WRITE_BYTES),
            None => (0, (expected_bytes + expected_bytes / 8) as usize),
        };
        Ok(Self {
            pending_data: allocate_huge_vec(capacity),
            pending_offset: start_offset,
            file,
            budget,
            expected_bytes,
            record_count: 0,
            next_index_length: get_index_stride(expected_bytes),
            index: Vec::new(),
            long_record_bytes: 0,
            partition_ends: Vec::new(),
            start_offset,
        })
    }

    #[inline(always)]
    pub fn append(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        let offset = self.pending_data.len();
        record::append(&mut self.pending_data, key, value);
        self.finish_record(offset)
    }

    /// Appends the record in `window[..length]`.
    #[inline(always)]
    pub fn append_encoded(&mut self, window: &[u8], length: usize) -> io::Result<()> {
        let offset = self.pending_data.len();
        scan::append_prefix(&mut self.pending_data, window, length);
        self.finish_record(offset)
    }

    #[inline(always)]
    fn finish_record(&mut self, offset: usize) -> io::Result<()> {
        self.record_count += 1;
        if self.pending_data.len() < self.next_index_length {
            Ok(())
        } else {
            self.index_record(offset)
        }
    }

    #[cold]
    fn index_record(&mut self, offset: usize) -> io::Result<()> {
        self.long_record_bytes = self.long_record_bytes.max(self.pending_data.len() - offset);
        let key = &self.pending_data[Record::parse(&self.pending_data, offset).key()];
        let storage_offset = self.pending_offset + offset as u64;
        let index_key = &key[..key.len().min(MAX_INDEX_KEY_BYTES)];
        record::append(&mut self.index, index_key, &storage_offset.to_be_bytes());
        if self.pending_data.len() >= FILE_WRITE_BYTES {
            self.flush()?;
        }
        self.next_index_length = self.pending_data.len() + get_index_stride(self.expected_bytes);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        if let Some(mut file) = self.file.as_deref() {
            file.write_all(&self.pending_data)?;
            self.pending_offset += self.pending_data.len() as u64;
            self.pending_data.clear();
        }
        Ok(())
    }

    fn get_end_offset(&self) -> u64 {
        self.pending_offset + self.pending_data.len() as u64
    }

    /// Assigns the records appended since the previous call to `partition`.
    pub fn end_partition(&mut self, partition: u32) {
        let previous_end = self.partition_ends.last().map_or(self.start_offset, |&(_, end, _)| end);
        if self.get_end_offset() > previous_end {
            self.partition_ends.push((partition, self.get_end_offset(), self.index.len() as u64));
        }
    }

    /// Finishes a run whose keys are sorted by `comparator`.
    pub fn finish(mut self, comparator: &Option<SortComparator>) -> io::Result<Run> {
        let index_offset = self.get_end_offset();
        self.pending_data.extend_from_slice(&self.index);
        self.flush()?;
        let storage = self.file.map(Storage::File).unwrap_or_else(|| {
            self.budget.release(self.expected_bytes.saturating_sub(self.pending_data.len() as u64));
            self.pending_data.shrink_to_fit();
            Storage::Memory(Arc::new(self.pending_data))
        });
        let (mut records, mut index) = (0..self.start_offset, 0..index_offset);
        let segments = self.partition_ends.iter().map(|&(partition, records_end, index_end)| {
            records = records.end..records_end;
            index = index.end..index_offset + index_end;
            Segment {
                partition,
                storage: storage.clone(),
                records: records.clone(),
                index: index.clone(),
                comparator: comparator.clone(),
                long_record_bytes: self.long_record_bytes,
            }
        });
        Ok(Run { segments: segments.collect(), record_count: self.record_count })
    }
}

fn get_index_stride(run_bytes: u64) -> usize {
    (run_bytes / MAX_INDEX_ENTRIES).max(MIN_INDEX_STRIDE) as usize
}
