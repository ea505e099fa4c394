//! Temporary files, and the attributes that a published file inherits from the file it replaces.

use std::fs::{self, File};
use std::io::{self, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;

use crate::Shell;

#[test]
fn errors_name_the_target_and_not_the_temporary_file() {
    let mut shell = Shell::new();
    shell.stop_datanodes();
    let address = shell.cluster.as_ref().unwrap().http_endpoint().to_string();
    let mut connection = TcpStream::connect(&address).unwrap();
    write!(
        connection,
        "PUT /webhdfs/v1/target?op=CREATE&user.name=ann&data=true HTTP/1.1\r\nHost: {address}\r\n\
         Connection: close\r\nContent-Length: 1\r\n\r\nx"
    )
    .unwrap();
    for message in [io::read_to_string(connection).unwrap(), shell.run_failing("put f /target")] {
        assert!(message.contains("/target") && !message.contains("_COPYING_"), "{message}");
    }
}

#[test]
fn failed_direct_put_of_file_removes_partial_data() {
    let mut shell = Shell::new();
    shell.stop_datanodes();
    assert!(shell.run_failing("put -d f /target").contains("/target"));
    assert_eq!(shell.run_ok("ls /"), "");
}

#[test]
fn temporary_file_is_private_when_preserving_mode() {
    let shell = Shell::new();
    shell.create_fifo("pipe");
    let mut put_process = shell.build_command("put -p pipe /private").spawn().unwrap();
    let mut pipe = File::options().write(true).open(shell.get_local_path("pipe")).unwrap();
    // The write exceeds the FIFO's capacity, so it returns only after the temporary file exists.
    pipe.write_all(&vec![7; 4 << 20]).unwrap();
    assert_eq!(shell.run_ok("stat %a /.*._COPYING_"), "600\n");
    drop(pipe);
    assert!(put_process.wait().unwrap().success());
}

#[test]
fn replaced_local_file_keeps_mode() {
    Shell::with_hdfs_files().assert_outputs(&[
        ("chmod 676 $LOCAL/f", ""),
        ("get -f /d/x f", ""),
        ("stat %a $LOCAL/f", "676\n"),
    ]);
}

#[cfg(target_os = "linux")]
#[test]
fn replaced_local_file_keeps_acl() {
    use rustix::fs::{XattrFlags, getxattr, setxattr};

    const ACL_XATTR: &str = "system.posix_acl_access";
    // Version 2, then user::rw-, user:UID:r--, group::---, mask::r--, other::---.
    let uid = hex::encode(rustix::process::geteuid().as_raw().to_le_bytes());
    let acl = format!(
        "0200000001000600ffffffff02000400{uid}04000000ffffffff10000400ffffffff20000000ffffffff"
    );
    let shell = Shell::with_hdfs_files();
    setxattr(
        shell.get_local_path("f"),
        ACL_XATTR,
        &hex::decode(&acl).unwrap(),
        XattrFlags::empty(),
    )
    .unwrap();
    shell.run_ok("get -f /d/x f");
    let mut value = [0; 64];
    let length = getxattr(shell.get_local_path("f"), ACL_XATTR, &mut value[..]).unwrap();
    assert_eq!(hex::encode(&value[..length]), acl);
}

#[test]
fn mv_does_not_replace_a_dangling_link() {
    let shell = Shell::with_embedded_cluster();
    symlink("missing", shell.get_local_path("link")).unwrap();
    assert!(shell.run_failing("mv $LOCAL/f $LOCAL/link").ends_with("/link': File exists"));
    assert_eq!(fs::read_link(shell.get_local_path("link")).unwrap().as_os_str(), "missing");
}

#[test]
fn touchz_does_not_replace_an_open_file_that_has_data() {
    let shell = Shell::new();
    let client = shell.cluster.as_ref().unwrap().client().unwrap();
    let mut writer = client.create("/open", &Default::default()).unwrap();
    // Without a flush, the namenode has the length 0 while the datanodes have the bytes.
    writer.write_all(&vec![7; 4 << 20]).unwrap();
    while client.get_blocks("/open").unwrap().length() == 0 {
        std::thread::yield_now();
    }
    assert_eq!(shell.run_failing("touchz /open"), "touchz: `/open': Not a zero-length file");
    writer.close().unwrap();
}
