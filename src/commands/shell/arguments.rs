//! A command's parsed flags and operands.

use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::Result;

use super::session::{ensure_usage, usage_error};

#[derive(Default)]
pub struct Arguments {
    /// The name and value of each flag. A flag without a value has an empty string.
    pub flags: Vec<(&'static str, String)>,
    pub operands: Vec<String>,
}

impl Arguments {
    pub fn has_flag(&self, name: &str) -> bool {
        self.get_value(name).is_some()
    }

    pub fn get_value(&self, name: &str) -> Option<&str> {
        self.flags.iter().rfind(|(flag, _)| *flag == name).map(|(_, value)| value.as_str())
    }

    pub fn get_number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.get_value(name).map(parse_number).transpose()
    }

    /// Returns the operands, or `default` if there are none.
    pub fn get_operands_or(&self, default: &str) -> Vec<String> {
        if self.operands.is_empty() { vec![default.to_owned()] } else { self.operands.clone() }
    }
}

pub fn parse_number<T: FromStr>(text: &str) -> Result<T> {
    text.parse().map_err(|_| usage_error(format!("For input string: \"{text}\"")))
}

pub fn check_operand_count(count: usize, allowed_range: &RangeInclusive<usize>) -> Result<()> {
    let (&min, &max) = (allowed_range.start(), allowed_range.end());
    ensure_usage!(count >= min, "Not enough arguments: expected {min} but got {count}");
    ensure_usage!(count <= max, "Too many arguments: expected {max} but got {count}");
    Ok(())
}
