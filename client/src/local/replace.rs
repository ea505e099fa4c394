//! The access rights of a local file that replaces another.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};

/// Linux's limit on the value of an extended attribute, and on the list of a file's attribute
/// names.
pub const MAX_XATTR_BYTES: usize = 64 << 10;

/// Gives `file` the owner, group, ACL and mode of the regular file at `replaced_path`. If the group
/// cannot be kept, the mode is narrowed instead.
pub fn inherit_access(file: &File, replaced_path: &str) -> io::Result<()> {
    let replaced = fs::metadata(replaced_path)?;
    let keeps_group = fchown(file, None, Some(replaced.gid())).is_ok();
    let mode = replaced.mode() & 0o777;
    // Members of either group may now be in the "other" class, so both classes get only their
    // common bits.
    let shared_bits = (mode >> 3) & mode & 0o7;
    let mode = if keeps_group { mode } else { mode & 0o700 | (shared_bits * 0o11) };
    #[cfg(target_os = "linux")]
    if keeps_group {
        copy_acl(file, replaced_path)?;
    }
    // File systems without modes reject `chmod`, and only root may change the owner.
    let _ = file.set_permissions(Permissions::from_mode(mode));
    let _ = fchown(file, Some(replaced.uid()), None);
    Ok(())
}

/// Copies the access ACL to `file`. Without it, the group would get the permissions of the mask.
#[cfg(target_os = "linux")]
fn copy_acl(file: &File, replaced_path: &str) -> io::Result<()> {
    use rustix::buffer::spare_capacity;
    use rustix::fs::{XattrFlags, fremovexattr, fsetxattr, getxattr};
    use rustix::io::Errno;

    const ACL_XATTR: &str = "system.posix_acl_access";
    let mut acl = Vec::with_capacity(MAX_XATTR_BYTES);
    let result = match getxattr(replaced_path, ACL_XATTR, spare_capacity(&mut acl)) {
        Ok(_) => fsetxattr(file, ACL_XATTR, &acl, XattrFlags::empty()),
        // `file` may have inherited the default ACL of its directory.
        Err(Errno::NODATA) => fremovexattr(file, ACL_XATTR),
        Err(errno) => Err(errno),
    };
    match result {
        Err(Errno::NODATA | Errno::NOTSUP) => Ok(()),
        result => Ok(result?),
    }
}
