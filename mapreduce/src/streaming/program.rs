//! Tokenizes a command, resolves its program, and diagnoses common script errors.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::records::UTF8_BOM;

const DEFAULT_PATH: &str = "/usr/bin:/bin";
const SHELLS: [&str; 5] = ["sh", "bash", "dash", "ksh", "zsh"];
/// The number of bytes read to get a script's first line.
const HEAD_BYTES: u64 = 512;

/// Splits `command` into arguments as Hadoop does, without a shell: at unquoted spaces and at each
/// opening or closing quote. There are no escapes, and empty arguments are dropped.
pub fn split_command(command: &str) -> Vec<&str> {
    let mut quote = None;
    let is_boundary = |character: char| match (quote, character) {
        (None, ' ') => true,
        (None, '\'' | '"') => quote.replace(character).is_none(),
        _ => quote.take_if(|opening_quote| *opening_quote == character).is_some(),
    };
    command.split(is_boundary).filter(|word| !word.is_empty()).collect()
}

/// Searches for the program `name` in `directory`, and then in this process's `PATH`.
pub fn find_program(name: &str, directory: &Path) -> Option<PathBuf> {
    find_in_path(name, directory, &get_search_path())
}

/// Returns this process's `PATH`.
pub fn get_search_path() -> OsString {
    std::env::var_os("PATH").unwrap_or(DEFAULT_PATH.into())
}

pub fn find_in_path(name: &str, directory: &Path, search_path: &OsStr) -> Option<PathBuf> {
    let local_program = Some(directory.join(name)).filter(|path| path.is_file());
    let is_executable = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    let mut candidates =
        std::env::split_paths(search_path).map(|entry| directory.join(entry).join(name));
    local_program.or_else(|| candidates.find(is_executable))
}

/// Returns the cause of a command's failure, if it is a script error that a retry cannot fix.
/// `search_path` is used to resolve the program, and `task_search_path` is the command's own
/// `PATH`.
pub fn diagnose_failure(
    argv: &[String],
    directory: &Path,
    search_path: &OsStr,
    task_search_path: &OsStr,
) -> Option<String> {
    let (name, arguments) = argv.split_first()?;
    let Some(program) = find_in_path(name, directory, search_path) else {
        return Some(format!(
            "{name} not found in the task's working directory or PATH; use -files to ship a script"
        ));
    };
    let format_crlf_error =
        |name| format!("{name} has CRLF line endings; save it with LF, or run dos2unix on it");
    if SHELLS.iter().any(|shell| program.ends_with(shell)) {
        let script = arguments.iter().find(|word| !word.starts_with('-'))?;
        let line = read_first_line(&directory.join(script)).ok()?;
        return line.ends_with(b"\r").then(|| format_crlf_error(script));
    }
    let line = read_first_line(&program).ok()?;
    if line.starts_with(UTF8_BOM) {
        return Some(format!("{name} starts with a byte-order mark; save it as UTF-8 without one"));
    }
    if line.ends_with(b"\r") && !line.contains(&0) {
        return Some(format_crlf_error(name));
    }
    let Some(interpreter_line) = line.strip_prefix(b"#!") else {
        let is_shell_or_binary = program.extension().is_none_or(|suffix| suffix == "sh");
        return (!is_shell_or_binary && !line.contains(&0)).then(|| {
            format!("{name} has no #! line and ran under sh; add one, or specify the interpreter")
        });
    };
    let mut interpreter_words = str::from_utf8(interpreter_line).ok()?.split_ascii_whitespace();
    let mut interpreter = interpreter_words.next()?;
    if interpreter.ends_with("/env") {
        interpreter =
            interpreter_words.find(|word| !word.starts_with('-') && !word.contains('='))?;
    }
    find_in_path(interpreter, directory, task_search_path)
        .is_none()
        .then(|| format!("the interpreter {interpreter} in the #! line of {name} was not found"))
}

fn read_first_line(path: &Path) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    if path.is_file() {
        File::open(path)?.take(HEAD_BYTES).read_to_end(&mut head)?;
    }
    head.truncate(memchr::memchr(b'\n', &head).unwrap_or(head.len()));
    Ok(head)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn command_splits_at_spaces_and_quotes() {
        assert_eq!(split_command("  cut  -d' ' -f1"), ["cut", "-d", " ", "-f1"]);
        assert_eq!(
            split_command(r#"sh -c 'echo "a b"' '' a"b c""#),
            ["sh", "-c", r#"echo "a b""#, "a", "b c"]
        );
        assert_eq!(split_command(r"a\ b 'open ended"), [r"a\", "b", "open ended"]);
    }
}
