//! The partitioning and the sort order of a streaming job's keys.

use mini_dfs_config::{SettingError, Settings};

use super::config::read_separator;
use super::key_fields::{KeyFields, OPTION_SYNTAX};
use super::line_splitter::Separator;
use crate::java_class::strip_hadoop_package;
use crate::writable::Key;

const PARTITIONER_OPTIONS: &str = "mapreduce.partition.keypartitioner.options";

/// A job's partitioner and key comparator.
pub struct KeyStrategy {
    hash: KeyHash,
    /// The comparator's key fields. If `None`, keys sort bytewise.
    order: Option<KeyFields>,
}

enum KeyHash {
    Text,
    Number,
    Fields(KeyFields),
}

impl KeyStrategy {
    /// Reads the strategy from `settings`. `has_integer_keys` is `true` for an identity mapper
    /// whose input keys are integers.
    pub fn new(settings: &Settings, has_integer_keys: bool) -> Result<Self, SettingError> {
        let read_fields = |key: &str, expected: &str, to_options: fn(&str) -> String| {
            let separator = read_separator(settings, "mapreduce.map.output.key.field.separator")?;
            settings
                .get_parsed(key, expected, |text| KeyFields::parse(&to_options(text), separator))
        };
        let parse_tab_fields = |options| KeyFields::parse(options, Separator::default());
        let is_selected = |key: &str, class: &str, default_class: &str| {
            let expected =
                format!("org.apache.hadoop.mapred.lib.{class}; Java classes are not supported");
            let parse_class = |name: &str| match strip_hadoop_package(name)? {
                name if name == class => Some(true),
                name => (name == default_class).then_some(false),
            };
            settings.get_parsed(key, &expected, parse_class).map(|is_match| is_match == Some(true))
        };

        let partitioner_key = "mapred.partitioner.class";
        let hash = if is_selected(partitioner_key, "KeyFieldBasedPartitioner", "HashPartitioner")? {
            let legacy_fields = read_fields("num.key.fields.for.partition", "a number", |count| {
                if count == "0" { String::new() } else { format!("-k1,{count}") }
            })?;
            let fields =
                legacy_fields.or(read_fields(PARTITIONER_OPTIONS, OPTION_SYNTAX, str::to_owned)?);
            fields.or_else(|| parse_tab_fields("")).map_or(KeyHash::Text, KeyHash::Fields)
        } else if has_integer_keys {
            KeyHash::Number
        } else {
            KeyHash::Text
        };
        let comparator = "mapreduce.job.output.key.comparator.class";
        let order = if is_selected(comparator, "KeyFieldBasedComparator", "Text$Comparator")? {
            read_fields("mapreduce.partition.keycomparator.options", OPTION_SYNTAX, str::to_owned)?
        } else {
            has_integer_keys.then(|| parse_tab_fields("-n")).flatten()
        };
        Ok(Self { hash, order: order.filter(|fields| !fields.is_empty()) })
    }

    /// Returns whether keys pass through the shuffle unencoded.
    pub fn sorts_as_bytes(&self) -> bool {
        self.order.is_none()
    }

    /// Returns the shuffle encoding of `key`: `key` itself or, with a comparator, its sort key,
    /// `key` and the sort key's length. Ties are thus broken bytewise, which keeps equal keys
    /// adjacent.
    #[inline]
    pub fn encode_key<'a>(&self, key: &'a [u8], buffer: &'a mut Vec<u8>) -> &'a [u8] {
        let Some(order) = &self.order else { return key };
        buffer.clear();
        order.append_sort_key(key, buffer);
        let sort_key_length = buffer.len() as u32;
        buffer.extend_from_slice(key);
        buffer.extend_from_slice(&sort_key_length.to_le_bytes());
        buffer
    }

    /// Extracts the original key from the output of [`encode_key`](Self::encode_key).
    #[inline]
    pub fn decode_key<'a>(&self, encoded_key: &'a [u8]) -> &'a [u8] {
        match self.order.as_ref().and_then(|_| encoded_key.split_last_chunk()) {
            Some((bytes, key_offset)) => &bytes[u32::from_le_bytes(*key_offset) as usize..],
            None => encoded_key,
        }
    }

    /// Returns the partition of an encoded key.
    #[inline]
    pub fn get_partition(&self, encoded_key: &[u8], reducer_count: u32) -> u32 {
        let key = self.decode_key(encoded_key);
        let hash = match &self.hash {
            KeyHash::Text => key.hash_code(),
            KeyHash::Number => String::from_utf8_lossy(key).parse().unwrap_or(0i64).hash_code(),
            KeyHash::Fields(fields) => fields.hash_code(key),
        };
        (hash & i32::MAX) as u32 % reducer_count
    }
}
