//! Job submission, execution and commit.
//!
//! `builder` configures a job, `submit` stages it, `driver` runs its attempts through a
//! `tasks::TaskCode`, and `committer` commits its output.

mod builder;
pub(crate) mod chain;
mod cleanup;
mod committer;
mod driver;
mod error;
mod history;
mod hosts;
mod local_directory;
mod observer;
mod retention;
pub(crate) mod staged_job;
mod staging;
pub(crate) mod submit;
pub(crate) mod tasks;
mod total_order;
mod typed_code;

pub use builder::Job;
pub use error::JobError;
pub use history::{History, parse_report};
pub use observer::{Observer, Progress};
