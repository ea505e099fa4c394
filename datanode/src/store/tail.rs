//! A replica's tail: the two pages that an append rewrites, and their backup copies.
//!
//! Appending a byte rewrites the last data page and the header that holds its checksum, and a power
//! loss may corrupt both. So each sync also writes a copy of the two pages to one of the file's two
//! slots, alternately. The slot of the last completed sync is never being written.

use std::io;

use mini_dfs_disk::DiskFile;
use mini_dfs_protocol::BlockId;
use mini_dfs_protocol::checksum::{CHUNK_BYTES, Checksum};

use super::format::{
    self, Extent, HEADER_BYTES, LABEL_BYTES, Position, SEGMENT_BYTES, SEGMENT_DATA_BYTES,
    SLOT_BYTES, SLOT_COUNT,
};
use crate::error::{Corruption, DatanodeError, Result};

/// The segment header and the data page of a replica's last byte.
pub(super) struct Tail {
    last_position: Position,
    pages: Vec<u8>,
}

impl Tail {
    /// Builds the tail of the file as if it were truncated to `length`. Returns `None` for 0. The
    /// last chunk is verified, since its checksum is recomputed.
    pub fn read(file: &dyn DiskFile, block: BlockId, length: u64) -> Result<Option<Self>> {
        let Some(last_position) = length.checked_sub(1).map(Position::new) else { return Ok(None) };
        let mut pages = vec![0; SLOT_BYTES];
        let (header, page) = pages.split_at_mut(HEADER_BYTES);
        let classify_error = DatanodeError::from_file_io(block);
        file.read_at(header, last_position.get_header_offset()).map_err(classify_error)?;
        file.read_at(page, last_position.get_page_offset()).map_err(classify_error)?;

        let end = (last_position.get_file_offset() - last_position.get_page_offset()) as usize + 1;
        let start = (end - 1) / CHUNK_BYTES * CHUNK_BYTES;
        let excess_bytes = last_position
            .read_segment_length(block, header)?
            .checked_sub(last_position.get_segment_length());
        let excess_bytes = excess_bytes
            .ok_or(DatanodeError::Corrupt { block, cause: Corruption::Truncated { length } })?;
        let stored_chunk = &page[start..(end + excess_bytes).min(start + CHUNK_BYTES)];
        let chunk_offset = length - (end - start) as u64;
        format::verify_chunks(
            block,
            chunk_offset,
            stored_chunk,
            &last_position.read_checksum(header),
        )?;

        page[end..].fill(0);
        header[last_position.get_checksum_offset()..].fill(0);
        let mut checksum = Vec::new();
        Checksum::DEFAULT.compute(&page[start..end], &mut checksum);
        header[last_position.get_checksum_offset()..][..checksum.len()].copy_from_slice(&checksum);
        last_position.write_label(block, header);
        Ok(Some(Self { last_position, pages }))
    }

    /// Copies the tail at `last_position` from an in-memory `segment`.
    pub fn from_segment(segment: &[u8], last_position: Position) -> Self {
        let page = &segment[last_position.get_page_range()];
        Self { last_position, pages: [&segment[..HEADER_BYTES], page].concat() }
    }

    /// Copies the two pages to their offsets in `segment`.
    pub fn copy_into(&self, segment: &mut [u8]) {
        let (header, page) = self.pages.split_at(HEADER_BYTES);
        segment[..HEADER_BYTES].copy_from_slice(header);
        segment[self.last_position.get_page_range()].copy_from_slice(page);
    }

    pub fn get_extent(&self) -> Extent {
        let length = self.last_position.get_block_offset() + 1;
        Extent { length, last_checksum: self.last_position.read_checksum(&self.pages) }
    }

    pub fn write_to_slot(&self, file: &dyn DiskFile, slot: usize) -> io::Result<()> {
        file.write_at(&self.pages, (slot * SLOT_BYTES) as u64)
    }

    /// Reads the tail in `slot`. Only its label is validated, not its checksums.
    fn read_slot(file: &dyn DiskFile, block: BlockId, slot: usize) -> io::Result<Option<Self>> {
        let mut pages = vec![0; SLOT_BYTES];
        read_zero_padded(file, &mut pages, (slot * SLOT_BYTES) as u64)?;
        Ok(Position::parse_label(block, &pages).map(|last_position| Self { last_position, pages }))
    }

    fn restore(&self, file: &dyn DiskFile) -> io::Result<()> {
        let (header, page) = self.pages.split_at(HEADER_BYTES);
        file.write_at(page, self.last_position.get_page_offset())?;
        file.write_at(header, self.last_position.get_header_offset())
    }
}

/// Returns the length of an unfinalized replica's prefix that matches its checksums. Restores the
/// tail from a slot if that increases the length.
pub(super) fn recover_length(file: &dyn DiskFile, block: BlockId) -> io::Result<u64> {
    let (mut length, mut best_tail) = (find_verified_length(file, block, 0, None)?, None);
    for slot in 0..SLOT_COUNT {
        let Some(tail) = Tail::read_slot(file, block, slot)? else { continue };
        if tail.get_extent().length > length {
            let restored_length = find_verified_length(file, block, 0, Some(&tail))?;
            if restored_length > length {
                (length, best_tail) = (restored_length, Some(tail));
            }
        }
    }
    if let Some(tail) = best_tail {
        tail.restore(file)?;
    }
    if file.get_length()? < format::get_file_length(length) {
        file.set_length(format::get_file_length(length))?;
    }
    Ok(length)
}

/// Returns the end of the bytes that match their checksums, from the segment of `start` onward.
/// `backup_tail` overrides the file's pages.
pub(super) fn find_verified_length(
    file: &dyn DiskFile,
    block: BlockId,
    start: u64,
    backup_tail: Option<&Tail>,
) -> io::Result<u64> {
    let mut length = Position::new(start).to_segment_start().get_block_offset();
    let mut segment = vec![0; SEGMENT_BYTES];
    loop {
        let position = Position::new(length);
        let header_offset = position.get_header_offset();
        read_zero_padded(file, &mut segment, header_offset)?;
        if let Some(tail) = backup_tail
            && tail.last_position.get_header_offset() == header_offset
        {
            tail.copy_into(&mut segment);
        }
        let (header, data) = segment.split_at(HEADER_BYTES);
        let data_length = position.read_segment_length(block, header).unwrap_or(0);
        let checksums = &header[LABEL_BYTES..][..Checksum::DEFAULT.get_checksums_len(data_length)];
        let mismatch = Checksum::DEFAULT.verify(&data[..data_length], checksums).err();
        let valid_bytes = mismatch.map_or(data_length, |mismatch| mismatch.offset);
        length += valid_bytes as u64;
        if valid_bytes < SEGMENT_DATA_BYTES {
            return Ok(length);
        }
    }
}

fn read_zero_padded(file: &dyn DiskFile, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    let present = file.get_length()?.saturating_sub(offset).min(buffer.len() as u64);
    let (present, absent) = buffer.split_at_mut(present as usize);
    absent.fill(0);
    if present.is_empty() { Ok(()) } else { file.read_at(present, offset) }
}
