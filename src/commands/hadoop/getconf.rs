//! `getconf`: prints the effective client-side value of a setting, without contacting a server.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Context;
use mini_dfs_client::Endpoint;
use mini_dfs_config::iter_hadoop_defaults;

use crate::commands::shell::USAGE_EXIT_CODE;
use crate::commands::stderr::print_diagnostic;
use crate::commands::target::{DEFAULT_FS, EMBEDDED_URI, Target};
use crate::commands::uri::parse_namenode;

/// Print a setting, or the namenode's address
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mini-dfs getconf -conf core-site.xml -confKey fs.defaultFS")]
pub struct Getconf {
    #[command(flatten)]
    query: Query,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Query {
    /// Print the value of a setting
    #[arg(long = "confKey", alias = "confkey", value_name = "KEY")]
    key: Option<String>,
    /// Print the namenode's host
    #[arg(long)]
    namenodes: bool,
    /// Print the namenode's host and port
    #[arg(long = "nnRpcAddresses")]
    addresses: bool,
}

impl Getconf {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        match self.resolve_query() {
            Ok(value) => writeln!(io::stdout(), "{value}")?,
            Err(error) => {
                print_diagnostic(format_args!("{error:#}"));
                return Ok(ExitCode::from(USAGE_EXIT_CODE));
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    fn resolve_query(&self) -> anyhow::Result<String> {
        // Resolved without Hadoop's defaults, whose `file:///` would mask the embedded cluster.
        let fs = self.target.resolve_default_fs(&self.target.merge_settings());
        if let Some(key) = &self.query.key {
            let mut settings = self.target.merge_over_defaults(iter_hadoop_defaults().collect());
            settings.set(DEFAULT_FS, fs.as_deref().unwrap_or(EMBEDDED_URI));
            let format_error = || format!("Configuration {key} is missing.");
            return Ok(settings.get_string(key).with_context(format_error)?.trim().to_owned());
        }
        let message =
            "The embedded cluster has no TCP address; run `mini-dfs serve` to listen on TCP.";
        match parse_namenode(&fs.context(message)?)? {
            Endpoint::Tcp { host, .. } if self.query.namenodes => Ok(host),
            endpoint => Ok(endpoint.to_string()),
        }
    }
}
