//! Running as `hadoop`, `hdfs` or `mapred`, so that existing scripts need no change.
//!
//! `HADOOP_CONF_DIR` is read only under these names, so that trying `mini-dfs` never accesses a
//! production cluster. These names also disable colour and progress bars, because tools such as
//! mrjob run them on a terminal and parse their output.

mod dfsadmin;
mod getconf;
mod jar;
mod links;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, bail};
pub use dfsadmin::Dfsadmin;
pub use getconf::Getconf;
pub use links::Links;
use mini_dfs::embedded::SERVER_COMMAND;

use super::site::{self, HADOOP_VERSION, PROGRAM_NAMES};
use crate::commands::stderr::print_diagnostic;

/// Translates a Hadoop command line into a `mini-dfs` one, and returns any other unchanged. `Err`
/// is the exit code of a command that has already finished.
pub fn translate_arguments(arguments: Vec<OsString>) -> Result<Vec<OsString>, ExitCode> {
    let program = arguments.first().and_then(|path| Path::new(path).file_name());
    let Some(name) = PROGRAM_NAMES.into_iter().find(|name| program == Some(name.as_ref())) else {
        return Ok(arguments);
    };
    match resolve_command(name, &arguments[1..]) {
        Ok(Some((command, rest))) => Ok([&["mini-dfs".into(), command.into()], rest].concat()),
        Ok(None) => Err(ExitCode::SUCCESS),
        Err(error) => {
            print_diagnostic(format_args!("ERROR: {error:#}"));
            Err(ExitCode::FAILURE)
        }
    }
}

/// Returns the `mini-dfs` subcommand and its arguments, or `None` if the output is already printed.
fn resolve_command<'a>(
    name: &str,
    mut arguments: &'a [OsString],
) -> anyhow::Result<Option<(&'static str, &'a [OsString])>> {
    let mut conf_directory = std::env::var_os("HADOOP_CONF_DIR").filter(|path| !path.is_empty());
    while let [option, value, rest @ ..] = arguments {
        match option.to_str() {
            Some("--config") => conf_directory = Some(value.clone()),
            Some("--loglevel") => {}
            _ => break,
        }
        arguments = rest;
    }
    let format_error = || format!("expected a command\n{}", format_usage(name));
    let (subcommand, mut rest) = arguments.split_first().with_context(format_error)?;
    let command = match (name, &*subcommand.to_string_lossy()) {
        ("hadoop", "fs") | ("hadoop" | "hdfs", "dfs") => "dfs",
        ("hadoop" | "hdfs", "fsck") => "fsck",
        ("hadoop" | "hdfs", "dfsadmin") => "dfsadmin",
        ("hdfs", "getconf") => "getconf",
        ("mapred", "streaming") => "streaming",
        ("hadoop", "jar") => {
            let jar_path = rest.split_off_first().context("usage: hadoop jar JAR [ARGS]")?;
            jar::get_command(jar_path.as_ref())?
        }
        // On some systems `current_exe` returns the path of the link.
        (_, SERVER_COMMAND) => SERVER_COMMAND,
        (_, "version") => {
            let note = concat!("These commands are those of mini-dfs ", env!("CARGO_PKG_VERSION"));
            return print_and_finish(&format!("Hadoop {HADOOP_VERSION}\n{note}"));
        }
        (_, "--help" | "-help" | "-h" | "help") => return print_and_finish(&format_usage(name)),
        (_, other) => bail!("mini-dfs has no command `{name} {other}'\n{}", format_usage(name)),
    };
    site::activate(conf_directory.as_ref().map(Path::new))?;
    Ok(Some((command, rest)))
}

fn print_and_finish<T>(text: &str) -> anyhow::Result<Option<T>> {
    let _ = writeln!(io::stdout(), "{text}");
    Ok(None)
}

fn format_usage(name: &str) -> String {
    let commands = match name {
        "hadoop" => {
            "  fs         Work with files\n  jar        Run a streaming job or one of Hadoop's examples"
        }
        "hdfs" => {
            "  dfs        Work with files\n  dfsadmin   Report on the cluster, or set safe mode\n  fsck       Check blocks\n  getconf    Print a setting"
        }
        _ => "  streaming  Run a streaming job",
    };
    format!(
        "Usage: {name} [--config DIR] COMMAND [ARGS]\n\n{commands}\n  version    Print the version"
    )
}
