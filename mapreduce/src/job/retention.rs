//! The history's retention policy: limits on the age, number and total size of reports.

use mini_dfs_client::FileStatus;
use mini_dfs_config::{SettingError, Settings};

/// The default maximum age of a report: one week, as in Hadoop.
const DEFAULT_MAX_AGE_MS: u64 = 7 * 24 * 60 * 60 * 1000;
const DEFAULT_MAX_JOBS: u64 = 1000;
const DEFAULT_MAX_BYTES: u64 = 256 << 20;

/// The limits on one user's history.
pub struct Retention {
    max_age_ms: u64,
    max_jobs: u64,
    max_bytes: u64,
    /// Whether any limit was set explicitly.
    pub is_explicit: bool,
}

impl Retention {
    /// Reads the limits from `settings`. Returns `None` if the history cleaner is disabled.
    pub fn from_settings(settings: &Settings) -> Result<Option<Self>, SettingError> {
        let max_age_ms = settings.get_unsigned("mapreduce.jobhistory.max-age-ms", 0..=u64::MAX)?;
        let max_jobs = settings.get_unsigned("minidfs.jobhistory.max-jobs", 1..=u64::MAX)?;
        let max_bytes = settings.get_size("minidfs.jobhistory.max-bytes", 0..=u64::MAX)?;
        let is_enabled = settings.get_bool("mapreduce.jobhistory.cleaner.enable")?.unwrap_or(true);
        Ok(is_enabled.then_some(Self {
            max_age_ms: max_age_ms.unwrap_or(DEFAULT_MAX_AGE_MS),
            max_jobs: max_jobs.unwrap_or(DEFAULT_MAX_JOBS),
            max_bytes: max_bytes.unwrap_or(DEFAULT_MAX_BYTES),
            is_explicit: max_age_ms.or(max_jobs).or(max_bytes).is_some(),
        }))
    }

    /// Iterates over the `reports` that exceed a limit. `reports` must have the highest job id
    /// first.
    ///
    /// The first report never expires, since the next job's id is derived from it. Ages are
    /// relative to `now_ms`, which must come from the namenode's clock, as the modification times
    /// do.
    pub fn iter_expired<'a>(
        &self,
        reports: &'a [FileStatus],
        now_ms: u64,
    ) -> impl Iterator<Item = &'a FileStatus> {
        let (mut job_count, mut total_bytes) = (0, 0);
        reports.iter().filter(move |report| {
            job_count += 1;
            total_bytes += report.length;
            let is_too_old = now_ms.saturating_sub(report.modified_ms) > self.max_age_ms;
            let is_over_limit = job_count > self.max_jobs || total_bytes > self.max_bytes;
            job_count > 1 && (is_too_old || is_over_limit)
        })
    }
}
