//! The input of one map task: a split, and the file ranges of which it consists.

use std::ops::Range;
use std::sync::Arc;

use mini_dfs_client::Datanode;
use mini_dfs_history::Split;

use super::find::InputFile;

/// A split, with the block locations and files needed to schedule and read it.
pub struct MapInput {
    pub split: Split,
    parts: Vec<SplitPart>,
}

/// A byte range of one file, or a range of row numbers.
pub struct SplitPart {
    pub file: Option<Arc<InputFile>>,
    pub range: Range<u64>,
    /// The index of the block whose datanodes are the preferred hosts.
    block_index: Option<usize>,
}

impl SplitPart {
    fn get_datanodes(&self) -> &[Datanode] {
        let located_block = self.file.as_ref().zip(self.block_index);
        located_block.map_or(&[], |(file, block_index)| &file.locations[block_index].datanodes)
    }
}

impl MapInput {
    pub(super) fn new(
        file: Option<&Arc<InputFile>>,
        range: Range<u64>,
        block_index: Option<usize>,
    ) -> Self {
        let (start, length) = (range.start, range.end - range.start);
        let part = SplitPart { file: file.cloned(), range, block_index };
        let path = file.map(|file| file.status.path.clone()).unwrap_or_default();
        let hosts = part.get_datanodes().iter().map(|datanode| datanode.name.clone()).collect();
        Self { split: Split { path, start, length, hosts, parts: Vec::new() }, parts: vec![part] }
    }

    /// Returns the datanodes that [`Split::hosts`] names.
    pub fn get_datanodes(&self) -> &[Datanode] {
        self.parts[0].get_datanodes()
    }

    /// Iterates over the parts in read order, each with the split that `Context::split` returns for
    /// it.
    pub fn iter_parts(&self) -> impl Iterator<Item = (&SplitPart, &Split)> {
        self.parts.iter().zip(self.split.parts.iter().chain([&self.split]))
    }

    pub(super) fn append(&mut self, other: Self) {
        if self.split.parts.is_empty() {
            self.split.parts.push(self.split.clone());
        }
        self.split.length += other.split.length;
        self.split.parts.push(other.split);
        self.parts.extend(other.parts);
    }
}
