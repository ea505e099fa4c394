//! Patterns in the syntax of `javax.management.ObjectName`.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

/// A pattern of the form `DOMAIN:KEY=VALUE,...`, whose keys may be in any order.
pub(super) struct ObjectNamePattern<'a> {
    domain: Regex,
    key_properties: HashMap<&'a str, Regex>,
    /// Whether the list contains `*`, which matches any additional keys.
    allows_other_keys: bool,
}

impl<'a> ObjectNamePattern<'a> {
    /// Parses the pattern `text`. Returns `None` if it is malformed.
    pub fn parse(text: &'a str) -> Option<Self> {
        // `*` or `KEY=VALUE`, then a separator. The quotes of a quoted value are part of the value.
        static ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
            let value = r#""(?:[^"\\\n]|\\[\\"*?n])*"|[^,=:"\n]*"#;
            let element = format!(r"^(?:\*|([^,=:*?\n]+)=({value}))(,|$)");
            Regex::new(&element).expect("a literal pattern is valid")
        });
        let (domain, mut remaining_text) = text.split_once(':')?;
        let (mut key_properties, mut allows_other_keys) = (HashMap::new(), false);
        loop {
            let element = ELEMENT.captures(remaining_text)?;
            let is_duplicate = match element.get(1) {
                Some(key) => {
                    key_properties.insert(key.as_str(), compile_wildcards(&element[2])?).is_some()
                }
                None => std::mem::replace(&mut allows_other_keys, true),
            };
            if is_duplicate {
                return None;
            }
            if element[3].is_empty() {
                let domain = compile_wildcards(domain)?;
                return Some(Self { domain, key_properties, allows_other_keys });
            }
            remaining_text = &remaining_text[element.get_match().end()..];
        }
    }

    pub fn matches(&self, domain: &str, key_properties: &[(&str, &str)]) -> bool {
        let is_match = |(key, value): &&(&str, &str)| {
            self.key_properties.get(key).is_some_and(|pattern| pattern.is_match(value))
        };
        let match_count = key_properties.iter().filter(is_match).count();
        self.domain.is_match(domain)
            && match_count == self.key_properties.len()
            && (self.allows_other_keys || match_count == key_properties.len())
    }
}

/// Compiles `pattern`, in which `*` matches any sequence of characters and `?` any one character.
fn compile_wildcards(pattern: &str) -> Option<Regex> {
    let translate_char = |character: char| match character {
        '*' => ".*".to_owned(),
        '?' => ".".to_owned(),
        literal => regex::escape(&literal.to_string()),
    };
    Regex::new(&format!("^{}$", pattern.chars().map(translate_char).collect::<String>())).ok()
}
