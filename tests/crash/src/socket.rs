//! In-memory TCP connections. Bytes arrive in order, in arbitrary fragments, until a fault.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::rc::Rc;

use mini_dfs_protocol::transfer::PacketPrefix;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// One direction of a connection. Its buffer is unbounded, so a write never blocks.
#[derive(Default)]
struct Channel {
    /// Every byte that has arrived, read or not.
    bytes: Vec<u8>,
    read_offset: usize,
    /// The reader gets end of stream after `bytes`, and writes fail.
    is_closed: bool,
}

struct Connection {
    /// The two directions, indexed by the side that reads.
    channels: [Channel; 2],
    /// Writes succeed and are discarded, and neither side sees the other close.
    is_partitioned: bool,
    rng: Xoshiro256PlusPlus,
}

/// One end of a connection. Dropping it closes the connection.
pub struct Socket {
    connection: Rc<RefCell<Connection>>,
    side: usize,
}

impl Socket {
    pub fn create_pair(seed: u64) -> [Self; 2] {
        let (channels, rng) = (Default::default(), Xoshiro256PlusPlus::seed_from_u64(seed));
        let connection = Rc::new(RefCell::new(Connection { channels, is_partitioned: false, rng }));
        [0, 1].map(|side| Self { connection: Rc::clone(&connection), side })
    }

    /// Returns whether a read would not block.
    pub fn is_readable(&self) -> bool {
        let channel = &self.connection.borrow().channels[self.side];
        channel.is_closed || channel.read_offset < channel.bytes.len()
    }

    pub fn is_closed(&self) -> bool {
        self.connection.borrow().channels[self.side].is_closed
    }

    /// Returns the header and the end offset of the packet at `offset` of the incoming stream, if
    /// all of the packet has arrived.
    pub fn peek_packet(&self, offset: usize) -> Option<(PacketPrefix, usize)> {
        let bytes = &self.connection.borrow().channels[self.side].bytes;
        let mut unread_bytes = &bytes[offset..];
        let header = PacketPrefix::read(&mut unread_bytes).ok()?;
        let rest = unread_bytes.get(header.checksums_len + header.data_len..)?;
        Some((header, bytes.len() - rest.len()))
    }

    /// Discards a random suffix of the unread bytes in each direction, and all later bytes.
    pub fn partition_connection(&self) {
        let Connection { channels, is_partitioned, rng } = &mut *self.connection.borrow_mut();
        for Channel { bytes, read_offset, .. } in channels {
            bytes.truncate(rng.random_range(*read_offset..=bytes.len()));
        }
        *is_partitioned = true;
    }

    /// Aborts the connection: unread bytes may be lost, and the peer sees it close unless it was
    /// already partitioned.
    pub fn reset_connection(&self) {
        self.close_connection();
        self.partition_connection();
    }

    fn close_connection(&self) {
        let connection = &mut *self.connection.borrow_mut();
        connection.channels[self.side].is_closed = true;
        connection.channels[1 - self.side].is_closed |= !connection.is_partitioned;
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.close_connection();
    }
}

impl Read for &Socket {
    /// Reads the bytes that have arrived. A read that would block times out.
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let Connection { channels, rng, .. } = &mut *self.connection.borrow_mut();
        let Channel { bytes, read_offset, is_closed } = &mut channels[self.side];
        let mut available_bytes = &bytes[*read_offset..];
        if available_bytes.is_empty() {
            return if *is_closed { Ok(0) } else { Err(io::ErrorKind::TimedOut.into()) };
        }
        if rng.random() {
            available_bytes = &available_bytes[..rng.random_range(1..=available_bytes.len())];
        }
        available_bytes.read(output).inspect(|byte_count| *read_offset += byte_count)
    }
}

impl Write for &Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.is_closed() {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        let connection = &mut *self.connection.borrow_mut();
        if !connection.is_partitioned {
            connection.channels[1 - self.side].bytes.extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
