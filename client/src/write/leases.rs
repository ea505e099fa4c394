//! Truncation and lease recovery: the changes to a file's blocks that need no writer.

use std::time::{Duration, Instant};

use mini_dfs_protocol::messages::{IsFileClosedRequest, RecoverLeaseRequest, TruncateRequest};

use super::file::OpenFile;
use crate::{Client, Error, Result};

impl Client {
    /// Truncates a file to `length` bytes. Returns `false` if `length` is inside a block: the file
    /// then stays open until block recovery ends. See
    /// [`wait_until_closed`](Self::wait_until_closed).
    pub fn truncate(&self, path: &str, length: u64) -> Result<bool> {
        let (src, client_name) = (self.resolve_path(path)?, self.shared.name.clone());
        Ok(self.call(&TruncateRequest { src, new_length: length, client_name }, path)?.result)
    }

    /// Revokes the writer's lease, keeping all flushed bytes. Returns whether the file is closed.
    pub fn recover_lease(&self, path: &str) -> Result<bool> {
        let (src, client_name) = (self.resolve_path(path)?, self.shared.name.clone());
        Ok(self.call(&RecoverLeaseRequest { src, client_name }, path)?.result)
    }

    /// Starts lease recovery of `file`, unless another writer now holds its lease.
    pub(super) fn recover_own_lease(mut self: &Self, file: &OpenFile) {
        // The file may have been renamed or replaced.
        let inode_path = file.file_id.map(|id| format!("/.reserved/.inodes/{id}"));
        // -1 leaves the length unchanged. The call fails unless this client holds the lease.
        if file.fsync(&mut self, (-1i64).cast_unsigned()).is_ok() {
            let _ = self.recover_lease(inode_path.as_ref().unwrap_or(&file.path));
        }
    }

    /// Returns whether the file has no writer, and no recovery or truncation in progress.
    pub fn is_file_closed(&self, path: &str) -> Result<bool> {
        Ok(self.call(&IsFileClosedRequest { src: self.resolve_path(path)? }, path)?.result)
    }

    /// Waits for a recovery or truncation to end, for at most `ipc.client.rpc-timeout.ms`.
    pub fn wait_until_closed(&self, path: &str) -> Result<()> {
        let closed = self.retry_with_backoff(|| Ok(self.is_file_closed(path)?.then_some(())))?;
        let timeout = self.shared.config.namenode_timeout;
        closed.ok_or_else(|| Error::Write {
            path: path.to_owned(),
            cause: format!("the file is still open after {timeout:?}"),
        })
    }

    /// Repeats `attempt` with exponential backoff until it returns a value. Returns `None` on
    /// timeout.
    pub(crate) fn retry_with_backoff<T>(
        &self,
        attempt: impl Fn() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let deadline = Instant::now() + self.shared.config.namenode_timeout;
        let mut backoff = Duration::from_millis(1);
        loop {
            let value = attempt()?;
            if value.is_some() || Instant::now() >= deadline {
                return Ok(value);
            }
            std::thread::sleep(backoff);
            backoff = (backoff * 2).min(Duration::from_millis(500));
        }
    }
}
