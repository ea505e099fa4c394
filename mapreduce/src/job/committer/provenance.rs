//! Distinguishes the entries of an output directory that a job wrote from those that a user added.
//!
//! Most job entries have Hadoop's standard names (`part-r-00000`, `_SUCCESS`). The others get a
//! marker xattr, since a manifest file would appear in `cat OUTPUT/*` and `getmerge`.

use mini_dfs_client::{FileStatus, FileSystem, Result, path};

use crate::codec::Codec;
use crate::files::list_entries;

pub const SUCCESS_FILE: &str = "_SUCCESS";
const MARKER_XATTR: &str = "user.minidfs.job-output";
const MARKER_VERSION: u32 = 1;
const MIN_PARTITION_DIGITS: usize = 5;
/// Suffixes of Hadoop's part files, besides those of our codecs.
const OTHER_PART_SUFFIXES: [&str; 3] = [".avro", ".lzo", ".lzo_deflate"];

/// Sets the marker on each entry under `output_directory` that has no standard name.
pub fn mark_entries(fs: &dyn FileSystem, output_directory: &str) -> Result<()> {
    find_entry(fs, output_directory, "", &mut |entry, relative_path| {
        // Errors are ignored: without a marker, `--overwrite` fails and deletes nothing.
        let _ = fs.set_xattr(&entry.path, MARKER_XATTR, &format_marker(entry, relative_path));
        Ok(false)
    })
    .map(drop)
}

/// Returns the relative path of the first entry under `output_directory` that no job wrote.
pub fn find_foreign_entry(fs: &dyn FileSystem, output_directory: &str) -> Result<Option<String>> {
    find_entry(fs, output_directory, "", &mut |entry, relative_path| {
        let marker = fs.read_xattrs(&entry.path)?.remove(MARKER_XATTR);
        Ok(marker != Some(format_marker(entry, relative_path)))
    })
}

/// Searches the entries that lack a standard name, depth first and without following links.
fn find_entry(
    fs: &dyn FileSystem,
    directory: &str,
    prefix: &str,
    predicate: &mut dyn FnMut(&FileStatus, &str) -> Result<bool>,
) -> Result<Option<String>> {
    for entry in list_entries(fs, directory)? {
        let relative_path = format!("{prefix}{}", entry.name());
        let is_symlink = fs.is_symlink(&entry.path);
        let is_standard = !is_symlink && has_standard_name(&relative_path, entry.is_dir);
        if !is_standard && predicate(&entry, &relative_path)? {
            return Ok(Some(relative_path));
        }
        if entry.is_dir
            && !is_symlink
            && let Some(matching_path) =
                find_entry(fs, &entry.path, &format!("{relative_path}/"), predicate)?
        {
            return Ok(Some(matching_path));
        }
    }
    Ok(None)
}

/// Returns the marker's value, which stops matching if `entry` is renamed, or is a file and is
/// modified.
fn format_marker(entry: &FileStatus, relative_path: &str) -> Vec<u8> {
    let (length, modified_ms) =
        if entry.is_dir { (0, 0) } else { (entry.length, entry.modified_ms) };
    format!("{MARKER_VERSION} {length} {modified_ms} {relative_path}").into_bytes()
}

fn has_standard_name(relative_path: &str, is_directory: bool) -> bool {
    if is_directory {
        // MapFileOutputFormat writes a directory for each partition.
        return is_part_name(relative_path);
    }
    // Hadoop's local file system keeps the checksums of NAME in `.NAME.crc`.
    let name = path::name(relative_path);
    let name = name.strip_prefix('.').and_then(|name| name.strip_suffix(".crc")).unwrap_or(name);
    match relative_path.rsplit_once('/') {
        Some((parent, _)) => is_part_name(parent) && matches!(name, "data" | "index" | "bloom"),
        None => matches!(name, SUCCESS_FILE | "_partition.lst") || is_part_name(name),
    }
}

/// Matches `part-00000`, and `NAME-m-00000` or `NAME-r-00000` for an alphanumeric NAME.
fn is_part_name(name: &str) -> bool {
    let mut suffixes = Codec::ALL.map(Codec::suffix).into_iter().chain(OTHER_PART_SUFFIXES);
    let stem = suffixes.find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
    let Some((prefix, partition)) = stem.rsplit_once('-') else { return false };
    let is_base_name =
        |base: &str| !base.is_empty() && base.bytes().all(|byte| byte.is_ascii_alphanumeric());
    partition.len() >= MIN_PARTITION_DIGITS
        && partition.bytes().all(|byte| byte.is_ascii_digit())
        && (prefix == "part"
            || prefix.strip_suffix("-m").or(prefix.strip_suffix("-r")).is_some_and(is_base_name))
}
