//! Runs a streaming job in this process.

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use anyhow::ensure;
use mini_dfs::Settings;
use mini_dfs::embedded::{HOME_VARIABLE, get_home_directory};
use mini_dfs::mapreduce::JobError;
use mini_dfs::mapreduce::scheduler::policy;
use mini_dfs::mapreduce::streaming::{SideFile, SideFileSource, StreamingJob};

use super::cache_files::{CacheFile, Location};
use super::logging::{log_failure, log_info, log_warning};
use super::options::Options;
use super::request::Request;
use crate::commands::interrupt;
use crate::commands::jobs::console::Console;
use crate::commands::jobs::paths::JobPaths;
use crate::commands::uri::extract_path;

/// The options that only set a configuration key, with that key.
const SETTING_OPTIONS: [(&str, &str); 9] = [
    ("inputformat", "mapreduce.job.inputformat.class"),
    ("io", "stream.map.input"),
    ("io", "stream.map.output"),
    ("io", "stream.reduce.input"),
    ("io", "stream.reduce.output"),
    ("lazyOutput", "mapreduce.output.lazyoutputformat.outputformat"),
    ("numReduceTasks", "mapreduce.job.reduces"),
    ("outputformat", "mapreduce.job.outputformat.class"),
    ("partitioner", "mapred.partitioner.class"),
];
const IGNORED_OPTIONS: [&str; 5] =
    ["background", "libjars", "mapdebug", "reducedebug", "tokenCacheFile"];
/// The key prefixes for unread-setting warnings. Commands may read other keys as variables.
const HADOOP_PREFIXES: [&str; 9] =
    ["dfs.", "fs.", "io.", "mapred.", "mapreduce.", "minidfs.", "num.key.", "stream.", "yarn."];

pub fn run(request: Request) -> anyhow::Result<ExitCode> {
    let Request { options, target, .. } = &request;
    check_options(options)?;
    let mut settings = target.merge_settings();
    for (option, key) in SETTING_OPTIONS {
        if let Some(value) = options.get(option) {
            settings.set(key, value);
        }
    }
    let policy = options.get("policy").unwrap_or(policy::DEFAULT);
    let policy = policy::create_policy(policy, &policy::Options::default())?;
    let (paths, job) = match build_job(&request, &settings) {
        Ok(paths_and_job) => paths_and_job,
        Err(error) => return Ok(log_failure(5, format_args!("Error Launching job : {error:#}"))),
    };

    let mut console = Console::with_hadoop_format(
        interrupt::register_interrupt_flag()?,
        options.has_option("verbose"),
    );
    let report = match (StreamingJob { policy, ..job }).run(&paths.client, &mut console) {
        Ok(report) => report,
        Err(error) => return Ok(log_job_error(&error, &console, &paths)),
    };
    let is_hadoop_key = |key: &&str| HADOOP_PREFIXES.iter().any(|prefix| key.starts_with(prefix));
    for key in settings.iter_unread_keys().filter(is_hadoop_key) {
        log_warning(format_args!("the setting {key} had no effect"));
    }
    console.report_success(&report);
    log_info(format_args!("Output directory: {}", request.output));
    Ok(ExitCode::SUCCESS)
}

fn check_options(options: &Options) -> anyhow::Result<()> {
    ensure!(
        !options.has_option("inputreader"),
        "-inputreader (a Java class) requires --engine yarn"
    );
    let tracker = options.get("jt").unwrap_or("local");
    ensure!(tracker.eq_ignore_ascii_case("local"), "-jt {tracker} requires --engine yarn");
    for name in IGNORED_OPTIONS.iter().filter(|name| options.has_option(name)) {
        log_warning(format_args!("-{name} has no effect without --engine yarn"));
    }
    Ok(())
}

fn build_job(request: &Request, settings: &Settings) -> anyhow::Result<(JobPaths, StreamingJob)> {
    let Request { options, target, cache, inputs, output, .. } = request;
    let paths = JobPaths::connect(target, settings, inputs, Some(output))?;
    let to_side_file = |CacheFile { location, name, should_unpack }: &CacheFile| {
        let source = match location {
            Location::Local(path) => SideFileSource::Local(path.clone()),
            Location::Cluster(uri) => {
                SideFileSource::Cluster(target.connect(settings, [uri])?, extract_path(uri).into())
            }
        };
        anyhow::Ok(SideFile { source, name: name.clone(), unpack: *should_unpack })
    };
    let [mapper, combiner, reducer] = cache.commands.clone();
    let job = StreamingJob {
        overwrite: options.has_option("overwrite"),
        mapper,
        combiner,
        reducer,
        side_files: cache.files.iter().map(to_side_file).collect::<Result<_, _>>()?,
        variables: build_env(request, settings)?,
        settings: settings.clone(),
        ..StreamingJob::new(&paths.inputs, paths.output.as_deref().unwrap_or_default())
    };
    Ok((paths, job))
}

/// Returns the variable that points a task's `hadoop fs` at the job's file system, then
/// `-cmdenv`'s.
fn build_env(request: &Request, settings: &Settings) -> anyhow::Result<Vec<(String, OsString)>> {
    let file_system_variable = match request.target.resolve_default_fs(settings) {
        Some(uri) => ("MINI_DFS_FS".to_owned(), uri.into()),
        None => (HOME_VARIABLE.to_owned(), std::path::absolute(get_home_directory()?)?.into()),
    };
    let user_variables = request.variables.iter().map(|(name, value)| (name.clone(), value.into()));
    Ok([file_system_variable].into_iter().chain(user_variables).collect())
}

fn log_job_error(error: &JobError, console: &Console, paths: &JobPaths) -> ExitCode {
    if console.report_failure(error) {
        let exit_code = if matches!(error, JobError::Stopped) { 6 } else { 1 };
        return log_failure(exit_code, "Job not successful!");
    }
    match error {
        JobError::Setting(_) => log_failure(1, error),
        JobError::SideFile { cause, .. } if cause.kind() == io::ErrorKind::NotFound => {
            log_failure(2, format_args!("Error launching job , bad input path : {error}"))
        }
        JobError::OutputIsRoot | JobError::OutputContainsInput { .. } => {
            log_failure(3, format_args!("Error launching job , Invalid job conf : {error}"))
        }
        // Hadoop's code has exit code 4 for an existing output, but catches the wrong exception
        // class.
        _ => log_failure(5, format_args!("Error Launching job : {}", paths.add_hint(error))),
    }
}
