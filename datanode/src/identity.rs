//! A storage directory's UUID and cluster, which HDFS keeps in its `VERSION` file.
//!
//! A namenode invalidates blocks that are not in its namespace. So a directory is bound to one
//! cluster before it holds any replica, and never registers with another cluster.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use mini_dfs_disk::Disk;
use mini_dfs_protocol::cluster::RegisterResponse;
use mini_dfs_protocol::invalid_data;
use serde::{Deserialize, Serialize};

use crate::store::ReplicaStore;

const FILE_NAME: &str = "datanode.json";
/// The layout version of the whole storage directory.
const VERSION: u32 = 1;

/// The contents of `datanode.json`.
pub struct Identity {
    disk: Arc<dyn Disk>,
    path: PathBuf,
    /// The storage directory's permanent id.
    pub uuid: String,
    cluster: OnceLock<Cluster>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Cluster {
    pub id: String,
    pub block_pool_id: String,
}

#[derive(Deserialize)]
struct VersionHeader {
    version: u32,
}

#[derive(Serialize, Deserialize)]
struct IdentityFile {
    version: u32,
    uuid: String,
    cluster: Cluster,
}

impl Identity {
    /// Reads the identity in `dir`, the directory of `store`. A new directory gets `new_uuid`.
    pub fn open(
        disk: Arc<dyn Disk>,
        dir: &Path,
        store: &ReplicaStore,
        new_uuid: u128,
    ) -> io::Result<Self> {
        let path = dir.join(FILE_NAME);
        let (uuid, cluster) = match disk.read(&path).and_then(|bytes| decode_file(&bytes)) {
            Ok(stored) => (stored.uuid, OnceLock::from(stored.cluster)),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                return Err(io::Error::new(error.kind(), format!("{FILE_NAME}: {error}")));
            }
            Err(_) if store.count_replicas() == 0 => (format!("{new_uuid:032x}"), OnceLock::new()),
            Err(error) => {
                let (count, dir) = (store.count_replicas(), dir.display());
                let message = format!(
                    "{FILE_NAME} is missing beside {count} replicas; nothing was changed. Restore \
                     it, or move {dir} to start this datanode with an empty storage directory"
                );
                return Err(io::Error::new(error.kind(), message));
            }
        };
        Ok(Self { disk, path, uuid, cluster })
    }

    pub(crate) fn cluster(&self) -> Option<&Cluster> {
        self.cluster.get()
    }

    /// Returns the cluster id, or `None` before the first registration.
    pub fn get_cluster_id(&self) -> Option<String> {
        self.cluster().map(|cluster| cluster.id.clone())
    }

    /// Binds a new directory durably to the cluster in `response`. Rejects any other cluster later.
    pub fn bind_to_cluster(&self, response: RegisterResponse) -> io::Result<()> {
        let cluster = Cluster { id: response.cluster_id, block_pool_id: response.block_pool_id };
        match self.cluster() {
            Some(current) if current.id == cluster.id => Ok(()),
            Some(Cluster { id, .. }) => Err(io::Error::other(format!(
                "the namenode belongs to another cluster: cluster id is {}, expected {id}",
                cluster.id
            ))),
            None => {
                let stored = IdentityFile { version: VERSION, uuid: self.uuid.clone(), cluster };
                self.disk.replace(&self.path, &serde_json::to_vec(&stored)?)?;
                self.cluster.get_or_init(|| stored.cluster);
                Ok(())
            }
        }
    }
}

fn decode_file(bytes: &[u8]) -> io::Result<IdentityFile> {
    let VersionHeader { version } = serde_json::from_slice(bytes)?;
    if version != VERSION {
        let cause = format!("format version {version} needs a newer mini-dfs (maximum: {VERSION})");
        return Err(invalid_data(cause));
    }
    Ok(serde_json::from_slice(bytes)?)
}
