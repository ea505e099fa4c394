//! `chmod`.

use anyhow::Context;
use mini_dfs_client::ModeChange;

use super::prelude::*;

pub const CHMOD: FsCommand = FsCommand {
    about: "Set the mode of paths\n\
            MODE is octal, such as 750 or 1777, or comma-separated symbolic clauses, such as u+x,go-w or a=rX.",
    flags: &[RECURSIVE],
    dash_handling: DashHandling::InOperands,
    operands: "MODE PATH...",
    operand_count: 2..=UNBOUNDED,
    example: "-R go-rwx /private",
    ..FsCommand::new("chmod", run_chmod)
};

fn run_chmod(session: &Session, arguments: &Arguments) -> Result<()> {
    let text = &arguments.operands[0];
    let build_error =
        || usage_error(format!("chmod : mode '{text}' does not match the expected pattern."));
    let mode_change = ModeChange::parse(text).ok_or_else(build_error)?;
    let apply_change = |item: &ExistingPath| {
        let mode = mode_change.apply(item.status.permission, item.status.is_dir);
        if mode != item.status.permission {
            let result = item.fs.set_permission(item.path(), mode);
            result.with_context(|| format!("changing permissions of '{item}'"))?;
        }
        Ok(())
    };
    let (paths, recursive) = (&arguments.operands[1..], arguments.has_flag("-R"));
    batch::run_on_arguments(session, paths, recursive, apply_change, |_, ()| Ok(()))
}
