//! The embedded cluster's background server and `serve`, as processes that share a store.

#![allow(clippy::unwrap_used)]

mod common;

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use common::*;
use rustix::process::Signal;
use tempfile::TempDir;

/// A directory for `$MINI_DFS_HOME`. A background server exits when it is deleted.
struct Home {
    directory: PathBuf,
    _root: TempDir,
}

impl Home {
    /// Returns a home that does not exist yet, with a path too long for a Unix socket address.
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        Self { directory: root.path().join("deep ".repeat(30)).join("home"), _root: root }
    }

    fn get_store_path(&self) -> PathBuf {
        self.directory.join("store")
    }

    fn build_command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).env("MINI_DFS_HOME", &self.directory).env_remove("MINI_DFS_FS");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn run_script(&self, script: &str) -> CommandOutput {
        run_command(&mut self.build_command("sh", &["-c", script, BINARY]))
    }

    fn spawn_command(&self, args: &[&str]) -> Child {
        self.build_command(BINARY, args).spawn().unwrap()
    }

    fn run_command(&self, args: &[&str]) -> CommandOutput {
        run_command(&mut self.build_command(BINARY, args))
    }

    fn put_file(&self, path: &str, text: &str) {
        finish_put(self.spawn_command(&["put", "-", path]), text);
    }

    fn cat_file(&self, path: &str) -> String {
        self.run_command(&["cat", path]).expect_success()
    }

    fn start_server(&self) -> ServerProcess {
        let mut command = self.build_command(BINARY, &["serve", "--port", "0"]);
        let mut server = ServerProcess::spawn(&mut command);
        let uris = server.wait_until_ready();
        assert!(uris[0].starts_with("hdfs://127.0.0.1:"), "{uris:?}");
        server
    }

    /// Opens the file that a ready server keeps locked.
    fn open_endpoint_file(&self) -> File {
        File::open(self.get_store_path().join("endpoint")).unwrap()
    }
}

fn finish_put(mut put_process: Child, text: &str) {
    put_process.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    CommandOutput::from(put_process.wait_with_output().unwrap()).expect_success();
}

fn is_locked(file: &File) -> bool {
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock))
}

#[test]
fn concurrent_commands_share_one_server_that_exits_when_idle() {
    let home = Home::new();
    let put_processes: Vec<_> =
        (0..12).map(|index| home.spawn_command(&["put", "-", &format!("/{index}")])).collect();
    for (index, put_process) in put_processes.into_iter().enumerate() {
        finish_put(put_process, &index.to_string());
    }
    let endpoint_file = home.open_endpoint_file();
    wait_until(|| !is_locked(&endpoint_file));
    for index in 0..12 {
        assert_eq!(home.cat_file(&format!("/{index}")), index.to_string());
    }
    assert_eq!(
        (get_local_mode(&home.directory), get_local_mode(home.get_store_path())),
        (0o700, 0o700)
    );
}

#[test]
fn running_command_prevents_takeover_by_serve() {
    let home = Home::new();
    let put_process = home.spawn_command(&["put", "-", "/slow"]);
    wait_until(|| home.get_store_path().join("endpoint").exists());
    // `serve` retries for longer than the idle timeout of the background server.
    let stderr = home.run_command(&["serve", "--port", "0"]).expect_failure();
    assert_contains(stderr, "commands are using it");
    finish_put(put_process, "at last");
    assert_eq!(home.cat_file("/slow"), "at last");
}

#[test]
fn server_inherits_no_pipe_from_command() {
    let home = Home::new();
    home.put_file("/a", "first");
    let endpoint_file = home.open_endpoint_file();
    wait_until(|| !is_locked(&endpoint_file));
    // This lock keeps the next server running, so a pipe that it inherited would never reach EOF.
    let users_lock = File::open(home.get_store_path().join("users.lock")).unwrap();
    users_lock.lock_shared().unwrap();
    let script = r#""$0" cat /a 7>&1"#;
    let mut shell = home.build_command("sh", &["-c", script, BINARY]).spawn().unwrap();
    let stdout = shell.stdout.take().unwrap();
    let reader = std::thread::spawn(|| std::io::read_to_string(stdout).unwrap());
    wait_until(|| reader.is_finished());
    assert_eq!(reader.join().unwrap(), "first");
    assert!(shell.wait().unwrap().success());
}

#[test]
fn deleting_store_stops_its_server_and_allows_new_store() {
    let home = Home::new();
    home.put_file("/a", "old");
    let endpoint_file = home.open_endpoint_file();
    let users_lock = File::open(home.get_store_path().join("users.lock")).unwrap();
    users_lock.lock_shared().unwrap();
    fs::remove_dir_all(&home.directory).unwrap();
    home.put_file("/a", "new");
    wait_until(|| !is_locked(&endpoint_file));
    assert_eq!(home.cat_file("/a"), "new");
}

#[test]
fn serve_takes_over_store_serves_commands_and_stops_on_signal() {
    let home = Home::new();
    home.put_file("/before", "1");
    for signal in [Signal::TERM, Signal::INT] {
        let server = home.start_server();
        assert_eq!(home.cat_file("/before"), "1");
        assert_contains(
            home.run_command(&["serve", "--port", "0"]).expect_failure(),
            "holds the lock",
        );
        server.stop_with(signal);
        assert!(!home.get_store_path().join("namenode.sock").exists());
    }
}

#[test]
fn stale_sockets_of_killed_server_are_replaced() {
    let home = Home::new();
    let server = home.start_server();
    home.put_file("/a", "kept");
    drop(server);
    assert!(home.get_store_path().join("namenode.sock").exists());
    fs::write(home.get_store_path().join("9867.sock"), "").unwrap();
    assert_eq!(home.cat_file("/a"), "kept");
}

#[test]
fn new_server_appends_to_previous_log() {
    let home = Home::new();
    drop(home.start_server());
    let log = home.get_store_path().join("server.log");
    fs::write(&log, "why it stopped\n").unwrap();
    home.put_file("/a", "again");
    assert!(fs::read_to_string(log).unwrap().starts_with("why it stopped\n"));
}

#[test]
fn next_server_closes_file_of_killed_writer() {
    let home = Home::new();
    home.put_file("/f", "one\n");
    let mut append_process = home.spawn_command(&["appendToFile", "-", "/f"]);
    wait_until(|| home.run_command(&["fsck", "/"]).expect_success().contains("being written: 1"));
    let endpoint_file = home.open_endpoint_file();
    append_process.kill().unwrap();
    append_process.wait().unwrap();
    wait_until(|| !is_locked(&endpoint_file));
    finish_put(home.spawn_command(&["appendToFile", "-", "/f"]), "two\n");
    assert_eq!(home.cat_file("/f"), "one\ntwo\n");
}

#[test]
fn command_reports_server_startup_error() {
    let home = Home::new();
    drop(home.start_server());
    fs::write(home.get_store_path().join("dn3/datanode.json"), r#"{"version":9}"#).unwrap();
    let stderr = home.run_command(&["ls", "/"]).expect_failure();
    assert_contains(stderr, "dn3: datanode.json: format version 9 needs a newer");
}

#[test]
fn unrelated_files_in_home_directory_are_not_modified() {
    let home = Home::new();
    fs::create_dir_all(home.get_store_path()).unwrap();
    fs::set_permissions(&home.directory, fs::Permissions::from_mode(0o755)).unwrap();
    fs::write(home.directory.join("cluster.json"), "mine").unwrap();
    fs::write(home.get_store_path().join("endpoint"), "mine too").unwrap();
    assert_contains(home.run_command(&["ls", "/"]).expect_failure(), "not a mini-dfs store");
    assert_eq!(fs::read_dir(home.get_store_path()).unwrap().count(), 1);

    fs::remove_file(home.get_store_path().join("endpoint")).unwrap();
    home.put_file("/a", "ours");
    assert_eq!(fs::read_to_string(home.directory.join("cluster.json")).unwrap(), "mine");
    assert_eq!(
        (get_local_mode(&home.directory), get_local_mode(home.get_store_path())),
        (0o755, 0o700)
    );
}

#[test]
fn copy_succeeds_with_low_descriptor_limit() {
    let (home, source) = (Home::new(), tempfile::tempdir().unwrap());
    for index in 0..300 {
        fs::write(source.path().join(index.to_string()), "text").unwrap();
    }
    let source_path = source.path().display();
    let script =
        format!(r#"ulimit -n 128 && "$0" put "{source_path}" /many && "$0" chmod -R 700 /many"#);
    home.run_script(&script).expect_success();
    assert_eq!(home.cat_file("/many/*"), "text".repeat(300));
}

#[test]
fn server_survives_descriptor_exhaustion() {
    let root = tempfile::tempdir().unwrap();
    let home = Home { directory: root.path().to_owned(), _root: root };
    let script = r#"ulimit -n 64 && exec "$0" put - /a"#;
    let put_process = home.build_command("sh", &["-c", script, BINARY]).spawn().unwrap();
    wait_until(|| home.get_store_path().join("server.log").exists());
    let endpoint_file = home.open_endpoint_file();
    let socket_path = home.get_store_path().join("namenode.sock");
    let connections: Vec<_> = (0..64).map(|_| UnixStream::connect(&socket_path).unwrap()).collect();
    // The namenode logs each failed `accept`, and retries more slowly than the server polls its
    // locks.
    wait_until(|| {
        let log = fs::read_to_string(home.get_store_path().join("server.log")).unwrap();
        log.matches("Too many open files").count() >= 3 || !is_locked(&endpoint_file)
    });
    drop(connections);
    assert!(is_locked(&endpoint_file));
    wait_until(|| home.run_command(&["ls", "/"]).is_success());
    finish_put(put_process, "text");
    assert_eq!(home.cat_file("/a"), "text");
}

#[test]
fn full_stderr_does_not_change_exit_code() {
    let home = Home::new();
    for (arguments, expected_code) in [
        ("mkdir -D unknown=1 /a", 0),
        ("lsr /", 0),
        ("cat /missing", 1),
        ("jobs job_0_0000", 1),
        ("wordcount", 2),
        ("ls -Z", 255),
        ("getconf -confKey unknown", 255),
    ] {
        let output = home.run_script(&format!(r#""$0" {arguments} 2>/dev/full"#));
        assert_eq!(output.exit_code, Some(expected_code), "{arguments}");
    }
}
