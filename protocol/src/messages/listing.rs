//! Encodes a page of a directory listing directly to bytes.
//!
//! Building a [`GetListingResponse`](super::GetListingResponse) would copy three strings for
//! each entry, and compute its encoded length three times.

use prost::Message;

use super::{FileType, HdfsFileStatus, Permission};

/// The approximate size of an encoded entry.
const ENTRY_BYTES: usize = 96;

/// An [`HdfsFileStatus`] with borrowed strings and no block locations.
#[derive(Clone, Copy, Debug)]
pub struct BorrowedStatus<'a> {
    pub is_directory: bool,
    pub name: &'a [u8],
    pub length: u64,
    pub mode: u32,
    pub owner: &'a str,
    pub group: &'a str,
    pub modification_time: u64,
    pub access_time: u64,
    pub replication: u16,
    pub block_size: u64,
    pub file_id: u64,
    pub children_count: u32,
    pub flags: u32,
}

impl BorrowedStatus<'_> {
    fn get_file_type(&self) -> FileType {
        if self.is_directory { FileType::Directory } else { FileType::File }
    }
}

impl From<BorrowedStatus<'_>> for HdfsFileStatus {
    fn from(status: BorrowedStatus<'_>) -> Self {
        Self {
            file_type: status.get_file_type().into(),
            name: status.name.to_vec(),
            length: status.length,
            permission: Permission { mode: status.mode },
            owner: status.owner.to_owned(),
            group: status.group.to_owned(),
            modification_time: status.modification_time,
            access_time: status.access_time,
            replication: Some(status.replication.into()),
            block_size: Some(status.block_size),
            file_id: Some(status.file_id),
            children_count: Some(status.children_count.cast_signed()),
            flags: Some(status.flags),
            ..Self::default()
        }
    }
}

/// Builds an encoded `GetListingResponse`.
#[derive(Debug)]
pub struct ListingWriter(Vec<u8>);

impl ListingWriter {
    /// Creates a writer with capacity for about `entry_count` entries.
    pub fn new(entry_count: usize) -> Self {
        let mut writer = Self(Vec::with_capacity((entry_count + 1) * ENTRY_BYTES));
        writer.begin_message(1);
        writer
    }

    /// Appends `entry` through the generic encoder.
    pub fn push(&mut self, entry: &HdfsFileStatus) {
        let start = self.begin_message(1);
        entry.encode(&mut self.0).expect("encoding into a Vec cannot fail");
        self.end_message(start);
    }

    /// Appends `entry` with no intermediate allocation.
    pub fn push_borrowed(&mut self, entry: &BorrowedStatus<'_>) {
        let start = self.begin_message(1);
        self.write_varint_field(1, entry.get_file_type() as u64);
        self.write_bytes_field(2, entry.name);
        self.write_varint_field(3, entry.length);
        let permission = self.begin_message(4);
        self.write_varint_field(1, entry.mode.into());
        self.end_message(permission);
        self.write_bytes_field(5, entry.owner.as_bytes());
        self.write_bytes_field(6, entry.group.as_bytes());
        self.write_varint_field(7, entry.modification_time);
        self.write_varint_field(8, entry.access_time);
        self.write_varint_field(10, entry.replication.into());
        self.write_varint_field(11, entry.block_size);
        self.write_varint_field(13, entry.file_id);
        self.write_varint_field(14, entry.children_count.into());
        self.write_varint_field(18, entry.flags.into());
        self.end_message(start);
    }

    /// Returns the encoded response.
    pub fn finish(mut self, remaining_entries: u32) -> Vec<u8> {
        self.write_varint_field(2, remaining_entries.into());
        // The listing's fields start after one byte of tag and one of length.
        self.end_message(2);
        self.0
    }

    #[inline]
    fn write_varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
    }

    #[inline]
    fn write_varint_field(&mut self, field: u64, value: u64) {
        self.write_varint(field << 3);
        self.write_varint(value);
    }

    #[inline]
    fn write_bytes_field(&mut self, field: u64, value: &[u8]) {
        self.write_varint(field << 3 | 2);
        self.write_varint(value.len() as u64);
        self.0.extend_from_slice(value);
    }

    /// Reserves one byte for the message's length, and returns the offset of its fields.
    #[inline]
    fn begin_message(&mut self, field: u64) -> usize {
        self.write_bytes_field(field, &[]);
        self.0.len()
    }

    #[inline]
    fn end_message(&mut self, start: usize) {
        let length = self.0.len() - start;
        if length < 0x80 {
            self.0[start - 1] = length as u8;
        } else {
            let mut prefix = Self(Vec::new());
            prefix.write_varint(length as u64);
            self.0.splice(start - 1..start, prefix.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::messages::{DirectoryListing, GetListingResponse};

    #[test]
    fn output_matches_prost_encoding() {
        let (mut rng, text) = (Xoshiro256PlusPlus::seed_from_u64(1), "abcdefg".repeat(40));
        let mut generate_bits =
            |bits: u32| rng.random::<u64>() >> (64 - rng.random_range(1..=bits));
        for _ in 0..500 {
            let (mut writer, mut entries) = (ListingWriter::new(0), Vec::new());
            for _ in 0..generate_bits(4) {
                let entry = BorrowedStatus {
                    is_directory: generate_bits(1) == 1,
                    name: &text.as_bytes()[..generate_bits(8) as usize],
                    length: generate_bits(64),
                    mode: generate_bits(32) as u32,
                    owner: &text[1..][..generate_bits(8) as usize],
                    group: &text[2..][..generate_bits(8) as usize],
                    modification_time: generate_bits(64),
                    access_time: generate_bits(64),
                    replication: generate_bits(16) as u16,
                    block_size: generate_bits(64),
                    file_id: generate_bits(64),
                    children_count: generate_bits(31) as u32,
                    flags: generate_bits(32) as u32,
                };
                if generate_bits(2) == 3 {
                    writer.push(&entry.into())
                } else {
                    writer.push_borrowed(&entry)
                }
                entries.push(entry.into());
            }
            let remaining_entries = generate_bits(32) as u32;
            let listing = Some(DirectoryListing { entries, remaining_entries });
            let expected = GetListingResponse { listing }.encode_to_vec();
            assert_eq!(writer.finish(remaining_entries), expected);
        }
    }
}
