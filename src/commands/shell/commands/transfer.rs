//! `put`, `get`, `cp`, `moveFromLocal` and `getmerge`: copies from and to any file system.

use std::io::{self, Read};

use super::ls::sort_by_name;
use super::prelude::*;
use super::read::{IGNORE_CRC, print_file, print_stream};
use crate::commands::shell::copy::{
    self, CopyOptions, Preserve, Sink, WriteContext, WriteOptions, raw,
};

pub const STDIO: &str = "-";

const FORCE: Flag = Flag("-f", "Replace files that exist, each once its copy is complete");
const PRESERVE: Flag = Flag("-p", "Preserve times, owner and mode");
const LAZY: Flag = Flag("-l", "Write only one replica");
const DIRECT: Flag = Flag("-d", "Write a new file from stdin directly, without a temporary file");
const THREADS: Flag = Flag("-t THREADS", "The number of files to copy in parallel");
const QUEUE: Flag = Flag("-q SIZE", "Accepted for compatibility with Hadoop, and ignored");

pub const PUT: FsCommand = FsCommand {
    about: "Copy local files, directories or stdin into the store\n\
            A source of - is stdin. With no destination, the copy goes to your home directory.",
    flags: &[FORCE, PRESERVE, LAZY, DIRECT, THREADS, QUEUE],
    operands: "LOCAL... [DEST]",
    example: "-f notes.txt photos /backup",
    ..FsCommand::new("put", |session, arguments| run_put(session, arguments, false))
};

pub const COPY_FROM_LOCAL: FsCommand =
    FsCommand { name: "copyFromLocal", about: "Same as put", ..PUT };

pub const MOVE_FROM_LOCAL: FsCommand = FsCommand {
    name: "moveFromLocal",
    about: "Like put, but remove each local file once its copy is complete",
    flags: &[FORCE, PRESERVE, LAZY, DIRECT],
    run: |session, arguments| run_put(session, arguments, true),
    ..PUT
};

pub const GET: FsCommand = FsCommand {
    about: "Copy files or directories out of the store\n\
            A destination of - is stdout. With none, the copy goes to the working directory.",
    flags: &[
        FORCE,
        PRESERVE,
        Flag("-crc", "Write the checksums to .NAME.crc, as Hadoop's local file system does"),
        IGNORE_CRC,
        THREADS,
        QUEUE,
    ],
    operands: "PATH... [LOCAL]",
    example: "'/logs/*.gz' downloads",
    ..FsCommand::new("get", run_get)
};

pub const COPY_TO_LOCAL: FsCommand = FsCommand { name: "copyToLocal", about: "Same as get", ..GET };

pub const CP: FsCommand = FsCommand {
    about: "Copy files or directories within a cluster, between two, or to and from file:// paths",
    flags: &[
        FORCE,
        Flag("-p[topax]", "Preserve times, owner, permissions, ACLs, xattrs [default: top]"),
        DIRECT,
        THREADS,
        QUEUE,
    ],
    operands: "PATH... DEST",
    operand_count: 2..=UNBOUNDED,
    example: "-p /data hdfs://other:8020/data",
    ..FsCommand::new("cp", run_cp)
};

pub const GETMERGE: FsCommand = FsCommand {
    about: "Concatenate files, or the files in a directory, into one local file, which is replaced\n\
            A destination of - is stdout.",
    flags: &[
        Flag("-nl", "Add a newline after each file"),
        Flag("-skip-empty-file", "Do not add a newline after an empty file"),
    ],
    operands: "PATH... LOCAL",
    operand_count: 2..=UNBOUNDED,
    example: "/counts counts.txt",
    ..FsCommand::new("getmerge", run_getmerge)
};

fn parse_options(arguments: &Arguments) -> Result<CopyOptions> {
    arguments.get_number::<u32>("-q")?;
    let preserve_options = Preserve::parse(arguments.get_value("-p"))?;
    Ok(CopyOptions {
        write_options: WriteOptions {
            overwrite: arguments.has_flag("-f"),
            one_replica: arguments.has_flag("-l"),
            is_private: preserve_options.includes_mode(),
        },
        preserve: preserve_options,
        thread_count: arguments.get_number("-t")?,
        skip_checksums: arguments.has_flag("-ignoreCrc"),
        write_crc_files: arguments.has_flag("-crc"),
        remove_sources: false,
    })
}

/// Returns the sources and the destination, which is `.` if there is one operand.
pub fn split_operands(arguments: &Arguments) -> (&[String], &str) {
    match &arguments.operands[..] {
        [sources @ .., destination] if !sources.is_empty() => (sources, destination),
        sources => (sources, "."),
    }
}

fn run_put(session: &Session, arguments: &Arguments, remove_sources: bool) -> Result<()> {
    let options = CopyOptions { remove_sources, ..parse_options(arguments)? };
    let (sources, destination) = split_operands(arguments);
    let mut destination = copy::expand_destination(session, destination)?;
    if sources == [STDIO] {
        let options = WriteOptions { is_private: false, ..options.write_options };
        return put_stdin(destination, options, arguments.has_flag("-d"));
    }
    let paths =
        session.collect_paths(sources, |source| Ok(vec![session.look_up_local_path(source)?]))?;
    copy::copy_paths(session, paths, &mut destination, &options)
}

fn put_stdin(mut target: PathData, options: WriteOptions, is_direct: bool) -> Result<()> {
    raw::check_target_is_not_raw(&target)?;
    target.create_home_directory()?;
    if target.is_dir() || target.display_path.ends_with('/') {
        bail!(path_error(target, "Is a directory; stdin requires a file as the destination"));
    }
    target.fs.check_outside_store(&target.path)?;
    target.check_file_writable(options.overwrite)?;
    let write_context = WriteContext::start(options, None)?;
    let write_data = &mut |sink: &mut Sink| sink.copy_from(&mut io::stdin().lock(), STDIO, None);
    if is_direct && !target.exists() && !options.overwrite {
        write_context.write_direct(&target, write_data)
    } else {
        write_context.write_file(&target, write_data)
    }
}

fn run_get(session: &Session, arguments: &Arguments) -> Result<()> {
    let options = parse_options(arguments)?;
    let (sources, destination) = split_operands(arguments);
    if is_stdout(destination) {
        return session.for_each_item(sources, |item| {
            raw::check_source_is_not_raw(item)?;
            print_file(session, item, !options.skip_checksums)
        });
    }
    let mut destination = session.look_up_local_path(destination)?;
    copy::copy_paths(session, session.expand_arguments(sources)?, &mut destination, &options)
}

fn run_cp(session: &Session, arguments: &Arguments) -> Result<()> {
    let options = parse_options(arguments)?;
    let (sources, destination) = split_operands(arguments);
    let mut destination = copy::expand_destination(session, destination)?;
    copy::copy_paths(session, session.expand_arguments(sources)?, &mut destination, &options)
}

/// Whether `destination` is stdout, whose underlying file must be appended to, not replaced.
fn is_stdout(destination: &str) -> bool {
    matches!(destination, STDIO | "/dev/stdout")
}

fn run_getmerge(session: &Session, arguments: &Arguments) -> Result<()> {
    let (sources, destination) = split_operands(arguments);
    let target = session.look_up_local_path(destination)?;
    ensure!(!target.is_dir(), Error::IsDirectory(target.display_path));
    raw::check_target_is_not_raw(&target)?;
    let mut files = Vec::new();
    session.for_each_item(sources, |item| {
        raw::check_source_is_not_raw(item)?;
        let mut entries =
            if item.status.is_dir { session.list_children(item)? } else { vec![item.clone()] };
        sort_by_name(&mut entries);
        files.extend(entries.into_iter().filter(|file| !file.status.is_dir));
        Ok(())
    })?;
    // Return after a source error, so that no partial output is written.
    if session.has_failed() {
        return Ok(());
    }
    let open_input = |file: &ExistingPath| -> Result<_> {
        let is_skipped = file.status.length == 0 && arguments.has_flag("-skip-empty-file");
        let separator = if arguments.has_flag("-nl") && !is_skipped { "\n" } else { "" };
        Ok(file.open(true)?.chain(separator.as_bytes()))
    };
    if is_stdout(destination) {
        let print_file = |file| print_stream(session, file, &mut open_input(file)?);
        return files.iter().try_for_each(print_file);
    }
    target.fs.check_outside_store(&target.path)?;
    create_parents(&target)?;
    let total_bytes = files.iter().map(|file| file.status.length).sum();
    let options = WriteOptions { overwrite: true, ..WriteOptions::default() };
    WriteContext::start(options, Some(total_bytes))?.write_file(&target, &mut |sink| {
        files.iter().try_for_each(|file| {
            sink.copy_from(&mut open_input(file)?, &file.display_path, Some(file.status.length))
        })
    })
}

/// Durably creates the missing directories above `target`.
fn create_parents(target: &PathData) -> Result<()> {
    let parent = path::parent_or_root(&target.path);
    let ancestors = target.fs.list_ancestors_to_sync(parent);
    target.fs.mkdirs(parent, 0o777)?;
    Ok(ancestors.iter().try_for_each(|directory| target.fs.sync_path(directory))?)
}
