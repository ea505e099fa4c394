//! The parsed specification of a streaming job, shared by all its task attempts.

use std::ffi::OsString;

use mini_dfs_history::Secrets;

use super::config::StreamConfig;
use super::keys::KeyStrategy;
use super::process_group::ProcessGroupPool;
use super::side_files::SideFile;
use crate::writable::Class;

/// A combiner or a reducer.
pub enum ReduceStep {
    Identity,
    Aggregate,
    /// A program and its arguments.
    Command(Vec<String>),
}

/// The commands, settings and side files of a streaming job.
pub struct JobSpec {
    pub name: String,
    pub inputs: Vec<String>,
    /// The mapper's program and arguments, or `None` for the identity mapper.
    pub mapper: Option<Vec<String>>,
    pub combiner: Option<ReduceStep>,
    pub reducer: ReduceStep,
    /// The key and value classes of the input. Used only with the identity mapper.
    pub input_classes: [Class; 2],
    pub keys: KeyStrategy,
    pub secrets: Secrets,
    pub config: StreamConfig,
    pub side_files: Vec<SideFile>,
    pub variables: Vec<(String, OsString)>,
    pub process_groups: ProcessGroupPool,
}
