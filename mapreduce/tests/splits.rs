//! Checks splits, block lookup and the hash partitioner against Hadoop's recorded results, and with
//! property tests.

mod common;

use std::num::NonZeroU64;
use std::ops::Range;

use mini_dfs_mapreduce::{HashPartitioner, Partitioner};
use mini_dfs_scheduler::splits::{self, OffsetError, SplitLimits};
use proptest::prelude::*;
use serde_json::json;

#[test]
fn splits_match_hadoop_vectors() {
    for case in common::parse_vectors(include_str!("vectors/splits.jsonl")) {
        let get_number = |name: &str| case[name].as_u64().unwrap_or(u64::MAX);
        let (length, block_size) = (get_number("length"), get_number("block_size"));
        let limits =
            SplitLimits { min_bytes: get_number("min_size"), max_bytes: get_number("max_size") };
        let split_size = if case["splittable"] == true {
            limits.compute_split_size(block_size)
        } else {
            NonZeroU64::MAX
        };
        let block_starts = (0..length).step_by(block_size as usize);
        let blocks: Vec<_> =
            block_starts.map(|start| start..length.min(start + block_size)).collect();
        let actual: Vec<_> = splits::compute_splits(length, split_size)
            .map(|split| {
                let block = splits::find_block_index(&blocks, split.start, Range::clone).ok();
                json!([split.start, split.end - split.start, block])
            })
            .collect();
        assert_eq!(json!(actual), case["splits"], "{case}");
    }
}

#[test]
fn streaming_splits_match_hadoop_vectors() {
    for case in common::parse_vectors(include_str!("vectors/streaming-splits.jsonl")) {
        let get_number = |name: &str| case[name].as_u64().unwrap();
        let lengths: Vec<u64> = serde_json::from_value(case["lengths"].clone()).unwrap();
        let map_count = NonZeroU64::new(get_number("maps")).unwrap();
        let limits = SplitLimits { min_bytes: get_number("min_size"), max_bytes: 1 };
        let split_size = limits
            .with_goal_size(map_count, lengths.iter().sum())
            .compute_split_size(get_number("block_size"));
        let actual = lengths.iter().enumerate().flat_map(|(file_index, &length)| {
            splits::compute_splits(length, split_size)
                .map(move |split| json!([file_index, split.start, split.end - split.start]))
        });
        assert_eq!(json!(actual.collect::<Vec<_>>()), case["splits"], "{case}");
    }
}

#[test]
fn partitions_match_hadoop_vectors() {
    for case in common::parse_vectors(include_str!("vectors/partitions.jsonl")) {
        let key = common::decode_hex(&case["key"]);
        let partition =
            HashPartitioner.partition(key.as_slice(), case["reduces"].as_u64().unwrap() as u32);
        assert_eq!(case["hash"], partition, "{case}");
    }
}

#[test]
fn out_of_range_offset_error_includes_valid_range() {
    let error = splits::find_block_index(&[0..512, 512..700], 700, Range::clone).unwrap_err();
    assert_eq!(error.to_string(), "Offset 700 is outside of file (0..699)");
    assert_eq!(splits::find_block_index(&[], 0, Range::clone), Err(OffsetError::Empty(0)));
}

#[test]
fn splits_are_stably_sorted_by_descending_length() {
    let mut lengths = [("a", 5), ("b", 9), ("c", 5), ("d", 9)];
    splits::sort_largest_first(&mut lengths, |split| split.1);
    assert_eq!(lengths.map(|split| split.0), ["b", "d", "a", "c"]);
}

proptest! {
    #![proptest_config(common::build_proptest_config(1000))]

    #[test]
    fn splits_cover_file_contiguously_up_to_petabytes(
        (length, split_size) in (0..=54u32).prop_flat_map(|bits| 0..=1u64 << bits).prop_flat_map(|length| {
            (Just(length), (1..3000u64, 1..5u64).prop_map(move |(parts, extra)| length / parts + extra))
        })
    ) {
        let ranges: Vec<_> = splits::compute_splits(length, NonZeroU64::new(split_size).unwrap()).collect();
        let (last_split, full_splits) = ranges.split_last().unwrap();
        prop_assert_eq!((ranges[0].start, last_split.end), (0, length));
        prop_assert!(ranges.windows(2).all(|pair| pair[0].end == pair[1].start));
        prop_assert!(full_splits.iter().all(|split| split.end - split.start == split_size));
        prop_assert!((last_split.end - last_split.start) as f64 / split_size as f64 <= 1.1);
        prop_assert_eq!(last_split.is_empty(), length == 0);
    }

    #[test]
    fn block_lookup_matches_linear_scan(
        lengths in prop::collection::vec(0..20u64, 0..30),
        offset in 0..400u64,
    ) {
        let mut end = 0;
        let blocks: Vec<_> = lengths.iter().map(|length| { end += length; end - length..end }).collect();
        let expected = blocks.iter().position(|block| block.contains(&offset));
        prop_assert_eq!(splits::find_block_index(&blocks, offset, Range::clone).ok(), expected);
    }
}
