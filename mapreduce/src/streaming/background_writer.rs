//! Writes a part file on a background thread, while the task thread services its command's pipes.

use std::io::{self, Write};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::{panic, thread};

use crate::task::TaskError;

/// The maximum number of queued writes. Each is about the size of a `RecordWriter`'s buffer.
const QUEUE_LENGTH: usize = 2;

/// Sends a copy of each write to the background thread, which returns the buffers for reuse.
pub struct BackgroundWriter {
    queue_sender: SyncSender<Vec<u8>>,
    free_buffers: Receiver<Vec<u8>>,
}

/// Calls `produce_output` with a writer to `file`, and returns after all queued writes have
/// completed.
pub fn with_background_writer<T>(
    file: &mut (dyn Write + Send),
    produce_output: impl FnOnce(BackgroundWriter) -> Result<T, TaskError>,
) -> Result<T, TaskError> {
    let (queue_sender, queue) = mpsc::sync_channel::<Vec<u8>>(QUEUE_LENGTH);
    let (free_sender, free_buffers) = mpsc::channel();
    thread::scope(|scope| {
        let writer = scope.spawn(move || {
            queue.into_iter().try_for_each(|bytes| {
                file.write_all(&bytes).map(|()| drop(free_sender.send(bytes)))
            })
        });
        let result = produce_output(BackgroundWriter { queue_sender, free_buffers });
        // A write error takes precedence, because it also causes `produce_output` to fail.
        let write_result = writer.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
        write_result.map_err(TaskError::Output).and(result)
    })
}

impl Write for BackgroundWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut buffer = self.free_buffers.try_recv().unwrap_or_default();
        bytes.clone_into(&mut buffer);
        self.queue_sender.send(buffer).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
