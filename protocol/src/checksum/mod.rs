//! Per-chunk checksums of block data, each four big-endian bytes, as packets carry them.

mod lanes;

use std::io;

use crate::messages::{ChecksumSpec, ChecksumType};
use crate::transfer::MAX_PACKET_BYTES;

/// HDFS's default chunk size.
pub const CHUNK_BYTES: usize = 512;
/// The size of one chunk's checksum.
pub const CHECKSUM_BYTES: usize = 4;
/// The largest chunk size. A chunk and its checksum must fit in one packet.
pub const MAX_CHUNK_BYTES: u32 = 8 << 20;
/// The bytes reserved for a packet's header, which Hadoop counts towards the packet size limit.
const PACKET_HEADER_ALLOWANCE_BYTES: usize = 64;

/// Data that does not match its checksums.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("checksum mismatch")]
pub struct ChecksumMismatch {
    /// The offset of the first corrupt chunk in the verified data.
    pub offset: usize,
}

/// An algorithm and a chunk size. With [`ChecksumType::Null`], chunks have no checksums.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Checksum {
    kind: ChecksumType,
    chunk_bytes: usize,
}

impl Checksum {
    /// CRC32C over 512-byte chunks: the checksum of stored replicas, and the client's default.
    pub const DEFAULT: Self = Self { kind: ChecksumType::Crc32c, chunk_bytes: CHUNK_BYTES };

    /// Validates a `spec` from a peer.
    pub fn from_spec(spec: &ChecksumSpec) -> io::Result<Self> {
        match (ChecksumType::try_from(spec.kind), spec.bytes_per_checksum) {
            (Ok(kind), bytes @ 1..=MAX_CHUNK_BYTES) => Ok(Self::new(kind, bytes)),
            (_, bytes) => Err(crate::invalid_data(format!(
                "unsupported checksum type {} over {bytes} bytes: expected NULL (0), CRC32 (1) or \
                 CRC32C (2) over 1 to {MAX_CHUNK_BYTES} bytes",
                spec.kind
            ))),
        }
    }

    /// Returns the checksum of `kind` over chunks of `chunk_bytes`, in `1..=MAX_CHUNK_BYTES`.
    pub fn new(kind: ChecksumType, chunk_bytes: u32) -> Self {
        assert!((1..=MAX_CHUNK_BYTES).contains(&chunk_bytes));
        Self { kind, chunk_bytes: chunk_bytes as usize }
    }

    /// Returns the same algorithm over chunks of [`CHUNK_BYTES`].
    pub fn with_default_chunk_size(self) -> Self {
        Self { chunk_bytes: CHUNK_BYTES, ..self }
    }

    /// Returns Hadoop's name for the algorithm.
    pub fn get_type_name(self) -> &'static str {
        match self.kind {
            ChecksumType::Null => "NULL",
            ChecksumType::Crc32 => "CRC32",
            ChecksumType::Crc32c => "CRC32C",
        }
    }

    /// Converts to the wire message.
    pub fn to_spec(self) -> ChecksumSpec {
        ChecksumSpec { kind: self.kind.into(), bytes_per_checksum: self.chunk_bytes as u32 }
    }

    /// Returns the algorithm.
    pub fn kind(self) -> ChecksumType {
        self.kind
    }

    /// Returns the number of bytes that each checksum covers. A block's last chunk may be shorter.
    pub fn chunk_bytes(self) -> usize {
        self.chunk_bytes
    }

    /// Returns the total size of the checksums of `data_len` bytes of data.
    pub fn get_checksums_len(self, data_len: usize) -> usize {
        match self.kind {
            ChecksumType::Null => 0,
            _ => data_len.div_ceil(self.chunk_bytes) * CHECKSUM_BYTES,
        }
    }

    /// Rounds `requested_bytes` of packet data down to whole chunks: at least one, and within
    /// [`MAX_PACKET_BYTES`] together with the checksums and the header.
    pub fn fit_packet_bytes(self, requested_bytes: usize) -> usize {
        let max_chunks = (MAX_PACKET_BYTES - PACKET_HEADER_ALLOWANCE_BYTES)
            / (self.chunk_bytes + CHECKSUM_BYTES);
        (requested_bytes / self.chunk_bytes).clamp(1, max_chunks) * self.chunk_bytes
    }

    /// Appends the checksum of each chunk of `data` to `checksums`.
    pub fn compute(self, data: &[u8], checksums: &mut Vec<u8>) {
        if self.kind == ChecksumType::Null {
            return;
        }
        checksums.reserve(self.get_checksums_len(data.len()));
        let mut remaining_data = data;
        if let Some(compute_group) = lanes::detect_simd().filter(|_| self == Self::DEFAULT) {
            let groups;
            (groups, remaining_data) = data.as_chunks();
            for group in groups {
                checksums.extend_from_slice(compute_group(group).as_flattened());
            }
        }
        for chunk in remaining_data.chunks(self.chunk_bytes) {
            checksums.extend_from_slice(&self.compute_chunk_checksum(chunk));
        }
    }

    /// Verifies each chunk of `data`. A wrong number of `checksums` is also a mismatch.
    pub fn verify(self, data: &[u8], checksums: &[u8]) -> Result<(), ChecksumMismatch> {
        let mut actual = Vec::new();
        self.compute(data, &mut actual);
        if actual == checksums {
            return Ok(());
        }
        let index = actual.iter().zip(checksums).position(|(actual, expected)| actual != expected);
        let index = index.filter(|_| actual.len() == checksums.len()).unwrap_or(0);
        Err(ChecksumMismatch { offset: index / CHECKSUM_BYTES * self.chunk_bytes })
    }

    /// Composes `crc`, the CRC of a prefix, with `checksums`, the CRCs of the following ranges of
    /// `range_bytes` each. The CRC of an empty prefix is 0.
    pub fn compose_crc(self, crc: u32, checksums: &[u8], range_bytes: u64) -> u32 {
        // Appending n bytes multiplies the prefix's CRC by x to the power of 8n.
        let (one, x_to_the_8) = (1 << 31, 1 << 23);
        let shift = (0..u64::BITS - range_bytes.leading_zeros()).rev().fold(one, |power, bit| {
            let factor = if range_bytes >> bit & 1 == 1 { x_to_the_8 } else { one };
            self.multiply_polynomials(self.multiply_polynomials(power, power), factor)
        });
        let range_crcs = checksums.as_chunks().0.iter().copied().map(u32::from_be_bytes);
        range_crcs.fold(crc, |crc, range_crc| self.multiply_polynomials(crc, shift) ^ range_crc)
    }

    /// Multiplies two polynomials modulo the CRC polynomial. The highest bit is the constant term.
    fn multiply_polynomials(self, left: u32, mut right: u32) -> u32 {
        let modulus = if self.kind == ChecksumType::Crc32 { 0xedb8_8320 } else { 0x82f6_3b78 };
        let mut product = 0;
        for bit in (0..u32::BITS).rev() {
            product ^= right * (left >> bit & 1);
            right = (right >> 1) ^ (modulus * (right & 1));
        }
        product
    }

    fn compute_chunk_checksum(self, chunk: &[u8]) -> [u8; CHECKSUM_BYTES] {
        match self.kind {
            ChecksumType::Crc32 => crc_fast::crc32_iso_hdlc(chunk),
            _ => crc_fast::crc32_iscsi(chunk),
        }
        .to_be_bytes()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn interleaved_checksums_match_scalar(
            data in prop::collection::vec(any::<u8>(), 8..4 * lanes::GROUP_BYTES),
            misalignment in 0..8usize,
        ) {
            let data = &data[misalignment..];
            let expected = data.chunks(CHUNK_BYTES).flat_map(|chunk| Checksum::DEFAULT.compute_chunk_checksum(chunk));
            prop_assert_eq!(compute_checksums(Checksum::DEFAULT, data), expected.collect::<Vec<_>>());
        }
    }

    fn compute_checksums(checksum: Checksum, data: &[u8]) -> Vec<u8> {
        let mut checksums = Vec::new();
        checksum.compute(data, &mut checksums);
        checksums
    }

    #[test]
    fn algorithms_match_published_check_values() {
        assert_eq!(compute_checksums(Checksum::DEFAULT, b"123456789"), [0xe3, 0x06, 0x92, 0x83]);
        let crc32 = Checksum { kind: ChecksumType::Crc32, chunk_bytes: 512 };
        assert_eq!(compute_checksums(crc32, b"123456789"), [0xcb, 0xf4, 0x39, 0x26]);
    }

    #[test]
    fn null_type_has_no_checksums_and_invalid_spec_is_rejected() {
        let null_checksum =
            Checksum::from_spec(&ChecksumSpec { kind: 0, bytes_per_checksum: 512 }).unwrap();
        assert_eq!(
            (null_checksum.get_checksums_len(1000), compute_checksums(null_checksum, b"123456789")),
            (0, vec![])
        );
        assert_eq!(null_checksum.verify(b"123456789", &[]), Ok(()));
        for (kind, bytes_per_checksum) in [(3, 512), (0, 0), (1, MAX_CHUNK_BYTES + 1)] {
            let error = Checksum::from_spec(&ChecksumSpec { kind, bytes_per_checksum });
            let expected = format!("unsupported checksum type {kind} over {bytes_per_checksum} ");
            assert!(error.unwrap_err().to_string().starts_with(&expected));
        }
    }

    #[test]
    fn composed_chunk_crcs_equal_crc_of_whole_data() {
        let data: Vec<u8> = (0..1300u32).map(|n| (n * 31 % 251) as u8).collect();
        for kind in [ChecksumType::Crc32, ChecksumType::Crc32c] {
            let checksum = Checksum { kind, chunk_bytes: 512 };
            let checksums = compute_checksums(checksum, &data);
            let crc = checksum.compose_crc(
                checksum.compose_crc(0, &checksums[..8], 512),
                &checksums[8..],
                276,
            );
            assert_eq!(crc.to_be_bytes(), checksum.compute_chunk_checksum(&data));
        }
    }

    #[test]
    fn verify_reports_offset_of_corrupt_chunk() {
        let data: Vec<u8> = (0..5000u32).map(|n| (n * 31 % 251) as u8).collect();
        let checksums = compute_checksums(Checksum::DEFAULT, &data);
        assert_eq!(Checksum::DEFAULT.verify(&data, &checksums), Ok(()));
        assert_eq!(
            Checksum::DEFAULT.verify(&data, &checksums[..36]),
            Err(ChecksumMismatch { offset: 0 })
        );
        for position in [0, 511, 512, 3000, 4999] {
            let mut corrupt_data = data.clone();
            corrupt_data[position] ^= 4;
            let offset = position / 512 * 512;
            assert_eq!(
                Checksum::DEFAULT.verify(&corrupt_data, &checksums),
                Err(ChecksumMismatch { offset })
            );
        }
    }
}
