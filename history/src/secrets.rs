//! Redacts a job's secrets from its settings, name, error messages and logs.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use mini_dfs_config::{REDACTED, Redactor, SettingError, Settings, get_hadoop_default};

use crate::report::JobReport;

/// The minimum length of a recorded secret. A shorter value (`true`) would match unrelated text.
const MIN_SECRET_BYTES: usize = 6;

/// Redacts settings by their keys, and any other text by the values that are known to be secret.
#[derive(Debug, Default)]
pub struct Secrets {
    redactor: Redactor,
    /// The keys listed in `mapreduce.job.redacted-properties`.
    redacted_keys: Vec<String>,
    /// Each secret and its replacement, longest first, since one secret may contain another.
    replacements: BTreeMap<(Reverse<usize>, String), String>,
}

impl Secrets {
    /// Collects the secret values of `settings`.
    pub fn from_settings(settings: &Settings) -> Result<Self, SettingError> {
        Ok(Self::with_redactor(Redactor::from_settings(settings)?, settings))
    }

    /// Collects the values of `settings` that `redactor` classifies as secret.
    fn with_redactor(redactor: Redactor, settings: &Settings) -> Self {
        let keys = settings.get_string("mapreduce.job.redacted-properties").unwrap_or_default();
        let keys = keys.split(',').map(str::trim).filter(|key| !key.is_empty());
        let redacted_keys = keys.map(str::to_owned).collect();
        let mut secrets = Self { redactor, redacted_keys, replacements: BTreeMap::new() };
        for (key, value) in settings.iter() {
            // Some keys that match a secret pattern have a class name or a path as their default.
            if !secrets.is_secret_key(key) || get_hadoop_default(key) != Some(value) {
                secrets.add_value(key, value);
            }
        }
        secrets
    }

    /// Records the secrets in the value of a setting or an environment variable.
    pub fn add_value(&mut self, name: &str, value: &str) {
        if self.is_secret_key(name) {
            value.lines().for_each(|line| self.add_replacement(line.trim(), REDACTED.into()));
        } else {
            self.add_text(value);
        }
    }

    /// Records the secrets in a command or a list: passwords of URLs, `NAME=VALUE`, `--NAME VALUE`.
    pub fn add_text(&mut self, text: &str) {
        let mut previous_word = "";
        for word in text.split([' ', '\n', ',', '"', '\'']).filter(|word| !word.is_empty()) {
            let value = match word.split_once('=') {
                _ if self.is_secret_option(previous_word) => word,
                Some((name, value)) if self.is_secret_key(name) => value,
                _ => "",
            };
            self.add_replacement(value, REDACTED.into());
            self.add_replacement(word, self.redactor.redact_text(word).into_owned());
            previous_word = word;
        }
        self.add_quoted_values(text);
    }

    /// Records each secret that is quoted, and so may contain spaces and commas.
    fn add_quoted_values(&mut self, text: &str) {
        for (index, quote) in text.match_indices(['"', '\'']) {
            let prefix = text[..index].trim_end();
            let previous_word =
                prefix.rsplit([' ', '\n', ',', '"', '\'']).next().unwrap_or_default();
            let is_secret = match previous_word.strip_suffix('=') {
                Some(name) => self.is_secret_key(name),
                None => self.is_secret_option(previous_word),
            };
            if is_secret && let Some((value, _)) = text[index + 1..].split_once(quote) {
                self.add_replacement(value, REDACTED.into());
            }
        }
    }

    fn add_replacement(&mut self, secret: &str, replacement: String) {
        if secret.len() >= MIN_SECRET_BYTES && secret != replacement {
            self.replacements.insert((Reverse(secret.len()), secret.to_owned()), replacement);
        }
    }

    fn is_secret_key(&self, key: &str) -> bool {
        self.redactor.is_secret_key(key)
            || self.redacted_keys.iter().any(|redacted_key| redacted_key == key)
    }

    /// Whether `word` is an option such as `--password`, whose value is the next word.
    fn is_secret_option(&self, word: &str) -> bool {
        word.starts_with("--") && !word.contains('=') && self.is_secret_key(word)
    }

    /// Replaces the recorded secrets in free text, such as a task's log.
    pub fn redact_log<'a>(&self, text: impl Into<Cow<'a, str>>) -> Cow<'a, str> {
        self.replacements.iter().fold(text.into(), |text, ((_, secret), replacement)| {
            if text.contains(secret) { text.replace(secret, replacement).into() } else { text }
        })
    }

    /// Redacts a command or a job's name, in which every `NAME=VALUE` is an assignment.
    pub fn redact_command(&self, command: &str) -> String {
        let command = self.redact_log(command);
        let previous_words = [""].into_iter().chain(command.split(' '));
        let words = previous_words.zip(command.split(' ')).map(|(previous_word, word)| {
            if self.is_secret_option(previous_word) { REDACTED } else { word }
        });
        self.redactor.redact_text(&words.collect::<Vec<_>>().join(" ")).into_owned()
    }

    /// Redacts a setting's value, which may hold another key's secret through `${key}`.
    pub fn redact_value(&self, key: &str, value: &str) -> String {
        if self.is_secret_key(key) { REDACTED.into() } else { self.redact_command(value) }
    }
}

/// Redacts the secrets in `report`'s settings and name, and their occurrences in messages and logs.
pub fn redact_report(report: &mut JobReport) {
    let settings = Settings::from_iter(&report.settings);
    // Only a report of format version 1 can hold patterns that do not compile.
    let redactor = Redactor::from_settings(&settings).unwrap_or_default();
    let mut secrets = Secrets::with_redactor(redactor, &settings);
    secrets.add_text(&report.name);
    report.name = secrets.redact_command(&report.name);
    for (key, value) in &mut report.settings {
        *value = secrets.redact_value(key, value);
    }
    let attempt_texts = report.attempts.iter_mut().flat_map(|attempt| {
        attempt.failure.iter_mut().chain(&mut attempt.status).chain([&mut attempt.log])
    });
    for text in attempt_texts.chain(&mut report.failure) {
        *text = secrets.redact_log(std::mem::take(text)).into_owned();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secret_values_are_redacted_in_logs_commands_and_settings() {
        let settings = Settings::from_iter([
            ("fs.s3a.secret.key", "first-value"),
            ("acme.pin", "first-value-extended"),
            ("acme.credential.enabled", "true"),
            ("mapreduce.job.redacted-properties", "other, acme.pin"),
            ("mapreduce.map.env", "LANG=C.UTF-8,DB_PASSWORD=second-value"),
        ]);
        let mut secrets = Secrets::from_settings(&settings).unwrap();
        secrets.add_text("fetch --api-token third-value ftp://ann:pw@host/a --limit 1000000");
        for (text, expected) in [
            ("first-value-extended, first-value", "<redacted>, <redacted>"),
            ("second-value third-value", "<redacted> <redacted>"),
            ("GET ftp://ann:pw@host/a", "GET ftp://ann:<redacted>@host/a"),
            ("true C.UTF-8 1000000 key=7", "true C.UTF-8 1000000 key=7"),
        ] {
            assert_eq!(secrets.redact_log(text), expected);
        }
        assert_eq!(
            secrets.redact_command("fetch --password pw -v"),
            "fetch --password <redacted> -v"
        );
        assert_eq!(secrets.redact_value("acme.pin", "1"), REDACTED);
        assert_eq!(secrets.redact_value("acme.header", "Bearer first-value"), "Bearer <redacted>");
    }

    #[test]
    fn quoted_secret_is_fully_redacted() {
        let mut secrets = Secrets::default();
        secrets
            .add_text(r#"sh -c 'fetch --password "a b c d" DB_PASS="e,f g h" --title "i j k l"'"#);
        // An error message shows the command's words without their quotes.
        assert_eq!(
            secrets.redact_command("fetch --password a b c d DB_PASS=e,f g h --title i j k l"),
            "fetch --password <redacted> DB_PASS=<redacted> --title i j k l"
        );
    }
}
