//! `mini-dfs recover-edit-log`.

use std::io::{self, Write};
use std::path::PathBuf;

use jiff::Timestamp;
use mini_dfs::{embedded, recover_edit_log};

#[derive(clap::Args)]
pub struct RecoverEditLog {
    /// The --dir of the stopped `serve` or `namenode` [default: the embedded cluster's,
    /// $MINI_DFS_HOME]
    #[arg(long)]
    dir: Option<PathBuf>,
}

impl RecoverEditLog {
    pub fn run(self) -> anyhow::Result<()> {
        let home = self.dir.map_or_else(embedded::get_home_directory, Ok)?;
        let mut stdout = io::stdout().lock();
        let Some(report) = recover_edit_log(&home)? else {
            return Ok(writeln!(stdout, "The edit log has lost no edits; nothing was changed.")?);
        };
        writeln!(stdout, "The edit log had lost acknowledged edits: {}.", report.loss)?;
        writeln!(stdout, "A copy of it is in {}.", report.backup_path.display())?;
        let time = Timestamp::from_millisecond(report.last_modified_ms.cast_signed());
        let time = time.unwrap_or(Timestamp::MAX);
        writeln!(stdout, "Later changes are undone. The latest modification time is now {time}.")?;
        for path in report.unfinished_paths {
            writeln!(stdout, "Check this file, which was still being written: {path}")?;
        }
        Ok(writeln!(stdout, "Start the cluster, and run `mini-dfs fsck /`.")?)
    }
}
