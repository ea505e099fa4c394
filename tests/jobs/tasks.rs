//! Scheduling, running and retrying task attempts.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, mpsc};

use mini_dfs::mapreduce::scheduler::{TaskKind, policy};
use mini_dfs::mapreduce::{
    Attempt, Context, Counter, JobError, Observer, Reducer, TaskResult, Values,
};

use crate::{
    IdlePolicy, REDUCES_KEY, TestFileSystem, build_closure_job, build_wordcount_job, generate_lines,
};

#[test]
fn failed_attempt_is_retried_and_its_counters_are_discarded() {
    for (reducer_count, part_path) in [(0, "/out/part-m-00000"), (1, "/out/part-r-00000")] {
        let fs = TestFileSystem::with_files(&[("/in", b"a\nb\n")]);
        let call_count = Arc::new(AtomicU32::new(0));
        let flaky_job =
            build_closure_job(move |_| match call_count.fetch_add(1, Ordering::Relaxed) {
                1 => Err("injected error".into()),
                2 => panic!("injected panic"),
                _ => Ok(()),
            });
        let report = flaky_job.set(REDUCES_KEY, reducer_count).run(&fs.client).unwrap();
        let failures: Vec<_> =
            report.attempts.iter().filter_map(|attempt| attempt.failure.as_deref()).collect();
        assert_eq!(failures, ["injected error", "panicked: injected panic"]);
        assert_eq!(
            (
                report.counters.get_custom("Lines", "seen"),
                report.counters.get(Counter::NumFailedMaps)
            ),
            (2, 2)
        );
        assert_eq!((fs.list_names("/out").len(), fs.read_text(part_path)), (2, "a\nb\n".into()));
    }
}

#[test]
fn job_fails_after_four_failed_attempts_of_one_task() {
    let fs = TestFileSystem::with_files(&[("/in", b"a\n")]);
    let error =
        build_closure_job(|_| Err("broken".into())).run(&fs.client).unwrap_err().to_string();
    assert!(error.ends_with("_m_000000_3 failed: broken"), "{error}");
    fs.assert_root_entries_and_empty_staging(&["in", "tmp"]);
}

/// A reducer that ranks the keys, so one instance must receive all of them in order.
#[derive(Clone, Default)]
struct RankReducer(u64);

impl Reducer<[u8], u64> for RankReducer {
    type Key = str;
    type Value = u64;

    fn setup(&mut self, context: &mut impl Context<str, u64>) -> TaskResult {
        self.0 = context.settings().get_unsigned("rank.first", 0..=100)?.unwrap_or(0);
        context.emit("first", &self.0);
        Ok(())
    }

    fn reduce(
        &mut self,
        word: &[u8],
        _: Values<u64>,
        context: &mut impl Context<str, u64>,
    ) -> TaskResult {
        context.emit(str::from_utf8(word)?, &self.0);
        self.0 += 1;
        Ok(())
    }

    fn cleanup(&mut self, context: &mut impl Context<str, u64>) -> TaskResult {
        context.emit("next", &self.0);
        Ok(())
    }
}

/// A reducer that fails on a middle key, while other threads reduce the adjacent ranges.
#[derive(Clone)]
struct FailingReducer;

impl Reducer<[u8], u64> for FailingReducer {
    type Key = ();
    type Value = ();

    const KEYS_ARE_INDEPENDENT: bool = true;

    fn reduce(&mut self, word: &[u8], _: Values<u64>, _: &mut impl Context<(), ()>) -> TaskResult {
        if word == b"075000" { Err("midway".into()) } else { Ok(()) }
    }
}

/// Has no fields, and keeps its state in a static.
#[derive(Clone)]
struct StaticRankReducer;

static NEXT_RANK: AtomicU32 = AtomicU32::new(0);

impl Reducer<[u8], u64> for StaticRankReducer {
    type Key = [u8];
    type Value = u64;

    fn reduce(
        &mut self,
        word: &[u8],
        _: Values<u64>,
        context: &mut impl Context<[u8], u64>,
    ) -> TaskResult {
        context.emit(word, &NEXT_RANK.fetch_add(1, Ordering::Relaxed).into());
        Ok(())
    }
}

#[test]
fn reduce_over_key_ranges_matches_sequential_reduce() {
    const LINE_COUNT: u32 = 150_000;
    let fs = TestFileSystem::with_files(&[]);
    fs.write_file("/in", &generate_lines(LINE_COUNT), Some(1 << 20));
    let build_low_memory_job = || {
        let job = build_wordcount_job("/in").overwrite(true).set("minidfs.job.threads", 3);
        job.set("minidfs.job.memory", "8m")
            .set("mapreduce.task.io.sort.mb", 1)
            .set("mapreduce.task.io.sort.factor", 3)
    };
    let format_rows =
        |format_row: fn(u32) -> String| (0..LINE_COUNT).map(format_row).collect::<String>();

    let report = build_low_memory_job().run(&fs.client).unwrap();
    assert!(
        fs.read_text("/out/part-r-00000")
            == format_rows(|line| format!("{line:06}\t1\n")) + "word\t150000\n"
    );
    assert_eq!(report.counters.get(Counter::ReduceInputGroups), u64::from(LINE_COUNT) + 1);

    build_low_memory_job()
        .reducer(RankReducer::default())
        .set("rank.first", 7)
        .run(&fs.client)
        .unwrap();
    let ranks = format_rows(|line| format!("{line:06}\t{}\n", line + 7));
    assert!(
        fs.read_text("/out/part-r-00000")
            == format!("first\t7\n{ranks}word\t150007\nnext\t150008\n")
    );

    build_low_memory_job().reducer(StaticRankReducer).run(&fs.client).unwrap();
    let ranks = format_rows(|line| format!("{line:06}\t{line}\n"));
    assert!(fs.read_text("/out/part-r-00000") == ranks + "word\t150000\n");

    let error =
        build_low_memory_job().reducer(FailingReducer).run(&fs.client).unwrap_err().to_string();
    assert!(error.ends_with("_r_000000_3 failed: midway"), "{error}");
}

#[test]
fn every_policy_runs_a_real_job() {
    let fs = TestFileSystem::with_files(&[]);
    fs.write_file("/in", &generate_lines(1500), Some(512));
    for name in policy::NAMES {
        let policy = policy::create_policy(name, &policy::Options::default()).unwrap();
        let report =
            build_wordcount_job("/in").overwrite(true).policy(policy).run(&fs.client).unwrap();
        assert!(fs.read_text("/out/part-r-00000").ends_with("001499\t1\nword\t1500\n"), "{name}");
        for attempt in report.attempts.iter().filter(|attempt| attempt.kind == TaskKind::Map) {
            let is_node_local =
                report.splits[attempt.task as usize].hosts.contains(&attempt.host.name);
            assert_eq!(
                attempt.locality.unwrap().to_string() == "node-local",
                is_node_local,
                "{name}"
            );
        }
    }
}

#[test]
fn policy_that_never_launches_stalls_job_with_or_without_speculation() {
    let fs = TestFileSystem::with_files(&[("/in", b"a")]);
    for is_speculative in [false, true] {
        let job = build_wordcount_job("/in").set("mapreduce.map.speculative", is_speculative);
        assert!(matches!(job.policy(Box::new(IdlePolicy)).run(&fs.client), Err(JobError::Stalled)));
        fs.assert_root_entries_and_empty_staging(&["in", "tmp"]);
    }
}

/// Records each attempt's result, and unblocks the waiting mapper once the other has failed the
/// job.
struct AttemptRecorder(Vec<(bool, String)>, mpsc::Sender<()>);

impl Observer for AttemptRecorder {
    fn on_attempt_ended(&mut self, attempt: &Attempt) {
        self.0.push((attempt.killed, attempt.failure.clone().unwrap_or_default()));
        self.1.send(()).unwrap();
    }
}

#[test]
fn running_attempts_of_failed_job_are_reported_as_killed() {
    let fs = TestFileSystem::with_files(&[("/in/a", b"waits"), ("/in/b", b"fails")]);
    let (sender, receiver) = mpsc::channel();
    let receiver = Mutex::new(receiver);
    let job = build_closure_job(|line| match line {
        b"waits" => Ok(receiver.lock().unwrap().recv()?),
        _ => Err("broken".into()),
    });
    let mut recorder = AttemptRecorder(Vec::new(), sender);
    let job = job.set("minidfs.job.threads", 2).set("mapreduce.map.maxattempts", 1);
    let error = job.run_observed(&fs.client, &mut recorder).unwrap_err();
    assert!(matches!(error, JobError::Task { .. }), "{error}");
    assert_eq!(recorder.0, [(false, "broken".into()), (true, "the job ended".into())]);
}
