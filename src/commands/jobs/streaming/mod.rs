//! `mini-dfs streaming`, with Hadoop's options, log lines and exit codes.

mod cache_files;
mod embedded;
mod logging;
mod options;
mod remote;
mod request;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::anyhow;
use clap::ValueEnum;

use self::logging::log_failure;
use self::options::Options;
use self::request::Request;
use super::yarn::Engine;

/// Run a job whose mapper and reducer are commands, as Hadoop streaming does
#[derive(clap::Args)]
#[command(disable_help_flag = true, override_help = include_str!("usage.txt"))]
pub struct Command {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<String>,
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let result = Options::parse(&self.arguments).and_then(|options| {
            if ["h", "help", "info"].iter().any(|name| options.has_option(name)) {
                io::stdout().write_all(include_bytes!("usage.txt"))?;
                return Ok(ExitCode::SUCCESS);
            }
            let name = options.get("engine").unwrap_or("embedded");
            let engine = Engine::from_str(name, true)
                .map_err(|_| anyhow!("--engine {name}: expected embedded or yarn"))?;
            let request = Request::new(options)?;
            match engine {
                Engine::Embedded => embedded::run(request),
                Engine::Yarn => remote::run(request),
            }
        });
        Ok(result.unwrap_or_else(|error| {
            log_failure(1, format_args!("{error:#}\nTry -help for more information"))
        }))
    }
}
