//! The format constants and types that the reader and the writer share.

use crate::codec::Codec;

/// The magic bytes and the version number at the start of a SequenceFile.
pub const MAGIC: &[u8; 4] = b"SEQ\x06";
pub const SYNC_ESCAPE: [u8; 4] = [0xff; 4];

pub type SyncMarker = [u8; 16];

/// Hadoop's `SequenceFile.CompressionType`, with its codec.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compression {
    None,
    /// Each value is compressed separately.
    Record(Codec),
    /// The keys and values of many records are compressed together.
    Block(Codec),
}
