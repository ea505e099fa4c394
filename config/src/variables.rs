//! Variable expansion: `${name}` in a value refers to another setting or to an external variable.

use std::ops::Range;

use super::{Entry, Settings};

/// The maximum substitutions in one value, which terminates a cycle. Hadoop has the same limit.
const MAX_SUBSTITUTIONS: usize = 20;

impl Settings {
    /// Replaces each `${name}` by that setting, or else by `get_external(name)`. `${env.A:-b}`
    /// expands to `b` if `env.A` is undefined or empty, and `${env.A-b}` if it is undefined. Any
    /// other undefined variable is left unexpanded.
    pub fn expand_variables(&mut self, get_external: impl Fn(&str) -> Option<String>) {
        let original = self.clone();
        let look_up = |name: &str| match name.split_once('-') {
            Some((variable, fallback)) if name.starts_with("env.") => {
                let value = match variable.strip_suffix(':') {
                    Some(variable) => get_external(variable).filter(|value| !value.is_empty()),
                    None => get_external(variable),
                };
                value.or(Some(fallback.to_owned()))
            }
            _ => original.get_string(name).map(str::to_owned).or_else(|| get_external(name)),
        };
        for Entry { value, .. } in self.entries.values_mut() {
            for _ in 0..MAX_SUBSTITUTIONS {
                let Some((range, replacement)) = find_defined_variable(value, look_up) else {
                    break;
                };
                value.replace_range(range, &replacement);
            }
        }
    }
}

/// Returns the range and value of the first defined variable in `text`, innermost first.
fn find_defined_variable(
    text: &str,
    look_up: impl Fn(&str) -> Option<String>,
) -> Option<(Range<usize>, String)> {
    text.match_indices("${").find_map(|(start, _)| {
        let rest = &text[start + 2..];
        let (name, after) = rest.split_at(rest.find(['}', '$', ' '])?);
        let range = start..start + name.len() + "${}".len();
        let value = after.starts_with('}').then(|| look_up(name))??;
        (value != text[range.clone()]).then_some((range, value))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_expand_as_in_hadoop() {
        for (value, expected) in [
            ("hdfs://${host}:${port}", "hdfs://nn.test:9000"),
            ("${po${env.RT}}", "9000"),
            ("${env.NONE:-a}${env.EMPTY:-b}${env.EMPTY-c}${env.NONE-d}", "abd"),
            ("${unknown} ${port} ${ ${", "${unknown} 9000 ${ ${"),
            ("${key}", "${key}"),
        ] {
            let others = [("host", "nn.${domain}"), ("domain", "test"), ("port", "9000")];
            let mut settings = Settings::from_iter(others);
            settings.set("key", value).expand_variables(|name| match name {
                "env.RT" => Some("rt".into()),
                "env.EMPTY" => Some(String::new()),
                _ => None,
            });
            assert_eq!(settings.get_string("key"), Some(expected));
        }
    }

    #[test]
    fn cyclic_expansion_terminates() {
        let mut settings = Settings::from_iter([("a", "${b}${b}"), ("b", "${a}${a}")]);
        settings.expand_variables(|_| None);
        assert!(settings.get_string("a").unwrap().len() < 100);
    }
}
