//! Fuzzes the job input readers. An input's first byte selects a split offset or a codec.

use std::io::{self, Cursor, Read};
use std::ops::Range;

use mini_dfs_mapreduce::Class;
use mini_dfs_mapreduce::codec::{Bzip2Split, Codec};
use mini_dfs_mapreduce::records::{Delimiter, LineReader, LineSource, PlainSource, ReadError};
use mini_dfs_mapreduce::sequence::{MAGIC, SequenceReader};

use crate::Parser;

const MAX_RECORD_BYTES: usize = 1 << 16;
/// The maximum record count per input, since a small compressed input can expand to many records.
const MAX_RECORDS: usize = 2000;
const TEXT: &[u8] = b"\xef\xbb\xbfto be,\r\nor not\tto be:\r\rthat is\n\n\nthe question abababa";

pub const SEQUENCE: Parser = Parser { run: read_sequence_file, seeds: create_sequence_files };

pub const CODECS: Parser = Parser {
    run: |input| {
        let Some((&selector, compressed)) = input.split_first() else { return };
        if let Ok(uncompressed) =
            Codec::ALL[usize::from(selector) % Codec::ALL.len()].create_decoder(compressed)
        {
            let _ = io::copy(&mut uncompressed.take(1 << 20), &mut io::sink());
        }
    },
    seeds: || {
        (0..)
            .zip(Codec::ALL)
            .map(|(selector, codec)| [vec![selector], compress_to_vec(codec, TEXT)].concat())
            .collect()
    },
};

pub const BZIP2: Parser = Parser {
    run: |input| {
        let Some((&split_fraction, file)) = input.split_first() else { return };
        for split in split_in_two(file, split_fraction) {
            if let Ok(text) = Bzip2Split::new(&file[split.start as usize..], split.clone()) {
                let _ = read_lines(text, split.start, split.start..u64::MAX, &Delimiter::default());
            }
        }
    },
    seeds: || {
        let [text, empty_stream] =
            [TEXT, b""].map(|uncompressed| compress_to_vec(Codec::Bzip2, uncompressed));
        vec![[&[100][..], &text, &empty_stream, &text].concat()]
    },
};

/// The lines must not depend on the split offset. The second byte is the delimiter's length.
pub const LINES: Parser = Parser {
    run: |input| {
        let &[split_fraction, delimiter_bytes, ref rest @ ..] = input else { return };
        let Some((custom, file)) = rest.split_at_checked((delimiter_bytes % 8).into()) else {
            return;
        };
        let delimiter = Delimiter::from_bytes(custom).unwrap_or_default();
        let read_split = |split: Range<u64>| {
            let mut source = Cursor::new(file);
            let position = delimiter.seek_to_split(&mut source, split.start)?;
            read_lines(PlainSource(source), position, split, &delimiter)
        };
        if let Ok(expected) = read_split(0..file.len() as u64)
            && expected.len() < MAX_RECORDS
        {
            let actual: Vec<_> = split_in_two(file, split_fraction)
                .flat_map(|split| read_split(split).unwrap())
                .collect();
            assert_eq!(actual, expected);
        }
    },
    seeds: || [&b"\x80\0"[..], b"\xf0\x03aba"].map(|start| [start, TEXT].concat()).into(),
};

/// Divides `file` into two splits at `split_fraction / 256` of its length, omitting an empty split.
fn split_in_two(file: &[u8], split_fraction: u8) -> impl Iterator<Item = Range<u64>> {
    let middle = file.len() as u64 * u64::from(split_fraction) / 256;
    [0..middle, middle..file.len() as u64].into_iter().filter(|split| !split.is_empty())
}

/// Returns the offset, the bytes and the word count of each line.
fn read_lines(
    source: impl LineSource,
    position: u64,
    split: Range<u64>,
    delimiter: &Delimiter,
) -> Result<Vec<(u64, Vec<u8>, usize)>, ReadError> {
    let mut reader = LineReader::new(source, position, split, delimiter, MAX_RECORD_BYTES)?;
    let mut lines = Vec::new();
    while lines.len() < MAX_RECORDS
        && let Some(line) = reader.next_line()?
    {
        lines.push((line.offset(), line.to_vec(), line.words().count()));
    }
    Ok(lines)
}

fn compress_to_vec(codec: Codec, uncompressed: &[u8]) -> Vec<u8> {
    let mut compressed = Vec::new();
    codec.compress(&mut compressed, |encoder| encoder.write_all(uncompressed)).unwrap().unwrap();
    compressed
}

fn read_sequence_file(input: &[u8]) {
    let Some((&split_fraction, file)) = input.split_first() else { return };
    for split in split_in_two(file, split_fraction) {
        let Ok(mut reader) = SequenceReader::new(Cursor::new(file), split, MAX_RECORD_BYTES) else {
            continue;
        };
        for _ in 0..MAX_RECORDS {
            let Ok(Some(record)) = reader.next_record() else { break };
            let _ = (record.pair::<[u8], i64>(), record.pair::<str, f64>());
        }
    }
}

/// Creates files with `Text` keys. Snappy and LZ4 have no checksums, so mutations reach the parser.
fn create_sequence_files() -> Vec<Vec<u8>> {
    let add_length_prefix = |bytes: &[u8]| [&[bytes.len() as u8], bytes].concat();
    let (key, marker) = (add_length_prefix(b"key"), [7; 16]);
    let sync = [&[0xff; 4][..], &marker].concat();
    let build_file = |class: Class, compression: &[u8], section: &[u8]| {
        let [keys, values] =
            [Class::Text, class].map(|class| add_length_prefix(class.to_java_name().as_bytes()));
        let metadata = b"\0\0\0\x01\x01a\x01b";
        let header = [&MAGIC[..], &keys, &values, compression, metadata, &marker].concat();
        [&[200][..], &header, &sync, section, &sync, section].concat()
    };
    let encode_record = |value: &[u8]| {
        let lengths =
            [key.len() + value.len(), key.len()].map(|length| (length as u32).to_be_bytes());
        [lengths.as_flattened(), &key, value].concat()
    };
    let values: [(Class, &[u8]); 5] = [
        (Class::LongWritable, &[1; 8]),
        (Class::DoubleWritable, &[0x40; 8]),
        (Class::VLongWritable, &[0x8e, 1, 0]),
        (Class::BytesWritable, &[0, 0, 0, 1, 9]),
        (Class::BooleanWritable, &[1]),
    ];
    let mut files: Vec<_> =
        values.map(|(class, value)| build_file(class, &[0, 0], &encode_record(value))).into();
    for codec in [Codec::Snappy, Codec::Lz4] {
        let encode_compression = |is_block_compressed| {
            [vec![1, is_block_compressed], add_length_prefix(codec.name().as_bytes())].concat()
        };
        let columns = [&[4][..], &key, &[4], &key]
            .map(|column| add_length_prefix(&compress_to_vec(codec, column)));
        files.push(build_file(
            Class::Text,
            &encode_compression(0),
            &encode_record(&compress_to_vec(codec, &key)),
        ));
        files.push(build_file(
            Class::Text,
            &encode_compression(1),
            &[vec![1], columns.concat()].concat(),
        ));
    }
    files
}
