//! A writer makes random changes in its own directory, and records what was acknowledged.

use std::fs::File;
use std::io::Write;
use std::thread::sleep;
use std::time::Duration;

use jiff::Timestamp;
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::IteratorRandom;
use rand::{Rng, RngExt, SeedableRng};

use crate::clients::{Request, TestClient};

/// The entry count above which a writer deletes entries that have passed an invariant check.
const MAX_ENTRIES: usize = 6;
const MAX_WRITE_BYTES: usize = 40_000;
/// The delay before each request, which leaves CPU time to the servers.
const REQUEST_DELAY: Duration = Duration::from_millis(15);

/// The expected state of a file or directory.
#[derive(Default)]
pub struct Entry {
    /// The candidate paths, of which exactly one is current; `None` means absent. A failed change
    /// leaves two candidates.
    pub possible_paths: Vec<Option<String>>,
    pub is_dir: bool,
    /// The written bytes. The file holds a prefix of them, of at least `durable_length` bytes.
    pub bytes: Vec<u8>,
    pub durable_length: usize,
    /// Whether the file may be open or a change to it failed. If so, it is unused until checked.
    pub is_indeterminate: bool,
    pub was_checked: bool,
}

/// Counts of requests.
#[derive(Clone, Copy, Default)]
pub struct RequestCounts {
    pub acknowledged_count: u64,
    pub failed_count: u64,
    pub closed_files: u64,
}

pub struct Writer {
    pub directory: String,
    pub entries: Vec<Entry>,
    pub counts: RequestCounts,
    client: Box<dyn TestClient>,
    rng: Xoshiro256PlusPlus,
    log: File,
}

impl Writer {
    pub fn new(name: &str, client: impl TestClient + 'static, seed: u64) -> Self {
        let mut writer = Self {
            directory: format!("/{name}"),
            entries: Vec::new(),
            counts: RequestCounts::default(),
            client: Box::new(client),
            rng: Xoshiro256PlusPlus::seed_from_u64(seed),
            log: File::create(format!("{name}.log")).unwrap(),
        };
        writer.client.execute(Request::Mkdirs(&writer.directory)).unwrap();
        writer
    }

    /// Makes one change, or writes one file.
    pub fn run_step(&mut self) {
        let new_path = format!("{}/{:016x}", self.directory, self.rng.next_u64());
        let usable_indices =
            (0..self.entries.len()).filter(|&index| !self.entries[index].is_indeterminate);
        let old_entry =
            usable_indices.choose(&mut self.rng).map(|index| self.entries.swap_remove(index));
        let mut entry =
            old_entry.unwrap_or_else(|| Entry { possible_paths: vec![None], ..Entry::default() });
        let is_surplus = entry.was_checked && self.entries.len() >= MAX_ENTRIES;
        let choice = self.rng.random_range(0..10);
        let is_success = match (entry.possible_paths[0].clone(), choice) {
            (Some(path), _) if is_surplus => {
                self.change_path(&mut entry, Request::Delete(&path), None)
            }
            (Some(path), 0..2) => {
                self.change_path(&mut entry, Request::Rename(&path, &new_path), Some(&new_path))
            }
            (Some(path), 2..5) if !entry.is_dir => {
                self.execute(Request::Append(&path)) && self.write_and_close(&mut entry)
            }
            (Some(path), 5) if !entry.is_dir => {
                self.truncate(&mut entry, &path);
                false
            }
            _ => {
                let new_entry =
                    Entry { possible_paths: vec![None], is_dir: choice == 6, ..Entry::default() };
                self.record_entry(std::mem::replace(&mut entry, new_entry));
                let request = if entry.is_dir { Request::Mkdirs } else { Request::Create };
                self.change_path(&mut entry, request(&new_path), Some(&new_path))
                    && (entry.is_dir || self.write_and_close(&mut entry))
            }
        };
        self.record_entry(Entry { is_indeterminate: !is_success, was_checked: false, ..entry });
    }

    /// Records `entry` unless it is known to be absent: the check reports any unrecorded path.
    fn record_entry(&mut self, entry: Entry) {
        if entry.possible_paths != [None] {
            self.entries.push(entry);
        }
    }

    fn change_path(
        &mut self,
        entry: &mut Entry,
        request: Request<'_>,
        new_path: Option<&str>,
    ) -> bool {
        let is_success = self.execute(request);
        if is_success {
            entry.possible_paths.clear();
        }
        entry.possible_paths.push(new_path.map(str::to_owned));
        is_success
    }

    /// Truncates to a random length. The file may stay open until block recovery ends.
    fn truncate(&mut self, entry: &mut Entry, path: &str) {
        entry.durable_length = self.rng.random_range(0..=entry.bytes.len());
        if self.execute(Request::Truncate(path, entry.durable_length)) {
            entry.bytes.truncate(entry.durable_length);
        }
    }

    /// Writes to the open file, and returns whether it was closed.
    fn write_and_close(&mut self, entry: &mut Entry) -> bool {
        let is_closed = (0..self.rng.random_range(1..=4)).all(|_| self.write_chunk(entry))
            && self.rng.random_ratio(7, 8)
            && self.execute(Request::Close);
        if is_closed {
            entry.durable_length = entry.bytes.len();
            self.counts.closed_files += 1;
        } else {
            let _ = self.client.execute(Request::Abandon);
        }
        is_closed
    }

    fn write_chunk(&mut self, entry: &mut Entry) -> bool {
        let mut chunk = vec![0; self.rng.random_range(1..=MAX_WRITE_BYTES)];
        self.rng.fill_bytes(&mut chunk);
        entry.bytes.extend(&chunk);
        let should_sync: bool = self.rng.random();
        let is_success =
            self.execute(Request::Write(&chunk)) && (!should_sync || self.execute(Request::Hsync));
        if is_success && should_sync {
            entry.durable_length = entry.bytes.len();
        }
        is_success
    }

    fn execute(&mut self, request: Request<'_>) -> bool {
        sleep(REQUEST_DELAY);
        write!(self.log, "{} {}: ", Timestamp::now(), request.to_command_line()).unwrap();
        let result = self.client.execute(request).map_err(|error| error.to_string());
        writeln!(self.log, "{result:?}").unwrap();
        match (&result, request) {
            (Ok(()), Request::Write(_)) => {}
            (Ok(()), _) => self.counts.acknowledged_count += 1,
            (Err(_), _) => {
                self.counts.failed_count += 1;
                sleep(5 * REQUEST_DELAY);
            }
        }
        result.is_ok()
    }
}
