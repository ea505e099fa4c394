//! The charts of the HTML report.

use std::ops::Range;

use mini_dfs_chart::{Axis, Chart, Sample};

use super::metrics::{Metric, Unit};
use super::{Estimate, Group, Results};

const HEIGHT: f64 = 230.0;

/// The maximum number of points in a CDF.
const CDF_STEPS: usize = 400;

fn to_sample(x: usize, estimate: Estimate, unit: Unit) -> Sample {
    let error = estimate.ci95.map(|half_width| half_width * unit.get_scale());
    Sample { x: x as f64, y: estimate.mean * unit.get_scale(), error }
}

impl Results {
    /// Names `group` by the labels that distinguish it from the other `groups`, omitting the first
    /// `skip` axes.
    pub(super) fn format_group_name(&self, group: &Group, groups: &[Group], skip: usize) -> String {
        let is_distinct = |&(index, label): &(usize, &str)| {
            groups.iter().any(|other| self.iter_labels(other).nth(index) != Some(label))
        };
        let distinct = self.iter_labels(group).enumerate().skip(skip).filter(is_distinct);
        let format_label = |(index, label): (usize, &str)| match self.axes.get(index) {
            Some(axis) if label.starts_with(|c: char| c.is_ascii_digit()) && axis != "case" => {
                format!("{} {label}", axis.rsplit('.').next().unwrap_or(axis))
            }
            _ => label.to_owned(),
        };
        let parts: Vec<String> = distinct.map(format_label).collect();
        if parts.is_empty() { group.policy.clone() } else { parts.join(", ") }
    }

    pub(super) fn plot_locality(&self, rows: Range<usize>) -> Chart {
        let columns = self.build_job_size_columns();
        let headings = columns.iter().map(|column| column.heading.clone());
        let x = Axis::new_categorical("maps in the job", headings);
        let y = Axis::new_linear("node-local maps, %", 100.0);
        let mut chart = Chart::new("Node-local share by job size", x, y, HEIGHT);
        for (style, row) in rows.clone().enumerate() {
            let cells = columns.iter().enumerate();
            let samples =
                cells.filter_map(|(x, column)| Some(to_sample(x, column.cells[row]?, column.unit)));
            let name = self.format_group_name(&self.groups[row], &self.groups[rows.clone()], 0);
            chart.draw_marked_line(&name, style, &samples.collect::<Vec<_>>());
        }
        chart
    }

    pub(super) fn plot_job_time_cdf(&self, groups: &[Group]) -> Chart {
        let sort_times = |group: &Group| {
            let mut times_s: Vec<f64> =
                group.runs.iter().flat_map(|run| &run.job_times_s).copied().collect();
            times_s.sort_by(f64::total_cmp);
            times_s
        };
        let times_s: Vec<Vec<f64>> = groups.iter().map(sort_times).collect();
        let reduce_times = |reducer: fn(f64, f64) -> f64| {
            times_s.iter().flatten().copied().reduce(reducer).unwrap_or(1.0)
        };
        let (min_s, max_s) = (reduce_times(f64::min), reduce_times(f64::max));
        let x = Axis::new_logarithmic("job time, s (logarithmic)", min_s, max_s);
        let y = Axis::new_linear("jobs at least this fast, %", 100.0);
        let mut chart = Chart::new("Distribution of job times", x, y, HEIGHT);
        for (style, (group, times_s)) in groups.iter().zip(&times_s).enumerate() {
            let step_count = times_s.len().min(CDF_STEPS);
            let to_percent = |step: usize| 100.0 * step as f64 / step_count as f64;
            let corners = (1..=step_count).flat_map(|step| {
                let time_s = times_s[step * times_s.len() / step_count - 1];
                [(time_s, to_percent(step - 1)), (time_s, to_percent(step))]
            });
            chart.draw_line(&self.format_group_name(group, groups, 0), style, corners.collect());
        }
        chart
    }

    /// Plots `metric` over the first axis, with a line per policy and value of the other axes.
    pub(super) fn plot_sweep(&self, metric: &Metric) -> Chart {
        let get_value = |group: &Group| &self.points[group.point].labels[0];
        let first_value = get_value(&self.groups[0]);
        let line_count =
            self.groups.iter().take_while(|group| get_value(group) == first_value).count();
        let steps: Vec<&[Group]> = self.groups.chunks(line_count).collect();
        let build_curve = |line: usize| -> Vec<Sample> {
            let get_sample = |(x, groups): (usize, &&[Group])| {
                Some(to_sample(x, metric.estimate_mean(self, groups.get(line)?)?, metric.unit))
            };
            steps.iter().enumerate().filter_map(get_sample).collect()
        };
        let curves: Vec<Vec<Sample>> = (0..line_count).map(build_curve).collect();
        let upper_bounds =
            curves.iter().flatten().map(|sample| sample.y + sample.error.unwrap_or(0.0));
        let max =
            if metric.unit == Unit::Percent { 100.0 } else { upper_bounds.fold(0.0, f64::max) };
        let values = steps.iter().map(|groups| get_value(&groups[0]).clone());
        let x = Axis::new_categorical(&self.axes[0], values);
        let description = format!("{} against {}", metric.label, self.axes[0]);
        let mut chart =
            Chart::new(&description, x, Axis::new_linear(&metric.format_heading(), max), HEIGHT);
        for (line, samples) in curves.iter().enumerate() {
            let name = self.format_group_name(&steps[0][line], steps[0], 1);
            chart.draw_marked_line(&name, line, samples);
        }
        chart
    }
}
