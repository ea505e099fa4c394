//! Detects a file that changes while a job reads it, which would mix two versions in one result.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use mini_dfs_client::local::FileVersion;
use mini_dfs_client::{Client, Error, FileBlocks, FileStatus, path};
use mini_dfs_protocol::invalid_data;
use mini_dfs_protocol::messages::LocatedBlock;

use super::error::InputError;
use crate::file_changed::FileChanged;

/// The minimum file count in one directory at which a listing is cheaper than an RPC per file.
const MIN_FILES_PER_LISTING: usize = 16;

/// A local file whose reads return bytes of one version, or fail with [`FileChanged`].
pub struct LocalReader {
    file: File,
    /// The file's expected version, or `None` for a pipe or a device.
    version: Option<FileVersion>,
}

impl LocalReader {
    /// Opens the current version of the file at `path`.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let file = File::open(path)?;
        let metadata = file.metadata()?;
        Ok(Self { file, version: metadata.is_file().then(|| FileVersion::capture(&metadata)) })
    }

    pub fn open_version(path: &str, version: FileVersion) -> io::Result<Self> {
        // The version is checked first, since `open` would block if a FIFO has replaced the file.
        match std::fs::metadata(path) {
            Ok(metadata) if FileVersion::from(&metadata) == version => {
                Ok(Self { file: File::open(path)?, version: Some(version) })
            }
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Err(invalid_data(FileChanged)),
        }
    }
}

impl Read for LocalReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let byte_count = self.file.read(buffer)?;
        // A write updates the ctime before the data, so this check covers the bytes just read.
        match self.version {
            Some(version) if version != FileVersion::from(&self.file.metadata()?) => {
                Err(invalid_data(FileChanged))
            }
            _ => Ok(byte_count),
        }
    }
}

impl Seek for LocalReader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.file.seek(target)
    }
}

/// Checks that HDFS `files`, after they have been read, still have the blocks that were listed.
///
/// Reading by block id is insufficient: a truncate and an append rewrite a block under its id, and
/// datanodes serve the new bytes. Only the generation stamp reveals the change.
pub fn verify_hdfs_files<'a>(
    client: &Client,
    files: impl Iterator<Item = (&'a FileStatus, &'a FileBlocks)>,
) -> Result<(), InputError> {
    let mut files_by_directory = BTreeMap::<_, Vec<_>>::new();
    for file @ (status, _) in files.filter(|(_, blocks)| blocks.length() > 0) {
        files_by_directory.entry(path::parent(&status.path).unwrap_or("/")).or_default().push(file);
    }
    let get_version = |status: &FileStatus| (status.file_id, status.length, status.modified_ms);
    for (directory, files) in files_by_directory {
        // If the listing fails, each file is checked with its own RPC.
        let listing =
            (files.len() >= MIN_FILES_PER_LISTING).then(|| client.list_status(directory).ok());
        let entries = listing.iter().flatten().flatten();
        let versions: HashMap<_, _> =
            entries.map(|entry| (&entry.path, get_version(entry))).collect();
        for (status, blocks) in files {
            let is_unmodified =
                !blocks.is_open() && versions.get(&status.path) == Some(&get_version(status));
            if !is_unmodified && !has_blocks(client, &status.path, blocks)? {
                return Err(InputError::unreadable(&status.path, FileChanged));
            }
        }
    }
    Ok(())
}

/// Whether the file at `path` starts with `expected`, at the same generation stamps. Bytes that a
/// writer has added since do not count as a change.
fn has_blocks(client: &Client, path: &str, expected: &FileBlocks) -> Result<bool, Error> {
    let current_blocks = match client.get_blocks(path) {
        Err(Error::NotFound(_) | Error::IsDirectory(_)) => return Ok(false),
        current_blocks => current_blocks?,
    };
    // A snapshot is immutable, but an append to the live file bumps the shared generation stamp.
    let is_mutable = !path::is_in_snapshot(path);
    let get_version = |located_block: &LocatedBlock| {
        (located_block.block.id(), is_mutable.then(|| located_block.block.stamp()))
    };
    let prefix = current_blocks.located_blocks().iter().take(expected.located_blocks().len());
    Ok(prefix.map(get_version).eq(expected.located_blocks().iter().map(get_version)))
}
