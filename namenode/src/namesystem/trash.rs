//! Empties each user's trash if `fs.trash.interval` is set: Hadoop's `TrashPolicyDefault.Emptier`.
//!
//! Clients move deleted files to `/user/NAME/.Trash/Current`. That directory is periodically
//! renamed to a checkpoint named after the local time, and checkpoints are deleted when they
//! expire.

use jiff::Timestamp;
use jiff::civil::DateTime;

use super::{Namesystem, Now};
use crate::config::TrashConfig;
use crate::namespace::ROOT;
use crate::namespace::path::ResolvedPath;
use crate::table::Slot;

/// The timestamp format of a checkpoint, including the century, which checkpoint names omit.
const CHECKPOINT_FORMAT: &str = "%Y%m%d%H%M%S";
const CHECKPOINT_DIGITS: usize = 12;

impl TrashConfig {
    fn format_checkpoint_name(&self, now: Now) -> Option<String> {
        let time = Timestamp::from_millisecond(now.wall_ms.cast_signed()).ok()?;
        Some(self.time_zone.to_datetime(time).strftime(CHECKPOINT_FORMAT).to_string().split_off(2))
    }

    fn has_expired(&self, name: &str, now: Now) -> bool {
        let digits = name.split('-').next().filter(|digits| digits.len() == CHECKPOINT_DIGITS);
        let created_at = digits
            .and_then(|digits| DateTime::strptime(CHECKPOINT_FORMAT, format!("20{digits}")).ok())
            .and_then(|time| self.time_zone.to_timestamp(time).ok());
        let limit_ms = now.wall_ms.cast_signed() - self.interval_ms.cast_signed();
        created_at.is_some_and(|time| time.as_millisecond() < limit_ms)
    }
}

impl Namesystem {
    pub(super) fn empty_trash(&mut self, now: Now) {
        let elapsed_ms = now.get_elapsed_ms(self.trash_emptied_at_ms);
        let is_due = |trash: &&TrashConfig| elapsed_ms >= trash.checkpoint_interval_ms;
        let Some(trash) = self.config.trash.as_ref().filter(is_due).cloned() else { return };
        self.trash_emptied_at_ms = now.uptime_ms;
        let homes = self.namespace.find_child(ROOT, "user").map(|users| self.list_children(users));
        for home_directory in homes.unwrap_or_default() {
            if let Some(root) = self.namespace.find_child(home_directory, ".Trash") {
                self.rotate_checkpoints(root, &trash, now);
            }
        }
    }

    fn rotate_checkpoints(&mut self, root: Slot, trash: &TrashConfig, now: Now) {
        for checkpoint in self.list_children(root) {
            let inode = &self.namespace[checkpoint];
            if inode.is_directory() && trash.has_expired(&inode.name, now) {
                self.remove_inode(checkpoint, now);
            }
        }
        if let Some(name) = trash.format_checkpoint_name(now)
            && self.namespace.find_child(root, &name).is_none()
            && let Some(current) = self.namespace.find_child(root, "Current")
        {
            let target = ResolvedPath { last_slot: root, missing_names: vec![&name] };
            self.move_inode(current, root, &target, now).expect("a checkpoint name is valid");
        }
    }

    fn list_children(&self, directory: Slot) -> Vec<Slot> {
        let children = self.namespace[directory].children();
        children.into_iter().flat_map(|children| children.iter()).collect()
    }
}
