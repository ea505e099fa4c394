//! Datanode registration and liveness, and their effect on replicas.

use mini_dfs_protocol::cluster::{NOT_REGISTERED, WRONG_CLUSTER};

use super::*;

#[test]
fn delete_invalidates_each_replica_once() {
    let mut fixture = Fixture::new();
    let blocks = fixture
        .write_file(CreateRequest { replication: 5, ..build_create_request("/d/f") }, &[1])
        .unwrap();
    assert_eq!(
        (fixture.get_block_stats(), fixture.get_locations("/d/f", 0, 1).blocks[0].locations.len()),
        ([0, 0, 0], 5)
    );
    fixture.call(DeleteRequest { src: "/d".into(), recursive: true }).unwrap();
    for (deleted_count, name) in get_hosts(&blocks[0]).into_iter().enumerate() {
        assert_eq!(fixture.poll_deletions(name), [blocks[0].block.block_id]);
        assert_eq!(fixture.namesystem.count_pending_deletions(fixture.now), 5 - deleted_count);
        assert_eq!(fixture.poll_deletions(name), [0; 0]);
    }
    assert_eq!(fixture.namesystem.count_pending_deletions(fixture.now), 0);
}

#[test]
fn orphan_deletion_is_sent_only_to_latest_heartbeat() {
    let mut fixture = Fixture::new();
    let block = fixture.put("/f", &[1]).remove(0);
    fixture.call(DeleteRequest { src: "/f".into(), recursive: false }).unwrap();
    let earlier_heartbeat = fixture.send_heartbeat("dn0").unwrap();
    fixture.add_datanode("dn0", &[to_replica(&block)]);
    assert_eq!(fixture.namesystem.take_commands(earlier_heartbeat), None);
    assert_eq!(fixture.poll_deletions("dn0"), [block.block.block_id]);
}

#[test]
fn register_rejects_other_cluster_id() {
    let mut fixture = Fixture::new();
    assert_eq!(fixture.register("dn7", "other").unwrap_err().class_name, WRONG_CLUSTER);
    assert_eq!(fixture.send_heartbeat("dn7").unwrap_err().class_name, NOT_REGISTERED);
}

#[test]
fn startup_waits_for_block_reports_until_timeout() {
    let mut fixture = Fixture::new();
    let replicas: Vec<_> = fixture.put("/f", &[512, 1]).iter().map(to_replica).collect();
    fixture.restart(Config::default());
    fixture.add_datanode("dn0", &replicas[..1]);
    assert!(!fixture.namesystem.is_ready());
    fixture.add_datanode("dn1", &replicas[1..]);
    fixture.advance_seconds(4);
    assert!(fixture.namesystem.is_ready());

    fixture.restart(Config { expected_datanodes: Some(2), ..Config::default() });
    fixture.add_datanode("dn0", &replicas[..1]);
    assert!(!fixture.namesystem.is_ready());
    fixture.add_datanode("dn1", &[]);
    assert!(fixture.namesystem.is_ready());
    assert_eq!(fixture.get_block_stats(), [1, 2, 0]);

    fixture.restart(Config::default());
    fixture.advance_seconds(20);
    fixture.add_datanode("dn0", &[]);
    fixture.advance_seconds(30);
    assert!(!fixture.namesystem.is_ready());
    fixture.advance_seconds(1);
    assert!(fixture.namesystem.is_ready());
}

#[test]
fn disconnected_datanode_gets_no_blocks_and_dead_datanode_loses_its_replicas() {
    let mut fixture = Fixture::new();
    let block = fixture.put("/f", &[1]).remove(0);
    let heartbeat = fixture.send_heartbeat("dn1").unwrap();
    fixture.namesystem.handle_disconnect(heartbeat);
    assert!(!get_hosts(&fixture.put("/g", &[1])[0]).contains(&"dn1"));
    assert_eq!(get_hosts(&fixture.get_locations("/f", 0, 1).blocks[0])[2], "dn1");

    fixture.advance_seconds(600);
    for name in ["dn0", "dn2", "dn3", "dn4", "dn5"] {
        fixture.send_heartbeat(name).unwrap();
    }
    fixture.advance_seconds(31);
    assert_eq!(fixture.get_block_stats(), [0, 1, 0]);
    assert_eq!(fixture.send_heartbeat("dn1").unwrap_err().class_name, NOT_REGISTERED);
    fixture.add_datanode("dn1", &[to_replica(&block)]);
    assert_eq!(fixture.get_block_stats(), [0, 0, 0]);
}

#[test]
fn corrupt_replicas_are_returned_only_if_no_good_replica_exists() {
    let mut fixture = Fixture::new();
    let block = fixture.put("/f", &[1]).remove(0);
    for (node, expected) in block.locations.iter().zip([(2, false), (1, false), (3, true)]) {
        let blocks = vec![LocatedBlock { locations: vec![node.clone()], ..block.clone() }];
        fixture.call(ReportBadBlocksRequest { blocks }).unwrap();
        let located_block = fixture.get_locations("/f", 0, 1).blocks.remove(0);
        assert_eq!((located_block.locations.len(), located_block.corrupt), expected);
    }
    assert_eq!(
        (fixture.get_block_stats(), fixture.namesystem.count_pending_deletions(fixture.now)),
        ([1, 1, 1], 0)
    );
    fixture.call(DeleteRequest { src: "/f".into(), recursive: false }).unwrap();
    assert_eq!(
        (fixture.get_block_stats(), fixture.namesystem.count_pending_deletions(fixture.now)),
        ([0, 0, 0], 3)
    );
}

#[test]
fn replica_reported_after_its_deletion_is_deleted_again() {
    let mut fixture = Fixture::new();
    let id = fixture.put("/f", &[1])[0].block.block_id;
    fixture.call(DeleteRequest { src: "/f".into(), recursive: false }).unwrap();
    assert_eq!(fixture.poll_deletions("dn1"), [id]);
    fixture.send_report("dn1", BlockReportRequest { unfinalized: vec![id], ..Default::default() });
    assert_eq!(fixture.poll_deletions("dn1"), [id]);
}

#[test]
fn register_replaces_datanode_at_same_address_and_rejects_copied_storage() {
    let mut fixture = Fixture::new();
    fixture.put("/f", &[1]);
    let mut register_datanode = |uuid: &str, ip_addr: &str| {
        let (uuid, name, rack, ip_addr) = (uuid.into(), "dn1".into(), "/r".into(), ip_addr.into());
        let request = RegisterRequest { uuid, name, rack, ip_addr, ..Default::default() };
        fixture.call_protocol(cluster::PROTOCOL, &request)
    };
    assert_rejected(
        register_datanode("dn1", "10.0.0.9"),
        ExceptionClass::Io,
        "a copy of the storage",
    );
    register_datanode("new", "10.0.0.1").unwrap();
    assert_eq!(fixture.get_block_stats(), [0, 1, 0]);
}

#[test]
fn block_report_rejects_other_session_id() {
    let mut fixture = Fixture::new();
    let delayed_report =
        BlockReportRequest { uuid: "dn1".into(), session_id: 7, ..Default::default() };
    let error = fixture.call_protocol(cluster::PROTOCOL, &delayed_report).unwrap_err();
    assert_eq!(error.class_name, NOT_REGISTERED);
}
