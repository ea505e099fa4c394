//! Parses a command's stderr into counter updates, status updates and the task log.

use mini_dfs_history::{Counters, Secrets};

use crate::task::{Monitor, TaskError};

/// Hadoop's limits on counter group and name lengths. Longer names are cut to the limit minus 1.
const MAX_GROUP_CHARS: usize = 128;
const MAX_NAME_CHARS: usize = 64;
const MAX_STATUS_CHARS: usize = 512;
/// The limits on the log tail that a failure message includes.
const TAIL_LINES: usize = 20;
const TAIL_BYTES: usize = 4096;

/// Processes the stderr lines of one command.
pub struct Reporter<'a> {
    pub prefix: &'a str,
    pub secrets: &'a Secrets,
    pub monitor: &'a Monitor,
    pub max_counters: usize,
    /// The maximum size of the retained log tail.
    pub max_log_bytes: usize,
    pub counters: Counters,
    pub log: Vec<u8>,
}

impl Reporter<'_> {
    pub fn handle_line(&mut self, line: &[u8]) -> Result<(), TaskError> {
        if let Some(report) = line.strip_prefix(self.prefix.as_bytes()) {
            let report = String::from_utf8_lossy(report);
            if let Some(status) = report.strip_prefix("status:") {
                let status = self.secrets.redact_log(status);
                self.monitor.lock_log().status =
                    Some(status.trim().chars().take(MAX_STATUS_CHARS).collect());
                return Ok(());
            }
            let counter_update = report.strip_prefix("counter:").and_then(parse_counter);
            if let Some((group, name, amount)) = counter_update {
                let is_new = self.counters.add_custom(group, name, amount);
                if is_new && self.counters.count_custom() > self.max_counters {
                    return Err(TaskError::TooManyCounters(self.max_counters));
                }
                return Ok(());
            }
            self.log.extend_from_slice(b"Cannot parse reporter line: ");
        }
        // Redact before truncating, which could otherwise leave an unrecognizable suffix of a
        // secret.
        let line = self.secrets.redact_log(String::from_utf8_lossy(line));
        self.log.extend_from_slice(line.as_bytes());
        self.log.push(b'\n');
        if self.log.len() > 2 * self.max_log_bytes.max(TAIL_BYTES) {
            truncate_front(&mut self.log, self.max_log_bytes.max(TAIL_BYTES));
        }
        Ok(())
    }

    /// Returns the last lines of the log, each preceded by a newline and indented.
    pub fn format_tail(&self) -> String {
        let text = String::from_utf8_lossy(&self.log[self.log.len().saturating_sub(TAIL_BYTES)..]);
        let skipped_lines = text.lines().count().saturating_sub(TAIL_LINES);
        text.lines().skip(skipped_lines).flat_map(|line| ["\n    ", line]).collect()
    }
}

impl Drop for Reporter<'_> {
    fn drop(&mut self) {
        let text = &mut self.monitor.lock_log().text;
        text.append(&mut self.log);
        truncate_front(text, self.max_log_bytes);
    }
}

fn truncate_front(log: &mut Vec<u8>, max_bytes: usize) {
    if log.len() > max_bytes {
        log.splice(..log.len() - max_bytes, *b"...");
    }
}

fn parse_counter(text: &str) -> Option<(&str, &str, i64)> {
    fn truncate_name(name: &str, max_chars: usize) -> &str {
        let mut offsets = name.char_indices().skip(max_chars - 1).map(|(offset, _)| offset);
        offsets.next().filter(|_| offsets.next().is_some()).map_or(name, |end| &name[..end])
    }
    let (group, rest) = text.trim().trim_end_matches(',').split_once(',')?;
    let (name, amount) = rest.split_once(',')?;
    let amount = amount.parse().ok()?;
    Some((truncate_name(group, MAX_GROUP_CHARS), truncate_name(name, MAX_NAME_CHARS), amount))
}
