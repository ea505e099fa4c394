//! `rm` and `rmdir`.

use std::io::{self, Write};

use super::prelude::*;
use super::trash::Trash;
use super::usage::get_summary;

/// The setting for the file count above which `-safely` prompts for confirmation.
const SAFE_LIMIT_KEY: &str = "hadoop.shell.safely.delete.limit.num.files";
const DEFAULT_SAFE_LIMIT: u64 = 100;

pub const RM: FsCommand = FsCommand {
    about: "Remove files and directories, moving them to the trash if fs.trash.interval is set",
    flags: &[
        Flag("-f", "Ignore paths that do not exist"),
        Flag("-r", "Remove directories recursively"),
        Flag("-R", "Same as -r"),
        Flag("-skipTrash", "Delete immediately, bypassing the trash"),
        Flag("-safely", "Ask for confirmation before permanently deleting more than 100 files"),
    ],
    example: "-r /counts",
    ..FsCommand::new("rm", run_rm)
};

pub const RMR: FsCommand = FsCommand {
    name: "rmr",
    about: "Deprecated alias of rm -r",
    example: "/counts",
    replaced_by: Some("-rm -r"),
    ..RM
};

pub const RMDIR: FsCommand = FsCommand {
    about: "Remove empty directories",
    flags: &[Flag("--ignore-fail-on-non-empty", "Ignore directories that are not empty")],
    example: "/inbox",
    ..FsCommand::new("rmdir", run_rmdir)
};

fn run_rm(session: &Session, arguments: &Arguments) -> Result<()> {
    let paths = match arguments.has_flag("-f") {
        true => session.collect_paths(&arguments.operands, |glob| session.expand_glob(glob))?,
        false => session.expand_arguments(&arguments.operands)?,
    };
    let unfollow_symlink = |mut path_data: PathData| {
        if path_data.fs.is_symlink(&path_data.path) {
            path_data.status = path_data.fs.get_link_status(&path_data.path)?;
        }
        match path_data.into_item() {
            Err(_) if arguments.has_flag("-f") => Ok(None),
            item => Ok(Some(item?)),
        }
    };
    let items = paths.into_iter().map(unfollow_symlink).filter_map(Result::transpose);
    let print_removal = |item: &ExistingPath, removal| {
        match removal {
            Removal::Trashed(line) => session.log(line),
            Removal::Declined => session.log("Delete aborted at user request.\n"),
            Removal::Deleted => session.print_unbuffered(format_args!("Deleted {item}\n")),
        }
        Ok(())
    };
    batch::run_on_items(session, items, |item| remove_item(session, arguments, item), print_removal)
}

enum Removal {
    /// The path was moved to the trash. The value is the log line.
    Trashed(String),
    Declined,
    Deleted,
}

fn remove_item(session: &Session, arguments: &Arguments, item: &ExistingPath) -> Result<Removal> {
    let recursive = arguments.has_flag("-r") || arguments.has_flag("-R");
    if !recursive {
        item.check_is_file()?;
    }
    let trash = Trash::open(session, &item.fs)?;
    if !arguments.has_flag("-skipTrash")
        && let Some(line) = trash.move_to_trash(item.path())?
    {
        return Ok(Removal::Trashed(line));
    }
    if arguments.has_flag("-safely") && !confirm_deletion(session, item)? {
        return Ok(Removal::Declined);
    }
    ensure!(item.fs.delete(item.path(), recursive)?, io_failure_error(item));
    Ok(Removal::Deleted)
}

fn confirm_deletion(session: &Session, item: &ExistingPath) -> Result<bool> {
    let limit = session.settings.get_integer(SAFE_LIMIT_KEY)?;
    let limit = limit.map_or(DEFAULT_SAFE_LIMIT, |limit| limit.max(0).cast_unsigned());
    let file_count = get_summary(session, item)?.file_count;
    if limit == 0 || file_count <= limit {
        return Ok(true);
    }
    loop {
        let _ = write!(io::stderr(), "Proceed deleting {file_count} files? (Y or N) ");
        let response = io::stdin().lines().next().transpose()?;
        let Some(response) = response else {
            bail!("EOF on stdin, expected Y or N to delete {item}")
        };
        match &*response.to_lowercase() {
            "y" | "yes" => return Ok(true),
            "n" | "no" => return Ok(false),
            _ => session.log(format_args!("Invalid input: {response}")),
        }
    }
}

fn run_rmdir(session: &Session, arguments: &Arguments) -> Result<()> {
    session.for_each_item(&arguments.operands, |item| {
        ensure!(item.status.is_dir, not_directory_error(item));
        if session.list_children(item)?.is_empty() {
            ensure!(item.fs.delete(item.path(), false)?, io_failure_error(item));
        } else if !arguments.has_flag("--ignore-fail-on-non-empty") {
            bail!(Error::NotEmpty(item.display_path.clone()));
        }
        Ok(())
    })
}
