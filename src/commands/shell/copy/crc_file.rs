//! The `.NAME.crc` file with which Hadoop's `LocalFileSystem` verifies the file NAME.

use std::io::Read;

use mini_dfs_client::local::convert_io_error;
use mini_dfs_client::path;
use mini_dfs_protocol::checksum::Checksum;
use mini_dfs_protocol::messages::{ChecksumSpec, ChecksumType};

use super::sink::{DataSync, PendingFile, WriteContext};
use crate::commands::shell::path_data::PathData;

/// Writes the CRC-32 of each 512 bytes of `data`, in the directory of `file`.
pub fn write_crc_file<'a>(
    data: &PendingFile,
    file: &PathData,
    write_context: &'a WriteContext,
    sync: DataSync,
) -> anyhow::Result<PendingFile<'a>> {
    const CHUNK_BYTES: u32 = 512;
    const BUFFER_BYTES: u64 = 1 << 20;
    let spec = ChecksumSpec { kind: ChecksumType::Crc32.into(), bytes_per_checksum: CHUNK_BYTES };
    let checksum = Checksum::from_spec(&spec)?;
    let mut input = data.with_path(|path| file.fs.open_private(path))?;
    let (mut checksums, mut buffer) = ([*b"crc\0", CHUNK_BYTES.to_be_bytes()].concat(), Vec::new());
    let to_error = |error| convert_io_error(&file.display_path, error);
    while input.by_ref().take(BUFFER_BYTES).read_to_end(&mut buffer).map_err(to_error)? > 0 {
        checksum.compute(&buffer, &mut checksums);
        buffer.clear();
    }
    let name = format!(".{}.crc", path::name(&file.path));
    let path = path::join(path::parent_or_root(&file.path), &name);
    let (display_path, fs) = (path.clone(), file.fs.clone());
    let target = PathData { fs, display_path, path, status: None, is_argument: false };
    let mut crc_file = write_context.write_pending(&target, sync, &mut |sink| {
        sink.progress_bar = indicatif::ProgressBar::hidden();
        sink.copy_from(&mut &checksums[..], &name, None)
    })?;
    crc_file.overwrite = true;
    Ok(crc_file)
}
