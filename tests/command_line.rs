//! Command-line parsing and help, on local files.

#![allow(clippy::unwrap_used)]

mod common;

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};

use common::*;
use tempfile::TempDir;

/// Creates a working directory with the file `tree/a`.
fn create_work_directory() -> TempDir {
    let directory = TempDir::new().unwrap();
    fs::create_dir(directory.path().join("tree")).unwrap();
    fs::write(directory.path().join("tree/a"), "text").unwrap();
    directory
}

fn run_local(directory: &TempDir, arguments: &str) -> CommandOutput {
    run_command(build_command(arguments).env("MINI_DFS_FS", "file:///").current_dir(directory))
}

#[test]
fn unknown_flag_or_empty_uri_removes_nothing() {
    let directory = create_work_directory();
    for line in ["rm tree/a --dry-run", "rm -r tree -skiptrash", "rm -r file://", "rm -r file:"] {
        assert_eq!(run_local(&directory, line).exit_code, Some(255), "{line}");
        assert!(directory.path().join("tree/a").exists(), "{line}");
    }
}

#[test]
fn local_uri_may_be_relative() {
    let output = run_local(&create_work_directory(), "cat file://tree/a file://t*/a");
    assert_eq!(output.stdout, "texttext");
}

#[test]
fn recursive_chmod_does_not_follow_symlinks() {
    let directory = create_work_directory();
    let [inside_path, link, outside_path] =
        ["tree/a", "tree/link", "secret"].map(|name| directory.path().join(name));
    fs::write(&outside_path, "").unwrap();
    fs::set_permissions(&outside_path, Permissions::from_mode(0o600)).unwrap();
    symlink(&outside_path, link).unwrap();
    run_local(&directory, "chmod -R 777 tree").expect_success();
    assert_eq!([inside_path, outside_path].map(get_local_mode), [0o777, 0o600]);
}

#[test]
fn job_name_as_command_suggests_run() {
    let output = run_local(&create_work_directory(), "wordcount in out");
    assert_contains(output.stderr, "mini-dfs run wordcount");
}

#[test]
fn help_of_every_command_has_example() {
    let directory = create_work_directory();
    let get_help = |command: &str| run_local(&directory, format!("{command} --help").trim()).stdout;
    let mut commands = vec![String::new()];
    let mut command_count = 0;
    while let Some(command) = commands.pop() {
        let text = get_help(&command);
        assert!(text.contains("\nExample"), "{command}");
        let command_lines = text.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = command_lines.map_while(|line| line.split_whitespace().next());
        commands
            .extend(names.filter(|name| *name != "help").map(|name| format!("{command} {name}")));
        let verbs = text.lines().skip_while(|line| !line.starts_with("File commands")).skip(1);
        let verbs = verbs.map_while(|line| line.trim().split_once("  "));
        if command.is_empty() {
            commands.extend(verbs.flat_map(|(_, verbs)| verbs.split(',').map(str::to_owned)));
        }
        command_count += 1;
    }
    assert!(command_count > 60, "{command_count}");
}

#[test]
fn help_of_yarn_engine_names_hadoop_command() {
    let output = run_local(&create_work_directory(), "run wordcount --help");
    assert_contains(output.stdout, "through its `hadoop` command");
}
