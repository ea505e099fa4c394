//! The commands of `hdfs dfs` (Hadoop's `FsShell`), with Hadoop's flags, output, messages and exit
//! codes.
//!
//! Each command is an [`FsCommand`] in `commands/`: its flags, its help and a function. The
//! function uses a [`Session`], which expands paths on any file system and records failures. After
//! a failure a command continues with its next path, and finally exits with 1. A usage error exits
//! with 255.

mod arguments;
mod batch;
mod command;
mod commands;
mod copy;
mod help;
mod parser;
mod path_data;
mod session;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use command::{FsCommand, Syntax};
pub use help::{add_file_commands, format_overview};
use parser::{Tokens, parse_arguments, take_generic_option};
use session::{FatalError, Session, usage_error};

use super::target::Target;
use crate::commands::stderr::print_diagnostic;

/// The exit code of Hadoop's tools after a usage error.
pub const USAGE_EXIT_CODE: u8 = 255;

/// Runs `command_line` if it is `dfs -COMMAND …` or `COMMAND …`. Returns `None` otherwise.
pub fn run(command_line: &[OsString]) -> Option<ExitCode> {
    let [_, first_argument, tokens @ ..] = command_line else { return None };
    let mut invocation = match first_argument.to_str()? {
        "dfs" => Invocation { syntax: Syntax::Hadoop, typed_name: "dfs".to_owned(), command: None },
        // The top-level parser handles `help`, for all commands.
        "help" => return None,
        name => {
            let command = Some(help::find_command(name)?);
            Invocation { syntax: Syntax::Native, typed_name: name.to_owned(), command }
        }
    };
    Some(invocation.run(tokens).unwrap_or_else(|error| {
        print_diagnostic(format_args!("{}: {error:#}", invocation.typed_name));
        print_diagnostic(invocation.format_usage());
        ExitCode::from(USAGE_EXIT_CODE)
    }))
}

/// The part of the command line that has been parsed so far.
struct Invocation {
    syntax: Syntax,
    /// The command name as the user typed it.
    typed_name: String,
    command: Option<&'static FsCommand>,
}

impl Invocation {
    /// Parses and runs the command in `tokens`. Returns `Err` only for a usage error.
    fn run(&mut self, tokens: &[OsString]) -> Result<ExitCode> {
        let to_utf8 = |token: &OsString| {
            let build_error = || usage_error(format!("`{}' is not UTF-8", token.display()));
            token.to_str().map(str::to_owned).ok_or_else(build_error)
        };
        let mut tokens = tokens.iter().map(to_utf8).collect::<Result<Tokens>>()?;
        let mut target = Target::default();
        let Some(command) = self.parse_command_name(&mut tokens, &mut target)? else {
            print_diagnostic(help::format_global_usage());
            return Ok(ExitCode::from(USAGE_EXIT_CODE));
        };
        if let Some(replacement) = command.replaced_by {
            let name = command.name;
            print_diagnostic(format!("{name}: DEPRECATED: Please use '{replacement}' instead."));
            tokens.push_front(replacement.split(' ').next_back().unwrap_or_default().to_owned());
        }
        let arguments = parse_arguments(command, self.syntax, tokens, &mut target)?;
        let session = Session::new(command.name, target)?;
        let result = match arguments {
            Some(arguments) => (command.run)(&session, &arguments),
            None => session.print(command.format_help(self.syntax)),
        };
        session.finish(result)
    }

    /// Parses the command name, which in Hadoop's syntax follows the generic options.
    fn parse_command_name(
        &mut self,
        tokens: &mut Tokens,
        target: &mut Target,
    ) -> Result<Option<&'static FsCommand>> {
        while self.command.is_none()
            && let Some(token) = tokens.pop_front()
        {
            if !take_generic_option(&token, tokens, target)? {
                let name = if token == "--help" { Some("help") } else { token.strip_prefix('-') };
                self.command = name.and_then(help::find_command);
                self.typed_name = token;
                self.command.ok_or(FatalError::Usage("Unknown command".to_owned()))?;
            }
        }
        Ok(self.command)
    }

    fn format_usage(&self) -> String {
        let typed_name = &self.typed_name;
        match self.command {
            Some(command) => command.format_usage(self.syntax),
            None if help::find_command(typed_name).is_some() => {
                let usage = help::format_global_usage();
                format!("Did you mean -{typed_name}?  This command begins with a dash.\n{usage}")
            }
            None => help::format_global_usage(),
        }
    }
}
