//! The results as JSON.

use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use super::{Estimate, Group, Results, Run, metrics};
use crate::scenario::Scenario;

/// The JSON schema version, incremented only when a key is removed or changes its meaning.
const JSON_VERSION: u32 = 1;

/// Metrics, with the policy and the point that they belong to.
#[derive(Serialize)]
struct Labelled<'a, T> {
    policy: &'a str,
    point: usize,
    settings: BTreeMap<&'a String, &'a String>,
    #[serde(flatten)]
    metrics: T,
}

#[derive(Serialize)]
struct JsonReport<'a> {
    version: u32,
    title: &'a str,
    runs: Vec<Labelled<'a, &'a Run>>,
    summary: Vec<Labelled<'a, BTreeMap<&'static str, Option<Estimate>>>>,
    points: Vec<&'a Scenario>,
}

impl Results {
    /// Writes every run, the means over seeds, and each point's complete settings.
    ///
    /// # Errors
    /// Returns any write error of `writer`.
    pub fn write_json(&self, mut writer: impl Write) -> io::Result<()> {
        let (mut runs, mut summary) = (Vec::new(), Vec::new());
        for group in &self.groups {
            runs.extend(group.runs.iter().map(|run| self.add_labels(group, run)));
            let all = [metrics::LOCALITY, metrics::TIME, metrics::FAULTS].into_iter().flatten();
            let estimates = all.map(|metric| (metric.key, metric.estimate_mean(self, group)));
            summary.push(self.add_labels(group, estimates.collect()));
        }
        let points = self.points.iter().map(|point| &point.scenario).collect();
        let json = JsonReport { version: JSON_VERSION, title: &self.title, runs, summary, points };
        serde_json::to_writer_pretty(&mut writer, &json)?;
        writeln!(writer)
    }

    fn add_labels<'a, T>(&'a self, group: &'a Group, metrics: T) -> Labelled<'a, T> {
        let settings = self.axes.iter().zip(&self.points[group.point].labels).collect();
        Labelled { policy: &group.policy, point: group.point, settings, metrics }
    }
}
