//! An inverted index: lists, for each word, the files that contain it.

mod common;

use std::collections::BTreeSet;

use mini_dfs::client::path;
use mini_dfs::mapreduce::{
    Combiner, Context, InputFormat, Job, Line, Mapper, Reducer, Serde, TaskResult, Values,
};

type Files = Serde<BTreeSet<String>>;

#[derive(Clone)]
struct Index;

impl Mapper for Index {
    type Key = [u8];
    type Value = Files;

    fn map(&mut self, line: Line, out: &mut impl Context<[u8], Files>) -> TaskResult {
        let split = out.split().ok_or("map task has no input split")?;
        let file = Serde([path::name(&split.path).to_owned()].into());
        line.words().for_each(|word| out.emit(word, &file));
        Ok(())
    }
}

impl Combiner<[u8], Files> for Index {
    fn combine(&self, _word: &[u8], merged: &mut Files, files: &Files) {
        merged.0.extend(files.0.iter().cloned());
    }
}

impl Reducer<[u8], Files> for Index {
    type Key = [u8];
    type Value = Files;

    const KEYS_ARE_INDEPENDENT: bool = true;

    fn reduce(
        &mut self,
        word: &[u8],
        files: Values<Files>,
        out: &mut impl Context<[u8], Files>,
    ) -> TaskResult {
        out.emit(word, &Serde(files.flat_map(|file_set| file_set.0).collect()));
        Ok(())
    }
}

fn create_job() -> Job<Index, Index, Index> {
    let job = Job::new("inverted index", Index).combiner(Index).reducer(Index);
    job.input_format(InputFormat::CombineText)
}

fn main() -> anyhow::Result<()> {
    common::run(create_job(), std::env::args().skip(1))
}

#[test]
fn index_lists_each_file_once() -> anyhow::Result<()> {
    let index = common::run_on_files(create_job(), &[("a", "x y x"), ("b", "y")])?;
    assert_eq!(index, "x\t[\"a\"]\ny\t[\"a\",\"b\"]\n");
    Ok(())
}
