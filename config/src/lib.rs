//! Hadoop-style settings: text keys and values, as given with `-D key=value` or in XML files.
//!
//! Each component reads its own keys and supplies their defaults. Reads are recorded, so a command
//! can list the keys that had no effect. A deprecated key is an alias of its current name.

mod checksum;
mod defaults;
mod deprecated_keys;
mod secrets;
mod security;
pub mod user;
mod values;
mod variables;
mod xml;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub use defaults::{get_hadoop_default, iter_hadoop_defaults};
pub use deprecated_keys::iter_deprecated_keys;
use deprecated_keys::resolve_key;
pub use secrets::{REDACTED, Redactor};
use values::{parse_duration, parse_integer, parse_size};
pub use xml::XmlError;

/// The value for a disabled timeout: 24 days, the maximum in Hadoop's settings and in `poll`.
const MAX_TIMEOUT: Duration = Duration::from_millis(i32::MAX as u64);

/// A setting with an invalid value.
#[derive(Debug, thiserror::Error)]
#[error("{key}={value}: expected {expected}")]
pub struct SettingError {
    /// The setting's name.
    pub key: String,
    /// The value as given.
    pub value: String,
    /// A description of the valid values.
    pub expected: String,
}

/// A setting's parsed value, or `None` if it is not set.
pub type SettingResult<T> = Result<Option<T>, SettingError>;

/// A set of settings. Clones share the record of which keys were read.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    entries: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug)]
struct Entry {
    value: String,
    was_read: Arc<AtomicBool>,
    /// Whether `<final>` is set, so that no later file may override the value.
    is_final: bool,
}

impl Settings {
    /// Sets a key, replacing any earlier value.
    pub fn set(&mut self, key: impl Into<String>, value: impl ToString) -> &mut Self {
        let entry = Entry { value: value.to_string(), was_read: Arc::default(), is_final: false };
        self.entries.insert(resolve_key(&key.into()).to_owned(), entry);
        self
    }

    /// Sets `key` unless a file has made it final. Site files hold keys for all of Hadoop's
    /// components, so the key is marked as read.
    fn set_from_file(&mut self, key: &str, value: String, is_final: bool) {
        let key = resolve_key(key);
        if !self.entries.get(key).is_some_and(|entry| entry.is_final) {
            let entry = Entry { value, was_read: Arc::new(true.into()), is_final };
            self.entries.insert(key.to_owned(), entry);
        }
    }

    /// Merges `later`, whose settings were read from later files.
    pub fn merge_files(&mut self, later: &Self) {
        for (key, entry) in &later.entries {
            self.set_from_file(key, entry.value.clone(), entry.is_final);
        }
    }

    /// Copies the settings of `other` whose keys match `key_filter`. Both copies share their read
    /// flags.
    pub fn merge_matching(&mut self, other: &Self, key_filter: impl Fn(&str) -> bool) {
        let entries = other.entries.iter().filter(|(key, _)| key_filter(key));
        self.entries.extend(entries.map(|(key, entry)| (key.clone(), entry.clone())));
    }

    /// Returns the value of `key`, untrimmed.
    pub fn get_string(&self, key: &str) -> Option<&str> {
        let entry = self.entries.get(resolve_key(key))?;
        entry.was_read.store(true, Ordering::Relaxed);
        Some(&entry.value)
    }

    /// Returns the trimmed value of `key`, converted by `parse`. An error quotes `expected`.
    pub fn get_parsed<T>(
        &self,
        key: &str,
        expected: &str,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> SettingResult<T> {
        let Some(value) = self.get_string(key) else { return Ok(None) };
        parse(value.trim()).map(Some).ok_or_else(|| SettingError {
            key: key.to_owned(),
            value: value.to_owned(),
            expected: expected.to_owned(),
        })
    }

    /// Parses `true` or `false`, ignoring case. An empty value is treated as unset.
    pub fn get_bool(&self, key: &str) -> SettingResult<bool> {
        if self.get_string(key).is_some_and(|text| text.trim().is_empty()) {
            return Ok(None);
        }
        self.get_parsed(key, "true or false", |text| text.to_ascii_lowercase().parse().ok())
    }

    /// Parses an integer in `range`.
    pub fn get_unsigned(&self, key: &str, range: RangeInclusive<u64>) -> SettingResult<u64> {
        let expected = format!("an integer from {} to {}", range.start(), range.end());
        self.get_parsed(key, &expected, |text| {
            parse_integer(text)?.try_into().ok().filter(|value| range.contains(value))
        })
    }

    /// Parses a signed integer, for keys whose zero or negative values have a meaning in Hadoop.
    pub fn get_integer(&self, key: &str) -> SettingResult<i64> {
        self.get_parsed(key, "an integer", parse_integer)
    }

    /// Parses a positive integer, capped at `max`. Zero and negative values are treated as unset.
    pub fn get_positive(&self, key: &str, max: u64) -> SettingResult<u64> {
        let positive = self.get_integer(key)?.filter(|value| *value > 0);
        Ok(positive.map(|value| value.cast_unsigned().min(max)))
    }

    /// Parses a timeout in milliseconds. Zero and negative values disable the timeout.
    pub fn get_timeout(&self, key: &str) -> SettingResult<Duration> {
        Ok(self.get_integer(key)?.map(|ms| match ms {
            ..=0 => MAX_TIMEOUT,
            1.. => Duration::from_millis(ms.cast_unsigned()).min(MAX_TIMEOUT),
        }))
    }

    /// Parses a possibly fractional number of minutes. A negative value is treated as zero.
    pub fn get_minutes(&self, key: &str) -> SettingResult<Duration> {
        self.get_parsed(key, "a number of minutes", |text| {
            let minutes = text.parse().ok().filter(|minutes: &f64| minutes.is_finite())?;
            Some(Duration::from_secs_f64(minutes.clamp(0.0, 1e9) * 60.0))
        })
    }

    /// Parses a duration such as `500ms` or `3s`. A number with no suffix is in `default_unit`.
    pub fn get_duration(&self, key: &str, default_unit: Duration) -> SettingResult<Duration> {
        let expected = "an integer with an optional unit: ns, us, ms, s, m, h or d";
        self.get_parsed(key, expected, |text| parse_duration(text, default_unit))
    }

    /// Parses a byte size in `range`, with an optional binary suffix: `512`, `64k`, `128m`.
    pub fn get_size(&self, key: &str, range: RangeInclusive<u64>) -> SettingResult<u64> {
        let (min, max) = (range.start(), range.end());
        let expected = format!("a size such as 4096, 64k or 128m, from {min} to {max} bytes");
        self.get_parsed(key, &expected, |text| {
            parse_size(text).filter(|value| range.contains(value))
        })
    }

    /// Iterates over all keys and values in key order, without marking them as read.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|(key, entry)| (key.as_str(), entry.value.as_str()))
    }

    /// Iterates over the keys that have not been read.
    pub fn iter_unread_keys(&self) -> impl Iterator<Item = &str> {
        let entries = self.entries.iter();
        entries.filter(|(_, entry)| !entry.was_read.load(Ordering::Relaxed)).map(|(key, _)| &**key)
    }
}

impl<K: Into<String>, V: ToString> FromIterator<(K, V)> for Settings {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut settings = Self::default();
        for (key, value) in pairs {
            settings.set(key, value);
        }
        settings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn error_names_key_value_and_valid_range() {
        let settings = Settings::from_iter([("dfs.replication", "0")]);
        let error = settings.get_unsigned("dfs.replication", 1..=512).unwrap_err();
        assert_eq!(error.to_string(), "dfs.replication=0: expected an integer from 1 to 512");
    }

    #[test]
    fn deprecated_key_aliases_current_key() {
        let settings =
            Settings::from_iter([("mapreduce.job.reduces", 1), ("mapred.reduce.tasks", 2)]);
        assert_eq!(settings.iter().collect::<Vec<_>>(), [("mapreduce.job.reduces", "2")]);
        assert_eq!(settings.get_string("mapred.reduce.tasks"), Some("2"));
        assert_eq!(iter_deprecated_keys("fs.defaultFS").collect::<Vec<_>>(), ["fs.default.name"]);
    }

    #[test]
    fn clones_share_read_flags() {
        let settings = Settings::from_iter([("used", " TRUE "), ("misspelt", "1")]);
        assert_eq!(settings.clone().get_bool("used").unwrap(), Some(true));
        assert_eq!(settings.iter_unread_keys().collect::<Vec<_>>(), ["misspelt"]);
    }
}
