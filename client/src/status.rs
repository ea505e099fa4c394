//! File status, block locations and datanode identities, as the namenode reports them.

use std::sync::Arc;

use mini_dfs_protocol::messages::{
    DatanodeId, DatanodeInfo, ErasureCodingPolicy, FileType, HdfsFileStatus, LocatedBlock,
    LocatedBlocks,
};

use crate::error::ENCRYPTION_ZONE;
use crate::{Error, Result, path};

/// Bits of [`HdfsFileStatus::flags`].
const FLAG_ACL: u32 = 1;
const FLAG_ENCRYPTED: u32 = 2;
const FLAG_ERASURE_CODED: u32 = 4;
/// The position in the mode of the three flag bits, if the namenode sends no `flags` field.
const MODE_FLAGS_SHIFT: u32 = 12;

/// A file, a directory or, in a listing of Apache HDFS, a symbolic link.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileStatus {
    /// The absolute path.
    pub path: String,
    /// Whether the path is a directory.
    pub is_dir: bool,
    /// The length in bytes; 0 for a directory.
    pub length: u64,
    /// The replication factor; 0 for a directory.
    pub replication: u16,
    /// The block size in bytes; 0 for a directory.
    pub block_size: u64,
    /// The mode bits, with the sticky bit.
    pub permission: u16,
    /// The owner's name.
    pub owner: String,
    /// The group's name.
    pub group: String,
    /// The modification time, in milliseconds since the Unix epoch.
    pub modified_ms: u64,
    /// The access time, in milliseconds since the Unix epoch, at the namenode's precision.
    pub accessed_ms: u64,
    /// Whether the path has an ACL beyond its mode bits.
    pub has_acl: bool,
    /// Whether the path is in an encryption zone.
    pub is_encrypted: bool,
    /// Whether the file is erasure-coded or, for a directory, whether its new files are.
    pub is_erasure_coded: bool,
    /// The erasure-coding policy, if the namenode sent it.
    #[doc(hidden)]
    pub erasure_coding_policy: Option<Box<ErasureCodingPolicy>>,
    /// The target, if it is a symbolic link in a cluster. A link is not an empty file: reading it
    /// gives [`Error::Symlink`].
    pub symlink_target: Option<String>,
    /// The inode id, which a rename preserves.
    pub file_id: u64,
    /// The number of entries in a directory.
    pub child_count: u32,
}

impl FileStatus {
    pub(crate) fn new(path: String, status: HdfsFileStatus) -> Self {
        let flags = status.flags.unwrap_or(status.permission.mode >> MODE_FLAGS_SHIFT);
        let has_flag = |flag| flags & flag != 0;
        let policy = status.erasure_coding.clone().map(ErasureCodingPolicy::resolve);
        let is_symlink = status.file_type == FileType::Symlink as i32;
        Self {
            path,
            is_dir: status.file_type == FileType::Directory as i32,
            length: status.length,
            replication: status.replication() as u16,
            block_size: status.block_size(),
            permission: (status.permission.mode & 0o1777) as u16,
            has_acl: has_flag(FLAG_ACL),
            is_encrypted: has_flag(FLAG_ENCRYPTED) || status.encryption.is_some(),
            // The flag is also set for the replication policy.
            is_erasure_coded: policy.as_ref().map_or(has_flag(FLAG_ERASURE_CODED), Option::is_some),
            erasure_coding_policy: policy.flatten().map(Box::new),
            symlink_target: is_symlink.then(|| String::from_utf8_lossy(status.symlink()).into()),
            file_id: status.file_id(),
            child_count: status.children_count().try_into().unwrap_or(0),
            owner: status.owner,
            group: status.group,
            modified_ms: status.modification_time,
            accessed_ms: status.access_time,
        }
    }

    /// Whether the path is a regular file: neither a directory nor a symbolic link.
    pub fn is_file(&self) -> bool {
        !self.is_dir && self.symlink_target.is_none()
    }

    /// Returns the last component of the path.
    pub fn name(&self) -> &str {
        path::name(&self.path)
    }
}

/// A datanode's identity and rack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Datanode {
    /// The unique id, which differs even between datanodes on one host.
    pub uuid: String,
    /// The display name: such as `dn3` in mini-dfs, and the host name in Apache HDFS.
    pub name: String,
    /// The rack, such as `/rack1`.
    pub rack: String,
    /// The datanode's name in the `favoredNodes` list of a request.
    pub(crate) favored_node_name: String,
}

impl From<&DatanodeInfo> for Datanode {
    fn from(DatanodeInfo { id, location, .. }: &DatanodeInfo) -> Self {
        Self {
            uuid: id.uuid.clone(),
            name: id.get_display_name().to_owned(),
            rack: location.as_deref().unwrap_or("/default-rack").to_owned(),
            favored_node_name: id.short_name.clone().unwrap_or_else(|| id.get_xfer_address()),
        }
    }
}

/// A block's byte range in its file, and the datanodes that store it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BlockLocation {
    /// The offset in the file.
    pub offset: u64,
    /// The block's length in bytes.
    pub length: u64,
    /// The datanodes with a replica, nearest first.
    pub datanodes: Vec<Datanode>,
}

/// A file's located blocks at one point in time. Reading them needs no further namenode call.
///
/// A block under construction has its flushed length. Clones are cheap.
#[derive(Clone, Debug, Default)]
pub struct FileBlocks {
    pub(crate) path: String,
    /// The blocks, which are non-empty and contiguous from offset 0.
    pub(crate) blocks: Arc<[LocatedBlock]>,
    is_open: bool,
    content: Content,
}

/// Whether the replicas contain the file's data unencoded.
#[derive(Clone, Debug, Default)]
enum Content {
    #[default]
    Plain,
    /// The file uses the named feature, which this client does not support.
    Unsupported(&'static str),
    /// The path is a symbolic link to the given target.
    Symlink(String),
}

impl FileBlocks {
    pub(crate) fn new(path: String, located: LocatedBlocks) -> Result<Self> {
        let content =
            find_unsupported_content(&located).map_or(Content::Plain, Content::Unsupported);
        let LocatedBlocks { mut blocks, file_length, .. } = located;
        blocks.retain(|block| block.offset < file_length && block.block.num_bytes() > 0);
        // A snapshot shares its last block with the current file, which may have grown since.
        if let Some(last) = blocks.last_mut() {
            last.block.num_bytes = Some(last.block.num_bytes().min(file_length - last.offset));
        }
        let mut end = 0;
        for block in &blocks {
            if block.offset != end {
                break;
            }
            end = get_end_offset(block);
        }
        if end != file_length || blocks.last().map_or(0, get_end_offset) != end {
            let cause =
                format!("block ranges do not match file length {file_length} at offset {end}");
            return Err(Error::Read { path, offset: end, cause });
        }
        let incomplete = located.last_block.filter(|_| !located.is_last_block_complete);
        // In a listing, the length of a closed file includes a last block that is only committed.
        let last_id = blocks.last().map(|last| last.block.id());
        let incomplete = incomplete
            .filter(|last| last.block.num_bytes() > 0 && Some(last.block.id()) != last_id);
        blocks.extend(incomplete.map(|last| LocatedBlock { offset: end, ..last }));
        Ok(Self { path, blocks: blocks.into(), is_open: located.under_construction, content })
    }

    pub(crate) fn from_symlink(path: String, target: String) -> Self {
        Self { path, content: Content::Symlink(target), ..Self::default() }
    }

    /// Fails, as every read would, for a symbolic link and for an encrypted or erasure-coded file.
    pub fn check_readable(&self) -> Result<()> {
        let path = || self.path.clone();
        match &self.content {
            Content::Plain => Ok(()),
            Content::Unsupported(feature) => Err(Error::Unsupported { path: path(), feature }),
            Content::Symlink(target) => Err(Error::Symlink { path: path(), target: target.into() }),
        }
    }

    /// Whether the file had a writer, or was being recovered or truncated.
    pub fn is_open(&self) -> bool {
        self.is_open
    }

    /// The file's length in bytes.
    pub fn length(&self) -> u64 {
        self.blocks.last().map_or(0, get_end_offset)
    }

    /// Returns the block locations in file order.
    pub fn to_locations(&self) -> Vec<BlockLocation> {
        let to_location = |block: &LocatedBlock| BlockLocation {
            offset: block.offset,
            length: block.block.num_bytes(),
            datanodes: block.locations.iter().map(Datanode::from).collect(),
        };
        self.blocks.iter().map(to_location).collect()
    }

    /// Returns the blocks as the namenode sent them, with their ids.
    #[doc(hidden)]
    pub fn located_blocks(&self) -> &[LocatedBlock] {
        &self.blocks
    }

    /// Returns the block at the zero-based `index`.
    #[doc(hidden)]
    pub fn get_block(&self, index: usize) -> std::io::Result<&LocatedBlock> {
        let (path, count) = (&self.path, self.blocks.len());
        let build_error =
            || std::io::Error::other(format!("invalid index {index}: {path} has {count} block(s)"));
        self.blocks.get(index).ok_or_else(build_error)
    }

    /// Returns the error for an unreadable block. `causes` has one message per failed datanode.
    pub(crate) fn build_read_error(&self, offset: u64, causes: &[String]) -> Error {
        let cause = match causes {
            [] => "no live datanode has a replica of the block".to_owned(),
            _ => causes.join("; "),
        };
        Error::Read { path: self.path.clone(), offset, cause }
    }

    pub(crate) fn find_block(&self, offset: u64) -> Option<&LocatedBlock> {
        self.blocks.get(self.blocks.partition_point(|block| get_end_offset(block) <= offset))
    }
}

pub(crate) fn get_end_offset(block: &LocatedBlock) -> u64 {
    block.offset.saturating_add(block.block.num_bytes())
}

/// Returns `block` with only the replicas that `predicate` accepts. Hadoop requires the storage
/// lists to match the locations.
pub(crate) fn filter_locations(
    block: &LocatedBlock,
    predicate: impl Fn(&DatanodeId) -> bool,
) -> LocatedBlock {
    fn filter_by_mask<T: Clone>(items: &[T], mask: &[bool]) -> Vec<T> {
        let kept_items = items.iter().zip(mask).filter(|(_, is_kept)| **is_kept);
        kept_items.map(|(item, _)| item.clone()).collect()
    }
    let mask: Vec<_> = block.locations.iter().map(|info| predicate(&info.id)).collect();
    LocatedBlock {
        locations: filter_by_mask(&block.locations, &mask),
        is_cached: filter_by_mask(&block.is_cached, &mask),
        storage_types: filter_by_mask(&block.storage_types, &mask),
        storage_ids: filter_by_mask(&block.storage_ids, &mask),
        ..block.clone()
    }
}

/// Returns the feature, if any, that makes unencoded replica I/O read or write incorrect data.
pub(crate) fn find_unsupported_feature(
    is_encrypted: bool,
    is_erasure_coded: bool,
) -> Option<&'static str> {
    is_encrypted.then_some(ENCRYPTION_ZONE).or(is_erasure_coded.then_some("erasure coding"))
}

/// Returns the feature that prevents reading a file. A file without blocks is empty in any format.
pub(crate) fn find_unsupported_content(located: &LocatedBlocks) -> Option<&'static str> {
    let has_blocks = !located.blocks.is_empty() || located.last_block.is_some();
    find_unsupported_feature(located.encryption.is_some(), located.erasure_coding.is_some())
        .filter(|_| has_blocks)
}

#[cfg(test)]
mod tests {
    use mini_dfs_protocol::messages::{ExtendedBlock, Permission};

    use super::*;

    fn build_block(block_id: u64, offset: u64, length: u64) -> LocatedBlock {
        let block = ExtendedBlock { block_id, num_bytes: Some(length), ..Default::default() };
        LocatedBlock { block, offset, ..Default::default() }
    }

    #[test]
    fn blocks_cover_file_length_exactly() {
        // A file with blocks of 512 and 100 bytes, as Apache HDFS describes it in each state.
        for (state, file_length, is_last_block_complete, expected) in [
            ("complete", 612, true, &[512, 100][..]),
            ("open", 512, false, &[512, 100]),
            ("closed and committed, in a listing", 612, false, &[512, 100]),
            ("snapshot before an append", 550, true, &[512, 38]),
            ("snapshot before the second block", 300, true, &[300]),
            ("snapshot of the empty file", 0, true, &[]),
        ] {
            let blocks = vec![build_block(1, 0, 512), build_block(2, 512, 100)];
            let located = LocatedBlocks {
                file_length,
                is_last_block_complete,
                last_block: blocks.last().cloned(),
                blocks,
                ..Default::default()
            };
            let file = FileBlocks::new("/f".into(), located).unwrap();
            let lengths: Vec<_> = file.to_locations().iter().map(|block| block.length).collect();
            assert_eq!(lengths, expected, "{state}");
        }
    }

    #[test]
    fn flags_fall_back_to_mode_bits() {
        for (mode, flags, expected) in [
            (0o1644, None, [false, false, false]),
            (0o1644 | 1 << 12, None, [true, false, false]),
            (0o1644 | 1 << 13, None, [false, true, false]),
            (0o1644 | 1 << 14, None, [false, false, true]),
            (0o1644, Some(7), [true, true, true]),
        ] {
            let message =
                HdfsFileStatus { permission: Permission { mode }, flags, ..Default::default() };
            let status = FileStatus::new("/f".into(), message);
            assert_eq!([status.has_acl, status.is_encrypted, status.is_erasure_coded], expected);
            assert_eq!(status.permission, 0o1644);
        }
    }
}
