//! The order and times of heartbeats.
//!
//! Hosts send heartbeats round-robin, evenly spaced over the interval, in a seeded random order.
//! Only a heartbeat that offers a slot of a kind with pending tasks becomes an event. Other
//! heartbeats have no effect, so every offer that a policy might count is still made.

use std::time::Duration;

use mini_dfs_scheduler::{HeartbeatSchedule, HostId, PerKind, TaskKind, Topology};
use rand::seq::SliceRandom;

use crate::seeds;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Heartbeat {
    pub at_s: f64,
    pub host: HostId,
    /// The sequence number among all heartbeats since time 0, including skipped ones.
    number: u64,
}

#[derive(Debug)]
pub(super) struct HeartbeatQueue {
    spacing_s: f64,
    host_order: Vec<HostId>,
    /// Each host's index in `host_order`.
    indices: Vec<usize>,
    /// A bitset over `host_order`: the hosts that have a free slot.
    has_free: PerKind<Vec<u64>>,
    first_undelivered: u64,
}

impl HeartbeatQueue {
    pub fn new(topology: &Topology, interval_s: f64, seed: u64) -> Self {
        let mut host_order: Vec<HostId> = topology.hosts().collect();
        host_order.shuffle(&mut seeds::create_rng(seed, "heartbeats", 0));
        let mut indices = vec![0; host_order.len()];
        host_order.iter().enumerate().for_each(|(index, host)| indices[host.index()] = index);
        let has_free = PerKind::from_fn(|_| vec![0; host_order.len().div_ceil(64)]);
        let spacing_s = interval_s / host_order.len() as f64;
        Self { spacing_s, host_order, indices, has_free, first_undelivered: 0 }
    }

    /// Returns the schedule that a scheduler could infer from observing every heartbeat.
    pub fn to_schedule(&self, on_finish: bool) -> HeartbeatSchedule {
        let to_duration = |count: usize| Duration::from_secs_f64(count as f64 * self.spacing_s);
        let offsets = self.indices.iter().map(|&index| to_duration(index)).collect();
        HeartbeatSchedule { interval: to_duration(self.host_order.len()), offsets, on_finish }
    }

    pub fn set_has_free(&mut self, host: HostId, kind: TaskKind, has_free: bool) {
        let index = self.indices[host.index()];
        let word = &mut self.has_free[kind][index / 64];
        *word = *word & !(1 << (index % 64)) | u64::from(has_free) << (index % 64);
    }

    /// Returns the first heartbeat at or after `now_s` that offers a slot of one of `requested`.
    pub fn find_next(&self, now_s: f64, requested: PerKind<bool>) -> Option<Heartbeat> {
        if !requested.map && !requested.reduce {
            return None;
        }
        let host_count = self.host_order.len();
        let first_number = ((now_s / self.spacing_s).ceil() as u64).max(self.first_undelivered);
        let start = (first_number % host_count as u64) as usize;
        let index = self.find_offer(start, requested).or_else(|| self.find_offer(0, requested))?;
        let distance = if index >= start { index - start } else { index + host_count - start };
        let number = first_number.checked_add(distance as u64)?;
        Some(Heartbeat {
            at_s: number as f64 * self.spacing_s,
            host: self.host_order[index],
            number,
        })
    }

    pub fn mark_delivered(&mut self, heartbeat: Heartbeat) {
        self.first_undelivered = heartbeat.number.saturating_add(1);
    }

    fn find_offer(&self, start_index: usize, requested_kinds: PerKind<bool>) -> Option<usize> {
        (start_index / 64..self.has_free.map.len()).find_map(|word| {
            let get_bits = |kind| if requested_kinds[kind] { self.has_free[kind][word] } else { 0 };
            let mask = u64::MAX << start_index.saturating_sub(word * 64);
            let offers = (get_bits(TaskKind::Map) | get_bits(TaskKind::Reduce)) & mask;
            (offers != 0).then(|| word * 64 + offers.trailing_zeros() as usize)
        })
    }
}
