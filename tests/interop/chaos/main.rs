//! Rounds of faults in a cluster of real processes, under Java and native writers.
//!
//! In each round the writers run while servers are killed or partitioned, and then until each has
//! closed a file on the restored cluster. All acknowledged data must then be on three replicas.
//! A seed fixes the random choices, but not the timing. The entry point is the `run` script.

#![allow(clippy::unwrap_used)]

mod check;
mod clients;
mod cluster;
mod writer;

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use anyhow::ensure;
use check::wait_until;
use clients::{JavaClient, NativeClient, SETTINGS};
use cluster::{CLIENTS, Cluster, DATANODES, NAMENODE, NAMENODE_ADDRESS, Process, get_host_name};
use mini_dfs::client::{Client, DatanodeAdminAction};
use mini_dfs::{Endpoint, Settings};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use writer::Writer;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    KillNamenode,
    /// Kills one to three datanodes, and declares some of them dead.
    KillDatanodes,
    /// Splits the machines, including the clients', into two sides.
    Partition,
    KillAll,
    /// Disconnects some pairs of machines, though each can reach the others.
    PartialPartition,
    /// Two datanodes restart empty, and the namenode is killed during re-replication.
    EraseDisks,
    /// Kills a datanode, then the namenode, and another datanode while those restart.
    KillSequentially,
    /// A partition longer than the datanode timeouts of the Java client and the namenode.
    LongPartition,
}

impl Fault {
    fn for_round(round: usize) -> Self {
        use Fault::*;
        let rotation = [
            KillNamenode,
            KillDatanodes,
            Partition,
            KillAll,
            PartialPartition,
            EraseDisks,
            KillSequentially,
        ];
        if round % 25 == 24 { LongPartition } else { rotation[round % rotation.len()] }
    }
}

struct Chaos {
    cluster: Cluster,
    client: Client,
    rng: Xoshiro256PlusPlus,
}

impl Chaos {
    fn run_round(&mut self, fault: Fault, writers: &mut [Writer]) {
        // Erases disks before the writers start, while all acknowledged data has three replicas.
        if fault == Fault::EraseDisks {
            for datanode in self.sample_datanodes(2) {
                self.cluster.erase_disk(datanode);
                self.declare_dead(datanode);
            }
        }
        let is_restored = AtomicBool::new(false);
        thread::scope(|scope| {
            let run_writer = |writer: &mut Writer| {
                while !is_restored.load(Ordering::SeqCst) {
                    writer.run_step();
                }
                let closed_before = writer.counts.closed_files;
                while writer.counts.closed_files == closed_before {
                    writer.run_step();
                }
            };
            let threads: Vec<_> =
                writers.iter_mut().map(|writer| scope.spawn(move || run_writer(writer))).collect();
            self.sleep_randomly(300);
            self.inject_fault(fault);
            self.cluster.restore();
            is_restored.store(true, Ordering::SeqCst);
            wait_until(|| {
                self.cluster.assert_all_running();
                ensure!(
                    threads.iter().all(|thread| thread.is_finished()),
                    "a writer thread is still running"
                );
                Ok(())
            });
        });
    }

    fn inject_fault(&mut self, fault: Fault) {
        let mut machines: Vec<_> = (0..=CLIENTS).collect();
        machines.shuffle(&mut self.rng);
        match fault {
            Fault::KillNamenode | Fault::EraseDisks => self.cluster.kill(NAMENODE),
            Fault::KillAll => (machines.iter().filter(|&&machine| machine != CLIENTS))
                .for_each(|&server| self.cluster.kill(server)),
            Fault::KillDatanodes => {
                let sample_count = self.rng.random_range(1..=3);
                for datanode in self.sample_datanodes(sample_count) {
                    self.cluster.kill(datanode);
                    if self.rng.random() {
                        self.declare_dead(datanode);
                    }
                    self.sleep_randomly(100);
                }
            }
            Fault::KillSequentially => {
                let datanodes = self.sample_datanodes(2);
                self.cluster.kill(datanodes[0]);
                self.sleep_randomly(100);
                self.cluster.kill(NAMENODE);
                self.cluster.restore();
                self.sleep_randomly(300);
                self.cluster.kill(datanodes[1]);
            }
            Fault::Partition | Fault::LongPartition => {
                let (side, other_side) = machines.split_at(self.rng.random_range(1..=3));
                for &one in side {
                    other_side.iter().for_each(|&other| self.cluster.partition(one, other));
                }
                sleep(Duration::from_millis(if fault == Fault::Partition { 600 } else { 18_000 }));
            }
            Fault::PartialPartition => {
                machines
                    .windows(2)
                    .take(4)
                    .for_each(|pair| self.cluster.partition(pair[0], pair[1]));
                sleep(Duration::from_millis(600));
            }
        }
        self.sleep_randomly(400);
    }

    fn sample_datanodes(&mut self, count: usize) -> Vec<usize> {
        DATANODES.sample(&mut self.rng, count).copied().collect()
    }

    fn declare_dead(&self, datanode: usize) {
        wait_until(|| {
            Ok(self.client.set_admin_state(&get_host_name(datanode), DatanodeAdminAction::Dead)?)
        });
    }

    fn sleep_randomly(&mut self, max_ms: u64) {
        sleep(Duration::from_millis(self.rng.random_range(0..max_ms)));
    }
}

fn connect() -> anyhow::Result<Client> {
    let (host, port) = NAMENODE_ADDRESS;
    Ok(Client::connect(&Endpoint::tcp(host, port), &Settings::from_iter(SETTINGS))?)
}

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().collect();
    let [_, binary, round_count, seed, java, java_options @ ..] = &arguments[..] else {
        anyhow::bail!(
            "expected BINARY ROUNDS SEED JAVA, got {arguments:?}; use tests/interop/chaos/run"
        );
    };
    // A panic must not unwind, because joining a blocked writer thread would hang.
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        default_hook(panic);
        std::process::exit(1);
    }));

    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed.parse()?);
    let mut jvm = Process::start(Command::new(java).args(java_options).arg("Hands"), "java");
    let cluster = Cluster::start(binary.into());
    let port = jvm.read_first_line().parse()?;
    let mut writers = [
        Writer::new("java", JavaClient::connect(port, false)?, rng.random()),
        Writer::new("java-retrying", JavaClient::connect(port, true)?, rng.random()),
        Writer::new("native-1", NativeClient::new(connect()?), rng.random()),
        Writer::new("native-2", NativeClient::new(connect()?), rng.random()),
    ];
    let mut chaos = Chaos { cluster, client: connect()?, rng };
    for round in 0..round_count.parse()? {
        let (fault, start_time) = (Fault::for_round(round), Instant::now());
        println!("round {round} at {:.3}: {fault:?}", jiff::Timestamp::now());
        chaos.run_round(fault, &mut writers);
        let bytes = check::check_invariants(&chaos.client, &mut writers);
        println!("    {bytes} bytes verified after {:.1?}", start_time.elapsed());
    }
    for Writer { directory, counts, .. } in &writers {
        println!(
            "{directory}: {} acknowledged, {} failed",
            counts.acknowledged_count, counts.failed_count
        );
    }
    Ok(())
}
