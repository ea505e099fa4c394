//! Whether the program was invoked under a Hadoop name, and the site settings that then apply.

use std::path::Path;
use std::sync::OnceLock;

use anyhow::ensure;
use mini_dfs_client::Settings;
use quick_xml::escape::escape;

pub const PROGRAM_NAMES: [&str; 3] = ["hadoop", "hdfs", "mapred"];
/// The Hadoop release whose commands are emulated.
pub const HADOOP_VERSION: &str = "3.5.0";
const SITE_FILES: [&str; 4] =
    ["core-site.xml", "hdfs-site.xml", "mapred-site.xml", "yarn-site.xml"];

/// Set only if the program was invoked under one of `PROGRAM_NAMES`.
static SITE: OnceLock<Settings> = OnceLock::new();

/// Whether the program was invoked under one of `PROGRAM_NAMES`.
pub fn is_active() -> bool {
    SITE.get().is_some()
}

/// Returns the settings of Hadoop's configuration directory. They are empty unless [`is_active`].
pub fn get_settings() -> Settings {
    SITE.get().cloned().unwrap_or_default()
}

/// Enables Hadoop mode, with the site files in `conf_directory`.
pub fn activate(conf_directory: Option<&Path>) -> anyhow::Result<()> {
    let mut settings = Settings::default();
    if let Some(directory) = conf_directory {
        let name = directory.display();
        ensure!(directory.is_dir(), "config path {name} does not exist or is not a directory");
        let files = SITE_FILES.map(|file| directory.join(file));
        for file in files.iter().filter(|file| file.exists()) {
            settings.read_xml(file)?;
        }
    }
    SITE.get_or_init(|| settings);
    Ok(())
}

/// Formats a Hadoop XML settings file. `comment` is an XML comment, or empty.
pub fn format_xml(comment: &str, properties: &[(&str, &str)]) -> String {
    let format_property = |&(key, value): &(&str, &str)| {
        let (key, value) = (escape(key), escape(value));
        format!("  <property><name>{key}</name><value>{value}</value></property>\n")
    };
    let properties: String = properties.iter().map(format_property).collect();
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n{comment}\n<configuration>\n{properties}</configuration>\n"
    )
}
