//! The locations and byte ranges of a file's blocks.

use mini_dfs_protocol::messages::LocatedBlock;

use crate::console::text;

pub fn get_byte_range(block: &LocatedBlock) -> std::ops::Range<u64> {
    block.offset..block.offset.saturating_add(block.block.num_bytes())
}

pub fn is_lost(block: &LocatedBlock) -> bool {
    block.corrupt || block.locations.is_empty()
}

/// Returns the rack and name of each datanode that stores `block`, in a stable order.
pub fn get_sorted_hosts(block: &LocatedBlock) -> Vec<(&str, &str)> {
    let mut hosts: Vec<_> =
        block.locations.iter().map(|node| (node.location(), node.id.get_display_name())).collect();
    sort_hosts(&mut hosts);
    hosts
}

pub fn sort_hosts(hosts: &mut [(&str, &str)]) {
    hosts.sort_by_key(|&(rack, name)| (text::to_sort_key(rack), text::to_sort_key(name)));
}
