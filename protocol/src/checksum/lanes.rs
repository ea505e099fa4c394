//! Computes the CRC32C of several chunks with interleaved instructions.
//!
//! Each CRC instruction depends on the previous one, and 512 bytes are too few for a library's
//! split-and-combine method to be faster. Chunks are independent, so interleaving one word from
//! each hides the instruction's latency.

use super::{CHECKSUM_BYTES, CHUNK_BYTES};

const LANE_COUNT: usize = 8;
pub(super) const GROUP_BYTES: usize = LANE_COUNT * CHUNK_BYTES;
pub(super) type Group = [u8; GROUP_BYTES];
pub(super) type GroupChecksums = [[u8; CHECKSUM_BYTES]; LANE_COUNT];

/// Returns the function that checksums a group, if this CPU has the CRC32C instruction.
#[cfg(target_arch = "x86_64")]
#[expect(unsafe_code)]
pub(super) fn detect_simd() -> Option<fn(&Group) -> GroupChecksums> {
    #[target_feature(enable = "sse4.2")]
    fn compute_group(group: &Group) -> GroupChecksums {
        let (words, mut crcs) = (group.as_chunks().0, [u64::from(u32::MAX); LANE_COUNT]);
        let words_per_chunk = words.len() / LANE_COUNT;
        for index in 0..words_per_chunk {
            for (lane, crc) in crcs.iter_mut().enumerate() {
                let word = u64::from_le_bytes(words[lane * words_per_chunk + index]);
                *crc = std::arch::x86_64::_mm_crc32_u64(*crc, word);
            }
        }
        let mut checksums = GroupChecksums::default();
        for (checksum, crc) in checksums.iter_mut().zip(crcs) {
            *checksum = (!(crc as u32)).to_be_bytes();
        }
        checksums
    }
    // SAFETY: The function is returned only if the CPU has SSE 4.2, its only requirement.
    is_x86_feature_detected!("sse4.2").then_some(|group| unsafe { compute_group(group) })
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn detect_simd() -> Option<fn(&Group) -> GroupChecksums> {
    None
}
