//! Hadoop's globs: `*`, `?`, `[a-c]`, `[^a]` or `[!a]`, `{ab,c/d}` and `\` to escape.
//!
//! Braces are expanded first, since they may contain slashes. Each resulting pattern is then
//! matched one path component at a time, and only a component with a wildcard needs a listing.

use std::ops::RangeInclusive;

use mini_dfs_protocol::ExceptionClass;

use crate::file_system::FileSystem;
use crate::{Client, Error, FileStatus, Result, path};

const MAX_BRACE_GROUPS: usize = 10_000;
const MAX_EXPANDED_BYTES: usize = 8 << 20;
const EXPANSION_ERROR: SyntaxError = "brace expansion exceeds the limit of 10000 groups or 8 MiB";

/// The reason that a pattern is malformed.
type SyntaxError = &'static str;

impl Client {
    /// Returns every path that matches `pattern`, sorted. No match is not an error.
    pub fn glob(&self, pattern: &str) -> Result<Vec<FileStatus>> {
        find_matches(self, pattern)
    }
}

/// Returns `pattern` unescaped, or `None` if it has a wildcard or a group.
pub fn parse_literal(pattern: &str) -> Option<String> {
    find_first_group(pattern).ok().filter(Vec::is_empty)?;
    NamePattern::parse(pattern).ok()?.to_literal()
}

/// A glob for one path component.
pub struct NameGlob(Vec<NamePattern>);

impl NameGlob {
    /// Parses `pattern`. Fails if it is malformed.
    pub fn new(pattern: &str) -> Result<Self> {
        let alternatives = expand_braces(pattern)
            .and_then(|texts| texts.iter().map(|text| NamePattern::parse(text)).collect());
        alternatives.map(Self).map_err(|cause| build_pattern_error(pattern, cause))
    }

    /// Returns whether all of `name` matches.
    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|alternative| alternative.matches(name))
    }
}

fn build_pattern_error(pattern: &str, cause: SyntaxError) -> Error {
    Error::BadPattern { pattern: pattern.to_owned(), cause }
}

/// Returns every path in `fs` that matches `pattern`, sorted. No match is not an error.
pub fn find_matches(fs: &dyn FileSystem, pattern: &str) -> Result<Vec<FileStatus>> {
    let to_error = |cause| build_pattern_error(pattern, cause);
    if pattern.is_empty() {
        return Err(Error::EmptyPath);
    }
    let is_absolute = pattern.starts_with('/');
    let base = if is_absolute { String::new() } else { escape_wildcards(&fs.resolve_path(".")?) };
    let mut matches = Vec::new();
    for alternative in expand_braces(pattern).map_err(to_error)? {
        let resolved = path::resolve(&base, &alternative);
        let components = resolved.split('/').skip(1).map(NamePattern::parse);
        let components = components.collect::<Result<Vec<_>, _>>().map_err(to_error)?;
        matches.extend(match_components(fs, &components)?);
    }
    sort_as_hadoop(&mut matches, |status| &status.path);
    matches.dedup_by(|left, right| left.path == right.path);
    Ok(matches)
}

/// Sorts `items` in Hadoop's path order, which compares URIs: a space sorts as `%20`.
pub fn sort_as_hadoop<T>(items: &mut [T], get_path: impl Fn(&T) -> &str) {
    let is_escaped =
        |char: char| char.is_control() || char.is_whitespace() || "\"#%<>?[\\]^`{|}".contains(char);
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"/._-=".contains(&byte);
    if items.iter().all(|item| get_path(item).bytes().all(is_plain)) {
        return items.sort_by(|left, right| get_path(left).cmp(get_path(right)));
    }
    items.sort_by_cached_key(|item| {
        let mut uri = String::new();
        for char in get_path(item).chars() {
            match is_escaped(char) {
                true => uri.extend(char.to_string().bytes().map(|byte| format!("%{byte:02X}"))),
                false => uri.push(char),
            }
        }
        uri.encode_utf16().collect::<Vec<_>>()
    });
}

fn escape_wildcards(path: &str) -> String {
    let escape_char = |char| r"\[*?".contains(char).then_some('\\').into_iter().chain([char]);
    path.chars().flat_map(escape_char).collect()
}

fn match_components(fs: &dyn FileSystem, components: &[NamePattern]) -> Result<Vec<FileStatus>> {
    let mut paths = vec!["/".to_owned()];
    for (depth, name) in components.iter().enumerate() {
        if let Some(literal) = name.to_literal() {
            paths = paths.iter().map(|parent| path::join(parent, &literal)).collect();
            continue;
        }
        let mut matches = Vec::new();
        for parent in &paths {
            let result = fs.list_matching(parent, &|entry| name.matches(entry));
            matches.extend(default_if_missing(fs, parent, result)?);
        }
        if depth + 1 == components.len() {
            return Ok(matches);
        }
        matches.retain(|entry| entry.is_dir);
        paths = matches.into_iter().map(|directory| directory.path).collect();
    }
    let get_status = |path: &String| default_if_missing(fs, path, fs.get_status(path));
    paths.iter().map(get_status).filter_map(Result::transpose).collect()
}

/// Returns the default value if `result` is an error because `path` does not exist.
fn default_if_missing<T: Default>(fs: &dyn FileSystem, path: &str, result: Result<T>) -> Result<T> {
    result.or_else(|error| match error.remote_class() {
        None if matches!(error, Error::NotFound(_)) => Ok(T::default()),
        Some(ExceptionClass::ParentNotDirectory) => Ok(T::default()),
        // HDFS reports a read through a file with the class of a permission error.
        Some(ExceptionClass::AccessControl) if has_file_ancestor(fs, path) => Ok(T::default()),
        _ => Err(error),
    })
}

/// Returns whether the nearest ancestor of `path` that has a readable status is a file.
fn has_file_ancestor(fs: &dyn FileSystem, path: &str) -> bool {
    let mut ancestors = path::iter_ancestors(path).skip(1);
    ancestors.find_map(|path| fs.get_status(path).ok()?).is_some_and(|status| !status.is_dir)
}

fn expand_braces(pattern: &str) -> Result<Vec<String>, SyntaxError> {
    let (mut pending, mut expanded) = (vec![pattern.to_owned()], Vec::new());
    let (mut group_count, mut bytes) = (0, 0);
    while let Some(pattern) = pending.pop() {
        let delimiters = find_first_group(&pattern)?;
        let [open, .., close] = delimiters[..] else {
            expanded.push(pattern);
            continue;
        };
        let (before, after) = (&pattern[..open], &pattern[close + 1..]);
        let bytes_per_alternative = before.len() + after.len() + size_of::<String>();
        group_count += 1;
        bytes += (delimiters.len() - 1) * bytes_per_alternative + (close - open);
        if group_count > MAX_BRACE_GROUPS || bytes > MAX_EXPANDED_BYTES {
            return Err(EXPANSION_ERROR);
        }
        let alternatives = delimiters.windows(2).map(|pair| &pattern[pair[0] + 1..pair[1]]);
        pending.extend(alternatives.rev().map(|alternative| [before, alternative, after].concat()));
    }
    Ok(expanded)
}

/// Returns the offsets of the first group's top-level braces and commas, or none if there is no
/// group.
fn find_first_group(pattern: &str) -> Result<Vec<usize>, SyntaxError> {
    let (mut delimiters, mut depth, mut in_set) = (Vec::new(), 0, false);
    let mut bytes = pattern.bytes().enumerate();
    while let Some((position, byte)) = bytes.next() {
        match (byte, depth) {
            (b'\\', _) => drop(bytes.next()),
            (b'[' | b']', _) => in_set = byte == b'[',
            _ if in_set => {}
            (b'{', 0) | (b',', 1) => {
                delimiters.push(position);
                depth = 1;
            }
            (b'{', _) => depth += 1,
            (b'}', 1) => {
                delimiters.push(position);
                return Ok(delimiters);
            }
            (b'}', 2..) => depth -= 1,
            _ => {}
        }
    }
    if depth == 0 { Ok(delimiters) } else { Err("Unclosed group") }
}

/// A pattern for one path component, without braces.
struct NamePattern(Vec<Token>);

enum Token {
    Literal(char),
    Star,
    Set { ranges: Vec<RangeInclusive<char>>, negated: bool },
}

impl NamePattern {
    fn parse(text: &str) -> Result<Self, SyntaxError> {
        let (mut chars, mut tokens) = (text.chars(), Vec::new());
        while let Some(char) = chars.next() {
            tokens.push(match char {
                '*' => Token::Star,
                '?' => Token::Set { ranges: Vec::new(), negated: true },
                '[' => parse_set(&mut chars)?,
                '\\' => Token::Literal(chars.next().ok_or("Missing escaped character")?),
                other => Token::Literal(other),
            });
        }
        Ok(Self(tokens))
    }

    /// Returns the unescaped text, or `None` if there is a wildcard.
    fn to_literal(&self) -> Option<String> {
        let to_char =
            |token: &Token| if let Token::Literal(char) = token { Some(*char) } else { None };
        self.0.iter().map(to_char).collect()
    }

    /// Returns whether `name` matches. Backtracks only to the latest `*`, so it is at most O(n²).
    fn matches(&self, name: &str) -> bool {
        let (mut tokens, mut rest) = (self.0.iter(), name.chars());
        let mut backtrack = None;
        loop {
            let is_match = match tokens.next() {
                Some(Token::Star) => {
                    backtrack = Some((tokens.clone(), rest.clone()));
                    true
                }
                Some(Token::Literal(expected)) => rest.next() == Some(*expected),
                Some(Token::Set { ranges, negated }) => rest.next().is_some_and(|char| {
                    ranges.iter().any(|range| range.contains(&char)) != *negated
                }),
                None if rest.as_str().is_empty() => return true,
                None => false,
            };
            if !is_match {
                let Some((star_tokens, star_rest)) = &mut backtrack else { return false };
                if star_rest.next().is_none() {
                    return false;
                }
                (tokens, rest) = (star_tokens.clone(), star_rest.clone());
            }
        }
    }
}

/// Parses a character class, after its `[`.
fn parse_set(chars: &mut std::str::Chars<'_>) -> Result<Token, SyntaxError> {
    let negated = chars.as_str().starts_with(['^', '!']);
    if negated {
        chars.next();
    }
    let mut ranges = Vec::new();
    while ranges.is_empty() || !chars.as_str().starts_with(']') {
        let low = parse_set_member(chars)?;
        let is_range = chars.as_str().starts_with('-') && !chars.as_str().starts_with("-]");
        let high =
            if is_range { chars.next().map_or(Ok(low), |_| parse_set_member(chars))? } else { low };
        if high < low {
            return Err("Illegal character range");
        }
        ranges.push(low..=high);
    }
    chars.next();
    Ok(Token::Set { ranges, negated })
}

fn parse_set_member(chars: &mut std::str::Chars<'_>) -> Result<char, SyntaxError> {
    let member = chars.next().and_then(|char| if char == '\\' { chars.next() } else { Some(char) });
    member.ok_or("Unclosed character class")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn expand_braces_supports_nesting_and_slashes() {
        assert_eq!(expand_braces("/{a,b{c,d/e}}x").unwrap(), ["/ax", "/bcx", "/bd/ex"]);
        assert_eq!(expand_braces(r"\{a,b}[{]").unwrap(), [r"\{a,b}[{]"]);
        assert_eq!(expand_braces("{a,b"), Err("Unclosed group"));
        assert_eq!(expand_braces(&"{a,b}".repeat(30)), Err(EXPANSION_ERROR));
    }

    #[test]
    fn name_matching_follows_hadoop_rules() {
        for (pattern, matching, other) in [
            ("*", ".hidden", None),
            ("a*b*c", "abxbc", Some("abxbcd")),
            ("?.txt", "é.txt", Some(".txt")),
            ("[a-cx]1", "x1", Some("d1")),
            ("[^a-c]", "d", Some("b")),
            ("[!a]", "!", Some("a")),
            ("[a-]", "-", Some("b")),
            (r"a\*", "a*", Some("ab")),
        ] {
            let parsed = NamePattern::parse(pattern).unwrap();
            assert!(parsed.matches(matching), "{pattern}");
            assert!(!other.is_some_and(|name| parsed.matches(name)), "{pattern}");
        }
        assert!(!NamePattern::parse(&"*a".repeat(50)).unwrap().matches(&"a".repeat(49)));
    }

    #[test]
    fn parse_rejects_malformed_patterns() {
        for (pattern, expected) in [
            ("[a", "Unclosed character class"),
            ("[", "Unclosed character class"),
            ("[]", "Unclosed character class"),
            ("[z-a]", "Illegal character range"),
            ("a\\", "Missing escaped character"),
        ] {
            assert_eq!(NamePattern::parse(pattern).err(), Some(expected), "{pattern}");
        }
    }

    #[test]
    fn expand_braces_limits_total_size() {
        let build_group =
            |alternatives: usize| format!("{{{}}}", vec!["00"; alternatives].join(","));
        assert_eq!(expand_braces(&build_group(2000).repeat(2)), Err(EXPANSION_ERROR));
        let hours = [
            "/warehouse/events/".into(),
            build_group(5),
            build_group(12),
            build_group(31),
            build_group(24),
        ];
        assert_eq!(expand_braces(&hours.join("/")).unwrap().len(), 5 * 12 * 31 * 24);
    }
}
