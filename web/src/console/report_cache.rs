//! Reads and caches job reports, so that a large one is not parsed again for every page.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use mini_dfs_client::{Client, Error, FileBlocks, FileStatus};
use mini_dfs_history::JobReport;
use mini_dfs_mapreduce::parse_report;
use mini_dfs_protocol::messages::InspectBlocksRequest;
use mini_dfs_protocol::{ExceptionClass, lock};

use crate::console::text;
use crate::error::{HttpError, HttpResult};

/// The maximum size of a report that the console reads: about a million attempts.
const MAX_REPORT_BYTES: u64 = 1 << 30;
const LARGE_REPORT_BYTES: u64 = 16 << 20;
const MAX_SUMMARIES: usize = 10_000;
const MAX_NAME_CHARS: usize = 200;

/// A file's id, modification time and length. At least one changes when its content does.
type FileVersion = (u64, u64, u64);
/// A report file and its blocks.
type LocatedFile = (FileStatus, FileBlocks);
type LoadedReport = (Arc<JobReport>, JobSummary);

/// The fields of a job's row in the job list.
#[derive(Clone)]
pub struct JobSummary {
    pub name: String,
    pub has_failed: bool,
    pub submitted_ms: u64,
    pub elapsed_s: f64,
    pub map_count: usize,
    pub reduce_count: u32,
}

#[derive(Default)]
pub struct ReportCache {
    summaries: Mutex<HashMap<FileVersion, JobSummary>>,
    latest_report: Mutex<Option<(FileVersion, Arc<JobReport>)>>,
    /// Held while a large report is parsed, to limit peak memory to one such report.
    large_parse_lock: Mutex<()>,
}

impl ReportCache {
    pub fn get_report(&self, client: &Client, path: &str) -> HttpResult<Arc<JobReport>> {
        Ok(self.load_report(client, locate_report(client, path)?)?.0)
    }

    /// Returns a report's summary, and subtracts the bytes parsed from `budget_bytes`. Returns
    /// `None` if the report exceeds the budget.
    pub fn get_summary(
        &self,
        client: &Client,
        path: &str,
        budget_bytes: &mut u64,
    ) -> HttpResult<Option<JobSummary>> {
        let file = locate_report(client, path)?;
        if let Some(cached_summary) = lock(&self.summaries).get(&get_version(&file.0)) {
            return Ok(Some(cached_summary.clone()));
        }
        let Some(remaining_bytes) = budget_bytes.checked_sub(file.0.length) else {
            return Ok(None);
        };
        *budget_bytes = remaining_bytes;
        Ok(Some(self.load_report(client, file)?.1))
    }

    fn load_report(&self, client: &Client, located_file: LocatedFile) -> HttpResult<LoadedReport> {
        let (file, blocks) = located_file;
        let _guard = (file.length > LARGE_REPORT_BYTES).then(|| lock(&self.large_parse_lock));
        let version = get_version(&file);
        let cached = lock(&self.latest_report).take().filter(|cached| cached.0 == version);
        let job = match cached {
            Some((_, job)) => job,
            None => Arc::new(parse_report(client.open_blocks(blocks), &file.path)?),
        };
        *lock(&self.latest_report) = Some((version, Arc::clone(&job)));
        let summary = JobSummary {
            name: job.name.chars().take(MAX_NAME_CHARS).collect(),
            has_failed: job.failure.is_some(),
            submitted_ms: job.submitted_ms,
            elapsed_s: job.elapsed_s,
            map_count: job.get_map_count(),
            reduce_count: job.reducers,
        };
        let mut summaries = lock(&self.summaries);
        if summaries.len() == MAX_SUMMARIES {
            summaries.clear();
        }
        summaries.insert(version, summary.clone());
        Ok((job, summary))
    }
}

/// Returns the status and blocks of the report at `path`. Checks read permission without opening
/// the file, which would update its access time.
fn locate_report(client: &Client, path: &str) -> HttpResult<LocatedFile> {
    client.call(&InspectBlocksRequest { src: path.into(), ..Default::default() }, path)?;
    let file = client.list_with_blocks(path)?.pop().filter(|file| file.0.path == path);
    let file = file.ok_or_else(|| Error::NotFound(path.into()))?;
    if file.0.length > MAX_REPORT_BYTES {
        let [size, limit] = [file.0.length, MAX_REPORT_BYTES].map(text::format_bytes);
        let message =
            format!("{path} ({size}) exceeds the console's limit of {limit}; use `mini-dfs jobs`");
        return Err(HttpError::new(ExceptionClass::Io, message));
    }
    Ok(file)
}

fn get_version(file: &FileStatus) -> FileVersion {
    (file.file_id, file.modified_ms, file.length)
}
