//! The jobs of every user whose history the requesting user may read, newest first.

use maud::{Html, html};
use mini_dfs_client::{Error, FileStatus};
use mini_dfs_mapreduce::History;

use super::components::render_status;
use crate::console::layout::*;
use crate::console::page_request::{JOBS_ROOT, PageRequest, USER_PARAM};
use crate::console::text;
use crate::error::{HttpError, HttpResult};

const PAGE_SIZE: usize = 50;
/// The maximum bytes of uncached reports parsed per request. Later requests parse the remainder.
const PARSE_BUDGET_BYTES: u64 = 128 << 20;

pub fn render_page(request: &PageRequest) -> PageResult {
    let history_root = History::resolve_root(&request.client, &request.console.settings)?;
    let directories = match request.client.list_status(&history_root) {
        Err(Error::NotFound(_)) => Vec::new(),
        result => result?,
    };
    let (mut jobs, mut private_users) = (Vec::new(), Vec::new());
    for user in directories.iter().filter(|entry| entry.is_dir).map(FileStatus::name) {
        match request.open_history(user)?.list_job_ids().map_err(HttpError::from) {
            Err(error) if error.is_access_denied() => private_users.push(user),
            ids => jobs.extend(ids?.into_iter().map(|id| (id, user))),
        }
    }
    jobs.sort_by(|a, b| b.cmp(a));
    let pagination = Pagination::from_request(request, PAGE_SIZE, jobs.len())?;
    let mut budget_bytes = PARSE_BUDGET_BYTES;
    let rows = html! { @for (id, user) in &jobs[pagination.rows.clone()] { (render_row(request, user, id, &mut budget_bytes)?) } };
    let headings = ["Name", "State", "Submitted", "#Duration", "#Maps", "#Reduces", "User", "Job"];
    let body = html! {
        .heading #jobs { h1 { "Jobs" } (pagination.render_pager(request, "jobs")) }
        @if !private_users.is_empty() {
            p.notice #private_users {
                "A job’s history is private to its user. Browse as: "
                @for user in private_users.iter().take(PAGE_SIZE) {
                    a.button href=(request.build_link_with(USER_PARAM, user)) { (text::render_name(user)) } " "
                }
            }
        }
        @if !jobs.is_empty() {
            .card { (render_table(&headings, rows)) }
        } @else if private_users.is_empty() {
            p.card.empty { "No job has finished here yet. Try " code { "mini-dfs run wordcount IN OUT" } "." }
        }
    };
    Ok(Page { title: "Jobs".into(), body })
}

fn render_row(
    request: &PageRequest,
    user: &str,
    id: &str,
    budget_bytes: &mut u64,
) -> HttpResult<Html> {
    let path = request.open_history(user)?.get_report_path(id);
    let link = request.build_link(JOBS_ROOT, &format!("/{user}/{id}"), &[]);
    Ok(html! {
        tr {
            @match request.console.report_cache.get_summary(&request.client, &path, budget_bytes) {
                Ok(Some(job)) => {
                    td.name { a href=(link) { (text::render_name(&job.name)) } }
                    td { (render_status(job.has_failed)) }
                    td.muted { (text::format_time(job.submitted_ms)) }
                    td.number { (text::format_duration(job.elapsed_s)) }
                    td.number { (text::format_count(job.map_count)) }
                    td.number { (text::format_count(job.reduce_count)) }
                }
                Ok(None) => td.muted colspan="6" { "A large report: open the job to read it." },
                Err(error) => td.name.muted colspan="6" { (text::render_name(error.message())) },
            }
            td { (text::render_name(user)) }
            td { a href=(link) { (text::render_name(id)) } }
        }
    })
}
