//! `fsck`: the namenode's view of the blocks under a path, in the output format of Hadoop's tool.
//!
//! It uses only the client protocol, so it also works on Apache HDFS. It reads no replica: a
//! corrupt one is reported once a reader or the block scanner has detected it.

mod redundancy;
mod report;
mod totals;

use std::io::{self, BufWriter};
use std::process::ExitCode;

use mini_dfs_client::Error;
use mini_dfs_protocol::ExceptionClass;

use self::report::{Report, ReportOptions};
use super::target::{Target, warn_unused_settings};
use super::uri::extract_path;

/// Check for missing, corrupt and under-replicated blocks
#[derive(clap::Args)]
pub struct Command {
    /// The file or directory to check
    #[arg(default_value = "/")]
    path: String,
    #[command(flatten)]
    options: ReportOptions,
    #[command(flatten)]
    target: Target,
}

impl Command {
    /// Runs the check. The exit code is 1 if a block is missing or corrupt.
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let settings = self.target.merge_settings();
        let client = self.target.connect(&settings, [&self.path])?;
        let root = client.status(extract_path(&self.path))?.ok_or(Error::NotFound(self.path))?;
        let datanodes = match client.list_datanodes() {
            Err(error) if error.remote_class() == Some(ExceptionClass::AccessControl) => None,
            datanodes => Some(datanodes?),
        };
        let out = BufWriter::new(io::stdout().lock());
        let mut report = Report::new(out, self.options, datanodes.as_deref());
        if self.options.list_corruptfileblocks {
            report.list_lost_blocks(&client, &root)?;
        } else {
            report.check_tree(&client, &root)?;
        }
        warn_unused_settings(&settings);
        Ok(if report.totals.is_healthy() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
