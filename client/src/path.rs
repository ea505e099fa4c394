//! Operations on paths, which are UTF-8 strings with `/` between components.

/// Returns the path of `name` in `directory`.
pub fn join(directory: &str, name: &str) -> String {
    format!("{}/{name}", directory.trim_end_matches('/'))
}

/// Returns the last component of a resolved path. It is empty for the root.
pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// Returns the parent of a resolved path, or `None` for the root.
pub fn parent(path: &str) -> Option<&str> {
    match path.rsplit_once('/')? {
        (_, "") => None,
        ("", _) => Some("/"),
        (parent, _) => Some(parent),
    }
}

/// Like [`parent`], but the root is its own parent.
pub fn parent_or_root(path: &str) -> &str {
    parent(path).unwrap_or("/")
}

/// Yields a resolved path, then each of its ancestors up to the root.
pub(crate) fn iter_ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| parent(path))
}

/// Whether a resolved path is under `/.reserved/raw`, where HDFS neither encrypts nor decrypts.
pub fn is_reserved_raw(path: &str) -> bool {
    std::path::Path::new(path).starts_with("/.reserved/raw")
}

/// Whether a resolved path is inside a snapshot of Apache HDFS. The name `.snapshot` is reserved.
pub fn is_in_snapshot(path: &str) -> bool {
    path.contains("/.snapshot/")
}

/// Resolves `path` against `base`, removing `.`, `..` and repeated slashes. A `..` above the root
/// is kept, so that the namenode rejects it.
pub(crate) fn resolve(base: &str, path: &str) -> String {
    let base = if path.starts_with('/') { "" } else { base };
    let mut components = Vec::new();
    for name in base.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." if components.last().is_some_and(|last| *last != "..") => drop(components.pop()),
            name => components.push(name),
        }
    }
    format!("/{}", components.join("/"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resolve_normalizes_as_hadoop_does() {
        for (path, expected) in [
            (".", "/user/ann"),
            ("a//b/", "/user/ann/a/b"),
            ("../bob/./c", "/user/bob/c"),
            ("/", "/"),
            ("/a/..", "/"),
            ("/../../a", "/../../a"),
        ] {
            assert_eq!(resolve("/user/ann", path), expected);
        }
    }

    #[test]
    fn root_has_no_parent() {
        assert_eq!([parent("/a/b"), parent("/a"), parent("/")], [Some("/a"), Some("/"), None]);
        assert_eq!(join("/", "a"), "/a");
    }
}
