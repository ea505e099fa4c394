//! The read-only commands.

use std::fs;
use std::io::{Read, Write};
use std::process::Stdio;

use flate2::Compression;
use flate2::write::GzEncoder;

use crate::Shell;

#[test]
fn ls_matches_hadoop_columns() {
    let shell = Shell::new();
    shell.run_ok("put d rel");
    let listing = shell.run_ok("dfs -ls -S rel");
    let lines: Vec<_> = listing.lines().collect();
    assert_eq!(lines[0], "Found 3 items");
    let strip_time = |line: &str| format!("{}{}", &line[..41], &line[58..]);
    assert_eq!(strip_time(lines[1]), "-rw-r--r--   3 ann supergroup          2 rel/x");
    assert_eq!(strip_time(lines[2]), "drwxr-xr-x   - ann supergroup          0 rel/empty");
    let uri = shell.get_uri();
    assert_eq!(shell.run_ok(&format!("ls -C {uri}/us*")), format!("{uri}/user/ann\n"));
}

#[test]
fn cat_exits_silently_on_broken_pipe() {
    let shell = Shell::new();
    fs::write(shell.get_local_path("big"), vec![0; 4 << 20]).unwrap();
    shell.run_ok("put big /");
    let mut cat_command = shell.build_command("cat /big");
    let mut cat_command =
        cat_command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    cat_command.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    let output = cat_command.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

#[test]
fn usage_and_status_output_matches_hadoop() {
    let shell = Shell::with_hdfs_files();
    shell.assert_outputs(&[
        ("du /d /f", "0  0   /d/empty\n2  6   /d/x\n0  0   /d/zero\n6  18  /f\n"),
        ("du -s -h /", "8  24  /\n"),
        ("count /d", "           2            2                  2 /d\n"),
        ("count -u /d", "        none             inf            none             inf /d\n"),
        ("stat %n:%F:%b:%r:%A /f", "f:regular file:6:3:rw-r--r--\n"),
        ("find / -iname [XF] -print0", "/d/x\0/f\0"),
    ]);
    let df_output = shell.run_ok("df");
    assert!(
        df_output.starts_with("Filesystem ")
            && df_output.contains(&format!("\n{} ", shell.get_uri()))
    );
    let exit_codes = ["-e /f", "-d /f", "-z /d/zero", "-s /d/zero", "-w /f", "-e /nope"]
        .map(|test| shell.run(&format!("test {test}")).0);
    assert_eq!(exit_codes, [0, 1, 0, 1, 0, 1]);
}

#[test]
fn deprecated_aliases_run_with_warning() {
    let shell = Shell::with_hdfs_files();
    let warning = "lsr: DEPRECATED: Please use 'ls -R' instead.\n".to_owned();
    assert_eq!(shell.run("dfs -lsr /"), (0, shell.run_ok("ls -R /"), warning));
    assert_eq!(shell.run("dus /d").1, "2  6  /d\n");
    assert_eq!(shell.run("rmr /d").1, "Deleted /d\n");
}

#[test]
fn local_paths_sort_in_hadoop_order() {
    let shell = Shell::with_embedded_cluster();
    for name in ["a b", "a!", "a-", "é"] {
        fs::write(shell.get_local_path(&format!("d/empty/{name}")), name).unwrap();
    }
    shell.assert_outputs(&[
        ("cat $LOCAL/d/empty/*", "a!a ba-é"),
        (&format!("cat file:{}", shell.get_local_path("f").display()), "hello\n"),
        ("ls -C -fs file:/// d", "d/empty\nd/x\nd/zero\n"),
    ]);
}

#[test]
fn head_tail_and_checksum_read_across_blocks() {
    let shell = Shell::new();
    let numbers: String = (1..=3000).map(|number| format!("{number}\n")).collect();
    fs::write(shell.get_local_path("numbers"), &numbers).unwrap();
    shell.assert_outputs(&[
        ("put -D dfs.blocksize=1024 numbers /n", ""),
        ("head /n", &numbers[..1024]),
        ("tail /n", &numbers[numbers.len() - 1024..]),
        (
            "checksum /n",
            "/n\tMD5-of-2MD5-of-512CRC32C\t00000200000000000000000237841835a086555909c6008c73e3f9df\n",
        ),
    ]);
}

#[test]
fn tail_follows_appended_data() {
    let shell = Shell::with_hdfs_files();
    let mut tail_process =
        shell.build_command("tail -f -s 10 /f").stdout(Stdio::piped()).spawn().unwrap();
    let mut output = [0; 8];
    tail_process.stdout.as_mut().unwrap().read_exact(&mut output[..6]).unwrap();
    shell.run_ok("appendToFile d/x /f");
    tail_process.stdout.as_mut().unwrap().read_exact(&mut output[6..]).unwrap();
    tail_process.kill().and_then(|()| tail_process.wait()).unwrap();
    assert_eq!(&output, b"hello\nx\n");
}

#[test]
fn text_decodes_all_gzip_members_and_reports_truncation() {
    let shell = Shell::new();
    let mut gzip_member = GzEncoder::new(Vec::new(), Compression::fast());
    gzip_member.write_all(b"packed\n").unwrap();
    let two_members = gzip_member.finish().unwrap().repeat(2);
    fs::write(shell.get_local_path("no-suffix"), &two_members).unwrap();
    fs::write(shell.get_local_path("truncated.gz"), &two_members[..two_members.len() - 3]).unwrap();
    shell.assert_outputs(&[
        ("put no-suffix truncated.gz f /", ""),
        ("text /no-suffix /f", "packed\npacked\nhello\n"),
    ]);
    assert!(shell.run_failing("text /truncated.gz").starts_with("text: `/truncated.gz': "));
}

#[test]
fn glob_distinguishes_file_ancestor_from_permission_error() {
    let shell = Shell::with_hdfs_files();
    shell.run_ok("chmod 700 /d");
    for user in ["ann", "bob"] {
        for pattern in ["/f/a/b/*", "/[f]/a", "/{f,nope}/a/b"] {
            let error = shell.run_failing(&format!("ls -D hadoop.user.name={user} {pattern}"));
            assert_eq!(error, format!("ls: `{pattern}': No such file or directory"), "{user}");
        }
    }
    for pattern in ["/d/*", "/d/x/a/*", "/{d,nope}/x"] {
        let error = shell.run_failing(&format!("ls -D hadoop.user.name=bob {pattern}"));
        assert!(error.starts_with("ls: Permission denied: user=bob"), "{pattern}: {error}");
    }
}

#[test]
fn client_distinguishes_directory_from_missing_path() {
    let shell = Shell::with_hdfs_files();
    let client = shell.cluster.as_ref().unwrap().client().unwrap();
    for (error, expected) in [
        (client.open("/d").unwrap_err(), "`/d': Is a directory"),
        (client.truncate("/d", 0).unwrap_err(), "`/d': Is a directory"),
        (client.truncate("/nope", 0).unwrap_err(), "`/nope': No such file or directory"),
        (client.rename("/nope", "/d", true).unwrap_err(), "`/nope': No such file or directory"),
    ] {
        assert_eq!(error.to_string(), expected);
    }
}
