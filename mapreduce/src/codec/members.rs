//! Decodes the concatenated members of a gzip, zlib or bzip2 file.

use std::io::{self, BufRead, BufReader, Read};

use mini_dfs_protocol::invalid_data;

/// Decodes all members. Ignores zero padding after the last member, which tapes and `dd` add.
pub struct MultiMemberDecoder<D, R> {
    /// The decoder of the current member, or `None` between members.
    member: Option<D>,
    /// The source between members, or `None` while `member` owns it.
    source: Option<R>,
    /// Creates a decoder that consumes exactly one member.
    open_member: fn(R) -> D,
    into_source: fn(D) -> R,
}

impl<D, R> MultiMemberDecoder<D, R> {
    pub fn new(source: R, open_member: fn(R) -> D, into_source: fn(D) -> R) -> Self {
        Self { member: Some(open_member(source)), source: None, open_member, into_source }
    }
}

impl<D: Read, R: BufRead> Read for MultiMemberDecoder<D, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(member) = &mut self.member {
                let byte_count = member.read(buffer)?;
                if byte_count > 0 || buffer.is_empty() {
                    return Ok(byte_count);
                }
                self.source = self.member.take().map(self.into_source);
            }
            if let Some(source) = &mut self.source {
                match source.fill_buf()?.first().copied() {
                    None => return Ok(0),
                    // No member of these formats starts with a zero byte.
                    Some(0) if is_zero_padding(&mut *source)? => return Ok(0),
                    Some(0) => return Err(invalid_data("expected EOF after the zero padding")),
                    Some(_) => self.member = self.source.take().map(self.open_member),
                }
            }
        }
    }
}

/// Returns whether every remaining byte of `source` is zero.
pub fn is_zero_padding(source: impl Read) -> io::Result<bool> {
    let first_nonzero = BufReader::new(source).bytes().find(|byte| !matches!(byte, Ok(0)));
    Ok(first_nonzero.transpose()?.is_none())
}
