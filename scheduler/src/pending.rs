//! A job's pending maps, indexed by the hosts and racks that store their splits.
//!
//! Deletion is lazy: launching a map leaves its entries in the host and rack lists, and a lookup
//! drops the stale entries that it passes. Each is dropped once, so a lookup is amortized O(1).

use foldhash::HashMap;

use crate::topology::{HostId, RackId, Topology};
use crate::types::Split;

/// A location of a split, used as an index key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Host(HostId),
    Rack(RackId),
    /// The split has no hosts.
    Unknown,
}

impl Location {
    fn to_key(self) -> u32 {
        match self {
            Self::Host(host) => host.0 * 2,
            Self::Rack(rack) => rack.0 * 2 + 1,
            Self::Unknown => u32::MAX,
        }
    }
}

/// The sentinel index that terminates a linked list.
const END: u32 = u32::MAX;

/// A map's links in the list of all pending maps.
#[derive(Clone, Copy, Debug)]
struct Links {
    is_pending: bool,
    previous: u32,
    next: u32,
}

/// The list of maps stored at one location. It exists only while one of those maps is pending.
#[derive(Clone, Copy, Debug)]
struct List {
    first_entry: u32,
    pending_count: u32,
}

#[derive(Clone, Copy, Debug)]
struct Entry {
    map: u32,
    next: u32,
}

#[derive(Debug)]
pub(crate) struct PendingMaps {
    links: Vec<Links>,
    first: u32,
    len: usize,
    /// The lists by location key. Never iterated, so the hash order cannot affect scheduling.
    lists: HashMap<u32, List>,
    entries: Vec<Entry>,
}

impl PendingMaps {
    /// Creates the queue with every map of `splits` pending, in order.
    pub fn new(splits: &[Split], topology: &Topology) -> Self {
        let mut pending_maps = Self {
            links: vec![Links { is_pending: false, previous: END, next: END }; splits.len()],
            first: END,
            len: 0,
            lists: HashMap::default(),
            entries: Vec::new(),
        };
        for (map, split) in splits.iter().enumerate().rev() {
            pending_maps.push_front(map as u32, split, topology);
        }
        pending_maps
    }

    pub fn push_front(&mut self, map: u32, split: &Split, topology: &Topology) {
        self.links[map as usize] = Links { is_pending: true, previous: END, next: self.first };
        if let Some(old_first) = self.links.get_mut(self.first as usize) {
            old_first.previous = map;
        }
        self.first = map;
        self.len += 1;
        for location in iter_locations(split, topology) {
            let empty_list = List { first_entry: END, pending_count: 0 };
            let list = self.lists.entry(location.to_key()).or_insert(empty_list);
            self.entries.push(Entry { map, next: list.first_entry });
            list.first_entry = self.entries.len() as u32 - 1;
            list.pending_count += 1;
        }
    }

    pub fn remove(&mut self, map: u32, split: &Split, topology: &Topology) {
        let Links { previous, next, .. } = self.links[map as usize];
        self.links[map as usize].is_pending = false;
        match self.links.get_mut(previous as usize) {
            Some(links) => links.next = next,
            None => self.first = next,
        }
        if let Some(links) = self.links.get_mut(next as usize) {
            links.previous = previous;
        }
        self.len -= 1;
        for location in iter_locations(split, topology) {
            let list =
                self.lists.get_mut(&location.to_key()).expect("a pending map has list entries");
            list.pending_count -= 1;
            if list.pending_count == 0 {
                self.lists.remove(&location.to_key());
            }
        }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn contains(&self, map: u32) -> bool {
        self.links.get(map as usize).is_some_and(|links| links.is_pending)
    }

    /// Counts the hosts and racks that store a pending split.
    pub fn count_locations(&self) -> usize {
        self.lists.len() - usize::from(self.lists.contains_key(&Location::Unknown.to_key()))
    }

    pub fn get_first(&self) -> Option<u32> {
        (self.first != END).then_some(self.first)
    }

    /// Iterates over the pending maps from `start`, which may have been removed since the last
    /// insertion.
    pub fn iter_from(&self, start: Option<u32>) -> impl Iterator<Item = u32> {
        let get_next = |&map: &u32| Some(self.links[map as usize].next).filter(|&next| next != END);
        std::iter::successors(start, get_next).filter(|&map| self.contains(map))
    }

    /// Iterates over the pending maps among the first `limit` entries for `location`.
    pub fn iter_at(&self, location: Location, limit: usize) -> impl Iterator<Item = u32> {
        let get_entry = |index: u32| self.entries.get(index as usize);
        let first = self.lists.get(&location.to_key()).and_then(|list| get_entry(list.first_entry));
        let entries = std::iter::successors(first, move |previous| get_entry(previous.next));
        entries.take(limit).map(|entry| entry.map).filter(|&map| self.contains(map))
    }

    /// Returns the first pending map stored at `location`.
    pub fn find_first_at(&mut self, location: Location) -> Option<u32> {
        let list = self.lists.get_mut(&location.to_key())?;
        loop {
            let entry = self.entries[list.first_entry as usize];
            if self.links[entry.map as usize].is_pending {
                return Some(entry.map);
            }
            list.first_entry = entry.next;
        }
    }
}

/// Iterates over the locations of `split`. Insertion and removal both count a duplicate twice.
fn iter_locations(split: &Split, topology: &Topology) -> impl Iterator<Item = Location> {
    let hosts = split.hosts.iter().map(|&host| Location::Host(host));
    let mut last_rack = None;
    let racks = split.hosts.iter().filter_map(move |&host| {
        let rack = topology.get_rack(host);
        (last_rack.replace(rack) != Some(rack)).then_some(Location::Rack(rack))
    });
    hosts.chain(racks).chain(split.hosts.is_empty().then_some(Location::Unknown))
}
