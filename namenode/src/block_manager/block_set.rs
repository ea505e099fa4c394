//! A bitmap set of block ids. It is compact and fast for clustered ids, such as those of a deleted
//! directory.

use std::collections::BTreeMap;

use mini_dfs_protocol::BlockId;

const GROUP_IDS: u64 = u64::BITS as u64;

#[derive(Debug, Default)]
pub struct BlockSet {
    /// One bit for each id in a group. No value is zero.
    groups: BTreeMap<u64, u64>,
    len: usize,
}

fn split_id(id: BlockId) -> (u64, u64) {
    (id.0 / GROUP_IDS, 1 << (id.0 % GROUP_IDS))
}

impl BlockSet {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn contains(&self, id: BlockId) -> bool {
        let (group, bit) = split_id(id);
        self.groups.get(&group).is_some_and(|bits| bits & bit != 0)
    }

    /// Returns whether `id` was absent.
    pub fn insert(&mut self, id: BlockId) -> bool {
        let (group, bit) = split_id(id);
        let bits = self.groups.entry(group).or_default();
        let is_new = *bits & bit == 0;
        *bits |= bit;
        self.len += usize::from(is_new);
        is_new
    }

    pub fn pop_first(&mut self) -> Option<BlockId> {
        let mut first_entry = self.groups.first_entry()?;
        let (group, bits) = (*first_entry.key(), *first_entry.get());
        match bits & (bits - 1) {
            0 => first_entry.remove(),
            rest => first_entry.insert(rest),
        };
        self.len -= 1;
        Some(BlockId(group * GROUP_IDS + u64::from(bits.trailing_zeros())))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn block_set_matches_btree_set() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let (mut set, mut reference) = (BlockSet::default(), BTreeSet::new());
        for step in 0..5000 {
            let id = BlockId(rng.random_range(..300_u64).wrapping_sub(100));
            assert_eq!((set.contains(id), set.len()), (reference.contains(&id), reference.len()));
            if rng.random_bool(if step / 500 % 2 == 0 { 0.8 } else { 0.2 }) {
                assert_eq!(set.insert(id), reference.insert(id));
            } else {
                assert_eq!(set.pop_first(), reference.pop_first());
            }
        }
    }
}
