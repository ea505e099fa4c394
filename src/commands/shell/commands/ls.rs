//! `ls`: lists paths in Hadoop's column format.

use std::cmp::Reverse;

use jiff::tz::TimeZone;
use mini_dfs_client::{FileStatus, glob};
use mini_dfs_protocol::acl::format_mode;

use super::prelude::*;

/// The number of entries after which Hadoop recomputes the column widths of a recursive listing.
const ENTRIES_PER_GROUP: usize = 100;

pub const LS: FsCommand = FsCommand {
    about: "List files and directories, by default your home directory",
    flags: &[
        Flag("-C", "Show only the paths"),
        Flag("-d", "List a directory itself, not its entries"),
        Flag("-h", "Show sizes such as 64.0 M"),
        Flag("-q", "Show ? for each control character in a name"),
        Flag("-R", "List subdirectories recursively"),
        Flag("-t", "Sort by time, newest first"),
        Flag("-S", "Sort by size, largest first"),
        Flag("-r", "Reverse the order"),
        Flag("-u", "Use the access time instead of the modification time"),
        Flag("-e", "Show the erasure coding policy"),
    ],
    operands: "[PATH...]",
    operand_count: 0..=UNBOUNDED,
    example: "-R -h /logs",
    ..FsCommand::new("ls", run_ls)
};

pub const LSR: FsCommand = FsCommand {
    name: "lsr",
    about: "Deprecated alias of ls -R",
    example: "/logs",
    replaced_by: Some("ls -R"),
    ..LS
};

pub fn sort_by_name(items: &mut [ExistingPath]) {
    glob::sort_as_hadoop(items, ExistingPath::path);
}

fn run_ls(session: &Session, arguments: &Arguments) -> Result<()> {
    // A new store has no home directory yet, which is listed as empty.
    if arguments.operands.is_empty() && !session.look_up_path(".")?.exists() {
        return Ok(());
    }
    let mut listing = Listing {
        session,
        paths_only: arguments.has_flag("-C"),
        human_sizes: arguments.has_flag("-h"),
        hide_control_chars: arguments.has_flag("-q"),
        recursive: arguments.has_flag("-R"),
        by_time: arguments.has_flag("-t"),
        by_size: arguments.has_flag("-S"),
        reverse: arguments.has_flag("-r"),
        access_time: arguments.has_flag("-u"),
        show_policy: arguments.has_flag("-e"),
        time_zone: TimeZone::system(),
        widths: [3, 0, 0, 10],
        cached_minute: None,
    };
    session.for_each_item(&arguments.get_operands_or("."), |item| {
        match item.status.is_dir && !arguments.has_flag("-d") {
            true => listing.print_directory(item),
            false => listing.print_group(std::slice::from_ref(item), false),
        }
    })
}

struct Listing<'a> {
    session: &'a Session,
    paths_only: bool,
    human_sizes: bool,
    hide_control_chars: bool,
    recursive: bool,
    by_time: bool,
    by_size: bool,
    reverse: bool,
    access_time: bool,
    show_policy: bool,
    time_zone: TimeZone,
    /// The widths of the replication, owner, group and size columns. They never shrink.
    widths: [usize; 4],
    /// The last formatted minute since the Unix epoch, cached since adjacent entries often share
    /// it.
    cached_minute: Option<(u64, String)>,
}

impl Listing<'_> {
    fn print_directory(&mut self, directory: &ExistingPath) -> Result<()> {
        let mut items = self.session.list_children(directory)?;
        if self.recursive && !(self.by_time || self.by_size || self.reverse) {
            let mut groups = items.chunks(ENTRIES_PER_GROUP);
            return groups.try_for_each(|group| self.print_group(group, true));
        }
        if !self.recursive && !self.paths_only && !items.is_empty() {
            self.session.print(format_args!("Found {} items", items.len()))?;
        }
        self.sort_items(&mut items);
        self.print_group(&items, self.recursive)
    }

    /// Sorts `items`. Entries with equal sort keys stay in name order, even with `reverse`.
    fn sort_items(&self, items: &mut [ExistingPath]) {
        sort_by_name(items);
        let get_key = |item: &ExistingPath| {
            if self.by_time { self.get_time_ms(&item.status) } else { item.status.length }
        };
        match (self.by_time || self.by_size, self.reverse) {
            (true, false) => items.sort_by_key(|item| Reverse(get_key(item))),
            (true, true) => items.sort_by_key(get_key),
            (false, true) => items.reverse(),
            (false, false) => {}
        }
    }

    fn get_time_ms(&self, status: &FileStatus) -> u64 {
        if self.access_time { status.accessed_ms } else { status.modified_ms }
    }

    /// Prints `items` with aligned columns.
    fn print_group(&mut self, items: &[ExistingPath], is_recursive: bool) -> Result<()> {
        items.iter().for_each(|item| self.update_widths(&item.status));
        let policies = self.format_policies(items)?;
        for (index, item) in items.iter().enumerate() {
            self.print_entry(item, policies.get(index).map_or("", String::as_str))?;
            if is_recursive && item.status.is_dir {
                self.session.report_nonfatal(self.print_directory(item))?;
            }
        }
        Ok(())
    }

    fn update_widths(&mut self, status: &FileStatus) {
        let count_digits = |number: u64| number.checked_ilog10().unwrap_or(0) as usize + 1;
        let [owner, group] = [&status.owner, &status.group].map(|name| name.chars().count());
        let required =
            [count_digits(status.replication.into()), owner, group, count_digits(status.length)];
        self.widths = std::array::from_fn(|column| self.widths[column].max(required[column]));
    }

    /// Returns the padded cells of the erasure-coding policy column, or none if it is hidden.
    fn format_policies(&self, items: &[ExistingPath]) -> Result<Vec<String>> {
        let get_policy = |item: &ExistingPath| {
            let summary = item.require_hdfs()?.get_content_summary(item.path())?;
            Ok(summary.erasure_coding_policy.unwrap_or_default())
        };
        let items = if self.show_policy { items } else { &[] };
        let names = items.iter().map(get_policy).collect::<Result<Vec<_>>>()?;
        let width =
            names.iter().map(String::len).max().filter(|&max| max > 0).map_or(0, |max| max + 1);
        Ok(names.iter().map(|name| format!("{name:width$}")).collect())
    }

    fn print_entry(&mut self, item: &ExistingPath, policy: &str) -> Result<()> {
        let ExistingPath { display_path, status, .. } = item;
        let sanitized =
            self.hide_control_chars.then(|| display_path.replace(char::is_control, "?"));
        let (session, display_path) = (self.session, sanitized.as_ref().unwrap_or(display_path));
        if self.paths_only {
            return session.print(display_path);
        }
        let FileStatus { owner, group, .. } = status;
        let [replication_width, owner_width, group_width, size_width] = self.widths;
        let kind = if status.is_dir { 'd' } else { '-' };
        let replication =
            if status.is_file() { status.replication.to_string() } else { "-".to_owned() };
        let mode = format_mode(status.permission);
        let acl = if status.has_acl { '+' } else { ' ' };
        let size = format::format_size(status.length, self.human_sizes);
        let time = self.format_minute(self.get_time_ms(status));
        session.print(format_args!(
            "{kind}{mode}{acl}{replication:>replication_width$} \
             {owner:owner_width$} {group:group_width$} {policy}{size:>size_width$} {time} {display_path}"
        ))
    }

    fn format_minute(&mut self, time_ms: u64) -> &str {
        let minute = time_ms / 60_000;
        self.cached_minute.take_if(|(previous_minute, _)| *previous_minute != minute);
        let format_time = || {
            let time = self.time_zone.to_datetime(format::to_timestamp(time_ms));
            time.strftime("%Y-%m-%d %H:%M").to_string()
        };
        &self.cached_minute.get_or_insert_with(|| (minute, format_time())).1
    }
}
