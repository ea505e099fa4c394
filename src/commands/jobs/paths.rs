//! Resolves a job's path arguments and connects to their cluster.

use std::path::Path;

use anyhow::anyhow;
use mini_dfs::client::{Client, Settings};
use mini_dfs::mapreduce::{InputError, JobError, split_path_list};

use crate::commands::target::{self, Target};
use crate::commands::uri::{extract_path, is_local, split_uri};

/// Input and output paths in the form that the job API expects.
pub struct JobPaths {
    /// The client of the cluster that stores the job history, even if all paths are local.
    pub client: Client,
    pub inputs: Vec<String>,
    pub output: Option<String>,
}

impl JobPaths {
    /// Resolves the paths and connects. Each of `inputs` may be a comma-separated list.
    pub fn connect(
        target: &Target,
        settings: &Settings,
        inputs: &[String],
        output: Option<&str>,
    ) -> anyhow::Result<Self> {
        let default_is_local = target.resolve_default_fs(settings).is_some_and(|fs| is_local(&fs));
        let mut cluster_paths = Vec::new();
        let mut resolve_path = |path: &str| match split_uri(path) {
            _ if is_local(path) => path.to_owned(),
            ("", _) if default_is_local => format!("file://{path}"),
            _ => {
                cluster_paths.push(path.to_owned());
                extract_path(path).to_owned()
            }
        };
        let inputs =
            inputs.iter().flat_map(|list| split_path_list(list)).map(&mut resolve_path).collect();
        let output = output.map(resolve_path);
        let client = match default_is_local && cluster_paths.is_empty() {
            true => target::connect_to(None, settings)?,
            false => target.connect(settings, cluster_paths)?,
        };
        Ok(Self { client, inputs, output })
    }

    /// Converts `error` to a user-facing error, with a hint if there is a known fix.
    pub fn add_hint(&self, error: &JobError) -> anyhow::Error {
        let is_absent = |path: &&String| matches!(self.client.status(path), Ok(None));
        let mut local_inputs = self.inputs.iter().filter(|path| Path::new(path).exists());
        match (error, local_inputs.find(is_absent)) {
            (JobError::OutputExists(_), _) => anyhow!("{error}; --overwrite replaces it"),
            (JobError::Input(InputError::Missing(_)), Some(path)) => {
                anyhow!("{error}; for the local file, write file://{path}")
            }
            _ => anyhow!("{error}"),
        }
    }
}
