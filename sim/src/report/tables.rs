//! The tables of a report, and their plain-text rendering.

use std::collections::BTreeSet;

use comfy_table::{CellAlignment, presets};

use super::metrics::{FAULTS, LOCALITY, Metric, TIME, Unit};
use super::{Estimate, Group, JOB_SIZES, JobClass, JobStats, Results, Run};

/// A table with a row for each group.
pub struct Table {
    pub title: &'static str,
    pub columns: Vec<Column>,
}

pub struct Column {
    pub heading: String,
    pub unit: Unit,
    pub cells: Vec<Option<Estimate>>,
}

impl Results {
    pub(super) fn build_tables(&self) -> Vec<Table> {
        let build_table = |title, metrics: &[Metric]| {
            let build_column = |metric: &Metric| Column {
                heading: metric.format_heading(),
                unit: metric.unit,
                cells: self.groups.iter().map(|group| metric.estimate_mean(self, group)).collect(),
            };
            Table { title, columns: metrics.iter().map(build_column).collect() }
        };
        let mut faults = build_table("Failures and speculation", FAULTS);
        faults.columns.retain(|column| column.cells.iter().flatten().any(|cell| cell.mean > 0.0));
        let runs = self.groups.iter().flat_map(|group| &group.runs);
        let queues: BTreeSet<_> =
            runs.flat_map(|run| &run.by_queue).map(|queue| &*queue.name).collect();
        let queues: Vec<_> = queues.into_iter().collect();
        let title = "Node-local maps by the number of maps in the job, %";
        let by_size = Table { title, columns: self.build_job_size_columns() };
        let get_mean =
            |stats: &JobStats| (stats.failed_jobs < stats.jobs).then_some(stats.job_time_s.mean);
        let columns =
            self.build_class_columns(&queues, |run| &run.by_queue, Unit::Seconds, get_mean);
        let by_queue = Table { title: "Mean job time by queue, s", columns };
        let mut tables =
            vec![build_table("Locality and traffic", LOCALITY), build_table("Time", TIME)];
        tables.extend([by_size, by_queue].into_iter().filter(|table| table.columns.len() > 1));
        tables.extend(Some(faults).filter(|table| !table.columns.is_empty()));
        tables
    }

    /// Builds a column of the node-local fraction for each job size class.
    pub(super) fn build_job_size_columns(&self) -> Vec<Column> {
        let get_fraction = |stats: &JobStats| Some(stats.get_locality_fractions()[0]);
        let names = JOB_SIZES.map(|size| size.0);
        self.build_class_columns(&names, |run| &run.by_job_size, Unit::Percent, get_fraction)
    }

    /// Builds a column for each class in `names` that occurs in some run.
    fn build_class_columns(
        &self,
        names: &[&str],
        get_classes: fn(&Run) -> &Vec<JobClass>,
        unit: Unit,
        get_value: fn(&JobStats) -> Option<f64>,
    ) -> Vec<Column> {
        let build_column = |name: &&str| {
            let estimate_cell = |group: &Group| {
                let matching_classes =
                    group.runs.iter().flat_map(get_classes).filter(|class| class.name == *name);
                Estimate::from_samples(matching_classes.filter_map(|class| get_value(&class.stats)))
            };
            let cells = self.groups.iter().map(estimate_cell).collect();
            Column { heading: name.to_string(), unit, cells }
        };
        let columns = names.iter().map(build_column);
        columns.filter(|column| column.cells.iter().any(Option::is_some)).collect()
    }

    /// Renders the results as plain-text tables.
    pub fn table(&self) -> String {
        let mut text = format!("{}\n{}\n", sanitize_text(&self.title), self.format_caption());
        for Table { title, columns } in self.build_tables() {
            let mut table = comfy_table::Table::new();
            let names = self.axes.iter().map(|axis| sanitize_text(axis)).chain(["policy".into()]);
            let headings =
                columns.iter().map(|column| wrap_heading(&sanitize_text(&column.heading)));
            table.load_style(presets::NOTHING).set_header(names.chain(headings));
            for (row, group) in self.groups.iter().enumerate() {
                let cells = columns.iter().map(|column| {
                    match column.cells[row].map(|cell| column.unit.format_estimate(cell)) {
                        Some((mean, Some(interval))) => format!("{mean} {interval}"),
                        Some((mean, None)) => mean,
                        None => "-".into(),
                    }
                });
                table.add_row(self.iter_labels(group).map(sanitize_text).chain(cells));
            }
            for column in table.column_iter_mut().skip(self.axes.len() + 1) {
                column.set_cell_alignment(CellAlignment::Right);
            }
            text += &format!("\n{title}\n{}\n", table.trim_fmt());
        }
        text
    }
}

/// Breaks `heading` at the space nearest its middle, to keep the column narrow.
fn wrap_heading(heading: &str) -> String {
    let space_indices = heading.match_indices(' ').map(|(index, _)| index);
    match space_indices.min_by_key(|index| index.abs_diff(heading.len() / 2)) {
        Some(index) => format!("{}\n{}", &heading[..index], &heading[index + 1..]),
        None => heading.to_owned(),
    }
}

/// Replaces control characters, so that a name cannot inject terminal escape sequences.
fn sanitize_text(text: &str) -> String {
    text.replace(char::is_control, " ")
}
