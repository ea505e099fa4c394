//! The edit log's unit of writing: a checksummed payload that starts on a sector boundary.
//!
//! Frames never share a sector, so a torn write cannot corrupt an earlier frame. The header's
//! checksum covers the file's salt and the frame's offset, so neither a path inside a payload nor
//! the stale content of a reused file can parse as a frame.

use std::io;
use std::sync::Arc;

use crc_fast::crc32_iscsi as crc32c;

use super::preallocated::PreallocatedFile;

pub const SECTOR_BYTES: usize = 512;

/// The payload's length and checksum, then the header's checksum, each a little-endian `u32`.
const HEADER_BYTES: usize = 12;

const SCAN_BYTES: usize = 1 << 20;

/// Returns the size in the file of a frame with `payload_bytes`, padding included.
pub fn get_frame_size(payload_bytes: usize) -> u64 {
    (HEADER_BYTES + payload_bytes).next_multiple_of(SECTOR_BYTES) as u64
}

/// A file that is read and written in frames.
#[derive(Debug)]
pub struct FrameFile {
    pub file: Arc<PreallocatedFile>,
    pub salt: u64,
}

/// The content of the file after the last valid frame.
#[derive(Debug, PartialEq, Eq)]
pub enum Tail {
    Zeros,
    /// The partial data of one incomplete write.
    Torn,
    /// A later frame, which proves that the invalid one had been written completely.
    MoreFrames,
}

impl FrameFile {
    /// Writes a frame without syncing it, and returns the offset of the next.
    pub fn write(&self, offset: u64, payload: &[u8]) -> io::Result<u64> {
        let length = u32::try_from(payload.len()).map_err(io::Error::other)?;
        let frame_bytes = get_frame_size(payload.len());
        let mut frame = Vec::with_capacity(frame_bytes as usize);
        frame.extend(length.to_le_bytes());
        frame.extend(crc32c(payload).to_le_bytes());
        frame.extend(self.compute_header_checksum(offset, &frame));
        frame.extend(payload);
        frame.resize(frame_bytes as usize, 0);
        self.file.extend_to(offset + frame_bytes)?;
        self.file.write_at(&frame, offset)?;
        Ok(offset + frame_bytes)
    }

    /// Returns the payload of the frame at `offset`, or `None` if it is incomplete or invalid.
    pub fn read(&self, offset: u64) -> io::Result<Option<Vec<u8>>> {
        let (mut frame, file_length) = (vec![0; SECTOR_BYTES], self.file.get_length());
        if offset + SECTOR_BYTES as u64 > file_length {
            return Ok(None);
        }
        self.file.read_at(&mut frame, offset)?;
        let read_u32 =
            |start: usize| u32::from_le_bytes(std::array::from_fn(|index| frame[start + index]));
        let (length, checksum) = (read_u32(0) as usize, read_u32(4));
        if !self.is_frame_start(offset, &frame) || offset + get_frame_size(length) > file_length {
            return Ok(None);
        }
        frame.resize(HEADER_BYTES + length, 0);
        if let Some(remaining_bytes) = frame.get_mut(SECTOR_BYTES..) {
            self.file.read_at(remaining_bytes, offset + SECTOR_BYTES as u64)?;
        }
        frame.drain(..HEADER_BYTES);
        Ok((crc32c(&frame) == checksum).then_some(frame))
    }

    /// Classifies the bytes from `start`, where there is no valid frame, to the end of the file.
    pub fn scan_tail(&self, start: u64) -> io::Result<Tail> {
        let (mut tail, file_length) = (Tail::Zeros, self.file.get_length());
        for window_start in (start..file_length).step_by(SCAN_BYTES) {
            let mut window = vec![0; (file_length - window_start).min(SCAN_BYTES as u64) as usize];
            self.file.read_at(&mut window, window_start)?;
            let offsets = (window_start..).step_by(SECTOR_BYTES);
            for (offset, sector) in offsets.zip(window.chunks(SECTOR_BYTES)) {
                if sector != &[0; SECTOR_BYTES][..sector.len()] {
                    if offset > start && self.is_frame_start(offset, sector) {
                        return Ok(Tail::MoreFrames);
                    }
                    tail = Tail::Torn;
                }
            }
        }
        Ok(tail)
    }

    fn is_frame_start(&self, offset: u64, sector: &[u8]) -> bool {
        sector.len() >= HEADER_BYTES
            && sector[8..HEADER_BYTES] == self.compute_header_checksum(offset, &sector[..8])
    }

    /// Computes a header checksum that is never zero, so that a zeroed sector is never a frame.
    fn compute_header_checksum(&self, offset: u64, fields: &[u8]) -> [u8; 4] {
        let input = [&self.salt.to_le_bytes(), &offset.to_le_bytes(), fields].concat();
        crc32c(&input).max(1).to_le_bytes()
    }
}
