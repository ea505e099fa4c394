//! Stores written by earlier versions must open without data loss. Add an archive to `stores/` for
//! each new format, and never regenerate an existing one.

#![allow(clippy::unwrap_used)]

mod common;

use std::fs::{self, File};
use std::process::Command;

use common::*;
use mini_dfs::MiniCluster;
use mini_dfs::mapreduce::{Counter, JobReport};
use tempfile::TempDir;

fn extract_version_1_store() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    let archive = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stores/version-1.tar.gz");
    let mut tar = Command::new("tar");
    assert!(tar.args(["-xzf", archive]).current_dir(&directory).status().unwrap().success());
    directory
}

#[test]
fn version_1_commit_marker_is_read() {
    // Records that the log of this store ends at byte 30,720.
    let mut marker =
        b"\x0e\0\0\0\x8c\x24\xef\x94\x39\xea\xed\x1c\x01\xbb\xc2\xcf\xa9\xd4\xec\xa1\xad\xf1\x01\x80\xf0\x01".to_vec();
    marker.resize(512, 0);
    let directory = extract_version_1_store();
    let log_path = directory.path().join("store/namenode/edit-log");
    fs::write(log_path.with_extension("committed"), marker).unwrap();
    File::options().write(true).open(log_path).unwrap().set_len(29_696).unwrap();
    let error = MiniCluster::builder().dir(directory.path()).start().err().unwrap().to_string();
    assert!(error.contains("end at byte 29696, expected 30720"), "{error}");
}

#[test]
fn version_1_store_opens_with_all_data() {
    let directory = extract_version_1_store();
    let cluster = MiniCluster::builder().dir(directory.path()).start().unwrap();
    let client = cluster.client().unwrap();
    let read_path = |path: &str| read_text(&client, path);

    let names: Vec<_> =
        client.list_status("/").unwrap().into_iter().map(|entry| entry.path).collect();
    assert_eq!(names, ["/é", "/appended", "/blocks", "/counts", "/cut", "/tmp"]);
    assert_eq!(read_path("/blocks"), (1..=400).map(|line| format!("{line}\n")).collect::<String>());
    let blocks = client.block_locations("/blocks").unwrap();
    assert_eq!(blocks.iter().map(|block| block.datanodes.len()).collect::<Vec<_>>(), [3; 3]);
    assert_eq!(["/appended", "/cut", "/é/empty"].map(read_path), ["one\ntwo\n", "1\n2\n3\n", ""]);
    assert_eq!(client.get_acl_status("/é").unwrap().entries[0].to_string(), "user:guest:r-x");
    assert_eq!(client.get_xattrs("/é", &[]).unwrap(), [("user.note".into(), b"kept".into())]);

    let history_files = client.glob("/tmp/hadoop-yarn/staging/hdfs/.history/*.json").unwrap();
    let report = JobReport::from_json(read_path(&history_files[0].path).as_bytes()).unwrap();
    assert_eq!(report.counters.get(Counter::MapInputRecords), 2);
}
