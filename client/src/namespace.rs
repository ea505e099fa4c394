//! Calls that read or change the directory tree.

use mini_dfs_protocol::invalid_data;
use mini_dfs_protocol::messages::{
    ConcatRequest, ContentSummary, DeleteRequest, FileType, GetBlockLocationsRequest,
    GetContentSummaryRequest, GetFileInfoRequest, GetListingRequest, GetQuotaUsageRequest,
    HdfsFileStatus, MkdirsRequest, Permission, QuotaUsage, Rename2Request, RenameRequest,
};

use crate::{BlockLocation, Client, Error, FileBlocks, FileStatus, Result, path};

impl Client {
    /// Returns the status of `path`, or `None` if it does not exist.
    pub fn status(&self, path: &str) -> Result<Option<FileStatus>> {
        let request = GetFileInfoRequest { src: self.resolve_path(path)? };
        let status = self.call(&request, path)?.status;
        Ok(status.map(|status| FileStatus::new(request.src, status)))
    }

    /// Returns a directory's entries in the namenode's order, or a file's own status. HDFS compares
    /// names as signed bytes, so `é` comes before `a`.
    pub fn list_status(&self, path: &str) -> Result<Vec<FileStatus>> {
        let to_status = |(path, status)| FileStatus::new(path, status);
        self.iter_entries(path, false).map(|entry| entry.map(to_status)).collect()
    }

    /// Like [`list_status`](Self::list_status), with each file's blocks. A directory has none, and
    /// an open file has the length that the namenode has recorded. Entries that this client cannot
    /// read are included: see [`FileBlocks::check_readable`].
    pub fn list_with_blocks(&self, path: &str) -> Result<Vec<(FileStatus, FileBlocks)>> {
        self.iter_with_blocks(path).collect()
    }

    /// Like [`list_with_blocks`](Self::list_with_blocks), but buffers only one page of entries.
    pub fn iter_with_blocks<'a>(
        &'a self,
        path: &str,
    ) -> impl Iterator<Item = Result<(FileStatus, FileBlocks)>> + use<'a> {
        self.iter_entries(path, true).map(|entry| {
            let (path, mut entry) = entry?;
            let located = entry.locations.take();
            let status = FileStatus::new(path.clone(), entry);
            let blocks = match (located, &status.symlink_target) {
                (_, Some(target)) => FileBlocks::from_symlink(path, target.clone()),
                (None, _) if status.length > 0 => self.get_blocks(&path)?,
                (located, _) => FileBlocks::new(path, located.unwrap_or_default())?,
            };
            Ok((status, blocks))
        })
    }

    /// Yields each entry with its path. Ends after the first error.
    fn iter_entries<'a>(
        &'a self,
        path: &str,
        need_location: bool,
    ) -> impl Iterator<Item = Result<(String, HdfsFileStatus)>> + use<'a> {
        let (path, mut next_start) = (path.to_owned(), Some(Vec::new()));
        let pages = std::iter::from_fn(move || {
            let start_after = next_start.take()?;
            Some(self.resolve_path(&path).and_then(|src| {
                let request = GetListingRequest { src, start_after, need_location };
                let page = self.call(&request, &path)?.listing;
                let page = page.ok_or_else(|| Error::NotFound(path.clone()))?;
                next_start = (page.entries.last().map(|entry| entry.name.clone()))
                    .filter(|name| page.remaining_entries > 0 && *name != request.start_after);
                let with_path =
                    move |entry| Ok((self.build_entry_path(&request.src, &entry)?, entry));
                Ok(page.entries.into_iter().map(with_path))
            }))
        });
        pages.flat_map(|page| {
            let (entries, error) =
                page.map_or_else(|error| (None, Some(error)), |entries| (Some(entries), None));
            entries.into_iter().flatten().chain(error.map(Err))
        })
    }

    /// Returns the path of `entry`. Rejects a name that would escape `directory`, since callers
    /// build local paths from it.
    fn build_entry_path(&self, directory: &str, entry: &HdfsFileStatus) -> Result<String> {
        match std::str::from_utf8(&entry.name) {
            Ok("") if entry.file_type() != FileType::Directory => Ok(directory.to_owned()),
            Ok(name) if !matches!(name, "" | "." | "..") && !name.contains('/') => {
                Ok(path::join(directory, name))
            }
            _ => {
                let name = entry.name.escape_ascii();
                let cause = format!("the listing of {directory} has the illegal name `{name}'");
                Err(self.build_namenode_error(invalid_data(cause)))
            }
        }
    }

    /// Returns the blocks of a file, which [`open_blocks`](Self::open_blocks) can read.
    pub fn get_blocks(&self, path: &str) -> Result<FileBlocks> {
        let src = self.resolve_path(path)?;
        let request = GetBlockLocationsRequest { src, offset: 0, length: i64::MAX as u64 };
        let located = self.call(&request, path)?.locations;
        let located = located.ok_or_else(|| Error::NotFound(path.to_owned()))?;
        self.resolve_visible_blocks(request.src, located)
    }

    /// Returns the location of each block of a file.
    pub fn block_locations(&self, path: &str) -> Result<Vec<BlockLocation>> {
        Ok(self.get_blocks(path)?.to_locations())
    }

    /// Creates a directory and any missing parents. It may already exist.
    pub fn mkdirs(&self, path: &str) -> Result<()> {
        self.mkdirs_with_mode(path, 0o777, true)
    }

    /// Creates a directory with `mode`, less the umask. It may already exist.
    pub fn mkdirs_with_mode(&self, path: &str, mode: u16, create_parent: bool) -> Result<()> {
        let (src, unmasked) = (self.resolve_path(path)?, Some(Permission { mode: mode.into() }));
        let masked = self.apply_umask(mode);
        self.call(&MkdirsRequest { src, masked, create_parent, unmasked }, path).map(drop)
    }

    /// Returns the total sizes and counts of a directory tree, or of one file.
    pub fn get_content_summary(&self, path: &str) -> Result<ContentSummary> {
        Ok(self.call(&GetContentSummaryRequest { path: self.resolve_path(path)? }, path)?.summary)
    }

    /// Returns the quotas of a directory tree and their usage.
    pub fn get_quota_usage(&self, path: &str) -> Result<QuotaUsage> {
        Ok(self.call(&GetQuotaUsageRequest { path: self.resolve_path(path)? }, path)?.usage)
    }

    /// Moves the blocks of `sources` to the end of `target`, and removes the sources. All must be
    /// closed files in one directory.
    pub fn concat(&self, target: &str, sources: &[&str]) -> Result<()> {
        let sources = sources.iter().map(|path| self.resolve_path(path)).collect::<Result<_>>()?;
        self.call(&ConcatRequest { target: self.resolve_path(target)?, sources }, target).map(drop)
    }

    /// Atomically renames `from` to `to`, whose parent must exist. With `overwrite`, a file
    /// replaces a file, and a directory replaces an empty directory.
    pub fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        let (src, dst) = (self.resolve_path(from)?, self.resolve_path(to)?);
        match self.call(&Rename2Request { src, dst, overwrite, move_to_trash: None }, to) {
            Err(Error::NotFound(_) | Error::IsDirectory(_)) if self.status(from)?.is_none() => {
                Err(Error::NotFound(from.to_owned()))
            }
            result => result.map(drop),
        }
    }

    /// Hadoop's original `rename`: moves `from` into `to` if that is a directory, never overwrites,
    /// and returns `false` for most failures.
    pub fn rename_or_move_into(&self, from: &str, to: &str) -> Result<bool> {
        let request = RenameRequest { src: self.resolve_path(from)?, dst: self.resolve_path(to)? };
        Ok(self.call(&request, to)?.result)
    }

    /// Deletes `path`, and returns whether it was deleted. A non-empty directory needs `recursive`.
    pub fn delete(&self, path: &str, recursive: bool) -> Result<bool> {
        Ok(self.call(&DeleteRequest { src: self.resolve_path(path)?, recursive }, path)?.result)
    }
}
