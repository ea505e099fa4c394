//! Load test: 1,000 clients against `serve`, with no errors and no memory growth.
//!
//! The clients run a mixed workload in passes, then all hold a file open at the same time.
//! `LOAD_PASSES=150` takes ten minutes, and `--nocapture` prints the memory usage.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod common;

use std::io::Write;
use std::time::Duration;
use std::{env, fs, thread};

use common::*;
use mini_dfs::client::{Client, CreateOptions, XAttrSetFlag};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

const CLIENT_COUNT: usize = 1000;
/// The iterations in a pass. They start at a fixed rate, without waiting for earlier iterations.
const ITERATIONS_PER_PASS: usize = 100;
const PASS_DURATION: Duration = Duration::from_secs(4);
const BUFFER_POOL_KIB: u64 = 96 << 10;
/// The tolerance for transient variation in the allocator's resident memory.
const TOLERANCE_KIB: u64 = 8 << 10;

/// Runs `process_item` for each item on its own thread, sleeping for `interval` after each spawn.
fn map_in_threads<T: Send, R: Send>(
    items: impl Iterator<Item = T>,
    interval: Duration,
    process_item: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    thread::scope(|scope| {
        let spawn_worker = |item| (scope.spawn(|| process_item(item)), thread::sleep(interval)).0;
        let handles: Vec<_> = items.map(spawn_worker).collect();
        handles.into_iter().map(|handle| handle.join().unwrap()).collect()
    })
}

/// Runs one workload iteration. It deletes its files, so the server's memory should not grow.
fn run_iteration(server: &ServerProcess, client: &Client, iteration: usize) {
    let directory = format!("/turn-{iteration}");
    let [temporary_file, file] = ["temporary", "file"].map(|name| format!("{directory}/{name}"));
    let mut data = generate_bytes(if iteration.is_multiple_of(25) {
        1_500_000
    } else {
        1000 + iteration % 50_000
    });
    write_file_with(client, &temporary_file, &data, &with_block_size(1 << 20));
    client.rename(&temporary_file, &file, false).unwrap();
    match iteration % 4 {
        0 => {
            let mut writer = client.append(&file).unwrap();
            writer.write_all(b"more").unwrap();
            writer.hsync().and_then(|()| writer.close()).unwrap();
            data.extend(b"more");
        }
        1 => {
            client.set_owner(&file, Some(&format!("user-{iteration}")), None).unwrap();
            client.set_xattr(&file, "user.a", &data[..100], XAttrSetFlag::Create).unwrap();
        }
        2 => {
            let address = server.get_http_address();
            let upload = call_webhdfs(
                address,
                &format!("PUT {temporary_file}?op=CREATE&data=true"),
                b"bytes",
            );
            assert_eq!(upload.status, 201);
            let download =
                call_webhdfs(address, &format!("GET {temporary_file}?op=OPEN&data=true"), b"");
            assert_eq!(download.body, b"bytes");
        }
        _ => assert_eq!(
            server.connect_client().list_status(&directory).unwrap()[0].length,
            data.len() as u64
        ),
    }
    assert!(read_file(client, &file) == data);
    assert!(client.delete(&directory, true).unwrap());
}

fn read_resident_kib(server: &ServerProcess) -> u64 {
    let status = fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

#[test]
fn thousand_clients_cause_no_errors_or_memory_growth() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).unwrap();
    let pass_count = env::var("LOAD_PASSES").map_or(3, |text| text.parse().unwrap());
    let directory = tempfile::tempdir().unwrap();
    let server = ServerProcess::start_cluster(directory.path(), "--datanodes 3");
    println!("idle: {} KiB", read_resident_kib(&server));

    let clients = map_in_threads(0..CLIENT_COUNT, Duration::ZERO, |_| server.connect_client());
    let run_pass = |pass: usize| {
        let iterations = (pass * ITERATIONS_PER_PASS..).take(ITERATIONS_PER_PASS);
        let interval = PASS_DURATION / ITERATIONS_PER_PASS as u32;
        map_in_threads(iterations, interval, |iteration| {
            run_iteration(&server, &clients[iteration % CLIENT_COUNT], iteration)
        });
        let resident_kib = read_resident_kib(&server);
        println!("pass {pass}: {resident_kib} KiB");
        resident_kib
    };
    let resident_sizes: Vec<_> = (0..pass_count).map(run_pass).collect();
    // The first third of the passes is warm-up.
    let [middle_kib, last_kib] = [1, 2].map(|third| {
        resident_sizes[pass_count * third / 3..pass_count * (third + 1) / 3].iter().min().unwrap()
    });
    // A short run ends before the pool of write buffers has filled.
    let pool_growth_kib = if pass_count < 30 { BUFFER_POOL_KIB } else { 0 };
    assert!(*last_kib <= middle_kib + TOLERANCE_KIB + pool_growth_kib, "{resident_sizes:?}");

    // This phase runs last, because the memory that it frees could mask a leak.
    let files = map_in_threads(clients.iter().enumerate(), Duration::ZERO, |(index, client)| {
        let path = format!("/all/{index}");
        let mut writer = client.create(&path, &CreateOptions::default()).unwrap();
        writer.write_all(path.as_bytes()).unwrap();
        writer.hflush().unwrap();
        (client, path, writer)
    });
    println!("{CLIENT_COUNT} open files: {} KiB", read_resident_kib(&server));
    map_in_threads(files.into_iter(), Duration::ZERO, |(client, path, writer)| {
        writer.close().unwrap();
        assert_eq!(read_file(client, &path), path.as_bytes());
    });
}
