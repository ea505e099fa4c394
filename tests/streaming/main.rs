//! End-to-end tests of `streaming` and `jobs`. `tests/interop/jobs` compares them with Hadoop;
//! these tests cover what that cannot: failures, signals and intentional deviations.

#![allow(clippy::unwrap_used)]

#[path = "../common/mod.rs"]
mod common;
mod history;
mod job_settings;
mod sequence_files;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use common::{BINARY, assert_contains, list_names, run_command, wait_until};
use mini_dfs::MiniCluster;
use mini_dfs::client::Client;
use rustix::fs::{Mode, OFlags, fcntl_setfl, open};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

const ONE_ATTEMPT: &str = "-Dmapreduce.map.maxattempts=1 -Dmapreduce.job.maps=1";
const COMPARATOR_OPTIONS: &str = "-Dmapred.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator \
                       -Dmapreduce.partition.keycomparator.options";

/// A temporary working directory, and a cluster that contains the file `/in`.
struct Fixture {
    directory: TempDir,
    client: Client,
    cluster: MiniCluster,
}

impl Fixture {
    fn with_input(input: &str) -> Self {
        let (cluster, client) = common::start_cluster(3, 1);
        common::write_file(&client, "/in", input);
        let fixture = Self { directory: TempDir::new().unwrap(), client, cluster };
        fs::create_dir(fixture.get_local_path("tmpdir")).unwrap();
        fixture
    }

    fn get_local_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn write_file(&self, name: &str, text: &str) -> &Self {
        fs::write(self.get_local_path(name), text).unwrap();
        self
    }

    /// Creates a shell command for `line`. `$M` is the binary, and `$WORK_DIR` the working
    /// directory.
    fn create_command(&self, line: &str) -> Command {
        let mut shell = Command::new("/bin/sh");
        shell.arg("-c").arg(format!("exec 2>&1 {line}")).current_dir(&self.directory);
        shell
            .env("M", BINARY)
            .env("WORK_DIR", self.directory.path())
            .env("TMPDIR", self.get_local_path("tmpdir"));
        shell.env("MINI_DFS_FS", self.cluster.uri()).env_remove("HADOOP_HOME");
        shell
    }

    /// Runs `line` and returns its output. Asserts that it exits with `exit_code` and prints each
    /// of `expected`.
    #[track_caller]
    fn run_shell(&self, line: &str, exit_code: i32, expected: &[&str]) -> String {
        let output = run_command(&mut self.create_command(line));
        assert_eq!(output.exit_code, Some(exit_code), "{line}\n{}", output.stdout);
        for fragment in expected {
            assert_contains(&output.stdout, fragment);
        }
        output.stdout
    }

    #[track_caller]
    fn run_streaming(&self, options: &str, exit_code: i32, expected: &[&str]) -> String {
        self.run_shell(&format_streaming_command(options), exit_code, expected)
    }

    fn read_output(&self) -> String {
        self.run_shell("$M cat '/out/part-*'", 0, &[])
    }

    fn list_names(&self, directory: &str) -> Vec<String> {
        list_names(&self.client, directory)
    }

    #[track_caller]
    fn assert_no_leftover_files(&self, names: &[&str]) {
        assert_eq!(self.list_names("/"), names);
        let staging_directory = common::get_staging_directory(&self.client);
        assert_eq!(self.list_names(&staging_directory), [""; 0]);
        assert_eq!(fs::read_dir(self.get_local_path("tmpdir")).unwrap().count(), 0);
    }

    /// Starts a job and waits until its mapper and the mapper's child process hang. The returned
    /// FIFO reaches EOF when both have exited.
    fn start_hanging_job(&self) -> (Child, File) {
        self.run_shell("mkfifo alive", 0, &[]);
        self.write_file(
            "hang",
            "exec 3>$WORK_DIR/alive; trap '' INT TERM; sleep 600 & touch $WORK_DIR/started; wait\n",
        );
        let line = format!("$M streaming {ONE_ATTEMPT} -input /in -output /hung -mapper ./hang");
        let liveness_fifo =
            open(self.get_local_path("alive"), OFlags::RDONLY | OFlags::NONBLOCK, Mode::empty())
                .unwrap();
        let mut job = self.create_command(&line).stdout(Stdio::null()).spawn().unwrap();
        wait_until(|| {
            assert_eq!(job.try_wait().unwrap(), None);
            self.get_local_path("started").exists()
        });
        fcntl_setfl(&liveness_fifo, OFlags::empty()).unwrap();
        (job, liveness_fifo.into())
    }
}

fn format_streaming_command(options: &str) -> String {
    format!("$M streaming {options} -input /in -output /out --overwrite")
}

fn generate_lines(line_count: u32) -> String {
    (0..line_count).map(|number| format!("{number}\n")).collect()
}

#[test]
fn job_logs_in_hadoop_format_and_is_recorded_in_history() {
    let fixture = Fixture::with_input("b\na\nb\n");
    fixture.write_file(
        "m",
        "echo reporter:status:busy >&2; echo reporter:counter:G,n,2 >&2; seq 30 >&2; cat\n",
    );
    let log = fixture.run_streaming(
        "-Dmapred.job.name=tally -Dmapreduce.misspelt=1 -Dmine=1 -mapper ./m -reducer 'uniq -c'",
        0,
        &[
            " INFO mapreduce.Job: Running job: job_",
            " INFO mapreduce.Job:  map 100% reduce 100%\n",
            "\n\tG\n\t\tn=4\n",
            " INFO streaming.StreamJob: Output directory: /out\n",
            "mapreduce.misspelt had no effect",
        ],
    );
    assert!(!log.contains("mine"), "{log}");
    assert_eq!(fixture.read_output().split_whitespace().collect::<Vec<_>>(), ["1", "a", "2", "b"]);
    fixture.assert_no_leftover_files(&["in", "out", "tmp"]);

    fixture.run_shell("$M jobs", 0, &["SUCCEEDED", "tally"]);
    let expected_details =
        ["mapreduce.job.name", "/in ", "node-local", "busy", "n=4", "10 earlier lines", "    30\n"];
    fixture.run_shell("$M jobs last", 0, &expected_details);
    let job: serde_json::Value =
        serde_json::from_str(&fixture.run_shell("$M jobs last --json", 0, &[])).unwrap();
    let attempt = job["attempts"][0]["id"].as_str().unwrap();
    assert_eq!(fixture.run_shell(&format!("$M jobs {attempt}"), 0, &[]), generate_lines(31)[2..]);
    fixture.run_shell("$M jobs job_1_0001", 1, &["no finished job job_1_0001"]);
}

#[test]
fn failed_attempt_is_retried_and_its_output_discarded() {
    let fixture = Fixture::with_input("a\n");
    let script =
        "cat; echo reporter:counter:G,n,1 >&2; case $mapred_task_id in *_[01]) exit 9; esac\n";
    fixture.write_file("flaky", script);
    let counters = ["Failed map tasks=2", "Failed reduce tasks=2", "\t\tn=2\n"];
    fixture.run_streaming("-Dmapreduce.job.maps=1 -mapper ./flaky -reducer ./flaky", 0, &counters);
    assert_eq!(fixture.read_output(), "a\t\n");
}

#[test]
fn failed_job_reports_stderr_tail() {
    let fixture = Fixture::with_input("a\n");
    fixture.write_file("m", "seq 100000 >&2; printf 'final line' >&2; exit 3\n");
    let expected =
        ["failed with code 3", "    100000\n    final line\n", "Streaming Command Failed!"];
    let log = fixture.run_streaming("-Dmapreduce.job.maps=1 -mapper ./m", 1, &expected);
    assert_eq!(log.matches("Status : FAILED").count(), 4);
    assert!(log.len() < 10_000);
    fixture.assert_no_leftover_files(&["in", "tmp"]);
    fixture.run_shell("$M jobs last", 0, &["FAILED", "final line"]);
}

#[test]
fn common_user_errors_are_diagnosed_without_retry() {
    let fixture = Fixture::with_input("a\n");
    fixture.write_file("crlf.py", "#!/usr/bin/env python3\r\nprint()\r\n");
    fixture.write_file("crlf.sh", "cat\r\n").write_file("bare.py", "import (\n");
    fixture.write_file("bom.sh", "\u{feff}#!/bin/sh\nexit 1\n");
    fixture
        .write_file("by-env", "#!/usr/bin/env -S python0 -u\n")
        .write_file("by-path", "#!/no/perl -w\n");
    for (options, cause) in [
        ("-mapper crlf.py", "crlf.py has CRLF line endings"),
        ("-mapper 'sh -e crlf.sh'", "crlf.sh has CRLF line endings"),
        ("-mapper bom.sh", "byte-order mark"),
        ("-mapper bare.py", "has no #! line"),
        ("-mapper by-env", "the interpreter python0"),
        ("-mapper by-path", "the interpreter /no/perl"),
        ("-mapper 'python0 bare.py'", "python0 not found in the task's working directory or PATH"),
        ("-mapper cat -D a=b", "Unrecognized option: -D; it is a generic option"),
        ("-input /in -Da=b", "put it before -input"),
        ("-mapper org.apache.hadoop.mapred.lib.InverseMapper", "Java classes are not supported"),
        ("-io typedbytes", "text or keyonlytext"),
        ("-cmdenv A", "NAME=VALUE"),
        ("-mapper ''", "expected a command"),
    ] {
        let log = fixture.run_streaming(&format!("-Dmapreduce.job.maps=1 {options}"), 1, &[cause]);
        assert!(log.matches("Status : FAILED").count() <= 1, "{log}");
    }
}

#[test]
fn command_may_interleave_reads_and_writes() {
    let fixture = Fixture::with_input(&generate_lines(400_000));
    let mapper =
        "-mapper \"sh -c 'seq 300000; head -c 5000000 /dev/zero >&2; wc -l'\" -reducer 'tail -n1'";
    fixture.run_streaming(&format!("{ONE_ATTEMPT} {mapper}"), 0, &["Map output records=300001"]);
    let head_options = format!("{ONE_ATTEMPT} -mapper 'head -n1'");
    fixture.run_streaming(&head_options, 1, &["exited without reading all its input"]);
    fixture.run_streaming(
        &format!("-Dstream.minRecWrittenToEnableSkip_=0 {head_options}"),
        0,
        &["input records=400000"],
    );
    assert_eq!(fixture.read_output(), "0\t\n");
}

#[test]
fn hung_command_times_out() {
    let fixture = Fixture::with_input(&generate_lines(300_000));
    let options = format!("{ONE_ATTEMPT} -Dmapreduce.task.timeout=100");
    for mapper in ["sleep 600", "sh -c 'exec >&- 2>&-; sleep 600'"] {
        fixture.run_streaming(
            &format!("{options} -mapper \"{mapper}\""),
            1,
            &["Timed out after 0.1 secs"],
        );
    }
    let orphan_mapper = "-mapper \"sh -c 'sleep 600 &'\"";
    fixture.run_streaming(
        &format!("-Dmapreduce.task.timeout=1000 {orphan_mapper}"),
        1,
        &["holds its output open"],
    );
}

#[test]
fn output_line_over_memory_limit_fails_task() {
    let options = format!("{ONE_ATTEMPT} -Dminidfs.job.memory=16m -mapper 'cat /dev/zero'");
    Fixture::with_input("a\n").run_streaming(
        &options,
        1,
        &["output line exceeds the limit of 16777216 bytes"],
    );
}

#[test]
fn interrupt_kills_children_and_removes_temporary_files() {
    let fixture = Fixture::with_input("a\n");
    let (mut job, liveness_fifo) = fixture.start_hanging_job();
    kill_process(Pid::from_child(&job), Signal::INT).unwrap();
    assert_eq!(job.wait().unwrap().code(), Some(6));
    assert_eq!(io::read_to_string(liveness_fifo).unwrap(), "");
    fixture.assert_no_leftover_files(&["in", "tmp"]);
}

#[test]
fn sigkill_terminates_children_and_next_job_cleans_up() {
    let fixture = Fixture::with_input("a\n");
    let (mut job, liveness_fifo) = fixture.start_hanging_job();
    fixture.run_streaming("", 0, &[]);
    let temporary_directory =
        fixture.list_names("/").into_iter().find(|name| name.starts_with("_temporary")).unwrap();
    job.kill().unwrap();
    job.wait().unwrap();
    assert_eq!(io::read_to_string(liveness_fifo).unwrap(), "");

    // Simulates a kill while the job was replacing an existing output.
    fixture.client.mkdirs(&format!("/{temporary_directory}/replaced/old")).unwrap();
    fixture.run_streaming("", 0, &[]);
    fixture.assert_no_leftover_files(&["hung", "in", "out", "tmp"]);
    assert_eq!(fixture.list_names("/hung"), ["old"]);
    let id = temporary_directory.trim_start_matches("_temporary.");
    fixture.run_shell(&format!("$M jobs {id}"), 0, &["the job process was killed"]);
}

#[test]
fn replaced_output_is_not_restored_after_kill_following_commit() {
    let fixture = Fixture::with_input("a\n");
    let (mut job, _liveness_fifo) = fixture.start_hanging_job();
    let temporary_directory =
        fixture.list_names("/").into_iter().find(|name| name.starts_with("_temporary")).unwrap();
    job.kill().unwrap();
    job.wait().unwrap();
    fixture.client.delete(&format!("/{temporary_directory}/output"), true).unwrap();
    fixture.client.mkdirs(&format!("/{temporary_directory}/replaced/part-r-00001")).unwrap();
    fixture.run_streaming("", 0, &[]);
    fixture.assert_no_leftover_files(&["in", "out", "tmp"]);
}

#[test]
fn only_one_speculative_attempt_commits() {
    let fixture = Fixture::with_input("a\nb\nc\nd\n");
    let script = "cat; echo reporter:counter:G,n,1 >&2\n\
                  echo | $M put - $mapreduce_task_output_dir/extra/$mapred_task_id\n\
                  case $mapred_task_id in *000000_0) exec sleep 600; esac\n";
    fixture.write_file("slow", &format!("$M mkdir -p $mapreduce_task_output_dir/extra\n{script}"));
    let options =
        "-Dmapreduce.map.speculative=true -Dminidfs.job.threads=2 -mapper ./slow -reducer NONE";
    fixture.run_streaming(options, 0, &["Killed map tasks=1", "\t\tn=2\n", "Map output records=4"]);
    assert_eq!(fixture.read_output(), "a\t\nb\t\nc\t\nd\t\n");
    let side_outputs = fixture.list_names("/out/extra");
    assert!(
        matches!(&side_outputs[..], [a, b] if a.ends_with("000000_1") && b.contains("000001_")),
        "{side_outputs:?}"
    );
    fixture.run_shell("$M jobs last", 0, &["KILLED"]);
}

#[test]
fn combiner_runs_on_every_spill_and_may_emit_unsorted_keys() {
    let fixture = Fixture::with_input(&generate_lines(90_000));
    fixture.write_file(
        "sum",
        "awk '{ n[$1] += $2 } END { for (k in n) print k \"\\t\" n[k] }' | sort -r\n",
    );
    let options = format!(
        "-Dmapreduce.task.io.sort.mb=1 {COMPARATOR_OPTIONS}=-n -mapper \"awk '{{print \\$1 % 12 \\\"\\t1\\\"}}'\""
    );
    let log = fixture.run_streaming(
        &format!("{options} -combiner ./sum"),
        0,
        &["Combine input records=90000"],
    );
    let output = fixture.read_output();
    let pairs = output.lines().map(|line| line.split_once('\t').unwrap());
    let pairs: Vec<(u32, u32)> =
        pairs.map(|(key, count)| (key.parse().unwrap(), count.parse().unwrap())).collect();
    assert!(pairs.len() >= 4 * 12 && pairs.is_sorted_by_key(|pair| pair.0), "{log}");
    for key in pairs.chunk_by(|a, b| a.0 == b.0) {
        assert_eq!(key.iter().map(|pair| pair.1).sum::<u32>(), 7500);
    }
}

#[test]
fn options_that_hadoop_misparses_are_applied_as_given() {
    let fixture = Fixture::with_input("b::1\na::1\nc::2\n");
    let options =
        format!("-Dmap.output.key.field.separator=:: {COMPARATOR_OPTIONS}='-rn -k2,2' -mapper cat");
    fixture.run_streaming(&options, 0, &["Reduce input groups=3"]);
    assert_eq!(fixture.read_output(), "c::2\t\na::1\t\nb::1\t\n");

    fixture.write_file("one", "1\n").write_file("two", "2\n");
    let mapper = "-mapper \"sh -c 'cat [xy]; printenv A'\" -cmdenv 'A=a b' -reducer NONE";
    fixture.run_streaming(&format!("{ONE_ATTEMPT} -files one#x -files two#y {mapper}"), 0, &[]);
    assert_eq!(fixture.read_output(), "1\t\n2\t\na b\t\n");
}

#[test]
fn localization_preserves_source_mode_and_rejects_invalid_names() {
    let fixture = Fixture::with_input("a\n");
    fixture.write_file("m", "cat\n").write_file("not.zip", "text");
    let get_mode = || fs::metadata(fixture.get_local_path("m")).unwrap().permissions().mode();
    let original_mode = get_mode();
    fixture.run_streaming("-files m,tmpdir -mapper m", 0, &[]);
    assert_eq!(get_mode(), original_mode);
    fixture.run_streaming("-files m#../escaped", 5, &["must be a relative path"]);
    fixture.run_streaming("-files m,not.zip#m", 5, &["duplicate file name"]);
    fixture.run_streaming("-archives not.zip", 5, &["cannot ship not.zip"]);
    fixture.assert_no_leftover_files(&["in", "out", "tmp"]);
}

#[test]
fn files_written_by_tasks_are_not_shared() {
    let fixture = Fixture::with_input("a\nb\nc\nd\n");
    fixture.write_file("t", "old\n").write_file("m", "echo new >>t\n");
    for mapper in ["cat > t; cat t", "cat >>t; cat t"] {
        fixture.run_streaming(&format!("-mapper \"sh -c '{mapper}'\""), 0, &[]);
        assert_eq!(fixture.read_output(), "a\t\nb\t\nc\t\nd\t\n");
    }
    fixture.run_streaming("-files t -mapper ./m", 1, &[]);
}

#[test]
fn first_job_leaves_staging_root_writable_by_other_users() {
    let fixture = Fixture::with_input("a\n");
    fixture.run_streaming("", 0, &[]);
    fixture.run_shell("env HADOOP_USER_NAME=bob $M streaming -input /in -output /tmp/bob", 0, &[]);
    fixture.run_shell(
        "env HADOOP_USER_NAME=bob $M cat '/tmp/hadoop-yarn/staging/bob/.history/*'",
        0,
        &["/tmp/bob"],
    );
}

#[test]
fn yarn_engine_rejects_hadoop_symlink_to_mini_dfs() {
    let fixture = Fixture::with_input("");
    symlink(BINARY, fixture.get_local_path("hadoop")).unwrap();
    let line = "env PATH=$WORK_DIR $M streaming --engine yarn -input /in -output /out";
    fixture.run_shell(line, 1, &["links to mini-dfs are ignored"]);
}
