//! The commands that modify the namespace or file contents, and the trash.

use std::fs::{self, File};

use crate::{Shell, capture_output};

#[test]
fn append_truncate_and_concat_change_contents() {
    Shell::with_hdfs_files().assert_outputs(&[
        ("appendToFile f d/x /log", ""),
        ("appendToFile -n f /log", ""),
        ("truncate 8 /log", "Truncated /log to length: 8\n"),
        ("truncate -w 3 /log", "Waiting for /log ...\nTruncated /log to length: 3\n"),
        ("mv /d/x /", ""),
        ("concat /log /x /f", ""),
        ("cat /log", "helx\nhello\n"),
        ("ls -C /", "/d\n/log\n"),
    ]);
}

#[test]
fn setrep_recurses_and_rejects_unreachable_replication() {
    let shell = Shell::with_hdfs_files();
    shell.assert_outputs(&[
        ("setrep 2 /d", "Replication 2 set: /d/x\nReplication 2 set: /d/zero\n"),
        ("stat %r /d/x", "2\n"),
        ("setrep -w 3 /f", "Replication 3 set: /f\nWaiting for /f ... done\n"),
    ]);
    let error = shell.run_failing("setrep -w 4 /f");
    assert_eq!(error, "setrep: `/f': replication 4 exceeds the 3 live datanodes");
}

#[test]
fn mkdir_touch_and_rmdir_update_namespace() {
    Shell::new().assert_outputs(&[
        ("mkdir -p /a/b", ""),
        ("touchz /a/z", ""),
        ("touch -c /a/never", ""),
        ("touch -t 20200102:030405 /a/t", ""),
        ("touch -a -t 20210102:030405 /a/t", ""),
        ("stat %x,%y /a/t", "2021-01-02 03:04:05,2020-01-02 03:04:05\n"),
        ("rmdir --ignore-fail-on-non-empty /a /a/b", ""),
        ("ls -C /a", "/a/t\n/a/z\n"),
    ]);
}

#[test]
fn trash_retains_files_until_expunge() {
    let shell = Shell::with_hdfs_files();
    let run_with_trash = |line| {
        let (exit_code, stdout, stderr) = shell.run(&format!("dfs -D fs.trash.interval=60 {line}"));
        assert_eq!((exit_code, &*stdout), (0, ""), "{stderr}");
        stderr
    };
    let expected =
        format!("Moved: '{0}/f' to trash at: {0}/user/ann/.Trash/Current/f\n", shell.get_uri());
    assert!(run_with_trash("-rm /f").ends_with(&expected));
    shell.run_ok("put d/x /f");
    run_with_trash("-rm /f");
    assert!(
        shell.run_failing("rm -r -D fs.trash.interval=60 /user").contains("it contains the trash")
    );
    shell.run_ok("mkdir .Trash/200101000000");
    run_with_trash("-expunge");
    assert_eq!(shell.run_ok("cat .Trash/[0-9]*/f*"), "hello\nx\n");
    assert_eq!(shell.run_ok("ls -C .Trash").lines().count(), 1);
    run_with_trash("-expunge -immediate");
    assert_eq!(shell.run_ok("ls .Trash"), "");
}

#[test]
fn rm_safely_requires_confirmation() {
    let shell = Shell::with_hdfs_files();
    let line = "rm -r -safely -D hadoop.shell.safely.delete.limit.num.files=1 /d";
    for (responses, exit_code, stdout) in
        [("", 1, ""), ("what\nn\n", 0, ""), ("Y\n", 0, "Deleted /d\n")]
    {
        fs::write(shell.get_local_path("responses"), responses).unwrap();
        let stdin = File::open(shell.get_local_path("responses")).unwrap();
        let (actual_code, actual_out, stderr) =
            capture_output(shell.build_command(line).stdin(stdin));
        assert_eq!((actual_code, &*actual_out), (exit_code, stdout));
        assert!(stderr.starts_with("Proceed deleting 2 files? (Y or N) "), "{stderr}");
    }
}

#[test]
fn rm_does_not_follow_local_symlink() {
    let shell = Shell::with_embedded_cluster();
    for (link, target) in [("to-directory", "d"), ("dangling", "nope")] {
        std::os::unix::fs::symlink(target, shell.get_local_path(link)).unwrap();
        shell.run_ok(&format!("rm $LOCAL/{link}"));
    }
    assert_eq!(shell.list_local_names("."), ["d", "f"]);
    assert_eq!(shell.list_local_names("d"), ["empty", "x", "zero"]);
}

#[test]
fn batched_operations_match_sequential_results() {
    let shell = Shell::new();
    let names: Vec<_> = (10..50).map(|number| format!("/many/{number}")).collect();
    let format_lines =
        |prefix: &str| names.iter().map(|name| format!("{prefix}{name}\n")).collect::<String>();
    let all_paths = names.join(" ");
    shell.run_ok("mkdir /many /other");
    shell.run_ok(&format!("touchz {all_paths}"));
    shell.assert_outputs(&[
        ("chmod -R 700 /many", ""),
        ("stat %a /many/*", &"700\n".repeat(40)),
        ("setrep 2 /many", &format_lines("Replication 2 set: ")),
        ("du /many", &format_lines("0  0  ")),
        ("touchz /other/17 /other/42", ""),
        ("put f /many/f", ""),
        ("du /many", &(format_lines("0  0   ") + "6  18  /many/f\n")),
        ("put d /many/g", ""),
        ("du /many", &(format_lines("0  0   ") + "6  18  /many/f\n2  6   /many/g\n")),
        ("rm -r /many/f /many/g", "Deleted /many/f\nDeleted /many/g\n"),
    ]);
    let expected = "mv: `/other/17': File exists\nmv: `/other/42': File exists";
    assert_eq!(shell.run_failing("mv /many/* /other"), expected);
    shell.assert_outputs(&[("ls -C /many", "/many/17\n/many/42\n")]);

    shell.run_ok("rm -r /many");
    shell.run_ok("mv /other /many");
    let (exit_code, stdout, stderr) = shell.run(&format!("rm {all_paths} /many/10 /none"));
    assert_eq!((exit_code, stdout), (1, format_lines("Deleted ")));
    assert_eq!(
        stderr,
        "rm: `/many/10': Input/output error\nrm: `/none': No such file or directory\n"
    );
}
