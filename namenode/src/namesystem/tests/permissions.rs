//! Permissions, ACLs and extended attributes.

use mini_dfs_protocol::ExceptionClass::*;
use mini_dfs_protocol::acl::AclEntry;

use super::*;

fn parse_entries(text: &str, with_access: bool) -> Vec<AclEntryMessage> {
    AclEntry::parse_list(text, with_access).unwrap().iter().map(AclEntryMessage::from).collect()
}

impl Fixture {
    /// Makes later calls as `user` with `groups`. `root` is the superuser.
    pub(super) fn switch_user(&mut self, user: &str, groups: &[&str]) {
        (self.peer.user, self.peer.is_superuser) = (user.into(), user == "root");
        self.peer.groups = groups.iter().map(|&group| group.into()).collect();
    }

    pub(super) fn chmod(&mut self, src: &str, mode: u32) -> RpcResult<Empty> {
        self.call(SetPermissionRequest { src: src.into(), permission: Permission { mode } })
    }

    pub(super) fn modify_acl(&mut self, src: &str, text: &str) -> RpcResult<Empty> {
        self.call(ModifyAclEntriesRequest { src: src.into(), entries: parse_entries(text, true) })
    }

    /// Formats the mode of `src`, followed by its remaining ACL entries.
    pub(super) fn format_acl(&mut self, src: &str) -> String {
        let status = self.call(GetAclStatusRequest { src: src.into() }).unwrap().status;
        let entries = status.entries.into_iter().map(|entry| AclEntry::try_from(entry).unwrap());
        let mode = format!("{:o}", status.permission.unwrap().mode);
        entries.fold(mode, |text, entry| format!("{text} {entry}"))
    }

    pub(super) fn set_xattr(&mut self, src: &str, name: &str, value: &[u8]) -> RpcResult<Empty> {
        let xattr =
            Some(XAttr { value: Some(value.to_vec()), ..XAttr::from_full_name(name).unwrap() });
        self.call(SetXAttrRequest {
            src: src.into(),
            xattr,
            flags: Some(XATTR_CREATE | XATTR_REPLACE),
        })
    }

    pub(super) fn list_xattrs(&mut self, src: &str) -> Vec<(String, Vec<u8>)> {
        let all_xattrs = self.call(ListXAttrsRequest { src: src.into() }).unwrap().xattrs;
        all_xattrs.iter().map(|xattr| (xattr.get_full_name(), xattr.value().to_vec())).collect()
    }

    fn has_access(&mut self, path: &str, access: u32) -> bool {
        let result = self.call(CheckAccessRequest { path: path.into(), access });
        result.inspect_err(|error| assert_eq!(error.get_class(), Some(AccessControl))).is_ok()
    }
}

#[test]
fn access_error_names_topmost_denied_inode() {
    let mut fixture = Fixture::new();
    fixture.put("/a/b/f", &[1]);
    fixture.chmod("/a/b", 0o700).unwrap();
    fixture.chmod("/a", 0o1750).unwrap();
    fixture.switch_user("bob", &[]);
    let message =
        "Permission denied: user=bob, access=EXECUTE, inode=\"/a\":ann:supergroup:drwxr-x--T";
    for src in ["/a/b/f", "/.reserved/raw/a/b/f", "/.reserved/.inodes/16388"] {
        let request = GetBlockLocationsRequest { src: src.into(), offset: 0, length: 1 };
        assert_rejected(fixture.call(request), AccessControl, message);
    }
    assert_rejected(fixture.mkdirs("/b"), AccessControl, "access=WRITE, inode=\"/\"");
    assert_rejected(
        fixture.chmod("/a", 0o777),
        AccessControl,
        "user=bob is not the owner of inode=/a",
    );
    let request = GetContentSummaryRequest { path: "/".into() };
    assert_rejected(fixture.call(request), AccessControl, "access=READ_EXECUTE, inode=\"/a\"");

    fixture.restart(Config { permissions_enabled: false, ..Config::default() });
    assert_eq!(fixture.mkdirs("/a/b/c"), Ok(true));
    assert_rejected(fixture.chmod("/a", 0o777), AccessControl, "is not the owner");
}

#[test]
fn only_superuser_can_change_owner() {
    let mut fixture = Fixture::new();
    fixture.put("/f", &[]);
    fixture.switch_user("ann", &["dev"]);
    let mut set_owner = |owner: &str, group: &str| {
        fixture.call(SetOwnerRequest {
            src: "/f".into(),
            owner: Some(owner.into()),
            group: Some(group.into()),
        })
    };
    assert_rejected(set_owner("bob", ""), AccessControl, "cannot change owner");
    assert_rejected(set_owner("", "staff"), AccessControl, "does not belong to staff");
    set_owner("ann", "dev").unwrap();
    assert_eq!(fixture.get_status("/f").unwrap().group, "dev");
}

#[test]
fn mask_limits_named_entries_and_is_recomputed() {
    let mut fixture = Fixture::new();
    fixture.put("/f", &[]);
    fixture.modify_acl("/f", "user:bob:rw-,group:dev:--x").unwrap();
    assert_eq!(fixture.format_acl("/f"), "674 user:bob:rw- group::r-- group:dev:--x");
    fixture.chmod("/f", 0o654).unwrap();
    fixture.switch_user("bob", &["dev"]);
    assert_eq!([4, 2, 1].map(|access| fixture.has_access("/f", access)), [true, false, false]);
    // A matching group entry applies even if `other` grants more.
    fixture.switch_user("eve", &["dev"]);
    assert_eq!([4, 2, 1].map(|access| fixture.has_access("/f", access)), [false, false, true]);

    fixture.switch_user("ann", &[]);
    let mut remove_entries = |text| {
        fixture
            .call(RemoveAclEntriesRequest { src: "/f".into(), entries: parse_entries(text, false) })
    };
    assert_rejected(remove_entries("mask:"), Acl, "mask is required");
    assert_rejected(remove_entries("group:"), Acl, "entries are required. Path: /f");
    remove_entries("group:dev").unwrap();
    assert_eq!(fixture.format_acl("/f"), "664 user:bob:rw- group::r--");
    assert_rejected(fixture.modify_acl("/f", "default:user:bob:rwx"), Acl, "only directories");
    let long_spec: String = (0..28).map(|number| format!("user:u{number}:r--,")).collect();
    assert_rejected(fixture.modify_acl("/f", &long_spec), Acl, "33 access entries");
    fixture.call(RemoveAclRequest { src: "/f".into() }).unwrap();
    assert_eq!(fixture.format_acl("/f"), "644");
}

#[test]
fn default_acl_is_inherited_and_overrides_umask() {
    let mut fixture = Fixture::new();
    fixture.mkdirs("/d").unwrap();
    fixture.modify_acl("/d", "default:mask::rwx,other::r-x,other::r-x").unwrap();
    assert_eq!(fixture.format_acl("/d"), "755");
    fixture.modify_acl("/d", "default:user:bob:rwx").unwrap();
    let unmasked_mode = Some(Permission { mode: 0o666 });
    fixture
        .call(CreateRequest { unmasked: unmasked_mode, ..build_create_request("/d/e/f") })
        .unwrap();
    fixture.restart(Config::default());
    let default_entries = "default:user::rwx default:user:bob:rwx default:group::r-x default:mask::rwx default:other::r-x";
    assert_eq!(fixture.format_acl("/d"), format!("755 {default_entries}"));
    assert_eq!(
        fixture.format_acl("/d/e"),
        format!("755 user:bob:rwx group::r-x {default_entries}")
    );
    assert_eq!(fixture.format_acl("/d/e/f"), "664 user:bob:rwx group::r-x");
}

#[test]
fn xattr_limits_and_namespaces_are_enforced() {
    let mut fixture = Fixture::new();
    fixture.put("/f", &[]);
    fixture.set_xattr("/f", "trusted.t", b"1").unwrap();
    fixture.set_xattr("/.reserved/raw/f", "raw.r", b"2").unwrap();
    fixture.set_xattr("/f", "user.u", &[3; 16383]).unwrap();
    assert_rejected(
        fixture.set_xattr("/f", "user.u", &[3; 16384]),
        HadoopIllegalArgument,
        "too big",
    );
    assert_rejected(fixture.set_xattr("/f", "system.s", b""), AccessControl, "xattr: system.s");
    assert_eq!(
        (fixture.list_xattrs("/f").len(), fixture.list_xattrs("/.reserved/raw/f").len()),
        (2, 3)
    );

    fixture.switch_user("ann", &[]);
    assert_eq!(fixture.list_xattrs("/f"), [("user.u".to_owned(), vec![3; 16383])]);
    assert_rejected(fixture.set_xattr("/f", "trusted.t", b""), AccessControl, "xattr: trusted.t");
    for number in 3..32 {
        fixture.set_xattr("/f", &format!("user.{number}"), b"").unwrap();
    }
    assert_rejected(fixture.set_xattr("/f", "user.more", b""), Io, "exceed limit of 32");
    fixture.set_xattr("/f", "user.u", b"still replaced").unwrap();
}

#[test]
fn unreadable_xattr_denies_superuser() {
    let mut fixture = Fixture::new();
    fixture.put("/f", &[1]);
    let xattr = XAttr::from_full_name("security.hdfs.unreadable.by.superuser").ok();
    fixture
        .call(SetXAttrRequest { src: "/f".into(), xattr: xattr.clone(), flags: Some(XATTR_CREATE) })
        .unwrap();
    let read_request = GetBlockLocationsRequest { src: "/f".into(), offset: 0, length: 1 };
    assert_rejected(fixture.call(read_request.clone()), AccessControl, "superuser is not allowed");
    assert_rejected(
        fixture.call(RemoveXAttrRequest { src: "/f".into(), xattr }),
        AccessControl,
        "can not be deleted",
    );
    fixture.switch_user("bob", &[]);
    fixture.call(read_request).unwrap();
}
