//! The network topology: hosts in racks. Ids are dense, so that they can index vectors.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

/// A host's index in its [`Topology`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostId(pub u32);

/// A rack's index in its [`Topology`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RackId(pub u32);

impl HostId {
    /// Returns the id as a `usize` index.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl RackId {
    /// Returns the id as a `usize` index.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The network distance from a reader to the nearest replica. Nearer levels sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Locality {
    /// The reader's host has a replica.
    NodeLocal,
    /// Another host in the reader's rack has a replica.
    RackLocal,
    /// No host in the reader's rack has a replica.
    OffRack,
}

impl Locality {
    /// Returns the next less local level, or `OffRack` if there is none.
    pub(crate) fn relax_level(self) -> Self {
        if self == Self::NodeLocal { Self::RackLocal } else { Self::OffRack }
    }
}

impl std::fmt::Display for Locality {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.pad(match self {
            Self::NodeLocal => "node-local",
            Self::RackLocal => "rack-local",
            Self::OffRack => "off-rack",
        })
    }
}

/// The mapping from hosts to racks. Hosts are never removed, so ids stay valid.
#[derive(Clone, Debug, Default)]
pub struct Topology {
    host_names: Vec<String>,
    host_racks: Vec<RackId>,
    rack_names: Vec<String>,
    rack_hosts: Vec<Vec<HostId>>,
    racks_by_name: HashMap<String, RackId>,
}

impl Topology {
    /// Creates hosts `dn1`, `dn2`, … in racks `/rack1`, `/rack2`, …, in contiguous, even ranges.
    pub fn new_uniform(host_count: usize, rack_count: usize) -> Self {
        let mut topology = Self::default();
        for host in 0..host_count {
            let rack = host * rack_count.min(host_count) / host_count;
            topology.add_host(&format!("dn{}", host + 1), &format!("/rack{}", rack + 1));
        }
        topology
    }

    /// Adds host `name` to `rack`, creating the rack if necessary.
    pub fn add_host(&mut self, name: &str, rack: &str) -> HostId {
        let rack = *self.racks_by_name.entry(rack.to_owned()).or_insert_with(|| {
            self.rack_names.push(rack.to_owned());
            self.rack_hosts.push(Vec::new());
            RackId(self.rack_names.len() as u32 - 1)
        });
        let host = HostId(self.host_names.len() as u32);
        self.host_names.push(name.to_owned());
        self.host_racks.push(rack);
        self.rack_hosts[rack.index()].push(host);
        host
    }

    /// Iterates over the hosts in id order.
    pub fn hosts(&self) -> impl ExactSizeIterator<Item = HostId> + use<> {
        (0..self.host_names.len() as u32).map(HostId)
    }

    /// Iterates over the racks in id order.
    pub fn racks(&self) -> impl ExactSizeIterator<Item = RackId> + use<> {
        (0..self.rack_names.len() as u32).map(RackId)
    }

    /// Returns the rack of `host`.
    pub fn get_rack(&self, host: HostId) -> RackId {
        self.host_racks[host.index()]
    }

    /// Returns the hosts of `rack` in id order.
    pub fn get_rack_hosts(&self, rack: RackId) -> &[HostId] {
        &self.rack_hosts[rack.index()]
    }

    /// Returns the name of `host`.
    pub fn get_host_name(&self, host: HostId) -> &str {
        &self.host_names[host.index()]
    }

    /// Returns the name of `rack`.
    pub fn get_rack_name(&self, rack: RackId) -> &str {
        &self.rack_names[rack.index()]
    }

    /// Returns the locality of `reader` relative to the nearest of `replicas`.
    pub fn get_locality(&self, reader: HostId, replicas: &[HostId]) -> Locality {
        if replicas.contains(&reader) {
            Locality::NodeLocal
        } else if replicas.iter().any(|&host| self.get_rack(host) == self.get_rack(reader)) {
            Locality::RackLocal
        } else {
            Locality::OffRack
        }
    }
}
