//! The state of one command: its file systems, path expansion, output and failure status.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Result, bail, ensure};
use mini_dfs_client::local::{self, LocalFileSystem};
use mini_dfs_client::{Endpoint, Error, FileStatus, Settings, glob};
use mini_dfs_protocol::lock;

use super::path_data::{ExistingPath, PathData, SharedFs};
use crate::commands::stderr::print_diagnostic;
use crate::commands::target::{self, Target};
use crate::commands::uri::{extract_path, is_default_fs, is_local, parse_namenode, split_uri};

const OUTPUT_BUFFER_BYTES: usize = 64 << 10;

/// An error that stops the command, instead of only its current path.
#[derive(Debug, thiserror::Error)]
pub enum FatalError {
    #[error("{0}")]
    Usage(String),
    #[error("Unable to write to output stream: {0}")]
    Output(io::Error),
}

pub fn usage_error(message: impl Into<String>) -> anyhow::Error {
    FatalError::Usage(message.into()).into()
}

/// Like `anyhow::ensure!`, but returns a [`FatalError::Usage`].
macro_rules! ensure_usage {
    ($condition:expr, $($message:tt)+) => {
        anyhow::ensure!($condition, $crate::commands::shell::session::usage_error(format!($($message)+)))
    };
}
pub(crate) use ensure_usage;

pub struct Session {
    pub settings: Settings,
    command_name: &'static str,
    target: Target,
    /// The file systems, keyed by namenode endpoint. The key `None` is the embedded cluster.
    file_systems: Mutex<HashMap<Option<Endpoint>, SharedFs>>,
    /// Buffered standard output. It bypasses `io::Stdout`, which scans every write for a newline.
    stdout: Mutex<BufWriter<File>>,
    has_failed: AtomicBool,
}

impl Session {
    pub fn new(command_name: &'static str, target: Target) -> io::Result<Self> {
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        Ok(Self {
            settings: target.merge_settings(),
            command_name,
            target,
            file_systems: Mutex::default(),
            stdout: Mutex::new(BufWriter::with_capacity(OUTPUT_BUFFER_BYTES, stdout)),
            has_failed: AtomicBool::new(false),
        })
    }

    /// Returns the exit code for a command's `result`. Returns an error only for a usage error.
    pub fn finish(self, result: Result<()>) -> Result<ExitCode> {
        let flush_result = self.flush();
        if let Err(error) = result.and(flush_result) {
            match error.downcast_ref() {
                Some(FatalError::Usage(_)) => return Err(error),
                // The reader closed the pipe early, as `head` does.
                Some(FatalError::Output(cause)) if cause.kind() == io::ErrorKind::BrokenPipe => {}
                _ => self.report_error(error),
            }
        }
        if self.has_failed() {
            return Ok(ExitCode::FAILURE);
        }
        target::warn_unused_settings(&self.settings);
        Ok(ExitCode::SUCCESS)
    }

    pub fn stdout(&self) -> MutexGuard<'_, BufWriter<File>> {
        lock(&self.stdout)
    }

    /// Prints a line of the command's output.
    pub fn print(&self, line: impl Display) -> Result<()> {
        Ok(writeln!(self.stdout(), "{line}").map_err(FatalError::Output)?)
    }

    pub fn flush(&self) -> Result<()> {
        Ok(self.stdout().flush().map_err(FatalError::Output)?)
    }

    /// Prints `text` unbuffered. Ignores errors, so that the command continues if stdout is closed.
    pub fn print_unbuffered(&self, text: impl Display) {
        let _ = self.flush();
        let _ = self.stdout().get_mut().write_all(text.to_string().as_bytes());
    }

    /// Flushes stdout, then prints `line` on stderr.
    pub fn log(&self, line: impl Display) {
        let _ = self.flush();
        print_diagnostic(line);
    }

    pub fn warn(&self, message: impl Display) {
        self.log(format_args!("{}: {message}", self.command_name));
    }

    /// Makes the command exit with 1.
    pub fn mark_failed(&self) {
        self.has_failed.store(true, Ordering::Relaxed);
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::Relaxed)
    }

    pub fn report_error(&self, error: impl Into<anyhow::Error>) {
        self.mark_failed();
        let message = format!("{:#}", error.into());
        self.warn(message.lines().next().unwrap_or_default());
    }

    /// Reports an error in `result`, so that the command can continue. Returns only a
    /// [`FatalError`].
    pub fn report_nonfatal(&self, result: Result<()>) -> Result<()> {
        match result {
            Err(error) if error.is::<FatalError>() => return Err(error),
            Err(error) => self.report_error(error),
            Ok(()) => {}
        }
        Ok(())
    }

    /// Returns the file system of `argument`.
    pub fn get_file_system(&self, argument: &str) -> Result<SharedFs> {
        let is_empty = local::strip_scheme(argument).unwrap_or(argument).is_empty();
        ensure!(!is_empty, usage_error(Error::EmptyPath.to_string()));
        let (prefix, _) = split_uri(argument);
        let default = self.target.resolve_default_fs(&self.settings);
        let uri = if is_default_fs(prefix) { default.as_deref() } else { Some(prefix) };
        let namenode = match uri {
            None => None,
            Some(uri) if is_local(uri) => {
                ensure!(!prefix.starts_with("hdfs:"), "Incomplete HDFS URI, no host: {argument}");
                return Ok(Arc::new(LocalFileSystem::GUARDED));
            }
            Some(uri) => match uri.split_once("://") {
                Some((scheme, _)) if !scheme.eq_ignore_ascii_case("hdfs") => {
                    bail!("No FileSystem for scheme \"{scheme}\"")
                }
                _ => Some(parse_namenode(uri)?),
            },
        };
        let mut file_systems = lock(&self.file_systems);
        if !file_systems.contains_key(&namenode) {
            let client = target::connect_to(namenode.clone(), &self.settings)?;
            file_systems.insert(namenode.clone(), Arc::new(client));
        }
        Ok(file_systems[&namenode].clone())
    }

    /// Looks up `argument` without glob expansion.
    pub fn look_up_path(&self, argument: &str) -> Result<PathData> {
        let fs = self.get_file_system(argument)?;
        PathData::look_up(fs, argument.to_owned(), extract_path(argument))
    }

    /// Like [`look_up_path`](Self::look_up_path), but `argument` is a local path unless it is a
    /// URI.
    pub fn look_up_local_path(&self, argument: &str) -> Result<PathData> {
        match split_uri(argument) {
            ("", path) if !path.is_empty() => {
                PathData::look_up(Arc::new(LocalFileSystem::GUARDED), path.to_owned(), path)
            }
            _ => self.look_up_path(argument),
        }
    }

    /// Returns the matches of a glob. A literal path gives one result, even if it does not exist.
    pub fn expand_glob(&self, argument: &str) -> Result<Vec<PathData>> {
        let fs = self.get_file_system(argument)?;
        let matched_paths = match glob::parse_literal(extract_path(argument)) {
            None => glob::find_matches(&*fs, extract_path(argument))?,
            Some(path) => {
                let display_path = glob::parse_literal(argument).unwrap_or_else(|| argument.into());
                match PathData::look_up(fs.clone(), display_path, &path)? {
                    PathData { status: Some(status), .. } => vec![status],
                    missing => return Ok(vec![missing]),
                }
            }
        };
        let to_path_data = |status: FileStatus| {
            let display_path = format_display_path(&fs, argument, &status.path)?;
            Ok(ExistingPath { fs: fs.clone(), display_path, status }.into())
        };
        matched_paths.into_iter().map(to_path_data).collect()
    }

    /// Expands all `arguments` in order, and reports each glob that has no match.
    pub fn expand_arguments(&self, arguments: &[String]) -> Result<Vec<PathData>> {
        self.collect_paths(arguments, |argument| {
            let matched_paths = self.expand_glob(argument)?;
            ensure!(!matched_paths.is_empty(), Error::NotFound(argument.to_owned()));
            Ok(matched_paths)
        })
    }

    /// Concatenates the paths that `expand_argument` returns for each argument, and reports its
    /// errors.
    pub fn collect_paths(
        &self,
        arguments: &[String],
        expand_argument: impl Fn(&str) -> Result<Vec<PathData>>,
    ) -> Result<Vec<PathData>> {
        let mut paths = Vec::new();
        for argument in arguments {
            self.report_nonfatal(expand_argument(argument).map(|matched| paths.extend(matched)))?;
        }
        Ok(paths)
    }

    /// Calls `visit_path` for each path that `arguments` expand to, whether or not it exists.
    pub fn for_each_path(
        &self,
        arguments: &[String],
        mut visit_path: impl FnMut(PathData) -> Result<()>,
    ) -> Result<()> {
        let paths = self.expand_arguments(arguments)?;
        paths.into_iter().try_for_each(|path_data| self.report_nonfatal(visit_path(path_data)))
    }

    /// Calls `visit_item` for each path that `arguments` expand to, and reports those that do not
    /// exist.
    pub fn for_each_item(
        &self,
        arguments: &[String],
        mut visit_item: impl FnMut(&ExistingPath) -> Result<()>,
    ) -> Result<()> {
        self.for_each_path(arguments, |path_data| visit_item(&path_data.into_item()?))
    }

    /// Like [`for_each_item`](Self::for_each_item) and, if `recursive`, visits descendants in
    /// preorder.
    pub fn walk_arguments(
        &self,
        arguments: &[String],
        recursive: bool,
        mut visit_item: impl FnMut(&ExistingPath) -> Result<()>,
    ) -> Result<()> {
        self.for_each_item(arguments, |item| match recursive {
            true => self.walk_tree(item, &|_| true, &mut visit_item),
            false => visit_item(item),
        })
    }

    /// Visits `item`, then those of its descendants that pass `filter`, in preorder.
    pub fn walk_tree(
        &self,
        item: &ExistingPath,
        filter: &impl Fn(&ExistingPath) -> bool,
        visit_item: &mut impl FnMut(&ExistingPath) -> Result<()>,
    ) -> Result<()> {
        visit_item(item)?;
        if item.status.is_dir {
            for child in self.list_children(item)?.into_iter().filter(filter) {
                self.report_nonfatal(self.walk_tree(&child, filter, visit_item))?;
            }
        }
        Ok(())
    }

    /// Lists `directory` in the byte order of the names, and reports each unreadable entry.
    pub fn list_directory(&self, fs: &SharedFs, directory: &str) -> Result<Vec<FileStatus>> {
        let entries = fs.list_directory(directory)?.into_iter();
        let report_error = |error| self.report_error(error);
        Ok(entries.filter_map(|entry| entry.map_err(report_error).ok()).collect())
    }

    pub fn list_children(&self, directory: &ExistingPath) -> Result<Vec<ExistingPath>> {
        let entries = self.list_directory(&directory.fs, directory.path())?;
        Ok(entries.into_iter().map(|status| directory.to_child(status)).collect())
    }
}

/// Formats `path` in the same form as `argument`: a URI, an absolute path or a relative path.
fn format_display_path(fs: &SharedFs, argument: &str, path: &str) -> Result<String> {
    Ok(match split_uri(argument) {
        ("", typed) if !typed.starts_with('/') => relativize_path(&fs.resolve_path(".")?, path),
        (scheme @ ("file:" | "hdfs:"), _) => format!("{scheme}//{path}"),
        (uri, _) => format!("{uri}{path}"),
    })
}

fn relativize_path(base: &str, path: &str) -> String {
    let [base, path] = [base, path]
        .map(|text| text.split('/').filter(|name| !name.is_empty()).collect::<Vec<_>>());
    let common_count = base.iter().zip(&path).take_while(|(left, right)| left == right).count();
    let names = [&vec![".."; base.len() - common_count], &path[common_count..]].concat();
    if names.is_empty() { ".".to_owned() } else { names.join("/") }
}
