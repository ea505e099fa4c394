//! The directory page. Pagination is by name, so the cost of a page is independent of directory
//! size.

use maud::{Html, html};
use mini_dfs_client::{Error, FileStatus, path};
use mini_dfs_protocol::messages::{FileType, GetListingRequest, HdfsFileStatus};

use super::components::{render_breadcrumbs, render_permission};
use crate::console::layout::*;
use crate::console::page_request::{FILES_ROOT, PageRequest};
use crate::console::text;
use crate::error::HttpResult;

const PAGE_SIZE: usize = 100;
const AFTER_PARAM: &str = "after";

pub fn render_body(request: &PageRequest, directory: &FileStatus) -> HttpResult<Html> {
    let (src, after) = (&directory.path, request.params.get_text(AFTER_PARAM).unwrap_or_default());
    let rpc_request =
        GetListingRequest { src: src.clone(), start_after: after.into(), need_location: false };
    let listing = request.client.call(&rpc_request, src)?.listing;
    let listing = listing.ok_or_else(|| Error::NotFound(src.clone()))?;
    let remaining_count = listing.entries.len() + listing.remaining_entries as usize;
    let entries = &listing.entries[..listing.entries.len().min(PAGE_SIZE)];
    let entry_count = remaining_count.max(directory.child_count as usize);
    let row_range = entry_count - remaining_count..entry_count - remaining_count + entries.len();

    let last_entry = entries.last().filter(|_| row_range.end < entry_count);
    let last_name = last_entry.map(|entry| String::from_utf8_lossy(&entry.name));
    let links = [
        ("First", (row_range.start > 0).then(|| request.build_link_with(AFTER_PARAM, ""))),
        ("Next", last_name.map(|name| request.build_link_with(AFTER_PARAM, name))),
    ];
    let pager = html! { @if row_range.len() < entry_count { (render_pager_links(&format_range(&row_range, entry_count), &links)) } };
    let headings =
        ["Name", "#Size", "#Replicas", "#Block size", "Permission", "Owner", "Group", "Modified"];
    Ok(html! {
        (render_breadcrumbs(request, src))
        @if entry_count == 0 {
            p.card.empty { "This directory is empty. " code { "mini-dfs put" } " stores a file." }
        } @else {
            @if row_range.len() < entry_count {
                .heading {
                    form #skip {
                        (request.render_hidden_fields(AFTER_PARAM))
                        label { "Names after " input name=(AFTER_PARAM) value=(after) spellcheck="false"; }
                        button { "Go" }
                    }
                    (pager)
                }
            }
            .card.listing { (render_table(&headings, html! { @for entry in entries { (render_row(request, src, entry)) } })) }
            (pager)
        }
    })
}

fn render_row(request: &PageRequest, directory: &str, entry: &HdfsFileStatus) -> Html {
    let name = String::from_utf8_lossy(&entry.name);
    let is_dir = entry.file_type() == FileType::Directory;
    html! {
        tr {
            td.name { a.directory[is_dir].file[!is_dir] href=(request.build_link(FILES_ROOT, &path::join(directory, &name), &[])) { (text::render_name(&name)) } }
            @if is_dir {
                td.number.muted { (text::format_quantity(entry.children_count().max(0), "item")) } td {} td {}
            } @else {
                td.number title=(text::format_quantity(entry.length, "byte")) { (text::format_bytes(entry.length)) }
                td.number { (entry.replication()) }
                td.number { (text::format_bytes(entry.block_size())) }
            }
            td { (render_permission(is_dir, entry.permission.mode as u16 & 0o1777, entry.flags() & 1 != 0)) }
            td { (text::render_name(&entry.owner)) }
            td { (text::render_name(&entry.group)) }
            td.muted { (text::format_time(entry.modification_time)) }
        }
    }
}
