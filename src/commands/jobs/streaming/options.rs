//! Parses the streaming command line, which uses Hadoop's option syntax.

use anyhow::{Context, bail, ensure};
use mini_dfs_config::Redactor;

/// The number of values that an option takes.
#[derive(Clone, Copy, PartialEq)]
enum Arity {
    Flag,
    One,
    /// One value per occurrence, and the option may be repeated.
    Repeatable,
    Many,
}

/// The position in which an option is accepted.
#[derive(Clone, Copy, PartialEq)]
enum Scope {
    /// One of Hadoop's generic options, which must precede all streaming options.
    Generic,
    Streaming,
    /// An option that is accepted in any position.
    Global,
}

/// Returns the scope and the arity of the option `name`, or `None` if it is unknown.
fn find_option(name: &str) -> Option<(Scope, Arity)> {
    use Arity::{Flag, Many, One, Repeatable};
    use Scope::{Generic, Global, Streaming};
    Some(match name {
        "D" | "archives" | "conf" | "files" => (Generic, Repeatable),
        "fs" | "jt" | "libjars" | "tokenCacheFile" => (Generic, One),
        "background" | "debug" | "info" | "lazyOutput" | "verbose" => (Streaming, Flag),
        "mapper" | "combiner" | "reducer" | "partitioner" | "numReduceTasks" => (Streaming, One),
        "inputformat" | "inputreader" | "io" | "output" | "outputformat" => (Streaming, One),
        "additionalconfspec" | "dfs" | "mapdebug" | "reducedebug" => (Streaming, One),
        "cmdenv" | "jobconf" => (Streaming, Repeatable),
        "cacheArchive" | "cacheFile" | "file" | "input" => (Streaming, Many),
        "h" | "help" | "overwrite" => (Global, Flag),
        "engine" | "policy" => (Global, One),
        _ => return None,
    })
}

/// Parsed `(name, value)` pairs in command-line order. A flag's value is empty.
#[derive(Default)]
pub struct Options {
    entries: Vec<(String, String)>,
    pub warnings: Vec<String>,
}

/// A command-line argument that names an option.
struct OptionToken<'a> {
    name: &'a str,
    scope: Scope,
    arity: Arity,
    /// The inline value, as in `-Dk=v` or `--engine=yarn`.
    inline_value: Option<&'a str>,
}

impl<'a> OptionToken<'a> {
    fn parse(token: &'a str) -> Option<Self> {
        let (name, inline_value) = match (token.strip_prefix("--"), token.strip_prefix("-D")) {
            (Some(long), _) if let Some((name, value)) = long.split_once('=') => {
                (name, Some(value))
            }
            (Some(long), _) => (long, None),
            (_, Some(setting)) if !setting.is_empty() => ("D", Some(setting)),
            _ => (token.strip_prefix('-')?, None),
        };
        let (scope, arity) = find_option(name)?;
        let token = Self { name, scope, arity, inline_value };
        (arity != Arity::Flag || inline_value.is_none()).then_some(token)
    }
}

fn redact_secrets(text: &str) -> String {
    Redactor::default().redact_text(text).into_owned()
}

impl Options {
    pub fn parse(arguments: &[String]) -> anyhow::Result<Self> {
        let mut tokens = arguments.iter().map(String::as_str).peekable();
        if let Some(tool) = tokens.next_if(|token| matches!(*token, "dumptb" | "loadtb")) {
            bail!("{tool} is not supported: the typedbytes format is not implemented");
        }
        tokens.next_if(|token| token.eq_ignore_ascii_case("streamjob"));
        let (mut options, mut unexpected_tokens) = (Self::default(), Vec::new());
        let mut first_streaming = None;
        while let Some(text) = tokens.next() {
            let Some(token) = OptionToken::parse(text) else {
                ensure!(!text.starts_with('-'), "Unrecognized option: {}", redact_secrets(text));
                unexpected_tokens.push(text);
                continue;
            };
            let name = token.name;
            if token.scope == Scope::Streaming {
                first_streaming.get_or_insert(text);
            } else if let Some(first_option) = first_streaming
                && token.scope == Scope::Generic
                && !text.starts_with("--fs")
            {
                bail!(
                    "Unrecognized option: -{name}; it is a generic option, so put it before {first_option}"
                );
            }
            let value = if token.arity == Arity::Flag { Some("") } else { token.inline_value };
            let value = value.or_else(|| tokens.next_if(|next| OptionToken::parse(next).is_none()));
            let value = value.with_context(|| format!("Missing argument for option: {name}"))?;
            options.add_value(&token, value);
            let is_extra_value = |next: &&str| token.arity == Arity::Many && !next.starts_with('-');
            while let Some(extra_value) = tokens.next_if(is_extra_value) {
                options.add_value(&token, extra_value);
            }
        }
        ensure!(
            unexpected_tokens.is_empty(),
            "Found {} unexpected arguments on the command line [{}]; \
             quote a command that has spaces, and join -files with commas",
            unexpected_tokens.len(),
            redact_secrets(&unexpected_tokens.join(", "))
        );
        Ok(options)
    }

    fn add_value(&mut self, token: &OptionToken, value: &str) {
        if token.arity == Arity::One && self.has_option(token.name) {
            let (name, value) = (token.name, redact_secrets(value));
            self.warnings.push(format!("-{name} is repeated; ignoring the value {value}"));
        } else {
            self.entries.push((token.name.to_owned(), value.to_owned()));
        }
    }

    pub fn get_all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(move |(option, _)| option == name).map(|(_, value)| &**value)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_all(name).next()
    }

    pub fn has_option(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Formats the options in `names` as arguments for Hadoop's client.
    pub fn to_arguments(&self, names: &[&str]) -> Vec<String> {
        let mut tokens = Vec::new();
        for (name, value) in self.entries.iter().filter(|(name, _)| names.contains(&&**name)) {
            tokens.push(format!("-{name}"));
            if find_option(name) != Some((Scope::Streaming, Arity::Flag)) {
                tokens.push(value.clone());
            }
        }
        tokens
    }
}
