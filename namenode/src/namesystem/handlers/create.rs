//! Handlers that create files and directories.

use mini_dfs_protocol::acl::Access;
use mini_dfs_protocol::messages::*;

use super::RpcHandler;
use super::attributes::to_mode;
use super::features::reject_unsupported;
use crate::config::{BLOCK_SIZE_RANGE, REPLICATION_RANGE};
use crate::context::{RpcResult, reject, validate_identifier};
use crate::lease_manager::RecoverLeaseOp;
use crate::namespace::acl::inherit_acl;
use crate::namespace::path::ResolvedPath;
use crate::namespace::{Attributes, Edit, NewInode};
use crate::table::Slot;

/// The mode that a client requests.
#[derive(Clone, Copy)]
struct CreateMode {
    masked: u16,
    /// The mode before the client's umask is applied. A default ACL overrides the umask.
    unmasked: Option<u16>,
}

impl CreateMode {
    fn new(masked_mode: &Permission, unmasked_mode: &Option<Permission>) -> Self {
        Self { masked: to_mode(masked_mode), unmasked: unmasked_mode.as_ref().map(to_mode) }
    }
}

impl RpcHandler<'_> {
    pub fn mkdirs(&mut self, request: MkdirsRequest) -> RpcResult<BoolResponse> {
        let path = self.as_user().resolve_new_path(&request.src)?;
        if let [parents @ .., name] = &path.missing_names[..] {
            self.as_user().check_access(path.last_slot, Access::WRITE)?;
            self.check_new_path(&path, request.create_parent)?;
            let mode = CreateMode::new(&request.masked, &request.unmasked);
            let parent = self.add_parents(path.last_slot, parents, mode);
            self.add_inode(parent, name, mode, None);
        } else if !self.namespace[path.last_slot].is_directory() {
            return reject!(FileAlreadyExists, "Path is not a directory: {}", request.src);
        }
        Ok(BoolResponse { result: true })
    }

    pub fn create_file(&mut self, request: CreateRequest) -> RpcResult<StatusResponse> {
        let CreateRequest { src, client_name, .. } = &request;
        let holder = validate_identifier("the client name", client_name)?;
        let path = self.as_user().resolve_new_path(src)?;
        self.check_create(&path, &request)?;
        let (parent, name) = if let [parents @ .., name] = &path.missing_names[..] {
            let masked_mode = self.namespace.get_attributes(path.last_slot).mode;
            let mode = CreateMode { masked: masked_mode, unmasked: None };
            (self.add_parents(path.last_slot, parents, mode), (*name).into())
        } else if request.create_flag & CREATE_FLAG_OVERWRITE == 0 {
            let operation =
                RecoverLeaseOp { name: "CREATE_FILE", src, client_name, peer: self.peer };
            self.ensure_closed(path.last_slot, operation)?;
            let address = &self.peer.address;
            return reject!(FileAlreadyExists, "{src} for client {address} already exists");
        } else {
            let existing_inode = &self.namespace[path.last_slot];
            let entry = (existing_inode.parent, existing_inode.name.clone());
            self.log_edit(Edit::Remove { id: existing_inode.id });
            entry
        };

        let mode = CreateMode::new(&request.masked, &request.unmasked);
        let layout = (request.replication as u16, request.block_size);
        let file = self.add_inode(parent, &name, mode, Some(layout));
        self.open_file(file, holder);
        Ok(StatusResponse { status: Some(self.get_writer_status(file)) })
    }

    /// Returns the status of `file` with its replication limited to the cluster's size. Java's
    /// client fails an append unless it can extend the pipeline to that many datanodes.
    pub fn get_writer_status(&self, file: Slot) -> HdfsFileStatus {
        let status = HdfsFileStatus::from(self.get_status(file));
        let max_replication = self.datanode_manager.iter().count().max(1) as u32;
        let replication = status.replication.map(|count| count.min(max_replication));
        HdfsFileStatus { replication, ..status }
    }

    fn check_create(&self, path: &ResolvedPath, request: &CreateRequest) -> RpcResult<()> {
        let CreateRequest { src, create_flag, block_size, .. } = request;
        self.as_user().check_access(self.namespace.find_ancestor(path), Access::WRITE)?;
        match path.get_inode() {
            Some(existing) if self.namespace[existing].is_directory() => {
                return reject!(FileAlreadyExists, "{src} already exists as a directory");
            }
            Some(existing) if create_flag & CREATE_FLAG_OVERWRITE != 0 => {
                self.as_user().check_access(existing, Access::WRITE)?
            }
            None if create_flag & CREATE_FLAG_CREATE == 0 => {
                return reject!(FileNotFound, "Can't overwrite non-existent {src}");
            }
            _ => self.check_new_path(path, request.create_parent)?,
        }

        let (min, max) = (self.config.min_block_size, BLOCK_SIZE_RANGE.end());
        if *block_size < min {
            let limit =
                format!("configured minimum value dfs.namenode.fs-limits.min-block-size={min}");
            return reject!(Io, "Specified block size {block_size} is less than {limit}");
        }
        if block_size > max {
            return reject!(Io, "Block size {block_size} exceeds the maximum of {max} bytes");
        }
        if !matches!(request.erasure_coding_policy(), "" | "replication") {
            return reject_unsupported("An erasure coding policy");
        }
        let file = format!("{src}, clientName={}", self.peer.address);
        check_replication(&file, request.replication)
    }

    fn check_new_path(&self, path: &ResolvedPath, create_parent: bool) -> RpcResult<()> {
        match &path.missing_names[..] {
            [parents @ .., _] if !parents.is_empty() && !create_parent => {
                let parent = self.namespace.join_path(path.last_slot, parents);
                reject!(FileNotFound, "Parent directory doesn't exist: {parent}")
            }
            _ => self.namespace.check_new_names(path),
        }
    }

    /// Creates the nested directories `names` under `base`, and returns the innermost. Their owner
    /// always gets write and execute access.
    fn add_parents(&mut self, base: Slot, names: &[&str], mode: CreateMode) -> Slot {
        let mode = CreateMode { masked: mode.masked & 0o777 | 0o300, ..mode };
        names.iter().fold(base, |parent, name| self.add_inode(parent, name, mode, None))
    }

    /// Adds a file with the replication and block size in `layout`, or a directory if that is
    /// `None`. The caller owns it, and it inherits the group and default ACL of `parent`.
    fn add_inode(
        &mut self,
        parent: Slot,
        name: &str,
        mode: CreateMode,
        layout: Option<(u16, u64)>,
    ) -> Slot {
        let (parent_attributes, is_directory) =
            (self.namespace.get_attributes(parent), layout.is_none());
        let inherited_acl =
            inherit_acl(parent_attributes, mode.unmasked.unwrap_or(mode.masked), is_directory);
        let (mode, acl) = inherited_acl.unwrap_or((mode.masked, Default::default()));
        let (owner, group) = (self.peer.user.clone(), parent_attributes.group.clone());
        let (replication, block_size) = layout.unwrap_or_default();
        let attributes = Attributes { owner, group, mode, replication, block_size, acl };
        let (id, parent_id) = (self.namespace.next_ids().inode, self.namespace[parent].id);
        let inode = NewInode::new(id, parent_id, name, is_directory, attributes, self.now.wall_ms);
        self.log_edit(Edit::Add(inode));
        self.update_mtime(parent);
        self.namespace.find_inode(id).expect("the inode was just added")
    }
}

pub fn check_replication(path: &str, replication: u32) -> RpcResult<()> {
    // Java's negative values arrive as large unsigned ones.
    let (requested_replication, min_replication, max_replication) =
        (replication.cast_signed(), REPLICATION_RANGE.start(), REPLICATION_RANGE.end());
    let violation = match requested_replication {
        _ if REPLICATION_RANGE.contains(&replication.into()) => return Ok(()),
        ..=0 => format!("is less than the required minimum of {min_replication}"),
        1.. => format!("exceeds maximum of {max_replication}"),
    };
    reject!(Io, "Requested replication factor of {requested_replication} {violation} for {path}")
}
