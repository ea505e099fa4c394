//! SequenceFile input in streaming jobs. `tests/interop/jobs` covers every `Writable` class.

use mini_dfs::mapreduce::{
    Binary, Context, Job, Key, Line, Mapper, OutputFormat, TaskResult, Writable,
};

use crate::Fixture;

/// A mapper that emits fixed records for each input line.
#[derive(Clone)]
struct ConstantMapper<K, V>(Vec<(K, V)>);

impl<K, V> Mapper for ConstantMapper<K, V>
where
    K: Key + Clone + Send + Sync,
    V: Writable + Clone + Send + Sync,
{
    type Key = K;
    type Value = V;

    fn map(&mut self, _: Line, out: &mut impl Context<K, V>) -> TaskResult {
        self.0.iter().for_each(|(key, value)| out.emit(key, value));
        Ok(())
    }
}

/// Creates a fixture whose `/in` contains one SequenceFile.
fn create_fixture(mapper: impl Mapper) -> Fixture {
    let fixture = Fixture::with_input("one line\n");
    fixture.client.rename("/in", "/line", false).unwrap();
    let job = Job::new("records", mapper).reducers(0).output_format(OutputFormat::SequenceFile);
    job.input("/line").output("/in").run(&fixture.client).unwrap();
    fixture
}

#[test]
fn command_receives_raw_bytes_of_bytes_writable() {
    let fixture = create_fixture(ConstantMapper(vec![(Binary(b"k".into()), Binary(b"ab".into()))]));
    for (options, expected) in [
        ("SequenceFileInputFormat -mapper cat", "k\tab\n"),
        ("SequenceFileInputFormat -reducer cat", "k\tab\n"),
        ("SequenceFileInputFormat -reducer NONE", "6b\t61 62\n"),
        ("SequenceFileAsTextInputFormat -mapper cat", "6b\t61 62\n"),
    ] {
        fixture.run_streaming(&format!("-inputformat {options}"), 0, &[]);
        assert_eq!(fixture.read_output(), expected, "{options}");
    }
    let format_options =
        "-inputformat SequenceFileInputFormat -outputformat SequenceFileOutputFormat";
    fixture.run_streaming(
        format_options,
        5,
        &["cannot be written to a SequenceFile without a mapper"],
    );
}

#[test]
fn identity_job_sorts_integer_keys_numerically_and_omits_null_values() {
    let fixture = create_fixture(ConstantMapper(vec![(10i64, ()), (-1, ()), (9, ())]));
    fixture.run_streaming("-inputformat SequenceFileInputFormat", 0, &[]);
    assert_eq!(fixture.read_output(), "-1\n9\n10\n");
}
