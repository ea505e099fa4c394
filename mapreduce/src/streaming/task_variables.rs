//! The environment variables of `mapreduce.map.env`, `mapreduce.reduce.env` and related settings.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::LazyLock;

use mini_dfs_config::{REDACTED, SettingError, Settings};
use regex::{Captures, Regex};

const SHARED_KEY: &str = "mapred.child.env";
const ADMINISTRATOR_KEY: &str = "mapreduce.admin.user.env";

/// The variables of one task type, as unexpanded assignments in order of application.
pub struct TaskVariables(Vec<(String, String)>);

impl TaskVariables {
    /// Reads the variables of `key`, which is `mapreduce.map.env` or `mapreduce.reduce.env`.
    pub fn from_settings(settings: &Settings, key: &str) -> Result<Self, SettingError> {
        let shared_list = settings.get_string(SHARED_KEY).map(|_| SHARED_KEY);
        let list_key = settings.get_string(key).map(|_| key).or(shared_list).unwrap_or(key);
        let mut assignments = read_assignments(settings, ADMINISTRATOR_KEY, ADMINISTRATOR_KEY)?;
        assignments.extend(read_assignments(settings, list_key, key)?);
        Ok(Self(assignments))
    }

    /// Expands `$NAME`, `${NAME}` and `{{NAME}}` for a task that runs in `work_directory`.
    ///
    /// As on YARN, a second assignment to a variable appends to it, after a colon.
    pub fn expand(&self, work_directory: &Path) -> BTreeMap<String, String> {
        static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
            let name = "([A-Za-z_][A-Za-z0-9_]*)";
            Regex::new(&format!(r"\${name}|\$\{{{name}\}}|\{{\{{{name}\}}\}}"))
                .expect("a literal pattern is valid")
        });
        let mut variables = BTreeMap::<String, String>::new();
        for (name, value) in &self.0 {
            let value = REFERENCE.replace_all(value, |reference: &Captures| {
                let (_, [name]) = reference.extract();
                let inherited = match name {
                    "PWD" => work_directory.into(),
                    _ => std::env::var_os(name).unwrap_or_default(),
                };
                variables.get(name).cloned().unwrap_or(inherited.to_string_lossy().into_owned())
            });
            let previous_value =
                variables.get(name).map(|previous_value| format!("{previous_value}:"));
            variables.insert(name.clone(), previous_value.unwrap_or_default() + &value);
        }
        variables
    }
}

/// Reads the `NAME=VALUE,…` list in `list_key`. Each key `prefix.NAME` overrides its entry.
fn read_assignments(
    settings: &Settings,
    list_key: &str,
    prefix: &str,
) -> Result<Vec<(String, String)>, SettingError> {
    let mut assignments = Vec::new();
    let entries = settings.get_string(list_key).unwrap_or_default().split(',').map(str::trim);
    for (index, entry) in entries.enumerate().filter(|(_, entry)| !entry.is_empty()) {
        let assignment = entry.split_once('=').filter(|(name, _)| !name.is_empty());
        let (name, value) = assignment.ok_or_else(|| {
            let hint = format!("set a value that contains a comma with {prefix}.NAME");
            let expected = format!("NAME=VALUE as entry {}; {hint}", index + 1);
            // The entry may be part of a password that contains a comma.
            SettingError { key: list_key.into(), value: REDACTED.into(), expected }
        })?;
        assignments.push((name.to_owned(), value.to_owned()));
    }
    for (key, _) in settings.iter() {
        if let Some(name) = key.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('.')) {
            assignments.retain(|(existing_name, _)| existing_name != name);
            assignments
                .push((name.to_owned(), settings.get_string(key).unwrap_or_default().to_owned()));
        }
    }
    Ok(assignments)
}
