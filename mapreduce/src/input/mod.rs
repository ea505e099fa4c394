//! A job's input: lists its files by Hadoop's rules, divides them into splits, and reads those.

mod config;
mod error;
mod find;
mod map_input;
mod plan;
mod reader;
mod version;

pub use config::{InputConfig, InputFormat, read_bytes};
pub use error::InputError;
pub use find::{InputFile, find_files, is_hidden, split_path_list, verify_unchanged};
pub use map_input::MapInput;
pub use plan::{compute_job_splits, compute_map_inputs};
pub use reader::RecordReader;
pub use version::LocalReader;
