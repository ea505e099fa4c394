//! Reads and edits a parsed TOML tree by dotted keys, such as `workload.jobs.0.maps`.

use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The maximum number of components in a key. It exceeds any setting's depth, and bounds recursion.
const MAX_DEPTH: usize = 16;

/// A TOML value with its source span.
pub type Value<'a> = Spanned<DeValue<'a>>;

/// An error message, with the byte offset in the source to which it refers.
pub struct SourceError {
    pub offset: Option<usize>,
    pub message: String,
}

impl SourceError {
    pub fn new(value: &Value<'_>, message: impl Into<String>) -> Self {
        Self { offset: Some(value.span().start), message: message.into() }
    }
}

impl From<toml::de::Error> for SourceError {
    fn from(error: toml::de::Error) -> Self {
        let message = error.message().replace("unknown field", "unknown key");
        let message = ["u16", "u32", "u64"].iter().fold(message, |message, type_name| {
            message.replace(&format!("expected {type_name}"), "expected an integer in range")
        });
        let message = message.replace("expected f64", "expected a number");
        Self { offset: error.span().map(|span| span.start), message }
    }
}

/// Removes `key` from `table`.
pub fn remove_key<'a>(table: &mut Value<'a>, key: &str) -> Option<Value<'a>> {
    let DeValue::Table(table) = table.get_mut() else { return None };
    table.remove(key)
}

/// Returns the entries of `table` in source order.
pub fn list_entries<'t, 'a>(table: &'t Value<'a>) -> Option<Vec<(&'t str, &'t Value<'a>)>> {
    let mut entries: Vec<_> = table.get_ref().as_table()?.iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    Some(entries.into_iter().map(|(key, value)| (key.get_ref().as_ref(), value)).collect())
}

/// Returns every non-table value under `table`, with its dotted key.
pub fn list_leaves<'t, 'a>(table: &'t Value<'a>) -> Vec<(String, &'t Value<'a>)> {
    let mut leaves = Vec::new();
    for (key, value) in list_entries(table).unwrap_or_default() {
        if value.get_ref().is_table() {
            let inner = list_leaves(value).into_iter();
            leaves.extend(inner.map(|(rest, leaf)| (format!("{key}.{rest}"), leaf)));
        } else {
            leaves.push((key.to_owned(), value));
        }
    }
    leaves.sort_by_key(|(_, value)| value.span().start);
    leaves
}

/// Sets `key` to `value`, creating intermediate tables.
pub fn set_key<'a>(root: &mut Value<'a>, key: &str, value: Value<'a>) -> Result<(), SourceError> {
    if key.split('.').count() > MAX_DEPTH {
        let message = format!("key {key} exceeds the limit of {MAX_DEPTH} components");
        return Err(SourceError::new(&value, message));
    }
    let mut node = root;
    for part in key.split('.') {
        let child = match node.get_mut() {
            DeValue::Table(table) => {
                let empty_table = Value::new(value.span(), DeValue::Table(DeTable::new()));
                let name = Spanned::new(value.span(), part.to_owned().into());
                Some(table.entry(name).or_insert(empty_table))
            }
            DeValue::Array(list) => part.parse().ok().and_then(|index: usize| list.get_mut(index)),
            _ => None,
        };
        let message = || format!("{key}: `{part}` does not exist; array indices start at 0");
        node = child.ok_or_else(|| SourceError::new(&value, message()))?;
    }
    *node = value;
    Ok(())
}

/// Returns the source offset of `key`, or `None` if it is not set.
pub fn find_offset(root: &Value<'_>, key: &str) -> Option<usize> {
    let node = key.split('.').try_fold(root, |node, part| match part.parse::<usize>() {
        Ok(index) => node.get_ref().get(index),
        Err(_) => node.get_ref().get(part),
    })?;
    Some(node.span().start)
}

/// Parses a command-line value as TOML, or else as a string, and gives it the span `offset`.
pub fn parse_value(text: &str, offset: usize) -> Value<'_> {
    let parsed = DeValue::parse(text).map_or(DeValue::String(text.into()), Spanned::into_inner);
    relocate_value(parsed, offset)
}

/// Parses a command-line list: a TOML array, or comma-separated values.
pub fn parse_list(text: &str, offset: usize) -> Value<'_> {
    let value = parse_value(text, offset);
    if value.get_ref().is_array() {
        return value;
    }
    let items = text.split(',').map(|item| parse_value(item.trim(), offset));
    Value::new(offset..offset, DeValue::Array(items.collect()))
}

/// Sets every span in `value` to `offset`.
fn relocate_value<'a>(value: DeValue<'a>, offset: usize) -> Value<'a> {
    let relocate_item = |item: Value<'a>| relocate_value(item.into_inner(), offset);
    let relocate_entry = |(key, item): (Spanned<_>, _)| {
        (Spanned::new(offset..offset, key.into_inner()), relocate_item(item))
    };
    let value = match value {
        DeValue::Array(list) => DeValue::Array(list.into_iter().map(relocate_item).collect()),
        DeValue::Table(table) => DeValue::Table(table.into_iter().map(relocate_entry).collect()),
        scalar => scalar,
    };
    Value::new(offset..offset, value)
}

/// Formats `value` as a label for reports.
pub fn format_label(value: &Value<'_>) -> String {
    match value.get_ref() {
        DeValue::String(text) => text.to_string(),
        DeValue::Integer(number) => number.to_string(),
        DeValue::Float(number) => number.to_string(),
        DeValue::Boolean(flag) => flag.to_string(),
        DeValue::Datetime(datetime) => datetime.to_string(),
        DeValue::Array(list) => {
            format!("[{}]", list.iter().map(format_label).collect::<Vec<_>>().join(", "))
        }
        DeValue::Table(_) => {
            let format_entry = |(key, leaf)| format!("{key}={}", format_label(leaf));
            list_leaves(value).into_iter().map(format_entry).collect::<Vec<_>>().join(" ")
        }
    }
}
