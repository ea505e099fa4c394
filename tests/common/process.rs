//! The `mini-dfs` binary as a child process.

use std::io::{self, BufRead, BufReader, Read};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};

use mini_dfs::Settings;
use mini_dfs::client::Client;
use rustix::process::{Pid, Signal, kill_process};

pub const BINARY: &str = env!("CARGO_BIN_EXE_mini-dfs");

/// Returns a `mini-dfs` command. `arguments` is split at each space, without quoting.
pub fn build_command(arguments: &str) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments.split(' '));
    command
}

/// Runs `command` to completion and captures its output.
pub fn run_command(command: &mut Command) -> CommandOutput {
    let output = command.output().unwrap();
    let arguments: Vec<_> = command.get_args().map(|argument| argument.to_string_lossy()).collect();
    CommandOutput { arguments: arguments.join(" "), ..output.into() }
}

#[derive(Debug)]
pub struct CommandOutput {
    /// The command's arguments, for assertion messages.
    arguments: String,
    /// The exit code, or `None` if a signal terminated the process.
    pub exit_code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for CommandOutput {
    fn from(output: Output) -> Self {
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Self { arguments: String::new(), exit_code: output.status.code(), stdout, stderr }
    }
}

impl CommandOutput {
    pub fn is_success(&self) -> bool {
        self.exit_code == Some(0)
    }

    /// Asserts that the command succeeded, and returns its stdout.
    #[track_caller]
    pub fn expect_success(self) -> String {
        assert!(self.is_success(), "expected exit code 0: {self:#?}");
        self.stdout
    }

    /// Asserts that the command failed, and returns its stderr.
    #[track_caller]
    pub fn expect_failure(self) -> String {
        assert!(!self.is_success(), "expected a non-zero exit code: {self:#?}");
        self.stderr
    }
}

/// A `serve`, `namenode` or `datanode` process. Dropping it sends SIGKILL.
pub struct ServerProcess {
    pub child: Child,
    /// The URIs in the `ready` line, set by `wait_until_ready`.
    uris: Vec<String>,
}

impl ServerProcess {
    /// Spawns `command` with a piped stdout.
    pub fn spawn(command: &mut Command) -> Self {
        Self { child: command.stdout(Stdio::piped()).spawn().unwrap(), uris: Vec::new() }
    }

    /// Starts `serve` with its store in `directory`, and waits until it is ready.
    pub fn start_cluster(directory: &Path, options: &str) -> Self {
        let mut command = build_command(&format!("serve --port 0 {options} --dir"));
        let mut server = Self::spawn(command.arg(directory));
        server.wait_until_ready();
        server
    }

    /// Reads the `ready` line, and returns the URIs in it.
    pub fn wait_until_ready(&mut self) -> &[String] {
        let line = read_first_line(self.child.stdout.as_mut().unwrap());
        self.uris = line.strip_prefix("ready ").unwrap().split(' ').map(str::to_owned).collect();
        &self.uris
    }

    pub fn connect_client(&self) -> Client {
        connect_client(&self.uris[0])
    }

    pub fn get_http_address(&self) -> SocketAddr {
        parse_address(&self.uris[1])
    }

    /// Sends `signal`, and asserts that the process exits with code 0.
    #[track_caller]
    pub fn stop_with(mut self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
    }

    /// Asserts that the process fails, and returns its stderr, which must be piped.
    #[track_caller]
    pub fn expect_failure(mut self) -> String {
        let stderr = io::read_to_string(self.child.stderr.take().unwrap()).unwrap();
        assert!(!self.child.wait().unwrap().success(), "expected a non-zero exit code: {stderr}");
        stderr
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub fn read_first_line(pipe: impl Read) -> String {
    BufReader::new(pipe).lines().next().expect("the process printed no line").unwrap()
}

/// Connects to the namenode at `uri`, which has the form `hdfs://IP:PORT`.
pub fn connect_client(uri: &str) -> Client {
    Client::connect(&parse_address(uri).into(), &Settings::default()).unwrap()
}

fn parse_address(uri: &str) -> SocketAddr {
    uri.split_once("://").unwrap().1.parse().unwrap()
}
