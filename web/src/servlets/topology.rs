//! `/topology`: the live datanodes by rack.

use std::collections::BTreeMap;
use std::fmt::Write;

use axum::response::IntoResponse;
use mini_dfs_protocol::messages::DatanodeReportType;
use serde_json::{Value, json};

use super::context::{Context, ServletRequest};
use crate::error::HttpResult;
use crate::response::respond_with_json;

pub(super) fn get_topology(context: &Context, request: &ServletRequest) -> HttpResult {
    let datanodes = context.client.get_datanode_report(DatanodeReportType::Live)?;
    let mut racks: BTreeMap<&str, BTreeMap<String, &str>> = BTreeMap::new();
    for datanode in &datanodes {
        let host_names = racks.entry(datanode.location()).or_default();
        host_names.insert(datanode.id.get_xfer_address(), &datanode.id.host_name);
    }
    if request.accepts_json {
        let racks = racks.into_iter().map(|(rack, host_names)| {
            let nodes = host_names.iter().map(|(ip, name)| json!({ "ip": ip, "hostname": name }));
            json!({ rack: nodes.collect::<Value>() })
        });
        return respond_with_json(racks.collect::<Value>());
    }
    let mut text = String::from(if racks.is_empty() { "No DataNodes" } else { "" });
    for (rack, host_names) in racks {
        let _ = writeln!(text, "Rack: {rack}");
        for (address, host_name) in host_names {
            let _ = writeln!(text, "   {address} ({host_name})");
        }
        text.push('\n');
    }
    Ok(text.into_response())
}
