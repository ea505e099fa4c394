//! Selects the replica to read, and fails over to another after an error.

use std::collections::HashSet;
use std::io;
use std::ops::Range;

use mini_dfs_protocol::messages::{
    DatanodeId, ExtendedBlock, LocatedBlock, ReportBadBlocksRequest,
};

use super::block_reader::{BlockReader, is_corruption};
use crate::connections::format_datanode_error;
use crate::status::{filter_locations, get_end_offset};
use crate::{Client, FileBlocks, Result};

/// The buffer size for small reads.
pub(super) const BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug)]
pub(super) struct ReplicaSelector {
    client: Client,
    pub file: FileBlocks,
    pub preferred_uuid: Option<String>,
    pub expected_end: u64,
    pub verifies_checksums: bool,
    reader: Option<BlockReader>,
    /// The uuids of datanodes from which a read has failed, like Hadoop's `deadNodes`. They are
    /// tried last.
    failed_uuids: HashSet<String>,
    failures: Failures,
}

/// The failures during the current read.
#[derive(Debug, Default)]
struct Failures {
    causes: Vec<String>,
    /// The uuids of the excluded datanodes, each with whether a retry with new locations and tokens
    /// could succeed.
    excluded_datanodes: Vec<(String, bool)>,
}

impl ReplicaSelector {
    pub fn new(client: Client, file: FileBlocks) -> Self {
        Self {
            client,
            file,
            preferred_uuid: None,
            expected_end: u64::MAX,
            verifies_checksums: true,
            reader: None,
            failed_uuids: HashSet::new(),
            failures: Failures::default(),
        }
    }

    /// Reads from `position` directly into `buffer`. Returns `None` if `position` is not on a chunk
    /// boundary or `buffer` is smaller than a chunk.
    pub fn read_direct(&mut self, position: u64, buffer: &mut [u8]) -> Result<Option<usize>> {
        self.read_with_failover(position, |reader| {
            let is_aligned =
                reader.unread_range.start == position && reader.chunk_bytes() <= buffer.len();
            is_aligned.then(|| reader.read(buffer)).transpose()
        })
    }

    /// Fills `buffer` from the chunk that contains `position`, and returns the file range read.
    pub fn read_chunks(&mut self, position: u64, buffer: &mut Vec<u8>) -> Result<Range<u64>> {
        self.read_with_failover(position, |reader| {
            let length =
                (reader.unread_range.end - reader.unread_range.start).min(BUFFER_BYTES as u64);
            buffer.resize((length as usize).next_multiple_of(reader.chunk_bytes()), 0);
            let start = reader.unread_range.start;
            Ok(start..start + reader.read(buffer)? as u64)
        })
    }

    /// Runs `read` on each replica until it succeeds. When none is left, refreshes the block
    /// locations once, and retries the datanodes whose errors were retryable.
    fn read_with_failover<T>(
        &mut self,
        position: u64,
        mut read: impl FnMut(&mut BlockReader) -> io::Result<T>,
    ) -> Result<T> {
        self.file.check_readable()?;
        self.failures = Failures::default();
        let mut has_refreshed = false;
        loop {
            let Some(mut reader) = self.get_reader_at(position) else {
                if std::mem::replace(&mut has_refreshed, true) || !self.refresh_locations() {
                    return Err(self.file.build_read_error(position, &self.failures.causes));
                }
                self.failures.excluded_datanodes.retain(|(_, is_retryable)| !is_retryable);
                continue;
            };
            reader.verifies_checksums = self.verifies_checksums;
            match read(&mut reader) {
                Ok(value) => {
                    match reader.unread_range.is_empty() {
                        true => reader.finish(&self.client),
                        false => self.reader = Some(reader),
                    }
                    return Ok(value);
                }
                // A datanode closes an idle connection, so a resumed reader reconnects once.
                Err(error) if reader.is_resumed && !is_corruption(&error) => {}
                Err(error) => self.record_failure(position, &reader.datanode, &error),
            }
        }
    }

    /// Returns the open reader if its next chunk contains `position`, or else a new one.
    fn get_reader_at(&mut self, position: u64) -> Option<BlockReader> {
        if let Some(mut reader) = self.reader.take()
            && reader.unread_range.contains(&position)
            && position - reader.unread_range.start < reader.chunk_bytes() as u64
        {
            reader.is_resumed = true;
            return Some(reader);
        }
        loop {
            let block = self.file.find_block(position)?;
            let datanode = self.choose_datanode(block)?.clone();
            let range = position..get_end_offset(block).min(self.get_request_end(position));
            match BlockReader::open(&self.client, block, &datanode, range) {
                Ok(reader) => return Some(reader),
                Err(error) => self.record_failure(position, &datanode, &error),
            }
        }
    }

    /// Returns the end offset of a request at `position`. Past `expected_end`, the length doubles
    /// with each request.
    fn get_request_end(&self, position: u64) -> u64 {
        match position.checked_sub(self.expected_end) {
            None => self.expected_end,
            Some(overrun) => position.saturating_add(overrun.max(BUFFER_BYTES as u64)),
        }
    }

    fn choose_datanode<'a>(&self, block: &'a LocatedBlock) -> Option<&'a DatanodeId> {
        let is_excluded =
            |uuid| self.failures.excluded_datanodes.iter().any(|(excluded, _)| excluded == uuid);
        let datanodes = block.locations.iter().map(|info| &info.id);
        datanodes.filter(|id| !is_excluded(&id.uuid)).min_by_key(|DatanodeId { uuid, .. }| {
            (self.failed_uuids.contains(uuid), self.preferred_uuid.as_ref() != Some(uuid))
        })
    }

    fn record_failure(&mut self, position: u64, datanode: &DatanodeId, error: &io::Error) {
        self.failed_uuids.insert(datanode.uuid.clone());
        let is_retryable = !is_corruption(error) && error.kind() != io::ErrorKind::TimedOut;
        self.failures.excluded_datanodes.push((datanode.uuid.clone(), is_retryable));
        let cause = format_datanode_error(datanode, error);
        if !self.failures.causes.contains(&cause) {
            self.failures.causes.push(cause);
        }
        if is_corruption(error)
            && let Some(block) = self.file.find_block(position)
        {
            let blocks = vec![filter_locations(block, |id| id.uuid == datanode.uuid)];
            // Ignores a failure to report: the read continues on another replica.
            let _ = self.client.call(&ReportBadBlocksRequest { blocks }, &self.file.path);
        }
    }

    /// Fetches the current locations and generation stamps. Returns `false` if that fails, or if
    /// the path now has other blocks.
    fn refresh_locations(&mut self) -> bool {
        let Ok(current) = self.client.get_blocks(&self.file.path) else { return false };
        let update_block = |(old, new): (&LocatedBlock, &LocatedBlock)| {
            let block = ExtendedBlock { num_bytes: old.block.num_bytes, ..new.block.clone() };
            let covers_old =
                old.block.id() == new.block.id() && old.block.num_bytes() <= new.block.num_bytes();
            covers_old.then(|| LocatedBlock { block, ..new.clone() })
        };
        let updated: Vec<_> =
            self.file.blocks.iter().zip(&*current.blocks).map_while(update_block).collect();
        let has_same_blocks = updated.len() == self.file.blocks.len();
        if has_same_blocks {
            self.file.blocks = updated.into();
        }
        has_same_blocks
    }
}
