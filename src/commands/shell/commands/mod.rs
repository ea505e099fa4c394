//! The table of all commands.

mod acl;
mod chmod;
mod chown;
mod find;
mod ls;
mod modify;
mod namespace;
mod prelude;
mod read;
mod remove;
mod stat;
mod transfer;
mod trash;
mod unsupported;
mod usage;
mod xattr;

use super::command::FsCommand;

/// The commands, grouped under their help headings.
pub static GROUPS: &[(&str, &[FsCommand])] = &[
    (
        "Copy",
        &[
            transfer::PUT,
            transfer::GET,
            transfer::CP,
            transfer::GETMERGE,
            transfer::MOVE_FROM_LOCAL,
            transfer::COPY_FROM_LOCAL,
            transfer::COPY_TO_LOCAL,
        ],
    ),
    ("Read", &[read::CAT, read::TEXT, read::HEAD, read::TAIL, read::CHECKSUM]),
    ("Inspect", &[ls::LS, find::FIND, stat::STAT, stat::TEST, usage::DU, usage::DF, usage::COUNT]),
    (
        "Manage",
        &[
            namespace::MKDIR,
            namespace::MV,
            namespace::TOUCH,
            namespace::TOUCHZ,
            remove::RM,
            remove::RMDIR,
            trash::EXPUNGE,
        ],
    ),
    ("Modify", &[modify::APPEND_TO_FILE, modify::TRUNCATE, modify::CONCAT, modify::SETREP]),
    (
        "Attributes",
        &[
            chmod::CHMOD,
            chown::CHOWN,
            chown::CHGRP,
            acl::GETFACL,
            acl::SETFACL,
            xattr::GETFATTR,
            xattr::SETFATTR,
        ],
    ),
];

/// Deprecated and unsupported commands, which the help omits.
pub static UNLISTED: &[FsCommand] = &[
    ls::LSR,
    remove::RMR,
    usage::DUS,
    unsupported::MOVE_TO_LOCAL,
    unsupported::build_snapshot_command("createSnapshot"),
    unsupported::build_snapshot_command("deleteSnapshot"),
    unsupported::build_snapshot_command("renameSnapshot"),
];
