//! `--engine yarn`: submits a job through the installed Hadoop client, which has the cluster's
//! addresses, version and credentials.

use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, ensure};
use mini_dfs::Settings;
use mini_dfs::client::get_default_user;
use mini_dfs::mapreduce::split_path_list;
use mini_dfs_config::Redactor;
use mini_dfs_protocol::lock;
use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use crate::commands::stderr::print_diagnostic;
use crate::commands::target::{DEFAULT_FS, Target};
use crate::commands::{interrupt, site, uri};

/// The MapReduce jar directories of Hadoop distributions, relative to the Hadoop home.
const JAR_PATHS: [&str; 4] =
    ["share/hadoop/tools/lib", "share/hadoop/mapreduce", ".", "../hadoop-mapreduce"];
const JAR_KEY: &str = "minidfs.yarn.jar";
/// The exit code of an interrupted streaming job.
const INTERRUPTED_EXIT_CODE: u8 = 6;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The execution engine of a job.
#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Engine {
    /// Run tasks in this process
    #[default]
    Embedded,
    /// Submit to a Hadoop cluster through its `hadoop` command
    Yarn,
}

/// The Hadoop jar that contains a job.
pub enum Jar<'a> {
    Streaming,
    /// The examples jar, with the name of the example.
    Example(&'a str),
}

/// An installed Hadoop client, configured for one job.
pub struct YarnClient {
    program: PathBuf,
    settings: Settings,
    generic_options: Vec<String>,
    /// The file of secret settings that `generic_options` references. It is deleted on drop.
    _secrets_file: Option<NamedTempFile>,
    /// The file system of unqualified paths, or `None` for the cluster's default.
    file_system: Option<String>,
}

impl YarnClient {
    pub fn from_target(target: &Target, overwrite: bool) -> anyhow::Result<Self> {
        ensure!(!overwrite, "--engine yarn does not support --overwrite; delete the output first");
        let home = env::var_os("HADOOP_HOME").map(|home| Path::new(&home).join("bin"));
        let search_path = env::var_os("PATH").unwrap_or_default();
        let directories = home.into_iter().chain(env::split_paths(&search_path));
        let mut candidates = directories.map(|directory| directory.join("hadoop"));
        let program = candidates.find(|path| path.is_file() && !is_mini_dfs(path)).context(
            "--engine yarn requires the cluster's `hadoop` command in $HADOOP_HOME/bin or PATH; \
             links to mini-dfs are ignored",
        )?;
        let settings = target.merge_settings();
        // Without this setting, an unconfigured client would silently use Hadoop's local runner.
        let mut generic_options = vec!["-D".to_owned(), "mapreduce.framework.name=yarn".to_owned()];
        // Any local user can read a command line, so secrets are passed in a file with mode 0600.
        let redactor = Redactor::from_settings(&settings)?;
        let definitions = target.definitions.to_settings();
        let has_secret = |&(key, value): &(&str, &str)| {
            key != DEFAULT_FS && redactor.redact_value(key, value) != value
        };
        let secrets: Vec<_> = definitions.iter().filter(has_secret).collect();
        let is_public = |key: &str| secrets.iter().all(|secret| secret.0 != key);
        generic_options.extend(target.format_hadoop_options(is_public));
        let secrets_file = (!secrets.is_empty()).then(NamedTempFile::new).transpose()?;
        if let Some(file) = &secrets_file {
            file.as_file().write_all(site::format_xml("", &secrets).as_bytes())?;
            generic_options.extend(["-conf".to_owned(), file.path().display().to_string()]);
        }
        let add_scheme =
            |uri: String| if uri.contains(":/") { uri } else { format!("hdfs://{uri}") };
        let file_system = target.resolve_default_fs(&settings).map(add_scheme);
        Ok(Self { program, settings, generic_options, _secrets_file: secrets_file, file_system })
    }

    /// Qualifies `argument` with the selected file system. The cluster's `fs.defaultFS` is not
    /// overridden, because it holds the staging and history directories.
    pub fn qualify_path(&self, argument: &str) -> String {
        let to_file_uri =
            |path| format!("file:{}", env::current_dir().unwrap_or_default().join(path).display());
        if let Some(path) = mini_dfs_client::local::strip_scheme(argument) {
            return to_file_uri(path);
        }
        let Some(file_system) = &self.file_system else { return argument.to_owned() };
        let root_uri = uri::split_uri(file_system).0;
        match uri::split_uri(argument) {
            (uri, _) if !uri::is_default_fs(uri) => argument.to_owned(),
            (_, path) if path.starts_with('/') => format!("{root_uri}{path}"),
            (_, path) if uri::is_local(root_uri) => to_file_uri(path),
            (_, path) => format!("{root_uri}/user/{}/{path}", get_default_user()),
        }
    }

    /// Applies [`Self::qualify_path`] to each path in the comma-separated list `inputs`.
    pub fn qualify_path_list(&self, inputs: &str) -> String {
        split_path_list(inputs).map(|path| self.qualify_path(path)).collect::<Vec<_>>().join(",")
    }

    /// Runs the job and forwards the client's output. An interrupt kills the job.
    pub fn run(&self, jar: Jar, arguments: &[String]) -> anyhow::Result<ExitCode> {
        let (jar_name, example) = match jar {
            Jar::Streaming => ("hadoop-streaming", None),
            Jar::Example(name) => ("hadoop-mapreduce-examples", Some(name)),
        };
        let mut command = self.create_command();
        command.arg("jar").arg(self.find_jar(jar_name)?).args(example);
        let file_system = self.file_system.as_deref().unwrap_or("the cluster's fs.defaultFS");
        let file_system = Redactor::default().redact_text(file_system);
        let program = self.program.display();
        let message = format!("Submitting with {program}; unqualified paths are on {file_system}");
        print_diagnostic(message);
        let interrupt_flag = interrupt::register_interrupt_flag()?;
        command.args(&self.generic_options).args(arguments).stderr(Stdio::piped());
        let result = run_client(&mut command, &interrupt_flag);
        let (exit_code, job_id) = result.with_context(|| format!("cannot run {program}"))?;
        if !interrupt_flag.load(Ordering::Relaxed) {
            return Ok(ExitCode::from(exit_code));
        }
        if let Some(id) = job_id {
            let mut kill = self.create_command();
            kill.arg("org.apache.hadoop.mapred.JobClient").args(&self.generic_options);
            kill.args(arguments.windows(2).find(|pair| pair[0] == "-jt").unwrap_or_default());
            let status = kill.args(["-kill", &id]).stdout(io::stderr()).status()?;
            ensure!(status.success(), "cannot kill {id} ({status}); try `mapred job -kill {id}`");
        }
        Ok(ExitCode::from(INTERRUPTED_EXIT_CODE))
    }

    fn create_command(&self) -> Command {
        let mut command = Command::new(&self.program);
        let home = env::var_os("HADOOP_HOME");
        if home.is_some_and(|home| is_mini_dfs(&Path::new(&home).join("bin/hadoop"))) {
            command.env_remove("HADOOP_HOME");
        }
        command
    }

    fn find_jar(&self, name: &str) -> anyhow::Result<PathBuf> {
        if let Some(path) = self.settings.get_string(JAR_KEY) {
            return Ok(path.into());
        }
        let install_root = self.program.canonicalize()?.ancestors().nth(2).map(Path::to_owned);
        let env_homes =
            ["HADOOP_MAPRED_HOME", "HADOOP_HOME"].map(|key| env::var_os(key).map(PathBuf::from));
        let homes = env_homes.into_iter().chain([install_root, Some("/usr/lib/hadoop".into())]);
        let directories = homes.flatten().flat_map(|home| JAR_PATHS.map(|path| home.join(path)));
        let files = directories.flat_map(|directory| directory.read_dir()).flatten().flatten();
        let is_requested_jar = |path: &PathBuf| {
            let file = path.file_name().unwrap_or_default().to_string_lossy();
            let is_main_jar = !file.contains("sources") && !file.contains("tests");
            // The Hadoop home that mini-dfs creates has empty placeholder jars with these names.
            let is_nonempty = || path.metadata().is_ok_and(|jar| jar.len() > 0);
            file.starts_with(name) && file.ends_with(".jar") && is_main_jar && is_nonempty()
        };
        files.map(|file| file.path()).find(is_requested_jar).with_context(|| {
            let program = self.program.display();
            format!("{name} jar not found in the installation of {program}; set -D {JAR_KEY}=FILE")
        })
    }
}

fn is_mini_dfs(program: &Path) -> bool {
    let current_exe = env::current_exe().and_then(|path| path.canonicalize()).ok();
    program.canonicalize().is_ok_and(|path| path.ends_with("mini-dfs") || Some(path) == current_exe)
}

/// Runs `command` until it exits or is interrupted. Returns its exit code and the last job ID
/// logged.
fn run_client(command: &mut Command, interrupted: &AtomicBool) -> io::Result<(u8, Option<String>)> {
    let mut client = command.spawn()?;
    let job_id = Arc::new(Mutex::new(None));
    let (stderr, shared_job_id) = (client.stderr.take(), Arc::clone(&job_id));
    let stderr_forwarder = thread::spawn(move || {
        let lines = stderr.into_iter().flat_map(|pipe| BufReader::new(pipe).split(b'\n'));
        for mut line in lines.map_while(Result::ok) {
            if let Some(id) = parse_job_id(&String::from_utf8_lossy(&line)) {
                *lock(&shared_job_id) = Some(id.to_owned());
            }
            line.push(b'\n');
            let _ = io::stderr().write_all(&line);
        }
    });
    while !stderr_forwarder.is_finished() && !interrupted.load(Ordering::Relaxed) {
        thread::sleep(POLL_INTERVAL);
    }
    if interrupted.load(Ordering::Relaxed) {
        // SIGTERM lets the JVM delete its temporary files. The PID is valid until the child is
        // reaped.
        let _ = kill_process(Pid::from_child(&client), Signal::TERM);
    }
    let exit_code = client.wait()?.code().map_or(1, |exit_code| exit_code as u8);
    Ok((exit_code, lock(&job_id).take()))
}

fn parse_job_id(line: &str) -> Option<&str> {
    let prefixes = ["Submitting tokens for job: ", "Running job: "];
    let id = prefixes.iter().find_map(|prefix| line.split_once(prefix))?.1.trim();
    id.starts_with("job_").then_some(id)
}
