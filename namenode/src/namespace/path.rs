//! Path resolution without permission checks, and the rules for new names.
//!
//! `/.reserved/raw/a` is an alias of `/a`, and `/.reserved/.inodes/ID` refers to an inode by id.

use mini_dfs_protocol::InodeId;

use super::{Namespace, ROOT};
use crate::context::{RpcResult, reject};
use crate::table::Slot;

const MAX_PATH_CHARS: usize = 8000;
const MAX_DEPTH: usize = 1000;
const MAX_NAME_BYTES: usize = 255;
const RESERVED: &str = ".reserved";

/// A path split into its existing prefix and the rest, like HDFS's `INodesInPath`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResolvedPath<'a> {
    /// The last existing inode on the path.
    pub last_slot: Slot,
    /// The components after `last`.
    pub missing_names: Vec<&'a str>,
}

impl ResolvedPath<'_> {
    /// Returns the inode at the full path, if it exists.
    pub fn get_inode(&self) -> Option<Slot> {
        self.missing_names.is_empty().then_some(self.last_slot)
    }

    /// Returns the last component of the path.
    pub fn get_name<'a>(&'a self, namespace: &'a Namespace) -> &'a str {
        self.missing_names.last().copied().unwrap_or(&namespace[self.last_slot].name)
    }
}

pub fn is_raw(path: &str) -> bool {
    path.strip_prefix("/.reserved/raw").is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn split_path(path: &str) -> RpcResult<Vec<&str>> {
    if !path.starts_with('/') {
        return reject!(InvalidPath, "Invalid path name {path:.100}: expected a leading /");
    }
    let names: Vec<_> =
        path.split('/').filter(|name| !name.is_empty()).take(MAX_DEPTH + 1).collect();
    if names.len() > MAX_DEPTH || path.chars().nth(MAX_PATH_CHARS).is_some() {
        let limits = format!("{MAX_PATH_CHARS} characters, {MAX_DEPTH} levels");
        return reject!(Io, "Pathname too long.  Limit {limits}.");
    }
    Ok(names)
}

impl Namespace {
    pub fn resolve_path<'a>(&self, path: &'a str) -> RpcResult<ResolvedPath<'a>> {
        let mut names = split_path(path)?;
        let (mut last_slot, mut depth) = match names[..] {
            [RESERVED, "raw", ..] => (ROOT, 2),
            [RESERVED, ".inodes", id, ..] => (self.resolve_inode_id(id, path)?, 3),
            _ => (ROOT, 0),
        };
        while let Some(child) = names.get(depth).and_then(|name| self.find_child(last_slot, name)) {
            (last_slot, depth) = (child, depth + 1);
        }
        names.drain(..depth);
        Ok(ResolvedPath { last_slot, missing_names: names })
    }

    /// Returns the inode with the decimal `id`, which is a component of `path`.
    fn resolve_inode_id(&self, id: &str, path: &str) -> RpcResult<Slot> {
        match id.parse().ok().and_then(|id| self.find_inode(InodeId(id))) {
            Some(slot) => Ok(slot),
            None => reject!(FileNotFound, "File for given inode path does not exist: {path}"),
        }
    }

    /// Finds a writer's file by inode `id`, which survives renames, or by `src` if `id` is 0.
    pub fn resolve_writer_file(&self, src: &str, id: u64, holder: &str) -> RpcResult<Slot> {
        let slot = match id {
            0 => self.resolve_path(src)?.get_inode(),
            id => self.find_inode(InodeId(id)),
        };
        match slot {
            Some(slot) if !self[slot].is_directory() => Ok(slot),
            Some(_) => reject!(LeaseExpired, "INode is not a regular file: {src}"),
            None => {
                reject!(FileNotFound, "File does not exist: {src} (inode {id}) Holder {holder}")
            }
        }
    }

    /// Returns the canonical form of `path`.
    pub fn format_path(&self, path: &ResolvedPath) -> String {
        self.join_path(path.last_slot, &path.missing_names)
    }

    pub fn join_path(&self, base: Slot, names: &[&str]) -> String {
        match (base, names) {
            (_, []) => self.get_path(base),
            (ROOT, _) => format!("/{}", names.join("/")),
            _ => format!("{}/{}", self.get_path(base), names.join("/")),
        }
    }

    /// Returns the nearest existing proper ancestor of `path`, or `None` for the root.
    pub fn find_ancestor(&self, path: &ResolvedPath) -> Option<Slot> {
        path.get_inode().map_or(Some(path.last_slot), |slot| self.get_parent(slot))
    }

    /// Returns the parent directory of `path`, if that exists.
    pub fn find_parent(&self, path: &ResolvedPath) -> Option<Slot> {
        self.find_ancestor(path).filter(|_| path.missing_names.len() <= 1)
    }

    /// Returns the inode at `path`. Hadoop's not-found message differs between calls, so the caller
    /// passes it as `template`, with `{}` for the path.
    pub fn require_inode(&self, path: &ResolvedPath, template: &str) -> RpcResult<Slot> {
        if let Some(slot) = path.get_inode() {
            return Ok(slot);
        }
        reject!(FileNotFound, "{}", template.replacen("{}", &self.format_path(path), 1))
    }

    pub fn require_file(&self, path: &ResolvedPath) -> RpcResult<Slot> {
        let slot = self.require_inode(path, "File does not exist: {}")?;
        if self[slot].is_directory() {
            return reject!(FileNotFound, "Path is not a file: {}", self.format_path(path));
        }
        Ok(slot)
    }

    /// Checks that the missing components of `path` are valid names.
    pub fn check_new_names(&self, path: &ResolvedPath) -> RpcResult<()> {
        for (depth, &name) in path.missing_names.iter().enumerate() {
            if name == ".snapshot" || (name == RESERVED && (path.last_slot, depth) == (ROOT, 0)) {
                return reject!(HadoopIllegalArgument, "\"{name}\" is a reserved name.");
            }
            if name.len() > MAX_NAME_BYTES {
                let directory = self.join_path(path.last_slot, &path.missing_names[..depth]);
                return reject!(
                    PathComponentTooLong,
                    "The maximum path component name limit of {name} in directory {directory} is \
                     exceeded: limit={MAX_NAME_BYTES} length={}",
                    name.len()
                );
            }
        }
        Ok(())
    }

    /// Checks that `source` can be renamed to `target`. Returns its inode and its new parent.
    pub fn check_rename(
        &self,
        source: &ResolvedPath,
        target: &ResolvedPath,
        overwrite: bool,
    ) -> RpcResult<(Slot, Slot)> {
        let slot = self.require_inode(source, "rename source {} is not found.")?;
        let [src, dst] = [source, target]
            .map(|path| std::fmt::from_fn(|f| f.write_str(&self.format_path(path))));
        match target.get_inode() {
            _ if slot == ROOT => reject!(Io, "rename source cannot be the root"),
            Some(existing) if existing == slot => {
                reject!(FileAlreadyExists, "The source {src} and destination {dst} are the same")
            }
            _ if self.is_within(target.last_slot, slot) => {
                reject!(Io, "Rename destination {dst} is a directory or file under source {src}")
            }
            Some(ROOT) => reject!(Io, "rename destination cannot be the root"),
            Some(existing) if self[existing].is_directory() != self[slot].is_directory() => {
                reject!(Io, "Source {src} and destination {dst} must both be directories")
            }
            Some(_) if !overwrite => {
                reject!(FileAlreadyExists, "rename destination {dst} already exists")
            }
            Some(existing) if self[existing].has_children() => {
                reject!(Io, "rename destination directory is not empty: {dst}")
            }
            _ => match self.find_parent(target) {
                Some(parent) => Ok((slot, parent)),
                None => reject!(FileNotFound, "rename destination parent {dst} not found."),
            },
        }
    }
}
