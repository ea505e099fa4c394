//! Handlers that remove directory entries: `delete`, and Hadoop's two rename methods.
//!
//! `rename` moves the source into an existing target directory, and returns `false` on failure.
//! `rename2` moves it to exactly the target path, and returns an error on failure.

use mini_dfs_protocol::acl::Access;
use mini_dfs_protocol::messages::*;

use super::RpcHandler;
use crate::context::{RpcResult, reject};
use crate::namespace::ROOT;

impl RpcHandler<'_> {
    pub fn delete_path(&mut self, request: DeleteRequest) -> RpcResult<BoolResponse> {
        let path = self.as_user().resolve_path(&request.src)?;
        self.as_user().check_delete(&path)?;
        let has_children = path.get_inode().is_some_and(|slot| self.namespace[slot].has_children());
        if has_children && !request.recursive {
            let path = self.namespace.format_path(&path);
            return reject!(
                PathIsNotEmptyDirectory,
                "`{path} is non empty': Directory is not empty"
            );
        }
        let slot = path.get_inode().filter(|&slot| slot != ROOT);
        slot.inspect(|&slot| self.namesystem.remove_inode(slot, self.now));
        Ok(BoolResponse { result: slot.is_some() })
    }

    pub fn rename(&mut self, request: RenameRequest) -> RpcResult<BoolResponse> {
        let user = self.as_user();
        let source = user.resolve_path(&request.src)?;
        let mut target = user.resolve_new_path(&request.dst)?;
        user.check_unlink(&source)?;
        let child_path;
        if target.get_inode().is_some_and(|slot| self.namespace[slot].is_directory()) {
            let name = source.get_name(&self.namespace);
            child_path = self.namespace.join_path(target.last_slot, &[name]);
            target = user.resolve_path(&child_path)?;
        }
        user.check_access(self.namespace.find_ancestor(&target), Access::WRITE)?;

        let result = match self.namespace.check_rename(&source, &target, false) {
            Ok((slot, parent)) => {
                self.namesystem.move_inode(slot, parent, &target, self.now).map(|()| true)?
            }
            Err(_) => source == target && source.get_inode().is_some_and(|slot| slot != ROOT),
        };
        Ok(BoolResponse { result })
    }

    pub fn rename2(&mut self, request: Rename2Request) -> RpcResult<Empty> {
        let user = self.as_user();
        let source = user.resolve_path(&request.src)?;
        let target = user.resolve_new_path(&request.dst)?;
        if request.move_to_trash() {
            user.check_delete(&source)?;
        } else {
            user.check_unlink(&source)?;
        }
        user.check_access(self.namespace.find_ancestor(&target), Access::WRITE)?;
        let (slot, parent) = self.namespace.check_rename(&source, &target, request.overwrite)?;
        self.namesystem.move_inode(slot, parent, &target, self.now).map(|()| Empty {})
    }
}
