//! Frames, and the length-prefixed messages inside them.

use std::io::{self, Read};

use bytes::Bytes;
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::invalid_data;

/// The largest frame that a server should accept: twice the largest block report.
pub const MAX_REQUEST_BYTES: usize = 4 << 20;
/// The maximum preallocation for an untrusted frame length. The buffer then grows as bytes arrive.
const MAX_PREALLOCATED_BYTES: usize = 256 << 10;
const READ_BYTES: usize = 8 << 10;

/// Reads a frame of at most `limit_bytes`, and returns it without its length prefix.
pub fn read_frame(input: &mut impl Read, limit_bytes: usize) -> io::Result<Bytes> {
    let mut prefix = [0; 4];
    input.read_exact(&mut prefix)?;
    let length = parse_length(prefix, limit_bytes)?;
    let mut frame = Vec::with_capacity(MAX_PREALLOCATED_BYTES.min(length));
    input.take(length as u64).read_to_end(&mut frame)?;
    if frame.len() == length { Ok(frame.into()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

fn parse_length(prefix: [u8; 4], limit_bytes: usize) -> io::Result<usize> {
    let length = u32::from_be_bytes(prefix) as usize;
    if length > limit_bytes {
        let cause = format!("RPC frame length {length} exceeds the limit of {limit_bytes} bytes");
        return Err(invalid_data(cause));
    }
    Ok(length)
}

/// A server's receive buffer for one client's frames.
#[derive(Debug, Default)]
pub struct FrameBuffer {
    bytes: Vec<u8>,
    consumed_bytes: usize,
}

impl FrameBuffer {
    /// Whether no unconsumed byte is buffered.
    pub fn is_empty(&self) -> bool {
        self.consumed_bytes == self.bytes.len()
    }

    /// Reads from `input` once. It is cancel-safe. The end of the stream is
    /// [`io::ErrorKind::UnexpectedEof`].
    pub async fn fill(&mut self, input: &mut (impl AsyncRead + Unpin)) -> io::Result<()> {
        self.bytes.drain(..std::mem::take(&mut self.consumed_bytes));
        if self.bytes.is_empty() {
            self.bytes.shrink_to(READ_BYTES);
        }
        self.bytes.reserve(READ_BYTES);
        match input.read_buf(&mut self.bytes).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }

    /// Removes the next frame, without its length prefix. Returns `None` if it is incomplete.
    pub fn take_frame(&mut self) -> io::Result<Option<Bytes>> {
        let Some((prefix, rest)) = self.bytes[self.consumed_bytes..].split_first_chunk() else {
            return Ok(None);
        };
        let frame = rest.get(..parse_length(*prefix, MAX_REQUEST_BYTES)?);
        self.consumed_bytes += frame.map_or(0, |frame| prefix.len() + frame.len());
        Ok(frame.map(Bytes::copy_from_slice))
    }
}

/// Removes the next length-prefixed part from the front of `frame`.
pub fn take_part(frame: &mut Bytes) -> io::Result<Bytes> {
    let length = prost::decode_length_delimiter(&mut *frame).map_err(invalid_data)?;
    let available = frame.len();
    if length > available {
        let cause =
            format!("message length {length} exceeds the {available} bytes left in its frame");
        return Err(invalid_data(cause));
    }
    Ok(frame.split_to(length))
}

/// Removes and decodes the next length-prefixed message of `frame`.
pub fn take_message<M: Message + Default>(frame: &mut Bytes) -> io::Result<M> {
    M::decode(take_part(frame)?).map_err(invalid_data)
}

/// Builds a frame.
pub struct FrameBuilder(Vec<u8>);

impl FrameBuilder {
    /// Starts a frame with `header`.
    pub fn new(header: &impl Message) -> Self {
        let mut bytes = Vec::with_capacity(256);
        bytes.extend_from_slice(&[0; 4]);
        Self(bytes).append_message(header)
    }

    /// Appends a length-prefixed message.
    pub fn append_message(mut self, message: &impl Message) -> Self {
        message.encode_length_delimited(&mut self.0).expect("encoding into a Vec cannot fail");
        self
    }

    /// Appends length-prefixed bytes.
    pub fn append_part(mut self, part: &[u8]) -> Self {
        prost::encode_length_delimiter(part.len(), &mut self.0)
            .expect("encoding into a Vec cannot fail");
        self.0.extend_from_slice(part);
        self
    }

    /// Returns the frame, with its length set.
    pub fn finish(mut self) -> Vec<u8> {
        let length = self.0.len() as u32 - 4;
        self.0[..4].copy_from_slice(&length.to_be_bytes());
        self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rejects_oversized_or_truncated_frame() {
        let frame = [0, 0, 0, 3, 7, 8, 9];
        assert_eq!(read_frame(&mut &frame[..], 3).unwrap(), [7, 8, 9][..]);
        assert_eq!(read_frame(&mut &frame[..], 2).unwrap_err().kind(), io::ErrorKind::InvalidData);
        let error = read_frame(&mut &frame[..6], 3).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::UnexpectedEof);
        let error = take_part(&mut Bytes::from_static(&[5, 1])).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::InvalidData);
    }

    #[tokio::test]
    async fn frames_are_reassembled_at_any_read_size() {
        let stream = [0, 0, 0, 3, 7, 8, 9, 0, 0, 0, 0, 0, 0, 0, 1, 5, 0, 0x40, 0, 1];
        for read_size in 1..=stream.len() {
            let (mut buffer, mut frames) = (FrameBuffer::default(), Vec::new());
            for mut input in stream.chunks(read_size) {
                buffer.fill(&mut input).await.unwrap();
                frames.extend(std::iter::from_fn(|| buffer.take_frame().ok()?));
            }
            assert_eq!(frames, [&[7, 8, 9][..], &[], &[5]]);
            assert_eq!(buffer.take_frame().unwrap_err().kind(), io::ErrorKind::InvalidData);
        }
    }
}
