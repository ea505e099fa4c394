//! The subcommands, and the modules that they share.

pub mod cluster;
mod descriptors;
pub mod format;
pub mod fsck;
pub mod hadoop;
mod interrupt;
pub mod jobs;
pub mod parser;
mod progress;
pub mod serve;
pub mod shell;
pub mod sim;
mod site;
pub mod stderr;
mod target;
mod uri;
mod values;
