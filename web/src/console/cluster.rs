//! The cluster page: block health, racks and datanodes, and namenode call latencies.

use maud::{Html, html};
use mini_dfs_client::DatanodeState;
use mini_dfs_protocol::messages::{CallTimes, DatanodeInfo, GetFsStatsResponse, SafeModeAction};

use super::layout::*;
use super::page_request::PageRequest;
use super::text::{self, format_bytes, format_count, format_quantity};

const PAGE_SIZE: usize = 500;
/// The maximum number of unresponsive datanodes that the warning lists by name.
const MAX_LISTED_NAMES: usize = 12;

type Node = (DatanodeInfo, DatanodeState);

pub fn render_page(request: &PageRequest) -> PageResult {
    let client = &request.client;
    let (stats, mut nodes) = (client.get_fs_stats()?, client.get_datanode_states()?);
    nodes.sort_by(|a, b| text::to_sort_key(a.0.location()).cmp(&text::to_sort_key(b.0.location())));
    let pagination = Pagination::from_request(request, PAGE_SIZE, nodes.len())?;
    let max_used_bytes = nodes.iter().map(|node| node.0.dfs_used()).max().unwrap_or(0);
    let unresponsive_nodes = nodes.iter().filter(|(_, state)| !state.is_responsive());
    let unresponsive_names: Vec<_> =
        unresponsive_nodes.map(|node| node.0.id.get_display_name()).collect();
    let body = html! {
        h1 { "Cluster" }
        @if client.set_safe_mode(SafeModeAction::Get)? {
            p.notice.warning { "Safe mode is on: the namespace is read-only." }
        }
        (render_warnings(&stats, &unresponsive_names))
        (render_totals(&stats, &nodes, client.get_pending_repairs()?.blocks))
        .heading #racks { h2 { "Racks" } (pagination.render_pager(request, "racks")) }
        @if nodes.is_empty() {
            p.card.empty { "No datanode has registered. Start one with " code { "mini-dfs datanode" } "." }
        } @else {
            .racks { @for rack_nodes in group_by_rack(&nodes[pagination.rows]) { (render_rack(rack_nodes, max_used_bytes)) } }
            p.note {
                "Bars are relative to the datanode with the highest usage. Datanodes report every few seconds, "
                "and those that share a disk each count all of its free space."
            }
        }
        (render_calls(&client.get_call_times()?))
    };
    Ok(Page { title: "Cluster".into(), body })
}

fn group_by_rack(nodes: &[Node]) -> impl Iterator<Item = &[Node]> {
    nodes.chunk_by(|a, b| a.0.location == b.0.location)
}

fn render_warnings(stats: &GetFsStatsResponse, unresponsive_names: &[&str]) -> Html {
    html! {
        @if stats.missing_blocks > 0 {
            p.notice.error {
                (format_quantity(stats.missing_blocks, "block")) " cannot be read. "
                code { "mini-dfs fsck /" } " lists the affected files."
            }
        }
        @if !unresponsive_names.is_empty() {
            p.notice.warning {
                "No heartbeat from " (text::render_names(unresponsive_names, unresponsive_names.len(), MAX_LISTED_NAMES)) "."
            }
        }
    }
}

fn render_totals(stats: &GetFsStatsResponse, nodes: &[Node], repair_count: u64) -> Html {
    let unresponsive_count = nodes.iter().filter(|(_, state)| !state.is_responsive()).count();
    let non_dead_nodes = nodes.iter().filter(|node| node.1 != DatanodeState::Dead);
    let replica_count: u64 = non_dead_nodes.map(|node| u64::from(node.0.block_count())).sum();
    let if_nonzero = |number: u64, severity| if number > 0 { severity } else { Severity::Neutral };
    let render_problem_tile = |label, number, severity, caption: &str| {
        render_tile(if_nonzero(number, severity), label, &format_count(number), caption)
    };
    let rack_count_text = format_quantity(group_by_rack(nodes).count(), "rack");
    let datanode_caption = format!("of {} in {rack_count_text}", format_count(nodes.len()));
    let repair_caption = format!("blocks; {} being repaired", format_count(repair_count));
    html! {
        dl.tiles {
            (render_tile(if_nonzero(unresponsive_count as u64, Severity::Warning), "Live datanodes", &format_count(nodes.len() - unresponsive_count), &datanode_caption))
            (render_tile(Severity::Neutral, "Used", &format_bytes(stats.used), "by all replicas"))
            (render_tile(Severity::Neutral, "Replicas", &format_count(replica_count), "copies of blocks"))
            (render_problem_tile("Under-replicated", stats.under_replicated, Severity::Warning, &repair_caption))
            (render_problem_tile("Corrupt blocks", stats.corrupt_blocks, Severity::Warning, "with a corrupt replica"))
            (render_problem_tile("Missing blocks", stats.missing_blocks, Severity::Error, "with no replica"))
        }
    }
}

fn render_rack(rack_nodes: &[Node], max_used_bytes: u64) -> Html {
    let rows = html! {
        @for (node, state) in rack_nodes {
            @let severity = match state {
                DatanodeState::Live => Severity::Success,
                DatanodeState::Dead => Severity::Error,
                DatanodeState::Drained => Severity::Neutral,
                DatanodeState::Silent | DatanodeState::Draining => Severity::Warning,
            };
            tr {
                td title=(node.id.get_xfer_address()) { (text::render_name(node.id.get_display_name())) }
                td title={ "last contact " (text::format_time(node.last_update())) } { (render_badge(severity, state.to_string())) }
                td.number { (format_count(node.block_count())) }
                td.number title={ (format_bytes(node.remaining())) " free" } { (format_bytes(node.dfs_used())) }
                td.gauge { progress value=(node.dfs_used()) max=(max_used_bytes.max(1)) aria-label="Usage, relative to the highest" {} }
            }
        }
    };
    html! {
        section.card {
            h3 { (text::render_name(rack_nodes[0].0.location())) " " small { (format_quantity(rack_nodes.len(), "datanode")) } }
            (render_table(&["Datanode", "State", "#Blocks", "#Used", ""], rows))
        }
    }
}

fn render_calls(methods: &[CallTimes]) -> Html {
    let rows = html! {
        @for method in methods {
            tr {
                td { (text::render_name(&method.method)) }
                td.number { (format_count(method.calls)) }
                td.number { (format_count(method.failures)) }
                @for fraction in [0.5, 0.99, 1.0] {
                    @let quantile = method.recent.iter().find(|quantile| quantile.fraction == fraction);
                    td.number { (quantile.map_or("–".into(), |quantile| text::format_duration(quantile.seconds))) }
                }
            }
        }
    };
    html! {
        details.card {
            summary { "Namenode calls" }
            (render_table(&["Call", "#Count", "#Failed", "#Median", "#99th percentile", "#Maximum"], rows))
            p.note { "Counts are since startup. Latencies cover the last 5 to 10 minutes." }
        }
    }
}
