//! `kill -9` of commands, jobs and a server: no partial output appears under a final name, and a
//! later command removes the temporary files. A command is killed at each namenode call in turn.

#![allow(clippy::unwrap_used)]

mod common;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use common::*;
use mini_dfs::MiniCluster;
use mini_dfs::client::local::LocalFileSystem;
use mini_dfs::client::{Client, FileSystem};
use mini_dfs_protocol::rpc::{MAX_REQUEST_BYTES, PREAMBLE_BYTES, Request, read_frame};
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};
use tempfile::TempDir;

/// The entries below a directory, by relative path. The content of a directory or of an open file
/// is `None`.
type Tree = BTreeMap<String, Option<Vec<u8>>>;

fn read_tree(fs: &dyn FileSystem, directory: &str) -> Tree {
    let mut actual = Tree::new();
    for entry in fs.list_directory(directory).unwrap().into_iter().map(Result::unwrap) {
        let is_readable = !entry.is_dir
            && fs.as_hdfs().is_none_or(|client| client.is_file_closed(&entry.path).unwrap());
        let read_content = || {
            let mut bytes = Vec::new();
            fs.open(&entry.path, true).unwrap().read_to_end(&mut bytes).unwrap();
            bytes
        };
        actual.insert(entry.name().into(), is_readable.then(read_content));
        if entry.is_dir {
            let descendants = read_tree(fs, &entry.path).into_iter();
            actual.extend(
                descendants.map(|(path, bytes)| (format!("{}/{path}", entry.name()), bytes)),
            );
        }
    }
    actual
}

/// Removes temporary files and directories from `tree`.
fn remove_temporary(mut tree: Tree) -> Tree {
    tree.retain(|path, _| !path.ends_with("._COPYING_") && !path.starts_with("_temporary."));
    tree
}

fn backdate_files(fs: &dyn FileSystem, directory: &str) {
    for path in read_tree(fs, directory).keys() {
        fs.set_times(&format!("{directory}/{path}"), Some(1), None).unwrap();
    }
}

/// The fault to inject at one of a command's namenode calls.
#[derive(Clone, Copy, PartialEq)]
enum Fault {
    /// The command is killed before the namenode receives the call.
    KillCommand,
    /// The namenode executes the call, then responds to neither this call nor any later one.
    StopNamenode,
}

/// A cluster with the file `/in`, and a working directory with a local copy named `in`.
struct Fixture {
    cluster: MiniCluster,
    client: Client,
    directory: TempDir,
}

impl Fixture {
    fn with_input(input: &[u8]) -> Self {
        let (cluster, client) = start_cluster(1, 1);
        let directory = TempDir::new().unwrap();
        write_file_with(&client, "/in", input, &with_block_size(1024));
        fs::write(directory.path().join("in"), input).unwrap();
        fs::create_dir(directory.path().join("tmp")).unwrap();
        Self { cluster, client, directory }
    }

    fn get_local_path(&self, name: &str) -> String {
        self.directory.path().join(name).display().to_string()
    }

    /// Returns the file system, path and URI of an empty HDFS directory and of a local one.
    fn list_destinations(&self) -> [(&dyn FileSystem, String, String); 2] {
        let local_path = self.get_local_path("to");
        [
            (&self.client, "/to".into(), "/to".into()),
            (&LocalFileSystem::GUARDED, local_path.clone(), format!("file://{local_path}")),
        ]
    }

    fn spawn_command(&self, line: &str, uri: &str) -> Child {
        let mut command = build_command(line);
        command.current_dir(&self.directory).stderr(Stdio::null());
        command.env("MINI_DFS_FS", uri).env("TMPDIR", self.get_local_path("tmp")).spawn().unwrap()
    }

    fn run_command(&self, line: &str) {
        assert!(self.spawn_command(line, &self.cluster.uri()).wait().unwrap().success(), "{line}");
    }

    /// Proxies `call_count` calls, and injects `fault` at the next. Returns whether it was
    /// injected.
    fn run_with_fault(&self, call_count: usize, line: &str, fault: Fault) -> bool {
        let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = proxy.local_addr().unwrap();
        let mut child = self.spawn_command(line, &format!("hdfs://{address}"));
        let (pid, received_calls, has_ended) =
            (Pid::from_child(&child), AtomicUsize::new(0), AtomicBool::new(false));
        let relay_calls = |mut command: TcpStream| -> io::Result<()> {
            let mut namenode = self.cluster.endpoint().connect(Duration::from_secs(600))?;
            let encode_frame = |frame: &[u8]| [&(frame.len() as u32).to_be_bytes(), frame].concat();
            io::copy(&mut (&command).take(PREAMBLE_BYTES as u64), &mut namenode)?;
            loop {
                let frame = read_frame(&mut command, MAX_REQUEST_BYTES)?;
                let is_call = matches!(Request::decode(frame.clone())?, Request::Call(_));
                let call_index = is_call.then(|| received_calls.fetch_add(1, Ordering::SeqCst));
                match fault {
                    Fault::KillCommand if call_index >= Some(call_count) => {
                        return Ok(kill_process(pid, Signal::KILL)?);
                    }
                    Fault::StopNamenode if call_index > Some(call_count) => return Ok(()),
                    _ => namenode.write_all(&encode_frame(&frame))?,
                }
                if is_call {
                    let response = read_frame(&mut namenode, MAX_REQUEST_BYTES)?;
                    if call_index == Some(call_count) {
                        return Ok(());
                    }
                    command.write_all(&encode_frame(&response))?;
                }
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| {
                for command in proxy.incoming().take_while(|_| !has_ended.load(Ordering::SeqCst)) {
                    scope.spawn(|| drop(relay_calls(command.unwrap())));
                }
            });
            // `NOWAIT` keeps `pid` from being reused while a relay thread may still signal it.
            waitid(WaitId::Pid(pid), WaitIdOptions::EXITED | WaitIdOptions::NOWAIT).unwrap();
            has_ended.store(true, Ordering::SeqCst);
            let _ = TcpStream::connect(address);
        });
        let was_killed = received_calls.into_inner() > call_count;
        let has_succeeded = child.wait().unwrap().success();
        // A job that loses its namenode after the commit has still succeeded.
        let may_succeed = fault == Fault::StopNamenode && was_killed;
        assert!(may_succeed || has_succeeded != was_killed, "{line}");
        was_killed
    }

    /// Kills a copy at each call while it replaces a file.
    fn kill_copy(
        &self,
        fs: &dyn FileSystem,
        directory: &str,
        uri: &str,
        command_prefix: &str,
        input: &[u8],
    ) {
        let build_tree = |bytes: &[u8]| Tree::from([("out".into(), Some(bytes.into()))]);
        let put_old = format!("cp -f file://{} {uri}/out", self.get_local_path("old"));
        fs::write(self.get_local_path("old"), "old").unwrap();
        fs.mkdirs(directory, 0o755).unwrap();
        self.run_command(&put_old);
        let (mut call_count, line) = (0, format!("{command_prefix} {uri}/out"));
        while self.run_with_fault(call_count, &line, Fault::KillCommand) {
            let actual = remove_temporary(read_tree(fs, directory));
            assert!(
                actual == build_tree(b"old") || actual == build_tree(input),
                "{line}, call {call_count}"
            );
            backdate_files(fs, directory);
            self.run_command(&put_old);
            assert_eq!(read_tree(fs, directory), build_tree(b"old"), "{line}, call {call_count}");
            call_count += 1;
        }
        assert!(call_count > 1 && read_tree(fs, directory) == build_tree(input), "{line}");
    }

    /// Kills a job at each call while it replaces an older output. `$OUT` in `line` is its URI.
    fn kill_job(&self, fs: &dyn FileSystem, directory: &str, uri: &str, line: &str, fault: Fault) {
        let line = line.replace("$OUT", &format!("{uri}/out"));
        let write_old = || {
            self.run_command(&format!(
                "run wordcount -Dmapreduce.job.reduces=2 /in {uri}/out --overwrite"
            ));
            read_tree(fs, directory)
        };
        self.run_command(&line);
        let (new_tree, old_tree) = (read_tree(fs, directory), write_old());
        let staging_directory = get_staging_directory(&self.client);
        let mut call_count = 0;
        while self.run_with_fault(call_count, &line, fault) {
            let context = format!("{line}, call {call_count}");
            // Replacing a directory takes two renames, and it is absent between them.
            let actual = remove_temporary(read_tree(fs, directory));
            assert!(actual == old_tree || actual == new_tree || actual.is_empty(), "{context}");

            // Every job cleans up before it validates its input. It retains for 30 days the id of a
            // job that is unknown here, which may belong to another cluster, so backdate the locks.
            for job in fs::read_dir(self.get_local_path("tmp")).unwrap() {
                let lock_file = File::open(job.unwrap().path().join("lock")).unwrap();
                lock_file.set_modified(UNIX_EPOCH).unwrap();
            }
            let mut later_command =
                self.spawn_command("run wordcount /missing /later", &self.cluster.uri());
            assert!(!later_command.wait().unwrap().success());
            let actual = read_tree(fs, directory);
            assert!(actual == old_tree || actual == new_tree, "{context}: {:?}", actual.keys());
            assert_eq!(self.client.list_status(&staging_directory).unwrap(), [], "{context}");
            assert_eq!(
                read_tree(&LocalFileSystem::GUARDED, &self.get_local_path("tmp")),
                Tree::new(),
                "{context}"
            );
            if actual == new_tree {
                write_old();
            }
            call_count += 1;
        }
        assert!(
            call_count > 10 && old_tree != new_tree && read_tree(fs, directory) == new_tree,
            "{line}"
        );
    }
}

#[test]
fn copy_killed_at_each_call_leaves_old_or_new_file() {
    let input = generate_bytes(2000);
    let fixture = Fixture::with_input(&input);
    let [dfs_destination, local_destination] = fixture.list_destinations();
    for ((fs, directory, uri), command_prefix) in [
        (&dfs_destination, "put -Ddfs.blocksize=1024 -f in"),
        (&dfs_destination, "cp -f /in"),
        (&local_destination, "get -f /in"),
        (&local_destination, "getmerge /in"),
    ] {
        fixture.kill_copy(*fs, directory, uri, command_prefix, &input);
    }
}

#[test]
fn temporary_file_of_killed_copy_is_deleted_only_after_it_expires() {
    let fixture = Fixture::with_input(b"bytes");
    for (fs, directory, uri) in fixture.list_destinations() {
        fs.mkdirs(&directory, 0o755).unwrap();
        fixture.cluster.slow_datanode("dn1", Duration::from_secs(3600)).unwrap();
        let mut copy_process =
            fixture.spawn_command(&format!("cp /in {uri}/out"), &fixture.cluster.uri());
        wait_until(|| {
            assert_eq!(copy_process.try_wait().unwrap(), None);
            !fs.list_directory(&directory).unwrap().is_empty()
        });
        copy_process.kill().and_then(|()| copy_process.wait()).unwrap();
        fixture.cluster.slow_datanode("dn1", Duration::ZERO).unwrap();
        assert_eq!(remove_temporary(read_tree(fs, &directory)), Tree::new());

        let later_command = format!("cp -f /in {uri}/later");
        fixture.run_command(&later_command);
        assert_eq!(read_tree(fs, &directory).len(), 2);
        backdate_files(fs, &directory);
        fixture.run_command(&later_command);
        assert_eq!(read_tree(fs, &directory).into_keys().collect::<Vec<_>>(), ["later"]);
    }
}

#[test]
fn copy_killed_during_transfer_leaves_no_visible_file() {
    let fixture = Fixture::with_input(b"");
    for (fs, directory, uri) in fixture.list_destinations() {
        fs.mkdirs(&directory, 0o755).unwrap();
        let mut put_process =
            build_command(&format!("put -Ddfs.blocksize=1m --fs {} -", fixture.cluster.uri()));
        let mut put_process =
            put_process.arg(format!("{uri}/out")).stdin(Stdio::piped()).spawn().unwrap();
        while fs
            .list_directory(&directory)
            .unwrap()
            .into_iter()
            .all(|entry| entry.unwrap().length == 0)
        {
            put_process.stdin.as_mut().unwrap().write_all(&[7; 1 << 18]).unwrap();
        }
        put_process.kill().and_then(|()| put_process.wait()).unwrap();
        assert_eq!(remove_temporary(read_tree(fs, &directory)), Tree::new());
    }
}

#[test]
fn job_killed_at_each_call_leaves_old_or_new_output() {
    let fixture = Fixture::with_input(b"to be or not to be\n");
    for (fs, directory, uri) in fixture.list_destinations() {
        fixture.kill_job(
            fs,
            &directory,
            &uri,
            "run wordcount /in $OUT --overwrite",
            Fault::KillCommand,
        );
    }
}

#[test]
fn namenode_failure_at_each_call_leaves_old_or_new_job_output() {
    let fixture = Fixture::with_input(b"to be or not to be\n");
    for (fs, directory, uri) in fixture.list_destinations() {
        let line = "run wordcount /in $OUT --overwrite";
        fixture.kill_job(fs, &directory, &uri, line, Fault::StopNamenode);
    }
}

/// Starts a streaming job on `uri`, and returns once its mapper waits for the file `resume_marker`.
fn start_blocked_job(fixture: &Fixture, uri: &str, options: &str) -> Child {
    let [script_path, started_marker, resume_marker] =
        ["mapper.sh", "started", "resume"].map(|name| fixture.get_local_path(name));
    let wait_command =
        format!("while [ -e {script_path} ] && [ ! -e {resume_marker} ]; do sleep 0.01; done");
    fs::write(&script_path, format!("#!/bin/sh\ntouch {started_marker}\n{wait_command}\ncat\n"))
        .unwrap();
    let mut job = fixture.spawn_command(
        &format!("streaming {options} -input file://in -mapper mapper.sh -file mapper.sh"),
        uri,
    );
    wait_until(|| {
        assert_eq!(job.try_wait().unwrap(), None);
        fs::exists(&started_marker).unwrap()
    });
    job
}

#[test]
fn job_with_different_settings_cleans_up_after_server_kill() {
    let (fixture, store) = (Fixture::with_input(b"to be\n"), TempDir::new().unwrap());
    let start_server = || {
        let server = ServerProcess::start_cluster(store.path(), "--datanodes 1");
        (format!("hdfs://{}", server.connect_client().endpoint()), server)
    };
    let (uri, server) = start_server();
    let options = "-Dyarn.app.mapreduce.am.staging-dir=/staging -output /to/out";
    let mut job = start_blocked_job(&fixture, &uri, options);
    drop(server);
    fs::write(fixture.get_local_path("resume"), "").unwrap();
    assert!(!job.wait().unwrap().success());

    let (uri, server) = start_server();
    let client = server.connect_client();
    let directories = ["/to".to_owned(), format!("/staging/{}/.staging", client.user())];
    let count_entries =
        || directories.each_ref().map(|path| client.list_status(path).unwrap().len());
    assert_eq!(count_entries(), [1, 1]);
    assert!(
        fixture.spawn_command("run wordcount file://in /later", &uri).wait().unwrap().success()
    );
    assert_eq!(count_entries(), [0, 0]);
    assert_eq!(read_tree(&LocalFileSystem::GUARDED, &fixture.get_local_path("tmp")), Tree::new());
}

#[test]
fn job_on_another_cluster_removes_local_temporary_output_of_killed_job() {
    let (fixture, other_cluster) = (Fixture::with_input(b"to be\n"), MiniCluster::start().unwrap());
    let mut job = start_blocked_job(&fixture, &other_cluster.uri(), "-output file://to/out");
    job.kill().and_then(|()| job.wait()).unwrap();
    let count_entries = || fs::read_dir(fixture.get_local_path("to")).unwrap().count();
    assert_eq!(count_entries(), 1);
    fixture.run_command("run wordcount /in /later");
    assert_eq!(count_entries(), 0);
}

#[test]
fn job_chain_killed_at_each_call_leaves_old_or_new_output() {
    let fixture = Fixture::with_input(b"to be or not to be\n");
    let [(fs, directory, uri), _] = fixture.list_destinations();
    fixture.kill_job(fs, &directory, &uri, "run grep /in $OUT be --overwrite", Fault::KillCommand);
}

#[test]
fn streaming_job_killed_at_each_call_leaves_old_or_new_output() {
    let fixture = Fixture::with_input(b"to be or not to be\n");
    let [(fs, directory, uri), _] = fixture.list_destinations();
    let line = "streaming -input /in -output $OUT -mapper cat -reducer cat --overwrite";
    fixture.kill_job(fs, &directory, &uri, line, Fault::KillCommand);
}

#[test]
fn server_killed_during_upload_leaves_no_visible_file() {
    let directory = TempDir::new().unwrap();
    let start_server = || {
        // With one entry per listing page, the search for temporary files needs several pages.
        let server =
            ServerProcess::start_cluster(directory.path(), "--datanodes 1 -Ddfs.ls.limit=1");
        let fs: Box<dyn FileSystem> = Box::new(server.connect_client());
        (server, fs)
    };
    let (server, fs) = start_server();
    fs.mkdirs("/to/.!", 0o755).unwrap();
    let request = "PUT /to/out?op=CREATE&data=true";
    let mut upload = send_webhdfs_head(server.get_http_address(), request, "", 100);
    upload.write_all(b"half").unwrap();
    wait_until(|| fs.list_directory("/to").unwrap().len() >= 2);
    drop(server);

    let (server, fs) = start_server();
    assert_eq!(remove_temporary(read_tree(&*fs, "/to")), Tree::from([(".!".into(), None)]));
    backdate_files(&*fs, "/to");
    let response =
        call_webhdfs(server.get_http_address(), "PUT /to/later?op=CREATE&data=true", b"x");
    assert_eq!(response.status, 201);
    assert_eq!(read_tree(&*fs, "/to").into_keys().collect::<Vec<_>>(), [".!", "later"]);
}
