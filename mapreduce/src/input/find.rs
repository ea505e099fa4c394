//! Resolves a job's input paths to files, like Hadoop's `FileInputFormat.listStatus`.

use std::fs;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use mini_dfs_client::local::FileVersion;
use mini_dfs_client::{
    BlockLocation, Client, Datanode, Error, FileBlocks, FileStatus, FileSystem, Reader, glob,
    local, path,
};

use super::config::{InputConfig, InputFormat, SubdirectoryMode};
use super::error::{InputError, Result};
use super::version::{self, LocalReader};
use crate::codec::Codec;
use crate::files::{self, qualify_path};

/// Compression formats that Hadoop needs other libraries for. They must not be read as text.
const UNSUPPORTED_SUFFIXES: [&str; 3] = [".lzo", ".xz", ".zip"];

const MAP_FILE_DATA: &str = "data";
/// The sorted entries of a MapFile's directory, and of a BloomMapFile's.
const MAP_FILE_LAYOUTS: [&[&str]; 2] =
    [&[MAP_FILE_DATA, "index"], &["bloom", MAP_FILE_DATA, "index"]];

/// A directory entry, with its blocks if it is in HDFS.
type LocatedStatus = (FileStatus, Option<FileBlocks>);

/// The version of a file from which the job's splits were computed.
enum Version {
    Hdfs(FileBlocks),
    Local(FileVersion),
}

pub struct InputFile {
    pub status: FileStatus,
    version: Version,
    pub locations: Vec<BlockLocation>,
    pub codec: Option<Codec>,
}

impl InputFile {
    fn new(fs: &dyn FileSystem, (mut status, blocks): LocatedStatus) -> Result<Arc<Self>> {
        let path = std::mem::take(&mut status.path);
        status.path = qualify_path(fs, &path);
        let name = status.name().to_ascii_lowercase();
        if let Some(suffix) = UNSUPPORTED_SUFFIXES.iter().find(|&suffix| name.ends_with(suffix)) {
            return Err(InputError::unreadable(&status.path, format!("{suffix} is not supported")));
        }
        if status.is_encrypted && path::is_reserved_raw(&path) {
            let cause = "raw path exposes the ciphertext of an encrypted file";
            return Err(InputError::unreadable(&status.path, cause));
        }
        blocks.iter().try_for_each(FileBlocks::check_readable)?;
        let (version, length, locations) = match blocks {
            Some(blocks) => (Version::Hdfs(blocks.clone()), blocks.length(), blocks.to_locations()),
            None => {
                let metadata = inspect_local_file(&path)
                    .map_err(|cause| InputError::unreadable(&status.path, cause))?;
                (Version::Local(FileVersion::capture(&metadata)), metadata.len(), Vec::new())
            }
        };
        status.length = length;
        let codec = Codec::from_file_name(&name);
        // Only Hadoop's block framing encodes empty input as zero bytes.
        if let Some(codec) = codec.filter(|codec| !matches!(codec, Codec::Snappy | Codec::Lz4))
            && status.length == 0
        {
            let cause = format!("{} data is truncated: file length is 0", codec.name());
            return Err(InputError::unreadable(&status.path, cause));
        }
        Ok(Arc::new(Self { status, version, locations, codec }))
    }

    /// Opens the file for reading approximately `range`, preferring the replicas on `host`.
    pub fn open(
        &self,
        client: &Client,
        range: &Range<u64>,
        host: Option<&Datanode>,
    ) -> io::Result<Box<dyn Reader>> {
        let blocks = match &self.version {
            Version::Hdfs(blocks) => blocks,
            Version::Local(version) => {
                let path = local::strip_scheme(&self.status.path).unwrap_or_default();
                return Ok(Box::new(LocalReader::open_version(path, *version)?));
            }
        };
        let mut file = client.open_blocks(blocks.clone());
        file.set_expected_end(range.end);
        if let Some(host) = host {
            file.prefer_datanode(&host.uuid);
        }
        Ok(Box::new(file))
    }
}

/// Returns the metadata of a local file, or fails if its length does not describe its contents.
fn inspect_local_file(path: &str) -> io::Result<fs::Metadata> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("a pipe or a device is not splittable; copy it with `put`"));
    }
    if metadata.len() == 0
        && LocalReader::open_version(path, (&metadata).into())?.read(&mut [0])? > 0
    {
        return Err(io::Error::other(
            "the file has data but a length of 0, as in /proc; copy it with `put`",
        ));
    }
    Ok(metadata)
}

/// Fails if an HDFS file has changed since it was listed. Call it after the last read. Local files
/// are checked at each read instead.
pub fn verify_unchanged(client: &Client, files: &[Arc<InputFile>]) -> Result<()> {
    let hdfs_files = files.iter().filter_map(|file| match &file.version {
        Version::Hdfs(blocks) => Some((&file.status, blocks)),
        Version::Local(_) => None,
    });
    version::verify_hdfs_files(client, hdfs_files)
}

/// Splits `path_list` at each comma that is not in braces or escaped by a backslash.
pub fn split_path_list(path_list: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut is_escaped) = (0usize, false);
    path_list.split(move |character| {
        let is_unescaped = !std::mem::replace(&mut is_escaped, false);
        match character {
            '\\' if is_unescaped => is_escaped = true,
            '{' if is_unescaped => depth += 1,
            '}' if is_unescaped => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ',' && is_unescaped && depth == 0
    })
}

/// Expands the globs in `inputs`, and lists matching directories. A file named twice is read twice.
pub fn find_files(
    client: &Client,
    inputs: &[String],
    config: &InputConfig,
) -> Result<Vec<Arc<InputFile>>> {
    if inputs.is_empty() && config.format != InputFormat::Range {
        return Err(InputError::NoPaths);
    }
    let mut files = Vec::new();
    for pattern in inputs.iter().flat_map(|list| split_path_list(list)) {
        let (fs, pattern) = files::locate_path(client, pattern);
        for status in find_visible_matches(fs, pattern)? {
            if status.is_dir {
                add_directory(fs, &status.path, config, &mut files)?;
            } else {
                files.push(locate_file(fs, status)?);
            }
        }
    }
    Ok(files)
}

fn locate_file(fs: &dyn FileSystem, status: FileStatus) -> Result<Arc<InputFile>> {
    let blocks = fs.as_hdfs().map(|client| client.get_blocks(&status.path)).transpose()?;
    InputFile::new(fs, (status, blocks))
}

fn find_visible_matches(fs: &dyn FileSystem, pattern: &str) -> Result<Vec<FileStatus>> {
    let (hidden_matches, visible_matches): (Vec<_>, Vec<_>) =
        glob::find_matches(fs, pattern)?.into_iter().partition(|status| is_hidden(&status.path));
    if !visible_matches.is_empty() {
        return Ok(visible_matches);
    }
    let pattern = qualify_path(fs, &fs.resolve_path(pattern)?);
    Err(match hidden_matches.is_empty() {
        false => InputError::Hidden(pattern),
        true if pattern.contains(['*', '?', '[', '{']) => InputError::NoMatch(pattern),
        true => InputError::Missing(pattern),
    })
}

fn add_directory(
    fs: &dyn FileSystem,
    directory: &str,
    config: &InputConfig,
    files: &mut Vec<Arc<InputFile>>,
) -> Result<()> {
    let reads_map_files = config.format == InputFormat::SequenceFile;
    let mut entries = list_with_blocks(fs, directory)?;
    entries.retain(|(status, _)| !is_hidden(&status.path));
    if reads_map_files && is_map_file(&entries) {
        entries.retain(|(status, _)| status.name() == MAP_FILE_DATA);
    }
    for (status, blocks) in entries {
        match config.subdirectory_mode {
            _ if !status.is_dir => files.push(InputFile::new(fs, (status, blocks))?),
            SubdirectoryMode::Read => add_directory(fs, &status.path, config, files)?,
            // As in Hadoop, a subdirectory that is not traversed is replaced by its `data` file.
            _ if reads_map_files
                && let Some(data) = fs.get_status(&path::join(&status.path, MAP_FILE_DATA))?
                && !data.is_dir =>
            {
                files.push(locate_file(fs, data)?);
            }
            SubdirectoryMode::Skip => {}
            SubdirectoryMode::Reject => {
                return Err(InputError::Subdirectory(qualify_path(fs, &status.path)));
            }
        }
    }
    Ok(())
}

fn is_map_file(entries: &[LocatedStatus]) -> bool {
    let iter_names = || entries.iter().map(|(status, _)| status.name());
    MAP_FILE_LAYOUTS.iter().any(|layout| iter_names().eq(layout.iter().copied()))
        && entries.iter().all(|(status, _)| !status.is_dir)
}

fn list_with_blocks(fs: &dyn FileSystem, directory: &str) -> Result<Vec<LocatedStatus>, Error> {
    if let Some(client) = fs.as_hdfs() {
        let entries = client.list_with_blocks(directory)?.into_iter();
        let refresh_open_file = |(status, blocks): (FileStatus, FileBlocks)| {
            // The flushed length of an open file must be fetched from its datanodes.
            let is_stale = blocks.is_open() && !is_hidden(&status.path);
            let blocks = if is_stale { client.get_blocks(&status.path)? } else { blocks };
            Ok((status, Some(blocks)))
        };
        return entries.map(refresh_open_file).collect();
    }
    // Editors create hidden dangling symlinks, which must not fail the listing.
    let mut entries = fs.list_directory(directory)?;
    entries.retain(|entry| !matches!(entry, Err(Error::NotFound(path)) if is_hidden(path)));
    entries.into_iter().map(|entry| Ok((entry?, None))).collect()
}

/// Whether jobs skip `path` because its name starts with `_` or `.`, as `_SUCCESS` does.
pub fn is_hidden(path: &str) -> bool {
    path::name(path).starts_with(['_', '.'])
}

#[cfg(test)]
mod tests {
    #[test]
    fn commas_separate_paths_except_in_braces_or_escaped() {
        let paths: Vec<_> = super::split_path_list(r"a,{b,{c,d}}/e,f\,g,h\\,i").collect();
        assert_eq!(paths, ["a", "{b,{c,d}}/e", r"f\,g", r"h\\", "i"]);
    }
}
