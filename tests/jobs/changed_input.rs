//! Input and side files that change while a job runs.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use mini_dfs::client::Client;
use mini_dfs::mapreduce::{
    Context, InputFormat, Job, JobReport, Line, Mapper, Observer, TaskResult,
};
use tempfile::TempDir;

use crate::{TestFileSystem, build_closure_job, build_wordcount_job, generate_lines};

const CHANGED_MESSAGE: &str = "the file was modified, replaced or deleted during the job";

/// Runs a closure after the splits are planned and before the first task starts.
pub struct OnSubmit<F>(pub F);

impl<F: FnMut()> Observer for OnSubmit<F> {
    fn on_submitted(&mut self, _: &JobReport) {
        self.0();
    }
}

/// Changes the file's contents, but not its inode, length or mtime.
fn rewrite_in_place(path: &Path) {
    let mut file = File::options().write(true).open(path).unwrap();
    let modification_time = file.metadata().unwrap().modified().unwrap();
    file.write_all(b"WORD").unwrap();
    file.set_modified(modification_time).unwrap();
}

type FileChange = fn(&Path);

const LOCAL_CHANGES: [(&str, FileChange); 5] = [
    ("rename over", |path| {
        fs::write(path.with_extension("new"), "short\n").unwrap();
        fs::rename(path.with_extension("new"), path).unwrap();
    }),
    ("truncate", |path| File::options().write(true).open(path).unwrap().set_len(12).unwrap()),
    ("append", |path| File::options().append(true).open(path).unwrap().write_all(b"x\n").unwrap()),
    ("rewrite in place", rewrite_in_place),
    ("delete", |path| fs::remove_file(path).unwrap()),
];

#[test]
fn local_input_changed_after_planning_fails_job_with_its_path() {
    let (fs, directory) = (TestFileSystem::with_files(&[]), TempDir::new().unwrap());
    let path = directory.path().join("in");
    let uri = format!("file:{}", path.display());
    for (name, change_file) in LOCAL_CHANGES {
        for format in [InputFormat::Text, InputFormat::NLine, InputFormat::CombineText] {
            fs::write(&path, generate_lines(3)).unwrap();
            let job = build_wordcount_job(&uri).input_format(format).total_order().reducers(2);
            let job = job.set("mapreduce.map.failures.maxpercent", 100);
            let error =
                job.run_observed(&fs.client, &mut OnSubmit(|| change_file(&path))).unwrap_err();
            let expected = format!("_0 failed: cannot read {uri}: {CHANGED_MESSAGE}");
            assert!(error.to_string().ends_with(&expected), "{name}, {format:?}: {error}");
        }
    }
    fs.assert_root_entries_and_empty_staging(&["tmp"]);
}

#[test]
fn local_input_changed_between_reads_fails_job_with_its_path() {
    let (fs, directory) = (TestFileSystem::with_files(&[]), TempDir::new().unwrap());
    let text = generate_lines(100_000);
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
    encoder.write_all(&text).unwrap();
    for (file_name, contents) in [("in", text), ("in.gz", encoder.finish().unwrap())] {
        let path = directory.path().join(file_name);
        let uri = format!("file:{}", path.display());
        for (name, change_file) in LOCAL_CHANGES {
            fs::write(&path, &contents).unwrap();
            let mapper = crate::ClosureMapper(|line: &[u8]| {
                if line == b"word 000000" {
                    change_file(&path);
                }
                Ok(())
            });
            let job = Job::new("test", mapper).input(&uri).output("/out");
            let error = job.run(&fs.client).unwrap_err().to_string();
            assert!(
                error.ends_with(&format!("cannot read {uri}: {CHANGED_MESSAGE}")),
                "{name}: {error}"
            );
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn local_file_with_data_but_zero_length_is_rejected() {
    let error = build_wordcount_job("file:///proc/version")
        .run(&TestFileSystem::with_files(&[]).client)
        .unwrap_err();
    assert!(error.to_string().contains("file:/proc/version: the file has data but a length of 0"));
}

/// Rewrites the end of an HDFS file's block, preserving the block's id and length.
fn truncate_and_append(client: &Client, path: &str) {
    client.truncate(path, 2).unwrap();
    client.wait_until_closed(path).unwrap();
    let mut file = client.append(path).unwrap();
    file.write_all(b"c\n").unwrap();
    file.close().unwrap();
}

#[test]
fn rewritten_hdfs_input_fails_job_with_its_path() {
    // With 20 files, the job verifies its input by a directory listing.
    for file_count in [1, 20] {
        let fs = TestFileSystem::with_files(&[]);
        (0..file_count).for_each(|index| fs.write_file(&format!("/in/{index}"), b"a\nb\n", None));
        let mut observer = OnSubmit(|| truncate_and_append(&fs.client, "/in/0"));
        let error = build_wordcount_job("/in").run_observed(&fs.client, &mut observer).unwrap_err();
        assert_eq!(error.to_string(), format!("cannot read /in/0: {CHANGED_MESSAGE}"));
        fs.assert_root_entries_and_empty_staging(&["in", "tmp"]);
    }
}

#[test]
fn replaced_truncated_or_deleted_hdfs_input_fails_job_with_its_path() {
    let fs = TestFileSystem::with_files(&[]);
    let changes: [fn(&TestFileSystem); 3] = [
        |fs| fs.write_file("/in", b"c\nd\n", None),
        |fs| drop(fs.client.truncate("/in", 2).and_then(|_| fs.client.wait_until_closed("/in"))),
        |fs| assert!(fs.client.delete("/in", false).unwrap()),
    ];
    for change_file in changes {
        fs.write_file("/in", b"a\nb\n", None);
        let result = build_closure_job(|_| Ok(()))
            .run_observed(&fs.client, &mut OnSubmit(|| change_file(&fs)));
        let error = result.unwrap_err().to_string();
        assert!(error.contains("cannot read /in: "), "{error}");
    }
}

#[test]
fn growing_hdfs_input_is_read_to_its_length_at_submission() {
    let fs = TestFileSystem::with_files(&[]);
    let mut file = fs.client.create("/in", &Default::default()).unwrap();
    let mut append_line = || {
        file.write_all(b"a\n").unwrap();
        file.hflush().unwrap();
    };
    append_line();
    build_wordcount_job("/in").run_observed(&fs.client, &mut OnSubmit(append_line)).unwrap();
    assert_eq!(fs.read_text("/out/part-r-00000"), "a\t1\n");
}

/// Emits each input key, and the contents of the side file `/side`.
#[derive(Clone)]
struct EmitSideFile;

impl Mapper for EmitSideFile {
    type Key = [u8];
    type Value = ();

    fn map(&mut self, line: Line, context: &mut impl Context<[u8], ()>) -> TaskResult {
        let contents = context.side_file("/side").ok_or("no side file")?.to_vec();
        line.key().into_iter().chain([&*contents]).for_each(|key| context.emit(key, &()));
        Ok(())
    }
}

#[test]
fn chained_jobs_read_same_version_of_side_file() {
    let fs = TestFileSystem::with_files(&[("/in", b"a\n"), ("/side", b"old")]);
    let chain = Job::new("first", EmitSideFile).then(Job::new("second", EmitSideFile));
    let mut observer = OnSubmit(|| fs.write_file("/side", b"new", None));
    let chain = chain.side_file("/side").input("/in").output("/out");
    chain.run_observed(&fs.client, &mut observer).unwrap();
    assert_eq!(fs.read_text("/out/part-r-00000"), "old\nold\n");
}
