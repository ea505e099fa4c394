//! The summary at the end of the report.

use std::io::{self, Write};

use mini_dfs_protocol::messages::LocatedBlock;

use super::redundancy::Redundancy;

/// A block count and the total length of those blocks.
#[derive(Clone, Copy, Default)]
pub struct BlockUsage {
    pub block_count: u64,
    pub bytes: u64,
}

impl BlockUsage {
    pub fn from_blocks<'a>(blocks: impl IntoIterator<Item = &'a LocatedBlock>) -> Self {
        let mut usage = Self::default();
        for located_block in blocks {
            usage.add(Self { block_count: 1, bytes: located_block.block.num_bytes() });
        }
        usage
    }

    pub fn add(&mut self, other: Self) {
        self.block_count += other.block_count;
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

#[derive(Default)]
pub struct Totals {
    pub directory_count: u64,
    pub symlink_count: u64,
    pub replicated_totals: BlockTotals,
    pub striped_totals: BlockTotals,
}

/// The counts for the replicated files, or for the erasure-coded ones.
#[derive(Default)]
pub struct BlockTotals {
    pub file_count: u64,
    pub skipped_open_files: u64,
    pub corrupt_files: u64,
    pub all_blocks: BlockUsage,
    pub missing_blocks: BlockUsage,
    pub corrupt_blocks: BlockUsage,
    pub over_replicated: u64,
    pub under_replicated: u64,
    pub mis_replicated: u64,
    pub replica_count: u64,
    pub expected_replicas: u64,
    pub missing_replicas: u64,
}

/// The labels of one section of the summary.
struct Labels {
    heading: &'static str,
    /// The singular noun for the counted unit: a block or a block group.
    unit: &'static str,
    /// The titles of the last rows, with their padding.
    rows: [&'static str; 8],
}

const REPLICATED_LABELS: Labels = Labels {
    heading: "Replicated Blocks",
    unit: "block",
    rows: [
        "Minimally replicated blocks:",
        "Over-replicated blocks:",
        "Under-replicated blocks:",
        "Mis-replicated blocks:\t",
        "Average block replication:",
        "Missing blocks:\t",
        "Corrupt blocks:\t",
        "Missing replicas:\t",
    ],
};

const STRIPED_LABELS: Labels = Labels {
    heading: "Erasure Coded Block Groups",
    unit: "block group",
    rows: [
        "Minimally erasure-coded block groups:",
        "Over-erasure-coded block groups:",
        "Under-erasure-coded block groups:",
        "Unsatisfactory placement block groups:",
        "Average block group size:",
        "Missing block groups:\t",
        "Corrupt block groups:\t",
        "Missing internal blocks:",
    ],
};

impl Totals {
    pub fn is_healthy(&self) -> bool {
        self.replicated_totals.corrupt_files + self.striped_totals.corrupt_files == 0
    }

    pub fn get_section(&mut self, redundancy: Redundancy) -> &mut BlockTotals {
        match redundancy {
            Redundancy::Replicated(_) => &mut self.replicated_totals,
            Redundancy::Striped(_) => &mut self.striped_totals,
        }
    }

    /// Writes the summary with the datanode and rack counts, and returns the status word.
    pub fn write_summary(
        &self,
        out: &mut impl Write,
        cluster_size: Option<(usize, usize)>,
    ) -> io::Result<&'static str> {
        let status = if self.is_healthy() { "HEALTHY" } else { "CORRUPT" };
        writeln!(out, "\nStatus: {status}")?;
        if let Some((datanode_count, rack_count)) = cluster_size {
            writeln!(out, " Number of data-nodes:\t{datanode_count}")?;
            writeln!(out, " Number of racks:\t\t{rack_count}")?;
        }
        writeln!(out, " Total dirs:\t\t\t{}", self.directory_count)?;
        if self.symlink_count > 0 {
            writeln!(out, " Total symlinks:\t\t{}", self.symlink_count)?;
        }
        self.replicated_totals.write_section(out, &REPLICATED_LABELS)?;
        if self.striped_totals.file_count + self.striped_totals.skipped_open_files > 0 {
            self.striped_totals.write_section(out, &STRIPED_LABELS)?;
        }
        Ok(status)
    }
}

impl BlockTotals {
    fn write_section(&self, out: &mut impl Write, labels: &Labels) -> io::Result<()> {
        let Self { all_blocks, missing_blocks, corrupt_blocks, .. } = *self;
        let Labels { heading, unit, rows } = labels;
        let divide = |part: u64, total: u64| part as f32 / total.max(1) as f32;
        let format_share = |part: u64, total| format!("{part} ({:?} %)", divide(part * 100, total));

        writeln!(out, "\n{heading}:")?;
        write!(out, " Total size:\t{} B\n Total files:\t{}", all_blocks.bytes, self.file_count)?;
        match self.skipped_open_files {
            0 => writeln!(out)?,
            open => writeln!(out, " (Files currently being written: {open})")?,
        }
        let (count, average) =
            (all_blocks.block_count, all_blocks.bytes / all_blocks.block_count.max(1));
        writeln!(out, " Total {unit}s (validated):\t{count} (avg. {unit} size {average} B)")?;
        if self.corrupt_files > 0 {
            let (stars, unit) = ("*".repeat(32), unit.to_uppercase());
            writeln!(out, "  {stars}\n  CORRUPT FILES:\t{}", self.corrupt_files)?;
            // Hadoop prints a space before the tab in the `CORRUPT` row, but not in `MISSING`.
            for (kind, padding, usage) in
                [("MISSING", "", missing_blocks), ("CORRUPT", " ", corrupt_blocks)]
            {
                writeln!(out, "  {kind} {unit}S:{padding}\t{}", usage.block_count)?;
                writeln!(out, "  {kind} SIZE:\t\t{} B", usage.bytes)?;
            }
            writeln!(out, "  {stars}")?;
        }
        let values = [
            format_share(
                all_blocks.block_count - missing_blocks.block_count - corrupt_blocks.block_count,
                all_blocks.block_count,
            ),
            format_share(self.over_replicated, all_blocks.block_count),
            format_share(self.under_replicated, all_blocks.block_count),
            format_share(self.mis_replicated, all_blocks.block_count),
            format!("{:?}", divide(self.replica_count, all_blocks.block_count)),
            missing_blocks.block_count.to_string(),
            corrupt_blocks.block_count.to_string(),
            format_share(self.missing_replicas, self.expected_replicas),
        ];
        rows.iter().zip(values).try_for_each(|(title, value)| writeln!(out, " {title}\t{value}"))
    }
}
