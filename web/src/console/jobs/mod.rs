//! Finished jobs, from their reports in the file system: `/jobs/USER/JOB/ATTEMPT`.

mod attempts;
mod components;
mod job;
mod list;
mod timeline;

use super::layout::PageResult;
use super::page_request::{JOBS_ROOT, PageRequest};
use crate::error::HttpError;
use crate::request::resolve_path;

pub fn render_page(request: &PageRequest) -> PageResult {
    let path = resolve_path(JOBS_ROOT, &request.uri, &request.client)?;
    let PageRequest { console, client, .. } = request;
    let read_report = |user, id| {
        console.report_cache.get_report(client, &request.open_history(user)?.get_report_path(id))
    };
    match path.split_terminator('/').skip(1).collect::<Vec<_>>()[..] {
        [] => list::render_page(request),
        [user, id] => job::render_page(request, user, &path, &*read_report(user, id)?),
        [user, id, attempt] => {
            attempts::render_page(request, &path, &*read_report(user, id)?, attempt)
        }
        _ => Err(HttpError::not_found(format!("no job page at path {path:.200}"))),
    }
}
