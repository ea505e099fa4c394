//! The image: the namenode's persistent state, serialized as the edits that rebuild it.
//!
//! HDFS's `FSImage` has a format of its own. Here one decoder reads both the image and the log.

use super::edit::InvalidEdit;
use super::{Attributes, Edit, Inode, Namespace, NewInode, ROOT};
use crate::config::UserConfig;
use crate::context::Now;
use crate::retry_cache::RetryCache;
use crate::table::Slot;

const BATCH_BYTES: usize = 1 << 20;

/// The namenode's complete persistent state.
#[derive(Debug, Default)]
pub struct FsImage {
    pub namespace: Namespace,
    pub retry_cache: RetryCache,
}

impl From<Namespace> for FsImage {
    fn from(namespace: Namespace) -> Self {
        Self { namespace, ..Self::default() }
    }
}

impl FsImage {
    /// Creates the image of a new cluster: an empty root directory.
    pub fn format(cluster_id: String, users: &UserConfig, now: Now) -> Self {
        let mut namespace = Namespace { cluster_id, ..Namespace::default() };
        let attributes = Attributes {
            owner: users.superusers.first().map(Into::into).unwrap_or_default(),
            group: users.supergroup.as_str().into(),
            mode: 0o755,
            ..Attributes::default()
        };
        let id = namespace.next_ids.inode;
        let root = NewInode::new(id, id, "", true, attributes, now.wall_ms);
        namespace.apply(Edit::Add(root)).expect("an empty namespace accepts a root directory");
        namespace.into()
    }

    /// Applies a `batch` of concatenated, encoded edits.
    pub fn replay(&mut self, mut batch: &[u8]) -> Result<(), InvalidEdit> {
        while !batch.is_empty() {
            let (edit, remaining_bytes) = postcard::take_from_bytes(batch)?;
            match edit {
                Edit::CacheResponse(id, response) => self.retry_cache.insert(id, response),
                edit => self.namespace.apply(edit)?,
            }
            batch = remaining_bytes;
        }
        Ok(())
    }

    /// Passes the encoded image to `write_batch` in parts, so that it is never in memory at once.
    pub fn write<E>(&self, mut write_batch: impl FnMut(&[u8]) -> Result<(), E>) -> Result<(), E> {
        let (namespace, mut batch) = (&self.namespace, Vec::new());
        let (inodes, blocks) = (namespace.inodes.len(), namespace.blocks.records.len());
        Edit::Begin { cluster_id: namespace.cluster_id.clone(), inodes, blocks }.encode(&mut batch);
        for slot in namespace.iter_subtree(ROOT) {
            encode_inode(namespace, slot, &mut batch);
            if batch.len() >= BATCH_BYTES {
                write_batch(&batch)?;
                batch.clear();
            }
        }
        for (id, response) in self.retry_cache.iter() {
            Edit::CacheResponse(*id, response.clone()).encode(&mut batch);
        }
        for datanode_uuid in namespace.decommissioning_nodes.iter().cloned() {
            Edit::SetDecommissioning { datanode_uuid, is_enabled: true }.encode(&mut batch);
        }
        Edit::SetNextIds(namespace.next_ids).encode(&mut batch);
        write_batch(&batch)
    }
}

fn encode_inode(namespace: &Namespace, slot: Slot, batch: &mut Vec<u8>) {
    let (inode, file) = (&namespace[slot], namespace[slot].id);
    let (parent, attributes) = (namespace[inode.parent].id, namespace.get_attributes(slot).clone());
    let Inode { id, ref name, modified_ms, accessed_ms, .. } = *inode;
    let (name, is_directory) = (name.clone(), inode.is_directory());
    let new_inode =
        NewInode { id, parent, name, is_directory, attributes, modified_ms, accessed_ms };
    Edit::Add(new_inode).encode(batch);
    for (name, value) in namespace.get_xattrs(slot).iter().cloned() {
        Edit::SetXAttr { id: inode.id, name, value: Some(value) }.encode(batch);
    }
    if let Some(holder) = namespace.lease_holders.get(&file) {
        Edit::Open { file, holder: holder.clone() }.encode(batch);
    }
    for block in inode.iter_extents().map(|extent| namespace.get_block(extent)) {
        let (id, stamp, length) = (block.id, block.stamp, block.length);
        let record = namespace.blocks.get_open_record(id).cloned();
        Edit::AddBlock { file, id, stamp, length: record.is_none().then_some(length) }
            .encode(batch);
        if let Some(record) = record {
            Edit::UpdateLastBlock { file, stamp, length, record }.encode(batch);
        }
    }
}
