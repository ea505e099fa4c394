//! Hadoop's SequenceFile, version 6: a splittable file of binary keys and values.
//!
//! ```text
//! header  "SEQ" 6, key class, value class, is compressed, is block-compressed, [codec class],
//!         metadata, sync marker
//! sync    -1, sync marker
//! record  record length, key length, key, value (compressed if the type is RECORD)
//! block   sync, record count, then compressed: key lengths, keys, value lengths, values
//! ```
//!
//! The sync marker is 16 random bytes. A *section* starts at the end of the header and at each
//! sync, and belongs to the split that contains its first byte.

mod format;
mod read;
mod write;

pub(crate) use format::Compression;
pub use format::MAGIC;
pub use read::SequenceReader;
pub(crate) use write::SequenceWriter;

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use proptest::prelude::*;

    use super::*;
    use crate::codec::Codec;
    use crate::records::ReadError;

    type Records = Vec<(i64, Vec<u8>)>;

    /// Returns a file with a sync after every `records_per_section` records.
    fn write_file(
        records: &Records,
        compression: Compression,
        records_per_section: usize,
    ) -> Vec<u8> {
        let mut file = Vec::new();
        let mut writer = SequenceWriter::new(compression, [7; 16]);
        writer.write_header::<i64, [u8]>(&mut file);
        for records in records.chunks(records_per_section) {
            for (key, value) in records {
                writer.append(key, value.as_slice(), &mut file).unwrap();
            }
            writer.end_section(&mut file).unwrap();
        }
        file
    }

    fn read_splits(file: &[u8], split_size: usize) -> Result<Records, ReadError> {
        let mut records = Vec::new();
        for start in (0..file.len()).step_by(split_size) {
            let split = start as u64..file.len().min(start + split_size) as u64;
            let mut reader = SequenceReader::new(Cursor::new(file), split, 1 << 20)?;
            while let Some(line) = reader.next_record()? {
                let (key, value) = line.pair::<i64, [u8]>().unwrap();
                assert_eq!((line.key(), &*line), (Some(key.to_string().as_bytes()), &*value));
                records.push((*key, value.into_owned()));
            }
        }
        Ok(records)
    }

    fn any_compression() -> impl Strategy<Value = Compression> {
        let codec = prop::sample::select(&[Codec::Snappy, Codec::Lz4, Codec::Deflate][..]);
        (codec, 0..3usize).prop_map(|(codec, kind)| {
            [Compression::None, Compression::Record(codec), Compression::Block(codec)][kind]
        })
    }

    proptest! {
        #![proptest_config(crate::testing::build_proptest_config(48))]

        #[test]
        fn each_record_belongs_to_exactly_one_split(
            records: Records, compression in any_compression(), records_per_section in 1..9usize, split_size in 7..900usize,
        ) {
            let file = write_file(&records, compression, records_per_section);
            prop_assert_eq!(read_splits(&file, split_size).unwrap(), records);
        }

        #[test]
        fn truncated_file_fails_or_ends_at_record_boundary(
            records: Records, compression in any_compression(), truncated_bytes in 1..40usize,
        ) {
            let file = write_file(&records, compression, 5);
            if let Ok(actual) = read_splits(&file[..file.len() - truncated_bytes], 200) {
                prop_assert!(actual.len() < records.len() && records.starts_with(&actual));
            }
        }
    }
}
