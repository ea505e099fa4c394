//! Client calls for owners, ACLs, extended attributes and usage, against a running cluster.

#![cfg(test)]

mod common;

use common::*;
use mini_dfs::MiniCluster;
use mini_dfs::client::{ExceptionClass, SafeModeAction};
use mini_dfs_client::{Access, AclEntry, Client, Error, XAttrSetFlag};

fn start_as_admin() -> (MiniCluster, Client) {
    let group_mapping =
        ("hadoop.user.group.static.mapping.overrides", "ann=dev; admin = supergroup;");
    let (cluster, client) = start_cluster_with(3, [group_mapping]);
    (cluster, client.as_user("admin"))
}

#[test]
fn acl_entry_grants_group_read_access() {
    let (_cluster, admin) = start_as_admin();
    write_file(&admin, "/f", "secret");
    admin.set_permission("/f", 0o600).unwrap();
    let ann_client = admin.as_user("ann");
    assert_eq!(
        ann_client.get_blocks("/f").unwrap_err().remote_class(),
        Some(ExceptionClass::AccessControl)
    );

    admin
        .modify_acl_entries("/f", &AclEntry::parse_list("group:dev:rw-,mask::r--", true).unwrap())
        .unwrap();
    assert_eq!(read_text(&ann_client, "/f"), "secret");
    let error = ann_client.check_access("/f", Access::WRITE).unwrap_err();
    assert_eq!(error.remote_class(), Some(ExceptionClass::AccessControl));
    let acl = ann_client.get_acl_status("/f").unwrap();
    let lines = acl
        .list_all_entries()
        .into_iter()
        .map(|entry| format!("{entry}>{}", acl.get_effective_access(&entry)));
    let expected = "user::rw->rw- group::--->--- group:dev:rw->r-- mask::r-->r-- other::--->---";
    assert_eq!(lines.collect::<Vec<_>>().join(" "), expected);
    assert!(ann_client.status("/f").unwrap().unwrap().has_acl);
}

#[test]
fn concat_joins_content_and_keeps_target_xattrs() {
    let (_cluster, client) = start_as_admin();
    for (path, text) in [("/d/a", "one "), ("/d/b", "two "), ("/d/c", "three")] {
        write_file(&client, path, text);
        client.set_xattr(path, "user.text", text.as_bytes(), XAttrSetFlag::Create).unwrap();
    }
    client.concat("/d/a", &["/d/c", "/d/b"]).unwrap();
    assert_eq!(read_text(&client, "/d/a"), "one threetwo ");
    assert_eq!(
        client.get_xattrs("/d/a", &[]).unwrap(),
        [("user.text".to_owned(), b"one ".to_vec())]
    );
    let usage = client.get_quota_usage("/d").unwrap();
    assert_eq!((usage.file_and_directory_count, usage.space_consumed), (2, 39));
}

#[test]
fn remote_exceptions_map_to_variants_unless_client_is_verbatim() {
    let (_cluster, client) = start_as_admin();
    assert!(matches!(client.get_content_summary("/x"), Err(Error::NotFound(_))));
    assert_eq!(
        client.with_raw_errors().get_content_summary("/x").unwrap_err().to_string(),
        "File does not exist: /x"
    );
    assert!(client.set_safe_mode(SafeModeAction::Enter).unwrap());
    assert_eq!(client.mkdirs("/x").unwrap_err().remote_class(), Some(ExceptionClass::SafeMode));
}
