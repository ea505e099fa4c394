//! The output committer (Hadoop's `FileOutputCommitter`): makes a job's output appear atomically.
//!
//! Tasks write in `_temporary.JOB`, a sibling of the output path; Hadoop writes inside
//! the output directory instead. Task commit moves an attempt's files to the subdirectory `output`,
//! and job commit renames that to the output path. An existing output is replaced only if a job
//! wrote all of it, and its attributes are copied to the new one.

mod attributes;
mod provenance;

use std::path::Path;
use std::{fs, io};

use mini_dfs_client::{Access, Client, CreateOptions, Error, FileStatus, FileSystem, Writer};
use mini_dfs_client::{local, path};

use self::attributes::DirectoryAttributes;
use self::provenance::SUCCESS_FILE;
use super::error::{JobError, Result};
use crate::files::{self, list_entries, qualify_path};

const PENDING_DIRECTORY: &str = "output";
/// The name of the old output in the temporary directory while it is being replaced.
const BACKUP_DIRECTORY: &str = "replaced";

/// An output path that has been validated for writing.
pub struct OutputPath<'a> {
    fs: &'a dyn FileSystem,
    /// `path` as the job's report and its errors show it, with `file:` if it is local.
    pub qualified_path: String,
    path: String,
    parent: String,
    overwrite: bool,
    /// Whether the job's output has `_SUCCESS`. If so, an old output must have it too.
    marks_success: bool,
}

impl<'a> OutputPath<'a> {
    pub fn validate(
        client: &'a Client,
        output: Option<&str>,
        overwrite: bool,
        marks_success: bool,
    ) -> Result<Self> {
        let (fs, path) = files::locate_path(client, output.ok_or(JobError::OutputNotSet)?);
        let mut path = fs.resolve_path(path)?;
        // The symlink is kept, and its target directory is replaced.
        if overwrite && fs.is_symlink(&path) {
            path = fs.resolve_symlinks(&path);
        }
        let parent = path::parent(&path).ok_or(JobError::OutputIsRoot)?.to_owned();
        if overwrite { fs.check_removable(&path) } else { fs.check_outside_store(&path) }?;
        if let Some(client) = fs.as_hdfs() {
            // The files are written in `parent`, and then renamed to `path`.
            client.check_can_create_in(&path)?;
            client.check_can_create_in(&parent)?;
        }
        let qualified_path = qualify_path(fs, &path);
        let output = Self { fs, qualified_path, path, parent, overwrite, marks_success };
        output.has_old_output()?;
        Ok(output)
    }

    /// Returns whether `path` exists. Fails if it exists and may not be replaced.
    fn has_old_output(&self) -> Result<bool> {
        let Self { fs, path, qualified_path, .. } = self;
        let old_status = fs.get_status(path)?;
        if old_status.is_none() && !fs.is_symlink(path) {
            return Ok(false);
        }
        if !self.overwrite {
            return Err(JobError::OutputExists(qualified_path.clone()));
        }
        // An omitted or mistyped argument must not delete an input or a home directory.
        let is_output = old_status.is_some_and(|old_status| old_status.is_dir)
            && (!self.marks_success
                || fs.exists(&path::join(path, SUCCESS_FILE))?
                || list_entries(*fs, path)?.is_empty());
        if is_output { Ok(true) } else { Err(JobError::NotAnOutput(qualified_path.clone())) }
    }

    /// Returns the attributes of the old output, if there is one. Fails if it may not be replaced.
    fn inspect_old_output(&self) -> Result<Option<DirectoryAttributes>> {
        if !self.has_old_output()? {
            return Ok(None);
        }
        if !self.fs.has_access(&self.path, Access::ALL)? {
            let cause = io::Error::new(io::ErrorKind::PermissionDenied, "rwx access is required");
            return Err(JobError::OutputAttributes { output: self.qualified_path.clone(), cause });
        }
        check_provenance(self.fs, &self.path, &self.path)?;
        Ok(Some(DirectoryAttributes::read(self.fs, &self.path)?))
    }

    /// Fails if an old output has an entry that no job wrote.
    pub fn check_replaceable(&self) -> Result<()> {
        let is_replacing = self.overwrite && self.fs.exists(&self.path)?;
        if is_replacing { check_provenance(self.fs, &self.path, &self.path) } else { Ok(()) }
    }

    /// Fails if `input`, a qualified path, is inside the output, directly or through a symlink.
    pub fn check_excludes_input(&self, input: &str) -> Result<()> {
        let canonicalize_path = |path| fs::canonicalize(local::strip_scheme(path)?).ok();
        let output = &self.qualified_path;
        let is_inside_via_symlink = canonicalize_path(output).is_some_and(|output| {
            canonicalize_path(input).is_some_and(|input| input.starts_with(output))
        });
        if Path::new(input).starts_with(output) || is_inside_via_symlink {
            let (output, input) = (output.clone(), input.to_owned());
            return Err(JobError::OutputContainsInput { output, input });
        }
        Ok(())
    }

    /// Applies the old output's `attributes` to the directory at `path`.
    fn copy_attributes(&self, attributes: &DirectoryAttributes, path: &str) -> Result<()> {
        let output = self.qualified_path.clone();
        let result = attributes.apply(self.fs, path);
        result.map_err(|cause| JobError::OutputAttributes { output, cause })
    }
}

/// Commits the output of a job's attempts, and then of the job.
pub struct OutputCommitter<'a> {
    output: &'a OutputPath<'a>,
    temporary_path: String,
    /// The subdirectory of `temporary_path` that job commit renames to the output path.
    pending_path: String,
    /// The output's parent, and the parent of each ancestor that is created for it.
    ancestors_to_sync: Vec<String>,
    /// The old output's attributes when the job started, which are applied to `pending_path`.
    attributes: Option<DirectoryAttributes>,
}

impl<'a> OutputCommitter<'a> {
    pub fn set_up(output: &'a OutputPath<'a>, job_id: &str) -> Result<Self> {
        let temporary_path = get_temporary_directory(&output.parent, job_id);
        let pending_path = path::join(&temporary_path, PENDING_DIRECTORY);
        let mut ancestors_to_sync = vec![output.parent.clone()];
        ancestors_to_sync.extend(output.fs.list_ancestors_to_sync(&output.parent));
        let attributes = if output.overwrite { output.inspect_old_output()? } else { None };
        output.fs.mkdirs(&pending_path, 0o777)?;
        if let Some(attributes) = &attributes {
            // Attempts write in `temporary_path`, so their files inherit its group and default ACL,
            // and have the old output's access restrictions while the job runs.
            output.copy_attributes(attributes, &temporary_path)?;
            output.copy_attributes(attributes, &pending_path)?;
        }
        Ok(Self { output, temporary_path, pending_path, ancestors_to_sync, attributes })
    }

    /// Creates the file in which an attempt writes its part.
    pub fn create_part(
        &self,
        attempt_id: &str,
        options: &CreateOptions,
    ) -> io::Result<Box<dyn Writer>> {
        Ok(self.output.fs.create(&path::join(&self.temporary_path, attempt_id), options)?)
    }

    /// Returns the qualified path of the directory for an attempt's additional output files.
    pub fn get_side_effect_directory(&self, attempt_id: &str) -> String {
        let directory = path::join(&self.temporary_path, &format!("{attempt_id}.files"));
        qualify_path(self.output.fs, &directory)
    }

    pub fn commit_side_effect_files(&self, attempt_id: &str) -> Result<()> {
        let (fs, directory) = (self.output.fs, self.get_side_effect_directory(attempt_id));
        let path = local::strip_scheme(&directory).unwrap_or(&directory);
        if fs.is_symlink(path) {
            let cause = format!("task output directory {directory} was replaced by a symlink");
            return Err(io::Error::other(cause).into());
        }
        match list_entries(fs, path) {
            // A dangling link in the directory is also `NotFound`, and must not hide other files.
            Err(Error::NotFound(_)) if !fs.exists(path)? => Ok(()),
            result => self.merge_entries(&result?, &self.pending_path),
        }
    }

    /// Moves `entries` into `directory`. Subdirectories are merged, and a duplicate file fails.
    fn merge_entries(&self, entries: &[FileStatus], directory: &str) -> Result<()> {
        let fs = self.output.fs;
        for entry in entries {
            let destination = path::join(directory, entry.name());
            // A symlink is moved, not followed, because its target does not belong to the job.
            let is_symlink = fs.is_symlink(&entry.path);
            if is_symlink || !entry.is_dir {
                fs.rename(&entry.path, &destination, false)?;
            } else if fs.is_symlink(&destination) {
                // Another task's symlink of this name would redirect the files out of the output.
                return Err(Error::AlreadyExists(qualify_path(fs, &destination)).into());
            } else {
                fs.mkdirs(&destination, 0o777)?;
                self.merge_entries(&list_entries(fs, &entry.path)?, &destination)?;
            }
            // Opening a FIFO would block.
            if !is_symlink && !fs.is_special_file(&destination) {
                fs.sync_path(&destination)?;
            }
        }
        Ok(())
    }

    pub fn commit_part(&self, attempt_id: &str, part_name: &str) -> Result<()> {
        let attempt_path = path::join(&self.temporary_path, attempt_id);
        let part_path = path::join(&self.pending_path, part_name);
        Ok(self.output.fs.rename(&attempt_path, &part_path, false)?)
    }

    pub fn commit_job(&self) -> Result<()> {
        let (output, fs) = (self.output, self.output.fs);
        if output.marks_success {
            let success_path = path::join(&self.pending_path, SUCCESS_FILE);
            fs.create(&success_path, &CreateOptions::default())?.close()?;
        }
        let backup_path = path::join(&self.temporary_path, BACKUP_DIRECTORY);
        provenance::mark_entries(fs, &self.pending_path)?;
        let old_attributes = output.inspect_old_output()?;
        if let Some(attributes) = &old_attributes
            && old_attributes != self.attributes
        {
            output.copy_attributes(attributes, &self.pending_path)?;
        }
        fs.sync_path(&self.pending_path)?;
        let is_replacing = old_attributes.is_some();
        let rename_output = || {
            if is_replacing {
                fs.rename(&output.path, &backup_path, false)?;
                // A file may have been added between the inspection and the rename.
                check_provenance(fs, &backup_path, &output.path)?;
            }
            Ok(fs.rename(&self.pending_path, &output.path, false)?)
        };
        match rename_output() {
            Ok(()) => Ok(self.ancestors_to_sync.iter().try_for_each(|path| fs.sync_path(path))?),
            Err(cause) if is_replacing => Err(self.restore_old_output(&backup_path, cause)),
            Err(JobError::FileSystem(Error::AlreadyExists(_))) => {
                Err(JobError::OutputExists(output.qualified_path.clone()))
            }
            Err(cause) => Err(cause),
        }
    }

    /// Restores the old output after the error `cause`. A rename RPC that timed out or lost its
    /// connection may have moved the output to `backup_path`.
    fn restore_old_output(&self, backup_path: &str, cause: JobError) -> JobError {
        let fs = self.output.fs;
        // If the rename was rejected, the old output is still at its path.
        if matches!(fs.exists(backup_path), Ok(false)) {
            return cause;
        }
        match (fs.rename(backup_path, &self.output.path, false), cause) {
            (Ok(()), cause) => cause,
            (Err(_), JobError::FileSystem(cause)) | (Err(cause), _) => {
                JobError::RestoreFailed { backup_path: qualify_path(fs, backup_path), cause }
            }
        }
    }
}

/// Deletes the temporary directory of a job that has ended or was killed. An old output in it is
/// first restored, unless `output` exists again.
pub fn clean_up_output(client: &Client, output: &str, job_id: &str) -> Result<()> {
    let (fs, output) = files::locate_path(client, output);
    let parent = path::parent(output).ok_or(JobError::OutputIsRoot)?;
    let temporary_path = get_temporary_directory(parent, job_id);
    let backup_path = path::join(&temporary_path, BACKUP_DIRECTORY);
    if !fs.exists(&temporary_path)? {
        return Ok(());
    }
    if fs.exists(&backup_path)? {
        // After the new output is committed, the old one may be partly deleted.
        if fs.exists(&path::join(&temporary_path, PENDING_DIRECTORY))? && !fs.exists(output)? {
            fs.rename(&backup_path, output, false)?;
        } else {
            check_provenance(fs, &backup_path, &backup_path)?;
        }
    }
    Ok(files::remove_directory(fs, &temporary_path)?)
}

/// Fails if `directory` has an entry that no job wrote. The error reports the path as `output`.
fn check_provenance(fs: &dyn FileSystem, directory: &str, output: &str) -> Result<()> {
    let Some(entry) = provenance::find_foreign_entry(fs, directory)? else { return Ok(()) };
    Err(JobError::OutputHasForeignEntry { output: qualify_path(fs, output), entry })
}

fn get_temporary_directory(parent: &str, job_id: &str) -> String {
    path::join(parent, &format!("_temporary.{job_id}"))
}
