//! Copies a byte stream, and distinguishes read errors from write errors.

use std::io::{self, Read};

const MAX_BUFFER_BYTES: u64 = 1 << 20;
const MIN_BUFFER_BYTES: u64 = 8 << 10;

/// The failure of a copy.
#[derive(Debug)]
pub enum CopyError {
    /// Reading the source failed.
    Read(io::Error),
    /// Writing the destination failed.
    Write(io::Error),
}

/// Passes all of `input` to `write_all`, in chunks large enough to bypass intermediate buffers.
/// `expected_length` only sizes the buffer.
pub fn copy_stream(
    input: &mut dyn Read,
    expected_length: Option<u64>,
    mut write_all: impl FnMut(&[u8]) -> io::Result<()>,
) -> Result<(), CopyError> {
    let capacity = expected_length.unwrap_or(u64::MAX).clamp(MIN_BUFFER_BYTES, MAX_BUFFER_BYTES);
    let mut buffer = vec![0; capacity as usize];
    loop {
        match input.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(byte_count) => write_all(&buffer[..byte_count]).map_err(CopyError::Write)?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(CopyError::Read(error)),
        }
    }
}
