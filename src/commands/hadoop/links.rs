//! `links`: creates a directory with the layout of a Hadoop installation.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use mini_dfs_client::local;

use crate::commands::site::{HADOOP_VERSION, PROGRAM_NAMES};

/// Create a Hadoop home whose hadoop, hdfs and mapred commands are links to this program
#[derive(clap::Args)]
#[command(
    after_help = "It prints the shell commands that set HADOOP_HOME and PATH.\n\nExample:\n  \
    eval \"$(mini-dfs links ~/hadoop)\"\n  hdfs dfs -ls /"
)]
pub struct Links {
    /// The directory to create or update
    dir: PathBuf,
}

impl Links {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let home = std::path::absolute(&self.dir)?;
        local::check_outside_store(&home)?;
        let program = std::env::current_exe()?.canonicalize()?;
        let links = PROGRAM_NAMES.map(|name| home.join("bin").join(name));
        for link in &links {
            ensure!(
                link.symlink_metadata().is_err() || is_mini_dfs_link(link, &program),
                "{} exists and is not a link to mini-dfs; choose another directory",
                link.display()
            );
        }
        populate_home(&home, &links, &program)
            .with_context(|| format!("cannot populate {}", home.display()))?;
        let quoted_home = home.display().to_string().replace('\'', r"'\''");
        let script =
            format!("export HADOOP_HOME='{quoted_home}'\nexport PATH=\"$HADOOP_HOME/bin:$PATH\"");
        writeln!(io::stdout(), "{script}")?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Whether `link` points to `program`, or to another executable named `mini-dfs`.
fn is_mini_dfs_link(link: &Path, program: &Path) -> bool {
    fs::read_link(link).is_ok_and(|target| target == program || target.ends_with("mini-dfs"))
}

fn populate_home(home: &Path, links: &[PathBuf], program: &Path) -> io::Result<()> {
    let tools = home.join("share/hadoop/tools/lib");
    let jobs = home.join("share/hadoop/mapreduce");
    for directory in [&home.join("bin"), &tools, &jobs] {
        fs::create_dir_all(directory)?;
    }
    for link in links {
        if link.is_symlink() {
            fs::remove_file(link)?;
        }
        std::os::unix::fs::symlink(program, link)?;
    }
    // Scripts and mrjob look for these files, and never open them.
    for (directory, jar) in [(tools, "streaming"), (jobs, "mapreduce-examples")] {
        let path = directory.join(format!("hadoop-{jar}-{HADOOP_VERSION}.jar"));
        File::options().create(true).append(true).open(path)?;
    }
    Ok(())
}
