//! The metrics that are averaged over seeds, shared by the tables, the charts and the JSON.

use super::{Estimate, Group, Results, Run};

/// The display unit of a metric.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Percent,
    Seconds,
    Gigabytes,
    Ratio,
    Count,
}

impl Unit {
    /// Returns the factor from a stored value to a displayed one.
    pub fn get_scale(self) -> f64 {
        match self {
            Self::Percent => 100.0,
            Self::Gigabytes => 1e-9,
            Self::Seconds | Self::Ratio | Self::Count => 1.0,
        }
    }

    /// Formats the mean and the confidence interval, if any, with the same precision.
    pub fn format_estimate(self, estimate: Estimate) -> (String, Option<String>) {
        let mean = estimate.mean * self.get_scale();
        let precision = match self {
            Self::Ratio => 2,
            Self::Count => usize::from(mean.fract() != 0.0),
            _ => usize::from(mean < 1000.0),
        };
        let half_width = estimate.ci95.map(|half_width| half_width * self.get_scale());
        (format!("{mean:.precision$}"), half_width.map(|value| format!("±{value:.precision$}")))
    }
}

#[derive(Clone, Copy)]
pub struct Metric {
    /// The JSON key.
    pub key: &'static str,
    pub label: &'static str,
    pub unit: Unit,
    /// Extracts the value from a run and the baseline's run with the same seed.
    value: fn(&Run, &Run) -> Option<f64>,
}

impl Metric {
    pub fn estimate_mean(&self, results: &Results, group: &Group) -> Option<Estimate> {
        let pairs = group.runs.iter().zip(&results.get_baseline(group).runs);
        Estimate::from_samples(pairs.filter_map(|(run, baseline)| (self.value)(run, baseline)))
    }

    pub fn format_heading(&self) -> String {
        match self.unit {
            Unit::Percent => format!("{}, %", self.label),
            Unit::Seconds => format!("{}, s", self.label),
            Unit::Gigabytes => format!("{}, GB", self.label),
            Unit::Ratio | Unit::Count => self.label.to_owned(),
        }
    }
}

macro_rules! metric {
    ($key:literal, $label:literal, $unit:ident, |$run:ident| $value:expr $(, if $condition:expr)?) => {
        Metric {
            key: $key,
            label: $label,
            unit: Unit::$unit,
            value: |$run, _| Some($value as f64)$(.filter(|_| $condition))?,
        }
    };
}

/// Whether any job succeeded; otherwise the run has no job times.
fn has_times(run: &Run) -> bool {
    run.all.failed_jobs < run.all.jobs
}

pub const NODE_LOCAL: Metric =
    metric!("node_local_share", "node-local", Percent, |run| run.all.get_locality_fractions()[0]);
pub const UPLINK_BYTES: Metric =
    metric!("uplink_bytes", "over uplinks", Gigabytes, |run| run.totals.uplink_bytes);
pub const MEAN_JOB_TIME: Metric = metric!("job_time_mean_s", "mean job", Seconds, |run| run.all.job_time_s.mean, if has_times(run));
pub const P95_JOB_TIME: Metric =
    metric!("job_time_p95_s", "p95 job", Seconds, |run| run.all.job_time_s.p95, if has_times(run));

pub const LOCALITY: &[Metric] = &[
    NODE_LOCAL,
    metric!("rack_local_share", "rack-local", Percent, |run| run.all.get_locality_fractions()[1]),
    metric!("off_rack_share", "off-rack", Percent, |run| run.all.get_locality_fractions()[2]),
    metric!("non_local_bytes", "non-local input", Gigabytes, |run| run.all.non_local_bytes),
    metric!("nic_bytes", "over NICs", Gigabytes, |run| run.totals.nic_bytes),
    UPLINK_BYTES,
];

pub const TIME: &[Metric] = &[
    MEAN_JOB_TIME,
    Metric {
        key: "job_time_mean_ratio",
        label: "relative to first",
        unit: Unit::Ratio,
        value: |run, baseline| {
            let ratio = run.all.job_time_s.mean / baseline.all.job_time_s.mean;
            // Failed jobs have no job time, so with any failure the means cover different jobs.
            let is_comparable = run.all.failed_jobs + baseline.all.failed_jobs == 0;
            (is_comparable && ratio.is_finite()).then_some(ratio)
        },
    },
    metric!("job_time_p50_s", "p50 job", Seconds, |run| run.all.job_time_s.p50, if has_times(run)),
    P95_JOB_TIME,
    metric!("wait_p95_s", "p95 wait", Seconds, |run| run.all.wait_s.p95, if has_times(run)),
    metric!("makespan_s", "makespan", Seconds, |run| run.makespan_s),
    metric!("map_utilisation", "map slots busy", Percent, |run| run.map_utilisation),
    metric!("fairness", "fairness", Ratio, |run| run.fairness),
];

pub const FAULTS: &[Metric] = &[
    metric!("failed_jobs", "failed jobs", Count, |run| run.all.failed_jobs),
    metric!("failed_attempts", "failed attempts", Count, |run| run.totals.failed_attempts),
    metric!("speculative_attempts", "speculative attempts", Count, |run| run
        .totals
        .speculative_attempts),
    metric!("rerun_maps", "map reruns", Count, |run| run.totals.rerun_maps),
    metric!("repair_bytes", "re-replicated", Gigabytes, |run| run.totals.repair_bytes),
];
