//! WordCount using only the public API. It is as fast as `mini-dfs run wordcount`.

mod common;

use mini_dfs::mapreduce::{Combiner, Context, Job, Line, Mapper, Reducer, TaskResult, Values};

#[derive(Clone)]
struct Words;

impl Mapper for Words {
    type Key = [u8];
    type Value = u64;

    fn map(&mut self, line: Line, out: &mut impl Context<[u8], u64>) -> TaskResult {
        for word in line.words() {
            out.emit(word, &1);
        }
        Ok(())
    }
}

#[derive(Clone)]
struct Add;

impl Combiner<[u8], u64> for Add {
    fn combine(&self, _word: &[u8], total: &mut u64, count: &u64) {
        *total += count;
    }
}

impl Reducer<[u8], u64> for Add {
    type Key = [u8];
    type Value = u64;

    const KEYS_ARE_INDEPENDENT: bool = true;

    fn reduce(
        &mut self,
        word: &[u8],
        counts: Values<u64>,
        out: &mut impl Context<[u8], u64>,
    ) -> TaskResult {
        out.emit(word, &counts.sum());
        Ok(())
    }
}

fn create_job() -> Job<Words, Add, Add> {
    Job::new("my word count", Words).combiner(Add).reducer(Add)
}

fn main() -> anyhow::Result<()> {
    common::run(create_job(), std::env::args().skip(1))
}

#[test]
fn counts_each_word() -> anyhow::Result<()> {
    assert_eq!(
        common::run_on_files(create_job(), &[("in", "to be\tor\nto")])?,
        "be\t1\nor\t1\nto\t2\n"
    );
    Ok(())
}
