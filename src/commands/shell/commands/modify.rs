//! `appendToFile`, `truncate`, `concat` and `setrep`: commands that modify a file's blocks.

use std::io;
use std::str::FromStr;
use std::time::{Duration, Instant};

use super::namespace::{check_same_file_system, create_empty};
use super::prelude::*;
use super::transfer::{STDIO, split_operands};
use crate::commands::progress;
use crate::commands::shell::arguments::parse_number;
use crate::commands::shell::copy::{self, DataSync, Sink, raw};

/// The initial and maximum polling intervals of `setrep -w`, and the interval between its dots.
const MIN_POLL_INTERVAL: Duration = Duration::from_millis(2);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(100);
const DOT_INTERVAL: Duration = Duration::from_secs(10);

pub const APPEND_TO_FILE: FsCommand = FsCommand {
    about: "Append local files, or stdin for -, to a file, creating it if it is missing",
    flags: &[Flag("-n", "Start a new block even if the last block is not full")],
    operands: "LOCAL... FILE",
    operand_count: 0..=UNBOUNDED,
    example: "tuesday.log /logs/week",
    ..FsCommand::new("appendToFile", run_append)
};

pub const TRUNCATE: FsCommand = FsCommand {
    about: "Truncate files to a length in bytes",
    flags: &[Flag("-w", "Wait until block recovery completes")],
    operands: "LENGTH PATH...",
    operand_count: 2..=UNBOUNDED,
    example: "-w 1000 /logs/week",
    ..FsCommand::new("truncate", run_truncate)
};

pub const CONCAT: FsCommand = FsCommand {
    about: "Move the blocks of two or more files to the end of another in the same directory",
    operands: "TARGET SOURCE SOURCE...",
    operand_count: 0..=UNBOUNDED,
    example: "/logs/week /logs/monday /logs/tuesday",
    ..FsCommand::new("concat", run_concat)
};

pub const SETREP: FsCommand = FsCommand {
    about: "Set the replication factor of files, recursively for a directory",
    flags: &[
        Flag("-R", "Accepted for compatibility with Hadoop: setrep is always recursive"),
        Flag("-w", "Wait until every block has that many replicas"),
    ],
    operands: "REPLICAS PATH...",
    operand_count: 2..=UNBOUNDED,
    example: "-w 2 /logs",
    ..FsCommand::new("setrep", run_setrep)
};

fn run_append(session: &Session, arguments: &Arguments) -> Result<()> {
    ensure!(arguments.operands.len() >= 2, "missing destination argument");
    let (sources, target) = split_operands(arguments);
    let mut target = copy::expand_destination(session, target)?;
    let reads_stdin = sources.iter().any(|source| source == STDIO);
    let is_valid = !reads_stdin || sources.len() == 1;
    ensure!(is_valid, "stdin (-) must be the sole input argument when present");
    // An append cannot be undone, so every source is validated first.
    let mut files = Vec::new();
    for source in sources.iter().filter(|_| !reads_stdin) {
        let file = session.look_up_local_path(source)?.into_item()?;
        file.check_is_file()?;
        raw::check_source_is_not_raw(&file)?;
        files.push(file);
    }
    raw::check_target_is_not_raw(&target)?;
    target.create_home_directory()?;
    let client = target.require_hdfs()?.with_raw_errors();
    if !target.exists() {
        create_empty(&target)?;
    }
    let writer = match arguments.has_flag("-n") {
        true => client.append_to_new_block(&target.path)?,
        false => client.append(&target.path)?,
    };
    let total_bytes = files.iter().map(|file| file.status.length).sum();
    let progress_bar = progress::create_byte_bar((!reads_stdin).then_some(total_bytes));
    let mut sink = Sink::new(Box::new(writer), &target.display_path, progress_bar);
    let copy_result = match reads_stdin {
        true => sink.copy_from(&mut io::stdin().lock(), STDIO, None),
        false => files
            .iter()
            .try_for_each(|file| sink.copy_from(&mut file.open(true)?, &file.display_path, None)),
    };
    // Close the file even after a failure, to release the lease.
    let close_result = sink.close(DataSync::OnClose);
    copy_result.and(close_result.map_err(Into::into))
}

/// Returns the first operand as a number, and the remaining operands.
fn parse_leading_number<'a, T: FromStr>(
    session: &Session,
    arguments: &'a Arguments,
    warning: &str,
) -> Result<(T, &'a [String])> {
    let value = parse_number(&arguments.operands[0]).inspect_err(|_| session.warn(warning))?;
    Ok((value, &arguments.operands[1..]))
}

fn run_truncate(session: &Session, arguments: &Arguments) -> Result<()> {
    let warning = "Illegal length, a non-negative integer expected";
    let (length, paths) = parse_leading_number::<i64>(session, arguments, warning)?;
    let length = u64::try_from(length).map_err(|_| usage_error("length must be >= 0"))?;
    let print_truncated = |item: &ExistingPath| {
        session.print_unbuffered(format_args!("Truncated {item} to length: {length}\n"))
    };
    let mut recovering_files = Vec::new();
    session.for_each_item(paths, |item| {
        item.check_is_file()?;
        let current_length = item.status.length;
        ensure_usage!(length <= current_length, "Cannot truncate to a larger file size. Current size: {current_length}, truncate size: {length}.");
        if item.require_hdfs()?.truncate(item.path(), length)? {
            print_truncated(item);
        } else if arguments.has_flag("-w") {
            recovering_files.push(item.clone());
        } else {
            session.print_unbuffered(format_args!(
                "Truncating {item} to length: {length}. \
                 Wait for block recovery to complete before further updating this file.\n"
            ));
        }
        Ok(())
    })?;
    for item in &recovering_files {
        session.print_unbuffered(format_args!("Waiting for {item} ...\n"));
        item.require_hdfs()?.wait_until_closed(item.path())?;
        print_truncated(item);
    }
    Ok(())
}

fn run_concat(session: &Session, arguments: &Arguments) -> Result<()> {
    const OPERANDS: &str = "<target path> <src path> <src path> ...";
    let paths = session.expand_arguments(&arguments.operands)?;
    // If the target's glob had no match, the first source would become the target.
    if session.has_failed() {
        return Ok(());
    }
    let Some((target, sources)) = paths.split_first() else {
        bail!("Target path not specified. {OPERANDS}")
    };
    ensure!(sources.len() >= 2, "The number of source paths is less than 2. {OPERANDS}");
    for (index, path_data) in paths.iter().enumerate() {
        let prefix = if index == 0 { "Target path " } else { "" };
        let uri = path_data.fs.to_uri(&path_data.path);
        let is_file = path_data.exists() && !path_data.is_dir();
        ensure!(is_file, "{prefix}{uri} does not exist or is not file.");
        check_same_file_system(&path_data.fs, &path_data.display_path, target)?;
    }
    let sources: Vec<_> = sources.iter().map(|source| source.path.as_str()).collect();
    Ok(target.require_hdfs()?.concat(&target.path, &sources)?)
}

fn run_setrep(session: &Session, arguments: &Arguments) -> Result<()> {
    let warning = "Illegal replication, a positive integer expected";
    let (replication, paths) = parse_leading_number::<i16>(session, arguments, warning)?;
    ensure_usage!(replication >= 1, "replication must be >= 1");
    let replication = replication.cast_unsigned();
    let mut pending_files = Vec::new();
    let apply_change = |item: &ExistingPath| {
        let is_set =
            item.status.is_dir || item.require_hdfs()?.set_replication(item.path(), replication)?;
        ensure!(is_set, "Could not set replication for: {item}");
        Ok(())
    };
    batch::run_on_arguments(session, paths, true, apply_change, |item, ()| {
        if !item.status.is_dir {
            session.print_unbuffered(format_args!("Replication {replication} set: {item}\n"));
            pending_files.extend(arguments.has_flag("-w").then(|| item.clone()));
        }
        Ok(())
    })?;
    pending_files.iter().try_for_each(|item| {
        session.print_unbuffered(format_args!("Waiting for {item} ..."));
        let result = wait_for_replication(session, item, replication.into());
        session.print_unbuffered(if result.is_ok() { " done\n" } else { "\n" });
        session.report_nonfatal(result)
    })
}

fn wait_for_replication(session: &Session, item: &ExistingPath, replication: usize) -> Result<()> {
    let client = item.require_hdfs()?;
    let (mut next_dot, mut has_warned) = (Instant::now(), false);
    let mut poll_interval = MIN_POLL_INTERVAL;
    loop {
        let blocks = client.block_locations(item.path())?;
        let mut replica_counts = blocks.iter().map(|block| block.datanodes.len());
        let Some(count) = replica_counts.find(|&count| count != replication) else { return Ok(()) };
        if count > replication && !std::mem::replace(&mut has_warned, true) {
            session.print_unbuffered("\nWARNING: the waiting time may be long for DECREASING the number of replications.\n");
        }
        if Instant::now() >= next_dot {
            // Listing the datanodes may require the superuser.
            let live_count = client.list_datanodes().map_or(replication, |nodes| nodes.len());
            let cause =
                format!("replication {replication} exceeds the {live_count} live datanodes");
            ensure!(live_count >= replication, path_error(item, cause));
            session.print_unbuffered(".");
            next_dot += DOT_INTERVAL;
        }
        std::thread::sleep(poll_interval);
        poll_interval = MAX_POLL_INTERVAL.min(2 * poll_interval);
    }
}
