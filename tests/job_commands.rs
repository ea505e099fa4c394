//! End-to-end tests of `demo_command`, `splits` and the built-in jobs through the command line.

#![allow(clippy::unwrap_used)]

mod common;

use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::process::Command;

use common::{BINARY, CommandOutput, assert_contains, build_command, run_command};
use mini_dfs::MiniCluster;
use mini_dfs::mapreduce::codec::Codec;
use serde_json::Value;
use tempfile::TempDir;

const MAX_SPLIT_SIZE: &str = "-Dmapreduce.input.fileinputformat.split.maxsize";
const INPUT_FORMAT: &str = "-Dmapreduce.job.inputformat.class";
const OUTPUT_FORMAT: &str = "-Dmapreduce.job.outputformat.class";
const COMPRESS: &str = "-Dmapreduce.output.fileoutputformat.compress";
const REDUCES: &str = "-Dmapreduce.job.reduces";

/// A temporary working directory and a cluster.
struct Fixture {
    directory: TempDir,
    cluster: MiniCluster,
}

impl Fixture {
    fn with_files(files: &[(&str, &[u8])]) -> Self {
        let fixture =
            Self { directory: TempDir::new().unwrap(), cluster: MiniCluster::start().unwrap() };
        files.iter().for_each(|(name, bytes)| fixture.write_file(name, bytes));
        fixture
    }

    fn local_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn write_file(&self, name: &str, bytes: &[u8]) {
        let path = self.local_path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn run_command(&self, line: &str) -> CommandOutput {
        let mut command = build_command(line);
        run_command(command.current_dir(&self.directory).env("MINI_DFS_FS", self.cluster.uri()))
    }

    /// Runs `line`, asserts that it succeeds, and returns stdout followed by stderr.
    #[track_caller]
    fn assert_succeeds(&self, line: &str) -> String {
        let output = self.run_command(line);
        let stderr = output.stderr.clone();
        output.expect_success() + &stderr
    }

    #[track_caller]
    fn assert_fails(&self, line: &str, expected_fragments: &[&str]) {
        let stderr = self.run_command(line).expect_failure();
        expected_fragments.iter().for_each(|fragment| assert_contains(&stderr, fragment));
    }

    /// Runs `job`, whose last argument is its input, and returns the contents of its part files.
    #[track_caller]
    fn run_and_read_parts(&self, job: &str) -> Vec<Vec<u8>> {
        self.assert_succeeds(&format!("run {job} file://out --overwrite"));
        let mut paths: Vec<_> = fs::read_dir(self.local_path("out"))
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        paths.sort();
        assert!(paths.remove(0).ends_with("_SUCCESS"));
        paths.iter().map(|path| fs::read(path).unwrap()).collect()
    }

    #[track_caller]
    fn run_and_read_text(&self, job: &str) -> String {
        String::from_utf8(self.run_and_read_parts(job).concat()).unwrap()
    }

    /// Returns the start offset and the length of each split.
    fn list_splits(&self, arguments: &str) -> Vec<(u64, u64)> {
        let splits: Vec<Value> =
            serde_json::from_str(&self.assert_succeeds(&format!("splits --json {arguments}")))
                .unwrap();
        splits
            .iter()
            .map(|split| (split["start"].as_u64().unwrap(), split["length"].as_u64().unwrap()))
            .collect()
    }
}

fn compress_to_vec(codec: Codec, uncompressed_bytes: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    codec.compress(&mut bytes, |encoder| encoder.write_all(uncompressed_bytes)).unwrap().unwrap();
    bytes
}

/// Returns `line_count` distinct lines in sorted order.
fn generate_lines(line_count: u32) -> String {
    (0..line_count).map(|number| format!("{number:06}\n")).collect()
}

#[test]
fn demo_prints_blocks_splits_tasks_and_result() {
    let fixture = Fixture::with_files(&[("_my: book", "zebra apple\n".repeat(100).as_bytes())]);
    let mut demo_command = Command::new(BINARY);
    demo_command.args(["demo", "_my: book", "-Ddfs.blocksize=512"]).current_dir(&fixture.directory);
    let stdout = run_command(&mut demo_command).stdout;
    assert_eq!(stdout.matches("node-local").count(), 3, "{stdout}");
    assert!(
        stdout.contains("200 words in 100 lines") && stdout.ends_with("apple\t100\nzebra\t100\n")
    );
    fixture.assert_fails("demo absent", &["absent", "No such file"]);
}

#[test]
fn job_reads_local_and_hdfs_inputs_together() {
    let fixture = Fixture::with_files(&[
        ("a", b"x\n"),
        ("d/b", b"x y\n"),
        ("d/.hidden", b"no\n"),
        ("c,1", b"z\n"),
    ]);
    fixture.assert_succeeds("put a /a");
    assert_eq!(
        fixture.run_and_read_text(r"wordcount /a,file://d file://c\,[0-9]"),
        "x\t2\ny\t1\nz\t1\n"
    );
    assert!(
        fixture.assert_succeeds("run wordcount file://a /counts").contains("Map input records=1")
    );
    assert_eq!(fixture.assert_succeeds("cat /counts/part-r-00000"), "x\t1\n");
    fixture.assert_fails("run wordcount /a /counts", &["already exists", "--overwrite"]);
    fixture.assert_fails("run wordcount a /other", &["does not exist", "file://a"]);
    fixture.assert_fails("run wordcount file:///dev/null /other", &["a pipe or a device"]);
}

#[test]
fn overwrite_rejects_inputs_and_paths_that_are_not_job_output() {
    let fixture = Fixture::with_files(&[("in", b"x\n"), ("work/thesis", b"years")]);
    fixture
        .assert_fails("run wordcount file://in file://work --overwrite", &["not a job's output"]);
    assert_eq!(fs::read(fixture.local_path("work/thesis")).unwrap(), b"years");
    fixture.assert_succeeds("put in work/thesis /");
    fixture.assert_fails("run wordcount /in /thesis --overwrite", &["not a job's output"]);
    fixture.assert_succeeds("run wordcount file://in file://out");
    std::os::unix::fs::symlink("out", fixture.local_path("link")).unwrap();
    fixture
        .assert_fails("run wordcount file://link file://out --overwrite", &["the job's own input"]);
}

#[test]
fn each_codec_round_trips_and_rejects_corrupt_input() {
    let (fixture, text) = (Fixture::with_files(&[]), generate_lines(300));
    for codec in Codec::ALL {
        let (name, compressed_bytes) =
            (format!("in{}", codec.suffix()), compress_to_vec(codec, text.as_bytes()));
        fixture.write_file(&name, &compressed_bytes);
        let parts = fixture.run_and_read_parts(&format!(
            "sort {COMPRESS}=true {COMPRESS}.codec={} file://{name}",
            codec.name()
        ));
        let mut sorted_text = String::new();
        codec
            .create_decoder(parts[0].as_slice())
            .unwrap()
            .read_to_string(&mut sorted_text)
            .unwrap();
        assert_eq!(sorted_text, text);
        assert!(fixture.local_path(&format!("out/part-r-00000{}", codec.suffix())).exists());

        for corrupt_data in [&compressed_bytes[..compressed_bytes.len() - 3], text.as_bytes()] {
            fixture.write_file(&name, corrupt_data);
            fixture.assert_fails(&format!("run sort file://{name} /out"), &[&name, codec.name()]);
        }
    }
    fixture.write_file("none.gz", b"");
    fixture.assert_fails("run sort file://none.gz /out", &["none.gz", "is truncated"]);
    fixture.write_file(
        "wide",
        &"привет, мир".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(),
    );
    fixture.assert_fails("run sort file://wide /out", &["UTF-16LE"]);
    fixture.write_file("plain.txt", &compress_to_vec(Codec::Gzip, b"x"));
    fixture.assert_fails("run sort file://plain.txt /out", &["plain.txt", "must end in .gz"]);
}

#[test]
fn bzip2_splits_read_each_line_once_and_detect_corruption() {
    // Block boundaries fall inside lines, and between CR and LF.
    let text = generate_lines(60).replace('\n', "\r\n");
    let compressed_bytes: Vec<u8> =
        text.as_bytes().chunks(29).flat_map(|chunk| compress_to_vec(Codec::Bzip2, chunk)).collect();
    let fixture = Fixture::with_files(&[("in.bz2", &compressed_bytes)]);
    for size in [9, 50, 131, 500] {
        assert_eq!(
            fixture.run_and_read_text(&format!("sort {MAX_SPLIT_SIZE}={size} file://in.bz2")),
            generate_lines(60),
            "{size}"
        );
    }
    for offset in (0..compressed_bytes.len()).step_by(97) {
        fixture.write_file(
            "in.bz2",
            &[&compressed_bytes[..offset], &[0; 9], &compressed_bytes[offset..]].concat(),
        );
        fixture.assert_fails(
            &format!("run sort {MAX_SPLIT_SIZE}=131 file://in.bz2 /out"),
            &["in.bz2", "bzip2"],
        );
    }
}

#[test]
fn sequence_file_output_is_readable_at_any_split_size() {
    let text = generate_lines(30_000);
    let fixture = Fixture::with_files(&[("in", text.as_bytes())]);
    for compression_type in ["NONE", "RECORD", "BLOCK"] {
        let compression_options =
            format!("{COMPRESS}=true {COMPRESS}.codec=snappy {COMPRESS}.type={compression_type}");
        fixture.assert_succeeds(&format!("run wordcount {OUTPUT_FORMAT}=SequenceFile {compression_options} file://in /{compression_type}"));
        let sorted_text = fixture.run_and_read_text(&format!(
            "sort {INPUT_FORMAT}=SequenceFileInputFormat {MAX_SPLIT_SIZE}=70k /{compression_type}"
        ));
        assert!(sorted_text == text.replace('\n', "\t1\n"), "{compression_type}");
    }
    fixture.assert_fails("run sort /NONE /out", &["/NONE/part-r-00000", "SequenceFileInputFormat"]);
    fixture.assert_fails(
        &format!("run sort {INPUT_FORMAT}=SequenceFile file://in /out"),
        &["not a SequenceFile"],
    );
    fixture.assert_fails("run sort --binary /NONE /out", &["Text cannot be read as"]);
}

#[test]
fn nline_splits_match_hadoop_offsets_and_cover_each_line_once() {
    let fixture = Fixture::with_files(&[("in", b"a\r\nbb\nc\nd\ne"), ("blank", b"\nx\n")]);
    let nline_options =
        format!("{INPUT_FORMAT}=NLine -Dmapreduce.input.lineinputformat.linespermap=2");
    assert_eq!(
        fixture.list_splits(&format!("{nline_options} file://in")),
        [(0, 5), (5, 4), (9, 1)]
    );
    assert_eq!(
        fixture.run_and_read_text(&format!("sort {nline_options} file://in")),
        "a\nbb\nc\nd\ne\n"
    );
    assert_eq!(
        fixture.run_and_read_text(&format!("sort {INPUT_FORMAT}=NLine file://blank")),
        "\nx\n"
    );
}

#[test]
fn small_files_are_combined_up_to_the_split_size() {
    let fixture =
        Fixture::with_files(&[("d/empty", b""), ("d/z.gz", &compress_to_vec(Codec::Gzip, b"z\n"))]);
    (0..20).for_each(|number| {
        fixture.write_file(&format!("d/{number}"), format!("{number:06}\n").as_bytes())
    });
    fixture.assert_succeeds("put d /d");
    for input in ["/d", "file://d"] {
        let job = format!("{INPUT_FORMAT}=CombineText {input}");
        assert_eq!(fixture.list_splits(&job).len(), 1);
        assert!(
            (4..=6).contains(&fixture.list_splits(&format!("{MAX_SPLIT_SIZE}=28 {job}")).len())
        );
        assert_eq!(
            fixture.run_and_read_text(&format!("sort {MAX_SPLIT_SIZE}=28 {job}")),
            generate_lines(20) + "z\n"
        );
    }
}

#[test]
fn sort_output_is_totally_ordered_and_balanced() {
    let shuffled_text: String =
        (0..3000).map(|number| format!("{:06}\n", number * 7 % 3000)).collect();
    let fixture = Fixture::with_files(&[
        ("in", shuffled_text.as_bytes()),
        ("pairs", b"b;2\na\nb;1;0\n"),
        ("none", b""),
    ]);
    let parts =
        fixture.run_and_read_parts(&format!("sort {REDUCES}=3 {MAX_SPLIT_SIZE}=5000 file://in"));
    assert_eq!(parts.concat(), generate_lines(3000).into_bytes());
    assert!(parts.iter().all(|part| part.len() == 7000));
    assert_eq!(fixture.run_and_read_parts(&format!("sort {REDUCES}=2 file://none")), [b""; 2]);
    let key_value_options = format!(
        "{INPUT_FORMAT}=KeyValueText -Dmapreduce.input.keyvaluelinerecordreader.key.value.separator=;"
    );
    assert_eq!(
        fixture.run_and_read_text(&format!("sort {key_value_options} file://pairs")),
        "a\t\nb\t2\nb\t1;0\n"
    );
}

#[test]
fn grep_orders_matches_by_descending_count() {
    let fixture = Fixture::with_files(&[
        ("log", b"user=b user=c\nuser=c x user=a\n"),
        ("latin", b"Jos\xe9e\n"),
    ]);
    fixture.assert_succeeds(r"run grep file://latin file://names \S+");
    assert_eq!(fs::read(fixture.local_path("names/part-r-00000")).unwrap(), b"1\tJos\xe9e\n");
    fixture.assert_succeeds(&format!(r"run grep {REDUCES}=3 file://log /users user=(\w+) 1"));
    assert_eq!(fixture.assert_succeeds("cat /users/*"), "2\tc\n1\ta\n1\tb\n");
    fixture.assert_fails("run grep file://log /out a(", &["unclosed group"]);
    fixture.assert_fails("run grep file://log /out a 1", &["no capture group 1"]);
    fixture.assert_fails("run grep /users /users a --overwrite", &["the job's own input"]);
}

#[test]
fn terasort_preserves_records_and_teravalidate_detects_misordering() {
    let fixture = Fixture::with_files(&[("short", b"not a record")]);
    let log = fixture.assert_succeeds("run teragen 2k /rows -Dmapreduce.job.maps=3");
    let checksum: u64 =
        log.split("CHECKSUM=").nth(1).unwrap().lines().next().unwrap().parse().unwrap();
    fixture
        .assert_succeeds(&format!("run terasort {REDUCES}=3 {MAX_SPLIT_SIZE}=7777 /rows /sorted"));
    assert_eq!(
        fixture.run_and_read_text("teravalidate /sorted"),
        format!("checksum\t{checksum:x}\n")
    );
    assert!(
        fixture.run_and_read_text("teravalidate /rows").contains("error\tmisorder in part-m-00000")
    );
    fixture.assert_succeeds("mv /sorted/part-r-00000 /sorted/part-r-00009");
    assert!(
        fixture.run_and_read_text("teravalidate /sorted").contains("error\tbad key partitioning")
    );
    fixture.assert_fails("run terasort file://short /out", &["short", "not a multiple of 100"]);
}
