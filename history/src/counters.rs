//! A job's counters: Hadoop's built-in ones, with Hadoop's labels, and user-defined ones.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

const JOB_GROUP: &str = "Job Counters ";
const FRAMEWORK_GROUP: &str = "Map-Reduce Framework";

/// Declares [`Counter`] from a table of each counter's group and label, in display order.
macro_rules! counters {
    ($($name:ident: $group:expr, $label:literal;)*) => {
        /// A built-in counter. It is serialized with Hadoop's name, such as `MAP_INPUT_RECORDS`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(rename_all = "SCREAMING_SNAKE_CASE")]
        pub enum Counter {
            $(#[doc = $label] $name,)*
        }

        impl Counter {
            const ALL: &[Self] = &[$(Self::$name,)*];

            fn get_group_and_label(self) -> (&'static str, &'static str) {
                match self {
                    $(Self::$name => ($group, $label),)*
                }
            }
        }
    };
}

counters! {
    NumFailedMaps: JOB_GROUP, "Failed map tasks";
    NumFailedReduces: JOB_GROUP, "Failed reduce tasks";
    NumKilledMaps: JOB_GROUP, "Killed map tasks";
    NumKilledReduces: JOB_GROUP, "Killed reduce tasks";
    TotalLaunchedMaps: JOB_GROUP, "Launched map tasks";
    TotalLaunchedReduces: JOB_GROUP, "Launched reduce tasks";
    OtherLocalMaps: JOB_GROUP, "Other local map tasks";
    DataLocalMaps: JOB_GROUP, "Data-local map tasks";
    RackLocalMaps: JOB_GROUP, "Rack-local map tasks";
    MapInputRecords: FRAMEWORK_GROUP, "Map input records";
    MapOutputRecords: FRAMEWORK_GROUP, "Map output records";
    MapOutputBytes: FRAMEWORK_GROUP, "Map output bytes";
    MapOutputMaterializedBytes: FRAMEWORK_GROUP, "Map output materialized bytes";
    CombineInputRecords: FRAMEWORK_GROUP, "Combine input records";
    CombineOutputRecords: FRAMEWORK_GROUP, "Combine output records";
    ReduceInputGroups: FRAMEWORK_GROUP, "Reduce input groups";
    ReduceShuffleBytes: FRAMEWORK_GROUP, "Reduce shuffle bytes";
    ReduceInputRecords: FRAMEWORK_GROUP, "Reduce input records";
    ReduceOutputRecords: FRAMEWORK_GROUP, "Reduce output records";
    SpilledRecords: FRAMEWORK_GROUP, "Spilled Records";
    ShuffledMaps: FRAMEWORK_GROUP, "Shuffled Maps ";
    BytesRead: "File Input Format Counters ", "Bytes Read";
    BytesWritten: "File Output Format Counters ", "Bytes Written";
}

/// The counters of an attempt or a job. `Display` uses Hadoop's format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counters {
    built_in: BTreeMap<Counter, u64>,
    custom: BTreeMap<String, BTreeMap<String, i64>>,
}

impl Counters {
    /// Returns the value of a built-in counter.
    pub fn get(&self, counter: Counter) -> u64 {
        self.built_in.get(&counter).copied().unwrap_or(0)
    }

    /// Returns the value of a user-defined counter, or 0 if it does not exist.
    pub fn get_custom(&self, group: &str, name: &str) -> i64 {
        self.custom.get(group).and_then(|group| group.get(name)).copied().unwrap_or(0)
    }

    /// Returns each counter's group, label and value, in Hadoop's display order.
    pub fn to_rows(&self) -> Vec<(&str, &str, i128)> {
        let built_in_rows = Counter::ALL.iter().map(|&counter| {
            let (group, label) = counter.get_group_and_label();
            (group, label, i128::from(self.get(counter)))
        });
        let custom = self.iter_custom().map(|(group, name, value)| (group, name, value.into()));
        built_in_rows.chain(custom).collect()
    }

    /// Adds `amount` to `counter`.
    pub fn add(&mut self, counter: Counter, amount: u64) {
        *self.built_in.entry(counter).or_default() += amount;
    }

    /// Adds `amount` to a user-defined counter. Returns `true` if that created the counter.
    pub fn add_custom(&mut self, group: &str, name: &str, amount: i64) -> bool {
        // Look up by reference first, so that incrementing for each record does not allocate.
        if let Some(value) = self.custom.get_mut(group).and_then(|group| group.get_mut(name)) {
            *value = value.saturating_add(amount);
            return false;
        }
        self.custom.entry(group.to_owned()).or_default().insert(name.to_owned(), amount);
        true
    }

    /// Returns the number of user-defined counters.
    pub fn count_custom(&self) -> usize {
        self.custom.values().map(BTreeMap::len).sum()
    }

    /// Adds every counter of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (&counter, &amount) in &other.built_in {
            self.add(counter, amount);
        }
        for (group, name, amount) in other.iter_custom() {
            self.add_custom(group, name, amount);
        }
    }

    fn iter_custom(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        let groups = self.custom.iter();
        groups.flat_map(|(group, names)| {
            names.iter().map(move |(name, &value)| (&**group, &**name, value))
        })
    }
}

impl fmt::Display for Counters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.to_rows();
        write!(f, "Counters: {}", rows.len())?;
        for group in rows.chunk_by(|a, b| a.0 == b.0) {
            write!(f, "\n\t{}", group[0].0)?;
            for (_, label, value) in group {
                write!(f, "\n\t\t{label}={value}")?;
            }
        }
        Ok(())
    }
}
