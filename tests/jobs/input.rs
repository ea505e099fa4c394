//! Listing, splitting and reading a job's input.

use std::io::Write;

use mini_dfs::Settings;
use mini_dfs::mapreduce::compute_job_splits;

use crate::{MAX_SPLIT_KEY, TestFileSystem, build_wordcount_job, generate_lines};

#[test]
fn split_hosts_are_those_of_block_containing_first_byte() {
    let fs = TestFileSystem::with_files(&[("/in/a-empty", b"")]);
    fs.write_file("/in/b", &[b'x'; 1600], Some(512));
    fs.write_file("/in/c.gz", &[b'x'; 1100], Some(512));
    let splits = compute_job_splits(
        &fs.client,
        &["/in".into()],
        &Settings::from_iter([(MAX_SPLIT_KEY, 500)]),
    )
    .unwrap();
    let get_hosts = |path: &str, block_index: usize| -> Vec<String> {
        let location = fs.client.block_locations(path).unwrap().remove(block_index);
        location.datanodes.into_iter().map(|datanode| datanode.name).collect()
    };
    let expected = [
        ("/in/c.gz", 0, 1100, get_hosts("/in/c.gz", 0)),
        ("/in/b", 0, 500, get_hosts("/in/b", 0)),
        ("/in/b", 500, 500, get_hosts("/in/b", 0)),
        ("/in/b", 1000, 500, get_hosts("/in/b", 1)),
        ("/in/b", 1500, 100, get_hosts("/in/b", 2)),
        ("/in/a-empty", 0, 0, vec![]),
    ];
    assert_eq!(splits.len(), expected.len());
    for (mut split, (path, start, length, mut hosts)) in splits.into_iter().zip(expected) {
        // The namenode shuffles replicas at equal network distance.
        split.hosts.sort();
        hosts.sort();
        assert_eq!(
            (&*split.path, split.start, split.length, split.hosts),
            (path, start, length, hosts)
        );
    }
}

#[test]
fn invalid_input_is_rejected_before_any_write() {
    let fs = TestFileSystem::with_files(&[("/in/_a", b"a"), ("/in/sub/b", b"b"), ("/c.xz", b"c")]);
    for (input, expected_message) in [
        ("/nothing", "Input path does not exist: /nothing"),
        ("/in/*.txt", "Input Pattern /in/*.txt matches 0 files"),
        ("/in/_a", "jobs skip names that start with _ or ."),
        ("/in", "Not a file: /in/sub"),
        ("/c.xz", ".xz is not supported"),
    ] {
        let error = build_wordcount_job(input).run(&fs.client).unwrap_err().to_string();
        assert!(error.contains(expected_message), "{error}");
    }
    assert_eq!(fs.list_names("/"), ["c.xz", "in"]);
    let recursive_job =
        build_wordcount_job("/in").set("mapreduce.input.fileinputformat.input.dir.recursive", true);
    recursive_job.run(&fs.client).unwrap();
    assert_eq!(fs.read_text("/out/part-r-00000"), "b\t1\n");
}

#[test]
fn staging_is_cleaned_up_when_submission_fails() {
    let fs = TestFileSystem::with_files(&[("/in", &[b'x'; 1_100_000])]);
    let error = build_wordcount_job("/in").set(MAX_SPLIT_KEY, 1).run(&fs.client).unwrap_err();
    assert!(error.to_string().contains("more than 1000000 splits"), "{error}");
    fs.assert_root_entries_and_empty_staging(&["in", "tmp"]);
}

#[test]
fn gzip_input_reads_all_members_and_rejects_truncation() {
    let compress_gzip = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let members = [compress_gzip("\u{feff}a b\n"), compress_gzip("b\n")].concat();
    let fs = TestFileSystem::with_files(&[
        ("/in.gz", &members),
        ("/truncated.gz", &members[..members.len() - 3]),
    ]);
    let error = build_wordcount_job("/truncated.gz").run(&fs.client).unwrap_err().to_string();
    assert!(error.contains("cannot read /truncated.gz"), "{error}");
    build_wordcount_job("/in.gz").set(MAX_SPLIT_KEY, 5).run(&fs.client).unwrap();
    assert_eq!(fs.read_text("/out/part-r-00000"), "a\t1\nb\t2\n");
}

#[test]
fn job_fails_over_from_stopped_datanodes() {
    let fs = TestFileSystem::with_files(&[]);
    fs.write_file("/in", &generate_lines(1500), Some(2048));
    fs.cluster.stop_datanode("dn1").unwrap();
    fs.cluster.stop_datanode("dn4").unwrap();
    build_wordcount_job("/in").run(&fs.client).unwrap();
    assert!(fs.read_text("/out/part-r-00000").ends_with("word\t1500\n"));
}

#[test]
fn open_file_in_input_directory_is_read_to_flushed_length() {
    let fs = TestFileSystem::with_files(&[]);
    let mut writer = fs.client.create("/logs/live", &Default::default()).unwrap();
    for line in [b"a\n", b"b\n"] {
        writer.write_all(line).unwrap();
        writer.hflush().unwrap();
    }
    build_wordcount_job("/logs").run(&fs.client).unwrap();
    assert_eq!(fs.read_text("/out/part-r-00000"), "a\t1\nb\t1\n");
}
