//! Hadoop's compression codecs. As in Hadoop, a file's suffix selects its codec.

mod blocks;
mod bzip2_split;
mod error;
mod members;

use std::io::{self, BufRead, Read, Write};

use blocks::{Algorithm, BlockDecoder, BlockEncoder};
use bzip2::bufread::BzDecoder;
use bzip2::write::BzEncoder;
#[doc(hidden)]
pub use bzip2_split::Bzip2Split;
use error::ErrorContextReader;
use flate2::bufread::{GzDecoder, ZlibDecoder};
use flate2::write::{GzEncoder, ZlibEncoder};
use members::MultiMemberDecoder;

const JAVA_PACKAGE: &str = "org.apache.hadoop.io.compress";
const ZSTD_LEVEL: i32 = zstd::DEFAULT_COMPRESSION_LEVEL;
/// The largest window of `zstd --long`. The library's default limit is 2^27 bytes.
const ZSTD_MAX_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };
const BZIP2_BYTES_PER_LEVEL: usize = 100_000;

/// A compression format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Codec {
    /// zlib streams, which Hadoop calls `DefaultCodec`.
    Deflate,
    /// gzip.
    Gzip,
    /// bzip2, the only splittable codec.
    Bzip2,
    /// Zstandard.
    Zstd,
    /// Snappy in Hadoop's block framing, which differs from the `snzip` tool's.
    Snappy,
    /// LZ4 in Hadoop's block framing, which differs from the `lz4` tool's.
    Lz4,
}

impl Codec {
    /// All supported codecs.
    pub const ALL: [Self; 6] =
        [Self::Deflate, Self::Gzip, Self::Bzip2, Self::Zstd, Self::Snappy, Self::Lz4];

    /// Returns the short name, the file suffix and the stem of the Java class name.
    fn get_names(self) -> [&'static str; 3] {
        match self {
            Self::Deflate => ["deflate", ".deflate", "Default"],
            Self::Gzip => ["gzip", ".gz", "Gzip"],
            Self::Bzip2 => ["bzip2", ".bz2", "BZip2"],
            Self::Zstd => ["zstd", ".zst", "ZStandard"],
            Self::Snappy => ["snappy", ".snappy", "Snappy"],
            Self::Lz4 => ["lz4", ".lz4", "Lz4"],
        }
    }

    /// Returns the short name, such as `gzip`.
    pub fn name(self) -> &'static str {
        self.get_names()[0]
    }

    /// Returns the file suffix, such as `.gz`.
    pub fn suffix(self) -> &'static str {
        self.get_names()[1]
    }

    /// Returns whether a file in this format can be divided into several splits.
    pub fn is_splittable(self) -> bool {
        self == Self::Bzip2
    }

    /// Returns the fully qualified name of Hadoop's codec class.
    pub fn format_java_class(self) -> String {
        format!("{JAVA_PACKAGE}.{}Codec", self.get_names()[2])
    }

    /// Returns the codec whose short name or Java class is `name`, ignoring case.
    pub fn from_name(name: &str) -> Option<Self> {
        let class = name.strip_prefix(JAVA_PACKAGE).and_then(|rest| rest.strip_prefix('.'));
        let name = class.unwrap_or(name).to_ascii_lowercase();
        let stem = name.strip_suffix("codec").unwrap_or(&name);
        Self::ALL
            .into_iter()
            .find(|codec| stem == codec.name() || stem.eq_ignore_ascii_case(codec.get_names()[2]))
    }

    /// Returns the codec that the suffix of the file `name` selects.
    pub fn from_file_name(name: &str) -> Option<Self> {
        let suffix = &name[name.rfind('.')?..];
        Self::ALL.into_iter().find(|codec| suffix.eq_ignore_ascii_case(codec.suffix()))
    }

    /// Returns a reader that decompresses all streams in `source`. A truncated stream is an error.
    pub fn create_decoder<'a>(self, source: impl BufRead + 'a) -> io::Result<impl Read + 'a> {
        let decoder: Box<dyn Read> = match self {
            Self::Deflate => {
                Box::new(MultiMemberDecoder::new(source, ZlibDecoder::new, ZlibDecoder::into_inner))
            }
            Self::Gzip => {
                Box::new(MultiMemberDecoder::new(source, GzDecoder::new, GzDecoder::into_inner))
            }
            Self::Bzip2 => {
                Box::new(MultiMemberDecoder::new(source, BzDecoder::new, BzDecoder::into_inner))
            }
            Self::Zstd => {
                let mut decoder = zstd::Decoder::with_buffer(source)?;
                decoder.window_log_max(ZSTD_MAX_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Self::Snappy => Box::new(BlockDecoder::new(Algorithm::Snappy, source)),
            Self::Lz4 => Box::new(BlockDecoder::new(Algorithm::Lz4, source)),
        };
        Ok(ErrorContextReader { codec_name: self.name(), decoder })
    }

    /// Calls `write` with an encoder that compresses into `target` as one stream.
    ///
    /// The outer error comes from `write`, the inner error from creating or finishing the stream.
    pub fn compress<T, E>(
        self,
        target: impl Write + Send,
        write: impl FnOnce(&mut (dyn Write + Send)) -> Result<T, E>,
    ) -> Result<io::Result<T>, E> {
        macro_rules! run_encoder {
            ($encoder:expr) => {{
                let mut encoder = $encoder;
                let value = write(&mut encoder)?;
                encoder.finish().map(|_| value)
            }};
        }
        let flate_level = flate2::Compression::default();
        Ok(match self {
            Self::Deflate => run_encoder!(ZlibEncoder::new(target, flate_level)),
            Self::Gzip => run_encoder!(GzEncoder::new(target, flate_level)),
            Self::Bzip2 => run_encoder!(BzEncoder::new(target, bzip2::Compression::best())),
            Self::Zstd => match create_zstd_encoder(target) {
                Ok(encoder) => run_encoder!(encoder),
                Err(error) => Err(error),
            },
            Self::Snappy => Ok(write(&mut BlockEncoder { algorithm: Algorithm::Snappy, target })?),
            Self::Lz4 => Ok(write(&mut BlockEncoder { algorithm: Algorithm::Lz4, target })?),
        })
    }

    /// Compresses `raw_data` and appends the result to `output`.
    pub(crate) fn compress_bytes(self, raw_data: &[u8], output: &mut Vec<u8>) -> io::Result<()> {
        // In streaming mode, bzip2 and Zstandard would zero megabytes of state per small record.
        match self {
            Self::Zstd => output.write_all(&zstd::bulk::compress(raw_data, ZSTD_LEVEL)?),
            Self::Bzip2 => {
                let level = raw_data.len().div_ceil(BZIP2_BYTES_PER_LEVEL).clamp(1, 9);
                let mut encoder = BzEncoder::new(output, bzip2::Compression::new(level as u32));
                encoder.write_all(raw_data).and_then(|()| encoder.try_finish())
            }
            _ => self.compress(output, |encoder| encoder.write_all(raw_data))?,
        }
    }
}

/// Creates a zstd encoder with checksums, which the library, unlike the CLI, omits by default.
fn create_zstd_encoder<W: Write>(target: W) -> io::Result<zstd::Encoder<'static, W>> {
    let mut encoder = zstd::Encoder::new(target, ZSTD_LEVEL)?;
    encoder.include_checksum(true)?;
    Ok(encoder)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn compress_to_vec(codec: Codec, raw_data: &[u8]) -> Vec<u8> {
        let mut compressed_data = Vec::new();
        codec.compress_bytes(raw_data, &mut compressed_data).unwrap();
        compressed_data
    }

    fn decompress_to_vec(codec: Codec, compressed_data: &[u8]) -> io::Result<Vec<u8>> {
        let mut raw_data = Vec::new();
        codec.create_decoder(compressed_data)?.read_to_end(&mut raw_data).map(|_| raw_data)
    }

    proptest! {
        #![proptest_config(crate::testing::build_proptest_config(8))]

        #[test]
        fn decoder_reads_concatenated_streams(first_data: Vec<u8>, second_data: Vec<u8>, repeat_count in 1..4000usize) {
            let first_data = first_data.repeat(repeat_count.min(300_000 / (first_data.len() + 1)));
            for codec in Codec::ALL {
                let compressed_data = [compress_to_vec(codec, &first_data), compress_to_vec(codec, b""), compress_to_vec(codec, &second_data)].concat();
                prop_assert!(decompress_to_vec(codec, &compressed_data).unwrap() == [&first_data[..], &second_data].concat(), "{codec:?}");
            }
        }
    }

    #[track_caller]
    fn assert_rejected(codec: Codec, compressed_data: &[u8]) {
        let error = decompress_to_vec(codec, compressed_data).expect_err(codec.name());
        assert_eq!(error.kind(), io::ErrorKind::InvalidData, "{codec:?}: {error}");
        assert!(error.to_string().contains(codec.name()), "{error}");
    }

    #[test]
    fn decoder_rejects_stream_truncated_at_any_offset() {
        for codec in Codec::ALL {
            let compressed_data = compress_to_vec(codec, b"to be, or not to be\n");
            for length in 1..compressed_data.len() {
                assert_rejected(codec, &compressed_data[..length]);
            }
        }
    }

    #[test]
    fn decoder_rejects_plain_text_and_other_codecs() {
        let text = "some words, again and again\n".repeat(9).into_bytes();
        for codec in Codec::ALL {
            assert_rejected(codec, &text);
            for other in Codec::ALL.into_iter().filter(|&other| other != codec) {
                assert_rejected(codec, &compress_to_vec(other, &text));
            }
        }
    }

    #[test]
    fn codec_is_found_by_short_name_class_name_or_suffix() {
        for codec in Codec::ALL {
            assert_eq!(Codec::from_name(&codec.format_java_class()), Some(codec));
            assert_eq!(Codec::from_name(&codec.name().to_uppercase()), Some(codec));
        }
        assert_eq!(Codec::from_name("DeflateCodec"), Some(Codec::Deflate));
        assert_eq!(Codec::from_name("com.hadoop.compression.lzo.LzoCodec"), None);
        assert_eq!(
            ["a.tar.GZ", "gz", "a.gz.txt"].map(Codec::from_file_name),
            [Some(Codec::Gzip), None, None]
        );
    }
}
