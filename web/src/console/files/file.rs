//! The file page. It shows a window of consecutive blocks, and the splits that overlap them.

use maud::{Html, html};
use mini_dfs_client::FileStatus;
use mini_dfs_protocol::messages::{InspectBlocksRequest, InspectBlocksResponse, LocatedBlock};

use super::blocks::{get_byte_range, get_sorted_hosts, is_lost};
use super::components::{render_breadcrumbs, render_permission};
use super::diagram;
use super::splits::SplitLayout;
use crate::console::layout::*;
use crate::console::page_request::PageRequest;
use crate::console::text::{self, format_bytes, format_count, format_quantity};
use crate::error::HttpResult;
use crate::webhdfs;

const WINDOW_BLOCKS: usize = 32;

pub fn render_body(request: &PageRequest, file: &FileStatus) -> HttpResult<Html> {
    let rpc_request = InspectBlocksRequest {
        src: file.path.clone(),
        index: Some(request.get_first_row()? as u64),
        count: WINDOW_BLOCKS as u32,
        ..Default::default()
    };
    let window = request.client.call(&rpc_request, &file.path)?;
    let split_layout = SplitLayout::new(request, file, &window.blocks);
    let row_range = window.first as usize..window.first as usize + window.blocks.len();
    let block_count = window.total as usize;
    let lost_count = window.blocks.iter().filter(|block| is_lost(block)).count();
    Ok(html! {
        .heading {
            (render_breadcrumbs(request, &file.path))
            a.button href=(request.build_link(webhdfs::PREFIX, &file.path, &[("op", "OPEN")])) { "Download" }
        }
        (render_properties(file, &window))
        @if window.is_open {
            p.notice.warning { "The file is open for writing, and may be longer than the namenode reports." }
        }
        @if lost_count > 0 {
            p.notice.error { (format_quantity(lost_count, "block")) " shown here cannot be read: no live datanode has a valid replica." }
        }
        section.card #layout {
            .heading { h2 { (split_layout.format_headline()) } (split_layout.render_form()) }
            (split_layout.render_input_error())
            @if row_range.len() < block_count {
                @let range_text = format!("Blocks {}–{} of {}", format_count(row_range.start), format_count(row_range.end - 1), format_count(block_count));
                (render_pager_links(&range_text, &Pagination { rows: row_range, page_size: WINDOW_BLOCKS, row_count: block_count }.build_links(request, "layout")))
            }
            (diagram::draw_diagram(&window, &split_layout))
            (split_layout.render_explanation())
        }
        (split_layout.render_table()?)
        @if !window.blocks.is_empty() { (render_blocks(file, &window)) }
    })
}

fn render_properties(file: &FileStatus, window: &InspectBlocksResponse) -> Html {
    html! {
        dl.properties {
            (render_property("Size", html! { span title=(format_quantity(file.length, "byte")) { (format_bytes(file.length)) } }))
            (render_property("Blocks", format_count(window.total)))
            (render_property("Block size", format_bytes(file.block_size)))
            (render_property("Replication", file.replication))
            (render_property("Permission", render_permission(false, file.permission, file.has_acl)))
            (render_property("Owner", text::render_name(&file.owner)))
            (render_property("Group", text::render_name(&file.group)))
            (render_property("Modified", text::format_time(file.modified_ms)))
        }
    }
}

fn render_blocks(file: &FileStatus, window: &InspectBlocksResponse) -> Html {
    let rows = html! {
        @for (index, block) in (window.first..).zip(&window.blocks) {
            tr {
                td.number { (format_count(index)) }
                td { (render_health(block, file.replication, window.is_open && index + 1 == window.total)) }
                td {
                    @for rack in get_sorted_hosts(block).chunk_by(|a, b| a.0 == b.0) {
                        span.group {
                            span.muted { (text::render_name(rack[0].0)) }
                            @for (_, host) in rack { " " (text::render_name(host)) }
                        } " "
                    }
                }
                td { code { (block.block.id().to_string()) } }
                td.number { (format_count(get_byte_range(block).start)) }
                td.number { (format_count(block.block.num_bytes())) }
            }
        }
    };
    html! {
        section.card #blocks {
            h2 { "Blocks" }
            (render_table(&["#Block", "State", "Replicas", "Id", "#Offset", "#Bytes"], rows))
        }
    }
}

fn render_health(block: &LocatedBlock, replication: u16, is_open: bool) -> Html {
    match block.locations.len() {
        _ if block.corrupt => render_badge(Severity::Error, "corrupt"),
        0 => render_badge(Severity::Error, "missing"),
        _ if is_open => render_badge(Severity::Neutral, "open"),
        count if count < replication.into() => render_badge(Severity::Warning, "under-replicated"),
        _ => render_badge(Severity::Success, "healthy"),
    }
}
