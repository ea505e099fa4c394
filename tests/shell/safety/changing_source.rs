//! Sources that change while they are being copied.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::{FileExt, symlink};
use std::path::Path;
use std::process::Stdio;

use crate::Shell;

/// The source size. It exceeds what the command and its socket buffer while the FIFO is blocked.
const SOURCE_BYTES: usize = 24 << 20;
const REWRITTEN_MESSAGE: &str = "Was truncated or rewritten while it was being read";

/// Creates the file `source`, and the FIFO.
fn create_source(shell: &Shell) {
    fs::write(shell.get_local_path("source"), vec![b'a'; SOURCE_BYTES]).unwrap();
    shell.create_fifo("pipe");
}

/// Runs `line`, and calls `modify_source` after its first byte to the FIFO. Returns all the bytes,
/// or the error of a command that fails.
fn copy_while(shell: &Shell, line: &str, modify_source: impl FnOnce()) -> Result<Vec<u8>, String> {
    let child = shell.build_command(line).stderr(Stdio::piped()).spawn().unwrap();
    let (mut pipe, mut bytes) = (File::open(shell.get_local_path("pipe")).unwrap(), vec![0]);
    pipe.read_exact(&mut bytes).unwrap();
    modify_source();
    pipe.read_to_end(&mut bytes).unwrap();
    let output = child.wait_with_output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap().trim_end().to_owned();
    if output.status.success() { Ok(bytes) } else { Err(stderr) }
}

fn replace_file(path: &Path) {
    fs::write(path.with_extension("new"), vec![b'b'; SOURCE_BYTES]).unwrap();
    fs::rename(path.with_extension("new"), path).unwrap();
}

fn append_byte(path: &Path) {
    File::options().append(true).open(path).unwrap().write_all(b"b").unwrap();
}

fn truncate_file(path: &Path) {
    File::options().write(true).open(path).unwrap().set_len(SOURCE_BYTES as u64 / 2).unwrap();
}

fn rewrite_file(path: &Path) {
    File::options()
        .write(true)
        .open(path)
        .unwrap()
        .write_all_at(&vec![b'b'; SOURCE_BYTES], 0)
        .unwrap();
}

#[test]
fn move_from_local_copies_links_before_it_removes_their_targets() {
    let shell = Shell::with_embedded_cluster();
    fs::create_dir_all(shell.get_local_path("tree/a")).unwrap();
    fs::write(shell.get_local_path("tree/a/file"), "data").unwrap();
    for (target, name) in [("a/file", "tree/b"), ("b", "tree/c"), ("a", "tree/d")] {
        symlink(target, shell.get_local_path(name)).unwrap();
    }
    // Puts more files than there are copy threads between the link target and its links.
    for index in 0..100 {
        fs::write(shell.get_local_path(&format!("tree/a/padding{index}")), "").unwrap();
    }
    shell.run_ok("moveFromLocal tree /tree");
    assert_eq!(shell.run_ok("cat /tree/a/file /tree/b /tree/c /tree/d/file"), "data".repeat(4));
    assert!(!shell.get_local_path("tree").exists());
}

#[test]
fn move_from_local_keeps_a_source_that_changed() {
    const CHANGED_MESSAGE: &str = "Changed during the copy, so it was not removed";
    for (change, cause) in [
        (replace_file as fn(&Path), CHANGED_MESSAGE),
        (append_byte, CHANGED_MESSAGE),
        (truncate_file, REWRITTEN_MESSAGE),
        (rewrite_file, REWRITTEN_MESSAGE),
    ] {
        let shell = Shell::with_embedded_cluster();
        create_source(&shell);
        let source = shell.get_local_path("source");
        let result = copy_while(&shell, "moveFromLocal source $LOCAL/pipe", || change(&source));
        assert_eq!(result.err(), Some(format!("moveFromLocal: `source': {cause}")));
        assert_eq!(shell.list_local_names("."), ["d", "f", "pipe", "source"]);
    }
}

#[test]
fn move_from_local_keeps_a_file_that_was_added_to_a_directory() {
    let shell = Shell::new();
    shell.create_fifo("pipe");
    fs::hard_link(shell.get_local_path("d/x"), shell.get_local_path("d/hard-link")).unwrap();
    let child =
        shell.build_command("moveFromLocal d pipe /").stderr(Stdio::piped()).spawn().unwrap();
    let pipe = File::options().write(true).open(shell.get_local_path("pipe")).unwrap();
    fs::write(shell.get_local_path("d/added"), "added").unwrap();
    drop(pipe);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(output.stderr, b"moveFromLocal: `d': Directory not empty\n");
    assert_eq!(shell.list_local_names("d"), ["added"]);
}

#[test]
fn local_file_copy_is_consistent_or_fails() {
    let original_bytes = vec![b'a'; SOURCE_BYTES];
    for command in ["put", "getmerge"] {
        let error = Err(format!("{command}: `file:source': {REWRITTEN_MESSAGE}"));
        for (change, expected) in [
            (replace_file as fn(&Path), Ok(original_bytes.clone())),
            (append_byte, Ok([&original_bytes[..], b"b"].concat())),
            (truncate_file, error.clone()),
            (rewrite_file, error.clone()),
        ] {
            let shell = Shell::with_embedded_cluster();
            create_source(&shell);
            let source = shell.get_local_path("source");
            let line = format!("{command} file://{} $LOCAL/pipe", source.display());
            let result = copy_while(&shell, &line, || change(&source))
                .map_err(|error| error.replace(&format!("//{}", source.display()), "source"));
            assert!(result == expected, "{command}: {:?}", result.err());
        }
    }
}

#[test]
fn hdfs_file_copy_is_consistent_or_fails() {
    let shell = Shell::new();
    create_source(&shell);
    shell.run_ok("put source /");
    let result =
        copy_while(&shell, "get /source pipe", || drop(shell.run_ok("appendToFile f /source")));
    assert!(result == Ok(vec![b'a'; SOURCE_BYTES]), "{:?}", result.err());

    shell.run_ok("put -f source /");
    replace_file(&shell.get_local_path("source"));
    let result = copy_while(&shell, "get /source pipe", || {
        shell.run_ok("truncate -w 512 /source");
        shell.run_ok("appendToFile source /source");
    });
    assert_eq!(result.err(), Some(format!("get: `/source': {REWRITTEN_MESSAGE}")));
}
