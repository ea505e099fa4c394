//! `stat` and `test`: a path's metadata, for scripts.

use mini_dfs_client::{Access, FileStatus};
use mini_dfs_protocol::acl::format_mode;

use super::prelude::*;
use crate::commands::shell::arguments::check_operand_count;

pub const STAT: FsCommand = FsCommand {
    about: "Show the metadata of paths, by default the modification time\n\
            In FORMAT, %n is the name, %F the type, %b the length, %o the block size, %r the \
            replication,\n\
            %u the owner, %g the group, %a and %A the mode in octal and symbolic form, %y and %x the \
            modification\nand access times in UTC, and %Y and %X those in milliseconds since 1970.",
    flags: &[RECURSIVE],
    operands: "[FORMAT] PATH...",
    example: "'%n has %b bytes' '/logs/*'",
    ..FsCommand::new("stat", run_stat)
};

pub const TEST: FsCommand = FsCommand {
    about: "Exit with 0 if a path passes one test, and else with 1",
    flags: &[
        Flag("-e", "The path exists"),
        Flag("-d", "The path is a directory"),
        Flag("-f", "The path is a file"),
        Flag("-s", "The length is not zero"),
        Flag("-z", "The length is zero"),
        Flag("-r", "The path is readable"),
        Flag("-w", "The path is writable"),
    ],
    operands: "PATH",
    operand_count: 1..=1,
    example: "-e /counts/_SUCCESS && echo done",
    ..FsCommand::new("test", run_test)
};

fn run_stat(session: &Session, arguments: &Arguments) -> Result<()> {
    let (template, paths) = match &arguments.operands[..] {
        [template, paths @ ..] if template.contains('%') => (template.as_str(), paths),
        paths => ("%y", paths),
    };
    check_operand_count(paths.len(), &(1..=UNBOUNDED))?;
    session.walk_arguments(paths, arguments.has_flag("-R"), |item| {
        session.print(format_status(template, &item.status))
    })
}

fn format_status(template: &str, status: &FileStatus) -> String {
    let format_time =
        |time_ms| format::to_timestamp(time_ms).strftime("%Y-%m-%d %H:%M:%S").to_string();
    let (mut chars, mut text) = (template.chars(), String::new());
    while let Some(char) = chars.next() {
        if char != '%' {
            text.push(char);
            continue;
        }
        text += &match chars.next() {
            Some('a') => format!("{:o}", status.permission),
            Some('A') => format_mode(status.permission),
            Some('b') => status.length.to_string(),
            Some('F') if status.is_dir => "directory".to_owned(),
            Some('F') if status.is_file() => "regular file".to_owned(),
            Some('F') => "symlink".to_owned(),
            Some('g') => status.group.clone(),
            Some('n') => status.name().to_owned(),
            Some('o') => status.block_size.to_string(),
            Some('r') => status.replication.to_string(),
            Some('u') => status.owner.clone(),
            Some('x') => format_time(status.accessed_ms),
            Some('X') => status.accessed_ms.to_string(),
            Some('y') => format_time(status.modified_ms),
            Some('Y') => status.modified_ms.to_string(),
            other => other.into_iter().collect(),
        };
    }
    text
}

fn run_test(session: &Session, arguments: &Arguments) -> Result<()> {
    let mut flags = TEST.flags.iter().map(Flag::get_name).filter(|name| arguments.has_flag(name));
    let flag = flags.next().ok_or_else(|| usage_error("No test flag given"))?;
    ensure_usage!(flags.next().is_none(), "Only one test flag is allowed");
    session.for_each_path(&arguments.operands, |PathData { fs, path, status, .. }| {
        let is_match = match (flag, status) {
            (_, None) => false,
            ("-d", Some(status)) => status.is_dir,
            ("-f", Some(status)) => status.is_file(),
            ("-s" | "-z", Some(FileStatus { symlink_target: Some(target), .. })) => {
                bail!(Error::Symlink { path, target })
            }
            ("-s", Some(status)) => status.length > 0,
            ("-z", Some(status)) => status.length == 0,
            ("-r", _) => fs.has_access(&path, Access::READ)?,
            ("-w", _) => fs.has_access(&path, Access::WRITE)?,
            _ => true,
        };
        if !is_match {
            session.mark_failed();
        }
        Ok(())
    })
}
