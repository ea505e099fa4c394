//! `mini-dfs splits`: prints the input splits of the given paths.

use std::io::{self, Write};

use mini_dfs::mapreduce::{Split, compute_job_splits};

use super::paths::JobPaths;
use crate::commands::format::format_table;
use crate::commands::target::{self, Target};

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  mini-dfs splits /logs -D mapreduce.input.fileinputformat.split.maxsize=32m"
)]
pub struct Splits {
    /// Files, directories or globs
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<String>,
    /// Print [{"path", "start", "length", "hosts"}, …]
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    target: Target,
}

impl Splits {
    pub fn run(self) -> anyhow::Result<()> {
        let settings = self.target.merge_settings();
        let paths = JobPaths::connect(&self.target, &settings, &self.paths, None)?;
        let splits = compute_job_splits(&paths.client, &paths.inputs, &settings)
            .map_err(|error| paths.add_hint(&error.into()))?;
        let text = match self.json {
            true => serde_json::to_string(&splits)?,
            false => format_split_table((0..).zip(&splits)),
        };
        writeln!(io::stdout(), "{text}")?;
        target::warn_unused_settings(&settings);
        Ok(())
    }
}

/// Formats a table of `splits`, each paired with the index of its map task.
pub fn format_split_table<'a>(splits: impl Iterator<Item = (u32, &'a Split)>) -> String {
    let format_row = |(task_index, split): (u32, &Split)| {
        let path = match split.parts.len() {
            0 => split.path.clone(),
            part_count => format!("{}+{}", split.path, part_count - 1),
        };
        let hosts = if split.hosts.is_empty() { "-".to_owned() } else { split.hosts.join(",") };
        [task_index.to_string(), path, split.start.to_string(), split.length.to_string(), hosts]
    };
    format_table(["map", "path", "start", "length", "hosts"], splits.map(format_row))
}
