//! The job history: the reports of finished jobs, stored as `STAGING/USER/.history/JOB.json`.

use std::io::{Read, Write};

use mini_dfs_client::{Client, Error, FileReader, FileStatus, FileWriter, path};
use mini_dfs_config::Settings;
use mini_dfs_history::{JobReport, VERSION_1_PREFIX};

use super::error::{JobError, Result};
use super::retention::Retention;

pub const ROOT_KEY: &str = "yarn.app.mapreduce.am.staging-dir";
pub const DEFAULT_ROOT: &str = "/tmp/hadoop-yarn/staging";

/// The history of one user's finished jobs.
pub struct History<'a> {
    pub(super) client: &'a Client,
    pub(super) user_directory: String,
    retention: Option<Retention>,
}

impl<'a> History<'a> {
    /// Opens the history of `client`'s user. Reads `yarn.app.mapreduce.am.staging-dir` and the
    /// retention limits from `settings`.
    pub fn new(client: &'a Client, settings: &Settings) -> Result<Self> {
        Self::open_for_user(client, settings, client.user())
    }

    /// Opens the history of `user`, which only that user and superusers may read.
    pub fn open_for_user(client: &'a Client, settings: &Settings, user: &str) -> Result<Self> {
        let retention = Retention::from_settings(settings)?;
        let user_directory = path::join(&Self::resolve_root(client, settings)?, user);
        Ok(Self { client, user_directory, retention })
    }

    /// Returns the staging root, which has a subdirectory for each user who has run a job.
    pub fn resolve_root(client: &Client, settings: &Settings) -> Result<String, Error> {
        let root = settings.get_string(ROOT_KEY).unwrap_or(DEFAULT_ROOT);
        // Only the path of a URI is used, since the history is on the job's own cluster.
        let uri_path = root.split_once("://").and_then(|(_, rest)| rest.get(rest.find('/')?..));
        client.resolve_path(uri_path.unwrap_or(root).trim())
    }

    /// Returns the job ids, newest first.
    pub fn list_job_ids(&self) -> Result<Vec<String>> {
        let reports = self.list_reports()?;
        let ids = reports.iter().filter_map(|report| report.name().strip_suffix(".json"));
        Ok(ids.map(str::to_owned).collect())
    }

    /// Returns the report files, highest job id first.
    fn list_reports(&self) -> Result<Vec<FileStatus>, Error> {
        let mut files = match self.client.list_status(&self.get_directory()) {
            Err(Error::NotFound(_)) => Vec::new(),
            result => result?,
        };
        files.retain(|file| file.name().ends_with(".json"));
        files.sort_by_cached_key(parse_id_ms);
        files.reverse();
        Ok(files)
    }

    /// Returns the timestamp for a new job id: `now_ms`, or the highest existing timestamp plus 1
    /// if the clock was set back. Ids therefore stay ordered and unique.
    pub(super) fn get_next_id_ms(&self, now_ms: u64) -> Result<u64, Error> {
        let highest_ms = self.list_reports()?.first().and_then(parse_id_ms);
        Ok(highest_ms.map_or(now_ms, |highest_ms| now_ms.max(highest_ms.saturating_add(1))))
    }

    /// Deletes the reports that exceed the limits, after `finished_id` was added.
    ///
    /// Format version 1 guaranteed that no report expires, so only explicit limits delete a version
    /// 1 report.
    pub(super) fn delete_expired(&self, finished_id: &str) -> Result<()> {
        let Some(retention) = &self.retention else { return Ok(()) };
        let mut reports = self.list_reports()?;
        reports.retain(|report| !report.is_dir && parse_id_ms(report).is_some());
        let finished_path = self.get_report_path(finished_id);
        let Some(finished) = reports.iter().find(|report| report.path == finished_path) else {
            return Ok(());
        };
        let expired_reports = retention.iter_expired(&reports, finished.modified_ms);
        for report in expired_reports.filter(|report| report.path != finished_path) {
            if !retention.is_explicit && self.is_version_1(&report.path) {
                // All earlier reports have version 1 too.
                break;
            }
            self.client.delete(&report.path, false)?;
        }
        Ok(())
    }

    fn is_version_1(&self, path: &str) -> bool {
        let mut prefix = [0; VERSION_1_PREFIX.len()];
        self.client.open(path).is_ok_and(|mut file| file.read_exact(&mut prefix).is_ok())
            && prefix == VERSION_1_PREFIX
    }

    /// Reads the report of the job `id`.
    pub fn read_report(&self, id: &str) -> Result<JobReport> {
        let is_valid_id = id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let path = self.get_report_path(id);
        match is_valid_id.then(|| self.client.open(&path)) {
            None | Some(Err(Error::NotFound(_))) => Err(JobError::UnknownJob(id.to_owned())),
            Some(file) => parse_report(file?, &path),
        }
    }

    pub(super) fn get_directory(&self) -> String {
        path::join(&self.user_directory, ".history")
    }

    /// Returns the path of the report of the job `id`.
    pub fn get_report_path(&self, id: &str) -> String {
        path::join(&self.get_directory(), &format!("{id}.json"))
    }
}

/// Parses the timestamp in the job id of a report file.
fn parse_id_ms(report: &FileStatus) -> Option<u64> {
    report.name().strip_prefix("job_")?.split_once('_')?.0.parse().ok()
}

/// Writes `report` to `file`, redacted and limited in size, and closes the file.
pub fn write_report(mut file: FileWriter, report: &JobReport) -> Result<()> {
    file.write_all(&report.to_json()?)?;
    Ok(file.close()?)
}

/// Reads a report from `file`. `path` is used in the error message.
pub fn parse_report(mut file: FileReader, path: &str) -> Result<JobReport> {
    let mut json = Vec::new();
    file.read_to_end(&mut json)?;
    JobReport::from_json(&json)
        .map_err(|cause| JobError::InvalidReport { path: path.into(), cause })
}
