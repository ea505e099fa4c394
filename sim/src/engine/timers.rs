//! The timer queue. Timers with equal times expire in the order in which they were scheduled.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use mini_dfs_scheduler::AttemptId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Timer {
    /// The workload's next job arrives.
    Arrival,
    /// An attempt's startup delay ends.
    StartupEnd(AttemptId),
    /// The failure with this index begins.
    FailureStart(usize),
    /// `cluster.dead_after` has elapsed since a failure began.
    HeartbeatExpiry,
    /// The failure with this index ends.
    FailureEnd(usize),
}

#[derive(Debug, Default)]
pub(super) struct Timers {
    /// The timers, keyed by the bits of their time, which sort numerically as no time is negative.
    heap: BinaryHeap<Reverse<(u64, u64, Timer)>>,
    next_sequence: u64,
}

impl Timers {
    pub fn push(&mut self, at_s: f64, timer: Timer) {
        self.heap.push(Reverse((at_s.abs().to_bits(), self.next_sequence, timer)));
        self.next_sequence += 1;
    }

    pub fn peek_time_s(&self) -> Option<f64> {
        self.heap.peek().map(|&Reverse((bits, ..))| f64::from_bits(bits))
    }

    pub fn pop(&mut self) -> Option<Timer> {
        self.heap.pop().map(|Reverse((.., timer))| timer)
    }
}
