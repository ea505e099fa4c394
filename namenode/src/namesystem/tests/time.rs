//! Time-dependent behaviour: the retry cache, access times, the trash and safe mode.

use jiff::tz::{self, TimeZone};
use mini_dfs_protocol::ExceptionClass::*;

use super::*;
use crate::config::TrashConfig;
use crate::namespace::CallId;

impl Fixture {
    fn call_with_id<M: Method>(&mut self, number: i32, request: M) -> RpcResult<Vec<u8>> {
        let (id, context) = (
            CallId { client_id: [7; 16], call_id: number },
            Context { peer: &self.peer, now: self.now },
        );
        let response = self.namesystem.handle_call_with_id(
            id,
            CLIENT_PROTOCOL,
            M::NAME,
            &request.encode_to_vec(),
            context,
        );
        self.log.extend(self.namesystem.take_batch());
        response
    }
}

#[test]
fn retry_gets_cached_response_for_ten_minutes_across_restart() {
    let mut fixture = Fixture::new();
    let create_response = fixture.call_with_id(1, build_create_request("/f"));
    let delete_request = DeleteRequest { src: "/f".into(), recursive: false };
    let delete_response = fixture.call_with_id(2, delete_request.clone());
    fixture.restart(Config::default());
    fixture.advance_seconds(600);
    assert_eq!(fixture.call_with_id(1, build_create_request("/f")), create_response);
    assert_eq!(fixture.get_status("/f"), None);
    fixture.mkdirs("/f").unwrap();
    assert_eq!(fixture.call_with_id(2, delete_request), delete_response);
    assert!(fixture.get_status("/f").is_some());

    fixture.advance_seconds(1);
    assert_rejected(fixture.call_with_id(1, build_create_request("/f")), FileAlreadyExists, "/f");
}

#[test]
fn delayed_retry_of_complete_or_truncate_does_not_affect_later_append() {
    let mut fixture = Fixture::new();
    fixture.call(build_create_request("/f")).unwrap();
    let complete_request =
        build_complete_request("/f", Some(&fixture.write_block("/f", None, 512)));
    let truncate_request =
        TruncateRequest { src: "/f".into(), new_length: 0, client_name: "truncator".into() };
    let send_calls = |fixture: &mut Fixture| {
        [
            fixture.call_with_id(1, complete_request.clone()),
            fixture.call_with_id(2, truncate_request.clone()),
        ]
    };
    let first_responses = send_calls(&mut fixture);
    fixture
        .call(AppendRequest { src: "/f".into(), client_name: "writer".into(), flag: None })
        .unwrap();
    let block = fixture.write_block("/f", None, 9);
    assert!(fixture.call(build_complete_request("/f", Some(&block))).unwrap().result);
    assert_eq!(
        (send_calls(&mut fixture), fixture.get_status("/f").unwrap().length),
        (first_responses, 9)
    );
}

#[test]
fn read_updates_access_time_hourly_without_waiting_for_sync() {
    let mut fixture = Fixture::new();
    fixture.put("/f", &[]);
    let mut read_after = |seconds| {
        fixture.advance_seconds(seconds);
        let version = fixture.namesystem.version();
        fixture.get_locations("/f", 0, 1);
        assert_eq!(fixture.namesystem.version(), version);
        fixture.get_status("/f").unwrap().access_time
    };
    assert_eq!([3600, 1, 1].map(&mut read_after), [1_000_000, 4_601_000, 4_601_000]);
    fixture.restart(Config::default());
}

#[test]
fn trash_is_checkpointed_and_then_emptied() {
    let mut fixture = Fixture::new();
    let zone = TimeZone::fixed(tz::offset(2));
    let trash =
        Some(TrashConfig { interval_ms: 120_000, checkpoint_interval_ms: 60_000, time_zone: zone });
    fixture.mkdirs("/user/ann/.Trash/Current/d").unwrap();
    fixture.mkdirs("/user/ann/.Trash/kept").unwrap();
    fixture.restart(Config { trash, ..Config::default() });
    // 2020-09-13 12:26:40 UTC.
    fixture.now.wall_ms = 1_600_000_000_000;
    let mut list_after = |seconds| {
        fixture.advance_seconds(seconds);
        fixture.list_directory("/user/ann/.Trash", false).0.join(" ")
    };
    let expected = ["Current kept", "200913142740 kept", "200913142740 kept", "kept"];
    assert_eq!([59, 1, 120, 60].map(&mut list_after), expected);
}

#[test]
fn safe_mode_rejects_mutations_and_retains_leases() {
    let mut fixture = Fixture::new();
    fixture.call(build_create_request("/f")).unwrap();
    let request = |action: SafeModeAction| SetSafeModeRequest { action: action.into() };
    assert!(fixture.call(request(SafeModeAction::Enter)).unwrap().result);
    let version = fixture.namesystem.version();
    assert_rejected(
        fixture.mkdirs("/d"),
        SafeMode,
        "Cannot create directory /d. Name node is in safe mode.",
    );
    fixture.advance_seconds(2 * 3600);
    assert!(fixture.get_locations("/f", 0, 1).under_construction);
    assert_eq!(fixture.namesystem.version(), version);

    fixture.switch_user("bob", &[]);
    assert!(fixture.call(request(SafeModeAction::Get)).unwrap().result);
    assert_rejected(
        fixture.call(request(SafeModeAction::Leave)),
        AccessControl,
        "Superuser privilege",
    );
    fixture.switch_user("root", &[]);
    assert!(!fixture.call(request(SafeModeAction::Leave)).unwrap().result);
    assert_eq!(fixture.mkdirs("/d"), Ok(true));
}
