//! Partitioning, sort order and grouping of keys.

use std::sync::atomic::{AtomicU32, Ordering};

use mini_dfs::mapreduce::{Context, Job, Line, Mapper, Partitioner, Serde, TaskResult};

use crate::{MAX_SPLIT_KEY, REDUCES_KEY, TestFileSystem, build_closure_job, build_wordcount_job};

struct LengthPartitioner;

impl Partitioner<[u8]> for LengthPartitioner {
    fn partition(&self, word: &[u8], _: u32) -> u32 {
        word.len() as u32 - 1
    }
}

#[test]
fn partitioner_selects_part_file_and_out_of_range_partition_fails() {
    let fs = TestFileSystem::with_files(&[("/in", b"ccc a b")]);
    let build_job = |reducers| {
        build_wordcount_job("/in").partitioner(LengthPartitioner).set(REDUCES_KEY, reducers)
    };
    let error = build_job(2).run(&fs.client).unwrap_err().to_string();
    assert!(error.contains("the partitioner returned partition 2, expected 0 to 1"), "{error}");
    build_job(3).run(&fs.client).unwrap();
    assert_eq!(read_parts(&fs, 3), ["a\t1\nb\t1\n", "", "ccc\t1\n"]);
}

/// Emits each line's length and the line, unless the side file lists it.
#[derive(Clone)]
struct StopListMapper;

impl Mapper for StopListMapper {
    type Key = Serde<(u32, String)>;
    type Value = ();

    fn map(&mut self, line: Line, context: &mut impl Context<Self::Key, ()>) -> TaskResult {
        let stop_list = context.side_file("/list").ok_or("no side file")?;
        if !stop_list.split(|&byte| byte == b'\n').any(|entry| entry == &*line) {
            context.emit(&Serde((line.len() as u32, String::from_utf8(line.to_vec())?)), &());
        }
        Ok(())
    }
}

#[test]
fn serde_keys_sort_by_ord_and_tasks_read_side_files() {
    let long_line = "a".repeat(256);
    let fs = TestFileSystem::with_files(&[
        ("/in", format!("{long_line}\nskip\n{}\nb\n", &long_line[..129]).as_bytes()),
        ("/list", b"skip"),
    ]);
    let build_job = || {
        Job::new("by length", StopListMapper).input("/in").output("/out").set(MAX_SPLIT_KEY, 100)
    };
    let error = build_job().side_file("/absent").run(&fs.client).unwrap_err();
    assert!(error.to_string().contains("/absent"), "{error}");
    build_job().side_file("/list").run(&fs.client).unwrap();
    let expected = format!("[1,\"b\"]\n[129,\"{}\"]\n[256,\"{long_line}\"]\n", &long_line[..129]);
    assert_eq!(fs.read_text("/out/part-r-00000"), expected);
}

#[test]
fn sort_order_determines_groups_and_partition_ranges() {
    let fs = TestFileSystem::with_files(&[("/in", b"b A\nc B\na C\nd b\n")]);
    let job = build_wordcount_job("/in")
        .sort_order(|a, b| b.to_ascii_lowercase().cmp(&a.to_ascii_lowercase()));
    job.total_order().reducers(2).set(MAX_SPLIT_KEY, 4).run(&fs.client).unwrap();
    assert_eq!(read_parts(&fs, 2), ["d\t1\nc\t2\n", "b\t3\nA\t2\n"]);
}

fn read_parts(fs: &TestFileSystem, part_count: u32) -> Vec<String> {
    (0..part_count).map(|index| fs.read_text(&format!("/out/part-r-{index:05}"))).collect()
}

#[test]
fn total_order_accepts_empty_input_and_fewer_keys_than_reducers() {
    let fs =
        TestFileSystem::with_files(&[("/none/_hidden", b""), ("/empty", b""), ("/two", b"b a")]);
    for (input, expected) in [("/none", ""), ("/empty", ""), ("/two", "a\t1\nb\t1\n")] {
        build_wordcount_job(input)
            .total_order()
            .reducers(5)
            .overwrite(true)
            .run(&fs.client)
            .unwrap();
        assert_eq!(read_parts(&fs, 5).concat(), expected);
    }
}

#[test]
fn sampling_panic_is_retried_then_fails_job() {
    let fs = TestFileSystem::with_files(&[("/in", b"b\na\n")]);
    let error = build_closure_job(|_| panic!("always")).total_order().reducers(2).run(&fs.client);
    assert_eq!(error.unwrap_err().to_string(), "sampling the keys failed: panicked: always");
    let panicking_job =
        build_wordcount_job("/in").sort_order(|_, _| panic!("no order")).total_order();
    let error = panicking_job.reducers(2).run(&fs.client);
    assert_eq!(error.unwrap_err().to_string(), "sampling the keys failed: panicked: no order");
    fs.assert_root_entries_and_empty_staging(&["in", "tmp"]);

    let call_count = AtomicU32::new(0);
    let flaky_job = build_closure_job(|_| match call_count.fetch_add(1, Ordering::Relaxed) {
        1 => panic!("once"),
        _ => Ok(()),
    });
    flaky_job.total_order().reducers(2).run(&fs.client).unwrap();
    assert_eq!(read_parts(&fs, 2), ["a\n", "b\n"]);
}

#[test]
fn total_order_keeps_each_group_in_one_partition() {
    let fs = TestFileSystem::with_files(&[("/in", b"a1 b1 b2 b3 b4 c1")]);
    let job = build_wordcount_job("/in").grouping(|a, b| a[0] == b[0]).total_order().reducers(2);
    job.run(&fs.client).unwrap();
    assert_eq!(read_parts(&fs, 2), ["a1\t1\n", "b1\t4\nc1\t1\n"]);
}

#[test]
fn identity_reducer_preserves_each_records_key() {
    let fs = TestFileSystem::with_files(&[("/in", b"a2\nA1\na1\n")]);
    build_closure_job(|_| Ok(())).grouping(|a, b| a[0] == b[0]).run(&fs.client).unwrap();
    assert_eq!(read_parts(&fs, 1), ["A1\na1\na2\n"]);
    let compare_ignoring_case =
        |a: &[u8], b: &[u8]| a.to_ascii_lowercase().cmp(&b.to_ascii_lowercase());
    build_closure_job(|_| Ok(()))
        .sort_order(compare_ignoring_case)
        .overwrite(true)
        .run(&fs.client)
        .unwrap();
    assert_eq!(read_parts(&fs, 1), ["A1\na1\na2\n"]);
}
