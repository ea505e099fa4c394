//! A directory's entries, sorted by name.
//!
//! An entry is the 4-byte slot of an inode, which holds the name, and a 1-byte hash tag. Entries
//! are stored in short sorted runs, so an insertion shifts one run regardless of the directory's
//! size.

use std::cmp::Ordering;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use memchr::memchr_iter;

use crate::table::Slot;

const MAX_RUN_LENGTH: usize = 512;

/// Compares names as HDFS does, by Java's signed bytes, so `é` sorts before `a`.
pub fn compare_names(left: &[u8], right: &[u8]) -> Ordering {
    match left.iter().zip(right).find(|(left, right)| left != right) {
        Some((left, right)) => left.cast_signed().cmp(&right.cast_signed()),
        None => left.len().cmp(&right.len()),
    }
}

#[derive(Clone, Debug, Default)]
pub struct Children {
    /// The sorted runs of entries. No run is empty.
    runs: Vec<Run>,
}

#[derive(Clone, Debug, Default)]
struct Run {
    slots: Vec<Slot>,
    /// One byte of each name's hash. It avoids reading inode names, which are usually cache misses.
    tags: Vec<u8>,
}

fn compute_tag(name: &str) -> u8 {
    FixedState::default().hash_one(name) as u8
}

impl Run {
    fn last(&self) -> Slot {
        self.slots[self.slots.len() - 1]
    }
}

impl Children {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    pub fn len(&self) -> usize {
        self.count_from(Position::default())
    }

    pub fn iter(&self) -> impl Iterator<Item = Slot> {
        self.iter_from(Position::default())
    }

    /// Returns the position of the entry called `name`.
    pub fn find<'a>(&self, name: &str, get_name: impl Fn(Slot) -> &'a str) -> Option<Position> {
        let is_before =
            |run: &Run| compare_names(get_name(run.last()).as_bytes(), name.as_bytes()).is_lt();
        let run = self.runs.split_last()?.1.partition_point(is_before);
        let Run { slots, tags } = &self.runs[run];
        let index =
            memchr_iter(compute_tag(name), tags).find(|&index| get_name(slots[index]) == name)?;
        Some(Position { run, index })
    }

    /// Returns the position of the first entry for which `is_before` is false. The entries must be
    /// partitioned by `is_before`.
    pub fn seek(&self, is_before: impl Fn(Slot) -> bool) -> Position {
        let Some((last_run, preceding_runs)) = self.runs.split_last() else {
            return Position::default();
        };
        // Names are often inserted in order, and always when an image is loaded.
        if is_before(last_run.last()) {
            return Position { run: preceding_runs.len(), index: last_run.slots.len() };
        }
        let run = preceding_runs.partition_point(|run| is_before(run.last()));
        Position { run, index: self.runs[run].slots.partition_point(|&slot| is_before(slot)) }
    }

    pub fn get(&self, position: Position) -> Option<Slot> {
        self.runs.get(position.run)?.slots.get(position.index).copied()
    }

    pub fn iter_from(&self, position: Position) -> impl Iterator<Item = Slot> {
        self.runs[position.run..].iter().flat_map(|run| &run.slots).skip(position.index).copied()
    }

    pub fn count_from(&self, position: Position) -> usize {
        self.runs[position.run..].iter().map(|run| run.slots.len()).sum::<usize>() - position.index
    }

    pub fn insert(&mut self, position: Position, slot: Slot, name: &str) {
        let Position { run, index } = self.split_if_full(position);
        self.runs[run].slots.insert(index, slot);
        self.runs[run].tags.insert(index, compute_tag(name));
    }

    /// Splits the run at `position` if it is full. Returns the equivalent position.
    fn split_if_full(&mut self, position: Position) -> Position {
        let Some(run) = self.runs.get_mut(position.run) else {
            self.runs = vec![Run::default()];
            return position;
        };
        if run.slots.len() < MAX_RUN_LENGTH {
            return position;
        }
        // Splitting at the end keeps runs full when names are inserted in order.
        let split_index =
            if position.index == MAX_RUN_LENGTH { MAX_RUN_LENGTH } else { MAX_RUN_LENGTH / 2 };
        let upper_run =
            Run { slots: run.slots.split_off(split_index), tags: run.tags.split_off(split_index) };
        self.runs.insert(position.run + 1, upper_run);
        let upper_index = position.index.checked_sub(split_index);
        upper_index.map_or(position, |index| Position { run: position.run + 1, index })
    }

    pub fn remove(&mut self, position: Position) {
        let Run { slots, tags } = &mut self.runs[position.run];
        slots.remove(position.index);
        tags.remove(position.index);
        if slots.is_empty() {
            self.runs.remove(position.run);
        }
    }
}

/// The position of an entry, valid until the directory changes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    run: usize,
    index: usize,
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::table::Table;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn children_match_btree_map(
            sequential_count in 0..1200u32,
            toggled in prop::collection::vec(0..2500u32, 0..4000),
        ) {
            let (mut children, mut model) = (Children::default(), BTreeMap::new());
            let mut names = Table::<String>::default();
            for (number, id) in (0..sequential_count).chain(toggled).zip(0..) {
                let name = format!("part-{number:05}");
                let found_position = children.find(&name, |slot| &names[slot]);
                prop_assert_eq!(found_position.and_then(|position| children.get(position)), model.remove(&name));
                if let Some(position) = found_position {
                    children.remove(position);
                } else {
                    let slot = names.insert(id, name.clone());
                    children.insert(children.seek(|right| names[right] < name), slot, &name);
                    model.insert(name, slot);
                }
            }
            prop_assert_eq!(children.len(), model.len());
            prop_assert!(children.iter().eq(model.values().copied()));
            for name in model.keys() {
                children.remove(children.find(name, |slot| &names[slot]).unwrap());
            }
            prop_assert!(children.is_empty());
        }
    }
}
