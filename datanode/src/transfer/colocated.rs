//! The datanodes of one process, which write each other's replicas without a socket between them.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use mini_dfs_protocol::messages::{DatanodeInfo, OpWriteBlock};

use crate::block_receiver::allows_local_pipeline;
use crate::{DatanodeContext, lock};

/// A registry of colocated datanodes. Clones share one registry.
#[derive(Clone, Default)]
pub struct ColocatedDatanodes(Arc<Mutex<HashMap<String, Weak<DatanodeContext>>>>);

impl ColocatedDatanodes {
    pub(crate) fn register_node(&self, node: &Arc<DatanodeContext>) {
        lock(&self.0).insert(node.identity.uuid.clone(), Arc::downgrade(node));
    }

    /// Returns the targets of `op` if they can form a local pipeline with `first`: all are in this
    /// process, and none has an injected delay.
    pub(super) fn find_targets(
        &self,
        first: &DatanodeContext,
        op: &OpWriteBlock,
    ) -> Option<Vec<Arc<DatanodeContext>>> {
        if !allows_local_pipeline(op) || first.has_injected_delay() {
            return None;
        }
        let nodes = lock(&self.0);
        let find_target = |DatanodeInfo { id, .. }: &DatanodeInfo| {
            let node = nodes.get(&id.uuid)?.upgrade()?;
            let is_target = id.xfer_port == u32::from(node.config.advertised_port)
                && node.validate_block(&op.header.base.block).is_ok();
            (is_target && !node.has_injected_delay()).then_some(node)
        };
        op.targets.iter().map(find_target).collect()
    }
}

impl fmt::Debug for ColocatedDatanodes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(lock(&self.0).keys()).finish()
    }
}
