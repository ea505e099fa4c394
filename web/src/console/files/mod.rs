//! The file browser: a directory's entries, and a file's blocks and splits.

mod blocks;
mod components;
mod diagram;
mod directory;
mod file;
mod splits;

use mini_dfs_client::Error;

use super::layout::{Page, PageResult};
use super::page_request::{FILES_ROOT, PageRequest};
use crate::request::resolve_path;

pub fn render_page(request: &PageRequest) -> PageResult {
    let path = resolve_path(FILES_ROOT, &request.uri, &request.client)?;
    let status = request.client.status(&path)?.ok_or_else(|| Error::NotFound(path.clone()))?;
    let render_body = if status.is_dir { directory::render_body } else { file::render_body };
    Ok(Page { title: path, body: render_body(request, &status)? })
}
