//! Secondary sort: the three highest readings per station. Each line is a station name and a
//! number.
//!
//! The reading is part of the key, so the shuffle sorts the readings and the reducer stops early.

mod common;

use std::cmp::Reverse;

use mini_dfs::mapreduce::{
    Context, HashPartitioner, Job, Line, Mapper, NoCombiner, Partitioner, Reducer, TaskResult,
    Values,
};

type Reading = (String, Reverse<f64>);

#[derive(Clone)]
struct Highest(usize);

impl Mapper for Highest {
    type Key = Reading;
    type Value = f64;

    fn map(&mut self, line: Line, out: &mut impl Context<Reading, f64>) -> TaskResult {
        if let Some((station, number)) = str::from_utf8(&line)?.trim().rsplit_once([' ', '\t']) {
            let number = number.parse()?;
            out.emit(&(station.to_owned(), Reverse(number)), &number);
        }
        Ok(())
    }
}

impl Reducer<Reading, f64> for Highest {
    type Key = str;
    type Value = f64;

    fn reduce(
        &mut self,
        first_key: &Reading,
        numbers: Values<f64>,
        out: &mut impl Context<str, f64>,
    ) -> TaskResult {
        numbers.take(self.0).for_each(|number| out.emit(&first_key.0, &number));
        Ok(())
    }
}

fn create_job() -> Job<Highest, NoCombiner, Highest> {
    let by_station =
        |(station, _): &Reading, reducers| HashPartitioner.partition(station, reducers);
    let job = Job::new("highest readings", Highest(3)).reducer(Highest(3));
    job.partitioner(by_station).grouping(|a, b| a.0 == b.0)
}

fn main() -> anyhow::Result<()> {
    common::run(create_job(), std::env::args().skip(1))
}

#[test]
fn keeps_the_highest_of_each_station() -> anyhow::Result<()> {
    let highest = common::run_on_files(create_job(), &[("in", "b -2\nb 10\na 1\nb -11\nb 9.5\n")])?;
    assert_eq!(highest, "a\t1.0\nb\t10.0\nb\t9.5\nb\t-2.0\n");
    Ok(())
}
