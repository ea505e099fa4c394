//! Reads recorded workloads: SWIM and Rumen traces, and the histories of mini-dfs jobs.

use std::io::{self, BufRead};
use std::path::{Path, PathBuf};

use mini_dfs_history::JobReport;
use mini_dfs_scheduler::Topology;

use super::history::{self, Machine};
use super::job::{Arrival, Input};
use super::{rumen, swim};
use crate::text;

/// Recorded jobs, read once and shared by all runs.
#[derive(Clone, Debug)]
pub struct Trace {
    /// The jobs, in any order.
    pub jobs: Vec<Arrival>,
    /// The topology that the splits' replicas refer to, if one was recorded.
    pub topology: Option<Topology>,
    /// The machine that ran the job, if this is one job's history.
    pub machine: Option<Machine>,
}

/// An unreadable or invalid trace or topology file.
#[derive(Debug, thiserror::Error)]
#[error("{}: {message}", path.display())]
pub struct TraceError {
    path: PathBuf,
    message: String,
}

impl Trace {
    /// Reads a SWIM or Rumen trace, plain or gzip, with its Rumen topology if there is one.
    pub fn read_trace(path: &Path, topology: Option<&Path>) -> Result<Self, TraceError> {
        let mut hosts = match topology {
            Some(path) => read_file(path, |text| rumen::Hosts::parse_topology(text))?,
            None => rumen::Hosts::default(),
        };
        let jobs = read_file(path, |text| {
            let jobs = match is_json(text).map_err(|error| error.to_string())? {
                true => rumen::parse_trace(text, &mut hosts)?,
                false => swim::parse_trace(text)?,
            };
            let no_jobs_message = "no jobs found; expected a SWIM or Rumen trace";
            if jobs.is_empty() { Err(no_jobs_message.into()) } else { Ok(jobs) }
        })?;
        let has_replicas = jobs.iter().any(|job| match &job.input {
            Input::Splits(splits) => splits.iter().any(|split| !split.replicas.is_empty()),
            Input::File(_) => false,
        });
        let topology = (has_replicas || topology.is_some()).then_some(hosts.topology);
        Ok(Self { jobs, topology, machine: None })
    }

    /// Reads the history file of a mini-dfs job.
    pub fn read_history(path: &Path) -> Result<Self, TraceError> {
        read_file(path, |text| {
            let mut json = Vec::new();
            text.read_to_end(&mut json).map_err(|error| error.to_string())?;
            let add_context = |error| format!("not a mini-dfs job history: {error}");
            Self::from_job(&JobReport::from_json(&json).map_err(add_context)?)
        })
    }

    /// Converts the `report` of a mini-dfs job. Returns an error if it cannot be replayed.
    pub fn from_job(report: &JobReport) -> Result<Self, String> {
        let (job, machine) = history::extract_job(report)?;
        Ok(Self { jobs: vec![job], topology: None, machine: Some(machine) })
    }
}

fn read_file<T>(
    path: &Path,
    parse_text: impl FnOnce(&mut dyn BufRead) -> Result<T, String>,
) -> Result<T, TraceError> {
    let text = text::open_text(path).map_err(|error| error.to_string());
    text.and_then(|mut text| parse_text(&mut text))
        .map_err(|message| TraceError { path: path.into(), message })
}

fn is_json(text: &mut dyn BufRead) -> io::Result<bool> {
    Ok(matches!(text.fill_buf()?.trim_ascii_start().first(), Some(b'{' | b'[')))
}
