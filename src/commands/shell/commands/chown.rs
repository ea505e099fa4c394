//! `chown` and `chgrp`.

use anyhow::Context;

use super::prelude::*;

pub const CHOWN: FsCommand = FsCommand {
    about: "Set the owner of paths, their group, or both",
    flags: &[RECURSIVE],
    operands: "[OWNER][:GROUP] PATH...",
    operand_count: 2..=UNBOUNDED,
    example: "-R ann:staff /user/ann",
    ..FsCommand::new("chown", run_chown)
};

pub const CHGRP: FsCommand = FsCommand {
    name: "chgrp",
    about: "Set the group of paths",
    operands: "GROUP PATH...",
    example: "-R staff /shared",
    run: run_chgrp,
    ..CHOWN
};

fn run_chown(session: &Session, arguments: &Arguments) -> Result<()> {
    let text = &arguments.operands[0];
    let (owner, group) = text.trim().split_once(':').unwrap_or((text.trim(), ""));
    let is_valid = is_valid_name(owner) && is_valid_name(group);
    ensure_usage!(is_valid, "'{text}' does not match expected pattern for [owner][:group].");
    let is_empty = owner.is_empty() && group.is_empty();
    ensure_usage!(!is_empty, "'{text}' does not specify owner or group.");
    set_ownership(session, arguments, owner, group)
}

fn run_chgrp(session: &Session, arguments: &Arguments) -> Result<()> {
    let text = &arguments.operands[0];
    let group = text.trim();
    let is_valid = is_valid_name(group) && !group.is_empty();
    ensure_usage!(is_valid, "'{text}' does not match expected pattern for group");
    set_ownership(session, arguments, "", group)
}

fn is_valid_name(text: &str) -> bool {
    text.chars().all(|char| char.is_ascii_alphanumeric() || "-+_./@".contains(char))
}

/// Sets the owner and group of each path. An empty `owner` or `group` is left unchanged.
fn set_ownership(session: &Session, arguments: &Arguments, owner: &str, group: &str) -> Result<()> {
    let apply_change = |item: &ExistingPath| {
        let [owner, group] = [(owner, &item.status.owner), (group, &item.status.group)]
            .map(|(new, old)| (!new.is_empty() && new != old).then_some(new));
        if owner.is_some() || group.is_some() {
            let result = item.fs.set_owner(item.path(), owner, group);
            result.with_context(|| format!("changing ownership of '{item}'"))?;
        }
        Ok(())
    };
    let (paths, recursive) = (&arguments.operands[1..], arguments.has_flag("-R"));
    batch::run_on_arguments(session, paths, recursive, apply_change, |_, ()| Ok(()))
}
