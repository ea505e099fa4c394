//! Localizes a job's files and archives for its tasks, like Hadoop's distributed cache.
//!
//! Each is copied or extracted once per job. A task's working directory has symlinks to the copies.

use std::fs::{self, File, Permissions};
use std::io::{self, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use flate2::read::MultiGzDecoder;
use mini_dfs_client::{Client, FileSystem};

use crate::input::LocalReader;
use crate::job::JobError;

/// The mode of localized files: executable and read-only as on YARN, since all tasks share them.
const FILE_MODE: u32 = 0o555;
/// The modification time of every copy. It reveals writes by root, which ignores `FILE_MODE`.
const COPY_MTIME: Duration = Duration::from_secs(1_000_000_000);

/// A file or a directory that appears in every task's working directory.
#[derive(Clone, Debug)]
pub struct SideFile {
    /// The location of the original.
    pub source: SideFileSource,
    /// The name in a task's working directory.
    pub name: String,
    /// Whether the source is an archive (zip, jar, tar, tar.gz or tgz) to extract into a directory.
    pub unpack: bool,
}

/// The location of a side file.
#[derive(Clone, Debug)]
pub enum SideFileSource {
    /// A path on the local file system.
    Local(PathBuf),
    /// A path on the client's cluster.
    Cluster(Client, String),
}

impl SideFile {
    /// Returns whether the copy in `directory` is a regular file that was modified after
    /// localization.
    pub(super) fn has_changed(&self, directory: &Path) -> bool {
        let copy = directory.join(&self.name).metadata().ok().filter(fs::Metadata::is_file);
        let modified = copy.and_then(|copy| copy.modified().ok());
        modified.is_some_and(|time| time != SystemTime::UNIX_EPOCH + COPY_MTIME)
    }

    /// Copies or extracts the source to `name` in `directory`.
    pub(super) fn localize(&self, directory: &Path) -> Result<(), JobError> {
        let try_localize = || {
            let mut parts = Path::new(&self.name).components();
            if self.name.is_empty() || !parts.all(|part| matches!(part, Component::Normal(_))) {
                return Err(io::Error::other("name must be a relative path without . or .."));
            }
            let target = directory.join(&self.name);
            fs::create_dir_all(target.parent().unwrap_or(directory))?;
            if target.exists() {
                return Err(io::Error::other("duplicate file name; append #NAME to rename one"));
            }
            match &self.source {
                SideFileSource::Local(path) if self.unpack => {
                    extract_archive(LocalReader::open(path)?, &path.to_string_lossy(), &target)
                }
                SideFileSource::Local(path) => {
                    copy_local(path, &target, &directory.canonicalize()?)
                }
                SideFileSource::Cluster(client, path) if self.unpack => {
                    let mut temporary_file = tempfile::tempfile_in(directory)?;
                    io::copy(&mut FileSystem::open(client, path, true)?, &mut temporary_file)?;
                    temporary_file.rewind()?;
                    extract_archive(temporary_file, path, &target)
                }
                SideFileSource::Cluster(client, path) => copy_from_cluster(client, path, &target),
            }
        };
        try_localize().map_err(|cause| JobError::SideFile { name: self.name.clone(), cause })
    }
}

/// Copies `source` recursively. Skips `cache_directory`, which a source such as `/var/tmp` may
/// contain.
fn copy_local(source: &Path, target: &Path, cache_directory: &Path) -> io::Result<()> {
    if !source.is_dir() {
        return write_file(LocalReader::open(source)?, target);
    }
    if source.canonicalize()? != cache_directory {
        fs::create_dir(target)?;
        for entry in fs::read_dir(source)? {
            let entry = entry?;
            copy_local(&entry.path(), &target.join(entry.file_name()), cache_directory)?;
        }
    }
    Ok(())
}

fn copy_from_cluster(client: &Client, source: &str, target: &Path) -> io::Result<()> {
    if !client.status(source)?.is_some_and(|status| status.is_dir) {
        return write_file(FileSystem::open(client, source, true)?, target);
    }
    fs::create_dir(target)?;
    for entry in client.list_status(source)? {
        copy_from_cluster(client, &entry.path, &target.join(entry.name()))?;
    }
    Ok(())
}

fn write_file(mut content: impl io::Read, target: &Path) -> io::Result<()> {
    let mut file = File::create_new(target)?;
    io::copy(&mut content, &mut file)?;
    file.set_modified(SystemTime::UNIX_EPOCH + COPY_MTIME)?;
    file.set_permissions(Permissions::from_mode(FILE_MODE))
}

/// Extracts `archive`. The `zip` and `tar` crates prevent entries from escaping `target`.
fn extract_archive(archive: impl io::Read + Seek, path: &str, target: &Path) -> io::Result<()> {
    let path = path.to_ascii_lowercase();
    let has_suffix = |suffixes: &[&str]| suffixes.iter().any(|suffix| path.ends_with(suffix));
    if has_suffix(&[".zip", ".jar"]) {
        zip::ZipArchive::new(archive)?.extract(target)?;
    } else if has_suffix(&[".tar.gz", ".tgz"]) {
        tar::Archive::new(MultiGzDecoder::new(archive)).unpack(target)?;
    } else if has_suffix(&[".tar"]) {
        tar::Archive::new(archive).unpack(target)?;
    } else {
        let cause = "unknown archive suffix, expected .zip, .jar, .tar, .tar.gz or .tgz";
        return Err(io::Error::other(cause));
    }
    set_permissions_recursively(target)
}

/// Sets `FILE_MODE` on all files, and makes directories writable so that they can be deleted.
fn set_permissions_recursively(directory: &Path) -> io::Result<()> {
    fs::create_dir_all(directory)?;
    fs::set_permissions(directory, Permissions::from_mode(0o755))?;
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            set_permissions_recursively(&entry.path())?;
        } else if entry.file_type()?.is_file() {
            fs::set_permissions(entry.path(), Permissions::from_mode(FILE_MODE))?;
        }
    }
    Ok(())
}
