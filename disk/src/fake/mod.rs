//! An in-memory disk with fault injection, for every failure that the [`Disk`] contract allows.
//!
//! Each mutating call is a *step*. A test schedules a [`Fault`] for a step, runs its workload,
//! calls [`FakeDisk::lose_power`] or [`FakeDisk::restart`], and checks the remaining data. The
//! result is deterministic for a given seed and sequence of calls.

mod content;
mod entries;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::panic::Location;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use content::Content;
use entries::{DirectoryEntries, Node};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rustix::io::Errno;

use crate::{AccessMode, Disk, DiskFile, DiskSpace};

/// The failure of one step. A failed write may be partially applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The machine or the process stops: this step and all later calls fail.
    Halt,
    /// This step fails with `ENOSPC`.
    NoSpace,
    /// This step fails with `EIO`. A failed sync marks its sectors clean without writing them.
    Io,
}

/// The source location of a sync call.
pub type SyncSite = &'static Location<'static>;

/// An in-memory [`Disk`]. Clones share one disk. Initially only `/` exists.
#[derive(Clone, Debug)]
pub struct FakeDisk(Arc<Mutex<DiskState>>);

#[derive(Debug)]
struct DiskState {
    entries: DirectoryEntries,
    files: Vec<Content>,
    rng: Xoshiro256PlusPlus,
    step_count: u64,
    scheduled_faults: BTreeMap<u64, Fault>,
    /// The fault to inject at a sync, with the index of its call site in `sync_sites`.
    scheduled_sync_fault: Option<(usize, Fault)>,
    fault_count: u64,
    is_halted: bool,
    is_full: bool,
    /// The call sites of all syncs so far, in order of first call.
    sync_sites: Vec<SyncSite>,
    ignored_site: Option<SyncSite>,
}

impl FakeDisk {
    /// Creates an empty disk whose random choices derive from `seed`.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(DiskState {
            entries: DirectoryEntries::default(),
            files: Vec::new(),
            rng: Xoshiro256PlusPlus::seed_from_u64(seed),
            step_count: 0,
            scheduled_faults: BTreeMap::new(),
            scheduled_sync_fault: None,
            fault_count: 0,
            is_halted: false,
            is_full: false,
            sync_sites: Vec::new(),
            ignored_site: None,
        })))
    }

    /// Returns the number of steps so far.
    pub fn get_step_count(&self) -> u64 {
        self.lock_state().step_count
    }

    /// Injects `fault` after `steps` more steps.
    pub fn schedule_fault(&self, steps: u64, fault: Fault) {
        let mut state = self.lock_state();
        let step = state.step_count + steps;
        state.scheduled_faults.insert(step, fault);
    }

    /// Injects `fault` at the next sync from the call site with `site_index` in the list of sync
    /// sites. That site need not have been reached yet.
    pub fn schedule_sync_fault(&self, site_index: usize, fault: Fault) {
        self.lock_state().scheduled_sync_fault = Some((site_index, fault));
    }

    /// Returns the number of faults injected so far.
    pub fn get_fault_count(&self) -> u64 {
        self.lock_state().fault_count
    }

    /// Returns the call sites of all syncs so far, in order of first call.
    pub fn get_sync_sites(&self) -> Vec<SyncSite> {
        self.lock_state().sync_sites.clone()
    }

    /// Skips every sync from `site`, to show that a test detects the missing sync.
    pub fn ignore_syncs_from(&self, site: SyncSite) {
        self.lock_state().ignored_site = Some(site);
    }

    /// While `is_full` is set, no file can be created or extended, even after a deletion or a
    /// restart, as if another process used all free space. All data is synced first, because the
    /// kernel's writeback would finish in the time that it takes to fill a disk.
    pub fn set_full(&self, is_full: bool) {
        let mut state = self.lock_state();
        state.is_full = is_full;
        state.entries.sync_all();
        state.files.iter_mut().for_each(Content::sync);
    }

    /// Fails every later call, as [`Fault::Halt`] does.
    pub fn halt(&self) {
        self.lock_state().is_halted = true;
    }

    /// Returns whether the disk is halted, so that every call fails.
    pub fn is_halted(&self) -> bool {
        self.lock_state().is_halted
    }

    /// Simulates a process restart: clears the halt and all scheduled faults, and loses no data.
    pub fn restart(&self) {
        let mut state = self.lock_state();
        (state.is_halted, state.scheduled_sync_fault) = (false, None);
        state.scheduled_faults.clear();
    }

    /// Randomly keeps, drops or corrupts all unsynced data, and restarts.
    pub fn lose_power(&self) {
        self.restart();
        let DiskState { entries, files, rng, .. } = &mut *self.lock_state();
        entries.lose_power(rng);
        files.iter_mut().for_each(|file| file.lose_power(rng));
    }

    fn lock_state(&self) -> MutexGuard<'_, DiskState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lock_unless_halted(&self) -> io::Result<MutexGuard<'_, DiskState>> {
        let state = self.lock_state();
        if state.is_halted { Err(io::Error::other("the fake disk is halted")) } else { Ok(state) }
    }

    /// Records the caller as a sync site. Returns false if its syncs are skipped.
    #[track_caller]
    fn record_sync_site(&self) -> bool {
        let (site, state) = (Location::caller(), &mut *self.lock_state());
        if !state.sync_sites.contains(&site) {
            state.sync_sites.push(site);
        }
        let is_enabled = state.ignored_site != Some(site);
        if let Some((site_index, fault)) = state.scheduled_sync_fault
            && is_enabled
            && state.sync_sites.get(site_index) == Some(&site)
        {
            state.scheduled_sync_fault = None;
            state.scheduled_faults.entry(state.step_count).or_insert(fault);
        }
        is_enabled
    }

    /// Executes a step that is atomic.
    fn execute_step(&self) -> io::Result<MutexGuard<'_, DiskState>> {
        let mut state = self.lock_unless_halted()?;
        state.execute_step().map(|()| state)
    }
}

impl DiskState {
    fn check_space(&self) -> io::Result<()> {
        if self.is_full { Err(Errno::NOSPC.into()) } else { Ok(()) }
    }

    fn execute_step(&mut self) -> io::Result<()> {
        let scheduled_fault = self.scheduled_faults.remove(&self.step_count);
        self.step_count += 1;
        let Some(fault) = scheduled_fault else { return Ok(()) };
        self.is_halted = fault == Fault::Halt;
        self.fault_count += 1;
        Err(if fault == Fault::NoSpace { Errno::NOSPC } else { Errno::IO }.into())
    }
}

impl Disk for FakeDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.execute_step()?;
        state.check_space()?;
        let inode = state.files.len();
        state.entries.add(path, Node::File(inode))?;
        state.files.push(Content::default());
        Ok(Box::new(FakeFile { disk: self.clone(), inode }))
    }

    fn open(&self, path: &Path, _: AccessMode) -> io::Result<Box<dyn DiskFile>> {
        match self.lock_unless_halted()?.entries.get(path)? {
            Node::File(inode) => Ok(Box::new(FakeFile { disk: self.clone(), inode })),
            Node::Directory => Err(ErrorKind::IsADirectory.into()),
        }
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        let mut state = self.execute_step()?;
        if state.entries.get(path).is_err() {
            state.check_space()?;
        }
        state.entries.add(path, Node::Directory)
    }

    fn sync_dir(&self, path: &Path) -> io::Result<()> {
        if self.record_sync_site() {
            self.execute_step()?.entries.sync(path);
        }
        Ok(())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.execute_step()?.entries.rename_or_remove(from, Some(to))
    }

    fn exchange(&self, first: &Path, second: &Path) -> io::Result<()> {
        self.execute_step()?.entries.exchange(first, second)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.execute_step()?.entries.rename_or_remove(path, None)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        self.lock_unless_halted()?.entries.list(path)
    }

    fn get_space(&self, _: &Path) -> io::Result<DiskSpace> {
        let available_bytes = if self.lock_state().is_full { 0 } else { 1 << 40 };
        Ok(DiskSpace { capacity_bytes: 1 << 40, available_bytes, volume_id: None })
    }
}

#[derive(Debug)]
struct FakeFile {
    disk: FakeDisk,
    inode: usize,
}

impl DiskFile for FakeFile {
    fn get_length(&self) -> io::Result<u64> {
        Ok(self.disk.lock_unless_halted()?.files[self.inode].bytes().len() as u64)
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        let state = self.disk.lock_unless_halted()?;
        let mut rest = state.files[self.inode].bytes().get(offset as usize..).unwrap_or_default();
        io::Read::read_exact(&mut rest, buffer)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let mut state = self.disk.lock_unless_halted()?;
        let result = state.execute_step();
        let length = state.files[self.inode].bytes().len();
        let bytes_in_file = length.saturating_sub(offset as usize).min(bytes.len());
        let needs_space = bytes_in_file < bytes.len();
        let bytes = if state.is_full { &bytes[..bytes_in_file] } else { bytes };
        // The kernel copies one page at a time.
        let page_count = bytes.len() / crate::ALIGNMENT;
        let written_bytes = match result {
            Ok(()) => bytes.len(),
            Err(_) => state.rng.random_range(0..=page_count) * crate::ALIGNMENT,
        };
        state.files[self.inode].write(&bytes[..written_bytes], offset as usize);
        if needs_space { result.and(state.check_space()) } else { result }
    }

    fn set_length(&self, length: u64) -> io::Result<()> {
        self.disk.execute_step()?.files[self.inode].set_length(length as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        if !self.disk.record_sync_site() {
            return Ok(());
        }
        let mut state = self.disk.lock_unless_halted()?;
        let result = state.execute_step();
        match result {
            Ok(()) => state.files[self.inode].sync(),
            Err(_) if !state.is_halted => state.files[self.inode].fail_sync(),
            Err(_) => {}
        }
        result
    }

    fn reload(&self, offset: u64) -> io::Result<()> {
        if self.disk.record_sync_site() {
            self.sync()?;
            self.disk.lock_unless_halted()?.files[self.inode].drop_cache(offset as usize);
        }
        Ok(())
    }
}
