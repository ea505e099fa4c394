//! Double buffering: writes one batch of a large replica while the next is being received.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};

use mini_dfs_disk::{AlignedBuffer, DiskFile};

pub(super) const BATCH_BYTES: usize = AlignedBuffer::HUGE_BYTES;

/// The maximum number of background writers, each of which uses two batches of memory. Further
/// appenders write synchronously.
const MAX_WRITER_COUNT: usize = 24;
static WRITER_COUNT: AtomicUsize = AtomicUsize::new(0);

/// A thread with at most one write in flight.
pub(super) struct BackgroundWriter {
    // Fields drop in order: closing the channel ends the thread, which is then joined.
    batch_sender: SyncSender<(AlignedBuffer, u64)>,
    result_receiver: Receiver<io::Result<AlignedBuffer>>,
    /// The buffer for the next batch, or `None` while a write is in flight.
    free_buffer: Option<AlignedBuffer>,
    _thread: Worker,
}

/// Holds one of the [`MAX_WRITER_COUNT`] permits, and joins its thread when dropped.
struct Worker(Option<JoinHandle<()>>);

impl Drop for Worker {
    fn drop(&mut self) {
        if let Some(thread) = self.0.take() {
            let _ = thread.join();
        }
        WRITER_COUNT.fetch_sub(1, Ordering::Relaxed);
    }
}

impl BackgroundWriter {
    /// Returns `None` if this process already runs [`MAX_WRITER_COUNT`] background writers.
    pub fn start(file: Arc<dyn DiskFile>) -> io::Result<Option<Self>> {
        let mut worker = Worker(None);
        if WRITER_COUNT.fetch_add(1, Ordering::Relaxed) >= MAX_WRITER_COUNT {
            return Ok(None);
        }
        let free_buffer = Some(AlignedBuffer::new(BATCH_BYTES)?);
        let (batch_sender, batch_receiver) = sync_channel::<(AlignedBuffer, u64)>(1);
        let (result_sender, result_receiver) = sync_channel(1);
        worker.0 = Some(thread::Builder::new().name("replica-writer".into()).spawn(move || {
            for (batch, offset) in batch_receiver {
                let _ = result_sender.send(file.write_at(&batch, offset).map(|()| batch));
            }
        })?);
        Ok(Some(Self { batch_sender, result_receiver, free_buffer, _thread: worker }))
    }

    /// Starts writing `batch` at `offset`, and replaces `batch` with a free buffer.
    pub fn submit(&mut self, batch: &mut AlignedBuffer, offset: u64) -> io::Result<()> {
        let free = self.take_free_buffer()?;
        self.batch_sender.send((std::mem::replace(batch, free), offset)).map_err(io::Error::other)
    }

    /// Waits until every submitted batch is written.
    pub fn drain(&mut self) -> io::Result<()> {
        self.free_buffer = Some(self.take_free_buffer()?);
        Ok(())
    }

    fn take_free_buffer(&mut self) -> io::Result<AlignedBuffer> {
        match self.free_buffer.take() {
            Some(free_buffer) => Ok(free_buffer),
            None => self.result_receiver.recv().map_err(io::Error::other)?,
        }
    }
}
