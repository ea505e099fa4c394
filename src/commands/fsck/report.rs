//! The per-file and per-block lines of the report, with Hadoop's messages.

use std::collections::HashSet;
use std::io::{self, Write};

use mini_dfs_client::{Client, Datanode, Error, FileBlocks, FileStatus};
use mini_dfs_protocol::messages::{AdminState, DatanodeInfo, LocatedBlock, StorageType};

use super::redundancy::{Redundancy, count_live};
use super::totals::{BlockUsage, Totals};
use crate::commands::format::format_java_date;

#[derive(clap::Args, Clone, Copy, Default)]
pub struct ReportOptions {
    /// List every file, not only those with errors
    #[arg(long)]
    files: bool,
    /// List every block
    #[arg(long)]
    blocks: bool,
    /// List every block with its datanodes
    #[arg(long)]
    locations: bool,
    /// List every block with its datanodes and their racks
    #[arg(long)]
    racks: bool,
    /// Check and list all files that are open for writing, not only those with lost blocks
    #[arg(long)]
    openforwrite: bool,
    /// List only the blocks that cannot be read, with their files
    #[arg(long, conflicts_with_all = ["files", "blocks", "locations", "racks"])]
    pub list_corruptfileblocks: bool,
}

pub struct Report<W> {
    out: W,
    options: ReportOptions,
    /// The datanode and rack counts. `None` if the user may not list the datanodes.
    cluster_size: Option<(usize, usize)>,
    pub totals: Totals,
}

/// Visits the tree at `root` in pre-order, passing each file's blocks to `visit_entry`.
fn walk_tree(
    client: &Client,
    root: &FileStatus,
    mut visit_entry: impl FnMut(&FileStatus, &FileBlocks) -> io::Result<()>,
) -> anyhow::Result<()> {
    if root.is_dir {
        visit_entry(root, &FileBlocks::default())?;
    }
    let mut levels = vec![client.iter_with_blocks(&root.path)];
    while let Some(level) = levels.last_mut() {
        match level.next() {
            None => drop(levels.pop()),
            // The directory was deleted during the walk.
            Some(Err(Error::NotFound(_))) => {}
            Some(entry) => {
                let (entry, blocks) = entry?;
                visit_entry(&entry, &blocks)?;
                levels.extend(entry.is_dir.then(|| client.iter_with_blocks(&entry.path)));
            }
        }
    }
    Ok(())
}

fn is_corrupt(located_block: &LocatedBlock) -> bool {
    located_block.corrupt && !located_block.locations.is_empty()
}

impl<W: Write> Report<W> {
    pub fn new(out: W, mut options: ReportOptions, datanodes: Option<&[Datanode]>) -> Self {
        options.blocks |= options.locations || options.racks;
        options.files |= options.blocks;
        let racks: HashSet<_> = datanodes.into_iter().flatten().map(|node| &node.rack).collect();
        let cluster_size = datanodes.map(|nodes| (nodes.len(), racks.len()));
        Self { out, options, cluster_size, totals: Totals::default() }
    }

    pub fn check_tree(&mut self, client: &Client, root: &FileStatus) -> anyhow::Result<()> {
        let (start_time, path) = (jiff::ZonedDateTime::now(), &root.path);
        let (user, date) = (client.user(), format_java_date(&start_time));
        writeln!(self.out, "FSCK started by {user} for path {path} at {date}\n")?;

        walk_tree(client, root, |entry, blocks| {
            if entry.is_dir || entry.symlink_target.is_some() {
                return self.report_non_file(entry);
            }
            let (is_open, blocks) = (blocks.is_open(), blocks.located_blocks());
            let redundancy = Redundancy::from(entry);
            let has_lost_block =
                blocks.iter().any(|located_block| redundancy.is_lost(located_block));
            if is_open && !self.options.openforwrite && !has_lost_block {
                self.totals.get_section(redundancy).skipped_open_files += 1;
                return Ok(());
            }
            self.report_file(&entry.path, redundancy, blocks, is_open)
        })?;

        let status = self.totals.write_summary(&mut self.out, self.cluster_size)?;
        let end_time = jiff::ZonedDateTime::now();
        let elapsed_ms = end_time.duration_since(&start_time).as_millis();
        let date = format_java_date(&end_time);
        writeln!(self.out, "\nFSCK ended at {date} in {elapsed_ms} milliseconds\n\n")?;
        writeln!(self.out, "The filesystem under path '{path}' is {status}")?;
        Ok(self.out.flush()?)
    }

    pub fn list_lost_blocks(&mut self, client: &Client, root: &FileStatus) -> anyhow::Result<()> {
        let (path, mut lost_count) = (&root.path, 0);
        walk_tree(client, root, |entry, blocks| {
            let (redundancy, blocks) = (Redundancy::from(entry), blocks.located_blocks());
            for located_block in
                blocks.iter().filter(|located_block| redundancy.is_lost(located_block))
            {
                self.totals.get_section(redundancy).corrupt_files = 1;
                if lost_count == 0 {
                    writeln!(self.out, "The list of corrupt blocks under path '{path}' are:")?;
                }
                lost_count += 1;
                writeln!(self.out, "{}\t{}", located_block.block.id(), entry.path)?;
            }
            Ok(())
        })?;
        writeln!(self.out, "The filesystem under path '{path}' has {lost_count} CORRUPT blocks")?;
        Ok(self.out.flush()?)
    }

    fn report_non_file(&mut self, entry: &FileStatus) -> io::Result<()> {
        let (count, kind) = match entry.is_dir {
            true => (&mut self.totals.directory_count, "dir"),
            false => (&mut self.totals.symlink_count, "symlink"),
        };
        *count += 1;
        if self.options.files { writeln!(self.out, "{} <{kind}>", entry.path) } else { Ok(()) }
    }

    fn report_file(
        &mut self,
        path: &str,
        redundancy: Redundancy,
        blocks: &[LocatedBlock],
        is_open: bool,
    ) -> io::Result<()> {
        let block_usage = BlockUsage::from_blocks(blocks);
        let totals = self.totals.get_section(redundancy);
        totals.file_count += 1;
        totals.all_blocks.add(block_usage);
        let mut errors: Vec<_> =
            blocks.iter().flat_map(|block| self.check_replication(block, redundancy)).collect();
        errors.extend(self.check_lost_blocks(blocks, redundancy));

        if !self.options.files && !is_open {
            return errors.iter().try_for_each(|error| writeln!(self.out, "{path}: {error}"));
        }
        let (BlockUsage { block_count: count, bytes }, errors) = (block_usage, errors.join("\n"));
        let suffix = if is_open { ", OPENFORWRITE" } else { "" };
        let status = if errors.is_empty() { " OK" } else { &errors };
        writeln!(
            self.out,
            "{path} {bytes} bytes, {redundancy}, {count} block(s){suffix}: {status}"
        )?;
        if self.options.blocks {
            for (index, located_block) in blocks.iter().enumerate() {
                write!(self.out, "{index}. ")?;
                self.report_block(located_block, redundancy)?;
            }
            writeln!(self.out)?;
        }
        Ok(())
    }

    /// Counts and describes the replication and rack placement errors of a block.
    fn check_replication(
        &mut self,
        located_block: &LocatedBlock,
        redundancy: Redundancy,
    ) -> Vec<String> {
        let (block, live_count, mut errors) =
            (&located_block.block, count_live(located_block), Vec::new());
        let expected = redundancy.count_expected(located_block);
        let is_in_service = |node: &&DatanodeInfo| node.admin_state() == AdminState::Normal;
        let in_service = located_block.locations.iter().filter(is_in_service).count() as u64;
        let totals = self.totals.get_section(redundancy);
        totals.replica_count += live_count;
        totals.expected_replicas += expected;
        totals.over_replicated += u64::from(live_count.min(in_service) > expected);
        if redundancy.is_lost(located_block) {
            return errors;
        }
        if live_count < expected {
            totals.under_replicated += 1;
            totals.missing_replicas += expected - live_count;
            errors.push(format!(" Under replicated {block}. Target Replicas is {expected} but found {live_count} live replica(s)."));
        }
        // The rack count takes quadratic time, but is faster than allocating a set for every block.
        let nodes = &located_block.locations;
        let is_first_in_rack = |&index: &usize| {
            nodes[..index].iter().all(|node| node.location != nodes[index].location)
        };
        let rack_count = (0..nodes.len()).filter(is_first_in_rack).count() as u64;
        let cluster_rack_count = self.cluster_size.map_or(0, |(_, total_racks)| total_racks as u64);
        let expected_rack_count =
            redundancy.count_expected_racks(located_block).min(cluster_rack_count);
        if rack_count < expected_rack_count {
            totals.mis_replicated += 1;
            let deficit = expected_rack_count - rack_count;
            let advice =
                format!("Block should be additionally replicated on {deficit} more rack(s).");
            errors.push(format!(" Replica placement policy is violated for {block}. {advice}"));
        }
        errors
    }

    /// Counts and describes a file's blocks that cannot be read.
    fn check_lost_blocks(&mut self, blocks: &[LocatedBlock], scheme: Redundancy) -> Vec<String> {
        let lost_blocks = blocks.iter().filter(|block| scheme.is_lost(block));
        let missing =
            BlockUsage::from_blocks(lost_blocks.clone().filter(|block| !is_corrupt(block)));
        let corrupt = BlockUsage::from_blocks(lost_blocks.filter(|block| is_corrupt(block)));
        let totals = self.totals.get_section(scheme);
        totals.missing_blocks.add(missing);
        totals.corrupt_blocks.add(corrupt);
        totals.corrupt_files += u64::from(missing.block_count + corrupt.block_count > 0);
        let format_usage = |(kind, BlockUsage { block_count, bytes })| {
            (block_count > 0)
                .then(|| format!("{kind} {block_count} blocks of total size {bytes} B."))
        };
        [("MISSING", missing), ("CORRUPT", corrupt)].into_iter().filter_map(format_usage).collect()
    }

    fn report_block(
        &mut self,
        located_block: &LocatedBlock,
        redundancy: Redundancy,
    ) -> io::Result<()> {
        write!(self.out, "{} len={}", located_block.block, located_block.block.num_bytes())?;
        match count_live(located_block) {
            _ if located_block.locations.is_empty() => return writeln!(self.out, " MISSING!"),
            _ if located_block.corrupt => write!(self.out, " CORRUPT!")?,
            live if redundancy.is_lost(located_block) => {
                write!(self.out, " MISSING! Live_repl={live}")?
            }
            live => write!(self.out, " Live_repl={live}")?,
        }
        let describe = |(position, node): (usize, &DatanodeInfo)| {
            let name = node.id.short_name.clone().unwrap_or_else(|| node.id.get_xfer_address());
            if self.options.racks {
                return format!("{}/{name}", node.location());
            }
            let storage_id = located_block.storage_ids.get(position).map_or("", String::as_str);
            let storage_type =
                located_block.storage_types().nth(position).unwrap_or(StorageType::Disk);
            format!("DatanodeInfoWithStorage[{name},{storage_id},{}]", storage_type.get_name())
        };
        if self.options.racks || self.options.locations {
            let nodes: Vec<_> = located_block.locations.iter().enumerate().map(describe).collect();
            write!(self.out, "  [{}]", nodes.join(", "))?;
        }
        writeln!(self.out)
    }
}

#[cfg(test)]
mod tests {
    use mini_dfs_protocol::messages::{DatanodeId, ExtendedBlock};

    use super::*;

    /// Returns a block of 100 bytes with a replica in each of `racks`.
    fn build_block(block_id: u64, racks: &[u8], is_corrupt: bool) -> LocatedBlock {
        let node = |(index, rack)| DatanodeInfo {
            id: DatanodeId { short_name: Some(format!("dn{index}")), ..Default::default() },
            location: Some(format!("/rack{rack}")),
            ..Default::default()
        };
        LocatedBlock {
            block: ExtendedBlock {
                pool_id: "BP".into(),
                block_id,
                generation_stamp: 1,
                num_bytes: Some(100),
            },
            locations: racks.iter().enumerate().map(node).collect(),
            corrupt: is_corrupt,
            ..Default::default()
        }
    }

    fn format_report(options: ReportOptions, files: &[(&str, &[LocatedBlock])]) -> String {
        let mut report =
            Report { cluster_size: Some((6, 2)), ..Report::new(Vec::new(), options, None) };
        for (path, blocks) in files {
            report.report_file(path, Redundancy::Replicated(3), blocks, false).unwrap();
        }
        report.totals.write_summary(&mut report.out, report.cluster_size).unwrap();
        String::from_utf8(report.out).unwrap()
    }

    #[test]
    fn only_files_with_errors_are_listed_by_default() {
        let files: [(_, &[_]); _] = [
            ("/healthy", &[build_block(1, &[1, 2, 2], false)]),
            ("/under-replicated", &[build_block(2, &[1, 2], false)]),
            ("/lost", &[build_block(3, &[], false), build_block(4, &[1], true)]),
        ];
        let text = format_report(ReportOptions::default(), &files);
        let expected = "/under-replicated:  Under replicated BP:blk_2_1. Target Replicas is 3 but found 2 live replica(s).\n\
            /lost: MISSING 1 blocks of total size 100 B.\n\
            /lost: CORRUPT 1 blocks of total size 100 B.\n\n\
            Status: CORRUPT\n";
        assert!(text.starts_with(expected), "{text}");
        assert!(text.contains(" Minimally replicated blocks:\t2 (50.0 %)\n"), "{text}");
        assert!(format_report(ReportOptions::default(), &files[..2]).contains("Status: HEALTHY"));
    }

    #[test]
    fn racks_are_listed_and_single_rack_violates_placement_policy() {
        let files: [(_, &[_]); _] = [
            ("/a", &[build_block(1, &[1, 2, 2], false)]),
            ("/b", &[build_block(2, &[1; 3], false)]),
        ];
        let text = format_report(ReportOptions { racks: true, ..ReportOptions::default() }, &files);
        let expected = "/a 100 bytes, replicated: replication=3, 1 block(s):  OK\n\
            0. BP:blk_1_1 len=100 Live_repl=3  [/rack1/dn0, /rack2/dn1, /rack2/dn2]\n\n\
            /b 100 bytes, replicated: replication=3, 1 block(s):  Replica placement policy is violated";
        assert!(text.starts_with(expected), "{text}");
    }
}
