//! `serve`, `namenode` and `datanode` as processes. tests/interop/network runs them on separate
//! hosts and tests access by other OS users.

#![allow(clippy::unwrap_used)]

mod common;

use std::fs;
use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::Stdio;

use common::*;
use mini_dfs::client::Client;
use mini_dfs::{Interface, MiniCluster, Settings};
use rustix::process::Signal;

fn spawn_server(directory: &Path, args: &str) -> ServerProcess {
    let mut command = build_command(args);
    command.current_dir(directory).env("TMPDIR", directory).stderr(Stdio::piped());
    ServerProcess::spawn(&mut command)
}

/// Returns the URI that a namenode logs before it is ready.
fn read_listen_uri(namenode: &mut ServerProcess) -> String {
    let line = read_first_line(namenode.child.stderr.as_mut().unwrap());
    line.rsplit(' ').next().unwrap().to_owned()
}

#[test]
fn ephemeral_cluster_leaves_only_client_configuration() {
    let directory = tempfile::tempdir().unwrap();
    let args = "serve --ephemeral --port 0 --conf-out conf -D dfs.blocksize=1m -D note=a<b";
    let mut server = spawn_server(directory.path(), args);
    let [uri, _] = &server.wait_until_ready().to_vec()[..] else { panic!("expected two URIs") };
    write_file(&connect_client(uri), "/a", "hello");
    let response = call_webhdfs(server.get_http_address(), "GET /a?op=OPEN&data=true", b"");
    assert_eq!(response.body, b"hello");
    server.stop_with(Signal::TERM);

    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
    let read_config_file =
        |name| fs::read_to_string(directory.path().join("conf").join(name)).unwrap();
    let (core_site, hdfs_site) =
        (read_config_file("core-site.xml"), read_config_file("hdfs-site.xml"));
    assert!(
        core_site.contains(&format!("<name>fs.defaultFS</name><value>{uri}</value>")),
        "{core_site}"
    );
    assert!(core_site.contains("<value>a&lt;b</value>"), "{core_site}");
    assert!(hdfs_site.contains("<name>dfs.blocksize</name><value>1m</value>"), "{hdfs_site}");

    spawn_server(directory.path(), args).wait_until_ready();
    fs::write(directory.path().join("conf/hdfs-site.xml"), "mine").unwrap();
    assert!(spawn_server(directory.path(), args).expect_failure().contains("did not write"));
    assert_eq!(read_config_file("hdfs-site.xml"), "mine");
}

#[test]
fn port_in_use_or_invalid_setting_is_reported_and_does_not_persist_topology() {
    let directory = tempfile::tempdir().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    let args = format!("serve --dir a --datanodes 2 --port 0 --http-port {}", address.port());
    let stderr = spawn_server(directory.path(), &args).expect_failure();
    assert_contains(stderr, &format!("cannot listen on {address}"));
    let args = "serve --dir a --datanodes 3 --port 0 -D dfs.blocksize=oops";
    assert!(spawn_server(directory.path(), args).expect_failure().contains("dfs.blocksize"));
    spawn_server(directory.path(), "serve --dir a --datanodes 1 --port 0").wait_until_ready();
}

#[test]
fn cluster_works_internally_with_unresolvable_advertised_host() {
    let interface = Interface { bind: None, advertise: Some("outside.invalid".into()) };
    let cluster = MiniCluster::builder().datanodes(3).interface(interface).start().unwrap();
    let to_loopback = |endpoint: String| endpoint.replace("outside.invalid", "127.0.0.1");
    let http_address = to_loopback(cluster.http_endpoint().to_string());
    assert_eq!(call_webhdfs(&http_address, "PUT /a?op=CREATE&data=true", b"hello").status, 201);
    assert_eq!(call_webhdfs(&http_address, "GET /a?op=OPEN&data=true", b"").body, b"hello");

    let blocks = connect_client(&to_loopback(cluster.uri())).get_blocks("/a").unwrap();
    let hosts = blocks.located_blocks()[0].locations.iter().map(|datanode| &datanode.id.ip_addr);
    assert_eq!(hosts.collect::<Vec<_>>(), ["outside.invalid"; 3]);
}

#[test]
fn standalone_namenode_is_ready_after_restart_once_blocks_are_reported() {
    let directory = tempfile::tempdir().unwrap();
    let start_datanode = |uri: &str, number: usize| {
        let args =
            format!("datanode --dir dn{number} --rack rack{number} --port 0 --namenode {uri}");
        let mut datanode = spawn_server(directory.path(), &args);
        datanode.wait_until_ready();
        datanode
    };
    let start_namenode = || spawn_server(directory.path(), "namenode --dir nn --port 0");

    let mut namenode = start_namenode();
    let uri = namenode.wait_until_ready()[0].clone();
    let datanodes = [1, 2].map(|number| start_datanode(&uri, number));
    write_file(&connect_client(&uri), "/a", "kept");
    let locations = locate_first_block(&connect_client(&uri), "/a");
    let mut racks: Vec<_> = locations.into_iter().map(|datanode| datanode.rack).collect();
    racks.sort();
    assert_eq!(racks, ["/rack1", "/rack2"]);
    assert!(start_namenode().expect_failure().contains("another namenode holds the lock"));
    namenode.stop_with(Signal::TERM);
    datanodes.into_iter().for_each(|datanode| datanode.stop_with(Signal::TERM));

    let mut unready_namenode = start_namenode();
    read_listen_uri(&mut unready_namenode);
    unready_namenode.stop_with(Signal::TERM);

    let mut namenode = start_namenode();
    let uri = read_listen_uri(&mut namenode);
    let _datanode = start_datanode(&uri, 2);
    assert_eq!(namenode.wait_until_ready()[0], uri);
    assert_eq!(read_text(&connect_client(&uri), "/a"), "kept");

    let mut other = spawn_server(directory.path(), "namenode --dir other --port 0");
    let args = format!("datanode --dir dn1 --port 0 --namenode {}", other.wait_until_ready()[0]);
    assert!(spawn_server(directory.path(), &args).expect_failure().contains("belongs to cluster"));
}

#[test]
fn server_survives_closed_or_unread_stderr() {
    let directory = tempfile::tempdir().unwrap();
    // An unknown key causes a warning, and `--bind` causes a log line.
    let args = "serve --ephemeral --port 0 --datanodes 1 --bind 127.0.0.1 -D unknown=1";
    let (reader, closed_pipe) = io::pipe().unwrap();
    drop(reader);
    let (_reader, unread_pipe) = io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&unread_pipe, true).unwrap();
    while (&unread_pipe).write(&[0]).is_ok() {}
    rustix::io::ioctl_fionbio(&unread_pipe, false).unwrap();
    for (stderr, args) in [(closed_pipe, args), (unread_pipe, args.split(" -D").next().unwrap())] {
        let mut server = ServerProcess::spawn(
            build_command(args).env("TMPDIR", directory.path()).stderr(stderr),
        );
        write_file(&connect_client(&server.wait_until_ready()[0]), "/a", "text");
        server.stop_with(Signal::TERM);
    }
}

#[test]
fn unsupported_security_setting_fails_startup_of_each_role() {
    let directory = tempfile::tempdir().unwrap();
    let mut namenode = spawn_server(directory.path(), "namenode --dir running --port 0");
    let datanode = format!("datanode --namenode {}", namenode.wait_until_ready()[0]);
    for role in ["serve", "namenode", &datanode] {
        for setting in ["hadoop.security.authentication=kerberos", "dfs.encrypt.data.transfer=true"]
        {
            let mut server =
                spawn_server(directory.path(), &format!("{role} --dir a --port 0 -D {setting}"));
            assert!(BufReader::new(server.child.stdout.as_mut().unwrap()).lines().next().is_none());
            let message = server.expect_failure();
            assert!(message.contains(&format!("{setting}: expected")), "{message}");
        }
    }
}

#[test]
fn client_configuration_with_secret_is_private() {
    let directory = tempfile::tempdir().unwrap();
    let get_modes = |options: &str| {
        let args = format!("serve --ephemeral --port 0 --datanodes 1 --conf-out conf {options}");
        let mut server = spawn_server(directory.path(), &args);
        server.wait_until_ready();
        server.stop_with(Signal::TERM);
        ["conf/core-site.xml", "conf/hdfs-site.xml"]
            .map(|name| get_local_mode(directory.path().join(name)))
    };
    let [shared_mode, _] = get_modes("--bind 127.0.0.1");
    assert_eq!(get_modes("--bind 127.0.0.1 -D fs.s3a.secret.key=a"), [0o600, shared_mode]);
    assert_eq!(get_modes("-D note=a"), [0o600, 0o600]);
}

#[test]
fn default_replication_depends_on_datanode_count() {
    let directory = tempfile::tempdir().unwrap();
    for (options, replication, is_best_effort) in [
        ("1", 1, true),
        ("2", 2, true),
        ("3", 3, true),
        ("4", 3, false),
        ("1 -D dfs.replication=2", 2, true),
    ] {
        let args = format!("serve --ephemeral --port 0 --conf-out conf --datanodes {options}");
        let mut server = spawn_server(directory.path(), &args);
        let client = connect_client(&server.wait_until_ready()[0]);
        write_file(&client, "/a", "text");
        assert_eq!(client.status("/a").unwrap().unwrap().replication, replication);
        let mut settings = Settings::default();
        settings.read_xml(&directory.path().join("conf/hdfs-site.xml")).unwrap();
        assert_eq!(settings.get_string("dfs.replication"), Some(&*replication.to_string()));
        let best_effort =
            settings.get_bool("dfs.client.block.write.replace-datanode-on-failure.best-effort");
        assert_eq!(best_effort.unwrap().unwrap_or_default(), is_best_effort, "{options}");
    }
}

#[test]
fn shared_disk_counts_once_in_capacity() {
    let directory = tempfile::tempdir().unwrap();
    let cluster = MiniCluster::builder().dir(directory.path()).start().unwrap();
    let disk = rustix::fs::statvfs(directory.path()).unwrap();
    let stats = cluster.client().unwrap().get_fs_stats().unwrap();
    assert_eq!(stats.capacity, disk.f_blocks * disk.f_frsize);
    assert!(stats.remaining <= stats.capacity);
}

#[test]
fn hadoop_defaults_and_other_valid_values_are_accepted() {
    let valid_values = [
        ("dfs.block.scanner.volume.bytes.per.second", "-1"),
        ("dfs.client-write-packet-size", "16777216"),
        ("dfs.client.socket-timeout", "0"),
        ("dfs.datanode.scan.period.hours", "-1"),
        ("dfs.datanode.socket.reuse.keepalive", "0"),
        ("dfs.datanode.socket.write.timeout", "0"),
        ("dfs.heartbeat.interval", "500ms"),
        ("dfs.ls.limit", "0"),
        ("dfs.namenode.accesstime.precision", "-1"),
        ("dfs.namenode.fs-limits.max-xattrs-per-inode", "0"),
        ("dfs.namenode.replication.max-streams", "1000"),
        ("dfs.permissions.enabled", ""),
        ("dfs.replication", "0x2"),
        ("fs.permissions.umask-mode", "u=rwx,g=rx,o="),
        ("fs.trash.interval", "-1"),
        ("hadoop.http.idle_timeout.ms", "0"),
        ("hadoop.user.group.static.mapping.overrides", "nobody;ann=staff"),
        ("ipc.client.connection.maxidletime", "0"),
        ("ipc.client.rpc-timeout.ms", "0"),
    ];
    let defaults = mini_dfs_config::iter_hadoop_defaults();
    for (settings, expected) in [
        (Settings::from_iter(defaults), (0o644, 3)),
        (Settings::from_iter(valid_values), (0o640, 2)),
    ] {
        let cluster = MiniCluster::builder().settings(settings.clone()).start().unwrap();
        let client = Client::connect(cluster.endpoint(), &settings).unwrap();
        write_file(&client, "/a", "text");
        assert_eq!(read_text(&client, "/a"), "text");
        let status = client.status("/a").unwrap().unwrap();
        assert_eq!((status.permission, status.replication), expected);
    }
}
