//! Helpers for the tests that compare with Hadoop's recorded results.
#![allow(dead_code, clippy::unwrap_used)] // Each test binary uses a subset.

use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

/// Returns a proptest configuration with a fixed seed, so that every run has the same cases.
pub fn build_proptest_config(case_count: u32) -> Config {
    Config {
        cases: case_count,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

/// Parses the test cases of a JSON Lines file. Panics if there are none.
pub fn parse_vectors(lines: &str) -> Vec<Value> {
    let cases: Vec<Value> = lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!cases.is_empty());
    cases
}

/// Decodes a hex string. Returns no bytes for `null`.
pub fn decode_hex(value: &Value) -> Vec<u8> {
    hex::decode(value.as_str().unwrap_or_default()).unwrap()
}
