//! The order of the system calls by which commands publish local files, as `strace` shows it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::{Shell, capture_output};

/// Runs `line`, which writes below `out`, and panics if a power loss could then lose data that the
/// command has published, removed the source of, or reported as written. Returns the numbers of
/// files published and of syncs.
#[track_caller]
fn check_sync_order(shell: &Shell, line: &str) -> (usize, usize) {
    let traced_syscalls = "write,fsync,fdatasync,syncfs,/^(rename|mkdir|unlink)";
    let binary = crate::common::BINARY;
    let strace_line =
        format!("-f -y -z -qq -s0 -o trace -e trace={traced_syscalls} {binary} {line}");
    let (exit_code, _, stderr) =
        capture_output(&mut shell.build_command_for("strace".as_ref(), &strace_line));
    assert_eq!(exit_code, 0, "{line}: {stderr}");

    let output_directory = shell.get_local_path("out");
    let mut unsynced_paths = BTreeSet::<PathBuf>::new();
    let (mut published_count, mut sync_count) = (0, 0);
    for entry in shell.read_local_file("trace").lines() {
        let Some((prefix, arguments)) = entry.split_once('(') else { continue };
        let call = prefix.rsplit(' ').next().unwrap();
        let get_descriptor_path = || Path::new(arguments.split(['<', '>']).nth(1).unwrap());
        let get_path = || Path::new(arguments.split('"').nth(1).unwrap());
        match call {
            "write" => drop(unsynced_paths.insert(get_descriptor_path().into())),
            "fsync" | "fdatasync" => drop(unsynced_paths.remove(get_descriptor_path())),
            "syncfs" => unsynced_paths.clear(),
            _ if !get_path().starts_with(&output_directory) => {
                assert_eq!(unsynced_paths, BTreeSet::new(), "{line}: {entry}");
            }
            _ => {
                assert!(!unsynced_paths.contains(get_path()), "{line}: {entry}");
                unsynced_paths.insert(get_path().parent().unwrap().into());
                published_count += usize::from(call.starts_with("rename"));
            }
        }
        sync_count += usize::from(call.contains("sync"));
        unsynced_paths.retain(|path| path.starts_with(&output_directory));
    }
    assert_eq!(unsynced_paths, BTreeSet::new(), "{line}");
    (published_count, sync_count)
}

#[test]
#[ignore = "needs strace; .ci/run runs it"]
fn data_is_synced_before_the_rename_and_the_directory_after_it() {
    let shell = Shell::with_hdfs_files();
    fs::create_dir(shell.get_local_path("out")).unwrap();
    for (line, file_count) in [
        ("get /f out", 1),
        ("get -f -crc /f out", 2),
        ("get /d out", 2),
        ("getmerge /d out/new/directory/merged", 1),
        ("cp /f $LOCAL/out/copy", 1),
        ("moveFromLocal f $LOCAL/out/moved", 1),
    ] {
        assert_eq!(check_sync_order(&shell, line).0, file_count, "{line}");
    }
}

#[test]
#[ignore = "needs strace; .ci/run runs it"]
fn small_files_share_syncs() {
    let shell = Shell::with_embedded_cluster();
    fs::create_dir(shell.get_local_path("out")).unwrap();
    for index in 0..100 {
        fs::write(shell.get_local_path(&format!("d/empty/{index}")), "small").unwrap();
    }
    assert_eq!(check_sync_order(&shell, "moveFromLocal d $LOCAL/out"), (102, 3));
    assert_eq!(shell.list_local_names("."), ["f", "out", "trace"]);
    assert_eq!(shell.read_local_file("out/d/empty/99"), "small");
}
