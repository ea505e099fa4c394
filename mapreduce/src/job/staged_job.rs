//! A submitted job's configuration, splits, hosts and buffers, which all its attempts share.

use std::sync::{Arc, Mutex};
use std::time::{Instant, SystemTime};

use mini_dfs_client::Client;
use mini_dfs_history::JobReport;
use mini_dfs_protocol::lock;
use mini_dfs_scheduler::TaskId;

use super::hosts::Hosts;
use super::local_directory::LocalDirectory;
use crate::config::{Api, JobConfig};
use crate::input::{InputFile, MapInput};
use crate::shuffle::{RunBudget, SortBuffer, SpillFile};

/// A job that is staged and ready to run.
pub struct StagedJob<'a> {
    pub client: &'a Client,
    pub id: &'a str,
    pub output: &'a str,
    pub api: Api,
    pub config: JobConfig,
    pub local_directory: &'a LocalDirectory,
    pub input_files: &'a [Arc<InputFile>],
    pub maps: Vec<MapInput>,
    pub hosts: Hosts,
    pub start_time: Instant,
    pub budget: RunBudget,
    /// The sort buffers that no map attempt is using.
    pub idle_buffers: Mutex<Vec<SortBuffer>>,
}

impl StagedJob<'_> {
    pub fn create_report(&self) -> JobReport {
        let settings = self.config.settings.iter();
        let submit_time = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        JobReport {
            id: self.id.to_owned(),
            output: self.output.to_owned(),
            submitted_ms: submit_time.saturating_sub(self.start_time.elapsed()).as_millis() as u64,
            settings: settings.map(|(key, value)| (key.to_owned(), value.to_owned())).collect(),
            hosts: self.hosts.topology.hosts().map(|host| self.hosts.describe_host(host)).collect(),
            splits: self.maps.iter().map(|map| map.split.clone()).collect(),
            reducers: self.config.reducer_count,
            threads: self.config.memory.thread_count,
            ..JobReport::default()
        }
    }

    /// Returns an idle sort buffer, or else a new one.
    pub fn take_buffer(&self) -> SortBuffer {
        lock(&self.idle_buffers).pop().unwrap_or_else(|| {
            let spill_file = SpillFile::new(self.config.spill_directory.clone());
            SortBuffer::new(self.config.memory.sort_bytes, spill_file)
        })
    }

    pub fn return_buffer(&self, buffer: SortBuffer) {
        lock(&self.idle_buffers).push(buffer);
    }

    /// Returns the name of the part file that `task` writes.
    pub fn format_part_name(&self, TaskId { kind, index, .. }: TaskId) -> String {
        let (basename, suffix) = (&self.config.part_basename, self.config.output.get_suffix());
        match self.api {
            Api::New => format!("{basename}-{}-{index:05}{suffix}", kind.to_letter()),
            Api::Old { .. } => format!("part-{index:05}{suffix}"),
        }
    }
}
