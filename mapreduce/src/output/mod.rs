//! Serializes a task's records into its part file.

mod config;
mod writer;

pub use config::{OutputConfig, OutputFormat};
pub use writer::RecordWriter;
