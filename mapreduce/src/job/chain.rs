//! A sequence of jobs, and the rules that distribute the chain's settings to them.

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;

use mini_dfs_client::{Client, local};
use mini_dfs_config::Settings;
use mini_dfs_scheduler::Policy;
use mini_dfs_scheduler::policy::LocalityFirst;

use super::error::Result;
use super::tasks::TaskCode;
use crate::files;
use crate::input::InputFormat;
use crate::output::OutputFormat;

/// Prefixes of the keys that describe the user's files, and not the intermediate files of a chain.
const INPUT_KEY_PREFIXES: [&str; 3] =
    ["mapreduce.input.", "textinputformat.", InputFormat::SETTING];
const OUTPUT_KEY_PREFIXES: [&str; 2] = ["mapreduce.output.", OutputFormat::SETTING];

/// The priority of a setting's source. A later variant overrides an earlier one.
#[derive(Clone, Copy)]
pub enum SettingPriority {
    Default,
    User,
    Fixed,
}

/// One job of a chain, without its code.
pub struct Stage {
    pub name: String,
    /// The job's settings, indexed by [`SettingPriority`].
    settings: [Settings; 3],
    pub side_files: Vec<String>,
    /// The side file contents, keyed by path. [`Chain::load_side_files`] loads them.
    pub side_file_contents: HashMap<String, Arc<Vec<u8>>>,
    pub policy: Box<dyn Policy>,
}

/// One or more jobs, each of which reads the output of the previous one.
pub struct Chain {
    pub prior_stages: Vec<(Stage, Box<dyn TaskCode>)>,
    pub last_stage: Stage,
}

impl Stage {
    pub fn merge_settings(&self) -> Settings {
        let mut merged_settings = Settings::default();
        self.settings.iter().for_each(|layer| merged_settings.merge_matching(layer, |_| true));
        merged_settings
    }
}

impl Chain {
    pub fn new(name: &str) -> Self {
        let (earlier_stages, settings, side_files, side_file_contents) = Default::default();
        let (name, policy) = (name.into(), Box::new(LocalityFirst));
        Self {
            prior_stages: earlier_stages,
            last_stage: Stage { name, settings, side_files, side_file_contents, policy },
        }
    }

    /// Inserts another chain, whose last job has `code`, before this one.
    pub fn prepend(
        &mut self,
        Self { prior_stages: mut earlier_stages, mut last_stage }: Self,
        code: Box<dyn TaskCode>,
    ) {
        let fixed_index = SettingPriority::Fixed as usize;
        last_stage.settings[fixed_index].set(OutputFormat::SETTING, "SequenceFileOutputFormat");
        self.first_stage_mut().settings[fixed_index]
            .set(InputFormat::SETTING, "SequenceFileInputFormat");
        earlier_stages.push((last_stage, code));
        self.prior_stages.splice(..0, earlier_stages);
    }

    /// Removes and returns the chain of all jobs but the last, with the code of its own last job.
    pub fn take_earlier_jobs(&mut self) -> Option<(Self, Box<dyn TaskCode>)> {
        let (last_stage, code) = self.prior_stages.pop()?;
        Some((Self { prior_stages: std::mem::take(&mut self.prior_stages), last_stage }, code))
    }

    pub fn apply_settings(&mut self, priority: SettingPriority, settings: &Settings) {
        let last_index = self.prior_stages.len();
        for (index, stage) in self.iter_stages_mut().enumerate() {
            stage.settings[priority as usize].merge_matching(settings, |key| {
                let has_prefix =
                    |prefixes: &[&str]| prefixes.iter().any(|prefix| key.starts_with(prefix));
                (index == 0 || !has_prefix(&INPUT_KEY_PREFIXES))
                    && (index == last_index || !has_prefix(&OUTPUT_KEY_PREFIXES))
            });
        }
    }

    /// Sets the policy of the first job, which is the one that reads the user's input.
    pub fn set_policy(&mut self, policy: Box<dyn Policy>) {
        self.first_stage_mut().policy = policy;
    }

    pub fn add_side_file(&mut self, path: &str) {
        self.iter_stages_mut().for_each(|stage| stage.side_files.push(path.to_owned()));
    }

    /// Reads each side file that is not loaded yet, once, so that all jobs see the same version.
    pub fn load_side_files(&mut self, client: &Client) -> Result<()> {
        let mut loaded_files = HashMap::new();
        for Stage { side_files, side_file_contents, .. } in self.iter_stages_mut() {
            loaded_files.extend(side_file_contents.clone());
            for path in side_files {
                if !loaded_files.contains_key(path) {
                    let ((fs, fs_path), mut bytes) = (files::locate_path(client, path), Vec::new());
                    let result = fs.open(fs_path, true)?.read_to_end(&mut bytes);
                    result.map_err(|cause| local::convert_io_error(fs_path, cause))?;
                    loaded_files.insert(path.clone(), Arc::new(bytes));
                }
                side_file_contents.insert(path.clone(), Arc::clone(&loaded_files[path]));
            }
        }
        Ok(())
    }

    pub fn iter_stages(&self) -> impl Iterator<Item = &Stage> {
        self.prior_stages.iter().map(|(stage, _)| stage).chain([&self.last_stage])
    }

    fn iter_stages_mut(&mut self) -> impl Iterator<Item = &mut Stage> {
        self.prior_stages.iter_mut().map(|(stage, _)| stage).chain([&mut self.last_stage])
    }

    fn first_stage_mut(&mut self) -> &mut Stage {
        self.prior_stages.first_mut().map_or(&mut self.last_stage, |(stage, _)| stage)
    }
}
