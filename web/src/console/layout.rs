//! The page template, and the components that several pages use.

use std::ops::Range;

use axum::http::StatusCode;
use maud::{DOCTYPE, Html, ToHtml, html};

use super::page_request::{FILES_ROOT, FROM_PARAM, JOBS_ROOT, PageRequest, USER_PARAM};
use super::text;
use crate::error::{HttpError, HttpResult};

pub type PageResult = HttpResult<Page>;

pub struct Page {
    pub title: String,
    pub body: Html,
}

impl Page {
    pub fn from_error(error: &HttpError) -> Self {
        let title = match error.status {
            _ if error.is_access_denied() => "Permission denied",
            StatusCode::NOT_FOUND => "Not found",
            _ => "This page cannot be shown",
        };
        let body = html! {
            h1 { (title) }
            p.notice.error { (text::render_name(error.message())) }
            @if error.is_access_denied() { p { "To browse as another user, change the user name in the header." } }
        };
        Self { title: title.into(), body }
    }

    pub fn render_document(self, request: &PageRequest) -> Html {
        let sections = [("Cluster", "/"), ("Files", FILES_ROOT), ("Jobs", JOBS_ROOT)];
        let current = sections.iter().rfind(|(_, root)| request.uri.path().starts_with(root));
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (text::escape_invisible(&self.title)) " · mini-dfs" }
                    link rel="stylesheet" href="/console.css";
                    link rel="icon" href="/icon.svg";
                }
                body {
                    header { .bar {
                        a.brand href=(request.build_link("/", "", &[])) { img src="/icon.svg" alt=""; "mini-dfs" }
                        nav {
                            @for section @ (label, root) in &sections {
                                a href=(request.build_link(root, "", &[])) aria-current=[(current == Some(section)).then_some("page")] { (label) }
                            }
                        }
                        form #user {
                            (request.render_hidden_fields(USER_PARAM))
                            label { "User " input name=(USER_PARAM) value=(request.client.user()) size="9" spellcheck="false"; }
                        }
                    } }
                    main { (self.body) }
                    footer {
                        "mini-dfs " (env!("CARGO_PKG_VERSION")) " · "
                        a href="/metrics" { "metrics" } " · " a href="/jmx" { "jmx" }
                    }
                }
            }
        }
    }
}

/// The severity that selects a colour.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Neutral,
    Success,
    Warning,
    Error,
}

impl ToHtml for Severity {
    fn append_html_to(&self, class: &mut maud::Output) {
        class.push(["neutral", "success", "warning", "error"][*self as usize]);
    }
}

pub fn render_badge(severity: Severity, label: impl ToHtml) -> Html {
    html! { span.badge.(severity) { (label) } }
}

/// Renders one value in large type.
pub fn render_tile(severity: Severity, label: &str, value: &str, caption: &str) -> Html {
    html! { .tile.(severity) { dt { (label) } dd { b { (value) } small { (caption) } } } }
}

pub fn render_property(label: &str, value: impl ToHtml) -> Html {
    html! { div { dt { (label) } dd { (value) } } }
}

/// Renders a horizontally scrollable table. A heading that starts with `#` marks a numeric column.
pub fn render_table(headings: &[&str], rows: Html) -> Html {
    html! {
        .scroll { table {
            @if !headings.is_empty() { thead { tr {
                @for heading in headings {
                    th.number[heading.starts_with('#')] scope="col" { (heading.trim_start_matches('#')) }
                }
            } } }
            tbody { (rows) }
        } }
    }
}

/// The label of a pager button, and its URL unless it is disabled.
pub type PagerLink = (&'static str, Option<String>);

/// Renders the description of the visible range, and the pager buttons.
pub fn render_pager_links(range_text: &str, links: &[PagerLink]) -> Html {
    html! {
        nav.pager aria-label="Pages" {
            span { (range_text) }
            @for (label, link) in links { a.button href=[link] { (label) } }
        }
    }
}

/// Formats a range as `1–100 of 230`.
pub fn format_range(rows: &Range<usize>, total: usize) -> String {
    let [first_row, last_row, total] = [rows.start + 1, rows.end, total].map(text::format_count);
    let range = if rows.is_empty() { "None".into() } else { format!("{first_row}–{last_row}") };
    format!("{range} of {total}")
}

/// The visible `rows` of an indexed list of `total` rows.
pub struct Pagination {
    pub rows: Range<usize>,
    pub page_size: usize,
    pub row_count: usize,
}

impl Pagination {
    /// Parses the row range from `request`. A start index past `total` selects the last page.
    pub fn from_request(request: &PageRequest, page_size: usize, total: usize) -> HttpResult<Self> {
        let last_page = total.saturating_sub(1) / page_size * page_size;
        let first_row =
            Some(request.get_first_row()?).filter(|&row| row < total).unwrap_or(last_page);
        Ok(Self { rows: first_row..total.min(first_row + page_size), page_size, row_count: total })
    }

    /// Builds the pager links, which point to the element with the id `anchor`.
    pub fn build_links(&self, request: &PageRequest, anchor: &str) -> [PagerLink; 4] {
        let Self { rows, page_size, row_count } = self;
        let link_to =
            |first_row| format!("{}#{anchor}", request.build_link_with(FROM_PARAM, first_row));
        let (has_previous, has_next) = (rows.start > 0, rows.end < *row_count);
        [
            ("First", has_previous.then(|| link_to(0))),
            ("Previous", has_previous.then(|| link_to(rows.start.saturating_sub(*page_size)))),
            ("Next", has_next.then(|| link_to(rows.end))),
            ("Last", has_next.then(|| link_to((row_count - 1) / page_size * page_size))),
        ]
    }

    /// Renders the pager, or nothing if the list has a single page.
    pub fn render_pager(&self, request: &PageRequest, anchor: &str) -> Html {
        let range_text = format_range(&self.rows, self.row_count);
        let links = self.build_links(request, anchor);
        html! { @if self.rows.len() < self.row_count { (render_pager_links(&range_text, &links)) } }
    }
}
