//! The source attributes that `-p` copies.

use mini_dfs_client::{FileStatus, XAttrSetFlag};

use crate::commands::shell::path_data::{ExistingPath, PathData};
use crate::commands::shell::session::usage_error;

/// The source attributes that a copy preserves.
#[derive(Default)]
pub struct Preserve {
    times: bool,
    owner: bool,
    mode: bool,
    acl: bool,
    xattrs: bool,
}

impl Preserve {
    /// Parses the letters after `-p`. `None` means that the flag is absent.
    pub fn parse(letters: Option<&str>) -> anyhow::Result<Self> {
        let mut options = Self::default();
        let letters = if letters == Some("") { "top" } else { letters.unwrap_or_default() };
        for letter in letters.chars() {
            *match letter.to_ascii_lowercase() {
                't' => &mut options.times,
                'o' => &mut options.owner,
                'p' => &mut options.mode,
                'a' => &mut options.acl,
                'x' => &mut options.xattrs,
                _ => return Err(usage_error(format!("No attribute for {letter}"))),
            } = true;
        }
        Ok(options)
    }

    pub fn includes_mode(&self) -> bool {
        self.mode || self.acl
    }

    /// Copies the selected attributes to `target`. Bypasses the store guard, which ran before the
    /// copy: `target` may now be part of a store that the copy restored from a backup.
    pub fn apply(&self, source: &ExistingPath, target: &PathData) -> anyhow::Result<()> {
        let FileStatus { owner, group, permission, modified_ms, accessed_ms, .. } = &source.status;
        let (fs, path) = (target.fs.without_store_guard(), &target.path);
        if target.is_device() {
            return Ok(());
        }
        if self.xattrs
            && let Some(client) = source.fs.as_hdfs()
        {
            for (name, value) in client.get_xattrs(source.path(), &[])? {
                let flag = XAttrSetFlag::CreateOrReplace;
                target.require_hdfs()?.set_xattr(path, &name, &value, flag)?;
            }
        }
        if self.times {
            fs.set_times(path, Some(*modified_ms), Some(*accessed_ms))?;
        }
        if self.includes_mode() {
            fs.set_permission(path, *permission)?;
        }
        if self.acl && source.status.has_acl {
            let entries = source.require_hdfs()?.get_acl_status(source.path())?.list_all_entries();
            target.require_hdfs()?.set_acl(path, &entries)?;
        }
        if self.owner {
            fs.preserve_owner(path, owner, group)?;
        }
        Ok(())
    }
}
