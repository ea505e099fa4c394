//! Commands of Hadoop's shell that only report that they are unsupported.

use super::prelude::*;

pub const MOVE_TO_LOCAL: FsCommand = FsCommand {
    about: "Unsupported, as in Hadoop: use get and then rm",
    operand_count: 0..=UNBOUNDED,
    example: "/a .",
    ..FsCommand::new("moveToLocal", |_, _| bail!("Option '-moveToLocal' is not implemented yet."))
};

pub const fn build_snapshot_command(name: &'static str) -> FsCommand {
    FsCommand {
        about: "Unsupported: mini-dfs has no snapshots",
        operand_count: 0..=UNBOUNDED,
        example: "/data monday",
        ..FsCommand::new(name, |_, _| bail!("Snapshots are unsupported in mini-dfs"))
    }
}
