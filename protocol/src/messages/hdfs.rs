//! Blocks, datanodes and files, as both the namenode's and the datanodes' protocols describe them.

use super::{ErasureCodingPolicy, StorageTypeQuotas};
use crate::{BlockId, GenerationStamp};

messages! {
    /// A request or response with no fields.
    struct Empty {}

    /// A block's pool, id, generation stamp and length.
    struct ExtendedBlock {
        required string pool_id = 1;
        required uint64 block_id = 2;
        required uint64 generation_stamp = 3;
        optional uint64 num_bytes = 4;
    }

    /// A datanode's identity and addresses.
    struct DatanodeId {
        required string ip_addr = 1;
        required string host_name = 2;
        required string uuid = 3;
        required uint32 xfer_port = 4;
        required uint32 info_port = 5;
        required uint32 ipc_port = 6;
        /// A name such as `dn3`. Only mini-dfs sends it; other clients ignore it.
        optional string short_name = 1000;
    }

    /// A datanode with its network location, usage and load.
    struct DatanodeInfo {
        required message<DatanodeId> id = 1;
        optional uint64 capacity = 2;
        optional uint64 dfs_used = 3;
        optional uint64 remaining = 4;
        optional uint64 block_pool_used = 5;
        optional uint64 last_update = 6;
        optional uint32 xceiver_count = 7;
        /// The rack.
        optional string location = 8;
        optional uint64 non_dfs_used = 9;
        optional enumeration(AdminState) admin_state = 10;
        optional uint64 last_block_report_time = 15;
        optional uint32 block_count = 17;
    }

    /// An access token. All its fields are empty on a cluster without security.
    struct Token {
        required bytes identifier = 1;
        required bytes password = 2;
        required string kind = 3;
        required string service = 4;
    }

    /// A block, its offset in its file, and its replica locations, nearest first.
    struct LocatedBlock {
        required message<ExtendedBlock> block = 1;
        required uint64 offset = 2;
        repeated message<DatanodeInfo> locations = 3;
        /// Whether every replica is corrupt.
        required bool corrupt = 4;
        required message<Token> token = 5;
        repeated bool is_cached = 6;
        repeated enumeration(StorageType) storage_types = 7 [packed = "false"];
        repeated string storage_ids = 8;
        /// For a striped block group: the index of the internal block at each location.
        optional bytes block_indices = 9;
    }

    /// The blocks in a range of a file.
    struct LocatedBlocks {
        /// The file length, excluding a block that is under construction.
        required uint64 file_length = 1;
        repeated message<LocatedBlock> blocks = 2;
        required bool under_construction = 3;
        optional message<LocatedBlock> last_block = 4;
        required bool is_last_block_complete = 5;
        /// Present if the stored bytes are ciphertext.
        optional message<Empty> encryption = 6;
        /// Present if the blocks are striped.
        optional message<Empty> erasure_coding = 7;
    }

    /// POSIX mode bits.
    struct Permission {
        required uint32 mode = 1;
    }

    /// A file or directory. Times are milliseconds since 1970.
    struct HdfsFileStatus {
        required enumeration(FileType) file_type = 1;
        /// The last path component in a directory listing; otherwise empty.
        required bytes name = 2;
        required uint64 length = 3;
        required message<Permission> permission = 4;
        required string owner = 5;
        required string group = 6;
        required uint64 modification_time = 7;
        required uint64 access_time = 8;
        /// The target of a symbolic link.
        optional bytes symlink = 9;
        optional uint32 replication = 10;
        optional uint64 block_size = 11;
        optional message<LocatedBlocks> locations = 12;
        optional uint64 file_id = 13;
        optional int32 children_count = 14;
        /// Present if the stored bytes must be ciphertext.
        optional message<Empty> encryption = 15;
        optional uint32 storage_policy = 16;
        /// Present if the blocks are striped, and for a directory that has or inherits a policy.
        optional message<ErasureCodingPolicy> erasure_coding = 17;
        /// Bits 0 to 2: has an ACL, is encrypted, is erasure-coded.
        optional uint32 flags = 18;
    }

    /// One page of a directory listing.
    struct DirectoryListing {
        repeated message<HdfsFileStatus> entries = 1;
        required uint32 remaining_entries = 2;
    }

    /// The server's defaults for clients.
    struct ServerDefaults {
        required uint64 block_size = 1;
        required uint32 bytes_per_checksum = 2;
        required uint32 write_packet_size = 3;
        required uint32 replication = 4;
        required uint32 file_buffer_size = 5;
        optional bool encrypt_data_transfer = 6;
        /// The value of `fs.trash.interval`, in minutes.
        optional uint64 trash_interval = 7;
        optional enumeration(ChecksumType) checksum_type = 8;
        /// The key provider's URI. It is non-empty if the cluster can have encryption zones.
        optional string key_provider_uri = 9;
        /// Whether each snapshottable directory has its own trash.
        optional bool snapshot_trash_root_enabled = 11;
    }

    /// The totals of a subtree. A quota of `u64::MAX` means none.
    struct ContentSummary {
        required uint64 length = 1;
        required uint64 file_count = 2;
        required uint64 directory_count = 3;
        required uint64 quota = 4;
        required uint64 space_consumed = 5;
        required uint64 space_quota = 6;
        optional message<StorageTypeQuotas> type_quotas = 7;
        /// The part of `length` that only snapshots hold. The next three fields are analogous.
        optional uint64 snapshot_length = 8;
        optional uint64 snapshot_file_count = 9;
        optional uint64 snapshot_directory_count = 10;
        optional uint64 snapshot_space_consumed = 11;
        /// The policy name: `Replicated` for a replicated file, empty for a directory without one.
        optional string erasure_coding_policy = 12;
    }

    /// The storage types that a file's replicas are placed on.
    struct StoragePolicy {
        required uint32 id = 1;
        required string name = 2;
        required message<StorageTypes> creation = 3;
        optional message<StorageTypes> creation_fallback = 4;
        optional message<StorageTypes> replication_fallback = 5;
    }

    /// A storage type for each replica. The last one applies to all further replicas.
    struct StorageTypes {
        repeated enumeration(StorageType) types = 1 [packed = "false"];
    }

    /// A datanode's administrative state. Only Apache HDFS has the maintenance states.
    enum AdminState {
        Normal = 0,
        DecommissionInProgress = 1,
        Decommissioned = 2,
        EnteringMaintenance = 3,
        InMaintenance = 4,
    }

    /// The type of storage device that holds a replica.
    enum StorageType {
        Disk = 1,
        Ssd = 2,
        Archive = 3,
        RamDisk = 4,
        Provided = 5,
        Nvdimm = 6,
    }

    /// The type of an inode.
    enum FileType {
        Directory = 1,
        File = 2,
        Symlink = 3,
    }

    /// The checksum algorithm of a block's chunks.
    enum ChecksumType {
        Null = 0,
        Crc32 = 1,
        Crc32c = 2,
    }
}

impl ExtendedBlock {
    /// Returns the block's id.
    pub fn id(&self) -> BlockId {
        BlockId(self.block_id)
    }

    /// Returns the block's generation stamp.
    pub fn stamp(&self) -> GenerationStamp {
        GenerationStamp(self.generation_stamp)
    }
}

impl std::fmt::Display for ExtendedBlock {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}_{}", self.pool_id, self.id(), self.stamp())
    }
}

impl StorageType {
    /// Returns the name that Hadoop's commands use.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Disk => "DISK",
            Self::Ssd => "SSD",
            Self::Archive => "ARCHIVE",
            Self::RamDisk => "RAM_DISK",
            Self::Provided => "PROVIDED",
            Self::Nvdimm => "NVDIMM",
        }
    }
}

impl DatanodeId {
    /// Returns `ip:port` for data transfer, which identifies a datanode in `first_bad_link`.
    pub fn get_xfer_address(&self) -> String {
        format!("{}:{}", self.ip_addr, self.xfer_port)
    }

    /// Returns the display name: `short_name`, or else `host_name`.
    pub fn get_display_name(&self) -> &str {
        self.short_name.as_deref().unwrap_or(&self.host_name)
    }
}
