//! Writes our namenode's image directly, which is much faster than making the calls.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use mini_dfs_config::user::get_login_name;
use mini_dfs_disk::{Disk, RealDisk};
use mini_dfs_namenode::log::ImageWriter;
use mini_dfs_namenode::namespace::{Attributes, Edit, FsImage, Namespace, NewInode};
use mini_dfs_protocol::InodeId;
use mini_dfs_protocol::cluster::Replica;

use crate::population::{BLOCK_BYTES, DATANODES, FILE_BYTES, save_replicas};

const TIME_MS: u64 = 1_800_000_000_000;

struct Builder<'a> {
    namespace: Namespace,
    directories: HashMap<&'a str, InodeId>,
    directory_attributes: Attributes,
    file_attributes: Attributes,
}

impl<'a> Builder<'a> {
    /// Adds `path` and its missing ancestors. The root's path is empty.
    fn add_inode(&mut self, path: &'a str, is_directory: bool) -> Result<InodeId> {
        let (parent, name) = match path.rsplit_once('/') {
            Some((parent_path, name)) => match self.directories.get(parent_path) {
                Some(&id) => (id, name),
                None => (self.add_inode(parent_path, true)?, name),
            },
            None => (self.namespace.next_ids().inode, ""),
        };
        let id = self.namespace.next_ids().inode;
        self.namespace.apply(Edit::Add(NewInode {
            id,
            parent,
            name: name.into(),
            is_directory,
            attributes: if is_directory {
                &self.directory_attributes
            } else {
                &self.file_attributes
            }
            .clone(),
            modified_ms: TIME_MS,
            accessed_ms: TIME_MS,
        }))?;
        self.directories.extend(is_directory.then_some((path, id)));
        Ok(id)
    }
}

/// Replaces the log in `dir` with one that has a file of one block for each line of `paths`.
pub fn write(dir: &Path, paths: &Path, replicas: &Path) -> Result<()> {
    let paths = fs::read_to_string(paths)?;
    let (owner, group) = (get_login_name().into(), "supergroup".into());
    let directory_attributes = Attributes { owner, group, mode: 0o755, ..Attributes::default() };
    let (replication, block_size) = (DATANODES.len() as u16, BLOCK_BYTES);
    let file_attributes =
        Attributes { mode: 0o644, replication, block_size, ..directory_attributes.clone() };
    let (namespace, directories) = Default::default();
    let (mut builder, mut stored) =
        (Builder { namespace, directories, directory_attributes, file_attributes }, vec![]);
    builder.namespace.apply(Edit::Begin { cluster_id: "bench".into(), inodes: 0, blocks: 0 })?;
    for path in paths.lines() {
        let (file, next) = (builder.add_inode(path, false)?, builder.namespace.next_ids());
        let (id, stamp, length) = (next.block, next.stamp, FILE_BYTES);
        builder.namespace.apply(Edit::AddBlock { file, id, stamp, length: Some(length) })?;
        stored.push(Replica { block_id: id.0, generation_stamp: stamp.0, length });
    }

    let disk: Arc<dyn Disk> = Arc::new(RealDisk);
    // The old log's commit marker would reject the new log.
    fs::remove_dir_all(dir).with_context(|| format!("cannot remove {}", dir.display()))?;
    fs::create_dir(dir)?;
    let mut image_writer = ImageWriter::begin(&disk, dir, 1)?;
    FsImage::from(builder.namespace).write(|batch| image_writer.write_batch(batch))?;
    image_writer.finish()?.install()?.reserve_space(0);
    save_replicas(replicas, stored)
}
