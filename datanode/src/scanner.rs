//! The block scanner: verifies every replica periodically and at a throttled rate, so that
//! corruption is found while valid replicas remain. As in HDFS's `VolumeScanner`, a suspect replica
//! is scanned first. No cursor is stored: each pass starts at a random replica.

use std::collections::BTreeSet;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use mini_dfs_config::{SettingError, Settings};
use mini_dfs_protocol::BlockId;

use crate::store::VerifyResult;
use crate::{DatanodeContext, commands, lock, session};

/// The default delay before the first pass, so that a short-lived cluster is never scanned.
const FIRST_PASS_DELAY: Duration = Duration::from_secs(5 * 60);
/// The cost of the seek that opens a replica, in bytes counted against the scan rate.
const SEEK_COST_BYTES: usize = 64 << 10;

/// The block scanner's rate and period.
#[derive(Clone, Copy, Debug)]
pub struct ScanRate {
    /// `dfs.block.scanner.volume.bytes.per.second`. 0 disables periodic scans.
    pub bytes_per_second: u64,
    /// `dfs.datanode.scan.period.hours`: the minimum time between the starts of two passes.
    pub period: Duration,
    /// The time from the datanode's start to the first pass.
    pub initial_delay: Duration,
}

impl ScanRate {
    /// Reads `settings`, with HDFS's defaults for absent keys.
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        const RATE_KEY: &str = "dfs.block.scanner.volume.bytes.per.second";
        const PERIOD_KEY: &str = "dfs.datanode.scan.period.hours";
        let is_negative = |key| matches!(settings.get_integer(key), Ok(Some(..0)));
        let rate = match [RATE_KEY, PERIOD_KEY].map(is_negative) {
            [false, false] => settings.get_size(RATE_KEY, 0..=u64::MAX)?,
            _ => Some(0),
        };
        let bytes_per_second = rate.unwrap_or(1 << 20);
        let period_hours = settings.get_positive(PERIOD_KEY, 1 << 20)?.unwrap_or(21 * 24);
        let period = Duration::from_hours(period_hours);
        Ok(Self { bytes_per_second, period, initial_delay: FIRST_PASS_DELAY })
    }
}

#[derive(Default)]
pub(crate) struct Scanner {
    state: Mutex<ScannerState>,
    state_changed: Condvar,
}

#[derive(Default)]
struct ScannerState {
    /// Replicas that have failed a read. They are scanned immediately, with no throttling.
    suspects: BTreeSet<BlockId>,
    is_stopped: bool,
}

impl Scanner {
    pub fn mark_suspect(&self, id: BlockId) {
        lock(&self.state).suspects.insert(id);
        self.state_changed.notify_one();
    }

    pub fn stop(&self) {
        lock(&self.state).is_stopped = true;
        self.state_changed.notify_one();
    }
}

/// Scans until the datanode stops.
pub(crate) fn run_loop(node: &DatanodeContext) {
    let ScanRate { bytes_per_second, period, initial_delay } = node.config.scan_rate;
    let mut next_pass = Instant::now() + initial_delay;
    while scan_suspects_until(node, next_pass) {
        next_pass = Instant::now() + period;
        let mut replicas =
            if bytes_per_second > 0 { node.store.list_replicas() } else { Vec::new() };
        // With a fixed start index, frequent restarts would leave the last replicas unscanned.
        let start_index = rand::random_range(0..=replicas.len());
        replicas.rotate_left(start_index);
        let throttle = |bytes: usize| {
            let delay = Duration::from_secs_f64(bytes as f64 / bytes_per_second as f64);
            scan_suspects_until(node, Instant::now() + delay)
        };
        for replica in replicas.iter().take_while(|_| throttle(SEEK_COST_BYTES)) {
            scan_replica(node, replica.id, throttle);
        }
    }
}

/// Scans suspect replicas as they arrive until `deadline`. Returns false once the scanner is
/// stopped.
fn scan_suspects_until(node: &DatanodeContext, deadline: Instant) -> bool {
    loop {
        let Scanner { state, state_changed } = &node.scanner;
        let timeout = deadline.saturating_duration_since(Instant::now());
        let is_idle = |state: &mut ScannerState| state.suspects.is_empty() && !state.is_stopped;
        let wait_result = state_changed.wait_timeout_while(lock(state), timeout, is_idle);
        let mut state = wait_result.unwrap_or_else(PoisonError::into_inner).0;
        let Some(id) = state.suspects.pop_first().filter(|_| !state.is_stopped) else {
            return !state.is_stopped;
        };
        drop(state);
        scan_replica(node, id, |_| true);
    }
}

/// Verifies the replica of `id`. If it is corrupt, reports it and returns true.
pub(crate) fn scan_replica(
    node: &DatanodeContext,
    id: BlockId,
    throttle: impl FnMut(usize) -> bool,
) -> bool {
    let result = node.store.verify_replica(id, throttle);
    let is_corrupt = matches!(result, VerifyResult::Corrupt(_));
    if is_corrupt {
        session::send_incremental_report(node, || commands::build_verify_report(id, result));
    }
    is_corrupt
}
