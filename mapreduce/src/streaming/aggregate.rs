//! `-reducer aggregate`, Hadoop's `ValueAggregator` library. A key such as `LongValueSum:id`
//! selects the aggregator for its values.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use crate::task::TaskError;
use crate::writable::java::format_float;

const TYPE_NAMES: &str = "LongValueSum, LongValueMax, LongValueMin, DoubleValueSum, StringValueMax, \
                          StringValueMin, UniqValueCount or ValueHistogram";

/// The aggregation state of one key.
pub enum Aggregator {
    Long(i64, fn(i64, i64) -> Option<i64>),
    DoubleSum(f64),
    /// The current extreme value, and the ordering that a value must have to replace it.
    Text(Option<Vec<u8>>, Ordering),
    Unique(BTreeSet<Vec<u8>>),
    Histogram(BTreeMap<Vec<u8>, i64>),
}

impl Aggregator {
    /// Returns the empty aggregator that `key` selects, and `key` without its type prefix.
    pub fn for_key(key: &[u8]) -> Result<(Self, &[u8]), TaskError> {
        let type_error =
            || build_input_error(key, &format!("lacks a prefix TYPE:, one of {TYPE_NAMES}"));
        let colon_index = memchr::memchr(b':', key).ok_or_else(type_error)?;
        let is_type = |name: &str| key[..colon_index].eq_ignore_ascii_case(name.as_bytes());
        let aggregator = match () {
            () if is_type("LongValueSum") => Self::Long(0, i64::checked_add),
            () if is_type("LongValueMax") => Self::Long(i64::MIN, |a, b| Some(a.max(b))),
            () if is_type("LongValueMin") => Self::Long(i64::MAX, |a, b| Some(a.min(b))),
            () if is_type("DoubleValueSum") => Self::DoubleSum(0.0),
            () if is_type("StringValueMax") => Self::Text(None, Ordering::Greater),
            () if is_type("StringValueMin") => Self::Text(None, Ordering::Less),
            () if is_type("UniqValueCount") => Self::Unique(BTreeSet::new()),
            () if is_type("ValueHistogram") => Self::Histogram(BTreeMap::new()),
            () => return Err(type_error()),
        };
        Ok((aggregator, &key[colon_index + 1..]))
    }

    pub fn add(&mut self, value: &[u8]) -> Result<(), TaskError> {
        let overflow_error = || build_input_error(value, "overflows the 64-bit sum");
        match self {
            Self::Long(total, fold) => {
                let number = parse_number(value, "an integer")?;
                *total = fold(*total, number).ok_or_else(overflow_error)?;
            }
            Self::DoubleSum(total) => {
                *total += parse_number::<f64>(value.trim_ascii(), "a number")?;
            }
            Self::Text(extreme, ordering) => {
                let compare_value = |current_value: &Vec<u8>| compare_as_java(value, current_value);
                if extreme.as_ref().map(compare_value).is_none_or(|actual| actual == *ordering) {
                    *extreme = Some(value.to_vec());
                }
            }
            Self::Unique(values) => {
                if !values.contains(value) {
                    values.insert(value.to_vec());
                }
            }
            Self::Histogram(counts) => {
                let (item, count) = match memchr::memrchr(b'\t', value) {
                    Some(tab) => (&value[..tab], parse_number(&value[tab + 1..], "an integer")?),
                    None => (value, 1),
                };
                let total = counts.entry(item.to_vec()).or_default();
                *total = total.checked_add(count).ok_or_else(overflow_error)?;
            }
        }
        Ok(())
    }

    /// Returns the combiner output: values that reproduce this state when added to an aggregator.
    pub fn into_combiner_output(self) -> Vec<Vec<u8>> {
        match self {
            Self::Unique(values) => values.into_iter().collect(),
            Self::Histogram(counts) => {
                let value = |(item, count)| [item, format!("\t{count}").into_bytes()].concat();
                counts.into_iter().map(value).collect()
            }
            _ => vec![self.into_report()],
        }
    }

    /// Returns the reducer output. Requires that at least one value was added.
    pub fn into_report(self) -> Vec<u8> {
        match self {
            Self::Long(total, _) => total.to_string().into(),
            Self::DoubleSum(total) => format_float(total).into(),
            Self::Text(extreme, _) => extreme.unwrap_or_default(),
            Self::Unique(values) => values.len().to_string().into(),
            Self::Histogram(counts) => format_histogram(counts.into_values().collect()).into(),
        }
    }
}

fn build_input_error(text: &[u8], reason: &str) -> TaskError {
    let text: String = String::from_utf8_lossy(text).chars().take(100).collect();
    TaskError::UserCode(format!("aggregate: {text:?} {reason}").into())
}

fn parse_number<T: FromStr>(text: &[u8], expected: &str) -> Result<T, TaskError> {
    let parsed_number = str::from_utf8(text).ok().and_then(|text| text.parse().ok());
    parsed_number.ok_or_else(|| build_input_error(text, &format!("is not {expected}")))
}

/// Compares as Java does, by UTF-16 code units: characters above U+FFFF sort before U+E000.
fn compare_as_java(a: &[u8], b: &[u8]) -> Ordering {
    let to_sort_weight =
        |&byte: &u8| u16::from(byte) + if matches!(byte, 0xee | 0xef) { 0x100 } else { 0 };
    a.iter().map(to_sort_weight).cmp(b.iter().map(to_sort_weight))
}

fn format_histogram(mut counts: Vec<i64>) -> String {
    counts.sort_unstable();
    let length = counts.len();
    let mean = counts.iter().map(|&count| i128::from(count)).sum::<i128>() as f64 / length as f64;
    let sum_of_squares: f64 = counts.iter().map(|&count| (count as f64 - mean).powi(2)).sum();
    let (min, median, max) = (counts[0], counts[length / 2], counts[length - 1]);
    let [mean, deviation] = [mean, (sum_of_squares / length as f64).sqrt()].map(format_float);
    format!("{length}\t{min}\t{median}\t{max}\t{mean}\t{deviation}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_sum_rejects_overflow() {
        let mut sum = Aggregator::for_key(b"longvaluesum:x").unwrap().0;
        sum.add(i64::MAX.to_string().as_bytes()).unwrap();
        assert!(sum.add(b"1").unwrap_err().to_string().contains("overflows the 64-bit sum"));
    }
}
