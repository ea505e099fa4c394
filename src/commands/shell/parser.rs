//! Parses a command's flags and operands, with Hadoop's rules and error messages.

use std::collections::VecDeque;

use anyhow::Result;

use super::arguments::{Arguments, check_operand_count};
use super::command::{DashHandling, Flag, FsCommand, Syntax};
use super::session::{ensure_usage, usage_error};
use crate::commands::target::Target;

pub type Tokens = VecDeque<String>;

/// Applies generic options to `target`. Returns `None` if `tokens` request the help.
pub fn parse_arguments(
    command: &FsCommand,
    syntax: Syntax,
    mut tokens: Tokens,
    target: &mut Target,
) -> Result<Option<Arguments>> {
    let mut parsed = Arguments::default();
    let is_native = syntax == Syntax::Native;
    while let Some(token) = tokens.pop_front() {
        let is_first = parsed.operands.is_empty();
        let may_be_flag =
            is_first || is_native || command.dash_handling != DashHandling::FlagsFirst;
        if token == "--" && may_be_flag {
            parsed.operands.extend(tokens.drain(..));
        } else if may_be_flag && let Some(flag) = find_flag(command, &token, is_native) {
            let value = take_flag_value(flag, &token, &mut tokens, *command.operand_count.start())?;
            parsed.flags.push((flag.get_name(), value));
        } else if is_native && let Some(flags) = split_combined_flags(command, &token) {
            parsed.flags.extend(flags.iter().map(|flag| (flag.get_name(), String::new())));
        } else if take_generic_option(&token, &mut tokens, target)? {
            continue;
        } else if token == "--help" || (is_native && token == "-h") {
            return Ok(None);
        } else {
            let is_operand = !token.starts_with('-') || token == "-" || !(is_first || is_native);
            let is_operand = is_operand || command.dash_handling == DashHandling::InOperands;
            ensure_usage!(is_operand, "Illegal option {token}");
            parsed.operands.push(token);
        }
    }
    check_operand_count(parsed.operands.len(), &command.operand_count)?;
    Ok(Some(parsed))
}

fn take_flag_value(
    flag: &Flag,
    token: &str,
    tokens: &mut Tokens,
    min_operands: usize,
) -> Result<String> {
    Ok(match flag.get_value_syntax().as_bytes() {
        [] => String::new(),
        [b'[', ..] => token.trim_start_matches('-')[flag.get_name().len() - 1..].to_owned(),
        [b' ', b'[', ..] => {
            let has_surplus = tokens.len() > min_operands;
            let is_value = |next: &mut String| has_surplus && !next.starts_with('-');
            tokens.pop_front_if(is_value).unwrap_or_default()
        }
        _ => take_value(token, tokens)?,
    })
}

/// Applies `token` to `target` if it is `-D`, `-conf` or `-fs`, and returns whether it was.
pub fn take_generic_option(token: &str, tokens: &mut Tokens, target: &mut Target) -> Result<bool> {
    let (option, attached_value) = match token.split_once('=') {
        Some(_) if token.starts_with("-D") => ("-D", Some(&token[2..])),
        Some((option, value)) => (option, Some(value)),
        None => (token, None),
    };
    let mut read_value =
        || attached_value.map_or_else(|| take_value(option, tokens), |value| Ok(value.to_owned()));
    match option {
        "-D" => target.define_setting(&read_value()?)?,
        "-conf" | "--conf" => target.read_conf(read_value()?)?,
        "-fs" | "--fs" => target.set_fs(read_value()?),
        _ => return Ok(false),
    }
    Ok(true)
}

fn take_value(option: &str, tokens: &mut Tokens) -> Result<String> {
    tokens.pop_front().ok_or_else(|| usage_error(format!("option {option} requires 1 argument.")))
}

fn find_flag<'a>(command: &'a FsCommand, token: &str, allow_double_dash: bool) -> Option<&'a Flag> {
    let single_dash =
        token.strip_prefix('-').filter(|rest| allow_double_dash && rest.starts_with('-'));
    command.flags.iter().find(|flag| match flag.get_value_syntax().starts_with('[') {
        true => token.starts_with(flag.get_name()),
        false => token == flag.get_name() || single_dash == Some(flag.get_name()),
    })
}

/// Splits combined flags, such as `-rf`.
fn split_combined_flags<'a>(command: &'a FsCommand, token: &str) -> Option<Vec<&'a Flag>> {
    let letters = token.strip_prefix('-').filter(|letters| letters.len() > 1)?;
    let find_letter = |letter| find_flag(command, &format!("-{letter}"), false);
    let takes_no_value = |flag: &&Flag| !flag.get_value_syntax().starts_with(' ');
    letters.chars().map(|letter| find_letter(letter).filter(takes_no_value)).collect()
}
