//! Runs the commands of the README and the tutorial in an empty directory, and checks the manual's
//! links.

#![allow(clippy::unwrap_used)]

mod common;

use std::path::Path;
use std::process::Command;
use std::{env, fs, iter};

use common::*;
use tempfile::TempDir;

/// A command, and lines that its output must contain in this order.
struct Step<'a> {
    command: &'a str,
    expected_lines: Vec<&'a str>,
}

/// Parses the commands of `page`: each line of an `sh` block, and `$ ` lines of a `console` block.
fn parse_steps(page: &str) -> Vec<Step<'_>> {
    let mut steps: Vec<Step> = Vec::new();
    let code_blocks = page.split("```").skip(1).step_by(2);
    for (language, block) in code_blocks.flat_map(|block| block.split_once('\n')) {
        for line in block.lines() {
            match (language, line.strip_prefix("$ ")) {
                ("sh", _) => steps.push(Step { command: line, expected_lines: vec![] }),
                ("console", Some(command)) => steps.push(Step { command, expected_lines: vec![] }),
                ("console", None) => steps.last_mut().unwrap().expected_lines.push(line),
                _ => {}
            }
        }
    }
    steps
}

/// Returns whether `line` matches `pattern`, in which `…` matches any text.
fn matches_pattern(pattern: &str, line: &str) -> bool {
    match pattern.split_once('…') {
        None => pattern == line,
        Some((prefix, pattern)) => line.strip_prefix(prefix).is_some_and(|line| {
            let mut suffixes = (0..=line.len()).filter_map(|offset| line.get(offset..));
            suffixes.any(|suffix| matches_pattern(pattern, suffix))
        }),
    }
}

fn read_repository_file(path: impl AsRef<Path>) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

struct Terminal {
    directory: TempDir,
    servers: Vec<ServerProcess>,
}

impl Terminal {
    fn build_shell(&self, line: &str) -> Command {
        let binary_directory = Path::new(BINARY).parent().unwrap().to_owned();
        let path = env::var_os("PATH").unwrap();
        let mut shell = Command::new("bash");
        shell.args(["-c", line]).current_dir(&self.directory);
        shell.env(
            "PATH",
            env::join_paths(iter::once(binary_directory).chain(env::split_paths(&path))).unwrap(),
        );
        shell.env("MINI_DFS_HOME", self.directory.path().join("store")).env_remove("MINI_DFS_FS");
        shell
    }

    fn run_line(&mut self, line: &str) -> String {
        if let Some(options) = line.strip_prefix("mini-dfs serve") {
            let mut shell = self.build_shell(&format!("exec mini-dfs serve --port 0 {options}"));
            let mut server = ServerProcess::spawn(&mut shell);
            let ready_line = read_first_line(server.child.stdout.take().unwrap());
            self.servers.push(server);
            return ready_line;
        }
        run_command(&mut self.build_shell(&format!("exec 2>&1; {line}"))).expect_success()
    }
}

fn run_page_commands(page: &str, min_step_count: usize) {
    let mut terminal = Terminal { directory: TempDir::new().unwrap(), servers: Vec::new() };
    fs::write(terminal.directory.path().join("LICENSE"), read_repository_file("LICENSE")).unwrap();
    let page = read_repository_file(page);
    let steps = parse_steps(&page);
    assert!(steps.len() >= min_step_count);
    for Step { command, expected_lines } in steps {
        let command = command.split(" # ").next().unwrap().trim();
        let command = command.replace("cargo run --release --", "mini-dfs");
        if command.starts_with("cargo ") {
            // A test cannot rebuild and retest the project, so CI must run this command.
            assert!(
                read_repository_file(".ci/run").contains(&command),
                "CI does not run `{command}`"
            );
            continue;
        }
        let output = terminal.run_line(&command);
        let mut lines = output.lines();
        for pattern in expected_lines {
            let is_printed = lines.any(|line| matches_pattern(pattern.trim(), line.trim()));
            assert!(is_printed, "`{command}` did not print `{pattern}`:\n{output}");
        }
    }
}

#[test]
fn readme_commands_succeed() {
    run_page_commands("README.md", 7);
}

#[test]
fn tutorial_commands_print_documented_output() {
    run_page_commands("docs/tutorial.md", 15);
}

#[test]
fn every_link_resolves_to_file_and_heading() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let pages = fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let to_anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|character: char| !character.is_alphanumeric() && character != '-', "")
    };
    for page in pages.filter(|page| page.is_file()).chain([root.join("README.md")]) {
        for suffix in read_repository_file(&page)
            .split("](")
            .skip(1)
            .filter(|suffix| !suffix.starts_with("http"))
        {
            let link = suffix.split(')').next().unwrap();
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                read_repository_file(&target)
                    .lines()
                    .any(|line| line.starts_with('#') && to_anchor(line) == heading)
            };
            assert!(target.exists() && (heading.is_empty() || has_heading()), "{page:?}: {link}");
        }
    }
}
