//! The jobs of `mini-dfs run`. They use only the public API, so they also serve as examples.

pub mod grep;
pub mod sort;
pub mod tera;
pub mod wordcount;
