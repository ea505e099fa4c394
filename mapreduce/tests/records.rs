//! Compares `LineReader` with Hadoop's recorded output and with an unsplit reference reader.

mod common;

use std::io::{self, Cursor, Read};
use std::ops::Range;

use mini_dfs_mapreduce::records::{Delimiter, LineReader, PlainSource, ReadError};
use proptest::prelude::*;

type Records = Vec<(u64, Vec<u8>)>;

/// Limits the size of each read, as a socket may.
struct ShortReader<R>(R, usize);

impl<R: Read> Read for ShortReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let max_bytes = buffer.len().min(self.1);
        self.0.read(&mut buffer[..max_bytes])
    }
}

fn read_split(
    data: &[u8],
    split: Range<u64>,
    delimiter: &[u8],
    read_size: usize,
) -> Result<Records, ReadError> {
    let delimiter = Delimiter::from_bytes(delimiter).unwrap_or_default();
    let mut source = Cursor::new(data);
    let position = delimiter.seek_to_split(&mut source, split.start)?;
    let mut reader = LineReader::new(
        PlainSource(ShortReader(source, read_size)),
        position,
        split,
        &delimiter,
        2 << 20,
    )?;
    let mut records = Vec::new();
    while let Some(line) = reader.next_line()? {
        records.push((line.offset(), line.to_vec()));
    }
    Ok(records)
}

fn read_in_splits(data: &[u8], split_size: usize, delimiter: &[u8], read_size: usize) -> Records {
    let split_starts = (0..data.len()).step_by(split_size);
    let splits = split_starts.map(|start| start as u64..data.len().min(start + split_size) as u64);
    splits
        .flat_map(|split| read_split(data, split, delimiter, read_size).expect("readable"))
        .collect()
}

fn read_reference(data: &[u8], delimiter: &[u8]) -> Records {
    let delimiters: &[&[u8]] =
        if delimiter.is_empty() { &[b"\r\n", b"\r", b"\n"] } else { &[delimiter] };
    let mut records = Vec::new();
    let (mut offset, mut start) = (0, if data.starts_with(b"\xef\xbb\xbf") { 3 } else { 0 });
    while start < data.len() {
        let match_delimiter = |index: usize| {
            delimiters
                .iter()
                .find(|candidate| data[index..].starts_with(candidate))
                .map(|candidate| (index, candidate.len()))
        };
        let (end, length) =
            (start..data.len()).find_map(match_delimiter).unwrap_or((data.len(), 0));
        records.push((offset as u64, data[start..end].to_vec()));
        (offset, start) = (end + length, end + length);
    }
    records
}

proptest! {
    #![proptest_config(common::build_proptest_config(2000))]

    #[test]
    fn concatenated_splits_match_unsplit_read(
        fragments in prop::collection::vec(prop::sample::select(vec![
            &b"\n"[..], b"\r", b"\r\n", b"a", b"a", b"b", b"\xef\xbb\xbf", b"a line that is longer than most of the splits",
        ]), 0..60),
        delimiter in prop::sample::select(vec![&b""[..], b"", b"", b"\n", b"\n\n", b"ab", b"aaab", b"aba", b"aaa", b"\r\r\n"]),
        split_size in 1..70usize,
        read_size in prop::sample::select(vec![1, 2, 7, 4096]),
    ) {
        let data = fragments.concat();
        prop_assert_eq!(read_in_splits(&data, split_size, delimiter, read_size), read_reference(&data, delimiter));
    }

    #[test]
    fn skip_limit_includes_delimiter_length(
        text in "\u{feff}?[aab\r\n]{0,80}",
        delimiter in prop::sample::select(vec![&b""[..], b"", b"ab", b"\n\n"]),
        limit in 1..8usize,
        split_size in 1..40usize,
        read_size in prop::sample::select(vec![1, 3, 4096]),
    ) {
        let (data, line_delimiter) = (text.as_bytes(), Delimiter::from_bytes(delimiter).unwrap_or_default());
        let mut actual = Records::new();
        for start in (0..data.len() as u64).step_by(split_size) {
            let mut source = Cursor::new(data);
            let position = line_delimiter.seek_to_split(&mut source, start).unwrap();
            let (source, split) = (PlainSource(ShortReader(source, read_size)), start..start + split_size as u64);
            let mut reader = LineReader::new(source, position, split, &line_delimiter, 1 << 20).unwrap();
            while let Some(line) = reader.next_line_shorter_than(limit).unwrap() {
                actual.push((line.offset(), line.to_vec()));
            }
        }
        let lines = read_reference(data, delimiter);
        let line_ends = lines.iter().skip(1).map(|line| line.0).chain([data.len() as u64]);
        let bom_bytes = if text.starts_with('\u{feff}') { 3 } else { 0 };
        let short_lines = lines.iter().zip(line_ends).filter(|(line, end)| end - line.0.max(bom_bytes) < limit as u64);
        prop_assert_eq!(actual, short_lines.map(|(line, _)| line.clone()).collect::<Records>());
    }
}

#[test]
fn lines_and_delimiter_runs_longer_than_buffer_are_read_once() {
    let data = [vec![b'x'; 700_001], vec![b'\n'; 200_001], vec![b'y'; 300_000]].concat();
    for delimiter in [&b""[..], b"\n\n"] {
        assert!(
            read_in_splits(&data, 90_001, delimiter, usize::MAX)
                == read_reference(&data, delimiter)
        );
    }
}

#[test]
fn reader_rejects_line_over_limit() {
    let data = [&b"short\n"[..], &vec![b'x'; 3 << 20]].concat();
    let error = read_split(&data, 0..10, b"", usize::MAX).unwrap_err();
    assert_eq!(error.to_string(), "the record at byte 6 is longer than the limit of 2097152 bytes");
}

#[test]
fn reader_rejects_utf16_with_or_without_bom() {
    let encode_utf16 = |text: &str| text.encode_utf16().collect::<Vec<_>>();
    let cases = [
        (
            encode_utf16("\u{feff}日本").into_iter().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
            "UTF-16",
        ),
        (encode_utf16("\u{feff}a").into_iter().flat_map(u16::to_be_bytes).collect(), "UTF-16"),
        (encode_utf16("hello\n").into_iter().flat_map(u16::to_le_bytes).collect(), "UTF-16LE"),
        (encode_utf16("hello\n").into_iter().flat_map(u16::to_be_bytes).collect(), "UTF-16BE"),
    ];
    for (data, name) in cases {
        let error = read_split(&data, 0..2, b"", 1).unwrap_err();
        assert!(
            matches!(error, ReadError::UnsupportedEncoding(actual) if actual == name),
            "{error}"
        );
    }
}

#[test]
fn records_match_hadoop_vectors() {
    for case in common::parse_vectors(include_str!("vectors/records.jsonl")) {
        let (data, delimiter) =
            (common::decode_hex(&case["data"]), common::decode_hex(&case["delimiter"]));
        for split in case["splits"].as_array().unwrap() {
            let start = split["start"].as_u64().unwrap();
            let range = start..start + split["length"].as_u64().unwrap();
            let records = split["records"].as_array().unwrap().iter();
            let expected: Records = records
                .map(|pair| (pair[0].as_u64().unwrap(), common::decode_hex(&pair[1])))
                .collect();
            assert_eq!(
                read_split(&data, range, &delimiter, usize::MAX).unwrap(),
                expected,
                "{case}"
            );
        }
    }
}
