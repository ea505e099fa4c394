//! The timeline of a job's attempts, by host.

use std::collections::BTreeMap;

use maud::{Html, html};
use mini_dfs_chart::{Axis, Category, Chart, LOCALITIES, Occupancy, Span, count_lanes};
use mini_dfs_history::{Attempt, JobReport};
use mini_dfs_scheduler::TaskKind;

use super::attempts::{format_task, get_failure};
use crate::console::text::{self, format_count};

const KINDS: [Category; 7] = [
    LOCALITIES[0],
    LOCALITIES[1],
    LOCALITIES[2],
    Category { name: "other map", colour: "#8e7cc3" },
    Category { name: "reduce", colour: "#3aa981" },
    Category { name: "killed", colour: "#9aa0a6" },
    Category { name: "failed", colour: "#cc79a7" },
];

/// The CSS class and width of each chart variant. The style sheet selects one by viewport width.
const WIDTHS: [(&str, f64); 2] = [("wide", 1040.0), ("narrow", 400.0)];
const STACK_HEIGHT: f64 = 50.0;
/// The total height of the host rows, before each row's height is clamped.
const ROWS_HEIGHT: f64 = 180.0;
const MAX_HOSTS: usize = 100;
const MAX_LABEL_CHARS: usize = 28;
/// The maximum attempt count for tooltips. Above it, the bars are too thin to hover over.
const MAX_TOOLTIPS: usize = 1000;

/// Returns an index into [`KINDS`].
fn get_kind_index(attempt: &Attempt) -> usize {
    match (attempt.locality, attempt.kind) {
        _ if get_failure(attempt).is_some() => 6,
        _ if attempt.killed => 5,
        (_, TaskKind::Reduce) => 4,
        (None, TaskKind::Map) => 3,
        (Some(locality), TaskKind::Map) => locality as usize,
    }
}

fn format_tooltip(attempt: &Attempt) -> String {
    let elapsed_text = text::format_duration(attempt.end_s - attempt.start_s);
    format!("{}: {}, {elapsed_text}", format_task(attempt), KINDS[get_kind_index(attempt)].name)
}

pub fn draw_timeline(job: &JobReport) -> Html {
    if job.attempts.is_empty() {
        return html! {};
    }
    let end_times = job.attempts.iter().map(|attempt| attempt.end_s);
    let end_s = end_times.fold(job.elapsed_s, f64::max).max(1e-3);
    // The margin keeps the last attempt from causing the bins to merge.
    let mut running = Occupancy::new(end_s * 1.001);
    let (mut by_host, mut is_used) = (BTreeMap::<_, Vec<_>>::new(), [false; KINDS.len()]);
    for attempt in &job.attempts {
        let tooltip = (job.attempts.len() <= MAX_TOOLTIPS).then(|| format_tooltip(attempt));
        let seconds = attempt.start_s..attempt.end_s;
        let span = Span { seconds, category: get_kind_index(attempt), tooltip };
        running.add_span(&span);
        is_used[span.category] = true;
        let host = (text::to_sort_key(&attempt.host.rack), text::to_sort_key(&attempt.host.name));
        by_host.entry(host).or_default().push(span);
    }

    let rows: Vec<_> = by_host.iter().take(MAX_HOSTS).rev().collect();
    let format_label =
        |rack, name| text::truncate_start(&format!("{rack} {name}"), MAX_LABEL_CHARS);
    let names: Vec<_> = rows.iter().map(|((rack, name), _)| format_label(rack.1, name.1)).collect();
    let label_chars = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
    let height = (ROWS_HEIGHT / rows.len() as f64).clamp(18.0, 36.0) * rows.len() as f64;
    let lane_count = rows.iter().map(|(_, spans)| count_lanes(spans)).max().unwrap_or(1);
    let peak = (running.find_peak() - 1e-6).ceil();
    let is_in_legend = |&(index, _): &(usize, Category)| index < LOCALITIES.len() || is_used[index];

    let draw_charts = |width| {
        let (x, y) = (Axis::new_fitted("", end_s), Axis::new_categorical("", names.clone()));
        let mut hosts =
            Chart::new("Attempts on each host", x, y, height).with_width(width, label_chars);
        for (row, (_, spans)) in rows.iter().enumerate() {
            hosts.draw_lanes(row, lane_count, spans, &KINDS);
        }
        let (x, y) =
            (Axis::new_fitted("seconds since submission", end_s), Axis::new_count("running", peak));
        let mut total = Chart::new("Attempts running at once", x, y, STACK_HEIGHT)
            .with_width(width, label_chars);
        total.draw_stacked_areas(&running, &KINDS);
        let legend = KINDS.into_iter().enumerate().filter(is_in_legend);
        total.add_legend_entries(legend.map(|(_, kind)| kind));
        html! { (hosts) (total) }
    };
    html! {
        section.card #timeline {
            h2 { "Timeline" }
            @for (viewport, width) in WIDTHS { .chart.(viewport) { (draw_charts(width)) } }
            @if by_host.len() > MAX_HOSTS {
                p.note { "The rows are the first " (MAX_HOSTS) " of " (format_count(by_host.len())) " hosts." }
            }
        }
    }
}
