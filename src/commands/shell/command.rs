//! The definition of a command, and the help that is generated from it.

use std::ops::RangeInclusive;

use super::arguments::Arguments;
use super::session::Session;
use crate::commands::site;

/// The maximum operand count of a command that has no upper limit.
pub const UNBOUNDED: usize = usize::MAX;

/// The options that every command accepts.
pub const GENERIC_OPTIONS: &[Flag] = &[
    Flag("-D KEY=VALUE", "Set a Hadoop setting, such as dfs.blocksize=64m"),
    Flag("-conf FILE", "Read settings from a Hadoop XML file"),
    Flag("-fs URI", "Use this file system instead of the embedded cluster [env: MINI_DFS_FS]"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// Hadoop's syntax: `dfs -rm -r -f PATH`.
    Hadoop,
    /// Native syntax: `rm -r -f PATH`. Flags may be combined, follow operands or have two dashes.
    Native,
}

type Handler = fn(&Session, &Arguments) -> anyhow::Result<()>;

pub struct FsCommand {
    pub name: &'static str,
    /// The help text, whose first line is the summary.
    pub about: &'static str,
    pub flags: &'static [Flag],
    pub dash_handling: DashHandling,
    /// The operands as the usage line shows them.
    pub operands: &'static str,
    pub operand_count: RangeInclusive<usize>,
    /// The arguments of the example in the help.
    pub example: &'static str,
    /// For a deprecated command: the command and flag that replace it.
    pub replaced_by: Option<&'static str>,
    /// The handler. A returned error stops the command; per-path errors go to
    /// [`Session::report_nonfatal`].
    pub run: Handler,
}

/// A flag's syntax and help. The syntax is `-f`, `-t N` with a value, `-t [TYPES]` with an optional
/// value, or `-p[topax]` with an attached value.
pub struct Flag(pub &'static str, pub &'static str);

impl Flag {
    pub fn get_name(&self) -> &'static str {
        self.0.split([' ', '[']).next().unwrap_or_default()
    }

    /// Returns the syntax after the name.
    pub fn get_value_syntax(&self) -> &'static str {
        &self.0[self.get_name().len()..]
    }
}

/// How Hadoop parses arguments that start with a dash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DashHandling {
    /// Dash-prefixed arguments are flags until the first operand.
    FlagsFirst,
    /// Flags may follow operands.
    FlagsAnywhere,
    /// Unknown dash-prefixed arguments are operands, like the mode in `chmod -w`.
    InOperands,
}

impl FsCommand {
    /// Returns a command that takes paths and no flags.
    pub const fn new(name: &'static str, run: Handler) -> Self {
        Self {
            name,
            about: "",
            flags: &[],
            dash_handling: DashHandling::FlagsFirst,
            operands: "PATH...",
            operand_count: 1..=UNBOUNDED,
            example: "",
            replaced_by: None,
            run,
        }
    }

    pub fn get_summary(&self) -> &'static str {
        self.about.lines().next().unwrap_or_default()
    }

    /// Formats the name, flags and operands.
    pub fn format_synopsis(&self) -> String {
        let flags: String = self.flags.iter().map(|flag| format!("[{}] ", flag.0)).collect();
        format!("{} {flags}{}", self.name, self.operands).trim_end().to_owned()
    }

    pub fn format_usage(&self, syntax: Syntax) -> String {
        format!("Usage: {}{}", get_prefix(syntax), self.format_synopsis())
    }

    pub fn format_help(&self, syntax: Syntax) -> String {
        let Self { name, about, example, .. } = self;
        let options = format_flags(self.flags.iter().chain(GENERIC_OPTIONS));
        let (usage, prefix) = (self.format_usage(syntax), get_prefix(syntax));
        format!("{about}\n\n{usage}\n\nOptions:\n{options}\nExample:\n  {prefix}{name} {example}")
    }
}

/// Returns the text that precedes a command's name.
pub fn get_prefix(syntax: Syntax) -> &'static str {
    match syntax {
        Syntax::Native => "mini-dfs ",
        Syntax::Hadoop if site::is_active() => "hadoop fs -",
        Syntax::Hadoop => "mini-dfs dfs -",
    }
}

/// Formats one help line per flag.
pub fn format_flags<'a>(flags: impl Iterator<Item = &'a Flag> + Clone) -> String {
    let width = flags.clone().map(|flag| flag.0.len()).max().unwrap_or(0);
    flags.map(|Flag(syntax, help)| format!("  {syntax:width$}  {help}\n")).collect()
}
