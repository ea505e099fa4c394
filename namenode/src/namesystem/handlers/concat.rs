//! The handler for `concat`, which moves the blocks of files in one directory. It copies no data.

use std::collections::BTreeSet;

use mini_dfs_protocol::acl::Access;
use mini_dfs_protocol::messages::{ConcatRequest, Empty};

use super::RpcHandler;
use super::write::check_block_count;
use crate::context::{RpcResult, reject};
use crate::namespace::Edit;
use crate::table::Slot;

impl RpcHandler<'_> {
    pub fn concat_files(&mut self, request: ConcatRequest) -> RpcResult<Empty> {
        let ConcatRequest { target: path, sources } = &request;
        if sources.is_empty() {
            return reject!(IllegalArgument, "No sources given");
        }
        let target = self.as_user().resolve_file(path, Access::WRITE)?;
        if self.namespace.is_open(target) {
            return reject!(
                HadoopIllegalArgument,
                "concat: target file {path} is under construction"
            );
        }
        let sources = sources.iter().map(|source| self.resolve_source(source, target));
        let sources = sources.collect::<RpcResult<Vec<_>>>()?;
        let ids: Vec<_> = sources.iter().map(|&source| self.namespace[source].id).collect();
        if BTreeSet::from_iter(&ids).len() < ids.len() {
            return reject!(
                HadoopIllegalArgument,
                "concat: at least two of the source files are the same"
            );
        }
        let counts =
            sources.iter().chain([&target]).map(|&file| self.namespace[file].count_blocks());
        check_block_count(path, counts.sum(), self.namespace.get_attributes(target).replication)?;

        for source in ids {
            self.log_edit(Edit::Concat { target: self.namespace[target].id, source });
        }
        self.update_mtime(target);
        self.update_mtime(self.namespace[target].parent);
        Ok(Empty {})
    }

    fn resolve_source(&self, path: &str, target: Slot) -> RpcResult<Slot> {
        let (namespace, user) = (&self.namespace, self.as_user());
        let resolved_path = user.resolve_for(path, Access::READ)?;
        user.check_unlink(&resolved_path)?;
        let source = namespace.require_file(&resolved_path)?;
        let [block_size, max_block_size] =
            [source, target].map(|file| namespace.get_attributes(file).block_size);
        let target_path = std::fmt::from_fn(|f| f.write_str(&namespace.get_path(target)));
        let message = if namespace[source].parent != namespace[target].parent {
            format!("Source file {path} is not in the same directory with the target {target_path}")
        } else if source == target {
            format!("concat: the src file {path} is the same with the target file {target_path}")
        } else if namespace.is_open(source) || namespace[source].count_blocks() == 0 {
            format!("concat: source file {path} is invalid or empty or underConstruction")
        } else if block_size > max_block_size {
            format!(
                "concat: source file {path} has preferred block size {block_size} which is greater than \
                 the target file's preferred block size {max_block_size}"
            )
        } else {
            return Ok(source);
        };
        reject!(HadoopIllegalArgument, "{message}")
    }
}
