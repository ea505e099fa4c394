//! Reads a scenario file into an [`Experiment`].
//!
//! The file is kept as a tree of TOML values with source spans. Cases, sweeps and overrides edit
//! copies of that tree, so any setting can be swept, and an error always points to the text that
//! supplied the value.

use std::collections::HashMap;
use std::io::Read;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mini_dfs_history::JobReport;
use mini_dfs_scheduler::policy;
use serde::Deserialize;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::sweep::{Axis, HEADER_KEYS, expand_point, parse_axis, take_axes};
use super::tree::{self, SourceError, Value};
use super::{BUILT_IN_SCENARIOS, Experiment, MAX_RUNS};
use crate::point::Point;
use crate::scenario::{Scenario, WorkloadSource};
use crate::text;
use crate::workload::{Trace, TraceError, Workload};

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
struct Header {
    title: Option<String>,
    description: Option<String>,
    policies: Option<Vec<String>>,
    seed: Option<u64>,
    seeds: Option<NonZeroU32>,
}

/// An error in loading a scenario.
#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    /// The file or an override is invalid.
    #[error("{location}: {message}")]
    Scenario {
        /// The file name, with the line and column if known, or the override.
        location: String,
        /// The description of the error.
        message: String,
    },
    /// A trace that the scenario refers to is invalid.
    #[error(transparent)]
    Trace(#[from] TraceError),
}

/// A scenario's source text and its overrides. The default is an empty file.
#[derive(Clone, Debug, Default)]
pub struct ScenarioFile {
    name: Option<String>,
    text: String,
    directory: PathBuf,
    overrides: Vec<(String, String)>,
    traces: TraceCache,
}

/// The traces already read, keyed by their trace, topology and history paths.
#[derive(Clone, Debug, Default)]
struct TraceCache(HashMap<[Option<PathBuf>; 3], Arc<Trace>>);

impl TraceCache {
    fn get_or_read(&mut self, source: &WorkloadSource) -> Result<Option<Arc<Trace>>, TraceError> {
        let paths = [&source.trace, &source.topology, &source.history].map(Clone::clone);
        let trace = match (self.0.get(&paths), &source.trace, &source.history) {
            (Some(cached), ..) => return Ok(Some(Arc::clone(cached))),
            (None, Some(path), _) => Trace::read_trace(path, source.topology.as_deref())?,
            (None, None, Some(path)) => Trace::read_history(path)?,
            (None, None, None) => return Ok(None),
        };
        Ok(Some(Arc::clone(self.0.entry(paths).or_insert(Arc::new(trace)))))
    }
}

impl ScenarioFile {
    /// Creates a scenario from TOML `text`. Errors refer to it as `name`.
    pub fn new(name: &str, text: &str) -> Self {
        Self { name: Some(name.to_owned()), text: text.to_owned(), ..Self::default() }
    }

    /// Returns the scenario `name` from [`BUILT_IN_SCENARIOS`].
    pub fn from_built_in(name: &str) -> Option<Self> {
        let (_, text) = BUILT_IN_SCENARIOS.iter().find(|entry| entry.0 == name)?;
        Some(Self::new(name, text))
    }

    /// Reads the file at `path`. Relative paths in it are resolved against its directory.
    pub fn from_file(path: &Path) -> Result<Self, LoadError> {
        let name = path.display().to_string();
        let to_error = |message| LoadError::Scenario { location: name.clone(), message };
        let mut text = String::new();
        text::open_text(path)
            .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_string(&mut text))
            .map_err(|error| to_error(error.to_string()))?;
        if text.len() as u64 > MAX_FILE_BYTES {
            return Err(to_error(format!("file size exceeds the limit of {MAX_FILE_BYTES} bytes")));
        }
        let directory = path.parent().unwrap_or(path).to_owned();
        Ok(Self { name: Some(name), text, directory, ..Self::default() })
    }

    /// Overrides setting `key`, such as `network.nic`, and cancels any sweep of it. A `value` that
    /// is not valid TOML is taken as a string, so `10Gbit` needs no quotes. A key such as
    /// `sweep.network.nic` adds a sweep over comma-separated values.
    pub fn set(&mut self, key: &str, value: &str) -> &mut Self {
        self.overrides.push((key.trim().to_owned(), value.trim().to_owned()));
        self
    }

    /// Overrides setting `key` with a string, even if `text` looks like a number or an array.
    pub fn set_text(&mut self, key: &str, text: &str) -> &mut Self {
        // TOML's escape sequences are a superset of JSON's.
        self.set(key, &serde_json::Value::from(text).to_string())
    }

    /// Uses a finished `job` as the workload, as `workload.history` does with a file.
    pub fn replay_job(&mut self, job: &JobReport) -> Result<&mut Self, LoadError> {
        let to_error = |message| LoadError::Scenario { location: job.id.clone(), message };
        let trace = Arc::new(Trace::from_job(job).map_err(to_error)?);
        self.traces.0.insert([None, None, Some(job.id.clone().into())], trace);
        Ok(self.set_text("workload.history", &job.id))
    }

    /// Expands the sweeps, reads the traces, and validates every point.
    pub fn experiment(&self) -> Result<Experiment, LoadError> {
        let locate_error = |error| self.locate_error(error);
        let parsed = DeTable::parse(&self.text).map_err(|error| self.quote_line(error.into()))?;
        let mut root = Value::new(0..0, DeValue::Table(parsed.into_inner()));
        let mut axes = take_axes(&mut root).map_err(locate_error)?;
        let overrides = self.apply_overrides(&mut root, &mut axes).map_err(locate_error)?;
        let header: Header = decode_tree(root.clone()).map_err(locate_error)?;
        for key in HEADER_KEYS {
            tree::remove_key(&mut root, key);
        }

        let (first_seed, seeds) = (header.seed.unwrap_or(1), header.seeds.map_or(1, u32::from));
        let axis_sizes = axes.iter().map(|axis| axis.choices.len());
        let point_count = axis_sizes.fold(1, usize::saturating_mul);
        if point_count.saturating_mul(seeds as usize) > MAX_RUNS {
            let message = format!(
                "{point_count} sweep points with {seeds} seeds exceed the limit of {MAX_RUNS} runs"
            );
            return Err(locate_error(SourceError { offset: None, message }));
        }
        let mut traces = self.traces.clone();
        let load_point = |index| {
            let (labels, tree) =
                expand_point(&root, &axes, &overrides, index).map_err(locate_error)?;
            self.build_point(labels, &tree, first_seed, &mut traces)
        };
        Ok(Experiment {
            points: (0..point_count).map(load_point).collect::<Result<_, _>>()?,
            title: header.title.unwrap_or_else(|| "Locality scheduling experiment".into()),
            description: header.description.unwrap_or_default().trim().to_owned(),
            policies: header.policies.unwrap_or_else(|| policy::NAMES.map(String::from).into()),
            seeds: (0..seeds).map(|number| first_seed.wrapping_add(number.into())).collect(),
            axes: axes.into_iter().map(|axis| axis.key.unwrap_or_else(|| "case".into())).collect(),
            custom_policies: Vec::new(),
        })
    }

    /// Applies sweep and header overrides. Returns the other overrides, to apply after each case.
    fn apply_overrides<'a>(
        &'a self,
        root: &mut Value<'a>,
        axes: &mut Vec<Axis<'a>>,
    ) -> Result<Vec<(&'a str, Value<'a>)>, SourceError> {
        let mut settings = Vec::new();
        for (index, (key, text)) in self.overrides.iter().enumerate() {
            // An offset past the end of the text identifies an override.
            let offset = self.text.len() + 1 + index;
            let swept_key = key.strip_prefix("sweep.");
            let parse = if swept_key.is_some() { tree::parse_list } else { tree::parse_value };
            let value = parse(text, offset);
            axes.retain(|axis| axis.key.as_deref() != swept_key.or(Some(key)));
            match swept_key {
                Some(key) => axes.push(parse_axis(key.to_owned(), &value)?),
                None if HEADER_KEYS.contains(&key.as_str()) => tree::set_key(root, key, value)?,
                None => settings.push((key.as_str(), value)),
            }
        }
        Ok(settings)
    }

    fn build_point(
        &self,
        labels: Vec<String>,
        tree: &Value<'_>,
        seed: u64,
        traces: &mut TraceCache,
    ) -> Result<Point, LoadError> {
        let mut scenario = decode_scenario(tree).map_err(|error| self.locate_error(error))?;
        let source = &mut scenario.workload;
        for (key, path) in [
            ("workload.trace", &mut source.trace),
            ("workload.topology", &mut source.topology),
            ("workload.history", &mut source.history),
        ] {
            if tree::find_offset(tree, key).is_some_and(|at| at <= self.text.len()) {
                *path = path.take().map(|path| self.directory.join(path));
            }
        }
        let trace = traces.get_or_read(source)?;
        if let Some(machine) = trace.as_ref().and_then(|trace| trace.machine.as_ref()) {
            machine.apply_defaults(&mut scenario, |key| tree::find_offset(tree, key).is_some());
        }
        Workload::new(&scenario, trace.as_deref(), seed).map_err(|error| {
            let offset = tree::find_offset(tree, &error.key);
            self.locate_error(SourceError { offset, message: error.to_string() })
        })?;
        Ok(Point { labels, scenario, trace })
    }

    /// Locates the error and quotes its line, escaping invisible characters such as no-break
    /// spaces.
    fn quote_line(&self, mut error: SourceError) -> LoadError {
        let before = error.offset.and_then(|offset| self.text.get(..offset));
        let line = before.and_then(|before| self.text.lines().nth(before.matches('\n').count()));
        error.message.extend(line.map(|line| format!(", in {:?}", format!("{line:.80}"))));
        self.locate_error(error)
    }

    fn locate_error(&self, SourceError { offset, message }: SourceError) -> LoadError {
        let name = self.name.as_deref().unwrap_or("the default scenario");
        let location = match offset.map(|offset| (offset, self.text.get(..offset))) {
            None => name.to_owned(),
            Some((_, Some(preceding_text))) => {
                let column = preceding_text.chars().rev().take_while(|&c| c != '\n').count() + 1;
                format!("{name}:{}:{column}", preceding_text.matches('\n').count() + 1)
            }
            Some((offset, None)) => {
                let index = offset.checked_sub(self.text.len() + 1);
                let setting = index.and_then(|index| self.overrides.get(index));
                setting.map_or(name.to_owned(), |(key, value)| format!("{key}={value}"))
            }
        };
        LoadError::Scenario { location, message }
    }
}

fn decode_tree<'a, T: Deserialize<'a>>(tree: Value<'a>) -> Result<T, SourceError> {
    Ok(T::deserialize(ValueDeserializer::from(tree))?)
}

/// Decodes `tree`. For an unknown top-level key, serde's error lists only the fields of
/// [`Scenario`], so this function adds the keys that were removed from `tree` earlier.
fn decode_scenario(tree: &Value<'_>) -> Result<Scenario, SourceError> {
    decode_tree(tree.clone()).map_err(|mut error| {
        let fields = serde_json::json!(Scenario::default());
        let keys = tree.get_ref().as_table().into_iter().flat_map(DeTable::keys);
        let mut unknown_keys = keys.filter(|key| fields.get(&**key.get_ref()).is_none());
        if unknown_keys.any(|key| Some(key.span().start) == error.offset) {
            let removed_keys = HEADER_KEYS.iter().chain(&["sweep", "cases"]);
            error.message.extend(removed_keys.map(|key| format!(", `{key}`")));
        }
        error
    })
}
