//! `/metrics`, in the Prometheus text format. It is written directly, because the Rust client
//! libraries cannot export the quantiles of a summary.

use std::fmt::{Display, Write};

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use mini_dfs_client::{Client, DatanodeState};
use mini_dfs_protocol::messages::{CallTimes, DatanodeInfo, SafeModeAction};

use super::context::{Context, ServletRequest};
use crate::error::HttpResult;

const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";
const PREFIX: &str = "mini_dfs_";

pub(super) fn get_metrics(Context { client, .. }: &Context, _: &ServletRequest) -> HttpResult {
    let mut exposition = Exposition::default();
    exposition.write_cluster_metrics(client)?;
    exposition.write_datanode_metrics(&client.get_datanode_states()?);
    exposition.write_call_metrics(&client.get_call_times()?);
    Ok(([(CONTENT_TYPE, TEXT_FORMAT)], exposition.0).into_response())
}

#[derive(Default)]
struct Exposition(String);

impl Exposition {
    fn write_cluster_metrics(&mut self, client: &Client) -> HttpResult<()> {
        let (stats, repairs) = (client.get_fs_stats()?, client.get_pending_repairs()?);
        let is_safe_mode = client.set_safe_mode(SafeModeAction::Get)?;
        for (name, help, value) in [
            ("safe_mode", "1 while the namenode is in safe mode.", is_safe_mode.into()),
            ("capacity_bytes", "Size of the datanodes' distinct file systems.", stats.capacity),
            ("used_bytes", "Space used by replicas.", stats.used),
            ("remaining_bytes", "Free space on those file systems.", stats.remaining),
            ("under_replicated_blocks", "Blocks with too few replicas.", stats.under_replicated),
            ("corrupt_blocks", "Blocks with a corrupt replica.", stats.corrupt_blocks),
            ("missing_blocks", "Blocks with no replica.", stats.missing_blocks),
            ("repairing_blocks", "Blocks being recovered, copied or trimmed.", repairs.blocks),
            ("pending_deletions", "Replicas pending deletion.", repairs.deletions),
        ] {
            self.write_family(name, "gauge", help);
            self.write_sample(name, &[], value);
        }
        Ok(())
    }

    fn write_datanode_metrics(&mut self, nodes: &[(DatanodeInfo, DatanodeState)]) {
        self.write_family("datanodes", "gauge", "Datanodes in each state.");
        for state in DatanodeState::ALL {
            let node_count = nodes.iter().filter(|node| node.1 == state).count();
            self.write_sample("datanodes", &[("state", &state.to_string())], node_count);
        }
        let mut add_gauge = |name, help, value: fn(&DatanodeInfo, DatanodeState) -> u64| {
            self.write_family(name, "gauge", help);
            for (node, state) in nodes {
                // Names are not unique, for example after a datanode restarts with an empty disk.
                let labels = [
                    ("datanode", node.id.get_display_name()),
                    ("rack", node.location()),
                    ("uuid", &node.id.uuid),
                ];
                self.write_sample(name, &labels, value(node, *state));
            }
        };
        add_gauge("datanode_up", "1 if it is responsive.", |_, state| state.is_responsive().into());
        add_gauge("datanode_used_bytes", "Space used by its replicas.", |node, _| node.dfs_used());
        add_gauge("datanode_remaining_bytes", "Its free space.", |node, _| node.remaining());
        add_gauge("datanode_replicas", "Its replica count.", |node, _| node.block_count().into());
    }

    fn write_call_metrics(&mut self, methods: &[CallTimes]) {
        let help = "Latency of namenode calls. Quantiles cover the last 5 to 10 minutes.";
        self.write_family("call_seconds", "summary", help);
        for times in methods {
            let method = ("method", times.method.as_str());
            for quantile in &times.recent {
                let labels = [method, ("quantile", &quantile.fraction.to_string())];
                self.write_sample("call_seconds", &labels, quantile.seconds);
            }
            self.write_sample("call_seconds_sum", &[method], times.total_s);
            self.write_sample("call_seconds_count", &[method], times.calls);
        }
        self.write_family("call_failures_total", "counter", "Calls that ended in an exception.");
        for times in methods {
            self.write_sample("call_failures_total", &[("method", &times.method)], times.failures);
        }
    }

    fn write_family(&mut self, name: &str, kind: &str, help: &str) {
        let _ = writeln!(self.0, "# HELP {PREFIX}{name} {help}\n# TYPE {PREFIX}{name} {kind}");
    }

    fn write_sample(&mut self, name: &str, labels: &[(&str, &str)], value: impl Display) {
        let escape_label =
            |text: &str| text.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n");
        let pairs: Vec<_> =
            labels.iter().map(|(key, text)| format!("{key}=\"{}\"", escape_label(text))).collect();
        let labels =
            if pairs.is_empty() { String::new() } else { format!("{{{}}}", pairs.join(",")) };
        let _ = writeln!(self.0, "{PREFIX}{name}{labels} {value}");
    }
}

#[test]
fn label_values_are_escaped() {
    let mut exposition = Exposition::default();
    exposition.write_sample("up", &[("rack", "a\\\"} 1\nb")], 0);
    assert_eq!(exposition.0, "mini_dfs_up{rack=\"a\\\\\\\"} 1\\nb\"} 0\n");
}
