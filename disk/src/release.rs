//! Removes a large file without waiting for its space to be freed.
//!
//! Freeing a block's pages and extents takes tens of milliseconds, which would delay a thread that
//! deletes many replicas. The kernel frees them at the last close, which runs in the background.

use std::fs::{self, File};
use std::path::Path;
use std::sync::LazyLock;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::{io, thread};

const MIN_DEFERRED_BYTES: u64 = 1 << 20;
const MAX_QUEUED_FILES: usize = 64;

static CLOSE_QUEUE: LazyLock<SyncSender<File>> = LazyLock::new(|| {
    let (sender, files) = sync_channel(MAX_QUEUED_FILES);
    let _ =
        thread::Builder::new().name("release".into()).spawn(|| files.into_iter().for_each(drop));
    sender
});

pub(crate) fn remove_file(path: &Path) -> io::Result<()> {
    let is_large = fs::symlink_metadata(path)?.len() >= MIN_DEFERRED_BYTES;
    let open_file = is_large.then(|| File::open(path).ok()).flatten();
    fs::remove_file(path)?;
    if let Some(file) = open_file {
        // If the queue is full, `file` is closed on this thread.
        let _ = CLOSE_QUEUE.try_send(file);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remove_file_unlinks_immediately_at_any_size() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("a");
        for length in [0, MIN_DEFERRED_BYTES].repeat(2 * MAX_QUEUED_FILES) {
            File::create_new(&path).unwrap().set_len(length).unwrap();
            remove_file(&path).unwrap();
            assert_eq!(remove_file(&path).unwrap_err().kind(), io::ErrorKind::NotFound);
        }
    }
}
