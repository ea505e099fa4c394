//! Appends bytes to a replica's file.
//!
//! A buffer mirrors the end of the file, and callers receive directly into it. The buffer starts as
//! one segment that is written through the page cache, which suffices for a small replica. After
//! [`BATCH_BYTES`] the appender switches to direct I/O on a [`BackgroundWriter`].

use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use mini_dfs_disk::{AccessMode, AlignedBuffer, Disk, DiskFile};
use mini_dfs_protocol::BlockId;
use mini_dfs_protocol::checksum::{CHUNK_BYTES, Checksum};

use super::background_writer::{BATCH_BYTES, BackgroundWriter};
use super::format::{self, Extent, HEADER_BYTES, Position, SEGMENT_BYTES, SLOT_COUNT};
use super::tail::Tail;

pub(super) struct Appender<'disk> {
    disk: &'disk dyn Disk,
    pub path: PathBuf,
    block: BlockId,
    /// The writer's checksum. It is recorded with the block's first byte, and ignored afterwards.
    pub writer_checksum: Checksum,
    file: Arc<dyn DiskFile>,
    /// The direct I/O handle, used only to write a full buffer, whose pages no reader has cached.
    direct_file: Option<Arc<dyn DiskFile>>,
    background_writer: Option<BackgroundWriter>,
    /// Whole segments of the file, starting with the segment of `buffer_start`.
    buffer: AlignedBuffer,
    buffer_start: Position,
    written_buffer_count: usize,
    length: u64,
    /// The block's bytes before this offset have been submitted to the file or the background
    /// writer.
    submitted_length: u64,
    written: Extent,
    synced_length: u64,
    next_slot: usize,
    /// The length up to which the file's content is valid after a disk error, or `None` before one.
    failure_limit: Option<u64>,
}

impl<'disk> Appender<'disk> {
    /// Continues after `tail`, which the file's slots must hold, or starts at offset 0 with `None`.
    pub fn new(
        disk: &'disk dyn Disk,
        path: PathBuf,
        file: Box<dyn DiskFile>,
        block: BlockId,
        tail: Option<Tail>,
    ) -> io::Result<Self> {
        let mut buffer = AlignedBuffer::new(SEGMENT_BYTES)?;
        let written = tail.as_ref().map(Tail::get_extent).unwrap_or_default();
        tail.inspect(|tail| tail.copy_into(&mut buffer));
        // The file's own tail may still describe a longer replica, so it is written again.
        let submitted_length = written.length.saturating_sub(1);
        Ok(Self {
            disk,
            path,
            block,
            writer_checksum: Checksum::DEFAULT,
            file: file.into(),
            direct_file: None,
            background_writer: None,
            buffer,
            buffer_start: Position::new(submitted_length).to_segment_start(),
            written_buffer_count: 0,
            length: written.length,
            submitted_length,
            written,
            synced_length: written.length,
            next_slot: 0,
            failure_limit: None,
        })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Returns the extent that has been written to the file.
    pub fn written(&self) -> Extent {
        self.written
    }

    pub fn failure_limit(&self) -> Option<u64> {
        self.failure_limit
    }

    /// See [`ReplicaWriter::receive`](super::ReplicaWriter::receive).
    pub fn receive<E: From<io::Error>>(
        &mut self,
        mut length: usize,
        mut checksums: &[u8],
        mut fill: impl FnMut(&mut [u8], &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        assert!(self.length.is_multiple_of(CHUNK_BYTES as u64));
        assert_eq!(checksums.len(), Checksum::DEFAULT.get_checksums_len(length));
        while length > 0 {
            let position = self.reserve_next_byte()?;
            let slice_length = length.min(position.get_remaining_bytes());
            let (slice_checksums, rest) =
                checksums.split_at(Checksum::DEFAULT.get_checksums_len(slice_length));
            fill(self.get_buffer_slice(position.get_file_offset(), slice_length), slice_checksums)?;
            self.record_append(position, slice_length, slice_checksums);
            length -= slice_length;
            checksums = rest;
        }
        Ok(())
    }

    /// Appends `bytes` at any offset, and computes their checksums.
    pub fn append(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        let mut checksums = Vec::new();
        while !bytes.is_empty() {
            let position = self.reserve_next_byte()?;
            let partial_chunk_bytes = (self.length % CHUNK_BYTES as u64) as usize;
            let (added, rest) = bytes.split_at(bytes.len().min(position.get_remaining_bytes()));
            let start = position.get_file_offset() - partial_chunk_bytes as u64;
            let chunks = self.get_buffer_slice(start, partial_chunk_bytes + added.len());
            chunks[partial_chunk_bytes..].copy_from_slice(added);
            checksums.clear();
            Checksum::DEFAULT.compute(chunks, &mut checksums);
            self.record_append(position, added.len(), &checksums);
            bytes = rest;
        }
        Ok(())
    }

    /// Writes every byte to the file, where it is readable and survives a process crash.
    pub fn flush(&mut self) -> io::Result<()> {
        self.run_disk_operation(|appender| {
            appender.background_writer.as_mut().map_or(Ok(()), BackgroundWriter::drain)?;
            appender.written =
                Extent::from_whole_chunks(appender.submitted_length).max(appender.written);
            appender.write_buffer()
        })
    }

    /// Makes every byte durable. With `stays_open`, also backs up the tail against torn writes.
    #[track_caller]
    pub fn sync(&mut self, stays_open: bool) -> io::Result<()> {
        self.flush()?;
        if stays_open && self.length == self.synced_length {
            return Ok(());
        }
        if stays_open {
            let last = Position::new(self.length - 1);
            let segment = self.get_buffer_slice(last.get_header_offset(), SEGMENT_BYTES);
            let tail = Tail::from_segment(segment, last);
            let result = tail.write_to_slot(&*self.file, self.next_slot);
            result.inspect_err(|_| self.failure_limit = Some(self.synced_length))?;
            self.next_slot = (self.next_slot + 1) % SLOT_COUNT;
        }
        // After a failed sync, the page cache may hold bytes that will never be written.
        self.file.sync().inspect_err(|_| self.failure_limit = Some(self.synced_length))?;
        self.synced_length = self.length;
        Ok(())
    }

    /// Runs `operation` unless an earlier one failed. A failure sets `failure_limit`.
    fn run_disk_operation(&mut self, operation: fn(&mut Self) -> io::Result<()>) -> io::Result<()> {
        if self.failure_limit.is_some() {
            let cause = format!("an earlier write to the replica of {} failed", self.block);
            return Err(io::Error::other(cause));
        }
        operation(self).inspect_err(|_| self.failure_limit = Some(u64::MAX))
    }

    /// Ensures that the buffer covers the next byte, and returns its position.
    fn reserve_next_byte(&mut self) -> io::Result<Position> {
        let position = Position::new(self.length);
        let buffer_end = self.buffer_start.get_header_offset() + self.buffer.len() as u64;
        if position.get_header_offset() == buffer_end {
            self.run_disk_operation(Self::advance_buffer)?;
        }
        if position.is_segment_start() {
            self.get_buffer_slice(position.get_header_offset(), HEADER_BYTES).fill(0);
        }
        if self.length == 0 {
            format::write_checksum_record(self.writer_checksum, &mut self.buffer);
        }
        Ok(position)
    }

    /// Records the length and `checksums` of bytes that were stored in the buffer at `position`.
    fn record_append(&mut self, position: Position, length: usize, checksums: &[u8]) {
        self.length += length as u64;
        let (last, block) = (Position::new(self.length - 1), self.block);
        let header = self.get_buffer_slice(position.get_header_offset(), HEADER_BYTES);
        header[position.get_checksum_offset()..][..checksums.len()].copy_from_slice(checksums);
        last.write_label(block, header);
    }

    /// Writes the full buffer, and advances it to the following segments.
    fn advance_buffer(&mut self) -> io::Result<()> {
        let is_unwritten = self.is_buffer_unwritten();
        match &mut self.background_writer {
            Some(background_writer) if is_unwritten => {
                background_writer
                    .submit(&mut self.buffer, self.buffer_start.get_header_offset())?;
                self.written = Extent::from_whole_chunks(self.submitted_length);
                self.submitted_length = self.length;
            }
            _ => self.write_buffer()?,
        }
        self.buffer_start = Position::new(self.length);
        self.written_buffer_count += 1;
        if self.written_buffer_count == BATCH_BYTES / SEGMENT_BYTES {
            let direct_file = self.disk.open(&self.path, AccessMode::DirectWrite)?.into();
            let direct_file = Arc::clone(self.direct_file.insert(direct_file));
            self.background_writer = BackgroundWriter::start(direct_file)?;
            if self.background_writer.is_some() {
                self.buffer = AlignedBuffer::new(BATCH_BYTES)?;
            }
        }
        Ok(())
    }

    fn is_buffer_unwritten(&self) -> bool {
        self.submitted_length == self.buffer_start.get_block_offset()
    }

    /// Writes the buffer's dirty pages. The background writer must have no write in flight.
    fn write_buffer(&mut self) -> io::Result<()> {
        if self.submitted_length == self.length {
            return Ok(());
        }
        let (first, last) = (Position::new(self.submitted_length), Position::new(self.length - 1));
        let end = format::get_file_length(self.length);
        let (header_offset, data_end) = (first.get_header_offset(), last.get_file_offset() + 1);
        self.get_buffer_slice(data_end, (end - data_end) as usize).fill(0);
        if first.is_segment_start() {
            self.write_pages(header_offset..end)?;
        } else {
            // Write the data first, so the old header stays valid after a crash between the writes.
            self.write_pages(first.get_page_offset()..end)?;
            self.write_pages(header_offset..header_offset + HEADER_BYTES as u64)?;
        }
        let last_checksum =
            last.read_checksum(self.get_buffer_slice(last.get_header_offset(), HEADER_BYTES));
        self.written = Extent { length: self.length, last_checksum };
        self.submitted_length = self.length;
        Ok(())
    }

    fn write_pages(&self, pages: Range<u64>) -> io::Result<()> {
        let to_buffer_offset = |offset| (offset - self.buffer_start.get_header_offset()) as usize;
        let direct_file = self.direct_file.as_ref().filter(|_| self.is_buffer_unwritten());
        let bytes = &self.buffer[to_buffer_offset(pages.start)..to_buffer_offset(pages.end)];
        direct_file.unwrap_or(&self.file).write_at(bytes, pages.start)
    }

    fn get_buffer_slice(&mut self, file_offset: u64, length: usize) -> &mut [u8] {
        &mut self.buffer[(file_offset - self.buffer_start.get_header_offset()) as usize..][..length]
    }
}
