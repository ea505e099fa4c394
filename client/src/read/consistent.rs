//! Readers that fail at end of file unless all bytes came from one version of the file.
//!
//! A file that was only appended to is accepted, so an active log can be copied. To distinguish an
//! append from a rewrite, the bytes of a changed file are read again and compared by their CRC.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use crc_fast::{CrcAlgorithm, Digest};
use mini_dfs_protocol::messages::LocatedBlock;

use super::selector::BUFFER_BYTES;
use crate::file_system::Reader;
use crate::file_version::FileVersion;
use crate::{Client, Error, FileBlocks, FileReader};

const ALGORITHM: CrcAlgorithm = CrcAlgorithm::Crc64Nvme;

/// Wraps a local `file` in a version check, unless it is a pipe or a device.
pub fn wrap_local_file(file: File) -> io::Result<Box<dyn Reader>> {
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Ok(Box::new(file));
    }
    let version = FileVersion::capture(&metadata);
    let reopen = move |file: &File, byte_count| match FileVersion::from(&file.metadata()?) {
        current if current == version => Ok(None),
        _ if byte_count < metadata.len() => Err(build_changed_error()),
        _ => file.try_clone().map(Some),
    };
    Ok(ConsistentReader::new_boxed(file, reopen, 0))
}

/// Opens the file that consists of `blocks`. A file that fits in one read needs no check.
pub fn open_hdfs_file(client: &Client, blocks: FileBlocks, verify: bool) -> Box<dyn Reader> {
    let mut reader = client.open_blocks(blocks.clone());
    reader.selector.verifies_checksums = verify;
    let last_offset = blocks.located_blocks().last().map_or(0, |block| block.offset);
    if last_offset == 0 && blocks.length() <= BUFFER_BYTES as u64 {
        return Box::new(reader);
    }
    let client = client.clone();
    ConsistentReader::new_boxed(reader, move |_, _| reopen_hdfs_file(&client, &blocks), last_offset)
}

/// Returns a reader of the file's current data, or `None` if the data of `blocks` is unchanged.
fn reopen_hdfs_file(client: &Client, blocks: &FileBlocks) -> io::Result<Option<FileReader>> {
    let current = match client.get_blocks(&blocks.path) {
        Err(Error::NotFound(_) | Error::IsDirectory(_)) => return Ok(None),
        current => current?,
    };
    let (old, new) = (blocks.located_blocks(), current.located_blocks());
    let get_id = |located: &LocatedBlock| located.block.block_id;
    let get_version = |located: &LocatedBlock| (get_id(located), located.block.generation_stamp);
    let unchanged =
        old.iter().zip(new).take_while(|(old, new)| get_version(old) == get_version(new));
    // Deleting or replacing a file does not change the data of its blocks.
    let is_replaced = old.first().map(get_id) != new.first().map(get_id);
    match old.len() - unchanged.count() {
        _ if is_replaced => Ok(None),
        0 => Ok(None),
        // An append gives the last block a new generation stamp, as a truncate does.
        1 => Ok(Some(client.open_blocks(current))),
        _ => Err(build_changed_error()),
    }
}

fn build_changed_error() -> io::Error {
    io::Error::other("Was truncated or rewritten while it was being read")
}

struct ConsistentReader<R, F> {
    reader: R,
    /// Takes `reader` and the number of bytes read. Returns `None` if the file is unchanged, and
    /// otherwise a reader of its current bytes. Fails if the bytes read are known to be wrong.
    reopen_file: F,
    position: u64,
    /// The CRC of the bytes from `digest_offset` to `position`. A seek drops it, disabling the
    /// check.
    digest: Option<Digest>,
    digest_offset: u64,
    /// Whether the end-of-file check has run. Bytes appended after it are not returned.
    is_at_end: bool,
}

impl<R: Reader, F: Fn(&R, u64) -> io::Result<Option<R>>> ConsistentReader<R, F> {
    fn new_boxed(reader: R, reopen_file: F, digest_offset: u64) -> Box<Self> {
        let digest = Some(Digest::new(ALGORITHM));
        Box::new(Self { reader, reopen_file, position: 0, digest, digest_offset, is_at_end: false })
    }

    fn check_version(&self) -> io::Result<()> {
        let Some(expected) = &self.digest else { return Ok(()) };
        let Some(mut current) = (self.reopen_file)(&self.reader, self.position)? else {
            return Ok(());
        };
        current.seek(SeekFrom::Start(self.digest_offset))?;
        let mut actual = Digest::new(ALGORITHM);
        let byte_count = io::copy(&mut current.take(expected.get_amount()), &mut actual)?;
        let is_equal =
            byte_count == expected.get_amount() && actual.finalize() == expected.finalize();
        if is_equal { Ok(()) } else { Err(build_changed_error()) }
    }
}

impl<R: Reader, F: Fn(&R, u64) -> io::Result<Option<R>>> Read for ConsistentReader<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_at_end || buffer.is_empty() {
            return Ok(0);
        }
        let byte_count = self.reader.read(buffer)?;
        if byte_count == 0 {
            self.check_version()?;
            self.is_at_end = true;
        } else if let Some(digest) = &mut self.digest {
            let skipped = self.digest_offset.saturating_sub(self.position).min(byte_count as u64);
            digest.update(&buffer[skipped as usize..byte_count]);
        }
        self.position += byte_count as u64;
        Ok(byte_count)
    }
}

impl<R: Seek, F> Seek for ConsistentReader<R, F> {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = self.reader.seek(target)?;
        if position != self.position {
            (self.position, self.digest, self.is_at_end) = (position, None, false);
        }
        Ok(position)
    }
}
