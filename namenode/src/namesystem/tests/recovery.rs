//! Lease recovery and block recovery, and the length at which a file is closed.

use mini_dfs_protocol::ExceptionClass::*;
use mini_dfs_protocol::cluster::ReplicaRecoveryInfo;

use super::*;

/// A datanode's replica: its length, and whether it is intact.
type ReplicaState = Option<(u64, bool)>;

impl Fixture {
    /// Opens `/f`, and flushes `length` bytes of its first block.
    fn write_and_sync(&mut self, length: i64) -> LocatedBlock {
        self.call(build_create_request("/f")).unwrap();
        let block = self.call(build_add_block_request("/f", None)).unwrap().block;
        self.fsync(length);
        block
    }

    fn fsync(&mut self, length: i64) {
        let (src, client_name, last_block_length) = ("/f".into(), "writer".into(), Some(length));
        self.call(FsyncRequest { src, client_name, last_block_length, file_id: None }).unwrap();
    }

    fn recover_lease(&mut self) -> bool {
        let request = RecoverLeaseRequest { src: "/f".into(), client_name: "other".into() };
        self.call(request).unwrap().result
    }

    fn append(&mut self, client_name: &str) -> RpcResult<AppendResponse> {
        self.call(AppendRequest { src: "/f".into(), client_name: client_name.into(), flag: None })
    }

    fn truncate(&mut self, new_length: u64) -> RpcResult<bool> {
        let request =
            TruncateRequest { src: "/f".into(), new_length, client_name: "truncator".into() };
        Ok(self.call(request)?.result)
    }

    /// Runs both steps of a block recovery on `datanodes`.
    fn run_recovery(&mut self, block: &LocatedBlock, datanodes: &[(&str, ReplicaState)]) {
        for &(name, replica_state) in datanodes {
            let infos = self.poll_commands(name).init_recovery.into_iter().map(|command| {
                ReplicaRecoveryInfo {
                    block_id: command.block_id,
                    recovery_stamp: command.recovery_stamp,
                    replica: replica_state
                        .map(|(length, _)| Replica { length, ..to_replica(block) }),
                    is_intact: replica_state.is_some_and(|(_, is_intact)| is_intact),
                    is_finalized: false,
                }
            });
            self.send_report(
                name,
                BlockReportRequest { recovery_infos: infos.collect(), ..Default::default() },
            );
        }
        for &(name, _) in datanodes {
            let stored_replicas = self.poll_commands(name).finalize;
            self.send_report(
                name,
                BlockReportRequest { stored: stored_replicas, ..Default::default() },
            );
        }
    }

    fn disconnect(&mut self, name: &str) {
        let heartbeat = self.send_heartbeat(name).unwrap();
        self.namesystem.handle_disconnect(heartbeat);
    }

    /// Returns the length of `/f` and the replica count of its last block, if it is closed.
    fn get_closed_state(&mut self) -> Option<(u64, usize)> {
        let located_blocks = self.get_locations("/f", 0, 1);
        let replica_count =
            located_blocks.last_block.map_or(0, |last_block| last_block.locations.len());
        (!located_blocks.under_construction).then_some((located_blocks.file_length, replica_count))
    }
}

#[test]
fn recovered_length_keeps_every_acknowledged_byte() {
    let (build_intact, build_restarted) =
        (|length| Some((length, true)), |length| Some((length, false)));
    let cases: [([ReplicaState; 3], _); 5] = [
        ([build_intact(300), build_intact(200), build_intact(250)], (200, 3)),
        ([build_restarted(90), build_intact(200), build_restarted(250)], (250, 1)),
        ([build_restarted(0), build_restarted(300), build_restarted(120)], (300, 1)),
        ([build_restarted(40), None, build_restarted(40)], (40, 2)),
        ([None, None, None], (0, 0)),
    ];
    for (replica_state, expected) in cases {
        let mut fixture = Fixture::new();
        let block = fixture.write_and_sync(100);
        assert!(!fixture.recover_lease());
        fixture.run_recovery(
            &block,
            &get_hosts(&block).into_iter().zip(replica_state).collect::<Vec<_>>(),
        );
        assert_eq!(fixture.get_closed_state(), Some(expected), "{replica_state:?}");
    }
}

#[test]
fn recovery_waits_for_unavailable_datanodes_across_restarts() {
    let mut fixture = Fixture::new();
    let block = fixture.write_and_sync(100);
    let names = get_hosts(&block);
    fixture.restart(Config::default());
    fixture.add_datanode(names[0], &[]);
    fixture.advance_seconds(31);
    assert!(!fixture.recover_lease());
    fixture.run_recovery(&block, &[(names[0], Some((7, false)))]);
    assert_eq!(fixture.get_closed_state(), None);
    assert_rejected(fixture.append("other"), RecoveryInProgress, "another recovery");

    fixture.restart(Config::default());
    fixture.add_datanode(names[2], &[]);
    fixture.advance_seconds(5);
    fixture.run_recovery(&block, &[(names[2], Some((130, false)))]);
    assert_eq!(fixture.get_closed_state(), None, "recovery must wait for the other datanodes");
    for seconds in (20..=640).step_by(20) {
        assert!(seconds > 630 || fixture.get_closed_state().is_none());
        fixture.advance_seconds(20);
        fixture.run_recovery(&block, &[(names[2], Some((130, false)))]);
    }
    assert_eq!(fixture.get_closed_state(), Some((130, 1)));
}

#[test]
fn startup_waits_briefly_for_all_replicas() {
    let mut fixture = Fixture::new();
    let block = fixture.put("/f", &[100]).remove(0);
    for (datanode_count, seconds, is_ready) in [(3, 0, true), (2, 1, false), (1, 5, true)] {
        fixture.restart(Config::default());
        get_hosts(&block)[..datanode_count]
            .iter()
            .for_each(|name| fixture.add_datanode(name, &[to_replica(&block)]));
        fixture.advance_seconds(seconds);
        assert_eq!(fixture.namesystem.is_ready(), is_ready, "{datanode_count}");
    }
}

#[test]
fn get_block_locations_rejects_open_block_without_live_datanode() {
    let mut fixture = Fixture::new();
    fixture.write_and_sync(0);
    fixture.restart(Config::default());
    let request = GetBlockLocationsRequest { src: "/f".into(), offset: 0, length: 1 };
    assert_rejected(fixture.call(request), Io, "no replica on a live datanode");
}

#[test]
fn replica_that_missed_an_append_with_same_stamp_is_stale() {
    let mut fixture = Fixture::new();
    let old_block = fixture.put("/f", &[100]).remove(0);
    let absent_host = get_hosts(&old_block)[0];
    let heartbeat = fixture.send_heartbeat(absent_host).unwrap();
    fixture.namesystem.handle_disconnect(heartbeat);
    let mut block = fixture.append("writer").unwrap().block.unwrap();
    assert_eq!((block.block.num_bytes(), block.locations.len()), (100, 2));

    block.block.num_bytes = Some(150);
    let stored_replicas = vec![to_replica(&block)];
    fixture.send_report(
        get_hosts(&block)[0],
        BlockReportRequest { stored: stored_replicas, ..Default::default() },
    );
    assert!(fixture.call(build_complete_request("/f", Some(&block))).unwrap().result);
    fixture.add_datanode(absent_host, &[to_replica(&old_block)]);
    assert_eq!(
        (fixture.get_closed_state(), fixture.get_block_stats()),
        (Some((150, 1)), [0, 1, 0])
    );
}

#[test]
fn recovery_never_truncates_below_closed_length() {
    for replica_state in [None, Some((40, false))] {
        let mut fixture = Fixture::new();
        let block = fixture.put("/f", &[100]).remove(0);
        fixture.append("writer").unwrap();
        assert!(!fixture.recover_lease());
        fixture.run_recovery(
            &block,
            &get_hosts(&block).into_iter().map(|name| (name, replica_state)).collect::<Vec<_>>(),
        );
        assert_eq!(
            (fixture.get_closed_state(), fixture.get_status("/f").unwrap().length),
            (None, 100)
        );
    }
}

#[test]
fn append_recovers_lease_after_soft_limit() {
    let mut fixture = Fixture::new();
    let block = fixture.write_and_sync(100);
    assert_rejected(
        fixture.append("writer"),
        AlreadyBeingCreated,
        "already the current lease holder",
    );
    fixture.advance_seconds(50);
    fixture.call(RenewLeaseRequest { client_name: "writer".into() }).unwrap();
    fixture.advance_seconds(50);
    assert_rejected(fixture.append("other"), AlreadyBeingCreated, "owned by writer");
    fixture.advance_seconds(11);
    fixture.send_heartbeat("dn1").unwrap();
    assert_rejected(fixture.append("other"), RecoveryInProgress, "Try again later");
    let (old_block, client_name) = (block.block.clone(), "writer".into());
    assert_rejected(
        fixture.call(UpdateBlockForPipelineRequest { block: old_block, client_name }),
        LeaseExpired,
        "mismatch",
    );
    fixture.run_recovery(&block, &[("dn1", Some((100, true)))]);
    assert_eq!(fixture.append("other").unwrap().status.unwrap().length, 100);
}

#[test]
fn hard_limit_removes_empty_block_only_after_a_datanode_confirms() {
    let mut fixture = Fixture::new();
    fixture.call(build_create_request("/f")).unwrap();
    let block = fixture.call(build_add_block_request("/f", None)).unwrap().block;
    assert_eq!(fixture.get_locations("/f", 0, 0).blocks[0].block, block.block);
    fixture.restart(Config { lease_hard_limit_ms: 100_000, ..Config::default() });
    fixture.advance_seconds(101);
    assert_rejected(fixture.append("other"), RecoveryInProgress, "another recovery");
    fixture.add_datanode("dn1", &[]);
    fixture.advance_seconds(1);
    fixture.run_recovery(&block, &[("dn1", None)]);
    assert_eq!(fixture.get_closed_state(), Some((0, 0)));
}

#[test]
fn truncate_within_block_survives_restart() {
    let mut fixture = Fixture::new();
    let blocks = fixture.put("/f", &[512, 512, 100]);
    assert_rejected(fixture.truncate(1125), HadoopIllegalArgument, "larger file size");
    assert_eq!((fixture.truncate(1024), fixture.get_closed_state()), (Ok(true), Some((1024, 3))));
    assert_eq!([fixture.truncate(10), fixture.truncate(10)], [Ok(false), Ok(false)]);
    assert_rejected(fixture.truncate(9), AlreadyBeingCreated, "is being truncated");
    assert_eq!(fixture.get_locations("/f", 0, 1).file_length, 10);

    fixture.restart(Config::default());
    fixture.add_datanode("dn1", &[to_replica(&blocks[0])]);
    fixture.advance_seconds(5);
    fixture.run_recovery(&blocks[0], &[("dn1", Some((512, false)))]);
    assert_eq!(fixture.get_closed_state(), Some((10, 1)));
}

#[test]
fn restarted_replica_is_used_only_after_others_respond_or_are_dead() {
    for has_returned in [true, false] {
        let mut fixture = Fixture::new();
        let block = fixture.write_and_sync(-1);
        let [corrupt_host, unavailable_hosts @ ..] = &get_hosts(&block)[..] else { unreachable!() };
        fixture.advance_seconds(40);
        fixture.poll_commands(corrupt_host);
        assert!(!fixture.recover_lease());
        fixture.run_recovery(&block, &[(corrupt_host, Some((7, false)))]);
        assert_eq!(fixture.get_closed_state(), None);

        fixture.set_admin_state(unavailable_hosts[0], DatanodeAdminAction::Dead);
        if has_returned {
            drop(fixture.poll_commands(unavailable_hosts[1]))
        } else {
            fixture.set_admin_state(unavailable_hosts[1], DatanodeAdminAction::Dead)
        }
        fixture.advance_seconds(3);
        let responses =
            [(*corrupt_host, Some((7, false))), (unavailable_hosts[1], Some((300, false)))];
        fixture.run_recovery(&block, &responses[..1 + usize::from(has_returned)]);
        assert_eq!(fixture.get_closed_state(), Some((if has_returned { 300 } else { 7 }, 1)));
    }
}

#[test]
fn recovery_falls_back_to_closed_replicas_if_pipeline_is_lost() {
    for (is_truncate, is_flushed) in [(true, false), (false, false), (false, true)] {
        let mut fixture = Fixture::new();
        let block = fixture.put("/f", &[100]).remove(0);
        let [lost_host, absent_hosts @ ..] = &get_hosts(&block)[..] else { unreachable!() };
        absent_hosts.iter().for_each(|name| fixture.disconnect(name));
        if is_truncate {
            drop(fixture.truncate(60))
        } else {
            drop(fixture.append("writer"))
        }
        if is_flushed {
            fixture.fsync(-1);
        }
        absent_hosts.iter().for_each(|name| fixture.add_datanode(name, &[to_replica(&block)]));
        fixture.set_admin_state(lost_host, DatanodeAdminAction::Dead);
        let recover_block = |fixture: &mut Fixture| {
            (0..2).for_each(|_| fixture.advance_seconds(3));
            fixture.recover_lease();
            fixture.run_recovery(
                &block,
                &[(absent_hosts[0], Some((100, false))), (absent_hosts[1], Some((100, false)))],
            );
        };
        if is_flushed {
            recover_block(&mut fixture);
            assert_eq!(
                fixture
                    .get_status("/f")
                    .map(|status| status.length)
                    .zip(fixture.get_closed_state()),
                None
            );
            fixture.set_admin_state(lost_host, DatanodeAdminAction::Decommissioning);
        }
        recover_block(&mut fixture);
        assert_eq!(fixture.get_closed_state(), Some((if is_truncate { 60 } else { 100 }, 2)));
    }
}

#[test]
fn open_block_is_corrupt_if_all_replicas_lack_closed_bytes() {
    let mut fixture = Fixture::new();
    let block =
        fixture.write_file(CreateRequest { replication: 1, ..build_create_request("/f") }, &[100]);
    let block = block.unwrap().remove(0);
    fixture.append("writer").unwrap();
    fixture.recover_lease();
    fixture.run_recovery(&block, &[(get_hosts(&block)[0], Some((0, false)))]);
    assert!(fixture.get_locations("/f", 0, 1).last_block.unwrap().corrupt);
}

#[test]
fn concurrent_recoveries_per_datanode_are_limited() {
    let mut fixture = Fixture::new();
    for src in (0..20).map(|number| format!("/{number}")) {
        fixture.call(CreateRequest { replication: 1, ..build_create_request(&src) }).unwrap();
        fixture.call(build_add_block_request(&src, None)).unwrap();
        fixture.call(RecoverLeaseRequest { src, client_name: "other".into() }).unwrap();
    }
    let commands = fixture.poll_commands("dn1").init_recovery;
    let failed_ids = commands.iter().map(|command| command.block_id).collect();
    fixture.send_report("dn1", BlockReportRequest { failed: failed_ids, ..Default::default() });
    fixture.advance_seconds(1);
    assert_eq!((commands.len(), fixture.poll_commands("dn1").init_recovery.len()), (16, 4));
}
