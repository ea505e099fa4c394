//! Writing files: block allocation, retries and leases.

use mini_dfs_protocol::ExceptionClass::*;
use mini_dfs_protocol::InodeId;

use super::*;
use crate::namespace::{Edit, NextIds};

#[test]
fn get_block_locations_returns_overlapping_blocks() {
    let mut fixture = Fixture::new();
    let written_blocks = fixture.put("/f", &[512, 100, 512]);
    assert_eq!(get_hosts(&written_blocks[0])[0], "dn1");
    let mut get_offsets = |offset, length| -> Vec<u64> {
        fixture
            .get_locations("/f", offset, length)
            .blocks
            .iter()
            .map(|block| block.offset)
            .collect()
    };
    assert_eq!(get_offsets(0, i64::MAX as u64), [0, 512, 612]);
    assert_eq!(get_offsets(511, 2), [0, 512]);
    assert_eq!(get_offsets(512, 100), [512]);
    assert_eq!(get_offsets(612, 0), [612]);
    assert_eq!(get_offsets(1124, 1), [0; 0]);
    assert_eq!(get_offsets(i64::MAX as u64, i64::MAX as u64), [0; 0]);
    assert_eq!(get_hosts(&fixture.get_locations("/f", 0, 1).blocks[0])[0], "dn1");
}

#[test]
fn add_block_rejects_file_at_block_limit() {
    let mut fixture = Fixture::new();
    let file = InodeId(fixture.call(build_create_request("/f")).unwrap().status.unwrap().file_id());
    for _ in 0..200_000 {
        let NextIds { block: id, stamp, .. } = fixture.namesystem.namespace.next_ids();
        fixture.namesystem.log_edit(Edit::AddBlock { file, id, stamp, length: Some(1) });
    }
    assert_rejected(
        fixture.call(build_add_block_request("/f", None)),
        Io,
        "the limit of 200000 blocks",
    );
}

#[test]
fn add_block_and_complete_are_idempotent() {
    let mut fixture = Fixture::new();
    fixture.call(build_create_request("/f")).unwrap();
    let first_block = fixture.write_block("/f", None, 512);
    let second_response = fixture.call(build_add_block_request("/f", Some(&first_block))).unwrap();
    assert_eq!(
        fixture.call(build_add_block_request("/f", Some(&first_block))).unwrap(),
        second_response
    );

    fixture.restart(Config::default());
    fixture.add_datanode("dn0", &[to_replica(&first_block)]);
    let last_block = fixture.write_block("/f", Some(&first_block), 9);
    assert_eq!(
        (last_block.block.id(), get_hosts(&last_block)),
        (second_response.block.block.id(), vec!["dn0"])
    );
    for _ in 0..2 {
        assert!(fixture.call(build_complete_request("/f", Some(&last_block))).unwrap().result);
    }
    assert_rejected(
        fixture.call(build_complete_request("/f", Some(&first_block))),
        LeaseExpired,
        "not open",
    );
    assert_eq!(fixture.get_status("/f").unwrap().length, 521);
}

#[test]
fn complete_waits_for_finalized_replica() {
    let mut fixture = Fixture::new();
    fixture.call(build_create_request("/f")).unwrap();
    let mut block = fixture.call(build_add_block_request("/f", None)).unwrap().block;
    block.block.num_bytes = Some(10);
    assert_rejected(fixture.call(build_complete_request("/f", None)), Io, "last block");
    for (name, length, is_closed) in [("dn0", 9, false), ("dn1", 10, true)] {
        let stored_replicas = vec![Replica { length, ..to_replica(&block) }];
        fixture.send_report(
            name,
            BlockReportRequest { stored: stored_replicas, ..Default::default() },
        );
        assert_eq!(
            fixture.call(build_complete_request("/f", Some(&block))).unwrap().result,
            is_closed
        );
    }
    assert_eq!(get_hosts(&fixture.get_locations("/f", 0, 10).blocks[0]), ["dn1"]);
}

#[test]
fn abandoned_block_is_deleted_and_its_datanodes_can_be_excluded() {
    let mut fixture = Fixture::new();
    fixture.call(build_create_request("/f")).unwrap();
    let LocatedBlock { block, locations, .. } =
        fixture.call(build_add_block_request("/f", None)).unwrap().block;
    let abandon_request = AbandonBlockRequest {
        block: block.clone(),
        src: "/f".into(),
        holder: "writer".into(),
        file_id: None,
    };
    fixture.call(abandon_request).unwrap();
    assert_eq!(fixture.poll_deletions("dn1"), [block.block_id]);

    let exclude_nodes = fixture.call(GetDatanodeReportRequest::default()).unwrap().datanodes;
    let request = AddBlockRequest { exclude_nodes, ..build_add_block_request("/f", None) };
    assert_rejected(fixture.call(request), Io, "6 datanode(s) running and 6 node(s) are excluded");
    let favored_nodes = vec!["dn1".into(), "dn2".into(), "10.0.0.0:9866".into()];
    let request = AddBlockRequest {
        exclude_nodes: locations,
        favored_nodes,
        ..build_add_block_request("/f", None)
    };
    assert_eq!(get_hosts(&fixture.call(request).unwrap().block)[..2], ["dn2", "dn0"]);
}

#[test]
fn open_file_is_found_by_id_until_overwritten() {
    let mut fixture = Fixture::new();
    let file_id = fixture.call(build_create_request("/f")).unwrap().status.unwrap().file_id;
    assert!(fixture.call(RenameRequest { src: "/f".into(), dst: "/g".into() }).unwrap().result);
    let request = AddBlockRequest { file_id, ..build_add_block_request("/f", None) };
    assert_rejected(
        fixture.call(AddBlockRequest { client_name: "other".into(), ..request.clone() }),
        LeaseExpired,
        "other",
    );
    fixture.call(request.clone()).unwrap();
    fixture
        .call(CreateRequest { create_flag: CREATE_FLAG_OVERWRITE, ..build_create_request("/g") })
        .unwrap();
    assert_rejected(fixture.call(request), FileNotFound, "File does not exist");
}

#[test]
fn no_local_write_avoids_local_datanode_if_enough_others_exist() {
    let mut fixture = Fixture::new();
    for number in 0..20 {
        let (src, replication) = (format!("/f{number}"), 5 + number % 2);
        fixture.call(CreateRequest { replication, ..build_create_request(&src) }).unwrap();
        let flags = vec![ADD_BLOCK_NO_LOCAL_WRITE];
        let request = AddBlockRequest { flags, ..build_add_block_request(&src, None) };
        let block = fixture.call(request).unwrap().block;
        assert_eq!(get_hosts(&block).len() as u32, replication);
        assert_eq!(get_hosts(&block).contains(&"dn1"), replication == 6);
    }
}

#[test]
fn commit_rejects_length_below_closed_length() {
    let mut fixture = Fixture::new();
    let closed_block = fixture.put("/f", &[100]).remove(0);
    let append_request =
        AppendRequest { src: "/f".into(), client_name: "writer".into(), ..Default::default() };
    let mut short_block = fixture.call(append_request).unwrap().block.unwrap();
    short_block.block.num_bytes = Some(99);
    assert_rejected(
        fixture.call(build_complete_request("/f", Some(&short_block))),
        Io,
        "99 vs. 100",
    );
    assert_rejected(
        fixture.call(build_add_block_request("/f", Some(&short_block))),
        Io,
        "99 vs. 100",
    );
    assert!(fixture.call(build_complete_request("/f", Some(&closed_block))).unwrap().result);
}

#[test]
fn replica_count_per_file_is_limited() {
    let mut fixture = Fixture::new();
    let build_request = |replication| SetReplicationRequest { src: "/f".into(), replication };
    fixture.call(CreateRequest { replication: 1, ..build_create_request("/f") }).unwrap();
    let mut last_block = None;
    for _ in 0..1200 {
        last_block = Some(fixture.write_block("/f", last_block.as_ref(), 1));
    }
    assert_rejected(
        fixture.call(build_request(501)),
        Io,
        "the limit of 1197 blocks at replication 501",
    );
    fixture.call(build_request(500)).unwrap();
    assert_rejected(
        fixture.call(build_add_block_request("/f", last_block.as_ref())),
        Io,
        "limit of 1200 blocks",
    );
}
