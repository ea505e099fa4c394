//! Reads packets from upstream, forwards them, and stores them (HDFS's `PacketReceiver`).
//!
//! Unlike HDFS, forwarding is cut-through: the bytes of each read go downstream immediately,
//! whether they are part of a packet or several packets. Only the last datanode verifies checksums:
//! the bytes that it receives went through the memory of the others, which acknowledge only after
//! it does.
//!
//! Block recovery requires that a datanode has every byte that a downstream one has acknowledged.
//! So bytes that may have been forwarded remain readable after any failure.

use std::io::{self, Read, Write};
use std::ops::Range;

use mini_dfs_disk::AlignedBuffer;
use mini_dfs_protocol::checksum::{CHUNK_BYTES, Checksum};
use mini_dfs_protocol::transfer::PacketPrefix;

use super::error::{PipelineError, Result};
use super::local_pipeline::{LocalPipeline, PipelineNode};

/// The size of the read-ahead buffer, which holds several of the usual 64 KiB packets.
const BUFFER_BYTES: usize = 256 << 10;
/// The read-ahead for larger packets, whose data is read directly into the replica's buffer.
const SHORT_READ_AHEAD_BYTES: usize = 16 << 10;

/// Bytes that have been read and forwarded, but not yet stored.
struct ReadAheadBuffer {
    bytes: AlignedBuffer,
    unread_range: Range<usize>,
    read_ahead_bytes: usize,
}

impl ReadAheadBuffer {
    fn new() -> io::Result<Self> {
        let bytes = AlignedBuffer::new(BUFFER_BYTES)?;
        Ok(Self { bytes, unread_range: 0..0, read_ahead_bytes: BUFFER_BYTES })
    }

    fn adapt_read_ahead(&mut self, packet_bytes: usize) {
        self.read_ahead_bytes =
            if packet_bytes > BUFFER_BYTES / 2 { SHORT_READ_AHEAD_BYTES } else { BUFFER_BYTES };
    }
}

/// Reads `upstream` through `buffer`, and writes every byte to `downstream` as it arrives.
struct ForwardingReader<'buffer, R, W> {
    buffer: &'buffer mut ReadAheadBuffer,
    upstream: R,
    downstream: Option<W>,
    /// The downstream write error, which is deferred until the buffered bytes have been read.
    forward_error: Option<io::Error>,
}

impl<R: Read, W: Write> Read for ForwardingReader<'_, R, W> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let ReadAheadBuffer { bytes, unread_range, read_ahead_bytes } = self.buffer;
        if Range::is_empty(unread_range) {
            if let Some(error) = self.forward_error.take() {
                return Err(io::Error::other(PipelineError::Downstream(error)));
            }
            let is_direct = output.len() >= *read_ahead_bytes;
            let target = if is_direct { &mut *output } else { &mut bytes[..*read_ahead_bytes] };
            let byte_count = self.upstream.read(target)?;
            let forward_bytes =
                |downstream: &mut W| downstream.write_all(&target[..byte_count]).err();
            self.forward_error = self.downstream.as_mut().and_then(forward_bytes);
            if is_direct {
                return Ok(byte_count);
            }
            *unread_range = 0..byte_count;
        }
        let byte_count = (&bytes[unread_range.clone()]).read(output)?;
        unread_range.start += byte_count;
        Ok(byte_count)
    }
}

pub(super) struct PacketReceiver {
    pub checksum: Checksum,
    is_last_datanode: bool,
    buffer: ReadAheadBuffer,
    packet_checksums: Vec<u8>,
}

impl PacketReceiver {
    pub fn new(checksum: Checksum, is_last_datanode: bool) -> io::Result<Self> {
        let (buffer, packet_checksums) = (ReadAheadBuffer::new()?, Vec::new());
        Ok(Self { checksum, is_last_datanode, buffer, packet_checksums })
    }

    pub fn has_buffered_bytes(&self) -> bool {
        !self.buffer.unread_range.is_empty()
    }

    /// Returns whether the next packet can be received without reading from upstream.
    pub fn has_buffered_packet(&self) -> bool {
        let mut unread = &self.buffer.bytes[self.buffer.unread_range.clone()];
        PacketPrefix::read(&mut unread)
            .is_ok_and(|header| header.checksums_len + header.data_len <= unread.len())
    }

    /// Stores one packet in `replicas`. Returns its header, and the error if forwarding failed.
    pub fn receive_packet(
        &mut self,
        replicas: &mut LocalPipeline<'_, impl PipelineNode>,
        upstream: impl Read,
        downstream: Option<impl Write>,
    ) -> Result<(PacketPrefix, Option<io::Error>)> {
        let Self { checksum, is_last_datanode, buffer, packet_checksums } = self;
        let mut reader = ForwardingReader { buffer, upstream, downstream, forward_error: None };
        let header = PacketPrefix::read(&mut reader).map_err(PipelineError::from_upstream)?;
        if header.checksums_len != checksum.get_checksums_len(header.data_len) {
            return Err(PipelineError::Checksum(header.seqno));
        }
        packet_checksums.resize(header.checksums_len, 0);
        reader.buffer.adapt_read_ahead(header.data_len);
        reader.read_exact(packet_checksums).map_err(PipelineError::from_upstream)?;

        // Any other packet is empty, starts inside a chunk, resends stored bytes, or has another
        // checksum type. Its checksums are recomputed, so no other datanode's check covers them.
        let is_zero_copy = header.data_len > 0
            && !header.is_last
            && *checksum == Checksum::DEFAULT
            && header.offset_in_block == replicas.length()
            && header.offset_in_block.is_multiple_of(CHUNK_BYTES as u64);
        let mut read_data = |data: &mut [u8], checksums: &[u8]| {
            reader.read_exact(data).map_err(PipelineError::from_upstream)?;
            if *is_last_datanode || !is_zero_copy {
                checksum.verify(data, checksums).or(Err(PipelineError::Checksum(header.seqno)))?;
            }
            Ok(())
        };
        if is_zero_copy {
            replicas.receive(header.data_len, packet_checksums, read_data)?;
        } else {
            let mut data = vec![0; header.data_len];
            read_data(&mut data, packet_checksums)?;
            replicas.append(&header, &data)?;
        }
        Ok((header, reader.forward_error))
    }

    /// Stores the buffered packets after a failure: they may have been acknowledged downstream.
    pub fn store_buffered_packets(&mut self, replicas: &mut LocalPipeline<'_, impl PipelineNode>) {
        while self.has_buffered_bytes()
            && self.receive_packet(replicas, io::empty(), None::<io::Sink>).is_ok()
        {}
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn partially_forwarded_bytes_are_readable_before_the_forwarding_error() {
        let (buffer, mut received) = (&mut ReadAheadBuffer::new().unwrap(), Vec::new());
        let (upstream, downstream) = (b"abcdef".chain(&b"gh"[..]), Some(&mut [0; 4][..]));
        let mut reader = ForwardingReader { buffer, upstream, downstream, forward_error: None };
        let error = PipelineError::from_upstream(reader.read_to_end(&mut received).unwrap_err());
        assert!(matches!(error, PipelineError::Downstream(_)), "{error}");
        assert_eq!(received, b"abcdef");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn reader_returns_and_forwards_every_upstream_byte(
            lengths in prop::collection::vec(prop_oneof![1..100usize, 1..2 * BUFFER_BYTES], 1..8),
            split in any::<prop::sample::Index>(),
        ) {
            let sent: Vec<u8> =
                (0..lengths.iter().sum()).map(|offset: usize| (offset % 251) as u8).collect();
            let (first, second) = sent.split_at(split.index(sent.len() + 1));
            let mut reader = ForwardingReader {
                buffer: &mut ReadAheadBuffer::new().unwrap(),
                upstream: first.chain(second),
                downstream: Some(Vec::new()),
                forward_error: None,
            };
            let mut received = Vec::new();
            for &length in &lengths {
                let mut packet = vec![0; length];
                reader.buffer.adapt_read_ahead(length);
                reader.read_exact(&mut packet).unwrap();
                received.extend(packet);
                prop_assert!(reader.downstream.as_ref().unwrap().starts_with(&received));
            }
            prop_assert_eq!(reader.read(&mut [0]).unwrap(), 0);
            prop_assert!(received == sent && reader.downstream == Some(sent));
        }
    }
}
