//! An indexed 4-ary min-heap, which supports changing and removing any item.
//!
//! Items are small integers. The caller owns the `positions` table, which maps an item to its heap
//! index, so that heaps of disjoint items can share one table.

/// The position of an item that is in no heap.
pub const ABSENT: u32 = u32::MAX;

/// The number of children per node. Four halve a binary heap's depth, and fit in one cache line.
const ARITY: usize = 4;

#[derive(Debug, Default)]
pub struct Heap {
    entries: Vec<(f64, u32)>,
}

impl Heap {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Returns the minimum key and its item.
    pub fn peek(&self) -> Option<(f64, u32)> {
        self.entries.first().copied()
    }

    /// Returns the item at `index`, for iterating in heap order.
    pub fn get_item(&self, index: usize) -> Option<u32> {
        self.entries.get(index).map(|entry| entry.1)
    }

    pub fn get_key(&self, item: u32, positions: &[u32]) -> f64 {
        self.entries[positions[item as usize] as usize].0
    }

    /// Inserts an item or changes its key.
    pub fn insert(&mut self, item: u32, key: f64, positions: &mut [u32]) {
        let index = match positions[item as usize] {
            ABSENT => {
                self.entries.push((key, item));
                self.entries.len() - 1
            }
            index => index as usize,
        };
        self.sift_entry(index, (key, item), positions);
    }

    /// Removes `item` if it is present.
    pub fn remove(&mut self, item: u32, positions: &mut [u32]) {
        let index = std::mem::replace(&mut positions[item as usize], ABSENT);
        if index != ABSENT
            && let Some(last_entry) = self.entries.pop()
            && last_entry.1 != item
        {
            self.sift_entry(index as usize, last_entry, positions);
        }
    }

    /// Replaces the entry at `index` with `entry`, and sifts it up or down.
    fn sift_entry(&mut self, mut index: usize, entry: (f64, u32), positions: &mut [u32]) {
        let entries = self.entries.as_mut_slice();
        let is_sift_up = entry.0 <= entries[index].0;
        while let Some(next) = if is_sift_up {
            index.checked_sub(1).map(|i| i / ARITY).filter(|&parent| entry.0 < entries[parent].0)
        } else {
            find_min_child(entries, index).filter(|&child| entries[child].0 < entry.0)
        } {
            entries[index] = entries[next];
            positions[entries[index].1 as usize] = index as u32;
            index = next;
        }
        entries[index] = entry;
        positions[entry.1 as usize] = index as u32;
    }
}

fn find_min_child(entries: &[(f64, u32)], parent: usize) -> Option<usize> {
    let first = parent * ARITY + 1;
    let pick_min =
        |a: usize, b: usize| std::hint::select_unpredictable(entries[b].0 < entries[a].0, b, a);
    if first + ARITY <= entries.len() {
        return Some(pick_min(pick_min(first, first + 1), pick_min(first + 2, first + 3)));
    }
    (first..entries.len()).reduce(pick_min)
}
