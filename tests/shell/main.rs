//! End-to-end tests of the file commands. Expected output is that of Hadoop 3.5.0's shell.

#![allow(clippy::unwrap_used)]

mod attributes;
#[path = "../common/mod.rs"]
mod common;
mod copy;
mod hadoop;
mod inspect;
mod modify;
mod safety;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use mini_dfs::MiniCluster;
use tempfile::TempDir;

/// A cluster, and a working directory with the file `f` and the directory tree `d`.
struct Shell {
    directory: TempDir,
    /// The cluster under test. `None` selects the embedded cluster.
    cluster: Option<MiniCluster>,
}

impl Shell {
    fn with_embedded_cluster() -> Self {
        let shell = Self { directory: tempfile::tempdir().unwrap(), cluster: None };
        fs::create_dir_all(shell.get_local_path("d/empty")).unwrap();
        for (path, text) in [("f", "hello\n"), ("d/x", "x\n"), ("d/zero", "")] {
            fs::write(shell.get_local_path(path), text).unwrap();
        }
        shell
    }

    fn new() -> Self {
        let (cluster, _) = common::start_cluster_with(3, [("hadoop.user.name", "ann")]);
        Self { cluster: Some(cluster), ..Self::with_embedded_cluster() }
    }

    /// Creates a shell, and copies `f` and `d` to the root of its cluster.
    fn with_hdfs_files() -> Self {
        let shell = Self::new();
        shell.run_ok("put f d /");
        shell
    }

    fn get_uri(&self) -> String {
        self.cluster.as_ref().unwrap().uri()
    }

    fn stop_datanodes(&mut self) {
        for name in ["dn1", "dn2", "dn3"] {
            self.cluster.as_mut().unwrap().stop_datanode(name).unwrap();
        }
    }

    /// Creates a FIFO with mode 600. A command that opens it blocks until the test opens it too.
    fn create_fifo(&self, path: &str) {
        let status =
            Command::new("mkfifo").args(["-m", "600"]).arg(self.get_local_path(path)).status();
        assert!(status.unwrap().success());
    }

    fn read_local_file(&self, path: &str) -> String {
        fs::read_to_string(self.get_local_path(path)).unwrap()
    }

    fn get_local_path(&self, path: &str) -> PathBuf {
        self.directory.path().join(path)
    }

    fn list_local_names(&self, directory: &str) -> Vec<String> {
        common::list_local_names(self.get_local_path(directory))
    }

    fn build_command(&self, line: &str) -> Command {
        self.build_command_for(common::BINARY.as_ref(), line)
    }

    /// Builds a command for `program`. `$LOCAL` in `line` becomes the working directory's URI.
    fn build_command_for(&self, program: &Path, line: &str) -> Command {
        let line = line.replace("$LOCAL", &format!("file://{}", self.directory.path().display()));
        let mut command = Command::new(program);
        command
            .env_remove("HADOOP_CONF_DIR")
            .env("TZ", "UTC")
            .args(line.split(' '))
            .current_dir(&self.directory)
            .env("HADOOP_USER_NAME", "ann")
            .env("MINI_DFS_HOME", self.get_local_path("store"))
            .env("MINI_DFS_FS", self.cluster.as_ref().map(MiniCluster::uri).unwrap_or_default());
        command
    }

    /// Returns the exit code, stdout and stderr.
    fn run(&self, line: &str) -> (i32, String, String) {
        capture_output(&mut self.build_command(line))
    }

    /// Asserts that each command line succeeds and prints its expected output.
    #[track_caller]
    fn assert_outputs(&self, lines: &[(&str, &str)]) {
        for (line, expected) in lines {
            assert_eq!(self.run_ok(line), *expected, "{line}");
        }
    }

    #[track_caller]
    fn run_ok(&self, line: &str) -> String {
        let (exit_code, stdout, stderr) = self.run(line);
        assert_eq!((exit_code, &*stderr), (0, ""), "{line}");
        stdout
    }

    #[track_caller]
    fn run_failing(&self, line: &str) -> String {
        let (exit_code, _, stderr) = self.run(line);
        assert_eq!(exit_code, 1, "{line}: {stderr}");
        stderr.trim_end().to_owned()
    }
}

fn capture_output(command: &mut Command) -> (i32, String, String) {
    let output = common::run_command(command);
    (output.exit_code.unwrap(), output.stdout, output.stderr)
}

#[test]
fn embedded_cluster_starts_on_demand_and_persists_files() {
    let shell = Shell::with_embedded_cluster();
    assert_eq!(shell.run_ok("ls"), "");
    shell.run_ok("put f");
    let mut cat_process = shell.build_command("cat f").stdout(Stdio::piped()).spawn().unwrap();
    let put_status = shell
        .build_command("put - copy")
        .stdin(cat_process.stdout.take().unwrap())
        .status()
        .unwrap();
    assert!(put_status.success() && cat_process.wait().unwrap().success());
    assert_eq!(shell.run_ok("cat /user/ann/copy"), "hello\n");
}

#[test]
fn errors_match_hadoop_and_leave_namespace_unchanged() {
    let shell = Shell::with_hdfs_files();
    let listing_before = shell.run_ok("ls -R /");
    let uri = shell.get_uri();
    for (line, message) in [
        ("put f /", "put: `/f': File exists"),
        ("put nope /", "put: `nope': No such file or directory"),
        ("put f d /f", "put: `/f': Is not a directory"),
        ("put -f d /f", "put: `/f': Is not a directory"),
        ("put f /no/f", "put: `/no/f': No such file or directory: `URI/no/f'"),
        ("put f /no/", "put: `/no/': No such file or directory: `URI/no'"),
        ("put f /[df]", "put: `/[df]': Too many matches"),
        ("get /f", "get: `f': File exists"),
        ("get /f /d/x nowhere", "get: `nowhere': No such file or directory"),
        ("cat /d", "cat: `/d': Is a directory"),
        ("ls /x*", "ls: `/x*': No such file or directory"),
        ("mkdir /d", "mkdir: `/d': File exists"),
        ("mkdir -p /f", "mkdir: `/f': Is not a directory"),
        ("mkdir /a/b", "mkdir: `URI/a': No such file or directory"),
        ("mv /f /d/x", "mv: `/d/x': File exists"),
        ("mv /d /d/empty", "mv: `/d' to `/d/empty/d': is a subdirectory of itself"),
        ("cp /d /d/empty", "cp: `/d' to `/d/empty/d': is a subdirectory of itself"),
        ("rmdir /d", "rmdir: `/d': Directory is not empty"),
        ("touchz /f", "touchz: `/f': Not a zero-length file"),
        ("appendToFile f nope /f", "appendToFile: `nope': No such file or directory"),
        ("concat /no* /f /d/x /d/zero", "concat: `/no*': No such file or directory"),
        ("createSnapshot /d", "createSnapshot: Snapshots are unsupported in mini-dfs"),
        ("ls s3x://bucket/a", "ls: No FileSystem for scheme \"s3x\""),
        ("rm /d", "rm: `/d': Is a directory"),
        ("rm -r /", "rm: `/': Input/output error"),
    ] {
        assert_eq!(shell.run_failing(line), message.replace("URI", &uri));
    }
    assert_eq!([shell.run("dfs -ls -z").0, shell.run("rm -r ").0], [255, 255]);
    assert_eq!(shell.run_ok("ls -R /"), listing_before);
}

#[test]
fn commands_continue_after_failed_path() {
    let shell = Shell::new();
    shell.run_failing("put nope f d /");
    assert_eq!(shell.run("cat /f /nope /d/x").1, "hello\nx\n");
    shell.run_ok("dfs -D dfs.replication=1 -mv /f /d/x /d/empty");
    assert_eq!(
        shell.run_ok("dfs -rm -f -skipTrash /nope /d/empty/*"),
        "Deleted /d/empty/f\nDeleted /d/empty/x\n"
    );
}

#[test]
fn unused_setting_causes_warning() {
    let (exit_code, _, stderr) = Shell::new().run("put -Ddfs.replicas=1 f /");
    assert_eq!(
        (exit_code, &*stderr),
        (0, "mini-dfs: warning: the setting dfs.replicas had no effect\n")
    );
}

#[test]
fn usage_error_prints_command_usage() {
    let shell = Shell::with_embedded_cluster();
    for (line, first_line) in [
        ("dfs -rm -rf /a", "-rm: Illegal option -rf"),
        ("dfs -cp /a", "-cp: Not enough arguments: expected 2 but got 1"),
        ("dfs -nonsense", "-nonsense: Unknown command"),
        ("head /a /b", "head: Too many arguments: expected 1 but got 2"),
        ("put -D nothing f", "put: -D nothing: expected KEY=VALUE"),
        ("put -t", "put: option -t requires 1 argument."),
    ] {
        let (exit_code, stdout, stderr) = shell.run(line);
        assert_eq!((exit_code, &*stdout, stderr.lines().next()), (255, "", Some(first_line)));
        assert!(stderr.contains("\nUsage: mini-dfs "), "{stderr}");
    }
    assert!(!shell.get_local_path("store").exists());
}

#[test]
fn native_syntax_accepts_combined_and_trailing_flags() {
    let shell = Shell::with_hdfs_files();
    shell.assert_outputs(&[
        ("ls /d -CR", "/d/empty\n/d/x\n/d/zero\n"),
        ("rm -rf --skipTrash /d /nope", "Deleted /d\n"),
        ("touchz -- -r", ""),
        ("dfs -rm /f -r", "Deleted /f\nDeleted -r\n"),
    ]);
}

#[test]
fn every_command_has_example_and_completion() {
    let shell = Shell::with_embedded_cluster();
    let (usage, completions) = (shell.run_ok("dfs -usage"), shell.run_ok("completions bash"));
    let rows = usage.split("Help:").next().unwrap().lines();
    let commands: Vec<_> =
        rows.filter_map(|row| row.strip_prefix("  -")?.split(' ').next()).collect();
    assert_eq!(commands.len(), 37);
    let overview = shell.run_ok("--help");
    for command in commands {
        let help = shell.run_ok(&format!("{command} --help"));
        assert!(help.contains(&format!("Example:\n  mini-dfs {command} ")), "{help}");
        assert!(overview.contains(command) && completions.contains(command), "{command}");
    }
    assert_eq!(shell.run_ok("help rm"), shell.run_ok("rm --help"));
    assert!(shell.run_ok("dfs -help rm").contains("mini-dfs dfs -rm -r /counts"));
}
