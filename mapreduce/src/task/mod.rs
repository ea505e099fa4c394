//! One attempt of a map or reduce task: runs user code between its input and its output.

mod context;
mod error;
pub mod input;
pub mod map;
mod monitor;
mod ordered_writer;
pub mod reduce;

pub use context::Sink;
pub use error::{CommandError, Result, TaskError, catch_panic};
pub use monitor::Monitor;
