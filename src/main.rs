//! The `mini-dfs` command.

// The printing macros panic when their stream is closed or full.
#![warn(clippy::print_stderr, clippy::print_stdout)]

mod commands;

use std::io;
use std::process::ExitCode;

use clap::Parser;
use commands::stderr::print_diagnostic;
use commands::{cluster, fsck, hadoop, jobs, parser, serve, shell, sim};

/// The exit code of a process killed by SIGPIPE. For `fsck … | head`, 0 means healthy and 1
/// corrupt.
const CLOSED_PIPE_EXIT_CODE: u8 = 141;

#[derive(Parser)]
#[command(version, about)]
enum Command {
    #[command(flatten)]
    Jobs(jobs::Command),
    Streaming(jobs::streaming::Command),
    #[command(after_help = "Example:\n  mini-dfs fsck /logs -files -blocks -racks")]
    Fsck(fsck::Command),
    Cluster(cluster::Command),
    Sim(Box<sim::Command>),
    #[command(flatten)]
    Serve(serve::Command),
    Dfsadmin(hadoop::Dfsadmin),
    Getconf(hadoop::Getconf),
    Links(hadoop::Links),
    Completions(parser::Completions),
}

fn main() -> ExitCode {
    let arguments = match hadoop::translate_arguments(std::env::args_os().collect()) {
        Ok(arguments) => arguments,
        Err(exit_code) => return exit_code,
    };
    if let Some(exit_code) = shell::run(&arguments) {
        return exit_code;
    }
    let result = match parser::parse_arguments(arguments) {
        Command::Jobs(command) => command.run(),
        Command::Streaming(command) => command.run(),
        Command::Fsck(command) => command.run(),
        Command::Cluster(command) => command.run(),
        Command::Sim(command) => command.run(),
        Command::Serve(command) => command.run(),
        Command::Dfsadmin(command) => command.run(),
        Command::Getconf(command) => command.run(),
        Command::Links(command) => command.run(),
        Command::Completions(command) => command.run::<Command>(),
    };
    result.unwrap_or_else(|error| {
        if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) {
            return CLOSED_PIPE_EXIT_CODE.into();
        }
        print_diagnostic(format_args!("mini-dfs: {error:#}"));
        ExitCode::FAILURE
    })
}

#[test]
fn command_options_do_not_conflict() {
    parser::build_command::<Command>(false).debug_assert();
}
