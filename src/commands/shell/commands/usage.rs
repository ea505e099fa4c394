//! `du`, `df` and `count`: disk usage and quotas.

use mini_dfs_client::FsStatus;
use mini_dfs_protocol::messages::{ContentSummary, QuotaUsage, StorageType};

use super::prelude::*;

const HUMAN_READABLE: Flag = Flag("-h", "Show sizes such as 64.0 M");
const HEADER: Flag = Flag("-v", "Print a header line");
const EXCLUDE_SNAPSHOTS: Flag = Flag("-x", "Exclude data that exists only in snapshots");
/// The minimum file count for `du` to take sizes from the listing. Below it, one call per file is
/// cheaper than a possible second walk of the sibling directories.
const MIN_FILES_FOR_LISTING: usize = 32;
/// The storage types. All except `RamDisk` can have a quota.
const STORAGE_TYPES: [StorageType; 6] = {
    use StorageType::*;
    [RamDisk, Ssd, Disk, Archive, Provided, Nvdimm]
};

pub const DU: FsCommand = FsCommand {
    about: "Show the size of each entry of a directory, without and with replication",
    flags: &[
        Flag("-s", "Show each directory's total, not its entries"),
        HUMAN_READABLE,
        HEADER,
        EXCLUDE_SNAPSHOTS,
    ],
    operands: "[PATH...]",
    operand_count: 0..=UNBOUNDED,
    example: "-s -h '/logs/*'",
    ..FsCommand::new("du", run_du)
};

pub const DUS: FsCommand = FsCommand {
    name: "dus",
    about: "Deprecated alias of du -s",
    example: "/logs",
    replaced_by: Some("du -s"),
    ..DU
};

pub const DF: FsCommand = FsCommand {
    name: "df",
    about: "Show a file system's size, used space and free space",
    flags: &[HUMAN_READABLE],
    example: "-h",
    run: run_df,
    ..DU
};

pub const COUNT: FsCommand = FsCommand {
    about: "Count the directories, files and bytes under paths",
    flags: &[
        Flag("-q", "Also show the name and space quotas, and the remainder of each"),
        Flag("-u", "Show only the quotas and their remainders"),
        Flag("-t [TYPES]", "With -q or -u, show the quotas of storage types such as SSD,DISK"),
        HUMAN_READABLE,
        HEADER,
        EXCLUDE_SNAPSHOTS,
        Flag("-e", "Show the erasure coding policy"),
        Flag("-s", "Show the usage of snapshots"),
    ],
    example: "-v -h /logs",
    ..FsCommand::new("count", run_count)
};

pub fn get_summary(session: &Session, item: &ExistingPath) -> Result<ContentSummary> {
    if let Some(client) = item.fs.as_hdfs() {
        return Ok(client.get_content_summary(item.path())?);
    }
    let mut total = ContentSummary { quota: u64::MAX, space_quota: u64::MAX, ..Default::default() };
    session.walk_tree(item, &|_| true, &mut |item| {
        if item.status.is_dir {
            total.directory_count += 1;
        } else {
            total.file_count += 1;
            total.length += item.status.length;
        }
        Ok(())
    })?;
    Ok(ContentSummary { space_consumed: total.length, ..total })
}

/// Computes a summary from the status alone. It is exact for a closed file, and a lower bound for
/// an open file or a directory.
fn summarize_status(ExistingPath { status, .. }: &ExistingPath) -> ContentSummary {
    let space_consumed = status.length.saturating_mul(status.replication.into());
    ContentSummary { length: status.length, space_consumed, ..ContentSummary::default() }
}

/// Subtracts the data that exists only in snapshots from `totals`.
fn exclude_snapshots(totals: ContentSummary) -> ContentSummary {
    ContentSummary {
        length: totals.length.saturating_sub(totals.snapshot_length()),
        file_count: totals.file_count.saturating_sub(totals.snapshot_file_count()),
        directory_count: totals.directory_count.saturating_sub(totals.snapshot_directory_count()),
        space_consumed: totals.space_consumed.saturating_sub(totals.snapshot_space_consumed()),
        ..totals
    }
}

/// Returns whether [`summarize_status`] is exact for all `children`: whether their sizes sum to the
/// total of `directory`. One call for the total then replaces a call for each child.
fn is_listing_exact(directory: &ExistingPath, children: &[ExistingPath]) -> bool {
    let Some(client) = directory.fs.as_hdfs() else { return false };
    let sizes = children.iter().map(|child| summarize_status(child).space_consumed);
    let listed_bytes: u128 = sizes.map(u128::from).sum();
    // An erasure-coded file has a replication of 1, and a snapshot's sizes are not those listed.
    let is_plain = |child: &ExistingPath| {
        !child.status.is_erasure_coded && !path::is_in_snapshot(child.path())
    };
    children.iter().filter(|child| !child.status.is_dir).count() >= MIN_FILES_FOR_LISTING
        && children.iter().all(is_plain)
        && client
            .get_content_summary(directory.path())
            .is_ok_and(|summary| listed_bytes == summary.space_consumed.into())
}

fn run_du(session: &Session, arguments: &Arguments) -> Result<()> {
    let mut rows = Vec::new();
    let mut add_row = |item: &ExistingPath, totals: ContentSummary| {
        let ContentSummary { length, space_consumed, .. } =
            if arguments.has_flag("-x") { exclude_snapshots(totals) } else { totals };
        let [length, consumed_size] = [length, space_consumed]
            .map(|bytes| format::format_size(bytes, arguments.has_flag("-h")));
        rows.push([length, consumed_size, item.display_path.clone()]);
        Ok(())
    };
    session.for_each_item(&arguments.get_operands_or("."), |item| {
        if !item.status.is_dir || arguments.has_flag("-s") {
            return add_row(item, get_summary(session, item)?);
        }
        let children = session.list_children(item)?;
        if is_listing_exact(item, &children) {
            return children.iter().try_for_each(|child| add_row(child, summarize_status(child)));
        }
        let children = children.into_iter().map(Ok);
        batch::run_on_items(session, children, |child| get_summary(session, child), &mut add_row)
    })?;
    let header = ["SIZE", "DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS", "FULL_PATH_NAME"];
    let header = arguments.has_flag("-v").then_some(header);
    print_table(session, header, rows, |[length, consumed_size, path], widths| {
        format!("{length:0$}  {consumed_size:1$}  {path}", widths[0], widths[1])
    })
}

fn run_df(session: &Session, arguments: &Arguments) -> Result<()> {
    let mut rows = Vec::new();
    session.for_each_item(&arguments.get_operands_or("/"), |item| {
        let FsStatus { uri, capacity, used, remaining } =
            item.fs.get_fs_status(item.path()).map_err(use_display_path(&item.display_path))?;
        let [total, used_text, free_text] = [capacity, used, remaining]
            .map(|bytes| format::format_size(bytes, arguments.has_flag("-h")));
        rows.push([uri, total, used_text, free_text, format::format_percent(used, capacity, 0)]);
        Ok(())
    })?;
    let header = ["Filesystem", "Size", "Used", "Available", "Use%"];
    print_table(session, Some(header), rows, |cells, widths| {
        let numbers =
            cells.iter().zip(widths).skip(1).map(|(cell, width)| format!("  {cell:>width$}"));
        format!("{:1$}{2}", cells[0], widths[0], numbers.collect::<String>())
    })
}

/// Prints `rows`, or nothing if there are none. `format_row` receives a row and the column widths.
fn print_table<const N: usize>(
    session: &Session,
    header: Option<[&str; N]>,
    mut rows: Vec<[String; N]>,
    format_row: impl Fn(&[String; N], [usize; N]) -> String,
) -> Result<()> {
    if let Some(header) = header.filter(|_| !rows.is_empty()) {
        rows.insert(0, header.map(str::to_owned));
    }
    let widths =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].len()).max().unwrap_or(0));
    rows.iter().try_for_each(|row| session.print(format_row(row, widths)))
}

/// A column of `count`: its heading, its width and its value.
type Cell = (String, usize, String);

struct CountColumns<'a> {
    session: &'a Session,
    arguments: &'a Arguments,
    /// The storage types that `-t` selects.
    storage_types: Option<Vec<StorageType>>,
}

fn run_count(session: &Session, arguments: &Arguments) -> Result<()> {
    let shows_quotas = arguments.has_flag("-q") || arguments.has_flag("-u");
    let storage_types =
        arguments.get_value("-t").filter(|_| shows_quotas).map(parse_storage_types).transpose()?;
    if shows_quotas && arguments.has_flag("-x") {
        session.print("q or u option is given, the -x option is ignored.")?;
    }
    let columns = CountColumns { session, arguments, storage_types };
    if arguments.has_flag("-v") {
        let cells = columns.build_cells(&ContentSummary::default(), &QuotaUsage::default());
        let headings: String =
            cells.iter().map(|(name, width, _)| format!("{name:>width$} ")).collect();
        session.print(format_args!("{headings}PATHNAME"))?;
    }
    session.for_each_item(&arguments.operands, |item| {
        let (totals, usage) = columns.fetch_totals(item)?;
        let cells = columns.build_cells(&totals, &usage);
        let values: String =
            cells.iter().map(|(_, width, value)| format!("{value:>width$} ")).collect();
        session.print(format_args!("{values}{item}"))
    })
}

fn parse_storage_types(list: &str) -> Result<Vec<StorageType>> {
    if list.is_empty() || list.eq_ignore_ascii_case("all") {
        return Ok(STORAGE_TYPES[1..].into());
    }
    let parse_type = |name: &str| {
        let name = name.to_uppercase();
        let build_error =
            || usage_error(format!("No enum constant org.apache.hadoop.fs.StorageType.{name}"));
        STORAGE_TYPES.into_iter().find(|known| known.get_name() == name).ok_or_else(build_error)
    };
    list.split(',').map(parse_type).collect()
}

impl CountColumns<'_> {
    /// Fetches the content summary and quota usage of `item`. The summary is empty if unused.
    fn fetch_totals(&self, item: &ExistingPath) -> Result<(ContentSummary, QuotaUsage)> {
        let is_set = |flag| self.arguments.has_flag(flag);
        // Apache HDFS computes quota usage without a tree walk if the directory has a quota.
        let client = item.fs.as_hdfs().filter(|_| is_set("-u") || self.storage_types.is_some());
        let usage = client.map(|client| client.get_quota_usage(item.path())).transpose()?;
        let needs_summary = usage.is_none() || is_set("-e") || is_set("-s");
        let totals = if needs_summary {
            get_summary(self.session, item)?
        } else {
            ContentSummary::default()
        };
        let usage = usage.unwrap_or_else(|| QuotaUsage::from(&totals));
        Ok((if is_set("-x") && !is_set("-q") { exclude_snapshots(totals) } else { totals }, usage))
    }

    fn build_cells(&self, totals: &ContentSummary, usage: &QuotaUsage) -> Vec<Cell> {
        let has_flag = |flag| self.arguments.has_flag(flag);
        let format_size = |number| format::format_size(number, has_flag("-h"));
        let mut cells = Vec::new();
        let mut add_cell = |name: &str, width, value| cells.push((name.to_owned(), width, value));
        let mut add_quota = |name: &str, widths: [usize; 2], quota: Option<u64>, used: u64| {
            let format_remainder = |quota: u64| match quota.checked_sub(used) {
                Some(remainder) => format_size(remainder),
                None => format!("-{}", format_size(used - quota)),
            };
            add_cell(name, widths[0], quota.map_or("none".to_owned(), format_size));
            let remainder = quota.map_or("inf".to_owned(), format_remainder);
            add_cell(&format!("REM_{name}"), widths[1], remainder);
        };
        let filter_unset = |quota: u64| (quota.cast_signed() >= 0).then_some(quota);
        if let Some(storage_types) = &self.storage_types {
            for storage_type in storage_types {
                let mut entries =
                    usage.type_quotas.iter().flat_map(|type_quotas| &type_quotas.quotas);
                let entry = entries.find(|entry| entry.storage_type() == *storage_type);
                let (quota, used) =
                    entry.map_or((None, 0), |entry| (filter_unset(entry.quota), entry.consumed));
                add_quota(&format!("{}_QUOTA", storage_type.get_name()), [14, 18], quota, used);
            }
        } else if has_flag("-q") || has_flag("-u") {
            let name_quota = filter_unset(usage.quota).filter(|&quota| quota > 0);
            add_quota("QUOTA", [12, 15], name_quota, usage.file_and_directory_count);
            let space_quota = filter_unset(usage.space_quota);
            add_quota("SPACE_QUOTA", [15, 15], space_quota, usage.space_consumed);
        }
        if self.storage_types.is_none() && !has_flag("-u") {
            add_cell("DIR_COUNT", 12, format_size(totals.directory_count));
            add_cell("FILE_COUNT", 12, format_size(totals.file_count));
            add_cell("CONTENT_SIZE", 18, format_size(totals.length));
        }
        if has_flag("-e") {
            let policy = totals.erasure_coding_policy();
            let prefix = if policy == "Replicated" { "" } else { "EC:" };
            add_cell("ERASURECODING_POLICY", 20, format!("{prefix}{policy}"));
        }
        if has_flag("-s") {
            for (name, width, value) in [
                ("LENGTH", 18, totals.snapshot_length()),
                ("FILE_COUNT", 24, totals.snapshot_file_count()),
                ("DIR_COUNT", 24, totals.snapshot_directory_count()),
                ("SPACE_CONSUMED", 28, totals.snapshot_space_consumed()),
            ] {
                add_cell(&format!("SNAPSHOT_{name}"), width, format_size(value));
            }
        }
        cells
    }
}
