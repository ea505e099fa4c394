//! The client configuration files that `--conf-out` writes.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use mini_dfs::{Endpoint, Settings};
use mini_dfs_client::local;
use mini_dfs_config::Redactor;

use crate::commands::site;

/// The XML comment that distinguishes generated files from the user's files.
const GENERATED_MARKER: &str =
    "<!-- Written by mini-dfs, which replaces this file at each start. -->";
const BEST_EFFORT_KEY: &str = "dfs.client.block.write.replace-datanode-on-failure.best-effort";

/// The properties of a running cluster that clients need.
pub struct ClusterDescription<'a> {
    pub namenode: &'a Endpoint,
    pub http_endpoint: &'a Endpoint,
    /// The number of datanodes, or `None` for a standalone namenode.
    pub datanode_count: Option<usize>,
    pub default_replication: u16,
    /// The `-D` options of the server.
    pub settings: &'a Settings,
    /// Whether other OS users may connect.
    pub is_shared: bool,
}

/// Writes the cluster's addresses and settings. Java's client takes the block size and the
/// replication from these files, not from the namenode.
pub fn write_client_files(dir: &Path, cluster: &ClusterDescription<'_>) -> anyhow::Result<()> {
    let client_settings = build_client_settings(cluster);
    let (hdfs, core): (Vec<_>, _) =
        client_settings.iter().partition(|(key, _)| key.starts_with("dfs."));
    let files = [(dir.join("core-site.xml"), core), (dir.join("hdfs-site.xml"), hdfs)];
    for (path, _) in &files {
        let is_generated = |text: String| text.is_empty() || text.contains(GENERATED_MARKER);
        ensure!(
            !path.exists() || fs::read_to_string(path).is_ok_and(is_generated),
            "--conf-out would replace {}, which mini-dfs did not write",
            path.display()
        );
    }
    let redactor = Redactor::from_settings(cluster.settings)?;
    let write_file = |(path, properties): &(PathBuf, Vec<(&str, &str)>)| {
        let has_secret =
            properties.iter().any(|(key, value)| redactor.redact_value(key, value) != *value);
        let is_private = has_secret || !cluster.is_shared;
        let xml = site::format_xml(GENERATED_MARKER, properties);
        // Skip an unchanged file, so that a restart with the same options needs no free space.
        if is_up_to_date(path, &xml, is_private) {
            return Ok(());
        }
        let mode = if is_private { 0o600 } else { 0o644 };
        // Use a new inode: a process that has the old file open must not see the new secrets.
        let mut builder = tempfile::Builder::new();
        let mut file = builder.permissions(Permissions::from_mode(mode)).tempfile_in(dir)?;
        file.write_all(xml.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(io::Error::from)
    };
    local::check_outside_store(dir)?;
    fs::create_dir_all(dir)
        .and_then(|()| files.iter().try_for_each(write_file))
        .and_then(|()| local::sync_directory(dir))
        .with_context(|| format!("cannot write the client configuration to {}", dir.display()))
}

/// Whether `path` contains `xml`, and is inaccessible to other users exactly if `is_private`.
fn is_up_to_date(path: &Path, xml: &str, is_private: bool) -> bool {
    const GROUP_AND_OTHERS: u32 = 0o077;
    let shared_bits = fs::metadata(path).map(|file| file.permissions().mode() & GROUP_AND_OTHERS);
    shared_bits.is_ok_and(|bits| (bits == 0) == is_private)
        && fs::read_to_string(path).is_ok_and(|text| text == xml)
}

/// Returns the server's settings, overlaid on defaults that depend on the cluster's size.
fn build_client_settings(cluster: &ClusterDescription<'_>) -> Settings {
    let replication = cluster.default_replication;
    let mut client_settings = Settings::from_iter([("dfs.replication", replication)]);
    // Without a spare datanode, the Java client would fail a write when a pipeline datanode fails.
    if cluster.datanode_count.is_none_or(|count| count <= replication.into()) {
        client_settings.set(BEST_EFFORT_KEY, true);
    }
    client_settings.merge_matching(cluster.settings, |_| true);
    client_settings
        .set("fs.defaultFS", format!("hdfs://{}", cluster.namenode))
        .set("dfs.namenode.rpc-address", cluster.namenode)
        .set("dfs.namenode.http-address", cluster.http_endpoint);
    client_settings
}
