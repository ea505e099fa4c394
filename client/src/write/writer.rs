//! The blocking output stream of a file (HDFS's `DFSOutputStream`).

use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};

use super::connection::ConnectedStreamer;
use super::streamer::{DataStreamer, OpenFile, Operation};
use crate::temp_name::TempName;
use crate::{Client, Error, Result, lock};

/// The buffer capacity reserved before `read_to_end`, which would otherwise first read 32 bytes.
const FIRST_READ_BYTES: usize = 16 << 10;

/// Writes a file. Only [`close`](Self::close) and [`hsync`](Self::hsync) make bytes durable.
///
/// It tolerates the failure of all but one of a block's datanodes. Dropping the writer leaves the
/// file open, and so does a failed write to a new file: delete it, or call
/// [`Client::recover_lease`]. A failed append releases its lease. I/O errors wrap an [`Error`].
#[derive(Debug)]
#[must_use = "the file is incomplete until `close` succeeds"]
pub struct FileWriter {
    client: Client,
    /// The streamer, shared with the lease renewer, which sends heartbeats.
    shared: Arc<Mutex<ConnectedStreamer>>,
    /// The data of the next packet: fewer than `packet_capacity` bytes between calls.
    buffer: Vec<u8>,
    packet_capacity: usize,
    /// The file length, excluding `buffer`.
    submitted_length: u64,
    is_append: bool,
    /// The first error. Data may be missing after it, so every later call fails.
    failure: Option<String>,
    /// The name of a temporary file, used to report its target path in errors.
    pub(crate) temp_name: Option<TempName>,
}

impl FileWriter {
    /// Creates a writer. `append_offset` is the length of an appended file, or `None` if it is new.
    pub(super) fn new(client: &Client, mut file: OpenFile, append_offset: Option<u64>) -> Self {
        file.packet_bytes = file.checksum.fit_packet_bytes(file.packet_bytes);
        file.min_pipeline_size = client.shared.config.min_pipeline_size;
        let streamer = DataStreamer::new(file);
        let packet_capacity = streamer.compute_packet_capacity();
        let shared = Arc::new(Mutex::new(ConnectedStreamer { streamer, connection: None }));
        client.shared.lease_renewer.add_writer(Arc::downgrade(&shared) as _);
        Self {
            client: client.clone(),
            shared,
            buffer: Vec::new(),
            packet_capacity,
            submitted_length: append_offset.unwrap_or(0),
            is_append: append_offset.is_some(),
            failure: None,
            temp_name: None,
        }
    }

    /// Returns the file length, including buffered bytes.
    pub fn length(&self) -> u64 {
        self.submitted_length + self.buffer.len() as u64
    }

    /// Writes up to one packet from `input`, without the copy that [`Write::write`] makes. The
    /// inner result is that of reading `input`: the byte count, or 0 at end of file.
    pub fn write_from(&mut self, input: &mut impl Read) -> Result<io::Result<usize>> {
        self.run_unless_failed(|writer| {
            let free_bytes = writer.packet_capacity - writer.buffer.len();
            writer.buffer.reserve(free_bytes.min(FIRST_READ_BYTES));
            let read_result = input.take(free_bytes as u64).read_to_end(&mut writer.buffer);
            writer.submit_if_full().map(|()| read_result)
        })
    }

    /// Returns once every datanode has all written bytes, and they are visible to new readers.
    pub fn hflush(&mut self) -> Result<()> {
        self.run_unless_failed(|writer| writer.submit_buffer(Operation::Flush))
    }

    /// Like [`hflush`](Self::hflush), but every datanode also has the bytes on disk.
    pub fn hsync(&mut self) -> Result<()> {
        self.run_unless_failed(|writer| writer.submit_buffer(Operation::Sync))
    }

    /// Sends the buffered bytes, waits until every replica is on disk, and closes the file.
    pub fn close(mut self) -> Result<()> {
        self.run_unless_failed(|writer| writer.submit_buffer(Operation::Close))
    }

    fn run_unless_failed<T>(&mut self, step: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let result = match &self.failure {
            Some(cause) => {
                let cause = format!("an earlier write failed: {cause}");
                Err(lock(&self.shared).streamer.file.build_error(cause))
            }
            None => step(self).inspect_err(|error| {
                self.failure = Some(error.to_string());
                let mut shared = lock(&self.shared);
                shared.connection = None;
                if self.is_append && !matches!(error, Error::Namenode { .. }) {
                    self.client.recover_own_lease(&shared.streamer.file);
                }
            }),
        };
        result.map_err(|error| match &self.temp_name {
            Some(name) => name.rewrite_error(error),
            None => error,
        })
    }

    fn submit_if_full(&mut self) -> Result<()> {
        let is_full = self.buffer.len() == self.packet_capacity;
        if is_full { self.submit_buffer(Operation::Write) } else { Ok(()) }
    }

    fn submit_buffer(&mut self, operation: Operation) -> Result<()> {
        let mut shared = lock(&self.shared);
        self.submitted_length += self.buffer.len() as u64;
        shared.run_operation(&self.client, std::mem::take(&mut self.buffer), operation)?;
        self.buffer = shared.streamer.take_buffer();
        self.packet_capacity = shared.streamer.compute_packet_capacity();
        Ok(())
    }
}

impl Write for FileWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        Ok(self.run_unless_failed(|writer| {
            let byte_count = bytes.len().min(writer.packet_capacity - writer.buffer.len());
            writer.buffer.extend_from_slice(&bytes[..byte_count]);
            writer.submit_if_full().map(|()| byte_count)
        })?)
    }

    /// Only reports an earlier failure. Use [`hflush`](Self::hflush) to send the buffered bytes.
    fn flush(&mut self) -> io::Result<()> {
        Ok(self.run_unless_failed(|_| Ok(()))?)
    }
}
