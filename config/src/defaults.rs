//! The default values of Hadoop 3.5.0's settings.
//!
//! The table is recorded from Hadoop's `Configuration`, and `tests/interop/settings` compares the
//! two.

const DEFAULTS_TABLE: &str = include_str!("defaults.txt");

/// Iterates over Hadoop's default settings in key order, with variables unexpanded.
pub fn iter_hadoop_defaults() -> impl Iterator<Item = (&'static str, &'static str)> {
    DEFAULTS_TABLE.lines().filter_map(|line| line.split_once('='))
}

/// Returns Hadoop's default for `key`. Line breaks in a list are replaced by spaces.
pub fn get_hadoop_default(key: &str) -> Option<&'static str> {
    iter_hadoop_defaults().find(|(name, _)| *name == key).map(|(_, value)| value)
}
