//! Reads a finalized or unfinalized replica, one segment at a time.

use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::time::Duration;

use mini_dfs_disk::{AccessMode, DiskFile};
use mini_dfs_protocol::checksum::{CHECKSUM_BYTES, CHUNK_BYTES, Checksum};
use mini_dfs_protocol::{BlockId, GenerationStamp};

use super::format::{self, HEADER_BYTES, Position, SEGMENT_BYTES};
use super::index::{Index, Progress};
use super::tail::Tail;
use super::{Replica, ReplicaStore};
use crate::error::{Corruption, DatanodeError, Result};
use crate::lock;

/// The timeout for a reader to wait until the writer flushes acknowledged bytes to the file.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(10);

/// Reads a range of a replica, extended to chunk boundaries so that its checksums can be verified.
pub struct ReplicaReader {
    view: ReplicaView,
    file: Box<dyn DiskFile>,
    remaining: Range<u64>,
    requested_end: u64,
    header: Vec<u8>,
}

/// A replica's state at the time that a reader opened it.
#[derive(Clone, Copy)]
struct ReplicaView {
    replica: Replica,
    /// The length that readers may request. `file_length` can be greater.
    visible_length: u64,
    file_length: u64,
    /// Overrides the stored checksum of an unfinalized replica's last chunk, which may be changing.
    last_checksum: Option<[u8; CHECKSUM_BYTES]>,
}

impl ReplicaView {
    /// Returns `None` if the replica of `id` is absent, or its length is unknown.
    fn from_index(index: &Index, id: BlockId) -> Option<Self> {
        let replica = index.get(id)?;
        let (visible_length, file_length, last_checksum) =
            match (replica.length, index.progress.get(&id)) {
                (Some(length), _) => (length, length, None),
                (None, Some(&Progress::Known { acked, written, .. })) => {
                    (acked.min(written.length), written.length, Some(written.last_checksum))
                }
                (None, _) => return None,
            };
        Some(Self { replica, visible_length, file_length, last_checksum })
    }
}

impl ReplicaStore {
    /// Returns the replica of `id` with `stamp` or a newer one, and its visible length: the bytes
    /// that its pipeline has acknowledged.
    pub fn get_visible_replica(
        &self,
        id: BlockId,
        stamp: GenerationStamp,
    ) -> Result<(Replica, u64)> {
        let acked = match lock(&self.index).progress.get(&id) {
            Some(&Progress::Known { acked, .. }) => acked,
            _ => 0,
        };
        let view = self.wait_for_view(id, stamp, acked)?;
        if view.visible_length < acked && view.replica.length.is_none() {
            let length = view.visible_length;
            return Err(DatanodeError::NotFlushed { block: id, length, acked });
        }
        Ok((view.replica, view.visible_length))
    }

    /// Opens `range` of the replica of `id`, which must have `stamp` or a newer one.
    pub fn open_reader(
        &self,
        id: BlockId,
        stamp: GenerationStamp,
        range: Range<u64>,
    ) -> Result<ReplicaReader> {
        loop {
            let view = self.wait_for_view(id, stamp, range.end)?;
            if range.start > range.end || range.end > view.visible_length {
                let length = view.visible_length;
                return Err(DatanodeError::InvalidRange { block: id, range, length });
            }
            let is_renamed = |index: &Index| index.get(id) != Some(view.replica);
            let is_renamed_or_unlocked = |index: &Index| is_renamed(index) || !index.is_locked(id);
            match self.open_file(&view.replica, AccessMode::Read) {
                Err(DatanodeError::FileMissing { .. })
                    if is_renamed(&self.wait_until(FLUSH_TIMEOUT, is_renamed_or_unlocked)) => {}
                result => return Ok(ReplicaReader::new(view, result?, range)),
            }
        }
    }

    /// Returns the checksum type and chunk size that the replica's first byte was written with, or
    /// [`Checksum::DEFAULT`] if no byte is visible.
    pub fn get_writer_checksum(&self, id: BlockId, stamp: GenerationStamp) -> Result<Checksum> {
        let (_, visible_length) = self.get_visible_replica(id, stamp)?;
        let mut reader = self.open_reader(id, stamp, 0..visible_length.min(1))?;
        reader.read_next_slice()?;
        let cause = Corruption::InvalidLabel { segment: 0 };
        format::read_checksum_record(&reader.header)
            .ok_or(DatanodeError::Corrupt { block: id, cause })
    }

    /// Waits until `length` bytes are visible, the replica is unlocked, or the timeout expires.
    fn wait_for_view(
        &self,
        id: BlockId,
        stamp: GenerationStamp,
        length: u64,
    ) -> Result<ReplicaView> {
        let mut index = self.wait_until(FLUSH_TIMEOUT, |index| {
            let has_length = |view: ReplicaView| view.visible_length >= length;
            !index.is_locked(id) || ReplicaView::from_index(index, id).is_some_and(has_length)
        });
        let replica = index.get(id).filter(|replica| replica.stamp >= stamp);
        replica.ok_or(DatanodeError::ReplicaNotFound { block: id })?;
        if let Some(view) = ReplicaView::from_index(&index, id) {
            return Ok(view);
        }
        let guard = self.try_lock_replica(&mut index, id);
        drop(index);
        guard.as_ref().map(|guard| guard.inspect_replica()).transpose()?;
        ReplicaView::from_index(&lock(&self.index), id)
            .ok_or(DatanodeError::ReplicaBusy { block: id })
    }
}

/// Bytes of a block that are contiguous in the file.
pub struct SegmentSlice<'reader> {
    /// The offset of the first byte in the block.
    pub offset: u64,
    /// The number of bytes.
    pub length: usize,
    /// The stored checksums of the bytes.
    pub checksums: &'reader [u8],
    block: BlockId,
    file: &'reader dyn DiskFile,
}

impl ReplicaReader {
    fn new(view: ReplicaView, file: Box<dyn DiskFile>, range: Range<u64>) -> Self {
        let start = range.start - range.start % CHUNK_BYTES as u64;
        let end = range.end.next_multiple_of(CHUNK_BYTES as u64).min(view.file_length);
        if end - start > SEGMENT_BYTES as u64 {
            file.advise_sequential();
        } else if start == 0 && end > 0 {
            // Prefetch, so that a small replica's header and data need only one disk read.
            let header = Position::new(0).get_header_offset();
            file.prefetch(header, format::get_file_length(end) - header);
        }
        let header = vec![0; HEADER_BYTES];
        Self { view, file, remaining: start..end, requested_end: range.end, header }
    }

    /// Returns the generation stamp of the replica.
    pub fn stamp(&self) -> GenerationStamp {
        self.view.replica.stamp
    }

    /// Returns the block offset of the next slice.
    pub fn position(&self) -> u64 {
        self.remaining.start
    }

    /// Reads the next slice's checksums. Returns `None` at the end of the range.
    pub fn read_next_slice(&mut self) -> Result<Option<SegmentSlice<'_>>> {
        if self.remaining.is_empty() {
            return Ok(None);
        }
        let offset = self.remaining.start;
        let position = Position::new(offset);
        let length =
            (self.remaining.end - offset).min(position.get_remaining_bytes() as u64) as usize;
        self.remaining.start += length as u64;
        let block = self.view.replica.id;
        let result = self.file.read_at(&mut self.header, position.get_header_offset());
        result.map_err(DatanodeError::from_file_io(block))?;
        let data_length = position.read_segment_length(block, &self.header)?;
        if !self.remaining.start.is_multiple_of(CHUNK_BYTES as u64) {
            self.override_last_checksum(data_length)?;
        }
        let checksums = &self.header[position.get_checksum_offset()..]
            [..Checksum::DEFAULT.get_checksums_len(length)];
        Ok(Some(SegmentSlice { offset, length, checksums, block, file: &*self.file }))
    }

    /// Replaces `bytes` with the next slice, verified and truncated to the end of the requested
    /// range. Returns false at the end of the range.
    pub fn read_next_verified(&mut self, bytes: &mut Vec<u8>) -> Result<bool> {
        let requested_end = self.requested_end;
        let Some(slice) = self.read_next_slice()? else { return Ok(false) };
        bytes.clear();
        slice.read_into(bytes)?;
        format::verify_chunks(slice.block, slice.offset, bytes, slice.checksums)?;
        bytes.truncate((requested_end - slice.offset).min(slice.length as u64) as usize);
        Ok(true)
    }

    /// Replaces the last chunk's stored checksum, which covers more bytes if the replica has grown
    /// since it was opened.
    fn override_last_checksum(&mut self, data_length: usize) -> Result<()> {
        let ReplicaView { replica, file_length, mut last_checksum, .. } = self.view;
        let last = Position::new(file_length - 1);
        if last_checksum.is_none() && data_length != last.get_segment_length() {
            let tail = Tail::read(&*self.file, replica.id, file_length)?;
            last_checksum = tail.map(|tail| tail.get_extent().last_checksum);
        }
        if let Some(checksum) = last_checksum {
            self.header[last.get_checksum_offset()..][..CHECKSUM_BYTES].copy_from_slice(&checksum);
        }
        Ok(())
    }
}

impl SegmentSlice<'_> {
    /// Appends the bytes to `output`, unverified.
    pub fn read_into(&self, output: &mut Vec<u8>) -> Result<()> {
        let (start, file_offset) = (output.len(), Position::new(self.offset).get_file_offset());
        output.resize(start + self.length, 0);
        let result = self.file.read_at(&mut output[start..], file_offset);
        result.map_err(DatanodeError::from_file_io(self.block))
    }

    /// Sends the bytes from the file to `socket`. The receiver must verify them.
    pub fn send(&self, socket: BorrowedFd<'_>) -> Result<()> {
        self.file
            .send_range(Position::new(self.offset).get_file_offset(), self.length, socket)
            .map_err(DatanodeError::from_file_io(self.block))
    }
}
