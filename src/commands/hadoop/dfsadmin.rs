//! `dfsadmin`: the capacity and datanode report in Hadoop's format, and safe mode.

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;
use std::time::Duration;

use jiff::tz::TimeZone;
use mini_dfs_client::Client;
use mini_dfs_protocol::messages::{AdminState, DatanodeInfo, DatanodeReportType, SafeModeAction};

use crate::commands::format::{self, format_percent};
use crate::commands::shell::USAGE_EXIT_CODE;
use crate::commands::stderr::print_diagnostic;
use crate::commands::target::{Target, warn_unused_settings};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// Report on the cluster, or enter and leave safe mode
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("task").required(true),
    after_help = "Examples:\n  mini-dfs dfsadmin -report -live\n  mini-dfs dfsadmin -safemode wait"
)]
pub struct Dfsadmin {
    /// Show the cluster's capacity, block health and datanodes
    #[arg(long, group = "task")]
    report: bool,
    /// Get or set safe mode, in which the cluster is read-only
    #[arg(long, group = "task", value_name = "ACTION", ignore_case = true)]
    safemode: Option<SafeMode>,
    #[command(flatten)]
    filter: DatanodeFilter,
    #[command(flatten)]
    target: Target,
}

#[derive(clap::ValueEnum, Clone, Copy, PartialEq)]
#[value(rename_all = "camelCase")]
enum SafeMode {
    Get,
    Enter,
    Leave,
    ForceExit,
    /// Wait until safe mode is off
    Wait,
}

#[derive(clap::Args)]
#[group(conflicts_with = "safemode")]
struct DatanodeFilter {
    /// Report only the live datanodes
    #[arg(long)]
    live: bool,
    /// Report only the dead datanodes
    #[arg(long)]
    dead: bool,
    /// Report only the datanodes that are being decommissioned
    #[arg(long)]
    decommissioning: bool,
    /// Report only the datanodes that are entering maintenance
    #[arg(long)]
    enteringmaintenance: bool,
    /// Report only the datanodes that are in maintenance
    #[arg(long)]
    inmaintenance: bool,
}

impl Dfsadmin {
    pub fn run(self) -> anyhow::Result<ExitCode> {
        let settings = self.target.merge_settings();
        let result = self.target.connect(&settings, ["/"]).and_then(|client| {
            let mut out = BufWriter::new(io::stdout().lock());
            match self.safemode {
                Some(action) => action.run_action(&mut out, &client)?,
                None => self.filter.write_report(&mut out, &client)?,
            }
            Ok(out.flush()?)
        });
        match result {
            Ok(()) => warn_unused_settings(&settings),
            Err(error) if error.is::<io::Error>() => return Err(error),
            Err(error) => {
                let task = if self.report { "report" } else { "safemode" };
                print_diagnostic(format_args!("{task}: {error:#}"));
                return Ok(ExitCode::from(USAGE_EXIT_CODE));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

impl SafeMode {
    fn run_action(self, out: &mut impl Write, client: &Client) -> anyhow::Result<()> {
        let mut is_on = client.set_safe_mode(match self {
            SafeMode::Get | SafeMode::Wait => SafeModeAction::Get,
            SafeMode::Enter => SafeModeAction::Enter,
            SafeMode::Leave => SafeModeAction::Leave,
            SafeMode::ForceExit => SafeModeAction::ForceExit,
        })?;
        while is_on && self == SafeMode::Wait {
            std::thread::sleep(POLL_INTERVAL);
            is_on = client.set_safe_mode(SafeModeAction::Get)?;
        }
        Ok(writeln!(out, "Safe mode is {}", if is_on { "ON" } else { "OFF" })?)
    }
}

impl DatanodeFilter {
    fn write_report(&self, out: &mut impl Write, client: &Client) -> anyhow::Result<()> {
        use DatanodeReportType::{Dead, Decommissioning, EnteringMaintenance, InMaintenance, Live};
        report_totals(out, client)?;
        let kinds = [
            (self.live, Live, "Live"),
            (self.dead, Dead, "Dead"),
            (self.decommissioning, Decommissioning, "Decommissioning"),
            (self.enteringmaintenance, EnteringMaintenance, "Entering maintenance"),
            (self.inmaintenance, InMaintenance, "In maintenance"),
        ];
        let shows_all = kinds.iter().all(|(is_selected, ..)| !is_selected);
        for (is_selected, kind, heading) in kinds.into_iter().filter(|kind| shows_all || kind.0) {
            let datanodes = client.get_datanode_report(kind)?;
            if is_selected || !datanodes.is_empty() {
                writeln!(out, "{heading} datanodes ({}):\n", datanodes.len())?;
            }
            datanodes.iter().try_for_each(|datanode| report_datanode(out, datanode))?;
        }
        Ok(())
    }
}

fn report_totals(out: &mut impl Write, client: &Client) -> anyhow::Result<()> {
    let stats = client.get_fs_stats()?;
    if client.set_safe_mode(SafeModeAction::Get)? {
        writeln!(out, "Safe mode is ON")?;
    }
    let present = stats.used.saturating_add(stats.remaining);
    write_bytes(out, "Configured Capacity", stats.capacity)?;
    write_bytes(out, "Present Capacity", present)?;
    write_bytes(out, "DFS Remaining", stats.remaining)?;
    write_bytes(out, "DFS Used", stats.used)?;
    writeln!(out, "DFS Used%: {}\nReplicated Blocks:", format_percent(stats.used, present, 2))?;
    for (label, count) in [
        ("Under replicated blocks", stats.under_replicated),
        ("Blocks with corrupt replicas", stats.corrupt_blocks),
        ("Missing blocks", stats.missing_blocks),
        ("Missing blocks (with replication factor 1)", stats.missing_single_blocks()),
        ("Pending deletion blocks", stats.pending_deletion_blocks()),
    ] {
        writeln!(out, "\t{label}: {count}")?;
    }
    Ok(writeln!(out, "\n{}", "-".repeat(49))?)
}

fn report_datanode(out: &mut impl Write, datanode: &DatanodeInfo) -> io::Result<()> {
    let id = &datanode.id;
    writeln!(out, "Name: {} ({})", id.get_xfer_address(), id.get_display_name())?;
    writeln!(out, "Hostname: {}", id.host_name)?;
    if !matches!(datanode.location(), "" | "/default-rack") {
        writeln!(out, "Rack: {}", datanode.location())?;
    }
    let status = match datanode.admin_state() {
        AdminState::DecommissionInProgress => "Decommission in progress",
        AdminState::Decommissioned => "Decommissioned",
        AdminState::EnteringMaintenance => "Entering maintenance",
        AdminState::InMaintenance => "In maintenance",
        AdminState::Normal => "Normal",
    };
    writeln!(out, "Decommission Status : {status}")?;
    let (capacity, used_bytes, remaining_bytes) =
        (datanode.capacity(), datanode.dfs_used(), datanode.remaining());
    write_bytes(out, "Configured Capacity", capacity)?;
    write_bytes(out, "DFS Used", used_bytes)?;
    write_bytes(out, "Non DFS Used", datanode.non_dfs_used())?;
    write_bytes(out, "DFS Remaining", remaining_bytes)?;
    writeln!(out, "DFS Used%: {}", format_percent(used_bytes, capacity, 2))?;
    writeln!(out, "DFS Remaining%: {}", format_percent(remaining_bytes, capacity, 2))?;
    writeln!(out, "Xceivers: {}", datanode.xceiver_count())?;
    writeln!(out, "Last contact: {}", format_date(datanode.last_update()))?;
    writeln!(out, "Last Block Report: {}", format_date(datanode.last_block_report_time()))?;
    writeln!(out, "Num of Blocks: {}\n\n", datanode.block_count())
}

fn write_bytes(out: &mut impl Write, label: &str, bytes: u64) -> io::Result<()> {
    writeln!(out, "{label}: {bytes} ({})", format::format_byte_description(bytes))
}

fn format_date(time_ms: u64) -> String {
    let time = format::to_timestamp(time_ms).to_zoned_datetime(TimeZone::system());
    if time_ms == 0 { "Never".to_owned() } else { format::format_java_date(&time) }
}
