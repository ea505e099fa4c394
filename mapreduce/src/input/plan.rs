//! Computes the split of each map task, like `getSplits` of Hadoop's input formats.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ops::Range;
use std::sync::Arc;

use mini_dfs_client::{BlockLocation, Client};
use mini_dfs_config::Settings;
use mini_dfs_history::Split;
use mini_dfs_scheduler::splits::{self, MAX_SPLITS, SplitLimits};

use super::config::{InputConfig, InputFormat};
use super::error::{InputError, Result};
use super::find::{InputFile, find_files};
use super::map_input::MapInput;
use super::reader::TERA_RECORD_BYTES;
use crate::records::{LineReader, PlainSource, ReadError};

/// Computes the splits of `files`, in task order.
pub fn compute_map_inputs(
    client: &Client,
    files: &[Arc<InputFile>],
    config: &InputConfig,
) -> Result<Vec<MapInput>> {
    if config.format == InputFormat::Range {
        return Ok(split_rows(config.row_count, config.range_maps));
    }
    let mut maps = Vec::new();
    for file in files {
        let max_splits = MAX_SPLITS - maps.len();
        maps.extend(match config.format {
            InputFormat::NLine => split_by_lines(client, file, config, max_splits)?,
            _ => split_by_bytes(file, config, max_splits)?,
        });
    }
    if config.format == InputFormat::CombineText {
        maps = combine_splits(maps, get_combined_split_bytes(files, config.limits));
    }
    splits::sort_largest_first(&mut maps, |map| map.split.length);
    Ok(maps)
}

fn split_rows(row_count: u64, map_count: u64) -> Vec<MapInput> {
    let get_start =
        |index| (u128::from(row_count) * u128::from(index)).div_ceil(map_count.into()) as u64;
    let ranges = (0..map_count).map(|index: u64| get_start(index)..get_start(index + 1));
    ranges.map(|range| MapInput::new(None, range, None)).collect()
}

fn split_by_bytes(
    file: &Arc<InputFile>,
    config: &InputConfig,
    max_splits: usize,
) -> Result<Vec<MapInput>> {
    let length = file.status.length;
    let is_splittable = match (config.format, file.codec) {
        (InputFormat::Tera, _) if !length.is_multiple_of(TERA_RECORD_BYTES as u64) => {
            let cause =
                format!("file length {length} is not a multiple of {TERA_RECORD_BYTES} bytes");
            return Err(InputError::unreadable(&file.status.path, cause));
        }
        (InputFormat::Tera | InputFormat::SequenceFile, _) | (_, None) => true,
        (_, Some(codec)) => codec.is_splittable() && !config.delimiter.needs_look_back(),
    };
    let split_size = config.limits.compute_split_size(file.status.block_size);
    let iter_ranges =
        || splits::compute_splits(length, if is_splittable { split_size } else { NonZeroU64::MAX });
    if iter_ranges().nth(max_splits).is_some() {
        return Err(InputError::TooManySplits);
    }
    let to_map_input = |range: Range<u64>| {
        let get_block_range = |block: &BlockLocation| block.offset..block.offset + block.length;
        let block = (!file.locations.is_empty())
            .then(|| splits::find_block_index(&file.locations, range.start, get_block_range));
        Ok(MapInput::new(Some(file), range, block.transpose()?))
    };
    iter_ranges().map(to_map_input).collect()
}

/// Computes `NLineInputFormat` splits. They have no hosts, since their lines are usually task
/// parameters rather than data.
fn split_by_lines(
    client: &Client,
    file: &Arc<InputFile>,
    config: &InputConfig,
    max_splits: usize,
) -> Result<Vec<MapInput>> {
    let (path, length) = (&file.status.path, file.status.length);
    if file.codec.is_some() {
        let cause = "NLineInputFormat cannot split a compressed file";
        return Err(InputError::unreadable(path, cause));
    }
    let to_error = |cause: ReadError| InputError::unreadable(path, cause);
    let source = file.open(client, &(0..length), None).map_err(|cause| to_error(cause.into()))?;
    let InputConfig { delimiter, max_record_bytes, lines_per_map, .. } = config;
    let lines = LineReader::new(PlainSource(source), 0, 0..length, delimiter, *max_record_bytes);
    let (mut lines, mut line_count, mut boundaries) = (lines.map_err(to_error)?, 0u64, Vec::new());
    while let Some(line) = lines.next_line().map_err(to_error)? {
        if line_count.is_multiple_of(*lines_per_map) {
            boundaries.push(line.offset());
        }
        if boundaries.len() > max_splits {
            return Err(InputError::TooManySplits);
        }
        line_count += 1;
    }
    boundaries.push(length);
    let to_map_input = |&[start, end]: &[u64; 2]| {
        let mut map = MapInput::new(Some(file), start..end, None);
        // Hadoop's offsets determine the task order: a split ends before its last line ending.
        map.split.start = start.saturating_sub(1);
        map.split.length = end - 1 - map.split.start;
        map
    };
    Ok(boundaries.array_windows().map(to_map_input).collect())
}

/// Returns the target size of a combined split: `limits.max_bytes`, or else the largest block size.
/// Hadoop's default is no limit, which would use only one core.
fn get_combined_split_bytes(files: &[Arc<InputFile>], limits: SplitLimits) -> u64 {
    match limits.max_bytes {
        u64::MAX => files.iter().map(|file| file.status.block_size).max().unwrap_or(0),
        max_bytes => max_bytes,
    }
}

/// Combines `maps` into splits of at least `target_bytes`: first by host, then the remainder.
fn combine_splits(maps: Vec<MapInput>, target_bytes: u64) -> Vec<MapInput> {
    let mut by_host = BTreeMap::<_, Vec<_>>::new();
    for (index, map) in maps.into_iter().enumerate() {
        by_host.entry(map.split.hosts.iter().min().cloned()).or_default().push((index, map));
    }
    let (mut combined_maps, mut remaining_maps) = (Vec::new(), Vec::new());
    let mut pack_splits = |maps: Vec<(usize, MapInput)>| {
        let (mut pending_maps, mut pending_bytes) = (Vec::new(), 0);
        for (index, map) in maps {
            pending_bytes += map.split.length;
            pending_maps.push((index, map));
            if pending_bytes >= target_bytes {
                combined_maps.extend(merge_splits(std::mem::take(&mut pending_maps)));
                pending_bytes = 0;
            }
        }
        pending_maps
    };
    by_host.into_values().for_each(|maps| remaining_maps.extend(pack_splits(maps)));
    remaining_maps.sort_by_key(|&(index, _)| index);
    let last_split = merge_splits(pack_splits(remaining_maps));
    combined_maps.extend(last_split);
    combined_maps
}

fn merge_splits(maps: Vec<(usize, MapInput)>) -> Option<MapInput> {
    maps.into_iter().map(|(_, map)| map).reduce(|mut merged_map, map| {
        merged_map.append(map);
        merged_map
    })
}

/// Computes the splits of a job with these `inputs` and `settings`, in task order.
pub fn compute_job_splits(
    client: &Client,
    inputs: &[String],
    settings: &Settings,
) -> Result<Vec<Split>> {
    let config = InputConfig::new(settings, usize::MAX).map_err(mini_dfs_client::Error::from)?;
    let files = find_files(client, inputs, &config)?;
    Ok(compute_map_inputs(client, &files, &config)?.into_iter().map(|input| input.split).collect())
}
