//! `mini-dfs cluster`: datanode status, decommissioning and fault injection for a running cluster.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::ensure;
use indicatif::HumanBytes;
use mini_dfs_client::{Client, DatanodeState};
use mini_dfs_protocol::messages::DatanodeAdminAction::{Dead, Decommissioning, InService};
use mini_dfs_protocol::messages::{DatanodeInfo, Fault};

use super::format::format_table;
use super::target::{Target, warn_unused_settings};
use super::uri::extract_path;
use crate::commands::stderr::print_diagnostic;

/// Show the datanodes, inject faults, or decommission a datanode
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  mini-dfs cluster stop-node dn2 --dead\n  \
        mini-dfs cluster wait")]
pub struct Command {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the datanodes, and count missing, under-replicated and corrupt blocks
    #[command(after_help = "Example:\n  mini-dfs cluster status")]
    Status(Target),
    /// Stop a datanode. Its replicas stay on disk
    #[command(after_help = "Example:\n  mini-dfs cluster stop-node dn2 --dead")]
    StopNode {
        #[command(flatten)]
        node: NodeArgs,
        #[command(flatten)]
        options: StopOptions,
    },
    /// Start a stopped datanode
    #[command(after_help = "Example:\n  mini-dfs cluster start-node dn2")]
    StartNode(NodeArgs),
    /// Stop every datanode of a rack
    #[command(after_help = "Example:\n  mini-dfs cluster stop-rack /rack1")]
    StopRack {
        #[command(flatten)]
        rack: RackArgs,
        #[command(flatten)]
        options: StopOptions,
    },
    /// Start every datanode of a rack
    #[command(after_help = "Example:\n  mini-dfs cluster start-rack /rack1")]
    StartRack(RackArgs),
    /// Delay each packet that a datanode sends or receives
    #[command(after_help = "Example:\n  mini-dfs cluster slow dn2 50")]
    Slow {
        #[command(flatten)]
        node: NodeArgs,
        /// The delay; 0 removes it
        #[arg(value_parser = clap::value_parser!(u64).range(..=3_600_000))]
        milliseconds: u64,
    },
    /// Modify a byte in one replica of a file, without notifying the namenode
    #[command(after_help = "Example:\n  mini-dfs cluster corrupt /logs/monday --block 1")]
    Corrupt(Corrupt),
    /// Verify every replica now, and repair the corrupt ones
    #[command(after_help = "Example:\n  mini-dfs cluster scan")]
    Scan(Target),
    /// Decommission a datanode: re-replicate its blocks, and place no new ones on it
    #[command(after_help = "Example:\n  mini-dfs cluster decommission dn2")]
    Decommission(NodeArgs),
    /// Put a decommissioned datanode back in service
    #[command(after_help = "Example:\n  mini-dfs cluster recommission dn2")]
    Recommission(NodeArgs),
    /// Mark a datanode as dead and re-replicate its blocks, without waiting for its heartbeat to
    /// expire
    #[command(after_help = "Example:\n  mini-dfs cluster declare-dead dn2")]
    DeclareDead(NodeArgs),
    /// Wait until re-replication and replica deletion have finished
    #[command(after_help = "Example:\n  mini-dfs cluster wait")]
    Wait(Target),
}

#[derive(clap::Args)]
struct NodeArgs {
    /// The datanode, such as dn3
    name: String,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct RackArgs {
    /// The rack, such as /rack1
    #[arg(value_parser = super::values::parse_rack)]
    rack: String,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::Args)]
struct StopOptions {
    /// Start re-replication now, not after the heartbeat timeout of 10.5 minutes
    #[arg(long)]
    dead: bool,
}

#[derive(clap::Args)]
struct Corrupt {
    /// The file
    path: String,
    /// The index of the block, from 0
    #[arg(long, default_value_t = 0, value_name = "N")]
    block: usize,
    /// The datanode whose replica to corrupt [default: any that has one]
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// Corrupt every replica, so that the file cannot be read or repaired
    #[arg(long, conflicts_with = "node")]
    all: bool,
    #[command(flatten)]
    target: Target,
}

impl Command {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let (target, path) = match &self.action {
            Action::Status(target) | Action::Scan(target) | Action::Wait(target) => (target, None),
            Action::StopNode { node, .. }
            | Action::Slow { node, .. }
            | Action::StartNode(node)
            | Action::Decommission(node)
            | Action::Recommission(node)
            | Action::DeclareDead(node) => (&node.target, None),
            Action::StopRack { rack, .. } | Action::StartRack(rack) => (&rack.target, None),
            Action::Corrupt(corrupt) => (&corrupt.target, Some(&corrupt.path)),
        };
        let settings = target.merge_settings();
        let message = self.action.run_action(&target.connect(&settings, path)?)?;
        writeln!(io::stdout(), "{message}")?;
        warn_unused_settings(&settings);
        Ok(ExitCode::SUCCESS)
    }
}

impl Action {
    /// Returns the message to print.
    fn run_action(&self, client: &Client) -> anyhow::Result<String> {
        let start_datanodes = |location| {
            let started_names = client.inject_fault(Fault::Start, location, 0)?.datanodes;
            Ok(format!("Started {}", started_names.join(", ")))
        };
        let set_state = |NodeArgs { name, .. }: &NodeArgs, action, description| {
            client.set_admin_state(name, action)?;
            Ok(format!("{name} {description}"))
        };
        match self {
            Self::Status(_) => format_status(client),
            Self::StopNode { node, options } => options.stop_datanodes(client, &node.name),
            Self::StopRack { rack, options } => options.stop_datanodes(client, &rack.rack),
            Self::StartNode(node) => start_datanodes(&node.name),
            Self::StartRack(rack) => start_datanodes(&rack.rack),
            Self::Slow { node: NodeArgs { name, .. }, milliseconds } => {
                client.inject_fault(Fault::Slow, name, *milliseconds)?;
                Ok(format!("{name} delays each packet by {milliseconds} ms"))
            }
            Self::Corrupt(corrupt) => corrupt.corrupt_replicas(client),
            Self::Scan(_) => {
                let corrupt_count = client.inject_fault(Fault::Scan, "/", 0)?.corrupt_replicas;
                Ok(format!("Corrupt replicas found: {corrupt_count}"))
            }
            Self::Decommission(node) => set_state(node, Decommissioning, "is being decommissioned"),
            Self::Recommission(node) => set_state(node, InService, "is in service"),
            Self::DeclareDead(node) => set_state(node, Dead, "is marked as dead"),
            Self::Wait(_) => {
                while !client.wait_for_repairs()? {
                    print_diagnostic(format!("Still waiting. {}", format_block_counts(client)?));
                }
                format_block_counts(client)
            }
        }
    }
}

impl StopOptions {
    fn stop_datanodes(&self, client: &Client, location: &str) -> anyhow::Result<String> {
        let stopped_names = client.inject_fault(Fault::Stop, location, 0)?.datanodes;
        for name in stopped_names.iter().filter(|_| self.dead) {
            client.set_admin_state(name, Dead)?;
        }
        Ok(format!("Stopped {}", stopped_names.join(", ")))
    }
}

impl Corrupt {
    fn corrupt_replicas(&self, client: &Client) -> anyhow::Result<String> {
        let Self { path, block, .. } = self;
        let blocks = client.get_blocks(extract_path(path))?;
        let located_block = blocks.get_block(*block)?;
        let mut names: Vec<_> =
            located_block.locations.iter().map(|node| node.id.get_display_name()).collect();
        let hosts = names.join(", ");
        names.retain(|&name| self.node.as_ref().is_none_or(|requested| requested == name));
        ensure!(!names.is_empty(), "no matching replica: block {block} of {path} is on [{hosts}]");
        names.truncate(if self.all { usize::MAX } else { 1 });
        for name in &names {
            client.inject_fault(Fault::Corrupt, name, located_block.block.block_id)?;
        }
        Ok(format!("Corrupted {} on {}", located_block.block.id(), names.join(", ")))
    }
}

fn format_status(client: &Client) -> anyhow::Result<String> {
    let format_row = |(node, state): &(DatanodeInfo, DatanodeState)| {
        let used_size = HumanBytes(node.dfs_used()).to_string();
        [node.id.get_display_name().into(), node.location().into(), state.to_string(), used_size]
    };
    let nodes = client.get_datanode_states()?;
    let nodes = format_table(["Datanode", "Rack", "State", "Used"], nodes.iter().map(format_row));
    Ok(format!("{nodes}\n\n{}", format_block_counts(client)?))
}

fn format_block_counts(client: &Client) -> anyhow::Result<String> {
    let (stats, repairs) = (client.get_fs_stats()?, client.get_pending_repairs()?);
    Ok(format!(
        "Blocks: {} missing, {} under-replicated, {} with a corrupt replica, {} being repaired",
        stats.missing_blocks, stats.under_replicated, stats.corrupt_blocks, repairs.blocks
    ))
}
