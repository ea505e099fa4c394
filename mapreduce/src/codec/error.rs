//! Decompression errors that name their codec.

use std::fmt::Display;
use std::io::{self, Read};

use crate::file_changed::FileChanged;

pub fn build_stream_error(codec_name: &str, cause: impl Display) -> io::Error {
    let message = format!("data is corrupt, truncated or not in {codec_name} format ({cause})");
    io::Error::new(io::ErrorKind::InvalidData, message)
}

/// Adds `codec_name` to the errors of `decoder`. Errors of the underlying source are unchanged.
pub struct ErrorContextReader<R> {
    pub codec_name: &'static str,
    pub decoder: R,
}

impl<R: Read> Read for ErrorContextReader<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.decoder.read(buffer).map_err(|error| {
            let is_source_error = error.raw_os_error().is_some()
                || error.get_ref().is_some_and(|cause| {
                    cause.is::<mini_dfs_client::Error>() || cause.is::<FileChanged>()
                });
            if is_source_error { error } else { build_stream_error(self.codec_name, error) }
        })
    }
}
