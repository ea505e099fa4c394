//! A compact map from ids to records, for the millions of inodes and blocks.
//!
//! Ids are allocated sequentially, so they are grouped in pages of 64. A page has a presence bitmap
//! and a dense array of the present records. The overhead is about one byte per record, and
//! records that were created together are adjacent in memory.
//!
//! Pages are copy-on-write, so an image can be written from a clone while calls continue.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

const PAGE_IDS: u32 = u64::BITS;
/// The number of records by which a page's capacity grows and shrinks.
const CAPACITY_STEP: usize = 8;

/// A record's position. It is valid until the record is removed, and is never stored on disk.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot(u32);

impl Slot {
    /// The slot of the first record inserted.
    pub const FIRST: Self = Self(0);

    fn page_index(self) -> usize {
        (self.0 / PAGE_IDS) as usize
    }

    fn bit_mask(self) -> u64 {
        1 << (self.0 % PAGE_IDS)
    }
}

#[derive(Clone, Debug, Default)]
struct Page<T> {
    first_id: u64,
    present_mask: u64,
    /// The present records, followed by default values as spare capacity.
    records: Arc<[T]>,
}

impl<T: Clone + Default> Page<T> {
    fn len(&self) -> usize {
        self.present_mask.count_ones() as usize
    }

    fn find_index(&self, slot: Slot) -> usize {
        (self.present_mask & (slot.bit_mask() - 1)).count_ones() as usize
    }

    /// Resizes the page to the capacity for `count` records, and returns the records.
    fn resize_for(&mut self, count: usize) -> &mut [T] {
        let capacity = if count <= 2 { count } else { count.next_multiple_of(CAPACITY_STEP) };
        if capacity != self.records.len() {
            let old = Arc::make_mut(&mut self.records);
            let take_record = |index| old.get_mut(index).map(std::mem::take).unwrap_or_default();
            self.records = (0..capacity).map(take_record).collect();
        }
        Arc::make_mut(&mut self.records)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Table<T> {
    /// The first id inserted. Page boundaries are relative to it.
    origin: u64,
    pages: Vec<Page<T>>,
    /// Indices of the non-empty `pages`, hashed by `first_id`.
    index: HashTable<u32>,
    free_pages: Vec<u32>,
    /// The page of the last lookup. Consecutive lookups of nearby ids then skip `index`.
    last_page: Cell<u32>,
    len: usize,
}

fn hash_id(first_id: u64) -> u64 {
    FixedState::default().hash_one(first_id)
}

impl<T: Clone + Default> Table<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn find(&self, id: u64) -> Option<Slot> {
        self.locate_slot(id)
            .filter(|slot| self.pages[slot.page_index()].present_mask & slot.bit_mask() != 0)
    }

    pub fn get(&self, id: u64) -> Option<&T> {
        self.find(id).map(|slot| &self[slot])
    }

    pub fn get_mut(&mut self, id: u64) -> Option<&mut T> {
        self.find(id).map(|slot| &mut self[slot])
    }

    /// Adds a record. `id` must not be in the table.
    pub fn insert(&mut self, id: u64, record: T) -> Slot {
        let slot = self.locate_slot(id).unwrap_or_else(|| self.add_page_for(id));
        debug_assert!(self.find(id).is_none(), "id {id} is already in the table");
        let page = &mut self.pages[slot.page_index()];
        let (position, record_count) = (page.find_index(slot), page.len());
        let records = page.resize_for(record_count + 1);
        records[record_count] = record;
        records[position..=record_count].rotate_right(1);
        page.present_mask |= slot.bit_mask();
        self.len += 1;
        slot
    }

    pub fn remove(&mut self, slot: Slot) -> T {
        let page = &mut self.pages[slot.page_index()];
        let (position, record_count) = (page.find_index(slot), page.len());
        let records = Arc::make_mut(&mut page.records);
        let record = std::mem::take(&mut records[position]);
        records[position..record_count].rotate_left(1);
        page.resize_for(record_count - 1);
        page.present_mask &= !slot.bit_mask();
        self.len -= 1;
        let is_match = |&other: &u32| other as usize == slot.page_index();
        if page.present_mask == 0
            && let Ok(entry) = self.index.find_entry(hash_id(page.first_id), is_match)
        {
            self.free_pages.push(entry.remove().0);
        }
        record
    }

    /// Removes and returns the record for `id`, if there is one.
    pub fn take(&mut self, id: u64) -> Option<T> {
        self.find(id).map(|slot| self.remove(slot))
    }

    /// Returns a table with the same ids, each mapped to `value`.
    pub fn with_values<U: Clone>(&self, value: U) -> Table<U> {
        let pages = self.pages.iter().map(|&Page { first_id, present_mask, ref records }| Page {
            first_id,
            present_mask,
            records: records.iter().map(|_| value.clone()).collect(),
        });
        let (index, free_pages) = (self.index.clone(), self.free_pages.clone());
        let (origin, last_page) = (self.origin, Cell::default());
        Table { origin, pages: pages.collect(), index, free_pages, last_page, len: self.len }
    }

    /// Iterates over ids and records in unspecified order.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.pages.iter().flat_map(|page| {
            let mut present_mask = page.present_mask;
            page.records[..page.len()].iter().map(move |record| {
                let id = page.first_id.wrapping_add(present_mask.trailing_zeros().into());
                present_mask &= present_mask - 1;
                (id, record)
            })
        })
    }

    /// Returns the first id of the page that contains `id`, and the offset of `id` in that page.
    fn split_id(&self, id: u64) -> (u64, u32) {
        let offset = id.wrapping_sub(self.origin) % u64::from(PAGE_IDS);
        (id.wrapping_sub(offset), offset as u32)
    }

    /// Returns the slot for `id`, occupied or not, if its page exists.
    fn locate_slot(&self, id: u64) -> Option<Slot> {
        let (first_id, offset) = self.split_id(id);
        let is_match = |&page: &u32| self.pages[page as usize].first_id == first_id;
        // A freed page keeps its `first_id`, but is no longer in `index`.
        let cached_page = self.pages.get(self.last_page.get() as usize);
        if !cached_page.is_some_and(|page| page.first_id == first_id && page.present_mask != 0) {
            self.last_page.set(*self.index.find(hash_id(first_id), is_match)?);
        }
        Some(Slot(self.last_page.get() * PAGE_IDS + offset))
    }

    fn add_page_for(&mut self, id: u64) -> Slot {
        if self.pages.is_empty() {
            self.origin = id;
        }
        let (first_id, offset) = self.split_id(id);
        let Self { pages, index, free_pages, .. } = self;
        let page = free_pages.pop().unwrap_or_else(|| {
            pages.push(Page::default());
            pages.len() as u32 - 1
        });
        pages[page as usize].first_id = first_id;
        let hash_page = |&page: &u32| hash_id(pages[page as usize].first_id);
        index.insert_unique(hash_id(first_id), page, hash_page);
        Slot(page.checked_mul(PAGE_IDS).expect("fewer than 2^26 pages") + offset)
    }
}

impl<T: Clone + Default> Index<Slot> for Table<T> {
    type Output = T;

    fn index(&self, slot: Slot) -> &T {
        let page = &self.pages[slot.page_index()];
        &page.records[page.find_index(slot)]
    }
}

impl<T: Clone + Default> IndexMut<Slot> for Table<T> {
    fn index_mut(&mut self, slot: Slot) -> &mut T {
        let page = &mut self.pages[slot.page_index()];
        let position = page.find_index(slot);
        &mut Arc::make_mut(&mut page.records)[position]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    type Reference = BTreeMap<u64, (Slot, u32)>;

    fn assert_table_eq(table: &Table<u32>, reference: &Reference) {
        let actual: BTreeMap<_, _> =
            table.iter().map(|(id, &value)| (id, (table.find(id).unwrap(), value))).collect();
        assert_eq!((&actual, table.len()), (reference, reference.len()));
        assert!(reference.values().all(|&(slot, value)| table[slot] == value));
    }

    #[test]
    fn table_and_its_clones_match_btree_map() {
        for seed in 0..20 {
            let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
            let (mut table, mut reference) = (Table::default(), Reference::new());
            let mut clones = Vec::new();
            for step in 0..4000 {
                // The ids wrap around, and pages alternately fill and empty.
                let id = rng.random_range(..150_u64).wrapping_sub(70);
                let is_growing = step / 1000 % 2 == 0;
                assert_eq!(table.find(id), reference.get(&id).map(|&(slot, _)| slot));
                match reference.get_mut(&id) {
                    None if is_growing => {
                        reference.insert(id, (table.insert(id, step), step));
                    }
                    None => {}
                    Some((slot, value)) if is_growing => (table[*slot], *value) = (step, step),
                    Some(&mut (slot, value)) => {
                        assert_eq!(table.remove(slot), value);
                        reference.remove(&id);
                    }
                }
                if step % 200 == 0 {
                    clones.push((table.clone(), reference.clone()));
                }
            }
            assert_eq!(
                table.index.len(),
                table.pages.iter().filter(|page| page.present_mask != 0).count()
            );
            assert!(table.pages.len() <= 4);
            clones.iter().for_each(|(table, reference)| assert_table_eq(table, reference));
        }
    }
}
