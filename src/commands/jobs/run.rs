//! `mini-dfs run`: runs a built-in job in this process or on YARN.

use std::process::ExitCode;

use anyhow::{bail, ensure};
use clap::builder::PossibleValuesParser;
use mini_dfs::mapreduce::builtin::{grep, sort, tera, wordcount};
use mini_dfs::mapreduce::scheduler::policy;
use mini_dfs::mapreduce::{Combiner, InputFormat, Job, Mapper, Reducer, split_path_list};

use super::console::Console;
use super::paths::JobPaths;
use super::yarn::{Engine, Jar, YarnClient};
use crate::commands::interrupt;
use crate::commands::stderr::print_diagnostic;
use crate::commands::target::{self, Target};

#[derive(clap::Subcommand)]
pub enum BuiltIn {
    /// Count how often each word occurs
    #[command(
        after_help = "Example:\n  mini-dfs run wordcount /books /counts -D mapreduce.job.reduces=4"
    )]
    Wordcount(JobArgs),
    /// Count the matches of a regular expression, and list the most frequent first
    #[command(after_help = "Example:\n  mini-dfs run grep /logs /users 'user=(\\w+)' 1")]
    Grep {
        /// A file, a directory, a glob or a comma-separated list of them
        #[arg(value_name = "IN")]
        input: String,
        /// The output directory
        #[arg(value_name = "OUT")]
        output: String,
        /// The regular expression to match in each line
        #[arg(allow_hyphen_values = true)]
        regex: String,
        /// The capture group to count instead of the whole match
        #[arg(default_value_t = 0)]
        group: usize,
        #[command(flatten)]
        options: Options,
    },
    /// Sort lines by their bytes, or the records of another input format by their keys
    #[command(
        after_help = "Example:\n  mini-dfs run sort /logs /sorted -D mapreduce.job.reduces=4"
    )]
    Sort {
        #[command(flatten)]
        args: JobArgs,
        /// Read and write SequenceFiles of BytesWritable
        #[arg(long)]
        binary: bool,
    },
    /// Generate the input of the TeraSort benchmark
    #[command(after_help = "Example:\n  mini-dfs run teragen 10m /tera/in")]
    Teragen {
        /// The number of 100-byte records; the suffixes k, m, b and t are powers of 1,000
        #[arg(value_parser = parse_row_count)]
        rows: u64,
        /// The output directory
        #[arg(value_name = "OUT")]
        output: String,
        #[command(flatten)]
        options: Options,
    },
    /// Sort the output of teragen, with an output replication factor of 1
    #[command(after_help = "Example:\n  mini-dfs run terasort /tera/in /tera/out")]
    Terasort(JobArgs),
    /// Validate the output of terasort
    #[command(after_help = "Example:\n  mini-dfs run teravalidate /tera/out /tera/report")]
    Teravalidate(JobArgs),
}

/// The input paths, output path and options of a job.
#[derive(clap::Args)]
pub struct JobArgs {
    /// Files, directories or globs; local paths start with file://
    #[arg(value_name = "IN", required = true)]
    inputs: Vec<String>,
    /// The output directory
    #[arg(value_name = "OUT")]
    output: String,
    #[command(flatten)]
    options: Options,
}

/// The options of every built-in job.
#[derive(clap::Args)]
pub struct Options {
    /// Replace an existing output after the job succeeds
    #[arg(long)]
    overwrite: bool,
    /// The scheduling policy for map tasks
    #[arg(long, default_value = policy::DEFAULT, value_parser = PossibleValuesParser::new(policy::NAMES))]
    policy: String,
    /// The execution engine
    #[arg(long, value_enum, default_value_t)]
    engine: Engine,
    #[command(flatten)]
    target: Target,
}

impl BuiltIn {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let options = match &self {
            Self::Grep { options, .. } | Self::Teragen { options, .. } => options,
            Self::Wordcount(args) | Self::Sort { args, .. } => &args.options,
            Self::Terasort(args) | Self::Teravalidate(args) => &args.options,
        };
        if options.engine == Engine::Yarn {
            return self.run_on_yarn(&YarnClient::from_target(&options.target, options.overwrite)?);
        }
        self.run_embedded().map(|()| ExitCode::SUCCESS)
    }

    /// Runs the equivalent job from Hadoop's examples jar on `yarn`.
    fn run_on_yarn(&self, yarn: &YarnClient) -> anyhow::Result<ExitCode> {
        let qualify_paths = |JobArgs { inputs, output, .. }: &JobArgs| {
            [yarn.qualify_path_list(&inputs.join(",")), yarn.qualify_path(output)]
        };
        let (name, arguments) = match self {
            Self::Wordcount(JobArgs { inputs, output, .. }) => {
                let paths = inputs.iter().flat_map(|list| split_path_list(list)).chain([&**output]);
                ("wordcount", paths.map(|path| yarn.qualify_path(path)).collect())
            }
            Self::Grep { input, output, regex, group, .. } => {
                let [input, output] = [yarn.qualify_path_list(input), yarn.qualify_path(output)];
                ("grep", vec![input, output, regex.clone(), group.to_string()])
            }
            Self::Sort { args, binary } => {
                let settings = args.options.target.merge_settings();
                let reducer_count = settings.get_string("mapreduce.job.reduces").unwrap_or("1");
                ensure!(
                    settings.get_string(InputFormat::SETTING).is_none() && reducer_count == "1",
                    "sort --engine yarn requires mapreduce.job.reduces=1 and no {}",
                    InputFormat::SETTING
                );
                let [input, output] = qualify_paths(args);
                if !*binary {
                    // Hadoop has no example that sorts lines.
                    let options = "-D stream.map.output=keyonlytext -mapper cat -numReduceTasks 1";
                    let words = options.split(' ').chain(["-input", &input, "-output", &output]);
                    return yarn.run(Jar::Streaming, &words.map(str::to_owned).collect::<Vec<_>>());
                }
                ("sort", vec!["-r".into(), "1".into(), input, output])
            }
            Self::Teragen { rows, output, .. } => {
                ("teragen", vec![rows.to_string(), yarn.qualify_path(output)])
            }
            Self::Terasort(args) => ("terasort", qualify_paths(args).into()),
            Self::Teravalidate(args) => ("teravalidate", qualify_paths(args).into()),
        };
        yarn.run(Jar::Example(name), &arguments)
    }

    fn run_embedded(self) -> anyhow::Result<()> {
        match self {
            Self::Wordcount(args) => args.run(wordcount::job()),
            Self::Grep { input, output, regex, group, options } => {
                JobArgs { inputs: vec![input], output, options }
                    .run(grep::build_job(&regex, group)?)
            }
            Self::Sort { args, binary: true } => args.run(sort::build_binary_job()),
            Self::Sort { args, binary: false } => {
                let settings = args.options.target.merge_settings();
                let class_name = settings.get_string(InputFormat::SETTING);
                let format = class_name.and_then(InputFormat::from_class_name);
                let has_keys = format.is_some_and(InputFormat::has_keys);
                args.run(if has_keys { sort::build_key_job() } else { sort::build_line_job() })
            }
            Self::Teragen { rows, output, options } => {
                JobArgs { inputs: Vec::new(), output, options }.run(tera::build_teragen(rows))
            }
            Self::Terasort(args) => args.run(tera::build_terasort()),
            Self::Teravalidate(args) => args.run(tera::build_teravalidate()),
        }
    }
}

impl JobArgs {
    fn run<M, C, R>(self, job: Job<M, C, R>) -> anyhow::Result<()>
    where
        M: Mapper,
        C: Combiner<M::Key, M::Value>,
        R: Reducer<M::Key, M::Value>,
    {
        let Self { inputs, output, options } = self;
        let settings = options.target.merge_settings();
        let paths = JobPaths::connect(&options.target, &settings, &inputs, Some(&output))?;
        let job = paths.inputs.iter().fold(job, |job, input| job.input(input));
        let job = paths.output.iter().fold(job, |job, output| job.output(output));
        let job = job.overwrite(options.overwrite).settings(settings.clone());
        let job = job.policy(policy::create_policy(&options.policy, &policy::Options::default())?);

        let mut console = Console::new(interrupt::register_interrupt_flag()?);
        let result = job.run_observed(&paths.client, &mut console);
        let report = result.map_err(|error| paths.add_hint(&error))?;
        console.report_success(&report);
        print_diagnostic(format_args!("Output directory: {}", report.output));
        target::warn_unused_settings(&settings);
        Ok(())
    }
}

fn parse_row_count(text: &str) -> anyhow::Result<u64> {
    let digits = text.trim_end_matches(char::is_alphabetic);
    let exponent = match text[digits.len()..].to_ascii_lowercase().as_str() {
        "" => 0,
        "k" => 1,
        "m" => 2,
        "b" => 3,
        "t" => 4,
        suffix => bail!("invalid row count suffix {suffix:?}, expected k, m, b or t"),
    };
    Ok(digits.parse::<u64>()?.saturating_mul(1000u64.pow(exponent)))
}
