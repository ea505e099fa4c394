//! End-to-end tests of `mini-dfs sim`.

#![allow(clippy::unwrap_used)]

mod common;

use std::fs;
use std::io::Write;
use std::process::Command;

use common::{BINARY, CommandOutput, run_command, with_block_size, write_file_with};
use flate2::write::GzEncoder;
use mini_dfs::MiniCluster;
use mini_dfs::mapreduce::scheduler::policy;
use mini_dfs::mapreduce::{History, JobReport, wordcount};
use mini_dfs::sim::BUILT_IN_SCENARIOS;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A temporary working directory in which to run the command.
struct Fixture(TempDir);

impl Fixture {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write_file(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::write(self.0.path().join(name), bytes).unwrap();
        self
    }

    fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn run_command(&self, arguments: &str) -> CommandOutput {
        let mut command = Command::new(BINARY);
        run_command(command.arg("sim").args(arguments.split_whitespace()).current_dir(&self.0))
    }

    #[track_caller]
    fn run_ok(&self, arguments: &str) -> String {
        self.run_command(arguments).expect_success()
    }

    #[track_caller]
    fn collect_runs(&self, arguments: &str) -> Vec<Value> {
        let json: Value =
            serde_json::from_str(&self.run_ok(&format!("{arguments} --json"))).unwrap();
        json["runs"].as_array().unwrap().clone()
    }

    #[track_caller]
    fn assert_fails(&self, arguments: &str, fragments: &[&str]) {
        let CommandOutput { exit_code, stdout, stderr: error, .. } = self.run_command(arguments);
        assert_eq!((exit_code, stdout.len()), (Some(1), 0), "{arguments}: {error}");
        assert!(fragments.iter().all(|fragment| error.contains(fragment)), "{arguments}: {error}");
    }
}

fn get_number(run: &Value, pointer: &str) -> f64 {
    run.pointer(pointer).and_then(Value::as_f64).unwrap()
}

fn get_mean_job_s(run: &Value) -> f64 {
    get_number(run, "/job_time_s/mean")
}

fn get_local_fraction(run: &Value) -> f64 {
    get_number(run, "/node_local") / get_number(run, "/maps")
}

#[test]
fn default_run_compares_every_policy() {
    let table = Fixture::new().run_ok("");
    assert!(policy::NAMES.iter().all(|name| table.contains(&format!("\n {name} "))), "{table}");
}

#[test]
fn outputs_are_independent_of_thread_count() {
    let fixture = Fixture::new();
    fixture.write_file(
        "s.toml",
        r#"
        seeds = 2
        cluster = { nodes = 12, racks = 3, dead_after = "5s" }
        scheduler = { speculation = "hadoop", queues = [{ name = "a" }, { name = "b", weight = 3 }] }
        stragglers.chance = "5%"
        tasks.failure_chance = "5%"
        failures = [{ at = "8s", rack = "/rack2", down_for = "20s" }]
        workload.jobs = [{ maps = 15, shuffle = "2GiB", output = "1GiB", count = 3, every = "2s" }]
        sweep.cluster.heartbeat = ["0s", "1s"]
        "#,
    );
    let read_outputs = |options: &str| {
        let json =
            fixture.run_ok(&format!("s.toml --json --html h --jobs-csv j --tasks-csv t {options}"));
        [json, fixture.read_file("h"), fixture.read_file("j"), fixture.read_file("t")]
    };
    let single_threaded = read_outputs("--threads 1");
    assert!(single_threaded == read_outputs("--threads 5"));
    assert!(single_threaded[3] != read_outputs("--seed 9 --seeds 2")[3]);
    assert_eq!(single_threaded[2].lines().count(), 1 + 2 * 2 * 6 * 3);
}

#[test]
fn policies_run_identical_workloads() {
    let fixture = Fixture::new();
    fixture.run_ok(
        "--policy random,matching -D workload.count=12 -D storage.block_size=1MiB --jobs-csv j",
    );
    let csv = fixture.read_file("j");
    let list_jobs = |policy: &str| -> Vec<String> {
        let rows = csv.lines().map(|row| Vec::from_iter(row.split(',')));
        // Columns: job name, arrival time and map count.
        rows.filter(|row| row[0] == policy).map(|row| [row[2], row[4], row[8]].join(" ")).collect()
    };
    assert_eq!((list_jobs("random").len(), list_jobs("random")), (12, list_jobs("matching")));
}

#[test]
fn built_in_scenarios_produce_their_described_effects() {
    let fixture = Fixture::new();
    for (name, _) in BUILT_IN_SCENARIOS {
        let runs =
            |options: &str| fixture.collect_runs(&format!("{name} --seed 1 --html h {options}"));
        match name {
            "default" => assert_eq!(runs("-D workload.count=5 --policy spark").len(), 1),
            "delay-by-job-size" => {
                let runs = runs("-D workload.count=10");
                let get_small_job_locality =
                    |run: &Value| get_local_fraction(&run["by_job_size"][0]);
                assert!(
                    get_small_job_locality(&runs[0]) < 0.5
                        && get_small_job_locality(&runs[5]) == 1.0
                );
            }
            "sticky-slots" => {
                let runs = runs("--sweep workload.jobs.0.count=2,20");
                assert!(get_local_fraction(&runs[2]) < get_local_fraction(&runs[0]) - 0.1);
                assert!(get_local_fraction(&runs[3]) > 0.95);
            }
            "replication" => {
                let runs = runs("-D workload.count=20 --policy locality-first");
                assert!(runs.is_sorted_by(|a, b| get_local_fraction(a) < get_local_fraction(b)));
            }
            "network-speed" => {
                let runs = runs("-D workload.count=3 --policy delay,random");
                assert!(get_mean_job_s(&runs[1]) > 2.0 * get_mean_job_s(&runs[0]));
                assert!(get_mean_job_s(&runs[11]) < 1.1 * get_mean_job_s(&runs[10]));
            }
            "stragglers" => {
                let runs = runs("-D workload.count=3 -D stragglers.chance=2%");
                assert!(
                    runs[1..]
                        .iter()
                        .all(|run| get_mean_job_s(run) < 0.7 * get_mean_job_s(&runs[0]))
                );
            }
            "rack-loss" => {
                let runs = runs("-D workload.count=6 --policy delay");
                assert!(get_number(&runs[1], "/rerun_maps") > 0.0);
                assert!(get_number(&runs[1], "/repair_bytes") > 0.0);
                assert!(
                    get_mean_job_s(&runs[1]) > get_mean_job_s(&runs[0])
                        && runs[1]["failed_jobs"] == 0
                );
            }
            _ => panic!("{name} has no test"),
        }
        assert!(fixture.read_file("h").contains("<svg"));
    }
}

#[test]
fn single_map_time_is_set_by_its_bottleneck() {
    let fixture = Fixture::new();
    let get_time_s = |job: &str, settings: &str| {
        fixture.write_file("s.toml", format!("workload.jobs = [{{ {job} }}]"));
        let common_options = "-D cluster.heartbeat=0s -D tasks.variation=0 --policy locality-first";
        (get_mean_job_s(&fixture.collect_runs(&format!("s.toml {common_options} {settings}"))[0])
            * 1e3)
            .round()
            / 1e3
    };
    assert_eq!(get_time_s("input = '100MB'", ""), 1.0 + 100.0 / 50.0);
    assert_eq!(get_time_s("input = '100MB'", "-D cluster.disk=10MB/s"), 1.0 + 100.0 / 10.0);
    // Only the output crosses the uplink, so the input size does not affect the time.
    let writing_job = "input = '100MB', output = '10MB'";
    assert_eq!(get_time_s(writing_job, "-D network.uplink=1MB/s"), 1.0 + 10.0 / 1.0);
    assert_eq!(get_time_s(writing_job, "-D tasks.job_overhead=4s"), 4.0 + 1.0 + 100.0 / 50.0);
}

#[test]
fn fairness_and_time_ratio_account_for_slow_and_failed_jobs() {
    let fixture = Fixture::new();
    let workload_options =
        "-D workload.jobs=[{maps=200},{maps=1,at='900s'}] -D network.nic=100Mbit";
    let runs = fixture.collect_runs(&format!("{workload_options} --policy random,delay"));
    assert!(get_number(&runs[0], "/fairness") < get_number(&runs[1], "/fairness"));

    let failure_options = "-D workload.jobs=[{maps=2,count=30}] --sweep tasks.failure_chance=0,60%";
    let json = fixture.run_ok(&format!("{failure_options} --policy delay --json"));
    let json: Value = serde_json::from_str(&json).unwrap();
    assert!(json["summary"][1]["job_time_mean_ratio"].is_null());
}

#[test]
fn empty_map_is_node_local_and_multi_year_map_completes() {
    let fixture = Fixture::new();
    assert_eq!(
        fixture.collect_runs("-D workload.jobs=[{input=0}] --policy random")[0]["node_local"],
        1
    );
    let slow_map_options =
        "-D workload.jobs=[{maps=1}] -D tasks.map_rate=1B/s -D scheduler.speculation=hadoop";
    assert!(
        get_mean_job_s(&fixture.collect_runs(&format!("{slow_map_options} --policy delay"))[0])
            > 1e8
    );
}

#[test]
fn invalid_input_reports_location_and_cause() {
    let fixture = Fixture::new();
    for (text, fragments) in [
        ("[cluster]\nnodse = 5", ["s.toml:2:1", "unknown key `nodse`"]),
        ("[network]\nnic = \"10Gb\"", ["s.toml:2:7", "such as \"10Gbit\""]),
        ("[cluster]\nnodes = 4\nracks = 9", ["s.toml:3:9", "1 to 4 racks for 4 nodes, found 9"]),
        ("cluster.nodes = 2", ["storage.replication", "3 exceeds the number of nodes, 2"]),
        ("titel = 'x'", ["s.toml:1:1: unknown key `titel`", "`failures`, `title`"]),
        ("[sweep]\ndelay.wait = [\"1s\", 3]", ["s.toml:2:21", "expected a time"]),
        ("failures = [{ at = '1s', host = 'x' }]", ["s.toml:1:33", "no host is named \"x\""]),
        ("sweep.delay.wait = ['1s']\ncases.a.delay.wait = '2s'", ["s.toml:1:21", "is swept"]),
        ("delay = { skips = 5, wait = '1s' }", ["s.toml:1:29", "mutually exclusive"]),
        ("[cluster\n", ["s.toml:1:9", "expected `]`"]),
    ] {
        fixture.write_file("s.toml", text).assert_fails("s.toml", &fragments);
    }
    fixture.assert_fails("-D delay.wiat=1s", &["delay.wiat=1s", "unknown key `wiat`"]);
    fixture.assert_fails(
        "sticky-slots -D workload.jobs=[{maps=2}]",
        &["workload.jobs.0.count is swept"],
    );
    fixture.assert_fails("--policy dealy", &["no policy is named \"dealy\"", "matching"]);
    fixture.assert_fails("stragglres", &["no such file", "stragglers"]);
    fixture.write_file("t.tsv", "a\t0\t0\t1\t0\t0\nb\t1\t1\tlots\t0\t0\n");
    fixture.assert_fails("--trace t.tsv", &["t.tsv: line 2: input bytes", "\"lots\""]);
    fixture.write_file("t.json", "{\"jobID\": \"a\",\n\"submitTime\": true}");
    fixture.assert_fails("--trace t.json", &["t.json: job 1", "line 2"]);
    fixture.assert_fails("--job t.json", &["t.json: not a mini-dfs job history"]);
    fixture.write_file("s.toml", "").assert_fails("s.toml --html s.toml", &["already an input"]);
}

#[test]
fn stalled_run_reports_cause_and_preserves_existing_output() {
    let fixture = Fixture::new();
    fixture.write_file("old.html", "kept").write_file(
        "s.toml",
        "cluster.nodes = 4\nworkload.jobs = [{ name = 'scan', maps = 500 }]\n\
         failures = [{ at = '10s', rack = '/rack1' }]",
    );
    let fragments = ["policy delay, seed 1", "cannot finish", "\"scan\"", "every host has stopped"];
    fixture.assert_fails("s.toml --policy delay --html old.html", &fragments);
    assert_eq!(fixture.read_file("old.html"), "kept");
}

#[test]
fn rumen_trace_supplies_hosts_replicas_and_run_times() {
    let fixture = Fixture::new();
    let build_rack = |name, hosts: [&str; 2]| json!({ "name": name, "children": hosts.map(|host| json!({ "name": host })) });
    let racks = [build_rack("r1", ["a", "b"]), build_rack("r2", ["c", "d"])];
    fixture.write_file("topology.json", json!({ "name": "<root>", "children": racks }).to_string());
    let attempt =
        json!({ "result": "SUCCESS", "startTime": 0, "finishTime": 40_000, "hdfsBytesRead": 1000 });
    let map_task =
        json!({ "attempts": [attempt], "preferredLocations": [{ "layers": ["r2", "d"] }] });
    let job = json!({ "jobID": "j", "submitTime": 5, "mapTasks": [map_task] });
    let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::default());
    writeln!(gzip, "{job}\n{job}").unwrap();
    fixture.write_file("trace.gz", gzip.finish().unwrap());

    let common_options =
        "-D cluster.heartbeat=0s -D tasks.variation=0 --policy delay --tasks-csv t";
    let run = &fixture
        .collect_runs(&format!("--trace trace.gz --topology topology.json {common_options}"))[0];
    assert_eq!((&run["nodes"], &run["node_local"]), (&json!(4), &json!(2)));
    assert!((get_mean_job_s(run) - 40.0).abs() < 1e-6);
    assert_eq!(fixture.read_file("t").matches(",d,/r2,").count(), 2);
}

#[test]
fn names_are_escaped_in_html_and_csv() {
    let fixture = Fixture::new();
    fixture
        .write_file("s.toml", "title = '<script>'\nworkload.jobs = [{ name = '=1+1', maps = 1 }]");
    fixture.run_ok("s.toml --html h --jobs-csv j");
    assert!(
        !fixture.read_file("h").contains("<script") && fixture.read_file("j").contains(",'=1+1,")
    );
}

#[test]
fn finished_job_is_replayed_by_id() {
    let cluster = MiniCluster::start().unwrap();
    let client = cluster.client().unwrap();
    write_file_with(&client, "/in", b"one two\n".repeat(512), &with_block_size(1024));
    let job = wordcount::job().input("/in").output("/out").run(&client).unwrap();
    assert_eq!(
        History::new(&client, &Default::default()).unwrap().list_job_ids().unwrap(),
        [&*job.id]
    );

    let (fixture, fs) = (Fixture::new(), cluster.uri());
    let run =
        &fixture.collect_runs(&format!("--job {} --fs {fs} --scale 2.5 --nodes 200", job.id))[0];
    let actual = ["nodes", "maps", "input_bytes"].map(|key| run[key].as_u64().unwrap());
    assert_eq!(actual, [200, 10, 10240]);
    fixture.assert_fails(&format!("--job job_1_0001 --fs {fs}"), &["job_1_0001"]);
}

#[test]
fn history_replay_scales_with_input_and_slots() {
    let counters = json!({ "built_in": { "REDUCE_SHUFFLE_BYTES": 900 }, "custom": {} });
    let build_attempt = |kind, task, start_s, end_s| {
        json!({ "id": "", "kind": kind, "task": task, "host": { "name": "", "rack": "" },
                "start_s": start_s, "end_s": end_s, "counters": counters })
    };
    let split = json!({ "path": "/in", "start": 0, "length": 1000, "hosts": [] });
    let mut history = json!(JobReport::default());
    let fields = json!({
        "version": 1, "threads": 2, "reducers": 1, "elapsed_s": 8, "counters": counters,
        "splits": [split, split],
        "attempts": [
            build_attempt("map", 0, 1, 5),
            build_attempt("map", 1, 1, 5),
            build_attempt("reduce", 0, 5, 8),
        ],
    });
    history.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let fixture = Fixture::new();
    fixture.write_file("job.json", history.to_string());
    let get_time_s = |options: &str| {
        get_mean_job_s(
            &fixture.collect_runs(&format!("--job job.json --policy locality-first {options}"))[0],
        )
        .round()
    };
    assert_eq!(get_time_s(""), 8.0);
    assert_eq!(get_time_s("--scale 10"), 1.0 + 40.0 + 30.0);
    assert_eq!(get_time_s("--scale 10 -D cluster.map_slots=4"), 1.0 + 20.0 + 30.0);
    assert_eq!(get_time_s("--scale 10 --nodes 200"), 1.0 + 4.0 + 30.0);

    history["failure"] = "out of disk".into();
    fixture
        .write_file("job.json", history.to_string())
        .assert_fails("--job job.json", &["out of disk"]);
}
