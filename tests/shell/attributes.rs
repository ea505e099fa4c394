//! Modes, owners, ACLs and extended attributes.

use crate::Shell;

#[test]
fn mode_and_owner_control_read_access() {
    let shell = Shell::with_hdfs_files();
    shell.assert_outputs(&[
        ("chmod -R go=X /d", ""),
        ("chown bob:staff /d/zero", ""),
        ("chgrp -R ops /d/empty", ""),
        ("stat %a:%u:%g /d/*", "711:ann:ops\n600:ann:supergroup\n600:bob:staff\n"),
        ("chmod -w,o+r /d", ""),
    ]);
    let run_as_bob = |line| shell.run_failing(&format!("{line} -D hadoop.user.name=bob"));
    assert!(
        run_as_bob("get /d out")
            .contains("Permission denied: user=bob, access=READ, inode=\"/d/x\"")
    );
    assert_eq!(shell.list_local_names("out"), ["zero"]);
    assert!(
        run_as_bob("chmod 777 /f").starts_with("chmod: changing permissions of '/f': Permission")
    );
}

#[test]
fn setfacl_and_getfacl_round_trip() {
    let shell = Shell::with_hdfs_files();
    let format_acl =
        |entries| format!("# file: /d/x\n# owner: ann\n# group: supergroup\n{entries}\n\n");
    shell.assert_outputs(&[
        ("setfacl -R -m user:bob:rw-,default:user:bob:rwx /d", ""),
        ("chmod g=r /d/x", ""),
        (
            "getfacl /d/x",
            &format_acl(
                "user::rw-\nuser:bob:rw-\t#effective:r--\ngroup::r--\nmask::r--\nother::r--",
            ),
        ),
    ]);
    assert!(shell.run_ok("ls /d/x").starts_with("-rw-r--r--+  3 ann"));
    shell.assert_outputs(&[
        ("setfacl -b /d/x", ""),
        ("getfacl /d/x", &format_acl("user::rw-\ngroup::r--\nother::r--")),
    ]);
}

#[test]
fn xattrs_support_text_hex_and_base64() {
    Shell::with_hdfs_files().assert_outputs(&[
        ("setfattr -n user.a -v 0x6869 /f", ""),
        ("dfs -setfattr /f -n user.b", ""),
        ("getfattr -d /f", "# file: /f\nuser.b\nuser.a=\"hi\"\n"),
        ("setfattr -x user.b /f", ""),
        ("getfattr -d -e base64 /f", "# file: /f\nuser.a=0saGk=\n"),
    ]);
}
