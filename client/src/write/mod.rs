//! Writes files.
//!
//! A [`FileWriter`] buffers bytes into packets. A [`streamer::DataStreamer`] makes every decision
//! about blocks, pipelines and recovery without I/O, and `connection` executes its actions.

mod connection;
mod file;
mod leases;
mod open;
mod pipeline;
pub mod streamer;
mod writer;

pub use open::CreateOptions;
pub use writer::FileWriter;
