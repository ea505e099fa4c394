//! A reduce-side join of orders and customers. Each input line is a customer ID, a tab and text.
//!
//! Customer files have names that start with `customers`. The key's tag sorts a customer before
//! their orders, so the reducer holds only one name in memory, for any number of orders.

mod common;

use mini_dfs::client::path;
use mini_dfs::mapreduce::{
    Context, HashPartitioner, InputFormat, Job, Line, Mapper, NoCombiner, Partitioner, Reducer,
    TaskResult, Values,
};

/// A customer ID, and a tag for the record's source: `CUSTOMER` or `ORDER`.
type TaggedKey = (Vec<u8>, i32);
const CUSTOMER: i32 = 0;
const ORDER: i32 = 1;

#[derive(Clone)]
struct Join;

impl Mapper for Join {
    type Key = TaggedKey;
    type Value = [u8];

    fn map(&mut self, line: Line, out: &mut impl Context<TaggedKey, [u8]>) -> TaskResult {
        let is_customer =
            out.split().is_some_and(|split| path::name(&split.path).starts_with("customers"));
        let id = line.key().unwrap_or_default().to_vec();
        out.emit(&(id, if is_customer { CUSTOMER } else { ORDER }), &line);
        Ok(())
    }
}

impl Reducer<TaggedKey, [u8]> for Join {
    type Key = [u8];
    type Value = [u8];

    fn reduce(
        &mut self,
        _: &TaggedKey,
        mut records: Values<[u8]>,
        out: &mut impl Context<[u8], [u8]>,
    ) -> TaskResult {
        let mut customer = None;
        while let Some((key, text)) = records.next_with_key::<TaggedKey>() {
            match (key.1, &customer) {
                (CUSTOMER, _) => customer = Some(text.into_owned()),
                (_, Some(name)) => out.emit(name, &text),
                (_, None) => out.count("Join", "Orders with no customer", 1),
            }
        }
        Ok(())
    }
}

fn create_job() -> Job<Join, NoCombiner, Join> {
    Job::new("join", Join)
        .input_format(InputFormat::KeyValueText)
        .partitioner(|key: &TaggedKey, reducers| HashPartitioner.partition(&key.0, reducers))
        .grouping(|a, b| a.0 == b.0)
        .reducer(Join)
}

fn main() -> anyhow::Result<()> {
    common::run(create_job(), std::env::args().skip(1))
}

#[test]
fn join_pairs_each_order_with_its_customer() -> anyhow::Result<()> {
    let orders = ("orders", "2\tink\n1\tpens\n3\tlost\n2\tpaper\n");
    let joined =
        common::run_on_files(create_job(), &[orders, ("customers", "1\tschool\n2\tlibrary\n")])?;
    assert_eq!(joined, "school\tpens\nlibrary\tink\nlibrary\tpaper\n");
    Ok(())
}
