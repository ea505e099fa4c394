//! Converts the history of a finished mini-dfs job into a workload: its splits, times and sizes.

use mini_dfs_history::{Counter, Counters, JobReport};
use mini_dfs_scheduler::TaskKind;
use mini_dfs_scheduler::splits::MAX_SPLITS;

use super::job::{Arrival, Input, Split};
use crate::scenario::Scenario;
use crate::units::{Fraction, Rate, Seconds};

/// A disk rate that never limits a task, because the recorded times include the real disk.
const UNLIMITED: Rate = Rate(1e15);

/// The parameters of the machine that ran a job, derived from its history.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    thread_count: u32,
    /// The time before the first task and after the last.
    overhead: Seconds,
    reduce_rate: Option<Rate>,
}

/// Extracts the job and its machine from `report`.
pub fn extract_job(report: &JobReport) -> Result<(Arrival, Machine), String> {
    if let Some(failure) = &report.failure {
        return Err(format!("cannot replay failed job {}: {failure}", report.id));
    }
    if report.attempts.is_empty() {
        return Err(format!("cannot replay job {}: no task attempts are recorded", report.id));
    }
    let mut splits = list_splits(report)?;
    let count_reduce_bytes = |counters: &Counters| {
        counters.get(Counter::ReduceShuffleBytes).max(counters.get(Counter::BytesWritten)) as f64
    };
    let (mut reduce_bytes, mut reduce_s) = (0.0, 0.0);
    for attempt in report.attempts.iter().filter(|attempt| attempt.failure.is_none()) {
        let run_time_s = attempt.end_s - attempt.start_s;
        if !(0.0..=Seconds::MAX.0).contains(&run_time_s) {
            let (id, max_s) = (&attempt.id, Seconds::MAX.0);
            return Err(format!("{id} has a run time of {run_time_s} s, expected 0 to {max_s} s"));
        }
        if attempt.kind == TaskKind::Reduce {
            reduce_bytes += count_reduce_bytes(&attempt.counters);
            reduce_s += run_time_s;
        } else {
            let split = splits.get_mut(attempt.task as usize);
            split.ok_or_else(|| format!("{} has no split", attempt.id))?.run_s = Some(run_time_s);
        }
    }
    let omitted_s = report.omissions.as_ref().map_or(0.0, |omissions| omissions.reduce_seconds);
    if omitted_s > 0.0 {
        reduce_bytes = count_reduce_bytes(&report.counters);
        reduce_s += omitted_s;
    }

    let task_span_s = report.get_task_span_s();
    let machine = Machine {
        thread_count: u32::try_from(report.threads).unwrap_or(u32::MAX),
        overhead: Seconds((report.elapsed_s - task_span_s).clamp(0.0, Seconds::MAX.0)),
        reduce_rate: Some(reduce_bytes / reduce_s).filter(|rate| rate.is_normal()).map(Rate),
    };
    let input = if splits.is_empty() { Input::File(0) } else { Input::Splits(splits) };
    let job = Arrival {
        shuffle_bytes: report.counters.get(Counter::ReduceShuffleBytes),
        output_bytes: report.counters.get(Counter::BytesWritten),
        reduces: Some(report.reducers),
        ..Arrival::new(report.id.clone(), 0.0, input)
    };
    Ok((job, machine))
}

/// Returns one split per map. Maps that the history omits get their mean size and run time.
fn list_splits(report: &JobReport) -> Result<Vec<Split>, String> {
    let map_count = report.get_map_count();
    if map_count > MAX_SPLITS {
        return Err(format!("map count {map_count} exceeds the limit of {MAX_SPLITS}"));
    }
    let mut mean_split = Split { bytes: 0, replicas: Vec::new(), run_s: None };
    if let Some(omissions) = report.omissions.as_ref().filter(|omissions| omissions.map_count > 0) {
        let run_s = omissions.map_seconds / f64::from(omissions.map_count);
        if !(0.0..=Seconds::MAX.0).contains(&run_s) {
            let max_s = Seconds::MAX.0;
            return Err(format!("omitted map mean run time is {run_s} s, expected 0 to {max_s} s"));
        }
        mean_split.bytes = omissions.map_bytes / u64::from(omissions.map_count);
        mean_split.run_s = Some(run_s);
    }
    let mut splits = vec![mean_split; map_count];
    for (task, recorded_split) in report.iter_splits() {
        let format_error = || format!("split {task} is out of range for {map_count} maps");
        let split = splits.get_mut(task as usize).ok_or_else(format_error)?;
        *split = Split { bytes: recorded_split.length, replicas: Vec::new(), run_s: None };
    }
    Ok(splits)
}

impl Machine {
    /// Configures `scenario` like the mini-dfs job engine, except for keys that satisfy `is_set`.
    ///
    /// If no cluster size is set, the cluster is this machine: one host with a slot per thread.
    pub(crate) fn apply_defaults(&self, scenario: &mut Scenario, is_set: impl Fn(&str) -> bool) {
        macro_rules! set_defaults {
            ($($table:ident.$key:ident = $value:expr;)*) => {$(
                if !is_set(concat!(stringify!($table), ".", stringify!($key))) {
                    scenario.$table.$key = $value;
                }
            )*};
        }
        set_defaults! {
            cluster.heartbeat = Seconds(0.0);
            scheduler.slow_start = Fraction(1.0);
            tasks.job_overhead = self.overhead;
            tasks.startup = Seconds(0.0);
            tasks.variation = Fraction(0.0);
            tasks.reduce_rate = self.reduce_rate.unwrap_or(scenario.tasks.reduce_rate);
        }
        if scenario.cluster.nodes.or(scenario.cluster.racks).is_none() {
            set_defaults! {
                cluster.nodes = Some(1);
                cluster.map_slots = self.thread_count;
                cluster.reduce_slots = self.thread_count;
                cluster.disk = UNLIMITED;
                storage.replication = 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn omitted_maps_are_replayed_at_their_mean() {
        let mut report = serde_json::json!(JobReport::default());
        report["splits"] =
            serde_json::json!([{ "path": "/a", "start": 0, "length": 90, "hosts": [] }]);
        report["omissions"] = serde_json::json!({
            "split_tasks": [1], "map_count": 2, "map_bytes": 20, "map_seconds": 3.0,
            "reduce_seconds": 0.0, "attempt_count": 2, "input_count": 0, "part_count": 0,
            "task_span_s": 5.0,
        });
        let splits = list_splits(&serde_json::from_value(report).unwrap()).unwrap();
        let maps: Vec<_> = splits.iter().map(|split| (split.bytes, split.run_s)).collect();
        assert_eq!(maps, [(10, Some(1.5)), (90, None), (10, Some(1.5))]);
    }
}
