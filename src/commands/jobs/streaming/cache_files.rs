//! Collects the files that a job's tasks need, like Hadoop's distributed cache.

use std::fs::File;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, ensure};
use mini_dfs::mapreduce::streaming::{find_program, split_command};
use percent_encoding::percent_decode_str;

use super::options::Options;
use crate::commands::uri;

/// A job's commands and the files to localize for them.
pub struct DistributedCache {
    /// The mapper, the combiner and the reducer.
    pub commands: [Option<String>; 3],
    pub files: Vec<CacheFile>,
    /// The local files that a command references but no option lists.
    pub implicit_files: Vec<String>,
}

#[derive(PartialEq)]
pub struct CacheFile {
    pub location: Location,
    /// The name in the task's working directory.
    pub name: String,
    pub should_unpack: bool,
}

#[derive(PartialEq)]
pub enum Location {
    /// An absolute path on the local file system.
    Local(PathBuf),
    /// A path or a URI on the cluster.
    Cluster(String),
}

pub const COMMAND_OPTIONS: [&str; 3] = ["mapper", "combiner", "reducer"];

impl DistributedCache {
    pub fn new(options: &Options) -> anyhow::Result<Self> {
        let commands = COMMAND_OPTIONS.map(|name| options.get(name).map(str::to_owned));
        let mut cache = Self { commands, files: Vec::new(), implicit_files: Vec::new() };
        for (option, is_local, should_unpack) in [
            ("files", true, false),
            ("archives", true, true),
            ("cacheFile", false, false),
            ("cacheArchive", false, true),
        ] {
            for uri in options.get_all(option).flat_map(|list| list.split(',')) {
                let decode_text = |text| percent_decode_str(text).decode_utf8_lossy();
                let (path, name) = uri.split_once('#').unwrap_or((uri, ""));
                let location = Location::parse(&decode_text(path), is_local)?;
                cache.add_file(location, &decode_text(name), should_unpack);
            }
        }
        for path in options.get_all("file") {
            cache.add_file(Location::parse(path, true)?, "", false);
            cache.rewrite_program_paths(path.as_ref());
        }
        cache.add_implicit_files()?;
        Ok(cache)
    }

    fn add_file(&mut self, location: Location, name: &str, should_unpack: bool) {
        let path = match &location {
            Location::Local(path) => path,
            Location::Cluster(path) => Path::new(path),
        };
        let base_name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = if name.is_empty() { &base_name } else { name }.to_owned();
        let file = CacheFile { location, name, should_unpack };
        if !self.files.contains(&file) {
            self.files.push(file);
        }
    }

    /// Rewrites commands whose program is the `-file` at `file` to use its base name.
    fn rewrite_program_paths(&mut self, file: &Path) {
        for command in self.commands.iter_mut().flatten() {
            let program = Path::new(command.split(' ').next().unwrap_or_default());
            if program.canonicalize().is_ok_and(|path| file.canonicalize().ok() == Some(path)) {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                *command = format!("{name}{}", &command[program.as_os_str().len()..]);
            }
        }
    }

    /// Adds the referenced files in the current directory, where Hadoop's local runner would find
    /// them.
    fn add_implicit_files(&mut self) -> anyhow::Result<()> {
        let is_installed =
            |name: &str| !name.contains('/') && find_program(name, "/".as_ref()).is_some();
        for command in self.commands.clone().iter().flatten() {
            // The second split tokenizes the script of `sh -c`.
            let words = split_command(command).into_iter();
            let parts = words.flat_map(|word| word.split([' ', ';', '|', '<']));
            let parts: Vec<_> = parts.filter(|part| !part.is_empty()).collect();
            let output_files: Vec<_> = parts.windows(2).filter_map(parse_output_file).collect();
            for word in parts.into_iter().filter(|word| !output_files.contains(word)) {
                let name = word.trim_start_matches("./");
                let path = Path::new(name);
                let is_cached = self.files.iter().any(|file| path.starts_with(&file.name));
                let is_subpath = path.components().all(|part| matches!(part, Component::Normal(_)));
                if is_subpath && path.is_file() && !is_cached && !is_installed(word) {
                    self.add_file(Location::parse(name, true)?, name, false);
                    self.implicit_files.push(name.to_owned());
                }
            }
        }
        Ok(())
    }
}

/// Returns the file that two adjacent script tokens write to. Such a file is private to each task.
fn parse_output_file<'a>(pair: &[&'a str]) -> Option<&'a str> {
    match *pair {
        [token, file] if token.ends_with('>') || matches!(token, "-o" | "tee") => Some(file),
        _ => pair.iter().find_map(|word| word.rsplit_once('>')).map(|(_, file)| file),
    }
}

impl Location {
    fn parse(argument: &str, defaults_to_local: bool) -> anyhow::Result<Self> {
        ensure!(!argument.is_empty(), "File name can't be empty string");
        match uri::split_uri(argument) {
            (uri, path) if uri::is_local(uri) || uri.is_empty() && defaults_to_local => {
                ensure!(Path::new(path).exists(), "File {path} does not exist");
                File::open(path).with_context(|| format!("File {path} is not readable"))?;
                Ok(Self::Local(std::path::absolute(path)?))
            }
            _ => Ok(Self::Cluster(argument.to_owned())),
        }
    }
}
