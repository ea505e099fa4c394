//! Parses the output of Hadoop's Rumen: a job trace of concatenated JSON objects, and a topology,
//! which is a tree of racks and hosts.
//!
//! Rumen writes -1 for unknown values, and some versions escape the dots in names.

use std::collections::HashMap;
use std::io::BufRead;

use mini_dfs_scheduler::{HostId, Topology};
use serde::Deserialize;

use super::job::{Arrival, Input, Split};
use crate::scenario::MAX_JOBS;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct LoggedJob {
    #[serde(rename = "jobID")]
    id: String,
    submit_time: i64,
    queue: Option<String>,
    map_tasks: Vec<LoggedTask>,
    reduce_tasks: Option<Vec<LoggedTask>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LoggedTask {
    input_bytes: Option<i64>,
    attempts: Option<Vec<LoggedAttempt>>,
    preferred_locations: Option<Vec<Location>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LoggedAttempt {
    result: Option<AttemptResult>,
    host_name: Option<String>,
    start_time: Option<i64>,
    finish_time: Option<i64>,
    hdfs_bytes_read: Option<i64>,
    hdfs_bytes_written: Option<i64>,
    reduce_shuffle_bytes: Option<i64>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "UPPERCASE")]
enum AttemptResult {
    Success,
    Failed,
    Killed,
}

/// The path from the root of the network to a host.
#[derive(Deserialize)]
struct Location {
    layers: Vec<String>,
}

#[derive(Deserialize)]
struct Node {
    name: String,
    children: Option<Vec<Node>>,
}

/// The hosts parsed so far.
#[derive(Default)]
pub struct Hosts {
    pub topology: Topology,
    by_name: HashMap<String, HostId>,
}

impl Hosts {
    /// Parses a topology file.
    pub fn parse_topology(text: impl BufRead) -> Result<Self, String> {
        let root: Node = serde_json::from_reader(text).map_err(|error| error.to_string())?;
        let mut hosts = Self::default();
        hosts.add_children(&root, &mut Vec::new());
        if hosts.by_name.is_empty() {
            return Err("no hosts found; expected a tree of root, racks and hosts".into());
        }
        Ok(hosts)
    }

    fn add_children<'a>(&mut self, parent: &'a Node, path: &mut Vec<&'a str>) {
        for node in parent.children.iter().flatten() {
            path.push(&node.name);
            if node.children.as_ref().is_none_or(Vec::is_empty) {
                self.find_or_add(path);
            }
            self.add_children(node, path);
            path.pop();
        }
    }

    /// Returns the host that ends `path`, adding it if it is new and `path` includes a rack.
    fn find_or_add(&mut self, path: &[impl AsRef<str>]) -> Option<HostId> {
        let unescape_name = |layer: &str| layer.replace('\\', "");
        let (host, racks) = path.split_last()?;
        let name = unescape_name(host.as_ref());
        if !racks.is_empty() && !self.by_name.contains_key(&name) {
            let rack: String = racks.iter().flat_map(|layer| ["/", layer.as_ref()]).collect();
            self.by_name.insert(name.clone(), self.topology.add_host(&name, &unescape_name(&rack)));
        }
        self.by_name.get(&name).copied()
    }
}

/// Parses the jobs of a trace, and adds every host that it mentions to `hosts`.
pub fn parse_trace(text: impl BufRead, hosts: &mut Hosts) -> Result<Vec<Arrival>, String> {
    let mut jobs = Vec::new();
    for logged_job in serde_json::Deserializer::from_reader(text).into_iter::<LoggedJob>() {
        let add_context = |message| format!("job {} of the trace: {message}", jobs.len() + 1);
        let logged_job = logged_job.map_err(|error| add_context(error.to_string()))?;
        if logged_job.submit_time < 0 {
            return Err(add_context(format!("{:?} has no submitTime >= 0", logged_job.id)));
        }
        if jobs.len() == MAX_JOBS {
            return Err(add_context(format!("job count exceeds the limit of {MAX_JOBS}")));
        }
        jobs.push((logged_job.submit_time, convert_job(logged_job, hosts)));
    }
    let first_ms = jobs.iter().map(|job| job.0).min().unwrap_or(0);
    let set_time =
        |(at_ms, job): (i64, _)| Arrival { at_s: (at_ms - first_ms) as f64 / 1e3, ..job };
    Ok(jobs.into_iter().map(set_time).collect())
}

fn convert_job(logged_job: LoggedJob, hosts: &mut Hosts) -> Arrival {
    let (maps, reduces) = (logged_job.map_tasks, logged_job.reduce_tasks.unwrap_or_default());
    for attempt in maps.iter().chain(&reduces).flat_map(|task| task.attempts.iter().flatten()) {
        let path = attempt.host_name.iter().flat_map(|name| name.split('/'));
        hosts.find_or_add(&path.filter(|layer| !layer.is_empty()).collect::<Vec<_>>());
    }
    let lengths = impute_values(&maps, |task| {
        let bytes_read = task.get_success_field(|attempt| attempt.hdfs_bytes_read);
        bytes_read.or(to_non_negative(task.input_bytes))
    });
    let durations_ms = impute_values(&maps, |task| {
        task.get_success_field(|attempt| attempt.finish_time)?
            .checked_sub(task.get_success_field(|attempt| attempt.start_time)?)
    });
    let to_split = |(index, task): (usize, &LoggedTask)| {
        let mut replicas = Vec::new();
        for location in task.preferred_locations.iter().flatten() {
            let host = hosts.find_or_add(&location.layers);
            replicas.extend(host.filter(|host| !replicas.contains(host)));
        }
        let run_s = durations_ms[index].map(|ms| ms as f64 / 1e3);
        Split { bytes: lengths[index].unwrap_or(0), replicas, run_s }
    };
    let splits: Vec<Split> = maps.iter().enumerate().map(to_split).collect();
    let input = if splits.is_empty() { Input::File(0) } else { Input::Splits(splits) };
    let output_tasks = if reduces.is_empty() { &maps } else { &reduces };
    Arrival {
        queue: logged_job.queue,
        shuffle_bytes: sum_field(&reduces, |attempt| attempt.reduce_shuffle_bytes),
        output_bytes: sum_field(output_tasks, |attempt| attempt.hdfs_bytes_written),
        reduces: Some(reduces.len() as u32),
        ..Arrival::new(logged_job.id, 0.0, input)
    }
}

impl LoggedTask {
    /// Returns a field of the successful attempt, if there is one and the field is known.
    fn get_success_field(&self, value: fn(&LoggedAttempt) -> Option<i64>) -> Option<u64> {
        let mut attempts = self.attempts.iter().flatten();
        let success = attempts.find(|attempt| attempt.result == Some(AttemptResult::Success))?;
        to_non_negative(value(success))
    }
}

fn to_non_negative(value: Option<i64>) -> Option<u64> {
    value?.try_into().ok()
}

/// Returns a value per task. A task that never succeeded gets the mean of the other tasks.
fn impute_values(
    tasks: &[LoggedTask],
    value: impl Fn(&LoggedTask) -> Option<u64>,
) -> Vec<Option<u64>> {
    let values: Vec<Option<u64>> = tasks.iter().map(value).collect();
    let sum: u128 = values.iter().flatten().map(|&value| u128::from(value)).sum();
    let mean = sum.checked_div(values.iter().flatten().count() as u128);
    values.into_iter().map(|value| value.or(mean.map(|mean| mean as u64))).collect()
}

fn sum_field(tasks: &[LoggedTask], get_field: fn(&LoggedAttempt) -> Option<i64>) -> u64 {
    let values = impute_values(tasks, |task| task.get_success_field(get_field));
    values.into_iter().flatten().fold(0, u64::saturating_add)
}
