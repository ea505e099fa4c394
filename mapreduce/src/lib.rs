//! MapReduce jobs over HDFS, run in this process.
//!
//! A job is a [`Mapper`], and usually a [`Reducer`], assembled by [`Job`]. The source of
//! [`wordcount`] is a complete example.
//!
//! ```no_run
//! # fn run(client: &mini_dfs_client::Client) -> Result<(), mini_dfs_mapreduce::JobError> {
//! use mini_dfs_mapreduce::wordcount::{Sum, Tokenize};
//! use mini_dfs_mapreduce::{Counter, Job};
//!
//! let job = Job::new("word count", Tokenize).combiner(Sum).reducer(Sum);
//! let report = job.input("/books").output("/counts").run(client)?;
//! println!("{} distinct words", report.counters.get(Counter::ReduceOutputRecords));
//! # Ok(())
//! # }
//! ```
//!
//! [`scheduler`] does no I/O, and the simulator runs the same code.

mod api;
pub mod builtin;
mod cache;
pub mod codec;
mod combiner;
mod config;
mod file_changed;
mod files;
mod input;
mod java_class;
mod job;
mod memory;
mod output;
mod partitioner;
pub mod records;
mod scan;
pub mod sequence;
mod shuffle;
pub mod streaming;
mod task;
#[cfg(test)]
mod testing;
mod unsupported;
mod writable;

pub use api::{Context, Identity, Mapper, Reducer, TaskResult, Values};
pub use builtin::wordcount;
pub use combiner::{Combiner, NoCombiner};
pub use input::{InputError, InputFormat, compute_job_splits, is_hidden, split_path_list};
pub use job::{History, Job, JobError, Observer, Progress, parse_report};
pub use mini_dfs_history::{Attempt, Counter, Counters, Host, JobReport, Omissions, Split};
pub use mini_dfs_scheduler as scheduler;
pub use mini_dfs_scheduler::splits::MAX_SPLITS;
pub use output::OutputFormat;
pub use partitioner::{HashPartitioner, Partitioner};
pub use records::Line;
pub use task::TaskError;
pub use writable::{Binary, Class, Comparison, Key, Serde, Writable};
