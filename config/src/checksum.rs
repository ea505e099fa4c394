//! The checksum settings, which the namenode and the client share.

use mini_dfs_protocol::checksum::{CHUNK_BYTES, Checksum, MAX_CHUNK_BYTES};
use mini_dfs_protocol::messages::ChecksumType;

use crate::{SettingError, Settings};

impl Settings {
    /// Returns the checksum that `dfs.checksum.type` and `dfs.bytes-per-checksum` select.
    pub fn get_checksum(&self) -> Result<Checksum, SettingError> {
        let kind = self.get_parsed("dfs.checksum.type", "CRC32C, CRC32 or NULL", |text| {
            let kinds = [ChecksumType::Crc32c, ChecksumType::Crc32, ChecksumType::Null];
            kinds.into_iter().find(|&kind| Checksum::new(kind, 1).get_type_name() == text)
        })?;
        let chunk_bytes =
            self.get_unsigned("dfs.bytes-per-checksum", 1..=MAX_CHUNK_BYTES.into())?;
        let chunk_bytes = chunk_bytes.unwrap_or(CHUNK_BYTES as u64) as u32;
        Ok(Checksum::new(kind.unwrap_or(ChecksumType::Crc32c), chunk_bytes))
    }
}
