//! The components that the file and directory pages share.

use maud::{Html, html};
use mini_dfs_protocol::acl::format_mode;

use crate::console::page_request::{FILES_ROOT, PageRequest};
use crate::console::text;

/// Renders `path` as a heading, with a link to each ancestor.
pub fn render_breadcrumbs(request: &PageRequest, path: &str) -> Html {
    let end_offsets = path.match_indices('/').skip(1).map(|(end, _)| end);
    let get_name = mini_dfs_client::path::name;
    html! {
        h1.breadcrumbs {
            @if path == "/" { "Files" } @else { a href=(request.build_link(FILES_ROOT, "", &[])) { "Files" } }
            @for ancestor in end_offsets.map(|end| &path[..end]) {
                span { " / " } a href=(request.build_link(FILES_ROOT, ancestor, &[])) { (text::render_name(get_name(ancestor))) }
            }
            @if path != "/" { span { " / " } (text::render_name(get_name(path))) }
        }
    }
}

/// Renders the mode in the format of `ls`.
pub fn render_permission(is_dir: bool, mode: u16, has_acl: bool) -> Html {
    html! { code { (if is_dir { "d" } else { "-" }) (format_mode(mode)) @if has_acl { "+" } } }
}
