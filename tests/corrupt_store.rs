//! A store that has lost acknowledged edits or a file must fail to start and remain unmodified.

#![allow(clippy::unwrap_used)]

mod common;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use common::*;
use mini_dfs::MiniCluster;
use tempfile::TempDir;

const SECTOR_BYTES: usize = 512;
const TEMPORARY_PATH: &str = "/.0123456789abcdef._COPYING_";

/// A stopped store with the file `/stored`. Its last edits are a rename and a `mkdirs`.
struct StoppedStore {
    home: TempDir,
    /// The edit log from before the file was created.
    stale_log: Vec<u8>,
}

impl StoppedStore {
    fn create() -> Self {
        let mut store = Self { home: tempfile::tempdir().unwrap(), stale_log: Vec::new() };
        let cluster = store.start().unwrap();
        let client = cluster.client().unwrap();
        store.stale_log = fs::read(store.get_log_path()).unwrap();
        write_file(&client, TEMPORARY_PATH, b"content");
        client.rename(TEMPORARY_PATH, "/stored", false).unwrap();
        client.mkdirs("/last").unwrap();
        store
    }

    fn start(&self) -> Result<MiniCluster, String> {
        let builder = MiniCluster::builder().dir(self.home.path()).datanodes(1);
        builder.start().map_err(|error| error.to_string())
    }

    fn get_path(&self, name: &str) -> PathBuf {
        self.home.path().join("store").join(name)
    }

    fn get_log_path(&self) -> PathBuf {
        self.get_path("namenode/edit-log")
    }

    /// Passes the log and the offset of its last `sector_count` used sectors to `corrupt_bytes`.
    fn corrupt_log_end(&self, sector_count: usize, corrupt_bytes: fn(&mut Vec<u8>, usize)) {
        let mut bytes = fs::read(self.get_log_path()).unwrap();
        let last_sector = bytes.iter().rposition(|&byte| byte != 0).unwrap() / SECTOR_BYTES;
        corrupt_bytes(&mut bytes, (last_sector + 1 - sector_count) * SECTOR_BYTES);
        fs::write(self.get_log_path(), bytes).unwrap();
    }

    fn assert_start_fails(&self, expected_cause: &str) {
        let files_before = read_files(self.home.path());
        let error = self.start().err().expect("expected the start to fail");
        assert!(error.contains(expected_cause), "{error}");
        assert!(read_files(self.home.path()) == files_before, "the store was modified: {error}");
    }

    /// Runs the edit log recovery command, and returns its output.
    fn recover_edit_log(&self) -> String {
        run_command(build_command("recover-edit-log --dir").arg(self.home.path())).expect_success()
    }
}

fn read_files(directory: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(read_files(&path));
        } else if path.is_file() {
            files.insert(path.clone(), fs::read(path).unwrap());
        }
    }
    files
}

fn fill_with_zeros(bytes: &mut Vec<u8>, offset: usize) {
    let length = bytes.len();
    bytes.truncate(offset);
    bytes.resize(length, 0);
}

#[test]
fn zeroed_overwritten_or_truncated_log_end_fails_startup() {
    let store = StoppedStore::create();
    let intact_log = fs::read(store.get_log_path()).unwrap();
    for sector_count in 2..=4 {
        for corrupt_bytes in [fill_with_zeros, Vec::truncate, |bytes: &mut Vec<u8>, offset| {
            bytes[offset..].fill(0xa5)
        }] {
            store.corrupt_log_end(sector_count, corrupt_bytes);
            store.assert_start_fails("acknowledged edits are lost");
            fs::write(store.get_log_path(), &intact_log).unwrap();
        }
    }
    assert!(store.recover_edit_log().contains("lost no edits"));
    assert!(store.start().unwrap().client().unwrap().status("/last").unwrap().is_some());
}

#[test]
fn recovery_keeps_corrupt_log_and_file_whose_rename_is_lost() {
    let store = StoppedStore::create();
    store.corrupt_log_end(3, fill_with_zeros);
    let corrupt_log = fs::read(store.get_log_path()).unwrap();
    let recovered_path = format!("{TEMPORARY_PATH}.recovered");
    let report = store.recover_edit_log();
    assert!(report.contains(&recovered_path), "{report}");
    assert!(fs::read(store.get_path("namenode/edit-log.damaged-1")).unwrap() == corrupt_log);

    let cluster = store.start().unwrap();
    let client = cluster.client().unwrap();
    assert_eq!(client.list_status("/").unwrap().len(), 1);
    assert_eq!(read_text(&client, &recovered_path), "content");
    client.mkdirs("/later").unwrap();
}

#[test]
fn stale_log_fails_startup_and_its_recovery_deletes_no_replica() {
    let store = StoppedStore::create();
    fs::write(store.get_log_path(), &store.stale_log).unwrap();
    store.assert_start_fails("an older copy");

    let replicas = read_files(&store.get_path("dn1"));
    store.recover_edit_log();
    let cluster = store.start().unwrap();
    let error = cluster.client().unwrap().mkdirs("/later").unwrap_err();
    assert_contains(error, "newer than the edit log");
    drop(cluster);
    assert!(read_files(&store.get_path("dn1")) == replicas);
}

#[test]
fn empty_log_fails_startup() {
    let store = StoppedStore::create();
    fs::write(store.get_log_path(), "").unwrap();
    store.assert_start_fails("edit-log: the file is corrupt at byte 0");
}

#[test]
fn missing_file_fails_startup_and_error_names_it() {
    let store = StoppedStore::create();
    let moved_path = store.home.path().join("moved");
    for (name, expected_cause) in [
        ("namenode/edit-log", "edit-log: the file is missing"),
        ("namenode", "edit-log: the file is missing"),
        ("cluster.json", "cluster.json is missing"),
        ("dn1/datanode.json", "datanode.json is missing beside 1 replicas"),
    ] {
        fs::rename(store.get_path(name), &moved_path).unwrap();
        store.assert_start_fails(expected_cause);
        fs::rename(&moved_path, store.get_path(name)).unwrap();
    }
    let cluster = store.start().unwrap();
    assert_eq!(read_text(&cluster.client().unwrap(), "/stored"), "content");
}
