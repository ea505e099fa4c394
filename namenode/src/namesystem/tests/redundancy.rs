//! Re-replication, removal of excess replicas, and decommissioning.

use mini_dfs_protocol::BlockId;

use super::*;

const NAMES: [&str; 6] = ["dn0", "dn1", "dn2", "dn3", "dn4", "dn5"];

impl Fixture {
    /// Runs commands on the live datanodes until none is pending. Returns the copied blocks.
    /// Verification fails on `corrupt_hosts`.
    fn run_commands(&mut self, corrupt_hosts: &[&str]) -> Vec<u64> {
        let mut copied_ids = Vec::new();
        self.advance_seconds(0);
        while self.namesystem.count_pending_repairs() > 0 {
            for name in NAMES {
                let commands = self.poll_commands(name);
                assert!(commands.copy.len() + commands.verify.len() <= 2);
                for command in commands.copy {
                    copied_ids.push(command.replica.block_id);
                    let stored_replicas = vec![command.replica];
                    self.send_report(
                        command.target.get_display_name(),
                        BlockReportRequest { stored: stored_replicas, ..Default::default() },
                    );
                }
                for id in commands.verify {
                    let mut report = BlockReportRequest::default();
                    let results = if corrupt_hosts.contains(&name) {
                        &mut report.corrupt
                    } else {
                        &mut report.verified
                    };
                    let block = self.namesystem.namespace.blocks().get(BlockId(id)).unwrap();
                    results.push(block.to_replica());
                    self.send_report(name, report);
                }
            }
            self.advance_seconds(0);
        }
        copied_ids
    }

    fn get_sorted_hosts(&mut self, src: &str) -> Vec<String> {
        let mut names: Vec<_> = get_hosts(&self.get_locations(src, 0, 1).blocks[0])
            .into_iter()
            .map(String::from)
            .collect();
        names.sort();
        names
    }

    fn set_replication(&mut self, replication: u32) {
        assert!(self.call(SetReplicationRequest { src: "/f".into(), replication }).unwrap().result);
    }

    pub(super) fn set_admin_state(&mut self, name: &str, action: DatanodeAdminAction) {
        self.call(SetAdminStateRequest { datanode: name.into(), action: action.into() }).unwrap();
    }

    fn put_on_hosts(&mut self, src: &str, names: &[&str]) -> LocatedBlock {
        self.call(CreateRequest { replication: names.len() as u32, ..build_create_request(src) })
            .unwrap();
        let favored_nodes = names.iter().map(|&name| name.into()).collect();
        self.call(AddBlockRequest { favored_nodes, ..build_add_block_request(src, None) }).unwrap();
        let block = self.write_block(src, None, 1);
        assert!(self.call(build_complete_request(src, Some(&block))).unwrap().result);
        block
    }
}

fn spans_both_racks(names: &[String]) -> bool {
    names.iter().any(|name| name.as_str() < "dn3")
        && names.iter().any(|name| name.as_str() >= "dn3")
}

#[test]
fn block_with_fewest_replicas_is_copied_first() {
    let mut fixture = Fixture::new();
    for number in 0..9 {
        fixture.put_on_hosts(&format!("/{number}"), &["dn0", "dn3", "dn4"]);
    }
    let urgent_block = fixture.put_on_hosts("/f", &["dn0", "dn4", "dn5"]);
    fixture.advance_seconds(600);
    NAMES[..4].iter().for_each(|name| drop(fixture.poll_commands(name)));
    fixture.advance_seconds(29);
    NAMES[..4].iter().for_each(|name| drop(fixture.poll_commands(name)));
    assert_eq!(fixture.get_block_stats(), [0, 0, 0]);
    fixture.advance_seconds(2);
    assert_eq!(fixture.get_block_stats(), [0, 10, 0]);
    let copied_ids = fixture.run_commands(&[]);
    assert_eq!((copied_ids[0], copied_ids.len()), (urgent_block.block.block_id, 11));
    assert_eq!(fixture.get_block_stats(), [0, 0, 0]);
    assert!(spans_both_racks(&fixture.get_sorted_hosts("/f")));
}

#[test]
fn block_spans_two_racks_at_any_replication() {
    let mut fixture = Fixture::new();
    fixture.put_on_hosts("/f", &["dn0", "dn1", "dn2"]);
    for replication in [3, 6, 2, 9, 3] {
        fixture.set_replication(replication);
        fixture.run_commands(&[]);
        let names = fixture.get_sorted_hosts("/f");
        assert_eq!(names.len(), replication.min(6) as usize);
        assert!(spans_both_racks(&names), "{names:?}");
        NAMES
            .iter()
            .for_each(|name| drop([fixture.poll_commands(name), fixture.poll_commands(name)]));
    }
}

#[test]
fn excess_removal_keeps_a_verified_responsive_replica() {
    for intact_host in ["dn0", "dn3", "dn4"] {
        let mut fixture = Fixture::new();
        fixture.put_on_hosts("/f", &["dn0", "dn3", "dn4"]);
        fixture.set_replication(1);
        fixture.run_commands(
            &NAMES.into_iter().filter(|&name| name != intact_host).collect::<Vec<_>>(),
        );
        assert_eq!(fixture.get_sorted_hosts("/f"), [intact_host]);
    }
    let mut fixture = Fixture::new();
    fixture.put_on_hosts("/f", &["dn0", "dn3"]);
    let heartbeat = fixture.send_heartbeat("dn0").unwrap();
    fixture.namesystem.handle_disconnect(heartbeat);
    fixture.set_replication(1);
    assert_eq!(
        (fixture.poll_commands("dn3"), fixture.get_sorted_hosts("/f").len()),
        (Default::default(), 2)
    );
}

#[test]
fn corrupt_replica_is_overwritten_if_no_other_target_exists() {
    let mut fixture = Fixture::new();
    let block = fixture.put_on_hosts("/f", &NAMES);
    fixture.send_report(
        "dn2",
        BlockReportRequest { corrupt: vec![to_replica(&block)], ..Default::default() },
    );
    assert_eq!(fixture.get_block_stats(), [0, 1, 1]);
    assert_eq!((fixture.run_commands(&[]).len(), fixture.get_block_stats()), (1, [0, 0, 0]));
}

#[test]
fn decommissioning_completes_across_restart() {
    let mut fixture = Fixture::new();
    let block = fixture.put_on_hosts("/f", &["dn0"]);
    let get_dn0_state = |fixture: &mut Fixture| {
        fixture.call(GetDatanodeReportRequest::default()).unwrap().datanodes[0].admin_state()
    };
    fixture.set_admin_state("dn0", DatanodeAdminAction::Decommissioning);
    assert_eq!(get_dn0_state(&mut fixture), AdminState::DecommissionInProgress);
    fixture.restart(Config { expected_datanodes: Some(6), ..Config::default() });
    fixture.add_datanode("dn0", &[to_replica(&block)]);
    NAMES[1..].iter().for_each(|name| fixture.add_datanode(name, &[]));
    fixture.run_commands(&[]);
    assert_eq!(
        (get_dn0_state(&mut fixture), fixture.get_sorted_hosts("/f").len()),
        (AdminState::Decommissioned, 2)
    );
    assert!(!get_hosts(&fixture.put_on_hosts("/g", &["dn0"])).contains(&"dn0"));

    // A change of the replication factor invalidates the cached admin state.
    fixture.set_replication(2);
    assert_eq!(get_dn0_state(&mut fixture), AdminState::DecommissionInProgress);
    fixture.run_commands(&[]);
    assert_eq!(get_dn0_state(&mut fixture), AdminState::Decommissioned);
    let holder = fixture.get_sorted_hosts("/f").remove(1);
    let heartbeat = fixture.send_heartbeat(&holder).unwrap();
    fixture.namesystem.handle_disconnect(heartbeat);
    assert_eq!(get_dn0_state(&mut fixture), AdminState::DecommissionInProgress);
}

#[test]
fn postponed_block_is_retried() {
    let mut fixture = Fixture::new();
    fixture.put_on_hosts("/f", &["dn0"]);
    for name in &NAMES[1..] {
        let heartbeat = fixture.send_heartbeat(name).unwrap();
        fixture.namesystem.handle_disconnect(heartbeat);
    }
    fixture.set_replication(2);
    assert_eq!(fixture.namesystem.count_pending_repairs(), 0);
    fixture.send_heartbeat("dn4").unwrap();
    fixture.advance_seconds(10);
    fixture.run_commands(&[]);
    assert_eq!(fixture.get_sorted_hosts("/f"), ["dn0", "dn4"]);
}

#[test]
fn replica_with_invalid_id_is_deleted_without_safe_mode() {
    let mut fixture = Fixture::new();
    fixture.add_datanode("dn1", &[Replica { block_id: u64::MAX, generation_stamp: 1, length: 1 }]);
    assert_eq!(fixture.poll_deletions("dn1"), [u64::MAX]);
    fixture.put("/f", &[1, 1]);
}

#[test]
fn outdated_edit_log_deletes_nothing_until_safe_mode_is_forced_off() {
    let mut fixture = Fixture::new();
    let old_log = fixture.log.clone();
    let block = fixture.put("/f", &[1]).remove(0);
    let mut image = FsImage::default();
    image.replay(&old_log).unwrap();
    fixture.namesystem = Namesystem::new(Config::default(), image, 3);
    fixture.add_datanode("dn1", &[to_replica(&block)]);
    assert_eq!(fixture.poll_deletions("dn1"), [0; 0]);
    assert_rejected(fixture.mkdirs("/d"), ExceptionClass::SafeMode, "newer than the edit log");
    assert!(
        fixture.call(SetSafeModeRequest { action: SafeModeAction::Leave.into() }).unwrap().result
    );
    fixture.call(SetSafeModeRequest { action: SafeModeAction::ForceExit.into() }).unwrap();
    assert!(fixture.put("/g", &[1])[0].block.block_id > block.block.block_id);
    assert_eq!(fixture.poll_deletions("dn1"), [block.block.block_id]);
}

#[test]
fn decommissioning_does_not_complete_if_only_replica_is_corrupt_or_dead() {
    for is_dead in [false, true] {
        let mut fixture = Fixture::new();
        let corrupt_replicas = vec![to_replica(&fixture.put_on_hosts("/f", &["dn0"]))];
        fixture.set_admin_state("dn0", DatanodeAdminAction::Decommissioning);
        match is_dead {
            true => fixture.set_admin_state("dn0", DatanodeAdminAction::Dead),
            false => fixture.send_report(
                "dn0",
                BlockReportRequest { corrupt: corrupt_replicas, ..Default::default() },
            ),
        }
        let datanodes = fixture.call(GetDatanodeReportRequest::default()).unwrap().datanodes;
        assert_eq!(datanodes[0].admin_state(), AdminState::DecommissionInProgress);
    }
}

#[test]
fn failed_copy_alternates_sources_and_is_then_postponed() {
    let mut fixture = Fixture::new();
    let id = fixture.put_on_hosts("/f", &["dn0", "dn3"]).block.block_id;
    fixture.set_replication(3);
    let mut sources = Vec::new();
    while let Some(source) =
        NAMES.into_iter().find(|name| !fixture.poll_commands(name).copy.is_empty())
    {
        sources.push(source);
        assert!(sources.len() < 10);
        fixture.send_report(source, BlockReportRequest { failed: vec![id], ..Default::default() });
        fixture.advance_seconds(1);
    }
    assert_eq!(
        (sources, fixture.namesystem.count_pending_repairs()),
        (["dn0", "dn3"].repeat(3), 0)
    );
    fixture.advance_seconds(10);
    assert_eq!(fixture.run_commands(&[]), [id]);
}

#[test]
fn verification_clears_false_corruption_report_for_last_replica() {
    let mut fixture = Fixture::new();
    let block = fixture.put_on_hosts("/f", &["dn0"]);
    fixture.call(ReportBadBlocksRequest { blocks: vec![block.clone()] }).unwrap();
    assert_eq!(
        (fixture.get_block_stats(), fixture.poll_commands("dn0").verify),
        ([1, 1, 1], vec![block.block.block_id])
    );
    fixture.send_report(
        "dn0",
        BlockReportRequest { verified: vec![to_replica(&block)], ..Default::default() },
    );
    assert_eq!(fixture.get_block_stats(), [0, 0, 0]);
}
