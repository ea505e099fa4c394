//! `mkdir`, `mv`, `touch` and `touchz`: commands that create and rename paths.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use super::prelude::*;
use super::transfer::split_operands;
use crate::commands::shell::copy;

pub const MKDIR: FsCommand = FsCommand {
    about: "Create directories",
    flags: &[Flag("-p", "Create missing parents, and accept an existing directory")],
    example: "-p /logs/2024/05",
    ..FsCommand::new("mkdir", run_mkdir)
};

pub const MV: FsCommand = FsCommand {
    about: "Move or rename files and directories within one file system, without overwriting",
    operands: "PATH... DEST",
    operand_count: 2..=UNBOUNDED,
    example: "'/inbox/*.csv' /archive",
    ..FsCommand::new("mv", run_mv)
};

pub const TOUCH: FsCommand = FsCommand {
    about: "Set the times of paths, creating missing ones as empty files",
    flags: &[
        Flag("-a", "Set only the access time"),
        Flag("-m", "Set only the modification time"),
        Flag("-t yyyyMMdd:HHmmss", "Use this local time instead of now"),
        Flag("-c", "Do not create missing files"),
    ],
    dash_handling: DashHandling::FlagsAnywhere,
    example: "-m -t 20240131:235959 /logs/january",
    ..FsCommand::new("touch", run_touch)
};

pub const TOUCHZ: FsCommand = FsCommand {
    about: "Create empty files, failing on an existing non-empty file",
    example: "/counts/_READY",
    ..FsCommand::new("touchz", run_touchz)
};

fn run_mkdir(session: &Session, arguments: &Arguments) -> Result<()> {
    let with_parents = arguments.has_flag("-p");
    session.for_each_path(&arguments.operands, |mut path_data| {
        if path_data.exists() {
            ensure!(path_data.is_dir(), not_directory_error(&path_data));
            ensure!(with_parents, Error::AlreadyExists(path_data.display_path));
            return Ok(());
        }
        if !with_parents {
            path_data.create_home_directory()?;
            let parent = path::parent_or_root(&path_data.path);
            ensure!(path_data.fs.exists(parent)?, Error::NotFound(path_data.fs.to_uri(parent)));
        }
        Ok(path_data.fs.mkdirs(&path_data.path, 0o777)?)
    })
}

fn run_mv(session: &Session, arguments: &Arguments) -> Result<()> {
    let (sources, destination) = split_operands(arguments);
    let mut destination = copy::expand_destination(session, destination)?;
    let sources = session.expand_arguments(sources)?;
    copy::check_destination(&mut destination, sources.len(), false)?;
    let move_item = |source: &ExistingPath| {
        let target = copy::resolve_target(source, &destination)?;
        if source.status.is_dir {
            copy::check_not_into_itself(source, &target)?;
        }
        check_same_file_system(&source.fs, &source.display_path, &target)?;
        ensure!(!target.exists(), Error::AlreadyExists(target.display_path));
        ensure!(source.fs.try_rename(source.path(), &target.path)?, io_failure_error(source));
        Ok(())
    };
    let sources = sources.into_iter().map(PathData::into_item);
    batch::run_on_items(session, sources, move_item, |_, ()| Ok(()))
}

pub fn check_same_file_system(fs: &SharedFs, display_path: &str, target: &PathData) -> Result<()> {
    let is_same = fs.is_same_as(&*target.fs);
    ensure!(is_same, path_error(display_path, "Does not match target filesystem"));
    Ok(())
}

fn run_touch(session: &Session, arguments: &Arguments) -> Result<()> {
    let requested = arguments.get_value("-t").map(parse_time).transpose()?;
    let (sets_access, sets_modification) = (arguments.has_flag("-a"), arguments.has_flag("-m"));
    session.for_each_path(&arguments.operands, |mut path_data| {
        if !path_data.exists() {
            path_data.create_home_directory()?;
            path_data.check_parent()?;
            if arguments.has_flag("-c") {
                return Ok(());
            }
            create_empty(&path_data)?;
            if requested.is_none() {
                return Ok(());
            }
        }
        let time_ms = requested.unwrap_or_else(Timestamp::now).as_millisecond().cast_unsigned();
        let modification_time = (sets_modification || !sets_access).then_some(time_ms);
        let access_time = (sets_access || !sets_modification).then_some(time_ms);
        Ok(path_data.fs.set_times(&path_data.path, modification_time, access_time)?)
    })
}

pub fn parse_local_time(format: &str, text: &str) -> Result<Timestamp, jiff::Error> {
    TimeZone::system().to_timestamp(DateTime::strptime(format, text)?)
}

fn parse_time(text: &str) -> Result<Timestamp> {
    let time = parse_local_time("%Y%m%d:%H%M%S", text).map_err(|_| {
        let hint = "The expected format is yyyyMMdd:HHmmss";
        usage_error(format!("Unable to parse the specified timestamp {text}. {hint}"))
    })?;
    ensure_usage!(time >= Timestamp::UNIX_EPOCH, "timestamp {text} is before 1970");
    Ok(time)
}

fn run_touchz(session: &Session, arguments: &Arguments) -> Result<()> {
    session.for_each_path(&arguments.operands, |mut path_data| {
        path_data.create_home_directory()?;
        let build_error = || path_error(&path_data, "Not a zero-length file");
        match &path_data.status {
            Some(status) if status.is_dir => bail!(Error::IsDirectory(path_data.display_path)),
            Some(status) if status.length > 0 => bail!(build_error()),
            // The namenode's length excludes the block under construction.
            Some(_) if let Some(client) = path_data.fs.as_hdfs() => {
                ensure!(client.get_blocks(&path_data.path)?.length() == 0, build_error());
            }
            Some(_) => {}
            None => path_data.check_parent()?,
        }
        create_empty(&path_data)
    })
}

/// Creates an empty file. Overwrites only a file that existed when `path_data` was looked up.
pub fn create_empty(path_data: &PathData) -> Result<()> {
    copy::raw::check_can_be_unencrypted(path_data)?;
    let PathData { fs, path, display_path, .. } = path_data;
    fs.check_outside_store(path)?;
    Ok(fs.create_empty(path, path_data.exists()).map_err(use_display_path(display_path))?)
}
