//! Names, attributes and listings.

use mini_dfs_protocol::ExceptionClass::*;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;

use super::*;

#[test]
fn large_directory_is_listed_in_pages_in_signed_byte_order() {
    let mut fixture = Fixture::new();
    let mut names: Vec<_> =
        (0..3000).map(|number| format!("{}{number}", ["Z", "a", "é"][number % 3])).collect();
    names.shuffle(&mut Xoshiro256PlusPlus::seed_from_u64(1));
    for name in &names {
        fixture.mkdirs(&format!("/d/{name}")).unwrap();
    }
    for name in names.extract_if(.., |name| name.starts_with("a1") || name.starts_with("a2")) {
        assert!(
            fixture
                .call(DeleteRequest { src: format!("/d/{name}"), recursive: false })
                .unwrap()
                .result
        );
    }
    names.sort_by_key(|name| (name.is_ascii(), name.clone()));
    assert_eq!(fixture.list_directory("/d", false), (names.clone(), 3));
    fixture.restart(Config::default());
    assert_eq!(fixture.get_status("/d").unwrap().children_count(), names.len() as i32);
}

#[test]
fn locations_limit_page_size_and_file_is_listed_as_itself() {
    let mut fixture = Fixture::new();
    for name in ["/a", "/b", "/c"] {
        fixture.put(name, &[512; 200]);
    }
    assert_eq!(fixture.list_directory("/", true), (vec!["a".into(), "b".into(), "c".into()], 2));
    assert_eq!(fixture.list_directory("/a", true), (vec![String::new()], 1));
    assert_eq!(
        fixture.call(GetListingRequest { src: "/x".into(), ..Default::default() }).unwrap().listing,
        None
    );
}

#[test]
fn invalid_names_are_rejected_before_any_edit() {
    let mut fixture = Fixture::new();
    for path in ["", "d", "/d//e", "/d/../e", "/d/.", "/d/a:b"] {
        assert_rejected(fixture.mkdirs(path), InvalidPath, "Invalid path name");
    }
    assert_rejected(fixture.mkdirs("/d/.snapshot"), HadoopIllegalArgument, "reserved");
    assert_rejected(
        fixture.mkdirs(&format!("/d/{}", "é".repeat(128))),
        PathComponentTooLong,
        "limit=255 length=256",
    );
    assert_rejected(fixture.mkdirs(&"/d".repeat(1001)), Io, "Pathname too long");
    assert_rejected(fixture.mkdirs(&"/directory".repeat(801)), Io, "Pathname too long");
    assert_eq!(fixture.namesystem.version(), 0);
    assert_eq!(fixture.mkdirs(&"/d".repeat(1000)), Ok(true));
}

#[test]
fn errors_use_hadoop_exception_classes() {
    let mut fixture = Fixture::new();
    fixture.put("/d/f", &[]);
    fixture.mkdirs("/e").unwrap();
    assert_rejected(fixture.mkdirs("/d/f"), FileAlreadyExists, "not a directory");
    assert_rejected(fixture.mkdirs("/d/f/g"), ParentNotDirectory, "/d/f (is not a directory)");
    assert_rejected(fixture.call(build_create_request("/")), FileAlreadyExists, "as a directory");
    assert_rejected(
        fixture.call(CreateRequest { create_parent: false, ..build_create_request("/x/y") }),
        FileNotFound,
        "/x",
    );
    assert_rejected(
        fixture.call(CreateRequest { block_size: 511, ..build_create_request("/x") }),
        Io,
        "block size 511",
    );
    assert_rejected(
        fixture.call(DeleteRequest { src: "/d".into(), recursive: false }),
        PathIsNotEmptyDirectory,
        "/d",
    );
    for (src, dst, class, text) in [
        ("/x", "/y", FileNotFound, "source /x is not found"),
        ("/e", "/e", FileAlreadyExists, "are the same"),
        ("/e", "/e/e", Io, "under source"),
        ("/e", "/x/y", FileNotFound, "destination parent"),
        ("/e", "/d/f", Io, "must both be directories"),
        ("/e", "/d", Io, "rename destination directory is not empty"),
    ] {
        let request = Rename2Request {
            src: src.into(),
            dst: dst.into(),
            overwrite: true,
            move_to_trash: None,
        };
        assert_rejected(fixture.call(request), class, text);
    }
    let context =
        Context { peer: &Peer { user: "ann".into(), ..Peer::default() }, now: fixture.now };
    assert_rejected(
        fixture.namesystem.handle_call(CLIENT_PROTOCOL, "setQuota", &[], context),
        UnsupportedOperation,
        "setQuota",
    );
    assert_rejected(
        fixture.namesystem.handle_call(CLIENT_PROTOCOL, "mkdirs", &[0xff], context),
        RpcServer,
        "invalid mkdirs",
    );
    assert_rejected(
        fixture.namesystem.handle_call("other", "mkdirs", &[], context),
        RpcNoSuchProtocol,
        "other",
    );
}

#[test]
fn attributes_are_inherited_updated_and_persisted() {
    let mut fixture = Fixture::new();
    fixture
        .call(SetOwnerRequest { src: "/".into(), owner: None, group: Some("staff".into()) })
        .unwrap();
    fixture.advance_seconds(1);
    fixture.put("/d/f", &[512, 7]);
    fixture
        .call(SetPermissionRequest { src: "/d/f".into(), permission: Permission { mode: 0o600 } })
        .unwrap();
    fixture
        .call(SetTimesRequest { src: "/d/f".into(), modification_time: 5, access_time: u64::MAX })
        .unwrap();
    fixture.restart(Config::default());

    let mut describe_status = |path| {
        let HdfsFileStatus { owner, group, permission, modification_time, access_time, .. } =
            fixture.get_status(path).unwrap();
        format!("{owner}:{group} {:o} {modification_time} {access_time}", permission.mode)
    };
    assert_eq!(describe_status("/"), "root:staff 755 1001000 0");
    assert_eq!(describe_status("/d"), "ann:staff 755 1001000 0");
    assert_eq!(describe_status("/d/f"), "ann:staff 600 5 1001000");
    let root_summary = fixture.call(GetContentSummaryRequest { path: "/".into() }).unwrap().summary;
    assert_eq!(
        [
            root_summary.directory_count,
            root_summary.file_count,
            root_summary.length,
            root_summary.space_consumed
        ],
        [2, 1, 519, 1557]
    );
}

#[test]
fn open_block_consumes_full_block_size() {
    let mut fixture = Fixture::new();
    fixture.put("/f", &[512, 100]);
    let get_totals = |fixture: &mut Fixture| {
        let root_summary =
            fixture.call(GetContentSummaryRequest { path: "/".into() }).unwrap().summary;
        let usage = fixture.call(GetQuotaUsageRequest { path: "/".into() }).unwrap().usage;
        assert_eq!(usage.space_consumed, root_summary.space_consumed);
        [root_summary.length, root_summary.space_consumed]
    };
    assert_eq!(get_totals(&mut fixture), [612, 3 * 612]);
    fixture
        .call(AppendRequest {
            src: "/f".into(),
            client_name: "writer".into(),
            ..Default::default()
        })
        .unwrap();
    assert_eq!(get_totals(&mut fixture), [612, 3 * 1024]);
}
