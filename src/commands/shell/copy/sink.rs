//! Writes a file atomically: under a temporary name, then renamed.

use std::io::{self, Read};
use std::sync::Arc;

use anyhow::Result;
use indicatif::ProgressBar;
use mini_dfs_client::local::convert_io_error;
use mini_dfs_client::{CopyError, CreateOptions, Error, TempFile, TempFiles, Writer, path};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

use crate::commands::shell::path_data::{PathData, use_display_path};
use crate::commands::{interrupt, progress};

const PRIVATE_MODE: u16 = 0o600;

/// A callback that writes all of a file's data.
type WriteData<'a> = &'a mut dyn FnMut(&mut Sink) -> Result<()>;

#[derive(Clone, Copy, Default)]
pub struct WriteOptions {
    pub overwrite: bool,
    pub one_replica: bool,
    /// Whether a new file or directory is owner-only until its source's mode is applied.
    pub is_private: bool,
}

/// When a local file's data is synced. An HDFS file is always synced on close.
#[derive(Clone, Copy, PartialEq)]
pub enum DataSync {
    OnClose,
    /// The caller syncs before it publishes the file.
    ByCaller,
}

/// The state that all files written by one command share.
pub struct WriteContext {
    pub progress_bar: ProgressBar,
    options: WriteOptions,
    temp_files: Arc<TempFiles>,
}

impl WriteContext {
    pub fn start(options: WriteOptions, total_bytes: Option<u64>) -> io::Result<Self> {
        let progress_bar = progress::create_byte_bar(total_bytes);
        Ok(Self { progress_bar, options, temp_files: install_cleanup_handler()? })
    }

    /// Durably creates `target` with the data that `write_data` writes. After a failure, `target`
    /// is unchanged.
    pub fn write_file(&self, target: &PathData, write_data: WriteData) -> Result<()> {
        self.write_pending(target, DataSync::OnClose, write_data)?.publish()?;
        Ok(sync_parent(target)?)
    }

    /// Writes a new file under its final name, so that it is readable during the write. After a
    /// failure, the partial file remains.
    pub fn write_direct(&self, target: &PathData, write_data: WriteData) -> Result<()> {
        let PathData { fs, path, display_path, .. } = target;
        let writer =
            fs.create(path, &self.get_create_options()).map_err(use_display_path(display_path))?;
        let mut sink = Sink::new(writer, display_path, self.progress_bar.clone());
        write_data(&mut sink)?;
        self.temp_files.block_if_interrupted();
        sink.close(DataSync::OnClose).map_err(use_display_path(display_path))?;
        Ok(sync_parent(target)?)
    }

    /// Calls `write_data` on a temporary file, or directly on `target` if that is a device.
    pub fn write_pending(
        &self,
        target: &PathData,
        sync: DataSync,
        write_data: WriteData,
    ) -> Result<PendingFile<'_>> {
        let (display_path, overwrite) = (&target.display_path, self.options.overwrite);
        let create_sink = |writer| Sink::new(writer, display_path, self.progress_bar.clone());
        let path = get_final_path(target);
        let file =
            PendingFile { temp_file: None, path, display_path: display_path.clone(), overwrite };
        if target.is_device() {
            let device = target.fs.append(&target.path).map_err(use_display_path(display_path))?;
            return write_data(&mut create_sink(device)).map(|()| file);
        }
        let options = CreateOptions { overwrite: target.exists(), ..self.get_create_options() };
        let mut write_temp_file = || {
            let (writer, temp_file) =
                self.temp_files.create(target.fs.clone(), &file.path, &options)?;
            let mut sink = create_sink(writer);
            write_data(&mut sink)?;
            sink.close(sync)?;
            Ok(temp_file)
        };
        let temp_file = Some(write_temp_file().map_err(|error| file.rewrite_error(error))?);
        Ok(PendingFile { temp_file, ..file })
    }

    fn get_create_options(&self) -> CreateOptions {
        CreateOptions {
            replication: self.options.one_replica.then_some(1),
            permission: self.options.is_private.then_some(PRIVATE_MODE),
            ..CreateOptions::default()
        }
    }
}

/// Returns the rename destination for `target`. Follows a symbolic link only if it is an argument.
fn get_final_path(target: &PathData) -> String {
    let is_followed = target.is_argument && target.exists();
    if is_followed { target.fs.resolve_symlinks(&target.path) } else { target.path.clone() }
}

/// Makes the directory entry of a published file durable.
pub fn sync_parent(target: &PathData) -> Result<(), Error> {
    if target.is_device() {
        return Ok(());
    }
    let result = target.fs.sync_path(path::parent_or_root(&get_final_path(target)));
    result.map_err(use_display_path(&target.display_path))
}

/// Returns a `TempFiles` whose files are removed on SIGINT or SIGTERM.
fn install_cleanup_handler() -> io::Result<Arc<TempFiles>> {
    let temp_files = TempFiles::new(interrupt::register_interrupt_flag()?);
    let (mut signals, handler_files) = (Signals::new([SIGINT, SIGTERM])?, Arc::clone(&temp_files));
    std::thread::spawn(move || {
        if let Some(signal) = signals.forever().next() {
            handler_files.remove_all_then(|| drop(emulate_default_handler(signal)));
        }
    });
    Ok(temp_files)
}

/// A complete file that has not been renamed to its final path. Dropping this deletes it.
pub struct PendingFile<'a> {
    /// The temporary file, or `None` for a device.
    temp_file: Option<TempFile<'a>>,
    /// The final path.
    path: String,
    display_path: String,
    pub(super) overwrite: bool,
}

impl PendingFile<'_> {
    /// Calls `action` with the file's current path.
    pub fn with_path<T>(&self, action: impl FnOnce(&str) -> Result<T, Error>) -> Result<T, Error> {
        match &self.temp_file {
            Some(temp_file) => temp_file.with_path(action),
            None => action(&self.path),
        }
    }

    pub fn publish(mut self) -> Result<()> {
        let result = self.temp_file.take().map_or(Ok(()), |file| file.publish(self.overwrite));
        result.map_err(|error| self.rewrite_error(error.into()))
    }

    /// Replaces `path` in `error` with `display_path`.
    fn rewrite_error(&self, error: anyhow::Error) -> anyhow::Error {
        let [from, to] = [&self.path, &self.display_path].map(|path| format!("`{path}'"));
        anyhow::Error::msg(format!("{error:#}").replace(&from, &to))
    }
}

/// A file that is being written.
pub struct Sink<'a> {
    pub(super) writer: Box<dyn Writer>,
    display_path: &'a str,
    pub(super) progress_bar: ProgressBar,
}

impl<'a> Sink<'a> {
    pub fn new(writer: Box<dyn Writer>, display_path: &'a str, progress_bar: ProgressBar) -> Self {
        Self { writer, display_path, progress_bar }
    }

    /// Appends all of `input`. `source` is its name in errors, and `length` its expected size.
    pub fn copy_from(
        &mut self,
        input: &mut dyn Read,
        source: &str,
        length: Option<u64>,
    ) -> Result<()> {
        let on_progress = |byte_count| self.progress_bar.inc(byte_count);
        Ok(self.writer.copy_from(input, length, &on_progress).map_err(|error| match error {
            CopyError::Read(cause) => convert_io_error(source, cause),
            CopyError::Write(cause) => convert_io_error(self.display_path, cause),
        })?)
    }

    pub fn close(self, sync: DataSync) -> Result<(), Error> {
        match sync {
            DataSync::OnClose => self.writer.close(),
            DataSync::ByCaller => self.writer.close_without_sync(),
        }
    }
}
