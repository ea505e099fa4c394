//! Fuzzes the text parsers: settings, arguments, scenarios, traces and job histories.

use std::fs;
use std::path::Path;

use mini_dfs_client::glob::{self, NameGlob};
use mini_dfs_client::{AclEntry, XAttrEncoding};
use mini_dfs_config::Settings;
use mini_dfs_mapreduce::{JobReport, split_path_list, streaming};
use mini_dfs_sim::{BUILT_IN_SCENARIOS, ScenarioFile};

use crate::Parser;

const FILE_NAME: &str = "input";
/// The only allowed XInclude targets: the input file itself, and a missing file.
const INCLUDES: [&str; 2] = [r#"href="input""#, r#"href="missing""#];

pub const SETTINGS: Parser = Parser {
    run: |input| {
        let text = String::from_utf8_lossy(input).replace('\0', "");
        let allowed_include_count: usize =
            INCLUDES.iter().map(|href| text.matches(href).count()).sum();
        let mut settings = Settings::default();
        if text.matches("href").count() == allowed_include_count
            && with_temporary_file(input, |path| settings.read_xml(path)).is_ok()
        {
            settings.expand_variables(|name| (name == "env.A").then(|| "a".into()));
            let _ = mini_dfs_namenode::Config::from_settings(&settings);
        }
    },
    seeds: || {
        let properties = r#"<property><name>dfs.blocksize</name><value>${a}m</value></property>
            <property name="a" value="1${env.B:-2}" final="true"/>
            <property><name>fs.trash.interval</name><value>&#49;<![CDATA[.5]]></value></property>
            <property name="hadoop.user.group.static.mapping.overrides" value="u=g,h;v=;"/>"#;
        let format_site_xml = |include: &str| {
            let declaration = r#"<?xml version="1.0" encoding="ISO-8859-1"?>"#;
            let include = format!("<xi:include {include}><xi:fallback/></xi:include>");
            format!("{declaration}<configuration>{properties}{include}</configuration>").into()
        };
        INCLUDES.map(format_site_xml).into()
    },
};

/// Globs, ACL specs, extended attribute values, path lists and streaming commands.
pub const ARGUMENTS: Parser = Parser {
    run: |input| {
        let input = String::from_utf8_lossy(input);
        let (text, name) = input.split_once('\n').unwrap_or((&input, "name"));
        let _ = NameGlob::new(text).map(|glob| glob.matches(name));
        let _ = (glob::parse_literal(text), XAttrEncoding::decode(text));
        let _ = (
            split_path_list(text),
            streaming::split_command(text),
            AclEntry::parse_list(text, false),
        );
        for entry in AclEntry::parse_list(text, true).into_iter().flatten() {
            assert_eq!(entry.to_string().parse::<AclEntry>().unwrap(), entry);
        }
    },
    seeds: || {
        let texts = [
            "{a,b{c,d}}*[^a-c]?\\*\nbcxyz*",
            "user:u:rw-,default:mask::r-x",
            "0x0a",
            "0sYQ==",
            "'a b'",
        ];
        texts.map(Vec::from).into()
    },
};

/// A line that starts with `!` is an override, as on the command line.
pub const SCENARIO: Parser = Parser {
    run: |input| {
        let text = String::from_utf8_lossy(input);
        // Skip inputs with keys that name files, or with escapes that could encode those keys.
        if ["trace", "topology", "history", "\\"].iter().any(|word| text.contains(word)) {
            return;
        }
        let (toml, overrides) = text.split_once("\n!").unwrap_or((&text, ""));
        let mut file = ScenarioFile::new(FILE_NAME, toml);
        for (key, value) in overrides.split("\n!").filter_map(|line| line.split_once('=')) {
            file.set(key, value);
        }
        // Limit the job count: a valid scenario with millions of jobs would exhaust time and
        // memory.
        if !text.contains("count") && !text.contains("sweep.workload") {
            let _ = file.set("workload.count", "3").experiment();
        }
    },
    seeds: || {
        let is_kept = |line: &&str| !line.starts_with('#') && !line.contains("count");
        let build_seed = |(_, text): (&str, &str)| {
            let lines: Vec<_> = text.lines().filter(is_kept).collect();
            format!("{}\n!sweep.network.nic=1Gbit,10MB", lines.join("\n")).into()
        };
        BUILT_IN_SCENARIOS.map(build_seed).into()
    },
};

/// A trace, optionally followed by a zero byte and a topology.
pub const TRACE: Parser = Parser {
    run: |input| {
        let mut parts = input.splitn(2, |&byte| byte == 0);
        let mut file = ScenarioFile::default();
        let _ = with_temporary_file(parts.next().unwrap_or_default(), |trace| {
            file.set_text("workload.trace", &trace.to_string_lossy());
            let Some(hosts) = parts.next() else { return file.experiment() };
            with_temporary_file(hosts, |hosts| {
                file.set_text("workload.topology", &hosts.to_string_lossy()).experiment()
            })
        });
    },
    seeds: || {
        let task = r#"[{"inputBytes":9,"preferredLocations":[{"layers":["r","h\\.1"]}],"attempts":
            [{"result":"SUCCESS","hostName":"/r/h","startTime":1,"finishTime":5,"hdfsBytesRead":9,
            "hdfsBytesWritten":-1,"reduceShuffleBytes":4}]}]"#;
        let job =
            format!(r#"{{"jobID":"j","submitTime":1,"mapTasks":{task},"reduceTasks":{task}}}"#);
        let hosts = r#"{"name":"","children":[{"name":"r","children":[{"name":"h.1"}]}]}"#;
        let swim = "job0\t49\t49\t740773\t2339561\t627471\njob1\t101\t52\t0\t0\t1\n";
        vec![format!("{job}{job}\0{hosts}").into(), job.into(), swim.into()]
    },
};

pub const HISTORY: Parser = Parser {
    run: |input| {
        let mut scenario = ScenarioFile::default();
        if let Ok(report) = JobReport::from_json(input) {
            let _ = scenario.replay_job(&report).map(|scenario| scenario.experiment());
        }
    },
    seeds: || vec![create_history_seed()],
};

fn create_history_seed() -> Vec<u8> {
    use mini_dfs_scheduler::TaskKind::{Map, Reduce};
    use serde_json::json;

    let build_attempt = |kind| {
        json!({"id": "a", "kind": kind, "task": 0, "host": {"name": "h", "rack": "r"},
            "start_s": 0.1, "end_s": 0.5, "counters": mini_dfs_mapreduce::Counters::default()})
    };
    let mut report = json!(JobReport::default());
    report["version"] = json!(1);
    report["threads"] = json!(2);
    report["splits"] = json!([mini_dfs_mapreduce::Split::default()]);
    report["attempts"] = json!([build_attempt(Map), build_attempt(Reduce)]);
    let history = report.to_string().into_bytes();
    JobReport::from_json(&history).unwrap();
    history
}

fn with_temporary_file<T>(bytes: &[u8], read_file: impl FnOnce(&Path) -> T) -> T {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(FILE_NAME);
    fs::write(&path, bytes).unwrap();
    read_file(&path)
}
