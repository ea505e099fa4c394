//! Map slot occupancy over time, in constant memory for any run length.

use std::ops::Range;

use mini_dfs_chart::{Axis, Chart, LOCALITIES, Occupancy, Span};
use mini_dfs_scheduler::{HostId, Locality, Topology};

const HEIGHT: f64 = 130.0;
/// The initial time range. A run at least this long fills at least half of the bins.
const INITIAL_RANGE_S: f64 = 4.0;

/// The approximate numbers of slots and of attempts in the Gantt chart.
const GANTT_SLOTS: u32 = 16;
const GANTT_ATTEMPTS: usize = 400;

#[derive(Clone, Debug)]
pub struct Timeline {
    busy_slots: Occupancy<3>,
    /// The number of map slots in the cluster.
    slot_count: f64,
    slots_per_host: u32,
    /// The names of the first few hosts, each with its first attempts.
    gantt_rows: Vec<(String, Vec<Span>)>,
    gantt_attempts: usize,
    /// The time up to which `gantt_rows` is complete.
    pub gantt_end_s: f64,
}

impl Timeline {
    pub fn new(topology: &Topology, slots_per_host: u32) -> Self {
        let hosts = topology.hosts().take(GANTT_SLOTS.div_ceil(slots_per_host) as usize);
        let rows = hosts.map(|host| (topology.get_host_name(host).to_owned(), Vec::new()));
        Self {
            busy_slots: Occupancy::new(INITIAL_RANGE_S),
            slot_count: topology.hosts().len() as f64 * f64::from(slots_per_host),
            slots_per_host,
            gantt_rows: rows.collect(),
            gantt_attempts: 0,
            gantt_end_s: 0.0,
        }
    }

    /// Adds an attempt. Attempts must be added in order of finish time.
    pub fn add_attempt(&mut self, host: HostId, interval_s: Range<f64>, locality: Locality) {
        let span = Span { seconds: interval_s, category: locality as usize, tooltip: None };
        self.busy_slots.add_span(&span);

        let has_capacity = self.gantt_attempts < GANTT_ATTEMPTS;
        if has_capacity {
            self.gantt_end_s = span.seconds.end;
        }
        if let Some((_, attempts)) = self.gantt_rows.get_mut(host.index())
            && (has_capacity || span.seconds.start < self.gantt_end_s)
        {
            attempts.push(span);
            self.gantt_attempts += 1;
        }
    }

    pub fn get_end_s(&self) -> f64 {
        self.busy_slots.get_end_s()
    }

    /// Plots the busy map slots of the whole cluster, up to `end_s`.
    pub fn plot_occupancy(&self, end_s: f64) -> Chart {
        let (x, y) = (
            Axis::new_fitted("time, s", end_s),
            Axis::new_fitted("busy map slots", self.slot_count),
        );
        let mut chart = Chart::new("Busy map slots by locality", x, y, HEIGHT);
        chart.draw_stacked_areas(&self.busy_slots, &LOCALITIES);
        chart.add_legend_entries(LOCALITIES);
        chart
    }

    /// Plots the first attempts on the first hosts up to `end_s`, with a lane per slot.
    pub fn plot_gantt(&self, end_s: f64) -> Chart {
        let names = self.gantt_rows.iter().rev().map(|host| shorten_host_name(&host.0));
        let (x, y) = (Axis::new_fitted("time, s", end_s), Axis::new_categorical("", names));
        let mut chart = Chart::new("Map attempts in each slot of a few hosts", x, y, HEIGHT);
        for (row, (_, attempts)) in self.gantt_rows.iter().rev().enumerate() {
            let visible_attempts = attempts.iter().filter(|attempt| attempt.seconds.start < end_s);
            let visible_attempts: Vec<_> = visible_attempts.cloned().collect();
            chart.draw_lanes(row, self.slots_per_host as usize, &visible_attempts, &LOCALITIES);
        }
        chart.add_legend_entries(LOCALITIES);
        chart
    }
}

/// Returns the last 8 characters of `host` without its domain, which fit beside an axis.
fn shorten_host_name(host: &str) -> String {
    let name: Vec<char> = host.chars().take_while(|&c| c != '.').collect();
    name[name.len().saturating_sub(8)..].iter().collect()
}
