//! Bounds the size of a stored report, by replacing most tasks of a large job with their totals.

use std::collections::{BTreeMap, HashSet};

use mini_dfs_scheduler::TaskKind;

use crate::report::{Attempt, JobReport, Omissions, Split};

/// The maximum number of map tasks, and of reduce tasks, that a stored report lists.
const MAX_TASKS: usize = 500;
/// The maximum number of input paths, and of parts of all combined splits together.
const MAX_PATHS: usize = 500;

impl JobReport {
    /// Returns the number of map tasks, including omitted ones.
    pub fn get_map_count(&self) -> usize {
        self.splits.len() + self.omissions.as_ref().map_or(0, |omitted| omitted.map_count as usize)
    }

    /// Iterates over the map task index and the split of each listed map task.
    pub fn iter_splits(&self) -> impl Iterator<Item = (u32, &Split)> {
        let tasks = self.omissions.as_ref().map_or(&[][..], |omissions| &omissions.split_tasks);
        let splits = self.splits.iter().enumerate();
        splits.map(|(index, split)| (tasks.get(index).copied().unwrap_or(index as u32), split))
    }

    /// Returns the seconds from the start of the first attempt to the end of the last.
    pub fn get_task_span_s(&self) -> f64 {
        if let Some(omissions) = &self.omissions {
            return omissions.task_span_s;
        }
        let start_s = self.attempts.iter().map(|attempt| attempt.start_s).fold(f64::MAX, f64::min);
        self.attempts.iter().map(|attempt| attempt.end_s).fold(start_s, f64::max) - start_s
    }

    /// Returns a description of the report's omitted entries, or `None` if the report is complete.
    pub fn describe_omissions(&self) -> Option<String> {
        let omissions = self.omissions.as_ref()?;
        let counts = [
            (omissions.map_count as usize, "splits"),
            (omissions.attempt_count, "attempts"),
            (omissions.input_count, "input paths"),
            (omissions.part_count, "parts of combined splits"),
        ];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let counts: Vec<_> = counts.map(|(count, label)| format!("{count} {label}")).collect();
        Some(format!(
            "The history omits {}. It keeps {MAX_TASKS} maps and {MAX_TASKS} reduces: those that \
             failed, then those with a log, then the slowest.",
            counts.join(", ")
        ))
    }

    /// Replaces the entries that exceed the limits with totals in [`omissions`](Self::omissions).
    pub(crate) fn limit_size(&mut self) {
        if self.omissions.is_some() {
            return;
        }
        let mut omissions = Omissions { task_span_s: self.get_task_span_s(), ..Default::default() };
        let kept_maps = self.select_tasks(TaskKind::Map, self.splits.len() as u32);
        let kept_reduces = self.select_tasks(TaskKind::Reduce, self.reducers);
        self.attempts.retain(|attempt| {
            let (kept_tasks, omitted_seconds) = match attempt.kind {
                TaskKind::Map => (&kept_maps, &mut omissions.map_seconds),
                TaskKind::Reduce => (&kept_reduces, &mut omissions.reduce_seconds),
            };
            let is_kept = kept_tasks.contains(&attempt.task);
            if !is_kept && attempt.failure.is_none() {
                *omitted_seconds += attempt.end_s - attempt.start_s;
            }
            omissions.attempt_count += usize::from(!is_kept);
            is_kept
        });
        for (task, split) in (0..).zip(std::mem::take(&mut self.splits)) {
            if kept_maps.contains(&task) {
                omissions.split_tasks.push(task);
                self.splits.push(split);
            } else {
                omissions.map_count += 1;
                omissions.map_bytes += split.length;
            }
        }
        let part_count = self.splits.iter().map(|split| split.parts.len()).sum();
        if part_count > MAX_PATHS {
            omissions.part_count = part_count;
            self.splits.iter_mut().for_each(|split| split.parts.clear());
        }
        omissions.input_count = self.inputs.len().saturating_sub(MAX_PATHS);
        self.inputs.truncate(MAX_PATHS);
        let Omissions { map_count, attempt_count, input_count, part_count, .. } = omissions;
        if map_count as usize + attempt_count + input_count + part_count > 0 {
            self.omissions = Some(omissions);
        }
    }

    /// Returns the indexes of the tasks of `kind` that the report keeps.
    fn select_tasks(&self, kind: TaskKind, task_count: u32) -> HashSet<u32> {
        // Non-negative floats have the same order as their bit patterns.
        let get_priority = |attempt: &Attempt| {
            let has_failed = attempt.failure.is_some() && !attempt.killed;
            (has_failed, !attempt.log.is_empty(), (attempt.end_s - attempt.start_s).to_bits())
        };
        let mut priorities = BTreeMap::new();
        for attempt in self.attempts.iter().filter(|attempt| attempt.kind == kind) {
            let priority = priorities.entry(attempt.task).or_default();
            *priority = get_priority(attempt).max(*priority);
        }
        let mut tasks: Vec<_> = (0..task_count).collect();
        tasks.sort_by_cached_key(|task| std::cmp::Reverse(priorities.get(task)));
        tasks.into_iter().take(MAX_TASKS).collect()
    }
}
