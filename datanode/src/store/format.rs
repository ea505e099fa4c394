//! The name and layout of a replica's file.
//!
//! HDFS stores checksums in a second file. Here a replica is one file, so it costs one creation and
//! one sync. The file starts with two tail slots, which stay sparse unless the replica is synced or
//! reopened, followed by 512 KiB segments. A segment is a 4 KiB header (a label, then the CRC32C of
//! each 512-byte chunk) and 508 KiB of the block. So every byte and checksum has a fixed offset as
//! the replica grows, data is page-aligned for direct I/O and `sendfile`, and a cold read never
//! seeks.

use std::ops::Range;

use mini_dfs_disk::ALIGNMENT;
use mini_dfs_protocol::checksum::{CHECKSUM_BYTES, CHUNK_BYTES, Checksum};
use mini_dfs_protocol::{BlockId, GenerationStamp};

use super::{Replica, writer_checksum};
use crate::error::{Corruption, DatanodeError, Result};

pub(super) const SEGMENT_BYTES: usize = 512 << 10;
pub(super) const HEADER_BYTES: usize = ALIGNMENT;
pub(super) const SEGMENT_DATA_BYTES: usize = SEGMENT_BYTES - HEADER_BYTES;
pub(super) const LABEL_BYTES: usize = 32;
const _: () =
    assert!(LABEL_BYTES + SEGMENT_DATA_BYTES / CHUNK_BYTES * CHECKSUM_BYTES == HEADER_BYTES);

pub(super) const SLOT_COUNT: usize = 2;
pub(super) const SLOT_BYTES: usize = HEADER_BYTES + ALIGNMENT;
const FIRST_SEGMENT_OFFSET: u64 = (SLOT_COUNT * SLOT_BYTES) as u64;

const MAGIC: &[u8; 4] = b"mdfs";
const VERSION: u32 = 1;
/// The label's offsets of the segment index and of the segment's data length. The remaining bytes
/// are the [`writer_checksum`] record in segment 0, and are zero and ignored in other segments.
const SEGMENT_INDEX_OFFSET: usize = 16;
const DATA_LENGTH_OFFSET: usize = 20;
pub(super) const CHECKSUM_RECORD_RANGE: Range<usize> =
    LABEL_BYTES - writer_checksum::RECORD_BYTES..LABEL_BYTES;

/// The length of the block data in a file, and the checksum that depends on that length.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Extent {
    pub length: u64,
    /// The checksum of a partial last chunk. The stored checksum changes when the replica grows.
    pub last_checksum: [u8; CHECKSUM_BYTES],
}

impl Extent {
    pub fn from_whole_chunks(length: u64) -> Self {
        Self { length, ..Self::default() }
    }
}

/// The position of one byte of a block in its replica's file.
#[derive(Clone, Copy)]
pub(super) struct Position {
    segment: u64,
    offset_in_segment: usize,
}

impl Position {
    pub fn new(block_offset: u64) -> Self {
        let segment = block_offset / SEGMENT_DATA_BYTES as u64;
        Self { segment, offset_in_segment: (block_offset % SEGMENT_DATA_BYTES as u64) as usize }
    }

    pub fn get_header_offset(self) -> u64 {
        FIRST_SEGMENT_OFFSET + self.segment * SEGMENT_BYTES as u64
    }

    pub fn get_block_offset(self) -> u64 {
        self.segment * SEGMENT_DATA_BYTES as u64 + self.offset_in_segment as u64
    }

    pub fn to_segment_start(self) -> Self {
        Self { offset_in_segment: 0, ..self }
    }

    pub fn get_page_offset(self) -> u64 {
        self.get_file_offset() - self.get_file_offset() % ALIGNMENT as u64
    }

    /// Returns the range of this byte's page within the whole segment, including its header.
    pub fn get_page_range(self) -> Range<usize> {
        let start = (self.get_page_offset() - self.get_header_offset()) as usize;
        start..start + ALIGNMENT
    }

    pub fn get_file_offset(self) -> u64 {
        self.get_header_offset() + (HEADER_BYTES + self.offset_in_segment) as u64
    }

    /// Returns the offset of the chunk's checksum within the segment header.
    pub fn get_checksum_offset(self) -> usize {
        LABEL_BYTES + self.offset_in_segment / CHUNK_BYTES * CHECKSUM_BYTES
    }

    /// Reads the chunk's checksum from the segment's `header`.
    pub fn read_checksum(self, header: &[u8]) -> [u8; CHECKSUM_BYTES] {
        read_word(header, self.get_checksum_offset())
    }

    /// Returns the data length of a segment that ends at this position.
    pub fn get_segment_length(self) -> usize {
        self.offset_in_segment + 1
    }

    /// Returns the number of data bytes from this position to the end of the segment.
    pub fn get_remaining_bytes(self) -> usize {
        SEGMENT_DATA_BYTES - self.offset_in_segment
    }

    pub fn is_segment_start(self) -> bool {
        self.offset_in_segment == 0
    }

    /// Writes the label of a segment that ends with this byte. A label detects a misplaced segment.
    pub fn write_label(self, block: BlockId, header: &mut [u8]) {
        header[..4].copy_from_slice(MAGIC);
        header[4..8].copy_from_slice(&VERSION.to_be_bytes());
        header[8..SEGMENT_INDEX_OFFSET].copy_from_slice(&block.0.to_be_bytes());
        header[SEGMENT_INDEX_OFFSET..][..4].copy_from_slice(&(self.segment as u32).to_be_bytes());
        header[DATA_LENGTH_OFFSET..][..4]
            .copy_from_slice(&(self.get_segment_length() as u32).to_be_bytes());
    }

    /// Returns the last byte of the segment that `header` describes, or `None` if the label is
    /// invalid.
    pub fn parse_label(block: BlockId, header: &[u8]) -> Option<Self> {
        let segment = u32::from_be_bytes(read_word(header, SEGMENT_INDEX_OFFSET)).into();
        let offset_in_segment =
            (u32::from_be_bytes(read_word(header, DATA_LENGTH_OFFSET)) as usize).checked_sub(1)?;
        let (last, mut expected) = (Self { segment, offset_in_segment }, [0; LABEL_BYTES]);
        last.write_label(block, &mut expected);
        let is_valid = offset_in_segment < SEGMENT_DATA_BYTES
            && header[..SEGMENT_INDEX_OFFSET] == expected[..SEGMENT_INDEX_OFFSET]
            && (segment > 0 || read_checksum_record(header).is_some());
        is_valid.then_some(last)
    }

    /// Validates the label in `header` against this segment, and returns the segment's data length.
    pub fn read_segment_length(self, block: BlockId, header: &[u8]) -> Result<usize> {
        let last = Self::parse_label(block, header).filter(|last| last.segment == self.segment);
        let cause = Corruption::InvalidLabel { segment: self.segment };
        last.map(Self::get_segment_length).ok_or(DatanodeError::Corrupt { block, cause })
    }
}

/// Writes the [`writer_checksum`] record into `header`, which must be the first segment's.
pub(super) fn write_checksum_record(checksum: Checksum, header: &mut [u8]) {
    header[CHECKSUM_RECORD_RANGE].copy_from_slice(&writer_checksum::encode_record(checksum));
}

/// Returns `None` if the [`writer_checksum`] record in `header` is corrupt.
pub(super) fn read_checksum_record(header: &[u8]) -> Option<Checksum> {
    writer_checksum::decode_record(&header[CHECKSUM_RECORD_RANGE])
}

/// Verifies `data`, which starts at `offset` in `block`, against its stored `checksums`.
pub(super) fn verify_chunks(
    block: BlockId,
    offset: u64,
    data: &[u8],
    checksums: &[u8],
) -> Result<()> {
    Checksum::DEFAULT.verify(data, checksums).map_err(|mismatch| {
        let cause = Corruption::ChecksumMismatch { offset: offset + mismatch.offset as u64 };
        DatanodeError::Corrupt { block, cause }
    })
}

fn read_word(header: &[u8], offset: usize) -> [u8; 4] {
    std::array::from_fn(|index| header[offset + index])
}

/// Returns the length of the file that holds `length` bytes of a block. It is page-aligned.
pub(super) fn get_file_length(length: u64) -> u64 {
    let Some(last) = length.checked_sub(1) else { return 0 };
    Position::new(last).get_page_offset() + ALIGNMENT as u64
}

/// Returns the disk space that `length` bytes of a block use if the slots are sparse.
pub(super) fn get_used_bytes(length: u64) -> u64 {
    get_file_length(length).saturating_sub(FIRST_SEGMENT_OFFSET)
}

/// Returns the file name, which encodes all metadata so that start-up only lists the directory.
pub(super) fn get_file_name(replica: &Replica) -> String {
    let Replica { id, stamp, length } = replica;
    match length {
        Some(length) => format!("blk_{}_{}_{length}", id.0, stamp.0),
        None => format!("blk_{}_{}_open", id.0, stamp.0),
    }
}

/// Returns the name of a copy's temporary file.
pub(super) fn get_copy_name(replica: &Replica) -> String {
    format!("blk_{}_{}_copy", replica.id.0, replica.stamp.0)
}

pub(super) fn is_copy_name(name: &str) -> bool {
    name.starts_with("blk_") && name.ends_with("_copy")
}

pub(super) fn parse_file_name(name: &str) -> Option<Replica> {
    let mut fields = name.strip_prefix("blk_")?.splitn(3, '_');
    let id = BlockId(fields.next()?.parse().ok()?);
    let stamp = GenerationStamp(fields.next()?.parse().ok()?);
    let length = match fields.next()? {
        "open" => None,
        digits => Some(digits.parse::<i64>().ok()?.try_into().ok()?),
    };
    Some(Replica { id, stamp, length })
}
