//! Job history: secret redaction, file permissions and retention limits.

use mini_dfs::Settings;
use mini_dfs::mapreduce::{Counter, History, JobReport};
use serde_json::{Value, json};

use crate::common::{read_text, write_file};
use crate::{Fixture, generate_lines};

const WEEK_MS: u64 = 7 * 24 * 60 * 60 * 1000;

impl Fixture {
    fn open_history(&self) -> History<'_> {
        History::new(&self.client, &Settings::default()).unwrap()
    }

    fn list_job_ids(&self) -> Vec<String> {
        self.open_history().list_job_ids().unwrap()
    }

    pub fn read_last_report(&self) -> JobReport {
        self.open_history().read_report(&self.list_job_ids()[0]).unwrap()
    }

    fn read_last_history_file(&self) -> String {
        let path = self.open_history().get_report_path(&self.list_job_ids()[0]);
        read_text(&self.client, &path)
    }

    /// Stores a report with `fields`, last modified at `modified_ms`.
    fn store_report(&self, id: &str, version: u32, modified_ms: u64, fields: Value) {
        let mut report = json!(JobReport::default());
        report["id"] = id.into();
        report.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let path = self.open_history().get_report_path(id);
        let text = format!(r#"{{"version":{version},{}"#, &report.to_string()[1..]);
        write_file(&self.client, &path, text);
        self.client.set_times(&path, Some(modified_ms), None).unwrap();
    }
}

#[test]
fn secrets_reach_tasks_but_are_redacted_from_history_and_logs() {
    let fixture = Fixture::with_input("a\n");
    fixture.write_file(
        "leak",
        "echo $fs_s3a_secret_key $API_TOKEN $DB_PASSWORD >$WORK_DIR/received\n\
         $M cat '/tmp/hadoop-yarn/staging/*/.staging/*/job.json' >$WORK_DIR/staged\n\
         env >&2; echo \"$@\" >&2; echo reporter:status:$API_TOKEN >&2; exit 1\n",
    );
    let line = "env INHERITED_SECRET=hunter-0 $M streaming -Dfs.s3a.secret.key=hunter-1 \
        '-Dcopy=Bearer ${fs.s3a.secret.key}' -Dmapreduce.map.env=DB_PASSWORD=hunter-2,LANG=C \
        -Dmirror=ftp://ann:hunter-3@host/ -Dpin=hunter-4 -Dmapreduce.job.redacted-properties=pin \
        -Dmapreduce.job.maps=1 -Dmapreduce.map.maxattempts=1 -input /in -output /out -verbose \
        -cmdenv API_TOKEN=hunter-5 -mapper './leak --password hunter-6 --api-key=hunter-7'";
    let log = fixture.run_shell(line, 1, &["API_TOKEN=<redacted>", "./leak --password <redacted>"]);
    assert_eq!(fixture.run_shell("cat received", 0, &[]), "hunter-1 hunter-5 hunter-2\n");
    let staged_text = fixture.run_shell("cat staged", 0, &["fs.s3a.secret.key"]);
    let job_details = fixture.run_shell("$M jobs last", 0, &["ftp://ann:<redacted>@host/"]);
    let rejected_command = "$M run wordcount s3a://id:hunter-8@bucket/in /out";
    let error = fixture.run_shell(rejected_command, 1, &["s3a://id:<redacted>@bucket"]);
    for text in [log, staged_text, job_details, error, fixture.read_last_history_file()] {
        assert!(!text.contains("hunter-"), "{text}");
    }
}

#[test]
fn secrets_in_version_1_report_are_redacted() {
    let fixture = Fixture::with_input("");
    let fields = json!({
        "name": "streaming: fetch --password=hunter-1",
        "settings": { "fs.s3a.secret.key": "hunter-2", "other": "visible" },
        "failure": "command: fetch --password=hunter-1; stderr: hunter-2",
    });
    fixture.store_report("job_1_0001", 1, 0, fields);
    for arguments in ["last", "last --json", "--json"] {
        let text =
            fixture.run_shell(&format!("$M jobs {arguments}"), 0, &["visible", "<redacted>"]);
        assert!(!text.contains("hunter-"), "{text}");
    }
}

#[test]
fn secrets_are_not_passed_on_hadoop_command_line() {
    let fixture = Fixture::with_input("");
    fixture.write_file(
        "hadoop",
        "#!/bin/sh\necho \"$@\" >arguments\n\
         while [ $1 != -conf ]; do shift; done; stat -c %a $2; cat $2\n",
    );
    fixture.run_shell("chmod +x hadoop", 0, &[]);
    let line = "env PATH=$WORK_DIR:$PATH $M streaming --engine yarn -Dminidfs.yarn.jar=streaming.jar \
        -Dfs.s3a.secret.key=hunter-1 -Dplain=1 -input /in -output /out -cmdenv API_TOKEN=hunter-2";
    fixture.run_shell(line, 0, &["\n600\n", "<value>hunter-1</value>", "<value>hunter-2</value>"]);
    let arguments = fixture.run_shell("cat arguments", 0, &["-D plain=1", "-cmdenv API_TOKEN=${"]);
    assert!(!arguments.contains("hunter-"), "{arguments}");
    assert_eq!(fixture.run_shell("ls -A $TMPDIR", 0, &[]), "");
}

#[test]
fn reports_are_private_in_preexisting_public_directories() {
    let fixture = Fixture::with_input("a\n");
    let user_directory = format!("/tmp/hadoop-yarn/staging/{}", fixture.client.user());
    fixture.run_shell(
        &format!("$M mkdir -p {user_directory}/.staging {user_directory}/.history"),
        0,
        &[],
    );
    fixture.run_streaming("-mapper cat", 0, &[]);
    let get_mode = |path: &str| fixture.client.status(path).unwrap().unwrap().permission;
    assert_eq!(get_mode(&format!("{user_directory}/.staging")), 0o700);
    assert_eq!(
        get_mode(&fixture.open_history().get_report_path(&fixture.list_job_ids()[0])),
        0o600
    );
}

#[test]
fn reports_expire_by_age_count_and_size() {
    let fixture = Fixture::with_input("a\n");
    let now_ms = fixture.client.status("/in").unwrap().unwrap().modified_ms;
    fixture.store_report("job_1_0001", 1, 0, json!({}));
    fixture.store_report("job_2_0001", 2, now_ms - WEEK_MS - 1, json!({}));
    fixture.store_report("job_3_0001", 2, now_ms - WEEK_MS / 2, json!({}));
    fixture.store_report("notes", 2, 0, json!({}));
    let run_job = |options: &str| {
        fixture.run_streaming(options, 0, &[]);
        let (stored_ids, submitted_ids): (Vec<_>, Vec<_>) =
            fixture.list_job_ids().into_iter().partition(|id| id.len() <= "job_1_0001".len());
        (stored_ids.join(" "), submitted_ids.len())
    };
    let no_cleaner_option = "-Dmapreduce.jobhistory.cleaner.enable=false";
    assert_eq!(run_job(no_cleaner_option), ("job_3_0001 job_2_0001 job_1_0001 notes".into(), 1));
    assert_eq!(run_job(""), ("job_3_0001 job_1_0001 notes".into(), 2));
    assert_eq!(run_job("-Dmapreduce.jobhistory.max-age-ms=86400000"), ("notes".into(), 3));
    assert_eq!(run_job("-Dminidfs.jobhistory.max-jobs=2"), ("notes".into(), 2));
    assert_eq!(run_job("-Dminidfs.jobhistory.max-bytes=1"), ("notes".into(), 1));
}

#[test]
fn job_ids_increase_after_clock_moves_backward() {
    let fixture = Fixture::with_input("a\n");
    fixture.store_report("job_9000000000000_0001", 2, 0, json!({}));
    fixture.run_streaming("", 0, &["job_9000000000001_0001"]);
    fixture.run_streaming("", 0, &["job_9000000000002_0001"]);
}

#[test]
fn truncated_report_keeps_totals_and_failed_task() {
    let fixture = Fixture::with_input(&generate_lines(600));
    fixture.write_file(
        "flaky",
        "cat; case $mapred_task_id in *_000599_0) echo final line >&2; exit 1; esac",
    );
    fixture.run_streaming("-inputformat NLineInputFormat -mapper ./flaky", 0, &[]);
    let report = fixture.read_last_report();
    assert_eq!((report.splits.len(), report.attempts.len()), (500, 502));
    assert_eq!((report.get_map_count(), report.counters.get(Counter::MapInputRecords)), (600, 600));
    assert_eq!(report.iter_splits().last().unwrap().0, 599);
    fixture.run_shell("$M jobs", 0, &[" 600 "]);
    fixture.run_shell("$M jobs last", 0, &["omits 100 splits, 100 attempts", "final line"]);
    fixture.run_shell(&format!("$M sim --job {} --json", report.id), 0, &["\"maps\": 600"]);
}
