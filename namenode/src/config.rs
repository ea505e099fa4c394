//! A namenode's configuration, and its fixed limits.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use jiff::tz::TimeZone;
use mini_dfs_config::user::{get_default_user, get_login_name};
use mini_dfs_config::{SettingError, Settings};
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::cluster::HEARTBEAT_INTERVAL;

/// The valid range of a file's replication factor.
pub const REPLICATION_RANGE: RangeInclusive<u64> = 1..=512;
/// The valid block sizes. The maximum size times the maximum block count fits in a Java `long`.
pub const BLOCK_SIZE_RANGE: RangeInclusive<u64> = 1..=1 << 44;

type SettingResult<T> = Result<T, SettingError>;

/// A namenode's settings.
#[derive(Clone, Debug)]
pub struct Config {
    /// The number of datanodes, if known. The namenode serves clients once they have all sent a
    /// block report or, with `None`, once every block has a replica.
    pub expected_datanodes: Option<usize>,
    /// Set if no client survives a namenode restart, so that start-up closes every open file.
    pub close_files_at_startup: bool,
    /// The superusers and the group mapping.
    pub users: UserConfig,
    /// `dfs.permissions.enabled`
    pub permissions_enabled: bool,
    /// `dfs.namenode.accesstime.precision`: the maximum lag of an access time. 0 disables updates.
    pub access_time_precision_ms: u64,
    /// `dfs.ls.limit`: the maximum number of entries, and of block locations, in a listing page.
    pub listing_page_size: usize,
    /// `dfs.namenode.fs-limits.min-block-size`
    pub min_block_size: u64,
    /// `dfs.namenode.fs-limits.max-xattrs-per-inode`
    pub max_xattrs: usize,
    /// `dfs.namenode.fs-limits.max-xattr-size`: the maximum combined size of a name and its value.
    pub max_xattr_bytes: usize,
    /// `ipc.server.max.connections`: the maximum number of client connections.
    pub max_connections: usize,
    /// `ipc.client.connection.maxidletime`: the timeout of a stalled connection, and of an idle one
    /// while more than half of `max_connections` are open.
    pub idle_timeout: Duration,
    /// The trash emptier's settings, or `None` if the trash is disabled.
    pub trash: Option<TrashConfig>,
    /// `dfs.blocksize`: the server default for clients.
    pub block_size: u64,
    /// `dfs.replication`: the server default for clients.
    pub replication: u16,
    /// `dfs.checksum.type` and `dfs.bytes-per-checksum`: the server default for clients.
    pub checksum: Checksum,
    /// `dfs.namenode.lease-hard-limit-sec`: the time without a lease renewal after which the
    /// namenode closes a file.
    pub lease_hard_limit_ms: u64,
    /// The settings of dead datanode detection and re-replication.
    pub redundancy: RedundancyConfig,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            expected_datanodes: None,
            close_files_at_startup: false,
            users: UserConfig::default(),
            permissions_enabled: true,
            access_time_precision_ms: 60 * 60 * 1000,
            listing_page_size: 1000,
            min_block_size: 512,
            max_xattrs: 32,
            max_xattr_bytes: 16 << 10,
            max_connections: 8192,
            idle_timeout: Duration::from_secs(60),
            trash: None,
            redundancy: RedundancyConfig::default(),
            block_size: 128 << 20,
            replication: 3,
            checksum: Checksum::DEFAULT,
            lease_hard_limit_ms: 20 * 60 * 1000,
        }
    }
}

impl Config {
    /// Reads `settings`, with defaults for absent keys.
    pub fn from_settings(settings: &Settings) -> SettingResult<Self> {
        Self::for_cluster(settings, None)
    }

    /// Like [`from_settings`](Self::from_settings), but `datanode_count` caps the default
    /// replication.
    pub fn for_cluster(settings: &Settings, datanode_count: Option<usize>) -> SettingResult<Self> {
        settings.check_server_security()?;
        let default = Self::default();
        let hard_limit_seconds =
            settings.get_unsigned("dfs.namenode.lease-hard-limit-sec", 0..=i64::MAX as u64)?;
        let get_limit = |key, min, max: usize| {
            let count = settings.get_unsigned(key, min..=i32::MAX as u64)?;
            SettingResult::Ok(count.map(|count| max.min(count as usize)))
        };
        let precision_ms = settings.get_integer("dfs.namenode.accesstime.precision")?;
        let users = UserConfig::from_settings(settings)?;
        let permissions_enabled = settings.get_bool("dfs.permissions.enabled")?;
        let page_size = settings.get_positive("dfs.ls.limit", 100_000)?;
        let min_size = settings.get_size("dfs.namenode.fs-limits.min-block-size", 0..=1 << 40)?;
        let max_xattrs = get_limit("dfs.namenode.fs-limits.max-xattrs-per-inode", 0, 1024)?;
        let max_xattr_bytes = get_limit("dfs.namenode.fs-limits.max-xattr-size", 1, 32 << 10)?;
        let idle_ms =
            settings.get_positive("ipc.client.connection.maxidletime", u32::MAX.into())?;
        let block_size = settings.get_size("dfs.blocksize", BLOCK_SIZE_RANGE)?;
        let replication = settings.get_unsigned("dfs.replication", REPLICATION_RANGE)?;
        let default_replication = datanode_count
            .map_or(default.replication, |count| count.min(default.replication.into()) as u16);
        Ok(Self {
            expected_datanodes: datanode_count,
            users,
            permissions_enabled: permissions_enabled.unwrap_or(default.permissions_enabled),
            access_time_precision_ms: precision_ms
                .map_or(default.access_time_precision_ms, |ms| ms.max(0).cast_unsigned()),
            listing_page_size: page_size.map_or(default.listing_page_size, |count| count as usize),
            min_block_size: min_size.map_or(default.min_block_size, |bytes| bytes.max(1)),
            max_xattrs: max_xattrs.unwrap_or(default.max_xattrs),
            max_xattr_bytes: max_xattr_bytes.unwrap_or(default.max_xattr_bytes),
            max_connections: match settings.get_integer("ipc.server.max.connections")? {
                None => default.max_connections,
                Some(..=0) => usize::MAX,
                Some(count) => count as usize,
            },
            idle_timeout: idle_ms.map_or(default.idle_timeout, Duration::from_millis),
            redundancy: RedundancyConfig::from_settings(settings)?,
            trash: TrashConfig::from_settings(settings)?,
            block_size: block_size.unwrap_or(default.block_size),
            replication: replication.map_or(default_replication, |count| count as u16),
            checksum: settings.get_checksum()?,
            lease_hard_limit_ms: hard_limit_seconds
                .map_or(default.lease_hard_limit_ms, |seconds| seconds.saturating_mul(1000)),
            ..default
        })
    }
}

/// The superusers and the group mapping.
#[derive(Clone, Debug)]
pub struct UserConfig {
    /// The names under which the namenode runs. The first owns the root of a new namespace.
    pub superusers: Vec<String>,
    /// `dfs.permissions.superusergroup`: its members are superusers too.
    pub supergroup: String,
    /// `hadoop.user.group.static.mapping.overrides`: other users' groups come from the OS.
    pub static_groups: BTreeMap<String, Vec<String>>,
}

impl Default for UserConfig {
    fn default() -> Self {
        Self {
            superusers: vec![get_default_user(), get_login_name()],
            supergroup: "supergroup".to_owned(),
            static_groups: BTreeMap::new(),
        }
    }
}

impl UserConfig {
    fn from_settings(settings: &Settings) -> SettingResult<Self> {
        let mut users = Self::default();
        users.superusers.splice(..0, settings.get_string("hadoop.user.name").map(str::to_owned));
        if let Some(name) = settings.get_string("dfs.permissions.superusergroup") {
            name.trim().clone_into(&mut users.supergroup);
        }
        let parse_mapping = |mapping: &str| {
            let (user, groups) = mapping.split_once('=').unwrap_or((mapping, ""));
            let is_valid = !user.is_empty() && !groups.contains('=');
            let groups = split_list(groups, ',').map(str::to_owned).collect();
            is_valid.then(|| (user.trim().to_owned(), groups))
        };
        let parse_mappings = |text: &str| split_list(text, ';').map(parse_mapping).collect();
        let key = "hadoop.user.group.static.mapping.overrides";
        let groups =
            settings.get_parsed(key, "a list such as ann=staff,dev;bob=dev", parse_mappings)?;
        Ok(Self { static_groups: groups.unwrap_or_default(), ..users })
    }
}

fn split_list(text: &str, separator: char) -> impl Iterator<Item = &str> {
    text.split(separator).map(str::trim).filter(|item| !item.is_empty())
}

/// The trash emptier's settings.
#[derive(Clone, Debug)]
pub struct TrashConfig {
    /// `fs.trash.interval`: the retention time of a checkpoint.
    pub interval_ms: u64,
    /// `fs.trash.checkpoint.interval`: the time between checkpoints.
    pub checkpoint_interval_ms: u64,
    /// The time zone of the timestamps that name checkpoints.
    pub time_zone: TimeZone,
}

impl TrashConfig {
    fn from_settings(settings: &Settings) -> SettingResult<Option<Self>> {
        let get_interval_ms = |key| {
            let interval_ms =
                settings.get_minutes(key)?.map(|interval| interval.as_millis() as u64);
            SettingResult::Ok(interval_ms.filter(|&ms| ms > 0))
        };
        let checkpoint_ms = get_interval_ms("fs.trash.checkpoint.interval")?;
        Ok(get_interval_ms("fs.trash.interval")?.map(|interval_ms| Self {
            interval_ms,
            checkpoint_interval_ms: checkpoint_ms.map_or(interval_ms, |ms| ms.min(interval_ms)),
            time_zone: TimeZone::system(),
        }))
    }
}

/// The settings of dead datanode detection and re-replication.
#[derive(Clone, Debug)]
pub struct RedundancyConfig {
    /// `dfs.namenode.heartbeat.recheck-interval`
    pub recheck_interval_ms: u64,
    /// `dfs.heartbeat.interval`
    pub heartbeat_interval: Duration,
    /// `dfs.namenode.replication.max-streams`: the maximum concurrent transfers from one datanode.
    pub max_streams: usize,
}

impl Default for RedundancyConfig {
    fn default() -> Self {
        Self {
            recheck_interval_ms: 5 * 60 * 1000,
            heartbeat_interval: HEARTBEAT_INTERVAL,
            max_streams: 2,
        }
    }
}

impl RedundancyConfig {
    fn from_settings(settings: &Settings) -> SettingResult<Self> {
        let default = Self::default();
        let recheck_ms =
            settings.get_unsigned("dfs.namenode.heartbeat.recheck-interval", 0..=1 << 32)?;
        let heartbeat = settings.get_duration("dfs.heartbeat.interval", Duration::from_secs(1))?;
        let max_streams = settings.get_positive("dfs.namenode.replication.max-streams", 64)?;
        Ok(Self {
            recheck_interval_ms: recheck_ms.unwrap_or(default.recheck_interval_ms),
            heartbeat_interval: heartbeat.map_or(default.heartbeat_interval, |interval| {
                interval.clamp(Duration::from_millis(10), Duration::from_hours(24 * 365))
            }),
            max_streams: max_streams.map_or(default.max_streams, |count| count as usize),
        })
    }

    /// Returns the time without a heartbeat after which a datanode is dead, by HDFS's formula.
    pub fn get_heartbeat_expiry_ms(&self) -> u64 {
        2 * self.recheck_interval_ms + 10 * self.heartbeat_interval.as_millis() as u64
    }
}
