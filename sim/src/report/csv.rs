//! CSV with a row for each job or attempt.
//!
//! Each run writes to its own buffer, which spills to a temporary file above `IN_MEMORY_BYTES`.

use std::borrow::Cow;
use std::io::{self, Seek, Write};

use serde::Serialize;
use tempfile::SpooledTempFile;

use crate::records::{AttemptRecord, RunResult};
use crate::scenario::Scenario;
use crate::workload::Workload;

const IN_MEMORY_BYTES: usize = 8 << 20;

const JOB_COLUMNS: &str = "job queue arrival_s wait_s job_time_s failed maps reduces node_local \
    rack_local off_rack input_bytes non_local_bytes shuffle_bytes output_bytes slot_s";
const TASK_COLUMNS: &str =
    "job kind task attempt host rack locality speculative start_s finish_s input_bytes ending";

/// One run's rows. Each begins with the run's labels: its swept settings, policy and seed.
pub struct CsvRows {
    header: Vec<String>,
    run_labels: Vec<String>,
    writer: csv::Writer<SpooledTempFile>,
    /// The first write error, which `append_to` returns.
    write_result: csv::Result<()>,
}

impl CsvRows {
    fn new(run_labels: &[(String, String)], columns: &str) -> Self {
        let keys = run_labels.iter().map(|(key, _)| key.as_str());
        let file = SpooledTempFile::new(IN_MEMORY_BYTES);
        Self {
            header: keys.chain(columns.split(' ')).map(|key| escape_cell(key).into()).collect(),
            run_labels: run_labels.iter().map(|(_, value)| escape_cell(value).into()).collect(),
            writer: csv::WriterBuilder::new().has_headers(false).from_writer(file),
            write_result: Ok(()),
        }
    }

    pub fn for_attempts(run_labels: &[(String, String)]) -> Self {
        Self::new(run_labels, TASK_COLUMNS)
    }

    pub fn add_attempt(&mut self, workload: &Workload, attempt: &AttemptRecord) {
        let AttemptRecord { launch, start_s, finish_s, input_bytes, status, .. } = *attempt;
        let (task, topology) = (launch.attempt.task, &workload.topology);
        let job = escape_cell(&workload.jobs[task.job.index()].name);
        let host = escape_cell(topology.get_host_name(launch.host));
        let rack = escape_cell(topology.get_rack_name(topology.get_rack(launch.host)));
        self.write_row((
            (job, task.kind, task.index, launch.attempt.number, host, rack, launch.locality),
            (launch.is_speculative, round_micros(start_s), round_micros(finish_s)),
            (input_bytes, status),
        ));
    }

    pub fn from_jobs(
        run_labels: &[(String, String)],
        scenario: &Scenario,
        workload: &Workload,
        result: &RunResult,
    ) -> Self {
        let mut rows = Self::new(run_labels, JOB_COLUMNS);
        for (job, record) in workload.jobs.iter().zip(&result.jobs) {
            let queue =
                scenario.scheduler.queues.get(job.queue).map_or("default", |queue| &queue.name);
            let since_arrival = |time_s: f64| round_micros(time_s - job.arrival_s);
            let [_, rack_local_bytes, off_rack_bytes] = record.bytes_by_locality;
            rows.write_row((
                (escape_cell(&job.name), escape_cell(queue), round_micros(job.arrival_s)),
                (since_arrival(record.start_s), since_arrival(record.finish_s), record.is_failed),
                (record.map_count, job.reduce_count, record.maps_by_locality),
                (job.input.count_bytes(), rack_local_bytes + off_rack_bytes),
                (job.shuffle_bytes, job.output_bytes, round_micros(record.slot_s)),
            ));
        }
        rows
    }

    fn write_row(&mut self, row: impl Serialize) {
        if self.write_result.is_ok() {
            self.write_result = self.writer.serialize((&self.run_labels, row));
        }
    }

    pub fn append_to(self, mut out: &mut (dyn Write + '_), with_header: bool) -> io::Result<()> {
        self.write_result?;
        if with_header {
            let mut writer = csv::Writer::from_writer(&mut out);
            writer.write_record(&self.header)?;
            writer.flush()?;
        }
        let mut rows = self.writer.into_inner().map_err(csv::IntoInnerError::into_error)?;
        rows.rewind()?;
        io::copy(&mut rows, out).map(drop)
    }
}

/// Rounds `seconds` to microseconds.
fn round_micros(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e6
}

/// Escapes `name` so that a spreadsheet does not evaluate it as a formula (CSV injection).
fn escape_cell(name: &str) -> Cow<'_, str> {
    let is_formula =
        name.trim_start_matches(' ').starts_with(['=', '+', '-', '@', '\t', '\r', '\n']);
    if is_formula { format!("'{name}").into() } else { name.into() }
}
