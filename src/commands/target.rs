//! Selects the cluster and the settings of a command.
//!
//! A remote cluster must be selected explicitly: by a full `hdfs://` path, by `--fs`, by
//! `fs.defaultFS` in `-D` or `-conf`, by `MINI_DFS_FS`, or under a Hadoop name by
//! `HADOOP_CONF_DIR`. Otherwise the command uses the embedded cluster.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, ensure};
use mini_dfs_client::{Client, Endpoint, Settings, get_default_user};
use mini_dfs_config::XmlError;

use super::site;
use super::uri::{is_default_fs, parse_namenode, split_uri};
use super::values::parse_key_value;
use crate::commands::stderr::print_diagnostic;

pub const DEFAULT_FS: &str = "fs.defaultFS";
/// The URI of the embedded cluster, which has no host or port.
pub const EMBEDDED_URI: &str = "hdfs:///";

/// The `-D` options.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct SettingOptions {
    /// Set a Hadoop setting, such as dfs.blocksize=64m
    #[arg(short = 'D', value_name = "KEY=VALUE", value_parser = parse_key_value)]
    pairs: Vec<(String, String)>,
}

impl SettingOptions {
    pub fn to_settings(&self) -> Settings {
        self.pairs.iter().cloned().collect()
    }
}

/// The options that every file and job command takes.
#[derive(clap::Args, Clone, Debug, Default)]
pub struct Target {
    #[command(flatten)]
    pub definitions: SettingOptions,
    /// Read settings from a Hadoop XML file
    #[arg(long = "conf", value_name = "FILE", value_parser = |path: &str| read_settings_file(path.as_ref()))]
    conf_files: Vec<(PathBuf, Settings)>,
    /// Use this cluster instead of the embedded one [env: MINI_DFS_FS]
    #[arg(long, value_name = "hdfs://HOST:PORT")]
    fs: Option<String>,
}

impl Target {
    /// Applies the option `-D KEY=VALUE`.
    pub fn define_setting(&mut self, text: &str) -> anyhow::Result<()> {
        let setting = parse_key_value(text).map_err(|cause| anyhow!("-D {text}: {cause}"))?;
        self.definitions.pairs.push(setting);
        Ok(())
    }

    /// Applies the option `-conf FILE`.
    pub fn read_conf(&mut self, path: impl AsRef<Path>) -> anyhow::Result<()> {
        self.conf_files.push(read_settings_file(path.as_ref())?);
        Ok(())
    }

    /// Applies the option `-fs URI`.
    pub fn set_fs(&mut self, uri: impl Into<String>) {
        self.fs = Some(uri.into());
    }

    /// Merges the site files, each `-conf` file and the `-D` options, in increasing precedence.
    pub fn merge_settings(&self) -> Settings {
        self.merge_over_defaults(Settings::default())
    }

    /// Like [`Self::merge_settings`], with the defaults in `settings` at the lowest precedence.
    pub fn merge_over_defaults(&self, mut settings: Settings) -> Settings {
        settings.merge_files(&site::get_settings());
        self.conf_files.iter().for_each(|(_, file)| settings.merge_files(file));
        for (key, value) in &self.definitions.pairs {
            settings.set(key, value);
        }
        settings.expand_variables(get_java_property);
        settings
    }

    /// Formats the `-conf` and `-D` options for a Hadoop client, omitting `-D fs.defaultFS` and the
    /// `-D` keys that fail `is_included`.
    pub fn format_hadoop_options(&self, is_included: impl Fn(&str) -> bool) -> Vec<String> {
        let files = self.conf_files.iter().map(|(path, _)| ("-conf", path.display().to_string()));
        let defined = self.definitions.to_settings();
        let defined = defined.iter().filter(|(key, _)| *key != DEFAULT_FS && is_included(key));
        let defined = defined.map(|(key, value)| ("-D", format!("{key}={value}")));
        files.chain(defined).flat_map(|(option, value)| [option.to_owned(), value]).collect()
    }

    /// Returns the URI for paths without a scheme, which may be local. `None` is the embedded
    /// cluster.
    pub fn resolve_default_fs(&self, settings: &Settings) -> Option<String> {
        let from_settings = settings.get_string(DEFAULT_FS);
        let is_explicit = self.definitions.to_settings().get_string(DEFAULT_FS).is_some()
            || self.conf_files.iter().any(|(_, file)| file.get_string(DEFAULT_FS).is_some());
        let from_environment = std::env::var("MINI_DFS_FS").ok().filter(|uri| !uri.is_empty());
        let explicit_uri = self.fs.as_deref().or(from_settings.filter(|_| is_explicit));
        let selected_uri = explicit_uri.or(from_environment.as_deref()).or(from_settings)?.trim();
        (selected_uri != EMBEDDED_URI).then(|| selected_uri.to_owned())
    }

    /// Connects to the cluster that the command's `paths` are on.
    pub fn connect(
        &self,
        settings: &Settings,
        paths: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> anyhow::Result<Client> {
        connect_to(self.resolve_namenode(settings, paths)?, settings)
    }

    fn resolve_namenode(
        &self,
        settings: &Settings,
        paths: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> anyhow::Result<Option<Endpoint>> {
        let default = self.resolve_default_fs(settings);
        let default = || default.as_deref().map(parse_namenode).transpose();
        let mut first: Option<(String, Option<Endpoint>)> = None;
        for path in paths {
            let path = path.as_ref();
            let cluster = match split_uri(path) {
                (uri, _) if is_default_fs(uri) => default()?,
                (uri, _) => Some(parse_namenode(uri)?),
            };
            let (first_path, first_cluster) =
                first.get_or_insert_with(|| (path.to_owned(), cluster.clone()));
            ensure!(
                cluster == *first_cluster,
                "`{first_path}' and `{path}' are on different file systems; \
                 specify the cluster in both, or with --fs"
            );
        }
        first.map_or_else(default, |(_, cluster)| Ok(cluster))
    }
}

/// Connects to `namenode`, or to the embedded cluster if it is `None`.
pub fn connect_to(namenode: Option<Endpoint>, settings: &Settings) -> anyhow::Result<Client> {
    let endpoint = namenode.map_or_else(mini_dfs::embedded::connect, Ok)?;
    Ok(Client::connect(&endpoint, settings)?)
}

/// Prints a warning for each setting that was never read. Call it after the command's work.
pub fn warn_unused_settings(settings: &Settings) {
    for key in settings.iter_unread_keys() {
        print_diagnostic(format_args!("mini-dfs: warning: the setting {key} had no effect"));
    }
}

fn read_settings_file(path: &Path) -> Result<(PathBuf, Settings), XmlError> {
    let mut settings = Settings::default();
    settings.read_xml(path)?;
    Ok((path.to_owned(), settings))
}

/// Returns the value of a commonly used Java system property or `env.` variable.
fn get_java_property(name: &str) -> Option<String> {
    match name {
        "user.name" => Some(get_default_user()),
        "user.home" => Some(dirs::home_dir()?.display().to_string()),
        "user.dir" => Some(std::env::current_dir().ok()?.display().to_string()),
        "java.io.tmpdir" => Some("/tmp".to_owned()),
        "hadoop.tmp.dir" => Some(format!("/tmp/hadoop-{}", get_default_user())),
        _ => std::env::var(name.strip_prefix("env.")?).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_on_two_clusters_are_rejected() {
        let target = Target { fs: Some("hdfs://one".into()), ..Target::default() };
        let resolve_paths = |paths: &[&str]| target.resolve_namenode(&Settings::default(), paths);
        assert_eq!(
            resolve_paths(&["/a", "hdfs://one:8020/b"]).unwrap(),
            Some(Endpoint::tcp("one", 8020))
        );
        assert_eq!(resolve_paths(&["hdfs://two/b"]).unwrap(), Some(Endpoint::tcp("two", 8020)));
        let error = resolve_paths(&["/a", "hdfs://two/b"]).unwrap_err().to_string();
        assert!(error.contains("different file systems"), "{error}");
    }
}
