//! The in-process pipeline of colocated datanodes, compared with the socket pipeline. Each datanode
//! has its own fake disk.

#![allow(clippy::unwrap_used)]

mod common;

use std::collections::BTreeSet;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use common::*;
use mini_dfs::client::{Client, CreateOptions, FileWriter};
use mini_dfs::{Endpoint, Settings};
use mini_dfs_datanode::{ColocatedDatanodes, Datanode};
use mini_dfs_disk::Disk;
use mini_dfs_disk::fake::{FakeDisk, Fault};
use mini_dfs_namenode::Namenode;
use proptest::prelude::*;
use tempfile::TempDir;

const DATANODE_NAMES: [&str; 3] = ["dn1", "dn2", "dn3"];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Layout {
    Separate,
    Colocated,
    /// Only the first datanode listens, so a write fails if it connects to another one.
    ColocatedWithoutListeners,
}

struct TestCluster {
    client: Client,
    datanodes: Vec<Option<Datanode>>,
    disks: [FakeDisk; 3],
    _namenode: Namenode,
    _sockets: TempDir,
}

impl TestCluster {
    fn start(layout: Layout) -> Self {
        let (socket_directory, settings) = (tempfile::tempdir().unwrap(), Settings::default());
        let (namenode, endpoint) = start_fake_disk_namenode(socket_directory.path());
        let (disks, colocated_datanodes) =
            ([1, 2, 3].map(FakeDisk::new), ColocatedDatanodes::default());
        let start_datanode = |((name, disk), port): ((&str, &FakeDisk), u16)| {
            let mut config = build_datanode_config(name, port, &endpoint);
            if layout != Layout::Separate {
                config.colocated_datanodes = colocated_datanodes.clone();
            }
            let listener = (port == 1 || layout != Layout::ColocatedWithoutListeners).then(|| {
                Endpoint::new_unix_datanode(socket_directory.path(), port.into()).bind().unwrap()
            });
            let datanode =
                Datanode::start(Arc::new(disk.clone()), config, Vec::from_iter(listener));
            datanode
                .inspect(|datanode| datanode.wait_until_registered().unwrap())
                .map(Some)
                .unwrap()
        };
        let datanodes =
            DATANODE_NAMES.into_iter().zip(&disks).zip(1..).map(start_datanode).collect();
        let client = Client::connect(&endpoint, &settings).unwrap();
        Self { client, datanodes, disks, _namenode: namenode, _sockets: socket_directory }
    }

    /// Creates `/f` with a pipeline that is ordered by datanode name.
    fn create_file(&self) -> FileWriter {
        let mut favored_datanodes = self.client.list_datanodes().unwrap();
        favored_datanodes.sort_by(|a, b| a.name.cmp(&b.name));
        let options = CreateOptions { favored_datanodes, ..CreateOptions::default() };
        self.client.create("/f", &options).unwrap()
    }

    fn read_replicas_after_power_loss(mut self) -> [(String, Vec<u8>); 3] {
        self.disks.iter().for_each(FakeDisk::halt);
        self.datanodes.clear();
        self.disks.map(|disk| {
            disk.lose_power();
            read_replica(&disk)
        })
    }

    #[track_caller]
    fn assert_only_excluded(&self, position: usize, expected: &[u8]) {
        let datanodes = locate_first_block(&self.client, "/f").into_iter();
        let actual_names: BTreeSet<_> = datanodes.map(|datanode| datanode.name).collect();
        let other_names =
            DATANODE_NAMES.into_iter().filter(|&name| name != DATANODE_NAMES[position]);
        assert_eq!(actual_names, other_names.map(String::from).collect());
        assert!(read_file(&self.client, "/f") == expected);
    }
}

/// Returns the name and content of the only replica file on `disk`.
fn read_replica(disk: &dyn Disk) -> (String, Vec<u8>) {
    let names = disk.list(Path::new(DATANODE_DIRECTORY)).unwrap();
    let name = names.into_iter().find(|name| name.starts_with("blk_")).unwrap();
    let bytes = disk.read(&Path::new(DATANODE_DIRECTORY).join(&name)).unwrap();
    (name, bytes)
}

#[derive(Clone, Copy, Debug)]
enum PostWriteAction {
    Continue,
    Flush,
    Sync,
}

fn generate_steps() -> impl Strategy<Value = Vec<(usize, PostWriteAction)>> {
    // The lengths stay within a chunk, cross segments, or trigger direct I/O.
    let length = prop_oneof![1..1500usize, 1..600_000usize, 2_000_000..4_500_000usize];
    let action = prop_oneof![
        Just(PostWriteAction::Continue),
        Just(PostWriteAction::Flush),
        Just(PostWriteAction::Sync)
    ];
    prop::collection::vec((length, action), 1..5)
}

proptest! {
    #![proptest_config(build_proptest_config(12))]

    #[test]
    fn local_and_socket_pipelines_persist_identical_replicas(steps in generate_steps()) {
        let [separate_replicas, colocated_replicas] = [Layout::Separate, Layout::ColocatedWithoutListeners].map(|layout| {
            let cluster = TestCluster::start(layout);
            let (mut writer, mut written_bytes) = (cluster.create_file(), Vec::new());
            for &(length, action) in &steps {
                written_bytes.extend(generate_bytes(length));
                writer.write_all(&written_bytes[written_bytes.len() - length..]).unwrap();
                match action {
                    PostWriteAction::Continue => {}
                    PostWriteAction::Flush => writer.hflush().unwrap(),
                    PostWriteAction::Sync => writer.hsync().unwrap(),
                }
            }
            writer.close().unwrap();
            assert!(read_file(&cluster.client, "/f") == written_bytes);
            cluster.read_replicas_after_power_loss()
        });
        prop_assert!(colocated_replicas == separate_replicas);
    }
}

#[test]
fn writer_excludes_only_datanode_whose_disk_fails_at_any_step() {
    let data = generate_bytes(5 << 20);
    for (layout, position) in [Layout::Separate, Layout::Colocated]
        .into_iter()
        .flat_map(|layout| (0..DATANODE_NAMES.len()).map(move |position| (layout, position)))
    {
        for step in 0.. {
            let cluster = TestCluster::start(layout);
            cluster.disks[position].schedule_fault(step, Fault::Halt);
            let mut writer = cluster.create_file();
            writer.write_all(&data[..700]).and_then(|()| Ok(writer.hsync()?)).unwrap();
            writer.write_all(&data[700..]).unwrap();
            writer.close().unwrap();
            if !cluster.disks[position].is_halted() {
                assert!(step > 10);
                break;
            }
            cluster.assert_only_excluded(position, &data);
        }
    }
}

#[test]
fn colocated_datanode_flushes_on_stop_and_is_excluded_from_pipeline() {
    let data = generate_bytes(200_000);
    for position in 0..DATANODE_NAMES.len() {
        let mut cluster = TestCluster::start(Layout::Colocated);
        let mut writer = cluster.create_file();
        writer.write_all(&data[..1 << 16]).and_then(|()| Ok(writer.hflush()?)).unwrap();
        cluster.datanodes[position] = None;

        let disk = &cluster.disks[position];
        assert!(read_replica(disk).1.ends_with(&data[..1 << 16]));
        let step_count = disk.get_step_count();
        writer.write_all(&data[1 << 16..]).unwrap();
        writer.close().unwrap();
        assert_eq!(disk.get_step_count(), step_count);
        cluster.assert_only_excluded(position, &data);
    }
}

#[test]
fn lease_recovery_completes_with_slow_datanode_at_any_position() {
    for position in 0..DATANODE_NAMES.len() {
        let cluster = TestCluster::start(Layout::Colocated);
        let mut writer = cluster.create_file();
        writer.write_all(b"kept").and_then(|()| Ok(writer.hflush()?)).unwrap();
        let slow_datanode = cluster.datanodes[position].as_ref().unwrap();
        slow_datanode.set_delay(Duration::from_secs(3600));
        // The rest of the chunk is a separate packet, which is sent without waiting for its ack.
        writer.write_all(&[0; 508]).unwrap();
        // The sleep lets the injected delay start first; the test must pass in either order.
        std::thread::sleep(Duration::from_millis(50));
        cluster.client.recover_lease("/f").unwrap();
        cluster.client.wait_until_closed("/f").unwrap();
        slow_datanode.set_delay(Duration::ZERO);
        assert!(read_file(&cluster.client, "/f").starts_with(b"kept"));
    }
}
