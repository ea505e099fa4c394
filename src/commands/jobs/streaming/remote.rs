//! Submits a streaming job to a YARN cluster.

use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::ExitCode;

use anyhow::ensure;
use mini_dfs_config::Redactor;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::cache_files::{COMMAND_OPTIONS, CacheFile, Location};
use super::request::Request;
use crate::commands::jobs::yarn::{Jar, YarnClient};
use crate::commands::uri;

const FORWARDED_GENERIC_OPTIONS: [&str; 3] = ["jt", "libjars", "tokenCacheFile"];
const FORWARDED_OPTIONS: [&str; 12] = [
    "background",
    "debug",
    "inputformat",
    "inputreader",
    "io",
    "lazyOutput",
    "mapdebug",
    "numReduceTasks",
    "outputformat",
    "partitioner",
    "reducedebug",
    "verbose",
];
const COMPARATOR_OPTIONS: &str = "mapreduce.partition.keycomparator.options";
const ESCAPED_IN_PATHS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

pub fn run(request: Request) -> anyhow::Result<ExitCode> {
    let Request { options, mut target, cache, inputs, output, variables } = request;
    for (name, value) in &variables {
        ensure!(!value.contains(' '), "-cmdenv {name}: Hadoop truncates values at the first space");
    }
    // Hadoop ignores `-rn` but accepts `-nr`.
    if let Some(value) = target.merge_settings().get_string(COMPARATOR_OPTIONS) {
        target.define_setting(&format!("{COMPARATOR_OPTIONS}={}", value.replace("-rn", "-nr")))?;
    }
    let mut variable_options = Vec::new();
    let redactor = Redactor::from_settings(&target.merge_settings())?;
    for (name, value) in &variables {
        let mut value = value.clone();
        if redactor.redact_value(name, &value) != value {
            // The `.password` suffix makes both mini-dfs and Hadoop redact it. Hadoop expands
            // `${key}`.
            let key = format!("minidfs.cmdenv.{}.password", variable_options.len());
            target.define_setting(&format!("{key}={value}"))?;
            value = format!("${{{key}}}");
        }
        variable_options.push(["-cmdenv".to_owned(), format!("{name}={value}")]);
    }
    let yarn = YarnClient::from_target(&target, options.has_option("overwrite"))?;

    let link_dir = tempfile::tempdir()?;
    let mut arguments = options.to_arguments(&FORWARDED_GENERIC_OPTIONS);
    for (option, should_unpack) in [("-files", false), ("-archives", true)] {
        let files = cache.files.iter().filter(|file| file.should_unpack == should_unpack);
        let uris = files.map(|file| format_cache_uri(file, &yarn, link_dir.path()));
        let uri_list = uris.collect::<io::Result<Vec<_>>>()?.join(",");
        if !uri_list.is_empty() {
            arguments.extend([option.to_owned(), uri_list]);
        }
    }
    for input in &inputs {
        arguments.extend(["-input".to_owned(), yarn.qualify_path_list(input)]);
    }
    arguments.extend(["-output".to_owned(), yarn.qualify_path(&output)]);
    for (name, command) in COMMAND_OPTIONS.iter().zip(cache.commands) {
        arguments.extend(command.into_iter().flat_map(|command| [format!("-{name}"), command]));
    }
    arguments.extend(variable_options.concat());
    arguments.extend(options.to_arguments(&FORWARDED_OPTIONS));
    yarn.run(Jar::Streaming, &arguments)
}

fn format_cache_uri(file: &CacheFile, yarn: &YarnClient, link_dir: &Path) -> io::Result<String> {
    let uri = match &file.location {
        Location::Local(path) => format!("file://{}", create_safe_path(path, link_dir)?),
        Location::Cluster(path) => yarn.qualify_path(path),
    };
    let (root_uri, path) = uri::split_uri(&uri);
    // Hadoop resolves a URI without a scheme on the local file system.
    let root_uri = if root_uri.is_empty() { "hdfs://" } else { root_uri };
    let [path, name] = [path, &file.name].map(|text| utf8_percent_encode(text, ESCAPED_IN_PATHS));
    Ok(format!("{root_uri}{path}#{name}"))
}

/// Returns `path`, or a symlink to it in `link_dir` if it needs escaping: Hadoop cannot localize a
/// path that contains a space or a comma, even an escaped one.
fn create_safe_path(path: &Path, link_dir: &Path) -> io::Result<String> {
    let sanitize_path = |path: &Path| {
        utf8_percent_encode(&path.to_string_lossy(), ESCAPED_IN_PATHS).to_string().replace('%', "_")
    };
    if Path::new(&sanitize_path(path)) == path {
        return Ok(sanitize_path(path));
    }
    let name = sanitize_path(path.file_name().unwrap_or_default().as_ref());
    let link = link_dir.join(format!("{}-{name}", link_dir.read_dir()?.count()));
    symlink(path, &link)?;
    Ok(link.display().to_string())
}
