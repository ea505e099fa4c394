//! The commands that run a cluster, or one of its servers.

mod cluster;
mod conf;
pub mod datanode;
mod listen;
mod namenode;
mod process;
mod recover;

use std::path::PathBuf;
use std::process::ExitCode;

use mini_dfs::embedded;

use super::descriptors::raise_descriptor_limit;
use super::stderr::{ServerLog, print_diagnostic};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a cluster that any HDFS client can reach
    #[command(after_help = "Examples:\n  mini-dfs serve\n  \
        mini-dfs serve --ephemeral --port 0 --datanodes 3")]
    Serve(cluster::Serve),
    /// Run only the namenode, for a cluster on several machines
    #[command(after_help = "Example:\n  mini-dfs namenode --dir /srv/dfs --bind 10.0.0.10")]
    Namenode(namenode::Namenode),
    /// Run only a datanode, for a cluster on several machines
    #[command(
        after_help = "Example:\n  mini-dfs datanode --dir /srv/dfs --namenode hdfs://10.0.0.10:8020 --bind 0.0.0.0"
    )]
    Datanode(datanode::Datanode),
    /// Continue from an edit log that has lost acknowledged edits
    #[command(after_help = "Example:\n  mini-dfs recover-edit-log --dir /srv/dfs")]
    RecoverEditLog(recover::RecoverEditLog),
    #[command(name = embedded::SERVER_COMMAND, hide = true)]
    EmbeddedServer { dir: PathBuf },
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let log = ServerLog::install()?;
        raise_descriptor_limit();
        match self {
            Self::Serve(serve) => serve.run()?,
            Self::Namenode(namenode) => namenode.run()?,
            Self::Datanode(datanode) => datanode.run()?,
            Self::RecoverEditLog(recover) => recover.run()?,
            Self::EmbeddedServer { dir } => {
                if let Err(error) = embedded::run_server(&dir) {
                    drop(log);
                    // The command that spawned the server includes this text in its own error
                    // message.
                    print_diagnostic(error);
                    return Ok(ExitCode::FAILURE);
                }
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
