//! Fuzz targets for every parser that reads from the network or the disk. `fuzz/run` runs one.
//!
//! A target is a list of [`Parser`]s, and an input's first byte selects one. A parser may reject
//! its input. It must not panic, hang, or allocate based on an unvalidated length.

#![cfg_attr(all(feature = "libfuzzer", not(test)), no_main)]
#![allow(clippy::unwrap_used, reason = "a target reports failures by panicking")]

mod client;
mod datanode;
mod edit_log;
mod job_input;
mod namenode;
mod replicas;
mod text;
mod webhdfs;

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

const TARGETS: [(&str, &[Parser]); 5] = [
    ("namenode", &[namenode::CALLS]),
    ("transfer", &[datanode::OPERATIONS, client::RESPONSES, client::BLOCKS]),
    ("stores", &[edit_log::EDITS, edit_log::FILE, replicas::DIRECTORY]),
    (
        "files",
        &[
            job_input::SEQUENCE,
            job_input::CODECS,
            job_input::BZIP2,
            job_input::LINES,
            text::SETTINGS,
            text::ARGUMENTS,
            text::SCENARIO,
            text::TRACE,
            text::HISTORY,
        ],
    ),
    ("webhdfs", &[webhdfs::REQUESTS]),
];

/// Separates the messages of an input. Unlike a length prefix, it tolerates insertions and
/// deletions.
const SEPARATOR: [u8; 2] = [0xfe, 0xfd];

struct Parser {
    run: fn(&[u8]),
    /// Returns valid inputs for the initial corpus.
    seeds: fn() -> Vec<Vec<u8>>,
}

static TARGET: LazyLock<&[Parser]> = LazyLock::new(|| {
    let requested = env::var("FUZZ_TARGET").unwrap_or_default();
    let names = TARGETS.map(|(name, _)| name);
    let target = TARGETS.iter().find(|(name, _)| *name == requested);
    target.unwrap_or_else(|| panic!("FUZZ_TARGET is {requested:?}, expected one of {names:?}")).1
});

libfuzzer_sys::fuzz_target!(init: write_seeds(), |input: &[u8]| run(&TARGET, input));

/// Without libFuzzer, replays the input files given as arguments.
#[cfg(not(feature = "libfuzzer"))]
fn main() {
    env::args_os().skip(1).for_each(|path| run(&TARGET, &fs::read(path).unwrap()));
}

fn run(target: &[Parser], input: &[u8]) {
    if let Some((&selector, rest)) = input.split_first() {
        (target[usize::from(selector) % target.len()].run)(rest);
    }
}

fn generate_seeds(target: &[Parser]) -> impl Iterator<Item = Vec<u8>> {
    (0..).zip(target).flat_map(|(selector, parser)| {
        (parser.seeds)().into_iter().map(move |seed| [vec![selector], seed].concat())
    })
}

fn write_seeds() {
    let Some(corpus) = env::var_os("FUZZ_CORPUS") else { return };
    for (index, seed) in generate_seeds(&TARGET).enumerate() {
        fs::write(Path::new(&corpus).join(format!("seed-{index}")), seed).unwrap();
    }
}

/// Splits `input` into messages at each `SEPARATOR`.
fn split_messages(input: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = Some(input);
    std::iter::from_fn(move || {
        let remaining = rest?;
        let end = remaining.windows(SEPARATOR.len()).position(|bytes| bytes == SEPARATOR);
        rest = end.map(|end| &remaining[end + SEPARATOR.len()..]);
        Some(&remaining[..end.unwrap_or(remaining.len())])
    })
}

fn join_messages(messages: &[Vec<u8>]) -> Vec<u8> {
    messages.join(&SEPARATOR[..])
}

#[test]
fn every_seed_runs_without_panic() {
    for (_, target) in TARGETS {
        generate_seeds(target).for_each(|seed| run(target, &seed));
    }
}
