//! The settings of hosts, network, block storage and failures.

use mini_dfs_scheduler::{HostId, Topology};
use serde::{Deserialize, Serialize};

use crate::units::{Bytes, Fraction, Rate, Seconds};

/// The `[cluster]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Cluster {
    /// The number of hosts, unless the workload has its own topology.
    pub nodes: Option<u32>,
    /// The number of racks. The default is one per 20 hosts.
    pub racks: Option<u32>,
    /// The number of map slots per host.
    pub map_slots: u32,
    /// The number of reduce slots per host.
    pub reduce_slots: u32,
    /// The total disk bandwidth of a host, shared by reads and writes.
    pub disk: Rate,
    /// The heartbeat interval. With 0, a slot is offered as soon as it is free.
    pub heartbeat: Seconds,
    /// Whether a host also sends an out-of-band heartbeat when a task ends.
    pub heartbeat_on_finish: bool,
    /// The timeout after which the scheduler and the namenode mark a stopped host dead.
    pub dead_after: Seconds,
    /// Hosts that are faster or slower than the rest.
    pub classes: Vec<HostClass>,
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            nodes: None,
            racks: None,
            map_slots: 4,
            reduce_slots: 2,
            disk: Rate(400e6),
            heartbeat: Seconds(1.0),
            heartbeat_on_finish: false,
            dead_after: Seconds(600.0),
            classes: Vec::new(),
        }
    }
}

impl Cluster {
    /// Returns the numbers of hosts and racks, with defaults applied.
    pub fn get_size(&self) -> (u32, u32) {
        let node_count = self.nodes.unwrap_or(100);
        (node_count, self.racks.unwrap_or(node_count.div_ceil(20)))
    }

    /// Returns each host's relative compute speed. Each class is spread evenly over the racks.
    pub fn compute_host_speeds(&self, host_count: usize) -> Vec<f64> {
        let mut speeds = vec![1.0; host_count];
        let mut unassigned: Vec<usize> = (0..host_count).collect();
        for class in &self.classes {
            let remaining = unassigned.len();
            let count = ((class.share.0 * host_count as f64).round() as usize).min(remaining);
            for member in (0..count).rev() {
                speeds[unassigned.remove(member * remaining / count)] = class.speed;
            }
        }
        speeds
    }
}

/// One of `[[cluster.classes]]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct HostClass {
    /// The fraction of all hosts that are in this class.
    pub share: Fraction,
    /// The relative compute speed; 0.5 is half of nominal.
    pub speed: f64,
}

/// The `[network]` table. Every link is full duplex, and the core is non-blocking.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Network {
    /// The bandwidth of a host's NIC.
    pub nic: Rate,
    /// The bandwidth of a rack's uplink. By default it is derived from `oversubscription`.
    pub uplink: Option<Rate>,
    /// A rack's total NIC bandwidth divided by its uplink bandwidth. The default is 5.
    pub oversubscription: Option<f64>,
}

impl Default for Network {
    fn default() -> Self {
        Self { nic: Rate(125e6), uplink: None, oversubscription: None }
    }
}

impl Network {
    /// Returns the uplink bandwidth of a rack with `host_count` hosts.
    pub fn get_uplink_rate(&self, host_count: usize) -> Rate {
        let derived_rate = self.nic.0 * host_count as f64 / self.oversubscription.unwrap_or(5.0);
        self.uplink.unwrap_or(Rate(derived_rate))
    }
}

/// The `[storage]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Storage {
    /// The block size, which is also the split size.
    pub block_size: Bytes,
    /// The replication factor of input blocks.
    pub replication: u16,
    /// The replication factor of output blocks. The default is `replication`.
    pub output_replication: Option<u16>,
    /// The maximum number of concurrent re-replications per source host; 0 disables them.
    pub repair_streams: u32,
}

impl Default for Storage {
    fn default() -> Self {
        Self {
            block_size: Bytes(128 << 20),
            replication: 3,
            output_replication: None,
            repair_streams: 2,
        }
    }
}

/// One of `[[failures]]`: a host, or every host of a rack, stops.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Failure {
    /// The time of the failure.
    pub at: Seconds,
    /// The host's name, such as `dn7`.
    pub host: Option<String>,
    /// The rack's name, such as `/rack2`.
    pub rack: Option<String>,
    /// The time until the hosts restart. By default they never do.
    pub down_for: Option<Seconds>,
}

impl Failure {
    /// Returns the affected hosts; empty if the name is not in `topology`.
    pub fn find_hosts(&self, topology: &Topology) -> Vec<HostId> {
        let rack = self.rack.as_deref().map(|name| name.trim_start_matches('/'));
        let is_affected = |&host: &HostId| {
            let host_rack = topology.get_rack_name(topology.get_rack(host)).trim_start_matches('/');
            self.host.as_deref() == Some(topology.get_host_name(host)) || rack == Some(host_rack)
        };
        topology.hosts().filter(is_affected).collect()
    }
}
