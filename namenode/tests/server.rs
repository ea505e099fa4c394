//! A namenode with a real socket and directory, whose syncs a test can delay or fail.

#![cfg(test)]

use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use mini_dfs_config::user::get_login_name;
use mini_dfs_disk::fake::FakeDisk;
use mini_dfs_disk::{AccessMode, Disk, DiskFile, DiskSpace, RealDisk};
use mini_dfs_namenode::{Config, Namenode};
use mini_dfs_net::{Endpoint, RpcClient, RpcError, Stream};
use mini_dfs_protocol::Message;
use mini_dfs_protocol::messages::*;
use mini_dfs_protocol::rpc::{Method, read_frame};

const TIMEOUT: Duration = Duration::from_secs(60);

type Hook = Box<dyn FnOnce() -> io::Result<()> + Send>;

/// The real disk, with a hook that runs before the next sync of any file that it created.
#[derive(Clone, Default)]
struct HookedDisk(Arc<Mutex<Option<Hook>>>);

#[derive(Debug)]
struct HookedFile(Box<dyn DiskFile>, HookedDisk);

impl std::fmt::Debug for HookedDisk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("HookedDisk")
    }
}

impl Disk for HookedDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(HookedFile(RealDisk.create(path)?, self.clone())))
    }
    fn open(&self, path: &Path, access: AccessMode) -> io::Result<Box<dyn DiskFile>> {
        RealDisk.open(path, access)
    }
    fn create_dir(&self, path: &Path) -> io::Result<()> {
        RealDisk.create_dir(path)
    }
    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        RealDisk.sync_dir(path)
    }
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        RealDisk.rename(from, to)
    }
    fn remove(&self, path: &Path) -> io::Result<()> {
        RealDisk.remove(path)
    }
    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        RealDisk.list(path)
    }
    fn get_space(&self, path: &Path) -> io::Result<DiskSpace> {
        RealDisk.get_space(path)
    }
}

impl DiskFile for HookedFile {
    fn get_length(&self) -> io::Result<u64> {
        self.0.get_length()
    }
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.0.read_at(buffer, offset)
    }
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        self.0.write_at(bytes, offset)
    }
    fn set_length(&self, length: u64) -> io::Result<()> {
        self.0.set_length(length)
    }
    fn sync(&self) -> io::Result<()> {
        let hook = self.1.0.lock().unwrap().take();
        hook.map_or(Ok(()), |hook| hook())?;
        self.0.sync()
    }
}

fn start_namenode(disk: &HookedDisk, dir: &Path) -> (Namenode, RpcClient) {
    start_with_config(disk, dir, Config::default())
}

fn start_with_config(
    disk: &(impl Disk + Clone + 'static),
    dir: &Path,
    config: Config,
) -> (Namenode, RpcClient) {
    let listener = Endpoint::tcp("127.0.0.1", 0).bind().unwrap();
    let rpc_client = RpcClient::new(
        listener.get_endpoint().unwrap(),
        CLIENT_PROTOCOL,
        &get_login_name(),
        TIMEOUT,
    );
    let namenode = Namenode::start(Arc::new(disk.clone()), dir, config, vec![listener]).unwrap();
    namenode.wait_until_ready().unwrap();
    (namenode, rpc_client)
}

fn mkdirs(rpc_client: &RpcClient, src: &str) -> Result<BoolResponse, RpcError> {
    rpc_client.call(&MkdirsRequest {
        src: src.into(),
        masked: Permission { mode: 0o755 },
        unmasked: None,
        create_parent: true,
    })
}

fn get_status(rpc_client: &RpcClient, src: &str) -> Result<Option<HdfsFileStatus>, RpcError> {
    Ok(rpc_client.call(&GetFileInfoRequest { src: src.into() })?.status)
}

#[track_caller]
fn assert_remote_error<T: std::fmt::Debug>(result: Result<T, RpcError>, text: &str) {
    match result {
        Err(RpcError::Remote(exception)) => {
            assert!(exception.message.contains(text), "{exception}")
        }
        result => panic!("expected a remote exception with {text:?}, got {result:?}"),
    }
}

#[test]
fn concurrent_edits_survive_checkpoints_and_restart() {
    let dir = tempfile::tempdir().unwrap();
    let (namenode, rpc_client) = start_namenode(&HookedDisk::default(), dir.path());
    let path = |client, number| {
        format!("/{client}-{number}{}", format!("/{}", "x".repeat(250)).repeat(30))
    };
    std::thread::scope(|scope| {
        for client in 0..8 {
            let rpc_client = &rpc_client;
            scope.spawn(move || {
                (0..80).for_each(|number| {
                    assert!(mkdirs(rpc_client, &path(client, number)).unwrap().result)
                })
            });
        }
    });
    assert_eq!(namenode.get_activity().client_calls, 640);
    namenode.stop();

    let (_namenode, rpc_client) = start_namenode(&HookedDisk::default(), dir.path());
    let summary = rpc_client.call(&GetContentSummaryRequest { path: "/".into() }).unwrap().summary;
    assert_eq!(summary.directory_count, 1 + 640 * 31);
}

/// Until `is_done` returns `true`, adds about 40 KB to the log without changing the namespace.
fn generate_edits_until(rpc_client: &RpcClient, mut is_done: impl FnMut() -> bool) {
    assert!((0..2000).any(|_| {
        mkdirs(rpc_client, &"/d".repeat(1000)).unwrap();
        rpc_client.call(&DeleteRequest { src: "/d".into(), recursive: true }).unwrap();
        is_done()
    }));
}

#[test]
fn checkpoints_bound_log_size() {
    let dir = tempfile::tempdir().unwrap();
    let (_namenode, rpc_client) = start_namenode(&HookedDisk::default(), dir.path());
    let mut max_length = 0;
    generate_edits_until(&rpc_client, || {
        let length = dir.path().join("edit-log").metadata().unwrap().len();
        max_length = length.max(max_length);
        length < max_length / 2
    });
}

#[test]
fn edits_during_checkpoint_are_persisted() {
    fn block_checkpoint(disk: HookedDisk, blocked_sender: mpsc::Sender<mpsc::Sender<()>>) {
        let hook = disk.0.clone();
        *hook.lock().unwrap() = Some(Box::new(move || {
            if std::thread::current().name() == Some("checkpoint") {
                let (release_sender, release_receiver) = mpsc::channel();
                blocked_sender.send(release_sender).unwrap();
                release_receiver.recv().unwrap();
            } else {
                block_checkpoint(disk, blocked_sender);
            }
            Ok(())
        }));
    }
    let (dir, disk) = (tempfile::tempdir().unwrap(), HookedDisk::default());
    let (namenode, rpc_client) = start_namenode(&disk, dir.path());
    let ((blocked_sender, on_blocked), mut release_sender) = (mpsc::channel(), None);
    block_checkpoint(disk.clone(), blocked_sender);
    generate_edits_until(&rpc_client, || {
        release_sender = on_blocked.try_recv().ok();
        release_sender.is_some()
    });
    mkdirs(&rpc_client, "/meanwhile").unwrap();
    release_sender.unwrap().send(()).unwrap();
    namenode.stop();

    let (_namenode, rpc_client) = start_namenode(&disk, dir.path());
    assert!(get_status(&rpc_client, "/meanwhile").unwrap().is_some());
    assert!(get_status(&rpc_client, "/d").unwrap().is_none());
}

#[test]
fn edit_with_failed_sync_is_never_acknowledged_or_visible() {
    let (dir, disk) = (tempfile::tempdir().unwrap(), HookedDisk::default());
    let (namenode, rpc_client) = start_namenode(&disk, dir.path());
    mkdirs(&rpc_client, "/kept").unwrap();
    *disk.0.lock().unwrap() = Some(Box::new(|| Err(io::ErrorKind::StorageFull.into())));

    // One write ensures that the second call arrives before the sync fails.
    let mutation = MkdirsRequest { src: "/lost".into(), ..Default::default() };
    let query = GetFileInfoRequest { src: "/lost".into() };
    let mut stream = connect_raw(&rpc_client);
    stream
        .write_all(&[encode_call_frame(1, &mutation), encode_call_frame(2, &query)].concat())
        .unwrap();
    for _ in 0..2 {
        let response = read_frame(&mut stream, 1000).unwrap();
        let header = RpcResponseHeader::decode_length_delimited(response).unwrap();
        assert!(header.error_message().contains("cannot write its edit log"));
    }
    assert_remote_error(get_status(&rpc_client, "/lost"), "cannot write its edit log");
    assert!(namenode.get_stop_reason().is_some());
    namenode.stop();
    let (_namenode, rpc_client) = start_namenode(&disk, dir.path());
    assert!(get_status(&rpc_client, "/kept").unwrap().is_some());
}

#[test]
fn burst_of_edits_on_full_disk_is_partly_rejected_without_stopping_namenode() {
    const CALL_COUNT: i32 = 40;
    let (disk, dir) = (FakeDisk::new(0), Path::new("/namenode"));
    let (namenode, rpc_client) = start_with_config(&disk, dir, Config::default());
    disk.set_full(true);

    // The calls are sent in one write, and their edits are several times the log's reserve.
    let encode_call = |index| {
        let src = format!("/{index}{}", "/d".repeat(999));
        encode_call_frame(index, &MkdirsRequest { src, create_parent: true, ..Default::default() })
    };
    let mut stream = connect_raw(&rpc_client);
    stream.write_all(&(0..CALL_COUNT).flat_map(encode_call).collect::<Vec<_>>()).unwrap();
    let read_error = |_| {
        let response = read_frame(&mut stream, 10_000).unwrap();
        RpcResponseHeader::decode_length_delimited(response).unwrap().error_message().to_owned()
    };
    let errors: Vec<_> = (0..CALL_COUNT).map(read_error).collect();
    assert!(errors[0].is_empty() && errors[errors.len() - 1].contains("No space left on device"));
    assert_eq!(namenode.get_stop_reason(), None);
    namenode.stop();

    disk.lose_power();
    let (_namenode, rpc_client) = start_with_config(&disk, dir, Config::default());
    for (index, error) in errors.iter().enumerate() {
        let request = DeleteRequest { src: format!("/{index}"), recursive: true };
        assert_eq!(
            rpc_client.call(&request).unwrap().result,
            error.is_empty(),
            "/{index}: {error}"
        );
    }
    disk.set_full(false);
    assert!(mkdirs(&rpc_client, "/later").unwrap().result);
}

#[test]
fn sasl_is_declined_ping_is_ignored_and_oversized_frame_closes_connection() {
    let dir = tempfile::tempdir().unwrap();
    let (_namenode, rpc_client) = start_namenode(&HookedDisk::default(), dir.path());
    let mut stream = rpc_client.endpoint().connect(TIMEOUT).unwrap();
    stream.write_all(b"hrpc\x09\x00\xdf").unwrap();
    for call_id in [-4, -33] {
        stream.write_all(&encode_frame(&[encode_header(call_id)])).unwrap();
    }
    let mut response = read_frame(&mut stream, 1000).unwrap();
    assert_eq!(
        RpcResponseHeader::decode_length_delimited(&mut response).unwrap().call_id.cast_signed(),
        -33
    );
    assert_eq!(Sasl::decode_length_delimited(&mut response).unwrap().state(), SaslState::Success);

    stream.write_all(&u32::MAX.to_be_bytes()).unwrap();
    let fatal_response =
        RpcResponseHeader::decode_length_delimited(read_frame(&mut stream, 1000).unwrap()).unwrap();
    assert_eq!(fatal_response.status(), RpcStatus::Fatal);
    assert!(fatal_response.error_message().contains("exceeds the limit of 4194304"));
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
    assert_eq!(get_status(&rpc_client, "/x").unwrap(), None);
}

#[test]
fn response_does_not_echo_large_request() {
    let dir = tempfile::tempdir().unwrap();
    let (_namenode, rpc_client) = start_namenode(&HookedDisk::default(), dir.path());
    let (src, file_id) = ("é".repeat(1 << 20), Some(7));
    let error =
        rpc_client.call(&CompleteRequest { src, file_id, ..Default::default() }).unwrap_err();
    assert!((60_000..70_000).contains(&error.to_string().len()));

    let mut stream = connect_raw(&rpc_client);
    let header = RpcRequestHeader { client_id: vec![7; 65], ..Default::default() };
    stream.write_all(&encode_frame(&[header.encode_length_delimited_to_vec()])).unwrap();
    let fatal_response =
        RpcResponseHeader::decode_length_delimited(read_frame(&mut stream, 1000).unwrap()).unwrap();
    assert_eq!(fatal_response.error_message(), "client id length 65 exceeds 64");
}

fn encode_frame(parts: &[Vec<u8>]) -> Vec<u8> {
    let parts = parts.concat();
    [&(parts.len() as u32).to_be_bytes(), &parts[..]].concat()
}

fn encode_header(call_id: i32) -> Vec<u8> {
    RpcRequestHeader { call_id, client_id: vec![7; 16], ..Default::default() }
        .encode_length_delimited_to_vec()
}

/// Opens a connection for raw frames, with a user name in the form of a Kerberos principal.
fn connect_raw(rpc_client: &RpcClient) -> Stream {
    let effective_user = Some(format!("{}/host@REALM", get_login_name()));
    let user_info = Some(UserInformation { effective_user, real_user: None });
    let context = ConnectionContext { user_info, protocol: None }.encode_length_delimited_to_vec();
    let mut stream = rpc_client.endpoint().connect(TIMEOUT).unwrap();
    stream
        .write_all(
            &[&b"hrpc\x09\x00\x00"[..], &encode_frame(&[encode_header(-3), context])].concat(),
        )
        .unwrap();
    stream
}

fn encode_call_frame<M: Method>(call_id: i32, request: &M) -> Vec<u8> {
    let method = MethodHeader {
        method_name: M::NAME.into(),
        protocol: CLIENT_PROTOCOL.into(),
        protocol_version: 1,
    };
    encode_frame(&[
        encode_header(call_id),
        method.encode_length_delimited_to_vec(),
        request.encode_length_delimited_to_vec(),
    ])
}

#[test]
fn call_retried_after_restart_takes_effect_once() {
    let dir = tempfile::tempdir().unwrap();
    let responses = [(); 2].map(|()| {
        let (_namenode, rpc_client) = start_namenode(&HookedDisk::default(), dir.path());
        mkdirs(&rpc_client, "/d").unwrap();
        let mut stream = connect_raw(&rpc_client);
        stream
            .write_all(&encode_call_frame(5, &DeleteRequest { src: "/d".into(), recursive: true }))
            .unwrap();
        (read_frame(&mut stream, 1000).unwrap(), get_status(&rpc_client, "/d").unwrap().is_some())
    });
    assert_eq!(responses[0].0, responses[1].0);
    assert_eq!((responses[0].1, responses[1].1), (false, true));
}

#[test]
fn stalled_clients_are_disconnected_without_blocking_others() {
    let dir = tempfile::tempdir().unwrap();
    let config = Config { idle_timeout: Duration::from_secs(1), ..Config::default() };
    let (namenode, rpc_client) = start_with_config(&HookedDisk::default(), dir.path(), config);
    for number in 0..40 {
        mkdirs(&rpc_client, &format!("/{number:0200}")).unwrap();
    }
    let listing =
        encode_call_frame(0, &GetListingRequest { src: "/".into(), ..Default::default() });
    let (mut stalled_sender, mut stalled_receiver) =
        (connect_raw(&rpc_client), connect_raw(&rpc_client));
    stalled_sender.write_all(&listing[..10]).unwrap();
    std::thread::scope(|scope| {
        let sender_thread =
            scope.spawn(move || while stalled_receiver.write_all(&listing).is_ok() {});
        while !sender_thread.is_finished() {
            assert!(mkdirs(&rpc_client, "/meanwhile").unwrap().result);
        }
    });
    assert_eq!(stalled_sender.read(&mut [0]).unwrap(), 0);
    while namenode.get_activity().client_count > 1 {
        std::thread::yield_now();
    }
}

#[test]
fn connection_over_limit_receives_error() {
    let dir = tempfile::tempdir().unwrap();
    let config = Config { max_connections: 1, idle_timeout: 10 * TIMEOUT, ..Config::default() };
    let (_namenode, first_client) = start_with_config(&HookedDisk::default(), dir.path(), config);
    get_status(&first_client, "/").unwrap();
    let second_client =
        RpcClient::new(first_client.endpoint().clone(), CLIENT_PROTOCOL, "bob", TIMEOUT);
    assert_remote_error(get_status(&second_client, "/"), "limit of 1 connections");
}

#[test]
fn one_connection_carries_client_and_admin_protocols() {
    let dir = tempfile::tempdir().unwrap();
    let (namenode, rpc_client) = start_namenode(&HookedDisk::default(), dir.path());
    get_status(&rpc_client, "/").unwrap();
    assert_eq!(rpc_client.call(&GetRepairsRequest {}).unwrap().deletions, 0);
    assert_eq!(namenode.get_activity().client_count, 1);

    let mut stream = connect_raw(&rpc_client);
    stream.write_all(&encode_call_frame(1, &GetRepairsRequest {})).unwrap();
    let response = read_frame(&mut stream, 1000).unwrap();
    let response = RpcResponseHeader::decode_length_delimited(response).unwrap();
    assert_eq!(response.error_message(), "miniDfsGetRepairs is unsupported in mini-dfs");
}

#[test]
fn idle_connection_is_closed_near_connection_limit() {
    let dir = tempfile::tempdir().unwrap();
    let config =
        Config { max_connections: 1, idle_timeout: Duration::from_millis(10), ..Config::default() };
    let (_namenode, rpc_client) = start_with_config(&HookedDisk::default(), dir.path(), config);
    assert_eq!(connect_raw(&rpc_client).read(&mut [0]).unwrap(), 0);
}
