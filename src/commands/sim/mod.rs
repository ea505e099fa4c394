//! `mini-dfs sim`: runs a scheduling experiment in virtual time.

mod output;

use std::collections::HashSet;
use std::io::{self, Write};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use mini_dfs::Settings;
use mini_dfs::mapreduce::{History, JobReport};
use mini_dfs_sim::{BUILT_IN_SCENARIOS, Experiment, RunOptions, ScenarioFile};
use output::OutputFile;

use super::target::{DEFAULT_FS, Target};
use super::values::parse_key_value;

const PROGRESS_STEPS: u64 = 1000;

/// Compare scheduling policies on a simulated cluster
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  mini-dfs sim --policy random,delay --seeds 5 --html report.html\n  \
    mini-dfs sim --policy delay --sweep delay.wait=0s,1s,3s\n  \
    mini-dfs sim --trace day.tsv --nodes 600"
)]
pub struct Command {
    /// A TOML scenario file, or the name of a built-in scenario (see --list)
    scenario: Option<PathBuf>,
    /// Replay a SWIM or Rumen trace, plain or gzip
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// The Rumen topology of the trace
    #[arg(long, value_name = "FILE")]
    topology: Option<PathBuf>,
    /// Replay a finished job, by id or history file, on the machine that ran it or on --nodes hosts
    #[arg(long, value_name = "ID_OR_FILE")]
    job: Option<PathBuf>,
    /// The cluster that stores the job's history [default: embedded] [env: MINI_DFS_FS]
    #[arg(long, value_name = "hdfs://HOST:PORT", requires = "job")]
    fs: Option<String>,
    /// Multiply every job's input, shuffle and output
    #[arg(long, value_name = "FACTOR")]
    scale: Option<f64>,
    /// Hosts in the cluster [default: 100]
    #[arg(long, value_name = "N")]
    nodes: Option<u32>,
    /// Racks in the cluster [default: one per 20 hosts]
    #[arg(long, value_name = "R")]
    racks: Option<u32>,
    /// The policies to compare [default: all]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    policy: Vec<String>,
    /// The seed to run or, with --seeds, the first seed [default: 1]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Run N seeds, and report 95% confidence intervals
    #[arg(long, value_name = "N")]
    seeds: Option<NonZeroU32>,
    /// Override a setting, such as network.nic=10Gbit
    #[arg(short = 'D', long, value_name = "KEY=VALUE", value_parser = parse_key_value)]
    set: Vec<(String, String)>,
    /// Sweep a setting, such as delay.wait=1s,3s,10s
    #[arg(long, value_name = "KEY=A,B", value_parser = parse_key_value)]
    sweep: Vec<(String, String)>,
    /// Print JSON instead of tables
    #[arg(long)]
    json: bool,
    /// Write an HTML report with charts
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write CSV with a row per job
    #[arg(long, value_name = "FILE")]
    jobs_csv: Option<PathBuf>,
    /// Write CSV with a row per task attempt
    #[arg(long, value_name = "FILE")]
    tasks_csv: Option<PathBuf>,
    /// The number of concurrent runs [default: one per core]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// List the built-in scenarios
    #[arg(long, exclusive = true)]
    list: bool,
    /// Print the TOML of a built-in scenario, as a template
    #[arg(long, value_name = "NAME", exclusive = true, num_args = 0..=1, default_missing_value = "default")]
    print: Option<String>,
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let text = if self.list {
            list_scenarios()?.into_bytes()
        } else if let Some(name) = &self.print {
            let scenario = BUILT_IN_SCENARIOS.iter().find(|(built_in, _)| built_in == name);
            scenario.with_context(|| format_unknown_name(name))?.1.into()
        } else {
            self.run_simulation()?
        };
        io::stdout().write_all(&text)?;
        Ok(ExitCode::SUCCESS)
    }

    /// Runs the experiment, writes the output files, and returns the text for standard output.
    fn run_simulation(&self) -> anyhow::Result<Vec<u8>> {
        let experiment = self.build_experiment()?;
        self.check_outputs(&experiment)?;
        let create = |path: &Option<PathBuf>| path.as_deref().map(OutputFile::create).transpose();
        let [html, jobs, tasks] = [&self.html, &self.jobs_csv, &self.tasks_csv];
        let (mut html, mut jobs, mut tasks) = (create(html)?, create(jobs)?, create(tasks)?);
        let style = ProgressStyle::with_template("simulating {bar:40} {percent}%, {eta} left")?;
        let bar = ProgressBar::new(PROGRESS_STEPS).with_finish(ProgressFinish::AndClear);
        let bar = bar.with_style(style);
        let results = experiment.run(RunOptions {
            threads: self.threads,
            jobs_csv: jobs.as_mut().map(|output| &mut output.file as &mut dyn Write),
            tasks_csv: tasks.as_mut().map(|output| &mut output.file as &mut dyn Write),
            // The closure owns `bar`, so the bar is cleared when the run ends.
            progress: Some(&move |done| bar.set_position((done * PROGRESS_STEPS as f64) as u64)),
        })?;
        if let Some(html) = &mut html {
            html.file.write_all(results.to_html().as_bytes())?;
        }
        [html, jobs, tasks].into_iter().flatten().try_for_each(OutputFile::commit)?;
        if !self.json {
            return Ok(results.table().into_bytes());
        }
        let mut json = Vec::new();
        results.write_json(&mut json)?;
        Ok(json)
    }

    fn build_experiment(&self) -> anyhow::Result<Experiment> {
        let mut file = self.scenario.as_deref().map(open_scenario).transpose()?.unwrap_or_default();
        for (key, path) in [
            ("workload.trace", &self.trace),
            ("workload.topology", &self.topology),
            ("workload.history", &self.job),
        ] {
            if let Some(path) = path {
                let format_error = || format!("{key}: path {path:?} is not valid UTF-8");
                file.set_text(key, path.to_str().with_context(format_error)?);
            }
        }
        let id = self.job.as_deref().filter(|job| !job.exists()).and_then(Path::to_str);
        if let Some(id) = id.filter(|id| id.starts_with("job_") && !id.contains(['.', '/'])) {
            file.replay_job(&self.fetch_job_report(id)?)?;
        }
        let seed_count = self.seeds.map(u32::from).or(self.seed.map(|_| 1));
        for (key, value) in [
            ("workload.scale", self.scale.map(|scale| format!("{scale:?}"))),
            ("cluster.nodes", self.nodes.map(|node_count| node_count.to_string())),
            ("cluster.racks", self.racks.map(|rack_count| rack_count.to_string())),
            ("seeds", seed_count.map(|seed_count| seed_count.to_string())),
            ("seed", self.seed.map(|seed| seed.to_string())),
        ] {
            if let Some(value) = value {
                file.set(key, &value);
            }
        }
        for (key, value) in &self.set {
            file.set(key, value);
        }
        for (key, values) in &self.sweep {
            file.set(&format!("sweep.{key}"), values);
        }
        let mut experiment = file.experiment()?;
        if !self.policy.is_empty() {
            experiment.policies = self.policy.iter().map(|name| name.trim().to_owned()).collect();
        }
        Ok(experiment)
    }

    fn fetch_job_report(&self, id: &str) -> anyhow::Result<JobReport> {
        let settings: Settings = self.fs.iter().map(|fs| (DEFAULT_FS, fs.as_str())).collect();
        let client = Target::default().connect(&settings, None::<&str>)?;
        Ok(History::new(&client, &settings)?.read_report(id)?)
    }

    /// Rejects an output path that is also an input or another output.
    fn check_outputs(&self, experiment: &Experiment) -> anyhow::Result<()> {
        let sources = experiment.points.iter().map(|point| &point.scenario.workload);
        let inputs = sources.flat_map(|source| [&source.trace, &source.topology, &source.history]);
        let inputs = inputs.chain([&self.scenario]).flatten();
        let mut used_paths: HashSet<_> = inputs.map(|path| output::resolve_path(path)).collect();
        for path in [&self.html, &self.jobs_csv, &self.tasks_csv].into_iter().flatten() {
            if !used_paths.insert(output::resolve_path(path)) {
                bail!("output path {} is already an input or an output of the run", path.display());
            }
        }
        Ok(())
    }
}

fn list_scenarios() -> anyhow::Result<String> {
    let format_line = |(name, text): &(&str, &str)| {
        Ok(format!("{name:<19}{}\n", ScenarioFile::new(name, text).experiment()?.title))
    };
    BUILT_IN_SCENARIOS.iter().map(format_line).collect()
}

fn format_unknown_name(name: &str) -> String {
    let names = BUILT_IN_SCENARIOS.map(|(name, _)| name).join(", ");
    format!("no built-in scenario is named {name:?}; expected one of {names}")
}

/// Reads the file at `path` or, if there is none, the built-in scenario of that name.
fn open_scenario(path: &Path) -> anyhow::Result<ScenarioFile> {
    let name = path.to_string_lossy();
    match ScenarioFile::from_built_in(&name) {
        Some(built_in) if !path.is_file() => Ok(built_in),
        _ if path.exists() => Ok(ScenarioFile::from_file(path)?),
        _ => bail!("{name}: no such file, and {}", format_unknown_name(&name)),
    }
}
