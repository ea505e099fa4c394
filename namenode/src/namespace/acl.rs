//! Access control lists, with the semantics of HDFS's `AclTransformation` and `AclStorage`.
//!
//! An inode's mode bits encode the owner's entry, the `other` entry, and either the mask or,
//! without a mask, the group's entry. A change expands the full list, modifies it, and splits it
//! again.

use ecow::EcoVec;
use mini_dfs_protocol::acl::{self, Access, AclEntry, AclKind, AclScope};

use super::permissions::STICKY_BIT;
use super::{Attributes, Namespace};
use crate::context::MAX_IDENTIFIER_BYTES;
use crate::table::Slot;

/// The maximum number of entries in each scope.
const MAX_ENTRIES: usize = 32;
const SCOPES: [AclScope; 2] = [AclScope::Access, AclScope::Default];
const REQUIRED_KINDS: [AclKind; 3] = [AclKind::User, AclKind::Group, AclKind::Other];

/// An inode's mode bits, and the ACL entries that they do not encode.
type ModeAndAcl = (u16, EcoVec<AclEntry>);
/// A result whose error describes why an ACL is invalid.
type AclResult<T = ()> = Result<T, String>;

/// How a call combines its entries with the existing ones.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AclChange {
    Modify,
    Remove,
    /// Replaces each scope that the call has entries for.
    Replace,
    RemoveDefault,
    RemoveAll,
}

/// Returns the mode and ACL of the inode at `slot` after `change`, or the reason it is invalid.
pub fn transform_acl(
    namespace: &Namespace,
    slot: Slot,
    change: AclChange,
    spec: &[AclEntry],
) -> AclResult<ModeAndAcl> {
    let attributes = namespace.get_attributes(slot);
    let mut entries = acl::build_full_acl(&attributes.acl, attributes.mode);
    apply_change(&mut entries, change, spec)?;
    if !namespace[slot].is_directory() && has_scope(&entries, AclScope::Default) {
        let path = namespace.get_path(slot);
        return Err(format!("Invalid ACL: only directories may have a default ACL. Path: {path}"));
    }
    let (mode, acl) = split_acl(entries);
    Ok((mode | (attributes.mode & STICKY_BIT), acl))
}

/// Returns a new inode's mode and ACL, limited by `mode`, if `parent` has a default ACL.
pub fn inherit_acl(parent: &Attributes, mode: u16, is_directory: bool) -> Option<ModeAndAcl> {
    let default_entries = parent.get_acl_entries(AclScope::Default);
    let to_access = |entry: &AclEntry| AclEntry { scope: AclScope::Access, ..entry.clone() };
    let propagated_entries = default_entries.iter().filter(|_| is_directory).cloned();
    let (inherited_mode, acl) =
        split_acl(default_entries.iter().map(to_access).chain(propagated_entries).collect());
    (!default_entries.is_empty()).then_some(((inherited_mode | STICKY_BIT) & mode, acl))
}

/// Splits a full ACL into mode bits and the remaining entries.
fn split_acl(entries: Vec<AclEntry>) -> ModeAndAcl {
    let has_mask = find_unnamed(&entries, AclScope::Access, AclKind::Mask).is_some();
    let (mut mode, mut extended_entries) = (0, EcoVec::new());
    for entry in entries {
        match (entry.scope, entry.kind, &entry.name) {
            (AclScope::Access, AclKind::User, None) => mode |= entry.access.bits() << 6,
            (AclScope::Access, AclKind::Mask, _) => mode |= entry.access.bits() << 3,
            (AclScope::Access, AclKind::Group, _) if !has_mask => mode |= entry.access.bits() << 3,
            (AclScope::Access, AclKind::Other, _) => mode |= entry.access.bits(),
            _ => extended_entries.push(entry),
        }
    }
    (mode, extended_entries)
}

fn has_same_key(left: &AclEntry, right: &AclEntry) -> bool {
    (left.scope, left.kind, &left.name) == (right.scope, right.kind, &right.name)
}

/// Returns the index of the unnamed entry with `scope` and `kind`.
fn find_unnamed(entries: &[AclEntry], scope: AclScope, kind: AclKind) -> Option<usize> {
    let key = AclEntry::new_unnamed(scope, kind, Access::NONE);
    entries.iter().position(|entry| has_same_key(entry, &key))
}

fn has_scope(entries: &[AclEntry], scope: AclScope) -> bool {
    entries.iter().any(|entry| entry.scope == scope)
}

/// Applies `change` to the full ACL `entries`, and sorts and validates them.
fn apply_change(entries: &mut Vec<AclEntry>, change: AclChange, spec: &[AclEntry]) -> AclResult {
    check_entry_count(spec)?;
    let is_removed = |entry: &mut AclEntry| match change {
        AclChange::Modify | AclChange::Remove => {
            spec.iter().any(|other| has_same_key(entry, other))
        }
        AclChange::Replace => has_scope(spec, entry.scope),
        AclChange::RemoveDefault => entry.scope == AclScope::Default,
        AclChange::RemoveAll => {
            entry.scope == AclScope::Default || entry.kind == AclKind::Mask || entry.name.is_some()
        }
    };
    let removed_entries: Vec<_> = entries.extract_if(.., is_removed).collect();
    let affected = match change {
        AclChange::Modify | AclChange::Replace => {
            for entry in spec {
                // Hadoop accepts duplicates of a mask, and of an existing entry that is modified.
                let is_same = |other: &AclEntry| has_same_key(entry, other);
                if entry.kind == AclKind::Mask
                    || (change == AclChange::Modify && removed_entries.iter().any(is_same))
                {
                    entries.retain(|other| !is_same(other));
                }
                entries.push(entry.clone());
            }
            spec
        }
        AclChange::Remove => &removed_entries[..],
        AclChange::RemoveDefault | AclChange::RemoveAll => &[],
    };

    if entries.iter().any(|entry| entry.scope == AclScope::Default && entry.kind != AclKind::Mask) {
        for kind in REQUIRED_KINDS {
            if let Some(index) = find_unnamed(entries, AclScope::Access, kind)
                && find_unnamed(entries, AclScope::Default, kind).is_none()
            {
                entries.push(AclEntry::new_unnamed(AclScope::Default, kind, entries[index].access));
            }
        }
    }
    for scope in SCOPES.into_iter().filter(|&scope| has_scope(affected, scope)) {
        update_mask(entries, scope, find_unnamed(affected, scope, AclKind::Mask).is_some())?;
    }
    entries.sort();
    check_entry_count(entries).and_then(|()| validate_entries(entries))
}

/// Sets the mask to the union of the masked entries, unless the call set or removed it explicitly.
fn update_mask(entries: &mut Vec<AclEntry>, scope: AclScope, is_explicit: bool) -> AclResult {
    let mask = find_unnamed(entries, scope, AclKind::Mask);
    let iter_scope = || entries.iter().filter(|entry| entry.scope == scope);
    let is_required = iter_scope().any(|entry| entry.name.is_some());
    let has_only_mask = iter_scope().all(|entry| entry.kind == AclKind::Mask);
    let masked_entries = iter_scope().filter(|entry| entry.is_masked());
    let granted = masked_entries.fold(Access::NONE, |granted, entry| granted | entry.access);
    match mask {
        Some(index) if has_only_mask => drop(entries.remove(index)),
        Some(index) if !is_explicit => entries[index].access = granted,
        None if is_required && is_explicit => {
            return Err("Invalid ACL: mask is required and cannot be deleted.".to_owned());
        }
        None if is_required => entries.push(AclEntry::new_unnamed(scope, AclKind::Mask, granted)),
        _ => {}
    }
    Ok(())
}

fn check_entry_count(entries: &[AclEntry]) -> AclResult {
    for (scope, scope_name) in SCOPES.into_iter().zip(["access", "default"]) {
        let count = entries.iter().filter(|entry| entry.scope == scope).count();
        if count > MAX_ENTRIES {
            let details =
                format!("{count} {scope_name} entries, which exceeds maximum of {MAX_ENTRIES}");
            return Err(format!("Invalid ACL: ACL has {details}."));
        }
    }
    Ok(())
}

fn validate_entries(sorted: &[AclEntry]) -> AclResult {
    if sorted.windows(2).any(|pair| has_same_key(&pair[0], &pair[1])) {
        return Err("Invalid ACL: multiple entries with same scope, type and name.".to_owned());
    }
    for entry in sorted {
        let Some(name) = &entry.name else { continue };
        if name.len() > MAX_IDENTIFIER_BYTES {
            let limit = format!("the maximum of {MAX_IDENTIFIER_BYTES} bytes");
            return Err(format!("Invalid ACL: name length {} exceeds {limit}.", name.len()));
        }
        if matches!(entry.kind, AclKind::Mask | AclKind::Other) {
            return Err(format!("Invalid ACL: this entry type must not have a name: {entry}."));
        }
    }
    // The required default entries were copied from the access entries.
    if REQUIRED_KINDS.iter().any(|&kind| find_unnamed(sorted, AclScope::Access, kind).is_none()) {
        return Err("Invalid ACL: the user, group and other entries are required.".to_owned());
    }
    Ok(())
}
