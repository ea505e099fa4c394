//! An experiment's results, and their output formats: text tables, JSON, CSV and HTML.

mod charts;
mod csv;
mod html;
mod json;
mod metrics;
mod run;
mod stats;
mod tables;
mod timeline;

pub(crate) use self::csv::CsvRows;
pub(crate) use self::run::RunCollector;
pub use self::run::{JOB_SIZES, JobClass, JobStats, Run};
pub use self::stats::{Distribution, Estimate};
use crate::point::Point;
pub use crate::records::Totals;

/// The results of an experiment.
#[derive(Clone, Debug)]
pub struct Results {
    /// The experiment's title.
    pub title: String,
    /// The experiment's description.
    pub description: String,
    /// The keys of the swept settings.
    pub axes: Vec<String>,
    /// The combinations of swept values.
    pub points: Vec<Point>,
    /// A group for each point and policy; the policy varies fastest.
    pub groups: Vec<Group>,
}

/// The runs of one policy at one point.
#[derive(Clone, Debug)]
pub struct Group {
    /// An index into [`Results::points`].
    pub point: usize,
    /// The policy's name.
    pub policy: String,
    /// A run for each seed.
    pub runs: Vec<Run>,
}

impl Results {
    fn count_policies(&self) -> usize {
        self.groups.len() / self.points.len()
    }

    /// Returns the first policy's group at the same point or, with one policy, the first group.
    fn get_baseline(&self, group: &Group) -> &Group {
        let policy_count = self.count_policies();
        &self.groups[if policy_count > 1 { group.point * policy_count } else { 0 }]
    }

    /// Iterates over the value of `group` on each axis, and then its policy.
    fn iter_labels<'a>(&'a self, group: &'a Group) -> impl Iterator<Item = &'a str> {
        self.points[group.point].labels.iter().chain([&group.policy]).map(String::as_str)
    }

    /// Formats the size of the experiment as one line.
    fn format_caption(&self) -> String {
        let iter_runs = || self.groups.iter().flat_map(|group| &group.runs);
        let format_count = |noun: &str, get_value: fn(&Run) -> u64| {
            let iter_values = || iter_runs().map(get_value);
            match (iter_values().min().unwrap_or(0), iter_values().max().unwrap_or(0)) {
                (1, 1) => format!("1 {noun}"),
                (min, max) if min == max => format!("{min} {noun}s"),
                (min, max) => format!("{min} to {max} {noun}s"),
            }
        };
        let seeds = match self.groups.first().map_or(&[][..], |group| &group.runs) {
            [only] => format!("seed {}", only.seed),
            several => format!("means of {} seeds, ± a 95% confidence interval", several.len()),
        };
        format!(
            "{} in {}; {} with {}; {seeds}.",
            format_count("node", |run| run.nodes as u64),
            format_count("rack", |run| run.racks as u64),
            format_count("job", |run| run.all.jobs),
            format_count("map", |run| run.all.maps),
        )
    }
}
