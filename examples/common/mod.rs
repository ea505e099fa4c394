//! Runs an example's job on local files: `cargo run --release --example NAME -- IN... OUT`.

use anyhow::Context;
use mini_dfs::MiniCluster;
use mini_dfs::mapreduce::{Combiner, Job, Mapper, Reducer};

pub fn run<M, C, R>(
    job: Job<M, C, R>,
    paths: impl IntoIterator<Item = String>,
) -> anyhow::Result<()>
where
    M: Mapper,
    C: Combiner<M::Key, M::Value>,
    R: Reducer<M::Key, M::Value>,
{
    let paths: Vec<_> = paths.into_iter().map(|path| format!("file://{path}")).collect();
    let (output, inputs) = paths.split_last().context("got no arguments, expected IN... OUT")?;
    let job = inputs.iter().fold(job, |job, input| job.input(input)).output(output);
    let cluster = MiniCluster::start()?;
    eprintln!("{}", job.run(&cluster.client()?)?.counters);
    Ok(())
}

/// Runs `job` on `files`, given as `(name, contents)`, and returns its first part file.
#[cfg(test)]
pub fn run_on_files<M, C, R>(job: Job<M, C, R>, files: &[(&str, &str)]) -> anyhow::Result<String>
where
    M: Mapper,
    C: Combiner<M::Key, M::Value>,
    R: Reducer<M::Key, M::Value>,
{
    let directory = tempfile::tempdir()?;
    let path = |name: &str| directory.path().join(name).display().to_string();
    files.iter().try_for_each(|(name, text)| std::fs::write(path(name), text))?;
    run(job, files.iter().map(|(name, _)| path(name)).chain([path("out")]))?;
    Ok(std::fs::read_to_string(path("out/part-r-00000"))?)
}
