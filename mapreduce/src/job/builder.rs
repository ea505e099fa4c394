//! The builder of a typed job.

use std::cmp::Ordering;
use std::sync::Arc;

use mini_dfs_client::Client;
use mini_dfs_config::Settings;
use mini_dfs_history::JobReport;
use mini_dfs_scheduler::Policy;

use super::chain::{Chain, SettingPriority};
use super::error::JobError;
use super::observer::Observer;
use super::submit::Submission;
use super::typed_code::{ShuffleRules, TypedCode};
use crate::api::{Identity, Mapper, Reducer};
use crate::combiner::{Combiner, NoCombiner};
use crate::input::InputFormat;
use crate::output::OutputFormat;
use crate::partitioner::{HashPartitioner, Partitioner};
use crate::shuffle::SortComparator;
use crate::writable::{Key, Writable};

/// A MapReduce job, configured by its builder methods and then [run](Self::run).
#[must_use = "a job does nothing until it is run"]
pub struct Job<M: Mapper, C = NoCombiner, R = Identity> {
    code: TypedCode<M, C, R>,
    submission: Submission,
}

impl<M: Mapper> Job<M> {
    /// Creates a job with no combiner, the [`Identity`] reducer and the [`HashPartitioner`].
    pub fn new(name: &str, mapper: M) -> Self {
        let shuffle_rules = ShuffleRules {
            partitioner: Box::new(HashPartitioner),
            total_order: false,
            comparator: M::Key::ORDER.map(|compare_keys| Arc::new(compare_keys) as SortComparator),
            grouping: None,
        };
        let code = TypedCode { mapper, combiner: None, reducer: Identity, shuffle_rules };
        Self { code, submission: Submission::new(Chain::new(name)) }
    }
}

impl<M: Mapper, C, R> Job<M, C, R> {
    /// Sets the combiner.
    pub fn combiner<T: Combiner<M::Key, M::Value>>(self, combiner: T) -> Job<M, T, R> {
        let TypedCode { mapper, reducer, shuffle_rules, .. } = self.code;
        let code = TypedCode { mapper, combiner: Some(combiner), reducer, shuffle_rules };
        Job { code, submission: self.submission }
    }

    /// Sets the reducer.
    pub fn reducer<T: Reducer<M::Key, M::Value>>(self, reducer: T) -> Job<M, C, T> {
        let TypedCode { mapper, combiner, shuffle_rules, .. } = self.code;
        let code = TypedCode { mapper, combiner, reducer, shuffle_rules };
        Job { code, submission: self.submission }
    }

    /// Sets the partitioner.
    pub fn partitioner(mut self, partitioner: impl Partitioner<M::Key> + 'static) -> Self {
        self.code.shuffle_rules.partitioner = Box::new(partitioner);
        self.code.shuffle_rules.total_order = false;
        self
    }

    /// Partitions keys by range, so that the concatenated part files are totally ordered.
    ///
    /// The split points are sampled by running the mapper on the start of up to ten splits. The
    /// keys of one [`grouping`](Self::grouping) go to the same partition.
    pub fn total_order(mut self) -> Self {
        self.code.shuffle_rules.total_order = true;
        self
    }

    /// Sorts keys by `compare`, which must be a total order. Equal keys go to one call of the
    /// reducer.
    ///
    /// A key type whose own order is the required one, such as a tuple with a
    /// [`Reverse`](std::cmp::Reverse) field, sorts several times faster.
    pub fn sort_order(
        mut self,
        compare: impl Fn(&M::Key, &M::Key) -> Ordering + Send + Sync + 'static,
    ) -> Self {
        let comparator = move |a: &[u8], b: &[u8]| compare(&M::Key::decode(a), &M::Key::decode(b));
        self.code.shuffle_rules.comparator = Some(Arc::new(comparator));
        self
    }

    /// Passes adjacent keys for which `is_same_group` holds to one call of the reducer, for a
    /// secondary sort. The partitioner must send them to the same partition.
    pub fn grouping(
        mut self,
        is_same_group: impl Fn(&M::Key, &M::Key) -> bool + Send + Sync + 'static,
    ) -> Self {
        let grouping =
            move |a: &[u8], b: &[u8]| is_same_group(&M::Key::decode(a), &M::Key::decode(b));
        self.code.shuffle_rules.grouping = Some(Arc::new(grouping));
        self
    }

    /// Sets the number of reduce tasks. With 0, map output is written directly to the part files.
    pub fn reducers(self, reducer_count: u32) -> Self {
        self.set("mapreduce.job.reduces", reducer_count)
    }

    /// Sets the input format.
    pub fn input_format(self, format: InputFormat) -> Self {
        self.set(InputFormat::SETTING, format!("{format:?}InputFormat"))
    }

    /// Sets the output format.
    pub fn output_format(self, format: OutputFormat) -> Self {
        self.set(OutputFormat::SETTING, format!("{format:?}OutputFormat"))
    }

    /// Loads the file at `path` into memory once, for
    /// [`Context::side_file`](crate::Context::side_file).
    pub fn side_file(mut self, path: &str) -> Self {
        self.submission.chain.add_side_file(path);
        self
    }

    /// Adds an input: a file, a directory, a glob, or a comma-separated list of them. A local path
    /// starts with `file://`.
    pub fn input(mut self, path: &str) -> Self {
        self.submission.inputs.push(path.to_owned());
        self
    }

    /// Sets the output directory, which appears atomically when the job succeeds.
    pub fn output(mut self, path: &str) -> Self {
        self.submission.output = Some(path.to_owned());
        self
    }

    /// Lets the output replace an earlier job's output at its path, once the job has succeeded.
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.submission.overwrite = overwrite;
        self
    }

    /// Adds the user's `settings`, which [`set`](Self::set) overrides. Settings for writing files,
    /// such as `dfs.replication`, come from the client instead.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.submission.chain.apply_settings(SettingPriority::User, &settings);
        self
    }

    /// Sets one setting, such as `mapreduce.job.reduces`.
    pub fn set(mut self, key: &str, value: impl ToString) -> Self {
        let settings = Settings::from_iter([(key, value)]);
        self.submission.chain.apply_settings(SettingPriority::Fixed, &settings);
        self
    }

    /// Sets one setting, unless [`settings`](Self::settings) contains `key`.
    pub fn set_default(mut self, key: &str, value: impl ToString) -> Self {
        let settings = Settings::from_iter([(key, value)]);
        self.submission.chain.apply_settings(SettingPriority::Default, &settings);
        self
    }

    /// Sets the policy that assigns map tasks to hosts. The default is `locality-first`.
    pub fn policy(mut self, policy: Box<dyn Policy>) -> Self {
        self.submission.chain.set_policy(policy);
        self
    }
}

impl<M: Mapper, C: Combiner<M::Key, M::Value>, R: Reducer<M::Key, M::Value>> Job<M, C, R> {
    /// Chains two jobs into one. `next_job` reads this job's records with
    /// [`Line::pair`](crate::Line::pair).
    ///
    /// The chain has this job's inputs, and `next_job`'s output and report. Each job keeps its
    /// existing settings. Settings added to the chain later apply to every job, except that the
    /// policy and the input settings apply only to the first job, and the output settings only to
    /// the last.
    pub fn then<M2: Mapper, C2, R2>(self, mut next_job: Job<M2, C2, R2>) -> Job<M2, C2, R2>
    where
        Self: 'static,
    {
        next_job.submission.inputs = self.submission.inputs;
        next_job.submission.chain.prepend(self.submission.chain, Box::new(self.code));
        next_job
    }

    /// Runs the job in this process, on the files of `client`'s cluster, and waits for it to
    /// finish.
    pub fn run(self, client: &Client) -> Result<JobReport, JobError> {
        self.run_observed(client, &mut ())
    }

    /// Like [`run`](Self::run), but reports events to `observer`.
    pub fn run_observed(
        mut self,
        client: &Client,
        observer: &mut dyn Observer,
    ) -> Result<JobReport, JobError> {
        self.submission.run(&mut self.code, client, observer)
    }
}
