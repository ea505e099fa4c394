//! Command-line parsing for all commands except the file commands, and shell completion.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::{ColorChoice, CommandFactory, Parser};

use super::{shell, site};
use crate::commands::stderr::print_diagnostic;

/// Hadoop's tools, which exit with `USAGE_EXIT_CODE` on a usage error.
const HADOOP_TOOLS: [&str; 3] = ["dfsadmin", "fsck", "getconf"];

/// Builds the definition of all commands, including the file commands.
pub fn build_command<P: CommandFactory>(hide_verbs: bool) -> clap::Command {
    let color = if site::is_active() { ColorChoice::Never } else { ColorChoice::Auto };
    let command = shell::add_file_commands(P::command(), hide_verbs);
    command.after_help(shell::format_overview()).color(color)
}

/// Parses a command line, or exits. Long options may have one dash, as in Hadoop: `fsck -files`.
pub fn parse_arguments<P: Parser>(mut arguments: Vec<OsString>) -> P {
    let program = build_command::<P>(true);
    let mut command = &program;
    for name in arguments.iter().skip(1) {
        let Some(subcommand) = command.find_subcommand(name) else { break };
        command = subcommand;
    }
    let mut long_names = Vec::new();
    for option in command.get_arguments() {
        long_names.extend(option.get_long());
        long_names.extend(option.get_all_aliases().unwrap_or_default());
    }
    for argument in arguments.iter_mut().take_while(|argument| *argument != "--") {
        let name = argument.to_str().and_then(|text| text.strip_prefix('-'));
        if let Some(name) = name.filter(|name| long_names.contains(name)) {
            *argument = format!("--{name}").into();
        }
    }
    let find_job = |name| program.find_subcommand("run")?.find_subcommand(name);
    let job = arguments.get(1).filter(|&name| name != "help" && find_job(name).is_some());
    let hint = job.map(|job| format!("To run this job, use `mini-dfs run {} …`.", job.display()));
    let is_hadoop_tool = HADOOP_TOOLS.contains(&command.get_name());
    let matches = program.try_get_matches_from(arguments);
    matches.and_then(|matches| P::from_arg_matches(&matches)).unwrap_or_else(|error| {
        let _ = error.print();
        if let Some(hint) = hint {
            print_diagnostic(hint);
        }
        if is_hadoop_tool && error.use_stderr() {
            std::process::exit(shell::USAGE_EXIT_CODE.into());
        }
        std::process::exit(error.exit_code())
    })
}

/// Print a shell completion script
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(mini-dfs completions bash)")]
pub struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    pub fn run<P: CommandFactory>(self) -> anyhow::Result<ExitCode> {
        let (mut command, mut script) = (build_command::<P>(false), Vec::new());
        clap_complete::generate(self.shell, &mut command, "mini-dfs", &mut script);
        io::stdout().write_all(&script)?;
        Ok(ExitCode::SUCCESS)
    }
}
