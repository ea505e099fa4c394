//! A user's trash, in Hadoop's layout, and `expunge`.
//!
//! A removed path moves to `.Trash/Current/PATH`. `expunge` renames `Current` to a checkpoint named
//! after the time, and deletes the checkpoints that are older than the interval, like Hadoop's
//! `TrashPolicyDefault`.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::time::Duration;

use anyhow::Context;
use jiff::{Timestamp, ZonedDateTime};
use mini_dfs_client::{Client, ExceptionClass};

use super::namespace::parse_local_time;
use super::prelude::*;

const CURRENT: &str = "Current";
const CHECKPOINT_FORMAT: &str = "%y%m%d%H%M%S";

pub const EXPUNGE: FsCommand = FsCommand {
    about: "Delete trash checkpoints that are older than fs.trash.interval",
    flags: &[Flag("-immediate", "Delete everything in the trash")],
    operands: "",
    operand_count: 0..=0,
    example: "-immediate",
    ..FsCommand::new("expunge", run_expunge)
};

fn run_expunge(session: &Session, arguments: &Arguments) -> Result<()> {
    let home = Trash::open(session, &session.get_file_system("/")?)?;
    let is_immediate = arguments.has_flag("-immediate");
    let expunge_root = |root| Trash { root, ..home.clone() }.expunge(is_immediate);
    home.list_roots()?.into_iter().try_for_each(|root| session.report_nonfatal(expunge_root(root)))
}

#[derive(Clone)]
pub struct Trash<'a> {
    session: &'a Session,
    fs: SharedFs,
    root: String,
    /// The retention time. Zero disables the trash.
    interval: Duration,
}

impl<'a> Trash<'a> {
    /// Opens the user's trash. A non-zero interval on the cluster overrides the client's setting.
    pub fn open(session: &'a Session, fs: &SharedFs) -> Result<Self> {
        let configured = session.settings.get_minutes("fs.trash.interval")?;
        let root = fs.get_trash_root()?;
        let interval = fs.as_hdfs().map(Client::get_trash_interval).transpose()?;
        let interval =
            interval.filter(|interval| !interval.is_zero()).or(configured).unwrap_or_default();
        Ok(Self { session, fs: fs.clone(), root, interval })
    }

    /// Moves `path` to its trash root, and returns the log line. Returns `None` if the trash is
    /// disabled or already contains `path`.
    pub fn move_to_trash(&self, path: &str) -> Result<Option<String>> {
        if self.interval.is_zero() {
            return Ok(None);
        }
        let root = self.fs.as_hdfs().map(|client| client.find_trash_root(path)).transpose()?;
        let root = root.unwrap_or_else(|| self.root.clone());
        Self { root, ..self.clone() }.move_under_root(path)
    }

    /// Returns this trash's root, and this user's roots in zones and snapshottable directories.
    fn list_roots(&self) -> Result<BTreeSet<String>> {
        let mut roots = BTreeSet::from([self.root.clone()]);
        if let Some(client) = self.fs.as_hdfs() {
            roots.extend(client.list_snapshot_trash_roots()?);
            match client.list_zone_trash_roots() {
                Err(error) if error.remote_class() == Some(ExceptionClass::AccessControl) => {
                    self.log("WARN", format!("Skipping the trash of encryption zones: {error}"));
                }
                result => roots.extend(result?),
            }
        }
        Ok(roots)
    }

    fn expunge(&self, is_immediate: bool) -> Result<()> {
        if !self.fs.exists(&self.root)? {
            return Ok(());
        }
        if is_immediate {
            self.create_checkpoint()?;
            return self.delete_checkpoints(Timestamp::MAX);
        }
        let cutoff = Timestamp::now().checked_sub(self.interval).unwrap_or(Timestamp::MIN);
        self.delete_checkpoints(cutoff)?;
        self.create_checkpoint()
    }

    fn move_under_root(&self, path: &str) -> Result<Option<String>> {
        let contains_path = |directory: &str, path: &str| {
            path::join(path, "").starts_with(&path::join(directory, ""))
        };
        if contains_path(&self.root, path) {
            return Ok(None);
        }
        let uri = self.fs.to_uri(path);
        ensure!(
            !contains_path(path, &self.root),
            "Cannot move \"{uri}\" to the trash, as it contains the trash. \
             Consider using -skipTrash option"
        );
        let target = self.find_unused_path(path)?;
        let target_uri = self.fs.to_uri(&target);
        let parent = path::parent_or_root(&target);
        let result =
            self.fs.mkdirs(parent, 0o700).and_then(|()| self.fs.rename_to_trash(path, &target));
        result.with_context(|| format!("Failed to move {uri} to trash {target_uri}"))?;
        Ok(Some(format_log_line("INFO", format_args!("Moved: '{uri}' to trash at: {target_uri}"))))
    }

    /// Appends the current time to a name that exists, or to a directory name that exists as a
    /// file.
    fn find_unused_path(&self, path: &str) -> Result<String> {
        let mut candidate = path::join(&self.root, CURRENT);
        let mut names = path.split('/').skip(1).peekable();
        while let Some(name) = names.next() {
            let base_path = path::join(&candidate, name);
            candidate.clone_from(&base_path);
            let is_last = names.peek().is_none();
            while self.fs.get_status(&candidate)?.is_some_and(|status| !status.is_dir || is_last) {
                candidate = format!("{base_path}{}", Timestamp::now().as_millisecond());
            }
        }
        Ok(candidate)
    }

    fn create_checkpoint(&self) -> Result<()> {
        self.log_operation("createCheckpoint");
        let current_directory = path::join(&self.root, CURRENT);
        if !self.fs.exists(&current_directory)? {
            return Ok(());
        }
        let base_path =
            path::join(&self.root, &ZonedDateTime::now().strftime(CHECKPOINT_FORMAT).to_string());
        let (mut checkpoint, mut attempt) = (base_path.clone(), 0);
        while self.fs.exists(&checkpoint)? {
            attempt += 1;
            checkpoint = format!("{base_path}-{attempt}");
        }
        let is_renamed = self.fs.try_rename(&current_directory, &checkpoint)?;
        ensure!(is_renamed, "Failed to checkpoint trash: {checkpoint}");
        self.log("INFO", format_args!("Created trash checkpoint: {checkpoint}"));
        Ok(())
    }

    /// Deletes the checkpoints that were created before `cutoff`.
    fn delete_checkpoints(&self, cutoff: Timestamp) -> Result<()> {
        let deletes_unexpected =
            self.session.settings.get_bool("fs.trash.clean.trashroot.enable")?.unwrap_or(false);
        // Hadoop logs this line twice.
        self.log_operation("deleteCheckpoint");
        self.log_operation("deleteCheckpoint");
        for entry in self.session.list_directory(&self.fs, &self.root)? {
            let (name, path) = (entry.name(), &entry.path);
            match parse_local_time(CHECKPOINT_FORMAT, name.split('-').next().unwrap_or(name)) {
                Ok(created) if created < cutoff => {
                    ensure!(self.fs.delete(path, true)?, io_failure_error(path));
                    self.log("INFO", format_args!("Deleted trash checkpoint: {path}"));
                }
                Err(_) if name != CURRENT && deletes_unexpected => {
                    ensure!(self.fs.delete(path, true)?, io_failure_error(path));
                    self.log("WARN", format_args!("Unexpected item in trash: {path}. Deleting."));
                }
                Err(_) if name != CURRENT => {
                    self.log("WARN", format_args!("Unexpected item in trash: {path}. Ignoring."))
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn log_operation(&self, name: &str) {
        let root = self.fs.to_uri(&self.root);
        self.log("INFO", format_args!("TrashPolicyDefault#{name} for trashRoot: {root}"));
    }

    fn log(&self, level: &str, message: impl Display) {
        self.session.log(format_log_line(level, message));
    }
}

/// Formats a trash operation as a Hadoop log line, which scripts parse.
fn format_log_line(level: &str, message: impl Display) -> String {
    format::format_log_line(level, "fs.TrashPolicyDefault", message)
}
