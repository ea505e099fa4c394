//! Hadoop streaming: jobs whose mapper, combiner and reducer are commands that filter lines.
//!
//! ```no_run
//! # fn run(client: &mini_dfs_client::Client) -> Result<(), mini_dfs_mapreduce::JobError> {
//! use mini_dfs_mapreduce::streaming::StreamingJob;
//!
//! let job = StreamingJob {
//!     mapper: Some("cut -f2".into()),
//!     reducer: Some("uniq -c".into()),
//!     ..StreamingJob::new(["/logs"], "/counts")
//! };
//! job.run(client, &mut ())?;
//! # Ok(())
//! # }
//! ```

mod aggregate;
mod background_writer;
mod config;
mod environment;
mod key_fields;
mod keys;
mod line_splitter;
mod part_file;
mod process_group;
mod program;
mod record_classes;
mod reduce;
mod side_files;
mod spec;
mod spill;
mod stderr;
mod subprocess;
mod task_variables;
mod tasks;
mod work_dir;

use std::ffi::OsString;
use std::num::NonZeroU64;

use mini_dfs_client::Client;
use mini_dfs_config::{SettingError, Settings};
use mini_dfs_history::{JobReport, Secrets};
use mini_dfs_scheduler::Policy;
use mini_dfs_scheduler::policy::LocalityFirst;

use self::config::StreamConfig;
use self::keys::KeyStrategy;
pub use self::program::{find_program, split_command};
pub use self::side_files::{SideFile, SideFileSource};
use self::spec::{JobSpec, ReduceStep};
use crate::config::Api;
use crate::java_class::strip_hadoop_package;
use crate::job::chain::{Chain, SettingPriority};
use crate::job::submit::Submission;
use crate::job::{JobError, Observer};
pub use crate::task::CommandError;
use crate::writable::Class;

/// The default of `mapreduce.job.maps` on a Hadoop cluster. Hadoop's local runner uses 1.
const DEFAULT_MAPS: u64 = 2;

/// A streaming job. Commands are tokenized by [`split_command`] and run without a shell.
pub struct StreamingJob {
    /// The input files, directories or globs.
    pub inputs: Vec<String>,
    /// The output directory.
    pub output: String,
    /// Whether to replace an existing `output` after the job succeeds.
    pub overwrite: bool,
    /// The mapper command, or `None` for the identity mapper.
    pub mapper: Option<String>,
    /// The combiner command, which runs on each partition of each spill.
    pub combiner: Option<String>,
    /// The reducer command, `NONE` or `aggregate`. `None` selects the identity reducer.
    pub reducer: Option<String>,
    /// The files to localize in each task's working directory.
    pub side_files: Vec<SideFile>,
    /// Environment variables for the commands, in addition to the settings and the inherited ones.
    pub variables: Vec<(String, OsString)>,
    /// Hadoop's settings. `mapred.partitioner.class` names the partitioner.
    pub settings: Settings,
    /// The scheduling policy for map tasks.
    pub policy: Box<dyn Policy>,
}

impl StreamingJob {
    /// Creates an identity job, which outputs each input line keyed and sorted by its offset.
    pub fn new(inputs: impl IntoIterator<Item = impl Into<String>>, output: &str) -> Self {
        Self {
            inputs: inputs.into_iter().map(Into::into).collect(),
            output: output.to_owned(),
            overwrite: false,
            mapper: None,
            combiner: None,
            reducer: None,
            side_files: Vec::new(),
            variables: Vec::new(),
            settings: Settings::default(),
            policy: Box::new(LocalityFirst),
        }
    }

    /// Runs the job in this process on `client`'s cluster, and waits for it to finish.
    pub fn run(self, client: &Client, observer: &mut dyn Observer) -> Result<JobReport, JobError> {
        let secrets = self.find_secrets()?;
        let mut settings = self.settings;
        let mapper = parse_command("-mapper", self.mapper.as_deref(), "IdentityMapper")?;
        let mut combiner = parse_command("-combiner", self.combiner.as_deref(), "IdentityReducer")?
            .map(ReduceStep::Command);
        let reducer = match self.reducer.as_deref() {
            Some("NONE") => {
                settings.get_string("mapreduce.job.reduces");
                settings.set("mapreduce.job.reduces", 0);
                ReduceStep::Identity
            }
            Some(name) if name.eq_ignore_ascii_case("aggregate") => {
                combiner = Some(ReduceStep::Aggregate);
                ReduceStep::Aggregate
            }
            text => parse_command("-reducer", text, "IdentityReducer")?
                .map_or(ReduceStep::Identity, ReduceStep::Command),
        };
        let default_name = || {
            let commands = [self.mapper, self.reducer].into_iter().flatten();
            format!("streaming: {}", commands.collect::<Vec<_>>().join(" | "))
        };
        let name =
            settings.get_string("mapreduce.job.name").map_or_else(default_name, str::to_owned);
        let map_count =
            settings.get_unsigned("mapreduce.job.maps", 0..=u64::MAX)?.unwrap_or(DEFAULT_MAPS);
        let config = StreamConfig::new(&settings)?;
        let key_class = if config.keys_are_offsets { Class::LongWritable } else { Class::Text };
        let mut chain = Chain::new(&secrets.redact_command(&name));
        let mut spec = JobSpec {
            name,
            input_classes: [key_class, Class::Text],
            secrets,
            inputs: self.inputs.clone(),
            keys: KeyStrategy::new(&settings, mapper.is_none() && config.keys_are_offsets)?,
            mapper,
            combiner,
            reducer,
            config,
            side_files: self.side_files,
            variables: self.variables,
            process_groups: Default::default(),
        };
        chain.apply_settings(SettingPriority::User, &settings);
        chain.set_policy(self.policy);
        let submission = Submission {
            chain,
            inputs: self.inputs,
            output: Some(self.output),
            overwrite: self.overwrite,
            api: Api::Old { maps: NonZeroU64::new(map_count).unwrap_or(NonZeroU64::MIN) },
        };
        submission.run(&mut spec, client, observer)
    }

    /// Collects the secrets in the settings, the commands and the environment, including inherited
    /// variables.
    fn find_secrets(&self) -> Result<Secrets, SettingError> {
        let mut secrets = Secrets::from_settings(&self.settings)?;
        let inherited_variables =
            std::env::vars_os().map(|(name, value)| (name.display().to_string(), value));
        for (name, value) in inherited_variables.chain(self.variables.iter().cloned()) {
            secrets.add_value(&name, &value.to_string_lossy());
        }
        for command in [&self.mapper, &self.combiner, &self.reducer].into_iter().flatten() {
            secrets.add_text(command);
        }
        Ok(secrets)
    }
}

/// Tokenizes `text`, the value of `option`. Returns `None` if it is absent or the class
/// `identity_class`.
fn parse_command(
    option: &str,
    text: Option<&str>,
    identity_class: &str,
) -> Result<Option<Vec<String>>, SettingError> {
    let Some(text) = text.filter(|text| strip_hadoop_package(text) != Some(identity_class)) else {
        return Ok(None);
    };
    let argv = split_command(text);
    if argv.is_empty() || strip_hadoop_package(text).is_some() {
        let expected =
            format!("a command or Hadoop's {identity_class}; Java classes are not supported");
        return Err(SettingError { key: option.into(), value: text.into(), expected });
    }
    Ok(Some(argv.into_iter().map(str::to_owned).collect()))
}
