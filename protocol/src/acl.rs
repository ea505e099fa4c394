//! ACL entries, which parse from and display as `default:user:bob:rw-`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::messages::AclEntryMessage;
use crate::{ExceptionClass, RemoteException};

/// A set of the read, write and execute permissions, Hadoop's `FsAction`. It displays as `r-x`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Access(u8);

impl Access {
    /// `---`
    pub const NONE: Self = Self(0);
    /// `--x`, which for a directory permits traversal.
    pub const EXECUTE: Self = Self(1);
    /// `-w-`
    pub const WRITE: Self = Self(2);
    /// `r--`
    pub const READ: Self = Self(4);
    /// `rwx`
    pub const ALL: Self = Self(7);

    /// Returns the permissions in the lowest three `bits` of a mode.
    pub const fn from_bits(bits: u16) -> Self {
        Self((bits & 7) as u8)
    }

    /// Returns the permissions as one octal digit.
    pub fn bits(self) -> u16 {
        (self.0 & 7).into()
    }

    /// Whether these permissions include all of `requested_access`.
    pub fn allows(self, requested_access: Self) -> bool {
        self & requested_access == requested_access
    }
}

impl std::ops::BitAnd for Access {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl std::ops::BitOr for Access {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

const SYMBOLS: [&str; 8] = ["---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"];

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(SYMBOLS[usize::from(self.bits())])
    }
}

impl FromStr for Access {
    type Err = RemoteException;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let bits = SYMBOLS.iter().position(|&symbol| symbol == text);
        bits.map(|bits| Self(bits as u8))
            .ok_or_else(|| build_spec_error("Invalid permission in", text))
    }
}

/// Formats `mode` as `ls` does.
///
/// ```
/// # use mini_dfs_protocol::acl::format_mode;
/// assert_eq!([0o640, 0o1777].map(format_mode), ["rw-r-----", "rwxrwxrwt"]);
/// assert_eq!(format_mode(0o1750), "rwxr-x--T");
/// ```
pub fn format_mode(mode: u16) -> String {
    let mut text = [6, 3, 0].map(|shift| SYMBOLS[usize::from(mode >> shift & 7)]).concat();
    if mode >= 0o1000 {
        text.replace_range(8.., if mode & 1 == 1 { "t" } else { "T" });
    }
    text
}

/// Whether an entry applies to its inode, or is inherited by new children of its directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AclScope {
    /// Used for permission checks.
    Access,
    /// Inherited by new children.
    Default,
}

/// The kind of principal that an entry applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AclKind {
    /// A named user, or else the owner.
    User,
    /// A named group, or else the owning group.
    Group,
    /// The upper bound on the permissions of named users and all groups.
    Mask,
    /// All other users.
    Other,
}

const KIND_NAMES: [(AclKind, &str); 4] = [
    (AclKind::User, "user"),
    (AclKind::Group, "group"),
    (AclKind::Mask, "mask"),
    (AclKind::Other, "other"),
];

/// One entry of an ACL. Entries sort in the order in which Hadoop lists them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct AclEntry {
    /// The scope: access or default.
    pub scope: AclScope,
    /// The kind of principal.
    pub kind: AclKind,
    /// The user's or group's name, if it has one.
    pub name: Option<String>,
    /// The granted permissions.
    pub access: Access,
}

impl AclEntry {
    /// Creates an entry for the owner, the owning group, the mask or other users.
    pub fn new_unnamed(scope: AclScope, kind: AclKind, access: Access) -> Self {
        Self { scope, kind, name: None, access }
    }

    /// Parses comma-separated entries. Without `with_access` they have no permissions, as in
    /// `user:bob`, which is the form for removal. The error messages are Hadoop's.
    pub fn parse_list(text: &str, with_access: bool) -> Result<Vec<Self>, RemoteException> {
        let entries = text.split(',').filter(|entry| !entry.is_empty());
        entries.map(|entry| Self::parse(entry, with_access)).collect()
    }

    fn parse(text: &str, with_access: bool) -> Result<Self, RemoteException> {
        let mut fields = text.trim_end_matches(':').split(':').peekable();
        let scope = fields.next_if_eq(&"default").map_or(AclScope::Access, |_| AclScope::Default);
        let kind_name = fields.next().filter(|_| !text.trim_matches(':').is_empty());
        let kind_name = kind_name.ok_or_else(|| build_spec_error("Invalid", text))?;
        let kind = KIND_NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(kind_name));
        let Some(&(kind, _)) = kind else {
            return Err(build_argument_error(format!("Invalid type of acl in <aclSpec> :{text}")));
        };
        let name = fields.next().filter(|name| !name.is_empty()).map(str::to_owned);
        let mut access = Access::NONE;
        if with_access {
            let symbol = fields.next().ok_or_else(|| build_spec_error("Invalid", text))?;
            access = symbol.parse().map_err(|_| build_spec_error("Invalid permission in", text))?;
        }
        match fields.next() {
            Some(_) => Err(build_spec_error("Invalid", text)),
            None => Ok(Self { scope, kind, name, access }),
        }
    }

    /// Whether the mask of its scope limits this entry.
    pub fn is_masked(&self) -> bool {
        self.name.is_some() || self.kind == AclKind::Group
    }
}

/// Returns the full, sorted ACL: `extended_entries` and the three that `mode` implies.
pub fn build_full_acl(extended_entries: &[AclEntry], mode: u16) -> Vec<AclEntry> {
    let has_mask = extended_entries.iter().any(|entry| entry.scope == AclScope::Access);
    let group_bits_kind = if has_mask { AclKind::Mask } else { AclKind::Group };
    let mode_entries =
        [(AclKind::User, 6), (group_bits_kind, 3), (AclKind::Other, 0)].map(|(kind, shift)| {
            AclEntry::new_unnamed(AclScope::Access, kind, Access::from_bits(mode >> shift))
        });
    let mut entries = [extended_entries, &mode_entries].concat();
    entries.sort();
    entries
}

fn build_spec_error(prefix: &str, text: &str) -> RemoteException {
    build_argument_error(format!("{prefix} <aclSpec> : {text}"))
}

fn build_argument_error(message: impl Into<String>) -> RemoteException {
    RemoteException::new(ExceptionClass::HadoopIllegalArgument, message)
}

impl FromStr for AclEntry {
    type Err = RemoteException;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::parse(text, true)
    }
}

impl fmt::Display for AclEntry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scope = if self.scope == AclScope::Default { "default:" } else { "" };
        let (kind, name) =
            (KIND_NAMES[self.kind as usize].1, self.name.as_deref().unwrap_or_default());
        write!(f, "{scope}{kind}:{name}:{}", self.access)
    }
}

impl From<&AclEntry> for AclEntryMessage {
    fn from(entry: &AclEntry) -> Self {
        Self {
            kind: entry.kind as u32,
            scope: entry.scope as u32,
            access: entry.access.bits().into(),
            name: entry.name.clone(),
        }
    }
}

impl TryFrom<AclEntryMessage> for AclEntry {
    type Error = RemoteException;

    fn try_from(message: AclEntryMessage) -> Result<Self, Self::Error> {
        let scope = [AclScope::Access, AclScope::Default].get(message.scope as usize).copied();
        match (scope, KIND_NAMES.get(message.kind as usize), message.access) {
            (Some(scope), Some(&(kind, _)), access @ 0..8) => {
                let name = message.name.filter(|name| !name.is_empty());
                Ok(Self { scope, kind, name, access: Access(access as u8) })
            }
            _ => Err(build_argument_error(format!(
                "Invalid ACL entry: scope {}, type {}, permission {}",
                message.scope, message.kind, message.access
            ))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_round_trip_through_text_and_message() {
        for text in ["user:bob:rw-", "group::r-x", "default:mask::rwx", "other::---"] {
            let entry: AclEntry = text.parse().unwrap();
            assert_eq!(entry.to_string(), text);
            assert_eq!(AclEntry::try_from(AclEntryMessage::from(&entry)), Ok(entry));
        }
    }

    #[test]
    fn removal_entries_have_no_permissions() {
        let entries = AclEntry::parse_list("USER:bob,default:mask::", false).unwrap();
        let formatted_entries: Vec<_> = entries.iter().map(AclEntry::to_string).collect();
        assert_eq!(formatted_entries, ["user:bob:---", "default:mask::---"]);
        let error = AclEntry::parse_list("user:bob:rw-", false).unwrap_err();
        assert_eq!(error.message, "Invalid <aclSpec> : user:bob:rw-");
    }

    #[test]
    fn invalid_entry_has_hadoop_error_message() {
        for (text, message) in [
            ("user:bob", "Invalid <aclSpec> : user:bob"),
            ("default", "Invalid <aclSpec> : default"),
            ("user:bob:rw", "Invalid permission in <aclSpec> : user:bob:rw"),
            ("owner::rwx", "Invalid type of acl in <aclSpec> :owner::rwx"),
        ] {
            assert_eq!(text.parse::<AclEntry>().unwrap_err().message, message);
        }
    }
}
