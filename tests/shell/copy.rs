//! `put_process`, `get_process`, `cp`, `moveFromLocal` and `getmerge`.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, symlink};
use std::process::Stdio;

use mini_dfs_protocol::messages::{
    DirectoryListing, FileType, GetListingResponse, HdfsFileStatus, StatusResponse,
};
use mini_dfs_protocol::rpc::{MAX_REQUEST_BYTES, PREAMBLE_BYTES, Request, read_frame};
use rustix::process::{Pid, Signal, kill_process};

use crate::Shell;

#[test]
fn put_and_get_round_trip_directory_tree() {
    let shell = Shell::new();
    let data = crate::common::generate_pattern(3_000_000);
    fs::write(shell.get_local_path("d/big ü"), &data).unwrap();
    shell.run_ok("put -D dfs.blocksize=1m d /");
    assert_eq!(shell.run_ok("ls -C -R /"), "/d\n/d/big ü\n/d/empty\n/d/x\n/d/zero\n");
    shell.run_ok("get /d out");
    assert_eq!(shell.list_local_names("out"), ["big ü", "empty", "x", "zero"]);
    assert!(fs::read(shell.get_local_path("out/big ü")).unwrap() == data);
    assert_eq!(shell.run_ok("get /d/{x,zero} -"), "x\n");
}

#[test]
fn failed_overwrite_keeps_existing_target() {
    let mut shell = Shell::new();
    shell.run_ok("put d/x /x");
    shell.stop_datanodes();
    shell.run_failing("put -f f /x");
    assert!(shell.run_failing("get -f /x f").starts_with("get: `/x': cannot read at byte 0"));
    assert_eq!(shell.list_local_names("."), ["d", "f"]);
    assert_eq!(fs::read_to_string(shell.get_local_path("f")).unwrap(), "hello\n");

    shell.cluster.as_mut().unwrap().start_datanode("dn3").unwrap();
    assert_eq!(shell.run_ok("ls -C /"), "/x\n");
    assert_eq!(shell.run_ok("cat /x"), "x\n");
}

#[test]
fn interrupted_put_removes_temporary_file() {
    let shell = Shell::new();
    shell.run_ok("put f /f");
    let mut put_process = shell.build_command("put -f - /f").stdin(Stdio::piped()).spawn().unwrap();
    // The write exceeds the pipe's capacity, so it returns only after the copy has started.
    put_process.stdin.as_mut().unwrap().write_all(&vec![7; 4 << 20]).unwrap();
    kill_process(Pid::from_child(&put_process), Signal::TERM).unwrap();
    assert!(!put_process.wait().unwrap().success());
    assert_eq!(shell.run_ok("ls -C /"), "/f\n");
    assert_eq!(shell.run_ok("cat /f"), "hello\n");
}

#[test]
fn copy_rejects_symlink_cycle_and_stays_in_destination() {
    let shell = Shell::new();
    symlink("..", shell.get_local_path("d/empty/up")).unwrap();
    assert_eq!(
        shell.run_failing("put d /"),
        format!(
            "put: `{}': Is a symbolic link to an ancestor",
            shell.get_local_path("d/empty/up").display()
        )
    );

    fs::create_dir_all(shell.get_local_path("out/d")).unwrap();
    symlink("../../f", shell.get_local_path("out/d/x")).unwrap();
    shell.run_ok("get -f /d out");
    assert_eq!(fs::read_to_string(shell.get_local_path("f")).unwrap(), "hello\n");
    assert_eq!(fs::read_to_string(shell.get_local_path("out/d/x")).unwrap(), "x\n");
}

/// Starts a mock namenode on which every path is a directory with one empty file, `name`. Returns
/// its URI.
fn start_mock_namenode(name: &'static str) -> String {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let uri = format!("hdfs://{}", listener.local_addr().unwrap());
    let build_status = |kind: FileType, name: &str| HdfsFileStatus {
        file_type: kind.into(),
        name: name.into(),
        ..HdfsFileStatus::default()
    };
    std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        stream.read_exact(&mut [0; PREAMBLE_BYTES]).unwrap();
        while let Ok(frame) = read_frame(&mut stream, MAX_REQUEST_BYTES) {
            let Request::Call(call) = Request::decode(frame).unwrap() else { continue };
            let reply = if call.method == "getListing" {
                let entries = vec![build_status(FileType::File, name)];
                let listing = Some(DirectoryListing { entries, remaining_entries: 0 });
                call.response_encoder.encode_success(&GetListingResponse { listing })
            } else {
                call.response_encoder.encode_success(&StatusResponse {
                    status: Some(build_status(FileType::Directory, "")),
                })
            };
            stream.write_all(&reply).unwrap();
        }
    });
    uri
}

#[test]
fn get_rejects_path_traversal_in_listing() {
    let shell = Shell::with_embedded_cluster();
    for name in ["../escaped", "..", "a/b"] {
        let error = shell.run_failing(&format!("get {}/dir out", start_mock_namenode(name)));
        assert!(error.contains("illegal name"), "{error}");
    }
    assert_eq!(shell.list_local_names("."), ["d", "f"]);
}

#[test]
fn cp_copies_between_any_two_file_systems() {
    let (shell, other) = (Shell::with_hdfs_files(), Shell::new());
    shell.assert_outputs(&[
        ("cp /d /copy", ""),
        (&format!("cp /copy $LOCAL/f {}/", other.get_uri()), ""),
        ("cp /d/x* $LOCAL/d/empty", ""),
        ("cat $LOCAL/d/*/x", "x\n"),
    ]);
    other.assert_outputs(&[("find /", "/\n/copy\n/copy/empty\n/copy/x\n/copy/zero\n/f\n")]);
}

#[test]
fn copy_preserves_requested_attributes() {
    let shell = Shell::with_hdfs_files();
    let expected = "640 bob 2020-01-02 03:04:05\n";
    shell.assert_outputs(&[
        ("setfattr -n user.a -v 1 /d/x", ""),
        ("chmod 640 /d/x", ""),
        ("chown -R bob /d", ""),
        ("touch -t 20200102:030405 /d /d/x", ""),
        ("cp -ptopx /d /kept", ""),
        ("stat %y /kept", "2020-01-02 03:04:05\n"),
        ("getfattr -d /kept/x", "# file: /kept/x\nuser.a=\"1\"\n"),
        ("get -p -crc /d/x", ""),
    ]);
    assert_eq!(shell.run_ok("stat %a,%u,%y /kept/x").replace(',', " "), expected);
    let copy_metadata = fs::metadata(shell.get_local_path("x")).unwrap();
    assert_eq!((copy_metadata.mode() & 0o777, copy_metadata.mtime()), (0o640, 1_577_934_245));
    assert_eq!(
        hex::encode(fs::read(shell.get_local_path(".x.crc")).unwrap()),
        "637263000000020046ea081f"
    );
}

#[test]
fn move_from_local_removes_only_copied_sources() {
    let shell = Shell::new();
    fs::create_dir(shell.get_local_path("other")).unwrap();
    fs::write(shell.get_local_path("other/kept"), "kept").unwrap();
    symlink("../other", shell.get_local_path("d/link")).unwrap();
    shell.run_ok("put d/x /f");
    assert_eq!(shell.run_failing("moveFromLocal d f /"), "moveFromLocal: `/f': File exists");
    assert!(shell.run_failing("moveFromLocal -f f $LOCAL/f").ends_with("are identical"));
    assert_eq!(shell.list_local_names("."), ["f", "other"]);
    assert_eq!(
        [shell.read_local_file("other/kept"), shell.run_ok("cat /d/link/kept")],
        ["kept"; 2]
    );
}

#[test]
fn move_from_local_moves_tree_to_local_directory() {
    let shell = Shell::new();
    fs::create_dir(shell.get_local_path("there")).unwrap();
    shell.run_ok("moveFromLocal d f $LOCAL/there");
    assert_eq!(shell.list_local_names("."), ["there"]);
    assert_eq!(shell.list_local_names("there/d"), ["empty", "x", "zero"]);
    assert_eq!(
        [shell.read_local_file("there/d/x"), shell.read_local_file("there/f")],
        ["x\n", "hello\n"]
    );
}

#[test]
fn getmerge_is_atomic() {
    let shell = Shell::with_hdfs_files();
    shell.assert_outputs(&[
        ("getmerge -nl /d /f new/all", ""),
        ("getmerge -nl -skip-empty-file /d /dev/stdout", "x\n\n"),
    ]);
    shell.run_failing("getmerge /f /nope* new/all");
    assert_eq!(shell.read_local_file("new/all"), "x\n\n\nhello\n\n");
}

#[test]
fn copy_accepts_fifo_only_as_argument() {
    let shell = Shell::with_hdfs_files();
    shell.create_fifo("d/pipe");
    assert_eq!(shell.run_failing("put d /again"), "put: `d/pipe': Is not a regular file");
    let mut get_process = shell.build_command("get /f d/pipe").spawn().unwrap();
    assert_eq!(shell.read_local_file("d/pipe"), "hello\n");
    assert!(get_process.wait().unwrap().success());
    let mut put_process = shell.build_command("moveFromLocal d/pipe /piped").spawn().unwrap();
    fs::write(shell.get_local_path("d/pipe"), "piped").unwrap();
    assert!(put_process.wait().unwrap().success() && shell.get_local_path("d/pipe").exists());
    assert_eq!(shell.run_ok("cat /piped"), "piped");
}

#[test]
fn move_from_local_never_loses_the_only_copy() {
    let shell = Shell::new();
    fs::write(shell.get_local_path("x"), "other\n").unwrap();
    assert_eq!(shell.run_failing("moveFromLocal -f d/x x /"), "moveFromLocal: `/x': File exists");
    assert_eq!([shell.run_ok("cat /x"), shell.read_local_file("x")], ["x\n", "other\n"]);
    let alias_uri = shell.get_uri().replace("127.0.0.1", "localhost");
    assert!(
        shell
            .run_failing(&format!("moveFromLocal -f {alias_uri}/x /x"))
            .ends_with("Is not a local path")
    );
    assert_eq!(shell.run_ok("cat /x"), "x\n");
}

#[test]
fn redirected_stdout_is_appended_and_replaced_file_keeps_mode() {
    let shell = Shell::with_hdfs_files();
    for line in ["getmerge /d -", "get -f /d/x /dev/stdout", "cp -f /d/x file:///dev/fd/1"] {
        let log = fs::File::options().append(true).open(shell.get_local_path("f")).unwrap();
        assert!(shell.build_command(line).stdout(log).status().unwrap().success(), "{line}");
    }
    assert_eq!(shell.read_local_file("f"), "hello\nx\nx\nx\n");
    shell.assert_outputs(&[
        ("chmod 600 $LOCAL/f", ""),
        ("getmerge /d f", ""),
        ("stat %a $LOCAL/f", "600\n"),
    ]);
}
