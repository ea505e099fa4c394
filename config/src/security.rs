//! Security settings that mini-dfs does not implement. Ignoring one would leave a user unprotected.

use super::{SettingError, Settings, get_hadoop_default};

const AUTHENTICATION: &str = "hadoop.security.authentication";
const ALLOW_SIMPLE_AUTHENTICATION: &str = "ipc.client.fallback-to-simple-auth-allowed";

/// Each server security key, the feature that it requires, and the values other than Hadoop's
/// default that disable it. A key that ends in a dot is a prefix.
const SERVER_KEYS: &[(&str, &str, &[&str])] = &[
    (AUTHENTICATION, "Kerberos", &[]),
    ("dfs.block.access.token.enable", "block access tokens", &[]),
    ("dfs.client.https.need-auth", "HTTPS", &[]),
    ("dfs.data.transfer.protection", "data-transfer SASL", &[]),
    ("dfs.encrypt.data.transfer", "wire encryption", &[]),
    ("dfs.encryption.key.provider.uri", "encryption zones", &[]),
    ("dfs.hosts", "datanode host lists", &[]),
    ("dfs.hosts.exclude", "datanode host lists", &[]),
    ("dfs.http.policy", "HTTPS", &[]),
    ("dfs.https.enable", "HTTPS", &["false"]),
    ("dfs.namenode.inode.attributes.provider.class", "authorization plugins", &[]),
    ("dfs.namenode.posix.acl.inheritance.enabled", "umask on inherited ACLs", &[]),
    ("dfs.web.authentication.simple.anonymous.allowed", "HTTP authentication", &["true"]),
    ("dfs.webhdfs.enabled", "switch for WebHDFS", &["true"]),
    ("dfs.webhdfs.oauth2.enabled", "OAuth2", &[]),
    ("dfs.webhdfs.rest-csrf.enabled", "CSRF header check", &[]),
    ("fs.protected.directories", "protected directories", &[]),
    ("hadoop.http.authentication.simple.anonymous.allowed", "HTTP authentication", &[]),
    ("hadoop.http.authentication.type", "HTTP authentication", &[]),
    ("hadoop.http.filter.initializers", "servlet filters", &[]),
    ("hadoop.proxyuser.", "proxy-user rules", &["*"]),
    ("hadoop.rpc.protection", "RPC SASL", &[]),
    ("hadoop.security.authorization", "service-level authorization", &[]),
    (
        "hadoop.security.group.mapping",
        "group mapping other than the OS's",
        &[
            "org.apache.hadoop.security.JniBasedUnixGroupsMapping",
            "org.apache.hadoop.security.ShellBasedUnixGroupsMapping",
        ],
    ),
    ("hadoop.security.instrumentation.requires.admin", "HTTP authentication", &[]),
    ("hadoop.security.key.provider.path", "encryption zones", &[]),
    ("hadoop.ssl.enabled", "HTTPS", &["false"]),
    ("hadoop.ssl.require.client.cert", "HTTPS", &[]),
];

impl Settings {
    /// Fails if a setting enables a server security feature that is not implemented.
    pub fn check_server_security(&self) -> Result<(), SettingError> {
        for (key, _) in self.iter() {
            let is_match = |name: &str| name == key || name.ends_with('.') && key.starts_with(name);
            if let Some((_, feature, off_values)) = SERVER_KEYS.iter().find(|row| is_match(row.0)) {
                self.require_disabled(key, off_values, &format!("mini-dfs has no {feature}"))?;
            }
        }
        Ok(())
    }

    /// Fails if a client must authenticate its server, as Hadoop's does on an insecure cluster.
    pub fn check_client_security(&self) -> Result<(), SettingError> {
        if self.get_bool(ALLOW_SIMPLE_AUTHENTICATION)? == Some(true) {
            return Ok(());
        }
        let reason =
            format!("mini-dfs has no Kerberos and {ALLOW_SIMPLE_AUTHENTICATION} is not true");
        self.require_disabled(AUTHENTICATION, &[], &reason)
    }

    /// Fails with `reason` unless `key` is unset, empty, at Hadoop's default or one of `aliases`.
    fn require_disabled(
        &self,
        key: &str,
        aliases: &[&str],
        reason: &str,
    ) -> Result<(), SettingError> {
        let off_values = || aliases.iter().copied().chain(get_hadoop_default(key));
        let is_disabled = |value: &str| {
            value.is_empty() || off_values().any(|off| off.eq_ignore_ascii_case(value))
        };
        if self.get_string(key).is_none() {
            return Ok(());
        }
        let expected = format!("{}, since {reason}", off_values().next().unwrap_or("no value"));
        self.get_parsed(key, &expected, |value| is_disabled(value).then_some(())).map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::iter_hadoop_defaults;

    #[test]
    fn accepts_disabled_security_features() {
        let mut settings = Settings::from_iter(iter_hadoop_defaults());
        settings.set("hadoop.proxyuser.hive.hosts", "*").set(AUTHENTICATION, " SIMPLE ");
        settings.check_server_security().unwrap();
        settings.check_client_security().unwrap();
    }

    #[test]
    fn rejects_enabled_security_feature_and_names_key() {
        for (key, value, expected) in [
            (AUTHENTICATION, "kerberos", "simple, since mini-dfs has no Kerberos"),
            ("dfs.http.policy", "HTTPS_ONLY", "HTTP_ONLY, since mini-dfs has no HTTPS"),
            ("dfs.hosts", "allowed.txt", "no value, since mini-dfs has no datanode host lists"),
            ("hadoop.proxyuser.hive.groups", "etl", "*, since mini-dfs has no proxy-user rules"),
        ] {
            let error = Settings::from_iter([(key, value)]).check_server_security().unwrap_err();
            assert_eq!(error.to_string(), format!("{key}={value}: expected {expected}"));
        }
    }

    #[test]
    fn kerberos_client_requires_simple_auth_fallback() {
        let mut settings = Settings::from_iter([(AUTHENTICATION, "kerberos")]);
        assert_eq!(settings.check_client_security().unwrap_err().key, AUTHENTICATION);
        settings.set(ALLOW_SIMPLE_AUTHENTICATION, true).check_client_security().unwrap();
    }
}
