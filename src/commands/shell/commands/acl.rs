//! `getfacl` and `setfacl`: access control lists.

use mini_dfs_client::{AclEntry, AclScope, FileStatus};
use mini_dfs_protocol::acl::{self, format_mode};

use super::prelude::*;

/// The mutually exclusive flags of `setfacl`.
const ACTIONS: [&str; 5] = ["-b", "-k", "-m", "-x", "--set"];

pub const GETFACL: FsCommand = FsCommand {
    about: "Show the access control list of a path",
    flags: &[RECURSIVE],
    operands: "PATH",
    operand_count: 0..=UNBOUNDED,
    example: "/shared",
    ..FsCommand::new("getfacl", run_getfacl)
};

pub const SETFACL: FsCommand = FsCommand {
    name: "setfacl",
    about: "Change the access control list of a path\n\
            ENTRIES is comma-separated, such as user:ann:rw-,group::r--,default:other::---.",
    flags: &[
        RECURSIVE,
        Flag("-m", "Add or change the entries"),
        Flag("-x", "Remove the entries, given without permissions"),
        Flag("--set", "Replace the ACL with the entries"),
        Flag("-k", "Remove the default entries"),
        Flag("-b", "Remove all entries except the base entries"),
    ],
    operands: "[ENTRIES] PATH",
    example: "-R -m user:ann:r-x,default:user:ann:r-x /shared",
    run: run_setfacl,
    ..GETFACL
};

/// Requires exactly one path. For some commands, Hadoop's messages have a period as `suffix`.
pub fn check_one_path(paths: &[String], suffix: &str) -> Result<()> {
    ensure_usage!(!paths.is_empty(), "<path> is missing{suffix}");
    ensure_usage!(paths.len() == 1, "Too many arguments{suffix}");
    Ok(())
}

fn run_getfacl(session: &Session, arguments: &Arguments) -> Result<()> {
    check_one_path(&arguments.operands, "")?;
    session.walk_arguments(&arguments.operands, arguments.has_flag("-R"), |item| {
        let status @ FileStatus { owner, group, .. } = &item.status;
        session.print(format_args!("# file: {item}\n# owner: {owner}\n# group: {group}"))?;
        if let Some(sticky_char @ ('t' | 'T')) = format_mode(status.permission).pop() {
            session.print(format_args!("# flags: --{sticky_char}"))?;
        }
        let client = status.has_acl.then(|| item.require_hdfs()).transpose()?;
        let acl_status = client.map(|client| client.get_acl_status(item.path())).transpose()?;
        let entries = acl_status.as_ref().map_or(&[][..], |acl_status| &acl_status.entries);
        for entry in acl::build_full_acl(entries, status.permission) {
            match acl_status.as_ref().map_or(entry.access, |acl| acl.get_effective_access(&entry)) {
                access if access == entry.access => session.print(entry)?,
                access => session.print(format_args!("{entry}\t#effective:{access}"))?,
            }
        }
        session.print("")
    })
}

fn run_setfacl(session: &Session, arguments: &Arguments) -> Result<()> {
    let mut actions = ACTIONS.into_iter().filter(|flag| arguments.has_flag(flag));
    let (action, has_conflict) = (actions.next(), actions.next().is_some());
    ensure_usage!(!has_conflict, "Specified flags contains both remove and modify flags");
    let (entries, paths) = match (action, &arguments.operands[..]) {
        (None | Some("-b" | "-k"), paths) => (Vec::new(), paths),
        (_, []) => bail!(usage_error("Missing arguments: <acl_spec> <path>")),
        (_, [_]) => bail!(usage_error("Missing either <acl_spec> or <path>")),
        (_, [text, paths @ ..]) => {
            let entries = AclEntry::parse_list(text, action != Some("-x"));
            let entries = entries.map_err(|error| usage_error(error.message))?;
            ensure_usage!(!entries.is_empty(), "Missing <acl_spec> entry");
            (entries, paths)
        }
    };
    check_one_path(paths, "")?;
    let action =
        action.ok_or_else(|| usage_error("Expected one of -b, -k, -m, -x or --set options"))?;
    let recursive = arguments.has_flag("-R");
    // Only directories have default entries.
    let file_entries: Vec<_> =
        entries.iter().filter(|entry| entry.scope == AclScope::Access).cloned().collect();
    let apply_change = |item: &ExistingPath| {
        let (client, path) = (item.require_hdfs()?, item.path());
        let entries = if recursive && !item.status.is_dir { &file_entries } else { &entries };
        Ok(match action {
            "-b" => client.remove_acl(path),
            "-k" => client.remove_default_acl(path),
            _ if entries.is_empty() => Ok(()),
            "-m" => client.modify_acl_entries(path, entries),
            "-x" => client.remove_acl_entries(path, entries),
            _ => client.set_acl(path, entries),
        }?)
    };
    batch::run_on_arguments(session, paths, recursive, apply_change, |_, ()| Ok(()))
}
