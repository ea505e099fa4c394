//! Job chains built with `then`.

use mini_dfs::Settings;
use mini_dfs::mapreduce::builtin::tera;
use mini_dfs::mapreduce::{
    Context, Counter, InputFormat, Job, JobError, JobReport, Line, Mapper, Observer, TaskResult,
    wordcount,
};

use crate::{IdlePolicy, MAX_SPLIT_KEY, TestFileSystem};

const COMPRESS_KEY: &str = "mapreduce.output.fileoutputformat.compress";

/// Emits the keys and counts of the previous job.
#[derive(Clone)]
struct PassThroughMapper;

impl Mapper for PassThroughMapper {
    type Key = [u8];
    type Value = u64;

    fn map(&mut self, line: Line, context: &mut impl Context<[u8], u64>) -> TaskResult {
        context
            .emit(line.key().ok_or("no key")?, &line.pair::<[u8], u64>().map_or(1, |pair| *pair.1));
        Ok(())
    }
}

fn build_pass_through_job() -> Job<PassThroughMapper> {
    Job::new("pass-through", PassThroughMapper)
}

#[derive(Default)]
struct SubmissionRecorder(Vec<JobReport>);

impl Observer for SubmissionRecorder {
    fn on_submitted(&mut self, job: &JobReport) {
        self.0.push(job.clone());
    }
}

#[test]
fn each_job_keeps_own_settings_and_inherits_applicable_chain_settings() {
    let fs = TestFileSystem::with_files(&[("/in", b"a b a")]);
    let build_settings = |key| Settings::from_iter([(key, true)]);
    let chain_settings =
        Settings::from_iter([("given", "1"), (MAX_SPLIT_KEY, "2"), (COMPRESS_KEY, "true")]);
    let later_jobs = build_pass_through_job()
        .settings(build_settings("second"))
        .then(build_pass_through_job().settings(build_settings("third")));
    let chain = wordcount::job().settings(build_settings("first")).then(later_jobs);
    let chain = chain.settings(chain_settings.clone()).set("fixed", 1).set_default("default", 1);
    let mut recorder = SubmissionRecorder::default();
    chain.input("/in").output("/out").run_observed(&fs.client, &mut recorder).unwrap();

    let find_key_in_jobs =
        |key| recorder.0.iter().map(|job| job.settings.contains_key(key)).collect::<Vec<_>>();
    for key in ["given", "fixed", "default"] {
        assert_eq!(find_key_in_jobs(key), [true; 3], "{key}");
    }
    assert_eq!(
        [find_key_in_jobs("first"), find_key_in_jobs(MAX_SPLIT_KEY)],
        [[true, false, false]; 2]
    );
    assert_eq!(find_key_in_jobs("second"), [false, true, false]);
    assert_eq!(
        [find_key_in_jobs("third"), find_key_in_jobs(COMPRESS_KEY)],
        [[false, false, true]; 2]
    );
    assert!(recorder.0.is_sorted_by(|a, b| a.id < b.id));
    assert_eq!(chain_settings.iter_unread_keys().collect::<Vec<_>>(), ["given"]);
    assert_eq!(fs.list_names("/out"), ["_SUCCESS", "part-r-00000.deflate"]);
    fs.assert_root_entries_and_empty_staging(&["in", "out", "tmp"]);
}

#[test]
fn chain_input_uses_settings_of_first_job() {
    let fs = TestFileSystem::with_files(&[("/in/sub/file", b"key\tb a b")]);
    let first_job =
        wordcount::job().set("mapreduce.input.fileinputformat.input.dir.recursive", true);
    let chain = first_job.then(build_pass_through_job()).input_format(InputFormat::KeyValueText);
    chain.input("/in").output("/out").run(&fs.client).unwrap();
    assert_eq!(fs.read_text("/out/part-r-00000"), "a\t1\nb\t2\n");

    let report = tera::build_teragen(7)
        .then(build_pass_through_job())
        .output("/rows")
        .run(&fs.client)
        .unwrap();
    assert_eq!(report.counters.get(Counter::ReduceOutputRecords), 7);
}

#[test]
fn policy_applies_to_first_job_only() {
    let fs = TestFileSystem::with_files(&[("/in", b"a")]);
    let early_policy_chain =
        wordcount::job().policy(Box::new(IdlePolicy)).then(build_pass_through_job());
    for chain in [
        early_policy_chain,
        wordcount::job().then(build_pass_through_job()).policy(Box::new(IdlePolicy)),
    ] {
        let mut recorder = SubmissionRecorder::default();
        let result = chain.input("/in").output("/out").run_observed(&fs.client, &mut recorder);
        assert!(matches!(result, Err(JobError::Stalled)));
        assert_eq!(recorder.0.len(), 1);
    }
}

#[test]
fn chain_rejects_output_containing_side_file_of_earlier_job() {
    let fs =
        TestFileSystem::with_files(&[("/in", b"a"), ("/out/list", b"b"), ("/out/_SUCCESS", b"")]);
    let chain = wordcount::job().side_file("/out/list").then(build_pass_through_job());
    let result = chain.input("/in").output("/out").overwrite(true).run(&fs.client);
    assert!(matches!(result, Err(JobError::OutputContainsInput { .. })));
}
