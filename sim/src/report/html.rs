//! The report as one self-contained HTML page without scripts.

use std::ops::Range;

use maud::{DOCTYPE, Html, html};

use super::Results;
use super::metrics::{MEAN_JOB_TIME, NODE_LOCAL, P95_JOB_TIME, UPLINK_BYTES};
use super::tables::Table;

/// The maximum number of lines per chart. With more groups, each point gets separate charts.
const MAX_LINES: usize = 7;

/// The maximum number of points that get separate charts.
const MAX_CHARTED_POINTS: usize = 48;

impl Results {
    /// Renders the results as a self-contained HTML page.
    pub fn to_html(&self) -> String {
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                    title { (self.title) }
                    style { (Html::from_already_escaped_const(include_str!("report.css"))) }
                }
                body {
                    h1 { (self.title) }
                    @if !self.description.is_empty() { p.lead { (self.description) } }
                    p.note { (self.format_caption()) }
                    @if !self.axes.is_empty() { (self.render_sweep()) }
                    (self.render_details())
                    @for table in self.build_tables() { (self.render_table(&table)) }
                    (self.render_method())
                }
            }
        };
        page.into_string()
    }

    fn render_sweep(&self) -> Html {
        let figures = [
            ("Mean job time", MEAN_JOB_TIME),
            ("Node-local share of maps", NODE_LOCAL),
            ("95th percentile of job time", P95_JOB_TIME),
            ("Traffic between racks", UPLINK_BYTES),
        ];
        html! {
            h2 { "Sweep of " code { (self.axes.join(", ")) } }
            .figures {
                @for (caption, metric) in figures {
                    figure { figcaption { (caption) } (self.plot_sweep(&metric)) }
                }
            }
        }
    }

    fn render_details(&self) -> Html {
        html! {
            h2 { "Jobs and slots" }
            @if self.groups.len() <= MAX_LINES || self.axes.is_empty() {
                (self.render_groups(0..self.groups.len()))
            } @else {
                @for (index, point) in self.points.iter().enumerate().take(MAX_CHARTED_POINTS) {
                    details open[index == 0] {
                        summary {
                            @for (axis_index, (axis, label)) in self.axes.iter().zip(&point.labels).enumerate() {
                                code { @if axis_index > 0 { ", " } (axis) " = " (label) }
                            }
                        }
                        (self.render_groups(index * self.count_policies()..(index + 1) * self.count_policies()))
                    }
                }
            }
        }
    }

    fn render_groups(&self, rows: Range<usize>) -> Html {
        let groups = &self.groups[rows.clone()];
        let timelines =
            groups.iter().flat_map(|group| Some((group, group.runs.first()?.timeline.as_ref()?)));
        let timelines: Vec<_> = timelines.collect();
        // All policies share one time axis, so that their charts are comparable.
        let end_s = timelines.iter().map(|(_, timeline)| timeline.get_end_s()).fold(0.0, f64::max);
        let gantt_end_s =
            timelines.iter().map(|(_, timeline)| timeline.gantt_end_s).fold(end_s, f64::min);
        html! {
            .figures {
                figure { figcaption { "Locality by job size" } (self.plot_locality(rows)) }
                figure { figcaption { "Distribution of job times" } (self.plot_job_time_cdf(groups)) }
                @for (group, timeline) in timelines {
                    @let name = self.format_group_name(group, groups, 0);
                    figure {
                        figcaption { (name) span { " all map slots, seed " (group.runs[0].seed) } }
                        (timeline.plot_occupancy(end_s))
                    }
                    figure {
                        figcaption { (name) span { " each map slot of the first hosts" } }
                        (timeline.plot_gantt(gantt_end_s))
                    }
                }
            }
        }
    }

    fn render_table(&self, table: &Table) -> Html {
        html! {
            h2 { (table.title) }
            .scroll { table {
                thead { tr {
                    @for axis in &self.axes { th.name scope="col" { (axis) } }
                    th.name scope="col" { "policy" }
                    @for column in &table.columns { th scope="col" { (column.heading) } }
                } }
                tbody { @for (row, group) in self.groups.iter().enumerate() {
                    tr.first[self.count_policies() > 1 && row % self.count_policies() == 0] {
                        @for label in self.iter_labels(group) { th.name scope="row" { (label) } }
                        @for column in &table.columns {
                            td { @match column.cells[row].map(|cell| column.unit.format_estimate(cell)) {
                                Some((mean, Some(interval))) => { (mean) " " small { (interval) } }
                                Some((mean, None)) => (mean),
                                None => "–",
                            } }
                        }
                    }
                } }
            } }
        }
    }

    fn render_method(&self) -> Html {
        let scenario = self.points.first().map(|point| &point.scenario);
        let settings = scenario.and_then(|scenario| serde_json::to_string_pretty(scenario).ok());
        html! {
            h2 { "Method" }
            p {
                "Disks, NICs and rack uplinks are shared max-min fairly in virtual time. On each seed, "
                "every policy gets the same arrivals and replica placement. Job time runs from arrival "
                "to finish, and wait from arrival to first launch; failed jobs count in neither. "
                "“Relative to first” divides mean job time by that of the first "
                @if self.count_policies() > 1 { "policy" } @else { "row" }
                ", seed by seed. Fairness is Jain’s index of how little each job’s maps were slowed by "
                "sharing the cluster. Intervals and error bars are Student’s t at 95% over seeds."
            }
            details {
                summary { "Every setting" @if self.points.len() > 1 { " of the first point" } ", in bytes and seconds" }
                pre { (settings.unwrap_or_default()) }
            }
            p.note { "Simulated by mini-dfs " (env!("CARGO_PKG_VERSION")) "." }
        }
    }
}
