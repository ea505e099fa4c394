//! The datanode and rack counts of a store. They are fixed at creation: opening the store with
//! fewer datanodes would hide replicas, and other racks would invalidate their placement.

use std::io;
use std::path::Path;

use mini_dfs_disk::{Disk, RealDisk};
use serde::{Deserialize, Serialize};

pub(super) const TOPOLOGY_FILE: &str = "cluster.json";
/// The version of the store's layout.
const VERSION: u32 = 1;
const DEFAULT_DATANODES: usize = 6;
const DEFAULT_RACKS: usize = 2;
const MAX_DATANODES: usize = 500;
const DISK: &dyn Disk = &RealDisk;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct ClusterTopology {
    version: u32,
    pub datanodes: usize,
    pub racks: usize,
}

/// The counts that the user specified, if any.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct RequestedTopology {
    pub datanodes: Option<usize>,
    pub racks: Option<usize>,
}

impl RequestedTopology {
    /// Returns the topology of the store in `dir`, and whether the store is new. The caller must
    /// save a new store's topology.
    pub fn resolve_topology(self, dir: &Path) -> io::Result<(ClusterTopology, bool)> {
        match DISK.read(&dir.join(TOPOLOGY_FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let datanodes = self.datanodes.unwrap_or(DEFAULT_DATANODES);
                let racks = self.racks.unwrap_or(DEFAULT_RACKS.min(datanodes));
                let topology = ClusterTopology { version: VERSION, datanodes, racks };
                Ok((topology.validate_counts()?, true))
            }
            bytes => Ok((self.check_matches(decode_topology(&bytes?)?)?, false)),
        }
    }

    fn check_matches(self, topology: ClusterTopology) -> io::Result<ClusterTopology> {
        let ClusterTopology { datanodes: datanode_count, racks: rack_count, .. } = topology;
        let is_match =
            |requested_count: Option<usize>, actual| requested_count.unwrap_or(actual) == actual;
        if is_match(self.datanodes, datanode_count) && is_match(self.racks, rack_count) {
            return Ok(topology);
        }
        Err(io::Error::other(format!(
            "the store has {datanode_count} datanodes in {rack_count} racks, which cannot be changed; \
             specify the same counts, or use another directory"
        )))
    }
}

impl ClusterTopology {
    pub fn save_topology(self, dir: &Path) -> io::Result<()> {
        DISK.replace(&dir.join(TOPOLOGY_FILE), &serde_json::to_vec(&self)?)
    }

    fn validate_counts(self) -> io::Result<Self> {
        let Self { datanodes: datanode_count, racks: rack_count, .. } = self;
        let cause = if !(1..=MAX_DATANODES).contains(&datanode_count) {
            format!("datanode count is {datanode_count}, expected 1 to {MAX_DATANODES} datanodes")
        } else if !(1..=datanode_count).contains(&rack_count) {
            format!(
                "rack count is {rack_count}, expected 1 to {datanode_count} racks for {datanode_count} datanodes"
            )
        } else {
            return Ok(self);
        };
        Err(io::Error::new(io::ErrorKind::InvalidInput, cause))
    }
}

fn decode_topology(bytes: &[u8]) -> io::Result<ClusterTopology> {
    let corruption_error = |error| io::Error::other(format!("{TOPOLOGY_FILE} is corrupt: {error}"));
    let fields: serde_json::Value = serde_json::from_slice(bytes).map_err(corruption_error)?;
    if let Some(version) = fields["version"].as_u64().filter(|&version| version > VERSION.into()) {
        let cause = format!("format version {version} exceeds {VERSION}; use a newer mini-dfs");
        return Err(io::Error::other(cause));
    }
    ClusterTopology::deserialize(fields).map_err(corruption_error)?.validate_counts()
}
