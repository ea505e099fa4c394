//! A job's task attempts: their list, the logs of failed ones, and a page for each.

use maud::{Html, html};
use mini_dfs_client::path;
use mini_dfs_history::{Attempt, JobReport};
use mini_dfs_scheduler::TaskKind;

use super::components::{render_counters, render_status};
use crate::console::layout::*;
use crate::console::page_request::{JOBS_ROOT, PageRequest};
use crate::console::text::{self, format_count, format_duration, format_quantity};
use crate::error::{HttpError, HttpResult};

const PAGE_SIZE: usize = 100;
const MAX_SHOWN_FAILURES: usize = 10;

/// Returns the failure message, unless the attempt was killed because another one finished first.
pub fn get_failure(attempt: &Attempt) -> Option<&str> {
    attempt.failure.as_deref().filter(|_| !attempt.killed)
}

/// Formats the attempt's task as `map 3`.
pub fn format_task(attempt: &Attempt) -> String {
    format!("{} {}", if attempt.kind == TaskKind::Map { "map" } else { "reduce" }, attempt.task)
}

pub fn render_list(request: &PageRequest, job_path: &str, job: &JobReport) -> HttpResult<Html> {
    let pagination = Pagination::from_request(request, PAGE_SIZE, job.attempts.len())?;
    let rows = html! {
        @for attempt in &job.attempts[pagination.rows.clone()] {
            tr {
                td { (render_link(request, job_path, attempt)) }
                td { (render_state(attempt)) }
                td { (render_host(attempt)) }
                td { (format_locality(attempt)) }
                td.number { (format_duration(attempt.start_s)) }
                td.number { (format_duration(attempt.end_s - attempt.start_s)) }
                td.muted { (text::render_name(&attempt.id)) }
            }
        }
    };
    Ok(html! {
        section.card #attempts {
            .heading { h2 { "Attempts" } (pagination.render_pager(request, "attempts")) }
            (render_table(&["Task", "State", "Host", "Locality", "#Started", "#Duration", "Attempt"], rows))
        }
    })
}

pub fn render_failures(request: &PageRequest, job_path: &str, job: &JobReport) -> Html {
    let failed_attempts: Vec<_> =
        job.attempts.iter().filter(|attempt| get_failure(attempt).is_some()).collect();
    html! {
        @if !failed_attempts.is_empty() {
            section.card #failures {
                h2 { (format_quantity(failed_attempts.len(), "failed attempt")) }
                @for (index, attempt) in failed_attempts.iter().take(MAX_SHOWN_FAILURES).enumerate() {
                    details open[index == 0] {
                        summary { (render_link(request, job_path, attempt)) " on " (render_host(attempt)) ", at " (format_duration(attempt.end_s)) }
                        (render_log(attempt))
                    }
                }
                @if failed_attempts.len() > MAX_SHOWN_FAILURES {
                    p.note { "The other " (format_count(failed_attempts.len() - MAX_SHOWN_FAILURES)) " are in the list of attempts." }
                }
            }
        }
    }
}

/// Renders the page of attempt `id`. `url_path` is the page's path under [`JOBS_ROOT`].
pub fn render_page(request: &PageRequest, url_path: &str, job: &JobReport, id: &str) -> PageResult {
    let attempt = job.attempts.iter().find(|attempt| attempt.id == id);
    let not_found = || HttpError::not_found(format!("{} has no attempt {id}", job.id));
    let attempt = attempt.ok_or_else(not_found)?;
    let split =
        job.iter_splits().find(|(task, _)| attempt.kind == TaskKind::Map && *task == attempt.task);
    let mut counter_rows = attempt.counters.to_rows();
    counter_rows.retain(|&(_, _, value)| value != 0);
    let body = html! {
        .heading {
            h1.breadcrumbs {
                a href=(request.build_link(JOBS_ROOT, "", &[])) { "Jobs" } span { " / " }
                a href=(request.build_link(JOBS_ROOT, path::parent(url_path).unwrap_or_default(), &[])) { (text::render_name(&job.name)) }
                span { " / " } (format_task(attempt))
            }
            (render_state(attempt))
        }
        dl.properties {
            (render_property("Attempt", text::render_name(id)))
            (render_property("Host", render_host(attempt)))
            @if attempt.locality.is_some() { (render_property("Locality", format_locality(attempt))) }
            (render_property("Duration", format_duration(attempt.end_s - attempt.start_s)))
            @if let Some((_, split)) = split.filter(|(_, split)| !split.path.is_empty()) {
                (render_property("Split", html! { (text::format_bytes(split.length)) " of " (text::render_name(&split.path)) " from byte " (format_count(split.start)) }))
            }
            @if let Some(status) = &attempt.status { (render_property("Last status", text::render_name(status))) }
        }
        section.card #log { h2 { "Log" } (render_log(attempt)) }
        @if !counter_rows.is_empty() { (render_counters(&counter_rows)) }
    };
    Ok(Page { title: id.to_owned(), body })
}

fn render_link(request: &PageRequest, job_path: &str, attempt: &Attempt) -> Html {
    let path = path::join(job_path, &attempt.id);
    html! { a href=(request.build_link(JOBS_ROOT, &path, &[])) { (format_task(attempt)) } }
}

fn render_state(attempt: &Attempt) -> Html {
    match attempt.killed {
        true => render_badge(Severity::Neutral, "killed"),
        false => render_status(attempt.failure.is_some()),
    }
}

fn render_host(attempt: &Attempt) -> Html {
    html! { span.muted { (text::render_name(&attempt.host.rack)) } " " (text::render_name(&attempt.host.name)) }
}

fn format_locality(attempt: &Attempt) -> String {
    attempt.locality.map_or("–".into(), |locality| locality.to_string())
}

fn render_log(attempt: &Attempt) -> Html {
    // After its first line, a command's failure message repeats the end of its log.
    let cause = get_failure(attempt).map(|cause| match attempt.log.is_empty() {
        true => cause,
        false => cause.lines().next().unwrap_or_default(),
    });
    html! {
        @if let Some(cause) = cause { pre.notice.error { (cause) } }
        @if attempt.log.is_empty() { p.note { "The attempt wrote nothing to stderr." } } @else { pre.log { (attempt.log) } }
    }
}
