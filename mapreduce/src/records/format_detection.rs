//! Detects files that are not text in an ASCII-compatible encoding. Reading such a file as lines
//! would silently produce invalid records.

use super::error::ReadError;
use crate::codec::Codec;

/// The length of the file prefix that detection needs.
pub const PREFIX_BYTES: usize = 64;

/// Fails if `prefix`, the first bytes of a file, identifies a binary format, UTF-16 or UTF-32.
pub fn check_is_text(prefix: &[u8]) -> Result<(), ReadError> {
    let require_suffix = |codec: Codec| {
        let (name, suffix) = (codec.name(), codec.suffix());
        let cause = format!("file is {name}-compressed, so its name must end in {suffix}");
        Err(ReadError::Malformed(cause))
    };
    let cause = match prefix {
        [0x1f, 0x8b, 8, ..] => return require_suffix(Codec::Gzip),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', b'&', b'S', b'Y', ..] => {
            return require_suffix(Codec::Bzip2);
        }
        // The second pattern is a skippable frame, which pzstd writes first.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            return require_suffix(Codec::Zstd);
        }
        [0x1f, 0x9d, ..]
        | [0x89, b'L', b'Z', b'O', 0, ..]
        | [b'7', b'z', 0xbc, 0xaf, 0x27, 0x1c, ..]
        | [0xff, 6, 0, 0, b's', b'N', b'a', b'P', b'p', b'Y', ..] => {
            "file is compressed with compress, lzop, 7z or snzip; decompress it first"
        }
        [b'P', b'A', b'R', b'1', 0x15, ..] | [b'O', b'b', b'j', 1, ..] => {
            "unsupported file format: Parquet or Avro"
        }
        [b'P', b'K', 3, 4, ..]
        | [0xfd, b'7', b'z', b'X', b'Z', 0, ..]
        | [4, 0x22, 0x4d, 0x18, ..] => {
            "file is a zip archive (such as .xlsx), xz or an lz4 frame; extract it first"
        }
        [b'S', b'E', b'Q', 6, ..] => "file is a SequenceFile; use SequenceFileInputFormat",
        _ if let Some(name) = detect_wide_encoding(prefix) => {
            return Err(ReadError::UnsupportedEncoding(name));
        }
        _ => return Ok(()),
    };
    Err(ReadError::Malformed(cause.to_owned()))
}

/// Detects UTF-16 or UTF-32 by the byte-order mark. Without one, detects UTF-16 by high bytes that
/// are zero, or at most 6 as in Greek, Cyrillic, Hebrew and Arabic.
fn detect_wide_encoding(prefix: &[u8]) -> Option<&'static str> {
    let units = prefix.as_chunks::<2>().0;
    let is_high_byte = |index: usize| {
        let match_count =
            units.iter().filter(|unit| unit[index] <= 6 && unit[1 - index] != 0).count();
        units.len() >= 4
            && match_count * 4 >= units.len() * 3
            && units.iter().any(|unit| unit[index] == 0)
    };
    match prefix {
        [0xff, 0xfe, 0, 0, ..] | [0, 0, 0xfe, 0xff, ..] => Some("UTF-32"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => Some("UTF-16"),
        _ if is_high_byte(1) => Some("UTF-16LE"),
        _ if is_high_byte(0) => Some("UTF-16BE"),
        _ => None,
    }
}
