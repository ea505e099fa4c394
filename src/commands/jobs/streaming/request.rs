//! The validated command line of a streaming job.

use anyhow::{Context, ensure};

use super::cache_files::DistributedCache;
use super::logging::{log_info, log_warning};
use super::options::Options;
use crate::commands::target::Target;

/// Each deprecated Hadoop option, with its replacement.
const DEPRECATED_OPTIONS: [(&str, &str); 6] = [
    ("additionalconfspec", "conf"),
    ("cacheArchive", "archives"),
    ("cacheFile", "files"),
    ("dfs", "fs"),
    ("file", "files"),
    ("jobconf", "D"),
];

/// The parameters of a job, for either engine.
pub struct Request {
    pub options: Options,
    pub target: Target,
    pub cache: DistributedCache,
    pub inputs: Vec<String>,
    pub output: String,
    pub variables: Vec<(String, String)>,
}

impl Request {
    pub fn new(options: Options) -> anyhow::Result<Self> {
        options.warnings.iter().for_each(log_warning);
        for (old, new) in DEPRECATED_OPTIONS.iter().filter(|(old, _)| options.has_option(old)) {
            log_warning(format_args!("-{old} option is deprecated, please use -{new} instead."));
        }
        let inputs: Vec<_> = options.get_all("input").map(str::to_owned).collect();
        ensure!(!inputs.is_empty(), "Required argument: -input <name>");
        let output = options.get("output").context("Required argument: -output")?.to_owned();
        let mut variables = Vec::new();
        for text in options.get_all("cmdenv") {
            let pair = text.split_once('=').filter(|(name, _)| !name.is_empty());
            let (name, value) = pair.context(format!("-cmdenv {text}: expected NAME=VALUE"))?;
            variables.push((name.to_owned(), value.to_owned()));
        }

        let mut target = Target::default();
        for file in options.get_all("conf").chain(options.get_all("additionalconfspec")) {
            target.read_conf(file)?;
        }
        for setting in options.get_all("D").chain(options.get_all("jobconf")) {
            target.define_setting(setting)?;
        }
        if let Some(uri) = options.get("dfs").or(options.get("fs")) {
            target.set_fs(if uri == "local" { "file:///" } else { uri });
        }
        let cache = DistributedCache::new(&options)?;
        for name in &cache.implicit_files {
            log_info(format_args!(
                "Shipping {name} from the current directory; Hadoop would require -files"
            ));
        }
        Ok(Self { options, target, cache, inputs, output, variables })
    }
}
