//! WordCount, implemented on the public job API.

use crate::{Combiner, Context, Job, Line, Mapper, Reducer, TaskResult, Values, Writable};

/// Builds a job that counts each word. Words are bytes, so any ASCII-compatible encoding works.
pub fn job() -> Job<Tokenize, Sum, Sum> {
    Job::new("word count", Tokenize).combiner(Sum).reducer(Sum)
}

/// Emits each word with a count of one.
#[derive(Clone)]
pub struct Tokenize;

impl Mapper for Tokenize {
    type Key = [u8];
    type Value = u64;

    #[inline]
    fn map(&mut self, line: Line, context: &mut impl Context<[u8], u64>) -> TaskResult {
        for word in line.words() {
            context.emit(word, &1);
        }
        Ok(())
    }
}

/// Sums the counts of a key.
#[derive(Clone)]
pub struct Sum;

impl<K: ?Sized> Combiner<K, u64> for Sum {
    fn combine(&self, _word: &K, total: &mut u64, count: &u64) {
        *total += count;
    }
}

impl<K: Writable + ?Sized> Reducer<K, u64> for Sum {
    type Key = K;
    type Value = u64;

    const KEYS_ARE_INDEPENDENT: bool = true;

    #[inline]
    fn reduce(
        &mut self,
        word: &K,
        counts: Values<u64>,
        context: &mut impl Context<K, u64>,
    ) -> TaskResult {
        context.emit(word, &counts.sum());
        Ok(())
    }
}
