//! Reads a map task's split, for both typed mappers and streaming commands.

use mini_dfs_client::{Client, Datanode};
use mini_dfs_history::{Counter, Counters, Split};

use super::error::TaskError;
use super::monitor::Monitor;
use crate::config::JobConfig;
use crate::input::{MapInput, RecordReader};
use crate::records::Line;

/// The map phase's fraction of the progress of a task that also sorts, as in Hadoop.
pub const MAP_PHASE_PROGRESS: f32 = 0.667;
const RECORDS_PER_REPORT: u64 = 64;

/// Reads the records of one split and reports progress.
pub struct SplitReader<'a> {
    pub input: &'a MapInput,
    pub client: &'a Client,
    /// The datanode whose replicas are preferred.
    pub host: Option<&'a Datanode>,
    pub config: &'a JobConfig,
    pub monitor: &'a Monitor,
    pub max_records: u64,
}

impl<'a> SplitReader<'a> {
    /// Calls `visit_record` with each record and the file split that contains it. The task's
    /// progress rises to `max_progress`.
    #[inline]
    pub fn for_each_record(
        self,
        max_progress: f32,
        mut visit_record: impl FnMut(Line, &'a Split) -> Result<(), TaskError>,
    ) -> Result<Counters, TaskError> {
        let Self { input, client, host, config, monitor, max_records } = self;
        let mut counters = Counters::default();
        let (mut record_count, mut completed_bytes) = (0, 0);
        for (part, split) in input.iter_parts() {
            let to_input_error = |cause| TaskError::Input { path: split.path.clone(), cause };
            let mut reader =
                RecordReader::open(client, part, host, &config.input).map_err(to_input_error)?;
            while record_count < max_records
                && let Some(line) = reader.next_record().map_err(to_input_error)?
            {
                visit_record(line, split)?;
                monitor.check_stopped()?;
                if record_count % RECORDS_PER_REPORT == 0 {
                    let bytes_done = completed_bytes + reader.get_consumed_length();
                    let fraction = bytes_done as f32 / input.split.length.max(1) as f32;
                    monitor.report_progress(max_progress * fraction.min(1.0));
                }
                record_count += 1;
            }
            completed_bytes += split.length;
            counters.add(Counter::BytesRead, reader.get_bytes_read());
        }
        monitor.report_progress(max_progress);
        counters.add(Counter::MapInputRecords, record_count);
        Ok(counters)
    }
}
