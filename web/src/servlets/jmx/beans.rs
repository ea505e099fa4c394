//! The attributes of Hadoop's namenode beans that readiness probes and monitors read.

use std::time::UNIX_EPOCH;

use mini_dfs_protocol::messages::{AdminState, DatanodeInfo, DatanodeReportType, SafeModeAction};
use serde_json::{Value, json};

use crate::error::HttpResult;
use crate::servlets::context::Context;

pub(super) const DOMAIN: &str = "Hadoop";
const NAMENODE_CLASS: &str = "org.apache.hadoop.hdfs.server.namenode.NameNode";
const NAMESYSTEM_CLASS: &str = "org.apache.hadoop.hdfs.server.namenode.FSNamesystem";

pub(super) struct Bean {
    name: &'static str,
    pub modeler_type: &'static str,
    /// The bean's attributes, as a JSON object.
    pub attributes: Value,
}

impl Bean {
    pub fn get_key_properties(&self) -> [(&str, &str); 2] {
        [("service", "NameNode"), ("name", self.name)]
    }

    pub fn format_object_name(&self) -> String {
        let properties = self.get_key_properties().map(|(key, value)| format!("{key}={value}"));
        format!("{DOMAIN}:{}", properties.join(","))
    }
}

pub(super) fn read_beans(Context { client, settings, .. }: &Context) -> HttpResult<[Bean; 4]> {
    let stats = client.get_fs_stats()?;
    let live_nodes = client.get_datanode_report(DatanodeReportType::Live)?;
    let dead_nodes = client.get_datanode_report(DatanodeReportType::Dead)?;
    let is_safe_mode = client.set_safe_mode(SafeModeAction::Get)?;
    let count_nodes = |nodes: &[DatanodeInfo], state| {
        nodes.iter().filter(|node| node.admin_state() == state).count()
    };
    let to_percent = |bytes: u64| 100.0 * bytes as f64 / stats.capacity.max(1) as f64;
    let decommissioned_count = count_nodes(&live_nodes, AdminState::Decommissioned);

    let status = json!({
        "State": "active",
        "SecurityEnabled": false,
        "NNRole": "NameNode",
        "HostAndPort": settings.get_string("dfs.namenode.rpc-address"),
    });
    let info = json!({
        "Safemode": if is_safe_mode { "Safe mode is ON." } else { "" },
        "Total": stats.capacity,
        "Used": stats.used,
        "Free": stats.remaining,
        "PercentUsed": to_percent(stats.used),
        "PercentRemaining": to_percent(stats.remaining),
        "NumberOfMissingBlocks": stats.missing_blocks,
        "LiveNodes": format_nodes(&live_nodes),
        "DeadNodes": format_nodes(&dead_nodes),
    });
    let mut state = json!({
        "NumLiveDataNodes": live_nodes.len(),
        "NumDeadDataNodes": dead_nodes.len(),
        "NumInServiceLiveDataNodes": live_nodes.len() - decommissioned_count,
        "NumDecommissioningDataNodes": count_nodes(&live_nodes, AdminState::DecommissionInProgress),
        "NumDecomLiveDataNodes": decommissioned_count,
        "NumDecomDeadDataNodes": count_nodes(&dead_nodes, AdminState::Decommissioned),
        "CapacityTotal": stats.capacity,
        "CapacityUsed": stats.used,
        "CapacityRemaining": stats.remaining,
        "UnderReplicatedBlocks": stats.under_replicated,
        "LowRedundancyBlocks": stats.under_replicated,
        "PendingDeletionBlocks": client.get_pending_repairs()?.deletions,
    });
    let mut metrics = state.clone();
    metrics["tag.HAState"] = "active".into();
    metrics["MissingBlocks"] = stats.missing_blocks.into();
    metrics["CorruptBlocks"] = stats.corrupt_blocks.into();
    state["FSState"] = if is_safe_mode { "safeMode" } else { "Operational" }.into();
    Ok([
        Bean { name: "NameNodeStatus", modeler_type: NAMENODE_CLASS, attributes: status },
        Bean { name: "NameNodeInfo", modeler_type: NAMESYSTEM_CLASS, attributes: info },
        Bean { name: "FSNamesystemState", modeler_type: NAMESYSTEM_CLASS, attributes: state },
        Bean { name: "FSNamesystem", modeler_type: "FSNamesystem", attributes: metrics },
    ])
}

/// Formats `nodes` as a JSON-encoded string, as Hadoop does.
fn format_nodes(nodes: &[DatanodeInfo]) -> String {
    let now_s = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let to_entry = |node: &DatanodeInfo| {
        let attributes = json!({
            "xferaddr": node.id.get_xfer_address(),
            "uuid": node.id.uuid,
            "location": node.location(),
            "adminState": match node.admin_state() {
                AdminState::Normal => "In Service",
                AdminState::DecommissionInProgress => "Decommission In Progress",
                AdminState::Decommissioned => "Decommissioned",
                AdminState::EnteringMaintenance => "Entering Maintenance",
                AdminState::InMaintenance => "In Maintenance",
            },
            "lastContact": now_s.saturating_sub(node.last_update() / 1000),
            "capacity": node.capacity(),
            "used": node.dfs_used(),
            "usedSpace": node.dfs_used(),
            "remaining": node.remaining(),
            "numBlocks": node.block_count(),
        });
        (format!("{}:{}", node.id.host_name, node.id.xfer_port), attributes)
    };
    nodes.iter().map(to_entry).collect::<Value>().to_string()
}
