//! The segments of completed map tasks, indexed by partition.

use super::run::Segment;

/// For each partition, its segments and the index of the map task that wrote each.
pub struct MapOutputs(Vec<Vec<(u32, Segment)>>);

impl MapOutputs {
    pub fn new(partition_count: u32) -> Self {
        Self(vec![Vec::new(); partition_count as usize])
    }

    /// Adds the `segments` of a map task, which must be in spill order.
    pub fn add_segments(&mut self, map_index: u32, segments: Vec<Segment>) {
        for segment in segments {
            self.0[segment.partition as usize].push((map_index, segment));
        }
    }

    /// Returns the segments of `partition` in map task order, so that value order is deterministic.
    pub fn get_segments(&mut self, partition: u32) -> Vec<Segment> {
        let segments = &mut self.0[partition as usize];
        segments.sort_by_key(|&(map_index, _)| map_index);
        segments.iter().map(|(_, segment)| segment.clone()).collect()
    }
}
