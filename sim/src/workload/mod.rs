//! The jobs of a run, and their sources: the built-in mix, listed jobs, traces and job histories.

mod history;
mod job;
mod mix;
mod rumen;
mod source;
mod swim;
mod trace;

pub use job::{Input, Job};
pub use source::Workload;
pub use trace::{Trace, TraceError};
