//! Lets several threads write the numbered sections of one file in index order.

use std::io::{self, Write};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use mini_dfs_protocol::lock;

/// A writer that only the lowest unfinished section may use.
pub struct OrderedWriter<W> {
    state: Mutex<State<W>>,
    section_ended: Condvar,
}

struct State<W> {
    writer: W,
    current_index: usize,
    is_aborted: bool,
}

/// Writes one section. Dropping it unfinished fails all other sections with [`WriteAborted`].
pub struct SectionWriter<'a, W> {
    ordered_writer: &'a OrderedWriter<W>,
    index: usize,
    is_finished: bool,
}

/// The error of a write after another section has failed.
#[derive(Debug, thiserror::Error)]
#[error("another thread of the reduce attempt failed")]
pub struct WriteAborted;

impl<W> OrderedWriter<W> {
    pub fn new(writer: W) -> Self {
        let state = State { writer, current_index: 0, is_aborted: false };
        Self { state: Mutex::new(state), section_ended: Condvar::new() }
    }

    /// Opens the section at `index`. Each index from 0 up must be opened exactly once.
    pub fn open_section(&self, index: usize) -> SectionWriter<'_, W> {
        SectionWriter { ordered_writer: self, index, is_finished: false }
    }
}

impl<W> SectionWriter<'_, W> {
    fn wait_until_current(&self) -> io::Result<MutexGuard<'_, State<W>>> {
        let is_blocked =
            |state: &mut State<W>| state.current_index != self.index && !state.is_aborted;
        let OrderedWriter { state, section_ended } = self.ordered_writer;
        let state = section_ended.wait_while(lock(state), is_blocked);
        let state = state.unwrap_or_else(PoisonError::into_inner);
        if state.is_aborted { Err(io::Error::other(WriteAborted)) } else { Ok(state) }
    }

    /// Waits for all earlier sections, and then unblocks the next.
    pub fn finish(mut self) -> io::Result<()> {
        self.wait_until_current()?.current_index += 1;
        self.is_finished = true;
        Ok(())
    }
}

impl<W: Write> Write for SectionWriter<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.wait_until_current()?.writer.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.wait_until_current()?.writer.flush()
    }
}

impl<W> Drop for SectionWriter<'_, W> {
    fn drop(&mut self) {
        if !self.is_finished {
            lock(&self.ordered_writer.state).is_aborted = true;
        }
        self.ordered_writer.section_ended.notify_all();
    }
}
