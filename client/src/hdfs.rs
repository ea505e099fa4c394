//! [`FileSystem`] for HDFS.

use std::io::{self, Read};
use std::time::Duration;

use mini_dfs_protocol::messages::{GetListingRequest, Rename2Request};

use crate::file_system::{FileSystem, FsStatus, NameFilter, Reader, Writer, XAttrs};
use crate::read::consistent;
use crate::stream_copy::CopyError;
use crate::temp_name::TempName;
use crate::{
    Access, Client, CreateOptions, Endpoint, Error, ExceptionClass, FileStatus, FileWriter,
    RemoteException, Result, XAttrSetFlag,
};

impl FileSystem for Client {
    fn as_hdfs(&self) -> Option<&Client> {
        Some(self)
    }

    fn to_uri(&self, path: &str) -> String {
        match self.endpoint() {
            Endpoint::Unix(_) => format!("hdfs://{path}"),
            endpoint => format!("hdfs://{endpoint}{path}"),
        }
    }

    fn resolve_path(&self, path: &str) -> Result<String> {
        self.resolve_path(path)
    }

    fn get_trash_root(&self) -> Result<String> {
        Ok(self.get_home_trash_root())
    }

    fn get_fs_status(&self, _: &str) -> Result<FsStatus> {
        let (uri, stats) = (self.to_uri(""), self.get_fs_stats()?);
        Ok(FsStatus { uri, capacity: stats.capacity, used: stats.used, remaining: stats.remaining })
    }

    fn get_status(&self, path: &str) -> Result<Option<FileStatus>> {
        self.status(path)
    }

    fn has_access(&self, path: &str, access: Access) -> Result<bool> {
        match self.check_access(path, access) {
            Err(error) if error.remote_class() == Some(ExceptionClass::AccessControl) => Ok(false),
            result => result.map(|()| true),
        }
    }

    fn list_directory(&self, directory: &str) -> Result<Vec<Result<FileStatus>>> {
        Ok(self.list_status(directory)?.into_iter().map(Ok).collect())
    }

    fn list_matching(&self, directory: &str, filter: NameFilter) -> Result<Vec<FileStatus>> {
        let mut entries = self.list_status(directory)?;
        entries.retain(|entry| entry.path != directory && filter(entry.name()));
        Ok(entries)
    }

    /// Stops listing after the last hidden name, since `directory` may have millions of entries.
    fn list_hidden_names(&self, directory: &str) -> Vec<String> {
        let mut names: Vec<String> = Vec::new();
        loop {
            let start_after = names.last().map_or(".", String::as_str).into();
            let request =
                GetListingRequest { src: directory.into(), start_after, need_location: false };
            let result = self.call(&request, directory).map(|response| response.listing);
            let Ok(Some(page)) = result else { return names };
            let is_hidden = |name: &[u8]| name.starts_with(b".") && name != request.start_after;
            let has_more = page.entries.last().is_some_and(|entry| is_hidden(&entry.name));
            let hidden = page.entries.iter().filter(|entry| is_hidden(&entry.name));
            names.extend(hidden.map(|entry| String::from_utf8_lossy(&entry.name).into_owned()));
            if !has_more || page.remaining_entries == 0 {
                return names;
            }
        }
    }

    fn open(&self, path: &str, verify_checksums: bool) -> Result<Box<dyn Reader>> {
        Ok(consistent::open_hdfs_file(self, self.get_blocks(path)?, verify_checksums))
    }

    fn create(&self, path: &str, options: &CreateOptions) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Client::create(self, path, options)?))
    }

    fn create_empty(&self, path: &str, overwrite: bool) -> Result<()> {
        Client::create(self, path, &CreateOptions { overwrite, ..Default::default() })?.close()
    }

    fn create_temp(&self, name: &TempName, options: &CreateOptions) -> Result<Box<dyn Writer>> {
        let options = CreateOptions { overwrite: false, ..options.clone() };
        let mut writer = Client::create(self, &name.path, &options)?;
        writer.temp_name = Some(name.clone());
        Ok(Box::new(writer))
    }

    fn append(&self, path: &str) -> Result<Box<dyn Writer>> {
        Ok(Box::new(Client::append(self, path)?))
    }

    fn mkdirs(&self, path: &str, mode: u16) -> Result<()> {
        self.mkdirs_with_mode(path, mode, true)
    }

    fn rename(&self, from: &str, to: &str, overwrite: bool) -> Result<()> {
        Client::rename(self, from, to, overwrite)
    }

    fn try_rename(&self, from: &str, to: &str) -> Result<bool> {
        self.rename_or_move_into(from, to)
    }

    fn rename_to_trash(&self, from: &str, to: &str) -> Result<()> {
        let (src, dst) = (self.resolve_path(from)?, self.resolve_path(to)?);
        let request = Rename2Request { src, dst, overwrite: false, move_to_trash: Some(true) };
        self.call(&request, to).map(drop)
    }

    fn delete(&self, path: &str, recursive: bool) -> Result<bool> {
        Client::delete(self, path, recursive)
    }

    fn set_permission(&self, path: &str, mode: u16) -> Result<()> {
        Client::set_permission(self, path, mode)
    }

    fn set_owner(&self, path: &str, owner: Option<&str>, group: Option<&str>) -> Result<()> {
        Client::set_owner(self, path, owner, group)
    }

    fn set_times(&self, path: &str, mtime_ms: Option<u64>, atime_ms: Option<u64>) -> Result<()> {
        Client::set_times(self, path, mtime_ms, atime_ms)
    }

    fn touch(&self, path: &str, elapsed: Duration) -> Result<()> {
        let status = self.status(path)?.ok_or_else(|| Error::NotFound(path.to_owned()))?;
        self.set_times(path, Some(status.modified_ms + elapsed.as_millis() as u64), None)
    }

    fn read_xattrs(&self, path: &str) -> Result<XAttrs> {
        match self.get_xattrs(path, &[]) {
            Err(Error::Remote(exception)) if is_xattrs_disabled(&exception) => Ok(XAttrs::new()),
            result => result.map(XAttrs::from_iter),
        }
    }

    fn set_xattr(&self, path: &str, name: &str, value: &[u8]) -> io::Result<()> {
        Ok(Client::set_xattr(self, path, name, value, XAttrSetFlag::CreateOrReplace)?)
    }

    fn remove_xattr(&self, path: &str, name: &str) -> io::Result<()> {
        Ok(Client::remove_xattr(self, path, name)?)
    }

    fn without_store_guard(&self) -> &dyn FileSystem {
        self
    }
}

/// Returns whether `exception` means that `dfs.namenode.xattrs.enabled` is false. Apache HDFS gives
/// no signal except the message: the class is the generic `IOException`, and no call returns the
/// setting.
fn is_xattrs_disabled(exception: &RemoteException) -> bool {
    exception.message.contains("Support for XAttrs has been disabled")
}

impl Writer for FileWriter {
    /// Reads from `input` directly into the packet buffer.
    fn copy_from(
        &mut self,
        mut input: &mut dyn Read,
        _: Option<u64>,
        on_progress: &dyn Fn(u64),
    ) -> Result<(), CopyError> {
        loop {
            let read_result =
                self.write_from(&mut input).map_err(|error| CopyError::Write(error.into()))?;
            match read_result.map_err(CopyError::Read)? {
                0 => return Ok(()),
                byte_count => on_progress(byte_count as u64),
            }
        }
    }

    fn close(self: Box<Self>) -> Result<()> {
        FileWriter::close(*self)
    }
}
