//! Maps datanodes to the hosts on which the scheduler runs a job's tasks.

use std::collections::HashMap;

use mini_dfs_client::{Client, Datanode};
use mini_dfs_history::Host;
use mini_dfs_scheduler::Split;
use mini_dfs_scheduler::topology::{HostId, Topology};

use crate::input::MapInput;

/// The cluster's topology, and the datanode of each [`HostId`].
#[derive(Default)]
pub struct Hosts {
    pub topology: Topology,
    datanodes: Vec<Datanode>,
    ids: HashMap<String, HostId>,
}

impl Hosts {
    pub fn discover_hosts(client: &Client, maps: &[MapInput]) -> Self {
        // Apache HDFS lists its datanodes only to its superuser. For other users, the hosts are the
        // datanodes of the input blocks.
        let mut live_datanodes = client.list_datanodes().unwrap_or_default();
        live_datanodes
            .sort_by(|a, b| (&a.rack, &a.name, &a.uuid).cmp(&(&b.rack, &b.name, &b.uuid)));
        let mut hosts = Self::default();
        for datanode in live_datanodes.iter().chain(maps.iter().flat_map(MapInput::get_datanodes)) {
            if !hosts.ids.contains_key(&datanode.uuid) {
                let id = hosts.topology.add_host(&datanode.name, &datanode.rack);
                hosts.ids.insert(datanode.uuid.clone(), id);
                hosts.datanodes.push(datanode.clone());
            }
        }
        if hosts.datanodes.is_empty() {
            hosts.topology.add_host("localhost", "/default-rack");
        }
        hosts
    }

    /// Returns the length of the split of `map`, and the hosts that store it.
    pub fn to_scheduler_split(&self, map: &MapInput) -> Split {
        let hosts = map.get_datanodes().iter().map(|datanode| self.ids[&datanode.uuid]).collect();
        Split { bytes: map.split.length, hosts }
    }

    pub fn get_datanode(&self, host: HostId) -> Option<&Datanode> {
        self.datanodes.get(host.index())
    }

    pub fn describe_host(&self, host: HostId) -> Host {
        let rack = self.topology.get_rack_name(self.topology.get_rack(host));
        Host { name: self.topology.get_host_name(host).to_owned(), rack: rack.to_owned() }
    }
}
