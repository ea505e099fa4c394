//! Compares the output of the whole shuffle with a `BTreeMap`.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use mini_dfs_history::Counters;
use proptest::prelude::*;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::combiner::Combiner;
use crate::partitioner::{HashPartitioner, Partitioner};

type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

/// A combiner that is associative but not commutative, so reordered values change the result.
struct Concatenate;

impl Combiner<[u8], [u8]> for Concatenate {
    fn combine(&self, _: &[u8], total: &mut Vec<u8>, value: &[u8]) {
        total.extend_from_slice(value);
    }
}

#[derive(Clone, Debug)]
struct ShuffleConfig {
    has_combiner: bool,
    is_descending: bool,
    reducer_count: u32,
    buffer_bytes: usize,
    hot_key_bytes: usize,
    budget_bytes: u64,
    fan_in: usize,
    task_records: usize,
}

fn any_config() -> impl Strategy<Value = ShuffleConfig> {
    let any_size = || prop::sample::select(vec![300, 20_000, 1_000_000]);
    (any::<[bool; 2]>(), 1..4u32, any_size(), any_size(), any_size(), 2..6usize).prop_map(
        |(
            [has_combiner, is_descending],
            reducer_count,
            buffer_bytes,
            hot_key_bytes,
            budget_bytes,
            fan_in,
        )| {
            ShuffleConfig {
                has_combiner,
                is_descending,
                reducer_count,
                buffer_bytes,
                hot_key_bytes,
                budget_bytes: budget_bytes as u64,
                fan_in,
                task_records: 1500,
            }
        },
    )
}

/// Generates keys with many ties: common prefixes of boundary lengths, zero bytes and duplicates.
fn generate_records(seed: u64, record_count: usize) -> Pairs {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let prefix_lengths =
        [0; 3].map(|_| [0, 0, 5, 7, 8, 12, 13, 16, 40, 300][rng.random_range(0..10)]);
    let generate_record = |index: usize| {
        let mut key = vec![b'p'; prefix_lengths[rng.random_range(0..3)]];
        key.extend(
            (0..rng.random_range(0..7)).map(|_| [0, b'a', b'p', 0xff][rng.random_range(0..4)]),
        );
        let repeat_count = if rng.random_ratio(1, 1000) {
            20_000
        } else {
            [0, 1, 1, 20, 70][rng.random_range(0..5)]
        };
        (key, format!("{index},").repeat(repeat_count).into_bytes())
    };
    (0..record_count).map(generate_record).collect()
}

fn run_map_side(
    config: &ShuffleConfig,
    records: &[(Vec<u8>, Vec<u8>)],
    budget: &RunBudget,
) -> Vec<Segment> {
    let mut buffer = SortBuffer::new(config.buffer_bytes, SpillFile::new(std::env::temp_dir()));
    let mut segments = Vec::new();
    for task in records.chunks(config.task_records) {
        let plan = SpillPlan {
            combiner: config.has_combiner.then_some(&Concatenate),
            partitioner: &HashPartitioner,
            comparator: config
                .is_descending
                .then(|| Arc::new(|a: &[u8], b: &[u8]| b.cmp(a)) as SortComparator),
            reducer_count: config.reducer_count,
            budget,
            hot_key_bytes: config.hot_key_bytes,
        };
        let mut collector = Collector::<[u8], [u8], _>::new(plan, &mut buffer);
        task.iter().for_each(|(key, value)| collector.collect(key, value));
        segments.extend(collector.finish(&mut Counters::default()).unwrap());
    }
    segments
}

/// Returns each key with its concatenated values, and the number of key ranges.
fn run_reduce_side(
    config: &ShuffleConfig,
    mut segments: Vec<Segment>,
    budget: &RunBudget,
) -> (Pairs, usize) {
    let mut spill_file = SpillFile::new(std::env::temp_dir());
    limit_fan_in(&mut segments, config.fan_in, budget, &mut spill_file, || io::Result::Ok(()))
        .unwrap();
    assert!(segments.len() <= config.fan_in);
    let ranges = KeyRanges::new(segments, 1).unwrap();
    let mut groups = Vec::new();
    for range_index in 0..ranges.range_count() {
        let result = ranges.merge_range(range_index).unwrap().for_each_key(|key, mut values| {
            let mut joined_values = Vec::new();
            while let Some(value) = values.next_value() {
                joined_values.extend_from_slice(value);
            }
            groups.push((key.to_vec(), joined_values));
            io::Result::Ok(())
        });
        result.unwrap();
    }
    (groups, ranges.range_count())
}

/// Verifies every partition, and returns the maximum number of key ranges in one.
fn verify_shuffle(config: &ShuffleConfig, records: &[(Vec<u8>, Vec<u8>)]) -> usize {
    let budget = RunBudget::new(config.budget_bytes);
    let segments = run_map_side(config, records, &budget);
    let check_partition = |partition| {
        let mut expected = BTreeMap::<Vec<u8>, Vec<u8>>::new();
        for (key, value) in records {
            if HashPartitioner.partition(key.as_slice(), config.reducer_count) == partition {
                expected.entry(key.clone()).or_default().extend(value);
            }
        }
        let partition_segments =
            segments.iter().filter(|segment| segment.partition == partition).cloned().collect();
        let (mut groups, range_count) = run_reduce_side(config, partition_segments, &budget);
        if config.is_descending {
            groups.reverse();
        }
        assert!(
            groups == expected.into_iter().collect::<Vec<_>>(),
            "partition {partition} differs from the expected groups"
        );
        range_count
    };
    (0..config.reducer_count).map(check_partition).max().unwrap()
}

proptest! {
    #![proptest_config(crate::testing::build_proptest_config(96))]

    #[test]
    fn keys_are_sorted_and_values_keep_emission_order(config in any_config(), seed: u64, count in 0..4000usize) {
        verify_shuffle(&config, &generate_records(seed, count));
    }
}

#[test]
fn large_input_is_divided_into_ranges_in_memory_and_on_disk() {
    for budget_bytes in [0, u64::MAX] {
        let config = ShuffleConfig {
            has_combiner: false,
            is_descending: false,
            reducer_count: 1,
            buffer_bytes: 1 << 20,
            hot_key_bytes: 0,
            budget_bytes,
            fan_in: 3,
            task_records: 1500,
        };
        assert!(verify_shuffle(&config, &generate_records(1, 20_000)) > 5);
    }
}

proptest! {
    #![proptest_config(crate::testing::build_proptest_config(6))]

    /// Enough keys repeat to use the prefetch queue. A small `hot_key_bytes` also drains the table.
    #[test]
    fn large_hot_key_table_preserves_value_order(
        seed: u64,
        key_count in 10_000..14_000usize,
        hot_key_bytes in prop::sample::select(vec![1 << 20, 4 << 20, 64 << 20]),
    ) {
        let prefix_records = generate_records(seed, key_count);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
        let generate_record = |index: usize| {
            let key = rng.random_range(0..key_count);
            let suffix = (key as u16).to_le_bytes();
            ([&prefix_records[key].0[..], &suffix].concat(), format!("{index},").into_bytes())
        };
        let records: Pairs = (0..80_000).map(generate_record).collect();
        let config = ShuffleConfig {
            has_combiner: true,
            is_descending: false,
            reducer_count: 2,
            buffer_bytes: 1 << 20,
            hot_key_bytes,
            budget_bytes: u64::MAX,
            fan_in: 100,
            task_records: usize::MAX,
        };
        verify_shuffle(&config, &records);
    }
}

#[test]
fn stop_flag_interrupts_merge_within_a_group() {
    let budget = RunBudget::new(u64::MAX);
    let mut buffer = SortBuffer::new(1 << 20, SpillFile::new(std::env::temp_dir()));
    (0..10_000).for_each(|_| buffer.push(b"key", b"value"));
    let run = buffer.spill(
        &budget,
        1,
        |_| Ok(0),
        |key, mut values, run| values.try_for_each(|value| run.append(key, value)),
    );
    let ranges = KeyRanges::new(run.unwrap().segments, u64::MAX).unwrap();
    let (stop_flag, mut value_count) = (AtomicBool::new(false), 0);
    let result =
        ranges.merge_range(0).unwrap().with_stop_flag(&stop_flag).for_each_key(|_, mut values| {
            while values.next_value().is_some() {
                value_count += 1;
                stop_flag.store(value_count >= 2000, Ordering::Relaxed);
            }
            io::Result::Ok(())
        });
    assert_eq!((result.unwrap_err().kind(), value_count), (io::ErrorKind::Interrupted, 2048));
}
