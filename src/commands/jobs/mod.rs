//! The commands that compute input splits, run jobs and show the job history.

mod console;
mod demo;
pub mod history;
mod paths;
mod run;
mod splits;
pub mod streaming;
mod yarn;

use std::process::ExitCode;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Store a file, split it, count its words and show each step, in a temporary cluster
    Demo(demo::Demo),
    /// Run a built-in job
    #[command(subcommand, after_help = "Example:\n  mini-dfs run wordcount /books /counts")]
    Run(run::BuiltIn),
    /// Show the input splits of a job, with their hosts, in task order
    Splits(splits::Splits),
    /// List finished jobs, or show one: its settings, splits, attempts, counters and logs
    Jobs(history::Jobs),
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Demo(command) => command.run()?,
            Self::Run(job) => return job.run(),
            Self::Jobs(command) => command.run()?,
            Self::Splits(command) => command.run()?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
