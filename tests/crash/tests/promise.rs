//! A short seed range, and mutation tests which show that the simulation detects durability bugs.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use mini_dfs_crash::{
    Failure, PipelineKind, Run, collect_sync_sites, fails_without_sync, sweep_power_cuts,
};
use mini_dfs_disk::fake::SyncSite;
use mini_dfs_protocol::messages::WriteStage;

/// The number of seeds that must pass without a sync for that sync to count as unnecessary.
const MAX_SEEDS_PER_SYNC: u64 = 30_000;
/// The seeds to try first, since few seeds detect some omitted syncs. The example's `syncs`
/// subcommand finds them.
const LIKELY_SEEDS: [u64; 5] = [162, 166, 207, 755, 1436];

fn expect_success<T>(result: Result<T, Failure>) -> T {
    result.unwrap_or_else(|failure| panic!("{failure}"))
}

#[test]
fn acknowledged_data_survives_random_faults() {
    let summaries: Vec<_> =
        (0..300).map(|seed| expect_success(Run::from_seed(seed).execute())).collect();

    let iter_coverages = || summaries.iter().map(|summary| &summary.coverage);
    let max_in_flight = iter_coverages().map(|coverage| coverage.max_in_flight).max().unwrap();
    assert!(max_in_flight > 32, "max_in_flight is {max_in_flight}, expected more than 32");
    let setups: BTreeSet<_> =
        iter_coverages().flat_map(|coverage| coverage.setups.clone()).collect();
    let expected_setups = [
        (PipelineKind::Local, WriteStage::SetupCreate),
        (PipelineKind::Socket, WriteStage::SetupCreate),
        (PipelineKind::Socket, WriteStage::SetupAppend),
        (PipelineKind::Socket, WriteStage::SetupAppendRecovery),
        (PipelineKind::Socket, WriteStage::SetupStreamingRecovery),
        (PipelineKind::Socket, WriteStage::CloseRecovery),
    ];
    assert_eq!(setups, expected_setups.map(|(kind, stage)| (kind, stage as i32)).into());
}

#[test]
fn acknowledged_data_survives_a_power_cut_at_every_step() {
    let mut cut_count = 0;
    for seed in 0.. {
        cut_count += expect_success(sweep_power_cuts(seed));
        if cut_count > 200 {
            break;
        }
    }
}

#[test]
fn runs_are_deterministic() {
    for run in (0..10).map(Run::from_seed) {
        assert_eq!(expect_success(run.execute()), expect_success(run.execute()));
    }
}

#[test]
fn acknowledging_a_packet_before_it_is_stored_loses_data() {
    for kind in [PipelineKind::Socket, PipelineKind::Local] {
        let loses_data = |&seed: &u64| {
            let run = Run { early_ack: Some(kind), ..Run::from_seed(seed) };
            run.execute().is_err_and(|failure| failure.is_data_loss)
        };
        let seed = (0..3000).find(loses_data);
        let seed = seed.unwrap_or_else(|| panic!("no seed detects an early ack on {kind:?}"));
        expect_success(Run::from_seed(seed).execute());
        println!("seed {seed} detects an early ack on {kind:?}");
    }
}

fn get_workspace_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Returns whether the sync at `site` is an optimization that only shortens a later blocking sync.
fn is_only_for_speed(site: SyncSite) -> bool {
    let source = fs::read_to_string(get_workspace_root().join(site.file())).unwrap();
    source.lines().nth(site.line() as usize - 1).unwrap().ends_with("// Only for speed.")
}

#[test]
fn omitting_any_one_sync_fails_a_seed() {
    let sites = expect_success(collect_sync_sites());
    for site in sites.into_iter().filter(|site| !is_only_for_speed(site)) {
        let mut seeds = LIKELY_SEEDS.into_iter().chain(0..MAX_SEEDS_PER_SYNC);
        let seed = seeds.find(|&seed| fails_without_sync(seed, site));
        let seed = seed.unwrap_or_else(|| panic!("no seed fails without the sync at {site}"));
        expect_success(Run::from_seed(seed).execute());
        println!("seed {seed} fails without the sync at {site}");
    }
}

#[test]
fn simulation_reaches_every_sync_in_the_source() {
    let mut expected = BTreeSet::new();
    for path in ["namenode/src", "datanode/src", "disk/src/lib.rs"].map(PathBuf::from) {
        find_sync_lines(&get_workspace_root(), path, &mut expected);
    }
    let sites = expect_success(collect_sync_sites());
    let reached_lines = sites.into_iter().map(|site| (site.file().into(), site.line() as usize));
    assert_eq!(expected, reached_lines.collect());
}

/// Adds the lines under `path` that sync to `lines`, except in tests and `#[track_caller]`
/// functions.
fn find_sync_lines(root: &Path, path: PathBuf, lines: &mut BTreeSet<(PathBuf, usize)>) {
    const CALLS: [&str; 5] = [".sync(", ".sync_dir(", ".sync_names(", ".reload(", ".ensure_dir("];
    if path.to_string_lossy().contains("tests") {
        return;
    }
    if let Ok(entries) = fs::read_dir(root.join(&path)) {
        return entries
            .for_each(|entry| find_sync_lines(root, path.join(entry.unwrap().file_name()), lines));
    }
    let (source, mut tracks_caller) = (fs::read_to_string(root.join(&path)).unwrap(), false);
    for (line, line_number) in source.lines().zip(1..) {
        tracks_caller = line.contains("#[track_caller]") || tracks_caller && line != "    }";
        // `ReplicaWriter::sync` syncs the file and the directory, and each of those is a site.
        let is_sync =
            CALLS.iter().any(|call| line.contains(call)) && !line.contains("writer.sync(");
        lines.extend((is_sync && !tracks_caller).then(|| (path.clone(), line_number)));
    }
}
