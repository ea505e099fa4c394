//! Identifies the jars of Apache Hadoop whose programs mini-dfs has built in.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, bail};
use regex::Regex;
use zip::ZipArchive;

const MAX_MANIFEST_BYTES: u64 = 1 << 20;

/// An Apache Hadoop jar, and the mini-dfs command that replaces it.
struct ApacheJar {
    artifact_id: &'static str,
    main_class: &'static str,
    /// The regex for the part of the file name between `hadoop` and the version.
    name_pattern: &'static str,
    command: &'static str,
}

const APACHE_JARS: [ApacheJar; 2] = [
    ApacheJar {
        artifact_id: "hadoop-streaming",
        main_class: "org.apache.hadoop.streaming.HadoopStreaming",
        name_pattern: "streaming",
        command: "streaming",
    },
    ApacheJar {
        artifact_id: "hadoop-mapreduce-examples",
        main_class: "org.apache.hadoop.examples.ExampleDriver",
        name_pattern: "(mapreduce-)?examples",
        command: "run",
    },
];

/// Returns the command that replaces the jar at `path`.
///
/// The jar is identified by its contents. An empty or missing file, such as a placeholder written
/// by `links` or a path into an absent Hadoop installation, is identified by Apache's file name.
pub fn get_command(path: &Path) -> anyhow::Result<&'static str> {
    let name = path.display();
    let length = match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        metadata => Some(metadata.with_context(|| format!("cannot read {name}"))?.len()),
    };
    let apache_jar = match length {
        None | Some(0) => find_by_name(&path.file_name().unwrap_or_default().to_string_lossy()),
        Some(_) => find_by_contents(path).with_context(|| format!("{name} is not a valid jar"))?,
    };
    match (apache_jar, length) {
        (Some(jar), _) => Ok(jar.command),
        (None, None) => bail!("JAR does not exist or is not a normal file: {name}"),
        (None, Some(_)) => bail!(
            "mini-dfs runs no Java, so it cannot run {name}; it replaces only Apache's \
             hadoop-streaming and hadoop-mapreduce-examples jars"
        ),
    }
}

/// Identifies a jar by its file `name`, which may contain a version or an unexpanded `*`.
fn find_by_name(name: &str) -> Option<&'static ApacheJar> {
    APACHE_JARS.iter().find(|jar| {
        let pattern = format!(r"^hadoop[-*.0-9]+{}(-?[*0-9].*)?\.jar$", jar.name_pattern);
        Regex::new(&pattern).expect("a literal pattern is valid").is_match(name)
    })
}

/// Identifies a jar by Apache's main class and Maven descriptor. Returns `None` if a class is
/// outside Hadoop's packages.
fn find_by_contents(path: &Path) -> io::Result<Option<&'static ApacheJar>> {
    let mut archive = ZipArchive::new(File::open(path)?)?;
    let mut names = Vec::new();
    for index in 0..archive.len() {
        names.push(String::from_utf8_lossy(archive.by_index_raw(index)?.name_raw()).into_owned());
    }
    let is_foreign_class =
        |name: &String| name.ends_with(".class") && !name.starts_with("org/apache/hadoop/");
    let manifest_index = names.iter().position(|name| name == "META-INF/MANIFEST.MF");
    let manifest_index = manifest_index.filter(|_| !names.iter().any(is_foreign_class));
    let Some(manifest_index) = manifest_index else { return Ok(None) };
    let manifest = io::read_to_string(archive.by_index(manifest_index)?.take(MAX_MANIFEST_BYTES))?;
    let main_class = manifest.lines().find_map(|line| line.strip_prefix("Main-Class: "));
    Ok(APACHE_JARS.iter().find(|jar| {
        let descriptor = format!("META-INF/maven/org.apache.hadoop/{}/pom.xml", jar.artifact_id);
        main_class == Some(jar.main_class) && names.contains(&descriptor)
    }))
}
