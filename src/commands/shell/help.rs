//! The lookup of commands by name, `help` and `usage`, and the file commands' part of the top-level
//! help and completions.

use anyhow::Result;
use clap::{Arg, ArgAction, Command, ValueHint};

use super::arguments::Arguments;
use super::command::{
    Flag, FsCommand, GENERIC_OPTIONS, Syntax, UNBOUNDED, format_flags, get_prefix,
};
use super::commands::{GROUPS, UNLISTED};
use super::session::{Session, usage_error};

type CommandFormatter = fn(&FsCommand, Syntax) -> String;

const HELP: FsCommand = FsCommand {
    about: "Show the help of the given commands, or list all commands",
    operands: "[COMMAND...]",
    operand_count: 0..=UNBOUNDED,
    example: "put",
    ..FsCommand::new("help", run_help)
};

const USAGE: FsCommand = FsCommand {
    name: "usage",
    about: "Show the flags and operands of the given commands, or of all commands",
    run: run_usage,
    ..HELP
};

const HELP_GROUP: (&str, &[FsCommand]) = ("Help", &[HELP, USAGE]);

pub fn find_command(name: &str) -> Option<&'static FsCommand> {
    iter_listed().chain(UNLISTED).find(|command| command.name == name)
}

fn iter_listed() -> impl Iterator<Item = &'static FsCommand> {
    GROUPS.iter().chain([&HELP_GROUP]).flat_map(|(_, commands)| *commands)
}

fn run_help(session: &Session, arguments: &Arguments) -> Result<()> {
    let format_line =
        |command: &FsCommand| format!("{:15} {}", command.name, command.get_summary());
    match arguments.operands.is_empty() {
        true => session.print(format_command_list(format_line)),
        false => print_each(session, arguments, FsCommand::format_help),
    }
}

fn run_usage(session: &Session, arguments: &Arguments) -> Result<()> {
    if arguments.operands.is_empty() {
        return session.print(format_global_usage());
    }
    print_each(session, arguments, FsCommand::format_usage)
}

fn print_each(session: &Session, arguments: &Arguments, format: CommandFormatter) -> Result<()> {
    arguments.operands.iter().try_for_each(|name| {
        let command =
            find_command(name).ok_or_else(|| usage_error(format!("`{name}': Unknown command")))?;
        session.print(format(command, Syntax::Hadoop))
    })
}

pub fn format_global_usage() -> String {
    format_command_list(FsCommand::format_synopsis)
}

fn format_command_list(format_line: impl Fn(&FsCommand) -> String) -> String {
    let prefix = get_prefix(Syntax::Hadoop);
    let mut text = format!("Usage: {prefix}COMMAND [OPTIONS] [OPERANDS]\n");
    for (heading, commands) in GROUPS.iter().chain([&HELP_GROUP]) {
        text += &format!("\n{heading}:\n");
        text.extend(commands.iter().map(|command| format!("  -{}\n", format_line(command))));
    }
    let options = format_flags(GENERIC_OPTIONS.iter());
    format!(
        "{text}\nGeneric options:\n{options}\n`{prefix}help COMMAND` gives details.\n\n\
         Example:\n  {prefix}ls -R /"
    )
}

/// Formats the command names by group, for the end of the top-level help.
pub fn format_overview() -> String {
    let mut text = "File commands, as in `hdfs dfs`:\n".to_owned();
    for (heading, commands) in GROUPS {
        let names: Vec<_> = commands.iter().map(|command| command.name).collect();
        text += &format!("  {heading:11} {}\n", names.join(", "));
    }
    text + "\n`mini-dfs help COMMAND` gives details.\n\nExample:\n  mini-dfs demo"
}

/// Registers the file commands with the top-level parser, for its help, suggestions and
/// completions. That parser never runs them.
pub fn add_file_commands(program: Command, is_hidden: bool) -> Command {
    let dfs = Command::new("dfs")
        .about("Run a file command in Hadoop's syntax, such as `dfs -put FILE /dir`")
        .override_help(format_global_usage() + "\n");
    let commands = iter_listed().filter(|command| command.name != HELP.name).map(|command| {
        Command::new(command.name)
            .about(command.get_summary())
            .override_help(command.format_help(Syntax::Native) + "\n")
            .hide(is_hidden)
            .disable_help_flag(true)
            .args(command.flags.iter().chain(GENERIC_OPTIONS).map(build_arg))
            .arg(Arg::new("operands").num_args(0..).value_hint(ValueHint::AnyPath))
    });
    program.subcommand(dfs).subcommands(commands)
}

fn build_arg(flag: &Flag) -> Arg {
    let name = flag.get_name().trim_start_matches('-');
    let action =
        if flag.get_value_syntax().starts_with(' ') { ArgAction::Set } else { ArgAction::SetTrue };
    let argument = Arg::new(name).help(flag.1).action(action);
    match name.parse::<char>() {
        Ok(letter) => argument.short(letter),
        Err(_) => argument.long(name),
    }
}
