//! Exports a job's settings to its commands as environment variables.

use std::collections::BTreeMap;
use std::ffi::OsString;

use mini_dfs_client::FileSystem;
use mini_dfs_config::iter_deprecated_keys;
use mini_dfs_scheduler::TaskKind;

use super::spec::JobSpec;
use crate::files;
use crate::input::MapInput;
use crate::job::tasks::AttemptContext;

/// Returns a variable for each setting under its current and deprecated keys, overridden by
/// `-cmdenv`.
pub fn build_variables(spec: &JobSpec, context: &AttemptContext) -> BTreeMap<String, OsString> {
    let mut variables = BTreeMap::new();
    let task_settings = build_task_settings(spec, context);
    let task_settings = task_settings.iter().map(|(key, value)| (*key, value.as_str()));
    for (key, value) in context.job.config.settings.iter().chain(task_settings) {
        let max_chars = spec.config.max_variable_chars.unwrap_or(usize::MAX);
        let value: String = value.chars().take(max_chars).collect();
        for name in iter_deprecated_keys(key).map(|old_key| old_key as &str).chain([key]) {
            let name = name.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
            variables.insert(name, value.clone().into());
        }
    }
    variables.insert("HADOOP_ROOT_LOGGER".into(), OsString::new());
    variables.extend(spec.variables.iter().cloned());
    variables
}

/// Returns the settings that the Hadoop framework sets for each task.
fn build_task_settings(spec: &JobSpec, context: &AttemptContext) -> Vec<(&'static str, String)> {
    let AttemptContext { job, committer, .. } = context;
    let to_uri =
        |path: &str| if path.starts_with('/') { job.client.to_uri(path) } else { path.into() };
    let inputs = spec.inputs.iter().map(|input| files::resolve_path(job.client, input));
    let inputs = inputs.map(|input| to_uri(&input.unwrap_or_default()));
    let task_id = context.id.rsplit_once('_').unwrap_or_default().0;
    let mut settings = vec![
        ("fs.defaultFS", to_uri("/")),
        ("mapreduce.input.fileinputformat.inputdir", inputs.collect::<Vec<_>>().join(",")),
        ("mapreduce.job.id", job.id.to_owned()),
        ("mapreduce.job.maps", job.maps.len().to_string()),
        ("mapreduce.job.name", spec.name.clone()),
        ("mapreduce.job.reduces", job.config.reducer_count.to_string()),
        ("mapreduce.job.user.name", job.client.user().to_owned()),
        ("mapreduce.output.fileoutputformat.outputdir", to_uri(job.output)),
        ("mapreduce.task.attempt.id", context.id.clone()),
        ("mapreduce.task.id", task_id.replace("attempt", "task")),
        ("mapreduce.task.ismap", (context.task.kind == TaskKind::Map).to_string()),
        ("mapreduce.task.output.dir", to_uri(&committer.get_side_effect_directory(&context.id))),
        ("mapreduce.task.partition", context.task.index.to_string()),
    ];
    if let Some(MapInput { split, .. }) = context.get_map_input() {
        settings.push(("mapreduce.map.input.file", to_uri(&split.path)));
        settings.push(("mapreduce.map.input.length", split.length.to_string()));
        settings.push(("mapreduce.map.input.start", split.start.to_string()));
    }
    settings
}
