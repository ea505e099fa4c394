//! Runs jobs through the Rust API on a `MiniCluster`.
#![allow(clippy::unwrap_used)]

mod chains;
mod changed_input;
#[path = "../common/mod.rs"]
mod common;
#[cfg(target_os = "linux")]
mod durability;
mod formats;
mod input;
mod keys;
mod output;
mod overwrite;
mod progress;
mod tasks;

use mini_dfs::MiniCluster;
use mini_dfs::client::{Client, CreateOptions};
use mini_dfs::mapreduce::scheduler::{Policy, Round};
use mini_dfs::mapreduce::wordcount::{self, Sum, Tokenize};
use mini_dfs::mapreduce::{Context, Job, Line, Mapper, TaskResult};

const MAX_SPLIT_KEY: &str = "mapreduce.input.fileinputformat.split.maxsize";
const REDUCES_KEY: &str = "mapreduce.job.reduces";

struct TestFileSystem {
    cluster: MiniCluster,
    client: Client,
}

impl TestFileSystem {
    fn with_files(files: &[(&str, &[u8])]) -> Self {
        let cluster = MiniCluster::start().unwrap();
        let fs = Self { client: cluster.client().unwrap(), cluster };
        files.iter().for_each(|(path, bytes)| fs.write_file(path, bytes, None));
        fs
    }

    fn write_file(&self, path: &str, bytes: &[u8], block_size: Option<u64>) {
        let options = CreateOptions { block_size, overwrite: true, ..CreateOptions::default() };
        common::write_file_with(&self.client, path, bytes, &options);
    }

    fn read_file(&self, path: &str) -> Vec<u8> {
        common::read_file(&self.client, path)
    }

    fn read_text(&self, path: &str) -> String {
        common::read_text(&self.client, path)
    }

    fn list_names(&self, directory: &str) -> Vec<String> {
        common::list_names(&self.client, directory)
    }

    #[track_caller]
    fn assert_root_entries_and_empty_staging(&self, names: &[&str]) {
        assert_eq!(self.list_names("/"), names);
        assert_eq!(self.list_names(&common::get_staging_directory(&self.client)), [""; 0]);
    }
}

fn build_wordcount_job(input: &str) -> Job<Tokenize, Sum, Sum> {
    wordcount::job().input(input).output("/out")
}

fn generate_lines(line_count: u32) -> Vec<u8> {
    (0..line_count).flat_map(|line| format!("word {line:06}\n").into_bytes()).collect()
}

/// Emits each line as a key, and then calls a closure with it.
#[derive(Clone)]
struct ClosureMapper<F>(F);

impl<F: Fn(&[u8]) -> TaskResult + Clone + Sync> Mapper for ClosureMapper<F> {
    type Key = [u8];
    type Value = ();

    fn map(&mut self, line: Line, context: &mut impl Context<[u8], ()>) -> TaskResult {
        context.emit(&line, &());
        context.count("Lines", "seen", 1);
        self.0(&line)
    }
}

fn build_closure_job(
    on_line: impl Fn(&[u8]) -> TaskResult + Clone + Sync,
) -> Job<impl Mapper<Key = [u8]>> {
    Job::new("test", ClosureMapper(on_line)).input("/in").output("/out")
}

/// A policy that never launches a task.
struct IdlePolicy;

impl Policy for IdlePolicy {
    fn assign(&mut self, _: &mut Round<'_>) {}
}
