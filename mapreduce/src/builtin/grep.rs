//! Counts the matches of a regular expression, and lists them with the most frequent first.

use std::cmp::Reverse;

use regex::bytes::{Regex, RegexBuilder};

use super::wordcount::Sum;
use crate::{Context, Job, Line, Mapper, TaskResult};

/// An invalid pattern or capture group.
#[derive(Debug, thiserror::Error)]
pub enum PatternError {
    /// The pattern is malformed, or uses look-around or back-references.
    #[error(transparent)]
    Syntax(#[from] regex::Error),
    /// The pattern has no capture group with this index.
    #[error("the pattern has no capture group {0}")]
    NoSuchGroup(usize),
}

/// Builds a job that counts the matches of `group` in `pattern`. Group 0 is the whole match.
pub fn build_job(pattern: &str, group: usize) -> Result<Job<CountKeyMapper>, PatternError> {
    // On failure, compile the original `pattern`, so that the error quotes the user's text.
    let regex = Regex::new(&rewrite_shorthand_classes(pattern)).or_else(|_| Regex::new(pattern))?;
    if group >= regex.captures_len() {
        return Err(PatternError::NoSuchGroup(group));
    }
    let byte_regex = RegexBuilder::new(regex.as_str()).unicode(false).build().ok();
    let search_job = Job::new("grep-search", RegexMapper { regex, byte_regex, group });
    let sort_job = Job::new("grep-sort", CountKeyMapper).reducers(1);
    Ok(search_job.combiner(Sum).reducer(Sum).then(sort_job))
}

/// Rewrites `\w`, `\d`, `\s` and their negations to match only ASCII, as they do in Java.
fn rewrite_shorthand_classes(pattern: &str) -> String {
    let mut characters = pattern.chars();
    let mut rewritten_pattern = String::new();
    while let Some(character) = characters.next() {
        match (character == '\\').then(|| characters.next()).flatten() {
            Some(class @ ('w' | 'W' | 'd' | 'D' | 's' | 'S')) => {
                let name = match class.to_ascii_lowercase() {
                    'w' => "word",
                    'd' => "digit",
                    _ => "space",
                };
                let negation = if class.is_uppercase() { "^" } else { "" };
                rewritten_pattern += &format!("[[:{negation}{name}:]]");
            }
            escaped => rewritten_pattern.extend([Some(character), escaped].into_iter().flatten()),
        }
    }
    rewritten_pattern
}

#[derive(Clone)]
struct RegexMapper {
    regex: Regex,
    /// The regex for non-UTF-8 lines, where `.` matches any byte. `None` if it requires Unicode.
    byte_regex: Option<Regex>,
    group: usize,
}

impl Mapper for RegexMapper {
    type Key = [u8];
    type Value = u64;

    fn map(&mut self, line: Line, context: &mut impl Context<[u8], u64>) -> TaskResult {
        let regex = match str::from_utf8(&line) {
            Ok(_) => &self.regex,
            Err(_) => self.byte_regex.as_ref().ok_or("the pattern requires UTF-8 input lines")?,
        };
        if self.group == 0 {
            regex.find_iter(&line).for_each(|matched| context.emit(matched.as_bytes(), &1));
        } else {
            let groups = regex.captures_iter(&line).filter_map(|matched| matched.get(self.group));
            groups.for_each(|matched| context.emit(matched.as_bytes(), &1));
        }
        Ok(())
    }
}

/// Emits each match and its count as a key that sorts by descending count.
#[derive(Clone)]
pub struct CountKeyMapper;

impl Mapper for CountKeyMapper {
    type Key = (Reverse<u64>, Vec<u8>);
    type Value = ();

    fn map(&mut self, line: Line, context: &mut impl Context<Self::Key, ()>) -> TaskResult {
        let (matched_text, count) = line.pair::<[u8], u64>()?;
        context.emit(&(Reverse(*count), matched_text.into_owned()), &());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn shorthand_classes_match_only_ascii_inside_and_outside_brackets() {
        let regex = regex::Regex::new(&super::rewrite_shorthand_classes(r"[\w-]+\\d\D")).unwrap();
        assert_eq!(regex.find(r"né-e\dé").unwrap().as_str(), r"-e\dé");
    }
}
