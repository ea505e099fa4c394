//! A job's settings, parsed and validated once, before the job has any side effect.

use std::collections::HashMap;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mini_dfs_client::local;
use mini_dfs_config::{SettingError, Settings};
use mini_dfs_scheduler::{PerKind, Slots};
use rustix::fs::{Access, access};

use crate::input::InputConfig;
use crate::memory::MemoryPlan;
use crate::output::OutputConfig;

/// The maximum number of reduce tasks, since part files are numbered with five digits.
const MAX_REDUCERS: u64 = 100_000;

const MAX_COUNT: u32 = 1_000_000;

/// The Hadoop job API that a job follows, which determines its splits and part file names.
#[derive(Clone, Copy, Debug)]
pub enum Api {
    /// `org.apache.hadoop.mapreduce`, which typed jobs follow.
    New,
    /// `org.apache.hadoop.mapred`, which streaming uses. `maps` is the requested minimum split
    /// count.
    Old { maps: NonZeroU64 },
}

/// The configuration derived from a job's settings.
pub struct JobConfig {
    /// The raw settings, for user code.
    pub settings: Settings,
    pub input: InputConfig,
    pub output: OutputConfig,
    /// Side file contents, keyed by the path as given. They are read at submission.
    pub side_files: HashMap<String, Arc<Vec<u8>>>,
    pub reducer_count: u32,
    pub slots_per_host: Slots,
    pub max_attempts: PerKind<u32>,
    /// The percentage of tasks that may fail permanently without failing the job.
    pub max_failed_percent: PerKind<u32>,
    /// The limit on concurrent attempts, which the thread count also limits.
    pub max_running: PerKind<u32>,
    pub is_speculative: PerKind<bool>,
    /// The file name prefix of a typed job's part files.
    pub part_basename: String,
    /// Whether the commit writes `_SUCCESS`.
    pub marks_success: bool,
    /// Whether a part file with no records is omitted.
    pub lazy_output: bool,
    pub max_counters: usize,
    pub memory: MemoryPlan,
    pub spill_directory: PathBuf,
}

impl JobConfig {
    pub fn new(settings: Settings) -> Result<Self, SettingError> {
        // Hadoop accepts any `int` for these keys, so values are clamped, not rejected.
        let read_count = |key: &str, min: u32, default: u32| {
            let value = settings.get_integer(key)?;
            Ok(value.map_or(default, |value| value.clamp(min.into(), MAX_COUNT.into()) as u32))
        };
        let read_limit =
            |key| read_count(key, 0, 0).map(|max| if max == 0 { MAX_COUNT } else { max });
        let read_flag = |key, default| settings.get_bool(key).map(|flag| flag.unwrap_or(default));
        let core_count = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let threads = settings.get_unsigned("minidfs.job.threads", 1..=MAX_COUNT.into())?;
        let memory =
            MemoryPlan::new(&settings, threads.map_or(core_count, |threads| threads as usize))?;
        let parse_name =
            |name: &str| (!name.is_empty() && !name.contains('/')).then(|| name.into());
        let part_basename =
            settings.get_parsed("mapreduce.output.basename", "a file name", parse_name)?;
        let lazy_format = settings.get_string("mapreduce.output.lazyoutputformat.outputformat");
        Ok(Self {
            input: InputConfig::new(&settings, memory.max_line_bytes)?,
            output: OutputConfig::new(&settings)?,
            side_files: HashMap::new(),
            reducer_count: settings
                .get_unsigned("mapreduce.job.reduces", 0..=MAX_REDUCERS)?
                .unwrap_or(1) as u32,
            slots_per_host: Slots {
                map: read_count("mapreduce.tasktracker.map.tasks.maximum", 1, 2)?,
                reduce: read_count("mapreduce.tasktracker.reduce.tasks.maximum", 1, 2)?,
            },
            max_attempts: PerKind {
                map: read_count("mapreduce.map.maxattempts", 1, 4)?,
                reduce: read_count("mapreduce.reduce.maxattempts", 1, 4)?,
            },
            max_failed_percent: PerKind {
                map: read_count("mapreduce.map.failures.maxpercent", 0, 0)?,
                reduce: read_count("mapreduce.reduce.failures.maxpercent", 0, 0)?,
            },
            max_running: PerKind {
                map: read_limit("mapreduce.job.running.map.limit")?,
                reduce: read_limit("mapreduce.job.running.reduce.limit")?,
            },
            part_basename: part_basename.unwrap_or_else(|| "part".into()),
            marks_success: read_flag("mapreduce.fileoutputcommitter.marksuccessfuljobs", true)?,
            is_speculative: PerKind {
                map: read_flag("mapreduce.map.speculative", false)?,
                reduce: read_flag("mapreduce.reduce.speculative", false)?,
            },
            lazy_output: lazy_format.is_some(),
            max_counters: read_count("mapreduce.job.counters.max", 0, 120)? as usize,
            memory,
            spill_directory: choose_spill_directory(&settings),
            settings,
        })
    }
}

/// Returns the first directory of `mapreduce.cluster.local.dir` that is writable or can be created.
/// If there is none, returns the first listed, so that the job fails with its name.
fn choose_spill_directory(settings: &Settings) -> PathBuf {
    let directory_list = settings.get_string("mapreduce.cluster.local.dir").unwrap_or_default();
    // Only the CLI expands `${...}` variables, and Hadoop's default value contains one.
    let entries = directory_list.split(',').map(str::trim);
    let entries = entries.filter(|entry| !entry.is_empty() && !entry.contains("${"));
    let mut directories =
        entries.map(|entry| Path::new(local::strip_scheme(entry).unwrap_or(entry)));
    let is_usable = |directory: &&Path| {
        let existing = directory.ancestors().find(|ancestor| ancestor.exists());
        let existing = existing.unwrap_or(".".as_ref());
        existing.is_dir() && access(existing, Access::WRITE_OK | Access::EXEC_OK).is_ok()
    };
    let usable = directories.clone().find(is_usable);
    usable.or_else(|| directories.next()).map_or_else(get_default_spill_directory, Path::to_owned)
}

/// Returns `$TMPDIR`, or else `/var/tmp`, because `/tmp` is often a tmpfs.
fn get_default_spill_directory() -> PathBuf {
    std::env::var_os("TMPDIR").map_or_else(|| "/var/tmp".into(), PathBuf::from)
}
