//! `mini-dfs demo`: stores a file, computes its splits and runs WordCount, printing each step.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use anyhow::{Context, ensure};
use indicatif::{HumanBytes, HumanCount};
use mini_dfs::MiniCluster;
use mini_dfs::client::{BlockLocation, Client, CreateOptions};
use mini_dfs::mapreduce::scheduler::TaskKind;
use mini_dfs::mapreduce::{Attempt, Counter, JobReport, compute_job_splits, wordcount};

use super::console::Console;
use super::splits;
use crate::commands::format::format_table;
use crate::commands::stderr::print_diagnostic;
use crate::commands::target::{self, SettingOptions};
use crate::commands::{interrupt, progress};

const GENERATED_LINE_COUNT: u32 = 11_999_999;
const INPUT_PATH: &str = "/input";
const OUTPUT_PATH: &str = "/output";
const CHUNK_BYTES: usize = 1 << 20;
const TAIL_LINES: usize = 5;
const TAIL_BYTES: u64 = 4096;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  mini-dfs demo book.txt -D dfs.blocksize=64k")]
pub struct Demo {
    /// A text file [default: the lines "hello hongten 1" to "hello hongten 11999999", 253 MiB]
    file: Option<PathBuf>,
    #[command(flatten)]
    definitions: SettingOptions,
}

impl Demo {
    pub fn run(self) -> anyhow::Result<()> {
        let interrupt_flag = interrupt::register_interrupt_flag()?;
        let settings = self.definitions.to_settings();
        let cluster = MiniCluster::start()?;
        let client = Client::connect(cluster.endpoint(), &settings)?;
        let out = &mut io::stdout();

        let start_time = Instant::now();
        let input = match &self.file {
            Some(file) => store_file(&client, file, &interrupt_flag)
                .with_context(|| file.display().to_string())?,
            None => store_generated_input(&client, &interrupt_flag)?,
        };
        let blocks = client.block_locations(&input)?;
        let bytes = HumanBytes(blocks.iter().map(|block| block.length).sum());
        let elapsed_s = start_time.elapsed().as_secs_f64();
        writeln!(out, "1. Stored {input}, {bytes}, in {elapsed_s:.2} s. Blocks:\n")?;
        writeln!(out, "{}\n", format_block_table(&blocks))?;

        writeln!(out, "2. Computed the input splits, each with the hosts of its first block:\n")?;
        let input_splits = compute_job_splits(&client, &[INPUT_PATH.into()], &settings)?;
        writeln!(out, "{}\n", splits::format_split_table((0..).zip(&input_splits)))?;

        writeln!(out, "3. Running WordCount, each map in the free slot nearest its split:\n")?;
        let job = wordcount::job().input(INPUT_PATH).output(OUTPUT_PATH).settings(settings.clone());
        let report = job.run_observed(&client, &mut Console::new(interrupt_flag))?;
        writeln!(out, "\n{}\n", format_attempt_table(&report))?;
        print_result(out, &client, &report)?;
        print_diagnostic("\nTo browse your files and jobs in a web console, run `mini-dfs serve`.");
        target::warn_unused_settings(&settings);
        Ok(())
    }
}

fn store_file(client: &Client, file: &Path, interrupt_flag: &AtomicBool) -> anyhow::Result<String> {
    let source = File::open(file)?;
    let length = Some(source.metadata()?.len()).filter(|&length| length > 0);
    // Jobs skip hidden files and HDFS rejects colons. The suffix is kept, as it selects the codec.
    let name = file.file_name().unwrap_or_default().to_string_lossy().replace(':', "-");
    let path = format!("{INPUT_PATH}/{}", name.trim_start_matches(['_', '.']));
    let mut source = BufReader::with_capacity(CHUNK_BYTES, source);
    write_chunks(client, &path, length, interrupt_flag, |chunk| {
        chunk.extend_from_slice(source.fill_buf()?);
        source.consume(chunk.len());
        Ok(())
    })?;
    Ok(path)
}

fn store_generated_input(client: &Client, interrupt_flag: &AtomicBool) -> anyhow::Result<String> {
    let path = format!("{INPUT_PATH}/hello.txt");
    let mut numbers = 1..=GENERATED_LINE_COUNT;
    write_chunks(client, &path, None, interrupt_flag, |chunk| {
        while chunk.len() < CHUNK_BYTES
            && let Some(number) = numbers.next()
        {
            chunk.extend_from_slice(b"hello hongten ");
            chunk.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
            chunk.push(b'\n');
        }
        Ok(())
    })?;
    Ok(path)
}

/// Creates `path` and writes the chunks that `fill_chunk` produces, until it produces an empty one.
fn write_chunks(
    client: &Client,
    path: &str,
    length: Option<u64>,
    interrupt_flag: &AtomicBool,
    mut fill_chunk: impl FnMut(&mut Vec<u8>) -> io::Result<()>,
) -> anyhow::Result<()> {
    let mut file = client.create(path, &CreateOptions::default())?;
    let bar = progress::create_byte_bar(length);
    let mut chunk = Vec::new();
    loop {
        ensure!(!interrupt_flag.load(Ordering::Relaxed), "interrupted");
        chunk.clear();
        fill_chunk(&mut chunk)?;
        if chunk.is_empty() {
            return Ok(file.close()?);
        }
        file.write_all(&chunk)?;
        bar.inc(chunk.len() as u64);
    }
}

fn format_block_table(blocks: &[BlockLocation]) -> String {
    let format_row = |(index, block): (usize, &BlockLocation)| {
        let replicas = block.datanodes.iter().map(|node| format!("{}/{}", node.rack, node.name));
        let mut replicas: Vec<_> = replicas.collect();
        replicas.sort();
        [index.to_string(), block.offset.to_string(), block.length.to_string(), replicas.join(" ")]
    };
    let header = ["block", "start", "length", "replicas"];
    format_table(header, blocks.iter().enumerate().map(format_row))
}

fn format_attempt_table(report: &JobReport) -> String {
    let format_row = |attempt: &Attempt| {
        let (kind, record_count) = match attempt.kind {
            TaskKind::Map => ("map", Counter::MapInputRecords),
            TaskKind::Reduce => ("reduce", Counter::ReduceInputRecords),
        };
        [
            format!("{kind} {}", attempt.task),
            format!("{}/{}", attempt.host.rack, attempt.host.name),
            attempt.locality.map_or("-".to_owned(), |locality| locality.to_string()),
            attempt.counters.get(record_count).to_string(),
            format!("{:.2}", attempt.end_s - attempt.start_s),
        ]
    };
    let mut attempts: Vec<_> = report.attempts.iter().collect();
    attempts.sort_by_key(|attempt| (attempt.kind, attempt.task));
    let header = ["task", "host", "locality", "records in", "seconds"];
    format_table(header, attempts.into_iter().map(format_row))
}

fn print_result(out: &mut impl Write, client: &Client, report: &JobReport) -> anyhow::Result<()> {
    let part = client.list_status(OUTPUT_PATH)?.pop();
    let part = part.with_context(|| format!("job output has no part file in {OUTPUT_PATH}"))?;
    let [word_count, line_count] = [Counter::MapOutputRecords, Counter::MapInputRecords]
        .map(|counter| HumanCount(report.counters.get(counter)));
    let (seconds, path) = (report.elapsed_s, &part.path);
    let summary = format!("Counted {word_count} words in {line_count} lines in {seconds:.2} s");
    writeln!(out, "4. {summary}. Last lines of {path}:\n")?;

    let mut reader = client.open(path)?;
    let start = reader.seek(SeekFrom::Start(part.length.saturating_sub(TAIL_BYTES)))?;
    let mut tail = Vec::new();
    reader.read_to_end(&mut tail)?;
    let tail = String::from_utf8_lossy(&tail);
    let complete_lines: Vec<_> = tail.lines().skip(usize::from(start > 0)).collect();
    for line in &complete_lines[complete_lines.len().saturating_sub(TAIL_LINES)..] {
        writeln!(out, "{line}")?;
    }
    Ok(())
}
