//! Sweeps and cases: the axes along which an experiment's points differ.

use super::tree::{self, SourceError, Value};

/// The top-level keys that describe the experiment rather than a run.
pub const HEADER_KEYS: [&str; 5] = ["title", "description", "policies", "seed", "seeds"];

/// One dimension of the sweep.
pub struct Axis<'a> {
    /// The swept key; `None` for `[cases]`, whose values are tables of settings.
    pub key: Option<String>,
    pub choices: Vec<(String, Value<'a>)>,
}

pub fn take_axes<'a>(root: &mut Value<'a>) -> Result<Vec<Axis<'a>>, SourceError> {
    let mut axes = Vec::new();
    if let Some(sweep) = tree::remove_key(root, "sweep") {
        let example = "expected a table such as [sweep] storage.replication = [1, 2, 3]";
        tree::list_entries(&sweep).ok_or_else(|| SourceError::new(&sweep, example))?;
        for (key, values) in tree::list_leaves(&sweep) {
            axes.push(parse_axis(key, values)?);
        }
    }
    if let Some(cases) = tree::remove_key(root, "cases") {
        let named_cases = tree::list_entries(&cases).filter(|named_cases| {
            !named_cases.is_empty() && named_cases.iter().all(|(_, case)| case.get_ref().is_table())
        });
        let example = "expected named tables such as [cases.\"slow disks\"]";
        let named_cases = named_cases.ok_or_else(|| SourceError::new(&cases, example))?.into_iter();
        let choices = named_cases.map(|(name, case)| (name.to_owned(), case.clone())).collect();
        axes.push(Axis { key: None, choices });
    }
    Ok(axes)
}

pub fn parse_axis<'a>(key: String, values: &Value<'a>) -> Result<Axis<'a>, SourceError> {
    if HEADER_KEYS.contains(&key.as_str()) {
        let message = format!("{key} is a top-level key, and cannot be swept");
        return Err(SourceError::new(values, message));
    }
    let list = values.get_ref().as_array().filter(|list| !list.is_empty());
    let list = list
        .ok_or_else(|| SourceError::new(values, format!("expected a non-empty array for {key}")))?;
    let choices = list.iter().map(|value| (tree::format_label(value), value.clone())).collect();
    Ok(Axis { key: Some(key), choices })
}

/// Returns the labels and the settings of point `index`. The last axis varies fastest.
pub fn expand_point<'a>(
    root: &Value<'a>,
    axes: &[Axis<'a>],
    overrides: &[(&str, Value<'a>)],
    mut index: usize,
) -> Result<(Vec<String>, Value<'a>), SourceError> {
    let (mut labels, mut point, mut swept_keys) = (Vec::new(), root.clone(), Vec::new());
    for axis in axes.iter().rev() {
        let (label, value) = &axis.choices[index % axis.choices.len()];
        index /= axis.choices.len();
        labels.insert(0, label.clone());
        swept_keys.extend(axis.key.as_ref().map(|key| (key, value)));
        let settings = match &axis.key {
            Some(key) => vec![(key.clone(), value)],
            None => tree::list_leaves(value),
        };
        for (key, value) in settings {
            tree::set_key(&mut point, &key, value.clone())?;
        }
    }
    for (key, value) in overrides {
        tree::set_key(&mut point, key, value.clone())?;
    }
    let cases = axes.iter().filter(|axis| axis.key.is_none()).flat_map(|axis| &axis.choices);
    let set_by_cases: Vec<_> = cases.flat_map(|(_, case)| tree::list_leaves(case)).collect();
    // A label must match the value that was run, so a swept key may have no other assignment.
    for (key, value) in swept_keys {
        let is_replaced = tree::find_offset(&point, key) != Some(value.span().start);
        if is_replaced || set_by_cases.iter().any(|(other, _)| other == key) {
            let message = format!("{key} is swept, and also set by a case, a sweep or an override");
            return Err(SourceError::new(value, message));
        }
    }
    let offset = tree::find_offset(&point, "delay.wait");
    if offset.is_some() && tree::find_offset(&point, "delay.skips").is_some() {
        let message = "delay.wait and delay.skips are mutually exclusive".into();
        return Err(SourceError { offset, message });
    }
    Ok((labels, point))
}
