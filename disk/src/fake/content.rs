//! A file's content in the page cache and on the disk.

use std::ops::Range;

use rand::{Rng, RngExt};

const SECTOR_BYTES: usize = 512;

#[derive(Debug, Default)]
pub struct Content {
    cached_bytes: Vec<u8>,
    durable_bytes: Vec<u8>,
    /// The whole sectors that the next sync writes.
    dirty_sectors: Vec<Range<usize>>,
}

impl Content {
    pub fn bytes(&self) -> &[u8] {
        &self.cached_bytes
    }

    pub fn write(&mut self, bytes: &[u8], offset: usize) {
        if !bytes.is_empty() {
            let (end, old_length) = (offset + bytes.len(), self.cached_bytes.len());
            resize(&mut self.cached_bytes, old_length.max(end));
            self.cached_bytes[offset..end].copy_from_slice(bytes);
            self.mark_dirty(offset..end);
        }
    }

    pub fn set_length(&mut self, length: usize) {
        if length < self.cached_bytes.len() {
            self.mark_dirty(length..self.cached_bytes.len());
        }
        resize(&mut self.cached_bytes, length);
    }

    fn mark_dirty(&mut self, Range { start, end }: Range<usize>) {
        self.dirty_sectors.push(start - start % SECTOR_BYTES..end.next_multiple_of(SECTOR_BYTES));
    }

    pub fn sync(&mut self) {
        resize(&mut self.durable_bytes, self.cached_bytes.len());
        for sectors in std::mem::take(&mut self.dirty_sectors) {
            self.write_back(sectors);
        }
    }

    /// Simulates a failed sync as on Linux: the dirty sectors are marked clean and are not written.
    pub fn fail_sync(&mut self) {
        self.dirty_sectors.clear();
    }

    /// Drops the cache from `offset` onward. The file must have just been synced.
    pub fn drop_cache(&mut self, offset: usize) {
        let rest = clamp_range(offset..usize::MAX, &self.cached_bytes);
        self.cached_bytes[rest.clone()].copy_from_slice(&self.durable_bytes[rest]);
    }

    pub fn lose_power(&mut self, rng: &mut impl Rng) {
        let (old_length, new_length) = (self.durable_bytes.len(), self.cached_bytes.len());
        let partial_length =
            rng.random_range(old_length.min(new_length)..=old_length.max(new_length));
        let lengths = [old_length, new_length, new_length, partial_length];
        resize(&mut self.durable_bytes, lengths[rng.random_range(0..4)]);
        // Vary the probability: keeping most sectors exercises later stages of recovery than
        // keeping few.
        let keep_probability = [0.0, 0.5, 0.95, 1.0][rng.random_range(0..4)];
        let corrupt_probability = [0.0, 0.3, 1.0][rng.random_range(0..3)];
        let dirty = std::mem::take(&mut self.dirty_sectors);
        for start in dirty.into_iter().flat_map(|sectors| sectors.step_by(SECTOR_BYTES)) {
            let sector = start..start + SECTOR_BYTES;
            if rng.random_bool(keep_probability) {
                self.write_back(sector);
            } else if rng.random_bool(corrupt_probability) {
                let range = clamp_range(sector, &self.durable_bytes);
                rng.fill_bytes(&mut self.durable_bytes[range]);
            }
        }
        self.cached_bytes.clone_from(&self.durable_bytes);
    }

    fn write_back(&mut self, sectors: Range<usize>) {
        let from = &self.cached_bytes[clamp_range(sectors.clone(), &self.cached_bytes)];
        let to = clamp_range(sectors, &self.durable_bytes);
        let to = &mut self.durable_bytes[to];
        let length = from.len().min(to.len());
        to[..length].copy_from_slice(&from[..length]);
        to[length..].fill(0);
    }
}

fn clamp_range(range: Range<usize>, bytes: &[u8]) -> Range<usize> {
    range.start.min(bytes.len())..range.end.min(bytes.len())
}

/// Resizes `bytes` like [`Vec::resize`], which is slow in a debug build.
fn resize(bytes: &mut Vec<u8>, length: usize) {
    bytes.truncate(length);
    bytes.extend_from_slice(&vec![0; length - bytes.len()]);
}
