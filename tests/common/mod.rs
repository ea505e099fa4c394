//! Fixtures shared by the integration tests.

#![allow(dead_code, unused_imports, reason = "each test binary uses a subset")]
#![allow(clippy::unwrap_used)]

mod cluster;
mod files;
mod http;
mod process;

use std::thread;
use std::time::{Duration, Instant};

pub use cluster::*;
pub use files::*;
pub use http::*;
pub use process::*;
use proptest::test_runner::{Config, RngSeed};

const WAIT_TIMEOUT: Duration = Duration::from_secs(300);
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Polls `condition` until it is true. Panics after `WAIT_TIMEOUT`.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    while !condition() {
        assert!(Instant::now() < deadline, "condition is still false after {WAIT_TIMEOUT:?}");
        thread::sleep(POLL_INTERVAL);
    }
}

#[track_caller]
pub fn assert_contains(actual: impl ToString, expected: &str) {
    let actual = actual.to_string();
    assert!(actual.contains(expected), "expected {expected:?} in:\n{actual}");
}

/// Returns a proptest configuration that runs the same `case_count` cases every time.
pub fn build_proptest_config(case_count: u32) -> Config {
    let rng_seed = RngSeed::Fixed(1);
    Config { cases: case_count, rng_seed, failure_persistence: None, ..Config::default() }
}
