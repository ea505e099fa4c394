//! Runs each server as a process in its own network namespace, on one bridge with the clients.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

/// Machine indices: the namenode, the datanodes, and then the clients' machine.
pub const NAMENODE: usize = 0;
pub const DATANODES: [usize; 5] = [1, 2, 3, 4, 5];
pub const CLIENTS: usize = 6;
pub const NAMENODE_ADDRESS: (&str, u16) = ("10.0.0.10", 8020);
pub const NAMENODE_URI: &str = "hdfs://10.0.0.10:8020";

/// Packets to this MAC address are dropped silently.
const BLACKHOLE_MAC: &str = "02:00:00:00:00:00";

/// A child process that is killed on drop.
pub struct Process(Child);

impl Process {
    pub fn start(command: &mut Command, log: &str) -> Self {
        let log = File::options().create(true).append(true).open(format!("{log}.log")).unwrap();
        Self(command.stdout(Stdio::piped()).stderr(log).spawn().unwrap())
    }

    pub fn read_first_line(&mut self) -> String {
        let mut lines = BufReader::new(self.0.stdout.as_mut().unwrap()).lines();
        lines.next().expect("the process exited before printing a line: see its log").unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Cluster {
    binary: PathBuf,
    servers: [Option<Process>; CLIENTS],
    partitions: Vec<(usize, usize)>,
}

/// Returns the name of a server, which is also that of its network namespace and its directory.
pub fn get_host_name(machine: usize) -> String {
    if machine == NAMENODE { "nn".into() } else { format!("dn{machine}") }
}

fn get_address(machine: usize) -> String {
    format!("10.0.0.1{machine}")
}

fn run_ip(machine: usize, arguments: &str) {
    let namespace_options =
        if machine == CLIENTS { vec![] } else { vec!["-n".into(), get_host_name(machine)] };
    let status = Command::new("ip").args(namespace_options).args(arguments.split(' ')).status();
    assert!(status.unwrap().success(), "ip {arguments}");
}

impl Cluster {
    pub fn start(binary: PathBuf) -> Self {
        run_ip(CLIENTS, "link add lan address 02:00:00:00:00:01 type bridge");
        for server in 0..CLIENTS {
            let name = get_host_name(server);
            run_ip(CLIENTS, &format!("netns add {name}"));
            run_ip(
                CLIENTS,
                &format!("link add {name} master lan up type veth peer lan netns {name}"),
            );
        }
        for machine in 0..=CLIENTS {
            run_ip(machine, &format!("address add {}/24 dev lan", get_address(machine)));
            run_ip(machine, "link set lan up");
            run_ip(machine, "link set lo up");
        }
        let mut cluster = Self { binary, servers: Default::default(), partitions: Vec::new() };
        cluster.restore();
        cluster.servers.iter_mut().flatten().for_each(|server| drop(server.read_first_line()));
        cluster
    }

    /// Sends SIGKILL to `server`. Panics if any server has already exited.
    pub fn kill(&mut self, server: usize) {
        self.assert_all_running();
        self.servers[server] = None;
    }

    pub fn erase_disk(&mut self, datanode: usize) {
        self.kill(datanode);
        fs::remove_dir_all(get_host_name(datanode)).unwrap();
    }

    /// Silently drops all packets between two machines.
    pub fn partition(&mut self, first_machine: usize, second_machine: usize) {
        for (from, to) in [(first_machine, second_machine), (second_machine, first_machine)] {
            let to_address = get_address(to);
            run_ip(from, &format!("neighbour replace {to_address} dev lan lladdr {BLACKHOLE_MAC}"));
            self.partitions.push((from, to));
        }
    }

    /// Removes all partitions, and restarts the stopped servers.
    pub fn restore(&mut self) {
        for (from, to) in self.partitions.drain(..) {
            run_ip(from, &format!("neighbour delete {} dev lan", get_address(to)));
        }
        for (server, process) in self.servers.iter_mut().enumerate() {
            let (name, address) = (get_host_name(server), get_address(server));
            let role = match server {
                // A datanode is dead after ten seconds without a heartbeat, which is the minimum.
                NAMENODE => "namenode -Ddfs.heartbeat.interval=1 \
                    -Ddfs.namenode.heartbeat.recheck-interval=0"
                    .to_owned(),
                _ => format!(
                    "datanode --name {name} --rack /{} --namenode {NAMENODE_URI}",
                    server % 2
                ),
            };
            let mut command = Command::new("ip");
            command.args(["netns", "exec", &name]).arg(&self.binary).args(role.split(' '));
            command.args(["--dir", &name, "--bind", &address]);
            process.get_or_insert_with(|| Process::start(&mut command, &name));
        }
    }

    pub fn assert_all_running(&mut self) {
        for (server, process) in self.servers.iter_mut().enumerate() {
            let status = process.as_mut().and_then(|process| process.0.try_wait().unwrap());
            assert_eq!(status, None, "{} exited unexpectedly", get_host_name(server));
        }
    }
}
