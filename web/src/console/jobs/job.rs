//! The job page.

use maud::{Html, html};
use mini_dfs_history::{Counter, JobReport};

use super::components::{render_counters, render_status};
use super::{attempts, timeline};
use crate::console::layout::*;
use crate::console::page_request::{FILES_ROOT, JOBS_ROOT, PageRequest};
use crate::console::text::{self, format_count, format_quantity};

const MAX_SHOWN_INPUTS: usize = 5;

/// Renders the page of `job`. `path` is the page's path under [`JOBS_ROOT`].
pub fn render_page(request: &PageRequest, user: &str, path: &str, job: &JobReport) -> PageResult {
    let body = html! {
        .heading {
            h1.breadcrumbs { a href=(request.build_link(JOBS_ROOT, "", &[])) { "Jobs" } span { " / " } (text::render_name(&job.name)) }
            (render_status(job.failure.is_some()))
        }
        (render_properties(request, user, job))
        @if let Some(cause) = &job.failure { pre.notice.error { (cause) } }
        (render_totals(job))
        @if let Some(note) = job.describe_omissions() { p.notice #omissions { (note) } }
        (timeline::draw_timeline(job))
        (attempts::render_failures(request, path, job))
        (render_counters(&job.counters.to_rows()))
        (render_configuration(job))
        (attempts::render_list(request, path, job)?)
    };
    Ok(Page { title: job.name.clone(), body })
}

fn render_properties(request: &PageRequest, user: &str, job: &JobReport) -> Html {
    let input_count = job.inputs.len()
        + job.omissions.as_ref().map_or(0, |omitted| omitted.input_count.min(u32::MAX as usize));
    let inputs = text::render_names(&job.inputs, input_count, MAX_SHOWN_INPUTS);
    let is_in_hdfs = job.failure.is_none() && job.output.starts_with('/');
    let output = is_in_hdfs.then(|| request.build_link(FILES_ROOT, &job.output, &[]));
    html! {
        dl.properties {
            (render_property("Job", text::render_name(&job.id)))
            (render_property("User", text::render_name(user)))
            (render_property("Submitted", text::format_time(job.submitted_ms)))
            @if !job.inputs.is_empty() { (render_property("Input", inputs)) }
            (render_property("Output", html! { a href=[output] { (text::render_name(&job.output)) } }))
        }
    }
}

fn render_totals(job: &JobReport) -> Html {
    let format_attempt_count = |counter| format_quantity(job.counters.get(counter), "attempt");
    let launched_map_count = job.counters.get(Counter::TotalLaunchedMaps);
    let render_locality_tile = |counter: Counter, label| {
        let map_count = job.counters.get(counter);
        let percent = format!("{:.0}%", 100.0 * map_count as f64 / launched_map_count as f64);
        let value = if launched_map_count == 0 { "–" } else { &percent };
        render_tile(Severity::Neutral, label, value, &format_quantity(map_count, "map attempt"))
    };
    html! {
        dl.tiles {
            (render_tile(Severity::Neutral, "Duration", &text::format_duration(job.elapsed_s), &format!("on {}", format_quantity(job.threads, "thread"))))
            (render_tile(Severity::Neutral, "Maps", &format_count(job.get_map_count()), &format_attempt_count(Counter::TotalLaunchedMaps)))
            (render_tile(Severity::Neutral, "Reduces", &format_count(job.reducers), &format_attempt_count(Counter::TotalLaunchedReduces)))
            (render_locality_tile(Counter::DataLocalMaps, "Node-local"))
            (render_locality_tile(Counter::RackLocalMaps, "Rack-local"))
            (render_locality_tile(Counter::OtherLocalMaps, "Off-rack"))
        }
    }
}

fn render_configuration(job: &JobReport) -> Html {
    html! {
        section.card #configuration {
            h2 { "Configuration" }
            @if job.settings.is_empty() {
                p.note { "The job has no Hadoop settings." }
            } @else {
                (render_table(&[], html! {
                    @for (key, value) in &job.settings {
                        tr {
                            td.name { (text::render_name(key)) }
                            td.name { code { (text::render_name(value)) } }
                        }
                    }
                }))
            }
        }
    }
}
