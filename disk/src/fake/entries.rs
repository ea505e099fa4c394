//! Directory entries in the cache and on the disk.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use rand::{Rng, RngExt};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node {
    Directory,
    File(usize),
}

type Entries = BTreeMap<PathBuf, Node>;

/// An atomic update that gives each node a path, or unlinks it with `None`.
#[derive(Debug)]
struct Change {
    directory: PathBuf,
    names: Vec<(Node, Option<PathBuf>)>,
}

impl Change {
    fn apply(&self, entries: &mut Entries) {
        for (node, name) in &self.names {
            entries.retain(|_, other| other != node || *other == Node::Directory);
            entries.extend(name.clone().map(|name| (name, *node)));
        }
    }
}

#[derive(Debug, Default)]
pub struct DirectoryEntries {
    cached_entries: Entries,
    durable_entries: Entries,
    unsynced_changes: Vec<Change>,
}

impl DirectoryEntries {
    pub fn get(&self, path: &Path) -> io::Result<Node> {
        let root = (path == Path::new("/")).then_some(Node::Directory);
        self.cached_entries.get(path).copied().or(root).ok_or_else(|| ErrorKind::NotFound.into())
    }

    pub fn list(&self, directory: &Path) -> io::Result<Vec<String>> {
        self.get(directory)?;
        let paths = self.cached_entries.keys().filter(|path| path.parent() == Some(directory));
        Ok(paths.filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())).collect())
    }

    pub fn add(&mut self, path: &Path, node: Node) -> io::Result<()> {
        if self.get(path).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        self.record_change(path, &[(node, Some(path))])
    }

    /// Renames `from` to `to` within its directory, or removes it if `to` is `None`.
    pub fn rename_or_remove(&mut self, from: &Path, to: Option<&Path>) -> io::Result<()> {
        self.record_change(from, &[(self.get(from)?, to)])
    }

    /// Exchanges two files within their directory.
    pub fn exchange(&mut self, first: &Path, second: &Path) -> io::Result<()> {
        let names = [(self.get(first)?, Some(second)), (self.get(second)?, Some(first))];
        self.record_change(first, &names)
    }

    fn record_change(&mut self, path: &Path, names: &[(Node, Option<&Path>)]) -> io::Result<()> {
        let directory = path.parent().ok_or(ErrorKind::InvalidInput)?.to_owned();
        self.get(&directory)?;
        let names = names.iter().map(|&(node, name)| (node, name.map(Path::to_owned))).collect();
        let change = Change { directory, names };
        change.apply(&mut self.cached_entries);
        self.unsynced_changes.push(change);
        Ok(())
    }

    pub fn sync(&mut self, directory: &Path) {
        for change in self.unsynced_changes.extract_if(.., |change| change.directory == directory) {
            change.apply(&mut self.durable_entries);
        }
    }

    pub fn sync_all(&mut self) {
        self.unsynced_changes.drain(..).for_each(|change| change.apply(&mut self.durable_entries));
    }

    /// Simulates a power loss, which keeps a random subset of the unsynced changes.
    pub fn lose_power(&mut self, rng: &mut impl Rng) {
        for change in self.unsynced_changes.drain(..).filter(|_| rng.random()) {
            change.apply(&mut self.durable_entries);
        }
        self.cached_entries.clear();
        // A directory sorts before its children, and its loss removes them too.
        for (path, &node) in &self.durable_entries {
            if path.parent().is_some_and(|directory| self.get(directory).is_ok()) {
                self.cached_entries.insert(path.clone(), node);
            }
        }
        self.durable_entries.clone_from(&self.cached_entries);
    }
}
