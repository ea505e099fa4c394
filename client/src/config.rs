//! The client's settings.

use std::time::Duration;

use mini_dfs_config::user::get_default_user;
use mini_dfs_config::{SettingError, Settings};
use mini_dfs_protocol::checksum::Checksum;

use crate::mode::parse_umask;
use crate::path;

/// The key that makes new files replicated even in a directory with an erasure-coding policy.
pub(crate) const REPLICATE_KEY: &str = "minidfs.write.replicate";

/// The key for the minimum pipeline size with which a write continues after a datanode failure.
pub(crate) const MIN_REPLICATION_KEY: &str =
    "dfs.client.block.write.replace-datanode-on-failure.min-replication";

/// The method that combines chunk checksums into a file checksum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ChecksumMode {
    /// The MD5 of each block's MD5 of its CRCs. It depends on the block size.
    #[default]
    Md5Md5Crc,
    /// The CRC of the whole file, independent of the block size.
    CompositeCrc,
}

fn parse_checksum_mode(text: &str) -> Option<ChecksumMode> {
    match &*text.to_ascii_uppercase() {
        "MD5MD5CRC" => Some(ChecksumMode::Md5Md5Crc),
        "COMPOSITE_CRC" => Some(ChecksumMode::CompositeCrc),
        _ => None,
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Config {
    pub user: String,
    /// The parent of the home directories.
    pub home_prefix: String,
    /// The replication factor. `None` selects the server default, as it does for `block_bytes`.
    pub replication: Option<u16>,
    pub block_bytes: Option<u64>,
    /// The data bytes per packet, before rounding to whole chunks.
    pub packet_bytes: usize,
    /// The checksum type and chunk size of new files.
    pub checksum: Checksum,
    pub checksum_mode: ChecksumMode,
    pub umask: u16,
    /// The value of [`REPLICATE_KEY`].
    pub always_replicate: bool,
    /// The value of [`MIN_REPLICATION_KEY`].
    pub min_pipeline_size: usize,
    pub use_datanode_hostname: bool,
    pub namenode_timeout: Duration,
    pub datanode_timeout: Duration,
}

impl Config {
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        settings.check_client_security()?;
        let get_timeout = |key, default_ms| {
            Ok(settings.get_timeout(key)?.unwrap_or(Duration::from_millis(default_ms)))
        };
        let checksum = settings.get_checksum()?;
        let chunk_bytes = checksum.chunk_bytes() as u64;
        let packet_bytes =
            settings.get_size("dfs.client-write-packet-size", 0..=i32::MAX as u64)?;
        let expected = "a umask such as 022 or u=rwx,g=rx,o=";
        let umask = settings.get_parsed("fs.permissions.umask-mode", expected, parse_umask)?;
        let expected = "MD5MD5CRC or COMPOSITE_CRC";
        let checksum_mode =
            settings.get_parsed("dfs.checksum.combine.mode", expected, parse_checksum_mode)?;
        let parse_prefix = |text: &str| text.starts_with('/').then(|| path::resolve("/", text));
        let home_prefix =
            settings.get_parsed("dfs.user.home.dir.prefix", "an absolute path", parse_prefix)?;
        let use_datanode_hostname = settings.get_bool("dfs.client.use.datanode.hostname")?;
        let min_pipeline_size = settings.get_integer(MIN_REPLICATION_KEY)?;
        let user = settings.get_string("hadoop.user.name");
        let replication = settings.get_unsigned("dfs.replication", 1..=512)?;
        Ok(Self {
            home_prefix: home_prefix.unwrap_or_else(|| "/user".to_owned()),
            min_pipeline_size: min_pipeline_size.map_or(0, |count| count.max(0) as usize),
            always_replicate: settings.get_bool(REPLICATE_KEY)?.unwrap_or(false),
            use_datanode_hostname: use_datanode_hostname.unwrap_or(false),
            checksum_mode: checksum_mode.unwrap_or_default(),
            user: user.map_or_else(get_default_user, str::to_owned),
            replication: replication.map(|count| count as u16),
            block_bytes: settings.get_size("dfs.blocksize", chunk_bytes..=1 << 44)?,
            packet_bytes: packet_bytes.map_or(1 << 20, |bytes| bytes.min(8 << 20) as usize),
            checksum,
            umask: umask.unwrap_or(0o022),
            namenode_timeout: get_timeout("ipc.client.rpc-timeout.ms", 120_000)?,
            datanode_timeout: get_timeout("dfs.client.socket-timeout", 60_000)?,
        })
    }
}
