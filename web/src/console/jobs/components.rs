//! The components that the job pages share.

use maud::{Html, html};

use crate::console::layout::*;
use crate::console::text;

pub fn render_status(has_failed: bool) -> Html {
    if has_failed {
        render_badge(Severity::Error, "failed")
    } else {
        render_badge(Severity::Success, "succeeded")
    }
}

/// Renders `counter_rows`, each a `(group, label, value)` tuple.
pub fn render_counters(counter_rows: &[(&str, &str, i128)]) -> Html {
    let render_group = |group: &[(&str, &str, i128)]| {
        html! {
            tr { th colspan="2" scope="rowgroup" { (text::render_name(group[0].0.trim_end())) } }
            @for &(_, label, value) in group {
                tr.muted[value == 0] {
                    td.name { (text::render_name(label.trim_end())) }
                    td.number { @if value < 0 { "−" } (text::format_count(value.unsigned_abs())) }
                }
            }
        }
    };
    html! {
        section.card #counters {
            h2 { "Counters" }
            .columns { @for group in counter_rows.chunk_by(|a, b| a.0 == b.0) { (render_table(&[], render_group(group))) } }
        }
    }
}
