//! Redacts secrets in settings before they are stored or displayed.
//!
//! Hadoop's `ConfigRedactor` uses only `hadoop.security.sensitive-config-keys`. Here that list is
//! added to a built-in rule, which covers its default value and also secrets inside other values.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex, RegexSet};

use super::{SettingError, Settings, get_hadoop_default};

/// The replacement for a secret, as in Hadoop.
pub const REDACTED: &str = "<redacted>";

const SENSITIVE_KEYS: &str = "hadoop.security.sensitive-config-keys";

/// The substrings that mark a lowercased key as secret.
const SECRET_SUBSTRINGS: [&str; 13] = [
    "account.key",
    "credential",
    "fs.adl.oauth2.",
    "fs.azure.oauth2.",
    "fs.azure.sas.",
    "fs.gs.auth.",
    "fs.gs.encryption.",
    "fs.gs.proxy.",
    "fs.s3a.encryption.",
    "passphrase",
    "passwd",
    "password",
    "secret",
];

/// The words that mark a key as secret when they are its last word.
const SECRET_LAST_WORDS: [&str; 6] = ["accesskey", "apikey", "key", "pass", "privatekey", "sig"];

/// The phrases that mark a key as secret, unless it has a default in Hadoop, as
/// `dfs.block.access.token.enable` does. A dot matches any separator, or either end of the key.
const SECRET_PHRASES: [&str; 6] =
    [".access.key.", ".api.key.", ".apikey.", ".encryption.key.", ".private.key.", "token."];

/// Replaces secrets by [`REDACTED`].
#[derive(Clone, Debug, Default)]
pub struct Redactor {
    sensitive_keys: Option<RegexSet>,
}

impl Redactor {
    /// Combines the built-in rule with the patterns of `hadoop.security.sensitive-config-keys`.
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        let sensitive_keys =
            settings.get_parsed(SENSITIVE_KEYS, "a list of regular expressions", |text| {
                let patterns = text.split([',', '\n']).map(str::trim);
                RegexSet::new(patterns.filter(|pattern| !pattern.is_empty())).ok()
            })?;
        Ok(Self { sensitive_keys })
    }

    /// Whether the setting or environment variable named `key` holds a secret.
    pub fn is_secret_key(&self, key: &str) -> bool {
        let name = key.to_ascii_lowercase();
        let last_word = name.rsplit(['.', '_', '-']).next().unwrap_or_default();
        let words = format!(".{}.", name.replace(['_', '-'], "."));
        let has_phrase = SECRET_PHRASES.iter().any(|phrase| words.contains(phrase));
        SECRET_SUBSTRINGS.iter().any(|substring| name.contains(substring))
            || SECRET_LAST_WORDS.contains(&last_word)
            || has_phrase && get_hadoop_default(key).is_none()
            || self.sensitive_keys.as_ref().is_some_and(|patterns| patterns.is_match(key))
    }

    /// Returns `value`, the value of `key`, with its secrets redacted.
    pub fn redact_value<'a>(&self, key: &str, value: &'a str) -> Cow<'a, str> {
        if self.is_secret_key(key) { REDACTED.into() } else { self.redact_text(value) }
    }

    /// Redacts the passwords of URLs in `text`, and each `NAME=VALUE` whose name is that of a
    /// secret. Such a value extends to the next whitespace outside quotes.
    pub fn redact_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        static URL_PASSWORD: LazyLock<Regex> =
            LazyLock::new(|| compile_pattern(r"(://[^/:@ ]*:)(?:[0-9]*[^0-9/ ][^ ]*|[0-9]+)@"));
        static NAME: LazyLock<Regex> = LazyLock::new(|| compile_pattern("([A-Za-z0-9_.-]+)="));
        static VALUE: LazyLock<Regex> =
            LazyLock::new(|| compile_pattern(r#"^(?:"[^"]*"|'[^']*'|[^ \t\n])*"#));

        let mut text = Cow::from(text);
        if text.contains('@') {
            let redact = |url: &Captures<'_>| format!("{}{REDACTED}@", &url[1]);
            text = URL_PASSWORD.replace_all(&text, redact).into_owned().into();
        }
        if !text.contains('=') {
            return text;
        }
        let (mut redacted, mut rest) = (String::new(), &*text);
        while let Some(assignment) = NAME.captures(rest) {
            let (head, tail) = rest.split_at(assignment.get_match().end());
            redacted += head;
            rest = tail;
            if self.is_secret_key(&assignment[1]) {
                redacted += REDACTED;
                rest = &tail[VALUE.find(tail).map_or(0, |value| value.end())..];
            }
        }
        (redacted + rest).into()
    }
}

fn compile_pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a literal pattern is valid")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secret_keys_match_case_insensitively() {
        let redactor = Redactor::default();
        for key in [
            "fs.s3a.secret.key",
            "fs.s3a.access.key",
            "fs.s3a.bucket.logs.session.token",
            "fs.s3a.server-side-encryption.key",
            "fs.s3n.awsSecretAccessKey",
            "fs.azure.account.key.store.blob.core.windows.net",
            "ssl.keystore.pass",
            "javax.jdo.option.ConnectionPassword",
            "AWS_SECRET_ACCESS_KEY",
            "GITHUB_TOKEN",
            "AWS_ACCESS_KEY_ID",
            "API_KEY_PROD",
            "acme.token.value",
            "acme.authToken",
            "acme.encryption.key.base64",
        ] {
            assert_eq!(redactor.redact_value(key, "value"), REDACTED, "{key}");
        }
        for key in [
            "mapreduce.job.output.key.class",
            "tokenizer.mode",
            "dfs.blocksize",
            "monkey",
            "dfs.block.access.token.enable",
        ] {
            assert_eq!(redactor.redact_value(key, "value"), "value", "{key}");
        }
    }

    #[test]
    fn configured_patterns_extend_built_in_rule() {
        let settings = Settings::from_iter([(SENSITIVE_KEYS, "\n  pin$\n  ^acme.*id, other\n")]);
        let redactor = Redactor::from_settings(&settings).unwrap();
        let keys = ["card.pin", "acme.user.id", "db.password", "pinned"];
        assert_eq!(keys.map(|key| redactor.is_secret_key(key)), [true, true, true, false]);
    }

    #[test]
    fn secrets_inside_text_are_redacted() {
        for (text, expected) in [
            ("s3a://id:a/b@c@bucket/path", "s3a://id:<redacted>@bucket/path"),
            ("ftp://user:1234@host", "ftp://user:<redacted>@host"),
            ("hdfs://host:8020/mail/a@b", "hdfs://host:8020/mail/a@b"),
            ("LANG=C,DB_PASSWORD=a,b", "LANG=C,DB_PASSWORD=<redacted>"),
            ("-Xmx1g -Ddb.password='a b' -Dx=1", "-Xmx1g -Ddb.password=<redacted> -Dx=1"),
            ("jdbc:h2://host/db?user=a&password=b", "jdbc:h2://host/db?user=a&password=<redacted>"),
            ("a=b c", "a=b c"),
        ] {
            assert_eq!(Redactor::default().redact_text(text), expected);
        }
    }
}
