//! Hadoop's storage and MapReduce in one small binary, with a simulator for locality scheduling.
//!
//! [`MiniCluster`] runs HDFS inside your process, and [`client`] connects to it or to any other
//! HDFS. [`mapreduce`] has the job API and the scheduling policies, and [`sim`] compares policies.
//!
//! ```
//! use std::io::{Write, read_to_string};
//!
//! let cluster = mini_dfs::MiniCluster::start()?;
//! let client = cluster.client()?;
//! let mut file = client.create("/text", &Default::default())?;
//! file.write_all(b"to be or not to be")?;
//! file.close()?;
//!
//! mini_dfs::mapreduce::wordcount::job().input("/text").output("/counts").run(&client)?;
//! let counts = read_to_string(client.open("/counts/part-r-00000")?)?;
//! assert_eq!(counts, "be\t2\nnot\t1\nor\t1\nto\t2\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cluster;
// Hidden items are only for the `mini-dfs` command, and may change.
#[doc(hidden)]
pub mod embedded;

pub use cluster::{ClusterError, Interface, MiniCluster, MiniClusterBuilder, Ports};
#[doc(hidden)]
pub use cluster::{DatanodeRegistration, StandaloneDatanode, StandaloneNamenode, recover_edit_log};
pub use mini_dfs_client as client;
pub use mini_dfs_config::Settings;
pub use mini_dfs_mapreduce as mapreduce;
pub use mini_dfs_net::Endpoint;
pub use mini_dfs_sim as sim;
