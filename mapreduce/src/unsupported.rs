//! Hadoop's job settings that would change a job's result or its security, and that mini-dfs does
//! not implement. A job that has one is rejected, whatever the setting's source.
//!
//! Keys that only tune Hadoop's runtime are not listed, so site configuration files work unchanged.

use mini_dfs_config::{Redactor, SettingError, Settings};

use crate::config::Api;
use crate::java_class::strip_hadoop_package;

const REQUIRES_JAVA: &str = "Java classes are not supported";
const NO_SKIPPING: &str = "bad records cannot be skipped";
const USE_FILES_OPTION: &str = "ship files with -files or -archives";
const STREAMING_ONLY: &str = "only streaming jobs support this key";
const TEXT_CLASSES: &[&str] = &["Text", "LongWritable", "NullWritable"];

/// A key, its accepted no-op values (classes by simple name), and the reason for rejecting others.
type Rule = (&'static str, &'static [&'static str], &'static str);

const COMMON_RULES: &[Rule] = &[
    ("mapred.combiner.class", &["IdentityReducer"], REQUIRES_JAVA),
    ("mapred.map.runner.class", &["MapRunner", "PipeMapRunner"], REQUIRES_JAVA),
    ("mapred.mapper.class", &["IdentityMapper"], REQUIRES_JAVA),
    ("mapred.reducer.class", &["IdentityReducer"], REQUIRES_JAVA),
    ("mapreduce.input.fileinputformat.inputdir", &[], "pass the input paths as job arguments"),
    ("mapreduce.input.pathFilter.class", &[], REQUIRES_JAVA),
    ("mapreduce.job.combine.class", &[], REQUIRES_JAVA),
    ("mapreduce.job.combiner.group.comparator.class", &[], REQUIRES_JAVA),
    ("mapreduce.job.encrypted-intermediate-data", &["false"], "spills are not encrypted"),
    ("mapreduce.job.end-notification.url", &[], "no notification is sent"),
    ("mapreduce.job.map.class", &["Mapper"], REQUIRES_JAVA),
    ("mapreduce.job.output.group.comparator.class", &[], REQUIRES_JAVA),
    ("mapreduce.job.partitioner.class", &["HashPartitioner"], REQUIRES_JAVA),
    ("mapreduce.job.reduce.class", &["Reducer"], REQUIRES_JAVA),
    ("mapreduce.job.skiprecords", &["false"], NO_SKIPPING),
    ("mapreduce.job.working.dir", &[], "use absolute paths"),
    ("mapreduce.map.skip.maxrecords", &["0"], NO_SKIPPING),
    ("mapreduce.reduce.skip.maxgroups", &["0"], NO_SKIPPING),
];

const TYPED_JOB_RULES: &[Rule] = &[
    ("mapred.partitioner.class", &["HashPartitioner"], STREAMING_ONLY),
    ("mapreduce.job.output.key.comparator.class", &[], STREAMING_ONLY),
];

const STREAMING_JOB_RULES: &[Rule] = &[
    ("aggregator.descriptor.num", &["0"], REQUIRES_JAVA),
    ("mapreduce.job.cache.archives", &[], USE_FILES_OPTION),
    ("mapreduce.job.cache.files", &[], USE_FILES_OPTION),
    ("mapreduce.job.output.key.class", TEXT_CLASSES, REQUIRES_JAVA),
    ("mapreduce.job.output.value.class", TEXT_CLASSES, REQUIRES_JAVA),
    ("mapreduce.map.output.key.class", TEXT_CLASSES, REQUIRES_JAVA),
    ("mapreduce.map.output.value.class", TEXT_CLASSES, REQUIRES_JAVA),
    ("stream.io.identifier.resolver.class", &["IdentifierResolver"], REQUIRES_JAVA),
    ("tmparchives", &[], USE_FILES_OPTION),
    ("tmpfiles", &[], USE_FILES_OPTION),
];

/// Returns an error for the first of `settings` that a job of `api` does not support.
pub fn check_settings(settings: &Settings, api: Api) -> Result<(), SettingError> {
    let redactor = Redactor::from_settings(settings)?;
    let api_rules = if matches!(api, Api::New) { TYPED_JOB_RULES } else { STREAMING_JOB_RULES };
    for (key, accepted, reason) in COMMON_RULES.iter().chain(api_rules) {
        let value = settings.get_string(key).unwrap_or_default().trim();
        let name = strip_hadoop_package(value).unwrap_or(value);
        if !value.is_empty()
            && !accepted.iter().any(|candidate| candidate.eq_ignore_ascii_case(name))
        {
            let expected = if accepted.is_empty() { "no value" } else { &accepted.join(" or ") };
            return Err(SettingError {
                key: key.to_string(),
                value: redactor.redact_value(key, value).into(),
                expected: format!("{expected}; {reason}"),
            });
        }
    }
    Ok(())
}
