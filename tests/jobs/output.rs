//! A job's output, history and cleanup.

use mini_dfs::mapreduce::{Counter, JobError, JobReport};

use crate::{MAX_SPLIT_KEY, REDUCES_KEY, TestFileSystem, build_closure_job, build_wordcount_job};

#[test]
fn wordcount_matches_hadoop_part_files_and_counters() {
    let fs = TestFileSystem::with_files(&[]);
    let cases: Vec<serde_json::Value> = include_str!("../vectors/wordcount.jsonl")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(cases.len(), 24);
    for case in cases {
        let decode_hex = |value: &serde_json::Value| hex::decode(value.as_str().unwrap()).unwrap();
        let parts = case["parts"].as_array().unwrap();
        fs.write_file("/in", &decode_hex(&case["data"]), None);
        let job = build_wordcount_job("/in")
            .set(MAX_SPLIT_KEY, &case["max_size"])
            .set(REDUCES_KEY, parts.len());
        let report = job.overwrite(true).run(&fs.client).unwrap();
        for (index, part) in parts.iter().enumerate() {
            assert_eq!(
                fs.read_file(&format!("/out/part-r-{index:05}")),
                decode_hex(part),
                "{case}"
            );
        }
        for (name, value) in case["counters"].as_object().unwrap() {
            let counter: Counter = serde_json::from_value(name.as_str().into()).unwrap();
            assert_eq!(value, report.counters.get(counter), "{name} of {case}");
        }
    }
}

#[test]
fn job_writes_output_and_history_and_removes_temporary_files() {
    let fs = TestFileSystem::with_files(&[
        ("/in/a", b"caf\xe9 caf\xe8\r\ncaf\xe9"),
        ("/in/_hidden", b"x"),
        ("/in/empty", b""),
    ]);
    let report = build_wordcount_job("/in").run(&fs.client).unwrap();
    assert_eq!(fs.list_names("/out"), ["_SUCCESS", "part-r-00000"]);
    assert_eq!(fs.read_file("/out/part-r-00000"), b"caf\xe8\t1\ncaf\xe9\t2\n");
    let counters = [
        Counter::DataLocalMaps,
        Counter::OtherLocalMaps,
        Counter::BytesRead,
        Counter::BytesWritten,
    ];
    assert_eq!(counters.map(|counter| report.counters.get(counter)), [1, 1, 15, 14]);
    fs.assert_root_entries_and_empty_staging(&["in", "out", "tmp"]);

    let path = format!("/tmp/hadoop-yarn/staging/{}/.history/{}.json", fs.client.user(), report.id);
    let stored_report = JobReport::from_json(&fs.read_file(&path)).unwrap();
    assert_eq!((stored_report.splits, stored_report.counters), (report.splits, report.counters));
}

#[test]
fn existing_output_is_replaced_only_by_successful_job_with_overwrite() {
    let fs = TestFileSystem::with_files(&[
        ("/in", b"new"),
        ("/out/part-00000", b"old"),
        ("/out/_SUCCESS", b""),
        ("/utf16", b"\xff\xfea\0"),
    ]);
    assert!(matches!(build_wordcount_job("/in").run(&fs.client), Err(JobError::OutputExists(_))));
    let error = build_wordcount_job("/out/part-00000").overwrite(true).run(&fs.client).unwrap_err();
    assert!(matches!(error, JobError::OutputContainsInput { .. }));
    let error =
        build_wordcount_job("/utf16").overwrite(true).run(&fs.client).unwrap_err().to_string();
    assert!(
        error.contains("_0 failed: cannot read /utf16: unsupported text encoding UTF-16"),
        "{error}"
    );
    assert_eq!(fs.list_names("/out"), ["_SUCCESS", "part-00000"]);

    build_wordcount_job("/in").overwrite(true).run(&fs.client).unwrap();
    assert_eq!(fs.list_names("/out"), ["_SUCCESS", "part-r-00000"]);
    fs.assert_root_entries_and_empty_staging(&["in", "out", "tmp", "utf16"]);
}

#[test]
fn output_directory_created_during_job_is_not_replaced() {
    let fs = TestFileSystem::with_files(&[("/in", b"a")]);
    let client = &fs.client;
    let error =
        build_closure_job(|_| Ok(client.mkdirs("/out/user-entry")?)).run(client).unwrap_err();
    assert!(matches!(error, JobError::OutputExists(_)), "{error}");
    assert_eq!(fs.list_names("/out"), ["user-entry"]);
}

#[test]
fn overwrite_accepts_empty_directory_and_rejects_non_output_directory() {
    let fs = TestFileSystem::with_files(&[("/in", b"a"), ("/papers/thesis", b"years")]);
    let client = &fs.client;
    let result = build_wordcount_job("/in").output("/papers").overwrite(true).run(client);
    assert!(matches!(result, Err(JobError::NotAnOutput(_))));
    let result =
        build_closure_job(|_| Ok(client.mkdirs("/out/user-entry")?)).overwrite(true).run(client);
    assert!(matches!(result, Err(JobError::NotAnOutput(_))));
    assert_eq!([fs.list_names("/papers"), fs.list_names("/out")], [["thesis"], ["user-entry"]]);
    build_wordcount_job("/in").output("/out/user-entry").overwrite(true).run(client).unwrap();
}

#[test]
fn map_only_job_writes_unsorted_output() {
    let fs = TestFileSystem::with_files(&[("/in/small", b"z y"), ("/in/large", b"b a b c")]);
    let report = build_wordcount_job("/in").set(REDUCES_KEY, 0).run(&fs.client).unwrap();
    assert_eq!(fs.list_names("/out"), ["_SUCCESS", "part-m-00000", "part-m-00001"]);
    assert_eq!(fs.read_text("/out/part-m-00000"), "b\t1\na\t1\nb\t1\nc\t1\n");
    assert_eq!(fs.read_text("/out/part-m-00001"), "z\t1\ny\t1\n");
    assert_eq!(report.counters.get(Counter::MapOutputRecords), 6);
}
